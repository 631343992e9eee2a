"""A likelihood with springs that pull some quantities towards targets.

Wherever such a problem peaks, the point is exactly on the profile likelihood, since all points with
the same quantities pay the same penalty. Unlike a hard constraint, a spring can start from any
feasible point and can be aimed at a value that is out of reach.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.estimate.problem import Problem
from likelier.estimate.quantities import Quantities
from likelier.solve.newton import Space


@dataclass
class Spring:
    quantities: Quantities
    items: Ints
    target: Floats
    stiffness: Floats

    def stretch(self, x: Floats, which: Ints) -> Floats:
        return self.quantities.values(x, self.items[which]) - self.target[which]


class Tethered(Problem):
    """Its group `k` is group `groups[k]` of `free`, with entry `k` of each spring and of `pins`."""

    def __init__(
        self, free: Problem, groups: Ints, springs: Sequence[Spring], pins: Floats | None = None
    ) -> None:
        """`pins` holds the value of each coordinate that may not move, and NaN for the others."""
        self.free, self.groups, self.springs, self.pins = free, groups, springs, pins
        self.coordinates, self.thresholds = free.coordinates, free.thresholds
        self.single_peak, self.rugged = free.single_peak, free.rugged
        self.has_kinks, self.has_walls = free.has_kinks, free.has_walls

    def evaluate(
        self, x: Floats, groups: Ints, order: int = 2, blur: float = 0.0
    ) -> tuple[Floats, Floats, Floats]:
        value, gradient, hessian = self.free.evaluate(x, self.groups[groups], order, blur)
        with np.errstate(all="ignore"):
            for spring in self.springs:
                level, slope, bend = spring.quantities(x, spring.items[groups], order)
                stretch, stiffness = level - spring.target[groups], spring.stiffness[groups]
                force = stiffness * stretch
                value = value - force * stretch / 2
                if order:
                    gradient = gradient - force[:, None] * slope
                if order > 1:
                    hessian = hessian - (stiffness[:, None] * slope)[:, :, None] * slope[:, None]
                    if bend is not None:
                        hessian -= force[:, None, None] * bend
        return value, gradient, hessian

    def penalty(self, x: Floats, groups: Ints) -> Floats:
        with np.errstate(all="ignore"):
            energies = [s.stiffness[groups] * s.stretch(x, groups) ** 2 / 2 for s in self.springs]
        return sum(energies, np.zeros(len(groups)))

    def remoteness(self, x: Floats, groups: Ints) -> Floats:
        """How far points are from where the springs and pins want them."""
        found = self.penalty(x, groups)
        if self.pins is not None:
            found = found + np.nansum(
                ((x - self.pins[groups]) / self.space(groups).unit) ** 2, axis=1
            )
        return found

    def space(self, groups: Ints) -> Space:
        space = self.free.space(self.groups[groups])
        if self.pins is None:
            return space
        return space.holding(~np.isnan(self.pins[groups]), self.pins[groups])

    def centre(self, groups: Ints) -> Floats:
        return self.free.centre(self.groups[groups])

    def starts(self, groups: Ints, thorough: bool) -> Floats:
        distinct, where = np.unique(self.groups[groups], return_inverse=True)
        return self.free.starts(distinct, thorough)[where]

    def fingerprint(self, x: Floats, group: int) -> Floats:
        return self.free.fingerprint(x, int(self.groups[group]))

    def too_high(self, value: Floats, groups: Ints) -> Mask:
        return self.free.too_high(value, self.groups[groups])

    def log_slacks(self, x: Floats, groups: Ints) -> Floats:
        return self.free.log_slacks(x, self.groups[groups])
