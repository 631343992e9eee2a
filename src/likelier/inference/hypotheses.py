"""Likelihood-ratio, Wald and score statistics for a null hypothesis."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.estimate.quantities import quantity_of
from likelier.inference.equations import ROUNDING, Equation
from likelier.inference.intervals import Request
from likelier.inference.locate import Kind
from likelier.inference.null import Null, maximise_null
from likelier.inference.reference import Reference
from likelier.inference.solution import Solution, rank
from likelier.solve.linear import dot, invert


@dataclass
class Trial:
    """One hypothesis on trial in each group that has a maximum. NaN marks what was not verified."""

    solution: Solution
    equations: list[Equation]

    @cached_property
    def null(self) -> Null:
        which = self.solution.which
        constraints = [equation.constraint(len(which)) for equation in self.equations]
        return maximise_null(self.solution.optimum, which, constraints)

    @cached_property
    def deviance(self) -> Floats:
        """The likelihood-ratio statistic."""
        return self.null.deviance(self.solution.loglik)

    @cached_property
    def direction(self) -> Floats:
        """The sign of left - right at the estimate, for the first equation."""
        first, which = self.equations[0], self.solution.which
        level = first.quantities.values(self.null.estimates(self.solution), 0 * which)
        return np.asarray(first.sign * np.sign(level - first.target))

    @property
    def signed_root(self) -> Floats:
        return np.asarray(self.direction * np.sqrt(self.deviance))

    @cached_property
    def _requests(self) -> list[Request]:
        return [Request.of(self.solution, equation.quantities) for equation in self.equations]

    @cached_property
    def _extra_flats(self) -> Ints:
        """How many more directions mean nothing under the null than without it. May be negative."""
        found = np.zeros(len(self.solution.which), np.intp)
        under = self.null.solution
        found[under.which] = under.n_unidentified - self.solution.n_unidentified[under.which]
        return found

    @cached_property
    def _tolerance(self) -> float:
        """Equations that are not linear are parallel only where they hold exactly."""
        x, item = self.solution.optimum.peak.x[self.solution.which[:1]], np.zeros(1, np.intp)
        bends = [equation.quantities(x, item)[2] for equation in self.equations]
        return 1e-6 if any(bend is not None and bend.any() for bend in bends) else ROUNDING

    def _independent(self, k: int) -> int:
        """The number of equations that do not follow from the others."""
        if len(self.equations) == 1:
            return 1
        problem, position = self.solution.problem, self.solution.which[k : k + 1]
        optimum = self.solution.optimum
        found = self.null.peak.value[k] > -np.inf
        x = self.null.peak.x[k : k + 1] if found else optimum.peak.x[position]
        slopes = np.vstack([e.quantities(x, 0 * position, 1)[1] for e in self.equations])
        return rank(slopes * problem.space(optimum.groups[position]).unit, self._tolerance)

    def df(self, k: int) -> int:
        """The parameters that the null removes. One at an edge of the support counts twice."""
        extra = 0
        if (self.solution.kinds[k] == Kind.SUPPORT).any():
            counts = [int(request[np.array([k])].df[0]) for request in self._requests]
            extra = counts[0] - 1 if len(counts) == 1 else sum(count > 1 for count in counts)
        return self._independent(k) + int(self._extra_flats[k]) + extra

    def vanishing(self, k: int) -> int:
        """How many parameters mean nothing once the null holds."""
        return max(int(self._extra_flats[k]), 0)

    @property
    def on_boundary(self) -> int:
        return sum(equation.edge != 0 for equation in self.equations)

    def reference(self, k: int) -> Reference | None:
        return Reference.of(self.df(k), self.on_boundary, self.vanishing(k))

    @cached_property
    def wald(self) -> Floats:
        """On the scale that the equations were written in."""
        optimum, which = self.solution.optimum, self.solution.which
        coordinates = optimum.problem.coordinates
        gaps, spreads, regular = [], [], np.ones(len(which), bool)
        for equation in self.equations:
            difference = quantity_of(equation.left - equation.right, coordinates, natural=True)
            regular &= Request.of(self.solution, difference).located.kind == Kind.REGULAR
            level, slope, _ = difference(self.null.estimates(self.solution), 0 * which, 1)
            gaps.append(level)
            spreads.append(optimum.spread(optimum.curvature.root, which, slope))
        gap, spread = np.stack(gaps, axis=1), np.stack(spreads, axis=1)
        regular &= np.isfinite(gap).all(axis=1)
        found = np.full(len(which), np.nan)
        size = np.linalg.norm(spread[regular], axis=2)
        inverse = np.linalg.pinv(spread[regular] / size[:, :, None], self._tolerance)
        found[regular] = (np.einsum("bij,bj->bi", inverse, gap[regular] / size) ** 2).sum(axis=1)
        return found

    def score(self, information: Floats) -> Floats:
        """Given each group's information matrix at its maximum under the null."""
        optimum, which = self.solution.optimum, self.solution.which
        gradient = optimum.problem.evaluate(self.null.peak.x, optimum.groups[which], 1)[1]
        usable = self.null.peak.sound & (self.null.peak.value > -np.inf) & (self.on_boundary == 0)
        usable &= np.isfinite(information).all(axis=(1, 2)) & (self.null.peak.blur == 0)
        held = np.broadcast_to(~optimum.problem.coordinates.free, gradient.shape)
        inverse = invert(np.where(usable[:, None, None], information, 0), held)
        return np.where(
            usable & (inverse.least > 1e-12), dot(gradient, inverse.solve(gradient)), np.nan
        )
