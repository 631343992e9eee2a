"""Lifetimes whose hazard grows exponentially."""

import math
from typing import ClassVar

import numpy as np

from likelier.algebra import POSITIVE, Expr, fn
from likelier.arrays import Floats
from likelier.families.base import INF, Starts
from likelier.families.hazards import KnownHazard
from likelier.families.sample import Sample
from likelier.special.logspace import Tails
from likelier.special.series import expm1_over, log1p_over


class Gompertz(KnownHazard):
    """The hazard is rate*exp(shape*y). A shape of 0 gives the exponential.

    A negative shape would leave some lifetimes infinite, with no mean and no way to simulate them.
    """

    kind = "Positive"
    forms = ({"shape": POSITIVE, "rate": POSITIVE},)
    responses = POSITIVE
    includes_ends = True
    single_peak: ClassVar = {"rate": ("log",)}
    in_r = "flexsurv::dgompertz(shape, rate); by default rate = 1"
    in_scipy = "gompertz(c=rate/shape, scale=1/shape)"

    def log_rate(self, y: Expr) -> Expr:
        return fn.log(self["rate"]) + self["shape"] * y

    def cumulative_hazard(self, start: Expr, end: Expr) -> tuple[Expr, Expr]:
        """The hazard at the end, and a discounted time."""
        return self.log_rate(end), expm1_over(-self["shape"], end - start)

    def time_of(self, start: Expr, total: Expr) -> Expr:
        return start + log1p_over(self["shape"], total * fn.exp(-self.log_rate(start)))

    def logpdf(self, y: Expr) -> Expr:
        return self.logpdf_between(y, fn.ZERO, INF)

    def tails(self, y: Expr) -> Tails:
        return self.tails_between(y, fn.ZERO, INF)

    def inverse(self, p: Expr) -> Expr:
        return self.time_of(fn.ZERO, -fn.log1m(p))

    def _shape(self, sample: Sample) -> Floats:
        """From the spread, which is the mean at a shape of 0 and tends to that of a Gumbel."""
        mean, spread = sample.mean(sample.y), sample.spread(sample.y)
        share = np.maximum(1 - spread / mean, 0.1)
        # A steeper start would need a rate beyond the range of the search.
        return np.minimum(share * math.pi / math.sqrt(6) / spread, 100 / sample.max(sample.y))

    def start(self, sample: Sample) -> Starts:
        guess = self._shape(sample)
        shape = sample.given(self["shape"], guess)
        exposure = np.where(shape > 0, np.expm1(shape * sample.y) / shape, sample.y)
        return {"shape": guess, "rate": 1 / sample.mean(exposure)}

    def rowwise(self, sample: Sample) -> Starts:
        shape = sample.given(self["shape"], self._shape(sample))
        y = np.where(sample.y > 0, sample.y, 0.1 * sample.mean(sample.y))
        return {"rate": np.where(shape > 0, shape / np.expm1(shape * y), 1 / y)}
