"""Equations that a maximum must meet, handled by the generalised reduced gradient method.

Each equation is solved for one coordinate, its pivot. Steps are taken in the other coordinates, and
Newton's method on the pivots then restores the equations, so every point evaluated meets them.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from likelier.arrays import Batch, Floats, Ints, Mask
from likelier.optimize.matrices import longest, times
from likelier.optimize.objective import Quantity, Space
from likelier.optimize.tolerances import EPSILON
from likelier.records import dataclass

DEPENDENT_IF_LINEAR, DEPENDENT_IF_CURVED = 1e-13, 1e-7
"""An equation follows from the others if less than this share of its slope is its own.
Curved equations are parallel only where they hold exactly, so they need more room."""
_MET, _BINDS = 1e-11, 1e-9
"""In unit steps: how far a point may be from an equation, and from an inequality that binds."""
_QUICK_RESTORING_STEPS, _MOST_RESTORING_STEPS = 8, 64
_FOLDS_IN_A_STEP = (-8.0, 4.0)
_LAST_RESORT = 1e-10
"""The weight of a coordinate that should be a pivot only if no other can."""


@dataclass(frozen=True)
class Equals:
    """In member k of a batch, item `items[k]` of a quantity must equal `target[k]`."""

    quantity: Quantity
    items: Ints
    target: Floats

    def __getitem__(self, which: Ints | Mask | slice) -> "Equals":
        return Equals(self.quantity, self.items[which], self.target[which])

    def level(self, x: Floats) -> Floats:
        return self.quantity(x, self.items, 0)[0]


@dataclass(frozen=True)
class Elimination:
    """Linear equations in reduced row echelon form. One that is dropped has a row of zeros."""

    pivots: Floats
    """Member by equation by coordinate: 1 at the equation's pivot."""
    rows: Floats
    transform: Floats
    """What turns the right-hand sides into the changes of the pivots."""

    @classmethod
    def of(cls, slopes: Floats, weight: Floats, tolerance: float) -> "Elimination":
        """Each pivot is the coordinate with the largest slope times `weight`."""
        n, count, _ = slopes.shape
        # A slope that is only rounding would let an aliased coordinate meet any equation.
        largest = np.abs(slopes * (weight > 0)[:, None]).max(axis=2, keepdims=True, initial=0)
        rows = np.where(np.abs(slopes) < DEPENDENT_IF_LINEAR * largest, 0, slopes)
        everyone, pivots = np.arange(n), np.zeros_like(slopes)
        transform = np.tile(np.eye(count), (n, 1, 1))
        for k in range(count):
            usable = np.abs(rows[:, k]) * (weight > 0)
            kept = longest(usable) > tolerance * longest(slopes[:, k] * (weight > 0))
            pivot = (usable * weight).argmax(axis=1)
            pivots[everyone, k, pivot] = kept
            divisor = np.where(kept, rows[everyone, k, pivot], np.inf)[:, None]
            rows[:, k] /= divisor
            transform[:, k] /= divisor
            if count > 1:
                shares = (rows[everyone, :, pivot] * (np.arange(count) != k))[:, :, None]
                rows -= shares * rows[:, k, None]
                transform -= shares * transform[:, k, None]
        return cls(pivots, rows, transform)

    @property
    def is_pivot(self) -> Mask:
        return np.asarray(self.pivots.any(axis=1))

    def multipliers(self, gradient: Floats) -> Floats:
        return np.asarray(np.einsum("bij,bi->bj", self.transform, times(self.pivots, gradient)))

    def change(self, residuals: Floats) -> Floats:
        """The change of the pivots that changes each equation by its residual."""
        return np.asarray(np.einsum("bij,bi->bj", self.pivots, times(self.transform, residuals)))

    def completed(self, directions: Floats) -> Floats:
        """Directions in the other coordinates, with the pivots following."""
        return directions - self.pivots.swapaxes(1, 2) @ (self.rows @ directions)

    def reduced(self, matrices: Floats) -> Floats:
        """Quadratic forms in the other coordinates, with the pivots following."""
        for _ in range(2):
            matrices = matrices - (matrices @ self.pivots.swapaxes(1, 2)) @ self.rows
            matrices = matrices.swapaxes(1, 2)
        return matrices


