"""All that the methods of this package know of what they maximise."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import field
from functools import cached_property
from typing import Protocol

import numpy as np

from likelier.arrays import Batch, Floats, Ints, Mask, laid_out, take, within
from likelier.optimize.matrices import diagonal, dot, longest
from likelier.optimize.tolerances import (
    EPSILON,
    HESSIAN_ENTRIES,
    HORIZON,
    LARGEST,
    TIE,
)
from likelier.records import dataclass

_LARGE = 3.0
"""In units: a coordinate this far from its origin, or this near to 0, moves by factors."""
_CLEAR = 0.1
"""Of a bound, in units."""
_DISTINCT_FROM_ZERO, _MINUTE = 3.0, 1e-2
"""In standard errors, given the other coordinates. And in units, for such a distance."""


@dataclass
class Evaluation(Batch):
    """Derivatives above the order that was asked for are empty."""

    value: Floats
    gradient: Floats
    hessian: Floats
    noise: Floats
    """How far the value may be from the exact one, by rounding or by an integral's error."""


class Quantity(Protocol):
    """Several functions of the coordinates, called its items."""

    def __call__(
        self, x: Floats, items: Ints, order: int = 2
    ) -> tuple[Floats, Floats, Floats | None]:
        """Each item's value at its point, with its gradient and, unless it is linear, Hessian."""

    def coordinate(self, items: Ints) -> Ints:
        """The coordinate that each item simply is, or -1."""


