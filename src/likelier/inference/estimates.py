"""The estimate of any quantity, and what kind of estimate it is.

At a regular peak, and where a cone of flat directions has been proved, the answer follows from the
quantity's gradient. Anywhere else it is read from the profile: the estimate is what the confidence
set shrinks to as its level falls to 0. That is a point, a limit, or a stretch of equal heights.
"""

from __future__ import annotations

from dataclasses import replace
from enum import IntEnum
from functools import cached_property

import numpy as np

from likelier.arrays import Batch, Floats, Ints, Mask, first_that_holds, ranks_within
from likelier.inference.redundancy import is_redundant
from likelier.inference.reference import critical_root
from likelier.inference.solution import Solution
from likelier.likelihood.quantities import Quantities, Selection
from likelier.model.coordinates import PLAIN, Scales
from likelier.optimize import constraints, newton, nodes, tracing
from likelier.optimize.matrices import dot, lengths, spread_of, times
from likelier.optimize.sets import SIDES, Evidence, Pieces
from likelier.optimize.tolerances import NOISE_MARGIN
from likelier.records import dataclass

_DROPS = (5e-3, 5e-5)
"""Between these two, the set of a parabola shrinks tenfold and that of a kink a hundredfold."""
_SHRINKS, _PARABOLA, _KINK = 0.35, (0.095, 0.105), 0.03
"""Ratios of the two widths."""
_PROBE, _FLAT = 0.25, _DROPS[1] / 100
"""A stretch is flat if, a quarter of its last move further in, it is this near to the top."""
_PINNED_CHANGE, _PINNED_SE = 1.0, 1e-2
"""What a kink or an inequality pins has a standard error, in units, below the second, which more
smoothing changes by more e-folds than the first."""
_FREE_CHANGE = 0.25
"""The standard error of what they leave free changes by less."""
_SAME_SE, _SYMMETRIC = 0.02, 0.1
"""Relative differences from a parabola: in a set's width, and in the distance to either end."""
_EXTREME = 30.0
"""In e-folds from 1."""
_MINUTE, _MOST_FOLDS = 1e-6, 300.0
"""In units. And a standard error, as a multiple of the value, that doubles could still span."""
_NEGLIGIBLE = 1e-4
"""In standard errors: the change over a unit step along the flat directions."""
_VAGUE, _LIKE_A_LOG = 0.25, 0.5
"""A quantity is followed on a log scale if its relative error is above the first, and its bend is
within the second share of an exponential's."""


class Kind(IntEnum):
    REGULAR = 0
    SHARP = 1
    """A single best value with no curvature to give a standard error, as at a kink."""
    PLATEAU = 2
    """The middle of a stretch of equally good values."""
    EDGE = 3
    """At the edge of its range, which may be infinite."""
    CONSTRAINED = 4
    """As far as it can go before an argument leaves its range."""
    SUPPORT = 5
    """At the edge that the data allow, where the density is positive."""
    UNIDENTIFIED = 6
    UNRESOLVED = 7
    """The likelihood is flat here, and could not be followed far enough to tell why."""


@dataclass
class Estimates(Batch):
    """On each quantity's inner scale."""

    value: Floats
    se: Floats
    kind: Ints
    recedes: Mask
    """Whether a flat direction is proved to take it to the lower, and to the upper, edge."""


