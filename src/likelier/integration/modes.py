"""Find the modes of a batch of integrands in one variable."""

from collections.abc import Callable

import numpy as np

from likelier.arrays import Floats, Ints, ranks_within
from likelier.records import dataclass

Curve = tuple[Floats, Floats, Floats]
"""The logarithm of an integrand and its two derivatives, as node by cell."""
Probe = Callable[[Ints, Floats], Curve]
"""The curve of some cells at some nodes."""

_NEAR_MODE, _MOST_STEPS = 0.25, 50
"""In standard deviations: near enough to centre a rule."""
_SCAN = np.linspace(-5, 5, 9) + 0.07
"""Where an integrand that may have several modes is looked at first. 0 can lie between two."""
_NEAREST, _FURTHEST, _MOST_DOUBLINGS = 3.0, 7.0, 12
"""From a mode, where others are sought: in its standard deviations, and in the prior's."""
_MOST_MODES = 5


@dataclass(frozen=True)
class Peaks:
    """Every mode that was found, with the cell that it belongs to."""

    cells: Ints
    modes: Floats
    tops: Floats
    spreads: Floats
    best: Ints
    """For each cell, the one with the most mass."""

    @classmethod
    def of(cls, probe: Probe, count: int, concave: bool) -> "Peaks":
        cells, start = np.arange(count), np.zeros(count)
        if concave:
            return cls(cells, *_modes(probe, cells, start), cells)
        scan = _SCAN[:, None] + start
        seen = np.array([scan, *probe(cells, scan)[:2]])
        found = np.array(_modes(probe, cells, _SCAN[seen[1].argmax(axis=0)]))
        more, starts = _signs_of_other_modes(probe, found, seen)
        if not len(more):
            return cls(cells, found[0], found[1], found[2], cells)
        cells = np.append(cells, more)
        modes, tops, spreads = np.hstack([found, _modes(probe, more, starts, _NEAR_MODE)])
        best = np.flatnonzero(ranks_within(cells, -tops - np.log(spreads)) == 0)
        return cls(cells, modes, tops, spreads, best[np.argsort(cells[best])])

    @property
    def centre(self) -> Floats:
        return self.modes[self.best]

    @property
    def spread(self) -> Floats:
        return self.spreads[self.best]


def _signs_of_other_modes(probe: Probe, first: Floats, seen: Floats) -> tuple[Ints, Floats]:
    """Cells and points from which to climb. `seen` holds some points, their heights and slopes.

    More are tried at doubling distances from the first mode. So one falls on the nearer side of
    any other mode whose valley is about halfway, however narrow both are.
    """
    (mode, top, spread), cells = first, np.arange(first.shape[1])
    nearest = _NEAREST * np.minimum(spread, 1)
    count = min(int(np.log2(_FURTHEST / nearest.min(initial=1))) + 2, _MOST_DOUBLINGS)
    gaps = np.geomspace(nearest, _FURTHEST, count)
    nodes = mode + np.vstack([-gaps, gaps])
    seen = np.hstack([seen, [nodes, *probe(cells, nodes)[:2]], [[mode], [top], [0 * top]]])
    u, value, slope = np.take_along_axis(seen, seen[:1].argsort(axis=1), axis=1)
    # Each point is compared with its neighbour uphill.
    uphill = np.clip(np.arange(len(u))[:, None] + np.where(slope > 0, 1, -1), 0, len(u) - 1)
    there, height, its_slope = (np.take_along_axis(a, uphill, axis=0) for a in (u, value, slope))
    least = np.fmin(np.abs(slope), np.abs(its_slope)) * np.abs(there - u)
    crest = (slope * its_slope < 0) & (value >= height) | (there == u)
    hump = (slope * its_slope >= 0) & (height - value < least / 3) | (height == -np.inf)
    apart = (np.abs(u - mode) > spread) & (there != mode) & (value > -np.inf)
    place, owner = np.nonzero(apart & (crest | hump))
    kept = ranks_within(owner, -value[place, owner]) < _MOST_MODES - 1
    return owner[kept], u[place[kept], owner[kept]]


def _modes(probe: Probe, cells: Ints, start: Floats, first_step: float = 3.0) -> Curve:
    """Near each mode: a point, its height and the standard deviation there.

    Newton's method is kept between the nearest points that rise and fall. Where it would leave
    them, the next point is where their tangents meet, which finds the edge of a cliff at once.
    """
    count = len(start)
    best = np.array([start, *(each[0] for each in probe(cells, start[None]))])
    u, value, slope, bend = best
    # The point, height and slope of the nearest trial on each side.
    sides = np.full((2, 3, count), np.nan)
    sides[:, 0] = [[-np.inf], [np.inf]]
    sides[(slope < 0).astype(np.intp), :, np.arange(count)] = best[:3].T
    radius, boost = np.full(count, first_step), np.ones(count)
    going = np.flatnonzero(np.isfinite(value + slope) & (slope != 0))

    def newton(slope: Floats, bend: Floats) -> Floats:
        return np.where(bend < 0, slope / -bend, np.copysign(np.inf, slope))

    for iteration in range(_MOST_STEPS):
        if not len(going := going[~(slope[going] ** 2 < _NEAR_MODE**2 * -bend[going])]):
            break
        (low, left, rise), (high, right, fall) = sides[:, :, going]
        plain = newton(slope[going], bend[going])
        trial = u[going] + np.clip(boost[going] * plain, -radius[going], radius[going])
        if (outside := ~((trial > low) & (trial < high))).any():
            share = (right - left - fall * (high - low)) / (rise - fall) / (high - low)
            # The tangents of a concave curve also bound what there is left to gain.
            room = left + rise * share * (high - low) - value[going]
            # Against an exponential wall they meet at the wall, so every other step halves.
            share = np.where((share > 0) & (share < 1) & (iteration % 2 == 0), share, 0.5)
            trial = np.where(outside, low + share * (high - low), trial)
            kept = (
                ~(outside & (room >= 0) & (room < _NEAR_MODE**2)) & (trial > low) & (trial < high)
            )
            going, trial, plain = going[kept], trial[kept], plain[kept]
            if not len(going):
                break
        there = np.array([trial, *(each[0] for each in probe(cells[going], trial[None]))])
        taken = (there[1] > value[going]) & np.isfinite(there[2])
        beyond = np.where(taken, there[2] < 0, trial > u[going]).astype(np.intp)
        sides[beyond, :, going] = there[:3].T
        # Down the side of an exponential, each Newton step is only as long as the last.
        slow = taken & (newton(there[2], there[3]) / plain > 0.7)
        boost[going], radius[going] = np.where(slow, 2 * boost[going], 1), 4 * radius[going]
        best[:, going[taken]] = there[:, taken]
    last = np.where(slope**2 < _NEAR_MODE**2 * -bend, slope / -bend, 0)
    spread = np.where((bend < 0) & (bend > -np.inf), np.minimum((-bend) ** -0.5, 3), 1)
    return u + last, value + np.nan_to_num(last * slope / 2), spread
