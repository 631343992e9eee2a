"""The end of one piece of a confidence set, verified against other branches of the profile."""

import math

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.estimate.maximiser import maximise, slices
from likelier.estimate.problem import Problem
from likelier.estimate.quantities import Compressed, Quantities
from likelier.estimate.search import TIE, climb_all, is_copy, nearer_a_copy
from likelier.estimate.tether import Spring, Tethered
from likelier.inference.endpoints import Survey, chord, newton, solve_ends
from likelier.inference.errands import End, Ends, Errands, units_of
from likelier.inference.optimum import Optimum
from likelier.inference.sightings import Sightings
from likelier.inference.walk import Record, walk
from likelier.model.coordinates import PLAIN

_MANY = 5
"""With this many parameters, a Hessian costs several times what a gradient does."""


class BetterPeak(Exception):
    """Profiling found a peak above the maximum, in the groups at some positions."""

    def __init__(self, which: Ints, x: Floats) -> None:
        self.which, self.x = which, x


@np.errstate(all="ignore")
def find_ends(
    optimum: Optimum,
    quantities: Quantities,
    which: Ints,
    errands: Errands,
    seen: Sightings | None = None,
) -> Ends:
    """The end of the piece that each errand starts in. Points met on the way go into `seen`."""
    problem, size = optimum.problem, errands.x.shape[1]
    ends, escape = Ends.unsolved(errands), optimum.curvature.escape
    calm = ~np.isnan(errands.se) & ~troubled(optimum)[which] & (not problem.has_kinks)
    calm &= ~errands.logged & np.isnan(errands.barrier)

    def solve(chosen: Ints, survey: Survey) -> None:
        ends[chosen] = solve_ends(
            problem, quantities, errands[chosen], escape[which[chosen]], survey
        )

    if size >= _MANY and len(optimum.groups) == 1 and len(todo := np.flatnonzero(calm)):
        survey = chord(problem, quantities, optimum.curvature.root[0])
        for part in slices(len(todo), math.isqrt(size)):
            solve(todo[part], survey)
    todo = np.flatnonzero(calm & (ends.kind == End.FAILED))
    for chosen in [todo[part] for part in slices(len(todo), size) if len(todo)]:
        space = problem.space(errands.group[chosen])
        solve(
            chosen,
            newton(problem, quantities, (space.low == space.high) | (escape[which[chosen]] != 0)),
        )
    todo = np.flatnonzero(ends.kind == End.FAILED)
    for chosen in [todo[part] for part in slices(len(todo), size) if len(todo)]:
        ends[chosen] = _walk_to_ends(optimum, quantities, which[chosen], errands[chosen], seen)
        ends.walked[chosen] = True
    return ends


def _walk_to_ends(
    optimum: Optimum, quantities: Quantities, which: Ints, errands: Errands, seen: Sightings | None
) -> Ends:
    def record(index: Ints, x: Floats) -> None:
        if seen is not None:
            seen.add(which[todo[index]], x)

    problem, ends, todo = optimum.problem, Ends.unsolved(errands), np.arange(len(errands))
    for _ in range(6):
        if not len(todo):
            break
        found = ends[todo] = _walk_closely(problem, quantities, errands, todo, record)
        check_top(optimum, which[todo], found.best_x, found.best_value)
        if problem.single_peak:
            break
        todo = todo[(found.kind == End.SOLVED) | (found.kind == End.SPIKE)]
        improved, x = _restart(optimum, quantities, which[todo], errands[todo], ends[todo])
        todo = todo[improved]
        errands.x[todo] = errands.anchor[todo] = x[improved]
        errands.tangent[todo] = 0
    else:
        ends.kind[todo] = End.FAILED
    return ends


def _walk_closely(
    problem: Problem, quantities: Quantities, errands: Errands, todo: Ints, record: Record
) -> Ends:
    """A walk that stops a hair from 0 may have many powers of ten to go, so try a log scale."""
    own = errands[todo]
    ends, start = walk(problem, quantities, own, record=record), quantities.values(own.x, own.item)
    near = (np.abs(ends.value) < 1e-3 * np.abs(start)) & (ends.kind > End.EDGE) & ~own.logged
    if len(again := np.flatnonzero(near & (quantities.scales.kind[own.item] == PLAIN))):
        own.logged[:] = True
        closer = walk(problem, quantities, own[again])
        solved = closer.kind == End.SOLVED
        ends[again[solved]], errands.logged[todo[again[solved]]] = closer[solved], True
    return ends


def troubled(optimum: Optimum) -> Mask:
    """The groups whose search met more than one peak, or that had to be explored."""
    found = np.zeros(len(optimum.groups), bool)
    for k, landscape in optimum.found.landscapes.items():
        found[k] = len(landscape.rivals) or len(landscape.copies) or len(landscape.sightings)
    return found


def check_top(optimum: Optimum, which: Ints, x: Floats, value: Floats) -> None:
    top = optimum.peak.value[which] + 10 * TIE + 10 * np.sqrt(optimum.peak.grain()[which])
    if len(higher := np.flatnonzero(value > top + 1e-13 * np.abs(top))):
        peak = maximise(optimum.problem, x[higher], optimum.groups[which[higher]])
        if (real := peak.sound & (peak.value - 10 * np.sqrt(peak.grain()) > top[higher])).any():
            raise BetterPeak(which[higher[real]], peak.x[real])


