"""Integrals over the real line, for a batch of integrands at once, with their errors measured.

Each integrand's mode is found, and it is probed on both sides. One that is nearly normal gets a
few Gauss-Hermite nodes. Any other gets the trapezoid rule in t, where u = centre + width*sinh(t).
Those nodes are close together around the centre and reach a long tail in few steps, and the error
falls geometrically with their spacing (Trefethen and Weideman, 2014).

The first two derivatives of an integrand have integrals of 0, so what a rule gives for them shows
its error. For the trapezoid rule, by Poisson's summation formula, they are that error times the
first two powers of its frequency. An integral that is short of its tolerance is done again, with
its nodes gathered around the interval where the error arose. So a cliff, such as a level with no
events has, costs nodes only in proportion to the logarithm of its steepness.
"""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from likelier.arrays import Batch, Floats, Ints, Mask, ranks_within
from likelier.integration.level_sums import mean_over_nodes
from likelier.optimize.tolerances import EPSILON

Curve = tuple[Floats, Floats, Floats]
"""The logarithm of an integrand and its two derivatives, as node by cell."""
Probe = Callable[[Ints, Floats], Curve]
"""The curve of some cells at some nodes."""
Measure = Callable[[Ints, Floats, Floats], Curve]
"""The same, given the logarithms of a rule's weights. It also records the integrals."""

TOLERANCE = 1e-9
"""In the logarithm of each integral."""
_LEAST_TOLERANCE, _CURVATURE_TOLERANCE = 1e-14, 1e-6
"""A Hessian is a difference of terms as large as the integrand's curvature, so a narrow integrand
needs more digits."""
_WIDTH, _SPACING = 4.0, 3.9
"""In standard deviations at the mode. And the step in t, times the e-folds that are wanted."""
_NEAR_MODE = 0.25
_NEARLY_NORMAL, _ROUGH_NODES = 0.12, 3
_DERIVATIVES = 10.0
"""The error that is charged for the square of that in the derivatives."""
_MOST_STEPS, _MOST_ROUNDS, _MOST_STALLS = 50, 8, 3
_HOPELESS = 1e30
_SHARP_TURN, _SHARP_JUMP = 4.0, 0.2
"""Between two nodes, in the logarithm: a change of slope times their distance, and a change of
height that the slopes do not explain."""
_ZOOM, _MOST_ZOOMS, _BESIDE_CLIFF = np.linspace(0, 1, 9), 7, 3.2
_SCAN = np.linspace(-5, 5, 9)
_MOST_MODES = 3


@dataclass(frozen=True)
class Effort:
    concave: bool
    """Whether each integrand is known to have one mode."""
    rough: bool
    """Whether the integrals only guide a search."""
    most: int
    """Nodes for one integral."""
    work: float
    """The number of nodes that cost as much as another call."""


@dataclass
class Rule(Batch):
    centre: Floats
    width: Floats
    low: Floats
    high: Floats
    step: Floats
    """The longest that is allowed, in t."""
    most: Ints
    """Nodes."""

    @property
    def ends(self) -> Floats:
        return np.arcsinh((np.array([self.low, self.high]) - self.centre) / self.width)

    @property
    def counts(self) -> Ints:
        needed = np.nan_to_num(np.diff(self.ends, axis=0)[0] / self.step, nan=0)
        return np.asarray(np.ceil(needed.clip(4, self.most)) + 1, dtype=np.intp)

    def points(self, count: int) -> tuple[Floats, Floats]:
        """Values of t, and their spacing."""
        low, high = self.ends
        step = (high - low) / (count - 1)
        return low + step * np.arange(count)[:, None], step

    def nodes(self, count: int) -> tuple[Floats, Floats]:
        """With the logarithms of their weights."""
        t, step = self.points(count)
        return self.centre + self.width * np.sinh(t), np.log(step * self.width * np.cosh(t))


def by_size(counts: Ints, work: float) -> list[tuple[Ints, int]]:
    """Cells that can share a number of nodes. Another set costs about as much as `work` nodes."""
    found, rest = [], np.arange(len(counts))
    while len(rest):
        sizes = np.sort(counts[rest])
        waste = sizes * np.arange(1, len(sizes) + 1) - np.cumsum(sizes)
        most = int(sizes[waste <= 0.2 * np.cumsum(sizes) + work][-1])
        found.append((rest[counts[rest] <= most], most))
        rest = rest[counts[rest] > most]
    return found


