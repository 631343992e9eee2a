"""Data beside what a model makes of them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from likelier.arrays import Floats
from likelier.records import dataclass
from likelier.render.plots.axis import LINEAR, Axis
from likelier.render.plots.canvas import (
    BLUE,
    COLOURS,
    DASHES,
    INK,
    MARKERS,
    PALE,
    RED,
    finish,
    literal,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 5000
MOST_NAMES = 40
"""Of levels along an axis."""
_BINS = 15
_FARTHEST = 4
"""How far an interval is followed, in spans of the data or widths of a usual interval."""


@dataclass(frozen=True)
class Points:
    x: Floats
    y: Floats
    size: Floats
    """How much each counts in a mean: its observations, independent trials or precision."""
    error: Floats | None = None
    """Half the length of its error bar."""

    def __getitem__(self, chosen: np.ndarray) -> "Points":
        error = None if self.error is None else self.error[chosen]
        return Points(self.x[chosen], self.y[chosen], self.size[chosen], error)

    @property
    def bars(self) -> Floats:
        """The ends of the error bars."""
        return (
            np.empty((0, 2))
            if self.error is None
            else np.c_[self.y - self.error, self.y + self.error]
        )

    def binned(self, axis: Axis = LINEAR) -> "Points":
        """Means at each value of x if it has few, and otherwise in bins of equal count."""
        bins: np.ndarray = self.x
        if len(np.unique(self.x)) > 2 * _BINS:
            count = int(np.clip(len(self.x) // 12, 3, _BINS))
            edges = np.quantile(self.x, np.linspace(0, 1, count + 1)[1:-1])
            bins = np.searchsorted(edges, self.x)
        return self.means_in(bins, axis)

    def means_in(self, bins: np.ndarray, axis: Axis = LINEAR) -> "Points":
        """One point for each distinct value in `bins`."""
        bins = np.unique(bins, return_inverse=True)[1]
        size, along = np.bincount(bins, self.size).astype(float), axis.position(self.x)
        x, y = (np.bincount(bins, self.size * values) / size for values in (along, self.y))
        return Points(axis.value(x), y, size)


@dataclass(frozen=True)
class Thread:
    """The fitted values of one level of a grouping."""

    x: Floats
    y: Floats


@dataclass(frozen=True)
class Series:
    """The data of one group, and the model's curve with its band."""

    label: str
    points: Points
    x: Floats
    y: Floats
    band: Floats | None = None
    """Rows of x, lower and upper."""
    threads: Sequence[Thread] = ()


@dataclass(frozen=True)
class Bars:
    """A histogram, and the model's height: at each bar for counts, and otherwise as a curve."""

    edges: Floats
    heights: Floats
    x: Floats
    y: Floats
    components: Sequence[tuple[str, Floats]] = ()
    """The name and heights of each part of `y`."""


@dataclass(frozen=True)
class Labels:
    x: str
    y: str
    title: str
    fitted: str = "Fitted mean"
    band: str = ""
    remark: str = ""
    data: str = "Data"
    threads: str = ""


def scatter(
    ax: "Axes", points: Points, largest: float, k: int, colour: str, label: str, strength: float = 1
) -> None:
    count = len(points.x)
    if count > MOST_POINTS:
        points = points[np.random.default_rng(0).choice(count, MOST_POINTS, replace=False)]
        label = label and f"{label} ({MOST_POINTS:,} of {count:,} rows)"
    area = float(np.interp(np.log(max(count, 1)), np.log([40, 3000]), [28, 5]))
    sizes = area if np.ptp(points.size) == 0 else area * (0.25 + 2.5 * points.size / largest)
    if points.error is not None:
        sizes, faint = 0.6 * area, 0.7 if count < 100 else 0.2
        ax.errorbar(points.x, points.y, points.error, fmt="none", color=colour, lw=1, alpha=faint)
    ax.scatter(
        points.x,
        points.y,
        sizes,
        colour,
        marker=MARKERS[k % len(MARKERS)],
        alpha=strength * (0.7 if count < 300 else 0.3),
        linewidths=0,
        label=label,
        rasterized=count > 1000,
        zorder=2,
    )


