"""Pictures of residuals: against a variable, under a fitted curve, and as a Q-Q plot."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from likelier.algebra import Expr
from likelier.api.checking import residuals_in
from likelier.api.views.scene import OWN_EFFECTS, Scene
from likelier.api.views.variables import as_factor
from likelier.arrays import Floats, Mask
from likelier.errors import DataError, ModelError
from likelier.families.categories import Categorical
from likelier.inference.reference import critical_root
from likelier.model.simulation import repeated, unweighted
from likelier.render import digits
from likelier.render.plots import diagnostics
from likelier.render.plots.axis import Axis, equal_bins
from likelier.render.plots.canvas import Panel
from likelier.render.plots.overlay import MOST_NAMES, Points

_MOST_COPIES = 200_000
"""Of weighted rows, in all. Past it, each copy stands for several observations."""
_MOST_BINS, _FEWEST_IN_A_BIN, _FEWEST_AT_A_VALUE = 20, 8, 3
_NAMES = {"quantile": "Quantile residual", "pearson": "Pearson residual", "response": "Residual"}
_SPREAD = "Counts and censored values are spread at random within their range"
_DRAWN = "The latent variables are drawn at random, given the data"


class Residuals:
    """Those of one response. Where they are random, each observation in a row has its own."""

    def __init__(self, scene: Scene, kind: str, copied: bool = False) -> None:
        """With `copied`, every observation has its own, and so all have a weight of 1."""
        self._scene, rng, rows = scene, np.random.default_rng(0), scene.rows
        family, censored = scene.family, bool((scene.low != scene.high).any())
        spread = kind == "quantile" and (family.discrete or family.atom_at_zero or censored)
        thinning = min(1, max(_MOST_COPIES, len(rows)) / rows.weights.sum())
        copies = np.ceil(rows.weights * thinning).astype(np.intp) if spread else 1
        shown, self.row = unweighted(rows) if copied else repeated(rows, copies)
        self.weights = (rows.weights / np.bincount(self.row))[self.row]
        self._drawn = kind == "quantile" and scene.model.has_latent
        self.values, self._rows = residuals_in(shown, scene.response, scene.fit._levels, kind, rng)
        own_effects = bool(scene.groupings) and not self._drawn
        said = _SPREAD * spread, _DRAWN * self._drawn, OWN_EFFECTS * own_effects
        self.remarks = list(filter(None, said))

    def fitted(self, expr: Expr) -> Floats:
        """With the latent values that the residuals have. Any others would show a false trend."""
        if self._drawn:
            return self._rows.values([expr], self._scene.fit._levels.x[None])[0]
        return self._scene.fitted(expr, self._rows)


def _checked(scene: Scene) -> Residuals:
    if isinstance(scene.family, Categorical) and scene.residuals != "quantile":
        raise ModelError(
            f"For categories with no order, {scene.residuals} residuals have no sign, so they can "
            "show no trend. Use quantile residuals."
        )
    found = Residuals(scene, scene.residuals)
    if not np.isfinite(found.values).any():
        raise ModelError(
            f"No row has a {scene.residuals} residual, which needs an exact value and a "
            "distribution with moments. Use quantile residuals."
        )
    return found


def qq_panel(scene: Scene) -> Panel:
    found, level = Residuals(scene, "quantile", copied=True), scene.level if scene.shaded else None
    title = f"Q-Q plot of {scene.response.label}"
    draw = partial(diagnostics.quantiles, residuals=found.values, title=title, level=level)
    where = "in the band" if level else "near the line"
    opening = f"Quantile residuals. If the model is right, most points lie {where}"
    return Panel(draw, ". ".join([opening, *found.remarks]) + ".")


def with_pulls(panel: Panel, scene: Scene, x: Floats, groups: Sequence[Mask] = ()) -> Panel:
    """With a strip of residuals, if that was asked for or the errors are known."""
    if not (bool(scene.errors) if scene.pulls is None else scene.pulls):
        return panel
    found, standardised = _checked(scene), scene.residuals != "response"
    points = Points(x[found.row], found.values, found.weights)
    drawn = np.isfinite(points.x) & np.isfinite(points.y) & (scene.trials[found.row] > 0)
    parts = [points[drawn & own[found.row]] for own in groups] or [points[drawn]]
    name = "Pull" if scene.errors and standardised else _NAMES[scene.residuals]
    strip = partial(diagnostics.strip, groups=parts, label=name, standardised=standardised)
    return panel.over(strip, f"Below: {_NAMES[scene.residuals].lower()}s.")


def residuals_panel(scene: Scene, against: str | None) -> Panel:
    found, standardised = _checked(scene), scene.residuals != "response"
    x, name, levels = _horizontal(scene, found, against)
    tried = scene.trials[found.row] > 0
    if not (drawn := tried & np.isfinite(x) & np.isfinite(found.values)).any():
        raise ModelError(f"No row that has a residual has a value of {name}.")
    points = Points(x, found.values, found.weights)[drawn]
    axis = Axis() if levels else Axis.of(points.x)
    bins = _bins(points)
    if 0 < len(levels) <= MOST_NAMES:
        bins = points.x if points.size.sum() >= 2 * len(levels) else None
    means = points.means_in(bins, axis) if bins is not None else points[np.zeros(0, np.intp)]
    if scene.shaded and bins is not None:
        # The error is the one that the model implies, so it is not itself noisy in a small bin.
        variance = np.ones(len(x)) if standardised else found.fitted(scene.family.variance())
        each = replace(points, y=variance[drawn]).means_in(bins).y
        if np.isfinite(each).all():
            means = replace(means, error=critical_root(scene.level, 1) * np.sqrt(each / means.size))
    remarks = list(found.remarks)
    for absent, what in ((~np.isfinite(found.values), "finite residual"), (~np.isfinite(x), name)):
        if count := len(np.unique(found.row[tried & absent])):
            remarks.append(f"Not drawn: {digits.counted(count, 'row')} with no {what}")
    if len(levels) > MOST_NAMES:
        name, levels = f"{name} ({len(levels):,} levels, in order)", []
    labels = replace(
        scene.labels(name, remark=". ".join(remarks)),
        y=f"{_NAMES[scene.residuals]} of {scene.response.label}",
        data="Residuals",
        fitted="Means" if levels else "Local means",
        band=f"{digits.percent(scene.level)} intervals" * (means.error is not None),
    )
    draw = partial(
        diagnostics.against,
        points=points,
        means=means,
        along=levels or axis,
        labels=labels,
        standardised=standardised,
    )
    subject = against or f"the {name.lower()}"
    caption = f"Residuals against {subject}. If the model is right, they show no trend."
    return Panel(draw, caption)


def _horizontal(
    scene: Scene, found: Residuals, against: str | None
) -> tuple[Floats, str, list[str]]:
    """Each residual's place, the name of the axis, and its levels if it has labels."""
    if against is None:
        centre, name = scene.central, scene.labels("", population=False).fitted
        if isinstance(family := scene.family, Categorical):
            centre = family.probability(family.values[0])
            name = f"Fitted probability of {family.scale.levels[0]}"
        with np.errstate(all="ignore"):
            fitted = found.fitted(centre) / scene.trials[found.row]
        known = fitted[np.isfinite(fitted)]
        if len(known) and not np.allclose(known, known[0], rtol=1e-12, atol=0):
            return fitted, name, []
        return scene.table.row_numbers[found.row].astype(float), "Row", []
    if (column := as_factor(scene.table, against)) is None:
        if (expr := scene.definition(against)) is not None:
            return found.fitted(expr), against, []
        if not _is_labels(scene, column := against):
            return scene.table.numbers(against)[found.row], against, []
    labels = scene.table.labels(column)
    codes = labels.codes[found.row]
    return np.where(codes < 0, np.nan, codes), column, list(labels.levels)


def _is_labels(scene: Scene, column: str) -> bool:
    if column in (*scene.model.layout.specification.label_columns, *scene.factors):
        return True
    try:
        return not scene.table.is_numeric(column)
    except DataError:  # Dates, say. As labels they appear on the axis just as they were typed.
        return True


def _bins(points: Points) -> Floats | None:
    """One for each value of x if it has few, and otherwise of equal counts. None if too few."""
    count, values = points.size.sum(), len(np.unique(points.x))
    if values <= min(_MOST_BINS, count / _FEWEST_AT_A_VALUE):
        return points.x
    if (bins := int(min(_MOST_BINS, count / _FEWEST_IN_A_BIN, np.sqrt(count) / 1.5))) < 2:
        return None
    return equal_bins(points.x, points.size, bins).astype(float)
