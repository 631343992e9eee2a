"""Censored or truncated responses, as survival curves estimated with and without the model.

Rows that enter late say nothing of survival before the first of them enters. Both curves of a
stratum are therefore of those that reach that time, and that do not pass its last upper limit.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from likelier.algebra import UNIT, Expr, constant, fn, symbol
from likelier.api.views.scene import AT, CURVE_POINTS, LATENT_POINTS, Scene
from likelier.api.views.strata import strata
from likelier.arrays import Floats, Ints
from likelier.errors import listing
from likelier.inference.confidence import profile
from likelier.inference.estimates import Request
from likelier.inference.reference import critical_root
from likelier.likelihood.averages import averaged
from likelier.likelihood.quantities import LogRatio, Quantities
from likelier.model.newdata import Needs
from likelier.model.rows import Rows
from likelier.model.validation import support_of
from likelier.optimize.sets import SIDES
from likelier.render import digits
from likelier.render.plots import overlay
from likelier.render.plots.axis import Axis
from likelier.render.plots.canvas import Panel
from likelier.render.plots.overlay import Points, Series
from likelier.render.plots.survival import Lifetimes

_ROWS_AVERAGED, _BAND_POINTS = 40, 25
_ROWS_PAIRED, _ROUNDS = 200, 30
_ENDS = symbol("entry"), symbol("limit")
_LEAST = 1e-100
"""A probability this near to 0 or 1 gets no band, since its derivatives would underflow."""


def needs_survival_curves(scene: Scene) -> bool:
    """Limits that differ by row distort a histogram or a scatter as censoring does."""
    return bool((scene.low != scene.high).any()) or limits_differ(scene, scene.rows)


def limits_differ(scene: Scene, rows: Rows) -> bool:
    return any((each != each[0]).any() for each in rows.values(scene.response.truncation))


def survival_panel(scene: Scene, against: str | None) -> Panel:
    entry, limit = scene.rows.values(scene.response.truncation)
    lifetimes = Lifetimes(scene.low, scene.high, entry, limit, scene.rows.weights)
    family = scene.response.untruncated
    used = Needs.of(scene.model, family.expressions, "average").columns
    factors, numeric = ([n for n in names if n in used] for names in (scene.factors, scene.numeric))
    medians = scene.values(family.quantile(0.5))
    if against:
        factors, numeric = ([against], []) if against in scene.factors else ([], [against])
    codes, names = strata(scene, factors, numeric, medians)
    members = [np.flatnonzero(codes == k) for k in range(len(names))]
    members = [own[lifetimes[own].linked()] for own in members]

    ends = np.concatenate([scene.low, scene.high])
    ends = ends[np.isfinite(ends)]
    # An axis must reach the entries, but one that is all but 0 needs no decades of its own.
    axis = Axis.of(np.append(ends, np.minimum(entry[np.isfinite(entry)], 0)))
    origin = 0.0 if not axis.logged and 0 < ends.min() < np.ptp(ends) else ends.min()
    series, censored, mixed = [], [], False
    count, model = (LATENT_POINTS, _Marginal) if scene.groupings else (CURVE_POINTS, _Fitted)
    for name, own in zip(names, members, strict=True):
        window = float(entry[own].min()), float(limit[own].max())
        start = window[0] if math.isfinite(window[0]) else origin
        at = axis.spaced(start, min(window[1], ends.max()), count)
        fitted = model(scene, own[np.argsort(medians[own], kind="stable")], *window)
        curve, (x, y) = fitted.curve(at), lifetimes[own].estimate()
        steps = Points(np.append(start, x), np.append(1.0, y), np.ones(len(x) + 1))
        marks = _along(at, axis.position(at), curve, scene.family.discrete)
        band = fitted.band(marks) if scene.band else None
        series.append(Series(name, steps, at, curve, band))
        marked = lifetimes[own].right_censored_only & (scene.high[own] == math.inf)
        censored.append(scene.low[own][marked])
        mixed |= fitted.is_average

    estimator = f"{lifetimes.estimator} estimate"
    remarks = []
    if np.isfinite(entry).any():
        remarks.append("Allows for late entry: each curve is of those that reach its start.")
    if np.isfinite(limit).any():
        remarks.append("Allows for the upper limits: each curve is of those within the highest.")
    if apart := len(entry) - sum(map(len, members)):
        rows = digits.counted(apart, "row")
        remarks.append(f"Not drawn: {rows} cut off by a time with no one at risk.")
    over = listing(["rows"] * mixed + ["levels"] * bool(scene.groupings))
    labels = replace(
        scene.labels(scene.subject, shares=False, remark=" ".join(remarks), population=False),
        y="Proportion beyond this value (survival)",
        fitted=f"Fitted survival, averaged over {over}" if over else "Fitted survival",
        data=estimator,
    )
    draw = partial(overlay.survival, series=series, censored=censored, labels=labels, axis=axis)
    marginal = ", averaged over new levels (marginal survival)" * bool(scene.groupings)
    return Panel(draw, f"The {estimator} of survival, with the fitted curve{marginal}.")


def _along(at: Floats, positions: Floats, curve: Floats, discrete: bool) -> Floats:
    """A few of the points of a curve: its corners, or else evenly spaced along its length."""
    jumps = np.flatnonzero(np.diff(np.floor(at)))
    if discrete and len(jumps) <= _BAND_POINTS:
        return np.asarray(at[np.unique([0, *jumps, *(jumps + 1), len(at) - 1])])
    steps = np.hypot(np.diff(positions) / (np.ptp(positions) or 1), np.nan_to_num(np.diff(curve)))
    length = np.append(0, np.cumsum(steps))
    chosen = np.searchsorted(length, np.linspace(0, length[-1], _BAND_POINTS))
    return np.asarray(at[np.unique(np.minimum([*chosen, 1], len(at) - 1))])


def _sample(ordered: Ints, shares: Floats, most: int) -> tuple[Ints, Floats]:
    """Rows at even steps through their shares, if there are too many."""
    if len(ordered) <= most:
        return ordered, shares
    marks = (np.arange(most) + 0.5) / most
    return ordered[np.searchsorted(np.cumsum(shares), marks)], np.full(most, 1 / most)


class _Fitted:
    """The model's survival in one stratum, given a value in (entry, limit]."""

    def __init__(self, scene: Scene, ordered: Ints, entry: float, limit: float) -> None:
        """`ordered` holds the stratum's rows, in the order of their fitted medians."""
        self._scene, self._entry, self._limit = scene, entry, limit
        family = scene.response.untruncated
        window = family.log_between(constant(entry), constant(limit))
        self._beyond = fn.exp(family.log_between(AT, constant(limit)) - window)
        self._within = fn.exp(family.log_between(constant(entry), AT) - window)
        rows = scene.rows.take(ordered, np.array([0, len(ordered)]))
        arguments = [scene.values(argument, rows) for argument in family.expressions]
        arguments += [rows.columns[slope] for slope in scene.hierarchy.slopes]
        self.is_average = any((each != each[0]).any() for each in arguments)
        self._chosen, self._shares = ordered[:1], np.ones(1)
        if self.is_average:
            self._chosen, self._shares = ordered, rows.weights / rows.weights.sum()
            if limits_differ(scene, rows):
                self._undo_selection(window)
            self._chosen, self._shares = _sample(self._chosen, self._shares, _ROWS_AVERAGED)

    def _undo_selection(self, window: Expr) -> None:
        """A row that was unlikely to be recorded stands for others like it that were not.

        The shares of the kinds of row, and of the entries and limits, are estimated in turn, on the
        assumption that the two are independent before selection.
        """
        from scipy.special import logsumexp

        scene, truncation = self._scene, self._scene.response.truncation
        limits = [each[self._chosen] for each in scene.rows.values(truncation)]
        order = np.lexsort(limits)
        windows, their_shares = _sample(order, self._shares[order], _ROWS_PAIRED)
        kinds, shares = _sample(self._chosen, self._shares, _ROWS_PAIRED)
        pairs = scene.rows.take(
            kinds.repeat(len(windows)), np.array([0, len(kinds) * len(windows)])
        )
        ends = [own if own.is_constant else end for own, end in zip(truncation, _ENDS, strict=True)]
        columns = {
            e.name: np.tile(v[windows], len(kinds)) for e, v in zip(_ENDS, limits, strict=True)
        }
        recorded = scene.response.untruncated.log_between(*ends) - window
        chances = scene.values(recorded, pairs.with_columns(columns)).reshape(len(kinds), -1)
        of_kinds = np.log(shares)
        for _ in range(_ROUNDS):
            of_windows = np.log(their_shares) - logsumexp(of_kinds[:, None] + chances, axis=0)
            of_kinds = np.log(shares) - logsumexp(of_windows + chances, axis=1)
        self._chosen, self._shares = kinds, np.exp(of_kinds - logsumexp(of_kinds))

    def _rows(self, at: Floats) -> Rows:
        """A group for each time, whose weighted sums are averages over the stratum."""
        count = len(self._chosen)
        rows = self._scene.rows.take(np.tile(self._chosen, len(at)), count * np.arange(len(at) + 1))
        weighted = replace(rows, weight=np.tile(self._shares, len(at)))
        return weighted.with_columns({AT.name: at.repeat(count)})

    def _average(self, expr: Expr, at: Floats) -> Floats:
        rows = self._rows(at)
        return rows.total(self._scene.values(expr, replace(rows, offsets=rows.offsets[[0, -1]])))

    def curve(self, at: Floats) -> Floats:
        return self._average(self._beyond, at)

    def band(self, at: Floats) -> Floats:
        """Rows of time, lower and upper. A Wald band is found on the scale of log odds."""
        scene, ends = self._scene, np.full((len(at), 2), np.nan)
        least = support_of(scene.response, scene.rows)[0].min() - scene.family.discrete
        ends[at <= max(self._entry, least)] = 1
        ends[at >= self._limit] = 0
        asked = np.minimum(self.curve(at), self._average(self._within, at)) > _LEAST
        if asked.any():
            with scene.fit._same_peak():
                ends[asked] = self._ends(at[asked])
        return np.column_stack([at, ends])

    def _ends(self, at: Floats) -> Floats:
        scene = self._scene
        request = Request.of(
            scene.fit._solution, LogRatio(self._beyond, self._within, self._rows(at))
        )
        if scene.method == "profile":
            return profile(request, scene.level).ends
        scales, centre = request.scales, request.estimates.value
        reach = critical_root(scene.level, 1) * request.se / scales.slope(centre)
        return scales.natural(centre + SIDES[:, None] * reach).T


