"""Amounts that are positive or exactly 0, such as rainfall, biomass and claims."""

import math

import numpy as np

from likelier.algebra import POSITIVE, Expr, Range, fn
from likelier.arrays import Floats
from likelier.families.base import INF, Evaluator, Family, Moments, Starts, is_open
from likelier.families.sample import Sample
from likelier.special.logspace import Tails, choose_tails, from_smaller_tail, log_mix
from likelier.special.poisson_gamma import PoissonGamma

_COUNTLESS = 1e18
"""NumPy draws no Poisson count of a larger mean, and it would equal its mean to nine digits."""


class _Amounts(Family):
    """The part above 0, whose mass is less than 1. Beside the atom, its digits would be lost."""

    forms = ({"mean": POSITIVE, "dispersion": POSITIVE, "power": Range(1, 2)},)
    responses = POSITIVE

    @property
    def law(self) -> PoissonGamma:
        return PoissonGamma(self["mean"], self["dispersion"], 2 - self["power"])

    def logpdf(self, y: Expr) -> Expr:
        return fn.where((self["mean"] > 0) & (self["power"] > 1), self.law.log_density(y), -INF)

    def log_tails(self, y: Expr) -> Tails:
        whole = self.law.log_positive
        ends = choose_tails(y > 0, (whole, -INF), (-INF, whole))
        return choose_tails((y > 0) & (y < INF) & (self["mean"] > 0), self.law.log_masses(y), ends)


class Tweedie(Family):
    """A Poisson number of gamma amounts, with variance dispersion*mean^power.

    A power of 2 gives the gamma. At 1 the amounts are all equal, and there is no density.
    """

    kind = "Positive"
    forms = _Amounts.forms
    responses = POSITIVE
    includes_ends = True
    atom_at_zero = True
    cost = 10
    in_r = "tweedie::dtweedie(mu = mean, phi = dispersion, power = power)"

    @property
    def _amounts(self) -> _Amounts:
        return _Amounts(self.arguments)

    def logpdf(self, y: Expr) -> Expr:
        return fn.where(y > 0, self._amounts.logpdf(y), -self._amounts.law.count)

    def tails(self, y: Expr) -> Tails:
        law, (between, upper) = self._amounts.law, self._amounts.log_tails(y)
        some = from_smaller_tail(log_mix([1, 1], [-law.count, between]), upper)
        return choose_tails((y > 0) & (law.mean > 0), some, (-law.count, law.log_positive))

    def log_between(self, low: Expr, high: Expr) -> Expr:
        if is_open(low) or is_open(high):
            return super().log_between(low, high)
        at_zero = fn.where((low < 0) & (high >= 0), -self._amounts.law.count, -INF)
        return log_mix([1, 1], [at_zero, self._amounts.log_between(low, high)])

    def moments(self) -> Moments:
        return self["mean"], self["dispersion"] * self["mean"] ** self["power"]

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        mean, count = value(self["mean"]), value(self._amounts.law.count)
        shape = value(
            self["mean"] ** self._amounts.law.q / (self["dispersion"] * (self["power"] - 1))
        )
        usual = count < _COUNTLESS
        drawn = np.where(usual, rng.poisson(np.where(usual, count, 0)), 1)
        total = rng.gamma(np.where(drawn > 0, shape * drawn / np.where(usual, count, 1), 1))
        return np.where(drawn > 0, np.maximum(mean * (total / shape), math.ulp(0)), 0.0)

    def start(self, sample: Sample) -> Starts:
        """The power that gives the share of zeros, and the dispersion that gives the variance."""
        y, pooled = sample.y, sample.mean(sample.y)
        pooled = np.where(pooled > 0, pooled, 1 / (sample.count + 1))
        mean = sample.given(self["mean"], pooled)
        relative = (sample.spread(y, mean) / pooled) ** 2
        zeros = (sample.mean(y == 0) * sample.count + 0.5) / (sample.count + 1)
        guess = np.clip(2 + 1 / (relative * np.log(zeros)), 1.2, 1.8)
        guess = (
            guess if sample.variant == 0 else np.full_like(guess, sample.pick(1.5, 1.1, 1.9, 1.3))
        )
        power = sample.given(self["power"], guess)
        return {"mean": pooled, "dispersion": relative * pooled ** (2 - power), "power": guess}

    def rowwise(self, sample: Sample) -> Starts:
        return {"mean": sample.y + 0.1 * sample.mean(sample.y)}