@dataclass(frozen=True)
class Linearised:
    """Some equations at some points. Arrays are member by equation, then by coordinate."""

    level: Floats
    slopes: Floats
    bends: list[Floats | None]

    @property
    def is_curved(self) -> bool:
        return any(bend is not None for bend in self.bends)

    @property
    def tolerance(self) -> float:
        return DEPENDENT_IF_CURVED if self.is_curved else DEPENDENT_IF_LINEAR

    def lagrangian(self, hessian: Floats, multipliers: Floats) -> Floats:
        for k, bend in enumerate(self.bends):
            if bend is not None:
                hessian = hessian - np.nan_to_num(multipliers[:, k, None, None] * bend)
        return hessian


@dataclass
class _Rows(Batch):
    """Member by row of a system."""

    problem: Ints
    items: Ints
    target: Floats
    required: Mask
    sign: Floats
    """That which an inequality keeps, and 0 for an equation."""
    usual: Floats
    """Its change over a unit step from the origin."""


@dataclass(frozen=True)
class System:
    """The equations of a batch, followed by the inequalities of its space."""

    space: Space
    quantities: Sequence[Quantity]
    rows: _Rows

    @classmethod
    def of(
        cls, space: Space, problems: Ints, equations: Sequence[Equals], met: Mask | bool = False
    ) -> "System":
        """`met` is member by equation, and says which need no further attention."""
        quantities = [e.quantity for e in equations] + [q for q, _ in space.inequalities]
        shape, count = (len(problems), len(quantities)), len(equations)
        items = np.broadcast_to(problems[:, None], shape).copy()
        target, sign, usual = np.zeros((3, *shape))
        rows = _Rows(problems, items, target, np.zeros(shape, bool), sign, usual)
        rows.required[:, :count] = np.logical_not(met)
        for k, equation in enumerate(equations):
            rows.items[:, k], rows.target[:, k] = equation.items, equation.target
        for k, (_, sign) in enumerate(space.inequalities, count):
            rows.sign[:, k] = sign[problems]
        return cls(space, quantities, rows)

    def followed_by(self, other: "System") -> "System":
        return System(self.space, self.quantities, _Rows.join([self.rows, other.rows]))

    @cached_property
    def is_needed(self) -> bool:
        return bool(self.space.inequalities) or bool(self.rows.required.any())

    def required(self, members: Ints) -> Mask:
        return self.rows.required[members]

    def at(self, x: Floats, members: Ints) -> Linearised:
        items = self.rows.items[members].T
        found = (quantity(x, own) for quantity, own in zip(self.quantities, items, strict=True))
        levels, slopes, bends = zip(*found, strict=True)
        curved = [bend if bend is not None and bend.any() else None for bend in bends]
        return Linearised(np.stack(levels, axis=1), np.stack(slopes, axis=1), curved)

    def binding(self, here: Linearised, members: Ints, scale: Floats) -> Mask:
        """The inequalities on which the points lie."""
        sign = self.rows.sign[members]
        near = _BINDS * times(np.abs(here.slopes), scale)
        return np.asarray((sign != 0) & (sign * here.level <= near))

    def leaving(self, here: Linearised, members: Ints, way: Floats, scale: Floats) -> Mask:
        """Those that a step would break at once."""
        outward = self.rows.sign[members] * times(here.slopes, way * scale) < 0
        return outward & self.binding(here, members, scale)

    def restored(
        self,
        x: Floats,
        members: Ints,
        box: tuple[Floats, Floats],
        scale: Floats,
        weight: Floats,
        active: Mask,
        reflect: bool = False,
    ) -> Floats:
        """Nearby points that meet the `active` rows and every inequality, or else NaN.

        With `reflect`, a point that breaks an inequality goes as far inside it. A start should not
        lie on one, for that is where two terms of a formula are the same.
        """
        x, active, going = x.copy(), active.copy(), np.arange(len(x))
        last_missed, targets = np.full(active.shape, np.inf), self.rows.target[members]
        for attempt in range(_MOST_RESTORING_STEPS):
            own, point, size = members[going], x[going], scale[going]
            here, target = self.at(point, own), targets[going]
            if (broken := (self.rows.sign[own] * here.level < 0) & ~active[going]).any():
                target[broken] = -here.level[broken] * reflect
                targets[going], active[going] = target, active[going] | broken
            missed = np.where(active[going], np.abs(target - here.level), 0)
            steep = np.abs(here.slopes)
            # Large terms may cancel, so they give no more room than their rounding needs.
            usual = self.rows.usual[own]
            terms = times(steep, np.minimum(size, np.abs(point)))
            room = _MET * np.minimum(terms, np.maximum(usual, np.abs(target)))
            # One step meets linear equations exactly, and the data may feel a smaller miss.
            room *= attempt > 0 or here.is_curved
            room += 4 * EPSILON * (np.abs(target) + times(steep, np.abs(point)))
            stalled = (missed > room) & (missed > last_missed[going] / 2)
            if stalled.any() or attempt > _QUICK_RESTORING_STEPS:
                # Constants in a quantity can give it more rounding than its slopes show. And one
                # such as 1/size reaches 0 only in a limit.
                room = np.where(stalled, _MET * np.minimum(times(steep, size), usual), room)
                room = np.maximum(room, EPSILON * usual * (target == 0))
            last_missed[going] = np.where(active[going], missed, np.inf)
            if (met := np.asarray((missed <= room).all(axis=1))).all():
                return x
            low, high = box[0][going], box[1][going]
            free = weight[going] * np.where((point <= low) | (point >= high), _LAST_RESORT, 1)
            step = _restoring_step(here, target, active[going], size, free)
            x[going] = np.where(met[:, None], point, np.clip(point + step, low, high))
            stuck = ~met & ~(longest(x[going] - point) > 0) & stalled.any(axis=1)
            stuck |= np.isnan(step).any(axis=1)
            x[going[stuck]] = np.nan
            if not len(going := going[~met & ~stuck]):
                return x
        x[going] = np.nan
        return x

    def measure_rows(self) -> None:
        """Set their usual changes, which only restoring needs."""
        problems = self.rows.problem
        origin = self.space.off_bounds(self.space.origin[problems], problems)
        slopes = self.at(origin, np.arange(len(problems))).slopes
        self.rows.usual = np.nan_to_num(times(np.abs(slopes), self.space.unit[problems]))


