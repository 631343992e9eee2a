"""Families whose response is one of a few categories, in order or not."""

import functools
import itertools
import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar

import numpy as np

from likelier.algebra import POSITIVE, REAL, Expr, Operand, Range, as_expr, constant, fn
from likelier.arrays import Floats
from likelier.errors import ModelError, listing
from likelier.families.base import INF, Family, Moments, Rule
from likelier.families.sample import Guess, Sample
from likelier.records import dataclass
from likelier.special.jets import held
from likelier.special.logspace import Tails

MAX_CATEGORIES = 40
_NUMBER = re.compile(r"[-+]?[\d.]+(e[-+]?\d+)?", re.IGNORECASE)
_ROUNDED_ODDS = 1e-12
"""This allowance keeps quantile(cdf(k)) at k, though the cdf was rounded."""


@dataclass(frozen=True)
class Scale:
    """The categories of a response."""

    levels: tuple[str, ...]
    values: tuple[int, ...]
    """The whole number that each counts as, in increasing order."""

    @classmethod
    def counted(cls, levels: Sequence[str]) -> "Scale":
        return cls(tuple(levels), tuple(range(1, len(levels) + 1)))

    @classmethod
    def of_size(cls, count: int) -> "Scale":
        return cls.counted([str(k + 1) for k in range(count)])

    @property
    def is_numeric(self) -> bool:
        """Whether each level is the number that it counts as."""
        return self.levels == tuple(map(str, self.values))

    def check_countable(self) -> None:
        """Ranks would pass for the values of levels that are other numbers."""
        if not self.is_numeric and all(map(_NUMBER.fullmatch, self.levels)):
            raise ModelError(
                f"The categories {listing(self.levels)} are not increasing whole numbers, so they "
                "have only probabilities. Rescale the column so that they are."
            )


class Categories(Family):
    """One argument, `vector`, has an element for each category but one."""

    kind = "Categories"
    discrete = True
    normal_when_large = True
    vector: ClassVar[str]
    ordered: ClassVar[bool]

    def __init__(
        self,
        arguments: Mapping[str, Expr],
        parts: Sequence[Family] = (),
        scale: Scale | None = None,
    ) -> None:
        super().__init__(arguments, parts)
        self.elements = [e for name, e in arguments.items() if name.startswith(self.vector)]
        self.scale = scale or Scale.of_size(len(self.elements) + 1)
        self.values = self.scale.values

    @property
    def _identity(self) -> tuple[object, ...]:
        return *super()._identity, self.scale

    @property
    def form(self) -> Mapping[str, Range]:
        return dict.fromkeys(self.arguments, REAL)

    def rebuilt(self, change: Callable[[Expr], Expr]) -> Family:
        return type(self)({n: change(e) for n, e in self.arguments.items()}, (), self.scale)

    def support(self) -> tuple[Expr, Expr]:
        return constant(self.values[0]), constant(self.values[-1])

    def rules(self, y: Expr) -> list[Rule]:
        one = functools.reduce(fn.either, (fn.equal(y, value) for value in self.values))
        return [Rule(one, "one of its categories")]

    def _pick(self, y: Expr, options: Sequence[Operand]) -> Expr:
        """The option of the last category that is not above `y`."""
        found = as_expr(options[-1])
        for option, following in reversed(list(zip(options[:-1], self.values[1:], strict=False))):
            found = fn.where(y < following, option, found)
        return found

    def probability(self, y: Operand) -> Expr:
        return fn.exp(self.logpdf(as_expr(y)))

    def odds_against(self, y: Expr) -> list[tuple[Expr, Expr]]:
        """Log odds that are linear in the arguments, each with the condition for it to matter.

        The probability of `y` falls as any of them rises, and depends on nothing else.
        """
        raise NotImplementedError

    def inverse(self, p: Expr) -> Expr:
        found = constant(self.values[-1])
        for value in reversed(self.values[:-1]):
            lower, upper = self.tails(constant(value))
            allowance = _ROUNDED_ODDS + fn.where(fn.logit(p) < 30, 4e-16 * p / (1 - p), 0)
            found = fn.where(fn.logit(p) <= lower - upper + allowance, value, found)
        return found

    def expectation(self) -> Expr:
        return sum((value * self.probability(value) for value in self.values), fn.ZERO)

    def moments(self) -> Moments:
        terms = [(self.probability(value), value) for value in self.values]
        # Over pairs, the variance keeps its digits when one category is all but certain.
        pairs = itertools.combinations(terms, 2)
        return self.expectation(), sum((p * q * (a - b) ** 2 for (p, a), (q, b) in pairs), fn.ZERO)

    def _shares(self, sample: Sample) -> list[Floats]:
        """Of each category, with half a row added so that none is 0."""
        if not sample.y.size:
            return [sample.y for _ in self.values]
        total = sample.count + len(self.values) / 2
        return [(sample.mean(sample.y == v) * sample.count + 0.5) / total for v in self.values]

    def guesses(self, sample: Sample) -> list[Guess]:
        with np.errstate(all="ignore"):
            shares = [np.broadcast_to(share, sample.y.size) for share in self._shares(sample)]
        even = 1 / len(shares)
        return self._guesses(sample, [np.where(share > 0, share, even) for share in shares])

    def _guesses(self, sample: Sample, shares: list[Floats]) -> list[Guess]:
        raise NotImplementedError


