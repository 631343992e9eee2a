"""A whole fit: the search, a check of its maximum by profiling, and then its status.

Unless the likelihood is proved unimodal, the usual interval of each parameter is solved for. If
that fails, or a profile is far from a parabola, the problem gets many starts, and all its profiles
are traced together, for one can cross to a higher peak.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from likelier.arrays import Floats, Ints, Mask, first_that_holds, ranks_within, spread_out
from likelier.errors import FitError
from likelier.inference.confidence import DEFAULT_DROP, solved_ends
from likelier.inference.estimates import Kind, Request, on_best_scales
from likelier.inference.precision import has_lost_curvature
from likelier.inference.redundancy import flat_directions, redundant_directions
from likelier.inference.sandwich import Sandwich
from likelier.inference.search import Search, Start, joined
from likelier.inference.solution import HigherPeak, Solution, Status
from likelier.likelihood.protocol import Effort, Likelihood
from likelier.likelihood.quantities import Selection
from likelier.optimize import newton, tracing
from likelier.optimize.matrices import conjugate, dot
from likelier.optimize.region import Points
from likelier.optimize.sets import Pieces
from likelier.optimize.tolerances import HIGHER, LARGEST_LOG, LOOSE_TIE, NOISE_MARGIN, ROUNDING_TIE
from likelier.records import dataclass

_AFFORDABLE = 300_000
"""Rows times squared parameters: up to this, a fit profiles its parameters to check its maximum."""
_NODES_AS_SEEDS = 24
"""For each parameter."""
_GOLDEN = (5**0.5 - 1) / 2
_MOST_REFITS = 8
_ENDLESS_PEAKS = "No maximum could be verified: profiling kept finding higher peaks."

Fit = TypeVar("Fit")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Fitted:
    """A solution with the estimates of its parameters, problem after problem."""

    solution: Solution
    parameters: Request
    start: Start | None = None

    @property
    def kinds(self) -> Ints:
        """A row for each problem that has a maximum."""
        shape = len(self.solution.problems), len(self.solution.free)
        return self.parameters.estimates.kind.reshape(shape)

    def with_sandwich(self, cluster: Ints | None) -> Fitted:
        """The same fit of one problem, with robust standard errors."""
        own, shape = self.solution, self.solution.curvature
        peak = own.maximum.x[0], shape.root[0], cluster, bool(shape.regular[0])
        solution = replace(own, sandwich=Sandwich.of(own.likelihood, *peak))
        return Fitted(solution, replace(self.parameters, solution=solution), self.start)

    @property
    def estimates(self) -> Floats:
        return self.parameters.estimate.reshape(self.kinds.shape)

    @cached_property
    def nparams(self) -> Ints:
        """The free parameters, less the directions in which the likelihood never changes."""
        solution, found = self.solution, np.full(len(self.kinds), len(self.solution.free))
        if len(odd := np.flatnonzero(solution.status[solution.problems] == Status.UNIDENTIFIED)):
            found[odd] -= flat_directions(solution, solution.problems[odd])
        return found


@np.errstate(all="ignore")
def solve(
    likelihood: Likelihood, start: Start | None = None, higher: Start | None = None
) -> Fitted:
    """`higher` holds peaks that an earlier fit of the same likelihood turned out to have missed."""
    search = Search(likelihood, joined(start, higher))
    for _ in range(_MOST_REFITS):
        solution = search.within_reach()
        if len(solution.free) and not likelihood.structure.unimodal:
            solution = _checked_by_profiles(search, solution)
        if len(odd := np.flatnonzero(solution.has_cone | ~solution.curvature.regular)):
            odd = odd[solution.status[odd] == Status.OK]
            lost = has_lost_curvature(likelihood, solution.maximum[odd], odd)
            solution.status[odd[lost]] = Status.NOT_CONVERGED
        tilts = np.abs(likelihood.parameters.tilt(solution.maximum.x))
        beyond = (tilts > LARGEST_LOG).any(axis=1) & solution.curvature.regular
        solution.status[beyond] = Status.NOT_CONVERGED
        try:
            _check_stationary(solution)
            return Fitted(solution, _with_status(solution).parameters, start)
        except HigherPeak as peak:
            search.add_labelled(
                newton.maximize(search.objective, peak.x, peak.problems), peak.problems
            )
    raise FitError(_ENDLESS_PEAKS)


def with_higher_peaks(fit: Callable[[Start | None], Fit], work: Callable[[Fit], Result]) -> Result:
    """Do some inference, fitting again from any higher peaks that it finds."""
    higher = None
    for _ in range(_MOST_REFITS):
        try:
            return work(fit(higher))
        except HigherPeak as peak:
            higher = joined(higher, Start(peak.x, peak.problems))
    raise FitError(_ENDLESS_PEAKS)


def _parameters(solution: Solution, problems: Mask) -> tuple[Selection, Ints, Ints]:
    """The parameters of some problems on their best scales, with the problem and key of each."""
    owner, columns = np.nonzero(problems[:, None].repeat(len(solution.free), axis=1))
    chosen, _ = on_best_scales(solution, solution.parameters, owner, columns)
    if not isinstance(chosen, Selection):
        chosen = Selection(chosen, columns, np.zeros(len(owner)))
    return chosen, owner, solution.key(owner, columns)


def _moves_in_cone(solution: Solution, parameters: Selection, owner: Ints) -> Mask:
    """Such a parameter has no curvature of its own from which to solve for its ends."""
    found = np.zeros(len(owner), bool)
    for problem in np.flatnonzero(solution.has_cone).tolist():
        cone, own = solution.cones[problem], np.flatnonzero(owner == problem)
        if cone is not None and len(own):
            found[own] = cone.moves(parameters(solution.maximum.x[owner[own]], own, 1)[1])
    return found


def _checked_by_profiles(search: Search, solution: Solution) -> Solution:
    affordable = solution.objective.cost * len(solution.free) ** 2 < _AFFORDABLE
    local = np.array([cone is not None and cone.local for cone in solution.cones])
    easy = solution.single_branch & ~local if affordable else solution.curvature.regular
    doubtful = (solution.status == Status.OK) & ~easy
    known: list[Pieces] = []
    logged = np.zeros(search.count * len(solution.free))
    if affordable and easy.any():
        quantities, owner, keys = _parameters(solution, easy)
        items = np.flatnonzero(~_moves_in_cone(solution, quantities, owner))
        drops = np.full(len(items), DEFAULT_DROP)
        sets = solved_ends(solution, quantities, owner[items], items, drops)
        if len(sets) < len(items):
            doubtful[np.delete(owner[items], sets.path)] = True
            sets = sets[~doubtful[owner[items[sets.path]]]]
        sets.path = keys[items[sets.path]]
        known.append(sets)
        logged[keys] = quantities.sign
    if len(again := np.flatnonzero(doubtful & ~search.thorough)):
        search.climb(again, Effort.THOROUGH)
        solution = search.solution()
        doubtful &= solution.status == Status.OK
    if doubtful.any():
        quantities, owner, keys = _parameters(solution, doubtful)
        solution = _explored(search, solution, quantities, owner, keys)
        assert solution.explored is not None
        # Sets hold only for the top that they were measured from, which the search may not keep.
        same = np.abs(solution.explored.highest.value - solution.maximum.value) < LOOSE_TIE
        pieces = solution.explored.pieces
        known.append(pieces[same[pieces.path // len(solution.free)]])
        logged[keys] = quantities.sign
    solution.single_branch &= ~doubtful
    solution.known, solution.logged = Pieces.join(known) if known else None, logged
    return solution


def _explored(
    search: Search, solution: Solution, quantities: Selection, owner: Ints, keys: Ints
) -> Solution:
    """Trace some parameters together, and keep any higher peak, and some nodes as seeds."""
    drops, both = np.full(len(keys), DEFAULT_DROP), np.ones((len(keys), 2), bool)
    paths = solution.paths(quantities, owner, np.arange(len(keys)), drops, both)
    found = tracing.trace(solution.region(), quantities, paths, exploring=True)
    if len(risen := np.flatnonzero(found.highest.assured > solution.maximum.assured)):
        search.add_labelled(found.highest[risen], risen)
        solution = search.solution()
    nodes = found.nodes[found.inside]
    points = Points(owner[nodes.path], nodes.x, nodes.value)
    points = points[spread_out(points.owner, len(solution.free) * _NODES_AS_SEEDS)]
    # Mixed so that the first few of each problem come from all over, and from both sources.
    parts = [solution.seeds, points[np.argsort(np.arange(len(points)) * _GOLDEN % 1)]]
    rank = np.concatenate([ranks_within(part.owner, np.arange(len(part))) for part in parts])
    solution.seeds = Points.join(parts)[np.argsort(rank, kind="stable")]
    found.nodes.path, found.pieces.path = keys[found.nodes.path], keys[found.pieces.path]
    solution.explored = found
    return solution


def _check_stationary(solution: Solution) -> None:
    """A climb judges its gains by its units, so if those are far too small it can stop on a slope.

    A whole Newton step needs no units. If it gains about what it promises, this was no peak.
    """
    problems, objective = solution.problems, solution.objective
    problems = problems[
        ~solution.curvature.regular[problems] & ~solution.maximum.smoothed[problems]
    ]
    if objective.has_spikes or not len(problems):
        return
    peak, held = solution.maximum[problems], solution.curvature.on_bound[problems]
    step = conjugate(-peak.hessian, held).solve(peak.gradient)
    promised = dot(step, peak.gradient) / 2
    if len(own := np.flatnonzero(promised > HIGHER + NOISE_MARGIN * peak.noise)):
        x = np.clip(peak.x[own] + step[own], *objective.space.box(problems[own]))
        gained = objective(x, problems[own], 0).value - peak.value[own]
        if (higher := np.abs(gained / promised[own] - 1) < 0.5).any():
            raise HigherPeak(problems[own[higher]], x[higher])


def _with_status(solution: Solution) -> Fitted:
    fitted = Fitted(solution, Request.of(solution))
    problems, kinds, structure = solution.problems, fitted.kinds, solution.likelihood.structure
    _check_estimates(fitted)
    peak = solution.maximum if len(problems) == len(solution.status) else solution.maximum[problems]
    constrained = np.logical_or(*structure.binding(peak, problems))
    constrained |= structure.is_singular(peak.x, problems)
    # Under separation a coefficient may run off either way. That is still a boundary.
    # So is a spread of 0 that leaves its correlations with no meaning.
    coordinates = solution.likelihood.parameters
    constrained |= coordinates.tied_cuts(peak.x).any(axis=1)
    unidentified = (kinds == Kind.UNIDENTIFIED).any(axis=1)
    if unidentified.any():
        gone = np.zeros((len(problems), len(coordinates)), bool)
        gone[:, solution.free] = (kinds == Kind.EDGE) & (fitted.estimates == 0)
        lost = coordinates.lost_correlations(gone)[:, solution.free]
        unidentified = ((kinds == Kind.UNIDENTIFIED) & ~lost).any(axis=1)
    for k in np.flatnonzero(unidentified).tolist():
        if (cone := solution.cones[problems[k]]) is not None:
            unidentified[k] = cone.lines > 0
        elif structure.bounded and np.isinf(fitted.estimates[k]).any():
            unidentified[k] = redundant_directions(solution, problems[k : k + 1])[1][0].shape[1] > 0
    verdicts = [
        (np.asarray((kinds == Kind.UNRESOLVED).any(axis=1)), Status.NOT_CONVERGED),
        (unidentified, Status.UNIDENTIFIED),
        (constrained | (kinds >= Kind.EDGE).any(axis=1), Status.BOUNDARY),
        (~peak.converged | (peak.withheld > HIGHER), Status.NOT_CONVERGED),
    ]
    solution.status[problems] = status = first_that_holds(verdicts, Status.OK)
    if (kept := status != Status.NOT_CONVERGED).all():
        return fitted
    return Fitted(solution, fitted.parameters[np.flatnonzero(kept.repeat(len(solution.free)))])


def _check_estimates(fitted: Fitted) -> None:
    """Values that were read from separate profiles are estimates only if they give the maximum."""
    solution, kinds, estimates = fitted.solution, fitted.kinds, fitted.parameters.estimates
    worst = kinds.max(axis=1, initial=int(Kind.REGULAR))
    if len(read := ((worst > int(Kind.REGULAR)) & (worst < int(Kind.EDGE))).nonzero()[0]):
        parameters, problems = solution.likelihood.parameters, solution.problems[read]
        values = parameters.natural(solution.maximum.x[problems])
        values[:, solution.free] = fitted.estimates[read]
        height = solution.objective(middle := parameters.point(values), problems, 0).value
        _centre_thresholds(solution, middle, problems)
        apart = np.zeros(kinds.shape, bool)
        apart[read[~(height > solution.maximum.value[problems] - LOOSE_TIE)]] = True
        # A multiplier can be too small for its profile to tell it from 0.
        if len(own := np.flatnonzero(apart & (kinds == Kind.SHARP))):
            sharp = fitted.parameters[own]
            x = solution.maximum.x[sharp.problems]
            estimates.value[own] = sharp.quantities.values(x, sharp.items)
        lost = apart & (kinds == Kind.PLATEAU)
        kinds[lost], estimates.value[lost.ravel()] = Kind.UNIDENTIFIED, np.nan


def _centre_thresholds(solution: Solution, middle: Floats, problems: Ints) -> None:
    """Predictions are made at the maximum, so its thresholds must be where their estimates are."""
    if thresholds := list(solution.objective.space.thresholds):
        peak, x = solution.maximum, solution.maximum.x[problems]
        x[:, thresholds] = middle[:, thresholds]
        level = solution.objective(x, problems, 0).value > peak.value[problems] - ROUNDING_TIE
        peak.x[problems[level]] = peak.warm[problems[level]] = x[level]
