"""Tests of whether a model fits at all.

The chi-square distribution holds for measurements with known errors, and for counts that are all
large. Anywhere else a statistic is compared with its values in data that are simulated from the fit
and fitted again, which allows for sparse counts and for the estimation of the parameters.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.errors import ModelError
from likelier.inference.bootstrap import SIMULATIONS, Simulation, upper_tail
from likelier.inference.fitted import Fitted
from likelier.inference.levels import Levels
from likelier.inference.reference import chi_square_tail
from likelier.inference.search import maximised
from likelier.inference.solution import Solution
from likelier.likelihood.protocol import ONLY_PROBLEM
from likelier.likelihood.providers import likelihood_of
from likelier.model.bound import Model
from likelier.model.misfit import (
    ANDERSON_DARLING,
    DEVIANCE,
    Misfit,
    at_points,
    free_shares,
    has_known_errors,
    is_one_trial,
    patterns_of,
    statistics_for,
)
from likelier.model.response import Response
from likelier.records import dataclass

MAX_DEFAULT_ROWS = 500_000
"""Observations that are simulated without being asked for by number."""
_LARGE_COUNT = 5.0
_BIAS_ALLOWED = 0.1
"""In standard deviations. A count of mean m adds about 1/(6m) too much to the deviance."""
_FEWEST_SIMULATIONS, _WORK = 99, 1e7
"""By default there are as many simulations as this many evaluations of a row allow."""
_LEAST_EVALUATIONS, _POSTERIOR_WORK, _TAIL_WORK = 10, 5e4, 50
"""For each simulated data set, for finding its latent values, and for the tails of a count."""
_FIRST_ROUND, _UNREMARKABLE = 499, 0.2
"""By default they end after so many if no p-value is below this, when each is good to a tenth."""
_CONSTANT = 1e-4
"""The relative spread of a statistic that fitting has fixed."""


@dataclass(frozen=True)
class Verdict:
    statistic: float
    df: float = math.nan
    pvalue: float = math.nan
    simulated: Floats | None = None
    """The statistic in each simulated data set, or NaN where there was no maximum."""
    why_none: str = ""


@dataclass(frozen=True)
class Goodness:
    model: Model
    fitted: Fitted
    levels: Levels

    @cached_property
    def statistics(self) -> dict[str, tuple[Response, ...]]:
        return statistics_for(self.model)

    @cached_property
    def _is_one_trial(self) -> bool:
        return is_one_trial(self.model)

    @cached_property
    def _patterns(self) -> Ints | None:
        """Where most trials have replicates, each row's combination of predictors."""
        # A lag would put the rows of each simulated series in different pools.
        fixed = self._is_one_trial and not self.model.layout.specification.serial_lags
        found = patterns_of(self.model) if fixed else None
        return found if found is not None and 2 * (found.max() + 1) <= self.model.nobs[0] else None

    @property
    def is_pooled(self) -> bool:
        return self._patterns is not None

    @cached_property
    def _cells(self) -> float:
        if self._patterns is not None:
            return float(self._patterns.max() + 1) * free_shares(self.model.responses[0])
        rows = self.model.rows
        return sum(r.observed(rows).weights.sum() * free_shares(r) for r in self.model.responses)

    @cached_property
    def df(self) -> float:
        return float(self._cells - self.fitted.nparams[0])

    @cached_property
    def at_edge(self) -> bool:
        solution = self.fitted.solution
        return bool(solution.likelihood.structure.binding(solution.maximum, ONLY_PROBLEM)[0][0])

    @cached_property
    def observed(self) -> Misfit:
        return Misfit(self.model.rows, self.levels.fitted, self._patterns, self.at_edge)

    def _chi_square_holds(self, name: str) -> bool:
        responses, solution = self.statistics[name], self.fitted.solution
        shape, model = solution.curvature, self.model
        regular = shape.regular[0] and not shape.on_bound[0, solution.free].any()
        if name == ANDERSON_DARLING or model.has_latent or responses != model.responses:
            return False
        counts = [response for response in responses if not has_known_errors(response)]
        if not regular or not all(r.family.normal_when_large for r in counts):
            return False
        bias = 0.0
        for response in counts:
            expected = self.observed.expected_counts(response)
            if not expected.min() >= _LARGE_COUNT:
                return False
            copies = response.observed(model.rows).weights if self._patterns is None else 1
            bias += np.sum(copies / expected) / 6
        return name != DEVIANCE or bias < _BIAS_ALLOWED * math.sqrt(2 * self.df)

    @property
    def affordable_simulations(self) -> int:
        solution, model = self.fitted.solution, self.model
        rows = solution.objective.cost * model.nobs[0] / len(model.rows)
        evaluations = max(solution.maximum.evaluations[0], _LEAST_EVALUATIONS)
        work = rows * evaluations * (1 + len(solution.free) / 10) ** 2
        counts = sum(r.family.discrete for r in self.statistics.get(ANDERSON_DARLING, ()))
        work += _POSTERIOR_WORK * model.has_latent + _TAIL_WORK * counts * model.nobs[0]
        hundreds = np.clip(_WORK / work, _FEWEST_SIMULATIONS + 1, SIMULATIONS + 1) // 100
        return 100 * int(hundreds) - 1

    def verdicts(
        self, names: Sequence[str], count: int | None, seed: int | None
    ) -> dict[str, Verdict]:
        """With no `count` of simulations, it is chosen."""
        most = Simulation.of(self.affordable_simulations if count is None else count, seed)
        values = {name: float(self.observed(name, self.statistics[name])[0]) for name in names}
        reasons = {name: self._why_no_test(name, value) for name, value in values.items()}
        rest = [name for name in names if not (reasons[name] or self._chi_square_holds(name))]
        try:
            if rest and count is None and self.model.nobs[0] > MAX_DEFAULT_ROWS:
                raise ModelError(
                    f"It needs simulation, which is slow for more than {MAX_DEFAULT_ROWS:,} "
                    "observations. To have it all the same, give the number of simulations."
                )
            first = min(most.count, _FIRST_ROUND) if count is None else most.count
            simulated = self._simulated(rest, Simulation(first, most.seed)) if rest else {}
            settled = all(upper_tail(simulated[n], values[n]) > _UNREMARKABLE for n in rest)
            if first < most.count and not settled:
                more = self._simulated(rest, Simulation(most.count - first, most.seed + 1))
                simulated = {name: np.append(simulated[name], more[name]) for name in rest}
        except ModelError as error:
            simulated, reasons = {}, reasons | dict.fromkeys(rest, f"There is no p-value. {error}")
        return {n: self._verdict(n, values[n], simulated.get(n), reasons[n]) for n in names}

    def _why_no_test(self, name: str, value: float) -> str:
        if self.df < 1:
            return "The model has a parameter for everything that the data show, so it must fit."
        if name == DEVIANCE and self._is_one_trial and not self.is_pooled:
            return "The deviance of single trials shows nothing of the fit, so it has no p-value."
        return "The fitted distribution has no such statistic." * math.isnan(value)

    def _verdict(self, name: str, value: float, simulated: Floats | None, why: str) -> Verdict:
        whole = name != ANDERSON_DARLING and self.statistics[name] == self.model.responses
        df = self.df if whole else math.nan
        if simulated is not None and _is_constant(simulated[~np.isnan(simulated)], value):
            why = "Fitting this model fixes the statistic, so it shows nothing."
        if why:
            return Verdict(value, df, why_none=why)
        if simulated is None:
            return Verdict(value, df, chi_square_tail(value, int(df)))
        return Verdict(value, df, upper_tail(simulated, value), simulated)

    def _simulated(self, names: Sequence[str], simulation: Simulation) -> dict[str, Floats]:
        likelihood, x = self.fitted.solution.likelihood, self.fitted.solution.maximum.x[0]
        patterns = self._patterns
        if patterns is not None:
            from likelier.model.simulation import unweighted

            patterns = patterns[unweighted(self.model.rows)[1]]
        batches = (maximised(batch, x) for batch in simulation.batches(likelihood, 0, x))
        found = np.hstack([self._of_batch(names, batch, patterns) for batch in batches])
        return dict(zip(names, found, strict=True))

    def _of_batch(self, names: Sequence[str], solution: Solution, patterns: Ints | None) -> Floats:
        model, x = solution.likelihood.model, solution.maximum.x
        assert model is not None
        found = np.full((len(names), len(x)), np.nan)
        # The latent values of each data set are found on their own.
        for own in solution.problems[:, None] if model.has_latent else [solution.problems]:
            part = model.on(model.rows.of_groups(own))
            fitted = at_points(x[own])
            if model.has_latent:
                fitted = Levels(likelihood_of(part), model.layout.hierarchy, x[own[0]]).fitted
            misfit = Misfit(part.rows, fitted, patterns, self.at_edge)
            if len(own):
                found[:, own] = [misfit(name, self.statistics[name]) for name in names]
        return found


def _is_constant(simulated: Floats, observed: float) -> bool:
    return len(simulated) > 0 and np.allclose(simulated, observed, _CONSTANT, _CONSTANT)
