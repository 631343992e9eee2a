"""The power of a likelihood-ratio test, for copies of a design."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

import numpy as np

from likelier.arrays import Floats
from likelier.errors import FitError, ModelError
from likelier.estimate.modelled import ModelProblem
from likelier.estimate.problem import ONLY_GROUP
from likelier.inference.bootstrap import Simulation, simulated_roots
from likelier.inference.equations import Constraint, Equation
from likelier.inference.fitting import solve
from likelier.inference.hypotheses import Trial
from likelier.inference.locate import Kind
from likelier.inference.reference import Reference
from likelier.model.bound import Model
from likelier.model.simulation import expected


@dataclass(frozen=True)
class Study:
    model: Model
    """One copy of the design."""
    truth: Floats
    equations: list[Equation]
    side: float
    alpha: float

    @cached_property
    def _trial(self) -> Trial:
        """The test on data that are exactly as expected. Its statistic is the noncentrality."""
        problem = ModelProblem(expected(self.model, self.truth))
        solution = solve(problem, ONLY_GROUP, self.truth[None, None])
        if not len(solution.which) or math.isnan(
            (trial := Trial(solution, self.equations)).deviance[0]
        ):
            raise FitError(
                "No maximum of the expected likelihood could be verified for this design."
            )
        return trial

    @cached_property
    def reference(self) -> Reference:
        if self._trial.df(0) < 1:
            raise ModelError("This design cannot test the hypothesis: it is not identified.")
        if (found := self._trial.reference(0)) is None:
            raise ModelError("No chi-square distribution holds for this test, so it has no cutoff.")
        return found

    @property
    def df(self) -> int:
        return self.reference.weights[-1][0]

    @property
    def noncentrality(self) -> float:
        """For one copy."""
        return float(self._trial.deviance[0])

    @property
    def can_succeed(self) -> bool:
        return self.noncentrality > 0 and self.side * self._trial.direction[0] >= 0

    @property
    def is_regular(self) -> bool:
        """Whether the statistic is about noncentral chi-square."""
        at_support = (self._trial.solution.kinds == Kind.SUPPORT).any()
        one_edge = self.df == 1 or not self._trial.on_boundary
        return bool(one_edge and not at_support and math.isfinite(self.noncentrality))

    def approximate_power(self, n: float) -> float:
        from scipy.special import chdtri, chndtr, ndtr

        if not self.is_regular:
            raise ModelError(
                "The noncentral chi-square does not hold here. Use method='simulation'."
            )
        if self.side or self._trial.on_boundary:
            shift = math.sqrt(n * self.noncentrality) * (1 if self.can_succeed else -1)
            return float(ndtr(shift + NormalDist().inv_cdf(self.alpha)))
        return float(
            1 - chndtr(chdtri(self.df, self.alpha), self.df, min(n * self.noncentrality, 1e6))
        )

    def approximate_size(self, power: float) -> float:
        from scipy.optimize import brentq

        most = 1e5 / self.noncentrality
        return float(
            brentq(lambda n: self.approximate_power(n) - power, 0, most, xtol=1e-14 * most)
        )

    def simulated_roots(self, n: int, simulation: Simulation) -> Floats:
        def constraints(count: int) -> list[Constraint]:
            return [equation.constraint(count) for equation in self.equations]

        copies = self.model.on(replace(self.model.rows, weight=self.model.rows.weights * n))
        roots = simulated_roots(copies, 0, self.truth, constraints, simulation)
        return roots * self.equations[0].sign

    def share_rejected(self, roots: Floats) -> float:
        """A data set with no maximum has a root and a tail of NaN, and so rejects nothing."""
        tails = np.array([self.reference.tail(root**2) for root in roots.tolist()])
        if self.side:
            halved = tails / 2 if self.reference == Reference.of(1) else tails
            tails = np.where(self.side * roots > 0, halved, 1.0)
        return float(np.mean(tails < self.alpha))

    def simulated_size(self, power: float, simulation: Simulation) -> int:
        """By bisection, to within a hundredth."""

        def enough(n: int) -> bool:
            return self.share_rejected(self.simulated_roots(n, simulation)) >= power

        high = math.ceil(self.approximate_size(power)) if self.is_regular else 8
        low, growth = high, 1.1
        while not enough(high):
            low, high, growth = high, math.ceil(high * growth), min(growth**2, 4)
        while low == high:
            low = math.floor(high / growth)
            if low and enough(low):
                high, growth = low, min(growth**2, 4)
        while high - low > max(1, high // 100):
            middle = (low + high) // 2
            low, high = (low, middle) if enough(middle) else (middle, high)
        return high
