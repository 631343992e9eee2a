"""Where pictures are drawn: on the user's axes, in a new window, or into a file."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from likelier.errors import ModelError
from likelier.render.document import printable
from likelier.render.plots import fonts

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

# Okabe and Ito's palette. Series also differ in marker and dash, for print in grey.
BLUE, RED, GREEN, PURPLE, ORANGE, SKY = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
)
INK, GREY, PALE = "#222222", "#777777", "#C8C8C8"
COLOURS = (BLUE, RED, GREEN, PURPLE, ORANGE, SKY, INK, GREY)
MOST_PANELS = 12
"""For the profiles of a report. A picture that was asked for may have three times as many."""
_LEGEND: dict[str, Any] = {"fontsize": "small", "framealpha": 0.85, "edgecolor": PALE}
MARKERS = "os^DvP<X"
DASHES = ("-", "--", "-.", ":")


@dataclass(frozen=True)
class Panel:
    """A picture that is ready to be drawn on one pair of axes."""

    draw: Callable[["Axes"], None]
    caption: str
    size: tuple[float, float] = (6.0, 4.2)
    """In inches."""


def literal(text: str, width: int = 60, lines: int = 3) -> str:
    """Text that Matplotlib shows as it is: not as mathematics, and not hidden from a legend."""
    wrapped = textwrap.wrap(printable(" ".join(text.split())), width)
    shown = "\n".join(wrapped[:lines]) + ("..." if wrapped[lines:] else "")
    return " " * shown.startswith("_") + shown.replace("$", r"\$")


def finish(ax: "Axes", x: str, y: str, title: str = "", remark: str = "") -> None:
    """Label the axes, and add a legend of whatever has a label."""
    ax.set_xlabel(literal(x))
    ax.set_ylabel(literal(y, 44))
    small = literal(remark, 76, 5)
    pad = 6 + 11 * len(small.splitlines())
    ax.set_title(literal(title, 64, 2), loc="left", fontsize="medium", pad=pad)
    if small:
        above = {"xycoords": "axes fraction", "textcoords": "offset points", "va": "bottom"}
        ax.annotate(small, (0, 1), (0, 3), fontsize="small", color="#555555", **above)  # type: ignore[arg-type]
    ax.spines[["top", "right"]].set_visible(False)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(loc="best", **_LEGEND)


def legend_on_top(ax: "Axes") -> None:
    """Give the legend a strip of its own, for a picture that has no empty corner."""
    entries = ax.legend(loc="upper center", ncols=2, **_LEGEND).get_texts()
    points = float(entries[0].get_fontsize()) * (1.6 * math.ceil(len(entries) / 2) + 1)
    share = min(points * ax.figure.dpi / 72 / ax.get_window_extent().height, 0.5)
    bottom, top = ax.get_ylim()
    ax.set_ylim(bottom, bottom + (top - bottom) / (1 - share))


def check_panels(count: int, what: str) -> None:
    if count > 3 * MOST_PANELS:
        raise ModelError(f"{count} {what} are too many to draw. Choose some with `of`.")


def _arrange(panels: Sequence[Panel], figure: "Figure") -> list["Axes"]:
    columns = len(panels) if len(panels) < 4 else min(math.ceil(math.sqrt(len(panels))), 4)
    rows = math.ceil(len(panels) / columns)
    width, height = np.max([panel.size for panel in panels], axis=0)
    figure.set_size_inches(width * columns, height * rows)
    figure.set_layout_engine("constrained")
    return [figure.add_subplot(rows, columns, k + 1) for k in range(len(panels))]


def draw(panels: Sequence[Panel], ax: Any = None) -> Any:
    """Draw on `ax`, or in a new figure. Returns the axes: an array if there are several panels."""
    if ax is None:
        from matplotlib import pyplot

        axes = _arrange(panels, pyplot.figure())
    else:
        axes = list(np.ravel(ax))
        if len(axes) < len(panels) or not all(hasattr(each, "plot") for each in axes):
            raise ModelError(
                "ax must be Matplotlib axes."
                if len(panels) == 1
                else f"This picture has {len(panels)} panels, so ax must be a list of as many axes."
            )
    for panel, each in zip(panels, axes, strict=False):
        panel.draw(each)
        fonts.add_fallbacks(each)
    return axes[0] if len(panels) == 1 else np.array(axes[: len(panels)], dtype=object)


def encode(panels: Sequence[Panel], suffix: str) -> bytes:
    """The content of a PNG, SVG or PDF file. It needs no display, and is the same on every run."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    kind, content = suffix.lower().removeprefix("."), io.BytesIO()
    figure = Figure()
    draw(panels, _arrange(panels, figure))
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    missing = fonts.missing(figure)
    if missing and kind != "svg":
        warnings.warn(
            f"No installed font has the characters {missing[:20]!r}, so they are drawn as boxes. "
            "Install one that does, or write an SVG file.",
            stacklevel=4,
        )
    # An SVG file can keep its text as text, for the viewer's fonts to draw.
    glyphs = "none" if missing else "path"
    with (
        rc_context({"svg.hashsalt": "likelier", "svg.fonttype": glyphs}),
        warnings.catch_warnings(),
    ):
        if missing:
            warnings.filterwarnings(
                "ignore", "Glyph .* missing|Matplotlib currently does not support"
            )
        figure.savefig(content, format=kind, dpi=150, metadata=undated)
    return content.getvalue()
