"""Counts that may vary less than a Poisson's, or more."""

import numpy as np

from likelier.algebra import POSITIVE, Expr
from likelier.arrays import Floats
from likelier.families.base import Evaluator, Family, Moments, Starts
from likelier.families.sample import Sample
from likelier.special.conway_maxwell import ConwayMaxwell, conway_maxwell_draws
from likelier.special.logspace import Tails


class COMPoisson(Family):
    """Conway-Maxwell-Poisson: P(y) is proportional to rate^y/(y!)^nu, and its mean is `mean`.

    A nu of 0 gives the geometric and 1 the Poisson. At infinity, only the counts next to the mean
    are left.
    """

    kind = "Counts"
    forms = ({"mean": POSITIVE, "nu": POSITIVE},)
    responses = POSITIVE
    discrete = True
    cost = 20
    in_r = "mpcmp::dcomp(mu = mean, nu); by default nu = 1"

    @property
    def _law(self) -> ConwayMaxwell:
        return ConwayMaxwell(self["mean"], self["nu"])

    def logpdf(self, y: Expr) -> Expr:
        return self._law.log_mass(y)

    def tails(self, y: Expr) -> Tails:
        return self._law.log_tails(y)

    def moments(self) -> Moments:
        return self["mean"], self._law.variance

    def saturated(self, y: Expr) -> Family:
        return type(self)(self.arguments | {"mean": y})

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        return conway_maxwell_draws(rng, value(self["mean"]), value(self["nu"]))

    def start(self, sample: Sample) -> Starts:
        """The variance is about mean/nu."""
        pooled = np.maximum(sample.mean(sample.y), 0.5 / (sample.count + 1))
        spread = sample.mean((sample.y - sample.given(self["mean"], pooled)) ** 2)
        nu = (pooled + 0.1) / (np.minimum(spread, pooled * (1 + pooled)) + 0.1)
        return {"mean": pooled, "nu": nu * sample.pick(1, 0.2, 5)}