def integrate(probe: Probe, measure: Measure, count: int, effort: Effort) -> tuple[Rule, Floats]:
    """A trapezoid rule for each integral, and its error."""
    peaks, work = _Peaks.of(probe, count, effort.concave), effort.work
    centre, spread, everyone = peaks.centre, peaks.spread, np.arange(count)
    if effort.rough:
        _gauss_hermite(measure, everyone, centre, spread, _ROUGH_NODES)
        return Rule(centre, spread, centre, centre, spread, 0 * everyone), np.zeros(count)
    rule, tolerance, departure = peaks.first_rule(probe, effort.most)
    error, stalls = np.full(count, np.inf), np.zeros(count)
    # Fitted to the fewest nodes that reach the tolerance for Poisson and binomial levels.
    orders = np.ceil((6 + 22 * np.sqrt(departure)) * np.log(tolerance) / np.log(TOLERANCE))
    easy = np.flatnonzero(departure < _NEARLY_NORMAL)
    if len(easy) == count or (rule.counts - orders)[easy].sum() > work:
        for own, size in by_size(orders[easy].astype(np.intp), work):
            cells = easy[own]
            error[cells] = _gauss_hermite(measure, cells, centre[cells], spread[cells], size)
    going = np.flatnonzero(~(error <= tolerance))
    error[going] = np.inf
    for attempt in range(_MOST_ROUNDS):
        again = [going[:0]]
        for own, size in by_size(rule[going].counts, work) if len(going) else ():
            cells = going[own]
            used = rule[cells]
            nodes, log_weights = used.nodes(size)
            curve = measure(cells, nodes, log_weights)
            terms = _Terms.of(used, curve, log_weights)
            before, error[cells] = error[cells], terms.error(nodes, curve)
            stalls[cells] += error[cells] > before / 2
            enough = np.maximum(tolerance[cells], TOLERANCE * (attempt > 1))
            failed = (error[cells] > np.maximum(enough, terms.rounding)) & (size < effort.most)
            failed &= (stalls[cells] < _MOST_STALLS) & (attempt + 1 < _MOST_ROUNDS)
            if failed.any():
                cells, last = cells[failed], (nodes[:, failed], _columns(curve, failed))
                goal = log_weights[:, failed], tolerance[cells], error[cells]
                better = _refined(probe, cells, used[failed], *last, *goal)
                hopeful = np.isfinite(better.centre)
                rule[cells[hopeful]] = better[hopeful]
                again.append(cells[hopeful])
        if not len(going := np.concatenate(again)):
            break
    return rule, np.minimum(error, 1)


def _columns(curve: Curve, cells: Mask) -> Curve:
    return curve[0][:, cells], curve[1][:, cells], curve[2][:, cells]


@functools.cache
def _hermite(count: int) -> tuple[Floats, Floats]:
    """Nodes, and the logarithms of weights for an integrand that is not divided by the normal."""
    scores, weights = np.polynomial.hermite_e.hermegauss(count)
    return scores[:, None], (np.log(weights) + scores**2 / 2)[:, None]


def _gauss_hermite(
    measure: Measure, cells: Ints, centre: Floats, spread: Floats, count: int
) -> Floats:
    """Returns the errors."""
    scores, log_weights = _hermite(count)
    value, slope, bend = measure(cells, centre + spread * scores, log_weights + np.log(spread))
    logs = value + log_weights
    share = np.exp(logs - logs.max(axis=0))
    return _residual(share / share.sum(axis=0), slope, bend, spread) / count


def _residual(share: Floats, slope: Floats, bend: Floats, spread: Floats) -> Floats:
    """What a rule gives for the integrand's two derivatives, in standard deviations."""
    first, second = (mean_over_nodes(each, share) for each in (slope, bend + slope * slope))
    return np.hypot(first * spread, second * spread * spread)


