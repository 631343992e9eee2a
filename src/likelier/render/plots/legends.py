"""Put each legend where it covers nothing: in an empty part of its axes, or else above them."""

import warnings
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from likelier.render.plots import fonts, heading

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.legend import Legend
    from matplotlib.path import Path

_PLACES = (
    *("upper right", "upper left", "lower right", "lower left"),
    *("center right", "center left", "upper center", "lower center"),
)
_CLEARANCE = 5
"""In points. It allows for the size of a marker, and for a later small change of layout."""
_MOST_COLUMNS = 4


def add(ax: "Axes") -> None:
    """Of whatever has a label. `settle` moves it, once the size of the axes is known."""
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc="upper right", fontsize="small", edgecolor="#C8C8C8")


def settle(pictures: Sequence[Sequence["Axes"]]) -> None:
    """Each picture is its facets, of which the first has the legend."""
    legends = [(legend, own) for own in pictures if (legend := own[0].get_legend())]
    with warnings.catch_warnings():
        # These are given again when the picture is drawn.
        warnings.filterwarnings("ignore", fonts.MISSING_GLYPH)
        for figure in {own[0].figure.figure for _, own in legends}:
            if engine := figure.get_layout_engine():
                engine.execute(figure)
        # A legend above shortens the axes beside it too, which could fill their empty parts.
        if not all(len(own) == 1 and _fits_inside(legend, own[0]) for legend, own in legends):
            for _, own in legends:
                _lift(own)


def _fits_inside(legend: "Legend", ax: "Axes") -> bool:
    """Move it to the first empty place, if there is one."""
    frame, margin = ax.get_window_extent(), _CLEARANCE * ax.figure.dpi / 72
    points, shapes = _markers(ax), list(_shapes(ax))
    for place in _PLACES:
        legend.set_loc(place)  # type: ignore[arg-type]
        box = legend.get_window_extent()
        if box.width > frame.width or box.height > frame.height:
            return False
        box = box.padded(margin)
        if not box.count_contains(points) and not any(
            path.intersects_bbox(box, filled) for path, filled in shapes
        ):
            return True
    return False


def _markers(ax: "Axes") -> Any:
    """Their places in pixels."""
    from matplotlib.collections import PathCollection

    found = [line.get_transform().transform(line.get_xydata()) for line in ax.lines]
    for each in ax.collections:
        if isinstance(each, PathCollection):
            found.append(each.get_offset_transform().transform(each.get_offsets()))
    return np.vstack([np.empty((0, 2)), *found])


def _shapes(ax: "Axes") -> Iterator[tuple["Path", bool]]:
    """Every line, area and label in pixels, and whether it is filled."""
    from matplotlib.collections import PathCollection
    from matplotlib.path import Path

    for line in ax.lines:
        if line.get_linestyle() != "None":
            xy = line.get_transform().transform(line.get_xydata())
            for run in np.split(xy, np.flatnonzero(~np.isfinite(xy).all(axis=1))):
                yield Path(run[np.isfinite(run).all(axis=1)]), False
    for each in ax.collections:
        if not isinstance(each, PathCollection):
            for path in each.get_paths():
                yield each.get_transform().transform_path(path), len(each.get_facecolor()) > 0
    for patch in ax.patches:
        yield patch.get_transform().transform_path(patch.get_path()), True
    for text in ax.texts:
        yield Path(text.get_window_extent().corners()[[0, 1, 3, 2, 0]]), True


def _lift(facets: Sequence["Axes"]) -> None:
    """Above the axes, in as many columns as their width allows."""
    from matplotlib.transforms import offset_copy

    ax, figure = facets[0], facets[0].figure.figure
    frame = ax.get_window_extent()
    width = max(each.get_window_extent().x1 for each in facets) - frame.x0
    anchor = offset_copy(ax.transAxes, figure, y=heading.legend_base(ax), units="points")
    count = len(ax.get_legend_handles_labels()[0])
    for columns in range(min(count, _MOST_COLUMNS), 0, -1):
        legend = ax.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1),
            bbox_transform=anchor,
            ncols=columns,
            borderaxespad=0,
            columnspacing=1.2,
            fontsize="small",
            frameon=False,
        )
        fonts.add_fallbacks(legend)
        if legend.get_window_extent().width <= width:
            break
    legend.set_in_layout(len(facets) == 1)
    height = legend.get_window_extent().height
    heading.stack(ax, ax.get_title("left"), height * 72 / figure.dpi)
    if figure.get_layout_engine() is None:
        # Nothing else will make room, and the picture must stay in the space that it was given.
        for each in [each for each in facets if np.isclose(each.bbox.y1, frame.y1)]:
            box = each.get_position()
            each.set_position(box.shrunk(1, max(1 - height / each.bbox.height, 0.5)))
            each.set_in_layout(True)
