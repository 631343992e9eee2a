"""Families for maxima and for excesses over a threshold."""

import math
from typing import ClassVar

import numpy as np

from likelier.algebra import POSITIVE, REAL, Expr, Range, fn
from likelier.arrays import Floats
from likelier.families.base import INF, Family, Moments, Reduction, Rule, Starts
from likelier.families.real import LocationScale
from likelier.families.sample import Sample
from likelier.special.gamma import log_gamma_bend
from likelier.special.logspace import Tails
from likelier.special.series import expm1_over, log1p_over

_SHAPE = Range(-1)
"""Below -1 the density is infinite at the upper end, and the likelihood has no maximum."""


def _gumbel_start(sample: Sample, family: LocationScale) -> tuple[Floats, Floats]:
    """The scale by moments, and the best location for it."""
    guess = sample.spread(sample.y) * math.sqrt(6) / math.pi
    scale, least = sample.given(family.scale, guess), sample.min(sample.y)
    loc = least - scale * np.log(sample.mean(np.exp(np.minimum(least - sample.y, 0) / scale)))
    known = sample.known(family.loc)
    return loc, guess if known is None else sample.spread(sample.y, known)


def _feasible_shape(sample: Sample, z: Floats) -> Floats:
    """This variant's shape, shrunk until every row is well inside the support."""
    shape = sample.pick(0.1, -0.2, 0.5, -0.6, 1.0)
    return shape / np.maximum(1, 1.25 * sample.max(-shape * z))


def _reduced(shape: Expr, z: Expr) -> Expr:
    """log(1 + shape*z)/shape, which is infinite at and beyond the moving end of the support."""
    return fn.where(shape * z <= -1, fn.where(shape > 0, -INF, INF), log1p_over(shape, z))


def _within_end(shape: Expr, z: Expr) -> Rule:
    # At a shape of -1 the density is positive at the upper end itself.
    holds = (shape * z > -1) | (fn.equal(shape * z, -1) & (shape < 0))
    return Rule(holds, "within the end point that the arguments set")


class Gumbel(LocationScale):
    """The distribution of maxima, skewed to the right."""

    single_peak: ClassVar = {"loc": ("identity",)}
    in_r = "evd::dgumbel(loc, scale); by default loc = 0, scale = 1"
    in_scipy = "gumbel_r(loc, scale)"

    def logpdf(self, y: Expr) -> Expr:
        return -fn.log(self.scale) - (self.z(y) + fn.exp(-self.z(y)))

    def tails(self, y: Expr) -> Tails:
        return -fn.exp(-self.z(y)), fn.log1mexp_exp(-self.z(y))

    def inverse(self, p: Expr) -> Expr:
        return self.loc - self.scale * fn.log(-fn.log(p))

    def moments(self) -> Moments:
        return self.loc + np.euler_gamma * self.scale, (math.pi * self.scale) ** 2 / 6

    def start(self, sample: Sample) -> Starts:
        loc, scale = _gumbel_start(sample, self)
        return {"loc": loc, "scale": scale}


