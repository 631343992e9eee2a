"""The one maximiser behind fits, interval ends and tests. It handles kinks, walls and spikes."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.estimate.problem import Problem
from likelier.estimate.ridges import on_ridge, ride
from likelier.solve.newton import Ascent, Space, ascend

_BLURS = 3e-2 * 0.03 ** np.arange(7)
_HESSIAN_ENTRIES = 2_000_000


@dataclass
class Peak(Ascent):
    spike: Mask
    """Whether the climb ran into growth without limit."""
    blur: Floats
    """0, or the blur of the derivatives where the peak is on a kink or a wall."""
    anchor: Floats
    """A point near the peak, clear of kinks and walls, from which to start a similar problem."""
    ridge: Floats
    """0, or the way to the limit if the peak is at the far end of a curved ridge."""

    @property
    def sound(self) -> Mask:
        return self.converged & ~self.spike


def slices(count: int, size: int) -> Iterator[slice]:
    """Cut a batch so that its Hessians take bounded memory."""
    step = max(_HESSIAN_ENTRIES // (size**2 + 60), 1)
    return (slice(start, start + step) for start in range(0, max(count, 1), step))


@np.errstate(all="ignore")
def maximise(problem: Problem, x: Floats, groups: Ints, limit: int = 200) -> Peak:
    return Peak.join([_maximise(problem, x[s], groups[s], limit) for s in slices(*x.shape)])


def climb(
    problem: Problem, x: Floats, groups: Ints, space: Space, blur: float, limit: int = 200
) -> Ascent:
    return ascend(lambda at, which: problem.evaluate(at, groups[which], 2, blur), x, space, limit)


def _maximise(problem: Problem, x: Floats, groups: Ints, limit: int) -> Peak:
    space = problem.space(groups)
    if problem.has_kinks:
        peak = _rough_peak(problem, x, x, groups, space, limit)
    else:
        first_try = min(limit, 40) if problem.has_walls else limit
        peak = _judge(problem, climb(problem, x, groups, space, 0, first_try), groups, space, 0)
        _follow_ridges(problem, peak, groups, space, first_try)
        if problem.has_walls:
            _finish_at_walls(problem, peak, x, groups, space, limit)
    stuck = np.flatnonzero(~peak.converged & ~peak.spike & (peak.value > -np.inf))
    if len(problem.thresholds) and len(stuck):
        peak[stuck] = _at_jump(problem, peak.x[stuck], groups[stuck], space[stuck], limit)
    return peak


def _finish_at_walls(
    problem: Problem, peak: Peak, start: Floats, groups: Ints, space: Space, limit: int
) -> None:
    """Climbs that were only slow go on. Those that ran into a wall begin again with a barrier."""

    def against_wall(which: Ints) -> Mask:
        plain, barred = (
            problem.evaluate(peak.x[which], groups[which], 1, blur)[1] for blur in (0, 1)
        )
        push = (np.abs(barred - plain) * space.unit[which]).max(axis=1, initial=0)
        return np.asarray(~(push < 1e3 * space.terms[which]))

    def unsound() -> Ints:
        return np.flatnonzero(~peak.sound & (peak.value > -np.inf))

    if not len(stuck := unsound()):
        return
    if len(slow := stuck[~against_wall(stuck) & ~peak.spike[stuck]]):
        own, room = groups[slow], space[slow]
        peak[slow] = _judge(
            problem, climb(problem, peak.x[slow], own, room, 0, limit), own, room, 0
        )
    if len(stuck := unsound()) and len(stuck := stuck[against_wall(stuck)]):
        own, room = groups[stuck], space[stuck]
        walled = _rough_peak(problem, start[stuck], peak.x[stuck], own, room, limit)
        _follow_ridges(problem, walled, own, room, min(limit, 40))
        peak[stuck] = walled


def _judge(problem: Problem, ascent: Ascent, groups: Ints, space: Space, blur: float) -> Peak:
    # A spike ends where a step of one ulp changes the value, or at the horizon and still rising.
    spike = ascent.grain() > 0.02
    if not ascent.converged.all():
        spike |= ~ascent.converged & (ascent.grain(np.maximum(np.abs(ascent.x), space.unit)) > 1e-6)
    far = problem.coordinates.at_horizon(ascent.x)
    if far.any():
        rising = far & (space.low < space.high) & (ascent.gradient * np.sign(ascent.x) > 1e-3)
        spike |= rising.any(axis=1)
    if len(settled := np.flatnonzero(ascent.converged & ~spike)):
        spike[settled] = problem.collapsed(ascent.x[settled], groups[settled])
    spike = (spike | problem.too_high(ascent.value, groups)) & (ascent.value > -np.inf)
    blurs, anchor = np.full(len(groups), float(blur)), ascent.x.copy()
    return Peak(**vars(ascent), spike=spike, blur=blurs, anchor=anchor, ridge=np.zeros_like(anchor))


def _follow_ridges(problem: Problem, peaks: Peak, groups: Ints, space: Space, limit: int) -> None:
    """Ride any ridge to its limit, or to near a top that Newton's method can then finish."""
    among = ~peaks.spike & ~(peaks.converged & problem.single_peak)
    if not among.any() or not len(far := on_ridge(problem, peaks, among, groups, space)):
        return
    peak, groups, space = peaks[far], groups[far], space[far]
    found = ride(problem, peak.x, groups, space)
    end = _judge(problem, found.top, groups, space, 0)
    end.anchor, end.ridge = found.anchor, found.ridge
    if len(finite := np.flatnonzero(~found.endless)):
        again = climb(problem, end.x[finite], groups[finite], space[finite], 0, limit)
        again.converged |= found.level[finite] & (again.value < end.value[finite] + 1e-6)
        end[finite] = _judge(problem, again, groups[finite], space[finite], 0)
    end.evaluations += peak.evaluations
    # Far out, a value can be higher by rounding alone.
    margin = np.where(end.ridge.any(axis=1), 1e-6 + 100 * np.sqrt(peak.grain()), -1e-9)
    better = (end.value > peak.value - margin) & (end.sound | ~peak.sound)
    peaks[far[better]] = end[better]


