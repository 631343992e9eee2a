"""Interval ends that are wanted, and those that have been found."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.estimate.problem import Problem
from likelier.estimate.quantities import Compressed, Quantities
from likelier.solve.newton import Batch


class End(IntEnum):
    SOLVED = 0
    EDGE = 1
    """The profile stays above the cutoff to the edge of the quantity's range."""
    LIMIT = 2
    """It stays above the cutoff as far as the quantity can go."""
    SPIKE = 3
    """It stays above the cutoff until only degenerate spikes are left."""
    FAILED = 4


@dataclass
class Errands(Batch):
    """Interval ends to find."""

    group: Ints
    item: Ints
    side: Floats
    root: Floats
    """The square root of the deviance at the end."""
    top: Floats
    """The maximum of the log-likelihood."""
    x: Floats
    """A point inside the confidence region to start from."""
    anchor: Floats
    """The same point, or one near it that is clear of kinks and walls."""
    tangent: Floats
    """How the coordinates change there with the quantity, or 0 if that is not known."""
    se: Floats
    """Or NaN."""
    logged: Mask
    """Whether to follow the quantity on a log scale."""
    barrier: Floats
    """A value that is thought to be outside, or NaN."""


@dataclass
class Ends(Batch):
    value: Floats
    """On the inner scale. For an end that failed, the farthest value known to be inside."""
    kind: Ints
    x: Floats
    best_x: Floats
    best_value: Floats
    """The highest point met on the way."""
    walked: Mask
    """Whether Newton's method alone was not enough."""

    @classmethod
    def unsolved(cls, errands: Errands) -> "Ends":
        n, x = len(errands), errands.x
        failed = np.full(n, End.FAILED, dtype=np.intp)
        return cls(
            np.full(n, np.nan), failed, x.copy(), x.copy(), errands.top.copy(), np.zeros(n, bool)
        )


def units_of(problem: Problem, quantities: Quantities, errands: Errands) -> Floats:
    """A change that matters in each quantity: at a regular peak, or else at a moderate point."""
    points, units = (errands.x, problem.centre(errands.group)), problem.space(errands.group).unit
    own, central = ((np.abs(quantities(x, errands.item, 1)[1]) * units).sum(axis=1) for x in points)
    own = np.where(np.isfinite(own) & (own > 0), own, 1)
    return np.where(np.isnan(errands.se) & np.isfinite(central) & (central > 0), central, own)


def compressed_for(problem: Problem, quantities: Quantities, errands: Errands) -> Compressed:
    level = quantities.values(errands.x, errands.item)
    central = quantities.values(problem.centre(errands.group), errands.item)
    origin = np.where(np.isnan(errands.se) & np.isfinite(central) & ~errands.logged, central, level)
    unit = units_of(problem, quantities, errands)
    unit = np.where(errands.logged, np.abs(level), unit)
    return Compressed(quantities, errands.item, origin, np.fmax(unit, errands.se), errands.logged)