class GEV(LocationScale):
    """Generalised extreme value: the Gumbel at a shape of 0, and heavy-tailed above."""

    forms = ({"loc": REAL, "scale": POSITIVE, "shape": _SHAPE},)
    in_r = "evd::dgev(loc, scale, shape); by default loc = 0, scale = 1, shape = 0"
    in_scipy = "genextreme(c=-shape, loc=loc, scale=scale)"
    edge_shape = "shape"

    def reductions(self) -> list[Reduction]:
        return [Reduction(self["shape"], value) for value in (0, _SHAPE.low)]

    def spikes_above(self, rows: Floats) -> list[tuple[Expr, Floats]]:
        # As the scale shrinks, a row at the mode gains its log, and each other loses 1/shape of it.
        return (
            [(self["shape"], rows - 1)] if self.loc.is_estimated and self.scale.is_estimated else []
        )

    def support(self) -> tuple[Expr, Expr]:
        shape = self["shape"]
        end = self.loc - self.scale / shape
        return fn.where(shape > 0, end, -INF), fn.where(shape < 0, end, INF)

    def rules(self, y: Expr) -> list[Rule]:
        return [_within_end(self["shape"], self.z(y))]

    def slacks(self, y: Expr) -> list[Expr]:
        return [1 + self["shape"] * self.z(y)]

    def logpdf(self, y: Expr) -> Expr:
        t = log1p_over(self["shape"], self.z(y))
        return -fn.log(self.scale) - (fn.times(1 + self["shape"], t) + fn.exp(-t))

    def tails(self, y: Expr) -> Tails:
        t = _reduced(self["shape"], self.z(y))
        return -fn.exp(-t), fn.log1mexp_exp(-t)

    def inverse(self, p: Expr) -> Expr:
        return self.loc + self.scale * expm1_over(self["shape"], -fn.log(-fn.log(p)))

    def moments(self) -> Moments:
        shape = self["shape"]
        bend = log_gamma_bend(-shape)
        slope = np.euler_gamma + shape * bend  # log Gamma(1 - shape)/shape
        mean = self.loc + self.scale * expm1_over(shape, slope)
        spread = expm1_over(shape**2, 4 * log_gamma_bend(-2 * shape) - 2 * bend)
        variance = (self.scale * fn.exp(shape * slope)) ** 2 * spread
        return fn.where(shape < 1, mean, INF), fn.where(shape < 0.5, variance, INF)

    def start(self, sample: Sample) -> Starts:
        y, (loc, scale) = sample.y, _gumbel_start(sample, self)
        centre, width = sample.given(self.loc, loc), sample.given(self.scale, scale)
        guess = _feasible_shape(sample, (y - centre) / width)
        shape = sample.given(self["shape"], guess)
        if sample.known(self.scale) is None:
            scale = np.maximum(scale, 1.25 * sample.max(shape * (centre - y)))
        else:
            limit = y + 0.8 * width / shape
            loc = np.minimum(loc, sample.min(np.where(shape > 0, limit, np.inf)))
            loc = np.maximum(loc, sample.max(np.where(shape < 0, limit, -np.inf)))
        return {"loc": loc, "scale": scale, "shape": guess}


class GPD(Family):
    """Generalised Pareto: the exponential at a shape of 0, and heavy-tailed above."""

    kind = "Positive"
    edge_shape = "shape"
    forms = ({"scale": POSITIVE, "shape": _SHAPE},)
    responses = POSITIVE
    includes_ends = True
    in_r = "evd::dgpd(loc = 0, scale, shape); by default loc = 0, scale = 1, shape = 0"
    in_scipy = "genpareto(c=shape, scale=scale)"

    def reductions(self) -> list[Reduction]:
        return [Reduction(self["shape"], value) for value in (0, _SHAPE.low)]

    def z(self, y: Expr) -> Expr:
        return y / self["scale"]

    def support(self) -> tuple[Expr, Expr]:
        return fn.ZERO, fn.where(self["shape"] < 0, -self["scale"] / self["shape"], INF)

    def rules(self, y: Expr) -> list[Rule]:
        return [
            *self.limit_rules(y, fn.ZERO, INF, closed=True),
            _within_end(self["shape"], self.z(y)),
        ]

    def slacks(self, y: Expr) -> list[Expr]:
        return [y, 1 + self["shape"] * self.z(y)]

    def logpdf(self, y: Expr) -> Expr:
        t = log1p_over(self["shape"], self.z(y))
        return -fn.log(self["scale"]) - fn.times(1 + self["shape"], t)

    def tails(self, y: Expr) -> Tails:
        upper = -_reduced(self["shape"], self.z(y))
        return fn.log1mexp(upper), upper

    def inverse(self, p: Expr) -> Expr:
        return self["scale"] * expm1_over(self["shape"], -fn.log1m(p))

    def moments(self) -> Moments:
        shape = self["shape"]
        mean = self["scale"] / (1 - shape)
        return fn.where(shape < 1, mean, INF), fn.where(shape < 0.5, mean**2 / (1 - 2 * shape), INF)

    def start(self, sample: Sample) -> Starts:
        mean, median = sample.mean(sample.y), sample.quantile(sample.y, 0.5)
        scale = np.where(median > 0, np.minimum(median / math.log(2), mean), mean)
        guess = _feasible_shape(
            sample, np.nan_to_num(sample.y / sample.given(self["scale"], scale))
        )
        needed = 1.25 * sample.max(-sample.given(self["shape"], guess) * sample.y)
        return {"scale": np.maximum(scale, needed), "shape": guess}

    def rowwise(self, sample: Sample) -> Starts:
        return {"scale": np.where(sample.y > 0, sample.y, 0.1 * sample.mean(sample.y))}
