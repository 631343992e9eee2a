"""Intervals from a signed root that has been adjusted to be standard normal in small samples."""

from collections.abc import Callable

import numpy as np

from likelier.arrays import Batch, Floats, Ints
from likelier.inference.confidence import Intervals, finish, of_either_sign, sets_at
from likelier.inference.estimates import Request
from likelier.optimize.sets import SIDES, Evidence
from likelier.records import dataclass

Adjust = Callable[[Request, Floats, Floats], Floats]
"""The adjusted root, given points on the profiles and their signed roots. NaN if it fails."""

NEAR_PEAK = 0.05
"""Closer to the peak than this, rounding spoils an adjustment, and it hardly changes."""
_MOST_STEPS = 25
_SOLVED = 1e-4
"""The error in an adjusted root that has no Monte Carlo error of its own."""
_AT_EDGE = (Evidence.BOUND, Evidence.LIMIT_FOUND)


@dataclass
class End(Batch):
    value: Floats
    evidence: Ints
    x: Floats


def ends_at(request: Request, root: Floats) -> End:
    """Where each profile has a signed root, which is positive below the estimate."""
    n, side = len(request), (root <= 0).astype(np.intp)
    sets = sets_at(request, root**2 / 2, side[:, None] == np.arange(2))
    found = End(
        np.full(n, np.nan),
        np.full(n, Evidence.NOT_FOUND, np.intp),
        request.solution.maximum.x[request.problems],
    )
    own = np.flatnonzero(np.bincount(sets.path, minlength=n)[sets.path] == 1)
    where = own, side[sets.path[own]]
    found[sets.path[own]] = End(sets.ends[where], sets.evidence[where], sets.x[where])
    return found


def calibrated(request: Request, level: float, adjust: Adjust, tolerance: float) -> Intervals:
    """Move each end of the profile interval to where the adjusted root is the normal quantile."""
    return of_either_sign(request, lambda own, _: _moved_ends(own, level, adjust, tolerance))


def _moved_ends(request: Request, level: float, adjust: Adjust, tolerance: float) -> Intervals:
    sets = sets_at(request, request.drop(level))
    counts = np.bincount(sets.path, minlength=len(request))
    sets = sets[counts[sets.path] == 1]
    piece, side = np.nonzero(np.isin(sets.evidence, [Evidence.SOLVED, *_AT_EDGE]) & request.sides)
    if len(piece):
        ends = End(sets.ends[piece, side], sets.evidence[piece, side], sets.x[piece, side])
        goal = -SIDES[side] * request.normal_quantile(level)
        ends = _solve(request[sets.path[piece]], ends, goal, adjust, tolerance)
        sets.ends[piece, side], sets.evidence[piece, side] = ends.value, ends.evidence
    found = finish(request, sets)
    note = "The confidence set is in pieces, which only the profile method can find."
    return Intervals(
        found.ends, {}, found.notes | dict.fromkeys(np.flatnonzero(counts > 1).tolist(), note)
    )


def calibrated_where(
    usable: Ints, otherwise: str, request: Request, level: float, adjust: Adjust
) -> Intervals:
    """For an adjustment that only some quantities have. The others get a note."""
    ends = np.full((len(request), 2), np.nan)
    notes = dict.fromkeys(np.setdiff1d(np.arange(len(request)), usable).tolist(), otherwise)
    if len(usable):
        found = calibrated(request[usable], level, adjust, _SOLVED)
        ends[usable] = found.ends
        notes |= {int(usable[k]): note for k, note in found.notes.items()}
    return Intervals(ends, {}, notes)


def _solve(request: Request, ends: End, goal: Floats, adjust: Adjust, tolerance: float) -> End:
    """The secant method in the signed root, kept inside a bracket once there is one.

    An end at the edge of its range stays there, unless the adjusted root rejects that edge.
    """
    n, solution = len(request), request.solution
    below, above = np.full(n, -np.inf), np.full(n, np.inf)
    root, last_root, last_miss = np.full((3, n), np.nan)
    going: Ints = np.arange(n)
    for _ in range(_MOST_STEPS):
        going = going[np.isin(ends.evidence[going], [Evidence.SOLVED, *_AT_EDGE])]
        at_edge = np.isin(ends.evidence[going], _AT_EDGE)
        if len(own := going[at_edge | np.isnan(root[going])]):
            height = solution.objective(ends.x[own], request.problems[own], 0).value
            drop = np.maximum(solution.maximum.value[request.problems[own]] - height, 0)
            root[own] = np.copysign(np.sqrt(2 * drop), goal[own])
        going = going[~at_edge | (np.abs(root[going]) >= NEAR_PEAK)]
        if not len(going):
            return ends
        here, x = root[going], ends.x[going]
        clear = np.where(np.abs(here) < NEAR_PEAK, np.copysign(NEAR_PEAK, here), here)
        if len(near := np.flatnonzero(clear != here)):
            x[near] = ends_at(request[going[near]], clear[near]).x
        miss = adjust(request[going], x, clear) + here - clear - goal[going]
        below[going] = np.where(miss < 0, here, below[going])
        above[going] = np.where(miss > 0, here, above[going])
        with np.errstate(all="ignore"):
            slope = (miss - last_miss[going]) / (here - last_root[going])
            step = np.clip(miss / np.clip(np.nan_to_num(slope, nan=1.0), 0.3, 3), -1.5, 1.5)
            inside = (here - step >= below[going]) & (here - step <= above[going])
            root[going] = np.where(inside, here - step, (below + above)[going] / 2)
        last_root[going], last_miss[going] = here, miss
        stays = np.isin(ends.evidence[going], _AT_EDGE) & ~(miss * goal[going] > 0)
        failed = going[np.isnan(miss) & ~stays]
        ends.evidence[failed], ends.value[failed] = Evidence.NOT_FOUND, np.nan
        moves = ~(stays | np.isnan(miss))
        going, miss = going[moves], miss[moves]
        if len(going):
            ends[going] = ends_at(request[going], root[going])
        going = going[(np.abs(miss) > tolerance) & (above[going] - below[going] > tolerance)]
    ends.evidence[going], ends.value[going] = Evidence.NOT_FOUND, np.nan
    return ends
