"""What inference is about: functions of the coordinates, each on its least curved scale."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from likelier.algebra import REAL, UNIT, Expr, Range, extent
from likelier.arrays import Floats, Ints, Mask, laid_out, take
from likelier.kernel import Kernel
from likelier.model.coordinates import (
    LOG,
    LOG_OF_NEGATIVE,
    PLAIN,
    Coordinates,
    Scales,
    inner_expr,
    scale_for,
)
from likelier.model.rows import Block, Rows
from likelier.optimize.matrices import dot
from likelier.records import dataclass

Derivatives = tuple[Floats, Floats, Floats | None]


class Quantities(ABC):
    scales: Scales
    is_arbitrary = False
    """Whether it is a user's expression. A prediction bends only as the likelihood itself does."""

    def __len__(self) -> int:
        return len(self.scales.kind)

    @abstractmethod
    def __call__(self, x: Floats, items: Ints, order: int = 2) -> Derivatives:
        """Each item's value at its point, with its gradient and, unless it is linear, Hessian."""

    def coordinate(self, items: Ints) -> Ints:
        """The coordinate that each item simply is, or -1."""
        return np.full(len(items), -1)

    def values(self, x: Floats, items: Ints) -> Floats:
        return self(x, items, 0)[0]

    def is_exact(self, x: Floats, items: Ints) -> Mask:
        """Whether any integral in each item has converged at its point."""
        return np.ones(len(items), bool)


@dataclass
class LinearQuantities(Quantities):
    matrix: Floats
    scales: Scales

    def __call__(self, x: Floats, items: Ints, order: int = 2) -> Derivatives:
        rows = laid_out(take(self.matrix, items), x.shape[1])
        return dot(rows, x), rows, None

    @cached_property
    def _coordinates(self) -> Ints:
        lone = ((self.matrix != 0).sum(axis=1) == 1) & (self.matrix.sum(axis=1) == 1)
        return np.where(lone, self.matrix.argmax(axis=1) if self.matrix.size else 0, -1)

    def coordinate(self, items: Ints) -> Ints:
        return self._coordinates[items]


class SumOverRows(Quantities):
    """An expression summed over each group of some rows."""

    def __init__(self, expr: Expr, rows: Rows, kind: int = PLAIN, allowed: Range = REAL) -> None:
        self.scales = Scales.of([kind], [allowed])[np.zeros(rows.n_groups, np.intp)]
        self._kernel = Kernel([Block(inner_expr(kind, expr), rows)])

    def __call__(self, x: Floats, items: Ints, order: int = 2) -> Derivatives:
        return self._kernel(x, items, order)


def at_each_row(expr: Expr, rows: Rows, allowed: Range, natural: bool = False) -> Quantities:
    return SumOverRows(expr, rows.apart(), PLAIN if natural else scale_for(allowed), allowed)


class _IndirectParameters(Quantities):
    def __init__(self, coordinates: Coordinates, index: Ints) -> None:
        self._index, self.scales = index, coordinates.scales[index]
        self._linear = LinearQuantities(coordinates.rotation[index], self.scales)
        exprs = {k: expr for k, expr in coordinates.indirect.items() if k in index}
        self._curved = {k: _expression(expr, coordinates, True) for k, expr in exprs.items()}

    def coordinate(self, items: Ints) -> Ints:
        curved = np.isin(self._index[items], list(self._curved))
        return np.where(curved, -1, self._linear.coordinate(items))

    def __call__(self, x: Floats, items: Ints, order: int = 2) -> Derivatives:
        level, slope, _ = self._linear(x, items)
        found = level, slope, np.zeros((*x.shape, x.shape[1] * (order > 1)))
        for k, quantity in self._curved.items():
            if len(own := np.flatnonzero(self._index[items] == k)):
                parts = quantity(x[own], 0 * own, order)
                for whole, part in zip(found[: order + 1], parts, strict=False):
                    whole[own] = part
        return found


