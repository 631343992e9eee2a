"""A finished fit of each group: its maximum, the estimates of its parameters and its status."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeVar

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.estimate.problem import Problem
from likelier.estimate.quantities import Quantities, parameters_of
from likelier.estimate.search import Outcome
from likelier.inference.confidence import Sets
from likelier.inference.ends import BetterPeak
from likelier.inference.locate import Kind, Located, locate
from likelier.inference.optimum import Optimum
from likelier.solve.linear import balanced, diagonal

Result = TypeVar("Result")
STATUSES = np.array(["ok", "boundary", "unidentified"])
_MOST_REFITS = 8


@dataclass
class Solution:
    """Arrays have one entry for each group in `which`, and then one for each free parameter."""

    optimum: Optimum
    profiles: dict[float, Sets] = field(default_factory=dict)
    """The confidence sets of all the parameters, by level, once they have been found."""

    @property
    def problem(self) -> Problem:
        return self.optimum.problem

    @cached_property
    def which(self) -> Ints:
        """The positions, among the optimum's groups, of those that have a maximum."""
        return self.optimum.succeeded

    @cached_property
    def free(self) -> Ints:
        return np.flatnonzero(self.problem.coordinates.free)

    @cached_property
    def parameters(self) -> Quantities:
        return parameters_of(self.problem.coordinates, self.free)

    def pairs(self, n_items: int) -> tuple[Ints, Ints]:
        """The position of the group, and the item, for every item of every group in turn."""
        return np.repeat(self.which, n_items), np.tile(np.arange(n_items), len(self.which))

    @cached_property
    def located(self) -> Located:
        """The parameters, in the order of `pairs`."""
        return locate(self.optimum, self.parameters, *self.pairs(len(self.free)))

    @property
    def kinds(self) -> Ints:
        return self.located.kind.reshape(len(self.which), len(self.free))

    @property
    def estimates(self) -> Floats:
        return self.parameters.scales.natural(self.located.estimate.reshape(self.kinds.shape))

    @property
    def loglik(self) -> Floats:
        value = self.optimum.peak.value[self.which]
        # A limit that makes the data certain is approached, but never quite reached.
        return np.where(
            (np.abs(value) < 1e-10) & ~self.optimum.curvature.regular[self.which], 0, value
        )

    @cached_property
    def status(self) -> Ints:
        """An index into `STATUSES`."""
        shape = self.optimum.curvature
        walled = (shape.on_wall | shape.on_support)[self.which]
        at_edge = walled | (self.kinds >= Kind.EDGE).any(axis=1)
        return np.where((self.kinds == Kind.UNIDENTIFIED).any(axis=1), 2, at_edge.astype(np.intp))

    @cached_property
    def n_unidentified(self) -> Ints:
        """How many directions the data say nothing about. One that leads to a limit is not such."""
        found = np.zeros(len(self.which), np.intp)
        if self.problem.single_peak:
            # Separation leaves every direction flat at the peak, though the design has full rank.
            if len(odd := np.flatnonzero(self.status == 2)):
                found[odd] = _redundancy(self.problem, self.optimum.groups[self.which[odd]])
            return found
        drifts = self.located.drift.reshape(*self.kinds.shape, len(self.problem.coordinates))
        for k in np.flatnonzero(self.status == 2):
            limits = np.nan_to_num(drifts[k][self.kinds[k] == Kind.EDGE], posinf=0, neginf=0)
            flats = np.count_nonzero(self.optimum.curvature.flat[self.which[k]].any(axis=0))
            found[k] = max(int(flats) - rank(limits), 1)
        return found

    @property
    def nparams(self) -> Ints:
        return len(self.free) - self.n_unidentified


def _redundancy(problem: Problem, groups: Ints) -> Ints:
    """The number of directions with no curvature at a moderate point."""
    space = problem.space(groups)
    hessian = problem.evaluate(np.clip(problem.centre(groups), space.low, space.high), groups)[2]
    held = space.low == space.high
    absent = ~held & (diagonal(hessian) == 0)
    values = np.linalg.eigvalsh(balanced(-np.nan_to_num(hessian), held)[0])
    return np.asarray((np.abs(values) < 1e-11).sum(axis=1) + absent.sum(axis=1))


def rank(rows: Floats, tolerance: float = 1e-6) -> int:
    """The number of independent rows, whatever their lengths."""
    lengths = np.linalg.norm(rows, axis=1)
    unit = rows[lengths > 0] / lengths[lengths > 0, None]
    return int(np.linalg.matrix_rank(unit, tolerance)) if unit.size else 0


def settle(solution: Solution, work: Callable[[Solution], Result]) -> tuple[Solution, Result]:
    """Do some profiling, moving the optimum and starting again whenever it finds a higher peak."""
    optimum = solution.optimum
    refits = np.zeros(len(optimum.groups), np.intp)
    while True:
        try:
            return solution, work(solution)
        except BetterPeak as better:
            which, first = np.unique(better.which, return_index=True)
            optimum.restart(which, better.x[first])
            refits[which] += 1
            optimum.found.outcome[refits > _MOST_REFITS] = Outcome.NOT_CONVERGED
            solution = Solution(optimum)
