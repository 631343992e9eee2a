"""A safeguarded Newton ascent on an array of problems, each inside a box."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.solve.linear import diagonal, dot, invert, lengthwise, longest, times

EPSILON = float(np.finfo(float).eps)

Objective = Callable[[Floats, Ints], tuple[Floats, Floats, Floats]]
"""Value, gradient and Hessian at some points, given which problem each belongs to."""


def _take(array: Any, index: Any) -> Any:
    if not isinstance(array, np.ndarray):
        return array[index]
    if array.ndim > 1 and array.flags.f_contiguous:
        return array.T.take(index, axis=-1).T
    return array.take(index, axis=0)


@dataclass
class Batch:
    """Arrays with one entry for each problem along their first axis."""

    def __getitem__(self, which: Ints | Mask | slice) -> Self:
        arrays = vars(self).values()
        if not isinstance(which, np.ndarray):
            return type(self)(*[array[which] for array in arrays])
        # For short rows, `take` is several times faster than indexing.
        index = which.nonzero()[0] if which.dtype == bool else which
        return type(self)(*[_take(array, index) for array in arrays])

    def __setitem__(self, which: Ints | Mask | slice, other: Self) -> None:
        for name, array in vars(self).items():
            array[which] = getattr(other, name)

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    @classmethod
    def join(cls, parts: list[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


@dataclass
class Space(Batch):
    """Where each problem lives, and how large things are there."""

    low: Floats
    high: Floats
    unit: Floats
    """A change in each coordinate that matters, to within a few powers of ten."""
    origin: Floats
    """The distance from here serves as the unit when it is larger. NaN if it never does."""
    terms: Floats
    """How many terms the value sums, which sets its rounding error."""

    def units(self, x: Floats) -> Floats:
        return np.fmax(self.unit, np.abs(x - self.origin))

    def noise(self, value: Floats) -> Floats:
        return 16 * EPSILON * (np.abs(value) + self.terms)

    def holding(self, held: Mask, x: Floats) -> "Space":
        low, high = np.where(held, x, self.low), np.where(held, x, self.high)
        return Space(low, high, self.unit, self.origin, self.terms)


@dataclass
class Ascent(Batch):
    x: Floats
    value: Floats
    """Minus infinity where the start was infeasible."""
    gradient: Floats
    hessian: Floats
    converged: Mask
    evaluations: Ints

    def held(self, space: Space) -> Mask:
        """The coordinates that press against the box."""
        return _held(self.x, self.gradient, space)

    @np.errstate(all="ignore")
    def grain(self, size: Floats | None = None) -> Floats:
        """How much the value changes between neighbouring doubles, at a coordinate's own `size`."""
        return _grain(self.x if size is None else size, self.hessian)


def _held(x: Floats, gradient: Floats, space: Space) -> Mask:
    return ((x <= space.low) & (gradient <= 0)) | ((x >= space.high) & (gradient >= 0))


def _grain(x: Floats, hessian: Floats) -> Floats:
    return dot(np.abs(hessian.diagonal(0, 1, 2)), np.square(EPSILON * x))


@dataclass
class _State(Ascent):
    problem: Ints
    radius: Floats
    """How far a step may go, in units."""
    boost: Floats
    """What the step is multiplied by, while it keeps gaining more than the quadratic promised."""
    idle: Ints
    """Steps in a row with no gain that rounding could not explain."""


def _usable(value: Floats, gradient: Floats, hessian: Floats) -> Mask:
    return np.asarray(
        np.isfinite(value + np.einsum("bi->b", gradient) + np.einsum("bij->b", hessian))
    )


def ascend(
    objective: Objective, start: Floats, space: Space, limit: int = 200, tolerance: float = 0.0
) -> Ascent:
    """Climb from each start until the gain left is below `tolerance`, or is lost in rounding."""
    with np.errstate(all="ignore"):
        n = len(start)
        space = Space(*map(lengthwise, vars(space).values()))
        x = np.clip(lengthwise(start), space.low, space.high)
        value, gradient, hessian = map(lengthwise, objective(x, np.arange(n)))
        usable = _usable(value, gradient, hessian)
        value = np.where(usable, value, -np.inf)
        result = Ascent(x, value, gradient, hessian, np.zeros(n, bool), np.ones(n, np.intp))
        radius, boost, idle = np.full(n, 2.0), np.ones(n), np.zeros(n, np.intp)
        state = _State(**vars(result), problem=np.arange(n), radius=radius, boost=boost, idle=idle)
        state, space = state[usable], space if usable.all() else space[usable]
        for iteration in range(limit + 1 if usable.any() else 0):
            step, done = _propose(state, space, tolerance)
            if iteration == limit:
                done[:] = True
            if done.any():
                state.evaluations[:] = iteration + 1
                result[state.problem[done]] = state[done]
                if done.all():
                    break
                state, space, step = state[~done], space[~done], step[~done]
            _try(objective, state, space, step)
        return result