def mirror_images(optimum: Optimum, which: Ints, x: Floats) -> Floats:
    """Where coordinates have run off to infinity, the point on the other side of it. Else NaN."""
    problem, groups = optimum.problem, optimum.groups[which]
    low, high = problem.coordinates.box
    centre = problem.centre(groups)
    size = np.maximum(problem.space(groups).unit, np.abs(centre))
    far = (np.abs(x - centre) > 300 * size) & (problem.coordinates.scales.kind == PLAIN)
    mirrored = np.where(far, -x, x)
    usable = far.any(axis=1) & ((mirrored >= low) & (mirrored <= high)).all(axis=1)
    return np.where(usable[:, None], mirrored, np.nan)


def known_starts(optimum: Optimum, which: Ints, tethered: Tethered) -> Floats:
    """Each group's highest other peaks, and known points: the nearest to suit, and a far spread."""
    starts = np.full((len(which), 12, len(optimum.problem.coordinates)), np.nan)
    for position in np.unique(which).tolist():
        if landscape := optimum.found.landscapes.get(position):
            own, points = np.flatnonzero(which == position), landscape.sightings
            starts[own, : len(landscape.rivals[:6])] = landscape.rivals.anchor[:6]
            if len(points):
                remoteness = tethered.remoteness(
                    np.tile(points, (len(own), 1)), own.repeat(len(points))
                )
                starts[own, 6] = points[remoteness.reshape(len(own), -1).argmin(axis=1)]
                unit = optimum.problem.space(optimum.groups[[position]]).unit
                starts[own, 7:] = points[_spread_out(np.arcsinh((points - points[0]) / unit), 5)]
    return starts


def _spread_out(points: Floats, count: int) -> list[int]:
    """Each in turn is the farthest from the first point and from those already chosen."""
    chosen, distance = [0], np.full(len(points), np.inf)
    for _ in range(count):
        distance = np.minimum(distance, np.linalg.norm(points - points[chosen[-1]], axis=1))
        chosen.append(int(distance.argmax()))
    return chosen[1:]


def _restart(
    optimum: Optimum, quantities: Quantities, which: Ints, errands: Errands, ends: Ends
) -> tuple[Mask, Floats]:
    """Look for a higher point with the same quantity as each end, from fresh starts."""
    problem, n = optimum.problem, len(which)
    improved, found = np.zeros(n, bool), ends.x.copy()
    if not n:
        return improved, found
    everyone = np.arange(n)
    gap = Compressed(
        quantities, errands.item, ends.value, units_of(problem, quantities, errands), errands.logged
    )
    distance = np.fmin(np.abs(gap.values(optimum.peak.x[which], everyone)), 1)
    spring = Spring(gap, everyone, np.zeros(n), 1e5 / np.where(distance > 0, distance, 1) ** 2)
    tethered = Tethered(problem, errands.group, [spring])
    mirrored = mirror_images(optimum, which, ends.x)[:, None]
    others = [known_starts(optimum, which, tethered), mirrored, tethered.starts(everyone, False)]
    starts = np.concatenate([ends.x[:, None], *others], axis=1)
    peaks, owner = climb_all(tethered, starts, everyone, limit=60)
    # The spring gives a little, so the end itself climbs slightly above the cutoff.
    own = peaks[np.searchsorted(owner, everyone)]
    cutoff = errands.top - errands.root**2 / 2
    cutoff = np.where(own.sound & (ends.kind == End.SOLVED), np.fmax(own.value, cutoff), cutoff)
    margin = 1e-5 + 10 * np.sqrt(peaks.grain())
    better = np.flatnonzero(peaks.sound & (peaks.value > cutoff[owner] + margin))
    better = better[np.argsort(peaks.value[better])]
    for k in better[belongs(optimum, which[owner[better]], peaks.anchor[better])]:
        improved[owner[k]], found[owner[k]] = True, peaks.anchor[k]
    return improved, found


def belongs(optimum: Optimum, which: Ints, x: Floats) -> Mask:
    """Whether each point, let go, climbs to a peak that has the same labelling as the estimate."""
    problem, groups = optimum.problem, optimum.groups[which]
    if not len(x):
        return np.zeros(0, bool)
    peak = maximise(problem, x, groups)
    check_top(optimum, which[peak.sound], peak.anchor[peak.sound], peak.value[peak.sound])
    relabelled = (problem.canonical(peak.x, groups) != peak.x).any(axis=1)
    kept: Mask = ~peak.spike & ~relabelled
    unit = problem.space(groups).unit
    for k in np.flatnonzero(kept):
        best, landscape = (
            optimum.peak[which[k : k + 1]],
            optimum.found.landscapes.get(int(which[k])),
        )
        gap = peak.x[k] - best.x[0]
        elsewhere = -gap @ best.hessian[0] @ gap > 0.1 + 100 * best.grain()[0]
        copies = np.zeros((0, len(gap))) if landscape is None else landscape.copies
        kept[k] = not nearer_a_copy(peak.x[k], best.x, copies, unit[k])
        if kept[k] and elsewhere and optimum.curvature.regular[which[k]]:
            kept[k] = not is_copy(problem, peak.x[k], best.x[0], int(groups[k]))
    return kept
