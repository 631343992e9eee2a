"""The end of a climb, and the verdict on it."""

from enum import IntEnum

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.optimize.matrices import longest
from likelier.optimize.objective import Evaluation, Objective
from likelier.optimize.tolerances import (
    FAR_ABOVE_NOISE,
    HORIZON,
    NOISE_MARGIN,
    SPIKE_GROWTH,
    SWAMPED,
)
from likelier.records import dataclass

SPENT, STILL_RISING = 3e-6, 0.01
"""Gains in the last third of a long climb."""
_WITHHELD = 0.5
"""A numerical bound that withholds this much height has decided the answer."""
_NO_PUSH = 1e-4
"""Smoothing that changes no slope by more than this, in a unit step, was not needed."""


class Outcome(IntEnum):
    CONVERGED = 0
    UNFINISHED = 1
    OUT_OF_RANGE = 2
    """Held back by the range or the digits of doubles."""
    DEGENERATE = 3
    """On a spike, or growing without limit."""
    INFEASIBLE = 4


@dataclass
class Maximum(Evaluation):
    """Its derivatives are those of the smoothed objective, if it was smoothed."""

    x: Floats
    outcome: Ints
    smoothed: Mask
    """Whether it lies on a kink or against an inequality."""
    warm: Floats
    """The same point or, if smoothed, one clear of them. A similar problem can start there."""
    evaluations: Ints
    ill_conditioned: Mask
    """Whether it is so far along a ridge that rounding may hide a way to gain."""
    withheld: Floats
    """About what it would gain if the numerical bounds were twice as many e-folds away."""
    rise: Floats
    """What it gained in its last third, if it used all its iterations. Otherwise NaN."""

    @property
    def converged(self) -> Mask:
        return np.asarray(self.outcome == int(Outcome.CONVERGED))

    @property
    def doubtful(self) -> Mask:
        """Whether it may not be a maximum, and is not known to be a spike either."""
        unsure = self.ill_conditioned | ~self.converged
        return np.asarray((self.outcome < Outcome.DEGENERATE) & unsure)

    @property
    def assured(self) -> Floats:
        """A height that the objective is sure to reach at a point that is not degenerate."""
        usable = (self.outcome < Outcome.DEGENERATE) & np.isfinite(self.value + self.noise)
        return np.where(usable, self.value - NOISE_MARGIN * self.noise, -np.inf)

    @property
    def assured_if_held(self) -> Floats:
        """The same under equations, which rounding lets a point miss, to its gain."""
        return np.fmin(self.assured - FAR_ABOVE_NOISE * self.noise, self.assured)


def judged(objective: Objective, found: Maximum, problems: Ints) -> Maximum:
    """With exact heights, and with the outcomes that follow from where the climbs ended."""
    space, outcome = objective.space, found.outcome
    if len(rough := (found.smoothed & (found.value > -np.inf)).nonzero()[0]):
        exact = objective(found.x[rough], problems[rough], 1)
        push = (exact.gradient - found.gradient[rough]) * space.unit[problems[rough]]
        found.value[rough] = exact.value
        found.smoothed[rough] = objective.has_kinks | ~(longest(push) < _NO_PUSH)
    np.copyto(found.warm, found.x, where=~found.smoothed[:, None])
    feasible = found.value > -np.inf
    if not feasible.all():
        outcome[~feasible & (outcome < Outcome.OUT_OF_RANGE)] = Outcome.INFEASIBLE
    endless = space.rounding(found.x, problems, found.hessian) > SWAMPED / 2
    if (far := space.at_numerical_bound(found.x, problems)).any():
        # What each further e-fold would gain.
        force = found.gradient * np.where(space.logged, np.sign(found.x), found.x) * far
        found.withheld = HORIZON * force.max(axis=1) * feasible
        outcome[found.withheld > _WITHHELD] = Outcome.OUT_OF_RANGE
        endless |= (force * space.logged > SPIKE_GROWTH).any(axis=1)
    outcome[feasible & endless] = Outcome.DEGENERATE
    if len(own := np.flatnonzero(outcome < Outcome.DEGENERATE)):
        spikes = objective.degenerate(found.x[own], found.value[own], problems[own])
        outcome[own[spikes]] = Outcome.DEGENERATE
    return found


def without_spikes(objective: Objective, found: Maximum, rise: float = STILL_RISING) -> Maximum:
    """Where spikes can exist, a long climb that still rises, or has lost its digits, is on one."""
    if objective.has_spikes:
        endless = (found.rise > rise) | (found.noise > SPENT)
        found.outcome[endless & (found.outcome == Outcome.UNFINISHED)] = Outcome.DEGENERATE
    return found
