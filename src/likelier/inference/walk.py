"""Follow profile likelihoods outward to a given drop, by a bracketed search on the signed root."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.estimate.maximiser import Peak, maximise
from likelier.estimate.problem import Problem
from likelier.estimate.quantities import Quantities
from likelier.estimate.tether import Spring, Tethered
from likelier.model.coordinates import PLAIN
from likelier.solve.newton import EPSILON, Batch

_STIFFNESS = 1e3
_MOST_STEPS = 150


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


@dataclass
class Ends(Batch):
    value: Floats
    """On the inner scale. For an end that failed, the farthest value known to be inside."""
    kind: Ints
    x: Floats
    best_x: Floats
    best_value: Floats
    """The highest point met on the way."""

    @classmethod
    def unsolved(cls, errands: Errands) -> "Ends":
        n, x = len(errands), errands.x
        failed = np.full(n, End.FAILED, dtype=np.intp)
        return cls(np.full(n, np.nan), failed, x.copy(), x.copy(), errands.top.copy())


@dataclass
class _Point(Batch):
    """On the profile. `at` is the quantity times the side, so that it always grows outward."""

    at: Floats
    root: Floats
    x: Floats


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
    unit: Floats
    far: Floats
    """Past this, a profile that has levelled off is taken to stay level."""
    edge: Floats
    streak: Ints
    """How many times in a row the bracket has moved on one side: positive for the inner."""

    @property
    def bracketed(self) -> Mask:
        return ~np.isnan(self.outer.at)


def walk(
    problem: Problem, quantities: Quantities, errands: Errands, tolerance: float = 1e-7
) -> Ends:
    ends = Ends.unsolved(errands)
    with np.errstate(all="ignore"):
        walker = _set_out(problem, quantities, errands)
        ends.value = walker.inner.at * errands.side
        walker = walker[np.isfinite(walker.step) & np.isfinite(walker.inner.at)]
        for _ in range(_MOST_STEPS):
            if not len(walker):
                break
            aim = _aim(walker)
            peak, point = _visit(problem, quantities, walker, aim)
            higher = np.flatnonzero(~peak.spike & (peak.value > ends.best_value[walker.index]))
            ends.best_x[walker.index[higher]] = peak.anchor[higher]
            ends.best_value[walker.index[higher]] = peak.value[higher]
            noise = problem.space(walker.errand.group).noise(peak.value) + np.sqrt(peak.grain())
            kind, at = _advance(walker, aim, peak, point, tolerance, noise)
            ends.value[walker.index] = at * walker.errand.side
            ends.x[walker.index] = np.where((kind == End.SOLVED)[:, None], point.x, walker.inner.x)
            ends.kind[walker.index[kind >= 0]] = kind[kind >= 0]
            walker = walker[kind < 0]
    return ends


def _set_out(problem: Problem, quantities: Quantities, errands: Errands) -> _Walker:
    n, side = len(errands), errands.side
    scales, space = quantities.scales[errands.item], problem.space(errands.group)
    level, slope, _ = quantities(errands.x, errands.item, 1)
    central, central_slope, _ = quantities(problem.centre(errands.group), errands.item, 1)
    slope = np.fmax(np.abs(slope), np.abs(central_slope))
    unit = np.nansum(np.where(np.isfinite(slope), slope, 0) * space.unit, axis=1)
    unit = np.where(unit > 0, unit, 1)
    plain = scales.kind == PLAIN
    travelled = np.nan_to_num(np.abs(level - central), posinf=0)
    reach = np.where(plain, 1e4 * np.maximum(unit, travelled), 18 * unit)
    far = np.fmax(side * level, np.where(np.isfinite(central), side * central, np.nan)) + reach
    step = np.fmin(errands.root * errands.se, 2 * np.maximum(unit, travelled * plain))
    step = np.where(np.isnan(errands.se), step / 8, step)
    edge = np.where(side > 0, scales.edges[1], -scales.edges[0])

    drop = errands.top - problem.values(errands.x, errands.group)
    root = np.minimum(np.sqrt(2 * np.maximum(drop, 0)), 0.9 * errands.root)
    inner = _Point(side * level, root, errands.anchor.copy())
    earlier = _Point(
        inner.at - step, np.full(n, np.nan), inner.x - (side * step)[:, None] * errands.tangent
    )
    outer = _Point(np.full(n, np.nan), np.full(n, np.nan), inner.x.copy())
    everyone = np.arange(n)
    return _Walker(
        everyone, errands, inner, earlier, outer, inner[everyone], inner[everyone],
        inner.at.copy(), step, unit, far, edge, np.zeros(n, np.intp),
    )  # fmt: skip


def _aim(walker: _Walker) -> Floats:
    inner, outer, a, b = walker.inner, walker.outer, walker.previous, walker.latest
    secant = b.at + (walker.errand.root - b.root) * (b.at - a.at) / (b.root - a.root)
    useful = (secant > inner.at) & (secant < outer.at) & (np.abs(walker.streak) < 3)
    inside = np.where(useful, secant, (inner.at + outer.at) / 2)
    # An outer point that the inner ones never catch up with may have been a poor local peak.
    inside = np.where((walker.streak > 0) & (walker.streak % 5 == 0), outer.at, inside)
    return np.fmin(inside, inner.at + walker.step)


def _visit(
    problem: Problem, quantities: Quantities, walker: _Walker, aim: Floats
) -> tuple[Peak, _Point]:
    errand, inner, n = walker.errand, walker.inner, len(walker)
    gap = np.fmin(aim - inner.at, np.where(aim < walker.outer.at, walker.outer.at - aim, np.nan))
    gap = np.maximum(gap, 3e-3 * (aim - walker.origin))
    stiffness = _STIFFNESS * errand.root**2 / gap**2
    spring = Spring(quantities, errand.item, errand.side * aim, stiffness)
    tethered, everyone = Tethered(problem, errand.group, [spring]), np.arange(n)

    guesses = [inner.x]
    for other in (walker.earlier, walker.outer):
        share = ((aim - inner.at) / (other.at - inner.at))[:, None]
        guesses.append(inner.x + share * (other.x - inner.x))
    # Ridges such as a*b = constant are straight in the logarithms.
    ratio = walker.earlier.x / inner.x
    share = np.log(aim / inner.at) / np.log(walker.earlier.at / inner.at)
    plain = problem.coordinates.scales.kind == PLAIN
    for power in (share, (aim - inner.at) / (walker.earlier.at - inner.at)):
        line = inner.x + power[:, None] * (walker.earlier.x - inner.x)
        guesses.append(np.where(plain & (ratio > 0), inner.x * ratio ** power[:, None], line))
    space = problem.space(errand.group)
    points = np.clip(np.where(np.isfinite(guesses), guesses, inner.x), space.low, space.high)
    values = tethered.values(np.concatenate(points), np.tile(everyone, len(points)))
    start = points[values.reshape(-1, n).argmax(axis=0), everyone]

    peak = maximise(tethered, start, everyone, limit=60)
    peak.value = np.nan_to_num(
        peak.value + tethered.penalty(peak.x, everyone), nan=-np.inf, neginf=-np.inf
    )
    root = np.sqrt(2 * np.maximum(errand.top - peak.value, 0))
    return peak, _Point(errand.side * quantities.values(peak.x, errand.item), root, peak.anchor)


def _advance(
    walker: _Walker, aim: Floats, peak: Peak, point: _Point, tolerance: float, noise: Floats
) -> tuple[Ints, Floats]:
    """Take in a new point. Gives the kind of each end, or -1 if it goes on, and its place."""
    goal, inner = walker.errand.root, walker.inner
    asked, moved = aim - inner.at, point.at - inner.at
    inside = ~peak.spike & (point.root < goal) & (moved > 0) & np.isfinite(moved)
    outside = peak.sound & (point.root >= goal) & (moved > 0)
    miss = np.abs(point.root - goal)
    solved = peak.sound & (miss < tolerance * goal + 3 * noise / goal)
    climbed = point.root**2 - inner.root**2
    level = np.abs(climbed) < 0.01 * (goal**2 - point.root**2) + 10 * noise

    walker.previous[inside | outside] = walker.latest[inside | outside]
    walker.latest[inside | outside] = point[inside | outside]
    strode = inside & (moved > 0.5 * asked)
    walker.earlier[strode] = inner[strode]
    walker.inner[inside], walker.outer[outside] = point[inside], point[outside]
    overtaken = inside & (aim >= walker.outer.at) & strode
    walker.outer.at[overtaken] = np.nan
    walker.streak[:] = (
        np.where(inside, np.maximum(walker.streak, 0) + 1, np.minimum(walker.streak, 0) - 1)
        * walker.bracketed
    )

    distance = inner.at - walker.origin
    to_goal = moved * (goal - point.root) / (point.root - walker.earlier.root)
    growth = np.where(peak.evaluations < 12, np.where(level, 8, 3), np.where(peak.sound, 2, 1))
    ahead = np.where(to_goal > 0, np.minimum(1.1 * to_goal, growth * moved), growth * moved)
    shorter = asked / np.where(peak.sound, 30, 4)
    walker.step[:] = np.where(strode, ahead, np.where(outside, walker.step, shorter))
    walker.step[strode & walker.bracketed] = np.inf

    resolution = 4 * EPSILON * np.abs(inner.at) + 1e-14 * walker.unit
    blocked = (
        ~strode
        & ~outside
        & (walker.step < resolution + np.where(peak.sound, 1e-9, 1e-6) * distance)
    )
    pinched = walker.outer.at - inner.at < resolution + 0.01 * tolerance * distance
    at_edge = walker.edge - inner.at <= resolution + 1e-7 * distance * blocked
    endless = (
        strode & level & (inner.at > walker.far) & (moved > 0.2 * distance) & ~walker.bracketed
    )

    kind = np.full(len(walker), -1, dtype=np.intp)
    kind[blocked] = np.where(peak.spike, End.SPIKE, np.where(peak.sound, End.LIMIT, End.FAILED))[
        blocked
    ]
    kind[pinched] = End.LIMIT
    kind[at_edge | endless] = End.EDGE
    kind[solved] = End.SOLVED
    a, b = walker.previous, walker.latest
    correction = (goal - point.root) * (b.at - a.at) / (b.root - a.root)
    exact = point.at + np.where(np.abs(correction) < 100 * tolerance * distance, correction, 0)
    return kind, np.where(solved, exact, np.where(kind == End.EDGE, walker.edge, inner.at))
