"""Families of positive values, such as lifetimes."""

from __future__ import annotations

import math
from typing import ClassVar

import numpy as np

from likelier.algebra import POSITIVE, REAL, Expr, fn
from likelier.arrays import Floats
from likelier.families import real
from likelier.families.base import INF, Evaluator, Family, Moments, Starts, is_open
from likelier.families.hazards import KnownHazard
from likelier.families.sample import Sample
from likelier.special.gamma import LOG_ROOT_TAU, log_gamma, log_gamma_bend, log_gamma_kernel
from likelier.special.incomplete import gamma_tails
from likelier.special.logspace import Tails, from_smaller_tail
from likelier.special.series import log_ratio, relative_excess


class _Positive(Family):
    kind = "Positive"
    responses = POSITIVE


class Exponential(_Positive):
    forms = ({"rate": POSITIVE}, {"mean": POSITIVE})
    includes_ends = True
    single_peak: ClassVar = {"rate": ("identity", "log"), "mean": ("log",)}
    in_r = "dexp(rate); by default rate = 1"
    in_scipy = "expon(scale=1/rate)"

    @property
    def rate(self) -> Expr:
        return self["rate"] if "rate" in self.arguments else 1 / self["mean"]

    def logpdf(self, y: Expr) -> Expr:
        return fn.log(self.rate) - y * self.rate

    def tails(self, y: Expr) -> Tails:
        return fn.log1mexp_exp(fn.log(y) + fn.log(self.rate)), -y * self.rate

    def inverse(self, p: Expr) -> Expr:
        return -fn.log1m(p) / self.rate

    def moments(self) -> Moments:
        mean = self.arguments.get("mean", 1 / self.rate)
        return mean, mean**2

    def start(self, sample: Sample) -> Starts:
        return {"mean": sample.mean(sample.y), "rate": 1 / sample.mean(sample.y)}

    def rowwise(self, sample: Sample) -> Starts:
        y = np.where(sample.y > 0, sample.y, 0.1 * sample.mean(sample.y))
        return {"mean": y, "rate": 1 / y}


class Gamma(_Positive):
    forms = tuple({"shape": POSITIVE, name: POSITIVE} for name in ("scale", "rate", "mean"))
    single_peak: ClassVar = {"scale": ("log",), "rate": ("identity", "log"), "mean": ("log",)}
    in_r = (
        "dgamma(shape, rate) or dgamma(shape, scale) or dchisq(df) with shape = df/2, scale = 2; "
        "by default rate = 1"
    )
    in_scipy = "gamma(a=shape, scale=scale)"

    def _mean_and_rate(self) -> tuple[Expr, Expr, Expr]:
        """The mean, the rate and the log of the rate, each straight from the arguments."""
        shape = self["shape"]
        if "mean" in self.arguments:
            return self["mean"], shape / self["mean"], fn.log(shape) - fn.log(self["mean"])
        if "rate" in self.arguments:
            return shape / self["rate"], self["rate"], fn.log(self["rate"])
        return shape * self["scale"], 1 / self["scale"], -fn.log(self["scale"])

    def logpdf(self, y: Expr) -> Expr:
        shape, (mean, rate, log_rate) = self["shape"], self._mean_and_rate()
        log_x, excess = fn.log(y) + log_rate, relative_excess(y, mean)
        return log_gamma_kernel(shape, fn.log(shape), y * rate, log_x, excess) - fn.log(y)

    def tails(self, y: Expr) -> Tails:
        shape, (mean, _, log_rate) = self["shape"], self._mean_and_rate()
        return gamma_tails(shape, log_ratio(y, mean, fn.log(y) + (log_rate - fn.log(shape))))

    def moments(self) -> Moments:
        mean, rate, _ = self._mean_and_rate()
        return mean, mean / rate

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        y = rng.gamma(value(self["shape"])) / value(self._mean_and_rate()[1])
        return np.maximum(y, math.ulp(0))

    def _shape(self, sample: Sample) -> Floats:
        """Minka's approximation to the estimate, or the moments where logs would cancel."""
        mean = sample.mean(sample.y)
        gap = -sample.mean(np.log(sample.y / mean))
        close = (3 - gap + np.sqrt((gap - 3) ** 2 + 24 * gap)) / (12 * gap)
        return np.where(gap > 1e-6, close, (mean / sample.spread(sample.y)) ** 2)

    def _by_form(self, mean: Floats, shape: Floats) -> Starts:
        return {"mean": mean, "scale": mean / shape, "rate": shape / mean}

    def start(self, sample: Sample) -> Starts:
        mean, shape = sample.mean(sample.y), self._shape(sample)
        if (
            "mean" not in self.arguments
            and (rate := sample.known(self._mean_and_rate()[1])) is not None
        ):
            shape = sample.mean(sample.y * rate)
        return {"shape": shape, **self._by_form(mean, sample.given(self["shape"], shape))}

    def rowwise(self, sample: Sample) -> Starts:
        return self._by_form(sample.y, sample.given(self["shape"], self._shape(sample)))


