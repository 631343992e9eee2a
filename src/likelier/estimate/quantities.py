"""What inference is about: functions of the coordinates, each on its least curved scale."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from likelier.algebra import Expr, Range, extent
from likelier.arrays import Floats, Ints, Mask
from likelier.kernel import Kernel
from likelier.model.coordinates import PLAIN, Coordinates, Scales, inner_expr, scale_for
from likelier.model.rows import Block, Rows
from likelier.solve.linear import dot


class Quantities(ABC):
    scales: Scales

    def __len__(self) -> int:
        return len(self.scales.kind)

    @abstractmethod
    def __call__(
        self, x: Floats, items: Ints, order: int = 2
    ) -> tuple[Floats, Floats, Floats | None]:
        """Each item's value at its point, with its gradient and, unless it is linear, Hessian."""

    def vast(self, items: Ints) -> Mask:
        """Which items, though of either sign, are best followed on a log scale."""
        return np.zeros(len(items), bool)

    def values(self, x: Floats, items: Ints) -> Floats:
        return self(x, items, 0)[0]


@dataclass
class LinearQuantities(Quantities):
    matrix: Floats
    scales: Scales

    def __call__(self, x: Floats, items: Ints, order: int = 2) -> tuple[Floats, Floats, None]:
        rows = self.matrix[items]
        return dot(rows, x), rows, None


class RowQuantities(Quantities):
    """One expression at each of some rows."""

    def __init__(self, expr: Expr, rows: Rows, allowed: Range, natural: bool = False) -> None:
        kind = PLAIN if natural else scale_for(allowed)
        self.scales = Scales.of([kind], [allowed])[np.zeros(len(rows), np.intp)]
        self._kernel = Kernel([Block(inner_expr(kind, expr), rows.apart())])

    def __call__(self, x: Floats, items: Ints, order: int = 2) -> tuple[Floats, Floats, Floats]:
        return self._kernel(x, items, order)


class _TiltedParameters(Quantities):
    def __init__(self, coordinates: Coordinates, index: Ints) -> None:
        self._index, self.scales = index, coordinates.scales[index]
        self._linear = LinearQuantities(coordinates.rotation[index], self.scales)
        exprs = {k: coordinates.parameter(k) for k in coordinates.tilts if k in index}
        self._tilted = {k: _expression(expr, coordinates, True) for k, expr in exprs.items()}

    def vast(self, items: Ints) -> Mask:
        return np.isin(self._index[items], list(self._tilted))

    def __call__(self, x: Floats, items: Ints, order: int = 2) -> tuple[Floats, Floats, Floats]:
        level, slope, _ = self._linear(x, items)
        found = level, slope, np.zeros((*x.shape, x.shape[1] * (order > 1)))
        for k, quantity in self._tilted.items():
            if len(own := np.flatnonzero(self._index[items] == k)):
                for whole, part in zip(
                    found[: order + 1], quantity(x[own], 0 * own, order), strict=False
                ):
                    whole[own] = part
        return found


class Sheared(Quantities):
    """Quantities less a multiple of how far others are from targets. On target, they are the same.

    An intercept and a slope on calendar years are almost one direction, and no spring on the first
    is stiff enough to stop it giving way to the second. Sheared, the two do not compete.
    """

    def __init__(
        self,
        own: Quantities,
        items: Ints,
        other: Quantities,
        theirs: Ints,
        target: Floats,
        share: Floats,
    ) -> None:
        self._own, self._items, self._other, self._theirs = own, items, other, theirs
        self._target, self._share, self.scales = target, share, own.scales[items]

    def __call__(
        self, x: Floats, items: Ints, order: int = 2
    ) -> tuple[Floats, Floats, Floats | None]:
        level, slope, bend = self._own(x, self._items[items], order)
        their_level, their_slope, their_bend = self._other(x, self._theirs[items], order)
        share = self._share[items]
        level = level - share * (their_level - self._target[items])
        if their_bend is not None and order > 1:
            bend = (0 if bend is None else bend) - share[:, None, None] * their_bend
        return level, slope - share[:, None] * their_slope if order else slope, bend


class Compressed(Quantities):
    """Some items of other quantities, each from an origin and on a scale that is a log far out.

    For those that are `logged`, it is a log on the way in to 0 as well.
    """

    def __init__(
        self, quantities: Quantities, items: Ints, origin: Floats, unit: Floats, logged: Mask
    ) -> None:
        self._quantities, self._items, self.scales = quantities, items, quantities.scales[items]
        self._plain = self.scales.kind == PLAIN
        logged = logged & self._plain & (origin != 0)
        unit = np.where(self._plain, unit, np.clip(unit, 0.3, 3))
        self._origin = np.where(logged, 0, origin)
        self._unit = np.where(logged, np.maximum(1e-150 * np.abs(origin), 1e-305), unit)
        self._offset = np.where(logged, np.arcsinh(origin / self._unit), 0)
        self._pace = np.where(logged, np.clip(unit / np.abs(origin), 1, 30), 1)

    def _log(self, inner: Floats, which: Ints | slice) -> Floats:
        away = (inner - self._origin[which]) / self._unit[which]
        return np.where(self._plain[which], np.arcsinh(away), away)

    def compress(self, inner: Floats, which: Ints | slice = slice(None)) -> Floats:
        return (self._log(inner, which) - self._offset[which]) / self._pace[which]

    def expand(self, compressed: Floats) -> Floats:
        log = compressed * self._pace + self._offset
        return np.asarray(self._origin + self._unit * np.where(self._plain, np.sinh(log), log))

    def rate(self, inner: Floats, which: Ints | slice = slice(None)) -> Floats:
        """The derivative of `compress`."""
        away = np.where(self._plain[which], inner - self._origin[which], 0)
        return np.asarray(1 / np.hypot(away, self._unit[which]) / self._pace[which])

    def __call__(
        self, x: Floats, items: Ints, order: int = 2
    ) -> tuple[Floats, Floats, Floats | None]:
        inner, slope, bend = self._quantities(x, self._items[items], order)
        rate = self.rate(inner, items)[:, None]
        level, slope = self.compress(inner, items), slope * rate
        if order < 2:
            return level, slope, None
        turn = np.tanh(self._log(inner, items)) * self._plain[items] * self._pace[items]
        own = -turn[:, None, None] * slope[:, :, None] * slope[:, None]
        return level, slope, own if bend is None else own + rate[:, :, None] * bend


def parameters_of(coordinates: Coordinates, index: Ints) -> Quantities:
    if any(k in coordinates.tilts for k in index.tolist()):
        return _TiltedParameters(coordinates, index)
    return LinearQuantities(coordinates.rotation[index], coordinates.scales[index])


def quantity_of(expr: Expr, coordinates: Coordinates, natural: bool = False) -> Quantities:
    """One expression of the parameters. With `natural`, it stays on the user's scale."""
    index = parameter_index(expr, coordinates)
    if index is not None and not (natural and coordinates.scales.kind[index]):
        return parameters_of(coordinates, np.array([index]))
    return _expression(expr, coordinates, natural)


def _expression(expr: Expr, coordinates: Coordinates, natural: bool) -> RowQuantities:
    rows = Rows(np.array([0, 1]), {}, coordinates.designs(expr.symbols, 1))
    return RowQuantities(expr, rows, extent(expr, coordinates.known), natural)


def parameter_index(expr: Expr, coordinates: Coordinates) -> int | None:
    """Which parameter an expression is, if it is just one."""
    indexes = (int(name[1:]) for name in expr.symbols if name[0] in "zb")
    return next((index for index in indexes if coordinates.parameter(index) is expr), None)
