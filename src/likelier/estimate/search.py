"""Climb from many starts, and keep each group's best peak and its rivals."""

from dataclasses import dataclass, field, replace
from enum import IntEnum

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.estimate.maximiser import Peak, maximise
from likelier.estimate.problem import Problem
from likelier.solve.linear import dot, times

TIE = 1e-6
_MOST_RIVALS = 200
_RIVAL_DEPTH = 40.0


class Outcome(IntEnum):
    FOUND = 0
    UNBOUNDED = 1
    NOT_CONVERGED = 2
    INFEASIBLE = 3
    OUT_OF_RANGE = 4
    """A multiplier is too large or too small for a double."""


@dataclass
class Landscape:
    """The other peaks of one group."""

    rivals: Peak
    """Peaks that give another distribution than the best does, highest first."""
    copies: Floats
    """Other points that give the same distribution as the best."""
    sightings: Floats
    """Points, not peaks, that are known to be high. There are none unless it has been explored."""


@dataclass
class Found:
    """The outcome of a search, by position among the groups searched."""

    best: Peak
    outcome: Ints
    doubtful: Mask
    """Whether the climbs ended in different places."""
    landscapes: dict[int, Landscape] = field(default_factory=dict)


def climb_all(
    problem: Problem, starts: Floats, groups: Ints, limit: int = 200
) -> tuple[Peak, Ints]:
    """The peak above each start that is not NaN or a repeat, and the position of its group."""
    wanted = np.asarray(~np.isnan(starts).any(axis=2))
    wanted[:, 1:] &= (starts[:, 1:] != starts[:, :-1]).any(axis=2)
    owner, place = np.nonzero(wanted)
    return maximise(problem, starts[owner, place], groups[owner], limit), owner


@np.errstate(all="ignore")
def search(
    problem: Problem, groups: Ints, preferred: Floats | None = None, thorough: bool = False
) -> Found:
    """`preferred` holds further starts, shaped like those of the problem. The first wins ties."""
    n = len(groups)
    thorough |= problem.rugged
    starts = problem.starts(groups, thorough)
    if preferred is not None:
        starts = np.concatenate([preferred, starts], axis=1)
    # Every group needs one run, if only to carry its failure.
    starts[:, 0] = np.where(np.isnan(starts[:, 0]), problem.centre(groups), starts[:, 0])
    peaks, owner = climb_all(problem, starts, groups)
    favoured = np.zeros(len(owner), bool)
    favoured[np.searchsorted(owner, np.arange(n))] = preferred is not None
    doubtful = _disagree(problem, peaks, owner, n) | thorough
    if not thorough and len(again := np.flatnonzero(doubtful)):
        more, theirs = climb_all(problem, problem.starts(groups[again], True), groups[again])
        peaks, owner = Peak.join([peaks, more]), np.concatenate([owner, again[theirs]])
        favoured = np.concatenate([favoured, np.zeros(len(theirs), bool)])
    if doubtful.any():
        _finish_slow_climbs(problem, peaks, groups[owner], _highest(peaks, owner, n)[owner])
    sound = np.flatnonzero(peaks.sound)
    peaks.x[sound] = _tidy(problem, peaks, sound, groups[owner[sound]])
    found = _choose(problem, peaks, owner, groups, favoured, doubtful)
    order = np.argsort(owner, kind="stable")
    first = np.searchsorted(owner[order], np.arange(n + 1))
    for k in np.flatnonzero(doubtful & (found.outcome == Outcome.FOUND)):
        own = peaks[order[first[k] : first[k + 1]]]
        found.landscapes[int(k)] = _survey(problem, own, found.best[k : k + 1], int(groups[k]))
    return found


def _highest(peaks: Peak, owner: Ints, n: int, among: Mask | None = None) -> Floats:
    top = np.full(n, -np.inf)
    among = peaks.sound if among is None else among
    np.maximum.at(top, owner[among], peaks.value[among])
    return top


def _slack(peaks: Peak) -> Floats:
    """How far apart two values of one peak can be."""
    return np.asarray(
        TIE + 1e-13 * np.abs(peaks.value) + 10 * np.sqrt(np.minimum(peaks.grain(), 1))
    )


def _disagree(problem: Problem, peaks: Peak, owner: Ints, n: int) -> Mask:
    top = _highest(peaks, owner, n)
    if problem.single_peak:
        return np.asarray(top == -np.inf)
    odd = ~peaks.sound | (top[owner] - peaks.value > _slack(peaks))
    # Peaks of equal height can still be different peaks.
    leader = np.zeros(n, np.intp)
    leader[owner[~odd]] = np.flatnonzero(~odd)
    odd |= _apart(peaks, peaks.x[leader[owner]])
    return np.asarray(
        (top == -np.inf) | (np.bincount(owner[odd & (peaks.value > -np.inf)], minlength=n) > 0)
    )


def _apart(peaks: Peak, x: Floats) -> Mask:
    gap = peaks.x - x
    return np.asarray(np.abs(dot(gap, times(peaks.hessian, gap))) > 1e-3 + 100 * peaks.grain())