def _rough_peak(
    problem: Problem, x: Floats, best: Floats, groups: Ints, space: Space, limit: int
) -> Peak:
    """A wide blur can smooth a narrow peak away. If it ends below `best`, look closer there."""
    peak = _sharpen(problem, x, groups, space, limit, _BLURS)
    if len(lost := np.flatnonzero(peak.sound & (problem.values(best, groups) > peak.value + 1e-6))):
        again = _sharpen(problem, best[lost], groups[lost], space[lost], limit, _BLURS[2:])
        higher = again.sound & (again.value > peak.value[lost])
        peak[lost[higher]] = again[higher]
    return peak


def _sharpen(
    problem: Problem, x: Floats, groups: Ints, space: Space, limit: int, blurs: Floats
) -> Peak:
    """Follow the peak of the smooth stand-in as its blur falls to nothing."""
    blur = blurs[0]
    peak = _judge(problem, climb(problem, x, groups, space, blur, limit), groups, space, blur)
    anchor, previous = peak.anchor.copy(), peak.x.copy()
    going = np.flatnonzero(peak.sound)
    for blur in blurs[1:]:
        # Data with a large offset have too few digits for the last stages.
        going = going[peak[going].grain() < 1e-3 * blur]
        if not len(going):
            break
        here, own, room = peak.x[going], groups[going], space[going]
        ahead = np.clip(here + 0.03 * (here - previous[going]), room.low, room.high)
        closer = problem.values(ahead, own, blur) >= problem.values(here, own, blur)
        start = np.where(closer[:, None], ahead, here)
        stage = _judge(problem, climb(problem, start, own, room, blur, limit), own, room, blur)
        stage.evaluations += peak.evaluations[going]
        previous[going] = here
        counts = stage.sound | (blur > 1e-7)
        peak[going[counts]] = stage[counts]
        going = going[stage.sound]
    peak.anchor = anchor
    feasible = peak.value > -np.inf
    peak.value[feasible] = problem.values(peak.x[feasible], groups[feasible])
    peak.converged &= peak.value > -np.inf
    return peak


def _at_jump(problem: Problem, x: Floats, groups: Ints, space: Space, limit: int) -> Peak:
    """Where a threshold has run up against a jump, finish the other coordinates without it."""
    held = np.zeros(x.shape, bool)
    held[:, problem.thresholds] = True
    ascent = climb(problem, x, groups, space.holding(held, x), 0, limit)
    return _judge(problem, ascent, groups, space, 0)