@dataclass(frozen=True)
class Request:
    """Item `items[k]` of some quantities in problem `problems[k]`, with its estimate."""

    solution: Solution
    quantities: Quantities
    problems: Ints
    items: Ints
    estimates: Estimates
    keys: Ints | None = None
    """If they are parameters, their keys in the solution."""
    side: float = 0.0
    """-1 if only a lower limit is wanted, 1 if only an upper one, and 0 for both."""

    @classmethod
    def of(cls, solution: Solution, quantities: Quantities | None = None) -> Request:
        """Every quantity in every problem that has a maximum. The default is the parameters."""
        own = solution.parameters if quantities is None else quantities
        place, items = np.ones((len(solution.problems), len(own)), bool).nonzero()
        problems = solution.problems[place]
        keys = solution.key(problems, items) if quantities is None else None
        return cls.at(solution, *on_best_scales(solution, own, problems, items), problems, keys)

    @classmethod
    @np.errstate(all="ignore")
    def at(
        cls,
        solution: Solution,
        quantities: Quantities,
        items: Ints,
        problems: Ints,
        keys: Ints | None = None,
    ) -> Request:
        found, unsettled = _from_gradients(solution, quantities, problems, items)
        stationary = np.zeros(len(items), bool)
        if keys is None:
            solution, stationary = solution.off_stationary(quantities, problems, items)
        stationary &= np.isfinite(found.value)
        at_peak = found.value[stationary]
        request = cls(solution, quantities, problems, items, found, keys)
        if len(rest := np.flatnonzero(unsettled | stationary)):
            found[rest] = _from_profiles(request[rest])
        found.value[stationary] = at_peak
        found.se[found.kind != Kind.REGULAR] = np.nan
        return request

    def __len__(self) -> int:
        return len(self.problems)

    def __getitem__(self, chosen: Ints) -> Request:
        keys = None if self.keys is None else self.keys[chosen]
        own = self.problems[chosen], self.items[chosen], self.estimates[chosen], keys, self.side
        return Request(self.solution, self.quantities, *own)

    @cached_property
    def scales(self) -> Scales:
        return self.quantities.scales[self.items]

    @property
    def estimate(self) -> Floats:
        return self.scales.natural(self.estimates.value) + 0.0

    @property
    def se(self) -> Floats:
        se = self.estimates.se * self.scales.slope(self.estimates.value)
        if (sandwich := self.solution.sandwich) is None:
            return se
        with np.errstate(all="ignore"):
            return np.where(se == 0, se, se * sandwich.widening(self.directions))

    @property
    def directions(self) -> Floats:
        """Each quantity's gradient, in coordinates that have unit covariance under the model."""
        slope = self.quantities(self.solution.maximum.x[self.problems], self.items, 1)[1]
        return spread_of(self.solution.curvature.root, self.problems, slope)

    @np.errstate(all="ignore")
    def correlation(self) -> Floats:
        """Of the quantities of one problem."""
        sandwich = self.solution.sandwich
        spread = self.directions if sandwich is None else self.directions @ sandwich.root
        spread = spread / np.where(np.isnan(self.se), np.nan, lengths(spread))[:, None]
        found = spread @ spread.T
        return np.where(np.eye(len(found), dtype=bool) & ~np.isnan(found), 1.0, found)

    @np.errstate(all="ignore")
    def covariance(self) -> Floats:
        """Where the peak is not regular, a standard error is that which the profile shows."""
        return np.asarray(self.correlation() * self.se * self.se[:, None])

    @property
    def sign(self) -> Floats:
        """That of each quantity which is on a log scale only because of its size, or else 0."""
        if isinstance(self.quantities, Selection):
            return self.quantities.sign[self.items]
        return np.zeros(len(self))

    def unlogged(self) -> Request:
        """The same quantities, free of any `sign`."""
        own = self.quantities
        assert isinstance(own, Selection)
        plain = Request.at(self.solution, own.source, own.items[self.items], self.problems)
        return replace(plain, side=self.side)

    def paths(self, drop: Floats, wanted: Mask | None = None) -> nodes.Paths:
        wanted = ~self.estimates.recedes & self.sides & (True if wanted is None else wanted)
        return self.solution.paths(self.quantities, self.problems, self.items, drop, wanted)

    @property
    def reusable_keys(self) -> Ints:
        """The keys, with -1 for any that the fit did not follow on this scale."""
        if self.keys is None or not len(self.solution.logged):
            return np.full(len(self), -1)
        return np.where(self.solution.logged[self.keys] == self.sign, self.keys, -1)

    @property
    def explored(self) -> tracing.Trace | None:
        """What the fit traced of these profiles."""
        explored = self.solution.explored
        return explored and explored.renumbered(self.reusable_keys)

    @property
    def df(self) -> Ints:
        """The degrees of freedom of each quantity's deviance."""
        found = np.ones(len(self), np.intp)
        for k in np.flatnonzero(self.estimates.kind == Kind.SUPPORT).tolist():
            found[k] = 2 * max(self._edges_added(k), 1)
        return found

    @property
    def sides(self) -> Mask:
        """Whether the lower, and the upper, end is wanted."""
        return np.asarray(-self.side != SIDES)

    @property
    def open_ends(self) -> Floats:
        """Where each interval ends on a side that is not wanted: at the edge of the range."""
        own, items = self.quantities, self.items
        if self.sign.any() and isinstance(own, Selection):
            items, own = own.items[items], own.source
        return np.column_stack([own.scales.low[items], own.scales.high[items]])

    def normal_quantile(self, level: float) -> float:
        return float(critical_root(2 * level - 1 if self.side else level, 1))

    def drop(self, level: float) -> Floats:
        """The fall in each profile at its ends. A one-sided limit puts all the error in one tail,
        where an estimate at an edge of the support has it already.
        """
        df = self.df
        roots = critical_root(2 * level - 1 if self.side else level, df)
        for k in np.flatnonzero(df > 1).tolist() if self.side else ():
            roots[k] = critical_root(level, df[k]) if self._edges_added(k) else roots[k]
        return roots**2 / 2

    def _edges_added(self, k: int) -> int:
        """Errors at edges of the support add up in a width. In a midpoint they offset each other,
        and none is counted.
        """
        solution, problem = self.solution, self.problems[k : k + 1]
        peak, axes = solution.maximum[problem], solution.likelihood.parameters.unrotation
        slope = self.quantities(peak.x, self.items[k : k + 1], 1)[1][0] @ axes
        unit = solution.objective.space.unit[problem]
        sizes = lengths(solution.likelihood.parameters.rotation * unit)
        slope *= np.abs(slope * sizes) > _NEGLIGIBLE * np.abs(slope * sizes).max()
        pull = slope * (solution.objective(peak.x, problem, 1).gradient[0] @ axes)
        signs = np.sign(pull[np.abs(pull) > _NEGLIGIBLE * np.abs(pull).max()])
        return len(signs) if len(set(signs)) == 1 else 0


