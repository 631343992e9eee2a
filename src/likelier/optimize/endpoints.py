"""Newton's method on the equations of an interval's end (Venzon and Moolgavkar, 1988).

At an end the objective has fallen by a given drop, and its gradient is a multiple of that of the
quantity. From a regular maximum, a few steps solve both at once. A coordinate that presses on a
bound is held there, and a quantity that reaches its own bound first ends at it. The method stops
when each equation holds to a tolerance. It leaves the end to `trace` if it meets a point that is
not a constrained maximum.
"""

import math
from collections.abc import Callable

import numpy as np

from likelier.arrays import Batch, Floats, Ints, Mask, laid_out, take, within
from likelier.optimize.matrices import dot, lengths, solved, spread_of, times
from likelier.optimize.objective import Objective, Quantity, pressing, slices
from likelier.optimize.tolerances import WELL_CONDITIONED
from likelier.records import dataclass

_MOST_STEPS, _BISECTIONS = 12, 6
_MANY_COORDINATES = 5
"""With this many, a Hessian costs several times what a gradient does."""
_GAIN_LEFT, _DROP_MISSED = 2e-7, 1e-3
"""As shares of the drop. The last step is taken unseen, and squares these errors."""
_THIRD_ORDER = 6.0
"""With the profile's curvature known, that step cubes them, so it may be this many times longer."""
_STIFFNESS = 10.0
"""Added along the quantity, in its own curvatures, so that a constrained maximum is definite."""
_LONGEST_SHIFT = 0.7
"""As a share of the way from the estimate."""


@dataclass
class Ends(Batch):
    value: Floats
    """NaN if it was not solved."""
    x: Floats
    gradient: Floats
    """Just before the last step."""
    reach: Floats
    """Its distance, as a multiple of that which a parabola would give."""
    on_bound: Mask
    """Whether the quantity met its own bound before the cutoff."""
    confined: Mask
    """Whether any bound holds the point."""


