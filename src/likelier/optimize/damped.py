"""Newton's method with a line search: the first climbs of a small, smooth problem.

From a good start a regular peak is a few plain steps away, and the safeguards of `maximize` would
cost more than the objective does. So each step here is Newton's, cut to the box, and shortened if
it gains nothing. A climb ends when a short step promises no more than rounding error, or when it is
heading for the same place as a higher one. Any other goes on in `maximize`, its only fallback.
"""

from __future__ import annotations

import numpy as np

from likelier.arrays import Batch, Floats, Ints, Mask, laid_out, take, within
from likelier.optimize import newton
from likelier.optimize.matrices import diagonal, dot, longest, solved, times
from likelier.optimize.maximum import Maximum, Outcome, judged
from likelier.optimize.objective import Evaluation, Objective, pressing, slices
from likelier.optimize.tolerances import LAST_STEP, NOISE_MARGIN, WELL_CONDITIONED
from likelier.records import dataclass

_MOST_STEPS = 14
_MOST_COORDINATES, _MOST_ROWS = 12, 1000
"""With more of either, the objective is most of the cost of a step."""
_LONGEST_STEP, _SHORTENING = 1.0, 0.3
"""In unit steps. And the share of a failed step that is tried next."""
_NEAR_GAIN, _MET_IN_ERRORS, _MET_IN_STEPS = 2.0, 0.25, 0.1
"""A parabola that promises less than the first is near enough to trust. Its peak is another's if
they are within the second in squared standard errors, and the third in unit steps."""


@dataclass
class _Climbs(Batch):
    problem: Ints
    low: Floats
    high: Floats
    scale: Floats
    x: Floats
    """The highest point so far."""
    value: Floats
    trial: Floats
    """The point to try next."""


@np.errstate(all="ignore")
def nearby_peaks(
    objective: Objective, starts: Floats, problems: Ints, iterations: int
) -> tuple[Maximum, Ints]:
    """Where the climbs end, with their problems. Of climbs that meet, only one is kept."""
    if not _suits(objective, starts.shape[1]):
        return newton.maximize(objective, starts, problems, iterations=iterations), problems
    ends: list[tuple[Maximum, Ints]] = []
    left: list[_Climbs] = []
    for own in slices(*starts.shape):
        _climb(objective, laid_out(starts[own], starts.shape[1]), problems[own], ends, left)
    if ends:
        found, owner = Maximum.join([end for end, _ in ends]), np.concatenate([p for _, p in ends])
        found.noise += objective.space.rounding(found.x, owner, found.hessian)
        ends = [(judged(objective, found, owner), owner)]
    if left:
        rest = _Climbs.join(left)
        found = newton.maximize(objective, rest.x, rest.problem, iterations=iterations)
        ends.append((found, rest.problem))
    return Maximum.join([end for end, _ in ends]), np.concatenate([owner for _, owner in ends])


def _suits(objective: Objective, size: int) -> bool:
    """Where spikes can exist, the bolder steps of `maximize` show which starts lead to them."""
    if objective.has_kinks or objective.has_spikes or objective.space.thresholds:
        return False
    return 0 < size <= _MOST_COORDINATES and objective.cost <= _MOST_ROWS


def _climb(
    objective: Objective,
    x: Floats,
    problems: Ints,
    ends: list[tuple[Maximum, Ints]],
    left: list[_Climbs],
) -> None:
    """Add the climbs that converge to `ends`, and those that need more care to `left`."""
    low, high = objective.space.box(problems)
    here = objective(x := within(x, low, high), problems)
    scale, _ = objective.space.local_scale(x, problems, diagonal(here.hessian))
    climbs = _Climbs(problems, low, high, scale, x, here.value, x)
    for count in range(1, _MOST_STEPS + 1):
        held = pressing(x, here.gradient, climbs.low, climbs.high)
        (step,), pivot = solved(-here.hessian, held, here.gradient)
        gain, length = dot(step, here.gradient) / 2, longest(step / climbs.scale)
        trial = peak = within(x + step, climbs.low, climbs.high)
        taken = here.value + NOISE_MARGIN * here.noise >= climbs.value
        near = taken & (pivot > WELL_CONDITIONED) & (gain < _NEAR_GAIN)
        # The nearer to singular a Hessian is, the more it changes over the last step.
        done = near & (gain <= here.noise * np.minimum(pivot, 1 / 16)) & (length < LAST_STEP)
        if len(own := done.nonzero()[0]):
            ends.append((_ended(here[own], take(x, own), take(peak, own), count), problems[own]))
            if len(own) == len(done):
                return
        if len(done) > 1:
            done |= _have_met(climbs, here, peak, near)
        stuck = ~(np.abs(pivot) > WELL_CONDITIONED) | ~(gain < np.inf)
        if np.count_nonzero(length > _LONGEST_STEP):
            step = step * np.minimum(_LONGEST_STEP / length, 1)[:, None]
            trial = within(x + step, climbs.low, climbs.high)
        if len(back := (~taken).nonzero()[0]):
            # Shorter and shorter steps would only creep up to an inequality.
            blocked = objective.has_inequalities & (here.value[back] == -np.inf)
            stuck[back], last = blocked | (count == 1), climbs.x[back]
            trial[back] = last + _SHORTENING * (x[back] - last)
            x[back], here.value[back] = last, climbs.value[back]
        climbs.x, climbs.value, climbs.trial = x, here.value, trial
        if np.count_nonzero(stuck := ~done & stuck if count < _MOST_STEPS else ~done):
            left.append(climbs[stuck])
        if np.count_nonzero(done := done | stuck):
            climbs = climbs[~done]
        if not len(problems := climbs.problem):
            return
        here = objective(x := climbs.trial, problems)


def _have_met(climbs: _Climbs, here: Evaluation, peak: Floats, near: Mask) -> Mask:
    """Which climbs are heading for the same peak as the one before them, or after them.

    Of each such pair it is the lower one. The starts of a problem are next to each other.
    """
    met = np.zeros(len(near), bool)
    pair = near[1:] & near[:-1] & (climbs.problem[1:] == climbs.problem[:-1])
    if np.count_nonzero(pair):
        gap = peak[1:] - peak[:-1]
        pair &= -dot(gap, times(here.hessian[1:], gap)) < _MET_IN_ERRORS
        pair &= longest(gap / climbs.scale[1:]) < _MET_IN_STEPS
        lower = here.value[1:] <= here.value[:-1]
        met[1:] = pair & lower
        met[:-1] |= pair & ~lower
    return met


def _ended(here: Evaluation, x: Floats, peak: Floats, evaluations: int) -> Maximum:
    """The last step is taken unseen."""
    n, gradient = len(x), here.gradient + times(here.hessian, peak - x)
    outcome = np.full(n, Outcome.CONVERGED, np.intp)
    return Maximum(
        here.value, gradient, here.hessian, here.noise, peak, outcome,
        np.zeros(n, bool), peak.copy("K"), np.full(n, evaluations), np.zeros(n, bool), np.zeros(n),
        np.full(n, np.nan),
    )  # fmt: skip
