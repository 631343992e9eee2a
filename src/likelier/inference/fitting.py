"""From a problem to its solution: the user's start, the search, and a check by profiling."""

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.estimate.problem import Problem
from likelier.estimate.search import Outcome
from likelier.inference.exploration import explore
from likelier.inference.intervals import Request, profile_sets
from likelier.inference.locate import Kind
from likelier.inference.optimum import find_optimum
from likelier.inference.solution import Solution, settle

DEFAULT_LEVEL = 0.95
_CHEAP = 100_000
"""Rows times parameters."""


def completed_start(problem: Problem, groups: Ints, start: Floats) -> Floats | None:
    """The user's values as points, with the automatic start for each that is NaN."""
    if np.isnan(start).all():
        return None
    coordinates = problem.coordinates
    automatic = coordinates.natural(problem.centre(groups))
    x = coordinates.point(np.where(np.isnan(start), automatic, start))
    # A start on the edge of its range has no slope to follow, so move it just inside.
    at_edge = coordinates.at_horizon(x)
    x = np.where(at_edge | np.isinf(x), problem.centre(groups), x)
    return np.clip(x, *coordinates.box)[:, None]


def solve(problem: Problem, groups: Ints, preferred: Floats | None = None) -> Solution:
    """A profile can cross to a higher peak, so profile at once wherever one could be in reach."""
    optimum = find_optimum(problem, groups, preferred)
    cheap = problem.space(groups).terms * len(problem.coordinates) < _CHEAP
    unsure = optimum.found.doubtful | (cheap & (not problem.single_peak))

    explored = np.zeros(len(groups), bool) | (not problem.branching)

    def work(solution: Solution) -> bool:
        """Whether all is settled."""
        request = Request.of(solution)
        chosen = np.flatnonzero(unsure[request.which])
        wild = (optimum.found.doubtful | ~optimum.curvature.regular)[request.which[chosen]]
        if len(chosen) and explored[request.which[chosen[wild]]].all():
            sets = profile_sets(request[chosen], DEFAULT_LEVEL)
            wild = sets.wild
            if explored[request.which[chosen[wild]]].all():
                sets.seen.remember()
                if len(chosen) == len(request):
                    solution.profiles[DEFAULT_LEVEL] = sets
        if len(new := np.setdiff1d(request.which[chosen[wild]], np.flatnonzero(explored))):
            explored[new] = True
            explore(optimum, new)
        return not len(new)

    settled = False
    while not settled:
        solution, settled = settle(Solution(optimum), work)
    if len(unresolved := solution.which[(solution.kinds == Kind.UNRESOLVED).any(axis=1)]):
        optimum.found.outcome[unresolved] = Outcome.NOT_CONVERGED
        return Solution(optimum)
    return solution
