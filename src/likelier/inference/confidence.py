"""Confidence sets from the profile likelihood, and Wald intervals.

Each end comes from the first of these that applies: a proof that a flat direction takes it to the
edge; Newton's method on its equations, where the profile has one branch; the traced profile.
"""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import numpy as np

from likelier.arrays import Floats, Ints, Mask, pairs_with, ranks_within
from likelier.inference.estimates import Kind, Request
from likelier.inference.reference import critical_root
from likelier.inference.sandwich import MOSTLY_SEEN, NO_SANDWICH, leverage_note
from likelier.inference.solution import Solution
from likelier.likelihood.quantities import Quantities
from likelier.optimize.endpoints import EndEquations
from likelier.optimize.matrices import lengths, longest, spread_of, times
from likelier.optimize.sets import SIDES, Evidence, Pieces
from likelier.optimize.tolerances import LARGEST_LOG, TIE
from likelier.records import dataclass

DEFAULT_LEVEL = 0.95
DEFAULT_DROP = float(critical_root(DEFAULT_LEVEL, 1)) ** 2 / 2
_LOPSIDED = 1.6
"""An end this many times as far, or as near, as a parabola would put it may have a rival."""
_TWISTED = 1.0
"""So may one of a quantity whose gradient turns by this many radians on the way there."""
_SPAN = 1.5
"""A finite end is first sought within this multiple of the way back to a moderate point."""
_VAGUE = 100.0
"""The standard error, in a cone's units, that stands for an infinite one along it."""
_OUTSIDE = (
    "The Wald interval leaves the range of possible values.",
    "The profile interval does not.",
)
_NO_ERROR = "There is no standard error here, so no Wald interval.", "Use the profile interval."

Entry = TypeVar("Entry")


@dataclass(frozen=True)
class Intervals:
    ends: Floats
    """The lower and the upper end of each interval. NaN where there is no verified end."""
    pieces: dict[int, list[tuple[float, float]]]
    """The parts of each set that has gaps."""
    notes: dict[int, str]


Method = Callable[[Request, float], Intervals]
"""Finds intervals at a level."""


@np.errstate(all="ignore")
def solved_ends(
    solution: Solution, quantities: Quantities, problems: Ints, items: Ints, drop: Floats
) -> Pieces:
    """The sets that Newton's method solves, and that show no sign of a second branch."""
    peak, n = solution.maximum, len(problems)
    everyone, (twice, upward) = np.arange(len(peak)), np.divmod(np.arange(2 * n), 2)
    equations = EndEquations(
        solution.objective, quantities, everyone, peak.x, peak.value, solution.curvature.root
    )
    owner, item, side, fall = problems[twice], items[twice], SIDES[upward], drop[twice]
    ends = equations.solve(owner, item, side, fall)
    x, trusted = ends.x, ~np.isnan(ends.value)
    if not solution.is_unimodal(quantities, problems, items):
        if len(own := (trusted & ends.confined).nonzero()[0]):
            ends.reach[own] = _reach_past_bounds(
                equations, owner[own], item[own], side[own], fall[own]
            )
        trusted &= np.abs(np.log(ends.reach)) < np.log(_LOPSIDED)
        if quantities.is_arbitrary:
            turn = _twist(solution, quantities, problems, items) * np.sqrt(2 * drop)
            trusted &= turn[twice] < _TWISTED
    # The rows that a cone saturates must still be saturated at the end.
    for problem in solution.has_cone.nonzero()[0].tolist():
        cone, own = solution.cones[problem], np.flatnonzero(trusted & (problems[twice] == problem))
        if cone is not None and len(cone.limits) and len(own):
            trusted[own] = longest(ends.gradient[own] @ cone.basis) < TIE
            if cone.local:
                same = problems[twice[own]]
                trusted[own] &= solution.likelihood.structure.keeps_rays(x[own], peak.x[same], same)
    evidence = np.where(ends.on_bound, Evidence.BOUND, Evidence.SOLVED).reshape(n, 2)
    found = Pieces(np.arange(n), ends.value.reshape(n, 2), evidence, x.reshape(n, 2, x.shape[1]))
    return found[trusted[::2] & trusted[1::2]]


