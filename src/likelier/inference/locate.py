"""The estimate of any quantity, and what kind of estimate it is.

Where the likelihood is flat, the estimate is what an interval shrinks to as its level falls to 0:
a point, an edge of the range, or nothing at all.
"""

import math
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.estimate.quantities import LinearQuantities, Quantities
from likelier.inference.errands import End
from likelier.inference.optimum import Optimum
from likelier.inference.walk import walk
from likelier.solve.linear import lengths
from likelier.solve.newton import Batch

_ROOTS = np.array([1e-1, 1e-2, 1e-3])


class Kind(IntEnum):
    REGULAR = 0
    SHARP = 1
    """A single best value with no curvature to give a standard error, as at a kink."""
    PLATEAU = 2
    """The middle of a stretch of equally good values."""
    EDGE = 3
    """At the edge of its range, which may be infinite."""
    WALL = 4
    """As far as it can go before an argument leaves its range."""
    SUPPORT = 5
    """At the edge that the data allow, where the density is positive."""
    UNIDENTIFIED = 6
    UNRESOLVED = 7
    """The likelihood is flat here, and could not be followed far enough to tell why."""


@dataclass
class Located(Batch):
    """On the quantity's inner scale."""

    estimate: Floats
    se: Floats
    kind: Ints
    drift: Floats
    """How the quantity changes along each flat direction."""


@np.errstate(all="ignore")
def locate(optimum: Optimum, quantities: Quantities, which: Ints, items: Ints) -> Located:
    shape, scales = optimum.curvature, quantities.scales[items]
    estimate, slope, _ = quantities(optimum.peak.x[which], items, 1)
    se = lengths(optimum.spread(shape.root, which, slope))
    drift = optimum.spread(shape.flat, which, slope)
    drifts = np.abs(drift).max(axis=1, initial=0) > 1e-5 * se
    found = Located(estimate, se, np.zeros(len(which), np.intp), drift * drifts[:, None])
    if not shape.regular.all():
        wide = np.linalg.norm(optimum.spread(shape.wide_root, which, slope), axis=1)
        _mark_walls(optimum, found, which, se < 0.1 * wide, slope)
    found.kind[(se == 0) & ~drifts & (shape.held[which] & (slope != 0)).any(axis=1)] = Kind.EDGE

    escape = np.zeros(len(which))
    if len(leaving := np.flatnonzero(drifts & shape.escape[which].any(axis=1))):
        escape[leaving] = _escapes(
            optimum, quantities, which[leaving], items[leaving], slope[leaving]
        )
        _send_to_edge(found, escape, scales.edges)
    unsure = drifts & (escape == 0)
    if (has_flats := shape.flat.any(axis=(1, 2), keepdims=True).ravel()[which]).any():
        # On the way to a limit, a curvature can be real and yet about to vanish.
        unsure |= has_flats & (se > 1e3 * _units(optimum, which, slope))
    if optimum.problem.rugged:
        # Once a mixture's weight is free to vanish, so is all that the local shape seems to fix.
        unsure |= has_flats & ~shape.escape[which].any(axis=1)
    one_ridge = optimum.peak.ridge.any(axis=1) & (shape.flat.any(axis=1).sum(axis=1) == 1)
    if len(far := np.flatnonzero(drifts & one_ridge[which])):
        found[far] = _at_limit(optimum, quantities, which[far], items[far], found[far])
    if len(flat := np.flatnonzero(unsure & ~one_ridge[which])):
        found[flat] = _shrink(optimum, quantities, which[flat], items[flat], found[flat])
    found.kind[np.isinf(found.estimate)] = Kind.EDGE
    found.se[found.kind != Kind.REGULAR] = np.nan
    return found


def _units(optimum: Optimum, which: Ints, slope: Floats) -> Floats:
    return np.asarray(
        (np.abs(slope) * optimum.problem.space(optimum.groups[which]).unit).sum(axis=1)
    )


def _escapes(
    optimum: Optimum, quantities: Quantities, which: Ints, items: Ints, slope: Floats
) -> Floats:
    """The edge, as a sign, that each quantity reaches when coordinates plainly run to theirs."""
    escape = optimum.curvature.escape[which]
    if isinstance(quantities, LinearQuantities):
        return np.asarray(np.sign((slope * escape).sum(axis=1)))
    limit = quantities.values(np.where(escape == 0, optimum.peak.x[which], escape * np.inf), items)
    low, high = quantities.scales[items].edges
    # With two on their way, a limit may depend on which is the faster.
    alone = np.count_nonzero(escape * slope, axis=1) == 1
    return np.asarray(alone * (1.0 * (limit >= high) - (limit <= low)))


