"""The fitted values of single levels, to be drawn beside those of the population."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from likelier.api.views.scene import Scene
from likelier.api.views.sweep import Sweep
from likelier.api.views.variables import median_of
from likelier.arrays import Floats, Ints, Mask
from likelier.model.latent import Grouping
from likelier.model.newdata import Needs
from likelier.render.plots.axis import evenly
from likelier.render.plots.overlay import Labels, Thread

MOST_LEVELS = 40


def share_varying(scene: Scene, grouping: Grouping, values: Floats | Ints) -> float:
    """The share of a grouping's levels within which some values differ."""
    level, first = grouping.levels_in(scene.rows)
    return float(np.mean(np.bincount(level, values != values[first][level]) > 0))


def grouping_along(scene: Scene, x: Floats | Ints | None = None) -> Grouping:
    """The finest that can be drawn whole, or else the coarsest. Best if `x` varies in a level."""
    every = sorted(scene.groupings, key=lambda grouping: len(grouping.encoder.cells))
    spanning = [g for g in every if x is not None and share_varying(scene, g, x) > 0.5] or every
    return [spanning[0], *(g for g in spanning if len(g.encoder.cells) <= MOST_LEVELS)][-1]


class LevelCurves:
    """Some levels of one grouping. Latent variables that vary within them are at their medians."""

    def __init__(self, scene: Scene, grouping: Grouping) -> None:
        self._scene, self.grouping, hierarchy = scene, grouping, scene.hierarchy
        self._crossing = [
            g for g in scene.groupings if share_varying(scene, grouping, g.codes(scene.rows))
        ]
        others = [latent for latent in hierarchy.latents if latent.grouping in self._crossing]
        self._centre = replace(hierarchy, latents=others).typical(scene.central)
        self.level, self.first = grouping.levels_in(scene.rows)
        with np.errstate(all="ignore"):
            self.by_row = scene.fitted(self._centre) / scene.trials
        known = np.isfinite(self.by_row)
        totals, counts = (
            np.bincount(self.level[known], each, len(self.first))
            for each in (self.by_row[known], None)
        )
        ranked = np.flatnonzero(counts)
        ranked = ranked[np.argsort(totals[ranked] / counts[ranked], kind="stable")]
        self.shown = ranked[evenly(len(ranked), MOST_LEVELS)]
        """From the lowest mean fitted value to the highest."""

    @property
    def label(self) -> str:
        return f"Fitted for each {self.grouping.name}"

    @property
    def remarks(self) -> list[str]:
        subset = (
            f"{len(self.shown)} of {len(self.first):,} levels of {self.grouping.name} are drawn, "
            "evenly spread from lowest to highest"
        )
        others = [
            f"Each {self.grouping.name} is fitted with the median effect of {g.name}"
            for g in self._crossing
        ]
        return [subset] * (len(self.shown) < len(self.first)) + others

    def _members(self, chosen: Mask) -> list[Ints]:
        """Those of some rows that are in each level shown, if it has any."""
        usable = chosen & np.isfinite(self.by_row)
        members = (np.flatnonzero(usable & (self.level == k)) for k in self.shown)
        return [own for own in members if len(own)]

    def across(self, groups: Ints, chosen: Mask) -> list[Thread]:
        """Each level's fitted value in each group that it is in, among some rows."""
        threads = []
        for own in self._members(chosen):
            at, first = np.unique(groups[own], return_index=True)
            if self._scene.numeric:
                heights = self._heights([own[[k]] for k in first], [own] * len(at), [{}] * len(at))
            else:
                heights = self.by_row[own[first]]
            threads.append(Thread(at.astype(float), heights))
        return threads

    def along(self, sweep: Sweep, chosen: Mask, count: int) -> list[Thread]:
        """A curve for each level's part of some rows, over its own range."""
        if not (cells := self._members(chosen)):
            return []
        places, columns = zip(*(sweep.through(own, count) for own in cells), strict=True)
        heights = self._heights(cells, cells, columns, sweep.shares)
        return list(map(Thread, places, np.split(heights, np.cumsum(list(map(len, places)))[:-1])))

    def _heights(
        self,
        cells: Sequence[Ints],
        members: Sequence[Ints],
        columns: Sequence[Mapping[str, Floats]],
        shares: bool = True,
    ) -> Floats:
        """For rows like each cell's with some `columns`, and others at the medians of `members`."""
        scene = self._scene
        counts = [max(map(len, each.values()), default=1) for each in columns]
        like = np.repeat([scene.typical(own) for own in cells], counts)
        frame = scene.copies(Needs.of(scene.model, [self._centre]).columns, like)
        for other in (n for n in scene.numeric if n in frame and n not in scene.trial_columns):
            values = scene.table.numbers(other)
            medians = [median_of(scene.model, other, values[own]) for own in members]
            frame[other] = np.repeat(medians, counts)
        for name in columns[0]:
            frame[name] = np.concatenate([each[name] for each in columns])
        return scene.in_new_rows(self._centre, frame) / (scene.trials[like] if shares else 1)


def with_levels(labels: Labels, levels: LevelCurves | None) -> Labels:
    if levels is None:
        return labels
    remark = ". ".join(filter(None, (labels.remark, *levels.remarks)))
    return replace(labels, threads=levels.label, remark=remark)
