"""The term that makes a factor of numbers, by the interval in which each lies."""

import math
from collections.abc import Callable
from dataclasses import field, replace
from itertools import pairwise

import numpy as np

from likelier.algebra import Expr
from likelier.arrays import Floats, Ints
from likelier.errors import DataError
from likelier.language import Call, Items, Node, Text
from likelier.model.signatures import flag, matched
from likelier.records import dataclass

MAX_INTERVALS = 1000
_MARGIN = 0.001
"""The share of their range by which equal intervals reach beyond the data, as in R."""
_ARGUMENTS = ("x", "breaks", "labels", "include.lowest", "right", "dig.lab")
_LABEL_DIGITS, _MOST_DIGITS = 3, 17
_SEQUENCE_FUZZ = 1e-10
"""The share of a step by which a sequence may miss its end through rounding."""


@dataclass(frozen=True)
class Cut:
    label: str = field(compare=False)
    value: Expr
    count: int
    breaks: tuple[float, ...]
    """Until they are learnt, there are none for `count` equal intervals."""
    names: tuple[str, ...]
    """Of the intervals, if the user gave any."""
    right: bool
    """Whether an interval holds its right end, and not its left."""
    closed: bool
    """Whether the outer end that would be left out is held too."""
    digits: int = field(compare=False)
    """The fewest that a break is written with."""
    occupied: tuple[int, ...] = ()
    """The intervals that hold fitted rows, which are the levels."""

    @classmethod
    def read(cls, node: Call, data: Callable[[Node], Expr]) -> "Cut":
        given = matched(node, _ARGUMENTS, required=2)
        numbers = sorted(_numbers(given["breaks"], data))
        breaks, count = (numbers, len(numbers) - 1) if len(numbers) != 1 else ([], numbers[0])
        if count not in range(1 if breaks else 2, MAX_INTERVALS + 1) or len({*breaks}) < len(
            breaks
        ):
            raise given["breaks"].at.error(
                "Give breaks that differ, as in [0, 10, 20], or a number of equal intervals from 2 "
                f"to {MAX_INTERVALS:,}."
            )
        names = _names(given["labels"], int(count)) if "labels" in given else ()
        ends = flag(given, "right", True), flag(given, "include.lowest", False)
        digits = _number(given["dig.lab"], data) if "dig.lab" in given else _LABEL_DIGITS
        if digits not in range(1, _MOST_DIGITS + 1):
            raise node.at.error(f"dig.lab must be a whole number from 1 to {_MOST_DIGITS}.")
        value = data(given["x"])
        return cls(node.at.source, value, int(count), tuple(breaks), names, *ends, int(digits))

    def learnt(self, values: Floats, weights: Floats) -> "Cut":
        found = self
        if not self.breaks:
            breaks = np.linspace(values.min(), values.max(), self.count + 1)
            breaks[[0, -1]] += np.ptp(values) * np.array([-_MARGIN, _MARGIN])
            if not (np.diff(breaks) > 0).all():
                raise DataError(f"{self.label} needs values that differ.")
            found = replace(self, breaks=tuple(breaks.tolist()))
        places = found.intervals(values)
        return replace(found, occupied=tuple(np.unique(places[places >= 0]).tolist()))

    def intervals(self, values: Floats) -> Ints:
        """The one that holds each value, or -1."""
        places = np.searchsorted(self.breaks, values, "left" if self.right else "right") - 1
        if self.closed:
            end = 0 if self.right else -1
            places[values == self.breaks[end]] = end % self.count
        return np.where(places < self.count, places, -1)

    @property
    def ranges(self) -> list[str]:
        """Each interval as R writes it, with the fewest digits that tell the breaks apart."""
        for digits in range(self.digits, _MOST_DIGITS + 1):
            ends = [_written(end, digits) for end in self.breaks]
            if len(set(ends)) == len(ends):
                break
        found = [f"({a},{b}]" if self.right else f"[{a},{b})" for a, b in pairwise(ends)]
        if self.closed:
            outer = 0 if self.right else -1
            found[outer] = f"[{found[outer][1:-1]}]"
        return found

    @property
    def all_levels(self) -> list[str]:
        return list(self.names) or self.ranges

    @property
    def levels(self) -> tuple[str, ...]:
        names = self.all_levels
        return tuple(names[k] for k in self.occupied)


def _written(end: float, digits: int) -> str:
    return f"{end:.{digits}g}" if math.isfinite(end) else " Inf" if end > 0 else "-Inf"


def _number(node: Node, data: Callable[[Node], Expr]) -> float:
    value = data(node)
    if not value.is_constant or math.isnan(value.value):
        raise node.at.error("Only numbers can stand here, as in cut(x, [0, 10, 20]).")
    return value.value


def _numbers(node: Node, data: Callable[[Node], Expr]) -> list[float]:
    if isinstance(node, Items):
        return [number for item in node.items for number in _numbers(item, data)]
    if not (isinstance(node, Call) and node.name == "seq"):
        return [_number(node, data)]
    given = matched(node, ("from", "to", "by"), required=3)
    first, last, step = (_number(given[name], data) for name in ("from", "to", "by"))
    if not step > 0 or not 1 <= (steps := (last - first) / step + _SEQUENCE_FUZZ) <= MAX_INTERVALS:
        raise node.at.error(f"This must rise from its start in 1 to {MAX_INTERVALS:,} steps.")
    return [min(first + k * step, last) for k in range(int(steps) + 1)]


def _names(node: Node, count: int) -> tuple[str, ...]:
    items = node.items if isinstance(node, Items) else ()
    names = tuple(item.value if isinstance(item, Text) else item.at.source for item in items)
    if not len(set(names)) == len(names) == count:
        raise node.at.error(f"labels must list {count} different names, one for each interval.")
    return names
