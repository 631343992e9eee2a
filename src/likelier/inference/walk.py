"""Follow profile likelihoods outward to a given drop, by a bracketed search on the signed root."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.estimate.maximiser import Peak, maximise
from likelier.estimate.problem import Problem
from likelier.estimate.quantities import Compressed, Quantities
from likelier.estimate.tether import Spring, Tethered
from likelier.model.coordinates import HORIZON, PLAIN
from likelier.solve.newton import EPSILON, Batch
from likelier.solve.paths import extrapolate, tangent_of

_STIFFNESS = 1e3
_MOST_STEPS = 150
_FAR = 14.0
"""How far, on a log scale, a level profile is followed before it is taken to stay level."""
_FAR_ENOUGH = 4.0
"""The same, where rounding makes the going hard."""


Record = Callable[[Ints, Floats], None]
"""Is told of points inside the region, and which errands met them."""


class End(IntEnum):
    SOLVED = 0
    EDGE = 1
    """The profile stays above the cutoff to the edge of the quantity's range."""
    LIMIT = 2
    """It stays above the cutoff as far as the quantity can go."""
    SPIKE = 3
    """It stays above the cutoff until only degenerate spikes are left."""
    FAILED = 4


@dataclass
class Errands(Batch):
    """Interval ends to find."""

    group: Ints
    item: Ints
    side: Floats
    root: Floats
    """The square root of the deviance at the end."""
    top: Floats
    """The maximum of the log-likelihood."""
    x: Floats
    """A point inside the confidence region to start from."""
    anchor: Floats
    """The same point, or one near it that is clear of kinks and walls."""
    tangent: Floats
    """How the coordinates change there with the quantity, or 0 if that is not known."""
    se: Floats
    """Or NaN."""
    logged: Mask
    """Whether to follow the quantity on a log scale."""
    barrier: Floats
    """A value that is thought to be outside, or NaN."""


@dataclass
class Ends(Batch):
    value: Floats
    """On the inner scale. For an end that failed, the farthest value known to be inside."""
    kind: Ints
    x: Floats
    best_x: Floats
    best_value: Floats
    """The highest point met on the way."""
    walked: Mask
    """Whether Newton's method alone was not enough."""

    @classmethod
    def unsolved(cls, errands: Errands) -> "Ends":
        n, x = len(errands), errands.x
        failed = np.full(n, End.FAILED, dtype=np.intp)
        return cls(
            np.full(n, np.nan), failed, x.copy(), x.copy(), errands.top.copy(), np.zeros(n, bool)
        )


@dataclass
class _Point(Batch):
    """On the profile. `at` is the compressed quantity times the side, so it grows outward."""

    at: Floats
    root: Floats
    x: Floats
    tangent: Floats


@dataclass
class _Walker(Batch):
    index: Ints
    errand: Errands
    inner: _Point
    earlier: _Point
    """The inner point before this one."""
    outer: _Point
    latest: _Point
    previous: _Point
    origin: Floats
    step: Floats
    first_step: Floats
    plateau: _Point
    """Where the profile last changed."""
    edge: Floats
    far: Floats
    """Past this, a profile that has levelled off is taken to stay level."""
    stopped_at: Floats
    """Where the last climb that fell short of its aim came to rest."""
    streak: Ints
    """How many times in a row the bracket has moved on one side: positive for the inner."""

    @property
    def bracketed(self) -> Mask:
        return ~np.isnan(self.outer.at)


@np.errstate(all="ignore")
def walk(
    problem: Problem,
    quantities: Quantities,
    errands: Errands,
    tolerance: float = 3e-6,
    record: Record | None = None,
) -> Ends:
    ends, compressed = Ends.unsolved(errands), compressed_for(problem, quantities, errands)
    walker = _set_out(problem, compressed, errands)
    at = walker.inner.at.copy()
    walker = walker[np.isfinite(walker.step) & np.isfinite(walker.inner.at)]
    for _ in range(_MOST_STEPS):
        if not len(walker):
            break
        aim, gap = _aim(walker)
        peak, point = _visit(problem, compressed, walker, aim, gap)
        higher = np.flatnonzero(~peak.spike & (peak.value > ends.best_value[walker.index]))
        ends.best_x[walker.index[higher]] = peak.x[higher]
        ends.best_value[walker.index[higher]] = peak.value[higher]
        kind, at[walker.index] = _advance(problem, walker, aim, gap, peak, point, tolerance)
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


def units_of(problem: Problem, quantities: Quantities, errands: Errands) -> Floats:
    """A change that matters in each quantity: at a regular peak, or else at a moderate point."""
    points, units = (errands.x, problem.centre(errands.group)), problem.space(errands.group).unit
    own, central = ((np.abs(quantities(x, errands.item, 1)[1]) * units).sum(axis=1) for x in points)
    own = np.where(np.isfinite(own) & (own > 0), own, 1)
    return np.where(np.isnan(errands.se) & np.isfinite(central) & (central > 0), central, own)


