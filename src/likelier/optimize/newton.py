"""The one maximiser: a trust-region Newton method on a batch of problems.

Bounds and equations are met exactly at every point. A step that gains less than it promised is
corrected before it is judged, by solving again for the linear coordinates (variable projection) or
for all but the coordinate that moved most. That follows a curved ridge.

A climb has converged when the model promises no gain above the tolerance in a unit step, and no
direction is convex. It stops unfinished when its iterations or its trust radius run out.
"""

from collections.abc import Sequence

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.optimize.constraints import Equals, System, constrained
from likelier.optimize.iterates import (
    FAR_MORE,
    SLIGHT_GAIN,
    Iterates,
    Step,
    evaluate,
    precision_needed,
)
from likelier.optimize.matrices import diagonal, longest, times
from likelier.optimize.maximum import Maximum, Outcome, judged
from likelier.optimize.objective import (
    Evaluation,
    Objective,
    elimination_order,
    moved,
    pressing,
    slices,
)
from likelier.optimize.quadratic import LONG_STEP, Move, Quadratic, ease
from likelier.optimize.stages import FIRST_SMOOTHING, next_stage, stage_tolerance
from likelier.optimize.tolerances import (
    LAST_STEP,
    LEVEL,
    NOISE_MARGIN,
    REMOTE,
    SPIKE_HEIGHT,
    SWAMPED,
    TIE,
)

_BACKTRACKING = 0.5 ** np.arange(1, 13), np.linspace(0.7, 1.95, 12)
"""Shares of a step that met a kink or an inequality, and then factors of the best of them."""
_FIRST_RADIUS, _LEAST_RADIUS, _MOST_RADIUS, _RADIUS_FACTOR = 2.0, 1e-11, 64.0, 4.0
_POOR, _GOOD, _EXCESS = 0.2, 0.6, 1.1
"""Shares of the promised gain. On an asymptote, every Newton step gains more than it promised."""
_MOST_BOOST = 8.0
_ASYMPTOTE_GAIN = 3e-9
"""A long step that promises less is on an asymptote, where going on would only lose digits."""
_MOST_SLIGHT_STEPS, _STALLED_GAIN = 6, 1e-5
"""A climb stalls after several slight steps. It has converged if little more was promised."""
_MEASURABLE = 10 * NOISE_MARGIN
"""A multiple of the noise."""
_HIDDEN_CURVATURE = 10.0
"""With this much lost in rounding, a climb far along a ridge cannot see its way."""


@np.errstate(all="ignore")
def maximize(
    objective: Objective,
    starts: Floats,
    problems: Ints,
    constraints: Sequence[Equals] = (),
    *,
    iterations: int = 200,
    compared_with: Floats | None = None,
    smoothed: Mask | None = None,
    held: Mask | bool = False,
) -> Maximum:
    """Climb from each start, after moving it on to the constraints.

    Args:
        compared_with: A top and a cutoff for each start. Far from both, a rough answer will do.
        smoothed: The starts that are known to need the barrier.
        held: The coordinates that stay where they start.
    """
    parts = []
    for own in slices(*starts.shape):
        climbs = Climbs(objective, iterations)
        heights = None if compared_with is None else compared_with[own]
        rough = None if smoothed is None else smoothed[own]
        equations, still = [c[own] for c in constraints], np.broadcast_to(held, starts.shape)[own]
        climbs.add(starts[own], problems[own], equations, heights, rough, still)
        while climbs.running:
            climbs.advance()
        members, found = climbs.collect()
        parts.append(found[np.argsort(members)])
    return Maximum.join(parts)