@np.errstate(all="ignore")
def on_best_scales(
    solution: Solution, quantities: Quantities, problems: Ints, items: Ints
) -> tuple[Quantities, Ints]:
    """The quantities and items, with any that acts through its logarithm on a log scale.

    That is the exponential of a vague one, or a coordinate that the data place far below
    its unit.
    """
    level, slope, bend = quantities(solution.maximum.x[problems], items)
    unit = solution.objective.space.unit[problems]
    minute = (quantities.coordinate(items) >= 0) & (np.abs(level) < _MINUTE * dot(slope, unit))
    if bend is None and not np.count_nonzero(minute):
        return quantities, items
    root = solution.curvature.root
    spread = spread_of(root, problems, slope / level[:, None])
    error = lengths(spread)
    # On a ridge or an asymptote, some direction has no curvature and no value is placed at all.
    curved = np.count_nonzero(root.any(axis=1), axis=1) == len(solution.free)
    logged = minute & curved[problems] & (error > 0) & (error < _MOST_FOLDS)
    if bend is not None:
        way = spread_of(root.swapaxes(1, 2), problems, spread / error[:, None] ** 2)
        vague = (error > _VAGUE) | (np.abs(np.log(np.abs(level))) > _EXTREME)
        logged |= vague & (np.abs(dot(way, times(bend, way)) / level - 1) < _LIKE_A_LOG)
    logged &= quantities.scales.kind[items] == PLAIN
    if not logged.any():
        return quantities, items
    return Selection(quantities, items, np.where(logged, np.sign(level), 0)), np.arange(len(items))