def compressed_for(problem: Problem, quantities: Quantities, errands: Errands) -> Compressed:
    level = quantities.values(errands.x, errands.item)
    central = quantities.values(problem.centre(errands.group), errands.item)
    origin = np.where(np.isnan(errands.se) & np.isfinite(central) & ~errands.logged, central, level)
    unit = units_of(problem, quantities, errands)
    unit = np.where(errands.logged, np.abs(level), unit)
    return Compressed(quantities, errands.item, origin, np.fmax(unit, errands.se), errands.logged)


def _set_out(problem: Problem, quantities: Compressed, errands: Errands) -> _Walker:
    n, side, everyone = len(errands), errands.side, np.arange(len(errands))
    at = side * quantities.values(errands.x, everyone)
    rate = quantities.rate(quantities.expand(side * at))
    step = np.where(np.isnan(errands.se), 0.25, np.fmin(errands.root * errands.se * rate, 1.5))
    low, high = quantities.scales.edges
    most = np.where(quantities.scales.kind == PLAIN, np.inf, HORIZON - 1)
    edge = side * quantities.compress(np.clip(np.where(side > 0, high, low), -most, most))
    far = np.maximum(np.maximum(at, side * quantities.compress(np.zeros(n))) + 4, _FAR)

    drop = errands.top - problem.values(errands.x, errands.group)
    root = np.minimum(np.sqrt(2 * np.maximum(drop, 0)), 0.9 * errands.root)
    inner = _Point(at, root, errands.anchor.copy(), errands.tangent * (side / rate)[:, None])
    unknown = _Point(np.full(n, np.nan), np.full(n, np.nan), inner.x, inner.tangent)
    return _Walker(
        index=everyone,
        errand=errands,
        inner=inner,
        earlier=unknown[everyone],
        outer=replace(unknown[everyone], at=side * quantities.compress(errands.barrier)),
        latest=inner[everyone],
        previous=inner[everyone],
        origin=at.copy(),
        step=step,
        first_step=step.copy(),
        plateau=inner[everyone],
        edge=edge,
        far=far,
        stopped_at=np.full(n, np.nan),
        streak=np.zeros(n, np.intp),
    )


def _aim(walker: _Walker) -> tuple[Floats, Floats]:
    """Where to go next, and the distance within which the spring must land."""
    inner, outer, a, b = walker.inner, walker.outer, walker.previous, walker.latest
    secant = b.at + (walker.errand.root - b.root) * (b.at - a.at) / (b.root - a.root)
    useful = (secant > inner.at) & (secant < outer.at) & (np.abs(walker.streak) < 5)
    # Near a cliff the secant only creeps, so it must earn its turn by having halved the miss.
    misses = np.abs(b.root - walker.errand.root), np.abs(a.root - walker.errand.root)
    centred = np.abs((secant - inner.at) / (outer.at - inner.at) - 0.5) < 0.4
    useful &= (misses[0] < 0.5 * misses[1]) | (centred & (np.abs(walker.streak) < 2))
    inside = np.where(useful, secant, (inner.at + outer.at) / 2)
    # An outer point that the inner ones never catch up with may have been a poor local peak.
    inside = np.where((walker.streak > 0) & (walker.streak % 5 == 0), outer.at, inside)
    # A long stride across the middle could land on a mirror image of the peak.
    longest = np.clip(0.6 * np.abs(inner.at), 1.5, np.where(np.abs(inner.at) < _FAR, 2.5, np.inf))
    aim = np.fmin(inside, inner.at + np.minimum(walker.step, longest))
    gap = np.fmin(aim - inner.at, np.where(aim < outer.at, outer.at - aim, np.nan))
    # A stiff spring makes a narrow, bent valley, so only the search for a cliff gets one.
    least = 0.02 * np.minimum(aim - walker.origin, 1)
    return aim, np.maximum(gap, np.where(useful, least, np.fmin(least, (outer.at - inner.at) / 4)))


def _visit(
    problem: Problem, quantities: Compressed, walker: _Walker, aim: Floats, gap: Floats
) -> tuple[Peak, _Point]:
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
    return peak, _Point(errand.side * level, root, peak.anchor, tangent)


def _past_horizon(problem: Problem, peak: Peak, drop: Floats) -> Mask:
    """Whether a climb was held back only because a coordinate may go no further."""
    pressed = (np.abs(peak.x) >= HORIZON) & (problem.coordinates.scales.kind != PLAIN)
    force = (peak.gradient * np.sign(peak.x) * pressed).max(axis=1, initial=0)
    return np.asarray((drop > -1e-6) & (force * HORIZON > np.maximum(0.1 * drop, 1e-10)))


