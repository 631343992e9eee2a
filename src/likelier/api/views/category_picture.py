"""A response of categories: the share of each in the data, beside its fitted probability.

Where the horizontal axis does not alone decide the probabilities, they are averaged over the same
rows as the shares are. So the two agree, up to chance, whenever the model is right.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from likelier.algebra import constant
from likelier.api.views.scene import AT, OWN_EFFECTS, Scene
from likelier.arrays import Floats
from likelier.errors import ModelError, listing
from likelier.families.categories import Categories, Ordinal
from likelier.frames import pd
from likelier.render.plots import category_shares
from likelier.render.plots.axis import Axis, equal_bins
from likelier.render.plots.canvas import Panel
from likelier.render.plots.overlay import MOST_NAMES, Labels, Points, Series

_CURVE_POINTS, _BAND_POINTS = 200, 21
_MOST_BINS, _ROWS_FOR_EACH_CATEGORY = 12, 6
_MOST_BARS = 60


def category_panel(scene: Scene, family: Categories, against: str | None) -> Panel:
    numeric, factors = scene.numeric, scene.factors
    if against is not None:
        if against in factors:
            return _by_levels(scene, family, [against])
        return _against(scene, family, against)
    cells = len(scene.groups(factors)[1])
    if factors and not numeric and cells * len(family.values) <= _MOST_BARS:
        return _by_levels(scene, family, factors)
    if len(numeric) == 1 and not factors:
        return _against(scene, family, numeric[0])
    if isinstance(family, Ordinal) and (numeric or factors or scene.groupings):
        cuts = [scene.fitted(cut) for cut in family.elements]
        if not any(map(np.ptp, cuts)) and np.ptp(scene.fitted(family["loc"])):
            return _against_location(scene, family, [float(cut[0]) for cut in cuts])
    if numeric:
        return _against(scene, family, numeric[0])
    return _by_levels(scene, family, factors[:1]) if factors else _overall(scene, family)


def _labels(scene: Scene, x: str, *remarks: str, band: str = "band") -> Labels:
    labels = scene.labels(x, band=band, remark=". ".join(filter(None, remarks)))
    return replace(labels, y=f"Share of each {scene.response.label}", fitted="Fitted probability")


def _bins(scene: Scene, family: Categories, x: Floats) -> Floats:
    """One for each value of x if it has few, and otherwise of equal counts."""
    weights = scene.rows.weights
    count = int(
        np.clip(weights.sum() / (_ROWS_FOR_EACH_CATEGORY * len(family.values)), 3, _MOST_BINS)
    )
    if len(np.unique(x)) <= max(count, _MOST_BINS // 2):
        return x
    return equal_bins(x, weights, count).astype(float)


def _series(scene: Scene, family: Categories, x: Floats, bins: Floats, axis: Axis) -> list[Series]:
    """With the mean fitted probability of each bin as the curve."""
    found = []
    for level, value in zip(family.scale.levels, family.values, strict=True):
        seen, fitted = (
            Points(x, y, scene.rows.weights).means_in(bins, axis)
            for y in (1.0 * (scene.low == value), scene.fitted(family.probability(value)))
        )
        found.append(Series(level, seen, fitted.x, fitted.y))
    return found


def _predicted(scene: Scene, family: Categories, new: "pd.DataFrame | None", band: bool) -> Floats:
    """For each category and new row: its probability, and then the ends of any band."""
    found = scene.fit.predict(
        new,
        interval="confidence" if band else None,
        level=scene.level,
        method=scene.method,
        response=scene.response.label,
    )
    numbers = found[["estimate", "lower", "upper"][: 3 if band else 1]].to_numpy(float)
    return numbers.reshape(-1, len(family.values), numbers.shape[1]).swapaxes(0, 1)


def _against(scene: Scene, family: Categories, name: str) -> Panel:
    if not np.isfinite(x := scene.numbers(name)).all():
        raise ModelError(f"{name} is not finite in every row, so nothing can be drawn against it.")
    axis = Axis.of(x)
    series = _series(scene, family, x, _bins(scene, family, x), axis)
    alone = scene.numeric == [name] and not scene.factors and not scene.groupings
    lines = "Lines: the mean fitted probability of the same rows"
    if alone:

        def along(count: int, band: bool) -> tuple[Floats, Floats]:
            at = axis.spaced(x.min(), x.max(), count)
            return at, _predicted(
                scene, family, scene.new_rows([0] * count).assign(**{name: at}), band
            )

        at, curves = along(_CURVE_POINTS, band=False)
        series = [replace(s, x=at, y=own[:, 0]) for s, own in zip(series, curves, strict=True)]
        lines = "Lines: fitted probabilities"
        if scene.band:
            at, bands = along(_BAND_POINTS, band=True)
            series = [
                replace(s, band=np.c_[at, b[:, 1:]]) for s, b in zip(series, bands, strict=True)
            ]
            lines += f", each with its {scene.labels(name).band}"
    labels = _labels(
        scene, name, "Points: shares in the data", lines, OWN_EFFECTS * bool(scene.groupings)
    )
    draw = partial(category_shares.along_axis, series=series, labels=labels, axis=axis)
    return Panel(draw, f"The share of each {scene.response.label} against {name}, with the fit.")


def _against_location(scene: Scene, family: Ordinal, cuts: list[float]) -> Panel:
    x = scene.fitted(family["loc"])
    at = np.linspace(x.min(), x.max(), _CURVE_POINTS)
    arguments = dict(zip(family.arguments, [AT, *map(constant, cuts)], strict=True))
    moving = Ordinal(arguments, (), family.scale)
    binned = _series(scene, family, x, _bins(scene, family, x), Axis())
    series = [
        replace(own, x=at, y=scene.for_any_row(moving.probability(value), at))
        for own, value in zip(binned, family.values, strict=True)
    ]
    said = "Points: shares in the data", "Lines: fitted probabilities"
    labels = _labels(scene, "Fitted location", *said, OWN_EFFECTS * bool(scene.groupings))
    draw = partial(category_shares.along_axis, series=series, labels=labels, axis=Axis())
    caption = f"The share of each {scene.response.label} against the fitted location, with the fit."
    return Panel(draw, caption)


def _by_levels(scene: Scene, family: Categories, factors: list[str]) -> Panel:
    codes, names = scene.groups(factors)
    if len(names) > MOST_NAMES:
        raise ModelError(
            f"{factors[0]} has {len(names):,} levels, which are too many to draw. Choose another "
            "predictor with `against`, or use kind='residuals'."
        )
    series = _series(scene, family, x := codes.astype(float), x, Axis())
    others = len(factors) < len(scene.factors) + len(scene.numeric) + len(scene.groupings)
    marks = "the mean fitted probability of the same rows" if others else "fitted probabilities"
    said = "Bars: shares in the data", f"Black marks: {marks}", OWN_EFFECTS * bool(scene.groupings)
    labels = _labels(scene, ", ".join(factors), *said)
    draw = partial(category_shares.by_level, series=series, labels=labels, names=names)
    caption = f"The share of each {scene.response.label} by {listing(factors)}, with the fit."
    return Panel(draw, caption, (7.0, 4.8))


def _overall(scene: Scene, family: Categories) -> Panel:
    alike = np.zeros(len(scene.rows))
    series = _series(scene, family, alike, alike, Axis())
    fitted = np.array([each.y for each in series])
    if not scene.groupings:
        fitted = _predicted(scene, family, None, scene.band)[:, 0]
    labels = _labels(
        scene, scene.response.label, OWN_EFFECTS * bool(scene.groupings), band="interval"
    )
    draw = partial(
        category_shares.overall,
        names=list(family.scale.levels),
        shares=np.array([each.points.y[0] for each in series]),
        fitted=fitted,
        labels=replace(labels, y="Share"),
    )
    return Panel(draw, f"The share of each {scene.response.label}, with its fitted probability.")
