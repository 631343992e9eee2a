"""The maximum under a null hypothesis, for each of a batch of problems."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from likelier.arrays import Floats, Ints, Mask, pairs_with, ranks_within
from likelier.inference.estimates import Request
from likelier.inference.solution import Solution
from likelier.likelihood.quantities import Quantities, Selection
from likelier.model.coordinates import EDGE_OF_LOG, PLAIN
from likelier.optimize.constraints import Equals
from likelier.optimize.continuation import Axis, follow
from likelier.optimize.maximum import Maximum, Outcome
from likelier.optimize.multistart import climb_out, multistart
from likelier.optimize.objective import Objective
from likelier.optimize.tolerances import NOISE_MARGIN, ROUNDING_TIE, TIE
from likelier.records import dataclass

_ROUNDS = ((3, 8), (10, 4), (60, 0))
_STARTS_IN_ALL, _STARTS_EACH = 5000, (3, 48)
_STILL_FALLING = 1e-3
"""The slope for each e-fold, beside an edge, of a likelihood that is 0 at the edge itself."""


def held_at(request: Request, values: Floats) -> Equals:
    """One quantity at each of some values on the user's scale."""
    quantities, items = request.quantities, request.items.repeat(len(values))
    if isinstance(quantities, Selection):
        quantities, items = quantities.suiting(items, values), np.arange(len(values))
    scales = quantities.scales[items]
    inner = scales.inner(values)
    at_edge = np.isinf(inner) & (scales.kind != PLAIN)
    return Equals(quantities, items, np.where(at_edge, np.sign(inner) * EDGE_OF_LOG, inner))


@dataclass(frozen=True)
class Null:
    maximum: Maximum
    problems: Ints
    solution: Solution

    @property
    def found(self) -> Mask:
        return self.maximum.converged & (self.maximum.value > -np.inf)

    @property
    def loglik(self) -> Floats:
        """Minus infinity where the data are impossible, and NaN where nothing was verified."""
        impossible = (self.maximum.value == -np.inf) & ~np.isnan(self.maximum.x).any(axis=1)
        impossible &= self.maximum.outcome != Outcome.OUT_OF_RANGE
        return np.where(self.found | impossible, self.maximum.value, np.nan)

    @property
    def deviance(self) -> Floats:
        solution = self.solution
        drop = solution.loglik[self.problems] - self.loglik
        # Two climbs to one peak differ by rounding, and a boundary's p-value jumps at 0.
        tie = np.where(solution.curvature.regular, ROUNDING_TIE, TIE)
        noise = tie + NOISE_MARGIN * solution.maximum.noise
        return np.where(drop < noise[self.problems], 0.0, 2 * drop)

    @property
    def unrestricted(self) -> Floats:
        """The peaks without the null, as seen from it: an angle is at most half a turn away."""
        peaks = self.solution.maximum.x[self.problems]
        return self.solution.likelihood.parameters.wound_towards(peaks, self.maximum.x)


def axes_of(solution: Solution, problems: Ints, equations: Sequence[Equals]) -> list[Axis]:
    blank = np.zeros(len(problems)), np.zeros((len(problems), 2), bool)
    held = ((cast(Quantities, equation.quantity), equation.items) for equation in equations)
    return [solution.paths(quantities, problems, items, *blank).axis for quantities, items in held]


@np.errstate(all="ignore")
def maximum_under(solution: Solution, problems: Ints, equations: Sequence[Equals]) -> Null:
    for equation in equations:
        solution = solution.off_stationary(equation.quantity, problems, equation.items)[0]
    found = _highest(solution, solution.objective, problems, equations)
    # A null can contradict the labels of the estimates, as the other sign of a mirrored one does.
    free = solution.likelihood.objective
    if solution.objective is not free and len(own := np.flatnonzero(np.isnan(found.x).any(axis=1))):
        found[own] = _highest(
            solution, free, problems[own], [equation[own] for equation in equations]
        )
    coordinates = solution.likelihood.parameters
    falling = coordinates.at_edge_of_log(found.x)
    falling &= found.gradient * np.sign(found.x) < -_STILL_FALLING
    falling |= coordinates.tied_cuts(found.x) & (found.gradient * found.x > _STILL_FALLING)
    found.value[falling.any(axis=1)] = -np.inf
    solution.check_top(found, problems)
    return Null(found, problems, solution)


def _highest(
    solution: Solution, objective: Objective, problems: Ints, equations: Sequence[Equals]
) -> Maximum:
    """Follow the estimate to the null, then see whether other starts do better there."""
    unimodal = all(solution.is_unimodal(e.quantity, problems, e.items) for e in equations)
    seeds = solution.seeds_and_ends
    axes = axes_of(solution, problems, equations)
    found = follow(objective, solution.maximum[problems], problems, equations, axes, unimodal)
    if not unimodal and len(seeds):
        count = np.clip(_STARTS_IN_ALL // len(problems), *_STARTS_EACH)
        seeds = seeds[ranks_within(seeds.owner, np.arange(len(seeds))) < count]
        owner, seed = pairs_with(problems, seeds.owner)
        others, owner = multistart(
            objective, seeds.x[seed], owner, problems, equations, rounds=_ROUNDS
        )
        height = np.where(
            others.converged | (not objective.has_spikes), others.assured_if_held, -np.inf
        )
        better = height > np.where(found.converged, found.value + TIE, found.assured)[owner]
        if solution.likelihood.structure.periodic and better.any():
            better[better] = solution.keeps_labels(others.x[better], problems[owner[better]])
        better &= ranks_within(owner, ~better, -height) == 0
        found[owner[better]] = others[better]
    return climb_out(objective, found, problems, equations)
