"""A continuous response's quantiles beside the fitted ones: probability paper and return levels.

Each group has one reference row. If its rows differ in a predictor, each value is first moved to
the same quantile of the reference row's fitted distribution.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from likelier.algebra import Expr, Range, extent, fn
from likelier.api import wording
from likelier.api.views.scene import AT, CURVE_POINTS, MOST_CURVES, Scene
from likelier.api.views.strata import splitting
from likelier.api.views.survival_picture import limits_differ
from likelier.arrays import Floats, Ints
from likelier.errors import ModelError, listing
from likelier.families import Family
from likelier.inference.confidence import profile, wald
from likelier.inference.estimates import Request
from likelier.likelihood.quantities import at_each_row
from likelier.model.bound import Model
from likelier.model.newdata import Needs
from likelier.model.response import Response
from likelier.model.rows import Rows
from likelier.records import dataclass
from likelier.render import digits
from likelier.render.plots import paper
from likelier.render.plots.axis import evenly
from likelier.render.plots.canvas import Panel
from likelier.render.plots.overlay import Labels
from likelier.render.plots.paper import Quantiles, Ruling
from likelier.render.plots.survival import Lifetimes

_BAND_POINTS = 21
_MARGIN = 0.4
"""How far the paper reaches past the outermost points, in log odds."""
_RULED = np.linspace(-20, 20, 2001)
"""The log odds at which the paper's height is worked out."""


def check_quantiles(model: Model, response: Response) -> None:
    if response.family.discrete or response.family.atom_at_zero:
        raise ModelError(
            f"Probability paper and return levels are for a continuous response, and under "
            f"{response.family.name} some values of {response.label} have a probability of their "
            "own. Use kind='qq'."
        )
    if model.layout.hierarchy.using(response.arguments).latents:
        raise ModelError(
            "Probability paper and return levels need independent rows, and here they share latent "
            "variables. Use kind='qq'."
        )


def probability_panel(scene: Scene, against: str | None) -> Panel:
    """The paper is ruled by the first group's fitted quantiles, which makes its line straight."""
    from scipy.special import expit, logit

    strata = _Strata(scene, scene.response.untruncated, against)
    family, first = strata.family, strata.groups[0]
    seen = logit(np.concatenate([[0.2, 0.5], *(group.observed[:, 0] for group in strata.groups)]))
    # On a log axis, a family with a scale and a power is straight in every group.
    low, high = family.support()
    logged = low.equals(0) and high.equals(math.inf) and not family.includes_ends
    with np.errstate(all="ignore"):
        heights = first.at(family.quantile(AT), expit(_RULED))
        heights = np.log(heights) if logged else heights
    known = np.isfinite(heights)
    heights, rising = np.unique(heights[known], return_index=True)
    if len(heights) < 2:
        raise ModelError("The fitted distribution has no spread, so it has no probability paper.")
    ruling = Ruling(_RULED[known][rising], heights)
    ends = ruling.height(expit(np.array([seen.min() - _MARGIN, seen.max() + _MARGIN])))
    groups = strata.quantiles(ruling.probability(np.linspace(ends[0], ends[1], CURVE_POINTS)))
    y = f"Cumulative probability ({family.name} scale)"
    labels = replace(strata.labels(), x=scene.subject, y=y, fitted="Fitted distribution")
    draw = partial(
        paper.probability_paper, groups=groups, labels=labels, ruling=ruling, logged=logged
    )
    caption = f"{scene.subject} on {family.name} paper. If the model is right, points follow lines."
    return Panel(draw, caption, (6.0, 4.8))


def return_levels_panel(scene: Scene, against: str | None) -> Panel:
    """Out to a power of ten that is at least five times the longest record."""
    # Limits that every row shares are part of what recurs.
    differ = limits_differ(scene, scene.rows)
    strata = _Strata(scene, scene.response.untruncated if differ else scene.family, against)
    count = max(group.count for group in strata.groups)
    longest = 10 ** max(math.ceil(math.log10(5 * count)), 2)
    least = min(group.observed[:, 0].min(initial=0.05) for group in strata.groups)
    # Levels fall steeply as the period nears 1, so the steps are shorter there.
    roots = np.linspace(math.sqrt(-math.log1p(-least)), math.sqrt(math.log(longest)), CURVE_POINTS)
    groups = strata.quantiles(-np.expm1(-(roots**2)))
    x = "Return period (number of observations)"
    y = f"Return level of {scene.subject}"
    labels = replace(strata.labels(), x=x, y=y, fitted="Fitted level")
    caption = f"The level of {scene.subject} that is exceeded once in each period, on average."
    return Panel(partial(paper.return_levels, groups=groups, labels=labels), caption)


@dataclass(frozen=True)
class _Group:
    scene: Scene
    name: str
    reference: Rows
    count: float
    observed: Floats

    def rows(self, at: Floats) -> Rows:
        copies = self.reference.take(np.zeros(len(at), np.intp), np.array([0, len(at)]))
        return copies.with_columns({AT.name: at})

    def at(self, expr: Expr, at: Floats) -> Floats:
        """An expression in `AT`, in the reference row."""
        return self.scene.values(expr, self.rows(at))


