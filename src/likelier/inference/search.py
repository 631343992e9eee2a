"""Multistart: the climbs of each problem, the highest of them, and the other modes.

Effort follows doubt. A likelihood that is proved unimodal gets one climb. Any other gets a few. If
they disagree, or its kind usually has several peaks, it gets many.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from likelier.arrays import Floats, Ints, Mask, first_that_holds, largest_of, ranks_within
from likelier.inference.confidence import DEFAULT_DROP
from likelier.inference.curvature import Curvature, curvature_at
from likelier.inference.solution import Solution, SpecialMaxima, Status
from likelier.likelihood.protocol import Effort, Likelihood
from likelier.optimize import continuation, multistart, newton
from likelier.optimize.damped import nearby_peaks
from likelier.optimize.matrices import diagonal, dot, longest, times, transposed_times
from likelier.optimize.maximum import Maximum, Outcome
from likelier.optimize.objective import Objective
from likelier.optimize.region import Points
from likelier.optimize.tolerances import FAR_ABOVE_NOISE, HIGHER, NOISE_MARGIN, ROUNDING_TIE, TIE
from likelier.records import dataclass

if TYPE_CHECKING:
    from likelier.likelihood.recession import Cone

_ROUNDS = ((8, 20), (16, 8), (40, 0))
"""The iterations of each round of successive halving, and how many climbs then go on."""
_NEAR_THE_CUTOFF = 2 * DEFAULT_DROP
"""A mode this far below the best may have a branch that reaches into a confidence set."""
_SAME_PLACE = 1e-3
"""In squared standard errors."""
_STATIONARY = 1e-3
"""The slope, for each e-fold of a scale, below which a degenerate point is a peak."""
_CLEAR_OF_CUSP = 8.0
"""In standard errors. A cusp is always a peak, and can be near the top from five or more away."""
_INFLATED = 1e3
"""With a variance inflated this much, even the last step of a climb changes the curvature."""
_FIRST_FINISHED = 3
_ITERATIONS = 60
"""For a first climb, and for a maximum that is let go or relabelled."""
_BEST_TIE = TIE / 10


@dataclass(frozen=True)
class Start:
    """Points to search from, beside the automatic ones. They win ties.

    The first of each problem chooses the labels of symmetric parts: by its `given` coordinates, and
    by where it climbs to in the others.
    """

    x: Floats
    problems: Ints
    given: Mask | bool = True


def joined(first: Start | None, second: Start | None) -> Start | None:
    if first is None or second is None:
        return first or second
    problems = np.append(first.problems, second.problems)
    return Start(np.vstack([first.x, second.x]), problems, first.given)


def start_from(likelihood: Likelihood, values: Floats) -> Start | None:
    """The user's values as a point for each problem, with the automatic start for each NaN."""
    if np.isnan(values).all():
        return None
    parameters, everyone = likelihood.parameters, np.arange(len(likelihood.nobs))
    centre = likelihood.centre(everyone)
    x = parameters.point(np.where(np.isnan(values), parameters.natural(centre), values))
    # A start on the edge of its range has no slope to follow, so move it just inside.
    x = np.where(parameters.at_edge_of_log(x) | np.isinf(x), centre, x)
    return Start(np.clip(x, *parameters.box), everyone, ~np.isnan(values))


@np.errstate(all="ignore")
def maximised(likelihood: Likelihood, near: Floats, higher: Start | None = None) -> Solution:
    """The maxima alone, of data that were simulated at about the point `near`."""
    everyone = np.arange(len(likelihood.nobs))
    if not likelihood.structure.unimodal:
        higher = joined(Start(np.tile(near, (len(everyone), 1)), everyone), higher)
    return Search(likelihood, higher).solution()