def _summands(expr: Expr) -> Counter[Expr]:
    found, pending = Counter[Expr](), [expr]
    while pending:
        if (node := pending.pop()).function is fn.add:
            pending += reversed(node.args)
        else:
            found[node] += 1
    return found


def _without_common(*exprs: Expr) -> list[Expr]:
    """Sums, less the terms that they all have."""
    each = list(map(_summands, exprs))
    if not (common := functools.reduce(Counter.__and__, each)):
        return list(exprs)
    return [sum((own - common).elements(), fn.ZERO) for own in each]


class Ordinal(Categories):
    """Proportional odds: P(Y <= j) = expit(cut[j] - loc)."""

    forms = ({"loc": REAL, "cut": REAL},)
    vector, ordered = "cut", True
    single_peak: ClassVar = {"loc": ("identity",)}
    in_r = "MASS::polr, ordinal::clm"

    @functools.cached_property
    def _relative(self) -> tuple[Expr, list[Expr]]:
        """The location and the cuts from an origin of their own, which cancels exactly."""
        loc, *cuts = _without_common(self["loc"], *self.elements)
        return loc, cuts

    @functools.cached_property
    def widths(self) -> list[Expr]:
        """Of each category that has a cut on both sides."""
        pairs = (_without_common(b, a) for a, b in itertools.pairwise(self.elements))
        return [above - below for above, below in pairs]

    def constraints(self) -> list[Expr]:
        return self.widths

    def _through(self, y: Expr) -> Expr:
        """The log odds of a category up to `y`, if that is not the last."""
        loc, cuts = self._relative
        return self._pick(y, cuts) - loc

    def odds_against(self, y: Expr) -> list[tuple[Expr, Expr]]:
        loc, cuts = self._relative
        below = self._pick(y, [cuts[0], *cuts]) - loc
        return [(below, y > self.values[0]), (-self._through(y), y < self.values[-1])]

    def logpdf(self, y: Expr) -> Expr:
        # expit(b) - expit(a) = expit(b) expit(-a) (1 - exp(a - b)), in which nothing cancels.
        sides = [fn.where(exists, fn.log_expit(-odds), 0) for odds, exists in self.odds_against(y)]
        widths = [fn.log1mexp(-width) for width in self.widths]
        return sides[0] + sides[1] + self._pick(y, [0, *widths, 0])

    def tails(self, y: Expr) -> Tails:
        return fn.log_expit(self._through(y)), fn.log_expit(-self._through(y))

    def _guesses(self, sample: Sample, shares: list[Floats]) -> list[Guess]:
        through = np.cumsum(shares, axis=0)
        place = np.searchsorted(self.values, sample.y).clip(max=len(shares) - 1)
        middle = (through - np.array(shares) / 2)[place, np.arange(len(place))]
        score, *cuts = (np.log(p / (1 - p)) for p in (middle, *through[:-1]))
        loc, (first, *_) = self._relative
        return [Guess(loc - first, REAL, -cuts[0], sample.weight, score - cuts[0])] + [
            Guess(width, POSITIVE, above - below, sample.weight)
            for width, (below, above) in zip(self.widths, itertools.pairwise(cuts), strict=True)
        ]


def _log_sum(logs: Sequence[Expr]) -> Expr:
    top = held(functools.reduce(lambda a, b: fn.where(a > b, a, b), logs))
    total = top + fn.log(sum((fn.exp(log - top) for log in logs), fn.ZERO))
    return fn.where(top > -math.inf, total, -INF)


class Categorical(Categories):
    """The multinomial logit: each of `logits` is the log odds of a category against the first."""

    forms = ({"logits": REAL},)
    vector, ordered = "logits", False
    single_peak: ClassVar = {"logits": ("identity",)}
    in_r = "nnet::multinom"

    @property
    def logits(self) -> list[Expr]:
        return [fn.ZERO, *self.elements]

    def _log_sum_where(self, chosen: Callable[[int], Expr]) -> Expr:
        pairs = zip(self.values, self.logits, strict=True)
        return _log_sum([fn.where(chosen(value), logit, -INF) for value, logit in pairs])

    def odds_against(self, y: Expr) -> list[tuple[Expr, Expr]]:
        own, pairs = self._pick(y, self.logits), zip(self.values, self.logits, strict=True)
        return [(logit - own, fn.unequal(y, value)) for value, logit in pairs]

    def logpdf(self, y: Expr) -> Expr:
        others = self._log_sum_where(lambda value: fn.unequal(y, value))
        return fn.log_expit(self._pick(y, self.logits) - others)

    def tails(self, y: Expr) -> Tails:
        odds = self._log_sum_where(lambda v: y >= v) - self._log_sum_where(lambda v: y < v)
        return fn.log_expit(odds), fn.log_expit(-odds)

    def _guesses(self, sample: Sample, shares: list[Floats]) -> list[Guess]:
        # A row doubles the odds of its own category.
        leaning = [
            np.log(p + (sample.y == v) * p) for p, v in zip(shares, self.values, strict=True)
        ]
        return [
            Guess(logit, REAL, np.log(share / shares[0]), sample.weight, own - leaning[0])
            for logit, share, own in zip(self.elements, shares[1:], leaning[1:], strict=True)
        ]
