"""What inference is about: functions of the coordinates, each on its least curved scale."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from likelier.algebra import Expr, Range, extent
from likelier.arrays import Floats, Ints
from likelier.kernel import Kernel
from likelier.model.coordinates import PLAIN, Coordinates, Scales, inner_expr, scale_for
from likelier.model.rows import Block, Rows


class Quantities(ABC):
    scales: Scales

    def __len__(self) -> int:
        return len(self.scales.kind)

    @abstractmethod
    def __call__(
        self, x: Floats, items: Ints, order: int = 2
    ) -> tuple[Floats, Floats, Floats | None]:
        """Each item's value at its point, with its gradient and, unless it is linear, Hessian."""

    def values(self, x: Floats, items: Ints) -> Floats:
        return self(x, items, 0)[0]


@dataclass
class LinearQuantities(Quantities):
    matrix: Floats
    scales: Scales

    @classmethod
    def parameters(cls, coordinates: Coordinates, index: Ints) -> "LinearQuantities":
        return cls(coordinates.rotation[index], coordinates.scales[index])

    def __call__(self, x: Floats, items: Ints, order: int = 2) -> tuple[Floats, Floats, None]:
        rows = self.matrix[items]
        return np.einsum("bi,bi->b", rows, x), rows, None


class RowQuantities(Quantities):
    """One expression at each of some rows."""

    def __init__(self, expr: Expr, rows: Rows, allowed: Range, natural: bool = False) -> None:
        kind = PLAIN if natural else scale_for(allowed)
        self.scales = Scales.of([kind], [allowed])[np.zeros(len(rows), np.intp)]
        self._kernel = Kernel([Block(inner_expr(kind, expr), rows.apart())])

    def __call__(self, x: Floats, items: Ints, order: int = 2) -> tuple[Floats, Floats, Floats]:
        return self._kernel(x, items, order)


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
    """Some items of other quantities, each from an origin and on a scale that is a log far out."""

    def __init__(self, quantities: Quantities, items: Ints, origin: Floats, unit: Floats) -> None:
        self._quantities, self._items, self._origin = quantities, items, origin
        self.scales = quantities.scales[items]
        self._plain = self.scales.kind == PLAIN
        self._unit = np.where(self._plain, unit, np.clip(unit, 0.3, 3))

    def compress(self, inner: Floats, which: Ints | slice = slice(None)) -> Floats:
        away = (inner - self._origin[which]) / self._unit[which]
        return np.where(self._plain[which], np.arcsinh(away), away)

    def expand(self, compressed: Floats) -> Floats:
        away = np.where(self._plain, np.sinh(compressed), compressed)
        return np.asarray(self._origin + self._unit * away)

    def rate(self, compressed: Floats, which: Ints | slice = slice(None)) -> Floats:
        """The derivative of `compress`, given its value."""
        return np.asarray(
            np.where(self._plain[which], 1 / np.cosh(compressed), 1) / self._unit[which]
        )

    def __call__(
        self, x: Floats, items: Ints, order: int = 2
    ) -> tuple[Floats, Floats, Floats | None]:
        inner, slope, bend = self._quantities(x, self._items[items], order)
        level = self.compress(inner, items)
        rate = self.rate(level, items)[:, None]
        slope = slope * rate
        if order < 2:
            return level, slope, None
        own = (
            -(np.tanh(level) * self._plain[items])[:, None, None]
            * slope[:, :, None]
            * slope[:, None]
        )
        return level, slope, own if bend is None else own + rate[:, :, None] * bend


def quantity_of(expr: Expr, coordinates: Coordinates, natural: bool = False) -> Quantities:
    """One expression of the parameters. With `natural`, it stays on the user's scale."""
    index = parameter_index(expr, coordinates)
    if index is not None and not (natural and coordinates.scales.kind[index]):
        return LinearQuantities.parameters(coordinates, np.array([index]))
    rows = Rows(np.array([0, 1]), {}, coordinates.designs(expr.symbols, 1))
    return RowQuantities(expr, rows, extent(expr, coordinates.known), natural)


def parameter_index(expr: Expr, coordinates: Coordinates) -> int | None:
    """Which parameter an expression is, if it is just one."""
    indexes = (int(name[1:]) for name in expr.symbols if name[0] in "zb")
    return next((index for index in indexes if coordinates.parameter(index) is expr), None)