class _Marginal(_Fitted):
    """The same, averaged over new levels too, as an estimate that ignores the levels is."""

    def _each_row(self, expr: Expr, at: Floats) -> Quantities:
        rows = self._rows(at)
        rows = replace(rows, offsets=rows.offsets[[0, -1]], weight=None)
        return averaged(
            expr, self._scene.hierarchy, rows, UNIT, self._scene.fit._solution.maximum.x[0]
        )

    @np.errstate(all="ignore")
    def _average(self, expr: Expr, at: Floats) -> Floats:
        each, items = self._each_row(expr, at), np.arange(len(at) * len(self._shares))
        inner = each.values(self._scene.fit._solution.maximum.x[0 * items], items)
        return np.asarray(each.scales.natural(inner).reshape(len(at), -1) @ self._shares)

    def _ends(self, at: Floats) -> Floats:
        """By the delta method."""
        from scipy.special import expit

        request = Request.of(self._scene.fit._solution, self._each_row(self._beyond, at))
        means = np.kron(np.eye(len(at)), self._shares)
        se = np.sqrt(np.diag(means @ request.covariance() @ means.T))
        beyond, within = self.curve(at), self._average(self._within, at)
        reach = critical_root(self._scene.level, 1) * se / (beyond * within)
        return np.asarray(expit(np.log(beyond / within) + SIDES[:, None] * reach).T)
