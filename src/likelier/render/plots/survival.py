"""Survival curves estimated with no model, to draw beside a fitted one."""

import numpy as np

from likelier.arrays import Floats

_MOST_STEPS = 20_000


def kaplan_meier(time: Floats, observed: np.ndarray, weights: Floats) -> tuple[Floats, Floats]:
    """The corners of the curve, from the first time to the last."""
    times, at = np.unique(time, return_inverse=True)
    at_risk = np.cumsum(np.bincount(at, weights)[::-1])[::-1]
    after = np.cumprod(1 - np.bincount(at, weights * observed) / at_risk)
    return np.repeat(times, 2), np.append(1.0, np.repeat(after, 2)[:-1])


def turnbull(low: Floats, high: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The same for values known to lie in (low, high], by self-consistency (Turnbull, 1976).

    The data do not say where the curve falls within each stretch, so it falls in a straight line.
    """
    low = np.where(low == high, np.nextafter(low, -np.inf), low)
    pairs, at = np.unique(np.column_stack([low, high]), axis=0, return_inverse=True)
    (low, high), shares = pairs.T, np.bincount(at.ravel(), weights) / weights.sum()
    # Probability can sit only where a lower end is followed at once by an upper end.
    ends = np.concatenate([high, low])
    order = np.argsort(ends, kind="stable")
    is_low = order >= len(high)
    turns = np.flatnonzero(is_low[:-1] & ~is_low[1:])
    starts, stops = ends[order[turns]], ends[order[turns + 1]]
    first, past = np.searchsorted(starts, low), np.searchsorted(stops, high, "right")
    size = len(starts)
    mass = np.full(size, 1 / size)
    for _ in range(max(min(_MOST_STEPS, 50_000_000 // len(low)), 200)):
        total = np.append(0, np.cumsum(mass))
        pull = shares / (total[past] - total[first])
        gain = np.cumsum(np.bincount(first, pull, size + 1) - np.bincount(past, pull, size + 1))
        mass = mass * gain[:-1]
        # No distribution has a mean log-likelihood higher than this one's by more than the excess.
        if gain.max() < 1 + 1e-6:
            break
    after = np.maximum(1 - np.cumsum(mass), 0)
    x, y = np.column_stack([starts, stops]).ravel(), np.append(1.0, np.repeat(after, 2)[:-1])
    return x[np.isfinite(x)], y[np.isfinite(x)]
