"""Residuals: against a variable, in a strip under a fitted curve, and against normal quantiles."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from likelier.arrays import Floats
from likelier.render import digits
from likelier.render.plots import overlay
from likelier.render.plots.axis import Axis
from likelier.render.plots.canvas import BLUE, COLOURS, GREY, INK, PALE, RED, finish, literal
from likelier.render.plots.overlay import Labels, Points

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_USUAL = 2
"""About 95% of standardised residuals are within this."""
_FARTHEST = 20
"""On each side. They are drawn even if the other residuals are only a sample."""


def _guides(ax: "Axes", standardised: bool) -> None:
    ax.axhline(0, color=BLUE, lw=1.2, zorder=1)
    for height in (-_USUAL, _USUAL) if standardised else ():
        ax.axhline(height, color=GREY, ls=":", lw=1, zorder=1)


def _scatter(ax: "Axes", points: Points, largest: float, k: int, colour: str, label: str) -> None:
    overlay.scatter(ax, points, largest, k, colour, label)
    if len(points.x) > overlay.MOST_POINTS:
        order = np.argsort(points.y)
        far = points[np.append(order[:_FARTHEST], order[-_FARTHEST:])]
        ax.plot(far.x, far.y, ".", color=colour, ms=3, alpha=0.5, mew=0)


def against(
    ax: "Axes",
    points: Points,
    means: Points,
    along: Axis | list[str],
    labels: Labels,
    standardised: bool,
) -> None:
    """`along` is a numeric axis, or the names of levels whose numbers are the points' x."""
    if isinstance(along, Axis):
        along.apply(ax)
    else:
        jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(points.x))
        points = replace(points, x=points.x + jitter)
        overlay.name_ticks(ax, along)
    _guides(ax, standardised)
    _scatter(ax, points, points.size.max(), 0, GREY if len(means.x) else INK, labels.data)
    if len(means.x):
        joined = "-" * isinstance(along, Axis)
        label = ", with ".join(filter(None, (labels.fitted, labels.band)))
        ax.plot(means.x, means.y, f"D{joined}", color=RED, ms=5, mec="white", zorder=4, label=label)
    if means.error is not None:
        ax.vlines(means.x, means.bars[:, 0], means.bars[:, 1], RED, lw=1.5, zorder=3.5)
    finish(ax, labels.x, labels.y, labels.title, labels.remark)


def strip(ax: "Axes", groups: Sequence[Points], label: str, standardised: bool) -> None:
    """The groups are in the colours of the curves above."""
    largest = max(each.size.max(initial=0) for each in groups)
    for k, each in enumerate(groups):
        if len(each.x):
            _scatter(ax, each, largest, k, INK if len(groups) == 1 else COLOURS[k], "")
    _finish_strip(ax, np.concatenate([each.y for each in groups]), label, standardised)


def strip_of_bars(ax: "Axes", edges: Floats, pulls: Floats) -> None:
    known = np.isfinite(pulls)
    left, widths = edges[:-1][known], np.diff(edges)[known]
    ax.bar(left, pulls[known], widths, align="edge", color=PALE, ec="white", lw=0.5)
    _finish_strip(ax, pulls[known], "Pull", standardised=True)


def _finish_strip(ax: "Axes", heights: Floats, label: str, standardised: bool) -> None:
    _guides(ax, standardised)
    reach = 1.2 * np.abs(heights).max(initial=1.2 * _USUAL * standardised) or 1.0
    ax.set_ylim(-reach, reach)
    ax.set_ylabel(literal(label, 10))
    ax.spines[["top", "right"]].set_visible(False)


def quantiles(ax: "Axes", residuals: Floats, title: str, level: float | None) -> None:
    """A normal Q-Q plot, with a band that holds each point with the probability `level`."""
    from scipy.special import betaincinv, ndtri

    ordered = np.sort(residuals[~np.isnan(residuals)])
    count = len(ordered)
    # Evenly spaced normal scores thin the crowded middle and keep every point of the tails.
    ranks = np.arange(count)
    expected = ndtri((ranks + 0.5) / count)
    kept = np.unique(np.round(expected / 0.004), return_index=True)[1]
    ranks, expected, ordered = ranks[kept], expected[kept], ordered[kept]
    if level is not None:
        ends = [ndtri(betaincinv(ranks + 1, count - ranks, (1 + s * level) / 2)) for s in (-1, 1)]
        label = f"{digits.percent(level)} pointwise band"
        overlay.shade(ax, np.column_stack([expected, *ends]), BLUE, label)
    ax.plot(expected, expected, color=BLUE, label="If the model is right")
    ax.plot(expected, ordered, "o", color=INK, ms=4 if count < 200 else 2, label="Residuals")
    endless = np.count_nonzero(np.isinf(ordered))
    remark = f"Infinite residuals, which are not drawn: {endless}" if endless else ""
    finish(ax, "Standard normal quantile", "Quantile residual", title, remark)