def _propose(state: _State, space: Space, tolerance: float) -> tuple[Floats, Mask]:
    """The next step of each problem, and which are finished. The converged take a last step."""
    x, gradient, radius = state.x, state.gradient, state.radius
    units = space.units(x)
    # This damping keeps a coordinate's step within its radius, and fades with its gradient.
    curvature = -state.hessian
    diagonal(curvature)[:] += np.abs(gradient) / (radius[:, None] * units)
    held = _held(x, gradient, space)
    while True:
        inverse = invert(curvature, held)
        step = inverse.solve(gradient)
        outward = ((x <= space.low) & (step < 0)) | ((x >= space.high) & (step > 0))
        if not outward.any():
            break
        held = held | outward
    gain = dot(gradient, step)
    length = longest(step / units)
    enough = np.maximum(1e-14 * space.terms + 4 * _grain(x, state.hessian), tolerance)
    saddle = (inverse.least < -1e-7) & (radius > 1e-3) & (state.idle < 30)
    undamped = (radius > 0.1) | (length < 0.1 * radius)
    converged = (gain <= enough) & undamped & ~saddle
    stalled = (radius < 1e-13) | (state.idle >= np.where(saddle, 30, 8))
    state.converged[:] = converged | (stalled & (state.idle >= 8) & undamped & (gain < 1e-7))

    last = converged & (length < 1e-3) & (inverse.least > 0)
    if last.any():
        x[last] = np.clip(x + step, space.low, space.high)[last]
        state.value[last] += np.where(gain < 1e-14 * space.terms + tolerance, gain / 2, 0)[last]
    step *= (state.boost / np.maximum(state.boost * length / (2 * radius), 1))[:, None]
    if (kicked := saddle & (gain < 1e-3)).any():
        way = inverse.root[:, :, 0]
        way = way * (radius / np.abs(way / units).max(axis=1))[:, None]
        way[dot(way, gradient) < 0] *= -1
        step[kicked] = np.clip(x + way, space.low, space.high)[kicked] - x[kicked]
    return step, converged | stalled


def _try(objective: Objective, state: _State, space: Space, step: Floats) -> None:
    """Take each step if it is no loss, and set the radius by how well the gain was foreseen."""
    x = state.x
    trial = x + step
    if ((trial < space.low) | (trial > space.high)).any():
        edge = np.where(step > 0, space.high, space.low)
        room = np.where(step == 0, np.inf, (edge - x) / step)
        share = np.minimum(room.min(axis=1), 1)[:, None]
        trial = np.where(room <= share, edge, x + share * step)
        step = trial - x
    slope = dot(state.gradient, step)
    plain = slope / state.boost
    promised = np.maximum(slope + dot(step, times(state.hessian, step)) / 2, plain / 2)
    value, gradient, hessian = map(lengthwise, objective(trial, state.problem))
    gained = value - state.value
    noise = space.noise(state.value) + np.sqrt(_grain(x, state.hessian))
    unmeasurable = np.abs(promised) < 30 * noise
    better = _usable(value, gradient, hessian) & (gained >= np.where(unmeasurable, -30 * noise, 0))
    ratio = np.where(better, np.where(unmeasurable, 1.0, gained / promised), 0.0)
    length = longest(step / space.units(x))

    boosted = state.boost > 1
    shrunk = np.where(boosted, state.radius, np.minimum(state.radius, length) / 4)
    grown = np.minimum(np.maximum(state.radius, 4 * length), 1e3)
    grown = np.where(ratio > 0.9, np.maximum(grown, np.minimum(4 * state.radius, 64)), grown)
    state.radius[:] = np.where(ratio < 0.2, shrunk, np.where(ratio > 0.6, grown, state.radius))
    # On an asymptote Newton's steps keep one length and always gain a little more than promised.
    asymptote = (ratio > 1.1) & (gained < 0.5)
    state.boost[:] = np.where(asymptote, np.minimum(2 * state.boost, 8), 1.0)
    state.idle[:] = np.where(better & (gained > noise), 0, state.idle + unmeasurable)
    # Few steps fail, and a masked copy is slow, so undo those and copy all.
    worse = (~better).nonzero()[0]
    moved = (trial, value, gradient, hessian)
    for old, new in zip((x, state.value, state.gradient, state.hessian), moved, strict=True):
        if len(worse):
            new[worse] = old[worse]
        old[:] = new