def _mark_walls(optimum: Optimum, found: Located, which: Ints, pinned: Mask, slope: Floats) -> None:
    shape = optimum.curvature
    units = _units(optimum, which, slope)
    # A wall that pins no coordinate down ties several together, and spoils their errors.
    narrow, wide = (np.linalg.norm(root, axis=2) for root in (shape.root, shape.wide_root))
    oblique = (shape.on_wall | shape.on_support) & ~(narrow < 0.1 * wide).any(axis=1)
    found.kind[(shape.on_kink | oblique)[which]] = Kind.SHARP
    found.kind[pinned & shape.on_wall[which]] = Kind.WALL
    for k in np.flatnonzero(found.kind == Kind.WALL):
        # The barrier keeps the point a hair's breadth from the wall, which is often a round number.
        found.estimate[k] = round(found.estimate[k], 8 - math.floor(math.log10(units[k])))
    found.kind[pinned & shape.on_support[which]] = Kind.SUPPORT


def _send_to_edge(found: Located, direction: Floats, edges: tuple[Floats, Floats]) -> None:
    found.estimate[:] = np.where(
        direction > 0, edges[1], np.where(direction, edges[0], found.estimate)
    )
    found.kind[direction != 0] = Kind.EDGE


def _at_limit(
    optimum: Optimum, quantities: Quantities, which: Ints, items: Ints, found: Located
) -> Located:
    """Along a ridge to infinity, a quantity either keeps its pace or settles."""
    pace = found.drift.sum(axis=1)
    travelled = found.estimate - quantities.values(optimum.peak.anchor[which], items)
    moves = ~(np.abs(travelled) < 0.1 * found.se)
    runs = moves & (np.abs(pace) > 0.8 * np.abs(travelled))
    vanishes = moves & ~runs & (np.abs(found.estimate) < 10 * np.abs(pace))
    found.kind[moves & ~runs & (np.abs(pace) > 1e-2 * found.se)] = Kind.SHARP
    found.estimate[vanishes], found.kind[vanishes] = 0.0, Kind.SHARP
    low, high = quantities.scales[items].edges
    direction = np.sign(pace) * runs + (found.estimate >= high) - 1.0 * (found.estimate <= low)
    _send_to_edge(found, direction, (low, high))
    found.drift[found.kind < Kind.EDGE] = 0
    return found


def _shrink(
    optimum: Optimum, quantities: Quantities, which: Ints, items: Ints, found: Located
) -> Located:
    n = len(which)
    side, root = np.tile(np.repeat([-1.0, 1.0], 3), n), np.tile(_ROOTS, 2 * n)
    errands = optimum.errands(quantities, np.repeat(which, 6), np.repeat(items, 6), side, root)
    ends = walk(optimum.problem, quantities, errands, tolerance=0.01)
    value, kind = ends.value.reshape(n, 2, 3), ends.kind.reshape(n, 2, 3)
    is_open = kind[:, :, 2] == End.EDGE
    # An end settles like the root, or faster. One that runs off keeps its pace or gains.
    moves = np.abs(np.diff(value, axis=2))
    runs = ~is_open & (moves[:, :, 1] > 0.4 * moves[:, :, 0]) & (kind[:, :, 2] == End.SOLVED)
    runs |= ~is_open & (kind[:, :, 1] == End.EDGE)
    width = value[:, 1] - value[:, 0]
    shrinks = ~(width[:, 2] > 0.4 * width[:, 1]) & np.isfinite(width[:, 2])
    parabolic = np.abs(width[:, 2] / width[:, 1] - 0.1) < 0.005
    # Three walks that all come to grief in one place, well away from the start, met a cliff.
    cliff = np.ptp(value, axis=2) < 1e-5 * np.abs(value[:, :, 0] - found.estimate[:, None])
    failed = ((kind[:, :, 2] == End.FAILED) & ~cliff).any(axis=1)

    found.kind[:] = np.where(failed, Kind.UNRESOLVED, Kind.PLATEAU)
    found.kind[is_open.any(axis=1) & ~failed] = Kind.UNIDENTIFIED
    found.kind[shrinks & ~failed] = np.where(parabolic, Kind.REGULAR, Kind.SHARP)[shrinks & ~failed]
    edges = quantities.scales[items].edges
    direction = 1.0 * (is_open[:, 1] & runs[:, 0]) - (is_open[:, 0] & runs[:, 1])
    stopped = (kind[:, :, 2] != End.SOLVED) & (shrinks & ~failed)[:, None]
    direction += (stopped[:, 1] & is_open[:, 1] & ~stopped[:, 0]) * 1.0
    direction -= stopped[:, 0] & is_open[:, 0] & ~stopped[:, 1]
    middle = np.where(found.kind == Kind.PLATEAU, value[:, :, 2].mean(axis=1), found.estimate)
    # What tends to 0 is never quite there, at any point that doubles can hold.
    vanishes = (found.kind == Kind.SHARP) & (np.abs(middle) < 1e-3 * width[:, 2])
    found.estimate[:] = np.where(vanishes, 0.0, middle)
    _send_to_edge(found, direction, edges)
    found.estimate[found.kind >= Kind.UNIDENTIFIED] = np.nan
    measured = width[:, 1] / (2 * _ROOTS[1])
    agrees = np.abs(found.se - measured) < 0.03 * np.abs(measured)
    found.se[:] = np.where(agrees, found.se, measured)
    found.drift[found.kind < Kind.EDGE] = 0
    return found
