"""The gradient and Hessian of a function of a vector, by finite differences of fourth order."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from likelier.arrays import Floats
from likelier.optimize.matrices import conjugate, diagonal
from likelier.records import dataclass

_STEP = 0.02
"""In units of the distance over which the function falls by a half."""
_NARROW = 1e-3
"""The curvature along a narrow ridge, as a share of that across it."""
_CENTRAL = (np.array([-2, -1, 1, 2]), np.array([[1, -8, 8, -1], [-1, 16, 16, -1]]) / 12)
_FORWARD = (np.array([1, 2, 3, 4]), np.array([[48, -36, 16, -3], [-104, 114, -56, 11]]) / 12)
"""Offsets, and the weights of the changes there in the first and the second derivative."""


@dataclass(frozen=True)
class Stencil:
    """Differences around `x` that stay inside a box."""

    x: Floats
    low: Floats
    high: Floats

    @property
    def _inward(self) -> Floats:
        return np.where(self.high - self.x < self.x - self.low, -1.0, 1.0)

    def _fits(self, step: Floats) -> bool:
        return bool(((self.x + step >= self.low) & (self.x + step <= self.high)).all())

    def along(self, function: Callable[[Floats], Any], here: Any, step: Floats) -> Any:
        """The first and second derivative per step."""
        offsets, weights = _CENTRAL if self._fits(2 * step) and self._fits(-2 * step) else _FORWARD
        changes = np.array([function(self.x + offset * step) - here for offset in offsets])
        return np.tensordot(weights, changes, 1)

    def steps(self, function: Callable[[Floats], float], here: float, most: Floats) -> Floats:
        """A step in each coordinate that suits its curvature, pointing away from any near bound."""
        found = np.minimum(most, (self.high - self.low) / 10) * self._inward
        for k in np.flatnonzero(found):
            for _ in range(40):
                bend = abs(self.along(function, here, found * (np.arange(len(found)) == k))[1])
                if bend < 9 * _STEP**2 or abs(found[k]) < 1e-14 * abs(self.x[k]):
                    break
                found[k] *= max(_STEP / np.sqrt(bend), 1e-3) if np.isfinite(bend) else 0.1
        # Each step is then exactly the gap between two doubles.
        return np.asarray((self.x + found) - self.x)

    def derivatives(
        self, function: Callable[[Floats], float], here: float, most: Floats
    ) -> tuple[Floats, Floats]:
        steps = self.steps(function, here, most)
        free = np.flatnonzero(steps)
        ways = np.diag(steps)[:, free]
        gradient, hessian = self._in_basis(function, here, ways)
        if len(free) > 1 and np.isfinite(hessian).all():
            # Along a narrow ridge the curvature is a small difference of large ones, so measure
            # it again along the ridge itself.
            basis = conjugate(-hessian[None])
            if basis.definite[0] and (basis.curvatures / -diagonal(hessian[None])).min() < _NARROW:
                turn = _STEP * basis.root[0]
                turn /= np.maximum(
                    np.abs(ways @ turn / np.maximum(most, 1e-300)[:, None]).max(axis=0), 1
                )
                if all(self._fits(side * np.abs(ways @ turn).sum(axis=1)) for side in (2, -2)):
                    slopes, bends = self._in_basis(function, here, ways @ turn)
                    if np.isfinite(bends).all():
                        back = np.linalg.inv(turn)
                        gradient, hessian = slopes @ back, back.T @ bends @ back
        scale = np.zeros_like(ways)
        scale[free, np.arange(len(free))] = 1 / steps[free]
        return scale @ gradient, scale @ hessian @ scale.T

    def _in_basis(
        self, function: Callable[[Floats], float], here: float, ways: Floats
    ) -> tuple[Floats, Floats]:
        size = ways.shape[1]
        gradient, bends = np.reshape(
            [self.along(function, here, way) for way in ways.T], (size, 2)
        ).T
        hessian = np.diag(bends)
        for i, j in itertools.combinations(range(size), 2):
            both = self.along(function, here, (ways[:, i] + ways[:, j]) / 2)[1]
            hessian[i, j] = hessian[j, i] = 2 * both - (bends[i] + bends[j]) / 2
        return gradient, hessian

    def roughness(self, function: Callable[[Floats], float], here: float, lengths: Floats) -> float:
        """The rounding error, from sixth differences over steps too short for a smooth change."""
        if not lengths.any():
            return 0.0
        step = np.minimum(lengths, (self.high - self.low) / 14) * self._inward
        values = [here, *(function(self.x + k * step) for k in range(1, 8))]
        return float(np.abs(np.diff(values, 6)).max()) / 32

    def jacobian(self, function: Callable[[Floats], Floats], here: Floats, steps: Floats) -> Floats:
        """The derivatives of a function with several values, one column for each coordinate."""
        found = np.zeros((len(here), len(steps)))
        for k in np.flatnonzero(steps):
            step = steps * (np.arange(len(steps)) == k)
            found[:, k] = self.along(function, here, step)[0] / steps[k]
        return found