def _from_gradients(
    solution: Solution, quantities: Quantities, problems: Ints, items: Ints
) -> tuple[Estimates, Mask]:
    """The estimates that structure settles, and which it does not."""
    x, shape = solution.maximum.x[problems], solution.curvature
    value, slope, bend = quantities(x, items, 2 if any(solution.cones) else 1)
    se, n = lengths(spread_of(shape.root, problems, slope)), len(items)
    found = Estimates(value, se, np.zeros(n, np.intp), np.zeros((n, 2), bool))
    low, high = quantities.scales[items].edges
    varies = np.isfinite(value) & (low < high)
    unsettled = ~shape.regular[problems] & varies
    held = (se == 0) & (shape.on_bound[problems] & (slope != 0)).any(axis=1)
    found.kind[(held & varies) | np.isinf(value)] = Kind.EDGE
    if len(own := np.flatnonzero(unsettled & solution.maximum.smoothed[problems])):
        change = np.abs(np.log(se / lengths(spread_of(shape.softer, problems, slope))))[own]
        size = lengths(slope * solution.objective.space.unit[problems])[own]
        pinned = own[(change > _PINNED_CHANGE) & (se[own] < _PINNED_SE * size)]
        found.kind[pinned] = _pinned_kind(solution, problems[pinned])
        value[pinned[np.abs(value[pinned]) < _NEGLIGIBLE * se[pinned]]] = 0
        on_bound = (found.kind[own] == Kind.EDGE) & ~np.isnan(shape.softer[problems[own], 0, 0])
        unsettled[pinned] = unsettled[own[(change < _FREE_CHANGE) | on_bound]] = False
    for problem in np.flatnonzero(solution.has_cone).tolist():
        cone = solution.cones[problem]
        own = np.arange(*np.searchsorted(problems, [problem, problem + 1]))
        assert cone is not None
        curved = np.zeros(len(own), bool) if bend is None else bend[own].any(axis=(1, 2))
        found.recedes[own[~curved]] = cone.recedes(slope[own[~curved]])
        if len(own := own[curved]):
            # Its slope along the cone could be 0 at this one point by chance.
            elsewhere = x[own] + cone.basis @ np.cos(np.arange(cone.basis.shape[1]))
            there = quantities(elsewhere, items[own], 1)[1]
            drift = np.maximum(lengths(slope[own] @ cone.basis), lengths(there @ cone.basis))
            unsettled[own] = ~(drift < _NEGLIGIBLE * se[own]) & varies[own]
    if len(own := np.flatnonzero(found.recedes.any(axis=1))):
        falls, rises = found.recedes[own].T
        found.kind[own] = np.where(falls & rises, Kind.UNIDENTIFIED, Kind.EDGE)
        value[own] = np.select([falls & rises, falls], [np.nan, low[own]], high[own])
    return found, unsettled


@np.errstate(all="ignore")
def is_stopped(solution: Solution, quantities: Quantities, problems: Ints, items: Ints) -> Mask:
    """Whether a bound, an inequality or a limit holds each estimate, judged with no profile."""
    found, unsettled = _from_gradients(solution, quantities, problems, items)
    slope = quantities(solution.maximum.x[problems], items, 1)[1]
    # On the way to a limit, the curvature leaves out the direction that leads there.
    unit = lengths(slope * solution.objective.space.unit[problems])
    on_its_way = unsettled & ~solution.maximum.smoothed[problems] & (found.se < _NEGLIGIBLE * unit)
    return np.asarray((found.kind >= Kind.EDGE) | on_its_way)


def _pinned_kind(solution: Solution, problems: Ints) -> Ints:
    """That of a quantity whose profile falls at once, and not as a parabola."""
    structure = solution.likelihood.structure
    support, inequality = structure.binding(solution.maximum[problems], problems)
    return first_that_holds([(support, Kind.SUPPORT), (inequality, Kind.CONSTRAINED)], Kind.SHARP)


def _around_start(pieces: Pieces, paths: nodes.Paths) -> Pieces:
    """The piece of each path that holds its start."""
    start = paths.start[pieces.path]
    distance = np.abs(start - np.clip(start, *pieces.ends.T))
    found = Pieces(
        np.arange(len(paths)),
        np.full((len(paths), 2), np.nan),
        np.full((len(paths), 2), Evidence.NOT_FOUND, np.intp),
        np.zeros((len(paths), *pieces.x.shape[1:])),
    )
    nearest = pieces[ranks_within(pieces.path, distance) == 0]
    found[nearest.path] = nearest
    return found


def _from_profiles(request: Request) -> Estimates:
    solution, found = request.solution, request.estimates
    paths = request.paths(np.full(len(request), _DROPS[0]))
    traced = solution.traced(request.quantities, paths, request.explored, 2 * _DROPS[0])
    wide = _around_start(traced.pieces, paths)
    # Both ends are where the curvature puts them, so the profile is that parabola.
    parabola = np.sqrt(2 * _DROPS[0]) * found.se[:, None]
    excess = SIDES * (wide.ends - found.value[:, None]) / parabola - 1
    regular = (np.abs(excess) < _SYMMETRIC).all(axis=1) & (np.abs(excess.mean(axis=1)) < _SAME_SE)
    if len(rest := np.flatnonzero(~regular)):
        found[rest] = _as_the_set_shrinks(request[rest], wide[rest], traced.renumbered(rest))
    return found


