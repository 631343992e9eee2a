"""What the maximiser needs to know about a likelihood, whether a model or a Python function."""

from abc import ABC, abstractmethod

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.model.coordinates import Coordinates
from likelier.solve.newton import Space

ONLY_GROUP = np.zeros(1, np.intp)


class Problem(ABC):
    """A log-likelihood for each of several groups, all in the same coordinates."""

    coordinates: Coordinates
    single_peak = False
    """Whether it is known to have one peak, so that one start is enough."""
    rugged = False
    """Whether it is of a kind that always needs the thorough search."""
    branching = False
    """Whether a profile may have several branches, even where there is one peak."""
    bounded = False
    """Whether it is a probability, which cannot grow without limit."""
    has_kinks = False
    has_walls = False
    thresholds: Ints = np.zeros(0, np.intp)
    """The coordinates in which it may jump."""

    @abstractmethod
    def evaluate(
        self, x: Floats, groups: Ints, order: int = 2, blur: float = 0.0
    ) -> tuple[Floats, Floats, Floats]:
        """Value, gradient and Hessian. A `blur` above 0 rounds off kinks and walls."""

    @abstractmethod
    def space(self, groups: Ints) -> Space: ...

    @abstractmethod
    def centre(self, groups: Ints) -> Floats:
        """A moderate point for each group, far from any limit."""

    @abstractmethod
    def starts(self, groups: Ints, thorough: bool) -> Floats:
        """Points to climb from: groups by starts by coordinates. Unused places hold NaN."""

    @abstractmethod
    def fingerprint(self, x: Floats, group: int) -> Floats:
        """Numbers that two points share only if they give the same fitted distribution."""

    def values(self, x: Floats, groups: Ints, blur: float = 0.0) -> Floats:
        value = self.evaluate(x, groups, 0, blur)[0]
        return np.where(np.isnan(value), -np.inf, value)

    def scouts(self, groups: Ints, peaks: Floats) -> tuple[Floats, Mask]:
        """Far-flung points, shaped like starts, and which coordinates of each are to stay put."""
        points = self.starts(groups, True)
        return points, np.zeros(points.shape[1:], bool)

    def collapsed(self, x: Floats, groups: Ints) -> Mask:
        """Whether each peak, though finite, comes of a narrow bump that sits on a few rows."""
        return np.zeros(len(groups), bool)

    def too_high(self, value: Floats, groups: Ints) -> Mask:
        """Whether a value can only come from fitting the rounding error of the data."""
        return np.zeros(len(groups), bool)

    def log_slacks(self, x: Floats, groups: Ints) -> Floats:
        """The summed log distance to the walls of the support, and to all other walls."""
        return np.zeros((2, len(groups)))

    def snapped(self, x: Floats, groups: Ints) -> Floats:
        """The points, with coordinates that all but equal a data value set to it."""
        return x

    def canonical(self, x: Floats, groups: Ints) -> Floats:
        """Of the points that give the same distribution, the one that convention prefers."""
        return x