@dataclass
class _Request(Batch):
    index: Ints
    problem: Ints
    item: Ints
    side: Floats
    drop: Floats
    top: Floats
    estimate: Floats
    se: Floats
    limit: Floats
    """The quantity's own bound on its side, if it is a coordinate. Otherwise infinite."""
    own: Mask
    """That coordinate."""
    fixed: Mask
    """The coordinates that the maximum's curvature leaves out."""
    low: Floats
    high: Floats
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
    curvature: Floats | None
    """Of the profile, if it is known."""
    is_maximum: Mask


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
        self, owner: Ints, items: Ints, side: Floats, drop: Floats, span: Floats | None = None
    ) -> Ends:
        """Each starts where a parabola would put it or, if it is given a `span` to lie within,
        where the objective falls by the drop along a straight line.
        """
        request, (n, size) = self._request(owner, items, side, drop), (len(owner), self.x.shape[1])
        unknown = np.full(n, np.nan)
        ends = Ends(
            unknown, request.x, np.zeros_like(request.x), unknown.copy(), *np.zeros((2, n), bool)
        )
        guess = np.sqrt(2 * drop) * request.se if span is None else self._bisect(request, span)
        first, _, _ = _moved(request, request.estimate, side * guess, request.along, 0)
        request.x, request.step = first, first - request.x
        methods = [(self._newton, size)]
        if size >= _MANY_COORDINATES and len(self.x) == 1:
            methods.insert(0, (self._chord, math.isqrt(size)))
        for method, width in methods:
            todo = np.flatnonzero(np.isnan(ends.value))
            for part in slices(len(todo), width) if len(todo) else ():
                self._iterate(request[todo[part]], method, ends)
        return self._judged_at_bounds(request, ends)

    def _judged_at_bounds(self, request: _Request, ends: Ends) -> Ends:
        """Only a real bound can hold an end. The profile goes on past a numerical one."""
        pressed = ((ends.x == request.low) | (ends.x == request.high)) & ~request.fixed
        if np.count_nonzero(pressed):
            space, problems = self.objective.space, request.problem
            unreal = space.at_numerical_bound(ends.x, problems) | space.on_cusp(ends.x, problems)
            ends.value[(pressed & unreal).any(axis=1)] = np.nan
            ends.confined[:] = pressed.any(axis=1)
        return ends

    def _request(self, owner: Ints, items: Ints, side: Floats, drop: Floats) -> _Request:
        x, problems = laid_out(take(self.x, owner), self.x.shape[1]), self.problems[owner]
        space = self.objective.space
        estimate, slope, _ = self.quantity(x, items, 1)
        spread = spread_of(self.root, owner, slope)
        se = lengths(spread)
        along = spread_of(self.root.swapaxes(1, 2), owner, spread / se[:, None]) / se[:, None]
        low, high = take(space.low, problems), take(space.high, problems)
        index, everyone = self.quantity.coordinate(items), np.arange(len(x))
        own = (index == np.arange(x.shape[1])[:, None]).T
        fixed = take(laid_out(np.asarray(~self.root.any(axis=2)), x.shape[1]), owner)
        bound = np.where(side < 0, low[everyone, index], high[everyone, index])
        limit = np.where(index >= 0, bound, side * np.inf)
        return _Request(
            everyone, problems, items, side, drop, self.top[owner], estimate, se, limit, own,
            fixed, low, high, x, x, along, np.full(len(x), np.inf),
        )  # fmt: skip

    def _bisect(self, request: _Request, span: Floats) -> Floats:
        distance, way = span / 2, request.side[:, None] * request.along
        for k in range(2, _BISECTIONS + 2):
            value = self.objective(request.x + distance[:, None] * way, request.problem, 0).value
            distance += np.where(value > request.top - request.drop, span, -span) / 2**k
        return distance

    def _iterate(self, request: _Request, method: Callable[[_Request], _Local], ends: Ends) -> None:
        space = self.objective.space
        for _ in range(_MOST_STEPS):
            here, drop, side = method(request), request.drop, request.side
            gain, rise = dot(here.gradient, here.across) / 2, dot(here.gradient, here.along)
            fallen = request.top - here.value - gain
            distance, missed = side * (here.level - request.estimate), np.abs(fallen / drop - 1)
            sane = here.is_maximum & (side * rise < 0) & (np.minimum(distance, fallen) > 0)
            most = _LONGEST_SHIFT * distance
            shift = within(_shift(fallen, drop, rise, here.curvature), -most, most)
            x, stopped, clipped = _moved(request, here.level, shift, here.along, here.across)
            on_bound = stopped & (here.level == request.limit)
            ease = 1 if here.curvature is None else _THIRD_ORDER
            close = sane & ~clipped & (gain < _GAIN_LEFT * ease**2 * drop)
            close &= on_bound | (missed < _DROP_MISSED * ease)
            going = ~close
            if space.inequalities:
                kept = space.keeps_inequalities(x, request.problem)
                going, close = going & (kept | ~sane), close & kept
            if len(own := close.nonzero()[0]):
                value = np.where(stopped, request.limit, here.level + shift)
                reach = side * (value - request.estimate) / (np.sqrt(2 * drop) * request.se)
                found = Ends(value, x, here.gradient, reach, on_bound, on_bound)
                ends[request.index[own]] = found[own]
            if here.curvature is None:
                # The chord method is worth going on with only while it converges quickly.
                going &= ~clipped & (2 * gain < request.last_gain + _GAIN_LEFT * drop)
                request.last_gain = np.where(missed > 100 * _DROP_MISSED, np.inf, gain)
            if not (count := np.count_nonzero(going)):
                return
            step, along = x - request.x, here.along
            if len(back := (~sane).nonzero()[0]):
                # From a point that is not sane, go back half the way that led there.
                step[back], along[back] = request.step[back] / 2, request.along[back]
                x[back] = request.x[back] - step[back]
            request.x, request.step, request.along = x, step, along
            request = request if count == len(going) else request[going]

    def _newton(self, request: _Request) -> _Local:
        x, here = request.x, self.objective(request.x, request.problem)
        level, slope, bend = self.quantity(x, request.item)
        normal, multiplier = slope / request.se[:, None], dot(here.gradient, request.along)[:, None]
        curvature = -here.hessian if bend is None else multiplier[:, None] * bend - here.hessian
        pressed = pressing(x, here.gradient - multiplier * slope, request.low, request.high)
        pressed &= ~(request.own | request.fixed)
        stiff = curvature + _STIFFNESS * normal[:, :, None] * normal[:, None]
        (along, across), pivot = solved(stiff, request.fixed | pressed, normal, here.gradient)
        along, across = _split(along, across, normal, request.se)
        is_maximum = (pivot > WELL_CONDITIONED) & (here.value > -np.inf)
        if np.count_nonzero(pressed):
            force = here.gradient - dot(here.gradient, along)[:, None] * slope
            held = pressing(x, force, request.low, request.high)
            is_maximum &= (held | ~pressed).all(axis=1)
        bends = dot(along, times(curvature, along))
        return _Local(here.value, here.gradient, level, along, across, bends, is_maximum)

    def _chord(self, request: _Request) -> _Local:
        """With the maximum's own curvature in place of each point's.

        A step then costs the square of the number of coordinates, not the cube. It converges only
        to a maximum, so that needs no other proof.
        """
        here, root = self.objective(request.x, request.problem, 1), self.root[0]
        level, slope, _ = self.quantity(request.x, request.item, 1)
        normal = slope / request.se[:, None]
        along, across = _split(
            normal @ root @ root.T, here.gradient @ root @ root.T, normal, request.se
        )
        return _Local(here.value, here.gradient, level, along, across, None, here.value > -np.inf)


def _moved(
    request: _Request, level: Floats, shift: Floats, along: Floats, across: Floats | float
) -> tuple[Floats, Mask, Mask]:
    """The next points, and which of them the quantity's own bound, or another, has stopped."""
    room = request.limit - level
    stopped = request.side * shift >= request.side * room
    x = request.x + across + np.where(stopped, room, shift)[:, None] * along
    if np.count_nonzero(stopped):
        x = np.where(request.own & stopped[:, None], request.limit[:, None], x)
    kept = within(x, request.low, request.high)
    return kept, stopped, np.logical_or.reduce(kept != x, axis=1)


def _split(along: Floats, across: Floats, normal: Floats, se: Floats) -> tuple[Floats, Floats]:
    """From the Newton steps for the gradient, and for the quantity's slope over its `se`."""
    along = along / dot(along, normal)[:, None]
    return along / se[:, None], across - along * dot(across, normal)[:, None]


def _shift(fallen: Floats, drop: Floats, rise: Floats, curvature: Floats | None) -> Floats:
    """The change in the quantity that brings the signed root to its goal, by Halley's method."""
    root = np.sqrt(2 * fallen)
    slope = -rise / root
    step: Floats = (np.sqrt(2 * drop) - root) / slope
    if curvature is None:
        return step
    return step / within(1 - step * (curvature - slope**2) / (2 * rise), 0.5, 2)
