"""Wrappers that give zero a probability of its own."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from likelier.algebra import UNIT, Expr, fn, substitute
from likelier.arrays import Floats
from likelier.errors import ModelError
from likelier.families import numeric
from likelier.families.base import INF, Evaluator, Family, Moments, Rule, Starts, is_open
from likelier.families.limits import Truncated, Wrapper, greater, lesser
from likelier.families.sample import Sample
from likelier.special.logspace import Tails, from_smaller_tail, log_mix


class _ExtraZeros(Wrapper):
    """0 with probability `zero`, and otherwise a value from `rest`."""

    forms = ({"zero": UNIT},)

    def __init__(self, arguments: Mapping[str, Expr], parts: Sequence[Family] = ()) -> None:
        super().__init__(arguments, parts)
        if self.inner.atom_at_zero:
            raise ModelError(
                f"{self.name} wraps a distribution whose zeros already have their own probability. "
                f"Use {self.inner.name} alone, or {self.name} of one that has no zeros."
            )
        self.atom_at_zero = not self.discrete
        self.zero = self["zero"]
        self.rest = self.inner

    def support(self) -> tuple[Expr, Expr]:
        low, high = self.rest.support()
        return lesser(low, fn.ZERO), greater(high, fn.ZERO)

    def rules(self, y: Expr) -> list[Rule]:
        def or_zero(rule: Rule) -> Rule:
            if rule.subject or substitute([rule.holds], {y: 0})[0] is fn.TRUE:
                return rule
            return Rule(fn.equal(y, 0) | rule.holds, f"0, or {rule.wording}")

        return [or_zero(rule) for rule in self.inner.rules(y)]

    def slacks(self, y: Expr) -> list[Expr]:
        return [fn.where(fn.equal(y, 0), 1, slack) for slack in self.inner.slacks(y)]

    def _log_mass_at_zero(self) -> Expr:
        return fn.log(self.zero)

    def logpdf(self, y: Expr) -> Expr:
        other = fn.log1m(self.zero) + self.rest.logpdf(y)
        return fn.where(fn.equal(y, 0), self._log_mass_at_zero(), other)

    def tails(self, y: Expr) -> Tails:
        weights, (lower, upper) = [self.zero, 1 - self.zero], self.rest.log_tails(y)
        return from_smaller_tail(
            log_mix(weights, [fn.where(y >= 0, 0, -INF), lower]),
            log_mix(weights, [fn.where(y >= 0, -INF, 0), upper]),
        )

    def log_between(self, low: Expr, high: Expr) -> Expr:
        if is_open(low) or is_open(high):
            return super().log_between(low, high)
        at_zero = fn.where((low < 0) & (high >= 0), 0, -INF)
        return log_mix([self.zero, 1 - self.zero], [at_zero, self.rest.log_between(low, high)])

    def moments(self) -> Moments:
        pieces = [(fn.ZERO, fn.ZERO), self.rest.moments()]
        return numeric.mixed_moments([self.zero, 1 - self.zero], pieces)

    def moments_between(self, low: Expr, high: Expr) -> Moments:
        at_zero = fn.where((low < 0) & (high >= 0), fn.log(self.zero), -INF)
        elsewhere = fn.log1m(self.zero) + self.rest.log_between(low, high)
        pieces = [(fn.ZERO, fn.ZERO), self.rest.moments_between(low, high)]
        return numeric.pooled_moments([at_zero, elsewhere], pieces)

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        y = self.rest.draw(rng, value)
        return np.where(rng.random(y.size) < value(self.zero), 0.0, y)

    def start(self, sample: Sample) -> Starts:
        return {"zero": (sample.mean(sample.y == 0) * sample.count + 0.5) / (sample.count + 1)}

    def part_samples(self, sample: Sample, starts: Starts) -> list[Sample]:
        return [sample.only(sample.y != 0, 1.0)]


class ZeroInflated(_ExtraZeros):
    """A structural zero with probability `zero`. The inner distribution may give zeros too."""

    in_r = (
        "pscl::zeroinfl or extraDistr::dzip(lambda, pi = zero) with d = Poisson(lambda) or "
        "emdbook::dzinbinom(mu, size, zprob = zero) with d = NegativeBinomial(mu, size)"
    )

    def _log_mass_at_zero(self) -> Expr:
        if not self.discrete:
            return super()._log_mass_at_zero()
        inner = self.inner.log_density(fn.ZERO)
        others = (1 - self.zero) * -fn.expm1(inner)
        mixed = log_mix([self.zero, 1 - self.zero], [0, inner])
        return fn.where(others < 0.1, fn.log1p(-others), mixed)

    def _structural_share(self, sample: Sample) -> float:
        """How many of the zeros to take as structural."""
        return sample.pick(0.5, 0.9, 0.1) if self.discrete else 1.0

    def start(self, sample: Sample) -> Starts:
        return {"zero": self._structural_share(sample) * super().start(sample)["zero"]}

    def part_samples(self, sample: Sample, starts: Starts) -> list[Sample]:
        if not self.discrete:
            return super().part_samples(sample, starts)
        kept = np.where(sample.y == 0, 1 - self._structural_share(sample), 1)
        return [replace(sample, weight=sample.weight * kept)]


class Hurdle(_ExtraZeros):
    """P(0) is `zero`. Other counts come from the inner distribution, given that it is 1 or more."""

    in_r = "pscl::hurdle, which models 1 - zero"

    def __init__(self, arguments: Mapping[str, Expr], parts: Sequence[Family] = ()) -> None:
        super().__init__(arguments, parts)
        if self.discrete:
            self.rest = Truncated({"low": fn.ONE, "high": INF}, self.parts)

    def rules(self, y: Expr) -> list[Rule]:
        signed = self.discrete and (self.inner.support()[0] >= 0) is not fn.TRUE
        return super().rules(y) + ([Rule(y >= 0, "at least 0")] if signed else [])