def _needs_means(points: Points) -> bool:
    """A cloud of zeros and ones, or of very many points, says little without its local means."""
    return len(points.x) > (20 if np.isin(points.y, (0, 1)).all() else 300)


def _data(
    ax: "Axes", points: Points, largest: float, k: int, colour: str, label: str, axis: Axis = LINEAR
) -> None:
    if not len(points.x):
        return
    scatter(ax, points, largest, k, colour, label)
    if _needs_means(points):
        means = points.binned(axis)
        ax.plot(
            means.x,
            means.y,
            "D",
            ms=5,
            color=RED if label else colour,
            mec="white",
            zorder=4,
            label=label and "Local means of the data",
        )


def shade(ax: "Axes", band: Floats | None, colour: str, label: str) -> None:
    if band is None:
        return
    x, lower, upper = np.where(np.isfinite(band), band, np.nan).T
    if np.ptp(band[:, 0]):
        ax.fill_between(x, lower, upper, color=colour, alpha=0.2, lw=0, label=label)
    else:
        ax.vlines(x[0], lower[0], upper[0], colour, alpha=0.3, lw=6, label=label)


def thin_lines(ax: "Axes", threads: Sequence[Thread], colour: str, label: str) -> None:
    """Thin lines. A level at one x has no curve, and gets a dash."""
    for thread in threads:
        dash = "" if np.ptp(thread.x) else "_"
        ax.plot(thread.x, thread.y, color=colour, lw=0.7, alpha=0.55, marker=dash, ms=9, zorder=2.5)
    if threads and label:
        ax.plot([], [], color=colour, lw=0.7, label=literal(label, 40, 1))


def set_view(ax: "Axes", heights: Floats, ends: Floats) -> tuple[float, float]:
    return ax.set_ylim(view_of(heights, ends))


def view_of(heights: Floats, ends: Floats) -> tuple[float, float]:
    """The limits of an axis that holds some heights, and the ends of some intervals.

    An end far beyond the others is left out, since it would flatten everything else. Proportions
    cannot run far, and are always shown whole.
    """
    heights, widths = heights[np.isfinite(heights)], ends[np.isfinite(ends).all(axis=1)] @ [-1, 1]
    usual = np.quantile(widths, 0.5, method="lower") if len(widths) else 0.0
    shares = ((heights >= 0) & (heights <= 1)).all() and not ((ends < 0) | (ends > 1)).any()
    reach = np.inf if shares else _FARTHEST * max(np.ptp(heights), usual) or np.inf
    near = (ends > heights.min() - reach) & (ends < heights.max() + reach)
    seen = np.append(heights, ends[near])
    low, high, margin = seen.min(), seen.max(), 0.05 * (np.ptp(seen) or abs(seen[0]) or 1.0)
    # More room on a side where an interval leaves, so that it is seen to pass the others.
    bottom = low - margin * (3 if (ends < low).any() else 1)
    return bottom, high + margin * (3 if (ends > high).any() else 1)


def unknown_ends(ends: Floats) -> str:
    return "Some ends are not known" if np.isnan(ends).any() else ""


def cut_short(ends: Floats, low: float, high: float) -> str:
    return "The band goes further than is shown" if ((ends < low) | (ends > high)).any() else ""


def key(labels: Labels, data: str) -> list[str]:
    """What is drawn, for a picture whose legend names groups. `data` says how those look."""
    said = [", with ".join(filter(None, (labels.fitted, labels.band)))]
    if labels.threads:
        said.append(f"Thin: {labels.threads[:1].lower()}{labels.threads[1:]}")
    if labels.data != "Data":
        said.append(f"{data}: {labels.data.replace('Data', 'data', 1).replace('Mean', 'mean', 1)}")
    return said


