"""The stages of a climb on an objective that is not smooth.

Kinks are smoothed, and an inequality that keeps blocking the way gets a logarithmic barrier. Both
are then shrunk towards 0. A threshold that meets a kink is confined between two landmarks, where
the objective is smooth, and crosses one only when it presses on it.
"""

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.optimize.iterates import (
    FAR_MORE,
    SLIGHT_GAIN,
    Iterates,
    Step,
    evaluate,
    precision_needed,
)
from likelier.optimize.objective import Objective
from likelier.optimize.tolerances import NOISE_MARGIN

FIRST_SMOOTHING, _SMOOTHING_FACTOR, _LAST_SMOOTHING = 1e-2, 0.02, 2e-9
_CENTRED = 1e-5
"""The gain left, as a share of the smoothing, at which the next stage's first step will be good."""
_BLOCKED_STEPS = 3
"""After this many infeasible steps in a row, a climb takes up the barrier."""


def stage_tolerance(state: Iterates, tolerance: Floats) -> tuple[Floats, Mask]:
    """The gain below which each climb's stage is over, and whether less smoothing is to come."""
    smoothed = rough = state.smoothing > 0
    if state.heights.shape[1]:
        tolerance = np.maximum(tolerance, precision_needed(state.heights, state.value) * ~smoothed)
    if smoothed.any():
        least = np.maximum(_LAST_SMOOTHING, FAR_MORE * state.noise**2)
        rough = (state.smoothing > least) & ~state.sharp_enough
        centred = np.maximum(_CENTRED * state.smoothing, state.noise)
        tolerance = np.where(rough, centred, np.maximum(tolerance, state.smoothing / 10))
    return tolerance, rough


def next_stage(objective: Objective, state: Iterates, step: Step, among: Mask) -> bool:
    """Change the smoothing, or cross a landmark, wherever that is due. Says if any was."""
    changed = np.zeros(len(among), bool)
    if state.smoothing.any() or (state.blocked >= _BLOCKED_STEPS).any():
        changed = _next_smoothing(objective, state, step, among)
    if state.confined.any():
        changed |= _cross_landmarks(objective, state, step, step.converged & among & ~changed)
    return bool(changed.any())


def _restart(
    objective: Objective, state: Iterates, which: Ints, keep_hessian: Mask | bool = False
) -> None:
    found = evaluate(objective, state.x[which], state.problem[which], state.smoothing[which])
    found.hessian[keep_hessian] = state.hessian[which][keep_hessian]
    usable = np.isfinite(found.value)
    state.take_on(which[usable], found[usable])
    state.radius[which] = np.maximum(state.radius[which], 1)
    state.slight[which], state.wary[which], state.boost[which] = 0, False, 1


def _next_smoothing(objective: Objective, state: Iterates, step: Step, among: Mask) -> Mask:
    smoothing, converged = state.smoothing, step.converged & among
    begin = (state.blocked >= _BLOCKED_STEPS) & (smoothing == 0) & among & ~converged
    first = converged & (smoothing == FIRST_SMOOTHING)
    state.warm[first] = state.x[first]
    # A barrier that was not holding the point back is not missed when it shrinks.
    lifted = state.shrunk & (step.available < smoothing) & (not objective.has_kinks)
    state.blocked[lifted], shrink = 0, converged & step.rough & ~lifted
    if state.heights.shape[1] and len(due := np.flatnonzero(shrink)):
        enough = precision_needed(state.heights[due], state.exact_values(objective, due))
        state.sharp_enough[due] = smoothing[due] <= 2 * enough
        shrink &= ~state.sharp_enough
        step.rough &= ~state.sharp_enough
    state.shrunk = shrink
    if len(changed := np.flatnonzero(begin | shrink | lifted)):
        smoothing *= np.where(shrink, _SMOOTHING_FACTOR, ~lifted)
        smoothing[begin] = FIRST_SMOOTHING
        # The old Hessian with the new gradient steps along the path of the smoothed maxima.
        _restart(objective, state, changed, shrink[changed])
    return np.asarray(begin | shrink | lifted)


def _cross_landmarks(objective: Objective, state: Iterates, step: Step, converged: Mask) -> Mask:
    """A threshold that presses on a landmark tries the far side, once."""
    way = 1.0 * ((state.x >= step.high) & (step.high < state.high) & (state.gradient > 0))
    way -= (state.x <= step.low) & (step.low > state.low) & (state.gradient < 0)
    crossing = converged & ~state.crossed & way.any(axis=1)
    if len(which := np.flatnonzero(crossing)):
        x, problems = state.x[which], state.problem[which]
        x = x + 4 * objective.space.margin(x, problems) * way[which]
        loss = state.value[which] - objective(x, problems, 0).value
        level = loss < SLIGHT_GAIN + NOISE_MARGIN * state.noise[which]
        crossing[which[~level]], which = False, which[level]
        state.x[which], state.confined[which], state.crossed[which] = x[level], False, True
        _restart(objective, state, which)
    return np.asarray(crossing)
