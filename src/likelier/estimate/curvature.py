"""The shape of the likelihood at a peak: where it is curved, where flat, and where sharp.

No eigenvalue is small in itself, since that depends on units. A direction counts as curved only if
the likelihood really falls along it as the Hessian says it should.
"""

from dataclasses import dataclass

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.estimate.maximiser import Peak, climb, slices
from likelier.estimate.problem import Problem
from likelier.estimate.ridges import leader
from likelier.model.coordinates import PLAIN
from likelier.solve.linear import FLOOR, balanced, diagonal, invert
from likelier.solve.newton import Ascent, Batch, Space

_WIDE, _NARROW = 1e-4, 1e-7


@dataclass
class Curvature(Batch):
    root: Floats
    """The covariance in the curved directions is `root @ root.T`."""
    flat: Floats
    """Its columns that are not 0 span the flat directions."""
    held: Mask
    """The coordinates that are fixed, or press against a bound."""
    escape: Floats
    """The sign of each coordinate that plainly runs to its limit on its own, else 0."""
    wide_root: Floats
    """On a kink or wall, `root` under a wider blur. What they pin down varies far more in it."""
    on_support: Mask
    on_wall: Mask
    on_kink: Mask

    @classmethod
    def blank(cls, n: int, size: int) -> "Curvature":
        root, flat, wide_root = np.zeros((3, n, size, size))
        held, escape = np.zeros((n, size), bool), np.zeros((n, size))
        return cls(root, flat, held, escape, wide_root, *np.zeros((3, n), bool))

    @property
    def regular(self) -> Mask:
        return ~(self.flat.any(axis=(1, 2)) | self.on_support | self.on_wall | self.on_kink)


@np.errstate(all="ignore")
def examine(problem: Problem, peak: Peak, groups: Ints) -> Curvature:
    n, size = peak.x.shape
    return Curvature.join([_examine(problem, peak[s], groups[s]) for s in slices(n, size * 2)])


def _examine(problem: Problem, peak: Peak, groups: Ints) -> Curvature:
    space = problem.space(groups)
    shape = Curvature.blank(*peak.x.shape)
    if len(smooth := np.flatnonzero((peak.blur == 0) & ~peak.ridge.any(axis=1))):
        shape[smooth] = _smooth(problem, peak[smooth], groups[smooth], space[smooth], 0)
    if len(far := np.flatnonzero(peak.ridge.any(axis=1))):
        shape[far] = _at_limit(problem, peak[far], groups[far], space[far])
    if len(rough := np.flatnonzero(peak.blur > 0)):
        shape[rough] = _rough(problem, peak[rough], groups[rough], space[rough])
    if len(problem.thresholds):
        slope = np.abs(np.einsum("bij,bi->bj", shape.root, peak.gradient)).max(axis=1)
        shape.on_kink |= (peak.blur == 0) & (slope > 1e-4)
    return shape


def _smooth(problem: Problem, peak: Ascent, groups: Ints, space: Space, blur: float) -> Curvature:
    shape = Curvature.blank(*peak.x.shape)
    at_horizon = problem.coordinates.at_horizon(peak.x)
    # A level ridge can end at a bound without pressing on it.
    pressing = np.abs(peak.gradient) * space.units(peak.x) > 1e-6
    shape.held = (peak.held(space) & pressing & ~at_horizon) | (space.low == space.high)
    inverse = invert(-peak.hessian, shape.held)
    shape.root = inverse.root
    plausible = (inverse.least > FLOOR) & (shape.held | (diagonal(peak.hessian) < 0)).all(axis=1)

    # At a regular peak the Hessian is the same a sliver of a standard error away. On an asymptote
    # or a ridge the standard error is so vast that it is not.
    sliver = np.maximum(1e-4, 10 * np.sqrt(peak.grain()))[:, None]
    size = peak.x.shape[1]
    step = sliver * (shape.root @ np.cos(np.arange(size))) / np.sqrt(max(size, 1))
    probe = np.clip(peak.x + step, space.low, space.high)
    moved = problem.evaluate(probe, groups, 2, blur)[2] - peak.hessian
    change = np.abs(shape.root.swapaxes(1, 2) @ moved @ shape.root).max(axis=(1, 2), initial=0)
    vast = np.abs(step / space.units(peak.x)).max(axis=1, initial=0) > 1
    if len(odd := np.flatnonzero(~(plausible & (change < 0.1)) | vast)):
        shape[odd] = _with_flats(problem, peak[odd], groups[odd], space[odd], shape[odd], blur)
    return shape


def _at_limit(problem: Problem, peak: Peak, groups: Ints, space: Space) -> Curvature:
    """At the end of a ridge, the shape across it is that of the limiting model."""
    lead = leader(problem, peak.x, groups, space)
    shape = _smooth(problem, peak, groups, space.holding(lead, peak.x), 0)
    shape.held &= ~lead
    spare = np.count_nonzero(shape.flat, axis=1).argmin(axis=1)
    shape.flat[np.arange(len(groups)), :, spare] = peak.ridge
    return shape


