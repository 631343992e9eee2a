"""Add up blocks, each in the quickest way there is for it."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from likelier.algebra import Expr, Symbol, array_function, fn
from likelier.arrays import Floats, Ints, laid_out
from likelier.kernel.choice import account
from likelier.kernel.data_parts import columns_of, total_of
from likelier.kernel.plan import Plan, of_data, plan
from likelier.kernel.simplify import simplified
from likelier.kernel.tiled import TiledRunner
from likelier.kernel.totals import parts, zeros
from likelier.model.rows import Block, Rows


class _Runner(Protocol):
    def add_to(self, totals: Floats, x: Floats, groups: Ints, hoisted: list[Any]) -> None: ...


class _Job:
    """One block's derivatives up to one order."""

    def __init__(self, steps: Plan, rows: Rows, absorbing: bool, known: dict[Expr, Any]) -> None:
        known |= columns_of([expr for expr in steps.per_row if expr not in known], rows)
        self._rows, self._columns = rows, [known[expr] for expr in steps.per_row]
        self._account = account(steps, absorbing, rows.weight is not None)
        self._cost = self._account.variant.cost_per_row(rows)
        self._sources = [(s.name.role.is_estimated, s.name.position) for s in steps.point_symbols]
        # The leading zero takes the place of the one output that is never absorbing.
        self._hoist = array_function((fn.ZERO, *steps.per_problem), steps.point_symbols, absorbing)
        self._runners: dict[tuple[bool, int], _Runner] = {}

    def add_to(self, totals: Floats, x: Floats, groups: Ints, settings: Any) -> None:
        rows = self._rows
        visits = len(rows) * len(x) if rows.n_groups == 1 else int(rows.counts[groups].sum())
        way = self._account.repays(visits * self._cost, len(rows)), x.shape[1]
        if way not in self._runners:
            self._runners[way] = self._runner(*way)
        sources = [(x if solved else settings)[:, k, None] for solved, k in self._sources]
        self._runners[way].add_to(totals, x, groups, self._hoist(*sources)[1:])

    def _runner(self, compiled: bool, size: int) -> _Runner:
        arguments = self._account.variant, self._rows, self._columns, size
        if compiled and self._account.prepare():
            from likelier.kernel.compiled.runner import CompiledRunner

            return CompiledRunner(*arguments)
        return TiledRunner(*arguments)


class Kernel:
    """The sum of some blocks over a group's rows, as a function of the coordinates.

    With `squares`, each expression is a residual, and the sum is minus half that of their squares.
    With `by`, derivatives are taken in those symbols only.
    """

    def __init__(
        self, blocks: Sequence[Block], squares: bool = False, by: frozenset[Symbol] | None = None
    ) -> None:
        self._given, self._squares, self._by = tuple(blocks), squares, by
        self._jobs: dict[tuple[int, bool], list[_Job]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts afresh, since runners hold the addresses of these very arrays."""
        return Kernel, (self._given, self._squares, self._by)

    @np.errstate(all="ignore")
    def __call__(
        self, x: Floats, groups: Ints, order: int = 2, settings: Floats | None = None
    ) -> tuple[Floats, Floats, Floats]:
        """Value, gradient and Hessian at each point. Those above `order` are empty."""
        totals = self._totals(x, groups, order, settings, absorbing=False)
        if order and not math.isfinite(np.add.reduce(totals, None)):
            spoilt = np.isfinite(totals[:, 0]) & ~np.isfinite(np.einsum("ij->i", totals))
            if len(redo := np.flatnonzero(spoilt)):
                own = None if settings is None else settings[redo]
                again = self._totals(x[redo], groups[redo], order, own, absorbing=True)
                totals[redo, 1:] = again[:, 1:]
        value, gradient, half = parts(laid_out(totals, x.shape[1]), x.shape[1])
        return value, gradient, half + half.swapaxes(1, 2)

    @cached_property
    def _blocks(self) -> tuple[list[tuple[Block, dict[Expr, Any]]], list[Floats]]:
        """The blocks that vary, each with the columns made so far, and the totals of the others."""
        varying: list[tuple[Block, dict[Expr, Any]]] = []
        constant = []
        for given in self._given:
            for block in simplified(given, not self._squares) if len(given.rows) else ():
                if block.expr.symbols and of_data(block.expr) and not self._squares:
                    constant.append(total_of(block.expr, block.rows))
                else:
                    varying.append((block, {}))
        return varying, constant

    def _totals(
        self, x: Floats, groups: Ints, order: int, settings: Floats | None, absorbing: bool
    ) -> Floats:
        totals = zeros(len(x), x.shape[1], order)
        if not len(x):
            return totals
        varying, constant = self._blocks
        if (order, absorbing) not in self._jobs:
            self._jobs[order, absorbing] = [
                _Job(plan(block.expr, order, self._squares, self._by), block.rows, absorbing, known)
                for block, known in varying
            ]
        for job in self._jobs[order, absorbing]:
            job.add_to(totals, x, groups, settings)
        for values in constant:
            totals[:, 0] += values[groups]
        return totals
