"""Choose and prepare the picture that best shows a response beside its fit."""

from dataclasses import replace
from functools import partial

import numpy as np

from likelier.api.views.histogram import distribution_panel
from likelier.api.views.level_curves import LevelCurves, grouping_along, share_varying
from likelier.api.views.level_totals import totals_panel
from likelier.api.views.scene import CURVE_POINTS, LATENT_POINTS, MOST_CURVES, Scene
from likelier.api.views.survival_picture import needs_survival_curves, survival_panel
from likelier.arrays import Floats, Ints, Mask
from likelier.errors import listing
from likelier.render.plots import overlay
from likelier.render.plots.axis import Axis
from likelier.render.plots.canvas import Panel
from likelier.render.plots.overlay import Labels, Points, Series

_MOST_LEVELS = 40
_BAND_POINTS = 41
_LATENT_BAND_POINTS = 17


def data_panel(scene: Scene, against: str | None) -> Panel:
    if needs_survival_curves(scene):
        return survival_panel(scene, against)
    if against is not None:
        return _curves(scene, against)
    n_groups = len(scene.groups(scene.factors)[1])
    if len(scene.numeric) == 1 and n_groups <= MOST_CURVES:
        return _curves(scene, scene.numeric[0])
    if any(latent.discrete for latent in scene.hierarchy.latents):
        return totals_panel(scene)
    if len(within := _within_levels(scene)) == 1 and n_groups <= MOST_CURVES:
        return _curves(scene, within[0])
    if scene.numeric or n_groups > _MOST_LEVELS:
        return _agreement(scene)
    if scene.factors:
        return _levels(scene)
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


def _curves(scene: Scene, name: str) -> Panel:
    x, (codes, groups) = scene.table.numbers(name), scene.groups(scene.factors)
    shares, axis = name not in scene.trial_columns, Axis.of(x)
    most = LATENT_POINTS if scene.groupings else CURVE_POINTS
    fewest = _LATENT_BAND_POINTS if scene.groupings and scene.method != "wald" else _BAND_POINTS

    def spaced(own: Mask | Ints, count: int = most) -> Floats:
        at = axis.spaced(x[own].min(), x[own].max(), count)
        return at if shares else np.unique(np.round(at))

    def along(own: Mask, count: int, band: bool) -> Floats:
        like, at = scene.typical(np.flatnonzero(own)), spaced(own, count)
        found = scene.predicted(scene.new_rows([like] * len(at)).assign(**{name: at}), band)
        return np.column_stack([at, found / (scene.trials[like] if shares else 1)])

    points, series = scene.points(x, shares), []
    shown = np.sort(np.argsort(-np.bincount(codes), kind="stable")[:MOST_CURVES])
    levels = LevelCurves(scene, grouping_along(scene, x)) if scene.effects else None
    for k in shown.tolist():
        own = codes == k
        at, curve = along(own, most, band=False).T
        # Each point of a band costs two searches, so only a curve that turns gets many.
        turns = np.count_nonzero(np.diff(curve[:-1] < curve[1:]))
        band = along(own, min(fewest + 8 * int(turns), most), band=True)[:, [0, 2, 3]]
        label = f"{', '.join(scene.factors)} = {groups[k]}"
        threads = levels.along(name, own, spaced, shares) if levels else []
        series.append(Series(label, points[own & (points.size > 0)], at, curve, band, threads))
    held = [other for other in scene.numeric if other != name]
    each = " (each level at its own)" if levels else ""
    remarks = [f"At the median of {listing(held, 4)}{each}"] if held else []
    remarks += [f"The {len(shown)} largest groups"] if len(groups) > len(shown) else []
    labels = _with_levels(scene.labels(name, shares, remark=". ".join(remarks)), levels)
    caption = scene.caption(f"{scene.response.label} against {name}, with the fitted curve", labels)
    return Panel(partial(overlay.curves, series=series, labels=labels, axis=axis), caption)


def _with_levels(labels: Labels, levels: LevelCurves | None) -> Labels:
    if levels is None:
        return labels
    remark = ". ".join(filter(None, (labels.remark, *levels.remarks)))
    return replace(labels, threads=levels.label, remark=remark)


