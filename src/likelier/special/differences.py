"""Gradients and Hessians of black-box functions, by nine-point differences.

Each row finds its own step. Beside an edge or a kink it takes its points from one side.
"""

import functools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from likelier.arrays import Floats
from likelier.special.jets import pairs

BlackBox = Callable[[Floats], Floats]
"""From points (argument, ...) to values (...), which are not finite outside its domain."""

_CENTRAL = (1, -1, 2, -2, 3, -3, 4, -4)
_ONE_SIDED = (1, 2, 3, 4, 5, 6, 7, 8)
_STENCILS = ((_CENTRAL, 1.0), (_ONE_SIDED, 1.0), (_ONE_SIDED, -1.0))
_FIRST_STEP = 1 / 64
_ROUNDS = 24
_SMOOTH = 1e-5
"""A relative error this small comes from the length of the step, and not from a kink."""
_ROUNDING = 16 * np.finfo(float).eps


def _slopes_at_zero(nodes: Sequence[int]) -> Floats:
    """Weights on f(node) - f(0) for two derivatives, from Lagrange's polynomials."""
    weights = []
    for node in nodes:
        others = [other for other in nodes if other != node]
        first = math.prod(Fraction(other, other - node) for other in others) / node
        weights.append((first, -2 * first * sum(Fraction(1, other) for other in others)))
    return np.array(weights, dtype=float).T


@functools.cache
def _weights(nodes: tuple[int, ...]) -> tuple[Floats, Floats]:
    """The weights, and their change when two nodes are left out, which gauges the error."""
    full = _slopes_at_zero(nodes)
    return full, full - np.pad(_slopes_at_zero(nodes[:-2]), ((0, 0), (0, 2)))


def _along(f: BlackBox, x: Floats, value: Floats, way: Floats, jump: Floats) -> Floats:
    """The first and second derivative along `way`, and the signed share of it that was stepped.

    `jump` is a share to skip down to if the first few steps fail. Rows where no step gives a
    consistent answer are NaN.
    """
    found = np.full((3, value.size), np.nan)
    worst = np.full(value.size, 1e-3)
    share = np.ones(value.size)
    rows = np.flatnonzero(np.isfinite(value) & np.isfinite(way).all(0))
    for attempt in range(_ROUNDS):
        before, shorter, tried = worst.copy(), np.full(value.size, 0.25), rows
        for nodes, side in _STENCILS:
            if not tried.size:
                break
            step = side * share[tried]
            offsets = (step * way[:, tried])[:, None] * np.array(nodes)[:, None]
            rises = f(x[:, None, tried] + offsets) - value[tried]
            weights, gauge = _weights(nodes)
            first, second = weights @ rises
            error, size = np.abs(gauge @ rises).sum(0), np.abs(first) + np.abs(second)
            # A step far too long can look consistent, because it jumps over all the detail.
            too_long = size / (1 + 0.1 * np.abs(value[tried]))
            error[~(too_long <= 1)] = np.inf
            noise = _ROUNDING * np.abs(gauge).sum() * (1 + np.abs(value[tried]))
            settled = np.isfinite(error) & (error <= np.maximum(1e-9 * size, noise))
            # Where the function is noisier than rounding, the widest step that fits is best.
            level = error / (size + 1e-3)
            better = np.where(settled, (error + noise) / (size + 1e-3), level) < worst[tried]
            better = np.where(np.isnan(found[0, tried]), better | settled, better & (size > 0))
            found[:, tried[better]] = np.array([first / step, second / step**2, step])[:, better]
            worst[tried[better]] = level[better] / 16
            rows = np.setdiff1d(rows, tried[settled], assume_unique=True)
            if nodes is _CENTRAL:
                # A step that is still too long once it has been cut may straddle a jump.
                steep = np.isfinite(too_long) & (too_long > 1) & (attempt == 0)
                shorter[tried[steep]] /= _power_of_two(np.minimum(np.sqrt(too_long[steep]), 256))
                # One side is worth trying only beside an edge or a kink.
                settled |= steep | (level < _SMOOTH)
            tried = tried[~settled]
        # An error that is small and has stopped falling is noise, which a shorter step magnifies.
        rows = rows[(worst[rows] < before[rows]) | (worst[rows] > 1e-7)]
        if not rows.size:
            break
        share = np.minimum(share * shorter, jump if attempt == 3 else np.inf)
    return found


def _power_of_two(x: Floats) -> Floats:
    """Such steps add to a point without rounding."""
    return np.exp2(np.floor(np.log2(x)))


def differences(f: BlackBox, x: Floats, varying: int) -> Floats:
    """The gradient and then the Hessian's upper triangle, in the first `varying` arguments.

    `x` and the result have one column a row. A row with an infinite value has slopes of 0.
    """
    value, count = f(x), x.shape[1]

    def along(ways: Floats, jumps: Floats) -> Floats:
        """Along several ways at once, since each call of a black box is slow."""
        copies = len(ways)
        found = _along(f, np.tile(x, copies), np.tile(value, copies), np.hstack(list(ways)), jumps)
        return found.reshape(3, copies, count)

    sizes, axes = np.abs(x[:varying]), np.eye(varying, len(x))[:, :, None]
    steps = _FIRST_STEP * _power_of_two(np.maximum(sizes, 1))
    jumps = np.where(sizes > 0, _power_of_two(sizes) * _FIRST_STEP / steps, 1)
    first, second, shares = along(axes * steps[:, None], jumps.ravel())
    gradient, bends, steps = first / steps, second * shares**2, steps * shares
    i, j = np.array(list(pairs(varying))).T
    hessian, mixed, ways = bends[i], i != j, axes * steps[:, None]
    if mixed.any():
        both = along(ways[i[mixed]] + ways[j[mixed]], np.ones(np.count_nonzero(mixed) * count))[1]
        hessian[mixed] = (both - bends[i[mixed]] - bends[j[mixed]]) / 2
    return np.where(np.isinf(value), 0.0, np.vstack([gradient, hessian / steps[i] / steps[j]]))
