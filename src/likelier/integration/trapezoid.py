"""The trapezoid rule in t, where u = centre + width*sinh(t), with its error measured.

The nodes are close together around the centre and reach a long tail in few steps, and the error
falls geometrically with their spacing (Trefethen and Weideman, 2014).

The first two derivatives of an integrand have integrals of 0. By Poisson's summation formula, what
the rule gives for them is its own error times the first two powers of its frequency. A rule that
falls short is refined, with its nodes gathered on any detail that lay between two of them. So a
cliff, such as a level with no events has, costs nodes only as the logarithm of its steepness.
Where modes or cliffs lie apart, each has a centre, and t is the sum of their inverse sinh.
"""

import functools
import math
from dataclasses import dataclass

import numpy as np

from likelier.arrays import Batch, Floats, Ints, Mask, ranks_within
from likelier.integration.level_sums import mean_over_nodes
from likelier.integration.modes import Curve, Peaks, Probe
from likelier.optimize.tolerances import EPSILON

TOLERANCE = 1e-9
"""In the logarithm of each integral."""
_LEAST_TOLERANCE, _CURVATURE_TOLERANCE = 1e-14, 1e-6
"""A Hessian is a difference of terms as large as the integrand's curvature, so a narrow integrand
needs more digits."""
_WIDTH, _SPACING = 4.0, 3.9
"""In standard deviations at the mode. And the step in t, times the e-folds that are wanted."""
_DERIVATIVES = 10.0
"""The error that is charged for the square of that in the derivatives."""
_HOPELESS, _MANY_NODES = 1e30, 60
_OTHER_CENTRES = (6, 2)
"""For any integrand, and for a concave one, which can have a cliff on each side."""
_MOST_STEPS, _SOLVED = 80, 1e-8
_SHARP_TURN, _SHARP_JUMP = 4.0, 0.2
"""Between two nodes, in the logarithm: a change of slope times their distance, and a change of
height that the slopes do not explain."""
_ZOOM, _MOST_ZOOMS, _BESIDE_CLIFF = np.linspace(0, 1, 9), 7, 3.2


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
    others: Floats
    """Cell by slot by (centre, width). An empty slot has an infinite width."""

    @classmethod
    def around(
        cls, centre: Floats, width: Floats, low: Floats, high: Floats, step: Floats, most: int,
        slots: int = 0,
    ) -> "Rule":  # fmt: skip
        others = np.zeros((len(centre), slots, 2))
        others[..., 1] = np.inf
        return cls(centre, width, low, high, step, np.full(len(centre), most), others)

    @property
    def several(self) -> Ints:
        """The cells that have other centres."""
        return np.flatnonzero((self.others[..., 1] < np.inf).any(axis=1))

    def add_centres(self, cells: Ints, centre: Floats, width: Floats) -> None:
        used = (self.others[cells, :, 1] < np.inf).sum(axis=1)
        slot = used + ranks_within(cells, np.arange(len(cells)))
        kept = slot < self.others.shape[1]
        self.others[cells[kept], slot[kept]] = np.column_stack([centre, width])[kept]

    def _scaled(self, u: Floats) -> tuple[Floats, Floats]:
        """Along a last axis: the distance from each centre in its widths, and those widths."""
        width = np.column_stack([self.width, self.others[..., 1]])
        return (u[..., None] - np.column_stack([self.centre, self.others[..., 0]])) / width, width

    def _t(self, u: Floats) -> Floats:
        t = np.arcsinh((u - self.centre) / self.width)
        if len(own := self.several):
            t[:, own] = np.arcsinh(self[own]._scaled(u[:, own])[0]).sum(axis=-1)
        return np.asarray(t)

    @property
    def ends(self) -> Floats:
        return self._t(np.array([self.low, self.high]))

    @property
    def counts(self) -> Ints:
        needed = np.nan_to_num(np.diff(self.ends, axis=0)[0] / self.step, nan=0)
        return np.asarray(np.ceil(needed.clip(4, self.most)) + 1, dtype=np.intp)

    def spacing(self, count: int) -> Floats:
        return np.asarray(np.diff(self.ends, axis=0)[0] / (count - 1))

    def nodes(self, count: int) -> tuple[Floats, Floats]:
        """With the logarithms of their weights."""
        low, high = self.ends
        step = (high - low) / (count - 1)
        t = low + step * np.arange(count)[:, None]
        u, rate = self.centre + self.width * np.sinh(t), self.width * np.cosh(t)
        if len(own := self.several):
            u[:, own], rate[:, own] = self[own]._solved(t[:, own])
        return u, np.log(step * rate)

    def _solved(self, t: Floats) -> tuple[Floats, Floats]:
        """The u of each t, and du/dt: by Newton's method, kept within a bracket."""
        low, high = self.low + 0 * t, self.high + 0 * t
        u = (low + high) / 2
        for _ in range(_MOST_STEPS):
            z, width = self._scaled(u)
            excess, rate = np.arcsinh(z).sum(axis=-1) - t, 1 / (1 / width / np.hypot(1, z)).sum(-1)
            low, high = np.where(excess < 0, u, low), np.where(excess > 0, u, high)
            u = u - excess * rate
            if not (np.abs(excess) > np.maximum(_SOLVED, 8 * EPSILON * np.abs(u) / rate)).any():
                break
            # Far from its root, a step on an inverse sinh overshoots.
            u = np.where(np.abs(excess) < 0.5, u, (low + high) / 2)
        return u, 1 / (1 / width / np.hypot(1, self._scaled(u)[0])).sum(axis=-1)

    def stretch(self, u: Floats) -> Curve:
        """At some nodes: du/dt, and the first two derivatives in t of its logarithm."""
        gap = u - self.centre
        rate = np.sqrt(gap * gap + self.width**2)
        turn = gap / rate
        twist = 1 - turn * turn
        if len(own := self.several):
            z, width = self[own]._scaled(u[:, own])
            near, side = 1 / width / np.hypot(1, z), z / np.hypot(1, z)
            rate[:, own] = total = 1 / near.sum(axis=-1)
            turn[:, own] = (side * near**2).sum(axis=-1) * total**2
            twist[:, own] = ((1 - 3 * side**2) * near**3).sum(axis=-1) * total**3
            twist[:, own] += 2 * turn[:, own] ** 2
        return rate, turn, twist


