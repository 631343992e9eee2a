"""Run plans over tiles and add up the results."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from likelier.algebra import Expr, array_function, fn
from likelier.arrays import Floats, Ints
from likelier.kernel.assembly import Part, add_bilinear, add_linear, on_tile, predict
from likelier.kernel.plan import Plan, plan
from likelier.kernel.tiles import Tile, tiles
from likelier.model.rows import Block


@dataclass
class _Totals:
    value: Floats
    gradient: Floats
    half: Floats
    """The Hessian is this plus its transpose."""

    @classmethod
    def zeros(cls, n_problems: int, size: int, order: int) -> "_Totals":
        first, second = size * (order > 0), size * (order > 1)
        shapes = (n_problems, (n_problems, first), (n_problems, second, second))
        return cls(*map(np.zeros, shapes))

    def add(self, problems: Ints | slice, other: "_Totals") -> None:
        self.value[problems] += other.value
        self.gradient[problems] += other.gradient
        self.half[problems] += other.half


@dataclass
class _Runner:
    block: Block
    squares: bool
    columns: dict[Expr, Any] = field(default_factory=dict)
    """The parts of the expression that depend on data alone, computed once."""

    def add_to(
        self, totals: _Totals, x: Floats, groups: Ints, extras: Any, order: int, absorbing: bool
    ) -> None:
        steps = plan(self.block.expr, order, self.squares)
        if missing := [expr for expr in steps.per_row if expr not in self.columns]:
            self.columns.update(zip(missing, self.block.rows.values(missing), strict=True))
        columns = [self.columns[expr] for expr in steps.per_row]
        sources = [
            (x if s.name[0] == "z" else extras)[:, int(s.name[1:]), None]
            for s in steps.point_symbols
        ]
        # The leading zero takes the place of the one output that is never absorbing.
        hoist = array_function((fn.ZERO, *steps.per_problem), steps.point_symbols, absorbing)
        hoisted = hoist(*sources)[1:]
        for tile in tiles(self.block.rows.offsets, groups):
            whole = tile.n_problems == len(x) and isinstance(tile.first, int)
            part = totals if whole else _Totals.zeros(tile.n_problems, x.shape[1], order)
            own = hoisted if whole else [values[tile.problems] for values in hoisted]
            self._run(steps, tile, part, x[tile.problems], own, columns, absorbing)
            if not whole:
                totals.add(tile.problems, part)

    def _run(
        self,
        steps: Plan,
        tile: Tile,
        totals: _Totals,
        x: Floats,
        hoisted: list[Floats],
        columns: list[Floats],
        absorbing: bool,
    ) -> None:
        rows, index = self.block.rows, tile.index()
        designs = {name: on_tile(rows.designs[name], index) for name in steps.predictors}
        predictors = [predict(design, x, tile.width) for design in designs.values()]
        run = array_function(steps.outputs, steps.inputs, absorbing)
        outputs = np.empty((len(steps.outputs), tile.n_problems, tile.width))
        for k, result in enumerate(run(*hoisted, *(c[index] for c in columns), *predictors)):
            outputs[k] = result
        if (weight := tile.weights(rows.weight, index)) is not None:
            outputs *= weight
        sums = outputs.sum(axis=2)
        for k, by in enumerate(steps.by):
            parts: list[Sequence[Part]] = [designs.get(name, (int(name[1:]),)) for name in by]
            if not by:
                totals.value += sums[k]
            elif k not in steps.summed:
                if len(by) == 1:
                    add_linear(totals.gradient, parts[0], outputs[k])
                else:
                    add_bilinear(totals.half, parts[0], parts[1], outputs[k])
            elif len(by) == 1:
                totals.gradient[:, int(by[0][1:])] += sums[k]
            else:
                share = sums[k] / 2 if by[0] == by[1] else sums[k]
                totals.half[:, int(by[0][1:]), int(by[1][1:])] += share


class Kernel:
    """The sum of some blocks over a group's rows, as a function of the coordinates.

    With `squares`, each expression is a residual, and the sum is minus half that of their squares.
    """

    def __init__(self, blocks: Sequence[Block], squares: bool = False) -> None:
        self._runners = [_Runner(block, squares) for block in blocks]

    def __call__(
        self, x: Floats, groups: Ints, order: int = 2, extras: Floats | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """Value, gradient and Hessian at each point. Those above `order` are empty."""
        with np.errstate(all="ignore"):
            totals = self._totals(x, groups, order, extras, absorbing=False)
            if order and not np.isfinite(totals.gradient.sum() + totals.half.sum()):
                check = totals.gradient.sum(axis=1) + totals.half.sum(axis=(1, 2))
                redo = np.flatnonzero(np.isfinite(totals.value) & ~np.isfinite(check))
                if len(redo):
                    own = None if extras is None else extras[redo]
                    again = self._totals(x[redo], groups[redo], order, own, absorbing=True)
                    totals.gradient[redo], totals.half[redo] = again.gradient, again.half
            return totals.value, totals.gradient, totals.half + totals.half.swapaxes(1, 2)

    def _totals(
        self, x: Floats, groups: Ints, order: int, extras: Floats | None, absorbing: bool
    ) -> _Totals:
        totals = _Totals.zeros(*x.shape, order)
        for runner in self._runners:
            runner.add_to(totals, x, groups, extras, order, absorbing)
        return totals
