"""Families of counts."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np

from likelier.algebra import POSITIVE, UNIT, Expr, fn
from likelier.arrays import Floats
from likelier.families.base import Evaluator, Family, Moments, Rule, Starts
from likelier.families.sample import Sample
from likelier.special import saddle, urn
from likelier.special.incomplete import beta_tails, binomial_offset, gamma_tails
from likelier.special.logspace import Tails, choose_tails
from likelier.special.series import log_ratio

_PROBABILITY_LINKS = ("identity", "log", "logit", "probit", "cloglog")


def _poisson_draws(rng: np.random.Generator, mean: Floats) -> Floats:
    """NumPy refuses means past the 64-bit integers, where a normal is as good."""
    usual = mean < 1e18
    counts = rng.poisson(np.where(usual, mean, 0)).astype(float)
    if usual.all():
        return counts
    return np.where(usual, counts, mean * (1 + rng.normal(size=mean.size) / np.sqrt(mean + 1)))


class _Count(Family):
    kind = "Counts"
    discrete = True
    responses = POSITIVE

    def _tails_from(self, y: Expr, waiting: Tails) -> Tails:
        """Y <= y when the wait for event y + 1 is long. At 0, one mass is cheaper."""
        at_zero = self.logpdf(fn.ZERO)
        return choose_tails(fn.equal(y, 0), (at_zero, fn.log1mexp(at_zero)), waiting[::-1])

    def _mean_count(self, sample: Sample) -> Floats:
        return np.maximum(sample.mean(sample.y), 0.5 / (sample.count + 1))


class _Trials(_Count):
    """Successes in n trials."""

    data_arguments: ClassVar[tuple[str, ...]] = ("n",)

    @property
    def n(self) -> Expr:
        return self["n"]

    def support(self) -> tuple[Expr, Expr]:
        return fn.ZERO, self.n

    def _trials(self, sample: Sample) -> Floats:
        return np.maximum(sample.given(self.n, sample.max(sample.y)), sample.y)

    def start(self, sample: Sample) -> Starts:
        successes, trials = sample.mean(sample.y), sample.mean(self._trials(sample))
        return {"p": (successes + 0.5 / sample.count) / (trials + 1 / sample.count)}

    def rowwise(self, sample: Sample) -> Starts:
        return {"p": (sample.y + 0.5) / (self._trials(sample) + 1)}


class Binomial(_Trials):
    forms = ({"n": POSITIVE, "p": UNIT},)
    single_peak: ClassVar = {"p": _PROBABILITY_LINKS}
    normal_when_large = True
    in_r = "dbinom(size = n, prob = p)"
    in_scipy = "binom(n, p)"

    def logpdf(self, y: Expr) -> Expr:
        return saddle.log_binomial(y, self.n, self["p"])

    def tails(self, y: Expr) -> Tails:
        w = binomial_offset(y, self.n, self["p"])
        return self._tails_from(y, beta_tails(y + 1, self.n - y, w))

    def moments(self) -> Moments:
        return self.n * self["p"], self.n * self["p"] * (1 - self["p"])

    def saturated(self, y: Expr) -> Family:
        return type(self)(self.arguments | {"p": fn.where(self.n > 0, y / self.n, 0)})

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        return rng.binomial(value(self.n).astype(np.int64), value(self["p"])).astype(float)


class Bernoulli(_Trials):
    forms = ({"p": UNIT},)
    data_arguments = ()
    single_peak: ClassVar = {"p": _PROBABILITY_LINKS}
    normal_when_large = True
    in_r = "dbinom(size = 1, prob = p)"
    in_scipy = "bernoulli(p)"

    @property
    def n(self) -> Expr:
        return fn.ONE

    def rules(self, y: Expr) -> list[Rule]:
        return [Rule(fn.equal(y, 0) | fn.equal(y, 1), "0 or 1")]

    def logpdf(self, y: Expr) -> Expr:
        return fn.where(y > 0, fn.log(self["p"]), fn.log1m(self["p"]))

    def tails(self, y: Expr) -> Tails:
        return fn.log1m(self["p"]), fn.log(self["p"])

    def moments(self) -> Moments:
        return self["p"], self["p"] * (1 - self["p"])

    def saturated(self, y: Expr) -> Family:
        return type(self)(self.arguments | {"p": y})

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        p = value(self["p"])
        return (rng.random(p.size) < p).astype(float)


class BetaBinomial(_Trials):
    """A binomial whose probability is drawn from Beta(a, b) = Beta(p*theta, (1 - p)*theta)."""

    forms = (
        {"n": POSITIVE, "p": UNIT, "theta": POSITIVE},
        {"n": POSITIVE, "a": POSITIVE, "b": POSITIVE},
    )
    single_peak: ClassVar = {"p": ("identity",)}
    in_r = (
        "emdbook::dbetabinom(prob = p, size = n, theta) or "
        "emdbook::dbetabinom(size = n, shape1 = a, shape2 = b)"
    )
    in_scipy = "betabinom(n, a=p*theta, b=(1 - p)*theta)"

    @property
    def vanishing_dispersion(self) -> str:  # type: ignore[override]
        return "theta" if "p" in self.arguments else "a"

    @property
    def p(self) -> Expr:
        return (
            self["p"] if "p" in self.arguments else fn.expit(fn.log(self["a"]) - fn.log(self["b"]))
        )

    @property
    def theta(self) -> Expr:
        return self["theta"] if "p" in self.arguments else self["a"] + self["b"]

    def logpdf(self, y: Expr) -> Expr:
        return saddle.log_beta_binomial(y, self.n, self.p, self.theta)

    def tails(self, y: Expr) -> Tails:
        return urn.beta_binomial_tails(y, self.n, self.p, self.theta)

    def moments(self) -> Moments:
        n, p = self.n, self.p
        return n * p, n * p * (1 - p) * (1 + (n - 1) / (1 + self.theta))

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        p, theta = value(self.p), value(self.theta)
        varies = (p > 0) & (p < 1) & (theta > 1e-100) & (theta < 1e100)
        total = np.where(varies, theta, 1)
        chance = rng.beta(np.where(varies, p * total, 1), np.where(varies, (1 - p) * total, 1))
        limit = np.where(theta < 1, rng.random(p.size) < p, p)
        chance = np.where(varies, chance, limit)
        return rng.binomial(value(self.n).astype(np.int64), chance).astype(float)

    def start(self, sample: Sample) -> Starts:
        n, pooled = self._trials(sample), super().start(sample)["p"]
        p = sample.given(self.p, pooled)
        extra = sample.mean((sample.y - n * p) ** 2 - n * p * (1 - p))
        correlation = extra / sample.mean(n * (n - 1) * p * (1 - p))
        least = 0.1 / (1 + sample.mean(n))
        theta = 1 / np.clip(np.nan_to_num(correlation), least, 0.9) - 1
        theta = theta * sample.pick(1, 0.1, 10)
        return {"p": pooled, "theta": theta, "a": pooled * theta, "b": (1 - pooled) * theta}


class Poisson(_Count):
    forms = ({"mean": POSITIVE},)
    single_peak: ClassVar = {"mean": ("identity", "log")}
    normal_when_large = True
    in_r = "dpois(lambda = mean)"
    in_scipy = "poisson(mu=mean)"

    def logpdf(self, y: Expr) -> Expr:
        return saddle.log_poisson(y, self["mean"])

    def tails(self, y: Expr) -> Tails:
        return self._tails_from(y, gamma_tails(y + 1, log_ratio(self["mean"], y + 1)))

    def moments(self) -> Moments:
        return self["mean"], self["mean"]

    def saturated(self, y: Expr) -> Family:
        return type(self)(self.arguments | {"mean": y})

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        return _poisson_draws(rng, value(self["mean"]))

    def start(self, sample: Sample) -> Starts:
        return {"mean": self._mean_count(sample)}


class NegativeBinomial(_Count):
    """Counts with variance mean + mean^2/size. An infinite size gives the Poisson.

    They are the failures before success number `size`, in trials that succeed with probability p.
    """

    forms = ({"mean": POSITIVE, "size": POSITIVE}, {"size": POSITIVE, "p": UNIT})
    single_peak: ClassVar = {"mean": ("log",), "p": ("logit",)}
    vanishing_dispersion = "size"
    in_r = "dnbinom(size, prob = p) or dnbinom(size, mu = mean)"
    in_scipy = "nbinom(n=size, p=size/(size + mean))"

    @property
    def mean(self) -> Expr:
        if "mean" in self.arguments:
            return self["mean"]
        return self["size"] * fn.exp(-fn.logit(self["p"]))

    def logpdf(self, y: Expr) -> Expr:
        return saddle.log_negative_binomial(y, self.mean, self["size"])

    def tails(self, y: Expr) -> Tails:
        return self._tails_from(y, beta_tails(y + 1, self["size"], log_ratio(self.mean, y + 1)))

    def moments(self) -> Moments:
        return self.mean, self.mean * (1 + self.mean / self["size"])

    def saturated(self, y: Expr) -> Family:
        return type(self)({"mean": y, "size": self["size"]})

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        size = np.clip(value(self["size"]), 1e-300, 1e300)
        return _poisson_draws(rng, value(self.mean) * (rng.gamma(size) / size))

    def start(self, sample: Sample) -> Starts:
        pooled = self._mean_count(sample)
        mean = sample.given(self.mean, pooled)
        extra = sample.mean((sample.y - mean) ** 2 - mean)
        size = sample.mean(mean**2) / np.maximum(extra, 0.1 * pooled / (1 + 1 / pooled))
        size = size * sample.pick(1, 0.1, 10)
        p = 1 / (1 + pooled / sample.given(self["size"], size))
        return {"mean": pooled, "size": size, "p": p}

    def rowwise(self, sample: Sample) -> Starts:
        if "mean" in self.arguments:
            return super().rowwise(sample)
        size = sample.given(self["size"], self.start(sample)["size"])
        return {"p": size / (size + sample.y + 0.5)}


class Geometric(_Count):
    """The number of failures before the first success."""

    forms = ({"p": UNIT},)
    single_peak: ClassVar = {"p": _PROBABILITY_LINKS}
    in_r = "dgeom(prob = p)"
    in_scipy = "geom(p, loc=-1)"

    def logpdf(self, y: Expr) -> Expr:
        return fn.log(self["p"]) + fn.times(y, fn.log1m(self["p"]))

    def tails(self, y: Expr) -> Tails:
        p = self["p"]
        upper = (y + 1) * fn.log1m(p)
        return fn.where(upper > -1e-30, fn.log(p) + fn.log1p(y), fn.log1mexp(upper)), upper

    def moments(self) -> Moments:
        mean = (1 - self["p"]) / self["p"]
        return mean, mean / self["p"]

    def saturated(self, y: Expr) -> Family:
        return type(self)(self.arguments | {"p": 1 / (1 + y)})

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        scale = value(fn.where(self["p"] > 0, -1 / fn.log1m(self["p"]), math.inf))
        return np.floor(rng.exponential(size=scale.size) * scale)

    def start(self, sample: Sample) -> Starts:
        return {"p": 1 / (1 + self._mean_count(sample))}

    def rowwise(self, sample: Sample) -> Starts:
        return {"p": 1 / (1.5 + sample.y)}
