"""Where sums are kept: for each problem, one row of value, gradient and half the Hessian.

The Hessian is that half plus its transpose, so a product need be added on one side only.
"""

import functools

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.kernel.plan import Plan


def zeros(n_problems: int, size: int, order: int) -> Floats:
    return np.zeros((n_problems, 1 + size * (order > 0) + size * size * (order > 1)))


def parts(totals: Floats, size: int) -> tuple[Floats, Floats, Floats]:
    """Views of the value, the gradient and the half. Those that were not asked for are empty."""
    side = size if totals.shape[1] > 1 + size else 0
    half = totals[:, 1 + size :].reshape(len(totals), side, side)
    return totals[:, 0], totals[:, 1 : 1 + size], half


@functools.lru_cache(maxsize=512)
def plain_slots(plan: Plan, size: int) -> tuple[Ints, Floats]:
    """Where each of the plan's plain sums goes, and what share of it."""
    slots, shares = [], []
    for k in plan.summed:
        index = [name.position for name in plan.by[k]]
        is_second = len(index) == 2
        slots.append(1 + index[-1] + is_second * size * (1 + index[0]) if index else 0)
        shares.append(0.5 if is_second and index[0] == index[1] else 1.0)
    return np.array(slots, np.intp), np.array(shares)
