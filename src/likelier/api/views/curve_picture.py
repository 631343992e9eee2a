"""A response against a numeric predictor or a defined name, with a fitted curve for each group."""

from dataclasses import replace
from functools import partial

import numpy as np

from likelier.api.views.level_curves import LevelCurves, grouping_along, with_levels
from likelier.api.views.residual_pictures import with_pulls
from likelier.api.views.scene import CURVE_POINTS, LATENT_POINTS, OWN_EFFECTS, Scene
from likelier.api.views.sweep import Sweep, sweep_of
from likelier.arrays import Floats, Ints
from likelier.errors import ModelError
from likelier.render import digits
from likelier.render.plots import overlay
from likelier.render.plots.axis import Axis
from likelier.render.plots.canvas import Panel
from likelier.render.plots.overlay import Series

_BAND_POINTS = 41
_LATENT_BAND_POINTS = 17


def curves_panel(scene: Scene, name: str) -> Panel:
    x = scene.numbers(name)
    if not (placed := np.isfinite(x)).any():
        raise ModelError(f"{name} is not finite in any row, so nothing can be drawn against it.")
    lost = int(np.count_nonzero(~placed))
    remark = f"Not drawn: {digits.counted(lost, 'row')} where {name} is not finite" * bool(lost)
    sweep = sweep_of(scene, name)
    return (
        _row_by_row(scene, name, x, remark)
        if sweep is None
        else _curves(scene, name, sweep, remark)
    )


def _curves(scene: Scene, name: str, sweep: Sweep, lost: str) -> Panel:
    (codes, groups), placed = scene.groups(scene.factors), np.isfinite(sweep.x)
    most = LATENT_POINTS if scene.groupings else CURVE_POINTS
    fewest = _LATENT_BAND_POINTS if scene.groupings and scene.method != "wald" else _BAND_POINTS

    def along(own: Ints, count: int, band: bool) -> Floats:
        at, columns = sweep.through(own, count)
        found = scene.predicted(sweep.rows(own, columns), band)
        return np.column_stack(
            [at, found / (scene.trials[scene.typical(own)] if sweep.shares else 1)]
        )

    points, series, shown = scene.points(sweep.x, sweep.shares), [], scene.largest(codes[placed])
    levels = LevelCurves(scene, grouping_along(scene, sweep.x)) if scene.effects else None
    members = [placed & (codes == k) for k in shown]
    for k, chosen in zip(shown, members, strict=True):
        own, band = np.flatnonzero(chosen), None
        at, curve = along(own, most, band=False).T
        if scene.band and sweep.has_band:
            # Each point of a band costs two searches, so only a curve that turns gets many.
            turns = np.count_nonzero(np.diff(curve[:-1] < curve[1:]))
            band = along(own, min(fewest + 8 * int(turns), most), band=True)[:, [0, 2, 3]]
        label = f"{', '.join(scene.factors)} = {groups[k]}"
        threads = levels.along(sweep, chosen, most) if levels else []
        series.append(Series(label, points[chosen & (points.size > 0)], at, curve, band, threads))
    held = [other for other in scene.numeric if other not in sweep.columns]
    remarks = (
        scene.at_medians(held),
        f"The {len(shown)} largest groups" * (len(groups) > len(shown)),
        f"No band, since {name} is itself estimated" * (scene.band and not sweep.has_band),
        lost,
    )
    labels = scene.labels(name, sweep.shares, remark=". ".join(filter(None, remarks)))
    labels = with_levels(replace(labels, band=labels.band * sweep.has_band), levels)
    caption = scene.caption(f"{scene.response.label} against {name}, with the fitted curve", labels)
    panel = Panel(partial(overlay.curves, series=series, labels=labels, axis=sweep.axis), caption)
    return with_pulls(panel, scene, sweep.x, members)


def _row_by_row(scene: Scene, name: str, x: Floats, lost: str) -> Panel:
    """For a name that does not alone decide the fitted value, or that cannot be set at will."""
    points = scene.points(x)
    drawn = np.isfinite(x) & (points.size > 0)
    fitted = scene.fitted(scene.central)[drawn] / scene.trials[drawn]
    remark = ". ".join(filter(None, (OWN_EFFECTS * bool(scene.effects), lost)))
    labels = scene.labels(name, remark=remark, population=False)
    labels = replace(labels, fitted=f"{labels.fitted} of each row")
    draw = partial(
        overlay.row_by_row,
        points=points[drawn],
        fitted=fitted,
        labels=labels,
        axis=Axis.of(x[drawn]),
    )
    caption = f"{scene.response.label} against {name}, with each row's fitted value."
    return with_pulls(Panel(draw, caption), scene, x)
