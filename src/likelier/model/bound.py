"""A model bound to its rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from likelier.algebra import Expr, Role, fn, numbered, walk
from likelier.arrays import Floats, Ints
from likelier.data import Table
from likelier.model.coordinates import Coordinates
from likelier.model.layout import Layout
from likelier.model.recipe import Recipe
from likelier.model.response import Piece, Response
from likelier.model.rows import Block, Rows
from likelier.model.smoothing import barrier, corners, rounded


@dataclass(frozen=True)
class Model:
    recipe: Recipe
    layout: Layout
    table: Table
    """The rows that the model was first bound to."""
    rows: Rows
    responses: tuple[Response, ...]
    left_out: int
    """How many rows had an empty cell."""

    @property
    def coordinates(self) -> Coordinates:
        return self.layout.coordinates

    def on(self, rows: Rows) -> "Model":
        """The same model and coordinates on other rows, such as a sample or a simulation."""
        return replace(self, rows=rows)

    @cached_property
    def nobs(self) -> Floats:
        """The number of observations in each group."""
        rows = self.rows
        return rows.counts.astype(float) if rows.weight is None else rows.total(np.ones(len(rows)))

    @cached_property
    def _pieces(self) -> list[tuple[Response, Piece, Rows]]:
        found = []
        for response in self.responses:
            for piece in response.pieces(self.rows):
                rows = self.rows.keep(piece.terms.symbols)
                found.append(
                    (response, piece, rows if piece.mask is None else rows.take(piece.mask))
                )
        return found

    @cached_property
    def blocks(self) -> list[Block]:
        """The log-likelihood."""
        return [Block(piece.terms, rows) for _, piece, rows in self._pieces]

    @cached_property
    def corners(self) -> list[Block]:
        """What is 0 at each kink."""
        return [Block(corner, b.rows) for b in self.blocks for corner in corners(b.expr)]

    @cached_property
    def support_walls(self) -> list[Block]:
        return [
            Block(wall, rows) for _, piece, rows in self._pieces for wall in piece.support_walls
        ]

    @property
    def has_walls(self) -> bool:
        return bool(self.support_walls) or any(r.range_walls for r in self.responses)

    @cached_property
    def smooth_blocks(self) -> list[Block]:
        """The smooth stand-in. The symbols s1, s2, ... are the widths of the `corners`."""
        widths = [numbered(Role.SETTING, k + 1) for k in range(len(self.corners))]
        found = []
        for response, piece, rows in self._pieces:
            n_corners = len(corners(piece.terms))
            expr = rounded(piece.terms, widths[:n_corners])
            widths = widths[n_corners:]
            found.append(Block(expr + barrier(piece.support_walls + response.range_walls), rows))
        return found

    @cached_property
    def arguments(self) -> list[Expr]:
        return [argument for response in self.responses for argument in response.arguments]

    @cached_property
    def thresholds(self) -> Ints:
        """The coordinates inside comparisons, in which the likelihood can jump."""
        tests = [n for n in walk(self.arguments) if n.function and n.function.condition]
        return self.rows.coordinates_in(sum(tests, fn.ZERO)) if tests else np.zeros(0, np.intp)

    def pointwise(self, x: Floats) -> Floats:
        """Each row's log-likelihood before weights, given one point for each group."""
        return np.asarray(
            np.sum([response.pointwise(self.rows, x) for response in self.responses], axis=0)
        )
