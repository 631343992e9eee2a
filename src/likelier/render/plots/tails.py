"""A value on a distribution, with its tail shaded."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from likelier.arrays import Floats
from likelier.render.plots.canvas import BLUE, GREY, INK, ORANGE, PALE, RED, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def law(ax: "Axes", at: Floats, density: Floats, discrete: bool, label: str = "") -> None:
    if discrete and len(at) <= 120:
        ax.bar(at, density, 0.8, color=PALE, label=literal(label, 36))
        ax.locator_params(axis="x", integer=True)
    else:
        ax.plot(at, density, color=BLUE, lw=2, label=literal(label, 36))
    ax.set_ylim(0, 1.25 * highest(density))


def highest(density: Floats) -> float:
    """The height of a curve, leaving out the tip of a spike at either end."""
    inner = density[3:-3] if len(density) > 120 else density
    return float(np.max(inner[np.isfinite(inner)], initial=0)) or 1.0


def shade(
    ax: "Axes", at: Floats, density: Floats, tail: np.ndarray, discrete: bool, label: str
) -> None:
    if discrete and len(at) <= 120:
        ax.bar(at, np.where(tail, density, 0), 0.8, color=ORANGE, label=label)
    else:
        ax.fill_between(at, density, where=tail.tolist(), color=ORANGE, lw=0, label=label)


def height(ax: "Axes", value: float, density: float, label: str) -> None:
    """The density at a value, read across to the vertical axis."""
    left = ax.get_xlim()[0]
    ax.plot([value, value], [0, density], color=INK, lw=1.5)
    ax.plot([left, value], [density, density], color=INK, lw=0.8, ls=":", scalex=False)
    ax.plot(value, density, "o", color=INK, label=label)
    ax.set_xlim(left=left)


def marks(ax: "Axes", observed: float, label: str, critical: Sequence[float], of: str) -> None:
    ax.axvline(observed, color=RED, lw=2, label=label)
    for value in critical:
        ax.axvline(value, color=GREY, ls=":", lw=1.2, label=of)


def simulated(ax: "Axes", values: Floats, observed: float, side: float, label: str) -> None:
    """A histogram with an edge at the observed value, so that the tail is whole bars."""
    width = max(np.ptp(values), 1e-9) / 40 if np.ptp(values) else 0.1
    bins = np.floor(side * (values - observed) / width)
    steps, counts = np.unique(bins, return_counts=True)
    centres, density = observed + side * (steps + 0.5) * width, counts / len(values) / width
    ax.bar(centres, density, width, color=PALE, label=f"{len(values):,} simulations of the null")
    ax.bar(centres, density * (steps >= 0), width, color=ORANGE, label=label)
    ax.set_ylim(0, 1.3 * density.max())
