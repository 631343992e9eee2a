"""The power of a test against a study's size, or against a true value."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from likelier.arrays import Floats
from likelier.records import dataclass
from likelier.render import digits
from likelier.render.plots.canvas import COLOURS, DASHES, GREY, INK, finish, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Line:
    label: str
    x: Floats
    power: Floats
    se: Floats
    """NaN unless the power is simulated."""


def power_curves(
    ax: "Axes",
    lines: Sequence[Line],
    chosen: tuple[float, float, str],
    alpha: float,
    target: float,
    x: str,
    title: str,
    remark: str,
) -> None:
    """`chosen` is the place, power and label of the plan itself. A `target` of NaN is none."""
    for k, line in enumerate(lines):
        colour, label = COLOURS[k], literal(line.label)
        dashes = DASHES[k % len(DASHES)]
        ax.plot(line.x, line.power, color=colour, ls=dashes, lw=2, marker=".", label=label)
        if not np.isnan(line.se).all():
            ax.vlines(line.x, line.power - 2 * line.se, line.power + 2 * line.se, colour, lw=1)
    place, power, words = chosen
    ax.plot([place, place], [0, power], color=INK, lw=0.8)
    ax.plot(place, power, "o", color=INK, mfc="white", mew=1.5, ms=7, label=literal(words))
    if not math.isnan(target):
        ax.axhline(target, color=GREY, ls="--", lw=1, label=f"Target, {digits.exact(target)}")
    ax.axhline(alpha, color=GREY, ls=":", lw=1, label=f"Level of the test, {digits.exact(alpha)}")
    if all((line.x % 1 == 0).all() for line in lines) and len(lines[0].x) > 1:
        ax.locator_params("x", integer=True)
    ax.set_ylim(0, 1.03)
    finish(ax, x, "Power", title, remark)
