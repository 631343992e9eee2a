"""The state of a search along a profile: where to go next, and when the end is found."""

from dataclasses import dataclass, replace

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.estimate.maximiser import Peak
from likelier.estimate.problem import Problem
from likelier.estimate.quantities import Compressed
from likelier.inference.errands import End, Errands
from likelier.model.coordinates import HORIZON, PLAIN
from likelier.solve.newton import EPSILON, Batch, Space

_FAR = 14.0
"""How far, on a log scale, a level profile is followed before it is taken to stay level."""
_FAR_ENOUGH = 4.0
"""The same, where rounding makes the going hard."""


@dataclass
class Point(Batch):
    """On the profile. `at` is the compressed quantity times the side, so it grows outward."""

    at: Floats
    root: Floats
    x: Floats
    tangent: Floats


@dataclass
class Walker(Batch):
    index: Ints
    errand: Errands
    inner: Point
    earlier: Point
    """The inner point before this one."""
    outer: Point
    latest: Point
    previous: Point
    origin: Floats
    step: Floats
    first_step: Floats
    plateau: Point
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


def set_out(problem: Problem, quantities: Compressed, errands: Errands) -> Walker:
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
    inner = Point(at, root, errands.anchor.copy(), errands.tangent * (side / rate)[:, None])
    unknown = Point(np.full(n, np.nan), np.full(n, np.nan), inner.x, inner.tangent)
    return Walker(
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


def take_aim(walker: Walker) -> tuple[Floats, Floats]:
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


def _past_horizon(problem: Problem, peak: Peak, drop: Floats) -> Mask:
    """Whether a climb was held back only because a coordinate may go no further."""
    pressed = problem.coordinates.at_horizon(peak.x)
    force = (peak.gradient * np.sign(peak.x) * pressed).max(axis=1, initial=0)
    return np.asarray((drop > -1e-6) & (force * HORIZON > np.maximum(0.1 * drop, 1e-10)))


@dataclass
class Visit:
    """One climb, with a spring aimed at some value, and what came of it."""

    aim: Floats
    gap: Floats
    peak: Peak
    point: Point
    asked: Floats
    moved: Floats
    noise: Floats
    lost: Mask
    """Held back by the horizon, and so no evidence."""
    sound: Mask
    inside: Mask
    outside: Mask
    strode: Mask
    """Inside, and most of the way to the aim."""
    level: Mask

    @classmethod
    def judge(
        cls, problem: Problem, walker: Walker, aim: Floats, gap: Floats, peak: Peak, point: Point
    ) -> "Visit":
        goal, asked, moved = walker.errand.root, aim - walker.inner.at, point.at - walker.inner.at
        noise = problem.space(walker.errand.group).noise(peak.value) + np.sqrt(peak.grain())
        lost = _past_horizon(problem, peak, walker.errand.top - peak.value)
        sound = peak.sound & ~lost
        inside = ~peak.spike & ~lost & (point.root < goal) & (moved > 0) & np.isfinite(moved)
        outside = sound & (point.root >= goal) & (moved > 0)
        change = np.abs(point.root**2 - walker.plateau.root**2)
        level = change < 0.03 * (goal**2 - point.root**2) + 10 * noise
        strode = inside & (moved > 0.5 * asked)
        return cls(
            aim, gap, peak, point, asked, moved, noise, lost, sound, inside, outside, strode, level
        )


def advance(
    problem: Problem, walker: Walker, visit: Visit, tolerance: float
) -> tuple[Ints, Floats]:
    """Take in a visit. Gives the kind of each end, or -1 if the walk goes on, and its place."""
    goal, space, point = walker.errand.root, problem.space(walker.errand.group), visit.point
    room = tolerance * goal + np.minimum(3 * visit.noise / goal, 0.03 * goal)
    solved = visit.sound & (np.abs(point.root - goal) < room)
    cornered = _is_cornered(walker, visit, space)
    known = visit.inside | visit.outside | solved
    walker.previous[known], walker.latest[known] = walker.latest[known], point[known]
    _move_bracket(walker, visit)
    _set_step(walker, visit)

    inner, a, b = walker.inner, walker.previous, walker.latest
    scale = np.minimum(np.maximum(inner.at - walker.origin, walker.first_step), 1)
    resolution = 4 * EPSILON * np.abs(inner.at) + 1e-14
    least = np.where(visit.sound, 1e-4 * np.minimum(1e4 / space.terms, 1), 1e-5)
    blocked = ~visit.strode & ~visit.outside & (walker.step < resolution + least * scale)
    narrow = np.where(blocked, 2e-5, max(1e-4 * tolerance, 1e-8))
    pinched = walker.outer.at - inner.at < resolution + narrow * scale
    at_edge = walker.edge - inner.at <= resolution + 1e-7 * scale * blocked
    solved |= blocked & (np.abs(b.root - goal) < 3e-5 * goal)

    verdicts = [
        (solved, End.SOLVED),
        (at_edge | _is_endless(walker, visit, pinched | blocked), End.EDGE),
        (pinched | cornered | (blocked & visit.sound), End.LIMIT),
        (blocked & visit.peak.spike & ~visit.lost, End.SPIKE),
        (blocked, End.FAILED),
    ]
    kind = np.select([holds for holds, _ in verdicts], [end for _, end in verdicts], -1)
    correction = (goal - b.root) * (b.at - a.at) / (b.root - a.root)
    exact = b.at + np.where(np.abs(correction) < 30 * tolerance * scale, correction, 0)
    return kind, np.where(solved, exact, np.where(cornered, point.at, inner.at))


def _is_cornered(walker: Walker, visit: Visit, space: Space) -> Mask:
    """Other coordinates may run off as a cliff is neared, so that no climb settles.

    Two that keep moving under different pulls, yet bring the quantity to one place, have found it.
    """
    peak, point, start = visit.peak, visit.point, walker.inner.x
    busy = (np.abs(peak.x - start) > 0.5 * space.units(start)).any(axis=1)
    short = ~visit.sound & ~peak.spike & ~visit.lost & busy & (visit.moved < 0.5 * visit.asked)
    short &= point.root < np.maximum(walker.errand.root, 0.1)
    again = np.abs(point.at - walker.stopped_at) < 1e-5 * np.minimum(walker.first_step, visit.asked)
    walker.stopped_at[short] = point.at[short]
    return np.asarray(short & again)


def _move_bracket(walker: Walker, visit: Visit) -> None:
    aim, point, inside, outside, strode = (
        visit.aim,
        visit.point,
        visit.inside,
        visit.outside,
        visit.strode,
    )
    cliff = (
        visit.sound & ~strode & ~outside & (aim < walker.outer.at) & (visit.asked >= visit.gap / 2)
    )
    walker.outer.at[cliff] = aim[cliff]
    walker.earlier[strode] = walker.inner[strode]
    walker.inner[inside], walker.outer[outside] = point[inside], point[outside]
    walker.outer.at[strode & (aim >= walker.outer.at)] = np.nan
    # A climb that did not finish is inside, but may only seem to have fallen.
    changed = inside & ~visit.level & (visit.sound | (point.root < walker.plateau.root))
    walker.plateau[changed] = point[changed]
    streak = np.where(inside, np.maximum(walker.streak, 0) + 1, np.minimum(walker.streak, 0) - 1)
    walker.streak[:] = streak * walker.bracketed


def _set_step(walker: Walker, visit: Visit) -> None:
    moved, root, sound = visit.moved, visit.point.root, visit.sound
    to_goal = moved * (walker.errand.root - root) / (root - walker.earlier.root)
    easy = visit.peak.evaluations < 12
    longer = moved * np.where(easy, np.where(visit.level, 4, 3), np.where(sound, 2, 1))
    ahead = np.where(to_goal > 0, np.minimum(1.1 * to_goal, longer), longer)
    # A sound climb that the spring could not move is on a wall, or on a cliff almost as steep.
    shorter = np.where(sound & walker.bracketed, np.inf, visit.asked / np.where(sound, 300, 4))
    walker.step[:] = np.where(visit.strode, ahead, np.where(visit.outside, walker.step, shorter))
    walker.step[visit.strode & walker.bracketed] = np.inf


def _is_endless(walker: Walker, visit: Visit, stopped: Mask) -> Mask:
    """Whether a profile has been level for long enough to be level for ever."""
    beyond, levelled = walker.inner.at - walker.far, walker.inner.at - walker.plateau.at
    laboured = ~visit.sound | (visit.peak.evaluations > 30)
    endless = (levelled > 2) & (beyond > 0)
    endless |= (levelled > _FAR_ENOUGH) & (beyond > -2 * _FAR_ENOUGH) & laboured
    # So far out, a profile that is level and then suddenly gone has been lost to rounding.
    gone = stopped & (levelled > _FAR_ENOUGH) & (beyond > -_FAR_ENOUGH)
    unfallen = visit.level | ((visit.asked < 0.6) & (walker.inner.root < 0.1 * walker.errand.root))
    return np.asarray((endless & ~walker.bracketed) | gone | (visit.lost & unfallen))