def _as_the_set_shrinks(request: Request, wide: Pieces, traced: tracing.Trace) -> Estimates:
    solution, found, n = request.solution, request.estimates, len(request)
    paths = request.paths(np.full(n, _DROPS[1]))
    traced = solution.traced(request.quantities, paths, traced, 2 * _DROPS[1])
    narrow = _around_start(traced.pieces, paths)
    ends, on_edge = narrow.ends, narrow.ends == paths.edges
    widths = np.diff(wide.ends)[:, 0], np.diff(ends)[:, 0]
    ratio = np.where(widths[1] > 0, widths[1] / widths[0], 0)
    shrinks = np.isfinite(widths[1]) & (ratio < _SHRINKS)
    settled = (narrow.evidence != Evidence.SOLVED) | shrinks[:, None]
    settled[~settled] = _is_flat(request, paths, wide, narrow, *np.nonzero(~settled))

    # A stretch that is level at one end and still rising towards the other has its limit there.
    one_way = ~shrinks & (settled[:, 0] != settled[:, 1])
    one_way &= (narrow.evidence != Evidence.SOLVED).any(axis=1)
    limit, level = ends[np.arange(n), settled.argmax(axis=1)], ~shrinks & settled.all(axis=1)
    # A set that shrinks against an end which does not move has that end as its limit.
    exact = np.isin(narrow.evidence, [Evidence.JUMP, Evidence.BOUND, Evidence.LIMIT_FOUND])
    exact = np.where(on_edge.any(axis=1)[:, None], on_edge, exact & (ratio < _PARABOLA[0])[:, None])
    cases = [one_way, level, shrinks & exact.any(axis=1)]
    end = ends[np.arange(n), exact.argmax(axis=1)]
    value = np.select(cases, [limit, ends.mean(axis=1), end], found.value)

    pinned = shrinks & ((ratio < _KINK) | (narrow.evidence == Evidence.BOUND).any(axis=1))
    parabolic = shrinks & (ratio > _PARABOLA[0]) & (ratio < _PARABOLA[1])
    parabolic &= (narrow.evidence == Evidence.SOLVED).all(axis=1)
    lost = narrow.evidence >= Evidence.DEGENERATE
    redundant, own = np.zeros(n, bool), request[np.flatnonzero(~shrinks)]
    redundant[~shrinks] = is_redundant(solution, own.quantities, own.problems, own.items)
    verdicts = [
        (redundant, Kind.UNIDENTIFIED),
        # A peak so shallow that this set runs up a spike is only a shoulder of that spike.
        (~level & (wide.evidence == Evidence.DEGENERATE).any(axis=1), Kind.UNRESOLVED),
        (np.isnan(widths[1]) | (one_way & (lost & settled).any(axis=1)), Kind.UNRESOLVED),
        (level & (on_edge | lost).any(axis=1), Kind.UNIDENTIFIED),
        (level, Kind.PLATEAU),
        ((value[:, None] == paths.edges).any(axis=1), Kind.EDGE),
        (parabolic, Kind.REGULAR),
    ]
    kind = first_that_holds(verdicts, Kind.SHARP)
    pinned &= kind == Kind.SHARP
    kind[pinned] = _pinned_kind(solution, request.problems[pinned])
    measured = widths[1] / (2 * np.sqrt(2 * _DROPS[1]))
    se = np.where(np.abs(found.se / measured - 1) < _SAME_SE, found.se, measured)
    value[kind >= Kind.UNIDENTIFIED] = np.nan
    return replace(found, value=value, se=se, kind=kind)


def _is_flat(
    request: Request, paths: nodes.Paths, wide: Pieces, narrow: Pieces, k: Ints, side: Ints
) -> Mask:
    """Whether the profile has reached its top a little way inside the ends of the narrow sets."""
    if not len(k):
        return np.zeros(0, bool)
    solution, problems, end = request.solution, request.problems[k], narrow.ends[k, side]
    room = np.fmin(np.diff(narrow.ends)[k, 0] / 2, paths.axis[k].rate(end))
    moved = np.fmin(_PROBE * np.abs(wide.ends[k, side] - end), room)
    held = constraints.Equals(request.quantities, request.items[k], end - SIDES[side] * moved)
    found = newton.maximize(solution.objective, narrow.x[k, side], problems, [held])
    top = solution.maximum[problems]
    return found.converged & (np.abs(top.value - found.value) < _FLAT + NOISE_MARGIN * found.noise)