class Climbs:
    """Climbs that advance together, numbered as they are added. More can join at any time."""

    def __init__(self, objective: Objective, iterations: int) -> None:
        self._objective, self._space, self._iterations = objective, objective.space, iterations
        self._order, self._count = elimination_order(self._space), 0
        self._ended: list[tuple[Ints, Ints, Maximum]] = []
        self._state: Iterates
        self._system: System

    @property
    def running(self) -> int:
        return len(self._state) if self._count else 0

    def add(
        self,
        starts: Floats,
        problems: Ints,
        constraints: Sequence[Equals],
        compared_with: Floats | None = None,
        smoothed: Mask | None = None,
        held: Mask | bool = False,
    ) -> None:
        n = len(starts)
        x, box, system = constrained(self._space, starts, problems, constraints)
        smoothed = np.full(n, self._objective.has_kinks) | (False if smoothed is None else smoothed)
        smoothing = FIRST_SMOOTHING * smoothed
        first = evaluate(self._objective, x, problems, smoothing)
        low, high = np.where(held | self._space.on_cusp(x, problems), x, box)
        state = Iterates(
            **vars(first),
            x=x,
            member=self._count + np.arange(n),
            problem=problems,
            low=low,
            high=high,
            heights=np.zeros((n, 0)) if compared_with is None else compared_with,
            smoothing=smoothing,
            warm=x.copy(),
            earlier=np.zeros(n),
            radius=np.full(n, _FIRST_RADIUS),
            boost=np.ones(n),
            iteration=np.zeros(n, np.intp),
            slight=np.zeros(n, np.intp),
            blocked=np.zeros(n, np.intp),
            beyond_range=np.zeros(n, bool),
            wary=np.zeros(n, bool),
            coupled=np.zeros(n, bool),
            shrunk=np.zeros(n, bool),
            sharp_enough=np.zeros(n, bool),
            confined=np.zeros(n, bool),
            crossed=np.zeros(n, bool),
        )
        if not (usable := first.value > -np.inf).all() or not n:
            failed, state = state[~usable], state[usable]
            outcome = np.where(np.isnan(failed.value), Outcome.OUT_OF_RANGE, Outcome.INFEASIBLE)
            failed.value[:] = -np.inf
            self._end(failed, outcome, np.zeros(len(failed), bool), np.full(len(failed), np.nan))
        self._state = Iterates.join([self._state, state]) if self._count else state
        self._system = self._system.followed_by(system) if self._count else system
        self._count += n

    def advance(self) -> None:
        """One iteration of every climb that is running."""
        state = self._state
        state.earlier = np.where(
            state.iteration == 2 * self._iterations // 3, state.value, state.earlier
        )
        step, last = self._propose(state), state.iteration == self._iterations
        while next_stage(self._objective, state, step, ~last):
            step = self._propose(state)
        swamped = (state.noise > SWAMPED) & (step.available < FAR_MORE * state.noise)
        done = step.converged | step.stalled | swamped | last | self._up_a_spike(state)
        if len(own := done.nonzero()[0]):
            self._finish(state[own], step[own])
            going = (~done).nonzero()[0]
            self._state, step = state[going], step[going]
        if len(self._state):
            self._try(self._state, step)

    @property
    def has_ended(self) -> bool:
        return bool(self._ended)

    def collect(self) -> tuple[Ints, Maximum]:
        """The climbs that have ended since the last call, with their numbers."""
        members, problems, found = zip(*self._ended, strict=True)
        self._ended = []
        return np.concatenate(members), judged(
            self._objective, Maximum.join(found), np.concatenate(problems)
        )

    def _end(self, state: Iterates, outcome: Ints, ill_conditioned: Mask, rise: Floats) -> None:
        found = Maximum(
            state.value, state.gradient, state.hessian, state.noise, state.x, outcome,
            state.smoothing > 0, state.warm, state.iteration + 1, ill_conditioned,
            np.zeros(len(rise)), rise,
        )  # fmt: skip
        self._ended.append((state.member, state.problem, found))

    def _finish(self, state: Iterates, step: Step) -> None:
        move, rise = step.bounded + step.solved, state.value - state.earlier
        short = step.converged & ~step.stalled & (longest(move) < LAST_STEP)
        short &= state.smoothing == 0
        converged, move = step.converged & ~step.rough, move * step.scale
        # The force on a bound is that which is left once the other coordinates have settled.
        bound = (state.x <= state.low) | (state.x >= state.high)
        settled = short[:, None] | (converged[:, None] & bound)
        state.gradient += np.where(settled, times(state.hessian, move), 0)
        state.x = np.where(short[:, None], np.clip(state.x + move, step.low, step.high), state.x)
        state.value += np.where(short, step.promised, 0)
        if (hidden := step.hidden > _HIDDEN_CURVATURE).any():
            hidden &= longest(self._space.log_sizes(state.x, state.problem)) > REMOTE
        outcome = np.where(converged, Outcome.CONVERGED, Outcome.UNFINISHED)
        outcome[~converged & step.stalled & state.beyond_range] = Outcome.OUT_OF_RANGE
        self._end(
            state, outcome, hidden, np.where(state.iteration == self._iterations, rise, np.nan)
        )

    def _propose(self, state: Iterates) -> Step:
        space, system, x = self._space, self._system, state.x
        low, high = state.low, state.high
        if state.confined.any():
            cell = space.cell(x, state.problem, low, high)
            low, high = np.where(state.confined[:, None], cell, (low, high))
        scale, lever = space.local_scale(x, state.problem, diagonal(state.hessian))
        # The edge of a support is straight in the parameters themselves, and not in their logs.
        unlogged = np.zeros(x.shape, bool)
        if self._objective.has_inequalities:
            near = longest(space.log_sizes(x, state.problem) * ~space.logged) < REMOTE / 3
            unlogged[near], lever[near] = space.logged, np.inf
        growth = scale * (~space.linear / lever - unlogged)
        here = system.at(x, state.member) if system.is_needed else None
        active, held = system.required(state.member), pressing(x, state.gradient, low, high)
        if here is not None:
            # With equations, the sign of a coordinate's own slope does not say where it will go.
            held = np.where(active.any(axis=1, keepdims=True), low == high, held)
        at_low, at_high = x <= low, x >= high
        while True:
            equations = None if here is None else (here, active)
            model = Quadratic.of(
                state.gradient, state.hessian, scale, held, self._order, equations, growth
            )
            move = model.within(state.radius, space.linear, ~state.wary, state.noise, state.boost)
            way = move.bounded + move.solved
            outward = ~held & ((at_low & (way < 0)) | (at_high & (way > 0)))
            leaving = active
            if here is not None:
                leaving = active | system.leaving(here, state.member, way, scale)
            if not outward.any() and (here is None or np.array_equal(leaving, active)):
                break
            held, active = held | outward, leaving
        converged, stalled, rough = self._progress(state, move)
        return Step(
            **vars(move), scale=scale, lever=lever, unlogged=unlogged, active=active,
            low=low, high=high, converged=converged, stalled=stalled, rough=rough,
        )  # fmt: skip

    def _progress(self, state: Iterates, move: Move) -> tuple[Mask, Mask, Mask]:
        """Which climbs have converged, which have stalled, and which are due less smoothing."""
        tolerance = np.maximum(state.noise / 16, _ASYMPTOTE_GAIN * (move.length > LONG_STEP))
        tolerance, rough = stage_tolerance(state, tolerance)
        stalled = (state.slight >= _MOST_SLIGHT_STEPS) | (state.radius < _LEAST_RADIUS)
        converged = (move.available <= tolerance) & ~move.convex
        converged |= stalled & (move.available < _STALLED_GAIN + 100 * tolerance)
        return converged, stalled, rough

    def _up_a_spike(self, state: Iterates) -> Mask | bool:
        """Where spikes can exist, there is no need to see how far up one a climb goes."""
        if not self._objective.has_spikes:
            return False
        arrived = self._space.at_ceiling(state.x, state.problem)
        if not state.heights.shape[1]:
            return arrived
        limit = state.heights[:, 0] + SPIKE_HEIGHT + TIE + 2 * NOISE_MARGIN * state.noise
        above = state.value > limit - FAR_MORE * state.smoothing
        if len(rough := np.flatnonzero(above & (state.smoothing > 0))):
            above[rough] = state.exact_values(self._objective, rough) > limit[rough]
        return above | arrived

    def _try(self, state: Iterates, step: Step) -> None:
        """Take each step if it is no loss, and set the radius by how well its gain was foreseen."""
        trial, share = _within_bounds(state.x, step)
        trial = self._restored(trial, state, step, slice(None))
        found = evaluate(self._objective, trial, state.problem, state.smoothing)
        measurable = step.promised * share > _MEASURABLE * state.noise
        blocked = (found.value == -np.inf) & self._objective.has_inequalities
        cut = measurable & (blocked | (state.smoothing > 0) & ~(found.value > state.value))
        if len(own := np.flatnonzero(cut)):
            trial[own], share[own] = self._backtracked(state, step, own, share[own])
            found[own] = evaluate(
                self._objective, trial[own], state.problem[own], state.smoothing[own]
            )
        promised = step.promised * share
        goal = state.value + _GOOD * promised
        poor = measurable & ~cut & (found.value < goal) & (found.value > -np.inf)
        if self._space.curved.any() and len(own := np.flatnonzero(poor)):
            x = self._corrected(state, step, own, trial[own], found[own])
            again = evaluate(self._objective, x, state.problem[own], state.smoothing[own])
            better = again.value > found.value[own]
            trial[own[better]], found[own[better]] = x[better], again[better]
            state.coupled[own] ^= ~(again.value > goal[own])

        gained, noise = found.value - state.value, NOISE_MARGIN * state.noise
        # Rounding at the new point can pass for gain, and a long step must not buy that.
        credited = gained - np.where(found.noise > 2 * state.noise, found.noise, 0)
        taken = credited >= np.where(measurable, 0, -noise)
        ratio, length = np.where(measurable, gained / promised, 1), step.length * share
        _adapt(state, np.where(taken, ratio, 0), length)
        state.wary = ~taken | (state.wary & (2 * _RADIUS_FACTOR * length >= state.radius))
        state.boost[cut] = 1
        slight = np.where(taken, gained, promised) < SLIGHT_GAIN + noise
        idle = slight | _idles_inside(state, np.where(taken, gained, 0))
        state.slight = np.where(idle, state.slight + 1, state.slight * ~taken)
        state.blocked = np.where(blocked, state.blocked + 1, state.blocked * ~taken)
        state.beyond_range = np.where(taken, state.beyond_range, np.isnan(found.value))
        if self._space.thresholds:
            low, high = self._space.cell(state.x, state.problem, state.low, state.high)
            caught = ~taken & ~state.confined & ((trial < low) | (trial > high)).any(axis=1)
            state.confined |= caught
            state.radius[caught] = np.maximum(_RADIUS_FACTOR * state.radius[caught], 1)
            state.crossed &= slight | ~taken
        # Few steps fail, and a masked copy is slow, so undo those and keep all.
        if len(undone := np.flatnonzero(~taken)):
            trial[undone] = state.x[undone]
            for name, array in vars(found).items():
                array[undone] = getattr(state, name)[undone]
        state.x, state.value, state.noise = trial, found.value, found.noise
        state.gradient, state.hessian = found.gradient, found.hessian
        state.iteration += 1

    def _restored(self, x: Floats, state: Iterates, step: Step, which: Ints | slice) -> Floats:
        if not self._system.is_needed:
            return x
        scale, box = step.scale[which], (step.low[which], step.high[which])
        weight = ease(diagonal(state.hessian)[which] * scale * scale) * (box[0] < box[1])
        return self._system.restored(x, state.member[which], box, scale, weight, step.active[which])

    def _corrected(
        self, state: Iterates, step: Step, which: Ints, x: Floats, found: Evaluation
    ) -> Floats:
        """One Newton step from a trial point, back to the ridge that it left."""
        space, low, high = self._space, step.low[which], step.high[which]
        scale, lever = space.local_scale(x, state.problem[which], diagonal(found.hessian))
        movement = np.abs(step.bounded[which]) * (~space.logged | self._objective.has_inequalities)
        leader = np.arange(x.shape[1]) == (movement * ~space.linear).argmax(axis=1)[:, None]
        held = pressing(x, found.gradient, low, high)
        separable = ((space.linear & ~held).any(axis=1) & ~state.coupled[which])[:, None]
        held |= np.where(separable, ~space.linear, leader)
        equations = None
        if self._system.is_needed:
            equations = self._system.at(x, state.member[which]), step.active[which]
        model = Quadratic.of(found.gradient, found.hessian, scale, held, self._order, equations)
        change = times(model.basis.directions, model.slopes / np.abs(model.basis.curvatures))
        change /= np.maximum(longest(change * ~space.linear), 1)[:, None]
        x = moved(x, change * scale, np.where(space.linear, np.inf, lever))
        return self._restored(np.clip(x, low, high), state, step, which)

    def _backtracked(
        self, state: Iterates, step: Step, which: Ints, best: Floats
    ) -> tuple[Floats, Floats]:
        """The highest of some points within a share of each step, and its own share."""
        rows = np.arange(len(which))
        for factors in _BACKTRACKING:
            shares, own = best[:, None] * factors, which.repeat(len(factors))
            points = step[own].end(state.x[own], shares.reshape(-1, 1))
            points = self._restored(points.clip(step.low[own], step.high[own]), state, step, own)
            values = self._objective(points, state.problem[own], 0, state.smoothing[own]).value
            values = values.reshape(shares.shape)
            chosen = np.where((values > -np.inf).any(axis=1), values.argmax(axis=1), -1)
            best = shares[rows, chosen]
        return points.reshape(*shares.shape, -1)[rows, chosen], best