def _with_flats(
    problem: Problem, peak: Ascent, groups: Ints, space: Space, shape: Curvature, blur: float
) -> Curvature:
    """Test each coordinate alone, then each eigenvector of those that pass."""
    size = peak.x.shape[1]
    units = space.units(peak.x)
    scaled, scale = balanced(-peak.hessian, shape.held)
    lone = ~shape.held & ~_falls(problem, peak, groups, space, scale[:, None] * np.eye(size), blur)

    outward = np.sign(peak.x - problem.centre(groups))
    tangled = (np.abs(scaled - np.eye(size)) * lone[:, None] * lone[:, :, None] > 1e-3).any(axis=2)
    plain = problem.coordinates.scales.kind == PLAIN
    escapes = (peak.gradient * outward > 0) & (diagonal(peak.hessian) < 0) & ~tangled & ~plain
    escapes &= np.abs(peak.x - problem.centre(groups)) > 10
    # One flat coordinate with no direction of its own may be what lets the others go.
    shape.escape = np.where(lone & (escapes | ~lone).all(axis=1)[:, None], outward, 0.0)

    scaled, scale = balanced(-peak.hessian, shape.held | lone)
    # Distinct eigenvalues keep the rows that were set aside from mixing with the others.
    diagonal(scaled)[scale == 0] = 2.0 * size
    values, vectors = np.linalg.eigh(scaled)
    ways = scale[:, :, None] * vectors / np.sqrt(np.maximum(np.abs(values), FLOOR))[:, None]
    ways *= (values < 1.5 * size)[:, None]
    curved = _falls(problem, peak, groups, space, ways, blur) & (values > FLOOR)
    shape.root = ways * curved[:, None]
    reach = np.abs(ways / units[:, :, None]).max(axis=1)
    shape.flat = (
        ways * np.divide(~curved, reach, out=np.zeros_like(reach), where=reach > 0)[:, None]
    )
    # The columns that the lone coordinates left empty come last.
    problems, index = np.nonzero(lone)
    column = size - np.cumsum(lone, axis=1)[problems, index]
    shape.flat[problems, index, column] = units[problems, index]
    return shape


def _falls(
    problem: Problem, peak: Ascent, groups: Ints, space: Space, ways: Floats, blur: float
) -> Mask:
    """Whether the value falls like a parabola along each column, one standard error long."""
    n, size = peak.x.shape
    noise = space.noise(peak.value) + 10 * peak.grain() + np.sqrt(peak.grain()) / 10
    sliver = np.maximum(1e-3, np.sqrt(100 * noise))[:, None]
    steps = (sliver[:, :, None] * ways).swapaxes(1, 2)
    points = peak.x[:, None, None] + np.stack([steps, -steps], axis=2)
    inside = ((points >= space.low[:, None, None]) & (points <= space.high[:, None, None])).all(3)
    points = np.where(np.expand_dims(inside, 3), points, peak.x[:, None, None])
    values = problem.values(points.reshape(-1, size), np.repeat(groups, 2 * size), blur)
    drop = (problem.values(peak.x, groups, blur)[:, None, None] - values.reshape(n, size, 2)) * 2
    ratio = drop / sliver[:, :, None] ** 2
    fits = (ratio > 0.5) & (ratio < 2)
    return np.asarray((fits | ~inside).all(axis=2) & fits.any(axis=2))


def _rough(problem: Problem, peak: Peak, groups: Ints, space: Space) -> Curvature:
    """Compare two blurs: what a kink or wall pins down gets sharper as the blur narrows."""
    narrow = climb(problem, peak.x + 1e-5 * (peak.anchor - peak.x), groups, space, _NARROW)
    wide = climb(problem, narrow.x, groups, space, _WIDE)
    shape = _smooth(problem, wide, groups, space, _WIDE)
    shape.wide_root = shape.root
    inside = -shape.root.swapaxes(1, 2) @ narrow.hessian @ shape.root
    unused = np.count_nonzero(shape.root, axis=1) == 0
    closer = problem.log_slacks(narrow.x, groups) - problem.log_slacks(wide.x, groups)
    diagonal(inside)[unused] = 1
    changed = np.abs(inside - np.eye(inside.shape[1])).max(axis=(1, 2)) > 0.1
    values, vectors = np.linalg.eigh(np.nan_to_num(inside))
    ways = shape.root @ vectors
    # Between two kinks the curvature was all blur, and goes with it.
    plateau = np.abs(values) < 1e-3
    shape.root = ways * (~plateau / np.sqrt(np.maximum(np.abs(values), 1e-3)))[:, None]
    for k, way in zip(*np.nonzero(plateau), strict=True):
        spare = np.count_nonzero(shape.flat[k], axis=0).argmin()
        shape.flat[k, :, spare] = ways[k, :, way] / np.abs(ways[k, :, way] / space.unit[k]).max()
    shape.on_support, shape.on_wall = closer < -2
    shape.on_kink = changed & ~shape.on_support & ~shape.on_wall
    return shape
