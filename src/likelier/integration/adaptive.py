"""Integrate a batch of integrands over the real line, each to a tolerance.

Each mode is found, and the integrand is probed on both sides of it. One that is nearly normal gets
a few Gauss-Hermite nodes. Any other, and any that those leave short of the tolerance, gets the
trapezoid rule, which is refined until it has converged.
"""

import functools
from collections.abc import Callable

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.integration.modes import Curve, Peaks, Probe
from likelier.integration.refinement import Terms, refined, residual
from likelier.integration.trapezoid import TOLERANCE, Rule, first_rule
from likelier.records import dataclass

Measure = Callable[[Ints, Floats, Floats], Curve]
"""The curve of some cells at some nodes, given their log weights. It records the integrals."""

_ROUGH_NODES = 3
_NEARLY_NORMAL = 0.12
"""A relative departure of the signed root, far out in the tails."""
_MOST_ROUNDS, _MOST_STALLS = 8, 3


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
    peaks, work = Peaks.of(probe, count, effort.concave), effort.work
    centre, spread, everyone = peaks.centre, peaks.spread, np.arange(count)
    if effort.rough:
        _gauss_hermite(measure, everyone, centre, spread, _ROUGH_NODES)
        return Rule.around(centre, spread, centre, centre, spread, 0), np.zeros(count)
    rule, tolerance, departure = first_rule(peaks, probe, effort.most, effort.concave)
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
            terms = Terms.of(used, nodes, curve, log_weights)
            before, error[cells] = error[cells], terms.error(nodes, curve)
            stalls[cells] += (error[cells] > before / 2) & ~terms.cut_short
            enough = np.maximum(tolerance[cells], TOLERANCE * (attempt > 1))
            failed = error[cells] > np.maximum(enough, terms.rounding)
            failed &= (size < effort.most) | terms.cut_short
            failed &= (stalls[cells] < _MOST_STALLS) & (attempt + 1 < _MOST_ROUNDS)
            if failed.any():
                cells, last = cells[failed], (nodes[:, failed], _columns(curve, failed))
                goal = log_weights[:, failed], tolerance[cells], error[cells]
                better = refined(probe, cells, used[failed], *last, *goal)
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
    return residual(share / share.sum(axis=0), slope, bend, spread) / count
