"""Profile confidence sets: every piece, with each end verified."""

import math
from dataclasses import dataclass, field

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.estimate.maximiser import maximise, slices
from likelier.estimate.quantities import Compressed, LinearQuantities, Quantities
from likelier.estimate.search import TIE, climb_all, is_copy, nearer_a_copy
from likelier.estimate.tether import Spring, Tethered
from likelier.inference.endpoints import Survey, chord, newton, solve_ends
from likelier.inference.locate import Kind, Located
from likelier.inference.optimum import Optimum
from likelier.inference.walk import End, Ends, Errands, units_of, walk
from likelier.model.coordinates import PLAIN

SIDES = np.array([-1.0, 1.0])
_MANY = 5
"""With this many parameters, a Hessian costs several times what a gradient does."""


class BetterPeak(Exception):
    """Profiling found a peak above the maximum, in the groups at some positions."""

    def __init__(self, which: Ints, x: Floats) -> None:
        self.which, self.x = which, x


@dataclass
class Sets:
    """On the inner scale, with the lower and the upper end along the last axis."""

    ends: Floats
    kinds: Ints
    points: Floats
    pieces: dict[int, list[tuple[float, float]]] = field(default_factory=dict)
    """For each set that has gaps."""


@np.errstate(all="ignore")
def find_ends(optimum: Optimum, quantities: Quantities, which: Ints, errands: Errands) -> Ends:
    """The end of the piece that each errand starts in."""
    problem, size = optimum.problem, errands.x.shape[1]
    ends, escape = Ends.unsolved(errands), optimum.curvature.escape
    calm = ~np.isnan(errands.se) & ~_troubled(optimum)[which] & (not problem.has_kinks)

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
        ends[chosen] = _walk_to_ends(optimum, quantities, which[chosen], errands[chosen])
    return ends


def _walk_to_ends(optimum: Optimum, quantities: Quantities, which: Ints, errands: Errands) -> Ends:
    problem, ends, todo = optimum.problem, Ends.unsolved(errands), np.arange(len(errands))
    for _ in range(6):
        if not len(todo):
            break
        found = ends[todo] = walk(problem, quantities, errands[todo])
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


def _troubled(optimum: Optimum) -> Mask:
    """The groups whose search met more than one peak."""
    found = np.zeros(len(optimum.groups), bool)
    for k, landscape in optimum.found.landscapes.items():
        found[k] = len(landscape.rivals) or len(landscape.copies)
    return found


def check_top(optimum: Optimum, which: Ints, x: Floats, value: Floats) -> None:
    top = optimum.peak.value[which] + 10 * TIE + 10 * np.sqrt(optimum.peak.grain()[which])
    if len(higher := np.flatnonzero(value > top + 1e-13 * np.abs(top))):
        peak = maximise(optimum.problem, x[higher], optimum.groups[which[higher]])
        if (real := peak.sound & (peak.value > top[higher])).any():
            raise BetterPeak(which[higher[real]], peak.x[real])


def _mirrored(optimum: Optimum, which: Ints, x: Floats) -> Floats:
    """Where coordinates have run off to infinity, the point on the other side of it. Else NaN."""
    problem, groups = optimum.problem, optimum.groups[which]
    low, high = problem.coordinates.box
    centre = problem.centre(groups)
    size = np.maximum(problem.space(groups).unit, np.abs(centre))
    far = (np.abs(x - centre) > 300 * size) & (problem.coordinates.scales.kind == PLAIN)
    mirrored = np.where(far, -x, x)
    usable = far.any(axis=1) & ((mirrored >= low) & (mirrored <= high)).all(axis=1)
    return np.where(usable[:, None], mirrored, np.nan)


def rival_starts(optimum: Optimum, which: Ints, most: int = 6) -> Floats:
    """The highest other peaks of each group, padded with NaN."""
    rivals = np.full((len(which), most, len(optimum.problem.coordinates)), np.nan)
    for k, position in enumerate(which):
        if landscape := optimum.found.landscapes.get(int(position)):
            rivals[k, : len(landscape.rivals[:most])] = landscape.rivals.anchor[:most]
    return rivals


