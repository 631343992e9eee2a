"""Weighted sums over rows, and their differences, as matrices wherever they are linear."""

import numpy as np

from likelier.algebra import REAL, Expr, Range, is_linear, symbol
from likelier.arrays import Floats, Ints
from likelier.likelihood.quantities import Derivatives, LinearQuantities, Quantities, SumOverRows
from likelier.model.coordinates import PLAIN, Scales, inner_expr
from likelier.model.rows import Rows
from likelier.records import dataclass

_CANCELLED = 1e-9
"""The share of a quantity's largest slope below which another is rounding error. Were that kept,
an aliased coefficient could give the quantity any value."""


@dataclass
class _Affine(LinearQuantities):
    constants: Floats

    @classmethod
    def of(cls, matrix: Floats, scales: Scales, constants: Floats, unit: Floats) -> "_Affine":
        size = np.abs(matrix * unit)
        kept = size > _CANCELLED * size.max(axis=1, keepdims=True, initial=0)
        return cls(matrix * kept, scales, constants)

    def __call__(self, x: Floats, items: Ints, order: int = 2) -> Derivatives:
        level, slope, bend = super().__call__(x, items, order)
        return level + self.constants[items], slope, bend

    def coordinate(self, items: Ints) -> Ints:
        return np.where(self.constants[items], -1, super().coordinate(items))


@dataclass
class _Differences(Quantities):
    source: Quantities
    later: Ints
    earlier: Ints
    scales: Scales

    def __call__(self, x: Floats, items: Ints, order: int = 2) -> Derivatives:
        (level, slope, bend), base = (
            self.source(x, own[items], order) for own in (self.later, self.earlier)
        )
        curved = None if bend is None or base[2] is None else bend - base[2]
        return level - base[0], slope - base[1], curved


def weighted_sums(
    expr: Expr, rows: Rows, unit: Floats, kind: int = PLAIN, allowed: Range = REAL
) -> Quantities:
    """One for each group of the rows. `unit` is the size of each coordinate."""
    sums = SumOverRows(expr, rows, kind, allowed)
    estimated = [symbol(name) for name in expr.symbols if name.role.is_estimated]
    if not is_linear(inner_expr(kind, expr), estimated):
        return sums
    constants, matrix, _ = sums(np.zeros((len(sums), len(unit))), np.arange(len(sums)), 1)
    return _Affine.of(matrix, sums.scales, constants, unit)


def differences(source: Quantities, later: Ints, earlier: Ints, unit: Floats) -> Quantities:
    """Between items that are on their plain scale."""
    own = source.scales
    width = own.high[later] - own.low[earlier], own.high[earlier] - own.low[later]
    scales = Scales(own.kind[later], -width[1], width[0])
    if not isinstance(source, _Affine):
        return _Differences(source, later, earlier, scales)
    matrix, constants = (each[later] - each[earlier] for each in (source.matrix, source.constants))
    return _Affine.of(matrix, scales, constants, unit)
