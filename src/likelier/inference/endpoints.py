"""Newton's method on the equations of an interval end (Venzon and Moolgavkar, 1988).

At an end, the log-likelihood is at the cutoff and its gradient is a multiple of the quantity's.
This is quick near a regular peak. An end that it cannot verify is left to the walk.
"""

import numpy as np

from likelier.arrays import Floats
from likelier.estimate.problem import Problem
from likelier.estimate.quantities import Quantities
from likelier.inference.walk import End, Ends, Errands
from likelier.solve.linear import dot, invert, times

_MOST_STEPS = 10


def solve_ends(problem: Problem, quantities: Quantities, errands: Errands) -> Ends:
    n = len(errands)
    ends = Ends.unsolved(errands)
    space = problem.space(errands.group)
    low, high = space.low, space.high
    index = np.arange(n)
    with np.errstate(all="ignore"):
        estimate = quantities.values(errands.x, errands.item)
        step = (errands.side * errands.root * errands.se)[:, None] * errands.tangent
        x = errands.x + step
        for _ in range(_MOST_STEPS):
            value, gradient, hessian = problem.evaluate(x, errands.group)
            level, slope, bend = quantities(x, errands.item)
            if bend is not None:
                hessian = hessian - dot(gradient, errands.tangent)[:, None, None] * bend
            usable = np.isfinite(value + hessian.sum(axis=(1, 2)) + slope.sum(axis=1))
            hessian[~usable], slope = 0, np.where(usable[:, None], slope, 0)
            stiff = (10 / errands.se**2)[:, None, None] * slope[:, :, None] * slope[:, None]
            inverse = invert(stiff - hessian, low == high)
            along = inverse.solve(slope)
            along /= dot(along, slope)[:, None]
            across = inverse.solve(gradient)
            across -= along * dot(across, slope)[:, None]

            gain, rise = dot(gradient, across) / 2, dot(gradient, along)
            deviance = 2 * (errands.top - value - gain)
            shift = _shift(deviance, errands.root, rise, -dot(along, times(hessian, along)))
            distance = errands.side * (level - estimate)
            sane = usable & (inverse.least > 0) & (errands.side * rise < 0) & (distance > 0)
            sane &= deviance > 0
            miss = np.abs(deviance / errands.root**2 - 1)
            done = sane & (gain < 1e-7 * errands.root**2) & (miss < 2e-4)
            shift = np.clip(shift, -0.7 * distance, 0.7 * distance)
            # From a point that is not sane, go back half the way that led there.
            step = np.where(sane[:, None], across + shift[:, None] * along, step / 2)
            x = np.where(sane[:, None], x + step, x - step)
            errands.tangent[sane] = along[sane]
            inside = ((x >= low) & (x <= high)).all(axis=1)
            if len(found := np.flatnonzero(done & inside)):
                ends.value[index[found]] = (level + shift)[found]
                ends.x[index[found]], ends.kind[index[found]] = x[found], End.SOLVED
            going = np.flatnonzero(~done & inside)
            if not len(going):
                break
            if len(going) < len(x):
                errands, index, low, high = errands[going], index[going], low[going], high[going]
                x, step, estimate = x[going], step[going], estimate[going]
    return ends


def _shift(deviance: Floats, root: Floats, rise: Floats, curvature: Floats) -> Floats:
    """The change in the quantity that brings the signed root to its goal, by Halley's method."""
    here = np.sqrt(deviance)
    slope = -rise / here
    bend = (curvature - slope**2) / here
    newton = (root - here) / slope
    return np.asarray(newton / np.clip(1 + newton * bend / (2 * slope), 0.5, 2))
