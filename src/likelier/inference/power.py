"""The power of a likelihood-ratio test, for copies of a design."""

import math
from functools import cached_property
from statistics import NormalDist

import numpy as np

from likelier.arrays import Floats
from likelier.errors import FitError, ModelError
from likelier.inference.bootstrap import Simulation, simulated_roots
from likelier.inference.equations import Equation
from likelier.inference.fitted import solve
from likelier.inference.likelihood_ratio import HypothesisTest
from likelier.inference.reference import Reference
from likelier.inference.search import Start
from likelier.likelihood.protocol import ONLY_PROBLEM, Likelihood
from likelier.records import dataclass

_TRIAL_ROWS = 500
"""In the data set that shows whether an estimate lies at an edge of the support."""

_ROUNDING = 1e-13
"""Of an equation, as a share of the size of its terms."""


@dataclass(frozen=True)
class Study:
    design: Likelihood
    """One copy of the design."""
    truth: Floats
    equations: list[Equation]
    side: float
    alpha: float
    pooled: int = 1
    """How many copies the expected log-likelihood is of. One may be too few rows to keep a
    fit from a spike, and with rare events its differences are below the solver's tolerance."""

    @cached_property
    def _test(self) -> HypothesisTest:
        """The test on data that are exactly as expected. Its statistic is the noncentrality."""
        truth = Start(self.truth[None], ONLY_PROBLEM)
        design = self.design.replicated(self.pooled) if self.pooled > 1 else self.design
        solution = solve(design.expected(self.truth), truth).solution
        test = HypothesisTest(solution, self.equations)
        if not len(solution.problems) or math.isnan(test.deviance[0]):
            raise FitError(
                "No maximum of the expected likelihood could be verified for this design."
            )
        return test

    @cached_property
    def _test_at_edge(self) -> HypothesisTest | None:
        """The test on one simulated data set, if an estimate there is at an edge of the support.

        Expected data cannot show that, since their outermost values have almost no weight.
        """
        model = self._test.solution.likelihood.model
        if model is None or not model.support_slacks:
            return None
        design = self.design.replicated(math.ceil(_TRIAL_ROWS / self.design.nobs[0]))
        data = design.simulate(self.truth, 0, 1, np.random.default_rng(0))
        solution = solve(data, Start(self.truth[None], ONLY_PROBLEM)).solution
        if len(solution.problems) and data.structure.binding(solution.maximum, ONLY_PROBLEM)[0][0]:
            return HypothesisTest(solution, self.equations)
        return None

    @cached_property
    def reference(self) -> Reference:
        test = self._test_at_edge or self._test
        if test.df(0) < 1:
            raise ModelError("This design cannot test the hypothesis: it is not identified.")
        if (found := test.reference(0)) is None:
            raise ModelError("No chi-square distribution holds for this test, so it has no cutoff.")
        return found

    @property
    def df(self) -> int:
        return self.reference.weights[-1][0]

    @property
    def noncentrality(self) -> float:
        """For one copy. If the truth meets the null it is 0, whatever error the expectation has."""
        gaps = [held.level(self.truth[None]) - held.target for held in self._test.held]
        slopes = [held.quantity(self.truth[None], held.items, 1)[1] for held in self._test.held]
        rounding = _ROUNDING * (np.abs(np.vstack(slopes)) @ np.abs(self.truth))
        if (np.abs(np.ravel(gaps)) <= rounding).all():
            return 0.0
        return float(self._test.deviance[0]) / self.pooled

    @property
    def simulated_copies(self) -> float:
        """With latent variables, how many copies the expected log-likelihood is a mean of."""
        return float(self._test.solution.likelihood.nobs[0] / self.design.nobs[0])

    @property
    def can_succeed(self) -> bool:
        return self.noncentrality > 0 and self.side * self._test.direction[0] >= 0

    @property
    def is_regular(self) -> bool:
        """Whether the statistic is about noncentral chi-square."""
        one_edge = self.df == 1 or not self._test.on_boundary
        return bool(one_edge and not self._test_at_edge and math.isfinite(self.noncentrality))

    def approximate_power(self, n: float) -> float:
        from scipy.special import chdtri, chndtr, ndtr

        if not self.is_regular:
            raise ModelError(
                "The noncentral chi-square does not hold here. Use method='simulation'."
            )
        if self.side or self._test.on_boundary:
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
        null = [equation.held(1) for equation in self.equations]
        roots = simulated_roots(self.design.replicated(n), 0, self.truth, null, simulation).roots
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