@dataclass(frozen=True)
class Space:
    """Where the problems live, and how large things are there. Arrays are problem by coordinate."""

    low: Floats
    high: Floats
    unit: Floats
    """A change that matters, to within a few powers of ten."""
    origin: Floats
    logged: Mask
    """The coordinates that are logarithms or logits."""
    curved: Mask
    """The coordinates that may span many powers of ten, and so move by factors when extreme."""
    linear: Mask
    """The coordinates in which the objective is about quadratic, given the others."""
    landmarks: Mapping[int, Floats] = field(default_factory=dict)
    """For some coordinates, each problem's values at which the objective can change abruptly.
    They are sorted, and padded with infinity."""
    thresholds: Sequence[int] = ()
    """The coordinates in which it has a kink or a jump at every landmark."""
    inequalities: Sequence[tuple[Quantity, Floats]] = ()
    """Quantities with an item for each problem, and the sign that each item must keep."""
    cancelling: Sequence[int] = ()
    """Linear coordinates that multiply a difference such as 1 - f. The rounding of that 1 grows
    with them, however small their derivative is."""
    ceiling: Floats | None = None
    """Where a search stops short of `high`, since beyond it there are only spikes."""
    cusps: Mask | bool = False
    """The coordinates at whose `low` the objective always has a peak, which smoothing would hide.
    A climb that starts there stays there."""
    extends: bool = False
    """Whether the objective can be evaluated beyond `low` and `high`."""
    exponents: Callable[[Floats, Ints], Floats] | None = None
    """Gives each point's largest log of a quantity that a formula uses, in size."""

    def __post_init__(self) -> None:
        for name in ("low", "high", "unit", "origin") if len(self.low) > 1 else ():
            object.__setattr__(self, name, laid_out(getattr(self, name), len(self.logged)))

    @cached_property
    def _box(self) -> tuple[Floats, Floats]:
        far = np.minimum(self.unit * np.exp(HORIZON), LARGEST)
        high = np.minimum(self.high, far if self.ceiling is None else np.minimum(far, self.ceiling))
        return np.maximum(self.low, -far), laid_out(high, len(self.logged))

    def box(self, problems: Ints) -> tuple[Floats, Floats]:
        """The bounds, with numerical ones in place of those that are infinite."""
        return take(self._box[0], problems), take(self._box[1], problems)

    def off_bounds(self, x: Floats, problems: Ints) -> Floats:
        """The points, kept clear of the bounds, at which a quantity may have no finite slope."""
        low, high = self.box(problems)
        margin = _CLEAR * np.minimum(self.unit[problems], high - low)
        return np.clip(x, low + margin, high - margin)

    def at_numerical_bound(self, x: Floats, problems: Ints, share: float = 1.0) -> Mask:
        """Which coordinates are at a bound that only arithmetic sets, or a share of the way."""
        if not np.count_nonzero(np.abs(x) >= share * HORIZON / 2):
            return np.zeros(x.shape, bool)
        factor = np.where(self.logged, share, math.exp((share - 1) * HORIZON))
        low, high = (take(bound, problems) * factor for bound in self._numerical_bounds)
        return np.asarray((x <= low) | (x >= high))

    @cached_property
    def _numerical_bounds(self) -> list[Floats]:
        """NaN where a bound is real."""
        (low, high), vast = self._box, np.where(self.logged, HORIZON / 2, math.exp(HORIZON / 2))
        return [
            np.where((end * side >= vast) & (low < high), end, np.nan)
            for end, side in ((low, -1), (high, 1))
        ]

    def exponent_folds(self, x: Floats, problems: Ints) -> Floats:
        """The e-folds of each point's `exponents`, if those are vast, and otherwise 0.

        At -745 an exponential underflows. That is as remote as arithmetic allows, though as a
        coordinate it is only in the hundreds.
        """
        sizes = np.zeros(len(x)) if self.exponents is None else self.exponents(x, problems)
        return np.where(sizes > HORIZON / 3, sizes, 0)

    def at_ceiling(self, x: Floats, problems: Ints) -> Mask:
        ceiling = np.inf if self.ceiling is None else self.ceiling[problems]
        return np.asarray((x >= ceiling).any(axis=1))

    def on_cusp(self, x: Floats, problems: Ints) -> Mask:
        """Which coordinates are at the `low` of a cusp."""
        return np.asarray(self.cusps & (x <= self.low[problems]))

    def on_inequality(self, x: Floats, problems: Ints, scale: Floats) -> Mask:
        """Which points are within a sliver of a unit step, `scale`, from one."""
        found = np.zeros(len(x), bool)
        for quantity, sign in self.inequalities if len(x) else ():
            level, slope, _ = quantity(x, problems, 1)
            found |= sign[problems] * level <= TIE * longest(slope * scale)
        return found

    def keeps_inequalities(self, x: Floats, problems: Ints) -> Mask:
        kept = np.ones(len(x), bool)
        for quantity, sign in self.inequalities if len(x) else ():
            kept &= sign[problems] * quantity(x, problems, 0)[0] >= 0
        return kept

    def margin(self, x: Floats, problems: Ints) -> Floats:
        """How near to a landmark a threshold can be, and still be surely on one side of it."""
        return 4 * EPSILON * (np.abs(x) + self.unit[problems])

    def on_threshold(self, x: Floats, problems: Ints) -> Mask:
        """Which coordinates are on a kink or a jump, to within rounding."""
        found = np.zeros(x.shape, bool)
        for k in self.thresholds:
            distance = np.abs(self.landmarks[k][problems] - x[:, k, None]).min(axis=1)
            found[:, k] = distance <= 16 * self.margin(x, problems)[:, k]
        return found

    def cell(self, x: Floats, problems: Ints, low: Floats, high: Floats) -> tuple[Floats, Floats]:
        """A box, narrowed to the landmarks on either side of each threshold."""
        low, high, margin = low.copy(), high.copy(), self.margin(x, problems)
        for k in self.thresholds:
            marks, own = self.landmarks[k][problems], x[:, k, None]
            below = marks.max(axis=1, where=marks < own, initial=-np.inf) + margin[:, k]
            above = marks.min(axis=1, where=marks >= own, initial=np.inf) - margin[:, k]
            low[:, k] = np.minimum(np.maximum(low[:, k], below), x[:, k])
            high[:, k] = np.maximum(np.minimum(high[:, k], above), x[:, k])
        return low, high

    def rounding(self, x: Floats, problems: Ints, hessian: Floats) -> Floats:
        """How much the value changes between points that differ only by rounding."""
        size = EPSILON * np.abs(x)
        for k in self.thresholds:
            size[:, k] += EPSILON * self.unit[problems, k]
        bends = np.abs(diagonal(hessian))
        found = np.sqrt(dot(bends * size, size))
        if len(own := self.cancelling):
            unit = take(self.unit, problems)
            steepest = np.sqrt(longest(bends * unit**2 * self.linear))
            found += longest(size[:, own] / unit[:, own]) * steepest
        return found

    def local_scale(self, x: Floats, problems: Ints, bends: Floats) -> tuple[Floats, Floats]:
        """The length of a unit step in each coordinate, and its `lever`.

        A coordinate of extreme size moves on the log scale, on which the ridges of products and
        powers are straight. Its lever is the distance that the step multiplies. For any other it
        is infinite. `bends` is the diagonal of the Hessian.
        """
        unit, away = take(self.unit, problems), x - take(self.origin, problems)
        scale = np.where(self.logged, unit, np.maximum(unit, np.abs(away)))
        if not self.curved.any():
            return scale, np.full(x.shape, np.inf)
        lever = np.where(self.curved & (scale > _LARGE * unit), away, np.inf)
        size = np.abs(x)
        small = self.curved & (_LARGE * size < unit)
        if small.any():
            unclear = np.fmin(_DISTINCT_FROM_ZERO / np.sqrt(np.abs(bends)), unit)
            # One that acts so far below its unit acts through its logarithm, however weakly.
            unclear *= within(unclear / (_MINUTE * unit), 0.01, 1)
            scale = np.where(small, np.maximum(size, unclear), scale)
            lever = np.where(small & (size > unclear), x, lever)
        return scale, lever

    def log_sizes(self, x: Floats, problems: Ints) -> Floats:
        """How many e-folds each coordinate is from its unit, with the sign of its direction."""
        away = (x - self.origin[problems]) / self.unit[problems]
        return np.where(self.logged, away, np.arcsinh(away))


