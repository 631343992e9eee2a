"""The maximum under a null hypothesis, for each of a batch of groups."""

import itertools
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.estimate.maximiser import Peak, maximise
from likelier.estimate.problem import Problem
from likelier.estimate.quantities import Compressed
from likelier.estimate.search import Found, Outcome, climb_all
from likelier.estimate.tether import Spring, Tethered
from likelier.inference.ends import belongs, check_top, known_starts
from likelier.inference.equations import Constraint
from likelier.inference.errands import units_of
from likelier.inference.optimum import Optimum
from likelier.inference.solution import Solution
from likelier.model.coordinates import HORIZON, PLAIN

_MOST_STAGES = 24


@dataclass
class Null:
    peak: Peak
    """Its value is the log-likelihood itself, and minus infinity where no point meets the null."""
    tethered: Tethered
    """The problem that peaks there."""

    @property
    def verified(self) -> Mask:
        return np.asarray(self.peak.sound | (self.peak.value == -np.inf))

    @property
    def loglik(self) -> Floats:
        return np.where(self.verified, self.peak.value, np.nan)

    def deviance(self, top: Floats) -> Floats:
        drop = top - self.loglik
        # Two climbs to one peak differ by rounding, and a boundary's p-value jumps at 0.
        return np.where(drop < 1e-10 + 1e-14 * np.abs(top), 0.0, 2 * drop)

    def estimates(self, solution: Solution) -> Floats:
        """The peaks without the null, as seen from it: an angle is at most half a turn away."""
        peaks = solution.optimum.peak.x[solution.which]
        return self.tethered.coordinates.wound_towards(peaks, self.peak.x)

    @cached_property
    def solution(self) -> Solution:
        """The other parameters under the null."""
        everyone = np.arange(len(self.peak))
        sound = self.peak.sound & (self.peak.value > -np.inf)
        peak = replace(self.peak[everyone], value=self.tethered.values(self.peak.x, everyone))
        found = Found(peak, np.where(sound, Outcome.FOUND, Outcome.INFEASIBLE), ~sound)
        return Solution(Optimum.examined(self.tethered, everyone, found))


@np.errstate(all="ignore")
def maximise_null(optimum: Optimum, which: Ints, constraints: list[Constraint]) -> Null:
    """Follow the estimate to the null, then see whether other starts do better there."""
    problem, groups, n = optimum.problem, optimum.groups[which], len(which)
    scale = np.array([_unit(optimum, which, constraint) for constraint in constraints])
    null = pull(problem, groups, optimum.peak.anchor[which], constraints, scale)
    pinnable = any(constraint.pinned() is not None for constraint in constraints)
    if not problem.single_peak and not problem.has_walls and pinnable:
        # A profile can jump at the null itself, as that of a in a*b does at 0.
        x = np.where(null.peak.sound[:, None], null.peak.anchor, optimum.peak.anchor[which])
        null = pull(problem, groups, x, constraints, scale, gently=False)
    if not problem.single_peak:
        everyone = np.arange(n)
        starts = [
            known_starts(optimum, which, null.tethered),
            null.tethered.starts(everyone, problem.rugged),
        ]
        peaks, owner = climb_all(null.tethered, np.concatenate(starts, axis=1), everyone, limit=100)
        here = np.where(null.peak.sound, null.tethered.values(null.peak.x, everyone), -np.inf)
        better = np.flatnonzero(peaks.sound & (peaks.value > here[owner] + 1e-4))
        # A null at an edge, such as a weight of 0, leaves no labelling to keep to.
        if not any(np.isin(c.target, (-HORIZON, HORIZON)).all() for c in constraints):
            better = better[belongs(optimum, which[owner[better]], peaks.anchor[better])]
        if len(better := better[np.argsort(peaks.value[better])]):
            x = np.where(null.peak.sound[:, None], null.peak.anchor, optimum.peak.anchor[which])
            x[owner[better]] = peaks.anchor[better]
            null = pull(problem, groups, x, constraints, scale, gently=False)
    sound = np.flatnonzero(null.peak.sound)
    check_top(optimum, which[sound], null.peak.anchor[sound], null.peak.value[sound])
    return null


def _unit(optimum: Optimum, which: Ints, constraint: Constraint) -> Floats:
    """From a regular peak, the distance to go. Any other may be at no meaningful distance."""
    quantities, items, ones = constraint.quantities, constraint.items, np.ones(len(which))
    errands = optimum.errands(quantities, which, items, ones, ones)
    distance = np.abs(quantities.values(errands.x, items) - constraint.target)
    usual = units_of(optimum.problem, quantities, errands)
    usual = np.where(np.isnan(errands.se), usual, np.fmax(distance, errands.se))
    return np.where(constraint.logged, np.abs(constraint.target), usual)


