"""A response that has one distribution in every row, as a histogram with that distribution."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from likelier.algebra import constant, fn
from likelier.api.distribution import Distribution
from likelier.api.views.components import shares
from likelier.api.views.scene import AT, CURVE_POINTS, Scene
from likelier.arrays import Floats
from likelier.records import dataclass
from likelier.render import digits
from likelier.render.plots import overlay
from likelier.render.plots.canvas import Panel
from likelier.render.plots.diagnostics import strip_of_bars
from likelier.render.plots.overlay import Bars

_MOST_BARS = 60


@dataclass(frozen=True)
class Histogram:
    """The bars of the data. Any fit of those data has a curve over them: see `fitted_heights`."""

    edges: Floats
    heights: Floats
    x: Floats
    """Where a fit is drawn: at the middle of each bar for counts, and otherwise along a curve."""
    discrete: bool
    logged: bool
    remark: str
    """What was left out."""

    @property
    def height_label(self) -> str:
        if self.discrete:
            return "Number of observations"
        return "Density, per tenfold step" if self.logged else "Density"


def histogram_of(scene: Scene) -> Histogram:
    family, y, weights = scene.family, scene.low, scene.rows.weights
    total, remarks = weights.sum(), []
    if family.atom_at_zero and y.any():
        (atom,) = scene.for_any_row(fn.exp(family.log_density(AT)), np.zeros(1))
        share = weights[y == 0].sum() / total
        remarks.append(f"Zeros are not drawn: {share:.1%} of the data, {atom:.1%} of the fit.")
        y, weights = y[y != 0], weights[y != 0]
    low, high = np.quantile(y, [0.1, 0.9], weights=weights, method="inverted_cdf")
    logged = bool(not family.discrete and y.min() > 0 and high > 100 * low)
    # A few far values would leave the rest in one bar.
    reach = max(3 * (high - low), _MOST_BARS * family.discrete) * (not logged) or math.inf
    near = (y >= low - reach) & (y <= high + reach)
    if not near.all():
        remarks.append(f"Not drawn: {digits.counted(weights[~near].sum(), 'far value')}.")
    if family.discrete:
        edges, heights, x = _count_bars(scene, y[near], weights[near], reach)
    else:
        edges, heights, x = _density_bars(scene, y[near], weights[near], logged)
    return Histogram(edges, heights, x, family.discrete, logged, " ".join(remarks))


def fitted_heights(scene: Scene, histogram: Histogram) -> Floats:
    """The height of the scene's fit at each of `histogram.x`, in the units of the bars."""
    if histogram.discrete:
        return _expected_counts(scene, histogram.edges)
    density = scene.for_any_row(fn.exp(scene.family.log_density(AT)), histogram.x)
    return density * histogram.x * math.log(10) if histogram.logged else density


def distribution_panel(scene: Scene) -> Panel:
    if len(scene.low) == 1 and (scene.response.once or not scene.fit.estimates):
        known = scene.family.rebuilt(lambda argument: constant(float(scene.values(argument)[0])))
        return Distribution(known, scene.fit.model).panel(float(scene.low[0]), "upper")
    histogram = histogram_of(scene)
    total = fitted_heights(scene, histogram)
    parts = [(name, total * share) for name, share in _shares(scene, histogram)]
    bars = Bars(histogram.edges, histogram.heights, histogram.x, total, parts)
    labels = scene.labels(scene.response.label, shares=False, remark=histogram.remark)
    labels = replace(labels, y=histogram.height_label, fitted="Fitted distribution")
    draw = partial(overlay.histogram, bars=bars, labels=labels, logged=histogram.logged)
    caption = f"The values of {scene.response.label}, with the fitted distribution"
    panel = Panel(draw, f"{caption}{' and its components' * bool(parts)}.")
    if not scene.pulls:
        return panel
    strip = partial(strip_of_bars, edges=histogram.edges, pulls=_pulls(scene, histogram))
    return panel.over(strip, "Below: the deviance residual of each bar's count.")


def _shares(scene: Scene, histogram: Histogram) -> list[tuple[str, Floats]]:
    reach = float(histogram.edges[1] - histogram.edges[0]) / 2
    found = shares(scene.family, AT, reach, lambda weight: float(scene.values(weight)[0]))
    return [(name, scene.for_any_row(share, histogram.x)) for name, share in found]


def _expected_counts(scene: Scene, edges: Floats) -> Floats:
    """Between each two edges, without an atom at 0. Each is from the tail that keeps its digits."""
    family = scene.family
    lower, upper = (scene.for_any_row(fn.exp(tail), edges) for tail in family.log_tails(AT))
    chances = np.where(lower[1:] < 0.5, np.diff(lower), -np.diff(upper))
    if family.atom_at_zero:
        atom = scene.for_any_row(fn.exp(family.log_density(AT)), np.zeros(1))
        chances -= atom * ((edges[:-1] < 0) & (edges[1:] >= 0))
    return np.asarray(scene.rows.weights.sum() * chances)


@np.errstate(all="ignore")
def _pulls(scene: Scene, histogram: Histogram) -> Floats:
    """Signed roots of Poisson deviances, which stay modest in a bar that expects under 1."""
    from scipy.special import kl_div

    edges, observed = histogram.edges, histogram.heights
    if not histogram.discrete:
        widths = np.diff(np.log10(edges) if histogram.logged else edges)
        observed = observed * widths * scene.rows.weights.sum()
    expected = _expected_counts(scene, edges)
    return np.asarray(np.sign(observed - expected) * np.sqrt(2 * kl_div(observed, expected)))


def _count_bars(
    scene: Scene, y: Floats, weights: Floats, reach: float
) -> tuple[Floats, Floats, Floats]:
    # A small sample does not span the values that the fit finds likely.
    likely = scene.for_any_row(scene.family.quantile(AT), np.array([0.01, 0.99]))
    ends = np.append(y, np.clip(likely[np.isfinite(likely)], y.min() - reach, y.max() + reach))
    if not np.ptp(ends):
        ends = np.append(ends, ends[0] - 1 if ends[0] else 1)
    edges = count_edges(ends, bar_count(scene.rows.weights.sum(), _MOST_BARS), 1.5 * _MOST_BARS)
    return edges, np.histogram(y, edges, weights=weights)[0], (edges[:-1] + edges[1:]) / 2


def _density_bars(
    scene: Scene, y: Floats, weights: Floats, logged: bool
) -> tuple[Floats, Floats, Floats]:
    bars = bar_count(scene.rows.weights.sum(), _MOST_BARS)
    counts, edges = np.histogram(np.log10(y) if logged else y, bars, weights=weights)
    width = edges[1] - edges[0]
    at = np.linspace(edges[0] - width, edges[-1] + width, CURVE_POINTS)
    heights = counts / (scene.rows.weights.sum() * width)
    return (10**edges, heights, 10**at) if logged else (edges, heights, at)


def bar_count(observations: float, most: int) -> int:
    return int(np.clip(2.6 * np.cbrt(observations), 6, most))


def count_edges(counts: np.ndarray, bars: int, most_single: float) -> Floats:
    """A bar for each count if they span few, and otherwise about so many `bars` of whole counts."""
    span = np.ptp(counts) + 1
    width = 1 if span <= most_single else math.ceil(span / bars)
    return np.asarray(counts.min() - 0.5 + width * np.arange(math.ceil(span / width) + 1))