def moved(x: Floats, step: Floats, lever: Floats) -> Floats:
    """Take a step that has the given first-order size, by factors where the lever is finite."""
    # A coordinate that is held must not be rounded off its bound.
    by_factor = np.isfinite(lever) & (step != 0)
    if not by_factor.any():
        return x + step
    return np.where(by_factor, (x - lever) + lever * np.exp(step / lever), x + step)


def elimination_order(space: Space) -> Ints:
    """Linear coordinates first, so that the later directions carry them along at their best."""
    return np.lexsort((~space.logged, ~space.linear))


def pressing(x: Floats, gradient: Floats, low: Floats, high: Floats) -> Mask:
    return ((x <= low) & (gradient <= 0)) | ((x >= high) & (gradient >= 0))


class Objective(Protocol):
    """A function to maximise for each of several problems, all in the same coordinates."""

    space: Space
    has_kinks: bool
    """Whether it has kinks other than at thresholds, which only smoothing can handle."""
    has_inequalities: bool
    """Whether it is minus infinity in parts of the box."""
    has_spikes: bool
    """Whether it may grow without limit towards points that are degenerate."""
    cost: float
    """About how many rows of data an evaluation reads, which sets how many can be afforded."""

    def __call__(
        self, x: Floats, problems: Ints, order: int = 2, smoothing: Floats | None = None
    ) -> Evaluation:
        """The value is minus infinity at a point that is not feasible.

        Where `smoothing` is above 0, kinks are rounded off over that share of their width, and
        each inequality has a logarithmic barrier of that weight.
        """

    def degenerate(self, x: Floats, value: Floats, problems: Ints) -> Mask:
        """Which of some points, however high, are no answer."""


def capacity(size: int) -> int:
    """The most points with `size` coordinates in one batch, which bounds its memory."""
    return max(HESSIAN_ENTRIES // (size**2 + 60), 1)


def slices(count: int, size: int) -> Iterator[slice]:
    step = capacity(size)
    return (slice(start, start + step) for start in range(0, max(count, 1), step))
