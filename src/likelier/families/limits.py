"""Wrappers that cut a distribution short or move it."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from likelier.algebra import REAL, Expr, fn
from likelier.arrays import Floats
from likelier.errors import ModelError
from likelier.families import bounded, numeric
from likelier.families.base import INF, Evaluator, Family, Moments, Rule, Starts, is_open, is_whole
from likelier.families.sample import Sample
from likelier.special.logspace import Tails, log_mix

_REJECTION_ROUNDS = 30


def greater(a: Expr, b: Expr) -> Expr:
    """The larger of two limits. Unlike `maximum`, it marks no kink for the solver."""
    if a.equals(-math.inf) or b.equals(math.inf):
        return b
    return a if is_open(a) or is_open(b) else fn.where(a > b, a, b)


def lesser(a: Expr, b: Expr) -> Expr:
    return -greater(-a, -b)


class Wrapper(Family):
    """A family built on one other."""

    kind = "Wrappers"
    wraps: ClassVar[range] = range(1, 2)

    def __init__(self, arguments: Mapping[str, Expr], parts: Sequence[Family] = ()) -> None:
        super().__init__(arguments, parts)
        self.inner = self.parts[0]
        self.discrete = self.inner.discrete
        self.atom_at_zero = self.inner.atom_at_zero


class Truncated(Wrapper):
    """The inner distribution, given that low <= Y <= high."""

    forms = ({"low": REAL, "high": REAL},)
    defaults: ClassVar = {"low": -math.inf, "high": math.inf}
    in_r = "truncdist::dtrunc(spec, a = low, b = high)"
    in_scipy = "truncate(d, lb=low, ub=high)"

    def __init__(self, arguments: Mapping[str, Expr], parts: Sequence[Family] = ()) -> None:
        super().__init__(arguments, parts)
        self.low, self.high = self["low"], self["high"]
        self.before = self.inner.just_below(self.low)
        if (self.before >= self.high) is fn.TRUE:
            raise ModelError(
                f"Truncated leaves no values between low={self.low.value:g} "
                f"and high={self.high.value:g}."
            )
        self.atom_at_zero &= ((self.low > 0) | (self.high < 0)) is not fn.TRUE

    @property
    def log_mass(self) -> Expr:
        return self.inner.log_divisor(self.before, self.high)

    def constraints(self) -> list[Expr]:
        one_sided = is_open(self.low) or is_open(self.high)
        return super().constraints() + ([] if one_sided else [self.high - self.low])

    def support(self) -> tuple[Expr, Expr]:
        least, most = self.inner.support()
        low, high = (
            (self.before + 1, fn.floor(self.high)) if self.discrete else (self.low, self.high)
        )
        return greater(least, low), lesser(most, high)

    def rules(self, y: Expr) -> list[Rule]:
        return self.inner.rules(y) + self.limit_rules(y, self.low, self.high, closed=True)

    def slacks(self, y: Expr) -> list[Expr]:
        own = ((y - self.low, self.low), (self.high - y, self.high))
        return self.inner.slacks(y) + [slack for slack, end in own if not is_open(end)]

    def logpdf(self, y: Expr) -> Expr:
        plain = self.inner.logpdf_between(y, self.before, self.high)
        if not self.discrete:
            return plain
        # When one count takes nearly all the mass, slopes survive only in the odds against it.
        others = log_mix(
            [1, 1],
            [self.inner.log_between(self.before, y - 1), self.inner.log_between(y, self.high)],
        )
        return fn.where(plain > -1e-4, fn.log_expit(self.inner.logpdf(y) - others), plain)

    def tails(self, y: Expr) -> Tails:
        return self.inner.tails_between(y, self.before, self.high)

    def hazard(self, y: Expr) -> Expr:
        if not is_open(self.high):
            return super().hazard(y)
        return fn.where(y < self.low, 0, self.inner.hazard(y))

    def log_between(self, low: Expr, high: Expr) -> Expr:
        if is_open(low) or is_open(high):
            return super().log_between(low, high)
        inner = self.inner.log_between(greater(low, self.before), lesser(high, self.high))
        return inner - self.log_mass

    def inverse(self, p: Expr) -> Expr:
        low, high = self.support()
        found = self.inner.inverse_between(p, self.before, self.high)
        return fn.where(found < low, low, fn.where(found > high, high, found))

    def moments(self) -> Moments:
        return self.moments_between(-INF, INF)

    def moments_between(self, low: Expr, high: Expr) -> Moments:
        low, high = greater(low, self.before), lesser(high, self.high)
        if low.equals(-math.inf) and high.equals(math.inf):
            return self.inner.moments()
        if self.discrete and low.equals(0) and is_open(high) and self.inner.support()[0].equals(0):
            return self._moments_without_zero()
        return self.inner.moments_between(low, high)

    def _moments_without_zero(self) -> Moments:
        """Zero adds nothing to a moment. A variance near 0 loses its digits, but no count with the
        same mean has less than one that is only ever 1 or 2.
        """
        (mean, variance), mass = self.inner.moments(), fn.exp(self.inner.log_upper(fn.ZERO))
        kept = fn.where(mass > 0, mean / mass, 1)
        spread = fn.where(mass > 0, variance / mass, 1) + kept * (mean - kept)
        return kept, greater(spread, (kept - 1) * (2 - kept))

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        """By rejection, and by inversion for the rows that it keeps missing."""
        family, _, meanings = numeric.abstract(self)
        values = {name.name: value(expr) for name, expr in meanings.items()}
        low, high = value(self.low), value(self.high)
        y, pending = np.empty(low.size), np.arange(low.size)

        def at_pending() -> Evaluator:
            return numeric.evaluator({k: v[pending] for k, v in values.items()}, pending.size)

        for _ in range(_REJECTION_ROUNDS):
            y[pending] = tried = family.parts[0].draw(rng, at_pending())
            pending = pending[~((tried >= low[pending]) & (tried <= high[pending]))]
            if not pending.size:
                return y
        y[pending] = numeric.draw(family, rng, at_pending())
        return y

    def start(self, sample: Sample) -> Starts:
        least, most = sample.min(sample.y), sample.max(sample.y)
        gap = 0.5 if self.discrete else bounded.margin(sample)
        low, high = least - gap, most + gap
        if not self.discrete:
            # Beyond the inner support a limit has no effect, so the solver could not move it.
            floor, ceiling = self.inner.support()
            low = np.maximum(low, (least + np.minimum(sample.given(floor, -np.inf), least)) / 2)
            high = np.minimum(high, (most + np.maximum(sample.given(ceiling, np.inf), most)) / 2)
        return {"low": low, "high": high}


def entered_late(family: Family, entry: Expr) -> Family:
    """The distribution given that Y > entry, where a `Truncated` limit would itself be included."""
    if family.discrete:
        entry = fn.floor(entry) + 1
    elif family.atom_at_zero:
        entry = fn.where(fn.equal(entry, 0), math.ulp(0), entry)
    return Truncated({"low": entry, "high": INF}, [family])


class Shifted(Wrapper):
    """The inner distribution plus `shift`."""

    forms = ({"shift": REAL},)
    in_r = (
        "the inner density at y - shift or "
        "evd::dgpd(loc = shift, scale, shape) with d = GPD(scale, shape); "
        "by default scale = 1, shape = 0"
    )
    in_scipy = "d(loc=shift)"

    def __init__(self, arguments: Mapping[str, Expr], parts: Sequence[Family] = ()) -> None:
        super().__init__(arguments, parts)
        self.shift = self["shift"]
        if self.atom_at_zero:
            raise ModelError(
                "Shifted would move the zeros of a continuous distribution. "
                "To shift only the other values, put it inside, as in Hurdle(Shifted(Gamma))."
            )
        if self.discrete and is_whole(self.shift) is fn.FALSE:
            raise ModelError(
                f"Counts can be shifted only by a whole number, not {self.shift.value:g}."
            )

    def _unshifted(self, y: Expr) -> Expr:
        return y if is_open(y) else y - self.shift

    def support(self) -> tuple[Expr, Expr]:
        low, high = (end if is_open(end) else end + self.shift for end in self.inner.support())
        return low, high

    def rules(self, y: Expr) -> list[Rule]:
        rules = [
            rule
            if rule.subject
            else replace(rule, wording=f"{rule.wording} after taking off the shift")
            for rule in self.inner.rules(y - self.shift)
        ]
        whole = [Rule(is_whole(self.shift), "a whole number", "shift")] if self.discrete else []
        return whole + rules

    def slacks(self, y: Expr) -> list[Expr]:
        return self.inner.slacks(y - self.shift)

    def logpdf(self, y: Expr) -> Expr:
        return self.inner.logpdf(y - self.shift)

    def log_tails(self, y: Expr) -> Tails:
        return self.inner.log_tails(self._unshifted(y))

    def log_between(self, low: Expr, high: Expr) -> Expr:
        return self.inner.log_between(self._unshifted(low), self._unshifted(high))

    def logpdf_between(self, y: Expr, low: Expr, high: Expr) -> Expr:
        return self.inner.logpdf_between(*map(self._unshifted, (y, low, high)))

    def inverse(self, p: Expr) -> Expr:
        return self.inner.inverse(p) + self.shift

    def moments(self) -> Moments:
        mean, variance = self.inner.moments()
        return mean + self.shift, variance

    def moments_between(self, low: Expr, high: Expr) -> Moments:
        mean, variance = self.inner.moments_between(self._unshifted(low), self._unshifted(high))
        return mean + self.shift, variance

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        return self.inner.draw(rng, value) + value(self.shift)

    def start(self, sample: Sample) -> Starts:
        y, (low, high) = sample.y, self.inner.support()
        # Every row is possible for shifts from `least` to `most`.
        most = sample.min(y - sample.given(low, 0))
        least = sample.max(y - sample.given(high, np.inf))
        if self.discrete:
            return {"shift": np.floor(np.where(np.isfinite(most), most, sample.mean(y)))}
        distance = bounded.margin(sample) * sample.pick(1, 10, 0.1, 100, 3, 0.01, 30)
        shift = np.where(
            least < most, np.maximum(most - distance, (least + most) / 2), most - distance
        )
        unbounded = distance + np.where(np.isfinite(least), least, sample.mean(y))
        return {"shift": np.where(np.isfinite(most), shift, unbounded)}

    def part_samples(self, sample: Sample, starts: Starts) -> list[Sample]:
        return [replace(sample, y=sample.y - sample.given(self.shift, starts["shift"]))]
