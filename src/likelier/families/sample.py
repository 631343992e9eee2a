"""What a family sees of the data when it guesses its arguments, and what it answers."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from likelier.algebra import Expr, Range
from likelier.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class Sample:
    """Responses of one or more groups, each group's rows together.

    Each summary is weighted, is taken within each group, and broadcasts against the rows.
    """

    y: Floats
    """One finite value a row. A censored row has a value that stands for it."""
    weight: Floats
    group: Ints
    """The group of each row, ascending. A group number may have no rows."""
    known: Callable[[Expr], Floats | None]
    """An expression's value at each row, or None if it depends on a parameter."""
    variant: int = 0
    """0 asks for the best single guess. Each higher number asks for a different one."""

    @functools.cached_property
    def _starts(self) -> Ints:
        if self.group[0] == self.group[-1]:
            return np.zeros(1, dtype=np.intp)
        return np.flatnonzero(np.diff(self.group, prepend=-1))

    def _per_row(self, per_group: Floats) -> Floats:
        if per_group.size == 1:
            return per_group
        return np.repeat(per_group, np.diff(self._starts, append=self.y.size))

    def _reduce(self, operation: np.ufunc, x: Floats) -> Floats:
        return self._per_row(operation.reduceat(x, self._starts))

    @functools.cached_property
    def count(self) -> Floats:
        return self._reduce(np.add, self.weight)

    def mean(self, x: Floats | Mask) -> Floats:
        return self._reduce(np.add, self.weight * x) / self.count

    def min(self, x: Floats) -> Floats:
        return self._reduce(np.minimum, np.where(self.weight > 0, x, np.inf))

    def max(self, x: Floats) -> Floats:
        return self._reduce(np.maximum, np.where(self.weight > 0, x, -np.inf))

    def spread(self, x: Floats, centre: Floats | None = None, flat: float | None = None) -> Floats:
        """The root mean square about the centre. If there is none: `flat`, or a size to suit x."""
        centre = self.mean(x) if centre is None else centre
        found = np.sqrt(self.mean((x - centre) ** 2))
        size = np.abs(centre) if centre.size == 1 else self.mean(np.abs(centre))
        otherwise = np.where(size > 0, 0.1 * size, 1.0) if flat is None else flat
        return np.where(found > 1e-14 * size, found, otherwise)

    def _ordered(self, x: Floats) -> tuple[Ints, Floats, Floats]:
        """The order that sorts each group, and the share of weight before and through each row."""
        order = np.lexsort((x, self.group))
        weight = self.weight[order]
        through = np.cumsum(weight)
        through -= self._per_row((through - weight)[self._starts])
        # Rounding keeps the weight of earlier groups from breaking a tie.
        return (
            order,
            np.round((through - weight) / self.count, 9),
            np.round(through / self.count, 9),
        )

    def quantile(self, x: Floats, p: float) -> Floats:
        order, before, through = self._ordered(x)
        first = self._reduce(np.minimum, np.where(through >= p, x[order], np.inf))
        return (first + self._reduce(np.maximum, np.where(before <= p, x[order], -np.inf))) / 2

    def rank(self, x: Floats) -> Floats:
        """The share of each row's group that lies below it, with half of its ties."""
        order, before, through = self._ordered(x)
        fresh = np.diff(x[order], prepend=np.nan) != 0
        fresh[self._starts] = True
        first = np.flatnonzero(fresh)
        lengths = np.diff(first, append=x.size)
        ranks = np.empty_like(before)
        ranks[order] = np.repeat((before[first] + through[first + lengths - 1]) / 2, lengths)
        return ranks

    def given(self, argument: Expr, otherwise: Any) -> Floats:
        """The argument's values if they are known, or else the guess."""
        values = self.known(argument)
        return np.asarray(otherwise if values is None else values, dtype=float)

    def pick(self, *choices: float) -> float:
        """The choice for this variant."""
        return choices[self.variant % len(choices)]

    def only(self, keep: Mask, stand_in: float) -> "Sample":
        """Without the other rows: they get no weight, and a typical value or else `stand_in`."""
        if keep.all():
            return self
        some = self.mean(keep) > 0
        kept = replace(self, weight=np.where(keep | ~some, self.weight, 0.0))
        return replace(kept, y=np.where(keep, self.y, np.where(some, kept.mean(self.y), stand_in)))


@dataclass(frozen=True)
class Guess:
    """A rough value for one argument. Arrays have one value for each row of the sample."""

    argument: Expr
    range: Range
    pooled: Floats
    """From the whole group, as if its rows were alike. Finite and strictly inside the range."""
    weight: Floats
    """How much each row bears on this argument."""
    rowwise: Floats | None = None
    """For the argument that follows the response: its value judged from the row alone."""


def typical(span: Range) -> float:
    """A value inside the range, for when the data suggest none."""
    if np.isfinite(span.low):
        return (span.low + span.high) / 2 if np.isfinite(span.high) else span.low + 1
    return span.high - 1 if np.isfinite(span.high) else 0.0


def inside(values: Any, span: Range, rows: int) -> Floats:
    """One value a row, with a typical one in place of any not strictly inside the range."""
    fits = (values > span.low) & (values < span.high)
    return np.broadcast_to(np.where(fits, values, typical(span)), rows)
