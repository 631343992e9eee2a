"""What stands above a pair of axes. From the top: title, remark, legend and the facet's name."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_REMARK, _FACET = "remark", "facet"
_GAP, _LINE = 3, 11
"""In points: the space between two parts, and the height of a line of small type."""
_ABOVE: dict[str, Any] = {
    "xycoords": "axes fraction",
    "textcoords": "offset points",
    "va": "bottom",
    "fontsize": "small",
}


def write(ax: "Axes", title: str, remark: str, facet: str = "") -> None:
    if facet:
        ax.annotate(facet, (0.5, 1), (0, _GAP), ha="center", gid=_FACET, **_ABOVE)
    if remark:
        # It runs on over the other facets, so it must not widen the first.
        style: dict[str, Any] = {"color": "#555555", "gid": _REMARK, "in_layout": not facet}
        ax.annotate(remark, (0, 1), (0, _GAP), **style, **_ABOVE)
    stack(ax, title)


def _height(ax: "Axes", part: str) -> float:
    lines = (len(text.get_text().splitlines()) for text in ax.texts if text.get_gid() == part)
    return _LINE * max(lines, default=0)


def legend_base(ax: "Axes") -> float:
    """How far above the axes a legend can stand, in points."""
    return _height(ax, _FACET) + _GAP


def stack(ax: "Axes", title: str, legend: float = 0) -> None:
    """Set the title, and lift it and the remark over a `legend` of this height in points."""
    base = legend_base(ax) + legend
    for text in ax.texts:
        if text.get_gid() == _REMARK:
            text.set_position((0, base))
    below = legend + _height(ax, _REMARK)
    # The layout makes room for a title, and so for all that is under it, unless it is empty.
    shown = title or " " * bool(below)
    ax.set_title(shown, loc="left", fontsize="medium", pad=base + _GAP + _height(ax, _REMARK))
