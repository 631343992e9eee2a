"""The likelihood along one quantity, and over two."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from likelier.arrays import Floats
from likelier.records import dataclass
from likelier.render import digits
from likelier.render.plots.canvas import BLUE, GREEN, GREY, INK, RED, finish, literal
from likelier.render.plots.scales import SCALES

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CONTOURS = (0.5, 1, 2, 4, 6)
"""As falls in log-likelihood."""
_VAST = 1e-8
"""An axis whose ends are in a smaller ratio than this is laid out in powers of ten."""


@dataclass(frozen=True)
class Curve:
    name: str
    values: Floats
    loglik: Floats
    maximum: float
    cutoff: float
    """The fall in log-likelihood at the ends of the interval."""
    estimate: float
    se: float
    pieces: Sequence[tuple[float, float]]
    level: float
    title: str
    remark: str = ""

    def height(self, scale: str, at: Floats, fall: Floats) -> Floats:
        if scale == "signed_root":
            root = np.sqrt(2 * np.maximum(fall, 0))
            return np.asarray(np.where(at < self.estimate, -root, root))
        if scale == "likelihood":
            return np.exp(-fall)
        return (self.maximum - fall) * (-2 if scale == "deviance" else 1)


def _near(values: Floats, close: np.ndarray) -> tuple[float, float]:
    """The stretch of an axis that is close to the peak, with a neighbour on each side."""
    inside = np.flatnonzero(close)
    if not len(inside):
        return values[0], values[-1]
    return values[max(inside[0] - 1, 0)], values[min(inside[-1] + 1, len(values) - 1)]


def _use_logs(ax: "Axes", axis: str, low: float, high: float) -> None:
    ax.set(**{f"{axis}scale": "log"})
    if low < _VAST * high:
        # Matplotlib's own ticks and margins reach past the limits, and can overflow there.
        first, last = math.ceil(math.log10(low)), math.floor(math.log10(high))
        ticks = 10.0 ** np.arange(first, last + 1, 1 + (last - first) // 6)
        ax.set(**{f"{axis}lim": (low, high), f"{axis}ticks": ticks})
        getattr(ax, f"set_{axis}ticks")([], minor=True)


def curve(ax: "Axes", shown: Curve, scale: str, wald: bool, band: bool) -> None:
    finite = np.isfinite(shown.values)
    values, fall = shown.values[finite], shown.maximum - shown.loglik[finite]
    deepest = (3.2 if scale == "likelihood" else 2.3) * shown.cutoff
    low, high = _near(values, fall <= deepest)
    seen = (values >= low) & (values <= high)
    values, fall = values[seen], fall[seen]
    if logged := low > 0 and np.median(values) < high / 5:
        _use_logs(ax, "x", low, high)
    marker = "." if len(values) < 30 else ""
    ax.plot(values, shown.height(scale, values, fall), color=BLUE, lw=2, marker=marker)
    if wald and 0 < shown.se < math.inf:
        at = (np.geomspace if logged else np.linspace)(low, high, 200)
        with np.errstate(over="ignore"):
            parabola = shown.height(scale, at, ((at - shown.estimate) / shown.se) ** 2 / 2)
        ax.plot(at, parabola, color=RED, ls="--", lw=1.2, label="Wald approximation")

    sides = np.array([-math.inf, math.inf])
    for height in set(shown.height(scale, sides, np.full(2, shown.cutoff))):
        ax.axhline(height, color=GREY, ls=":", lw=1.2)
    ax.plot([], [], color=GREY, ls=":", label=f"{digits.percent(shown.level)} cutoff")
    for start, stop in shown.pieces:
        if start <= stop:
            label = f"Interval {_brief(shown, start)} to {_brief(shown, stop)}"
            if band:
                ends = max(start, low), min(stop, high)
                ax.axvspan(*ends, color=BLUE, alpha=0.1, lw=0, label=label)
            else:
                ax.plot([], [], " ", label=label)
    peak = shown.height(scale, np.array([shown.estimate]), np.zeros(1))
    label = f"Estimate {_brief(shown, shown.estimate)}"
    if math.isnan(shown.estimate):
        ax.plot([], [], " ", label="Not identified")
    else:
        at_end = {math.inf: ">", -math.inf: "<"}.get(shown.estimate, "o")
        ax.plot(np.clip(shown.estimate, low, high), peak, at_end, color=INK, label=label)

    reach = shown.height(scale, np.append(sides, 0), np.array([deepest, deepest, 0]))
    margin = 0.06 * np.ptp(reach)
    ax.set_ylim(0 if scale == "likelihood" else reach.min() - margin, reach.max() + margin)
    ax.ticklabel_format(axis="y", useOffset=False)
    if not logged:
        ax.locator_params(axis="x", nbins=6)
    finish(ax, shown.name, SCALES[scale], shown.title, shown.remark)


def _brief(shown: Curve, value: float) -> str:
    spread = digits.spread_of(shown.estimate, shown.se, np.ravel(shown.pieces))
    if math.isnan(shown.se) and value == round(value, 4):
        return digits.exact(value)
    return digits.to_precision(value, 100 * digits.widened(spread, value - shown.estimate))


@dataclass(frozen=True)
class Surface:
    names: tuple[str, str]
    first: Floats
    second: Floats
    fall: Floats
    """Of the log-likelihood from its maximum, at each point of `first` and `second`."""
    cutoff: float
    level: float
    estimates: tuple[float, float]
    traces: tuple[Floats, Floats]


def zoomed(axes: Sequence[Floats], fall: Floats, cutoff: float) -> tuple[slice, slice]:
    """The part of a rectangular grid around the peak, thinned to what a picture can show."""
    found = []
    for k, values in enumerate(axes):
        close = np.asarray((fall <= 2.2 * cutoff).any(axis=1 - k))
        start, stop = np.searchsorted(values, _near(values, close))
        found.append(slice(start, stop + 1, 1 + (stop - start) // 600))
    return found[0], found[1]


def surface(ax: "Axes", shown: Surface) -> None:
    known = np.isfinite(shown.first) & np.isfinite(shown.second) & ~np.isnan(shown.fall)
    grid = np.where(known, shown.first, 0), np.where(known, shown.second, 0)
    fall = np.ma.masked_array(np.minimum(shown.fall, 1e3 * shown.cutoff), ~known)
    inside = known & (shown.fall <= shown.cutoff)
    near = known & (shown.fall <= 1.4 * shown.cutoff)
    seen = [values[near if np.count_nonzero(near) > 30 else known] for values in grid]
    for values, axis in zip(seen, "xy", strict=True):
        low, high = values.min(), values.max()
        if 0 < low < _VAST * high:
            _use_logs(ax, axis, low, high)
        elif margin := 0.06 * (high - low):
            ax.set(**{f"{axis}lim": (low - margin, high + margin)})

    # Contours would only blacken a ridge that is a few lines wide.
    across = np.ma.ptp(np.ma.masked_array(grid[1], ~inside), axis=1).filled(0).max()
    ridge = 0 < across < 0.06 * np.ptp(seen[1])
    levels = [level for level in _CONTOURS if fall.min() < level < fall.max()]
    if levels and not ridge:
        lines = ax.contour(*grid, fall, levels, colors=GREY, linewidths=0.7)
        ax.clabel(lines, fmt=lambda level: f"-{level:g}", fontsize="x-small")
        ax.plot([], [], color=GREY, lw=0.7, label="Log-likelihood below its peak")
    ax.contourf(*grid, fall, [-1, shown.cutoff], colors=[BLUE], alpha=0.15)
    if fall.min() < shown.cutoff < fall.max():
        ax.contour(*grid, fall, [shown.cutoff], colors=BLUE, linewidths=0.8 if ridge else 1.8)
    ax.fill([], [], fc=(BLUE, 0.15), ec=BLUE, label=f"{digits.percent(shown.level)} joint region")
    styles = zip(shown.traces, shown.names, (RED, GREEN), ("--", "-."), strict=True)
    for trace, name, colour, dash in styles:
        label = literal(f"Profile trace of {name}", 40, 1)
        ax.plot(*trace.T, color=colour, ls=dash, lw=0.7 if ridge else 1.3, label=label)
    if np.isfinite(shown.estimates).all():
        ax.plot(*shown.estimates, "o", color=INK, label="Estimate")
    if ax.get_xscale() == "linear":
        ax.locator_params(axis="x", nbins=6)
    remark = "A narrow ridge: the estimates are strongly correlated."
    finish(ax, *shown.names, "Joint confidence region", remark if ridge else "")
