"""Where pictures are drawn: on the user's axes, in a new window, or into a file."""

import io
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from likelier import progress
from likelier.errors import ModelError
from likelier.records import dataclass
from likelier.render.document import printable
from likelier.render.plots import division, fonts, heading, legends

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
_TITLE_WIDTH = 64
MARKERS = "os^DvP<X"
DASHES = ("-", "--", "-.", ":")


@dataclass(frozen=True)
class Panel:
    """A picture that is ready to be drawn in the space of one pair of axes."""

    draw: Callable[["Axes"], None]
    caption: str
    size: tuple[float, float] = (6.0, 4.2)
    """In inches."""
    facets: Sequence[Callable[["Axes"], None]] = ()
    """Further parts on the same scales. They share the title and legend of the first."""
    strip: Callable[["Axes"], None] | None = None
    """What goes under it, along the same horizontal axis."""

    def over(self, strip: Callable[["Axes"], None], caption: str) -> "Panel":
        """With a strip under it, and taller by as much."""
        size = self.size[0], self.size[1] + 0.9
        return replace(self, strip=strip, caption=f"{self.caption} {caption}", size=size)


def literal(text: str, width: int = 60, lines: int = 3) -> str:
    """Text that Matplotlib shows as it is: not as mathematics, and not hidden from a legend."""
    wrapped = textwrap.wrap(printable(" ".join(text.split())), width)
    shown = "\n".join(wrapped[:lines]) + ("..." if wrapped[lines:] else "")
    return " " * shown.startswith("_") + shown.replace("$", r"\$")


def finish(ax: "Axes", x: str, y: str, title: str = "", remark: str = "", facet: str = "") -> None:
    """Label the axes, and add a legend of whatever has a label."""
    ax.set_xlabel(literal(x))
    ax.set_ylabel(literal(y, 44))
    heading.write(
        ax, literal(title, _TITLE_WIDTH, 2), literal(remark, 76, 5), literal(facet, 36, 2)
    )
    ax.spines[["top", "right"]].set_visible(False)
    legends.add(ax)


def check_panels(count: int, what: str) -> None:
    if count > 3 * MOST_PANELS:
        raise ModelError(f"{count} {what} are too many to draw. Choose some with `of`.")


def _arrange(panels: Sequence[Panel], figure: "Figure") -> list["Axes"]:
    rows, columns = division.grid_shape(len(panels))
    width, height = np.max([panel.size for panel in panels], axis=0)
    figure.set_size_inches(width * columns, height * rows)
    figure.set_layout_engine("constrained")
    return [figure.add_subplot(rows, columns, k + 1) for k in range(len(panels))]


def draw(panels: Sequence[Panel], ax: Any = None, title: str | None = None) -> Any:
    """Draw on `ax`, or in a new figure. Returns the axes: an array if there are several.

    A `title` replaces that of the first panel, but heads a new figure that has several panels. An
    empty one leaves them all without.
    """
    title = _checked(title)
    if ax is None:
        from matplotlib import pyplot

        axes = _fill(panels, pyplot.figure(), title)
    else:
        given = list(np.ravel(ax))
        if len(given) < len(panels) or not all(hasattr(each, "plot") for each in given):
            raise ModelError(
                "ax must be Matplotlib axes."
                if len(panels) == 1
                else f"This picture has {len(panels)} panels, so ax must be a list of as many axes."
            )
        axes = _draw_on(panels, given, title)
    return axes[0] if len(axes) == 1 else np.array(axes, dtype=object)


def _checked(title: Any) -> str | None:
    """A user's title as it is to be shown: whole, and with its own line breaks."""
    if title is None:
        return None
    if not isinstance(title, str):
        raise ModelError(f"title must be text, not {title!r}.")
    return "\n".join(literal(line, _TITLE_WIDTH, len(line)) for line in title.splitlines())


def _fill(panels: Sequence[Panel], figure: "Figure", title: str | None) -> list["Axes"]:
    if title and len(panels) > 1:
        fonts.add_fallbacks(figure.suptitle(title))
        title = None
    return _draw_on(panels, _arrange(panels, figure), title)


def _draw_on(panels: Sequence[Panel], given: list["Axes"], title: str | None) -> list["Axes"]:
    """If there are too few axes for every facet, each panel's facets share the space of one."""
    enough = len(given) >= sum(1 + len(panel.facets) for panel in panels)
    unused, pictures = iter(given), list[list["Axes"]]()
    for panel in panels:
        parts = [panel.draw, *panel.facets]
        own = (
            [next(unused) for _ in parts]
            if enough
            else division.into_facets(next(unused), len(parts))
        )
        for part, ax in zip(parts, own, strict=True):
            part(ax)
        if not enough:
            division.label_outer(own)
        if title == "" or (title and not pictures):
            heading.stack(own[0], title)
        if panel.strip:
            panel.strip(strip := division.with_strip(own[0]))
            fonts.add_fallbacks(strip)
        for ax in own:
            fonts.add_fallbacks(ax)
        pictures.append(own)
    legends.settle(pictures)
    return [ax for own in pictures for ax in own]


def encode(panels: Sequence[Panel], suffix: str, title: str | None = None) -> bytes:
    """The content of a PNG, SVG or PDF file. It needs no display, and is the same on every run."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    kind, content = suffix.lower().removeprefix("."), io.BytesIO()
    figure = Figure()
    _fill(panels, figure, _checked(title))
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    missing = fonts.missing(figure)
    if missing and kind != "svg":
        message = (
            f"No installed font has the characters {missing[:20]!r}, so they are drawn as boxes. "
            "Install one that does, or write an SVG file."
        )
        with progress.paused():
            warnings.warn(message, stacklevel=4)
    # An SVG file can keep its text as text, for the viewer's fonts to draw.
    glyphs = "none" if missing else "path"
    with (
        rc_context({"svg.hashsalt": "likelier", "svg.fonttype": glyphs}),
        warnings.catch_warnings(),
    ):
        if missing:
            warnings.filterwarnings("ignore", fonts.MISSING_GLYPH)
        figure.savefig(content, format=kind, dpi=150, metadata=undated)
    return content.getvalue()
