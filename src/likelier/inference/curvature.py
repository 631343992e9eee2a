"""The curvature at a maximum, and whether it is that of a regular peak.

No curvature is small in itself, since that depends on units. A peak is regular if it is negative
definite once its proved flat directions are held, and is the same a sliver of a standard error
away. On an asymptote or a ridge the standard error is so vast that it is not.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from likelier.arrays import Batch, Floats, Ints, Mask, take
from likelier.optimize.matrices import conjugate, diagonal, longest, rescaled
from likelier.optimize.maximum import Maximum
from likelier.optimize.objective import Objective, elimination_order, pressing, slices
from likelier.optimize.tolerances import TIE
from likelier.records import dataclass

if TYPE_CHECKING:
    from likelier.likelihood.recession import Cone

_SLIVER = 1e-4
"""In standard errors."""
_SAME_CURVATURE = 0.1
"""The relative change that is allowed over a sliver."""
_SOFTER = 1e-4
_VAST = 1e3
"""In unit steps: a standard error this long is that of a flat direction."""


@dataclass
class Curvature(Batch):
    root: Floats
    """The covariance in the curved directions is `root @ root.T`."""
    on_bound: Mask
    """The coordinates that press against a bound."""
    regular: Mask
    softer: Floats
    """For a peak on kinks or inequalities that is otherwise regular, the root with more smoothing.
    What they pin has a variance that depends on the smoothing. For other peaks this is NaN."""

    @property
    def variances(self) -> Floats:
        return np.asarray(np.einsum("bij,bij->bi", self.root, self.root))


@np.errstate(all="ignore")
def curvature_at(
    objective: Objective, maximum: Maximum, problems: Ints, cones: Sequence[Cone | None] = ()
) -> Curvature:
    held = np.zeros(maximum.x.shape, bool)
    for own, cone in zip(held, cones, strict=False):
        if cone is not None:
            own[cone.pivots] = True
    parts = slices(len(maximum), 2 * maximum.x.shape[1])
    return Curvature.join([_curvature(objective, maximum[s], problems[s], held[s]) for s in parts])


def generic_step(root: Floats) -> Floats:
    """About one standard error from each peak, in a direction that is special to no quantity."""
    size = root.shape[-1]
    return np.asarray(root @ np.cos(np.arange(size)) / np.sqrt(max(size, 1)))


def _curvature(objective: Objective, at: Maximum, problems: Ints, held: Mask) -> Curvature:
    space, size = objective.space, at.x.shape[1]
    low, high = space.box(problems)
    scale, _ = space.local_scale(at.x, problems, diagonal(at.hessian))
    # A level ridge can end at a bound without pressing on it.
    on_bound = pressing(at.x, at.gradient, low, high) & (np.abs(at.gradient) * scale > TIE)
    held_back = on_bound & space.at_numerical_bound(at.x, problems)
    on_bound = (on_bound & ~held_back) | (low == high)
    on_threshold = space.on_threshold(at.x, problems)
    held = held | on_bound | on_threshold
    basis = conjugate(rescaled(-at.hessian, scale), held, elimination_order(space))
    root = basis.root
    flat = ~basis.resolved | (basis.curvatures < 0) | ~(np.abs(root).max(axis=1, initial=0) < _VAST)
    regular = at.converged & basis.definite & ~(on_threshold | held_back).any(axis=1)
    # A curvature that loses no height across a coordinate's whole range makes no peak.
    regular &= (held | ~(-diagonal(at.hessian) * (high - low) ** 2 / 2 < TIE)).all(axis=1)
    regular &= ~space.on_inequality(at.x, problems, scale)
    softer = np.full(root.shape, np.nan)
    if len(own := np.flatnonzero(regular & at.smoothed & ~(flat & ~held).any(axis=1))):
        hessian = objective(at.x[own], problems[own], 2, np.full(len(own), _SOFTER)).hessian
        softer[own] = (
            conjugate(rescaled(-hessian, scale[own]), held[own]).root * scale[own, :, None]
        )
    regular &= ~at.smoothed

    root = root * scale[:, :, None]
    if not np.isfinite(root).all():
        root = np.nan_to_num(root)
    sliver = np.maximum(_SLIVER, 10 * at.noise)[:, None]
    step = sliver * generic_step(root)
    regular &= longest(step / scale) < 1
    if len(tried := np.flatnonzero(regular)) and size:
        probe, whitening = take((at.x + step).clip(low, high), tried), take(root, tried)
        change = objective(probe, problems[tried]).hessian - take(at.hessian, tried)
        change = whitening.swapaxes(1, 2) @ change @ whitening
        regular[tried] = np.abs(change).max(axis=(1, 2)) < _SAME_CURVATURE
    return Curvature(root * (regular[:, None] | ~flat)[:, None], on_bound, regular, softer)
