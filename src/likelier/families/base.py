"""What a family declares, and what follows from that for every family."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from likelier.algebra import REAL, Expr, Operand, Range, as_expr, constant, fn
from likelier.arrays import Floats
from likelier.families import numeric
from likelier.families.sample import Guess, Sample, inside, typical
from likelier.special.logspace import (
    LOG_HALF,
    Tails,
    choose_tails,
    from_smaller_tail,
    log_difference,
)

Evaluator = Callable[[Expr], Floats]
"""Gives an expression's value at every row wanted, as a one-dimensional array."""
Starts = Mapping[str, Any]
"""Values by argument name: numbers, or arrays that broadcast against the rows."""
Moments = tuple[Expr, Expr]
"""A mean and a variance."""

INF = constant(math.inf)
_LEAST_DIVISOR = -1e9


@dataclass(frozen=True)
class Rule:
    """A condition that a response must meet, and its wording after "must be"."""

    holds: Expr
    wording: str
    subject: str = ""
    """The argument that the rule is about, if it is not about the response."""


def all_hold(rules: Iterable[Rule]) -> Expr:
    return functools.reduce(fn.both, (rule.holds for rule in rules), fn.TRUE)


def is_whole(x: Expr) -> Expr:
    return fn.equal(fn.floor(x), x)


def is_open(end: Expr) -> bool:
    return end.is_constant and math.isinf(end.value)


class Reduction(NamedTuple):
    """A value of an argument at which a family is a simpler one."""

    argument: Expr
    value: float
    lost: Family | None = None
    """An inner distribution that then has no effect."""


class Caution(NamedTuple):
    """What to tell the user of a fit in most of whose rows a condition holds."""

    holds: Expr
    wording: str


