"""Likelihood-ratio, Wald and score statistics for a null, and their degrees of freedom."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.inference.curvature import generic_step
from likelier.inference.equations import Equation
from likelier.inference.estimates import Kind, Request
from likelier.inference.null import Null, maximum_under
from likelier.inference.redundancy import redundant_directions
from likelier.inference.reference import Reference
from likelier.inference.score import score_statistic
from likelier.inference.solution import Solution
from likelier.optimize.constraints import (
    DEPENDENT_IF_CURVED,
    DEPENDENT_IF_LINEAR,
    Equals,
    constrained,
)
from likelier.optimize.matrices import diagonal, rank, rescaled, spread_of
from likelier.optimize.tolerances import TIE
from likelier.records import dataclass

_NO_CURVATURE = 1e-11
"""An eigenvalue of a matrix whose diagonal is 1 without the null."""


@dataclass
class HypothesisTest:
    """Each item of some equations in each problem that has a maximum.

    Arrays have an entry for each such pair, problem after problem. NaN marks what was not verified.
    """

    solution: Solution
    equations: list[Equation]

    @property
    def conditions(self) -> list[Equation]:
        """What is taken to hold under the alternative too."""
        return []

    @cached_property
    def problems(self) -> Ints:
        return self.solution.problems.repeat(len(self.equations[0].quantities))

    @cached_property
    def held(self) -> list[Equals]:
        return [equation.held(len(self.problems)) for equation in self.equations]

    @cached_property
    def null(self) -> Null:
        return maximum_under(self.solution, self.problems, self.held)

    @cached_property
    def deviance(self) -> Floats:
        """The likelihood-ratio statistic."""
        return self.null.deviance

    @cached_property
    def direction(self) -> Floats:
        """The sign of left - right at the estimate, for the first equation."""
        first = self.equations[0]
        level = self.held[0].level(self.null.unrestricted)
        return np.asarray(first.sign * np.sign(level - first.target))

    @property
    def signed_root(self) -> Floats:
        return np.asarray(self.direction * np.sqrt(self.deviance))

    @cached_property
    def _tolerance(self) -> float:
        x, item = self.solution.maximum.x[self.problems[:1]], np.zeros(1, np.intp)
        bends = [equation.quantities(x, item)[2] for equation in self.equations]
        curved = any(bend is not None and bend.any() for bend in bends)
        return 10 * DEPENDENT_IF_CURVED if curved else DEPENDENT_IF_LINEAR

    def _slopes(self, x: Floats, members: Ints) -> Floats:
        """Member by equation by coordinate."""
        return np.stack([e.quantity(x, e.items[members], 1)[1] for e in self.held], axis=1)

    def _independent(self, k: int) -> int:
        """The number of equations that do not follow from the others."""
        if len(self.equations) == 1:
            return 1
        problem = self.problems[k]
        x = self.null.maximum.x[k] if self.null.found[k] else self.solution.maximum.x[problem]
        (slopes,) = self._slopes(x[None], np.array([k]))
        return rank(slopes * self.solution.objective.space.unit[problem], self._tolerance)

    @cached_property
    @np.errstate(all="ignore")
    def _extra_flats(self) -> Ints:
        """How many more directions mean nothing under the null than without it. May be negative.

        They are counted at points with no special values, so the data's own accidents, such as
        separation, do not count. The Jacobian of the arguments shows those of a formula. The
        information shows those of a family, as when a mixture loses a component.
        """
        solution, found = self.solution, np.zeros(len(self.problems), np.intp)
        likelihood, problems = solution.likelihood, self.problems
        ordinary = solution.curvature.regular[problems] & ~solution.has_cone[problems]
        odd = np.flatnonzero(~(ordinary & likelihood.structure.unimodal))
        if not len(odd):
            return found
        problems, objective = problems[odd], likelihood.objective
        distinct, place = np.unique(problems, return_inverse=True)
        generic = redundant_directions(solution, distinct)[0][place]
        best = np.where(self.null.found[odd, None], self.null.maximum.x[odd], generic)
        if likelihood.structure.sensitivity(generic[:1], problems[:1]) is None:
            found[odd] = self._flats_at(best, generic, odd)
            return found
        null = constrained(objective.space, generic, problems, [e[odd] for e in self.held])[0]
        found[odd] = self._flats_at(null, generic, odd)
        # A far null can put that point where the data are saturated or impossible. A direction
        # that truly means nothing is flat at the null's own maximum too.
        if len(own := np.flatnonzero((found[odd] > 0) & self.null.found[odd])):
            there = self._flats_at(best[own], generic[own], odd[own])
            found[odd[own]] = there.clip(0, found[odd[own]])
        return found

    def _flats_at(self, null: Floats, generic: Floats, members: Ints) -> Ints:
        """The information has no fewer flat directions than the Jacobian, and no more than the
        data's own scores. It is costly, so it is found only where those two differ.
        """
        likelihood, problems = self.solution.likelihood, self.problems[members]

        def count(matrix: Callable[[Floats, Ints], Floats | None], own: Ints) -> Floats:
            under, whole = (matrix(x[own], problems[own]) for x in (null, generic))
            if whole is None or under is None:
                return np.full((len(own), 2), np.nan)
            return self._nullities(under, whole, null[own], members[own])

        everyone = np.arange(len(problems))
        fewest = count(likelihood.structure.sensitivity, everyone)
        known = np.flatnonzero(~np.isnan(fewest[:, 0]))
        exact = np.full_like(fewest, np.nan)
        if len(known):
            exact[known] = count(likelihood.score_products, known)
            # A few rows with vast arguments can hide the Jacobian's other directions.
            fewest[known] = np.fmin(fewest[known], exact[known])
        if len(rest := np.flatnonzero((exact != fewest).any(axis=1))):
            exact[rest] = count(likelihood.information, rest)
        by_formula, by_family = (each[:, 0] - each[:, 1] for each in (fewest, exact))
        larger = np.fmax(by_formula, by_family)
        lost = np.where((larger > 0) | np.isnan(by_formula), larger, by_formula)
        return np.asarray(np.nan_to_num(lost), dtype=np.intp)

    def _nullities(self, under: Floats, whole: Floats, null: Floats, members: Ints) -> Floats:
        """The numbers of flat directions under the null and without it, or NaN."""
        likelihood, problems = self.solution.likelihood, self.problems[members]
        found = np.full((len(problems), 2), np.nan)
        size = np.maximum(np.abs(diagonal(whole)), np.abs(diagonal(under)))
        scale = np.where(size > 0, size**-0.5, likelihood.objective.space.unit[problems])
        under, whole = rescaled(under, scale), rescaled(whole, scale)
        slopes, free = self._slopes(null, members) * scale[:, None], likelihood.parameters.free
        for k in range(len(problems)):
            if np.isfinite(whole[k].sum() + under[k].sum() + slopes[k].sum()):
                held = self._nullity(under[k], slopes[k], free)
                found[k] = held, self._nullity(whole[k], slopes[k, :0], free)
        return found

    def _nullity(self, matrix: Floats, slopes: Floats, free: Mask) -> int:
        """The number of flat directions that keep the equations with these slopes."""
        slopes, matrix = slopes[:, free], matrix[np.ix_(free, free)]
        size = np.linalg.norm(slopes, axis=1, keepdims=True)
        tangent = np.eye(len(matrix))
        if len(slopes):
            axes = np.linalg.svd(slopes / np.where(size > 0, size, 1))[2]
            tangent = axes[rank(slopes, self._tolerance) :]
        curvatures = np.linalg.eigvalsh(tangent @ matrix @ tangent.T)
        return int(np.count_nonzero(np.abs(curvatures) < _NO_CURVATURE))

    @cached_property
    def _edges(self) -> Ints:
        """How many degrees of freedom are added by estimates at an edge of the support."""
        solution, problems = self.solution, self.problems
        if not solution.likelihood.structure.binding(solution.maximum[problems], problems)[0].any():
            return np.zeros(len(problems), np.intp)
        counts = np.array([Request.of(solution, e.quantities).df for e in self.equations])
        return np.asarray(counts[0] - 1 if len(counts) == 1 else (counts > 1).sum(axis=0))

    def removed(self, k: int) -> int:
        """The parameters that the null removes. One at an edge of the support counts twice."""
        return self._independent(k) + int(self._extra_flats[k]) + int(self._edges[k])

    def df(self, k: int) -> int:
        """A quantity that is not identified may still be bounded. A null beyond those bounds costs
        likelihood, and is tested as its interval is found, with one degree of freedom.
        """
        return max(self.removed(k), int(self.deviance[k] > 10 * TIE))

    def vanishing(self, k: int) -> int:
        """How many parameters mean nothing once the null holds.

        The correlations of an effect that has lost its spread do not count. As covariances they
        are ordinary parameters, which the null sets to 0 (Stram and Lee, 1994).
        """
        if self._extra_flats[k] <= 0:
            return 0
        coordinates, x = self.solution.likelihood.parameters, self.null.maximum.x[k]
        lost = coordinates.lost_correlations(coordinates.at_edge_of_log(x) & (x < 0))
        return max(int(self._extra_flats[k] - np.count_nonzero(lost)), 0)

    @cached_property
    def is_restricted(self) -> bool:
        """Whether the likelihood is REML's, and the null is about its fixed effects."""
        method = self.solution.likelihood.method
        if method is None or method.fixed is None:
            return False
        x = self.solution.likelihood.centre(self.problems)
        slopes = self._slopes(x + generic_step(np.eye(x.shape[1])), np.arange(len(x)))
        return bool(slopes[..., method.fixed.coordinates].any())

    @property
    def on_boundary(self) -> int:
        return sum(equation.edge != 0 for equation in self.equations)

    def reference(self, k: int) -> Reference | None:
        return Reference.of(self.df(k), self.on_boundary, self.vanishing(k))

    @cached_property
    def wald(self) -> Floats:
        if self.solution.sandwich is not None:
            return np.array([statistic for statistic, _ in self.robust])
        return np.asarray((self._linearised[1] ** 2).sum(axis=1))

    @cached_property
    def robust(self) -> list[tuple[float, float]]:
        """The sandwich's Wald statistic, and the least share that it sees of a tested variance."""
        sandwich, found = self.solution.sandwich, [(np.nan, np.nan)] * len(self.problems)
        for k, (directions, gap) in enumerate(zip(*self._linearised, strict=True)):
            if sandwich is not None and not np.isnan(gap).any():
                basis = np.linalg.svd(directions, full_matrices=False)[2][: self._independent(k)]
                found[k] = sandwich.wald(basis, gap)
        return found

    @cached_property
    def _linearised(self) -> tuple[Floats, Floats]:
        """The equations' directions, and the step from the null to the estimate.

        Both are in standard errors, on the scale that the equations were written in.
        """
        solution, problems = self.solution, self.problems
        gaps, spreads, regular = [], [], np.ones(len(problems), bool)
        for equation, held in zip(self.equations, self.held, strict=True):
            regular &= Request.of(solution, equation.difference).estimates.kind == Kind.REGULAR
            level, slope, _ = equation.difference(self.null.unrestricted, held.items, 1)
            gaps.append(level)
            spreads.append(spread_of(solution.curvature.root, problems, slope))
        gap, spread = np.stack(gaps, axis=1), np.stack(spreads, axis=1)
        size = np.linalg.norm(spread, axis=2)
        regular &= (np.isfinite(gap) & (size > 0)).all(axis=1)
        step = np.full((len(problems), spread.shape[2]), np.nan)
        spread[regular] /= size[regular, :, None]
        inverse = np.linalg.pinv(spread[regular], self._tolerance)
        step[regular] = np.einsum("bij,bj->bi", inverse, gap[regular] / size[regular])
        return spread, step

    @cached_property
    def score(self) -> Floats:
        solution, null = self.solution, self.null
        x = np.where(null.found[:, None], null.maximum.x, solution.maximum.x[self.problems])
        usable = null.found & (self.on_boundary == 0) & ~null.maximum.smoothed
        slopes = self._slopes(x, np.arange(len(x)))
        return np.where(usable, score_statistic(solution, x, self.problems, slopes), np.nan)
