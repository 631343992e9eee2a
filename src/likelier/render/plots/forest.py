"""Estimates and their intervals side by side."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from likelier.arrays import Floats
from likelier.render.plots.canvas import BLUE, GREY, INK, finish, literal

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
    ax: "Axes",
    labels: Sequence[str],
    numbers: Floats,
    x: str,
    y: str,
    title: str,
    ranked: bool,
    null: float | None = None,
) -> None:
    """`numbers` has an estimate, a lower end and an upper end for each label.

    A line marks any `null` value. If that is 1 the numbers are ratios, and are on a log scale.
    """
    order = np.lexsort(numbers.T[::-1]) if ranked else np.arange(len(labels))
    numbers, rows = numbers[order], np.arange(len(labels))
    if null == 1:
        numbers = np.where(numbers == 0, -np.inf, numbers)
    finite = np.append(numbers[np.isfinite(numbers)], [] if null is None else [null])
    low, high = (finite.min(), finite.max()) if finite.size else (-1.0, 1.0)
    if null is not None:
        ax.axvline(null, color=GREY, lw=0.8, ls="--")
    if null == 1 or (0 < 1000 * low < high and high > 1):
        margin = (high / low) ** 0.04 if high > low else 1.5
        low, high = low / margin, high * margin
        ax.set_xscale("log")
        if high < 1000 * low:
            _label_ratios(ax, low, high)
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
        f"An arrow marks an end at {'0 or ' * (null == 1)}infinity."
        if np.isinf(numbers).any()
        else "",
        "What is missing is not known: see the notes." if np.isnan(numbers).any() else "",
    ]
    finish(ax, x, y, title, " ".join(remarks).strip())


def _label_ratios(ax: "Axes", low: float, high: float) -> None:
    """A log axis of a decade or so would have one tick, or ticks in powers of ten."""
    from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

    ax.xaxis.set_major_locator(MaxNLocator(6) if high < 8 * low else LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
