"""The total response of each level, beside the totals of levels simulated from the fit.

A discrete latent value is read almost straight off its own rows, so fitted values would agree with
the data whatever the model. These totals are a check that can fail.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from likelier.api.views.histogram import bar_count, count_edges
from likelier.api.views.level_curves import grouping_along
from likelier.api.views.scene import Scene
from likelier.api.wording import sentence_case
from likelier.model.simulation import check_simulable, redrawn, unweighted
from likelier.render.plots import overlay
from likelier.render.plots.canvas import Panel
from likelier.render.plots.overlay import Bars

_ROWS_SIMULATED, _MOST_SIMULATIONS = 400_000, 4000
_MOST_BARS = 40
_TAIL = 0.002
"""The share of simulated totals at each end that the axis need not reach."""


def totals_panel(scene: Scene) -> Panel:
    check_simulable(scene.model)
    grouping, rows = grouping_along(scene), unweighted(scene.rows)[0]
    count = int(np.clip(_ROWS_SIMULATED // len(rows), 1, _MOST_SIMULATIONS))
    copies = np.zeros(count, np.intp)
    x = scene.fit._solution.maximum.x[copies]
    made = redrawn(scene.model, copies, x, np.random.default_rng(0)).rows
    seen, simulated = (
        np.bincount(grouping.levels_in(each)[0], each.columns[scene.response.low.name])
        for each in (rows, made)
    )
    ends = np.append(seen, np.quantile(simulated, [_TAIL, 1 - _TAIL], method="nearest"))
    bins = bar_count(len(seen), _MOST_BARS)
    discrete = scene.family.discrete
    edges = count_edges(ends, bins, _MOST_BARS) if discrete else np.histogram_bin_edges(ends, bins)
    heights, expected = (np.histogram(each, edges)[0] for each in (seen, simulated))
    bars = Bars(edges, heights.astype(float), (edges[1:] + edges[:-1]) / 2, expected / count)
    what = f"total of {scene.response.label} for each {grouping.name}"
    labels = replace(
        scene.labels(sentence_case(what), shares=False, population=False),
        y=f"Number of levels of {grouping.name}",
        fitted="Expected, by simulation from the fit",
    )
    caption = f"The {what}, with the mean of {count:,} simulations of new levels from the fit."
    return Panel(partial(overlay.histogram, bars=bars, labels=labels, logged=False), caption)
