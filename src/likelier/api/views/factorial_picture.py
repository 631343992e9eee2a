"""A response in each combination of factors: one on the axis, one by colour, others in facets."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from likelier.api.views.level_curves import LevelCurves, grouping_along, with_levels
from likelier.api.views.scene import MOST_CURVES, Scene
from likelier.errors import ModelError, listing
from likelier.records import dataclass
from likelier.render.plots import factorial
from likelier.render.plots.canvas import Panel
from likelier.render.plots.division import grid_shape
from likelier.render.plots.factorial import Cells, Facet
from likelier.render.plots.overlay import MOST_NAMES

_MOST_FACETS = 16
_MOST_ACROSS = 120
"""Cells side by side in one row of facets. More would run together."""


@dataclass(frozen=True)
class Roles:
    along: str
    colour: list[str]
    """One factor, or none."""
    facets: list[str]


def roles_of(scene: Scene, along: str | None = None) -> Roles | None:
    """The factors with most levels take the axis and the colours. None if they cannot be drawn."""
    counts = {name: len(scene.table.labels(name).levels) for name in scene.factors}
    ranked = sorted(scene.factors, key=lambda name: -counts[name])
    along = along or ranked[0]
    colour = [name for name in ranked if name != along and counts[name] <= MOST_CURVES][:1]
    facets = [name for name in scene.factors if name not in (along, *colour)]
    n_facets = len(scene.groups(facets)[1])
    across = math.prod(counts[name] for name in (along, *colour)) * grid_shape(n_facets)[1]
    if counts[along] > MOST_NAMES or n_facets > _MOST_FACETS or across > _MOST_ACROSS:
        return None
    return Roles(along, colour, facets)


def factorial_panel(scene: Scene, along: str | None = None) -> Panel:
    if (roles := roles_of(scene, along)) is None:
        raise ModelError(
            f"There are too many levels of {listing(scene.factors)} to draw. To check the fit in "
            f"each, use kind='residuals' against {along}."
        )
    (x, names), (colour, colours), (facet, facet_names) = (
        scene.groups(each) for each in ([roles.along], roles.colour, roles.facets)
    )
    shape = len(facet_names), len(colours), len(names)
    cell = np.ravel_multi_index((facet, colour, x), shape)
    filled = np.unique(cell)
    like = [scene.typical(np.flatnonzero(cell == k)) for k in filled]
    fitted = np.full((math.prod(shape), 3 if scene.band else 1), np.nan)
    with np.errstate(all="ignore"):
        fitted[filled] = (
            scene.predicted(scene.new_rows(like), scene.band) / scene.trials[like, None]
        )
    points = scene.points(x.astype(float))
    binary = bool(np.isin(points.y[points.size > 0], (0, 1)).all())
    levels = LevelCurves(scene, grouping_along(scene, cell)) if scene.effects else None

    def cells(f: int, c: int) -> Cells:
        own = (facet == f) & (colour == c)
        data = points[own & (points.size > 0)]
        return Cells(
            f"{', '.join(roles.colour)} = {colours[c]}",
            data.means_in(data.x) if binary else data,
            fitted.reshape(*shape, -1)[f, c],
            levels.across(x, own) if levels else (),
        )

    facets = [
        Facet(scene.setting(roles.facets, row), [cells(f, c) for c in range(len(colours))])
        for f, row in enumerate(np.unique(facet, return_index=True)[1])
    ]
    labels = scene.labels(roles.along, band="interval", remark=scene.at_medians(scene.numeric))
    labels = with_levels(replace(labels, data="Mean of the data") if binary else labels, levels)
    first, *others = (
        partial(factorial.facet, facets=facets, k=k, names=names, labels=labels)
        for k in range(len(facets))
    )
    opening = f"{scene.response.label} by {listing(scene.factors)}, with the fit"
    return Panel(first, scene.caption(opening, labels), _size(*shape), others)


def _size(facets: int, colours: int, levels: int) -> tuple[float, float]:
    """In inches: room for the headings and the axes' labels, and for each facet."""
    rows, columns = grid_shape(facets)
    width = max(0.8 + columns * max(0.13 * levels * colours, 2.2), 6.0 if facets == 1 else 7.0)
    return min(width, 12.0), max(1.6 + 2.2 * rows, 4.2)
