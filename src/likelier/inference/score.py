"""Rao's score statistic, and the intervals that hold the values which it does not reject."""

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.inference.calibration import calibrated_where
from likelier.inference.confidence import Intervals
from likelier.inference.estimates import Request
from likelier.inference.solution import Solution
from likelier.optimize.matrices import conjugate, diagonal, dot, times
from likelier.optimize.tolerances import REMOTE

_NOT_SMOOTH = (
    "The likelihood has kinks, edges or flat directions, so there is no score interval. Use the "
    "profile."
)


@np.errstate(all="ignore")
def score_statistic(solution: Solution, x: Floats, problems: Ints, slopes: Floats) -> Floats:
    """At maxima under equations with these slopes. NaN where the information is not positive.

    Only the part of the gradient that the equations cause is counted, and a parameter that is on
    an edge stays there. Otherwise that edge would pass for evidence against the null.
    """
    space, information = solution.objective.space, solution.likelihood.information(x, problems)
    low, high = space.box(problems)
    held = ~solution.likelihood.parameters.free | (diagonal(information) == 0)
    edge = (
        (x <= low)
        | (x >= high)
        | (space.logged & (np.abs(space.log_sizes(x, problems)) > 2 * REMOTE))
    )
    # Unless an equation has nothing else to move, and so is what put it there.
    moves = slopes != 0
    alone = ~(moves & ~(edge | held)[:, None]).any(axis=2, keepdims=True)
    held = held | (edge & ~(moves & alone).any(axis=1))
    unit = space.unit[problems] * ~held
    across = np.nan_to_num(slopes * unit[:, None])
    gradient = solution.objective(x, problems, 1).gradient * unit
    caused = times(np.linalg.pinv(across) @ across, gradient) / space.unit[problems]
    basis = conjugate(information, held)
    return np.where(basis.definite, dot(caused, basis.solve(caused)), np.nan)


def score(request: Request, level: float) -> Intervals:
    def signed_root(own: Request, x: Floats, root: Floats) -> Floats:
        slopes = own.quantities(x, own.items, 1)[1][:, None]
        return np.copysign(np.sqrt(score_statistic(own.solution, x, own.problems, slopes)), root)

    solution = request.solution
    # Along a direction that loses nothing there is no information to divide the score by.
    flat = solution.has_cone & (len(solution.free) > 1)
    smooth = ~(solution.maximum.smoothed | flat)[request.problems]
    return calibrated_where(np.flatnonzero(smooth), _NOT_SMOOTH, request, level, signed_root)