def _advance(
    problem: Problem,
    walker: _Walker,
    aim: Floats,
    gap: Floats,
    peak: Peak,
    point: _Point,
    tolerance: float,
) -> tuple[Ints, Floats]:
    """Take in a new point. Gives the kind of each end, or -1 if it goes on, and its place."""
    goal, inner, space = walker.errand.root, walker.inner, problem.space(walker.errand.group)
    noise = space.noise(peak.value) + np.sqrt(peak.grain())
    lost = _past_horizon(problem, peak, walker.errand.top - peak.value)
    sound = peak.sound & ~lost
    asked, moved = aim - inner.at, point.at - inner.at
    inside = ~peak.spike & ~lost & (point.root < goal) & (moved > 0) & np.isfinite(moved)
    outside = sound & (point.root >= goal) & (moved > 0)
    solved = sound & (
        np.abs(point.root - goal) < tolerance * goal + np.minimum(3 * noise / goal, 0.03 * goal)
    )
    level = (
        np.abs(point.root**2 - walker.plateau.root**2)
        < 0.03 * (goal**2 - point.root**2) + 10 * noise
    )

    known = inside | outside | solved
    walker.previous[known], walker.latest[known] = walker.latest[known], point[known]
    strode = inside & (moved > 0.5 * asked)
    # Other coordinates may run off as a cliff is neared, so that no climb settles. Two that keep
    # moving under different pulls, yet bring the quantity to one place, have found it all the same.
    busy = (np.abs(peak.x - inner.x) > 0.5 * space.units(inner.x)).any(axis=1)
    short = (
        ~sound
        & ~peak.spike
        & ~lost
        & busy
        & (moved < 0.5 * asked)
        & (point.root < np.maximum(goal, 0.1))
    )
    cornered = short & (
        np.abs(point.at - walker.stopped_at) < 1e-5 * np.minimum(walker.first_step, asked)
    )
    walker.stopped_at[short] = point.at[short]
    cliff = sound & ~strode & ~outside & (aim < walker.outer.at) & (asked >= gap / 2)
    walker.outer.at[cliff] = aim[cliff]
    walker.earlier[strode] = inner[strode]
    walker.inner[inside], walker.outer[outside] = point[inside], point[outside]
    walker.outer.at[strode & (aim >= walker.outer.at)] = np.nan
    # A climb that did not finish is inside, but may only seem to have fallen.
    changed = inside & ~level & (sound | (point.root < walker.plateau.root))
    walker.plateau[changed] = point[changed]
    streak = np.where(inside, np.maximum(walker.streak, 0) + 1, np.minimum(walker.streak, 0) - 1)
    walker.streak[:] = streak * walker.bracketed

    to_goal = moved * (goal - point.root) / (point.root - walker.earlier.root)
    growth = np.where(peak.evaluations < 12, np.where(level, 4, 3), np.where(sound, 2, 1))
    ahead = np.where(to_goal > 0, np.minimum(1.1 * to_goal, growth * moved), growth * moved)
    # A sound climb that the spring could not move is on a wall, or on a cliff almost as steep.
    shorter = np.where(sound & walker.bracketed, np.inf, asked / np.where(sound, 300, 4))
    walker.step[:] = np.where(strode, ahead, np.where(outside, walker.step, shorter))
    walker.step[strode & walker.bracketed] = np.inf

    distance, levelled = inner.at - walker.origin, inner.at - walker.plateau.at
    scale = np.minimum(np.maximum(distance, walker.first_step), 1)
    resolution = 4 * EPSILON * np.abs(inner.at) + 1e-14
    least = np.where(sound, 1e-4 * np.minimum(1e4 / space.terms, 1), 1e-5)
    blocked = ~strode & ~outside & (walker.step < resolution + least * scale)
    pinched = walker.outer.at - inner.at < resolution + max(1e-4 * tolerance, 1e-8) * scale
    pinched |= blocked & (walker.outer.at - inner.at < 2e-5 * scale)
    at_edge = walker.edge - inner.at <= resolution + 1e-7 * scale * blocked
    endless = (levelled > 2) & (inner.at > walker.far)
    laboured = ~sound | (peak.evaluations > 30)
    endless |= (levelled > _FAR_ENOUGH) & (inner.at > walker.far - 2 * _FAR_ENOUGH) & laboured
    endless &= ~walker.bracketed
    # So far out, a profile that is level and then suddenly gone has been lost to rounding.
    endless |= (
        (pinched | blocked) & (levelled > _FAR_ENOUGH) & (inner.at > walker.far - _FAR_ENOUGH)
    )

    kind = np.full(len(walker), -1, dtype=np.intp)
    why = np.where(peak.spike & ~lost, End.SPIKE, np.where(sound, End.LIMIT, End.FAILED))
    kind[blocked] = why[blocked]
    kind[pinched | cornered] = End.LIMIT
    kind[at_edge | endless | (lost & (level | ((asked < 0.6) & (inner.root < 0.1 * goal))))] = (
        End.EDGE
    )
    a, b = walker.previous, walker.latest
    solved |= blocked & (np.abs(b.root - goal) < 3e-5 * goal)
    kind[solved] = End.SOLVED
    correction = (goal - b.root) * (b.at - a.at) / (b.root - a.root)
    exact = b.at + np.where(np.abs(correction) < 30 * tolerance * scale, correction, 0)
    return kind, np.where(solved, exact, np.where(cornered, point.at, inner.at))
