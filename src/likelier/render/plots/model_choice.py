"""Candidate models: ranked by a criterion, or drawn together over their data."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from likelier.arrays import Floats
from likelier.render import digits
from likelier.render.plots.axis import Axis
from likelier.render.plots.canvas import BLUE, COLOURS, DASHES, INK, MARKERS, PALE, finish, literal
from likelier.render.plots.overlay import Labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Curves = Sequence[tuple[str, Floats]]
"""Each candidate's label, ready to be shown, and its heights. The best is first."""


def ranked(
    ax: "Axes", names: Sequence[str], delta: Floats, weight: Floats, criterion: str, remark: str
) -> None:
    """The best comes first. A model whose `delta` is NaN has no such criterion."""
    rows, known = np.arange(len(names)), ~np.isnan(delta)
    ax.hlines(rows[known], 0, delta[known], BLUE, lw=2)
    ax.plot(delta[known], rows[known], "o", color=BLUE)
    for row in rows:
        place, words = 0.0, f"no {criterion}"
        if known[row]:
            place, words = delta[row], f"{delta[row]:.1f} (weight {digits.general(weight[row], 2)})"
        ax.annotate(words, (place, row), (8, 0), textcoords="offset points", va="center")
    ax.set_yticks(rows, [literal(name, 36) for name in names], fontsize="small")
    widest = delta[known].max(initial=2)
    ax.set(xlim=(-0.03 * widest, 1.8 * widest), ylim=(len(rows) - 0.5, -0.5))
    finish(ax, f"{criterion} above the lowest", "Model", "Models, best first", remark)


def over_histogram(
    ax: "Axes", data: Mapping[str, Floats], curves: Curves, labels: Labels, axis: Axis
) -> None:
    """`data` has the `edges` and `heights` of the bars, and the `x` of the curves."""
    edges, heights, x = data["edges"], data["heights"], data["x"]
    axis.apply(ax)
    if counts := len(x) == len(heights):
        ax.locator_params(integer=True)
    ax.stairs(heights, edges, fill=True, color=PALE, label=labels.data)
    ax.vlines(edges[1:-1], 0, np.maximum(heights[1:], heights[:-1]), "white", lw=0.5)
    _lines(ax, x, curves, marked=counts)
    # A density can be infinite at an edge, and must not flatten the rest.
    peak = max(np.max(y[np.isfinite(y)], initial=0) for _, y in curves)
    ax.set_ylim(0, 1.1 * np.clip(peak, heights.max(), 2 * heights.max()))
    finish(ax, labels.x, labels.y, labels.title, labels.remark)


def over_steps(
    ax: "Axes", data: Mapping[str, Floats], curves: Curves, labels: Labels, axis: Axis
) -> None:
    """`data` has the corners of an estimated survival curve, as `times` and `survival`, the
    `censored` times to mark on it, and the `x` of the curves.
    """
    times, survival, censored = data["times"], data["survival"], data["censored"]
    axis.apply(ax)
    ax.plot(times, survival, color=INK, lw=1, label=labels.data, zorder=4)
    if len(censored):
        level = survival[np.searchsorted(times, censored, "right") - 1]
        ax.plot(censored, level, "|", color=INK, label="Censored", zorder=4)
    _lines(ax, data["x"], curves, marked=False)
    ax.set_ylim(-0.02, 1.03)
    finish(ax, labels.x, labels.y, labels.title, labels.remark)


def _lines(ax: "Axes", x: Floats, curves: Curves, marked: bool) -> None:
    for k, (label, y) in enumerate(curves):
        ax.plot(
            x,
            y,
            color=COLOURS[k],
            ls=DASHES[k % len(DASHES)],
            lw=1.2 if marked else 2,
            marker=MARKERS[k] if marked else "",
            ms=3.5,
            label=label,
        )