class Family:
    """A distribution whose arguments are expressions.

    A new family declares `forms`, `logpdf` and, unless it covers the real line, `responses` or
    `support`. It may add `tails`, `inverse`, `moments`, `draw`, `start` and `rowwise`, each of
    which is otherwise worked out numerically. With `saturated` and `normal_when_large`, it has a
    deviance and a chi-square test of fit. `self["name"]` is an argument.
    """

    name: ClassVar[str]
    """What models call it. By default, the name of the class."""
    forms: ClassVar[tuple[Mapping[str, Range], ...]]
    """Each way to give the arguments, in positional order. The first is the default."""
    data_arguments: ClassVar[tuple[str, ...]] = ()
    """Arguments that are never estimated, such as a number of trials."""
    defaults: ClassVar[Mapping[str, float]] = {}
    """Arguments that take a value when omitted. Any other becomes a parameter."""
    wraps: ClassVar[range] = range(1)
    """The numbers of inner distributions that it accepts."""
    single_peak: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Arguments, with links, on which a linear predictor leaves one peak in the likelihood."""
    vanishing_dispersion: ClassVar[str] = ""
    """The argument, if any, that can peak both at its infinite limit and short of it."""
    responses: ClassVar[Range] = REAL
    """The support, where it does not depend on the arguments."""
    includes_ends: ClassVar[bool] = False
    """Whether a continuous response may equal an end of the support. A count always may."""
    edge_shape: ClassVar[str] = ""
    """The argument, if any, at whose lowest value alone the density is positive at an edge."""
    normal_when_large: ClassVar[bool] = False
    """Whether a count is about normal once it is expected to be far from both ends of its range."""
    cost: ClassVar[int] = 1
    """Roughly how many times longer its derivatives take than those of a closed form."""
    variants: ClassVar[int] = 24
    """How many different starts are worth asking for, if it can have several peaks."""
    kind: ClassVar[str] = "Added"
    """The heading under which it is listed."""
    in_r: ClassVar[str] = ""
    """The same distribution in R."""
    in_scipy: ClassVar[str] = ""
    """The same distribution in SciPy."""
    discrete: bool = False
    """Whether it is of counts."""
    atom_at_zero: bool = False
    """Whether a law that is otherwise continuous gives 0 a probability of its own."""

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = cls.__name__

    def __init__(self, arguments: Mapping[str, Expr], parts: Sequence[Family] = ()) -> None:
        self.arguments = dict(arguments)
        self.parts = tuple(parts)

    @property
    def _identity(self) -> tuple[object, ...]:
        return type(self), *self.arguments.items(), self.parts

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Family) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __getitem__(self, name: str) -> Expr:
        return self.arguments[name]

    @classmethod
    def forms_for(cls, n_parts: int) -> tuple[Mapping[str, Range], ...]:
        """The `forms`, given how many inner distributions there are."""
        return cls.forms

    @property
    def form(self) -> Mapping[str, Range]:
        """The form in which the arguments were given."""
        forms = self.forms_for(len(self.parts))
        return next(form for form in forms if form.keys() == self.arguments.keys())

    def rebuilt(self, change: Callable[[Expr], Expr]) -> Family:
        """The same distribution with every argument, inner ones too, passed through `change`."""
        parts = [part.rebuilt(change) for part in self.parts]
        return type(self)({name: change(self[name]) for name in self.form}, parts)

    # Where the arguments and the response may lie.

    def ranges(self) -> list[tuple[str, Expr, Range]]:
        """Name, expression and range of every argument, inner distributions first."""
        inner = [entry for part in self.parts for entry in part.ranges()]
        return inner + [(name, self[name], span) for name, span in self.form.items()]

    @property
    def expressions(self) -> list[Expr]:
        """Those of `ranges`."""
        return [expr for _, expr, _ in self.ranges()]

    def constraints(self) -> list[Expr]:
        """What must be at least 0 for the arguments to go together, beyond their ranges."""
        return [slack for part in self.parts for slack in part.constraints()]

    def reductions(self) -> list[Reduction]:
        """Those whose maxima a free climb may miss."""
        return []

    def spikes_above(self, rows: Floats) -> list[tuple[Expr, Floats]]:
        """Arguments above whose given values the likelihood grows without limit.

        `rows` is the number of rows for each coefficient of the first argument.
        """
        return []

    def cautions(self) -> list[Caution]:
        """Where a maximum, though it is one, may mislead."""
        return [caution for part in self.parts for caution in part.cautions()]

    def support(self) -> tuple[Expr, Expr]:
        """The least and greatest response, which may be infinite."""
        return constant(self.responses.low), constant(self.responses.high)

    def rules(self, y: Expr) -> list[Rule]:
        """What a row must meet to be possible."""
        rules = [
            Rule(is_whole(self[name]) & (self[name] >= 0), "a whole number, 0 or more", name)
            for name in self.data_arguments
        ]
        low, high = self.support()
        if self.discrete and low.equals(0):
            rules.append(Rule(is_whole(y) & (y >= 0), "a whole number, 0 or more"))
            low = -INF
        elif self.discrete:
            rules.append(Rule(is_whole(y), "a whole number"))
        return rules + self.limit_rules(y, low, high, closed=self.discrete or self.includes_ends)

    def limit_rules(self, y: Expr, low: Expr, high: Expr, *, closed: bool) -> list[Rule]:
        """That `y` lies between two limits, or on them if they are `closed`."""

        def called(end: Expr, otherwise: str) -> str:
            if end.is_constant:
                return f"{end.value:.15g}"
            return next((name for name in self.form if self[name] is end), otherwise)

        least, most = called(low, "the lower limit"), called(high, "the upper limit")
        above = Rule(y >= low, f"at least {least}") if closed else Rule(y > low, f"above {least}")
        below = Rule(y <= high, f"at most {most}") if closed else Rule(y < high, f"below {most}")
        return [rule for rule, end in ((above, low), (below, high)) if not is_open(end)]

    def slacks(self, y: Expr) -> list[Expr]:
        """The distance from `y` to each edge of the support, positive inside."""
        low, high = self.support()
        return [slack for slack, end in ((y - low, low), (high - y, high)) if not is_open(end)]

    # Probabilities.

    def logpdf(self, y: Expr) -> Expr:
        """The log-density or log-mass, for a `y` that meets the rules."""
        raise NotImplementedError(f"{self.name} must define logpdf.")

    def tails(self, y: Expr) -> Tails:
        """Both log tails, for a `y` inside the support: for counts, whole and below the top."""
        return numeric.tails(self, y)

    def log_density(self, y: Expr) -> Expr:
        """`logpdf` for any `y`."""
        possible = all_hold(self.rules(y)) & (y > -INF) & (y < INF)
        return fn.where(possible, self.logpdf(y), -INF)

    def log_tails(self, y: Expr) -> Tails:
        """`tails` for any `y`."""
        low, high = self.support()
        y = fn.floor(y) if self.discrete else y
        below = (y < low) | (y <= -INF) if self.discrete or self.atom_at_zero else y <= low
        if y.equals(math.inf) or y.equals(-math.inf) or below is fn.TRUE:
            return (fn.ZERO, -INF) if y.equals(math.inf) else (-INF, fn.ZERO)
        return choose_tails(below, (-INF, 0), choose_tails(y >= high, (0, -INF), self.tails(y)))

    def log_lower(self, y: Expr) -> Expr:
        """log P(Y <= y), for any `y`."""
        return self.log_tails(y)[0]

    def log_upper(self, y: Expr) -> Expr:
        """log P(Y > y), for any `y`."""
        return self.log_tails(y)[1]

    def log_between(self, low: Expr, high: Expr) -> Expr:
        """log P(low < Y <= high), accurate in either tail."""
        if high.equals(math.inf):
            return self.log_upper(low)
        (under_low, over_low), (under_high, over_high) = self.log_tails(low), self.log_tails(high)
        larger = fn.where(under_low < LOG_HALF, under_high, over_low)
        smaller = fn.where(under_low < LOG_HALF, under_low, over_high)
        difference = log_difference(larger, smaller)
        if self.discrete or is_open(low):
            return difference
        # Tails that nearly agree have no digits left to subtract, but the density is nearly flat.
        direct, is_flat = numeric.narrow_mass(self, low, high)
        narrow = fn.where(is_flat, direct, difference)
        return fn.where(larger - smaller < numeric.NARROW, narrow, difference)

    def log_divisor(self, low: Expr, high: Expr) -> Expr:
        """`log_between`, or NaN if it is so small that dividing by it would leave no digits."""
        log_mass = self.log_between(low, high)
        return fn.where(log_mass > _LEAST_DIVISOR, log_mass, math.nan)

    def logpdf_between(self, y: Expr, low: Expr, high: Expr) -> Expr:
        """`logpdf` given that low < Y <= high."""
        return self.logpdf(y) - self.log_divisor(low, high)

    def tails_between(self, y: Expr, low: Expr, high: Expr) -> Tails:
        """`tails` given that low < Y <= high."""
        lower, upper = self.log_between(low, y), self.log_between(y, high)
        log_mass = self.log_divisor(low, high)
        return from_smaller_tail(lower - log_mass, upper - log_mass)

    def just_below(self, y: Expr) -> Expr:
        """A point t with P(Y <= t) = P(Y < y), which makes a lower limit inclusive."""
        if self.discrete:
            return -fn.floor(-y) - 1
        return fn.where(fn.equal(y, 0), -math.ulp(0), y) if self.atom_at_zero else y

    def log_at_risk(self, y: Expr) -> Expr:
        """log P(Y >= y), by which the density is divided to give the hazard."""
        return self.log_upper(self.just_below(y))

    def hazard(self, y: Expr) -> Expr:
        """NaN at an edge that no response can equal, where it could be 0, finite or infinite."""
        closed = self.discrete or self.includes_ends or self.atom_at_zero
        on_edge = fn.FALSE if closed else fn.equal(y, self.support()[0])
        return fn.where(on_edge, math.nan, fn.exp(self.log_hazard(y)))

    def log_hazard(self, y: Expr) -> Expr:
        """NaN where so few are left at risk that the ratio has no digits."""
        at_risk = self.log_at_risk(y)
        return fn.where(at_risk > _LEAST_DIVISOR, self.log_density(y) - at_risk, math.nan)

    # Quantiles, moments and random values.

    def inverse(self, p: Expr) -> Expr:
        """The quantile for 0 < p < 1. Forms in log(p) and log1m(p) stay accurate in the tails."""
        return numeric.quantile(self, p)

    def inverse_between(self, p: Expr, low: Expr, high: Expr) -> Expr:
        """`inverse` given that low < Y <= high."""
        return numeric.quantile_between(self, low, high, p)

    def bracket(self, log_odds: Expr) -> tuple[Expr, Expr]:
        """Limits within which to search for the quantile at these odds, if it has no formula."""
        return self.support()

    def quantile(self, p: Operand) -> Expr:
        """The least y with P(Y <= y) >= p."""
        low, high = self.support()
        odds = fn.logit(p)
        found = fn.where(fn.equal(odds, odds), self.inverse(as_expr(p)), math.nan)
        return fn.where(fn.equal(odds, -INF), low, fn.where(fn.equal(odds, INF), high, found))

    def moments(self) -> Moments:
        """The mean and variance. One that does not exist is NaN or infinite."""
        return numeric.moments(self, -INF, INF)

    def moments_between(self, low: Expr, high: Expr) -> Moments:
        """The mean and variance given that low < Y <= high."""
        return numeric.moments(self, low, high)

    def expectation(self) -> Expr:
        """The mean."""
        return self.moments()[0]

    def variance(self) -> Expr:
        """The second of the `moments`."""
        return self.moments()[1]

    def saturated(self, y: Expr) -> Family | None:
        """The same family with the mean that makes `y` likeliest, if that is known."""
        return None

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        """One random response a row."""
        return numeric.draw(self, rng, value)

    # Starting values.

    def start(self, sample: Sample) -> Starts:
        """Rough values of the arguments. This default goes by their names."""
        mean = sample.mean(sample.y)
        size = mean if self.responses.low == 0 else sample.spread(sample.y)
        found = dict.fromkeys(("mean", "mu", "loc", "location"), mean)
        return found | {"scale": size, "rate": 1 / size, "sd": sample.spread(sample.y)}

    def rowwise(self, sample: Sample) -> Starts:
        """The argument that follows the response, judged from each row alone."""
        y = sample.y + 0.5 if self.discrete else sample.y
        names = ("mean", "mu", "loc", "location", *(("scale",) if self.responses.low == 0 else ()))
        return next(({name: y} for name in names if name in self.arguments), {})

    def guesses(self, sample: Sample) -> list[Guess]:
        """A guess for every argument that can be estimated, inner distributions first."""
        if not sample.y.size:
            inner = [guess for part in self.parts for guess in part.guesses(sample)]
            return inner + self._as_guesses(sample, {}, {})
        with np.errstate(all="ignore"):
            sample = self._usable(sample)
            starts = self.start(sample)
            seen = self.part_samples(sample, starts)
            inner = [g for part, s in zip(self.parts, seen, strict=True) for g in part.guesses(s)]
            return inner + self._as_guesses(sample, starts, self.rowwise(sample))

    def part_samples(self, sample: Sample, starts: Starts) -> list[Sample]:
        """What each inner distribution should guess from, given the guesses for this one."""
        return [sample for _ in self.parts]

    def _usable(self, sample: Sample) -> Sample:
        """Without rows outside the support, which censoring or a mixture can bring."""
        y, span = sample.y, self.responses
        if span == REAL:
            return sample
        if self.discrete or self.includes_ends:
            return sample.only((y >= span.low) & (y <= span.high), typical(span))
        return sample.only((y > span.low) & (y < span.high), typical(span))

    def _as_guesses(self, sample: Sample, pooled: Starts, rowwise: Starts) -> list[Guess]:
        rows = sample.y.size
        return [
            Guess(
                self[name],
                span,
                inside(pooled.get(name, math.nan), span, rows),
                sample.weight,
                inside(rowwise[name], span, rows) if name in rowwise else None,
            )
            for name, span in self.form.items()
            if name not in self.data_arguments
        ]
