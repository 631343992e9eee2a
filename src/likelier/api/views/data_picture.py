"""Choose and prepare the picture that best shows a response beside its fit."""

from dataclasses import replace
from functools import partial

import numpy as np

from likelier.api.views.category_picture import category_panel
from likelier.api.views.curve_picture import curves_panel
from likelier.api.views.factorial_picture import factorial_panel, roles_of
from likelier.api.views.histogram import distribution_panel
from likelier.api.views.level_curves import LevelCurves, grouping_along, share_varying, with_levels
from likelier.api.views.level_totals import totals_panel
from likelier.api.views.residual_pictures import with_pulls
from likelier.api.views.scene import MOST_CURVES, OWN_EFFECTS, Scene
from likelier.api.views.survival_picture import needs_survival_curves, survival_panel
from likelier.errors import ModelError, listing
from likelier.families.categories import Categories
from likelier.render.plots import overlay
from likelier.render.plots.axis import Axis
from likelier.render.plots.canvas import Panel
from likelier.render.plots.overlay import Points, Series


def data_panel(scene: Scene, against: str | None) -> Panel:
    panel = _suitable(scene, against)
    if scene.pulls and panel.strip is None:
        raise ModelError(
            "Pulls go under a fitted curve or a histogram of the response, and this picture is "
            "neither. Use kind='residuals'."
        )
    return panel


def _suitable(scene: Scene, against: str | None) -> Panel:
    if isinstance(scene.family, Categories):
        return category_panel(scene, scene.family, against)
    if needs_survival_curves(scene):
        return survival_panel(scene, against)
    if against is not None:
        return (factorial_panel if against in scene.factors else curves_panel)(scene, against)
    n_groups = len(scene.groups(scene.factors)[1])
    if len(scene.numeric) == 1 and n_groups <= MOST_CURVES:
        return curves_panel(scene, scene.numeric[0])
    if any(latent.discrete for latent in scene.hierarchy.latents):
        return totals_panel(scene)
    if len(within := _within_levels(scene)) == 1 and n_groups <= MOST_CURVES:
        return curves_panel(scene, within[0])
    if scene.numeric or (scene.factors and roles_of(scene) is None):
        return _agreement(scene)
    if scene.factors:
        return factorial_panel(scene)
    if scene.groupings:
        return _ranked_levels(scene)
    if scene.errors:
        return _by_row(scene)
    return _by_trials(scene) if np.ptp(scene.trials) else distribution_panel(scene)


def _within_levels(scene: Scene) -> list[str]:
    """The numeric predictors along which a level can have a curve of its own."""
    return [
        name
        for name in scene.numeric
        if any(share_varying(scene, g, scene.table.numbers(name)) for g in scene.groupings)
    ]


def _ranked_levels(scene: Scene) -> Panel:
    levels = LevelCurves(scene, grouping := grouping_along(scene))
    place = np.full(len(levels.first), np.nan)
    place[levels.shown] = np.arange(len(levels.shown))
    points = scene.points(place[levels.level])
    drawn = np.isfinite(points.x) & (points.size > 0)
    (series,) = _level_line(scene, points[drawn], scene.typical(np.flatnonzero(drawn)), margin=0.6)
    x = f"{grouping.name}, in order of fitted value"
    labels = with_levels(scene.labels(x, band="interval"), levels)
    own = levels.across(np.zeros(len(drawn), np.intp), np.ones(len(drawn), bool))
    names = grouping.encoder.labels(":")
    draw = partial(
        overlay.ranked_levels,
        names=[names[code] for code in grouping.codes(scene.rows)[levels.first[levels.shown]]],
        series=series,
        own=np.concatenate([each.y for each in own]),
        labels=labels,
    )
    opening = f"{scene.response.label} by {grouping.name}, with each level's fitted value"
    return Panel(draw, scene.caption(opening, labels), (6.5, 5.0))


def _by_row(scene: Scene) -> Panel:
    """Measurements of one thing, each with its own error."""
    points = scene.points(scene.table.row_numbers.astype(float))
    series = _level_line(scene, points, 0)
    draw = partial(overlay.curves, series=series, labels=scene.labels("Row", band="interval"))
    caption = f"Each value of {scene.response.label} with its error, and the fit."
    return with_pulls(Panel(draw, caption), scene, points.x)


def _level_line(scene: Scene, points: Points, like: int, margin: float = 0) -> list[Series]:
    centre, *ends = scene.predicted(scene.new_rows([like]), scene.band)[0] / scene.trials[like]
    at = np.array([points.x.min() - margin, points.x.max() + margin])
    band = np.c_[at, np.tile(ends, (2, 1))] if ends else None
    return [Series("", points, at, np.full(2, centre), band)]


def _by_trials(scene: Scene) -> Panel:
    """Proportions from few trials should scatter more than those from many."""
    tried, points = scene.trials > 0, scene.points(scene.trials)
    points = replace(points, size=scene.rows.weights)[tried]
    series = _level_line(scene, points, scene.typical(np.flatnonzero(tried)))
    labels = scene.labels(f"Number of trials ({listing(scene.trial_columns)})", band="interval")
    caption = "The proportion in each row against its number of trials, with the fitted proportion."
    axis = Axis(logged=bool(30 * points.x.min() < points.x.max()))
    panel = Panel(partial(overlay.curves, series=series, labels=labels, axis=axis), caption)
    return with_pulls(panel, scene, scene.trials)


def _agreement(scene: Scene) -> Panel:
    with np.errstate(all="ignore"):
        points = scene.points(scene.fitted(scene.central) / scene.trials)
    labels = scene.labels("", remark=OWN_EFFECTS * bool(scene.effects), population=False)
    draw = partial(
        overlay.agreement, points=points[points.size > 0], labels=replace(labels, x=labels.fitted)
    )
    caption = f"Each observed value of {scene.response.label} against its fitted value."
    caption += f" {OWN_EFFECTS}." * bool(scene.effects)
    return with_pulls(Panel(draw, caption), scene, points.x)
