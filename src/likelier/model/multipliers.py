"""Solve for a curve's height in the middle of the data, in place of a multiplier far outside them.

In a*exp(b*year) or a*mass^b, the plausible values of `a` can span fifty powers of ten, along a
ridge too bent to follow. The height a*exp(b*middle) is as tame as the data are.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from likelier.algebra import Expr, fn, symbol, transform, walk
from likelier.arrays import Floats

_OFF_CENTRE = 4.0
"""In standard deviations."""


@dataclass
class Centring:
    products: dict[Expr, Expr] = field(default_factory=dict)
    """What stands for each product that has been centred."""
    heights: dict[Expr, tuple[Expr, Expr]] = field(default_factory=dict)
    """For each multiplier, the symbol of its height and the log of the height over it."""

    def apply(self, exprs: Sequence[Expr]) -> list[Expr]:
        if not self.products:
            return list(exprs)
        return transform(exprs, lambda node: self.products.get(node, node))


def _factors(node: Expr, power: int = 1) -> list[tuple[Expr, int]]:
    if node.function is fn.negative:
        return [(-fn.ONE, 1), *_factors(node.args[0], power)]
    if node.function not in (fn.multiply, fn.divide):
        return [(node, power)]
    second = power if node.function is fn.multiply else -power
    return _factors(node.args[0], power) + _factors(node.args[1], second)


def _product(factors: Sequence[tuple[Expr, int]]) -> Expr:
    total = fn.ONE
    for factor, power in factors:
        total = total * factor if power > 0 else total / factor
    return total


@dataclass
class _Finder:
    rates: Collection[str]
    data: Collection[str]
    value: Callable[[Expr], Floats]

    def is_data(self, expr: Expr) -> bool:
        return all(name in self.data for name in expr.symbols)

    def is_rate(self, expr: Expr) -> bool:
        return bool(expr.symbols) and all(name in self.rates for name in expr.symbols)

    def middle(self, expr: Expr) -> float:
        """The mean of some data if it is far from 0, or else 0."""
        values = self.value(expr)
        values = values[np.isfinite(values)]
        far = len(values) and abs(values.mean()) > _OFF_CENTRE * values.std() > 0
        return float(values.mean()) if far else 0.0

    def exponent(self, node: Expr) -> tuple[Expr, Expr]:
        """A sum of rates times data with the data centred, and what that took off."""
        if node.function in (fn.add, fn.subtract):
            left, right = map(self.exponent, node.args)
            return node.function(left[0], right[0]), node.function(left[1], right[1])
        factors = _factors(node)
        data = _product([pair for pair in factors if self.is_data(pair[0])])
        rate = _product([pair for pair in factors if not self.is_data(pair[0])])
        if self.is_rate(rate) and (middle := self.middle(data)):
            return rate * (data - middle), rate * middle
        return node, fn.ZERO

    def growth(self, node: Expr) -> tuple[Expr, Expr]:
        """An exponential or a power divided by its value in the middle, and the log of that."""
        if node.function is fn.exp:
            centred, shift = self.exponent(node.args[0])
            return fn.exp(centred), shift
        if node.function is fn.power:
            base, power = node.args
            if self.is_data(base) and self.is_rate(power) and (middle := self.middle(fn.log(base))):
                return (base / np.exp(middle).item()) ** power, power * middle
            if self.is_rate(base) and self.is_data(power) and (middle := self.middle(power)):
                return base ** (power - middle), fn.log(base) * middle
        return node, fn.ZERO


def centre_multipliers(
    roots: Sequence[Expr],
    multipliers: Collection[Expr],
    indexed_by: Mapping[str, tuple[str, ...]],
    data: Collection[str],
    value: Callable[[Expr], Floats],
) -> Centring:
    """`multipliers` are the unknowns that may be rescaled. One that occurs twice is left alone.

    `indexed_by` has the columns by whose levels each unknown varies: none for a scalar.
    """
    found, nodes = Centring(), walk(roots)
    if not any(node.function in (fn.exp, fn.power) for node in nodes):
        return found
    uses = [*roots, *(arg for node in nodes for arg in node.args)]
    lone = {multiplier for multiplier in multipliers if uses.count(multiplier) == 1}

    def change(node: Expr) -> Expr:
        factors = _factors(node)
        key = next((factor for factor, power in factors if power > 0 and factor in lone), None)
        if key is None or node.function not in (fn.multiply, fn.divide):
            return node
        rates = [name for name, by in indexed_by.items() if by in ((), indexed_by[key.name])]
        grown = [_Finder(rates, data, value).growth(factor) for factor, _ in factors]
        shift = sum((power * g[1] for (_, power), g in zip(factors, grown, strict=True)), fn.ZERO)
        if shift is fn.ZERO or any(other.name in shift.symbols for other in found.heights):
            return node
        lone.difference_update([key, *map(symbol, shift.symbols)])
        height = symbol(f"v{len(found.heights)}")
        found.heights[key] = height, shift
        new = [(height if f is key else g[0], p) for (f, p), g in zip(factors, grown, strict=True)]
        found.products[node] = _product(new)
        return found.products[node]

    transform(roots, change)
    return found
