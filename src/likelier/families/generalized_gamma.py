"""The generalised gamma family, in Prentice's form."""

import math

import numpy as np

from likelier.algebra import POSITIVE, REAL, Expr, fn
from likelier.arrays import Floats
from likelier.families.base import INF, Evaluator, Family, Moments, Reduction, Starts
from likelier.families.sample import Sample
from likelier.special.log_gamma_law import (
    log_gamma_law_cumulants,
    log_gamma_law_density,
    log_gamma_law_tails,
)
from likelier.special.logspace import Tails

_AS_GOOD_AS_NORMAL = 1e-8
"""Below this shape, a gamma draw is too near its mean to keep half of the digits of its score."""

_STEEPEST = 2e4
"""At this shape the law is within 5e-8 of its limit, in mean log-density. Its edge narrows as the
shape squared, and a narrower one would leave Newton's method no digits to work with."""


class GeneralizedGamma(Family):
    """log(y) is loclog + scalelog*log(shape^2*G)/shape, where G is gamma with shape 1/shape^2.

    A shape of 0 gives the log-normal, 1 the Weibull and `scalelog` the gamma. As the shape runs to
    either infinity and `scalelog` to 0, it tends to a power law that ends or begins at exp(loclog).
    """

    kind = "Positive"
    forms = ({"loclog": REAL, "scalelog": POSITIVE, "shape": REAL},)
    responses = POSITIVE
    in_r = (
        "flexsurv::dgengamma(mu = loclog, sigma = scalelog, Q = shape); "
        "by default mu = 0, sigma = 1"
    )
    in_scipy = (
        "gengamma(a=shape**-2, c=shape/scalelog, scale=exp(loclog)*(shape**2)**(scalelog/shape))"
    )

    def reductions(self) -> list[Reduction]:
        return [Reduction(self["shape"], value) for value in (0, 1)]

    def _standardised(self, y: Expr) -> tuple[Expr, Expr, Expr]:
        """The score of y, the shape and the scale. A steeper shape is traded for a larger scale."""
        shape, scale = self["shape"], self["scalelog"]
        is_steep = shape * shape > _STEEPEST**2
        kept = fn.where(is_steep, fn.sign(shape) * _STEEPEST, shape)
        scale = fn.where(is_steep, scale * (shape / kept), scale)
        return (fn.log(y) - self["loclog"]) * (1 / scale), kept, scale

    def logpdf(self, y: Expr) -> Expr:
        w, shape, scale = self._standardised(y)
        return log_gamma_law_density(w, shape) - fn.log(y) - fn.log(scale)

    def tails(self, y: Expr) -> Tails:
        return log_gamma_law_tails(*self._standardised(y)[:2])

    def moments(self) -> Moments:
        scale, shape = self["scalelog"], self["shape"]
        first, second = (log_gamma_law_cumulants(k * scale, shape) for k in (1, 2))
        mean = fn.exp(self["loclog"] + first)
        variance = mean**2 * fn.expm1(second - 2 * first)
        return fn.where(scale * shape > -1, mean, INF), fn.where(
            scale * shape > -0.5, variance, INF
        )

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        shape = value(self["shape"])
        normal = np.abs(shape) < _AS_GOOD_AS_NORMAL
        q = np.where(normal, 1, shape)
        # A gamma variable of small shape underflows, so its log is built from a larger one.
        w = np.log(rng.gamma(q**-2 + 1) * q**2) / q - q * rng.exponential(size=q.size)
        w = np.where(normal, rng.normal(size=q.size), w)
        return np.maximum(np.exp(value(self["loclog"]) + value(self["scalelog"]) * w), math.ulp(0))

    def start(self, sample: Sample) -> Starts:
        """The shape from the skewness of the logs, and the best location for it."""
        logs = np.log(sample.y)
        centre, spread = sample.mean(logs), sample.spread(logs, flat=0.1)
        skewness = sample.mean(((logs - centre) / spread) ** 3)
        # Each limit is a peak of its own, which a climb from a moderate shape can miss.
        guess = (
            np.clip(-skewness, -2, 2)
            if sample.variant == 0
            else np.array([sample.pick(0, 5, -5, 1, 20, -20, -1)])
        )
        shape = sample.given(self["shape"], guess)
        spread = sample.spread(logs, sample.given(self["loclog"], centre), flat=0.1)
        scale = spread / np.sqrt(1 + shape**2 * (0.5 + shape**2) / (1 + shape**2))
        power = shape / sample.given(self["scalelog"], scale)
        top = sample.max(power * (logs - centre))
        level = np.log(sample.mean(np.exp(np.minimum(power * (logs - centre) - top, 0)))) + top
        loc = centre + np.where(np.abs(shape) > _AS_GOOD_AS_NORMAL, level / power, 0)
        return {"loclog": loc, "scalelog": scale, "shape": guess}

    def rowwise(self, sample: Sample) -> Starts:
        logs = np.log(sample.y)
        return {"loclog": logs + (self.start(sample)["loclog"] - sample.mean(logs))}
