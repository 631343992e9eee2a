"""One observation statement bound to data: the log-likelihood of each kind of row."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, lru_cache

import numpy as np

from likelier.algebra import Expr, Range, fn, may_be_negative, walk
from likelier.arrays import Floats, Mask
from likelier.families import Family
from likelier.families.base import INF
from likelier.families.limits import Truncated, greater, lesser
from likelier.model.rows import Rows
from likelier.records import dataclass


def slacks_of(family: Family) -> list[Expr]:
    """What must be at least 0 for its arguments to be valid."""
    slacks = [*family.constraints()]
    for _, expr, allowed in family.ranges():
        slacks += [expr - allowed.low] if allowed.low > -math.inf else []
        slacks += [allowed.high - expr] if allowed.high < math.inf else []
    return slacks + [node.args[0] for node in walk(family.expressions) if node.function is fn.sqrt]


@dataclass(frozen=True)
class Piece:
    """The rows of one kind: exact, or censored on one side or both."""

    mask: Mask | None
    """None for all rows."""
    terms: Expr
    support_slacks: list[Expr]


@dataclass(frozen=True)
class Response:
    label: str
    family: Family
    low: Expr
    high: Expr
    """The response lies in (low, high], or is exactly `low` where the two are equal."""
    known: Mapping[str, Range]
    """The range of each column that the arguments use."""
    once: bool = False
    """Whether it is one measurement for each group, of which every row holds a copy."""
    conditions: tuple[Expr, ...] = ()
    """What must be at least 0 for the latent variables to have distributions."""
    present: str = ""
    """With several tables, the column that is 1 in its own rows and 0 in the others."""

    def own(self, rows: Rows) -> Mask:
        """Which rows are its own."""
        return rows.columns[self.present] > 0 if self.present else np.ones(len(rows), bool)

    def within(self, rows: Rows) -> Rows:
        """Without the rows that are not its own."""
        return rows.take(self.own(rows)) if self.present else rows

    def observed(self, rows: Rows) -> Rows:
        """The rows at which it counts."""
        if not self.once:
            return self.within(rows)
        return replace(rows.take(rows.offsets[:-1][rows.counts > 0]), weight=None)

    @property
    def censored(self) -> bool:
        return self.low is not self.high

    @property
    def arguments(self) -> list[Expr]:
        return self.family.expressions

    @cached_property
    def truncation(self) -> tuple[Expr, Expr]:
        """The interval (entry, limit] outside which the data say that a row would be unrecorded."""
        return _known_limits(self.family)[1:]

    @cached_property
    def untruncated(self) -> Family:
        """The distribution before that selection."""
        return _known_limits(self.family)[0]

    @cached_property
    def range_slacks(self) -> list[Expr]:
        """What must stay at or above 0 for the arguments to be valid, unless that is certain."""
        slacks = [*slacks_of(self.family), *self.conditions]
        varying = [slack for slack in dict.fromkeys(slacks) if slack.is_estimated]
        return may_be_negative(varying, self.known)

    @cached_property
    def valid(self) -> Expr:
        """0 where the arguments are valid, and minus infinity elsewhere."""
        return _guard([slack >= 0 for slack in self.range_slacks])

    @cached_property
    def _exact(self) -> tuple[Expr, list[Expr]]:
        terms, slacks = _exact_terms(self.family, self.low)
        return terms + self.valid, list(slacks)

    def pieces(self, rows: Rows) -> list[Piece]:
        found = self._kinds_of_row(rows)
        if not self.present or (own := self.own(rows)).all():
            return found
        return [replace(p, mask=own if p.mask is None else p.mask & own) for p in found]

    def _kinds_of_row(self, rows: Rows) -> list[Piece]:
        if not self.censored:
            return [Piece(None, *self._exact)]
        low, high = rows.columns[self.low.name], rows.columns[self.high.name]
        exact, above, below = low == high, high == math.inf, low == -math.inf
        found = [Piece(exact, *self._exact)] if exact.any() else []
        if (above & ~below).any():
            found.append(Piece(above & ~below, self.family.log_upper(self.low) + self.valid, []))
        if (below & ~above).any():
            found.append(Piece(below & ~above, self.family.log_lower(self.high) + self.valid, []))
        if (between := ~(exact | above | below)).any():
            found.append(
                Piece(between, self.family.log_between(self.low, self.high) + self.valid, [])
            )
        return found

    def pointwise(self, rows: Rows, x: Floats) -> Floats:
        """Each row's log-likelihood, before weights."""
        total = np.zeros(len(rows))
        for piece in self.pieces(rows):
            if piece.mask is None:
                (total[:],) = rows.values([piece.terms], x)
            else:
                (total[piece.mask],) = rows.take(piece.mask).values([piece.terms], x)
        return np.where(np.isnan(total), -math.inf, total)

    def stand_in(self, rows: Rows) -> Floats:
        """One value for each row: the response, or a point of its interval."""
        low, high = rows.columns[self.low.name], rows.columns[self.high.name]
        if not self.censored:
            return low
        with np.errstate(invalid="ignore"):
            return np.where(
                low == -math.inf, high, np.where(high == math.inf, low, (low + high) / 2)
            )


@lru_cache(maxsize=256)
def _exact_terms(family: Family, y: Expr) -> tuple[Expr, tuple[Expr, ...]]:
    rules = [rule.holds for rule in family.rules(y) if rule.holds.is_estimated]
    return family.logpdf(y) + _guard(rules), tuple(w for w in family.slacks(y) if w.is_estimated)


def _known_limits(family: Family) -> tuple[Family, Expr, Expr]:
    if not isinstance(family, Truncated):
        return family, -INF, INF
    inner, entry, limit = _known_limits(family.inner)
    kept = dict(family.arguments)
    if not family.low.is_estimated:
        entry, kept["low"] = greater(entry, family.before), -INF
    if not family.high.is_estimated:
        limit, kept["high"] = lesser(limit, family.high), INF
    # A limit that is estimated is part of the distribution.
    return (
        Truncated(kept, [inner]) if any(a.is_estimated for a in kept.values()) else inner,
        entry,
        limit,
    )


def _guard(conditions: list[Expr]) -> Expr:
    holds = fn.TRUE
    for condition in conditions:
        holds &= condition
    return fn.where(holds, 0, -math.inf)
