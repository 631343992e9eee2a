"""The equations of a hypothesis, each as one quantity that must meet a target."""

import math
from dataclasses import dataclass

import numpy as np

from likelier.algebra import Expr, Range, extent
from likelier.arrays import Floats, Ints, Mask
from likelier.errors import ModelError
from likelier.estimate.quantities import (
    LinearQuantities,
    Quantities,
    Sheared,
    parameter_index,
    quantity_of,
)
from likelier.model.coordinates import HORIZON, PLAIN, Coordinates, inner_expr, scale_for
from likelier.model.namespace import Namespace
from likelier.model.options import describe

ROUNDING = 1e-13
"""Two directions closer than this angle are one."""


@dataclass(frozen=True)
class Constraint:
    """Item `items[k]` of some quantities must equal `target[k]`, on their inner scale."""

    quantities: Quantities
    items: Ints
    target: Floats

    @classmethod
    def at(cls, quantities: Quantities, values: Floats) -> "Constraint":
        """One quantity at each of some values on the user's scale."""
        items = np.zeros(len(values), np.intp)
        scales = quantities.scales[items]
        far = np.where(scales.kind == PLAIN, np.inf, HORIZON)
        return cls(quantities, items, np.clip(scales.inner(values), -far, far))

    @property
    def logged(self) -> Mask:
        return np.asarray(self.quantities.vast(self.items) & (self.target != 0))

    def apart_from(
        self, other: "Constraint", x: Floats, unit: Floats
    ) -> tuple["Constraint", Floats]:
        """The same, given the other, but pulling in a direction of its own at the points `x`.

        Also gives how much of its slope is left. `unit` is that of each coordinate.
        """
        mine, theirs = (c.quantities(x, c.items, 1)[1] * unit for c in (self, other))
        with np.errstate(all="ignore"):
            share = (mine * theirs).sum(axis=1) / (theirs**2).sum(axis=1)
            left = np.linalg.norm(mine - share[:, None] * theirs, axis=1) / np.linalg.norm(
                mine, axis=1
            )
        alike = (left < 0.1) & (left > ROUNDING) & ~self.logged & ~other.logged
        if not alike.any():
            return self, np.ones(len(x))
        parts = self.quantities, self.items, other.quantities, other.items, other.target
        sheared = Sheared(*parts, np.where(alike, share, 0))
        return Constraint(sheared, np.arange(len(x)), self.target), np.where(alike, left, 1)

    def pinned(self) -> Ints | None:
        """The coordinate that each quantity is, if each is one."""
        if not isinstance(self.quantities, LinearQuantities):
            return None
        rows = self.quantities.matrix[self.items]
        lone = ((rows == 1) | (rows == 0)).all() and (rows.sum(axis=1) == 1).all()
        return rows.argmax(axis=1) if lone else None


@dataclass(frozen=True)
class Equation:
    left: Expr
    right: Expr
    quantities: Quantities
    """One quantity that equals `target` just when the equation holds."""
    target: float
    sign: float
    """1 if the quantity grows with left - right, else -1."""
    edge: float
    """-1 or 1 if the equation puts the quantity at the low or high edge of its range, else 0."""

    def constraint(self, n: int) -> Constraint:
        return Constraint(self.quantities, np.zeros(n, np.intp), np.full(n, self.target))


def read_hypothesis(text: str, namespace: Namespace) -> list[Equation]:
    equations = []
    for left, right, at in namespace.equations(text):
        try:
            equations.append(_equation(left, right, namespace.coordinates))
        except ModelError as error:
            raise at.error(str(error)) from None
    return equations


def _equation(left: Expr, right: Expr, coordinates: Coordinates) -> Equation:
    ranges = [extent(side, coordinates.known) for side in (left, right)]
    constant = [span.low == span.high for span in ranges]
    if all(constant) or left is right:
        raise ModelError("This equation says nothing about a parameter that was estimated.")
    if not any(constant):
        kinds = {scale_for(span) for span in ranges}
        kind = kinds.pop() if len(kinds) == 1 else PLAIN
        difference = inner_expr(kind, left) - inner_expr(kind, right)
        return Equation(left, right, quantity_of(difference, coordinates, True), 0.0, 1.0, 0.0)
    sign = -1.0 if constant[0] else 1.0
    expr, value = (right, ranges[0].low) if constant[0] else (left, ranges[1].low)
    quantities = quantity_of(expr, coordinates)
    index = parameter_index(expr, coordinates)
    if value == 0 and index is not None and index in coordinates.tilts:
        # A multiplier is 0 just when its coordinate is.
        quantities = LinearQuantities(coordinates.rotation[[index]], quantities.scales)
    allowed = Range(float(quantities.scales.low[0]), float(quantities.scales.high[0]))
    if not allowed.low <= value <= allowed.high:
        raise ModelError(f"This cannot be {value:g}: it must be {describe(allowed)}.")
    edge = float(value == allowed.high) - float(value == allowed.low)
    target = float(quantities.scales.inner(np.array([value]))[0])
    if math.isinf(target) and isinstance(quantities, LinearQuantities) and quantities.scales.kind:
        target = math.copysign(HORIZON, target)
    elif math.isinf(value):
        quantities, target, sign, edge = quantity_of(1 / expr, coordinates, True), 0.0, -sign, -edge
    elif math.isinf(target):
        quantities, target = quantity_of(expr, coordinates, True), value
    return Equation(left, right, quantities, target, sign, edge)
