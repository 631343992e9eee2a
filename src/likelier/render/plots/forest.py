"""Estimates and their intervals side by side, and models ranked by AIC."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from likelier.arrays import Floats
from likelier.render import digits
from likelier.render.plots.canvas import BLUE, INK, finish, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LABELS = 250
_LEAST_POINTS = 5.0
"""The smallest type that can be read."""


def forest_size(labels: Sequence[str]) -> tuple[float, float]:
    if len(labels) > _MOST_LABELS:
        return 6.0, 6.0
    longest = min(max(map(len, labels), default=0), 60)
    row = 0.28 if len(labels) <= 25 else 0.14
    return 5.2 + 0.055 * longest, max(1.4 + row * len(labels), 2.6)


def forest(
    ax: "Axes", labels: Sequence[str], numbers: Floats, x: str, y: str, title: str, ranked: bool
) -> None:
    """`numbers` has an estimate, a lower end and an upper end for each label."""
    order = np.lexsort(numbers.T[::-1]) if ranked else np.arange(len(labels))
    numbers, rows = numbers[order], np.arange(len(labels))
    finite = numbers[np.isfinite(numbers)]
    low, high = (finite.min(), finite.max()) if finite.size else (-1.0, 1.0)
    if 0 < 1000 * low < high and high > 1:
        ax.set_xscale("log")
        low, high = low / 1.5, high * 1.5
    else:
        margin = 0.04 * (high - low) or 0.1 * abs(high) or 1.0
        low, high = low - margin, high + margin
    estimate, lower, upper = np.clip(numbers, low, high).T
    # One end that is not known should not hide the other.
    lower, upper = (np.where(np.isnan(end), estimate, end) for end in (lower, upper))
    # Type as large as a row is high, given the axes as they are before the layout is settled.
    room = 72 * ax.get_window_extent().height / ax.figure.dpi / max(len(rows), 1)
    crowded, size = room < _LEAST_POINTS, min(room, 10.0)
    dot = {"ms": max(0.55 * size, 1.5), "rasterized": len(rows) > 2000}
    ax.hlines(rows, lower, upper, BLUE, lw=max(0.15 * size, 0.5), rasterized=len(rows) > 2000)
    known = np.isfinite(numbers[:, 0])
    ax.plot(estimate[known], rows[known], "o", color=INK, **dot)  # type: ignore[arg-type]
    for end, edge, marker in ((-np.inf, low, "<"), (np.inf, high, ">")):
        if len(own := rows[(numbers == end).any(axis=1)]):
            ax.plot(np.full(len(own), edge), own, marker, color=BLUE, clip_on=False, ms=dot["ms"])
    ax.set_xlim(low, high)
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.grid(axis="x" if crowded else "both", color="#EEEEEE")
    ax.set_axisbelow(True)
    if crowded:
        y = f"{len(rows):,} groups, {'ranked by estimate' if ranked else 'in order'}"
    else:
        ax.set_yticks(rows, [literal(labels[k], 60, 1) for k in order], fontsize=size)
        ax.tick_params(axis="x", labeltop=len(rows) > 40)
    remarks = [
        "An arrow marks an end at infinity." if np.isinf(numbers).any() else "",
        "What is missing is not known: see the notes." if np.isnan(numbers).any() else "",
    ]
    finish(ax, x, y, title, " ".join(remarks).strip())


def ranking(ax: "Axes", labels: Sequence[str], delta: Floats, weight: Floats) -> None:
    order, rows = np.argsort(delta, kind="stable"), np.arange(len(labels))
    ax.hlines(rows, 0, delta[order], BLUE, lw=2)
    ax.plot(delta[order], rows, "o", color=BLUE)
    for row, k in enumerate(order):
        words = f"{delta[k]:.1f} (weight {digits.general(weight[k], 2)})"
        ax.annotate(words, (delta[k], row), (8, 0), textcoords="offset points", va="center")
    ax.set_yticks(rows, [literal(labels[k], 36) for k in order], fontsize="small")
    widest = max(delta.max(), 2)
    ax.set_xlim(-0.03 * widest, 1.8 * widest)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    finish(ax, "AIC above the lowest", "Model", "Models, best first")
