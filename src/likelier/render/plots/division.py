"""Divide the space of one pair of axes: into facets, or into a picture and a strip under it."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def grid_shape(count: int) -> tuple[int, int]:
    """The rows and columns in which to lay out some panels."""
    columns = count if count < 4 else min(math.ceil(math.sqrt(count)), 4)
    return math.ceil(count / columns), columns


def _divide(ax: "Axes", count: int, shape: tuple[int, int], **spacing: Any) -> list["Axes"]:
    """`ax` shrinks into the first cell of a grid. New axes take the next ones."""
    from matplotlib.gridspec import GridSpec

    figure = ax.figure
    if (place := ax.get_subplotspec()) is not None:
        cells = place.subgridspec(*shape, **spacing)
        ax.set_subplotspec(cells[0])
        return [ax, *(figure.add_subplot(cells[k]) for k in range(1, count))]
    box = ax.get_position()
    grid = GridSpec(*shape, left=box.x0, right=box.x1, bottom=box.y0, top=box.y1, **spacing)
    first, *others = (grid[k].get_position(figure.figure) for k in range(count))
    ax.set_axes_locator(None)  # type: ignore[arg-type]
    ax.set_position(first)
    return [ax, *(figure.add_axes(each.bounds) for each in others)]


def into_facets(ax: "Axes", count: int) -> list["Axes"]:
    if count == 1:
        return [ax]
    # A layout engine leaves room for the labels between them by itself.
    gaps = {} if ax.figure.figure.get_layout_engine() else {"wspace": 0.1, "hspace": 0.5}
    return _divide(ax, count, grid_shape(count), **gaps)


def label_outer(facets: Sequence["Axes"]) -> None:
    """Facets from `into_facets` are on the same scales, so those on the outside name them."""
    columns = grid_shape(len(facets))[1]
    for k, ax in enumerate(facets):
        if k:
            ax.sharey(facets[0])
        if k % columns:
            ax.set_ylabel("")
            ax.tick_params(labelleft=False)
        if k + columns < len(facets):
            ax.set_xlabel("")


def with_strip(ax: "Axes") -> "Axes":
    """New axes in the lowest quarter of `ax`, which take over its horizontal axis."""
    _, strip = _divide(ax, 2, (2, 1), height_ratios=(3, 1), hspace=0.04)
    strip.sharex(ax)
    strip.set_xlabel(ax.get_xlabel())
    ax.xaxis.label.set_visible(False)
    ax.tick_params(which="both", labelbottom=False)
    ax.xaxis.get_offset_text().set_visible(False)
    return strip
