"""Where the next node of a profile may go: how far outward, and where within a bracket."""

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.optimize.asymptotes import MOST_GROWTH
from likelier.optimize.nodes import Nodes, Paths, Views
from likelier.optimize.tolerances import EPSILON, HORIZON, REMOTE

_BESIDE_LANDMARK, BESIDE_ZERO = 1e-7, 1e-12
"""In units of the axis: how near a landmark the profile is tried, and how near 0 or an edge."""
_FIRST_STRIDE, _UNIMODAL_STRIDE = 0.7, 3.0
_GROWTH_IN_A_STEP, _FASTER = float(np.log(MOST_GROWTH / 1.5)), 2.0
"""Of the logarithm of remoteness. And the drift of a coordinate that outruns the quantity."""
SHORT_SPAN = 0.03
"""In strides: a profile is smooth over this, if one node was reached from the other."""
_SPLIT = 0.47
"""Where a bracket is cut. The very middle is too often a value of the data."""
_WIDE_RATIO = 8.0
"""A bracket whose ends differ this many times in their distance from a landmark is cut in logs."""


def stride(position: Floats) -> Floats:
    """The longest step on an axis. Far out, one stride covers many powers of ten."""
    return _FIRST_STRIDE + position**2 / 8


class Spacing:
    def __init__(self, paths: Paths, nodes: Nodes, landmarks: Floats, unimodal: bool) -> None:
        self._paths, self._nodes = paths, nodes
        self._landmarks, self._unimodal = landmarks, unimodal
        self.axis = paths.axis[nodes.path]
        self.position, self.rate = self.axis.position(nodes.at), self.axis.rate(nodes.at)

    def beside(self, mark: Floats, path: Ints, exact: Mask | bool) -> Floats:
        share = np.where(exact, BESIDE_ZERO, _BESIDE_LANDMARK)
        return np.asarray(share * self._paths.unit[path] + 16 * EPSILON * np.abs(mark))

    def _marks(self, views: Views) -> Floats:
        """Each view's landmarks, in the order in which it meets them."""
        marks = views.side[:, None] * self._landmarks[views.path]
        return np.sort(np.where(np.isfinite(marks), marks, np.inf), axis=1)

    def farthest(self, views: Views) -> Floats:
        """Where the longest step from each node would end."""
        position = views.side * self.position[views.node]
        # A stride towards the origin ends where a stride back would begin.
        inward = 4 * (1 - np.sqrt(1 - (position + _FIRST_STRIDE) / 2))
        outward = position + stride(np.maximum(position, 0))
        end = np.where(position < -_FIRST_STRIDE, inward, outward)
        if self._unimodal:
            end = np.maximum(position + _UNIMODAL_STRIDE, _UNIMODAL_STRIDE * np.abs(position))
        by_factor = np.maximum(position, 1) + _GROWTH_IN_A_STEP
        end = np.where(self._paths.logged[views.path], np.minimum(end, by_factor), end)
        # Nor may a coordinate that runs faster than the quantity multiply its e-folds by more.
        remoteness, drift = self._nodes.remoteness[views.node], self._nodes.drift[views.node]
        pace = np.maximum(_GROWTH_IN_A_STEP * remoteness / drift, _FIRST_STRIDE)
        pace[~((remoteness > REMOTE) & (drift > _FASTER))] = np.inf
        end = np.minimum(end, position + np.minimum(self._nodes.stride[views.node], pace))
        return views.side * self.axis[views.node].value(views.side * np.minimum(end, 2 * HORIZON))

    def midway(self, views: Views) -> Floats:
        """Between two inside nodes, with as many landmarks on either side."""
        near, far = self.position[views.node], self.position[views.next]
        split = views.side * self.axis[views.node].value(near + _SPLIT * (far - near))
        if self._landmarks.shape[1] > 1:
            marks = self._marks(views)
            first = np.count_nonzero(marks <= views.here[:, None], axis=1)
            count = np.count_nonzero(marks < views.there[:, None], axis=1) - first
            middle = np.clip(first + count // 2, 1, marks.shape[1] - 1)[:, None] - [1, 0]
            split = np.where(count > 1, np.take_along_axis(marks, middle, 1).mean(axis=1), split)
        return split

    def nearest_mark(self, views: Views) -> tuple[Floats, Floats]:
        """The 0, edge or landmark that matters most to each bracket, and how near it to go."""
        exact = [np.where(self._paths.logged[views.path], np.inf, 0.0), views.edge]
        marks = np.column_stack([*exact, self._marks(views)])
        middle = views.here + (views.there - views.here) / 2
        nearest = np.abs(marks - middle[:, None]).argmin(axis=1)
        mark = marks[np.arange(len(marks)), nearest]
        mark[np.isinf(mark)] = np.nan
        return mark, self.beside(mark, views.path, nearest < len(exact))

    def split(self, views: Views, mark: Floats, beside: Floats) -> Floats:
        """Where to cut a bracket: beside a landmark in it, in logs near one, or in the middle."""
        here, there = views.here, views.there
        near, far = self.position[views.node], self.position[views.next]
        share = _SPLIT ** np.maximum(
            self._nodes.setbacks[views.next] * views.linked(self._nodes), 1
        )
        on_axis = views.side * self.axis[views.node].value(near + share * (far - near))
        to = np.where(np.abs(far - near) < SHORT_SPAN, here + share * (there - here), on_axis)
        ratio = (mark - there) / (mark - here)
        wide = (ratio > 0) & (np.abs(np.log(ratio)) > np.log(_WIDE_RATIO))
        to = np.where(wide, mark - (mark - here) * ratio**share, to)
        for probe in (mark + beside, mark - beside):
            to = np.where((probe > here + beside / 2) & (probe < there - beside / 2), probe, to)
        return to
