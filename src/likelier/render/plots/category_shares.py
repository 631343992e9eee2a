"""The share of each category in the data, beside its fitted probability."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from likelier.arrays import Floats
from likelier.render.plots.axis import Axis
from likelier.render.plots.canvas import BLUE, COLOURS, DASHES, MARKERS, PALE, finish, literal
from likelier.render.plots.overlay import Labels, Series, name_ticks, shade

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CLUSTER = 0.8
"""The width that the bars of one level take up together."""


def _colours(count: int) -> Sequence[Any]:
    if count <= len(COLOURS):
        return COLOURS
    from matplotlib import colormaps

    return list(colormaps["viridis"](np.linspace(0, 0.95, count)))


def along_axis(ax: "Axes", series: list[Series], labels: Labels, axis: Axis) -> None:
    """A curve for each category, and a point for its share in each bin."""
    axis.apply(ax)
    largest = max(each.points.size.max() for each in series)
    for k, (each, colour) in enumerate(zip(series, _colours(len(series)), strict=False)):
        points, marker, dash = each.points, MARKERS[k % len(MARKERS)], DASHES[k % len(DASHES)]
        area = 12 + 30 * points.size / largest
        ax.scatter(points.x, points.y, area, color=colour, marker=marker, lw=0, zorder=3)
        ax.plot(each.x, each.y, color=colour, ls=dash, lw=2)
        ax.plot([], [], color=colour, ls=dash, marker=marker, label=literal(each.label, 30, 1))
        shade(ax, each.band, colour, "")
    ax.set_ylim(bottom=-0.02)
    finish(ax, labels.x, labels.y, labels.title, labels.remark)


def by_level(ax: "Axes", series: list[Series], labels: Labels, names: list[str]) -> None:
    """A bar for each category in each level, with a mark at its fitted probability."""
    width = _CLUSTER / len(series)
    for k, (each, colour) in enumerate(zip(series, _colours(len(series)), strict=False)):
        at = each.x + (k + 0.5) * width - _CLUSTER / 2
        ax.bar(at, each.points.y, width, color=colour, alpha=0.6, label=literal(each.label, 30, 1))
        ax.hlines(each.y, at - width / 2, at + width / 2, "black", lw=1.8, zorder=3)
    name_ticks(ax, names)
    finish(ax, labels.x, labels.y, labels.title, labels.remark)


def overall(ax: "Axes", names: list[str], shares: Floats, fitted: Floats, labels: Labels) -> None:
    """`fitted` has a row for each category: its probability, and then the ends of any interval."""
    at = np.arange(len(names))
    ax.bar(at, shares, 0.8, color=PALE, label=labels.data)
    ax.plot(at, fitted[:, 0], "o", color=BLUE, label=labels.fitted)
    if fitted.shape[1] > 1:
        ax.vlines(at, fitted[:, 1], fitted[:, 2], BLUE, label=labels.band)
    name_ticks(ax, names)
    finish(ax, labels.x, labels.y, labels.title, labels.remark)