class _Strata:
    def __init__(self, scene: Scene, family: Family, against: str | None) -> None:
        self._scene, self.family = scene, family
        # A search for several peaks, with a search for a quantile at each step, can take minutes.
        searched = any(
            type(f).inverse is Family.inverse or f.cost > 1 for f in scene.model.families
        )
        self._method = "wald" if searched and scene.model.is_robust else scene.method
        self._endless: list[str] = []
        columns = Needs.of(scene.model, family.expressions).columns
        factors, numeric = (
            [n for n in each if n in columns] for each in (scene.factors, scene.numeric)
        )
        used = [against] if against else splitting(scene, factors, numeric)[0]
        codes, names = scene.groups(used)
        if len(names) > MOST_CURVES:
            raise ModelError(
                f"{against} has {len(names):,} values, and at most {MOST_CURVES} can have a line "
                "each. Without `against`, all are drawn as at one value."
            )
        like = np.unique(codes, return_index=True)[1]
        self._held = {
            name: self._middle(name)
            for name in columns
            if ((own := scene.table.labels(name).codes) != own[like][codes]).any()
        }
        frame = scene.copies(columns, like)
        for name, row in self._held.items():
            frame[name] = scene.copies([name], np.full(len(like), row))[name]
        references = scene.encoded(family.expressions, frame)
        entry, limit = scene.rows.values(scene.response.truncation)
        self._lifetimes = Lifetimes(scene.low, scene.high, entry, limit, scene.rows.weights)
        self._apart = 0
        self.groups = [
            self._group(scene.setting(used, row), references.take(np.array([k])), codes == k)
            for k, row in enumerate(like)
        ]

    def _middle(self, name: str) -> int:
        """A row that has a column's commonest label, or its median."""
        scene = self._scene
        if name in scene.factors:
            codes = scene.table.labels(name).codes
            return int(np.argmax(codes == np.bincount(codes, scene.rows.weights).argmax()))
        values = scene.table.numbers(name)
        median = np.quantile(values, 0.5, weights=scene.rows.weights, method="inverted_cdf")
        return int(np.argmax(values == median))

    def _group(self, name: str, reference: Rows, chosen: np.ndarray) -> _Group:
        own, below = np.flatnonzero(chosen), fn.exp(self.family.log_lower(AT))
        lives = self._lifetimes[own]
        group = _Group(self._scene, name, reference, float(lives.weight.sum()), np.empty((0, 2)))
        if self._held:
            ends = ("low", "high", "entry", "limit")
            lives = replace(lives, **{e: self._moved(getattr(lives, e), own, group) for e in ends})
        lives = lives[lives.linked()]
        self._apart += len(own) - len(lives.low)
        values, shares = lives.plotting_positions()
        # The data say nothing of what lay outside their limits, so the fit supplies those shares.
        start, stop = group.at(below, np.array([lives.entry.min(), lives.limit.max()]))
        p = start + (stop - start) * shares
        return replace(group, observed=np.c_[p, values][(p > 0) & (p < 1)])

    def _moved(self, values: Floats, own: Ints, group: _Group) -> Floats:
        rows = self._scene.rows.take(own).with_columns({AT.name: values})
        p = self._scene.values(fn.exp(self.family.log_lower(AT)), rows)
        # A value whose tail has rounded to 0 is still a value, and far from the line.
        p = np.clip(p, np.finfo(float).tiny, 1 - np.finfo(float).epsneg)
        return np.where(np.isfinite(values), group.at(self.family.quantile(AT), p), values)

    def quantiles(self, p: Floats) -> list[Quantiles]:
        found = [self._quantiles(group, p) for group in self.groups]
        if len(self._endless) == len(found):
            raise ModelError(
                f"The quantiles of {self._scene.subject} have no finite estimates, so there is no "
                "line to draw. The fit's notes say why."
            )
        return found

    def _quantiles(self, group: _Group, p: Floats) -> Quantiles:
        scene, marks = self._scene, p[evenly(len(p), _BAND_POINTS)]
        quantile, rows, band = self.family.quantile(AT), group.rows(marks), np.empty((0, 3))
        curve = group.at(quantile, p)
        known = {name: Range(float(c.min()), float(c.max())) for name, c in rows.columns.items()}
        allowed = extent(quantile, known | scene.model.coordinates.known)
        with scene.fit._same_peak():
            request = Request.of(scene.fit._solution, at_each_row(quantile, rows, allowed))
            # As in a group with no events: the curve would show only where the search stopped.
            if scene.fit.status != "ok" and not np.isfinite(request.estimate).all():
                curve = np.full(len(p), np.nan)
                self._endless.append(group.name)
            if scene.band:
                found = (profile if self._method == "profile" else wald)(request, scene.level)
                band = np.column_stack([marks, found.ends])
        return Quantiles(group.name, group.observed, np.column_stack([p, curve]), band)

    def labels(self) -> Labels:
        scene, lives = self._scene, self._lifetimes
        held = ", ".join(
            scene.setting([name], row)
            if name in scene.factors
            else f"{name} = {digits.general(scene.table.numbers(name)[row])}"
            for name, row in self._held.items()
        )
        data = f"{lives.estimator} positions"
        remarks = (
            f"Each value is moved to its fitted equivalent at {held}" * bool(held),
            "Positions allow for truncation, by the fitted share beyond the limits"
            * (self.family is not scene.family),
            f"Not drawn: {digits.counted(self._apart, 'row')} cut off by a time with no one at risk"
            * bool(self._apart),
            f"No finite estimate, and so no line, for {listing(self._endless)}"
            * bool(self._endless),
        )
        labels = scene.labels("", shares=False, remark=". ".join(filter(None, remarks)))
        plain = lives.exact.all() and not limits_differ(scene, scene.rows)
        called = wording.intervals_named(scene.level, self._method, scene.fit._is_robust)
        return replace(labels, data="Data" if plain else data, band=f"{called} band" * scene.band)