class _PowerLaw(_Positive):
    """A family in which t = shape*log(y/scale) has a fixed distribution."""

    forms = ({"shape": POSITIVE, "scale": POSITIVE},)
    single_peak: ClassVar = {"scale": ("log",)}

    def t(self, y: Expr) -> Expr:
        shape, scale = self["shape"], self["scale"]
        plain = fn.log(y) - fn.log(scale)
        # A large shape magnifies the rounding of the two logs.
        return shape * fn.same(fn.where(shape < 100, plain, log_ratio(y, scale)), plain)


class Weibull(_PowerLaw, KnownHazard):
    in_r = "dweibull(shape, scale); by default scale = 1"
    in_scipy = "weibull_min(c=shape, scale=scale)"

    def logpdf(self, y: Expr) -> Expr:
        return fn.log(self["shape"]) - fn.log(y) + (self.t(y) - fn.exp(self.t(y)))

    def tails(self, y: Expr) -> Tails:
        return fn.log1mexp_exp(self.t(y)), -fn.exp(self.t(y))

    def log_rate(self, y: Expr) -> Expr:
        return fn.log(self["shape"]) - fn.log(y) + self.t(y)

    def cumulative_hazard(self, start: Expr, end: Expr) -> tuple[Expr, Expr]:
        """The whole up to the end, and the share of it that comes after the start."""
        share = -fn.expm1(-self["shape"] * log_ratio(end, start))
        return self.t(end), fn.where(start > 0, share, 1)

    def time_of(self, start: Expr, total: Expr) -> Expr:
        return start * fn.exp(-fn.log_expit(self.t(start) - fn.log(total)) / self["shape"])

    def inverse(self, p: Expr) -> Expr:
        return self["scale"] * fn.exp(fn.log(-fn.log1m(p)) / self["shape"])

    def moments(self) -> Moments:
        x = 1 / self["shape"]
        mean = self["scale"] * fn.exp(log_gamma(1 + x))
        return mean, mean**2 * fn.expm1(x * x * (4 * log_gamma_bend(2 * x) - 2 * log_gamma_bend(x)))

    def start(self, sample: Sample) -> Starts:
        logs = np.log(sample.y)
        guess = math.pi / math.sqrt(6) / sample.spread(logs, flat=0.1)
        shape, top = sample.given(self["shape"], guess), sample.max(logs)
        # The best scale for that shape, under which no row is absurdly unlikely.
        level = np.log(sample.mean(np.exp(shape * np.minimum(logs - top, 0)))) / shape
        if (scale := sample.known(self["scale"])) is not None:
            guess = 1 / sample.spread(logs, np.log(scale), flat=0.1)
        return {"shape": guess, "scale": np.exp(top + level)}


class LogLogistic(_PowerLaw):
    in_r = "flexsurv::dllogis(shape, scale); by default shape = 1, scale = 1"
    in_scipy = "fisk(c=shape, scale=scale)"

    def logpdf(self, y: Expr) -> Expr:
        lower, upper = self.tails(y)
        return fn.log(self["shape"]) - fn.log(y) + (lower + upper)

    def tails(self, y: Expr) -> Tails:
        return fn.log_expit(self.t(y)), fn.log_expit(-self.t(y))

    def inverse(self, p: Expr) -> Expr:
        return self["scale"] * fn.exp(fn.logit(p) / self["shape"])

    def moments(self) -> Moments:
        def log_moment(x: Expr) -> Expr:
            """log(Gamma(1 + x)*Gamma(1 - x))."""
            return x * x * (log_gamma_bend(x) + log_gamma_bend(-x))

        x = 1 / self["shape"]
        mean = self["scale"] * fn.exp(log_moment(x))
        variance = mean**2 * fn.expm1(log_moment(2 * x) - 2 * log_moment(x))
        return fn.where(x < 1, mean, math.inf), fn.where(x < 0.5, variance, math.inf)

    def start(self, sample: Sample) -> Starts:
        logs = np.log(sample.y)
        centre = sample.mean(logs)
        spread = sample.spread(logs, sample.given(fn.log(self["scale"]), centre), flat=0.1)
        return {"shape": math.pi / math.sqrt(3) / spread, "scale": np.exp(centre)}


