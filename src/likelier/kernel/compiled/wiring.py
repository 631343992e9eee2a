"""Describe a plan's rows and designs to the driver, as tables of addresses."""

from typing import Any

import numpy as np

from likelier.algebra import Symbol
from likelier.arrays import Ints
from likelier.kernel.compiled.rowloop import STRIP, lane_loops
from likelier.kernel.plan import Plan
from likelier.kernel.totals import plain_slots
from likelier.model.rows import Dense, Rows, Sparse


def _table(rows: Any, width: int) -> Ints:
    return np.array(rows, np.int64).reshape(-1, width)


class Wiring:
    """It keeps alive every array whose address it gives out."""

    def __init__(self, plan: Plan, rows: Rows, columns: list[Any], size: int) -> None:
        self._arrays: list[Any] = []
        self._n_rows, self._size = len(rows), size
        addresses = [self._address(column, column.dtype) for column in columns]
        addresses += [] if rows.weight is None else [self._address(rows.weight, float)]
        addresses += [loop.address for loop in lane_loops(plan).values()]
        terms, spans = self._terms(plan, rows)
        routes = [self._route(plan, by) for k, by in enumerate(plan.by) if k not in plan.summed]
        slots, shares = plain_slots(plan, size)
        self.tables = (
            *(np.array(addresses, np.int64), terms, spans),
            *(slots.astype(np.int64), shares, _table(routes, 3)),
        )
        self.room = STRIP * (len(spans) + len(routes)) + len(slots) + 8
        """How many floats of working space the driver needs, with some for aligning it."""

    def _address(self, values: Any, kind: Any) -> int:
        array = np.ascontiguousarray(np.broadcast_to(values, self._n_rows), kind)
        self._arrays.append(array)
        return int(array.ctypes.data)

    def _terms(self, plan: Plan, rows: Rows) -> tuple[Ints, Ints]:
        """All terms, and for each predictor the bounds of its dense and its sparse ones."""
        terms: list[tuple[int, int]] = []
        spans = []
        for name in plan.predictors:
            start, design = len(terms), rows.designs[name]
            for part in design:
                # The driver checks no index.
                if part.index.size and not 0 <= part.index.min() <= part.index.max() < self._size:
                    raise IndexError(f"A design has a coordinate outside the {self._size} given.")
                if isinstance(part, Dense):
                    pairs = zip(part.matrix, part.index, strict=True)
                    terms += [(self._address(values, float), index) for values, index in pairs]
            middle = len(terms)
            terms += [
                (self._address(part.values, float), self._address(part.index, np.int64))
                for part in design
                if isinstance(part, Sparse)
            ]
            spans.append((start, middle, len(terms)))
            # The driver tells predictors apart by where they start, even one with no terms.
            terms.append((0, 0))
        return np.ascontiguousarray(_table(terms, 2).T), _table(spans, 3)

    def _route(self, plan: Plan, by: tuple[Symbol, ...]) -> tuple[int, int, int]:
        """Two predictors, or one and -1, and the place in the totals of their first coordinate."""
        spans = [plan.predictors.index(name) for name in by if name in plan.predictors]
        if len(spans) == 2:
            return spans[0], spans[1], 1 + self._size
        direct = [name.position for name in by if name not in plan.predictors]
        return spans[0], -1, 1 + self._size * (1 + direct[0]) if direct else 1