class Selection(Quantities):
    """Some items of other quantities. Those with a `sign` keep it, and are on a log scale."""

    def __init__(self, quantities: Quantities, items: Ints, sign: Floats) -> None:
        self.source, self.items, self.sign = quantities, items, sign
        self.is_arbitrary = quantities.is_arbitrary
        self.scales = own = quantities.scales[items]
        self._logs_any = bool(sign.any())
        if self._logs_any:
            self.scales = Scales(
                np.select([sign > 0, sign < 0], [LOG, LOG_OF_NEGATIVE], own.kind),
                np.where(sign > 0, own.low.clip(0), own.low),
                np.where(sign < 0, own.high.clip(None, 0), own.high),
            )

    def coordinate(self, items: Ints) -> Ints:
        return np.where(self.sign[items], -1, self.source.coordinate(self.items[items]))

    def suiting(self, items: Ints, values: Floats) -> "Selection":
        """Some items, each off its log scale unless that holds its value, on the user's scale."""
        sign = self.sign[items]
        return Selection(self.source, self.items[items], sign * (np.sign(values) == sign))

    def logs_a_coordinate(self, items: Ints) -> Mask:
        return np.logical_and(self.sign[items], self.source.coordinate(self.items[items]) >= 0)

    def is_exact(self, x: Floats, items: Ints) -> Mask:
        return self.source.is_exact(x, self.items[items])

    def __call__(self, x: Floats, items: Ints, order: int = 2) -> Derivatives:
        level, slope, bend = self.source(x, self.items[items], order)
        if not (self._logs_any and (sign := self.sign[items]).any()):
            return level, slope, bend
        size = np.where(sign, sign * level, 1)
        slope = slope / size[:, None]
        if order > 1:
            own = 0 if bend is None else bend / size[:, None, None]
            bend = own - (sign[:, None] * slope)[:, :, None] * slope[:, None]
        return np.where(sign, sign * np.log(size), level), slope, bend


class LogRatio(Quantities):
    """For each group of some rows, the log of one sum over another.

    That is the scale of their ratio if the range is positive, and of the first one's share in their
    total if it is from 0 to 1.
    """

    def __init__(self, part: Expr, rest: Expr, rows: Rows, allowed: Range = UNIT) -> None:
        groups = np.arange(rows.n_groups)
        self.scales = Scales.of([scale_for(allowed)], [allowed])[0 * groups]
        sums = SumOverRows(part, rows), SumOverRows(rest, rows)
        self._logs = [Selection(each, groups, np.ones(len(groups))) for each in sums]

    @np.errstate(all="ignore")
    def __call__(self, x: Floats, items: Ints, order: int = 2) -> Derivatives:
        (level, slope, bend), rest = (each(x, items, order) for each in self._logs)
        return (
            level - rest[0],
            slope - rest[1],
            None if bend is None or rest[2] is None else bend - rest[2],
        )


def parameters_of(coordinates: Coordinates, index: Ints) -> Quantities:
    if any(k in coordinates.indirect for k in index.tolist()):
        return _IndirectParameters(coordinates, index)
    return LinearQuantities(coordinates.rotation[index], coordinates.scales[index])


def quantity_of(expr: Expr, coordinates: Coordinates, natural: bool = False) -> Quantities:
    """One expression of the parameters. With `natural`, it stays on the user's scale."""
    index = parameter_index(expr, coordinates)
    if index is not None and not (natural and coordinates.scales.kind[index]):
        return parameters_of(coordinates, np.array([index]))
    found = _expression(expr, coordinates, natural)
    found.is_arbitrary = index is None
    return found


def _expression(expr: Expr, coordinates: Coordinates, natural: bool) -> Quantities:
    rows = Rows(np.array([0, 1]), {}, coordinates.designs(expr.symbols, 1))
    return at_each_row(expr, rows, extent(expr, coordinates.known), natural)


def parameter_index(expr: Expr, coordinates: Coordinates) -> int | None:
    """Which parameter an expression is, if it is just one."""
    indexes = (name.position for name in expr.symbols if name.role.is_parameter)
    return next((index for index in indexes if coordinates.parameter(index) is expr), None)
