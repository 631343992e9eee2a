"""Sums over the whole numbers, taken as far as their terms matter, for a batch at once.

The terms that matter are bracketed on a doubling grid, and the bracket is then narrowed. A wide one
is summed in strides, which for smooth terms is the trapezoid rule. A stride is accepted only if
the odd and the even terms give the same sum.
"""

from collections.abc import Callable

import numpy as np

from likelier.arrays import Batch, Floats, Ints
from likelier.integration.adaptive import by_size
from likelier.integration.trapezoid import TOLERANCE
from likelier.optimize.tolerances import EPSILON
from likelier.records import dataclass

Heights = Callable[[Ints, Floats], Floats]
"""The logarithms of the terms of some cells, as node by cell."""
Measure = Callable[[Ints, Floats, Floats], Floats]
"""The same, given the logarithms of their weights. It also records the sums."""

_DEPTH = 37.0
"""In e-folds: a term this far below the largest is lost in rounding."""
_FEW_TERMS, _ALL_TERMS, _MOST_TERMS = 12, 128, 2**15
_DOUBLINGS = 10, 38
"""Beyond the last, the derivatives are differences of terms too large to leave any digits."""
_ZOOM = 24


@dataclass
class Window(Batch):
    low: Floats
    high: Floats
    most: Floats
    """The most terms to take."""

    @property
    def stride(self) -> Floats:
        return np.asarray(np.ceil((self.high - self.low + 1) / self.most))

    @property
    def counts(self) -> Ints:
        return np.asarray(np.ceil((self.high - self.low) / self.stride) + 1, dtype=np.intp)

    def nodes(self, count: int) -> tuple[Floats, Floats]:
        """With the logarithms of their weights. Those that are spare have none."""
        place = np.arange(count)[:, None]
        nodes = self.low + self.stride * np.minimum(place, self.counts - 1)
        return nodes, np.where(place < self.counts, np.log(self.stride), -np.inf)


def add_up(
    heights: Heights, measure: Measure, low: Floats, high: Floats, work: float
) -> tuple[Window, Floats]:
    """The terms that each sum took, and its error. `low` and `high` are the ends of the support."""
    usable = np.isfinite(low) & (high >= low)
    low, high = np.where(usable, np.ceil(low), 0), np.where(usable, np.floor(high), 0)
    window = Window(low.copy(), high.copy(), np.full(len(low), float(_ALL_TERMS)))
    error, wide = np.zeros(len(low)), np.flatnonzero(high - low > _FEW_TERMS)
    going = wide
    for doublings in _DOUBLINGS:
        if len(going):
            grid = low[going] + np.append(0, 2.0 ** np.arange(doublings + 1))[:, None]
            grid = np.minimum(grid, high[going])
            window.low[going], window.high[going], is_open = _bracket(heights(going, grid), grid)
            going = going[is_open & (grid[-1] < high[going])]
    error[going], window.low[going] = 1, window.high[going]
    going = np.setdiff1d(wide, going)
    while len(going := going[(window.high - window.low)[going] > _ALL_TERMS / 2]):
        first, width = window.low[going], (window.high - window.low)[going]
        grid = first + np.round(width * np.linspace(0, 1, _ZOOM)[:, None])
        window.low[going], window.high[going], _ = _bracket(heights(going, grid), grid)
        going = going[(window.high - window.low)[going] < width / 2]
    going, unbounded = np.arange(len(low)), error > 0
    while len(going):
        again = []
        for own, size in by_size(window[going].counts, work):
            cells = going[own]
            nodes, log_weights = window[cells].nodes(size)
            logs = measure(cells, nodes, log_weights) + log_weights
            share = np.exp(logs - logs.max(axis=0))
            gap = np.abs(share[::2].sum(axis=0) - share[1::2].sum(axis=0)) + share[0]
            strided = (window[cells].stride > 1) & ~unbounded[cells]
            error[cells] = np.where(
                strided, np.nan_to_num(gap / share.sum(axis=0)), unbounded[cells]
            )
            rounding = 64 * EPSILON * np.abs(logs.max(axis=0))
            failed = strided & (error[cells] > np.maximum(TOLERANCE, rounding))
            again.append(cells[failed & (window.most[cells] < _MOST_TERMS)])
        going = np.concatenate(again)
        window.most[going] *= 4
    return window, error + EPSILON * (window.high - window.low)


def _bracket(heights: Floats, grid: Floats) -> tuple[Floats, Floats, Floats]:
    """The points of a grid beside all that could matter, and whether that reaches its last."""
    top = heights.max(axis=0)
    beside = np.pad(heights, ((1, 1), (0, 0)), constant_values=-np.inf)
    # Between the points of a coarse grid, any peak may rise above the others.
    kept = (heights >= top - _DEPTH) | ((heights > beside[:-2]) & (heights >= beside[2:]))
    cells, last = np.arange(grid.shape[1]), len(grid) - 1
    first, final = kept.argmax(axis=0), last - kept[::-1].argmax(axis=0)
    low, high = grid[np.maximum(first - 1, 0), cells], grid[np.minimum(final + 1, last), cells]
    return low, np.where(top > -np.inf, high, low), kept[-1] | ~(top > -np.inf)