def _idles_inside(state: Iterates, gained: Floats) -> Mask | bool:
    """Between the cutoff and the top, and clear of both, only a large gain would be news."""
    if not state.heights.shape[1]:
        return False
    top, cutoff = state.heights.T
    clear = np.minimum(top - state.value, state.value - cutoff) > LEVEL * (top - cutoff)
    return np.asarray(
        clear & (gained < precision_needed(state.heights, state.value)) & (state.smoothing == 0)
    )


def _within_bounds(x: Floats, step: Step) -> tuple[Floats, Floats]:
    """Each step's end, stopped at the first bound that it meets, and the share taken."""
    trial, low, high = step.end(x), step.low, step.high
    if not (beyond := (trial < low) | (trial > high)).any():
        return trial, np.ones(len(x))
    edge = np.where(trial > high, high, low)
    to_edge, to_end = (np.log1p((end - x) / step.lever) for end in (edge, trial))
    room = np.where(np.abs(to_end) > LONG_STEP, to_edge / to_end, (edge - x) / (trial - x))
    room = np.where(beyond, np.fmin(np.abs(room), 1), np.inf)
    share = np.fmin(room.min(axis=1), 1)
    trial = np.where(room <= share[:, None], edge, step.end(x, share[:, None]))
    return np.clip(trial, low, high), share


def _adapt(state: Iterates, ratio: Floats, length: Floats) -> None:
    """Set the radius and the boost from the share of its promise that a step gained."""
    radius = state.radius
    shrunk = np.where(length > 0, np.minimum(radius, length), radius) / _RADIUS_FACTOR
    # A lengthened step that fails says nothing against the plain one.
    shrunk = np.where(state.boost > 1, radius, shrunk)
    # Straight back to the length that has just failed would fail every other step.
    factor = np.where(state.wary, _RADIUS_FACTOR / 2, _RADIUS_FACTOR)
    grown = np.minimum(np.maximum(radius, factor * length), _MOST_RADIUS)
    state.radius = np.where(ratio < _POOR, shrunk, np.where(ratio > _GOOD, grown, radius))
    state.boost = np.where(ratio > _EXCESS, np.minimum(2 * state.boost, _MOST_BOOST), 1)
