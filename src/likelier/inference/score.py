"""Rao's score statistic, and the intervals that hold the values which it does not reject."""

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.inference.calibration import calibrated_where
from likelier.inference.confidence import Intervals
from likelier.inference.estimates import Request
from likelier.inference.solution import Solution
from likelier.optimize.matrices import conjugate, diagonal, dot

_NOT_SMOOTH = (
    "The likelihood has kinks, edges or flat directions, so there is no score interval. Use the "
    "profile."
)


@np.errstate(all="ignore")
def score_statistic(solution: Solution, x: Floats, problems: Ints) -> Floats:
    """At maxima under a null. NaN where the information is not positive."""
    information = solution.likelihood.information(x, problems)
    gradient = solution.objective(x, problems, 1).gradient
    held = ~solution.likelihood.parameters.free | (diagonal(information) == 0)
    basis = conjugate(information, held)
    return np.where(basis.definite, dot(gradient, basis.solve(gradient)), np.nan)


def score(request: Request, level: float) -> Intervals:
    def signed_root(own: Request, x: Floats, root: Floats) -> Floats:
        return np.copysign(np.sqrt(score_statistic(own.solution, x, own.problems)), root)

    solution = request.solution
    # Along a direction that loses nothing there is no information to divide the score by.
    flat = solution.has_cone & (len(solution.free) > 1)
    smooth = ~(solution.maximum.smoothed | flat)[request.problems]
    return calibrated_where(np.flatnonzero(smooth), _NOT_SMOOTH, request, level, signed_root)
