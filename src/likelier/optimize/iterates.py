"""What is known of each climb between two iterations, and the step that it is about to try."""

import numpy as np

from likelier.arrays import Floats, Ints, Mask, within
from likelier.optimize.objective import Evaluation, Objective, moved
from likelier.optimize.quadratic import Move
from likelier.optimize.tolerances import TIE
from likelier.records import dataclass

SLIGHT_GAIN = 1e-8
FAR_MORE = 1e3
"""A multiple of the noise, or of the smoothing."""
_MOST_SHRINKAGE = 0.99
_RELATIVE_TOLERANCE, _FINEST, _ROUGHEST = 1e-3, TIE / 20, 1e-2
"""A height need be known only to this share of its distance from the top and the cutoff."""


@dataclass
class Iterates(Evaluation):
    x: Floats
    member: Ints
    problem: Ints
    low: Floats
    high: Floats
    heights: Floats
    """The top and the cutoff, or nothing."""
    smoothing: Floats
    warm: Floats
    earlier: Floats
    """The value two thirds of the way through its iterations."""
    radius: Floats
    boost: Floats
    iteration: Ints
    slight: Ints
    """Steps in a row with a slight gain."""
    blocked: Ints
    """Steps in a row that were infeasible."""
    beyond_range: Mask
    """Whether the last step that failed went where there are no derivatives."""
    wary: Mask
    """Whether a step has failed, so that even linear coordinates keep within the radius."""
    coupled: Mask
    """Whether a correction is to move more than the linear coordinates."""
    shrunk: Mask
    """Whether the smoothing has just been."""
    sharp_enough: Mask
    confined: Mask
    """Whether its thresholds are kept between their landmarks."""
    crossed: Mask
    """Whether it has gone over a landmark, and gained nothing since."""

    def exact_values(self, objective: Objective, which: Ints) -> Floats:
        return objective(self.x[which], self.problem[which], 0).value

    def take_on(self, which: Ints, other: Evaluation) -> None:
        self.value[which], self.gradient[which] = other.value, other.gradient
        self.hessian[which], self.noise[which] = other.hessian, other.noise


@dataclass
class Step(Move):
    scale: Floats
    lever: Floats
    unlogged: Mask
    """The logarithms whose steps are straight in the numbers themselves."""
    active: Mask
    """The rows of the system that it keeps."""
    low: Floats
    high: Floats
    converged: Mask
    stalled: Mask
    rough: Mask
    """Whether less smoothing is still to come."""

    def end(self, x: Floats, share: Floats | float = 1.0) -> Floats:
        bounded = share * self.bounded * self.scale
        if self.unlogged.any():
            straight = np.log1p(np.maximum(bounded, -_MOST_SHRINKAGE))
            bounded = np.where(self.unlogged, straight, bounded)
        return moved(x, bounded, self.lever) + share * self.solved * self.scale


def evaluate(objective: Objective, x: Floats, problems: Ints, smoothing: Floats) -> Evaluation:
    """The value is NaN where it exists but its derivatives overflow."""
    found = objective(x, problems, 2, smoothing if smoothing.any() else None)
    total = np.einsum("bi->b", found.gradient) + np.einsum("bij->b", found.hessian)
    found.value[~np.isfinite(total + found.value) & (found.value > -np.inf)] = np.nan
    found.noise += objective.space.rounding(x, problems, found.hessian)
    return found


def precision_needed(heights: Floats, values: Floats) -> Floats:
    distance = np.minimum(np.abs(heights[:, 0] - values), np.abs(heights[:, 1] - values))
    return within(_RELATIVE_TOLERANCE * distance, _FINEST, _ROUGHEST)
