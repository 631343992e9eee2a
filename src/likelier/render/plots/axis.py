"""Whether values are spread along a linear or a logarithmic axis."""

import math
from typing import TYPE_CHECKING

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.records import dataclass

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Axis:
    logged: bool = False
    linear_below: float = 0.0
    """A logarithmic axis that has to show 0 gives the stretch up to here the width of a decade."""

    @classmethod
    def of(cls, values: Floats) -> "Axis":
        """Logarithmic if a linear axis would crowd most of the values at one end."""
        above = values[values > 0]
        if values.min() < 0 or not len(above):
            return cls()
        if not (200 * above.min() < above.max() and 15 * np.median(above) < above.max()):
            return cls()
        return cls(True, 0 if values.min() else 10.0 ** math.floor(math.log10(above.min())))

    def position(self, values: Floats) -> Floats:
        if not self.logged:
            return values
        if not (edge := self.linear_below):
            return np.log10(values)
        return np.log10(np.maximum(values / edge, 1)) + np.minimum(values / edge, 1)

    def value(self, positions: Floats) -> Floats:
        if not self.logged:
            return positions
        if not (edge := self.linear_below):
            return np.asarray(10**positions)
        return np.asarray(edge * 10 ** np.maximum(positions - 1, 0) * np.minimum(positions, 1))

    def spaced(self, low: float, high: float, count: int) -> Floats:
        first, last = self.position(np.array([low, high])).tolist()
        inner = self.value(np.linspace(first, last, count))[1:-1]
        return np.unique(np.clip([low, *inner, high], low, high))

    def apply(self, ax: "Axes") -> None:
        if self.linear_below:
            ax.set_xscale("symlog", linthresh=self.linear_below, linscale=0.9)
        elif self.logged:
            ax.set_xscale("log")


LINEAR = Axis()


def plain_log_labels(ax: "Axes") -> None:
    """Label a logarithmic horizontal axis 1, 2, 5, 10 or 1, 10, 100, if its numbers are short."""
    from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

    low, high = ax.get_xlim()
    if low < 1e-4 or high > 2e6:
        return
    decades = math.log10(high / low)
    crowding = decades * (1.5 if high > 1e4 or low < 0.01 else 1)
    steps = LogLocator(subs=(1, 2, 5) if crowding < 3.5 else (1,))
    ax.xaxis.set_major_locator(MaxNLocator(6, steps=(1, 2, 5, 10)) if decades < 1 else steps)
    ax.xaxis.set_major_formatter("{x:,.7g}")
    ax.xaxis.set_minor_formatter(NullFormatter())


def evenly(count: int, most: int) -> Ints:
    """Places at even steps among `count`, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def equal_bins(values: Floats, weights: Floats, count: int) -> Ints:
    """Which of some ranges, with about equal numbers of observations, holds each value."""
    edges = np.quantile(values, np.arange(1, count) / count, weights=weights, method="inverted_cdf")
    return np.searchsorted(edges, values)