def _pins(
    problem: Problem, constraints: list[Constraint], direct: bool
) -> tuple[Floats, list[int]]:
    """The coordinates that can simply be held, and the constraints that still need a spring."""
    everyone = np.arange(len(constraints[0].items))
    pins, sprung = np.full((len(everyone), len(problem.coordinates)), np.nan), []
    for k, constraint in enumerate(constraints):
        index, held = constraint.pinned(), np.array(False)
        if index is not None and np.isnan(pins[everyone, index]).all():
            low, high = (end[index] for end in problem.coordinates.box)
            held = direct | (constraint.target == low) | (constraint.target == high)
            pins[everyone, index] = np.where(held, constraint.target, np.nan)
        if not held.all():
            sprung.append(k)
    return pins, sprung


def _gaps(
    problem: Problem, groups: Ints, x: Floats, constraints: list[Constraint], units: Floats
) -> tuple[list[Compressed], Floats]:
    """What each spring must bring to 0, and how much of that matters."""
    for j, k in itertools.combinations(range(len(constraints)), 2):
        constraints[k], left = constraints[k].apart_from(
            constraints[j], x, problem.space(groups).unit
        )
        units[k] *= left
    gaps, scale = [], np.zeros_like(units)
    for k, c in enumerate(constraints):
        gaps.append(Compressed(c.quantities, c.items, c.target, units[k], c.logged))
        scale[k] = np.minimum(units[k] * gaps[k].rate(c.target), 1)
    return gaps, scale


@np.errstate(all="ignore")
def pull(
    problem: Problem,
    groups: Ints,
    x: Floats,
    constraints: list[Constraint],
    units: Floats,
    gently: bool = True,
) -> Null:
    """Meet the constraints with ever stiffer springs, each aimed past its target by its stretch.

    This is the augmented Lagrangian method. `units` holds, for each constraint and group, a change
    in the quantity that matters. A gentle pull keeps to the ridge that `x` is on.
    """
    everyone = np.arange(len(groups))
    direct = (problem.single_peak or not gently) and not problem.has_walls
    pins, sprung = _pins(problem, constraints, direct)
    gaps, scale = _gaps(problem, groups, x, [constraints[k] for k in sprung], units[sprung])
    shape = scale.shape
    before = np.fmax(np.abs(np.reshape([gap.values(x, everyone) for gap in gaps], shape)), scale)
    aim, stiffness = np.zeros(shape), (1e4 if direct or not gently else 3.0) / before**2
    springs = [Spring(gap, everyone, aim[k], stiffness[k]) for k, gap in enumerate(gaps)]
    tethered = Tethered(problem, groups, springs, pins)

    result = peak = maximise(tethered, x, everyone)
    going = everyone
    for stage in range(_MOST_STAGES):
        stretch = np.reshape([spring.stretch(peak.x, going) for spring in springs], before.shape)
        gap, force = stretch + aim[:, going], stiffness[:, going] * stretch
        peak.value += tethered.penalty(peak.x, going) - (force * gap).sum(axis=0)
        peak.value[np.isnan(peak.value)] = -np.inf
        slack = 1e-6 + 1e-10 * np.abs(peak.value) + 1e4 * peak.grain()
        met = (np.abs(gap) < 1e-6 * scale[:, going]) & (np.abs(force * gap) < slack)
        # A spring this stiff that no longer shortens is pulling against a wall.
        stuck = (np.abs(gap) > 0.9 * before) & (np.abs(force * gap) > 1e5) & (stage > 2)
        peak.value[stuck.any(axis=0) & problem.has_walls & (peak.blur > 0)] = -np.inf
        done = met.all(axis=0) | (peak.value == -np.inf) | peak.spike
        peak.converged &= done
        result[going] = peak
        if done.all():
            break
        stiffness[:, going] *= np.where((np.abs(gap) > 0.01 * before) & ~done, 30, 1)
        aim[:, going] = np.where(done, aim[:, going], -force / stiffness[:, going])
        going, before = going[~done], np.abs(gap)[:, ~done]
        peak = maximise(tethered, peak.anchor[~done], going)
    # Where the value is still falling at the horizon, it is minus infinity at the edge itself.
    falling = (np.abs(pins) == HORIZON) & (result.gradient * np.sign(pins) < -1e-3)
    result.value[(falling & (problem.coordinates.scales.kind != PLAIN)).any(axis=1)] = -np.inf
    return Null(result, tethered)
