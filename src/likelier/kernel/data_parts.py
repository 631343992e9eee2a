"""Evaluate expressions of the data alone."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from likelier.algebra import Expr, array_function, fn, symbol, symbols_of
from likelier.arrays import Floats
from likelier.kernel.plan import is_truth
from likelier.kernel.tiles import TILE
from likelier.model.rows import Rows


def in_chunks(exprs: Sequence[Expr], rows: Rows) -> Iterator[tuple[slice, list[Any]]]:
    """The values on one slice of rows after another, so that temporaries stay in the cache."""
    names = sorted(symbols_of(exprs))
    run = array_function((fn.ZERO, *exprs), tuple(map(symbol, names)))
    for first in range(0, len(rows), TILE):
        part = slice(first, first + TILE)
        yield part, run(*(np.asarray(rows.columns[name][part], float) for name in names))[1:]


def columns_of(exprs: Sequence[Expr], rows: Rows) -> dict[Expr, Any]:
    """A column for each expression: of booleans for a condition, else of floats."""
    found = {e: np.asarray(rows.columns[e.name], float) for e in exprs if e.name}
    if derived := [expr for expr in exprs if not expr.name]:
        found |= {e: np.empty(len(rows), bool if is_truth(e) else float) for e in derived}
        for part, values in in_chunks(derived, rows):
            for expr, own in zip(derived, values, strict=True):
                found[expr][part] = own
    return found


def total_of(expr: Expr, rows: Rows) -> Floats:
    """The weighted sum over each group."""
    totals = np.zeros(rows.n_groups)
    for part, (values,) in in_chunks([expr], rows):
        weighted = values * (1.0 if rows.weight is None else rows.weight[part])
        first, last = np.searchsorted(
            rows.offsets, [part.start, part.start + len(values) - 1], "right"
        )
        bounds = np.clip(rows.offsets[first - 1 : last + 1] - part.start, 0, len(values))
        filled = np.flatnonzero(np.diff(bounds))
        totals[first - 1 + filled] += np.add.reduceat(weighted, bounds[filled])
    return totals
