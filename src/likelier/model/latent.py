"""Latent variables bound to data: their groupings, and the scales on which they are integrated.

A continuous one is written as a function of a score that is about standard normal whatever the
parameters are. The integral is then as easy when a spread is 0 as when it is not, and a density
that is infinite at an edge, as a gamma's can be, has a mode.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import field, replace

import numpy as np

from likelier.algebra import (
    Expr,
    Range,
    Role,
    Symbol,
    extent,
    fn,
    numbered,
    substitute,
    symbol,
    symbols_of,
)
from likelier.arrays import Floats, Ints, Mask, renumbered
from likelier.families import Family
from likelier.families.base import is_open
from likelier.model.encoding import LevelEncoder, Source, TermEncoder
from likelier.model.response import slacks_of
from likelier.model.rows import Rows
from likelier.records import dataclass
from likelier.special.gamma import LOG_ROOT_TAU

MAX_EFFECTS = 12
"""For each level, in one bar."""
_NEARLY_CONSTANT = 1e-5
"""With a relative spread below this, a density has lost its digits, and is as good as normal."""


def standard_normal(score: Expr) -> Expr:
    return -0.5 * (score * score) - LOG_ROOT_TAU


def connected(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """Given links between two sets of things, the connected set of each thing on either side."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    split = int(left.max()) + 1
    size = split + int(right.max()) + 1
    links = coo_array((np.ones(len(left), bool), (left, split + right)), (size, size))
    found = connected_components(links, directed=False)[1].astype(np.intp)
    return found[:split], found[split:]


@dataclass(frozen=True)
class Grouping:
    key: Symbol
    """The column that holds each row's level, as a number."""
    encoder: LevelEncoder

    @property
    def columns(self) -> tuple[str, ...]:
        return self.encoder.columns

    @property
    def name(self) -> str:
        return ":".join(self.columns)

    @property
    def size(self) -> int:
        """How many levels there are. Higher codes are of rows that have none."""
        return len(self.encoder.cells)

    def codes(self, rows: Rows) -> Ints:
        return rows.columns[self.key].astype(np.intp)

    def within(self, rows: Rows) -> Mask:
        """Which of the fitted rows have a level."""
        return self.codes(rows) < self.size

    def label(self, rows: Rows, row: int | np.intp) -> str:
        return str(self.encoder.labels(":")[self.codes(rows)[row]])

    def levels_in(self, rows: Rows) -> tuple[Ints, Ints]:
        """Each row's level, numbered on through the groups of rows, and the first row of each."""
        codes = self.codes(rows)
        return renumbered(rows.group * (codes.max(initial=0) + 1) + codes)


@dataclass(frozen=True, eq=False)
class Latent:
    name: str
    grouping: Grouping
    variable: Expr
    """What is integrated over: the score or, if it is discrete, the value."""
    value: Expr
    prior: Expr
    """The log-density of the variable."""
    family: Family | None = None
    """That of the value, unless the variable is standard normal."""
    inverse: Expr | None = None
    """With a family, the variable in terms of the value, for which its own symbol stands."""

    @property
    def discrete(self) -> bool:
        return self.family is not None and self.family.discrete

    def variable_at(self, value: Expr) -> Expr:
        assert self.inverse is not None
        return substitute([self.inverse], {self.variable: value})[0]

    @property
    def median(self) -> Expr:
        """Of the variable."""
        return fn.ZERO if self.family is None else self.variable_at(self.family.quantile(0.5))

    def draw(self, rows: Rows, x: Floats, rng: np.random.Generator) -> Floats:
        """The variable for each of some rows that stand for levels."""
        if self.family is None:
            return rng.normal(size=len(rows))
        with np.errstate(all="ignore"):
            values = self.family.draw(rng, lambda expr: rows.values([expr], x)[0])
        drawn = rows.with_columns({self.variable.name: values})
        return drawn.values([self.variable_at(self.variable)], x)[0]


