"""Newton's method on the equations of an interval's end (Venzon and Moolgavkar, 1988).

At an end the objective has fallen by a given drop, and its gradient is a multiple of that of the
quantity. From a regular maximum, a few steps solve both at once. The method stops when each holds
to a tolerance. It leaves the end to `trace` if it meets a point that is not a constrained maximum.
"""

import math
from collections.abc import Callable

import numpy as np

from likelier.arrays import Batch, Floats, Ints, Mask
from likelier.optimize.matrices import conjugate, dot, lengths, times
from likelier.optimize.objective import Objective, Quantity, slices
from likelier.records import dataclass

_MOST_STEPS = 12
_MANY_COORDINATES = 5
"""With this many, a Hessian costs several times what a gradient does."""
_GAIN_LEFT, _DROP_MISSED = 2e-7, 1e-3
"""As shares of the drop. The last step is taken unseen, and squares these errors."""
_THIRD_ORDER = 6.0
"""With the profile's curvature known, that step cubes them, so it may be this many times longer."""
_STIFFNESS = 10.0
"""Added along the quantity, in its own curvatures, so that a constrained maximum is definite."""


@dataclass
class _Request(Batch):
    index: Ints
    owner: Ints
    problem: Ints
    item: Ints
    side: Floats
    drop: Floats
    top: Floats
    estimate: Floats
    se: Floats
    x: Floats
    step: Floats
    along: Floats
    """How the profile's coordinates change with the quantity."""
    last_gain: Floats


@dataclass(frozen=True)
class _Local:
    value: Floats
    gradient: Floats
    level: Floats
    along: Floats
    across: Floats
    """The step to the profile that leaves the quantity as it is."""
    curvature: Floats
    """Of the profile, or NaN if it is not known."""
    is_maximum: Mask


def spread_of(matrices: Floats, owner: Ints, slope: Floats) -> Floats:
    """Each slope times its owner's matrix, with no copy of a large matrix for each slope."""
    if len(matrices) == 1:
        return np.asarray(slope @ matrices[0])
    return np.asarray(np.einsum("bi,bij->bj", slope, matrices[owner]))


