"""Intervals from a signed root that has been adjusted to be standard normal in small samples."""

from collections.abc import Callable

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.inference.ends import find_ends
from likelier.inference.errands import End, Ends
from likelier.inference.gaps import SIDES
from likelier.inference.intervals import Intervals, Request, finish, profile_sets
from likelier.inference.locate import Kind
from likelier.inference.reference import critical_root

Adjust = Callable[[Request, Floats, Floats], Floats]
"""The adjusted root, given points on the profiles and their signed roots. NaN if it fails."""

NEAR_PEAK = 0.05
"""Closer to the peak than this, rounding spoils an adjustment, and it hardly changes."""
_MOST_STEPS = 25


def points_at(request: Request, root: Floats) -> Ends:
    """Where each profile has a signed root, which is positive below the estimate."""
    optimum, quantities = request.solution.optimum, request.quantities
    side = np.where(root > 0, -1.0, 1.0)
    errands = optimum.errands(quantities, request.which, request.items, side, np.abs(root))
    return find_ends(optimum, quantities, request.which, errands)


def calibrated(request: Request, level: float, adjust: Adjust, tolerance: float) -> Intervals:
    """Move each end of the profile interval to where the adjusted root is the normal quantile."""
    sets = profile_sets(request, level)
    split = list(sets.pieces)
    sets.pieces.clear()
    sets.kinds[split], sets.ends[split] = End.FAILED, np.nan
    owner, side = np.nonzero(sets.kinds == End.SOLVED)
    # An estimate at the edge of the support can miss on one side only.
    one_sided = (request.located.kind == Kind.SUPPORT) & (sets.kinds != End.SOLVED).any(axis=1)
    quantiles = critical_root(level, 1), critical_root(2 * level - 1, 1)
    goal = -SIDES[side] * np.where(one_sided[owner], quantiles[1], quantiles[0])
    start = -SIDES[side] * critical_root(level, request.df[owner])
    ends = _solve(request[owner], start, goal, adjust, tolerance)
    sets.ends[owner, side], sets.kinds[owner, side] = ends.value, ends.kind
    found = finish(request, sets)
    note = "The confidence set is in pieces, which only the profile method can find."
    return Intervals(found.ends, {}, found.notes | dict.fromkeys(split, note))


def _solve(request: Request, root: Floats, goal: Floats, adjust: Adjust, tolerance: float) -> Ends:
    """The secant method, kept inside a bracket once there is one."""
    n = len(request)
    ends = points_at(request, root)
    below, above = np.full(n, -np.inf), np.full(n, np.inf)
    last_root, last_miss = np.full((2, n), np.nan)
    going: Ints = np.arange(n)
    for _ in range(_MOST_STEPS):
        going = going[ends.kind[going] == End.SOLVED]
        if not len(going):
            return ends
        here, x = root[going], ends.x[going]
        clear = np.where(np.abs(here) < NEAR_PEAK, np.copysign(NEAR_PEAK, here), here)
        if len(near := np.flatnonzero(clear != here)):
            x[near] = points_at(request[going[near]], clear[near]).x
        miss = adjust(request[going], x, clear) + here - clear - goal[going]
        below[going] = np.where(miss < 0, here, below[going])
        above[going] = np.where(miss > 0, here, above[going])
        with np.errstate(all="ignore"):
            slope = (miss - last_miss[going]) / (here - last_root[going])
            step = np.clip(miss / np.clip(np.nan_to_num(slope, nan=1.0), 0.3, 3), -1.5, 1.5)
            inside = (here - step >= below[going]) & (here - step <= above[going])
            root[going] = np.where(inside, here - step, (below + above)[going] / 2)
        last_root[going], last_miss[going] = here, miss
        failed = going[np.isnan(miss)]
        ends.kind[failed], ends.value[failed] = End.FAILED, np.nan
        going, miss = going[~np.isnan(miss)], miss[~np.isnan(miss)]
        if len(going):
            ends[going] = points_at(request[going], root[going])
        going = going[(np.abs(miss) > tolerance) & (above[going] - below[going] > tolerance)]
    ends.kind[going], ends.value[going] = End.FAILED, np.nan
    return ends