def _twist(solution: Solution, quantities: Quantities, problems: Ints, items: Ints) -> Floats:
    """How far each quantity's gradient turns over a standard error, in radians.

    One that turns enough can reach an end in two ways, as a product does with either sign of its
    factors.
    """
    _, slope, bend = quantities(solution.maximum.x[problems], items)
    if bend is None or not bend.any():
        return np.zeros(len(items))
    root = solution.curvature.root
    spread = spread_of(root, problems, slope)
    se, root = lengths(spread), root if len(root) == 1 else root[problems]
    change, way = root.swapaxes(1, 2) @ bend @ root, spread / se[:, None]
    across = change - way[:, :, None] * times(change, way)[:, None]
    return np.asarray(np.linalg.norm(across, axis=(1, 2)) / se)


def _reach_past_bounds(
    equations: EndEquations, problems: Ints, items: Ints, side: Floats, drop: Floats
) -> Floats:
    """A bound can hide the part of a profile that is no parabola, so solve as if there were none.

    This is NaN where that cannot be done, or where a rival may show no such sign: for a family with
    outliers or components, and for a curved quantity.
    """
    objective, bend = equations.objective, equations.quantity(equations.x[problems], items)[2]
    if not objective.space.extends or objective.has_spikes or (bend is not None and bend.any()):
        return np.full(len(items), np.nan)
    free, far = copy.copy(objective), np.full_like(objective.space.low, np.inf)
    free.space = replace(objective.space, low=-far, high=far)
    return replace(equations, objective=free).solve(problems, items, side, drop).reach


def _receding_sets(request: Request, drop: Floats) -> Pieces:
    """Where a cone takes a quantity to one edge, and Newton's method solves for the other end.

    One peak must have been proved, so that any point which meets the equations is that end.
    """
    solution, problems, items = request.solution, request.problems, request.items
    peak, cones = solution.maximum, {k: solution.cones[k] for k in np.unique(problems).tolist()}
    flat = np.zeros_like(solution.curvature.root)
    for problem, cone in cones.items():
        assert cone is not None
        flat[problem, :, : cone.basis.shape[1]] = _VAGUE * cone.basis
    root, everyone = np.dstack([solution.curvature.root, flat]), np.arange(len(peak))
    equations = EndEquations(
        solution.objective, request.quantities, everyone, peak.x, peak.value, root
    )
    far, near = (
        request.quantities.values(x, items)
        for x in (peak.x[problems], solution.likelihood.centre(problems))
    )
    recedes = request.estimates.recedes
    side = np.where(recedes[:, 0], 1.0, -1.0)
    end = equations.solve(problems, items, side, drop, _SPAN * np.abs(far - near))
    ends = np.where(recedes, np.stack(request.scales.edges, axis=1), end.value[:, None])
    evidence = np.where(recedes, Evidence.PROVED_INFINITE, Evidence.SOLVED)
    x = np.where(recedes[:, :, None], peak.x[problems, None], end.x[:, None])
    return Pieces(np.arange(len(ends)), ends, evidence, x)[~np.isnan(end.value)]