def _ranked_levels(scene: Scene) -> Panel:
    levels = LevelCurves(scene, grouping := grouping_along(scene))
    place = np.full(len(levels.first), np.nan)
    place[levels.shown] = np.arange(len(levels.shown))
    points = scene.points(place[levels.level])
    drawn = np.isfinite(points.x) & (points.size > 0)
    (series,) = _level_line(scene, points[drawn], scene.typical(np.flatnonzero(drawn)), margin=0.6)
    x = f"{grouping.name}, in order of fitted value"
    labels = _with_levels(scene.labels(x, band="interval"), levels)
    names = grouping.encoder.labels(":")
    draw = partial(
        overlay.ranked_levels,
        names=[names[code] for code in grouping.codes(scene.rows)[levels.first[levels.shown]]],
        series=series,
        own=np.concatenate([each.y for each in levels.across(np.zeros(len(drawn), np.intp))]),
        labels=labels,
    )
    opening = f"{scene.response.label} by {grouping.name}, with each level's fitted value"
    return Panel(draw, scene.caption(opening, labels), (6.5, 5.0))


def _by_row(scene: Scene) -> Panel:
    """Measurements of one thing, each with its own error."""
    points = scene.points(scene.table.row_numbers.astype(float))
    series = _level_line(scene, points, 0)
    draw = partial(overlay.curves, series=series, labels=scene.labels("Row", band="interval"))
    return Panel(draw, f"Each value of {scene.response.label} with its error, and the fit.")


def _level_line(scene: Scene, points: Points, like: int, margin: float = 0) -> list[Series]:
    centre, *ends = scene.predicted(scene.new_rows([like]), band=True)[0] / scene.trials[like]
    at = np.array([points.x.min() - margin, points.x.max() + margin])
    return [Series("", points, at, np.full(2, centre), np.c_[at, np.tile(ends, (2, 1))])]


def _by_trials(scene: Scene) -> Panel:
    """Proportions from few trials should scatter more than those from many."""
    tried, points = scene.trials > 0, scene.points(scene.trials)
    points = replace(points, size=scene.rows.weights)[tried]
    series = _level_line(scene, points, scene.typical(np.flatnonzero(tried)))
    labels = scene.labels(f"Number of trials ({listing(scene.trial_columns)})", band="interval")
    caption = "The proportion in each row against its number of trials, with the fitted proportion."
    axis = Axis(logged=bool(30 * points.x.min() < points.x.max()))
    return Panel(partial(overlay.curves, series=series, labels=labels, axis=axis), caption)


def _levels(scene: Scene) -> Panel:
    codes, names = scene.groups(scene.factors)
    like = [scene.typical(np.flatnonzero(codes == k)) for k in range(len(names))]
    with np.errstate(all="ignore"):
        found = scene.predicted(scene.new_rows(like), band=True) / scene.trials[like, None]
    points = scene.points(codes.astype(float))
    levels = LevelCurves(scene, grouping_along(scene, codes)) if scene.effects else None
    labels = _with_levels(scene.labels(", ".join(scene.factors), band="interval"), levels)
    draw = partial(
        overlay.levels,
        names=names,
        points=points[points.size > 0],
        fitted=found,
        labels=labels,
        threads=levels.across(codes) if levels else (),
    )
    opening = f"{scene.response.label} by {listing(scene.factors)}, with the fit"
    return Panel(draw, scene.caption(opening, labels))


def _agreement(scene: Scene) -> Panel:
    with np.errstate(all="ignore"):
        points = scene.points(scene.fitted(scene.central) / scene.trials)
    remark = "Fitted values use each level's own effects, which come from these same data"
    labels = scene.labels("", remark=remark * bool(scene.effects), population=False)
    draw = partial(
        overlay.agreement, points=points[points.size > 0], labels=replace(labels, x=labels.fitted)
    )
    caption = f"Each observed value of {scene.response.label} against its fitted value."
    return Panel(draw, f"{caption} {remark}." if scene.effects else caption)
