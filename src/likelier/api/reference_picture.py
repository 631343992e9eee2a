"""A test's statistic on the distribution that gives its p-value."""

import math
from functools import partial
from statistics import NormalDist
from typing import TYPE_CHECKING, Protocol

import numpy as np

from likelier.api import wording
from likelier.arrays import Floats
from likelier.choices import ALTERNATIVES
from likelier.errors import ModelError
from likelier.inference.bootstrap import upper_tail
from likelier.inference.reference import Reference
from likelier.render import digits
from likelier.render.plots import tails
from likelier.render.plots.canvas import Panel, finish

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STATISTIC, _ROOT = "Test statistic", "Signed root of the test statistic"


class Tested(Protocol):
    """What the picture needs of a test."""

    @property
    def hypothesis(self) -> str: ...
    @property
    def alternative(self) -> str: ...
    @property
    def method(self) -> str: ...
    @property
    def robust(self) -> bool: ...
    @property
    def alpha(self) -> float: ...
    @property
    def note(self) -> str: ...
    @property
    def statistic(self) -> float: ...
    @property
    def signed_root(self) -> float: ...
    @property
    def pvalue(self) -> float: ...
    @property
    def reference(self) -> Reference | None: ...
    @property
    def simulated(self) -> Floats | None: ...


def reference_panel(test: Tested) -> Panel:
    if math.isnan(test.pvalue) or math.isinf(test.statistic):
        raise ModelError(f"The test of {test.hypothesis} has nothing to draw. {test.note}")
    caption = f"The test of {test.hypothesis}: what was observed, and what the null would give."
    return Panel(partial(_draw, test=test), caption)


def _draw(ax: "Axes", test: Tested) -> None:
    side = ALTERNATIVES[test.alternative]
    pvalue = digits.pvalue(test.pvalue, test.statistic)
    tail = f"Tail: p {pvalue}" if pvalue.startswith("<") else f"Tail: p = {pvalue}"
    if test.simulated is not None:
        axis, remark = _simulated(ax, test, test.simulated, side, tail)
    elif side and test.reference == Reference.of(1):
        axis, remark = _normal(ax, test, side, tail)
    else:
        assert test.reference is not None
        axis, remark = _chi_square(ax, test, test.reference, side, tail)
    if test.pvalue < 1e-3 and test.simulated is None:
        remark += " The tail beyond the observed value is too thin to see."
    title = wording.test_title(test.hypothesis, test.method, test.robust)
    finish(ax, axis, "Density under the null", title, remark)


def _mark(ax: "Axes", test: Tested, observed: float, *critical: float) -> None:
    label = f"Critical value at {digits.percent(test.alpha)}"
    tails.marks(ax, observed, f"Observed {digits.decimals(observed, 3)}", critical, label)


def _normal(ax: "Axes", test: Tested, side: float, tail: str) -> tuple[str, str]:
    root = test.signed_root
    reach = max(4, 1.1 * abs(root))
    at = np.unique([*np.linspace(-reach, reach, 300), *np.linspace(-4, 4, 300), root])
    density = np.exp(-(at**2) / 2) / math.sqrt(2 * math.pi)
    tails.law(ax, at, density, False, "standard normal")
    tails.shade(ax, at, density, side * at >= side * root, False, tail)
    _mark(ax, test, root, -side * NormalDist().inv_cdf(test.alpha))
    return _ROOT, ""


def _chi_square(
    ax: "Axes", test: Tested, reference: Reference, side: float, tail: str
) -> tuple[str, str]:
    # On the wrong side of a one-sided alternative, the data are no evidence against the null.
    observed = 0.0 if side * test.signed_root < 0 else test.statistic
    most = max(df for df, _ in reference.weights)
    bulk = most + 5 * math.sqrt(2 * most) - 2 * math.log(min(20 * test.alpha, 1))
    spans = (np.linspace(bulk / 400, end, 400) for end in (bulk, max(bulk, 1.1 * observed)))
    at = np.unique([*np.concatenate([*spans]), observed or bulk])
    density = np.zeros(len(at))
    for df, weight in filter(lambda part: part[0], reference.weights):
        half = df / 2
        density += weight * np.exp((half - 1) * np.log(at / 2) - at / 2 - math.lgamma(half)) / 2
    tails.law(ax, at, density, False, str(reference))
    tails.shade(ax, at, density, at >= observed, False, tail)
    beyond = np.array([reference.tail(value) for value in at])
    critical = float(np.interp(-test.alpha, -beyond, at))
    _mark(ax, test, observed, critical)
    if most <= 2:
        # These densities peak at 0, so far above the tail that it would be only a sliver.
        top = max(6 * np.interp(min(observed, critical), at, density), 0.05)
        ax.set_ylim(0, min(top, ax.get_ylim()[1]))
    atom = dict(reference.weights).get(0)
    return _STATISTIC, f"{digits.percent(atom)} of the probability is at exactly 0." if atom else ""


def _simulated(
    ax: "Axes", test: Tested, roots: np.ndarray, side: float, tail: str
) -> tuple[str, str]:
    axis, remark, values, observed = _ROOT, "", roots, test.signed_root
    if not side and test.pvalue == upper_tail(np.abs(roots), math.sqrt(test.statistic)):
        axis, values, observed, side = _STATISTIC, roots**2, test.statistic, 1
    elif not side:
        side = min((-1, 1), key=lambda s: upper_tail(s * roots, s * observed))
        remark = "The two-sided p-value is twice the share in the tail."
    tails.simulated(ax, values[np.isfinite(values)], observed, side, tail)
    _mark(ax, test, observed)
    return axis, remark
