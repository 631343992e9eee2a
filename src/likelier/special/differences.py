"""Gradients and Hessians of black-box functions, by five-point central differences.

Each row finds its own step, by comparing them with three-point ones. Beside an edge or a kink it
takes nine points from one side.
"""

import functools
import math
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.special.jets import pairs

BlackBox = Callable[[Floats], Floats]
"""From points (argument, ...) to values (...), which are not finite outside its domain."""

_CENTRAL = (1, -1, 2, -2)
_ONE_SIDED = (1, 2, 3, 4, 5, 6, 7, 8)
_FIRST_STEP, _ONE_SIDED_STEPS = 2.0**-8, 4
"""As a share of an argument's size or of 1. And a one-sided step, in central ones."""
_ROUNDS, _ROUGH_FACTOR, _SMOOTH_FACTORS = 16, 2.0**-3, (2.0**-10, 2.0**-2)
"""How a step shrinks after one that says nothing, and the range for one that was only too long."""
_CENTRAL_ERROR, _ONE_SIDED_ERROR = 4e-5, 1e-9
"""Relative gauges that settle a row. The true error of a central one is about its square."""
_SMOOTH, _USABLE = 0.03, 1e-3
"""Relative gauges that come from the length of a step and not from a kink, and that may be kept."""
_RESOLVED = 4e-8
"""A second difference below this share of the value has few digits."""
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


def _stencil(
    f: BlackBox, x: Floats, value: Floats, step: Floats, nodes: tuple[int, ...]
) -> tuple[Floats, Floats, Floats]:
    """The first and second difference, their relative error, and how much too long the step is."""
    rises = f(x[:, None] + step[:, None] * np.array(nodes)[:, None]) - value
    weights, gauge = _weights(nodes)
    size = np.abs(found := weights @ rises).sum(0)
    error = np.abs(gauge @ rises).sum(0) - _ROUNDING * np.abs(gauge).sum() * (1 + np.abs(value))
    # A step far too long can look consistent, because it jumps over all the detail.
    return found, np.where(error <= 0, 0, error / size), size / (1 + 0.1 * np.abs(value))


def _along(f: BlackBox, x: Floats, value: Floats, way: Floats, small: Floats) -> Floats:
    """The first and second derivative along `way`, and the signed share of it that was stepped.

    `small` is the share that suits a function of the argument's logarithm. It is tried first, and
    again if longer steps fail. Rows where no step gives a consistent answer are NaN.
    """
    found, best = np.full((3, value.size), np.nan), np.full(value.size, _USABLE)
    rows = np.flatnonzero(np.isfinite(value) & np.isfinite(way).all(0))
    share, expected = small[rows], np.full(len(rows), np.inf)

    def keep(rows: Ints, share: Floats, differences: Floats, chosen: Mask) -> None:
        slopes = np.array([differences[0] / share, differences[1] / share**2, share])
        found[:, rows[chosen]] = slopes[:, chosen]

    for attempt in range(_ROUNDS):
        if not rows.size:
            break
        step = share * way[:, rows]
        central, gauge, excess = _stencil(f, x[:, rows], value[rows], step, _CENTRAL)
        first, second = np.abs(central)
        too_short = (second < _RESOLVED * (1 + np.abs(value[rows]))) & (share < 1) & (attempt == 0)
        # At a peak the slope is 0, and the root of the second difference gives the step's size.
        error = np.fmin(gauge, gauge * (first + second) / (first + np.sqrt(second)))
        rough = ~(gauge < _SMOOTH) & ~too_short
        better = (error < best[rows]) & (excess <= 1) & ~rough & ~too_short
        keep(rows, share, central, better)
        best[rows[better]] = error[better] / 2
        # An error that has stopped falling is noise, which a shorter step magnifies.
        going = np.where(better, error > _CENTRAL_ERROR, np.isnan(found[0, rows]))
        if len(own := np.tile(np.flatnonzero(rough | (better & (error > expected))), 2)):
            at, sides = rows[own], np.repeat([1, -1], len(own) // 2)
            beside = _ONE_SIDED_STEPS * share[own] * sides
            one, gauge, long = _stencil(f, x[:, at], value[at], beside * way[:, at], _ONE_SIDED)
            keep(at, beside, one, settled := (gauge <= _ONE_SIDED_ERROR) & (long <= 1))
            going[own[settled]] = False
        needed = np.minimum(np.sqrt(_CENTRAL_ERROR / error), 1 / excess).clip(*_SMOOTH_FACTORS)
        skipped = np.minimum(_ROUGH_FACTOR, small[rows] / share)
        factor = _power_of_two(np.select([too_short, rough], [1 / share, skipped], needed))
        # Where the function is smooth, the error falls as the square of the step.
        expected = np.where(rough | too_short, np.inf, 2 * factor**2 * error)[going]
        rows, share = rows[going], (share * factor)[going]
    return found


def _power_of_two(x: Floats) -> Floats:
    """Such steps add to a point without rounding."""
    return np.exp2(np.floor(np.log2(x)))


def differences(f: BlackBox, x: Floats, varying: int) -> Floats:
    """The gradient and then the Hessian's upper triangle, in the first `varying` arguments.

    `x` and the result have one column a row. A row with an infinite value has slopes of 0.
    """
    value, count = f(x), x.shape[1]

    def along(ways: Floats, small: Floats) -> Floats:
        """Along several ways at once, since each call of a black box is slow."""
        copies = len(ways)
        found = _along(f, np.tile(x, copies), np.tile(value, copies), np.hstack(list(ways)), small)
        return found.reshape(3, copies, count)

    sizes, axes = np.abs(x[:varying]), np.eye(varying, len(x))[:, :, None]
    steps = _FIRST_STEP * _power_of_two(np.maximum(sizes, 1))
    small = np.where(sizes > 0, _power_of_two(sizes) * _FIRST_STEP / steps, 1)
    first, second, shares = along(axes * steps[:, None], small.ravel())
    gradient, bends, steps = first / steps, second * shares**2, steps * shares
    i, j = np.array(list(pairs(varying))).T
    hessian, mixed, ways = bends[i], i != j, axes * steps[:, None]
    if mixed.any():
        whole = np.ones(np.count_nonzero(mixed) * count)
        both = 4 * along((ways[i[mixed]] + ways[j[mixed]]) / 2, whole)[1]
        hessian[mixed] = (both - bends[i[mixed]] - bends[j[mixed]]) / 2
    return np.where(np.isinf(value), 0.0, np.vstack([gradient, hessian / steps[i] / steps[j]]))
