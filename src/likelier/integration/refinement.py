"""Measure a trapezoid rule's error, and refine one that falls short.

The first two derivatives of an integrand have integrals of 0. By Poisson's summation formula, what
the rule gives for them is its own error times the first two powers of its frequency. A rule is
refined by gathering its nodes on any detail that lay between two of them. So a cliff, such as a
level with no events has, costs nodes only as the logarithm of its steepness.
"""

import functools
import math

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.integration.modes import Curve, Probe
from likelier.integration.node_sums import mean_over_nodes
from likelier.integration.trapezoid import LEAST_TOLERANCE, Rule
from likelier.optimize.tolerances import EPSILON
from likelier.records import dataclass

_DERIVATIVES = 10.0
"""The error that is charged for the square of that in the derivatives."""
_HOPELESS = 1e30
"""The error of a rule for which none can be computed."""
_MANY_NODES = 60
_SHARP_TURN, _SHARP_JUMP = 4.0, 0.2
"""Between two nodes, in the logarithm: a change of slope times their distance, and a change of
height that the slopes do not explain."""
_ZOOM, _MOST_ZOOMS = np.linspace(0, 1, 9), 7
"""The grid on which an interval that hides detail is searched, and how often that is narrowed."""
_BESIDE_CLIFF = 3.2
"""The step in t there, times the e-folds that are wanted."""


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
        height[worst, cells] > np.log(LEAST_TOLERANCE),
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