@dataclass(frozen=True)
class _Terms:
    """The terms of some sums as shares of their totals, and their derivatives in t over them."""

    log_share: Floats
    share: Floats
    first: Floats
    second: Floats
    step: Floats
    rounding: Floats

    @classmethod
    def of(cls, rule: Rule, curve: Curve, log_weights: Floats) -> "_Terms":
        (value, slope, bend), (t, step) = curve, rule.points(len(log_weights))
        logs = value + log_weights
        top = logs.max(axis=0)
        share = np.exp(logs - top)
        total = share.sum(axis=0)
        rate, turn = rule.width * np.cosh(t), np.tanh(t)
        first = slope * rate + turn
        second = first * first + (bend * rate + slope * turn) * rate + (1 - turn * turn)
        rounding = 64 * EPSILON * (np.abs(top) + np.abs(rule.centre) / (rule.width * step))
        return cls(logs - top - np.log(total), share / total, first, second, step, rounding)

    @functools.cached_property
    def aliased(self) -> Floats:
        """The error from the spacing of the nodes."""
        period = self.step / math.tau
        first, second = (mean_over_nodes(each, self.share) for each in (self.first, self.second))
        return np.hypot(first * period, second * period**2)

    def spread(self, nodes: Floats) -> Floats:
        gaps = nodes - mean_over_nodes(nodes, self.share)
        return np.sqrt(mean_over_nodes(gaps * gaps, self.share))

    def error(self, nodes: Floats, curve: Curve) -> Floats:
        """An integrand that is 0 at every node has none.

        Nodes that crowd on a jump make the value right, but not its derivatives, so those count too.
        """
        spread = self.spread(nodes)
        found = np.maximum(
            self.aliased, _DERIVATIVES * _residual(self.share, *curve[1:], spread) ** 2
        )
        found += self.share[0] + self.share[-1]
        return np.where(np.isnan(self.share[0]), 0, np.fmin(found, _HOPELESS))

    def ends(self, rule: Rule, nodes: Floats, slope: Floats, tolerance: Floats) -> list[Floats]:
        """Where the integrand becomes negligible on each side."""
        cells, floor, found = np.arange(len(rule)), np.log(tolerance) - 3, []
        # Beside a cliff, a term matters more through its derivatives than itself.
        sizes = self.log_share + 2 * np.log(
            np.fmin(np.hypot(1, slope * self.spread(nodes) / 8), 1e15)
        )
        for side, order in ((-1, slice(None)), (1, slice(None, None, -1))):
            place, log_share = nodes[order], sizes[order]
            outside = np.maximum((log_share > floor).argmax(axis=0) - 1, 0)
            # A concave curve is below its tangent. Any other is followed twice as far.
            fall, reach = -side * slope[order][0], np.abs(place[0] - rule.centre)
            more = np.where(fall > 0, np.fmin((log_share[0] - floor + 2) / fall, 30 * reach), reach)
            found.append(place[outside, cells] + side * np.where(log_share[0] > floor, more, 0))
        return found


def _refined(
    probe: Probe, cells: Ints, rule: Rule, nodes: Floats, curve: Curve, log_weights: Floats,
    tolerance: Floats, error: Floats,
) -> Rule:  # fmt: skip
    """A rule that reaches further, gathers its nodes on what the last one missed, or has more."""
    terms = _Terms.of(rule, curve, log_weights)
    rule.low, rule.high = terms.ends(rule, nodes, curve[1], tolerance)
    low, high, hidden = _roughest(nodes, curve)
    cut_short = terms.share[0] + terms.share[-1] > terms.aliased / 30
    # The error falls geometrically with the step, so this much finer a one would do.
    finer = 0.9 * np.clip(np.log(error) / np.log(tolerance), 0.5, 0.9)
    rule.step = np.minimum(rule.step, terms.step) * np.where(cut_short & ~hidden, 0.9, finer)
    if len(own := np.flatnonzero(hidden)):
        low, high = _located(probe, cells[own], low[own], high[own])
        rule.centre[own], rule.width[own] = (low + high) / 2, (high - low) / 2
        # The derivatives beside a cliff are as much larger as it is narrow, and must cancel.
        digits = -np.log(tolerance[own] * np.minimum(high - low, 1))
        rule.step[own] = np.minimum(terms.step[own], _BESIDE_CLIFF / digits)
    return rule


