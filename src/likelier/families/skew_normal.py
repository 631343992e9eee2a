"""Azzalini's skew-normal family."""

import math

import numpy as np

from likelier.algebra import POSITIVE, REAL, Expr, fn
from likelier.arrays import Floats
from likelier.families.base import INF, Evaluator, Moments, Reduction, Starts
from likelier.families.real import LocationScale
from likelier.families.sample import Sample
from likelier.special.gamma import LOG_ROOT_TAU
from likelier.special.logspace import LOG_HALF, Tails
from likelier.special.owen import skew_normal_tails

_HALF_NORMAL_MEAN = math.sqrt(2 / math.pi)
_STEEPEST = 3e8
"""At this shape a row's share of the log-likelihood is within 2e-8 of the half-normal's. A narrower
edge would leave Newton's method no digits to work with."""


class SkewNormal(LocationScale):
    """The density of z is 2*phi(z)*Phi(shape*z): normal at 0, and half-normal at infinity."""

    forms = ({"loc": REAL, "scale": POSITIVE, "shape": REAL},)
    in_r = (
        "sn::dsn(xi = loc, omega = scale, alpha = shape); by default xi = 0, omega = 1, alpha = 0"
    )
    in_scipy = "skewnorm(a=shape, loc=loc, scale=scale)"

    def reductions(self) -> list[Reduction]:
        return [Reduction(self["shape"], 0)]

    def _delta(self) -> Expr:
        """The weight of the half-normal part: z = delta*|U| + sqrt(1 - delta^2)*V."""
        return fn.sin(fn.atan(self["shape"]))

    def _shape(self) -> Expr:
        shape = self["shape"]
        size = fn.sign(shape) * shape
        return fn.where((size > _STEEPEST) & (size < INF), fn.sign(shape) * _STEEPEST, shape)

    def logpdf(self, y: Expr) -> Expr:
        shape, z = self._shape(), self.z(y)
        # The half-normal keeps its edge, which is where the supremum of a likelihood puts a row.
        half = fn.where(fn.sign(shape) * z < 0, -INF, 0)
        tilt = fn.where((shape > -INF) & (shape < INF), fn.log_Phi(shape * z), half)
        return tilt - 0.5 * z**2 - (fn.log(self.scale) + (LOG_ROOT_TAU + LOG_HALF))

    def tails(self, y: Expr) -> Tails:
        return skew_normal_tails(self.z(y), self._shape())

    def moments(self) -> Moments:
        shift = _HALF_NORMAL_MEAN * self._delta()
        return self.loc + self.scale * shift, self.scale**2 * (1 - shift**2)

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        shape = value(self["shape"])
        folded, plain = np.abs(rng.normal(size=shape.size)), rng.normal(size=shape.size)
        z = value(self._delta()) * folded + plain / np.hypot(1, shape)
        return value(self.loc) + value(self.scale) * z

    def start(self, sample: Sample) -> Starts:
        """By moments. A shape of 0 is stationary whatever the data, so no start is near it."""
        y, mean, spread = sample.y, sample.mean(sample.y), sample.spread(sample.y)
        skewness = sample.mean(((y - mean) / spread) ** 3)
        ratio = np.cbrt(np.abs(skewness) / (2 - math.pi / 2))
        delta = np.clip(ratio / np.hypot(1, ratio) / _HALF_NORMAL_MEAN, 0.6, 0.98)
        guess = np.where(skewness < 0, -1, 1) * delta / np.sqrt(1 - delta**2)
        # Each half-normal is a peak of its own, which a climb from a moderate shape can miss.
        guess = guess * sample.pick(1, -1, 50, -50, 5, -5)
        shape = sample.given(self["shape"], guess)
        shift = _HALF_NORMAL_MEAN * np.sin(np.arctan(shape))
        scale = spread / np.sqrt(1 - shift**2)
        if (loc := sample.known(self.loc)) is not None:
            side = np.where(sample.mean(y - loc) < 0, -1, 1)
            return {"scale": sample.spread(y, loc), "shape": side * np.abs(guess)}
        # Under a large shape, a row on the short side of `loc` is all but impossible.
        width, side = sample.given(self.scale, scale), np.where(shape < 0, -1, 1)
        reach = sample.min(side * y) + width * np.where(np.isinf(shape), -0.01, 2 / np.abs(shape))
        loc = side * np.minimum(side * (mean - width * shift), reach)
        return {"loc": loc, "scale": sample.spread(y, loc), "shape": guess}

    def rowwise(self, sample: Sample) -> Starts:
        return {"loc": sample.y + (self.start(sample).get("loc", 0) - sample.mean(sample.y))}
