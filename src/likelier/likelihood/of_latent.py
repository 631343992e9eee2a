"""The likelihood of a model whose latent variables are integrated out. Each group is a problem."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from likelier.algebra import has_latent
from likelier.arrays import Floats, Ints, Mask
from likelier.choices import CLOSED_FORM
from likelier.errors import ModelError
from likelier.integration.joint import Integrals
from likelier.integration.laplace import Laplace
from likelier.integration.methods import method_for
from likelier.integration.nested import Nested
from likelier.integration.posterior import Posterior, posterior_at
from likelier.kernel import Kernel
from likelier.likelihood import information
from likelier.likelihood.latent_starts import LatentStarts
from likelier.likelihood.latent_structure import LatentStructure
from likelier.likelihood.protocol import (
    CanonicalParameter,
    Contributions,
    Effort,
    Likelihood,
)
from likelier.model.bound import Model
from likelier.model.coordinates import PLAIN
from likelier.model.rows import Block, offsets_of
from likelier.model.simulation import copies_of, redrawn, simulated, with_responses_of
from likelier.model.smoothing import barrier
from likelier.optimize.matrices import diagonal
from likelier.optimize.newton import maximize
from likelier.optimize.objective import Evaluation
from likelier.optimize.tolerances import EPSILON

_ROUNDING = 16 * EPSILON
_CONVERGED, _EACH_ROW = 2e-5, 1e-9
"""The most error in a log-likelihood whose integrals have converged."""
_COSTLY, _SECANT_STEPS, _NEAR_ENOUGH = 20_000, 25, 1e-7
_ROWS_FOR_RANK, _ROWS_FOR_EXPECTATION = 20_000, 60_000
_MOST_UNITS = 6000
"""In the data from which an expected log-likelihood is averaged."""


class LatentObjective:
    has_kinks = False

    def __init__(self, likelihood: "LatentLikelihood") -> None:
        self._likelihood, self._ordinary = likelihood, likelihood.guesses.ordinary.objective
        self.space, self.has_spikes = likelihood.guesses.space, self._ordinary.has_spikes
        slacks = likelihood.model.direct_slacks
        self.has_inequalities = bool(slacks)
        self._barrier = Kernel([Block(barrier([each.expr]), each.rows) for each in slacks])
        method, slowest = likelihood.method, max(f.cost for f in likelihood.model.families)
        self.cost = float(method.joint.rows.counts.max() * method.nodes * slowest)

    def __call__(
        self, x: Floats, problems: Ints, order: int = 2, smoothing: Floats | None = None
    ) -> Evaluation:
        found = self._likelihood.integrals(x, problems, order)
        if smoothing is not None and self.has_inequalities:
            found.add(self._barrier(x, problems, order, smoothing[:, None])[: order + 1])
        value = np.where(np.isnan(found.value), -np.inf, found.value)
        rounding = _ROUNDING * (np.abs(value) + self._likelihood.nobs[problems])
        # With no derivatives, a point can be neither a maximum nor the end of an interval.
        found.gradient[self._likelihood.fell_short(found, problems)] = np.nan
        return Evaluation(value, found.gradient, found.hessian, rounding + found.error)

    def degenerate(self, x: Floats, value: Floats, problems: Ints) -> Mask:
        return self._ordinary.degenerate(x, value, problems)


class _Secant(LatentObjective):
    """For one climb towards a start. The determinant's Hessian costs a factorisation for each
    coordinate, so here it is learnt from the gradients, by symmetric updates of rank one.
    """

    def __init__(self, likelihood: "LatentLikelihood", laplace: Laplace) -> None:
        super().__init__(likelihood)
        self._laplace, self._last = laplace, list[tuple[Floats, Floats]]()
        self._learnt = np.zeros((len(likelihood.parameters),) * 2)

    def __call__(
        self, x: Floats, problems: Ints, order: int = 2, smoothing: Floats | None = None
    ) -> Evaluation:
        if len(x) != 1 or order < 2 or self.has_inequalities:
            return super().__call__(x, problems, order, smoothing)
        found, (slope,) = self._laplace.without_differences(x, problems)
        for point, its_slope in self._last:
            step, unit = x[0] - point, self.space.unit[problems[0]]
            missed = slope - its_slope - self._learnt @ step
            if abs(missed @ step) > 1e-3 * np.linalg.norm(missed * unit) * np.linalg.norm(
                step / unit
            ):
                self._learnt += np.outer(missed, missed) / (missed @ step)
        self._last = [(x[0].copy(), slope)] if np.isfinite(slope).all() else self._last
        value = np.where(np.isnan(found.value), -np.inf, found.value)
        noise = _NEAR_ENOUGH + _ROUNDING * np.abs(value) + found.error
        return Evaluation(value, found.gradient, found.hessian + self._learnt, noise)


class LatentLikelihood:
    def __init__(self, model: Model, method: str = "") -> None:
        """`method` is that of the model on other rows, which a part or a copy of them must keep."""
        self.model, self.parameters, self.nobs = model, model.coordinates, model.nobs
        self.method = method_for(model, method)
        self._singles = replace(model, responses=tuple(r for r in model.responses if r.once))
        self._kernel = Kernel(self._singles.blocks)
        self._ranked: dict[bytes, Floats] = {}

    def _on(self, model: Model) -> "LatentLikelihood":
        return LatentLikelihood(model, self.method.name)

    @cached_property
    def integrator(self) -> Nested | Laplace:
        return self.method.integrator(lambda: self.guesses.space.unit)

    def integrals(self, x: Floats, problems: Ints, order: int) -> Integrals:
        found = self.integrator(x, problems, order)
        if self._singles.responses:
            found.add(self._kernel(x, problems, order)[: order + 1])
        return found

    def fell_short(self, found: Integrals, problems: Ints) -> Mask:
        return np.asarray(found.error > _CONVERGED + _EACH_ROW * self.nobs[problems])

    @cached_property
    @np.errstate(all="ignore")
    def guesses(self) -> LatentStarts:
        def loglik(x: Floats, problems: Ints) -> Floats:
            return np.nan_to_num(self.integrals(x, problems, 0).value, nan=-np.inf, neginf=-np.inf)

        return LatentStarts(self.model, self.method.joint, loglik)

    @cached_property
    @np.errstate(all="ignore")
    def objective(self) -> LatentObjective:
        return LatentObjective(self)

    @cached_property
    @np.errstate(all="ignore")
    def structure(self) -> LatentStructure:
        closed_form = self.method.name == CLOSED_FORM
        return LatentStructure(
            self.model, self.guesses, self.objective, closed_form, self.score_products
        )

    @np.errstate(all="ignore")
    def centre(self, problems: Ints) -> Floats:
        return self.guesses.centre[problems]

    @np.errstate(all="ignore")
    def starts(self, problems: Ints, effort: Effort) -> tuple[Floats, Ints]:
        x, owner = self.guesses(problems, effort)
        if isinstance(self.integrator, Laplace) and len(x) == 1 and self.objective.cost > _COSTLY:
            x = maximize(_Secant(self, self.integrator), x, owner, iterations=_SECANT_STEPS).x
        return x, owner

    def _apart(self, model: Model, part: Ints) -> tuple["LatentLikelihood", Ints]:
        """With a problem for each of some parts of the rows, and the group of each part."""
        order, offsets = np.argsort(part, kind="stable"), offsets_of(np.bincount(part))
        apart = replace(model, rows=model.rows.take(order, offsets), responses=model.by_row)
        apart = replace(apart, call=replace(model.call, reml=False))
        return self._on(apart), model.rows.group[order[offsets[:-1]]]

    def contributions(self, x: Floats, problem: int, order: int = 0) -> Contributions:
        own = self.model.on(self.model.rows.of_groups(np.array([problem])))
        if self.model.call.reml:
            whole = self.objective(x[None], np.array([problem]), 0).value
            return Contributions(whole, np.zeros((1, 0)), np.ones(1))
        units = self._apart(own, own.units)[0]
        count, singles = len(units.nobs), self._singles.on(own.rows)
        found = units.integrals(np.tile(x, (count, 1)), np.arange(count), order)
        values = np.where(np.isnan(found.value), -np.inf, found.value)
        values[units.fell_short(found, np.arange(count))] = np.nan
        values += singles.pointwise(x[None]) @ own.rows.weights / count
        rest = None
        if order:
            # The only row of a table has no replicate either, though it is a unit.
            lone = [r for r in own.by_row if r not in own.replicated]
            lone = [r for r in lone if not any(map(has_latent, r.arguments))]
            for response in lone:
                found.gradient[own.units[response.own(own.rows)]] = 0
            unreplicated = replace(singles, responses=(*singles.responses, *lone))
            rest = information.expected_information(unreplicated, x[None])[0]
        return Contributions(values, found.gradient, np.ones(count), rest)

    def simulate(
        self, x: Floats, problem: int, count: int, rng: np.random.Generator
    ) -> "LatentLikelihood":
        return self._on(simulated(self.model, np.full(count, problem), np.tile(x, (count, 1)), rng))

    def with_data_of(self, simulated: Likelihood) -> "LatentLikelihood":
        assert simulated.model is not None
        return self._on(with_responses_of(self.model, simulated.model))

    def expected(self, x: Floats) -> "LatentLikelihood":
        return _Expected(self, x)

    def replicated(self, copies: int) -> "LatentLikelihood":
        return self._on(copies_of(self.model, copies))

    def information(self, x: Floats, problems: Ints) -> Floats:
        return -self.objective(x, problems).hessian

    def information_by_cluster(self, x: Floats, cluster: Ints) -> Iterator[tuple[Ints, Floats]]:
        clusters = self._apart(self.model, cluster[self.model.units])[0]
        own, unit = np.arange(len(clusters.nobs)), self.objective.space.unit
        integrator = clusters.method.integrator(lambda: unit.repeat(len(own), axis=0))
        yield own, -integrator(np.tile(x, (len(own), 1)), own, 2).hessian

    def score_products(self, x: Floats, problems: Ints) -> Floats:
        """From data that are simulated at each point, since the real units may be few, or one.

        No score has a part along a direction in which the distribution never changes.
        """
        if (key := x.tobytes() + problems.tobytes()) not in self._ranked:
            rows, size = self.model.rows.of_groups(problems), x.shape[1]
            units = (int(self.model.on(rows).units.max()) + 1) // len(problems)
            copies = max(min(size + 5, _ROWS_FOR_RANK // len(rows)), -(-(size + 5) // units), 2)
            groups, points = problems.repeat(copies), x.repeat(copies, axis=0)
            made = redrawn(self.model, groups, points, np.random.default_rng(0))
            apart, owner = self._apart(made, made.units)
            scores = apart.integrals(points[owner], np.arange(len(owner)), 1).gradient
            scores = np.where(np.isfinite(scores).all(axis=1, keepdims=True), scores, 0)
            found = [own.T @ own for own in (scores[owner // copies == k] for k in range(len(x)))]
            singles = information.expected_information(self._singles.on(rows), x)
            self._ranked = dict(list(self._ranked.items())[-3:]) | {
                key: np.array(found) / copies + singles
            }
        return self._ranked[key]

    def posterior(self, x: Floats) -> Posterior:
        return posterior_at(self.integrator, x)

    def canonical_parameter(self, maxima: Floats, problems: Ints) -> CanonicalParameter:
        raise ModelError(
            "r* needs the distribution of each independent unit's response, which is not at hand "
            "with latent variables or REML. Use method='bootstrap' to correct for a small sample."
        )


class _Expected(LatentLikelihood):
    """The mean log-likelihood of many simulated copies of a design.

    The true mean has no slope at the truth, so the slope that chance gave this one is taken off.
    That removes all the error for the coefficients of a Normal linear model, and most for others.
    """

    def __init__(self, design: LatentLikelihood, x: Floats) -> None:
        model, only = design.model, np.zeros(1, np.intp)
        units = int(model.units.max()) + 1
        self._copies = max(
            min(_ROWS_FOR_EXPECTATION // int(model.nobs[0]), _MOST_UNITS // units), 1
        )
        made = simulated(copies_of(model, self._copies), only, x[None], np.random.default_rng(0))
        super().__init__(made, design.method.name)
        self._truth, self._slope = x, super().integrals(x[None], only, 1).gradient[0]

    def integrals(self, x: Floats, problems: Ints, order: int) -> Integrals:
        found = super().integrals(x, problems, order)
        # On a scale whose ends are limits, the correction must stay small all the way there.
        plain, gap = self.parameters.scales.kind == PLAIN, x - self._truth
        gap, rate = np.where(plain, gap, np.tanh(gap)), np.where(plain, 1, np.cosh(gap) ** -2.0)
        value, gradient, hessian = found.value - gap @ self._slope, found.gradient, found.hessian
        if order:
            gradient = gradient - rate * self._slope
        if order > 1:
            diagonal(hessian)[...] += 2 * ~plain * gap * rate * self._slope
        return Integrals(*(a / self._copies for a in (value, gradient, hessian, found.error)))
