"""Survival curves estimated with no model, to draw beside a fitted one."""

import numpy as np

from likelier.arrays import Batch, Floats, Ints, Mask
from likelier.records import dataclass

_MOST_STEPS = 20_000
_VANISHED = 0.01
"""In observations. Self-consistency leaves less than this in a stretch that should be empty."""


def _just_below(values: Floats) -> Floats:
    return np.nextafter(values, -np.inf)


@dataclass
class Lifetimes(Batch):
    """Each lies in (low, high], or is exact if those are equal.

    It could have been recorded only if it lay in (entry, limit].
    """

    low: Floats
    high: Floats
    entry: Floats
    limit: Floats
    weight: Floats

    @property
    def exact(self) -> Mask:
        return np.asarray(self.low == self.high)

    @property
    def right_censored_only(self) -> bool:
        right = (self.exact | (self.high == np.inf)) & (self.low > -np.inf)
        return bool((right & (self.limit == np.inf)).all())

    @property
    def estimator(self) -> str:
        return "Kaplan-Meier" if self.right_censored_only else "Turnbull"

    @property
    def _intervals(self) -> tuple[Floats, Floats, Floats]:
        """Low, high and entry, with no interval empty: an event can be at the moment of entry."""
        low = np.where(self.exact, _just_below(self.low), np.maximum(self.low, self.entry))
        return low, np.minimum(self.high, self.limit), np.minimum(self.entry, low)

    def linked(self) -> Ints:
        """The largest set of rows among which someone is at risk at every time.

        Across a time with no one at risk, the data say nothing of survival. An estimate would stay
        level there, or fall to 0 for good.
        """
        low, high, entry = self._intervals
        kept = _heaviest_run(entry, low, self.weight)
        # A limit on the right is an entry in reversed time.
        return kept[_heaviest_run(-self.limit[kept], -high[kept], self.weight[kept])]

    def estimate(self) -> tuple[Floats, Floats]:
        """The corners of the curve that maximises the likelihood.

        The data do not say where it falls within a stretch, so it falls in a straight line.
        """
        starts, stops, after = self._falls()
        x, y = np.column_stack([starts, stops]).ravel(), np.append(1.0, np.repeat(after, 2)[:-1])
        return x[np.isfinite(x)], y[np.isfinite(x)]

    def plotting_positions(self) -> tuple[Floats, Floats]:
        """The values at which that curve falls, and the share of the distribution below each.

        An exact value stands halfway through its fall, which is (i - 0.5)/n if none is censored.
        A stretch has its point at its end, where the data do decide the share.
        """
        starts, stops, after = self._falls()
        before = np.append(1.0, after[:-1])
        beyond = np.where(starts >= _just_below(stops), (before + after) / 2, after)
        least = _VANISHED / self.weight.sum()
        kept = (before - after > least) & (beyond > least / 2) & np.isfinite(stops)
        return stops[kept], 1 - beyond[kept]

    def _falls(self) -> tuple[Floats, Floats, Floats]:
        """The start and end of each stretch in which the curve can fall, and its height after."""
        return self._kaplan_meier() if self.right_censored_only else self._turnbull()

    def _kaplan_meier(self) -> tuple[Floats, Floats, Floats]:
        times, at = np.unique(self.low, return_inverse=True)
        first = np.searchsorted(times, self._intervals[2], "right")
        changes = np.bincount(first, self.weight, len(times) + 1)
        at_risk = np.cumsum(changes - np.bincount(at + 1, self.weight, len(times) + 1))[:-1]
        events = np.bincount(at, self.weight * self.exact)
        after = np.cumprod(1 - np.divide(events, at_risk, out=0 * events, where=events > 0))
        return times, times, after

    def _turnbull(self) -> tuple[Floats, Floats, Floats]:
        """By self-consistency (Turnbull, 1976)."""
        rows, at = np.unique(np.c_[*self._intervals, self.limit], axis=0, return_inverse=True)
        low, high, entry, limit = (rows[:, k] for k in range(4))
        weight = np.bincount(at.ravel(), self.weight).astype(float)
        # Probability can sit only where a lower end is followed at once by an upper end. An entry
        # counts as an upper end, and a limit as a lower one (Frydman, 1994).
        ends = np.concatenate([high, entry, low, limit])
        order = np.argsort(ends, kind="stable")
        is_low = order >= 2 * len(high)
        turns = np.flatnonzero(is_low[:-1] & ~is_low[1:])
        starts, stops = ends[order[turns]], ends[order[turns + 1]]
        seen = np.searchsorted(starts, low), np.searchsorted(stops, high, "right")
        possible = np.searchsorted(starts, entry), np.searchsorted(stops, limit, "right")
        mass = np.full(len(starts), 1 / len(starts))
        for _ in range(max(min(_MOST_STEPS, 25_000_000 // len(low)), 200)):
            gain = _slopes(mass, *seen, weight) / _slopes(mass, *possible, weight)
            mass = mass * gain / (mass @ gain)
            if gain.max() < 1 + 1e-6:
                break
        return starts, stops, np.maximum(1 - np.cumsum(mass), 0)


def _slopes(mass: Floats, first: Ints, past: Ints, weight: Floats) -> Floats:
    """Of the weighted log-probabilities of some runs of cells, in the mass of each cell."""
    total, size = np.append(0, np.cumsum(mass)), len(mass) + 1
    each = weight / (total[past] - total[first])
    changes = np.bincount(first, each, size) - np.bincount(past, each, size)
    return np.asarray(np.maximum(np.cumsum(changes)[:-1], 0))


def _heaviest_run(entry: Floats, survived: Floats, weight: Floats) -> Ints:
    order = np.argsort(entry, kind="stable")
    gaps = entry[order][1:] > np.maximum.accumulate(survived[order])[:-1]
    run = np.append(0, np.cumsum(gaps))
    return np.sort(order[run == np.bincount(run, weight[order]).argmax()])