@dataclass
class Hierarchy:
    latents: list[Latent] = field(default_factory=list)
    """Each comes after those on which its distribution depends."""
    slopes: dict[Symbol, tuple[TermEncoder, int]] = field(default_factory=dict)
    """What multiplies each random coefficient: one column of a design."""
    conditions: list[Expr] = field(default_factory=list)
    """What must be at least 0 for the variables to have distributions."""

    @property
    def groupings(self) -> list[Grouping]:
        return list({latent.grouping.key: latent.grouping for latent in self.latents}.values())

    def _grouping(self, columns: tuple[str, ...], source: Source) -> Grouping:
        for known in self.groupings:
            if set(known.columns) == set(columns):
                return known
        return Grouping(Symbol(f"level{len(self.groupings)}"), LevelEncoder.learn(columns, source))

    def add(self, name: str, columns: tuple[str, ...], family: Family, source: Source) -> Expr:
        """Returns the value."""
        v, grouping = numbered(Role.LATENT, len(self.latents)), self._grouping(columns, source)
        if family.discrete:
            latent = Latent(name, grouping, v, v, family.log_density(v), family, v)
        elif type(family).inverse is Family.inverse or family.parts or family.cost > 1:
            value, prior, inverse = _standardised(family, v)
            latent = Latent(name, grouping, v, value, prior, family, inverse)
        else:
            latent = Latent(name, grouping, v, family.inverse(fn.Phi(v)), standard_normal(v))
        low, high = family.support()
        width = [] if is_open(low) or is_open(high) else [high - low]
        self.conditions += slacks_of(family) + width
        self.latents.append(latent)
        return latent.value

    def add_normal(
        self, names: list[str], columns: tuple[str, ...], factor: list[list[Expr]], source: Source
    ) -> list[Expr]:
        """Effects of mean 0, given the Cholesky factor of their covariance."""
        grouping, first = self._grouping(columns, source), len(self.latents)
        scores = [numbered(Role.LATENT, first + k) for k in range(len(names))]
        for name, v, row in zip(names, scores, factor, strict=True):
            value = sum((entry * score for entry, score in zip(row, scores, strict=True)), fn.ZERO)
            self.latents.append(Latent(name, grouping, v, value, standard_normal(v)))
        return [latent.value for latent in self.latents[first:]]

    def add_slopes(self, encoder: TermEncoder, source: Source) -> dict[str, Expr]:
        """Each column of a design, by its label."""
        parts, found = encoder.encode(source), {}
        for k, label in sorted(p for c in parts for p in zip(c.positions, c.labels, strict=True)):
            found[label] = fn.ONE if label == "Intercept" else symbol(f"slope{len(self.slopes)}")
            if label != "Intercept":
                self.slopes[found[label].name] = encoder, int(k)
        return found

    def columns(self, source: Source, wanted: Collection[str] | None = None) -> dict[str, Floats]:
        """The levels and slopes of any rows."""
        found: dict[str, Floats] = {}
        for grouping in (g for g in self.groupings if wanted is None or g.key in wanted):
            found[grouping.key] = grouping.encoder.encode(source).astype(float)
        for name, (encoder, k) in self.slopes.items():
            for part in encoder.encode(source) if wanted is None or name in wanted else ():
                if k in part.positions:
                    own = True if part.codes is None else part.positions[part.codes] == k
                    found[name] = part.values * (own & (part.codes is None or part.codes >= 0))
        return found

    def known(self, data: Mapping[str, Range]) -> dict[str, Range]:
        """The range of each discrete variable."""
        found: dict[str, Range] = {}
        for latent in self.latents:
            if latent.family is not None and latent.discrete:
                low, high = (extent(end, {**data, **found}) for end in latent.family.support())
                found[latent.variable.name] = Range(low.low, high.high)
        return found

    def using(self, exprs: Sequence[Expr]) -> Hierarchy:
        """The variables that some expressions use, directly or through others' distributions."""
        symbols, found = symbols_of(exprs), []
        for latent in reversed(self.latents):
            if latent.variable.name in symbols:
                found.append(latent)
                symbols |= latent.prior.symbols
        return replace(self, latents=found[::-1])

    def units(self, rows: Rows) -> Ints:
        """Each row's independent unit: the rows that shared levels tie together."""
        if not self.groupings:
            return np.arange(len(rows))
        found = self.groupings[0].levels_in(rows)[0]
        for grouping in self.groupings[1:]:
            found = connected(found, grouping.levels_in(rows)[0])[0][found]
        return found

    def typical(self, expr: Expr) -> Expr:
        """With each latent variable at its median."""
        for latent in reversed(self.latents):
            (expr,) = substitute([expr], {latent.variable: latent.median})
        return expr

    def drawn(self, rows: Rows, x: Floats, rng: np.random.Generator) -> Rows:
        """The rows with new values of the latent variables, given one point for each group."""
        for latent in self.latents:
            level, first = latent.grouping.levels_in(rows)
            own = rows.take(first, np.searchsorted(rows.group[first], np.arange(rows.n_groups + 1)))
            rows = rows.with_columns({latent.variable.name: latent.draw(own, x, rng)[level]})
        return rows


def _standardised(family: Family, v: Expr) -> tuple[Expr, Expr, Expr]:
    """The value at a score, the score's log-density, and the score at a value.

    This is for families whose quantiles are slow. Any centre and spread give the same integral.
    """
    from likelier.families.real import LocationScale

    if isinstance(family, LocationScale):
        standard = type(family)(family.arguments | {"loc": fn.ZERO, "scale": fn.ONE})
        return family.loc + family.scale * v, standard.logpdf(v), (v - family.loc) / family.scale
    (low, high), (mean, variance) = family.support(), family.moments()
    if is_open(low) and is_open(high):
        centre, spread, size = mean, fn.sqrt(variance), fn.sqrt(mean * mean + variance)
    elif is_open(low) or is_open(high):
        gap = mean - low if is_open(high) else high - mean
        square = fn.log1p(variance / gap / gap)
        centre, spread, size = fn.log(gap) - square / 2, fn.sqrt(square), fn.ONE
    else:
        share = (mean - low) / (high - low)
        relative = variance / (high - low) ** 2 / (share * (1 - share)) ** 2
        centre, spread, size = fn.logit(share), fn.sqrt(fn.log1p(relative)), fn.ONE
    exists = variance < math.inf
    centre, spread = fn.where(exists, centre, 0), fn.where(exists, spread, 1)
    free = centre + spread * v
    if is_open(low) and is_open(high):
        value, log_slope, inverse = free, fn.ZERO, v
    elif is_open(high):
        value, log_slope, inverse = low + fn.exp(free), free, fn.log(v - low)
    elif is_open(low):
        value, log_slope, inverse = high - fn.exp(free), free, fn.log(high - v)
    else:
        value, inverse = low + (high - low) * fn.expit(free), fn.logit((v - low) / (high - low))
        log_slope = fn.log(high - low) + fn.log_expit(free) + fn.log_expit(-free)
    exact = family.logpdf(value) + log_slope + fn.log(spread)
    prior = fn.where(exists & (spread < _NEARLY_CONSTANT * size), standard_normal(v), exact)
    return value, prior, (inverse - centre) / spread