@np.errstate(all="ignore")
def sets_at(request: Request, drop: Floats, wanted: Mask | None = None) -> Pieces:
    """Where each profile is within its drop of the top. Only the `wanted` sides are found."""
    solution, estimates, todo = request.solution, request.estimates, np.ones(len(request), bool)
    if not len(solution.free):
        ends, x = estimates.value[:, None].repeat(2, axis=1), solution.maximum.x[request.problems]
        evidence = np.full(ends.shape, Evidence.BOUND, np.intp)
        return Pieces(np.arange(len(ends)), ends, evidence, np.stack([x, x], axis=1))
    parts = [_proved(request)] if (estimates.kind != Kind.REGULAR).any() else []

    def keep(found: Pieces, places: Ints) -> None:
        found.path = places[found.path]
        parts.append(found)
        todo[found.path] = False

    if solution.known is not None:
        keys = np.where(drop == DEFAULT_DROP, request.reusable_keys, -1)
        place, piece = pairs_with(keys, solution.known.path)
        found = solution.known[piece]
        found.path = np.arange(len(place))
        keep(found, place)
        if not todo.any():
            return Pieces.join(parts).merged()
    todo &= ~estimates.recedes.all(axis=1) & np.isfinite(drop)
    todo &= ~np.isnan(estimates.value) | (estimates.kind >= Kind.UNIDENTIFIED)
    quick = todo & solution.single_branch[request.problems]
    if len(own := np.flatnonzero(quick & (estimates.se > 0))):
        easy = request[own]
        keep(solved_ends(solution, easy.quantities, easy.problems, easy.items, drop[own]), own)
    if len(own := np.flatnonzero(quick & estimates.recedes.any(axis=1))):
        edge = request[own]
        if solution.is_unimodal(edge.quantities, edge.problems, edge.items):
            keep(_receding_sets(edge, drop[own]), own)
    if len(own := np.flatnonzero(todo)):
        rest = request[own]
        paths = rest.paths(drop[own], None if wanted is None else wanted[own])
        keep(solution.traced(rest.quantities, paths, rest.explored).pieces, own)
    return Pieces.join(parts or [_proved(request)]).merged()


def _proved(request: Request) -> Pieces:
    """What every set holds: the way from the best point to the estimate, and along the cone."""
    solution, estimates = request.solution, request.estimates
    own = np.flatnonzero(estimates.kind != Kind.REGULAR)
    x = solution.maximum.x[request.problems[own]]
    start = request.quantities.values(x, request.items[own]) if len(own) else np.zeros(0)
    ends = np.column_stack([each(start, estimates.value[own]) for each in (np.fmin, np.fmax)])
    edges = np.stack(request.scales.edges, axis=1)[own]
    ends = np.where(estimates.recedes[own], edges, ends)
    evidence = np.where(np.isinf(ends), Evidence.LIMIT_FOUND, Evidence.BOUND)
    evidence[estimates.recedes[own]] = Evidence.PROVED_INFINITE
    found = Pieces(own, ends, evidence, np.stack([x, x], axis=1))
    return found[(ends[:, 0] < ends[:, 1]) | np.isinf(start)]


def profile(request: Request, level: float) -> Intervals:
    return intervals_at(request, request.drop(level))


def intervals_at(request: Request, drop: Floats) -> Intervals:
    return of_either_sign(request, lambda own, places: finish(own, sets_at(own, drop[places])))


def of_either_sign(request: Request, find: Callable[[Request, Ints], Intervals]) -> Intervals:
    """A set on a log scale that reaches 0 or infinity may go on with the other sign.

    `find` is given some of the quantities, and their places in the request.
    """
    found, sign = find(request, np.arange(len(request))), request.sign
    if not sign.any():
        return found
    ends = found.ends[:, request.sides]
    if len(own := np.flatnonzero(((ends == 0) | np.isinf(ends)).any(axis=1) & (sign != 0))):
        again = find(request[own].unlogged(), own)
        for place, k in enumerate(own.tolist()):
            if (again.ends[place, request.sides] * sign[k] < 0).any():
                found.ends[k] = again.ends[place]
                _copy_entry(again.notes, place, found.notes, k)
                _copy_entry(again.pieces, place, found.pieces, k)
    return found


def _copy_entry(source: dict[int, Entry], place: int, target: dict[int, Entry], k: int) -> None:
    target.pop(k, None)
    if place in source:
        target[k] = source[place]