def _restart(
    optimum: Optimum, quantities: Quantities, which: Ints, errands: Errands, ends: Ends
) -> tuple[Mask, Floats]:
    """Look for a higher point with the same quantity as each end, from fresh starts."""
    problem, n = optimum.problem, len(which)
    improved, found = np.zeros(n, bool), ends.x.copy()
    if not n:
        return improved, found
    everyone = np.arange(n)
    gap = Compressed(quantities, errands.item, ends.value, units_of(problem, quantities, errands))
    distance = np.fmin(np.abs(gap.values(optimum.peak.x[which], everyone)), 1)
    spring = Spring(gap, everyone, np.zeros(n), 1e5 / np.where(distance > 0, distance, 1) ** 2)
    tethered = Tethered(problem, errands.group, [spring])
    mirrored = _mirrored(optimum, which, ends.x)[:, None]
    others = [rival_starts(optimum, which), mirrored, tethered.starts(everyone, False)]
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
        if elsewhere and optimum.curvature.regular[which[k]]:
            copies = np.zeros((0, len(gap))) if landscape is None else landscape.copies
            kept[k] = not (
                is_copy(problem, peak.x[k], best.x[0], int(groups[k]))
                or nearer_a_copy(peak.x[k], best.x, copies, unit[k])
            )
    return kept


@np.errstate(all="ignore")
def confidence_sets(
    optimum: Optimum,
    quantities: Quantities,
    which: Ints,
    items: Ints,
    located: Located,
    root: Floats,
) -> Sets:
    """`root` holds the square root of the cutoff for each set's lower and upper end."""
    n, size = len(which), len(optimum.problem.coordinates)
    edges = np.stack(quantities.scales[items].edges, axis=1)
    points = np.repeat(optimum.peak.x[which, None], 2, axis=1).reshape(n, 2, size)
    sets = Sets(edges.copy(), np.full((n, 2), End.EDGE, dtype=np.intp), points)
    settled = (located.kind == Kind.UNIDENTIFIED)[:, None] | (located.estimate[:, None] == edges)
    owner, side = np.nonzero(~settled)
    errands = optimum.errands(
        quantities, which[owner], items[owner], SIDES[side], root[owner, side]
    )
    ends = find_ends(optimum, quantities, which[owner], errands)
    sets.ends[owner, side], sets.kinds[owner, side], sets.points[owner, side] = (
        ends.value,
        ends.kind,
        ends.x,
    )
    # An estimate on a wall is itself the end on that side.
    stays = (located.kind >= Kind.EDGE)[:, None] & (sets.kinds == End.LIMIT)
    with np.errstate(invalid="ignore"):
        gaps = np.abs(sets.ends - located.estimate[:, None])
    stays &= gaps <= 1e-6 * gaps[:, ::-1]
    sets.ends[stays] = np.broadcast_to(located.estimate[:, None], (n, 2))[stays]
    _add_other_pieces(optimum, quantities, which, items, located, root, sets)
    return sets


