"""The values of one latent variable with their intervals, in order of size."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from likelier.arrays import Floats
from likelier.render.plots.axis import evenly
from likelier.render.plots.canvas import BLUE, INK, RED, finish, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LABELS = 40
_MOST_INTERVALS = 400
"""More would merge into a block as wide as the widest of them."""


def size(count: int) -> tuple[float, float]:
    return 6.0, max(1.3 + 0.17 * count, 3.0) if count <= _MOST_LABELS else 5.0


def caterpillar(
    ax: "Axes",
    labels: Sequence[str],
    numbers: Floats,
    typical: float | None,
    name: str,
    group: str,
    title: str,
) -> None:
    """`numbers` has a mean, a lower end and an upper end for each label."""
    order, count = np.lexsort(numbers.T[::-1]), len(labels)
    (mean, lower, upper), ranks = numbers[order].T, np.arange(1, count + 1)
    named, some = count <= _MOST_LABELS, evenly(count, _MOST_INTERVALS)
    width = float(np.clip(130 / len(some), 0.45, 1.8))
    ax.hlines(ranks[some], lower[some], upper[some], BLUE, lw=width, alpha=1 if named else 0.7)
    ax.plot(mean, ranks, "o", color=INK, ms=4.5 if named else 1.8, rasterized=count > 2000)
    remarks = []
    if not np.ptp(numbers):
        ax.set_xlim(mean[0] - 1, mean[0] + 1)
        remarks.append("The levels do not differ: their fitted spread is 0.")
    if typical is not None:
        ax.axvline(typical, color=RED, ls="--", lw=1, zorder=1)
        remarks.append("Dashed: the median of new levels.")
    if len(some) < count:
        remarks.append(f"Intervals are drawn for {len(some)} levels, at even steps of rank.")
    if named:
        ax.set_yticks(ranks, [literal(labels[k], 30, 1) for k in order], fontsize="small")
        ax.set_ylim(0.4, count + 0.6)
    y = group if named else f"Rank among {count:,} levels of {group}"
    finish(ax, name, y, title, " ".join(remarks))