@dataclass(frozen=True)
class EndEquations:
    """Arrays are by owner."""

    objective: Objective
    quantity: Quantity
    problems: Ints
    x: Floats
    top: Floats
    root: Floats
    """`root @ root.T` is the inverse curvature, in the directions that may move."""

    @np.errstate(all="ignore")
    def solve(
        self, owner: Ints, items: Ints, side: Floats, drop: Floats
    ) -> tuple[Floats, Floats, Floats]:
        """Each end or NaN, the point there, and its distance as a multiple of a parabola's."""
        x = self.x[owner]
        estimate, slope, _ = self.quantity(x, items, 1)
        spread = spread_of(self.root, owner, slope)
        se = lengths(spread)
        along = spread_of(self.root.swapaxes(1, 2), owner, spread / se[:, None]) / se[:, None]
        step = (side * np.sqrt(2 * drop) * se)[:, None] * along
        request = _Request(
            np.arange(len(x)), owner, self.problems[owner], items, side, drop, self.top[owner],
            estimate, se, x + step, step, along, np.full(len(x), np.inf),
        )  # fmt: skip
        ends, size = np.full(len(x), np.nan), x.shape[1]
        methods = [(self._chord, math.isqrt(size))] * (
            size >= _MANY_COORDINATES and len(self.x) == 1
        )
        for method, width in [*methods, (self._newton, size)]:
            todo = np.flatnonzero(np.isnan(ends))
            for part in slices(len(todo), width) if len(todo) else ():
                self._iterate(request[todo[part]], method, ends, x)
        return ends, x, side * (ends - estimate) / (np.sqrt(2 * drop) * se)

    def _iterate(
        self, request: _Request, method: Callable[[_Request], _Local], ends: Floats, points: Floats
    ) -> None:
        space = self.objective.space
        for _ in range(_MOST_STEPS):
            here, drop, side = method(request), request.drop, request.side
            gain, rise = dot(here.gradient, here.across) / 2, dot(here.gradient, here.along)
            fallen, distance = (
                request.top - here.value - gain,
                side * (here.level - request.estimate),
            )
            sane = here.is_maximum & (side * rise < 0) & (distance > 0) & (fallen > 0)
            by_chord = np.isnan(here.curvature)
            ease, missed = np.where(by_chord, 1, _THIRD_ORDER), np.abs(fallen / drop - 1)
            close = sane & (gain < _GAIN_LEFT * ease**2 * drop) & (missed < _DROP_MISSED * ease)
            shift = np.clip(
                _shift(fallen, drop, rise, here.curvature), -0.7 * distance, 0.7 * distance
            )
            # From a point that is not sane, go back half the way that led there.
            forward = here.across + shift[:, None] * here.along
            request.step = np.where(sane[:, None], forward, request.step / 2)
            request.x = x = request.x + np.where(sane[:, None], forward, -request.step)
            request.along[sane] = here.along[sane]
            going = ((x >= space.low[request.problem]) & (x <= space.high[request.problem])).all(1)
            for quantity, sign in space.inequalities:
                going &= sign[request.problem] * quantity(x, request.problem, 0)[0] >= 0
            solved = close & going
            ends[request.index[solved]] = (here.level + shift)[solved]
            points[request.index[solved]] = x[solved]
            # The chord method is worth going on with only while it converges quickly.
            going &= ~close & (~by_chord | (2 * gain < request.last_gain + _GAIN_LEFT * drop))
            request.last_gain = np.where(missed > 100 * _DROP_MISSED, np.inf, gain)
            if not going.any():
                return
            request = request if going.all() else request[going]

    def _newton(self, request: _Request) -> _Local:
        here = self.objective(request.x, request.problem)
        level, slope, bend = self.quantity(request.x, request.item)
        curvature, root = -here.hessian, self.root[request.owner]
        if bend is not None:
            curvature += dot(here.gradient, request.along)[:, None, None] * bend
        # In the coordinates that make the maximum's curvature 1, held directions drop out.
        pull = np.einsum("bi,bij->bj", slope / request.se[:, None], root)
        inner = (
            root.swapaxes(1, 2) @ curvature @ root + _STIFFNESS * pull[:, :, None] * pull[:, None]
        )
        usable = np.isfinite(here.value + np.einsum("bij->b", inner))
        inner[~usable] = 0
        basis = conjugate(inner, np.asarray(~root.any(axis=1)))

        def solve(vectors: Floats) -> Floats:
            return times(root, basis.solve(np.einsum("bi,bij->bj", vectors, root)))

        along, across = _split(solve, here.gradient, slope)
        bends = dot(along, times(curvature, along))
        return _Local(
            here.value, here.gradient, level, along, across, bends, usable & basis.definite
        )

    def _chord(self, request: _Request) -> _Local:
        """With the maximum's own curvature in place of each point's.

        A step then costs the square of the number of coordinates, not the cube. It converges only
        to a maximum, so that needs no other proof.
        """
        here, root = self.objective(request.x, request.problem, 1), self.root[0]
        level, slope, _ = self.quantity(request.x, request.item, 1)
        along, across = _split(lambda vectors: vectors @ root @ root.T, here.gradient, slope)
        unknown = np.full(len(level), np.nan)
        return _Local(
            here.value, here.gradient, level, along, across, unknown, here.value > -np.inf
        )


def _split(
    solve: Callable[[Floats], Floats], gradient: Floats, slope: Floats
) -> tuple[Floats, Floats]:
    size = lengths(slope)[:, None]
    slope = slope / size
    along, across = solve(slope), solve(gradient)
    along /= dot(along, slope)[:, None]
    return along / size, across - along * dot(across, slope)[:, None]


def _shift(fallen: Floats, drop: Floats, rise: Floats, curvature: Floats) -> Floats:
    """The change in the quantity that brings the signed root to its goal, by Halley's method."""
    root = np.sqrt(2 * fallen)
    slope = -rise / root
    step = (np.sqrt(2 * drop) - root) / slope
    factor = 1 + step * (curvature - slope**2) / (2 * root * slope)
    return np.asarray(step / np.where(np.isnan(factor), 1, factor.clip(0.5, 2)))
