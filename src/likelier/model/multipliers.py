"""Solve for a curve's height in the middle of the data, in place of a multiplier far outside them.

With calendar years, exp(b*year) is exp(b*(year - middle)) times a factor D = exp(b*middle) that can
pass the range of doubles. Some parameter must cancel D. Which one is found by dimensional analysis,
with D as the unit: it is the parameter that, measured in D or 1/D, leaves every argument of the
model a pure number. The rewriting is exact, so a poor choice costs speed and never accuracy.
"""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np

from likelier.algebra import Expr, Symbol, fn, symbols_of, walk
from likelier.arrays import Floats
from likelier.records import dataclass

OFF_CENTRE = 4.0
"""Data whose mean is this many standard deviations from 0 are centred."""

_Shift = tuple[tuple[Expr, float], ...]
"""The log of D: a sum of rates, each times the middle of its data."""


@dataclass(frozen=True)
class _Term:
    """`mantissa` times D to the power `degree`."""

    mantissa: Expr
    degree: float
    leading: frozenset[Symbol]
    """The symbols that still matter if D is extreme."""


@dataclass(frozen=True)
class Centring:
    """In rewritten expressions `multiplier` means the height, which is it times exp(`tilt`)."""

    multiplier: Expr
    degree: int
    shift: Expr
    growths: Mapping[Expr, tuple[Expr, int]]
    """Each exponential or power in centred form, and its power of D."""
    dominant: Callable[[float, float], float]
    """Of two degrees in a sum, the one that leads: `max` if D is huge and `min` if it is tiny."""

    @property
    def tilt(self) -> Expr:
        return -self.degree * self.shift

    def apply(self, exprs: Sequence[Expr]) -> list[Expr]:
        terms = self._terms(exprs)
        return [self._in_degree(terms[expr], 0) for expr in exprs]

    def imbalance(self, roots: Sequence[Expr]) -> float:
        """How many sums mix degrees. Infinite if D is left over, or a symbol ceases to matter."""
        terms = self._terms(roots)
        if any(terms[root].degree or terms[root].leading != root.symbols for root in roots):
            return np.inf
        operands = [(node.function, {terms[a].degree for a in node.args}) for node in terms]
        if any(any(own) for function, own in operands if function not in _CARRY_DEGREES):
            return np.inf
        return sum(len(own) > 1 for function, own in operands if function in _SUMS)

    def _in_degree(self, term: _Term, degree: float) -> Expr:
        return term.mantissa * fn.exp((term.degree - degree) * self.shift)

    def _terms(self, roots: Sequence[Expr]) -> dict[Expr, _Term]:
        terms: dict[Expr, _Term] = {}
        for node in walk(roots):
            if node in self.growths:
                terms[node] = _Term(*self.growths[node], node.symbols)
            elif node.function is None:
                terms[node] = _Term(node, self.degree * (node is self.multiplier), node.symbols)
            else:
                terms[node] = self._combined(node, [terms[arg] for arg in node.args])
        return terms

    def _combined(self, node: Expr, args: list[_Term]) -> _Term:
        function, degrees = node.function, [arg.degree for arg in args]
        assert function is not None
        if function in _SUMS:
            degree = self.dominant(*degrees)
            degrees = [degree, degree]
        elif function in _CARRY_DEGREES:
            degree = degrees[0] + sum(degrees[1:]) * (-1 if function is fn.divide else 1)
        else:
            degree, degrees = 0, [0] * len(args)
        pairs = list(zip(args, degrees, strict=True))
        leading = frozenset[Symbol]().union(*(a.leading for a, d in pairs if a.degree == d))
        return _Term(function(*(self._in_degree(a, d) for a, d in pairs)), degree, leading)


_SUMS = (fn.add, fn.subtract)
_CARRY_DEGREES = (*_SUMS, fn.multiply, fn.divide, fn.negative)


def factors(node: Expr, power: int = 1) -> list[tuple[Expr, int]]:
    if node.function is fn.negative:
        return [(-fn.ONE, 1), *factors(node.args[0], power)]
    if node.function not in (fn.multiply, fn.divide):
        return [(node, power)]
    second = power if node.function is fn.multiply else -power
    return factors(node.args[0], power) + factors(node.args[1], second)


def _product(parts: Sequence[tuple[Expr, int]]) -> Expr:
    total = fn.ONE
    for factor, power in parts:
        total = total * factor if power > 0 else total / factor
    return total


@dataclass(frozen=True)
class _Data:
    names: Collection[str]
    value: Callable[[Expr], Floats]

    def holds(self, expr: Expr) -> bool:
        return all(name in self.names for name in expr.symbols)

    def centred_exponent(self, node: Expr, sign: int = 1) -> tuple[Expr, _Shift] | None:
        """A sum of rates times data with the data centred. None if it can centre itself."""
        if self.holds(node):
            return sign * node, ()
        if node.function in _SUMS:
            left = self.centred_exponent(node.args[0], sign)
            right = self.centred_exponent(node.args[1], sign if node.function is fn.add else -sign)
            return left and right and (left[0] + right[0], left[1] + right[1])
        parts = factors(node)
        data = sign * _product([pair for pair in parts if self.holds(pair[0])])
        rate = _product([pair for pair in parts if not self.holds(pair[0])])
        if data.is_constant or any(name in self.names for name in rate.symbols):
            return None
        values = self.value(data)
        values = values[np.isfinite(values)]
        if len(values) and abs(middle := float(values.mean())) > OFF_CENTRE * values.std() > 0:
            return rate * (data - middle), ((rate, middle),)
        return sign * node, ()

    def growths(self, roots: Sequence[Expr]) -> dict[_Shift, dict[Expr, tuple[Expr, int]]]:
        """The exponentials and powers of data far from 0, grouped by their D."""
        found: dict[_Shift, dict[Expr, tuple[Expr, int]]] = {}
        for node in walk(roots):
            if node.function is fn.exp:
                exponent = node.args[0]
            elif node.function is fn.power and not node.args[1].is_constant:
                exponent = node.args[1] * fn.log(node.args[0])
            else:
                continue
            if (centred := self.centred_exponent(exponent)) and (shift := centred[1]):
                sign = 1 if shift[0][1] > 0 else -1
                key = tuple((rate, sign * middle) for rate, middle in shift)
                found.setdefault(key, {})[node] = fn.exp(centred[0]), sign
        return found


def centre_multipliers(
    roots: Sequence[Expr],
    scalable: Collection[Expr],
    indexed_by: Mapping[str, tuple[str, ...]],
    data: Collection[str],
    value: Callable[[Expr], Floats],
) -> list[Centring]:
    """Rewritings to apply in turn. Only the `scalable` unknowns may become heights.

    `indexed_by` has the columns by whose levels each unknown varies: none for a scalar.
    """
    found: list[Centring] = []
    growths = _Data(data, value).growths(roots)
    rates = symbols_of(rate for shift in growths for rate, _ in shift)
    for terms, own in growths.items():
        shift = sum((rate * middle for rate, middle in terms), fn.ZERO)
        candidates = [
            Centring(key, degree, shift, own, dominant)
            for key, degree, dominant in itertools.product(scalable, (-1, 1), (min, max))
            if key.name not in rates
            and all(indexed_by.get(name) in ((), indexed_by[key.name]) for name in shift.symbols)
        ]
        imbalances = [candidate.imbalance(roots) for candidate in candidates]
        if min(imbalances, default=np.inf) < np.inf:
            found.append(candidates[int(np.argmin(imbalances))])
            roots = found[-1].apply(roots)
    return found