@dataclass(frozen=True)
class _Peaks:
    """Every mode that was found, with the cell that it belongs to."""

    cells: Ints
    modes: Floats
    tops: Floats
    spreads: Floats
    best: Ints
    """For each cell, the one with the most mass."""

    @classmethod
    def of(cls, probe: Probe, count: int, concave: bool) -> "_Peaks":
        cells, start = np.arange(count), np.zeros(count)
        if concave:
            return cls(cells, *_modes(probe, cells, start), cells)
        heights = probe(cells, _SCAN[:, None] + start)[0]
        beside = np.pad(heights, ((1, 1), (0, 0)), constant_values=-np.inf)
        peaks = (heights > beside[:-2]) & (heights >= beside[2:])
        peaks[len(_SCAN) // 2] |= ~peaks.any(axis=0)
        cells, place = np.nonzero(peaks.T)
        kept = ranks_within(cells, -heights[place, cells]) < _MOST_MODES
        modes, tops, spreads = _modes(probe, cells[kept], _SCAN[place[kept]])
        best = np.flatnonzero(ranks_within(cells[kept], -tops - np.log(spreads)) == 0)
        return cls(cells[kept], modes, tops, spreads, best)

    @property
    def centre(self) -> Floats:
        return self.modes[self.best]

    @property
    def spread(self) -> Floats:
        return self.spreads[self.best]

    def first_rule(self, probe: Probe, most: int) -> tuple[Rule, Floats, Floats]:
        """With each integral's tolerance, and how far its tails are from a normal curve's."""
        centre, spread, cells = self.centre, self.spread, self.cells
        tolerance = np.clip(_CURVATURE_TOLERANCE * (spread / 8) ** 2, _LEAST_TOLERANCE, TOLERANCE)
        depth = 2 - np.log(tolerance)
        # From where a normal curve would be negligible, take one Newton step in the signed root.
        reach, sides = np.sqrt(2 * depth), np.array([[-1.0], [1.0]])
        value, slope, _ = probe(np.arange(len(centre)), centre + sides * reach * spread)
        root = np.sqrt(2 * (self.tops[self.best] - value))
        further = (reach - root) * root / (-sides * slope * reach * spread)
        further = np.where(further > 0, 1.3 * further, 0.8 * further)
        factor = np.where(value > -np.inf, np.where(-sides * slope > 0, 1 + further, 2), 1)
        low, high = centre + sides * reach * spread * np.nan_to_num(factor, nan=2).clip(0.3, 30)
        skew = np.abs(np.log((high - centre) / (centre - low))).clip(0, 1)
        step = _SPACING / depth / (1 + skew / 2)
        rule = Rule(centre, _WIDTH * spread, low, high, step, np.full(len(centre), most))
        departure, mass = np.abs(root / reach - 1).max(axis=0), self.tops + np.log(self.spreads)
        apart = np.abs(self.modes - centre[cells]) > self.spreads
        if len(other := np.flatnonzero(apart & (mass > (mass[self.best] - depth)[cells]))):
            own, modes, spreads = cells[other], self.modes[other], self.spreads[other]
            np.minimum.at(rule.low, own, modes - reach[own] * spreads)
            np.maximum.at(rule.high, own, modes + reach[own] * spreads)
            np.minimum.at(rule.step, own, spreads / np.hypot(rule.width[own], modes - centre[own]))
            departure[own] = np.inf
        return rule, tolerance, departure


def _modes(probe: Probe, cells: Ints, start: Floats) -> Curve:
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
    radius, boost = np.full(count, 3.0), np.ones(count)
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


def _roughest(nodes: Floats, curve: Curve) -> tuple[Floats, Floats, Mask]:
    """The ends of the highest interval that hides detail, and whether there is one that matters."""
    (value, slope, _), cells = curve, np.arange(nodes.shape[1])
    length = np.diff(nodes, axis=0)
    turn = np.abs(np.diff(slope, axis=0)) * length
    jump = np.abs(np.diff(value, axis=0) - length / 2 * (slope[1:] + slope[:-1]))
    height = np.maximum(value[1:], value[:-1]) - value.max(axis=0)
    # Far down a tail, more detail is needed to do the same harm.
    allowed = 1 - height / 2
    smooth = (turn < _SHARP_TURN * allowed) & (jump < _SHARP_JUMP * allowed)
    height = np.where(smooth | np.isnan(height), -np.inf, height)
    worst = height.argmax(axis=0)
    return (
        nodes[worst, cells],
        nodes[worst + 1, cells],
        height[worst, cells] > np.log(_LEAST_TOLERANCE),
    )


def _located(probe: Probe, cells: Ints, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Narrow some intervals on to the detail that they hide. NaN if it is too fine to resolve."""
    going = np.arange(len(cells))
    for _ in range(_MOST_ZOOMS):
        nodes = low[going] + (high - low)[going] * _ZOOM[:, None]
        left, right, hidden = _roughest(nodes, probe(cells[going], nodes))
        if not len(going := going[hidden]):
            break
        low[going], high[going] = left[hidden], right[hidden]
    low[going] = np.nan
    return low, high