def first_rule(peaks: Peaks, probe: Probe, most: int, concave: bool) -> tuple[Rule, Floats, Floats]:
    """With each integral's tolerance, and how far its tails are from a normal curve's."""
    centre, spread, cells = peaks.centre, peaks.spread, peaks.cells
    tolerance = np.clip(_CURVATURE_TOLERANCE * (spread / 8) ** 2, _LEAST_TOLERANCE, TOLERANCE)
    depth = 2 - np.log(tolerance)
    # From where a normal curve would be negligible, take one Newton step in the signed root.
    reach, sides = np.sqrt(2 * depth), np.array([[-1.0], [1.0]])
    value, slope, _ = probe(np.arange(len(centre)), centre + sides * reach * spread)
    root = np.sqrt(2 * (peaks.tops[peaks.best] - value))
    further = (reach - root) * root / (-sides * slope * reach * spread)
    further = np.where(further > 0, 1.3 * further, 0.8 * further)
    factor = np.where(value > -np.inf, np.where(-sides * slope > 0, 1 + further, 2), 1)
    low, high = centre + sides * reach * spread * np.nan_to_num(factor, nan=2).clip(0.3, 30)
    skew = np.abs(np.log((high - centre) / (centre - low))).clip(0, 1)
    step = _SPACING / depth / (1 + skew / 2)
    rule = Rule.around(centre, _WIDTH * spread, low, high, step, most, _OTHER_CENTRES[concave])
    departure, mass = np.abs(root / reach - 1).max(axis=0), peaks.tops + np.log(peaks.spreads)
    apart = np.abs(peaks.modes - centre[cells]) > peaks.spreads
    if len(other := np.flatnonzero(apart & (mass > (mass[peaks.best] - depth)[cells]))):
        own, modes, spreads = cells[other], peaks.modes[other], peaks.spreads[other]
        np.minimum.at(rule.low, own, modes - reach[own] * spreads)
        np.maximum.at(rule.high, own, modes + reach[own] * spreads)
        rule.add_centres(own, modes, _WIDTH * spreads)
        departure[own] = np.inf
    return rule, tolerance, departure