def curves(ax: "Axes", series: list[Series], labels: Labels, axis: Axis = LINEAR) -> None:
    alone = len(series) == 1
    largest = max(each.points.size.max(initial=1) for each in series)
    axis.apply(ax)
    heights = np.concatenate(
        [y for each in series for y in (each.y, each.points.y, *(t.y for t in each.threads))]
    )
    bands = [each.band[:, 1:] for each in series if each.band is not None and labels.band]
    ends = np.concatenate([np.empty((0, 2)), *bands])
    bottom, top = set_view(ax, heights, np.vstack([ends, *(each.points.bars for each in series)]))
    for k, each in enumerate(series):
        _data(ax, each.points, largest, k, INK if alone else COLOURS[k], labels.data * alone, axis)
        thin_lines(ax, each.threads, COLOURS[k], labels.threads * alone)
        tick = "" if np.ptp(each.x) else "_"  # A group at one x has no curve.
        ax.plot(
            each.x, each.y, marker=tick, color=COLOURS[k], ls=DASHES[k % 4], lw=2, ms=14, zorder=3
        )
        label = labels.fitted if alone else literal(each.label, 30, 1)
        marker = "" if alone else MARKERS[k]
        ax.plot([], [], color=COLOURS[k], ls=DASHES[k % 4], marker=marker, lw=2, label=label)
        if each.band is not None:
            band = np.column_stack([each.band[:, 0], np.clip(each.band[:, 1:], bottom, top)])
            shade(ax, band, COLOURS[k], labels.band if alone else "")
    means = not alone and any(_needs_means(each.points) for each in series)
    remarks = (
        *(() if alone else key(labels, "Points")),
        "Diamonds are local means" * means,
        labels.remark,
        cut_short(ends, bottom, top),
        unknown_ends(ends),
    )
    remark = ". ".join(filter(None, remarks))
    finish(ax, labels.x, labels.y, labels.title, remark)


def name_ticks(ax: "Axes", names: list[str], room: int = 45) -> None:
    """`room` is how many characters fit along the axis."""
    angle, side = (45, "right") if sum(map(len, names)) > room else (0, "center")
    if (crowded := len(names) > 20) and max(map(len, names)) > 1:
        angle, side = 90, "center"
    shown = [literal(name, 24, 1) for name in names]
    ax.set_xticks(np.arange(len(names)), shown, rotation=angle, ha=side)
    if crowded:
        ax.tick_params(axis="x", labelsize="x-small")
    ax.set_xlim(-0.6, len(names) - 0.4)


def ranked_levels(
    ax: "Axes", names: list[str], series: Series, own: Floats, labels: Labels
) -> None:
    """Each level's data and `own` fitted value, across the population's line and its band."""
    points, at = series.points, np.arange(len(names))
    if np.isin(points.y, (0, 1)).all():
        points, labels = points.means_in(points.x), replace(labels, data="Mean of the data")
    scatter(ax, points, points.size.max(), 0, INK, labels.data)
    ends = np.empty((0, 2)) if series.band is None else series.band[:, 1:]
    set_view(ax, np.concatenate([points.y, own, series.y]), np.vstack([ends, points.bars]))
    ax.hlines(own, at - 0.4, at + 0.4, RED, lw=2, label=literal(labels.threads, 40, 1), zorder=3)
    ax.plot(series.x, series.y, color=BLUE, lw=2, label=labels.fitted, zorder=1.5)
    shade(ax, series.band, BLUE, labels.band)
    name_ticks(ax, names)
    remarks = labels.remark, unknown_ends(ends) if labels.band else ""
    finish(ax, labels.x, labels.y, labels.title, ". ".join(filter(None, remarks)))


def row_by_row(ax: "Axes", points: Points, fitted: Floats, labels: Labels, axis: Axis) -> None:
    """With each row's `fitted` value, where those make no curve."""
    axis.apply(ax)
    _data(ax, points, points.size.max(initial=1), 0, INK, labels.data, axis)
    scatter(ax, Points(points.x, fitted, np.ones(len(fitted))), 1, 1, BLUE, labels.fitted)
    finish(ax, labels.x, labels.y, labels.title, labels.remark)