class LogNormal(_Positive):
    forms = ({"meanlog": REAL, "sdlog": POSITIVE},)
    single_peak: ClassVar = {"meanlog": ("identity",)}
    in_r = "dlnorm(meanlog, sdlog); by default meanlog = 0, sdlog = 1"
    in_scipy = "lognorm(s=sdlog, scale=exp(meanlog))"

    def z(self, y: Expr) -> Expr:
        return (fn.log(y) - self["meanlog"]) * (1 / self["sdlog"])

    def logpdf(self, y: Expr) -> Expr:
        return -0.5 * self.z(y) ** 2 - fn.log(y) - (fn.log(self["sdlog"]) + LOG_ROOT_TAU)

    def tails(self, y: Expr) -> Tails:
        return fn.log_Phi(self.z(y)), fn.log_Phi(-self.z(y))

    def logpdf_between(self, y: Expr, low: Expr, high: Expr) -> Expr:
        sd = self["sdlog"]
        below = fn.where(low > 0, fn.log(y / low) / sd, INF)
        above = INF if is_open(high) else fn.log(high / y) / sd
        plain = super().logpdf_between(y, low, high)
        return real.truncated_normal((self.z(low), self.z(high)), (below, above), sd * y, plain)

    def inverse(self, p: Expr) -> Expr:
        return fn.exp(self["meanlog"] + self["sdlog"] * real.normal_quantile(p))

    def moments(self) -> Moments:
        mean = fn.exp(self["meanlog"] + 0.5 * self["sdlog"] ** 2)
        return mean, mean**2 * fn.expm1(self["sdlog"] ** 2)

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        return rng.lognormal(value(self["meanlog"]), value(self["sdlog"]))

    def start(self, sample: Sample) -> Starts:
        logs = np.log(sample.y)
        centre = sample.mean(logs)
        spread = sample.spread(logs, sample.given(self["meanlog"], centre), flat=0.1)
        return {"meanlog": centre, "sdlog": spread}

    def rowwise(self, sample: Sample) -> Starts:
        return {"meanlog": np.log(sample.y)}


class InverseGaussian(_Positive):
    """The variance is mean^3/shape."""

    forms = ({"mean": POSITIVE, "shape": POSITIVE},)
    in_r = (
        "statmod::dinvgauss(mean, shape) or "
        "statmod::dinvgauss(mean, dispersion) with shape = 1/dispersion; "
        "by default mean = 1, dispersion = 1"
    )
    in_scipy = "invgauss(mu=mean/shape, scale=shape)"

    def logpdf(self, y: Expr) -> Expr:
        fall = 0.5 * self["shape"] * (relative_excess(y, self["mean"]) ** 2 / y)
        return (0.5 * fn.log(self["shape"]) - LOG_ROOT_TAU) - 1.5 * fn.log(y) - fall

    def tails(self, y: Expr) -> Tails:
        """Phi(a) + exp(2*shape/mean)*Phi(-b), in normal hazards so that nothing overflows."""
        half = fn.sqrt(self["shape"] / y)
        middle = half * (y / self["mean"])
        a, b = half * relative_excess(y, self["mean"]), middle + half
        lower = fn.log_Phi(a) + fn.log1p(fn.normal_hazard(a) / fn.normal_hazard(-b))
        # When a and b are close, integrate the slope of the log hazard by three-point Gauss.
        left, centre, right = (
            fn.normal_hazard_excess(node * half - middle) for node in (-(0.6**0.5), 0, 0.6**0.5)
        )
        drop = fn.where(
            half < 0.01 * (1 + middle),
            half * (5 * (left + right) + 8 * centre) / -9,
            fn.log(fn.normal_hazard(-a) / fn.normal_hazard(-b)),
        )
        return from_smaller_tail(lower, fn.log_Phi(-a) + fn.log1mexp(drop))

    def moments(self) -> Moments:
        return self["mean"], self["mean"] ** 3 / self["shape"]

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        """The method of Michael, Schucany and Haas, in a form that allows an infinite mean."""
        inverse_mean = value(1 / self["mean"])
        half = rng.normal(size=inverse_mean.size) ** 2 / (2 * value(self["shape"]))
        small = 1 / (inverse_mean + half + np.sqrt(half * (half + 2 * inverse_mean)))
        ratio = small * inverse_mean
        keep = rng.random(small.size) * (1 + ratio) <= 1
        return small / np.where(keep, 1, ratio**2)

    def start(self, sample: Sample) -> Starts:
        mean = sample.mean(sample.y)
        deviance = sample.mean((sample.y / sample.given(self["mean"], mean) - 1) ** 2 / sample.y)
        return {"mean": mean, "shape": np.where(deviance * mean > 1e-28, 1 / deviance, 100 * mean)}