def residual(share: Floats, slope: Floats, bend: Floats, spread: Floats) -> Floats:
    """What a rule gives for the integrand's two derivatives, in standard deviations."""
    first, second = (mean_over_nodes(each, share) for each in (slope, bend + slope * slope))
    return np.hypot(first * spread, second * spread * spread)


@dataclass(frozen=True)
class Terms:
    """The terms of some sums as shares of their totals, and their derivatives in t over them."""

    log_share: Floats
    share: Floats
    first: Floats
    second: Floats
    step: Floats
    rounding: Floats

    @classmethod
    def of(cls, rule: Rule, nodes: Floats, curve: Curve, log_weights: Floats) -> "Terms":
        (value, slope, bend), step = curve, rule.spacing(len(nodes))
        logs = value + log_weights
        top = logs.max(axis=0)
        share = np.exp(logs - top)
        total = share.sum(axis=0)
        rate, turn, twist = rule.stretch(nodes)
        first = slope * rate + turn
        second = first * first + (bend * rate + slope * turn) * rate + twist
        rounding = 64 * EPSILON * (np.abs(top) + np.abs(rule.centre) / (rule.width * step))
        return cls(logs - top - np.log(total), share / total, first, second, step, rounding)

    @functools.cached_property
    def aliased(self) -> Floats:
        """The error from the spacing of the nodes."""
        period = self.step / math.tau
        first, second = (mean_over_nodes(each, self.share) for each in (self.first, self.second))
        return np.hypot(first * period, second * period**2)

    @property
    def cut_short(self) -> Mask:
        return np.asarray(self.share[0] + self.share[-1] > self.aliased / 30)

    def spread(self, nodes: Floats) -> Floats:
        gaps = nodes - mean_over_nodes(nodes, self.share)
        return np.sqrt(mean_over_nodes(gaps * gaps, self.share))

    def error(self, nodes: Floats, curve: Curve) -> Floats:
        """An integrand that is 0 at every node has none.

        Nodes that crowd on a jump make the value right but not its derivatives, so those count.
        """
        spread = self.spread(nodes)
        found = np.maximum(
            self.aliased, _DERIVATIVES * residual(self.share, *curve[1:], spread) ** 2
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


def refined(
    probe: Probe, cells: Ints, rule: Rule, nodes: Floats, curve: Curve, log_weights: Floats,
    tolerance: Floats, error: Floats,
) -> Rule:  # fmt: skip
    """A rule that reaches further, gathers its nodes on what the last one missed, or has more."""
    terms = Terms.of(rule, nodes, curve, log_weights)
    rule.low, rule.high = terms.ends(rule, nodes, curve[1], tolerance)
    low, high, hidden = _roughest(nodes, curve)
    # The error falls geometrically with the step, so this much finer a one would do.
    finer = 0.9 * np.clip(np.log(error) / np.log(tolerance), 0.5, 0.9)
    rule.step = np.minimum(rule.step, terms.step) * np.where(terms.cut_short & ~hidden, 0.9, finer)
    if len(own := np.flatnonzero(hidden)):
        low, high = _located(probe, cells[own], low[own], high[own])
        left = own[np.abs(low - rule.centre[own]) > rule.width[own]]
        rule.add_centres(left, rule.centre[left], rule.width[left])
        rule.centre[own], rule.width[own] = (low + high) / 2, (high - low) / 2
        # The derivatives beside a cliff are as much larger as it is narrow, and must cancel.
        digits = -np.log(tolerance[own] * np.minimum(high - low, 1))
        rule.step[own] = np.minimum(terms.step[own], _BESIDE_CLIFF / digits)
    return rule


def _roughest(nodes: Floats, curve: Curve) -> tuple[Floats, Floats, Mask]:
    """The ends of the highest interval that hides detail, and whether there is one that matters."""
    (value, slope, _), cells = curve, np.arange(nodes.shape[1])
    length = np.diff(nodes, axis=0)
    turn = np.abs(np.diff(slope, axis=0)) * length
    jump = np.abs(np.diff(value, axis=0) - length / 2 * (slope[1:] + slope[:-1]))
    height = np.maximum(value[1:], value[:-1]) - value.max(axis=0)
    # Far down a tail, more detail is needed to do the same harm.
    allowed = 1 - height / 2
    # The more nodes a rule has, the sooner another centre is cheaper than a finer step.
    allowed *= min(_MANY_NODES / len(nodes), 1)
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