def _seeds(
    optimum: Optimum,
    quantities: Quantities,
    which: Ints,
    located: Located,
    root: Floats,
    sets: Sets,
) -> tuple[Ints, Floats, Mask]:
    """Points that may lie in other parts of the region, their sets, and which are peaks."""
    owners, points, peaks = [np.zeros(0, np.intp)], [sets.points[:0, 0]], [np.zeros(0, bool)]

    def add(owner: Ints, x: Floats, is_peak: bool) -> None:
        owners.append(owner)
        points.append(x)
        peaks.append(np.full(len(x), is_peak))

    known = located.kind != Kind.UNIDENTIFIED
    for k in np.flatnonzero(known & _troubled(optimum)[which]):
        rivals = optimum.found.landscapes[int(which[k])].rivals
        add(np.full(len(rivals), k), rivals.x, True)
    if not optimum.problem.single_peak:
        owner, side = np.nonzero(known[:, None] & (sets.kinds == End.EDGE))
        add(owner, _mirrored(optimum, which[owner], sets.points[owner, side]), False)
    if not isinstance(quantities, LinearQuantities):
        # A ratio passes through infinity, and a square turns back, inside one connected region.
        odd = np.flatnonzero(known & (sets.kinds != End.SOLVED).any(axis=1))
        free = np.flatnonzero(optimum.problem.coordinates.free)
        parameters = LinearQuantities.parameters(optimum.problem.coordinates, free)
        owner, item, side = (a.ravel() for a in np.meshgrid(odd, np.arange(len(free)), [0, 1]))
        errands = optimum.errands(
            parameters, which[owner], item, SIDES[side], 0.999 * root[owner, side]
        )
        if len(owner):
            add(owner, find_ends(optimum, parameters, which[owner], errands).x, False)
    return np.concatenate(owners), np.concatenate(points), np.concatenate(peaks)


def _add_other_pieces(
    optimum: Optimum,
    quantities: Quantities,
    which: Ints,
    items: Ints,
    located: Located,
    root: Floats,
    sets: Sets,
) -> None:
    owner, x, is_peak = _seeds(optimum, quantities, which, located, root, sets)
    usable = ~np.isnan(x).any(axis=1)
    owner, x, is_peak = owner[usable], x[usable], is_peak[usable]
    if not len(owner):
        return
    drop = optimum.peak.value[which[owner]] - optimum.problem.values(
        x, optimum.groups[which[owner]]
    )
    level = quantities.values(x, items[owner])
    beyond = (level < sets.ends[owner, 0]) | (level > sets.ends[owner, 1])
    kept = (2 * drop < root[owner].min(axis=1) ** 2) & (is_peak | beyond) & np.isfinite(level)
    owner, x = np.repeat(owner[kept], 2), np.repeat(x[kept], 2, axis=0)
    if not len(owner):
        return
    side = np.arange(len(owner)) % 2
    errands = optimum.errands(
        quantities, which[owner], items[owner], SIDES[side], root[owner, side]
    )
    errands.x[:], errands.anchor[:], errands.tangent[:], errands.se[:] = x, x, 0, np.nan
    ends = find_ends(optimum, quantities, which[owner], errands)
    for k in np.unique(owner):
        own = ends[owner == k]
        values = np.vstack([sets.ends[k], own.value.reshape(-1, 2)])
        kinds = np.vstack([sets.kinds[k], own.kind.reshape(-1, 2)])
        points = np.concatenate([sets.points[k : k + 1], own.x.reshape(len(own) // 2, 2, -1)])
        # A walk that failed just where another found the end adds nothing.
        width = np.ptp(values[np.isfinite(values)]) if np.isfinite(values).any() else 0
        values -= SIDES * 1e-4 * width * (kinds == End.FAILED)
        outermost = ([values[:, 0].argmin(), values[:, 1].argmax()], [0, 1])
        sets.ends[k], sets.kinds[k], sets.points[k] = (
            values[outermost],
            kinds[outermost],
            points[outermost],
        )
        if len(pieces := _union(values, kinds)) > 1:
            sets.pieces[int(k)] = pieces


def _union(ends: Floats, kinds: Ints) -> list[tuple[float, float]]:
    """Merge pieces that touch. An end that failed, and that no other piece covers, is NaN."""
    finite = ends[np.isfinite(ends)]
    touch = 1e-7 * np.ptp(finite) if len(finite) else 0.0
    merged: list[list[tuple[float, int]]] = []
    for k in np.argsort(ends[:, 0]):
        low, high = zip(ends[k].tolist(), kinds[k].tolist(), strict=True)
        if merged and low[0] <= merged[-1][1][0] + touch:
            merged[-1][1] = max(merged[-1][1], high)
        else:
            merged.append([low, high])
    shown = [[np.nan if kind == End.FAILED else end for end, kind in piece] for piece in merged]
    return [(low, high) for low, high in shown]
