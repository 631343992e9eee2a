"""Follow profile likelihoods outward to a given drop, by a bracketed search on the signed root."""

import math
from collections.abc import Callable

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.estimate.maximiser import Peak, maximise
from likelier.estimate.problem import Problem
from likelier.estimate.quantities import Compressed, Quantities
from likelier.estimate.tether import Spring, Tethered
from likelier.inference.errands import End, Ends, Errands, compressed_for
from likelier.inference.walker import Point, Visit, Walker, advance, set_out, take_aim
from likelier.model.coordinates import PLAIN
from likelier.solve.paths import extrapolate, tangent_of

_STIFFNESS = 1e3
_MOST_STEPS = 150

Record = Callable[[Ints, Floats], None]
"""Is told of points inside the region, and which errands met them."""


@np.errstate(all="ignore")
def walk(
    problem: Problem,
    quantities: Quantities,
    errands: Errands,
    tolerance: float = 3e-6,
    record: Record | None = None,
) -> Ends:
    ends, compressed = Ends.unsolved(errands), compressed_for(problem, quantities, errands)
    walker = set_out(problem, compressed, errands)
    at = walker.inner.at.copy()
    walker = walker[np.isfinite(walker.step) & np.isfinite(walker.inner.at)]
    for _ in range(_MOST_STEPS):
        if not len(walker):
            break
        aim, gap = take_aim(walker)
        peak, point = _climb(problem, compressed, walker, aim, gap)
        higher = np.flatnonzero(~peak.spike & (peak.value > ends.best_value[walker.index]))
        ends.best_x[walker.index[higher]] = peak.x[higher]
        ends.best_value[walker.index[higher]] = peak.value[higher]
        kind, at[walker.index] = advance(
            problem, walker, Visit.judge(problem, walker, aim, gap, peak, point), tolerance
        )
        ends.x[walker.index] = np.where(
            (kind == End.SOLVED)[:, None], walker.latest.x, walker.inner.x
        )
        if record is not None:
            inside = ~peak.spike & (point.root < 1.001 * walker.errand.root)
            record(walker.index[inside], point.x[inside])
        ends.kind[walker.index[kind >= 0]] = kind[kind >= 0]
        walker = walker[kind < 0]
    low, high = compressed.scales.edges
    value = np.clip(compressed.expand(at * errands.side), low, high)
    travelled = np.abs(value - quantities.values(errands.x, errands.item))
    stopped = (ends.kind == End.LIMIT) & (compressed.scales.kind == PLAIN) & ~errands.logged
    for k in np.flatnonzero(stopped & (travelled > 0) & np.isfinite(travelled)):
        # A wall or a cliff is only ever approached, and is often at a round number.
        value[k] = round(value[k], 6 - math.floor(math.log10(travelled[k])))
    ends.value = np.where(ends.kind == End.EDGE, np.where(errands.side > 0, high, low), value)
    return ends


def _climb(
    problem: Problem, quantities: Compressed, walker: Walker, aim: Floats, gap: Floats
) -> tuple[Peak, Point]:
    errand, inner, n = walker.errand, walker.inner, len(walker)
    stiffness = _STIFFNESS * np.maximum(errand.root, 1) ** 2 / gap**2
    spring = Spring(quantities, walker.index, errand.side * aim, stiffness)
    tethered, everyone = Tethered(problem, errand.group, [spring]), np.arange(n)

    earlier, ahead = walker.earlier, aim - inner.at
    guesses = [
        inner.x,
        extrapolate(inner.x, inner.tangent, earlier.tangent, inner.at - earlier.at, ahead),
    ]
    for other in (earlier, walker.outer):
        guesses.append(inner.x + (ahead / (other.at - inner.at))[:, None] * (other.x - inner.x))
    space = problem.space(errand.group)
    points = np.clip(np.where(np.isfinite(guesses), guesses, inner.x), space.low, space.high)
    values = tethered.values(np.concatenate(points), np.tile(everyone, len(points)))
    start = points[values.reshape(-1, n).argmax(axis=0), everyone]

    peak = maximise(tethered, start, everyone, limit=60)
    peak.value += tethered.penalty(peak.x, everyone)
    peak.value[np.isnan(peak.value)] = -np.inf
    root = np.sqrt(2 * np.maximum(errand.top - peak.value, 0))
    level, slope, _ = quantities(peak.x, walker.index, 1)
    tangent = tangent_of(peak.hessian, errand.side[:, None] * slope, peak.held(space))
    return peak, Point(errand.side * level, root, peak.anchor, tangent)
