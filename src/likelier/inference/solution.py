"""The maximum of each problem of a likelihood, with all that is known around it."""

from __future__ import annotations

from dataclasses import field, replace
from enum import IntEnum
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from likelier.arrays import Floats, Ints, Mask, largest_of, pairs_with
from likelier.inference.curvature import Curvature, generic_step
from likelier.likelihood.protocol import Likelihood
from likelier.likelihood.quantities import Quantities, Selection, parameters_of
from likelier.model.coordinates import PLAIN
from likelier.optimize import newton, nodes, tracing
from likelier.optimize.matrices import dot, lengths, spread_of, times
from likelier.optimize.maximum import Maximum
from likelier.optimize.objective import Objective, Quantity, Space
from likelier.optimize.region import Points, Region
from likelier.optimize.sets import Pieces
from likelier.optimize.tolerances import (
    FAR_ABOVE_NOISE,
    HIGHER,
    LOOSE_TIE,
    NOISE_MARGIN,
    ROUNDING_TIE,
    TIE,
)
from likelier.records import dataclass

if TYPE_CHECKING:
    from likelier.inference.sandwich import Sandwich
    from likelier.likelihood.recession import Cone

_SAME_MODE = 1e-2
"""In squared standard errors."""
_ASIDE = 1e-5
"""In standard errors."""
_SPAN, _SPANNING = 2.0, 12
"""In standard errors. And the most coordinates whose ends serve as seeds."""
_SAME_FIT = 1e-4
"""In each unit's log-likelihood."""


class Status(IntEnum):
    """Its name in lower case is the word that users see."""

    OK = 0
    BOUNDARY = 1
    UNIDENTIFIED = 2
    UNBOUNDED = 3
    NOT_CONVERGED = 4
    INVALID_DATA = 5
    NO_DATA = 6


STATUS_WORDS = np.array([status.name.lower() for status in Status], dtype=object)


class HigherPeak(Exception):
    """A profile found points above the maxima of some problems."""

    def __init__(self, problems: Ints, x: Floats) -> None:
        self.problems, self.x = problems, x


@dataclass
class SpecialMaxima(Points):
    """The maxima of the special cases that were climbed. None owes its height to a spike."""

    held: Mask
    idle: Mask
    """The coordinates that can each take any value there at no loss."""

    @classmethod
    def none(cls, size: int) -> SpecialMaxima:
        x, marks = np.zeros((0, size)), np.zeros((0, size), bool)
        return cls(np.zeros(0, np.intp), x, np.zeros(0), marks, marks)

    def highest(self, count: int) -> Floats:
        return largest_of(self.owner, self.value, count)

    def heights_within(self, objective: Objective, x: Floats, problems: Ints) -> Floats:
        """How high each point is once it is put into the special case that suits it best."""
        point, case = pairs_with(problems, self.owner)
        within = np.where(self.held[case], self.x[case], x[point])
        values = objective(within, problems[point], 0).value if len(point) else np.zeros(0)
        return largest_of(point, values, len(x))

    def plateaus(self, space: Space, problems: Ints, index: Ints, start: Floats) -> Floats:
        """For some coordinates, a height that holds from `start` to each edge of its range."""
        path, case = pairs_with(problems, self.owner)
        idle = (index[path] >= 0) & self.idle[case, index[path]]
        path, case = path[idle], case[idle]
        rows, own, kept = np.arange(len(path)), problems[path], []
        for values in (start[path], *(edge[rows, index[path]] for edge in space.box(own))):
            x = self.x[case]
            x[rows, index[path]] = values
            kept.append(space.keeps_inequalities(x, own))
        heights = (np.where(kept[0] & side, self.value[case], -np.inf) for side in kept[1:])
        return np.column_stack([largest_of(path, each, len(problems)) for each in heights])


