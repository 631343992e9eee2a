"""Symmetric families on the real line."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import numpy as np

from likelier.algebra import POSITIVE, REAL, Expr, Function, fn
from likelier.arrays import Floats
from likelier.families import numeric
from likelier.families.base import INF, Evaluator, Family, Moments, Starts, is_open
from likelier.families.sample import Sample
from likelier.special.gamma import LOG_ROOT_TAU, stirling
from likelier.special.incomplete import beta_tails
from likelier.special.logspace import LOG_HALF, Tails, choose_tails, from_one_tail
from likelier.special.series import compound


def _ndtri_exp(log_p: Any) -> Any:
    from scipy.special import ndtri_exp

    return ndtri_exp(log_p)


_probit_of_log: Function = Function(
    "probit_of_log", _ndtri_exp, lambda x: (1 / fn.normal_hazard(_probit_of_log(x)),)
)


def normal_quantile(p: Expr) -> Expr:
    if (score := fn.inside(p, fn.Phi)) is not None:
        return score
    return fn.where(p < 0.5, _probit_of_log(fn.log(p)), -_probit_of_log(fn.log1m(p)))


def truncated_normal(
    ends: tuple[Expr, Expr], gaps: tuple[Expr, Expr], unit: Expr, plain: Expr
) -> Expr:
    """The log-density of a normal between `ends`, at a point with these `gaps` to them.

    Both are in standard deviations, and `unit` is the length of one at the point.
    Far into a tail, where the law tends to an exponential, `plain` is a difference of huge logs.
    """

    def excess(z: Expr) -> Expr:
        """The hazard less z, by its asymptotic series."""
        s = 1 / (z * z)
        return (1 + s * (-2 + s * (10 - 74 * s))) / z

    def beyond(near: Expr, gap: Expr, width: Expr) -> Expr:
        middle = near + 0.5 * width
        kept = fn.where(width < math.inf, fn.log1mexp(-width * (middle + excess(middle))), 0)
        return fn.log((near + excess(near)) / unit) - gap * (near + 0.5 * gap) - kept

    width = gaps[0] + gaps[1] if not any(map(is_open, gaps)) else INF
    for near, gap in zip((ends[0], -ends[1]), gaps, strict=True):
        plain = plain if is_open(gap) else fn.where(near > 100, beyond(near, gap, width), plain)
    return plain


class LocationScale(Family):
    """A standard distribution, moved by `loc` and stretched by `scale`."""

    kind = "Real line"
    forms: ClassVar = ({"loc": REAL, "scale": POSITIVE},)

    @property
    def loc(self) -> Expr:
        return self["loc"]

    @property
    def scale(self) -> Expr:
        return self["scale"]

    def z(self, y: Expr) -> Expr:
        return (y - self.loc) * (1 / self.scale)

    def _robust_start(self, sample: Sample, p: float = 0.5) -> tuple[Floats, Floats]:
        """A quantile, and the median distance from the centre."""
        centre = sample.quantile(sample.y, p)
        about = sample.given(self.loc, centre)
        distance = sample.quantile(np.abs(sample.y - about), 0.5)
        return centre, np.where(distance > 0, distance, sample.spread(sample.y, about))

    def _heavy_tailed_start(self, sample: Sample) -> Starts:
        # Steps of the golden ratio spread any number of variants evenly over the data.
        loc, scale = self._robust_start(sample, (0.5 + 0.618034 * sample.variant) % 1)
        return {"loc": loc, "scale": scale * sample.pick(1, 0.3)}


class Normal(LocationScale):
    forms = ({"mean": REAL, "sd": POSITIVE},)
    single_peak: ClassVar = {"mean": ("identity",)}
    in_r = "dnorm(mean, sd); by default mean = 0, sd = 1"
    in_scipy = "norm(loc=mean, scale=sd)"

    @property
    def loc(self) -> Expr:
        return self["mean"]

    @property
    def scale(self) -> Expr:
        return self["sd"]

    def logpdf(self, y: Expr) -> Expr:
        return -0.5 * self.z(y) ** 2 - (fn.log(self.scale) + LOG_ROOT_TAU)

    def tails(self, y: Expr) -> Tails:
        return fn.log_Phi(self.z(y)), fn.log_Phi(-self.z(y))

    def logpdf_between(self, y: Expr, low: Expr, high: Expr) -> Expr:
        below = INF if is_open(low) else (y - low) / self.scale
        above = INF if is_open(high) else (high - y) / self.scale
        plain = super().logpdf_between(y, low, high)
        return truncated_normal((self.z(low), self.z(high)), (below, above), self.scale, plain)

    def inverse(self, p: Expr) -> Expr:
        return self.loc + self.scale * normal_quantile(p)

    def moments(self) -> Moments:
        return self.loc, self.scale**2

    def saturated(self, y: Expr) -> Family:
        return Normal(self.arguments | {"mean": y})

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        return rng.normal(value(self.loc), value(self.scale))

    def start(self, sample: Sample) -> Starts:
        mean = sample.mean(sample.y)
        return {"mean": mean, "sd": sample.spread(sample.y, sample.given(self.loc, mean))}


class StudentT(LocationScale):
    """Infinite degrees of freedom give the normal."""

    forms = ({"df": POSITIVE, "loc": REAL, "scale": POSITIVE},)
    in_r = (
        "extraDistr::dlst(df, mu = loc, sigma = scale) or dt(df) with loc = 0, scale = 1; "
        "by default mu = 0, sigma = 1"
    )
    in_scipy = "t(df, loc, scale)"

    def _log_peak(self) -> Expr:
        half = 0.5 * self["df"]
        return compound(0.5, half) + (stirling(half + 0.5) - stirling(half)) - (0.5 + LOG_ROOT_TAU)

    def logpdf(self, y: Expr) -> Expr:
        df, square = self["df"], self.z(y) ** 2
        fall = (0.5 + 0.5 / df) * compound(square, df)
        return (self._log_peak() - fn.log(self.scale)) - fall

    def tails(self, y: Expr) -> Tails:
        df, z = self["df"], self.z(y)
        beyond = beta_tails(0.5, 0.5 * df, 2 * fn.log(fn.where(z > 0, z, -z)))[1]
        # log|z| has no slope at the centre, where two terms of the Taylor series do.
        bend = z * z * (1 + 1 / df)
        gain = fn.exp(self._log_peak()) * z * (1 - bend / 6)
        central = fn.log(0.5 + gain), fn.log(0.5 - gain)
        return choose_tails(bend < 1e-8, central, from_one_tail(z > 0, beyond + LOG_HALF))

    def moments(self) -> Moments:
        df = self["df"]
        variance = fn.where(df > 2, self.scale**2 / (1 - 2 / df), math.inf)
        return fn.where(df > 1, self.loc, math.nan), fn.where(df > 1, variance, math.nan)

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        standard = rng.standard_t(np.minimum(value(self["df"]), 1e300))
        return value(self.loc) + value(self.scale) * standard

    def start(self, sample: Sample) -> Starts:
        found = self._heavy_tailed_start(sample)
        return {
            "df": sample.pick(5, 1, 30, 2, 10),
            "loc": found["loc"],
            "scale": 1.3 * found["scale"],
        }


class Cauchy(LocationScale):
    in_r = "dcauchy(location = loc, scale); by default location = 0, scale = 1"
    in_scipy = "cauchy(loc, scale)"

    def logpdf(self, y: Expr) -> Expr:
        return -fn.log1p(self.z(y) ** 2) - (fn.log(self.scale) + math.log(math.pi))

    def tails(self, y: Expr) -> Tails:
        z = self.z(y)
        size = fn.where(z > 0, z, -z)
        angle = fn.where(size > 1, fn.atan(1 / size), math.pi / 2 - fn.atan(size))
        return from_one_tail(z > 0, fn.log(angle / math.pi))

    def inverse(self, p: Expr) -> Expr:
        outer = fn.where(p < 0.5, -1 / fn.tan(math.pi * p), 1 / fn.tan(math.pi * (1 - p)))
        z = fn.where((p > 0.25) & (p < 0.75), fn.tan(math.pi * (p - 0.5)), outer)
        return self.loc + self.scale * z

    def moments(self) -> Moments:
        return fn.ZERO + math.nan, fn.ZERO + math.nan

    def start(self, sample: Sample) -> Starts:
        return self._heavy_tailed_start(sample)


class Logistic(LocationScale):
    single_peak: ClassVar = {"loc": ("identity",)}
    in_r = "dlogis(location = loc, scale); by default location = 0, scale = 1"
    in_scipy = "logistic(loc, scale)"

    def logpdf(self, y: Expr) -> Expr:
        lower, upper = self.tails(y)
        return lower + upper - fn.log(self.scale)

    def tails(self, y: Expr) -> Tails:
        return fn.log_expit(self.z(y)), fn.log_expit(-self.z(y))

    def inverse(self, p: Expr) -> Expr:
        return self.loc + self.scale * fn.logit(p)

    def moments(self) -> Moments:
        return self.loc, (math.pi * self.scale) ** 2 / 3

    def start(self, sample: Sample) -> Starts:
        mean = sample.mean(sample.y)
        spread = sample.spread(sample.y, sample.given(self.loc, mean))
        return {"loc": mean, "scale": spread * math.sqrt(3) / math.pi}


class Laplace(LocationScale):
    single_peak: ClassVar = {"loc": ("identity",)}
    in_r = "extraDistr::dlaplace(mu = loc, sigma = scale); by default mu = 0, sigma = 1"
    in_scipy = "laplace(loc, scale)"

    def logpdf(self, y: Expr) -> Expr:
        return -abs(self.z(y)) - (fn.log(self.scale) - LOG_HALF)

    def tails(self, y: Expr) -> Tails:
        z = self.z(y)
        return from_one_tail(z > 0, fn.where(z > 0, -z, z) + LOG_HALF)

    def log_between(self, low: Expr, high: Expr) -> Expr:
        if is_open(low) or is_open(high):
            return super().log_between(low, high)
        a, b = self.z(low), self.z(high)
        one_side = fn.where(a >= 0, -a, b) + fn.log1mexp((low - high) / self.scale)
        sides = fn.where((a < 0) & (b > 0), fn.log(-fn.expm1(a) - fn.expm1(-b)), one_side)
        return fn.where(low < high, sides + LOG_HALF, -INF)

    def inverse(self, p: Expr) -> Expr:
        z = fn.where(p < 0.5, fn.log(p) - LOG_HALF, LOG_HALF - fn.log1m(p))
        return self.loc + self.scale * z

    def moments(self) -> Moments:
        return self.loc, 2 * self.scale**2

    def moments_between(self, low: Expr, high: Expr) -> Moments:
        # Quadrature is slow to converge across the kink, so take each side alone.
        cut = fn.where(self.loc < low, low, fn.where(self.loc > high, high, self.loc))
        sides = [(low, cut), (cut, high)]
        return numeric.pooled_moments(
            [self.log_between(*side) for side in sides],
            [Family.moments_between(self, *side) for side in sides],
        )

    def start(self, sample: Sample) -> Starts:
        loc, distance = self._robust_start(sample)
        return {"loc": loc, "scale": distance / math.log(2)}