def _finish_slow_climbs(problem: Problem, peaks: Peak, groups: Ints, top: Floats) -> None:
    slow = np.flatnonzero(~peaks.converged & ~peaks.spike & (peaks.value > top + _slack(peaks)))
    if len(slow):
        peaks[slow] = maximise(problem, peaks.x[slow], groups[slow], limit=1500)


def _tidy(problem: Problem, peaks: Peak, which: Ints, groups: Ints) -> Floats:
    """Relabel peaks by convention, and put those on a data value exactly on it."""
    x = problem.canonical(peaks.x[which], groups)
    if len(moved := np.flatnonzero((x != peaks.x[which]).any(axis=1))):
        peaks[which[moved]] = maximise(problem, x[moved], groups[moved])
    x = peaks.x[which]
    if len(rough := np.flatnonzero(peaks.blur[which] > 0)):
        exact = problem.snapped(x[rough], groups[rough])
        value = problem.values(exact, groups[rough])
        kept = value >= peaks.value[which[rough]] - 1e-9
        x[rough[kept]], peaks.value[which[rough[kept]]] = exact[kept], value[kept]
    return x


def _choose(
    problem: Problem, peaks: Peak, owner: Ints, groups: Ints, favoured: Mask, doubtful: Mask
) -> Found:
    n = len(groups)
    # Far out, a peak can be the highest by rounding alone.
    top = _highest(
        replace(peaks, value=peaks.value - 5 * np.sqrt(np.fmin(peaks.grain(), 1))), owner, n
    )
    tied = peaks.sound & (peaks.value >= top[owner] - _slack(peaks))
    # Among equals, take the user's start, then fewer negative signs, then smaller numbers.
    negatives = size = np.zeros(len(owner))
    if doubtful.any():
        negatives = (problem.coordinates.natural(peaks.x) < 0).sum(axis=1)
        size = np.abs(peaks.x / problem.space(groups).unit[owner]).sum(axis=1) * doubtful[owner]
    height = np.where(tied & doubtful[owner], 0, -peaks.value)
    # A climb that rode a ridge to its limit knows the way there.
    blind = ~(tied & peaks.ridge.any(axis=1))
    order = np.lexsort((size, negatives, height, ~(tied & favoured), blind, ~tied, owner))
    best = peaks[order[np.searchsorted(owner[order], np.arange(n))]]
    best.evaluations = np.bincount(owner, peaks.evaluations, n).astype(np.intp)

    unfinished = _highest(peaks, owner, n, ~peaks.converged & ~peaks.spike)
    outcome = np.full(n, Outcome.FOUND, dtype=np.intp)
    outcome[top == -np.inf] = Outcome.INFEASIBLE
    outcome[unfinished > top + 1e-4 + 2 * _slack(best)] = Outcome.NOT_CONVERGED
    spiked = _highest(peaks, owner, n, peaks.spike) > unfinished
    outcome[(top == -np.inf) & spiked] = (
        Outcome.NOT_CONVERGED if problem.bounded else Outcome.UNBOUNDED
    )
    beyond = (np.abs(problem.coordinates.tilt(best.x)) > 680).any(axis=1)
    outcome[beyond & (outcome == Outcome.FOUND)] = Outcome.OUT_OF_RANGE
    return Found(best, outcome, doubtful)


def is_copy(problem: Problem, a: Floats, b: Floats, group: int) -> bool:
    prints = problem.fingerprint(a, group), problem.fingerprint(b, group)
    return bool(np.allclose(*prints, rtol=1e-4, atol=1e-4))


def nearer_a_copy(x: Floats, best: Floats, copies: Floats, unit: Floats) -> bool:
    """Whether a point belongs with a relabelled copy of the best peak, rather than with it."""
    distances = (((np.vstack([best, copies]) - x) / unit) ** 2).sum(axis=1)
    return bool(distances.argmin())


def _survey(problem: Problem, peaks: Peak, best: Peak, group: int) -> Landscape:
    peaks = peaks[peaks.sound & (peaks.value > best.value - _RIVAL_DEPTH)]
    peaks = peaks[np.argsort(-peaks.value, kind="stable")]
    peaks = peaks[_apart(peaks, best.x)]
    slack = _slack(peaks)
    twin = np.array(
        [
            abs(value - best.value[0]) < room and is_copy(problem, x, best.x[0], group)
            for x, value, room in zip(peaks.x, peaks.value, slack, strict=True)
        ],
        dtype=bool,
    )
    copies, unit = peaks.x[twin], problem.space(np.array([group])).unit[0]
    distance = np.abs((peaks.x - best.x) / unit).sum(axis=1)
    kept: list[int] = []
    for k in sorted(np.flatnonzero(~twin), key=lambda k: distance[k]):
        equals = (j for j in kept if abs(peaks.value[j] - peaks.value[k]) < slack[k])
        if not nearer_a_copy(peaks.x[k], best.x, copies, unit) and not any(
            is_copy(problem, peaks.x[k], peaks.x[j], group) for j in equals
        ):
            kept.append(int(k))
    return Landscape(
        peaks[np.array(sorted(kept)[:_MOST_RIVALS], dtype=np.intp)], copies, copies[:0]
    )
