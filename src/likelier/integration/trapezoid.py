"""Integrals over the real line by the trapezoid rule, for a batch of integrands at once.

The nodes are evenly spaced in t, where u = centre + width*sinh(t). They are close together around
the mode, and reach a long tail in few steps. For a smooth integrand the error falls geometrically
with the spacing (Trefethen and Weideman, 2014).

That error is measured. The first two derivatives of an integrand have integrals of 0, and by
Poisson's summation formula, what the rule gives for them is its own error times the first two
powers of its frequency. An integral that is short of its tolerance is done again, with its nodes
gathered around the interval where the error arose. So a cliff, such as a level with no events has,
costs nodes only in proportion to the logarithm of its steepness.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from likelier.arrays import Batch, Floats, Ints, ranks_within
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
_MOST_STEPS, _MOST_ROUNDS, _MOST_NODES = 60, 14, 1500
_SCAN = np.linspace(-5, 5, 9)
_MOST_MODES = 3


@dataclass
class Rule(Batch):
    centre: Floats
    width: Floats
    low: Floats
    high: Floats
    step: Floats
    """The longest that is allowed, in t."""

    @property
    def ends(self) -> Floats:
        return np.arcsinh((np.array([self.low, self.high]) - self.centre) / self.width)

    @property
    def counts(self) -> Ints:
        needed = np.nan_to_num(np.diff(self.ends, axis=0)[0] / self.step, nan=0)
        return np.asarray(np.ceil(needed.clip(4, _MOST_NODES)) + 1, dtype=np.intp)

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


def integrate(
    probe: Probe, measure: Measure, count: int, concave: bool, work: float
) -> tuple[Rule, Floats]:
    """The last rule of each integral, and its error."""
    rule, tolerance = _first_rule(probe, count, concave)
    error, going = np.full(count, np.inf), np.arange(count)
    for attempt in range(_MOST_ROUNDS):
        again = []
        for own, size in by_size(rule[going].counts, work):
            cells = going[own]
            used = rule[cells]
            nodes, log_weights = used.nodes(size)
            curve = measure(cells, nodes, log_weights)
            terms = _Terms.of(used, curve, log_weights)
            before, error[cells] = error[cells], terms.error
            enough = np.maximum(tolerance[cells], TOLERANCE * (attempt > 1))
            failed = terms.error > np.maximum(enough, terms.rounding)
            failed &= (used.counts < _MOST_NODES) & (attempt + 1 < _MOST_ROUNDS)
            if failed.any():
                stalled = terms.error > before / 2
                better = terms.refined(used, nodes, curve[1], tolerance[cells], stalled)
                rule[cells[failed]] = better[failed]
                again.append(cells[failed])
        if not again:
            break
        going = np.concatenate(again)
    return rule, error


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

    @property
    def error(self) -> Floats:
        """An integrand that is 0 at every node has none."""
        period = self.step / math.tau
        first, second = (mean_over_nodes(each, self.share) for each in (self.first, self.second))
        found = np.hypot(first * period, second * period**2) + self.share[0] + self.share[-1]
        return np.where(np.isnan(self.share[0]), 0, np.fmin(found, 1))

    def refined(
        self, rule: Rule, nodes: Floats, slope: Floats, tolerance: Floats, stalled: Floats
    ) -> Rule:
        cells, last, floor = np.arange(len(rule)), len(nodes) - 1, np.log(tolerance) - 3
        ends = []
        for side, order in ((-1, slice(None)), (1, slice(None, None, -1))):
            place, log_share = nodes[order], self.log_share[order]
            outside = np.maximum((log_share > floor).argmax(axis=0) - 1, 0)
            # A concave curve is below its tangent. Any other is followed twice as far.
            fall, reach = -side * slope[order][0], np.abs(place[0] - rule.centre)
            more = np.where(fall > 0, np.fmin((log_share[0] - floor + 2) / fall, 30 * reach), reach)
            ends.append(place[outside, cells] + side * np.where(log_share[0] > floor, more, 0))
        share, step = self.share, self.step
        first, second = (np.nan_to_num(each * share) for each in (self.first, self.second))
        # What the corrected trapezoid rule misses of each interval's known change.
        missed = np.diff(share, axis=0) - step / 2 * (first[1:] + first[:-1])
        worst = np.abs(missed + step**2 / 12 * np.diff(second, axis=0)).argmax(axis=0)
        left, right = nodes[worst, cells], nodes[worst + 1, cells]
        cut_short = share[0] + share[last] > self.error / 30
        return Rule(
            np.where(cut_short, rule.centre, (left + right) / 2),
            np.where(cut_short, rule.width, 2 * (right - left)),
            *ends,
            np.minimum(rule.step, step) * np.where(stalled, 0.6, np.where(cut_short, 1, 0.85)),
        )


def _first_rule(probe: Probe, count: int, concave: bool) -> tuple[Rule, Floats]:
    """With the tolerance of each integral."""
    everyone = cells = np.arange(count)
    start = np.zeros(count)
    if not concave:
        heights = probe(cells, _SCAN[:, None] + start)[0]
        beside = np.pad(heights, ((1, 1), (0, 0)), constant_values=-np.inf)
        peaks = (heights > beside[:-2]) & (heights >= beside[2:])
        peaks[len(_SCAN) // 2] |= ~peaks.any(axis=0)
        place, cells = np.nonzero(peaks)
        kept = ranks_within(cells, -heights[place, cells]) < _MOST_MODES
        cells, start = cells[kept], _SCAN[place[kept]]
    modes, tops, spreads = _modes(probe, cells, start)
    mass, best = tops + np.log(spreads), everyone
    if not concave:
        best = np.flatnonzero(ranks_within(cells, -mass) == 0)
        best = best[np.argsort(cells[best])]
    centre, top, spread = modes[best], tops[best], spreads[best]
    tolerance = np.clip(_CURVATURE_TOLERANCE * (spread / 8) ** 2, _LEAST_TOLERANCE, TOLERANCE)
    depth = 2 - np.log(tolerance)
    # From where a normal curve would be negligible, take one Newton step in the signed root.
    reach, sides = np.sqrt(2 * depth), np.array([[-1.0], [1.0]])
    value, slope, _ = probe(everyone, centre + sides * reach * spread)
    root = np.sqrt(2 * (top - value))
    further = (reach - root) * root / (-sides * slope * reach * spread)
    further = np.where(further > 0, 1.3 * further, 0.8 * further)
    factor = np.where(value > -np.inf, np.where(-sides * slope > 0, 1 + further, 2), 1)
    low, high = centre + sides * reach * spread * np.nan_to_num(factor, nan=2).clip(0.3, 30)
    skew = np.abs(np.log((high - centre) / (centre - low)))
    rule = Rule(centre, _WIDTH * spread, low, high, _SPACING / depth / (1 + skew.clip(0, 1) / 2))
    if len(other := np.flatnonzero((mass > (mass[best] - depth)[cells]) & (not concave))):
        own, margin = cells[other], np.abs(modes - centre[cells])[other] > spreads[other]
        np.minimum.at(rule.low, own, modes[other] - margin * reach[own] * spreads[other])
        np.maximum.at(rule.high, own, modes[other] + margin * reach[own] * spreads[other])
        rate = np.hypot(rule.width[own], modes[other] - centre[own])
        np.minimum.at(rule.step, own, spreads[other] / rate)
    return rule, tolerance


def _modes(probe: Probe, cells: Ints, start: Floats) -> Curve:
    """Each mode, its height and the standard deviation there, by a guarded Newton's method."""
    u = start.copy()
    value, slope, bend = (each[0] for each in probe(cells, u[None]))
    radius, boost = np.full(len(u), 3.0), np.ones(len(u))

    def newton(slope: Floats, bend: Floats) -> Floats:
        return np.where(bend < 0, slope / -bend, np.copysign(np.inf, slope))

    def settled() -> Floats:
        return np.asarray(slope * slope < _NEAR_MODE**2 * -bend)

    for _ in range(_MOST_STEPS):
        going = np.flatnonzero(~settled() & np.isfinite(value + slope) & (slope != 0))
        if not len(going):
            break
        plain = newton(slope[going], bend[going])
        step = np.clip(boost[going] * plain, -radius[going], radius[going])
        there = [each[0] for each in probe(cells[going], (u[going] + step)[None])]
        gain, promised = there[0] - value[going], slope[going] * step
        taken = gain > 0
        shrink = np.fmax(promised / (2 * (promised - gain)), 0.1)
        radius[going] = np.abs(step) * np.where(taken, 4, np.minimum(shrink, 0.5))
        # Down the side of an exponential, each Newton step is only as long as the last.
        slow = taken & (newton(there[1], there[2]) / plain > 0.7)
        boost[going] = np.where(slow, 2 * boost[going], 1)
        u[going[taken]] += step[taken]
        for whole, part in zip((value, slope, bend), there, strict=True):
            whole[going[taken]] = part[taken]
    last = np.where(settled(), slope / -bend, 0)
    spread = np.where((bend < 0) & (bend > -np.inf), np.minimum((-bend) ** -0.5, 3), 1)
    return u + last, value + np.nan_to_num(last * slope / 2), spread
