"""Data and fitted values for each combination of factors: along the axis, by colour, in facets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from likelier.arrays import Floats
from likelier.records import dataclass
from likelier.render.plots import overlay
from likelier.render.plots.canvas import COLOURS, DASHES, GREY, MARKERS, RED, finish, literal
from likelier.render.plots.overlay import Labels, Points, Thread

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIDTH, _WIDEST = 0.75, 0.3
"""As shares of the space between two levels: for all the colours, and for one."""


@dataclass(frozen=True)
class Cells:
    """Those of one colour in one facet. An `x` is the number of a level along the axis."""

    label: str
    points: Points
    fitted: Floats
    """For each level an estimate, then the ends of any interval. NaN in a cell with no rows."""
    threads: Sequence[Thread] = ()


@dataclass(frozen=True)
class Facet:
    name: str
    colours: Sequence[Cells]


def facet(ax: "Axes", facets: Sequence[Facet], k: int, names: list[str], labels: Labels) -> None:
    """Draw one of the facets, on a scale that holds them all. The first has the legend."""
    every = [cells for each in facets for cells in each.colours]
    fitted = np.vstack([cells.fitted for cells in every])
    ends = fitted[~np.isnan(fitted[:, 0]), 1:].reshape(-1, 2)
    heights = [y for c in every for y in (c.points.y, c.fitted[:, 0], *(t.y for t in c.threads))]
    bars = np.vstack([ends, *(cells.points.bars for cells in every)])
    bottom, top = overlay.set_view(ax, np.concatenate(heights), bars)
    largest = max(cells.points.size.max(initial=0) for cells in every)
    count = len(facets[k].colours)
    named = labels if count == 1 and k == 0 else Labels("", "", "", "", data="")
    for colour, cells in enumerate(facets[k].colours):
        _cells(ax, cells, colour, count, largest, named)
        if count > 1 and k == 0:
            style = {"ls": DASHES[colour % 4], "marker": MARKERS[colour], "c": COLOURS[colour]}
            ax.plot([], [], lw=1, label=literal(cells.label, 30, 1), **style)  # type: ignore[arg-type]
    overlay.name_ticks(ax, names, 45 if len(facets) == 1 else 24)
    remarks = (
        *(overlay.key(labels, "Faint") if count > 1 else ()),
        labels.remark,
        "An arrow marks an interval that goes further"
        * bool(((ends < bottom) | (ends > top)).any()),
        overlay.unknown_ends(ends),
    )
    heading = (labels.title, ". ".join(filter(None, remarks))) if k == 0 else ("", "")
    finish(ax, labels.x, labels.y, *heading, facets[k].name)


def _cells(ax: "Axes", cells: Cells, k: int, count: int, largest: float, labels: Labels) -> None:
    """The data of each cell stand just to the left of its fitted value."""
    alone, colour, width = count == 1, COLOURS[k], min(_WIDTH / count, _WIDEST)
    middle = (k - (count - 1) / 2) * width
    points, at = cells.points, np.arange(len(cells.fitted)) + middle + 0.25 * width
    if len(points.x):
        jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(points.x))
        crowded = np.bincount(level := np.rint(points.x).astype(np.intp))[level] > 1
        points = replace(points, x=points.x + middle + width * (jitter * crowded - 0.15))
        tint, faint = (GREY, 1.0) if alone else (colour, 0.7)
        overlay.scatter(ax, points, largest, k, tint, labels.data, faint)
    threads = [replace(t, x=t.x + middle + 0.12 * width) for t in cells.threads]
    overlay.thin_lines(ax, threads, RED if alone else colour, labels.threads)
    estimate, ends = cells.fitted[:, 0], cells.fitted[:, 1:]
    marker, dash = ("s", "") if alone else (MARKERS[k], DASHES[k % 4])
    style = {"marker": marker, "ls": dash, "ms": 5 if alone else 6, "lw": 1, "zorder": 3}
    ax.plot(at, estimate, color=colour, label=labels.fitted, **style)  # type: ignore[arg-type]
    if not ends.size:
        return
    bottom, top = ax.get_ylim()
    for beyond, edge, arrow in ((ends[:, 0] < bottom, bottom, "v"), (ends[:, 1] > top, top, "^")):
        if beyond.any():
            ax.plot(at[beyond], [edge] * beyond.sum(), arrow, color=colour, clip_on=False)
    lower, upper = np.clip(np.where(np.isnan(ends), estimate[:, None], ends), bottom, top).T
    known = ~np.isnan(estimate)
    ax.vlines(at[known], lower[known], upper[known], colour, lw=2, label=labels.band, zorder=3)