def agreement(ax: "Axes", points: Points, labels: Labels) -> None:
    """Observed against fitted values."""
    points = points[np.isfinite(points.x)]
    _data(ax, points, points.size.max(initial=1), 0, INK, labels.data)
    ends = [points.x.min(), points.x.max()] if len(points.x) else []
    ax.plot(ends, ends, color=BLUE, lw=2, label="Perfect agreement")
    finish(ax, labels.x, labels.y, labels.title, labels.remark)


def histogram(ax: "Axes", bars: Bars, labels: Labels, logged: bool) -> None:
    counts = len(bars.x) == len(bars.heights)
    if logged:
        ax.set_xscale("log")
    elif counts:
        ax.locator_params(integer=True)
    left, widths = bars.edges[:-1], np.diff(bars.edges)
    ax.bar(left, bars.heights, widths, align="edge", color=PALE, ec="white", lw=0.5, label="Data")
    total: dict[str, Any] = {"marker": "o", "ms": 3.5, "lw": 1} if counts else {"lw": 2}
    ax.plot(bars.x, bars.y, color=BLUE, label=labels.fitted, zorder=3, **total)
    for k, (name, heights) in enumerate(bars.components):
        _component(ax, bars.x, np.where(heights > 0, heights, np.nan), k, name, counts)
    tallest, peak = bars.heights.max(), np.max(bars.y[np.isfinite(bars.y)], initial=0)
    ax.set_ylim(0, 1.15 * np.clip(peak, tallest, 2 * tallest))
    finish(ax, labels.x, labels.y, labels.title, labels.remark)


def _component(ax: "Axes", x: Floats, heights: Floats, k: int, name: str, counts: bool) -> None:
    """It often runs along under the total, so it is shaded, or has markers that show around it."""
    style = 1 + k % (len(COLOURS) - 1)
    colour, marker, label = COLOURS[style], MARKERS[style] * counts, literal(name, 40, 1)
    dash = DASHES[1 + k % 3]
    ax.plot(x, heights, c=colour, ls=dash, marker=marker, ms=6, mfc="none", lw=1.2, label=label)
    if not counts:
        ax.fill_between(x, heights, color=colour, alpha=0.15, lw=0, zorder=1.5)


def survival(
    ax: "Axes", series: list[Series], censored: list[Floats], labels: Labels, axis: Axis
) -> None:
    """Each series' points are the corners of its estimated survival curve."""
    alone = len(series) == 1
    axis.apply(ax)
    for k, (each, times) in enumerate(zip(series, censored, strict=True)):
        steps, colour = each.points, INK if alone else COLOURS[k]
        ax.plot(steps.x, steps.y, color=colour, lw=1, label=labels.data * alone)
        if len(times) <= 300:
            at = steps.y[np.searchsorted(steps.x, times, "right") - 1]
            ax.plot(times, at, "|", color=colour, label="Censored" * (alone and len(times) > 0))
        label = labels.fitted if alone else literal(each.label, 40, 1)
        ax.plot(each.x, each.y, color=COLOURS[k], ls=DASHES[k % 4], lw=2, label=label)
        shade(ax, each.band, COLOURS[k], labels.band if alone else "")
    ax.set_ylim(-0.02, 1.03)
    bands = np.vstack([np.empty((0, 3)), *(each.band for each in series if each.band is not None)])
    described = f"Thin: {labels.data}. Thick: {labels.fitted.lower()}."
    described += f" Shaded: {labels.band}." if len(bands) else ""
    remarks = (
        described * (not alone),
        labels.remark,
        unknown_ends(bands) and f"{unknown_ends(bands)}.",
    )
    finish(ax, labels.x, labels.y, labels.title, " ".join(filter(None, remarks)))
