"""Families on an interval or a circle."""

import math
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from likelier.algebra import ANGLE, POSITIVE, REAL, UNIT, Expr, fn
from likelier.arrays import Floats
from likelier.families import numeric
from likelier.families.base import INF, Evaluator, Family, Moments, Rule, Starts
from likelier.families.sample import Sample
from likelier.special import urn
from likelier.special.gamma import log_gamma_kernel
from likelier.special.incomplete import beta_tails
from likelier.special.logspace import (
    LOG_HALF,
    Tails,
    choose_tails,
    from_one_tail,
    from_smaller_tail,
    log_mix,
)
from likelier.special.series import log_ratio


def margin(sample: Sample) -> Floats:
    """A likely distance from the outermost row to an edge of the support."""
    reach = 2 * sample.spread(sample.y) / np.sqrt(sample.count + 1)
    return np.maximum(reach, 1e-13 * sample.max(np.abs(sample.y)))


class Beta(Family):
    """The precision is a + b."""

    kind = "Bounded"
    forms = ({"a": POSITIVE, "b": POSITIVE}, {"mean": UNIT, "precision": POSITIVE})
    responses = UNIT
    single_peak: ClassVar = {"a": ("identity",), "b": ("identity",)}
    in_r = "dbeta(shape1 = a, shape2 = b)"
    in_scipy = "beta(a, b)"

    def __init__(self, arguments: Mapping[str, Expr], parts: Sequence[Family] = ()) -> None:
        super().__init__(arguments, parts)
        if "a" in arguments:
            self.a, self.b = self["a"], self["b"]
            self.log_a, self.log_b = fn.log(self.a), fn.log(self.b)
            self.total = self.a + self.b
            self.p, self.q = 1 / (1 + self.b / self.a), 1 / (1 + self.a / self.b)
        else:
            self.p, self.q, self.total = self["mean"], 1 - self["mean"], self["precision"]
            self.a, self.b = self.p * self.total, self.q * self.total
            self.log_a, self.log_b = (fn.log(x) + fn.log(self.total) for x in (self.p, self.q))

    def logpdf(self, y: Expr) -> Expr:
        """Two gamma variables, given their sum."""
        total, log_total, log_y, log_rest = self.total, fn.log(self.total), fn.log(y), fn.log1m(y)
        excess = fn.where(y < 0.5, y - self.p, self.q - (1 - y))
        left = log_gamma_kernel(self.a, self.log_a, total * y, log_total + log_y, excess / self.p)
        right = log_gamma_kernel(
            self.b, self.log_b, total * (1 - y), log_total + log_rest, -excess / self.q
        )
        whole = log_gamma_kernel(total, log_total, total, log_total, fn.ZERO)
        return (left + right) - whole - (log_y + log_rest)

    def tails(self, y: Expr) -> Tails:
        w = log_ratio(y * self.b, (1 - y) * self.a, fn.logit(y) - (self.log_a - self.log_b))
        return beta_tails(self.a, self.b, w)

    def moments(self) -> Moments:
        return self.p, self.p * self.q / (1 + self.total)

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        # A draw that rounds to an end would be impossible as data.
        return np.clip(rng.beta(value(self.a), value(self.b)), math.ulp(0), math.nextafter(1, 0))

    def _shapes(self, sample: Sample) -> Starts:
        mean = sample.mean(sample.y)
        centre = sample.given(self.p, mean)
        room = sample.mean(centre * (1 - centre))
        precision = np.maximum(room / sample.spread(sample.y, centre) ** 2 - 1, 0.1)
        return {
            "mean": mean,
            "precision": precision,
            "a": mean * precision,
            "b": (1 - mean) * precision,
        }

    def start(self, sample: Sample) -> Starts:
        found = dict(self._shapes(sample))
        if "a" in self.arguments:
            odds = found["mean"] / (1 - found["mean"])
            a, b = sample.given(self.a, found["a"]), sample.given(self.b, found["b"])
            found |= {"a": b * odds, "b": a / odds}
        return found

    def rowwise(self, sample: Sample) -> Starts:
        if "mean" in self.arguments:
            return {"mean": sample.y}
        return {"a": sample.given(self.b, self._shapes(sample)["b"]) * sample.y / (1 - sample.y)}


