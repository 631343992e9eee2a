"""Amounts that are positive or exactly 0, such as rainfall, biomass and claims."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from likelier.algebra import POSITIVE, Expr, Range, fn
from likelier.arrays import Floats
from likelier.errors import ModelError
from likelier.families.base import INF, Caution, Evaluator, Family, Moments, Starts, is_open
from likelier.families.limits import greater
from likelier.families.sample import Sample
from likelier.special.jets import held
from likelier.special.logspace import (
    Tails,
    choose_tails,
    from_smaller_tail,
    log_difference,
    log_mix,
)
from likelier.special.poisson_gamma import PoissonGamma

_COUNTLESS = 1e18
"""NumPy draws no Poisson count of a larger mean, and it would equal its mean to nine digits."""
_NO_AMOUNTS = 1e-6
_DISTINCT = 0.25
"""Below this variance in the number of amounts, given their sum, the density has ripples of 1%."""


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
    in_r = (
        "tweedie::dtweedie(xi = power, mu = mean, phi = dispersion) or "
        "tweedie::dtweedie(mu = mean, phi = dispersion, power)"
    )

    def __init__(self, arguments: Mapping[str, Expr], parts: Sequence[Family] = ()) -> None:
        super().__init__(arguments, parts)
        if self["power"].equals(1):
            raise ModelError("A Tweedie's power must be above 1. For counts, use Poisson.")

    @property
    def _amounts(self) -> _Amounts:
        return _Amounts(self.arguments)

    def cautions(self) -> list[Caution]:
        law = self._amounts.law
        if not (self["power"].is_estimated and self["dispersion"].is_estimated):
            return []
        wording = (
            "The Tweedie power is so near 1 that the density is a comb, with a tooth at each "
            "multiple of one amount. The likelihood then has many narrow peaks. Unless the data "
            "do come in such multiples, this one is an accident, and the power and dispersion mean "
            "little. Fix the power or bound it away from 1. With no zeros, try Gamma."
        )
        is_comb = greater(law.events, fn.ONE + 1) * (1 - law.q) < _DISTINCT
        return [Caution(is_comb & (law.events > _NO_AMOUNTS), wording)]

    def logpdf(self, y: Expr) -> Expr:
        return fn.where(y > 0, self._amounts.logpdf(y), -self._amounts.law.events)

    def tails(self, y: Expr) -> Tails:
        law, (between, upper) = self._amounts.law, self._amounts.log_tails(y)
        some = from_smaller_tail(log_mix([1, 1], [-law.events, between]), upper)
        return choose_tails((y > 0) & (law.mean > 0), some, (-law.events, law.log_positive))

    def log_between(self, low: Expr, high: Expr) -> Expr:
        if is_open(low) or is_open(high):
            return super().log_between(low, high)
        at_zero = fn.where((low < 0) & (high >= 0), -self._amounts.law.events, -INF)
        return log_mix([1, 1], [at_zero, self._amounts.log_between(low, high)])

    def bracket(self, log_odds: Expr) -> tuple[Expr, Expr]:
        """Above by Cantelli's inequality. Below by that, and by the lower tail of a single amount,
        which is under (2*y/scale)^shape. Within the atom, there is nothing to search.
        """
        law, (mean, variance) = self._amounts.law, self.moments()
        sd, odds = 2 * fn.sqrt(variance), fn.exp(0.5 * log_odds)
        log_share = log_difference(fn.log_expit(log_odds), -law.events) - law.log_positive
        scale = variance / mean * (1 - law.q)
        low = greater(mean - sd / odds, 0.25 * scale * fn.exp(log_share * (1 - law.q) / law.q))
        some = log_share > -INF
        return held(fn.where(some & (low > 0), low, 0)), held(fn.where(some, mean + sd * odds, 0))

    def moments(self) -> Moments:
        return self["mean"], self["dispersion"] * self["mean"] ** self["power"]

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        mean, count = value(self["mean"]), value(self._amounts.law.events)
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
        if sample.variant:
            guess = np.array([sample.pick(1.5, 1.1, 1.9, 1.3)])
        power = sample.given(self["power"], guess)
        return {"mean": pooled, "dispersion": relative * pooled ** (2 - power), "power": guess}

    def rowwise(self, sample: Sample) -> Starts:
        return {"mean": sample.y + 0.1 * sample.mean(sample.y)}
