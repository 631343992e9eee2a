"""Newton's method on the equations of an interval end (Venzon and Moolgavkar, 1988).

At an end, the log-likelihood is at the cutoff and its gradient is a multiple of the quantity's.
This is quick near a regular peak. An end that it cannot verify is left to the walk.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.estimate.problem import Problem
from likelier.estimate.quantities import Quantities
from likelier.inference.errands import End, Ends, Errands
from likelier.solve.linear import dot, invert, times

_MOST_STEPS = 12


@dataclass
class _Local:
    """What is known at each point."""

    value: Floats
    gradient: Floats
    level: Floats
    """The quantity."""
    along: Floats
    """How the profile's coordinates change with the quantity."""
    across: Floats
    """The step to the profile that leaves the quantity as it is."""
    curvature: Floats
    """Of the profile, or NaN if that is not known."""
    sound: Mask


Survey = Callable[[Floats, Errands, Ints], _Local]
"""Given points, their errands, and the places of those among all the errands."""


def _split(
    solve: Callable[[Floats], Floats], gradient: Floats, slope: Floats
) -> tuple[Floats, Floats]:
    along, across = solve(slope), solve(gradient)
    along /= dot(along, slope)[:, None]
    return along, across - along * dot(across, slope)[:, None]


def newton(problem: Problem, quantities: Quantities, held: Mask) -> Survey:
    def survey(x: Floats, errands: Errands, index: Ints) -> _Local:
        value, gradient, hessian = problem.evaluate(x, errands.group)
        level, slope, bend = quantities(x, errands.item)
        if bend is not None:
            hessian = hessian - dot(gradient, errands.tangent)[:, None, None] * bend
        usable = np.isfinite(value + np.einsum("bij->b", hessian) + np.einsum("bi->b", slope))
        hessian[~usable], slope = 0, np.where(usable[:, None], slope, 0)
        stiff = (10 / errands.se**2)[:, None, None] * slope[:, :, None] * slope[:, None]
        inverse = invert(stiff - hessian, held[index])
        along, across = _split(inverse.solve, gradient, slope)
        curvature = -dot(along, times(hessian, along))
        return _Local(
            value, gradient, level, along, across, curvature, usable & (inverse.least > 0)
        )

    return survey


def chord(problem: Problem, quantities: Quantities, root: Floats) -> Survey:
    """With the covariance `root @ root.T` of the one peak in place of each point's own Hessian.

    A step then costs the square of the number of parameters, not the cube. It converges only where
    the point is a maximum, so that needs no other proof.
    """
    covariance = root @ root.T

    def survey(x: Floats, errands: Errands, index: Ints) -> _Local:
        value, gradient, _ = problem.evaluate(x, errands.group, 1)
        level, slope, _ = quantities(x, errands.item, 1)
        along, across = _split(lambda vectors: vectors @ covariance, gradient, slope)
        unknown = np.full(len(x), np.nan)
        return _Local(value, gradient, level, along, across, unknown, np.isfinite(value))

    return survey


def solve_ends(
    problem: Problem, quantities: Quantities, errands: Errands, escape: Floats, survey: Survey
) -> Ends:
    """`escape` marks coordinates that stay at a limit, which must still be where they are drawn."""
    ends, index, space = (
        Ends.unsolved(errands),
        np.arange(len(errands)),
        problem.space(errands.group),
    )
    low, high = space.low, space.high
    estimate = quantities.values(errands.x, errands.item)
    step = (errands.side * errands.root * errands.se)[:, None] * errands.tangent
    x, last_gain = errands.x + step, np.full(len(errands), np.inf)
    for _ in range(_MOST_STEPS):
        here, cutoff = survey(x, errands, index), errands.root**2
        gain, rise = dot(here.gradient, here.across) / 2, dot(here.gradient, here.along)
        deviance = 2 * (errands.top - here.value - gain)
        distance = errands.side * (here.level - estimate)
        sane = here.sound & (errands.side * rise < 0) & (distance > 0) & (deviance > 0)
        # The last step is taken unseen. Its error is of third order if the curvature is known.
        ease = np.where(np.isnan(here.curvature), 1, 6)
        close = (gain < 1e-7 * ease**2 * cutoff) & (np.abs(deviance / cutoff - 1) < 1e-3 * ease)
        shift = _shift(deviance, errands.root, rise, here.curvature)
        shift = np.clip(shift, -0.7 * distance, 0.7 * distance)
        # From a point that is not sane, go back half the way that led there.
        step = np.where(sane[:, None], here.across + shift[:, None] * here.along, step / 2)
        x = np.where(sane[:, None], x + step, x - step)
        errands.tangent[sane] = here.along[sane]
        usable = ((x >= low) & (x <= high) & (here.gradient * escape[index] >= 0)).all(axis=1)
        if len(found := np.flatnonzero(sane & close & usable)):
            ends.value[index[found]] = (here.level + shift)[found]
            ends.x[index[found]], ends.kind[index[found]] = x[found], End.SOLVED
        usable &= ~np.isnan(here.curvature) | (gain < 0.5 * last_gain + 1e-7 * cutoff)
        if not len(going := np.flatnonzero(~(sane & close) & usable)):
            break
        last_gain = np.maximum(gain, np.where(np.abs(deviance / cutoff - 1) > 0.1, np.inf, 0))[
            going
        ]
        if len(going) < len(x):
            errands, index, low, high = errands[going], index[going], low[going], high[going]
            x, step, estimate = x[going], step[going], estimate[going]
    return ends


def _shift(deviance: Floats, root: Floats, rise: Floats, curvature: Floats) -> Floats:
    """The change in the quantity that brings the signed root to its goal, by Halley's method."""
    here = np.sqrt(deviance)
    slope = -rise / here
    step = (root - here) / slope
    factor = 1 + step * (curvature - slope**2) / (2 * here * slope)
    return np.asarray(step / np.where(np.isnan(factor), 1, factor.clip(0.5, 2)))