def finish(request: Request, sets: Pieces) -> Intervals:
    """Go back to the user's scale, and say why any end is missing."""
    if request.side:
        sets = sets[ranks_within(sets.path, -request.side * sets.ends[:, 0]) == 0]
        sets.evidence[:, ~request.sides] = Evidence.BOUND
    n, items = len(request), request.items[sets.path]
    evidence = sets.evidence.copy()
    for own, x in zip(evidence.T, sets.x.swapaxes(0, 1), strict=True):
        if not (exact := request.quantities.is_exact(x, items)).all():
            own[~exact & (own == Evidence.SOLVED)] = Evidence.NOT_FOUND
    scales = request.scales[sets.path]
    reached = scales.natural(sets.ends.T).T
    shown = np.where(evidence == Evidence.NOT_FOUND, np.nan, reached) + 0.0
    beyond = (request.sign[sets.path] != 0)[:, None] & (np.abs(sets.ends) > LARGEST_LOG)
    if beyond.any():
        shown[beyond] = scales.natural(np.copysign(np.inf, sets.ends).T).T[beyond] + 0.0
    if request.side:
        shown = np.where(request.sides, shown, request.open_ends[sets.path])
    beyond &= np.isfinite(sets.ends) & request.sides
    bounds = np.searchsorted(sets.path, np.arange(n + 1))
    first, after = bounds[:-1], bounds[1:]
    ends, some = np.full((n, 2), np.nan), np.flatnonzero(after > first)
    ends[some, 0], ends[some, 1] = shown[first[some], 0], shown[after[some] - 1, 1]
    pieces = {
        k: [(low, high) for low, high in shown[first[k] : after[k]].tolist()]
        for k in np.flatnonzero(after - first > 1).tolist()
    }
    notes = {k: f"The confidence set is in {len(own)} pieces." for k, own in pieces.items()}
    unusual = (beyond | (evidence >= Evidence.DEGENERATE)).any(axis=1)
    for k in dict.fromkeys(sets.path[unusual].tolist()):
        outermost = (first[k], 0), (after[k] - 1, 1)
        why = (
            _why(end, evidence[at], reached[at], beyond[at])
            for end, at in zip(("lower", "upper"), outermost, strict=True)
        )
        notes[k] = " ".join(filter(None, [notes.get(k), *why]))
    unfound = (after == first) & ~np.isnan(request.estimates.value)
    notes |= dict.fromkeys(np.flatnonzero(unfound).tolist(), "Each end could not be verified.")
    return Intervals(ends, pieces, notes)


def _why(end: str, evidence: int, reached: float, out_of_range: bool) -> str:
    if out_of_range:
        return (
            f"The {end} end is beyond the range of numbers, 1e-300 to 1e300, and is rounded. "
            "Measure the predictor from a point within the data, as in exp(b*(year - 2000)). "
            "The multiplier is then the value at that point."
        )
    if evidence == Evidence.DEGENERATE:
        return (
            f"The profile is still above the cutoff at the {end} end, but past it the only peaks "
            "are degenerate spikes, which are left out."
        )
    if evidence != Evidence.NOT_FOUND:
        return ""
    beyond = f" It lies beyond {reached:.6g}." if np.isfinite(reached) else ""
    return f"The {end} end could not be verified.{beyond}"


@np.errstate(invalid="ignore")
def wald(request: Request, level: float) -> Intervals:
    """The estimate plus and minus a multiple of its standard error, as the textbooks have it."""
    scales, se = request.scales, request.se
    ends = request.estimate[:, None] + SIDES * request.normal_quantile(level) * se[:, None]
    ends = np.where(request.sides | np.isnan(ends), ends, request.open_ends)
    outside = ((ends[:, 0] < scales.low) | (ends[:, 1] > scales.high)) & (request.sign == 0)
    sandwich = request.solution.sandwich
    # The profile interval trusts the model's variance, so it is no remedy for a robust one.
    notes = {
        k: f"{fault} {remedy}" if sandwich is None else fault
        for chosen, (fault, remedy) in ((outside, _OUTSIDE), (np.isnan(se), _NO_ERROR))
        for k in np.flatnonzero(chosen).tolist()
    }
    if sandwich is not None:
        seen = sandwich.share_seen(request.directions)
        for k in np.flatnonzero((se > 0) & (seen < MOSTLY_SEEN)).tolist():
            notes[k] = f"{notes.get(k, '')} {leverage_note(seen[k])}".strip()
        unseen = np.flatnonzero(np.isnan(se) & ~np.isnan(request.estimates.se))
        notes |= dict.fromkeys(unseen.tolist(), NO_SANDWICH)
    return Intervals(ends, {}, notes)
