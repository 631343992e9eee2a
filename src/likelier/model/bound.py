"""A model bound to its rows."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from likelier.algebra import (
    Expr,
    Role,
    Symbol,
    differentiate,
    fn,
    has_latent,
    may_be_negative,
    numbered,
    substitute,
    symbol,
    walk,
)
from likelier.arrays import Floats, Ints
from likelier.data import Table
from likelier.families import Family
from likelier.model.call import ModelCall
from likelier.model.coordinates import Coordinates
from likelier.model.encoding import LevelEncoder
from likelier.model.layout import Layout
from likelier.model.response import Piece, Response
from likelier.model.rows import Block, Rows
from likelier.model.smoothing import barrier, corner_of, corners, is_kink, rounded
from likelier.model.specification import Observation
from likelier.records import dataclass

ORIGIN = "origin"
"""In a model of a series, the column that holds each row's place in the model's table."""


@dataclass(frozen=True)
class Model:
    call: ModelCall
    layout: Layout
    table: Table
    """The rows that the model was first bound to."""
    rows: Rows
    responses: tuple[Response, ...]
    left_out: tuple[int, ...] = ()
    """For each response, how many rows had an empty cell."""

    @property
    def coordinates(self) -> Coordinates:
        return self.layout.coordinates

    def on(self, rows: Rows) -> "Model":
        """The same model and coordinates on other rows, such as a sample or a simulation."""
        return replace(self, rows=rows)

    def around(self, *responses: Response) -> "Model":
        """With only the rows that are some responses' own."""
        if not responses or not all(response.present for response in responses):
            return self
        own = np.any([response.own(self.rows) for response in responses], axis=0)
        return replace(self, table=self.table.take(own), rows=self.rows.take(own))

    @property
    def has_latent(self) -> bool:
        return bool(self.layout.hierarchy.latents)

    @property
    def is_integrated(self) -> bool:
        return self.has_latent or self.call.reml

    @cached_property
    def units(self) -> Ints:
        """Each row's independent unit."""
        return self.layout.hierarchy.units(self.rows)

    def observation(self, response: Response) -> Observation:
        return self.layout.specification.observations[self.responses.index(response)]

    @property
    def by_row(self) -> tuple[Response, ...]:
        """The responses that are not single measurements."""
        return tuple(response for response in self.responses if not response.once)

    @cached_property
    def replicated(self) -> tuple[Response, ...]:
        """Those by row, but for any that is the only row of its table."""
        return tuple(r for r in self.by_row if not r.present or self.count(r).max() > 1)

    @property
    def main_responses(self) -> tuple[Response, ...]:
        """Those by row or, if there are none, the single measurements."""
        return self.by_row or self.responses

    @cached_property
    def nobs(self) -> Floats:
        """The number of observations in each group."""
        rows, main = self.rows, self.main_responses
        if any(response.present for response in main):
            return rows.total(1.0 * np.any([response.own(rows) for response in main], axis=0))
        rows = main[0].observed(rows)
        return rows.counts.astype(float) if rows.weight is None else rows.total(np.ones(len(rows)))

    @property
    def rows_left_out(self) -> int:
        """In each table, those that the response which lost most did not use."""
        most: dict[int | None, int] = {}
        for own, count in zip(self.layout.specification.observations, self.left_out, strict=True):
            most[own.table] = max(most.get(own.table, 0), count)
        return sum(most.values())

    def count(self, response: Response) -> Floats:
        """The number of observations of one response in each group."""
        return (
            self.rows.total(self.rows.columns[response.present]) if response.present else self.nobs
        )

    @cached_property
    def _pieces(self) -> list[tuple[Response, Piece, Rows]]:
        found = []
        for response in self.responses:
            observed = response.observed(self.rows)
            for piece in response.pieces(observed):
                rows = observed.keep(piece.terms.symbols)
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
        """What is 0 at each kink that has to be smoothed."""
        return [
            Block(corner, b.rows) for b in self.blocks for corner in corners(b.expr, self._exempt)
        ]

    @cached_property
    def support_slacks(self) -> list[Block]:
        return [
            Block(slack, rows) for _, piece, rows in self._pieces for slack in piece.support_slacks
        ]

    @cached_property
    def has_inequalities(self) -> bool:
        return bool(self.support_slacks) or any(map(self.range_slacks, self.responses))

    @cached_property
    def smooth_blocks(self) -> list[Block]:
        """The smooth stand-in. The symbols s1, s2, ... are the widths of the `corners`."""
        widths = [numbered(Role.SETTING, k + 1) for k in range(len(self.corners))]
        found = []
        for response, piece, rows in self._pieces:
            n_corners = len(corners(piece.terms, self._exempt))
            expr = rounded(piece.terms, widths[:n_corners], self._exempt)
            widths = widths[n_corners:]
            found.append(
                Block(expr + barrier(piece.support_slacks + self.range_slacks(response)), rows)
            )
        return found

    @cached_property
    def arguments(self) -> list[Expr]:
        return [argument for response in self.responses for argument in response.arguments]

    @cached_property
    def families(self) -> list[Family]:
        """Every distribution, the inner ones too."""
        found = [response.family for response in self.responses]
        for family in found:
            found += family.parts
        return found

    @cached_property
    def has_mixture(self) -> bool:
        return any(len(family.parts) > 1 for family in self.families)

    @cached_property
    def is_robust(self) -> bool:
        """Whether a family can have several peaks even when its arguments are plain parameters."""
        simple = all(family.single_peak for family in self.families if not family.parts)
        return self.has_mixture or bool(self.support_slacks) or not simple

    def range_slacks(self, response: Response) -> list[Expr]:
        """Those that the bounds of the coordinates do not already keep."""
        known = {**response.known, **self.coordinates.known} if response.range_slacks else {}
        return may_be_negative(response.range_slacks, known)

    @cached_property
    def direct_slacks(self) -> list[Block]:
        """The range slacks that no latent variable moves."""
        slacks = {(s, r.present): r for r in self.responses for s in self.range_slacks(r)}
        return [Block(s, r.within(self.rows)) for (s, _), r in slacks.items() if not has_latent(s)]

    def is_bare(self, expr: Expr) -> bool:
        """Whether an expression is one coordinate in each row."""
        predictor = self.layout.predictors.get(expr.name)
        by_level = predictor is not None and isinstance(predictor.encoder, LevelEncoder)
        return by_level or expr.name.role is Role.COORDINATE

    @cached_property
    def _comparisons(self) -> list[Expr]:
        nodes = walk(self.arguments)
        return [n for n in nodes if n.function and n.function.condition and n.is_estimated]

    @property
    def has_jumps(self) -> bool:
        return bool(self._comparisons)

    @cached_property
    def jump_coordinates(self) -> Ints:
        return self.rows.coordinates_in(sum(self._comparisons, fn.ZERO))

    @cached_property
    def _thresholds(self) -> dict[Expr, tuple[Symbol, Expr]]:
        """Each corner that one parameter places, and its value there in each row."""
        found = {}
        for corner in map(corner_of, [*self._comparisons, *filter(is_kink, walk(self.arguments))]):
            first, *others = (symbol(name) for name in corner.symbols if name.role.is_estimated)
            (slope,) = differentiate([corner], first)
            if not (others or slope.is_estimated or slope is fn.ZERO) and self.is_bare(first):
                found[corner] = first.name, -substitute([corner], {first: 0})[0] / slope
        return found

    @cached_property
    def _exempt(self) -> frozenset[Expr]:
        return frozenset(self._thresholds)

    @property
    def threshold_symbols(self) -> list[Symbol]:
        return list(dict.fromkeys(name for name, _ in self._thresholds.values()))

    def thresholds_of(self, name: Symbol) -> Floats:
        """The values of a symbol at which each group's likelihood has a kink or a jump."""
        exprs = [place for own, place in self._thresholds.values() if own == name]
        return self.rows.distinct(self.rows.values(exprs))

    def pointwise(self, x: Floats) -> Floats:
        """Each row's log-likelihood before weights, given one point for each group.

        The rows have equal shares in that of a single measurement.
        """
        rows, total = self.rows, np.zeros(len(self.rows))
        for response in self.responses:
            shares = rows.total(np.ones(len(rows)))[rows.group] if response.once else 1
            total += response.pointwise(rows, x) / shares
        return total