class Uniform(Family):
    kind = "Bounded"
    forms = ({"low": REAL, "high": REAL},)
    includes_ends = True
    in_r = "dunif(min = low, max = high); by default min = 0, max = 1"
    in_scipy = "uniform(loc=low, scale=high - low)"

    @property
    def width(self) -> Expr:
        return self["high"] - self["low"]

    def constraints(self) -> list[Expr]:
        return [self.width]

    def support(self) -> tuple[Expr, Expr]:
        return self["low"], self["high"]

    def logpdf(self, y: Expr) -> Expr:
        return -fn.log(self.width)

    def tails(self, y: Expr) -> Tails:
        return from_smaller_tail(*(fn.log(slack / self.width) for slack in self.slacks(y)))

    def slacks(self, y: Expr) -> list[Expr]:
        return [y - self["low"], self["high"] - y]

    def inverse(self, p: Expr) -> Expr:
        return self["low"] + p * self.width

    def moments(self) -> Moments:
        return self["low"] + self.width / 2, self.width**2 / 12

    def start(self, sample: Sample) -> Starts:
        gap = margin(sample)
        return {"low": sample.min(sample.y) - gap, "high": sample.max(sample.y) + gap}

    def rowwise(self, sample: Sample) -> Starts:
        return {"high": sample.y + 2 * sample.spread(sample.y)}


class VonMises(Family):
    """Angles in radians, of any winding. Tails and quantiles cut the circle opposite `loc`."""

    kind = "Bounded"
    forms = ({"loc": ANGLE, "kappa": POSITIVE},)
    in_r = "circular::dvonmises(mu = loc, kappa)"
    in_scipy = "vonmises(kappa, loc)"

    def support(self) -> tuple[Expr, Expr]:
        return self["loc"] - math.pi, self["loc"] + math.pi

    def rules(self, y: Expr) -> list[Rule]:
        return []

    def slacks(self, y: Expr) -> list[Expr]:
        return []

    def _turn(self, y: Expr) -> Expr:
        """The angle from `loc` to y, from -pi to pi."""
        angle = y - self["loc"]
        wound = angle * angle > (math.pi + 1e-14) ** 2
        return fn.where(wound, angle - math.tau * fn.floor(angle / math.tau + 0.5), angle)

    def logpdf(self, y: Expr) -> Expr:
        kappa = self["kappa"]
        return (LOG_HALF - urn.log_arc(0, kappa)) - 2 * kappa * fn.sin(0.5 * (y - self["loc"])) ** 2

    def tails(self, y: Expr) -> Tails:
        turn = self._turn(y)
        size = fn.where(turn > 0, turn, -turn)
        beyond = fn.where(size >= math.pi, -INF, self.logpdf(y) + urn.log_arc(size, self["kappa"]))
        return from_one_tail(turn > 0, beyond)

    def log_tails(self, y: Expr) -> Tails:
        return choose_tails(y <= -INF, (-INF, 0), choose_tails(y >= INF, (0, -INF), self.tails(y)))

    def log_between(self, low: Expr, high: Expr) -> Expr:
        """The arc from `low` round to `high`, which may cross the cut."""
        crossing = log_mix([1, 1], [self.log_upper(low), self.log_lower(high)])
        arc = fn.where(self._turn(high) < self._turn(low), crossing, super().log_between(low, high))
        whole = (high - low >= math.tau) & (high - low < INF)
        return fn.where(high <= low, -INF, fn.where(whole, 0, arc))

    def moments(self) -> Moments:
        return self["loc"], numeric.moments(self, -INF, INF)[1]

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        return value(self["loc"]) + rng.vonmises(0, value(self["kappa"]))

    def _direction(self, sample: Sample) -> Floats:
        return np.arctan2(sample.mean(np.sin(sample.y)), sample.mean(np.cos(sample.y)))

    def start(self, sample: Sample) -> Starts:
        loc = self._direction(sample)
        shortfall = sample.mean(2 * np.sin((sample.y - sample.given(self["loc"], loc)) / 2) ** 2)
        shortfall = np.where(shortfall > 1e-28, np.minimum(shortfall, 0.95), 0.01)
        length = 1 - shortfall
        # Banerjee's approximation to the estimate.
        return {"loc": loc, "kappa": length * (2 - length**2) / (shortfall * (1 + length))}

    def rowwise(self, sample: Sample) -> Starts:
        loc = self._direction(sample)
        return {"loc": loc + (sample.y - loc + math.pi) % math.tau - math.pi}
