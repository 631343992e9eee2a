"""Finite mixtures."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from likelier.algebra import UNIT, Expr, Range, fn
from likelier.arrays import Floats, Ints
from likelier.errors import ModelError
from likelier.families import numeric
from likelier.families.base import (
    INF,
    Evaluator,
    Family,
    Moments,
    Reduction,
    Rule,
    Starts,
    all_hold,
)
from likelier.families.limits import greater, lesser
from likelier.families.sample import Sample
from likelier.special.logspace import Tails, from_smaller_tail, log_mix

_LEAK = 1e-3
"""Every component sees every row a little, so that none starts collapsed or empty."""
_PLACES, _WINDOWS = 24, (2, 4)
"""In further variants a narrow component slides along the sample, on at least so many rows."""
_VANISHED = 1e-10
"""A weight whose component changes no log-likelihood, and whose logit is still finite."""
_PLANNED_SPLITS = (("value", 1.0), ("distance", 0.5), ("value", 2.5), ("value", 0.4))
"""What to rank rows by, and a power that skews the sizes of the parts."""


def _partition(sample: Sample, parts: int) -> Ints:
    """A component for each row. It depends only on the ranks of the responses in their group."""
    rank = sample.rank(sample.y)
    plan, backwards = divmod(sample.variant, 2)
    if plan < len(_PLANNED_SPLITS):
        key, power = _PLANNED_SPLITS[plan]
        rank = np.abs(2 * rank - 1) if key == "distance" else rank
        labels = np.searchsorted((np.arange(1, parts) / parts) ** power, rank)
        return parts - 1 - labels if backwards else labels
    if sample.variant >= Family.variants:
        # The last component starts narrow, on a few neighbouring rows.
        size, place = divmod(sample.variant - Family.variants, _PLACES)
        width = _WINDOWS[size] * np.maximum(1 / sample.count, 0.5 / _PLACES)
        inside = np.abs(rank - (place + 0.5) / _PLACES) <= width / 2
        return np.where(inside, parts - 1, (rank * (parts - 1)).astype(np.intp))
    # Cut the ranks at random, into few runs or many, and deal the runs out.
    rng = np.random.default_rng(sample.variant)
    runs = parts * (1, 1, 2, 8)[sample.variant % 4]
    return (rng.permutation(runs) % parts)[np.searchsorted(np.sort(rng.random(runs - 1)), rank)]


class Mixture(Family):
    """A value from one of several distributions. The last takes the weight that is left."""

    kind = "Wrappers"
    forms = ({"weight": UNIT},)
    wraps = range(2, 100)
    variants = Family.variants + _PLACES * len(_WINDOWS)
    in_r = "mixtools, flexmix"
    in_scipy = "Mixture([d1, d2], weights=[weight, 1 - weight])"

    @classmethod
    def forms_for(cls, n_parts: int) -> tuple[Mapping[str, Range], ...]:
        return cls.forms if n_parts <= 2 else ({f"weight{i}": UNIT for i in range(1, n_parts)},)

    def __init__(self, arguments: Mapping[str, Expr], parts: Sequence[Family] = ()) -> None:
        super().__init__(arguments, parts)
        for first, second in itertools.pairwise(self.parts):
            if first.discrete != second.discrete:
                raise ModelError(
                    f"Mixture cannot combine {first.name} with {second.name}: one is for counts "
                    "and the other is continuous. For extra zeros, use ZeroInflated or Hurdle."
                )
        self.discrete = self.parts[0].discrete
        self.atom_at_zero = any(part.atom_at_zero for part in self.parts)
        given = [self[name] for name in self.form]
        self.weights = [*given, 1 - sum(given, fn.ZERO)]

    def constraints(self) -> list[Expr]:
        return super().constraints() + (self.weights[-1:] if len(self.parts) > 2 else [])

    def reductions(self) -> list[Reduction]:
        """Each component lost in turn. Of three or more, the last has no weight of its own."""
        found = [Reduction(self.weights[k], _VANISHED, p) for k, p in enumerate(self.parts[:-1])]
        if len(self.parts) == 2:
            found.append(Reduction(self.weights[0], 1 - _VANISHED, self.parts[1]))
        return found

    def support(self) -> tuple[Expr, Expr]:
        lows, highs = zip(*(part.support() for part in self.parts), strict=True)
        return functools.reduce(lesser, lows), functools.reduce(greater, highs)

    def _split_rules(self, y: Expr) -> tuple[list[Rule], list[list[Rule]]]:
        """The rules that bind every row, and each component's other rules."""
        each = [part.rules(y) for part in self.parts]
        common = dict.fromkeys(
            rule for rules in each for rule in rules if rule.subject or all(rule in r for r in each)
        )
        return list(common), [[rule for rule in rules if rule not in common] for rules in each]

    def rules(self, y: Expr) -> list[Rule]:
        common, own = self._split_rules(y)
        if not all(own):
            return common
        wordings = dict.fromkeys(" and ".join(rule.wording for rule in rules) for rules in own)
        some = functools.reduce(fn.either, map(all_hold, own))
        return [*common, Rule(some, f"{', or '.join(wordings)}, for some component")]

    def slacks(self, y: Expr) -> list[Expr]:
        return []

    def logpdf(self, y: Expr) -> Expr:
        logs = []
        for part, rules in zip(self.parts, self._split_rules(y)[1], strict=True):
            possible = all_hold(rules)
            if self.atom_at_zero and not part.atom_at_zero:
                possible &= fn.unequal(y, 0)  # A density counts for nothing beside a mass.
            logs.append(fn.where(possible, part.logpdf(y), -INF))
        return log_mix(self.weights, logs)

    def tails(self, y: Expr) -> Tails:
        lower, upper = zip(*(part.log_tails(y) for part in self.parts), strict=True)
        return from_smaller_tail(log_mix(self.weights, lower), log_mix(self.weights, upper))

    def log_between(self, low: Expr, high: Expr) -> Expr:
        # Between two modes neither tail is small, so only the components keep the digits.
        return log_mix(self.weights, [part.log_between(low, high) for part in self.parts])

    def moments(self) -> Moments:
        return numeric.mixed_moments(self.weights, [part.moments() for part in self.parts])

    def moments_between(self, low: Expr, high: Expr) -> Moments:
        terms = zip(self.weights, self.parts, strict=True)
        masses = [fn.log(weight) + part.log_between(low, high) for weight, part in terms]
        return numeric.pooled_moments(
            masses, [part.moments_between(low, high) for part in self.parts]
        )

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        draws = np.array([part.draw(rng, value) for part in self.parts])
        cuts = np.cumsum([value(weight) for weight in self.weights[:-1]], axis=0)
        chosen = (rng.random(draws.shape[1]) >= cuts).sum(axis=0)
        y: Floats = draws[chosen, np.arange(chosen.size)]
        return y

    def start(self, sample: Sample) -> Starts:
        parts = len(self.parts)
        labels = _partition(sample, parts)
        return {
            name: (sample.mean(labels == i) * sample.count + 1) / (sample.count + parts)
            for i, name in enumerate(self.form)
        }

    def part_samples(self, sample: Sample, starts: Starts) -> list[Sample]:
        labels = _partition(sample, len(self.parts))
        return [
            replace(sample, weight=sample.weight * np.where(labels == i, 1, _LEAK))
            for i in range(len(self.parts))
        ]
