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
        before = worst.copy()
        for nodes, side in _STENCILS:
            if not rows.size:
                return found
            step = side * share[rows]
            offsets = (step * way[:, rows])[:, None] * np.array(nodes)[:, None]
            rises = f(x[:, None, rows] + offsets) - value[rows]
            weights, gauge = _weights(nodes)
            first, second = weights @ rises
            error, size = np.abs(gauge @ rises).sum(0), np.abs(first) + np.abs(second)
            # A step far too long can look consistent, because it jumps over all the detail.
            error[~(size <= 1 + 0.1 * np.abs(value[rows]))] = np.inf
            noise = _ROUNDING * np.abs(gauge).sum() * (1 + np.abs(value[rows]))
            settled = np.isfinite(error) & (error <= np.maximum(1e-9 * size, noise))
            # Where the function is noisier than rounding, the widest step that fits is best.
            level = error / (size + 1e-3)
            better = np.where(settled, (error + noise) / (size + 1e-3), level) < worst[rows]
            better = np.where(np.isnan(found[0, rows]), better | settled, better & (size > 0))
            found[:, rows[better]] = np.array([first / step, second / step / step, step])[:, better]
            worst[rows[better]] = level[better] / 16
            rows = rows[~settled]
        # An error that is small and has stopped falling is noise, which a shorter step magnifies.
        rows = rows[(worst[rows] < before[rows]) | (worst[rows] > 1e-7)]
        share = np.minimum(share / 4, jump) if attempt == 3 else share / 4
    return found


def _power_of_two(x: Floats) -> Floats:
    """Such steps add to a point without rounding."""
    return np.exp2(np.floor(np.log2(x)))


def differences(f: BlackBox, x: Floats, varying: int) -> Floats:
    """The gradient and then the Hessian's upper triangle, in the first `varying` arguments.

    `x` and the result have one column a row. A row with an infinite value has slopes of 0.
    """
    value = f(x)
    gradient, bends, ways = [], [], []
    for i in range(varying):
        way, size = np.zeros_like(x), np.abs(x[i])
        way[i] = _FIRST_STEP * _power_of_two(np.maximum(size, 1))
        jump = np.where(size > 0, _power_of_two(size) * _FIRST_STEP / way[i], 1)
        first, second, share = _along(f, x, value, way, jump)
        gradient.append(first / way[i])
        bends.append(second * share * share)
        ways.append(way * share)
    hessian = []
    for i, j in pairs(varying):
        bend = bends[i]
        if i != j:
            both = _along(f, x, value, ways[i] + ways[j], np.ones_like(value))[1]
            bend = (both - bends[i] - bends[j]) / 2
        hessian.append(bend / ways[i][i] / ways[j][j])
    return np.where(np.isinf(value), 0.0, np.array([*gradient, *hessian]))