@dataclass
class Solution:
    """Arrays are by problem. Where there is no maximum, they mean nothing."""

    likelihood: Likelihood
    objective: Objective
    """The likelihood's own, kept to the labelling of the estimates."""
    maximum: Maximum
    status: Ints
    curvature: Curvature
    cones: list[Cone | None]
    """Where the peak is regular but for some flat directions, those directions."""
    modes: Points
    """The other local maxima, highest first."""
    left_out: Points
    """Higher points that are degenerate, though not so narrow as to be plain spikes."""
    seeds: Points
    """Points from which to look for other branches of a profile."""
    special: SpecialMaxima
    single_branch: Mask
    """Whether nothing suggests that a profile has a second branch."""
    explored: tracing.Trace | None = None
    """The parameters' profiles, where the fit traced them. Paths are numbered as by `key`."""
    known: Pieces | None = None
    """The parameters' sets at the usual level, where the fit found them, numbered likewise."""
    logged: Floats = field(default_factory=lambda: np.zeros(0))
    """By `key`, the sign of each parameter that those hold on a log scale, and otherwise 0."""
    sandwich: Sandwich | None = None
    """If there is one, standard errors and Wald tests come from it."""

    @property
    def problems(self) -> Ints:
        """Those that have a maximum."""
        return (self.status <= int(Status.UNIDENTIFIED)).nonzero()[0]

    @cached_property
    def free(self) -> Ints:
        return np.flatnonzero(self.likelihood.parameters.free)

    @cached_property
    def parameters(self) -> Quantities:
        return parameters_of(self.likelihood.parameters, self.free)

    def key(self, problems: Ints, columns: Ints) -> Ints:
        """One number for a free parameter of a problem."""
        return problems * len(self.free) + columns

    @cached_property
    def has_cone(self) -> Mask:
        return np.array([cone is not None for cone in self.cones], dtype=bool)

    @property
    def loglik(self) -> Floats:
        # A limit that makes the data certain is approached, but never quite reached.
        value, interior = self.maximum.value, self.curvature.regular & ~self.has_cone
        return np.where((np.abs(value) < TIE / 10) & ~interior, 0, value)

    @property
    @np.errstate(all="ignore")
    def seeds_and_ends(self) -> Points:
        """With points that span the region after any search: by a parabola, the ends of each
        coordinate, and of the sums and differences of the first few.
        """
        own, axes = (
            np.flatnonzero(self.curvature.regular),
            np.eye(_SPANNING, self.maximum.x.shape[1]),
        )
        root = self.curvature.root[own]
        spreads = axes @ root
        spreads /= np.linalg.norm(spreads, axis=2, keepdims=True)
        one, other = spreads[:, [0, 0, 1]], spreads[:, [1, 2, 2]]
        spreads = np.hstack([spreads, one + other, one - other])
        ways = (
            _SPAN * spreads / np.linalg.norm(spreads, axis=2, keepdims=True) @ root.swapaxes(1, 2)
        )
        x = self.maximum.x[own, None] + np.hstack([ways, -ways])
        place, way = np.nonzero(np.isfinite(x).all(axis=2))
        ends = Points(own[place], x[place, way], np.full(len(place), -np.inf))
        return Points.join([self.seeds, ends])

    def region(self, depth: float = np.inf) -> Region:
        """A finite `depth` confines it to what is already known that near to the top."""
        structure, everyone = self.likelihood.structure, np.arange(len(self.status))
        seeds = self.seeds_and_ends
        seeds = seeds[seeds.value >= self.maximum.value[seeds.owner] - depth]
        admits = self.keeps_labels if structure.periodic else None
        within = partial(self.special.heights_within, self.objective)
        ordinary = within if len(self.special) else None
        region = Region(self.objective, everyone, self.maximum, structure.unimodal, seeds)
        return replace(
            region,
            ordinary=ordinary,
            challenged=depth == np.inf,
            admits=admits,
            regular=self.curvature.regular & ~self.has_cone,
        )

    def paths(
        self, quantities: Quantities, problems: Ints, items: Ints, drop: Floats, wanted: Mask
    ) -> nodes.Paths:
        """Each axis has the size that its quantity has at a moderate point."""
        space, index = self.objective.space, quantities.coordinate(items)
        scales, unit = quantities.scales[items], space.unit[problems]
        centre = space.off_bounds(self.likelihood.centre(problems), problems)
        (start, own, _), (origin, central, _) = (
            quantities(x, items, 1) for x in (self.maximum.x[problems], centre)
        )
        own, central = (dot(np.abs(slope), unit) for slope in (own, central))
        own = np.where((own > 0) & (own < np.inf), own, np.where(start, np.abs(start), 1))
        moderate = np.isfinite(origin + central) & (central > 0)
        origin, size = np.where(moderate, origin, start), np.where(moderate, central, own)
        if isinstance(quantities, Selection):
            # The logarithm of a minute coordinate has a vast slope, which says nothing of its size.
            size[quantities.logs_a_coordinate(items)] = 1
        logged, edges = scales.kind != PLAIN, np.stack(scales.edges, axis=1)
        if len(bare := np.flatnonzero(index >= 0)):
            where = problems[bare], index[bare]
            origin[bare] = space.origin[where]
            box = np.column_stack([space.low[where], space.high[where]])
            edges[bare] = np.where((scales.kind[bare] == PLAIN)[:, None], box, edges[bare])
        plateaus = self.special.plateaus(space, problems, index, start)
        return nodes.Paths(
            problems, items, start, drop, origin, size, logged, edges, wanted, plateaus
        )

    def traced(
        self,
        quantities: Quantities,
        paths: nodes.Paths,
        earlier: tracing.Trace | None,
        depth: float = np.inf,
    ) -> tracing.Trace:
        region = self.region(depth)
        region = replace(region, unimodal=self.is_unimodal(quantities, paths.owner, paths.item))
        found = tracing.trace(region, quantities, paths, earlier.nodes if earlier else None)
        self.check_top(found.highest, np.arange(len(self.status)))
        return found

    def is_unimodal(self, quantities: Quantity, problems: Ints, items: Ints) -> bool:
        """One peak stays one with a linear quantity held, but not always with a curved one."""
        if not self.likelihood.structure.unimodal:
            return False
        bend = quantities(self.maximum.x[problems], items)[2]
        return bend is None or not bend.any()

    @np.errstate(all="ignore")
    def off_stationary(
        self, quantities: Quantity, problems: Ints, items: Ints
    ) -> tuple[Solution, Mask]:
        """Which quantities have no slope at the peak, as (a - b)^2 has if the estimates are equal,
        or no finite one, as log(2*a) has if a bound holds a at 0.

        No path can set out from there, so the solution that is returned has those peaks moved by a
        step that loses only rounding error.
        """
        x, root = self.maximum.x, self.curvature.root
        aside = x + _ASIDE * generic_step(root)
        here, there = (
            spread_of(root, problems, quantities(at[problems], items, 1)[1]) for at in (x, aside)
        )
        flat = ~(lengths(there - here) <= lengths(there) / 2) & np.isfinite(lengths(there))
        flat &= self.curvature.regular[problems]
        moved = np.where(np.isin(np.arange(len(x)), problems[flat])[:, None], aside, x)
        if (inside := self.off_bounds) is not x:
            level, slope, _ = quantities(x[problems], items, 1)
            beside, its_slope, _ = quantities(inside[problems], items, 1)
            unit = self.objective.space.unit[problems]
            changed = ~(lengths((its_slope - slope) * unit) <= lengths(its_slope * unit) / 2)
            stuck = (changed | np.isinf(level)) & np.isfinite(beside)
            moved[problems[stuck]] += (inside - x)[problems[stuck]]
            flat |= stuck
        if not flat.any():
            return self, flat
        return replace(self, maximum=replace(self.maximum, x=moved)), flat

    @property
    def off_bounds(self) -> Floats:
        """The peaks, just inside any bounds that they press on, which costs only rounding error."""
        x, pull = self.maximum.x, self.maximum.gradient
        pressed = self.curvature.on_bound & self.likelihood.parameters.free
        return x - ROUNDING_TIE / np.where(pressed, pull, np.inf) if pressed.any() else x

    def check_top(self, found: Maximum, problems: Ints) -> None:
        top = self.maximum.value + HIGHER + NOISE_MARGIN * self.maximum.noise
        if (higher := found.converged & (found.assured > top[problems])).any():
            raise HigherPeak(problems[higher], found.x[higher])

    def is_elsewhere(self, x: Floats, problems: Ints) -> Mask:
        """Whether each point is clear of the peak."""
        gap, peak = x - self.maximum.x[problems], self.maximum[problems]
        distance = np.abs(dot(gap, times(peak.hessian, gap)))
        return np.asarray(distance > _SAME_MODE + FAR_ABOVE_NOISE * peak.noise)

    def same_fit(self, x: Floats, other: Floats, problem: int) -> bool:
        one, two = (self.likelihood.contributions(point, problem).values for point in (x, other))
        return bool(np.allclose(one, two, rtol=_SAME_FIT, atol=_SAME_FIT))

    def keeps_labels(self, x: Floats, problems: Ints) -> Mask:
        """Whether each point, let go, climbs to anything but a distant copy of a known mode."""
        found = newton.maximize(self.objective, x, problems, iterations=40)
        kept = np.ones(len(x), bool)
        tops = Points(np.arange(len(self.status)), self.maximum.x, self.maximum.value)
        modes = Points.join([tops, self.modes])
        for k in np.flatnonzero(found.converged & self.curvature.regular[problems]).tolist():
            equal = (modes.owner == problems[k]) & (abs(modes.value - found.value[k]) < LOOSE_TIE)
            gaps = modes.x[equal] - found.x[k]
            far = np.abs(np.einsum("bi,ij,bj->b", gaps, found.hessian[k], gaps)) > _SAME_MODE
            if far.all():
                kept[k] = not any(self.same_fit(found.x[k], m, problems[k]) for m in modes.x[equal])
        return kept
