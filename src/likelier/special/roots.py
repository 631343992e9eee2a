"""The point where an increasing expression reaches zero, as a function of its other symbols."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from likelier.algebra import (
    Expr,
    Function,
    array_function,
    differentiate,
    fn,
    substitute,
)
from likelier.arrays import Floats, Ints
from likelier.special.jets import in_blocks
from likelier.special.quadrature import other_symbols

_BINADE = 1 << 52
_CAUTIOUS_STEPS = 40


def _rank(x: Floats) -> Any:
    """The place of each float in the order of all floats, counted from zero."""
    return np.abs(x).view(np.int64) * np.where(x < 0, -1, 1)


def _float(rank: Any) -> Any:
    return np.copysign(np.abs(rank).view(np.float64), rank)


def crossing(
    gap: Callable[[Floats, Ints], Floats], low: Floats, high: Floats, whole: bool
) -> Floats:
    """The least point of (low, high] with gap >= 0, to within rounding.

    Bisecting the ranks of floats needs no scale and no start. Once the ends share an exponent,
    false position (the Illinois kind) takes three steps in four.
    """
    ends = _rank(np.array([low, high]))
    gaps = np.array([np.full_like(low, -np.inf), np.full_like(low, np.inf)])
    moved = np.full(low.size, -1)
    rows = np.flatnonzero(low < high)
    for step in range(256):
        left, right = ends[:, rows]
        unsettled = left + 1 < right
        if whole:
            unsettled &= np.floor(_float(left)) + 1 < np.floor(_float(right))
        rows, left, right = rows[unsettled], left[unsettled], right[unsettled]
        if not rows.size:
            break
        trial = (left >> 1) + (right >> 1) + (left & right & 1)
        if whole and step < _CAUTIOUS_STEPS:
            # A tail that is a sum costs more the further out it is, so move out gradually.
            near = np.minimum(np.maximum(0, _float(left)), _float(right))
            reach = 4 * np.abs(near) + 16
            trial = np.minimum(np.maximum(trial, _rank(-reach)), _rank(reach))
        elif step % 4 and not whole:
            below, above = gaps[:, rows]
            smooth = np.isfinite(below - above) & (trial - left < _BINADE)
            share = np.where(smooth, below / (below - above), 0)
            secant = left + (share * (right - left)).astype(np.int64)
            trial = np.where(smooth, np.clip(secant, left + 1, right - 1), trial)
        found = gap(_float(trial), rows)
        # Overflow at a huge trial point counts as being beyond the root.
        side = np.where(np.isnan(found), trial > 0, found >= 0).astype(np.intp)
        gaps[1 - side, rows] *= np.where(moved[rows] == side, 0.5, 1)
        ends[side, rows], gaps[side, rows], moved[rows] = trial, found, side
        if not whole:
            hit = np.abs(found) < 2e-15
            ends[:, rows[hit]] = trial[hit]
    point = np.where(np.isnan(gaps).any(0) | ~(low <= high), np.nan, _float(ends[1]))
    return np.floor(point) if whole else point


@functools.lru_cache(maxsize=256)
def root(gap: Expr, variable: Expr, low: Expr, high: Expr, *, whole: bool) -> Expr:
    """The least value of `variable` in (low, high] at which `gap` is 0 or more.

    With `whole`, the gap changes only at whole numbers, and the root has no slope.
    """
    free = other_symbols(gap + low + high, variable)

    def solve(*args: Floats) -> Floats:
        run = array_function((gap,), (variable, *free))
        limits = array_function((low, high), tuple(free))(*args[1:])
        first, last = (np.full_like(args[0], limit) for limit in limits)
        return crossing(
            lambda at, rows: run(at, *(arg[rows] for arg in args[1:]))[0], first, last, whole
        )

    def partials(*args: Expr) -> Sequence[Expr]:
        (steepness,) = differentiate([gap], variable)
        # A root that rounds to an end of its range moves with that end.
        at_low, at_high = variable - low < 1e-150, variable >= high
        slopes = []
        for name in free:
            inside, by_low, by_high = differentiate([gap, low, high], name)
            slopes.append(fn.where(at_low, by_low, fn.where(at_high, by_high, -inside / steepness)))
        return substitute(slopes, dict(zip((variable, *free), (solved(*args), *args), strict=True)))

    blocks = in_blocks(solve, 1 << 16)
    solved: Function = Function("root", lambda *x: blocks(0.0, *x), None if whole else partials)
    return solved(*free)