class Search:
    """The climbs so far, of all problems. It makes the first of them itself."""

    def __init__(self, likelihood: Likelihood, preferred: Start | None) -> None:
        self.likelihood, self.count = likelihood, len(likelihood.nobs)
        self.objective: Objective = likelihood.objective
        self.thorough, self._everyone = np.zeros(self.count, bool), np.arange(self.count)
        self._abandoned = np.zeros(self.count, bool)
        self._evaluations = np.zeros(self.count, np.intp)
        self._reference = np.full((self.count, len(likelihood.parameters)), np.nan)
        self._special = SpecialMaxima.none(len(likelihood.parameters))
        self._found: Maximum
        self._owner, self._favoured = np.zeros(0, np.intp), 0
        if preferred is not None:
            found = newton.maximize(self.objective, preferred.x, preferred.problems)
            chosen = np.where(preferred.given, preferred.x, found.x)
            self._reference[preferred.problems[::-1]], self._favoured = chosen[::-1], len(found)
            self.add(found, preferred.problems)
        self.climb(self._everyone, Effort.QUICK)
        if len(again := np.flatnonzero(self._disagree() | likelihood.structure.multimodal)):
            self.climb(again, Effort.THOROUGH)

    def climb(self, problems: Ints, effort: Effort) -> None:
        likelihood = self.likelihood
        starts, owner = likelihood.starts(problems, effort)
        self.thorough[problems] |= effort is Effort.THOROUGH
        # Every problem needs one climb, if only to carry its failure.
        if len(lacking := np.flatnonzero(np.bincount(owner, minlength=self.count)[problems] == 0)):
            starts = np.vstack([starts, likelihood.centre(problems[lacking])])
            owner = np.append(owner, problems[lacking])
        if effort is Effort.QUICK:
            self.add(*nearby_peaks(likelihood.objective, starts, owner, _ITERATIONS))
            return
        self.add(
            *multistart.multistart(
                likelihood.objective, starts, owner, self._everyone, rounds=_ROUNDS
            )
        )
        self._from_special_cases(problems)

    def _from_special_cases(self, problems: Ints) -> None:
        """Maximise each, and then let it go. No peak below any of them is the maximum."""
        objective = self.likelihood.objective
        if not (cases := self.likelihood.structure.special_cases(problems)):
            return
        owner = np.tile(problems, len(cases))
        held = np.repeat([case.held for case in cases], len(problems), axis=0)
        starts = continuation.made_feasible(
            objective, np.vstack([case.starts for case in cases]), owner, []
        )
        special = newton.maximize(objective, starts, owner, held=held)
        idle = np.repeat([case.idle for case in cases], len(problems), axis=0)
        found = SpecialMaxima(owner, special.x, special.assured, held, idle)[special.converged]
        self._special = SpecialMaxima.join([self._special, found])
        # One that is level, as where a component is lost, is a limit of fits and is kept as it is.
        slopes = longest(special.gradient * objective.space.unit[owner])
        if len(own := np.flatnonzero(~(special.converged & (slopes < TIE)))):
            special[own] = newton.maximize(
                objective, special.x[own], owner[own], iterations=_ITERATIONS
            )
        self.add(special, owner)

    def add(self, found: Maximum, owner: Ints) -> None:
        """Finish any of some climbs that could be the highest, and relabel them by convention."""
        self._evaluations += np.bincount(owner, found.evaluations, self.count).astype(np.intp)
        # The highest few go first. If they turn out to be spikes, the rest may still be the top.
        untried, free = found.doubtful, self.likelihood.objective
        for most in (_FIRST_FINISHED, len(found))[: 1 + free.has_spikes]:
            if not untried.any():
                break
            top = largest_of(owner[found.converged], found.value[found.converged], self.count)
            slow = untried & (found.value > top[owner] - TIE)
            if len(own := np.flatnonzero(slow & (ranks_within(owner, ~slow, -found.value) < most))):
                found[own], untried[own] = multistart.climb_out(free, found[own], owner[own]), False
        self.objective, x = self._labelled(found.x, owner)
        if (x := self.likelihood.parameters.wound(x)) is not found.x:
            moved = (x != found.x).any(axis=1) & (found.outcome < Outcome.DEGENERATE)
            kinds = moved & found.converged, moved & ~found.converged
            for own, limit in zip(kinds, (_ITERATIONS, 0), strict=True):
                if own.any():
                    found[own] = newton.maximize(
                        self.objective, x[own], owner[own], iterations=limit
                    )
        self._found = Maximum.join([self._found, found]) if len(self._owner) else found
        self._owner = np.append(self._owner, owner)
        self._best, self._status = self._highest()

    def within_reach(self) -> Solution:
        """The solution, without the problems whose best of many climbs cannot be followed."""
        solution = self.solution()
        while True:
            lost = self.likelihood.structure.out_of_reach(solution.maximum, self._everyone)
            lost = lost.any(axis=1) & ~solution.curvature.regular & (solution.status == Status.OK)
            if not len(again := np.flatnonzero(lost & ~self.thorough)):
                self._abandoned |= lost
                solution.status[lost] = Status.NOT_CONVERGED
                return solution
            self.climb(again, Effort.THOROUGH)
            solution = self.solution()

    def add_labelled(self, found: Maximum, owner: Ints) -> None:
        """A climb that kept its labels may have stopped only where they would change places."""
        if self.objective.space.inequalities:
            free = newton.maximize(self.likelihood.objective, found.x, owner)
            higher = (free.assured > found.assured + TIE) | (free.outcome == Outcome.DEGENERATE)
            found[higher] = free[higher]
        self.add(found, owner)

    @property
    def _one_climb_each(self) -> bool:
        return len(self._owner) == self.count

    def _labelled(self, x: Floats, owner: Ints) -> tuple[Objective, Floats]:
        likelihood = self.likelihood
        return likelihood.structure.labelled(likelihood.objective, x, owner, self._reference)

    def _highest(self) -> tuple[Ints, Ints]:
        """Each problem's best climb, and its status so far."""
        found, owner = self._found, self._owner
        top = largest_of(owner, found.assured, self.count)
        best = np.arange(len(owner))
        if self._one_climb_each:
            best = np.argsort(owner)
        else:
            tied = found.value + NOISE_MARGIN * found.noise >= top[owner] - _BEST_TIE
            tied &= found.outcome < Outcome.DEGENERATE
            # Among equals, take the user's start, then fewer negative signs, then smaller numbers.
            negatives = (self.likelihood.parameters.natural(found.x) < 0).sum(axis=1)
            size = np.abs(found.x / self.objective.space.unit[owner]).sum(axis=1)
            keys = ~tied, ~found.converged, best >= self._favoured, negatives, size
            best = np.flatnonzero(ranks_within(owner, *keys) == 0)
            best = best[np.argsort(owner[best])]
        spike, lost = found.outcome == Outcome.DEGENERATE, top == -np.inf
        if not (spike.any() or lost.any()):
            return best, np.full(self.count, Status.OK, np.intp)
        height = found.value - NOISE_MARGIN**2 * found.noise
        unbounded = largest_of(owner[spike], height[spike], self.count) > top + 1
        floor = self._special.highest(self.count)
        unbounded &= lost | (top < floor - HIGHER) | (not self.objective.has_spikes)
        feasible = np.bincount(owner, found.outcome != Outcome.INFEASIBLE, self.count) > 0
        verdicts = [
            (unbounded & (not self.likelihood.structure.bounded), Status.UNBOUNDED),
            (unbounded | (lost & feasible), Status.NOT_CONVERGED),
            (lost, Status.INVALID_DATA),
        ]
        return best, first_that_holds(verdicts, Status.OK)

    def _disagree(self) -> Mask:
        """The problems that have no maximum yet, or whose climbs ended in different places."""
        found, owner, failed = self._found, self._owner, self._status != Status.OK
        if self.likelihood.structure.unimodal:
            return np.asarray(failed)
        if self._one_climb_each:
            return np.asarray(failed | ~found.converged[self._best])
        gap = found.x - found.x[self._best][owner]
        distance = np.abs(dot(gap, times(found.hessian, gap)))
        apart = ~found.converged | (distance > _SAME_PLACE + FAR_ABOVE_NOISE * found.noise)
        return np.asarray(failed | (np.bincount(owner, apart & (found.value > -np.inf)) > 0))

    def solution(self) -> Solution:
        best, status, objective = self._found[self._best], self._status.copy(), self.objective
        status[self._abandoned] = Status.NOT_CONVERGED
        best.evaluations, good = self._evaluations.copy(), status == Status.OK
        shape = curvature_at(objective, best, self._everyone)
        inflated = shape.regular & (longest(shape.variances * diagonal(best.hessian)) > _INFLATED)
        if len(own := inflated.nonzero()[0]):
            best.hessian[own] = objective(best.x[own], own).hessian
            shape[own] = curvature_at(objective, best[own], own)
        self._snap(best, np.flatnonzero(good & (best.smoothed | bool(objective.space.thresholds))))
        cones = self._cones(best, shape, np.flatnonzero(good & ~shape.regular & best.converged))
        single = good & shape.regular & np.array([cone is None or cone.certain for cone in cones])
        single &= ~(shape.on_bound & self.likelihood.parameters.free).any(axis=1)
        single &= not (objective.has_kinks or objective.space.thresholds)
        if np.any(cusps := objective.space.cusps):
            near = best.x - objective.space.low < _CLEAR_OF_CUSP * np.sqrt(shape.variances)
            single &= ~(near & cusps).any(axis=1)
        none = Points(self._everyone, best.x, best.value)[:0]
        solution = Solution(
            self.likelihood, objective, best, status, shape, cones,
            modes=none, left_out=none, seeds=none, special=self._special, single_branch=single,
        )  # fmt: skip
        if not self.likelihood.structure.unimodal:
            solution.left_out = self._collapsed(best)
            self._add_modes(solution)
        return solution

    def _snap(self, best: Maximum, problems: Ints) -> None:
        """Put maxima that smoothing has left beside a kink on it, if that loses nothing."""
        if len(problems):
            exact = self.likelihood.structure.snapped(best.x[problems], problems)
            value = self.objective(exact, problems, 0).value
            kept = value >= best.value[problems] - ROUNDING_TIE
            best.x[problems[kept]], best.value[problems[kept]] = exact[kept], value[kept]

    def _cones(self, best: Maximum, shape: Curvature, problems: Ints) -> list[Cone | None]:
        """The cones that leave a regular peak once they are held, whose curvature is then set."""
        cones: list[Cone | None] = [None] * self.count
        found = self.likelihood.structure.cones(best.x[problems], problems) if len(problems) else []
        if len(tried := np.flatnonzero([cone is not None for cone in found])):
            problems, found = problems[tried], [found[k] for k in tried]
            again = curvature_at(self.objective, best[problems], problems, found)
            shape[problems[again.regular]] = again[again.regular]
            # A climb along an asymptote stops before its last Newton step in the other directions.
            own, root = problems[again.regular], again.root[again.regular]
            step = transposed_times(root, best.gradient[own])
            best.x[own] += times(root, step)
            best.value[own] += dot(step, step) / 2
            best.gradient[own] += times(best.hessian[own], times(root, step))
            for k in np.flatnonzero(again.regular):
                cones[problems[k]] = found[k]
        return cones

    def _collapsed(self, best: Maximum) -> Points:
        """The peaks above the maxima that were left out as degenerate."""
        found, owner, objective = self._found, self._owner, self.objective
        if (chosen := found.value > best.value[owner]).any():
            chosen &= found.outcome == Outcome.DEGENERATE
            chosen &= longest(found.gradient * objective.space.logged) < _STATIONARY
            chosen &= (found.x < objective.space.box(owner)[1]).all(axis=1)
        peaks = Points(owner, found.x, found.value)[chosen]
        if len(peaks):
            # Otherwise rounding error would choose between a peak and its relabelled copy.
            peaks.x = self._labelled(peaks.x, peaks.owner)[1]
            peaks = peaks[objective.degenerate(peaks.x, peaks.value, peaks.owner)]
        return peaks

    def _as_seeds(self, x: Floats, owner: Ints) -> Points:
        return Points(owner, self._labelled(x, owner)[1], np.full(len(owner), -np.inf))

    def _at_ties(self, best: Maximum) -> list[Points]:
        """Where two parts tie in their order, a set goes on with their labels exchanged."""
        own = np.flatnonzero(self.thorough & (self._status == Status.OK))
        starts = self.likelihood.structure.exchanged(best.x[own], own) if len(own) else []
        climbs = (newton.maximize(self.objective, x, own, iterations=_ITERATIONS) for x in starts)
        ties = [Points(own, found.x, found.value)[found.assured > -np.inf] for found in climbs]
        # The first starts include parts that differ only in their spread.
        if ties:
            x, owner = self.likelihood.starts(own, Effort.QUICK)
            mirrors = self.likelihood.structure.exchanged(x, owner)
            ties += [Points(owner, each, np.full(len(owner), -np.inf)) for each in (x, *mirrors)]
        return ties

    def _add_modes(self, solution: Solution) -> None:
        """Record the other local maxima, and the points from which to challenge profiles."""
        found, owner, best = self._found, self._owner, solution.maximum
        usable = np.flatnonzero(found.outcome < Outcome.DEGENERATE)
        moderate = self._as_seeds(self.likelihood.centre(self._everyone), self._everyone)
        if self._one_climb_each and not self.thorough.any():
            solution.seeds = Points.join([moderate, Points(owner, found.x, found.value)[usable]])
            return
        distance = np.abs((found.x - best.x[owner]) / self.objective.space.unit[owner]).sum(axis=1)
        level = np.round(found.value / HIGHER)
        order = usable[np.lexsort((distance[usable], -level[usable], owner[usable]))]
        points, converged = Points(owner, found.x, found.value)[order], found.converged[order]
        repeated = np.diff(points.owner + 1j * level[order], prepend=-1) == 0
        other = solution.is_elsewhere(points.x, points.owner)
        depth = best.value[points.owner] - points.value
        # Of modes of one height, one will do, unless they are different fits.
        equal = converged & (depth < HIGHER) & solution.curvature.regular[points.owner]
        for k in np.flatnonzero(repeated & other & equal):
            known = points.x[k - 1], best.x[points.owner[k]]
            repeated[k] = any(solution.same_fit(points.x[k], x, points.owner[k]) for x in known)
        solution.modes = points[other & converged & ~repeated]
        alike = points[repeated & other & (depth < DEFAULT_DROP)]
        solution.seeds = Points.join([moderate, points[~repeated], *self._at_ties(best), alike])
        solution.single_branch[points.owner[other & ~repeated & (depth < _NEAR_THE_CUTOFF)]] = False
