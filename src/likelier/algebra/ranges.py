"""Ranges of values, and interval arithmetic that bounds an expression."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from likelier.algebra import functions as fn
from likelier.algebra.expr import Expr, walk


@dataclass(frozen=True)
class Range:
    """The values from `low` to `high`. Whether an end is allowed is for the density to say."""

    low: float = -math.inf
    high: float = math.inf
    period: float | None = None
    """For an angle: values this far apart mean the same."""

    def __and__(self, other: "Range") -> "Range":
        return Range(
            max(self.low, other.low), min(self.high, other.high), self.period or other.period
        )


REAL = Range()
POSITIVE = Range(0)
UNIT = Range(0, 1)
ANGLE = Range(period=2 * math.pi)


def _product(a: Range, b: Range) -> Range:
    corners = [x * y if x and y else 0.0 for x in (a.low, a.high) for y in (b.low, b.high)]
    return Range(min(corners), max(corners))


def _reciprocal(a: Range) -> Range:
    if a.low < 0 < a.high:
        return REAL
    return Range(1 / a.high if a.high else -math.inf, 1 / a.low if a.low else math.inf)


def _size(a: Range) -> Range:
    return Range(max(a.low, -a.high, 0), max(-a.low, a.high))


def _bound(node: Expr, args: list[Range]) -> Range:
    function, a, b = node.function, args[0], args[-1]
    assert function is not None
    if function is fn.add:
        return Range(a.low + b.low, a.high + b.high)
    if function is fn.subtract:
        return Range(a.low - b.high, a.high - b.low)
    if function is fn.same:
        return a
    if function is fn.negative:
        return Range(-a.high, -a.low)
    if function in (fn.multiply, fn.times):
        return _product(_size(a), _size(a)) if node.args[0] is node.args[1] else _product(a, b)
    if function is fn.divide:
        return _product(a, _reciprocal(b))
    if function is fn.absolute:
        return _size(a)
    if function is fn.power:
        return POSITIVE if a.low >= 0 or (b.low == b.high and b.low % 2 == 0) else REAL
    if function in (fn.sin, fn.cos):
        return Range(-1, 1)
    if function is fn.where:
        return Range(min(args[1].low, b.low), max(args[1].high, b.high))
    if function in (fn.maximum, fn.minimum):
        return Range(float(function.array(a.low, b.low)), float(function.array(a.high, b.high)))
    if function in (fn.sqrt, fn.log):
        a &= POSITIVE
    if function.increasing:
        with np.errstate(all="ignore"):
            return Range(*map(float, function.array(np.array([a.low, a.high], dtype=float))))
    return REAL


def extent(expr: Expr, known: Mapping[str, Range]) -> Range:
    """A range that holds every value of the expression. Symbols not in `known` can be anything."""
    return _extents([expr], known)[expr]


def may_be_negative(exprs: Sequence[Expr], known: Mapping[str, Range]) -> list[Expr]:
    ranges = _extents(exprs, known)
    return [expr for expr in exprs if ranges[expr].low < 0]


def _extents(exprs: Sequence[Expr], known: Mapping[str, Range]) -> dict[Expr, Range]:
    ranges: dict[Expr, Range] = {}
    for node in walk(exprs):
        if node.function is None:
            found = known.get(node.name, REAL) if node.name else Range(node.value, node.value)
        else:
            found = _bound(node, [ranges[arg] for arg in node.args])
        if math.isnan(found.low) or math.isnan(found.high):
            found = Range(
                float(np.fmax(found.low, -math.inf)), float(np.fmin(found.high, math.inf))
            )
        ranges[node] = found if found.period is None else Range(found.low, found.high)
    return ranges
