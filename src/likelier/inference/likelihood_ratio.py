"""Likelihood-ratio, Wald and score statistics for a null, and their degrees of freedom."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.inference.curvature import generic_step
from likelier.inference.equations import Equation
from likelier.inference.estimates import Kind, Request
from likelier.inference.null import Null, maximum_under
from likelier.inference.redundancy import redundant_directions
from likelier.inference.reference import Reference
from likelier.inference.solution import Solution
from likelier.likelihood.quantities import quantity_of
from likelier.optimize.constraints import DEPENDENT_IF_CURVED, DEPENDENT_IF_LINEAR, constrained
from likelier.optimize.endpoints import spread_of
from likelier.optimize.matrices import conjugate, diagonal, dot, rank, rescaled
from likelier.optimize.tolerances import TIE

_NO_CURVATURE = 1e-11
"""An eigenvalue of a matrix whose diagonal is 1 without the null."""


@dataclass
class HypothesisTest:
    """One hypothesis in each problem that has a maximum. NaN marks what was not verified."""

    solution: Solution
    equations: list[Equation]

    @cached_property
    def null(self) -> Null:
        problems = self.solution.problems
        return maximum_under(
            self.solution, problems, [e.held(len(problems)) for e in self.equations]
        )

    @cached_property
    def deviance(self) -> Floats:
        """The likelihood-ratio statistic."""
        return self.null.deviance

    @cached_property
    def direction(self) -> Floats:
        """The sign of left - right at the estimate, for the first equation."""
        first = self.equations[0]
        level = first.quantities.values(self.null.unrestricted, 0 * self.solution.problems)
        return np.asarray(first.sign * np.sign(level - first.target))

    @property
    def signed_root(self) -> Floats:
        return np.asarray(self.direction * np.sqrt(self.deviance))

    @cached_property
    def _tolerance(self) -> float:
        x, item = self.solution.maximum.x[self.solution.problems[:1]], np.zeros(1, np.intp)
        bends = [equation.quantities(x, item)[2] for equation in self.equations]
        curved = any(bend is not None and bend.any() for bend in bends)
        return 10 * DEPENDENT_IF_CURVED if curved else DEPENDENT_IF_LINEAR

    def _slopes(self, x: Floats) -> Floats:
        """Point by equation by coordinate."""
        items = np.zeros(len(x), np.intp)
        return np.stack(
            [equation.quantities(x, items, 1)[1] for equation in self.equations], axis=1
        )

    def _independent(self, k: int) -> int:
        """The number of equations that do not follow from the others."""
        if len(self.equations) == 1:
            return 1
        problem = self.solution.problems[k]
        x = self.null.maximum.x[k] if self.null.found[k] else self.solution.maximum.x[problem]
        return rank(
            self._slopes(x[None])[0] * self.solution.objective.space.unit[problem], self._tolerance
        )

    @cached_property
    @np.errstate(all="ignore")
    def _extra_flats(self) -> Ints:
        """How many more directions mean nothing under the null than without it. May be negative.

        They are counted at points with no special values, so the data's own accidents, such as
        separation, do not count. The Jacobian of the arguments shows those of a formula. The
        information shows those of a family, as when a mixture loses a component.
        """
        solution, found = self.solution, np.zeros(len(self.solution.problems), np.intp)
        likelihood, problems = solution.likelihood, solution.problems
        ordinary = solution.curvature.regular[problems] & ~solution.has_cone[problems]
        odd = np.flatnonzero(~(ordinary & likelihood.structure.unimodal))
        if not len(odd):
            return found
        problems, objective = problems[odd], likelihood.objective
        generic, _ = redundant_directions(solution, problems)
        best = np.where(self.null.found[odd, None], self.null.maximum.x[odd], generic)
        if likelihood.structure.sensitivity(generic[:1], problems[:1]) is None:
            found[odd] = self._flats_at(best, generic, problems)
            return found
        held = [equation.held(len(odd)) for equation in self.equations]
        null = constrained(objective.space, generic, problems, held)[0]
        found[odd] = self._flats_at(null, generic, problems)
        # A far null can put that point where the data are saturated or impossible. A direction
        # that truly means nothing is flat at the null's own maximum too.
        if len(own := np.flatnonzero((found[odd] > 0) & self.null.found[odd])):
            there = self._flats_at(best[own], generic[own], problems[own])
            found[odd[own]] = there.clip(0, found[odd[own]])
        return found

    def _flats_at(self, null: Floats, generic: Floats, problems: Ints) -> Ints:
        """The information has no fewer flat directions than the Jacobian, and no more than the
        data's own scores. It is costly, so it is found only where those two differ.
        """
        likelihood = self.solution.likelihood

        def count(matrix: Callable[[Floats, Ints], Floats | None], own: Ints) -> Floats:
            under, whole = (matrix(x[own], problems[own]) for x in (null, generic))
            if whole is None or under is None:
                return np.full((len(own), 2), np.nan)
            return self._nullities(under, whole, null[own], problems[own])

        everyone = np.arange(len(problems))
        fewest = count(likelihood.structure.sensitivity, everyone)
        known = np.flatnonzero(~np.isnan(fewest[:, 0]))
        exact = np.full_like(fewest, np.nan)
        if len(known):
            exact[known] = count(likelihood.score_products, known)
        if len(rest := np.flatnonzero((exact != fewest).any(axis=1))):
            exact[rest] = count(likelihood.information, rest)
        by_formula, by_family = (each[:, 0] - each[:, 1] for each in (fewest, exact))
        larger = np.fmax(by_formula, by_family)
        lost = np.where((larger > 0) | np.isnan(by_formula), larger, by_formula)
        return np.asarray(np.nan_to_num(lost), dtype=np.intp)

    def _nullities(self, under: Floats, whole: Floats, null: Floats, problems: Ints) -> Floats:
        """The numbers of flat directions under the null and without it, or NaN."""
        likelihood, found = self.solution.likelihood, np.full((len(problems), 2), np.nan)
        size = np.maximum(np.abs(diagonal(whole)), np.abs(diagonal(under)))
        scale = np.where(size > 0, size**-0.5, likelihood.objective.space.unit[problems])
        under, whole = rescaled(under, scale), rescaled(whole, scale)
        slopes, free = self._slopes(null) * scale[:, None], likelihood.parameters.free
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
        solution, problems = self.solution, self.solution.problems
        if not solution.likelihood.structure.binding(solution.maximum[problems], problems)[0].any():
            return np.zeros(len(problems), np.intp)
        counts = np.array([Request.of(solution, e.quantities).df for e in self.equations])
        return np.asarray(counts[0] - 1 if len(counts) == 1 else (counts > 1).sum(axis=0))

    def df(self, k: int) -> int:
        """The parameters that the null removes. One at an edge of the support counts twice.

        A quantity that is not identified may still be bounded. A null beyond those bounds costs
        likelihood, and is tested as its interval is found, with one degree of freedom.
        """
        found = self._independent(k) + int(self._extra_flats[k]) + int(self._edges[k])
        return max(found, int(self.deviance[k] > 10 * TIE))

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
        x = self.solution.likelihood.centre(self.solution.problems[:1])
        return bool(
            self._slopes(x + generic_step(np.eye(x.shape[1])))[..., method.fixed.coordinates].any()
        )

    @property
    def on_boundary(self) -> int:
        return sum(equation.edge != 0 for equation in self.equations)

    def reference(self, k: int) -> Reference | None:
        return Reference.of(self.df(k), self.on_boundary, self.vanishing(k))

    @cached_property
    def wald(self) -> Floats:
        if self.solution.sandwich is not None:
            return np.array([self.robust[0]])
        return np.asarray((self._linearised[1] ** 2).sum(axis=1))

    @cached_property
    def robust(self) -> tuple[float, float]:
        """The sandwich's Wald statistic, and the least share that it sees of a tested variance."""
        (directions,), (gap,) = self._linearised
        if self.solution.sandwich is None or np.isnan(gap).any():
            return np.nan, np.nan
        basis = np.linalg.svd(directions, full_matrices=False)[2][: self._independent(0)]
        return self.solution.sandwich.wald(basis, gap)

    @cached_property
    def _linearised(self) -> tuple[Floats, Floats]:
        """The equations' directions, and the step from the null to the estimate.

        Both are in standard errors, on the scale that the equations were written in.
        """
        solution, problems = self.solution, self.solution.problems
        gaps, spreads, regular = [], [], np.ones(len(problems), bool)
        for equation in self.equations:
            difference = quantity_of(
                equation.left - equation.right, solution.likelihood.parameters, natural=True
            )
            regular &= Request.of(solution, difference).estimates.kind == Kind.REGULAR
            level, slope, _ = difference(self.null.unrestricted, 0 * problems, 1)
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
    @np.errstate(all="ignore")
    def score(self) -> Floats:
        solution, problems, null = self.solution, self.solution.problems, self.null
        x = np.where(null.found[:, None], null.maximum.x, solution.maximum.x[problems])
        information = solution.likelihood.information(x, problems)
        gradient = solution.objective(x, problems, 1).gradient
        usable = null.found & (self.on_boundary == 0) & ~null.maximum.smoothed
        held = ~solution.likelihood.parameters.free | (diagonal(information) == 0)
        basis = conjugate(information, held)
        return np.where(usable & basis.definite, dot(gradient, basis.solve(gradient)), np.nan)
