"""Quantiles of data and of a fit, on probability paper or against the return period."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from likelier.arrays import Floats
from likelier.records import dataclass
from likelier.render.plots import overlay
from likelier.render.plots.axis import plain_log_labels
from likelier.render.plots.canvas import COLOURS, DASHES, INK, MARKERS, finish, literal
from likelier.render.plots.overlay import Labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PERCENTS = (50, 10, 90, 1, 99, 0.1, 99.9, 0.01, 99.99, 0.001, 99.999, 0.0001, 99.9999)
_PERCENTS_BETWEEN = (5, 95, 30, 70, 20, 80, 2, 98, 0.5, 99.5, 0.2, 99.8)
_TICK_GAP = 0.055
"""The least space between two ticks, as a share of the axis."""
_THINNING = 0.004
"""In log odds. Points closer than this would be drawn on top of one another."""


@dataclass(frozen=True)
class Quantiles:
    """Those of one group. Each row of an array starts with a probability."""

    label: str
    observed: Floats
    """Plotting positions, and the values that they belong to."""
    fitted: Floats
    band: Floats
    """Then a lower and an upper end. It has no rows if there is no band."""


@dataclass(frozen=True)
class Ruling:
    """A rising table of the height at which each probability is drawn."""

    log_odds: Floats
    heights: Floats

    @np.errstate(all="ignore")
    def height(self, p: Any) -> Any:
        from scipy.special import logit

        return np.interp(logit(np.clip(p, 0, 1)), self.log_odds, self.heights)

    def probability(self, height: Any) -> Any:
        from scipy.special import expit

        return expit(np.interp(height, self.heights, self.log_odds))


def probability_paper(
    ax: "Axes", groups: Sequence[Quantiles], labels: Labels, ruling: Ruling, logged: bool
) -> None:
    ax.set_yscale("function", functions=(ruling.height, ruling.probability))
    low, high = ax.set_ylim(*groups[0].fitted[[0, -1], 0])
    _percent_ticks(ax, ruling, low, high)
    if logged:
        ax.set_xscale("log")
    view = ax.set_xlim(_view(groups, logged))
    if logged:
        plain_log_labels(ax)
    for k, group in enumerate(groups):
        (p, values), (shares, curve) = _thinned(group.observed).T, group.fitted.T
        _group(ax, (values, p), (curve, shares), k, labels if len(groups) == 1 else group.label)
        if len(group.band):
            ends, label = np.clip(group.band[:, 1:], *view).T, labels.band * (len(groups) == 1)
            ax.fill_betweenx(
                group.band[:, 0], *ends, color=COLOURS[k], alpha=0.2, lw=0, label=label
            )
    _finish(ax, groups, labels, view)


def return_levels(ax: "Axes", groups: Sequence[Quantiles], labels: Labels) -> None:
    ax.set_xscale("log")
    ax.set_xlim(0.9, 1.01 / (1 - groups[0].fitted[-1, 0]))
    plain_log_labels(ax)
    view = ax.set_ylim(_view(groups, logged=False))
    for k, group in enumerate(groups):
        points, line = ((1 / (1 - p), y) for p, y in (_thinned(group.observed).T, group.fitted.T))
        _group(ax, points, line, k, labels if len(groups) == 1 else group.label)
        if len(group.band):
            band = np.c_[1 / (1 - group.band[:, 0]), np.clip(group.band[:, 1:], *view)]
            overlay.shade(ax, band, COLOURS[k], labels.band * (len(groups) == 1))
    _finish(ax, groups, labels, view)


def _thinned(observed: Floats) -> Floats:
    """Even steps of log odds thin the crowded middle, and keep every point of the tails."""
    p = observed[:, 0]
    return observed[np.unique(np.round(np.log(p / (1 - p)) / _THINNING), return_index=True)[1]]


def _group(
    ax: "Axes", points: Sequence[Floats], line: Sequence[Floats], k: int, named: Labels | str
) -> None:
    """A group that is alone has `Labels` for its parts, and any other has its name."""
    marker: dict[str, Any] = {"marker": MARKERS[k], "ms": 4.5 if len(points[0]) < 200 else 2.5}
    stroke: dict[str, Any] = {"color": COLOURS[k], "ls": DASHES[k % 4], "lw": 2}
    colour, data, fitted = COLOURS[k], "", ""
    if isinstance(named, Labels):
        colour, data, fitted = INK, named.data, named.fitted
    else:
        ax.plot([], [], label=literal(named, 30, 1), **marker, **stroke)
    ax.plot(*points, ls="", color=colour, mew=0, label=data, zorder=3, **marker)
    ax.plot(*line, label=fitted, **stroke)


@np.errstate(all="ignore")
def _view(groups: Sequence[Quantiles], logged: bool) -> tuple[float, float]:
    values = np.concatenate([each[:, 1] for g in groups for each in (g.observed, g.fitted)])
    ends = np.vstack([group.band[:, 1:] for group in groups])
    if not logged:
        return overlay.view_of(values, ends)
    low, high = np.exp(overlay.view_of(np.log(values), np.log(np.maximum(ends, 0))))
    return float(low), float(high)


def _percent_ticks(ax: "Axes", ruling: Ruling, low: float, high: float) -> None:
    gap, chosen = _TICK_GAP * (ruling.height(high) - ruling.height(low)), list[float]()
    for p in np.array([*_PERCENTS, *_PERCENTS_BETWEEN]) / 100:
        if low <= p <= high and (np.abs(ruling.height(chosen) - ruling.height(p)) > gap).all():
            chosen.append(p)
    ax.set_yticks(sorted(chosen), [f"{100 * p:g}%" for p in sorted(chosen)])


def _finish(
    ax: "Axes", groups: Sequence[Quantiles], labels: Labels, view: tuple[float, float]
) -> None:
    ends = np.vstack([group.band[:, 1:] for group in groups])
    ax.grid(color="#E8E8E8", lw=0.6)
    ax.set_axisbelow(True)
    remarks = (
        *(overlay.key(labels, "Points") if len(groups) > 1 else ()),
        labels.remark,
        overlay.cut_short(ends, *view),
        overlay.unknown_ends(ends),
    )
    finish(ax, labels.x, labels.y, labels.title, ". ".join(filter(None, remarks)))
