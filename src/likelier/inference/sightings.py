"""Points that are known to be high. A confidence set must hold the value of any inside its region.

The region can be bent so that following one profile never reaches a part of it which following
another passes straight through. So every walk in a troubled group tells the others what it met.
"""

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.estimate.search import nearer_a_copy
from likelier.inference.optimum import Optimum


class Sightings:
    def __init__(self, optimum: Optimum) -> None:
        self._optimum = optimum
        self._points = {
            position: np.vstack([landscape.rivals.x, landscape.sightings])
            for position, landscape in optimum.found.landscapes.items()
        }

    def of(self, position: int) -> Floats:
        return self._points.get(position, self._optimum.peak.x[:0])

    def add(self, which: Ints, x: Floats) -> None:
        """Keep the points of explored groups that are labelled as the estimate is."""
        optimum = self._optimum
        for position in self._points.keys() & set(which.tolist()):
            landscape, best = optimum.found.landscapes[position], optimum.peak.x[position]
            if len(landscape.sightings):
                own, groups = x[which == position], optimum.groups[[position]]
                unit = optimum.problem.space(groups).unit[0]
                kept = [not nearer_a_copy(point, best, landscape.copies, unit) for point in own]
                same = optimum.problem.canonical(own, groups.repeat(len(own))) == own
                self._points[position] = np.vstack(
                    [self._points[position], own[kept & same.all(axis=1)]]
                )

    def remember(self) -> None:
        """Leave them with the optimum, for later intervals and tests."""
        for position, points in self._points.items():
            landscape = self._optimum.found.landscapes[position]
            if len(landscape.sightings):
                landscape.sightings = points[len(landscape.rivals) :]