def _restoring_step(
    here: Linearised, target: Floats, active: Mask, scale: Floats, weight: Floats
) -> Floats:
    residual, levers = np.where(active, target - here.level, 0), {}
    for k, bend in enumerate(here.bends):
        if bend is not None:
            # Products and exponentials are straight on a log scale. Only a coordinate in which
            # the quantity is linear is sure to be able to change its sign.
            level, slope, bends = here.level[:, k], here.slopes[:, k], bend.diagonal(0, 1, 2)
            ratio = target[:, k] / level
            same_sign = active[:, k] & (ratio > 0) & (ratio < np.inf)
            residual[same_sign, k] = (level * np.log(ratio))[same_sign]
            weight = np.where((bends != 0) & ~same_sign[:, None], _LAST_RESORT * weight, weight)
            levers[k] = slope / (np.where(same_sign[:, None], slope**2 / level[:, None], 0) - bends)
    slopes = np.where(active[:, :, None], here.slopes * scale[:, None], 0)
    elimination = Elimination.of(slopes, weight, here.tolerance)
    step = elimination.change(residual) * scale
    for k, lever in levers.items():
        # Follow the logarithm that has the pivot's slope and bend, but not too far.
        curved = (elimination.pivots[:, k] > 0) & np.isfinite(lever) & (lever != 0)
        step = np.where(curved, lever * np.expm1(np.clip(step / lever, *_FOLDS_IN_A_STEP)), step)
    return step


def constrained(
    space: Space, x: Floats, problems: Ints, constraints: Sequence[Equals]
) -> tuple[Floats, tuple[Floats, Floats], System]:
    """Points moved on to the constraints, or NaN; their box; and the system that they must keep.

    An equation in a single coordinate is met by closing the box on it.
    """
    low, high = space.box(problems)
    everyone, pinned = np.arange(len(x)), np.zeros((len(x), len(constraints)), bool)
    for own, equation in zip(pinned.T, constraints, strict=True):
        index, target = equation.quantity.coordinate(equation.items), equation.target
        own[:] = (index >= 0) & (target >= low[everyone, index]) & (target <= high[everyone, index])
        low[own, index[own]] = high[own, index[own]] = target[own]
    x, system = np.clip(x, low, high), System.of(space, problems, constraints, pinned)
    if system.is_needed:
        system.measure_rows()
        scale, _ = space.local_scale(x, problems, np.zeros_like(x))
        where = (low, high), scale, np.where(low < high, 1.0, 0.0), system.rows.required
        x, given = system.restored(x, everyone, *where, reflect=True), x
        if space.inequalities and (failed := np.isnan(x).any(axis=1)).any():
            x[failed] = system.restored(given, everyone, *where)[failed]
    return x, (low, high), system
