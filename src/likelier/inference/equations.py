"""The equations of a hypothesis, each as one quantity that must meet a target."""

import math

import numpy as np

from likelier.algebra import Expr, Range, extent
from likelier.errors import ModelError
from likelier.likelihood.quantities import (
    LinearQuantities,
    Quantities,
    parameter_index,
    quantity_of,
)
from likelier.model.coordinates import EDGE_OF_LOG, PLAIN, Coordinates, inner_expr, scale_for
from likelier.model.namespace import Namespace
from likelier.model.options import describe
from likelier.optimize.constraints import Equals
from likelier.records import dataclass


@dataclass(frozen=True)
class Equation:
    """Each item of its quantities is a hypothesis of its own. One that a user wrote has one."""

    difference: Quantities
    """Left minus right, on the scale that they were written in."""
    quantities: Quantities
    """What equals `target` just when the equation holds."""
    target: float
    sign: float
    """1 if the quantity grows with left - right, else -1."""
    edge: float
    """-1 or 1 if the equation puts the quantity at the low or high edge of its range, else 0."""

    @classmethod
    def at_zero(cls, quantities: Quantities) -> "Equation":
        """For quantities that can have either sign."""
        return cls(quantities, quantities, 0.0, 1.0, 0.0)

    def held(self, n: int) -> Equals:
        """In `n` members of a batch, which take the items in turn."""
        return Equals(self.quantities, np.arange(n) % len(self.quantities), np.full(n, self.target))


def read_hypothesis(text: str, namespace: Namespace) -> list[Equation]:
    equations = []
    for left, right, at in namespace.equations(text):
        try:
            equations.append(equation_of(left, right, namespace.coordinates))
        except ModelError as error:
            raise at.error(str(error)) from None
    return equations


def equation_of(left: Expr, right: Expr, coordinates: Coordinates) -> Equation:
    ranges = [extent(side, coordinates.known) for side in (left, right)]
    constant = [span.low == span.high for span in ranges]
    if all(constant) or left is right:
        raise ModelError("This equation says nothing about a parameter that was estimated.")
    gap = quantity_of(left - right, coordinates, natural=True)
    if not any(constant):
        kinds = {scale_for(span) for span in ranges}
        kind = kinds.pop() if len(kinds) == 1 else PLAIN
        difference = inner_expr(kind, left) - inner_expr(kind, right)
        return Equation(gap, quantity_of(difference, coordinates, True), 0.0, 1.0, 0.0)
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
        target = math.copysign(EDGE_OF_LOG, target)
    elif math.isinf(value):
        quantities, target, sign, edge = quantity_of(1 / expr, coordinates, True), 0.0, -sign, -edge
    elif math.isinf(target):
        quantities, target = quantity_of(expr, coordinates, True), value
    return Equation(gap, quantities, target, sign, edge)
