"""What is known at a maximum: the estimates, their errors, criteria, and what is unusual."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from likelier import progress
from likelier.api import checking, latent_results, notes, small_samples, tables
from likelier.api import likelihood as likelihoods
from likelier.api.lack_of_fit import chi_square, chi_square_notes, shape_notes
from likelier.api.naming import NamedLikelihood, NamedModel
from likelier.api.values import Values
from likelier.arrays import Floats
from likelier.choices import LAPLACE
from likelier.errors import FitError, ModelError
from likelier.frames import pd
from likelier.inference.confidence import DEFAULT_LEVEL, Intervals, profile
from likelier.inference.estimates import Kind, Request
from likelier.inference.fitted import Fitted
from likelier.inference.goodness import Goodness
from likelier.inference.levels import Levels
from likelier.inference.reference import chi_square_tail, probability
from likelier.inference.solution import STATUS_WORDS, HigherPeak, Solution
from likelier.likelihood.protocol import ONLY_PROBLEM
from likelier.model.coordinates import LOG
from likelier.optimize.tolerances import LARGEST_LOG, TIE


@dataclass(frozen=True)
class Optimization:
    """What the chosen optimiser did, before its point was polished and verified."""

    method: str
    """The optimiser's name."""
    estimates: Values
    """The point that it reached."""
    loglik: float
    """The log-likelihood there."""
    evaluations: int
    """How many it used."""
    message: str
    """Why it stopped."""


@dataclass(frozen=True, eq=False, repr=False)
class Peak:
    """The part of a `Fit` that describes its maximum."""

    _named: NamedLikelihood
    _fitted: Fitted
    optimizer: Optimization
    """What the optimiser did."""

    @property
    def _solution(self) -> Solution:
        return self._fitted.solution

    @property
    def _is_robust(self) -> bool:
        return self._solution.sandwich is not None

    @property
    def _source(self) -> str:
        return "" if self._named.model is None else self._named.model.table.source

    @property
    def model(self) -> str:
        """The model's text, or the function's name."""
        return self._named.text

    @property
    def likelihood(self) -> likelihoods.Likelihood:
        """The likelihood itself, to evaluate anywhere."""
        return likelihoods.Likelihood._of(self._named)

    @property
    def status(self) -> str:
        """One of "ok", "boundary" and "unidentified"."""
        return str(STATUS_WORDS[self._solution.status[0]])

    @property
    def integration(self) -> str | None:
        """How latent variables were integrated: "exact" or "laplace". None if there are none."""
        model, method = self._named.model, self._named.likelihood.method
        if model is None or method is None or not model.has_latent:
            return None
        return LAPLACE if method.name == LAPLACE else "exact"

    @property
    def reml(self) -> bool:
        """Whether the likelihood is the restricted one."""
        return self._named.model is not None and self._named.model.call.reml

    @cached_property
    def _levels(self) -> Levels:
        """At the estimates, where a spread on its boundary is exactly 0."""
        hierarchy, solution = self._named.require_model("This").layout.hierarchy, self._solution
        x, coordinates = solution.maximum.x[0].copy(), solution.likelihood.parameters
        if not hierarchy.latents:
            return Levels(solution.likelihood, hierarchy, x)
        edges = solution.free[
            (self._fitted.kinds[0] == Kind.EDGE) & (self._parameters.estimate == 0)
        ]
        x[edges[coordinates.scales.kind[edges] == LOG]] = -2 * LARGEST_LOG
        height = solution.objective(x[None], ONLY_PROBLEM, 0).value[0] if len(edges) else -math.inf
        level = height > self.loglik - TIE
        return Levels(solution.likelihood, hierarchy, x if level else solution.maximum.x[0])

    @cached_property
    def _goodness(self) -> Goodness:
        return Goodness(self._named.require_model("A test of fit"), self._fitted, self._levels)

    @cached_property
    def _scatter(self) -> tuple[Floats, Floats] | None:
        model, x = self._named.model, self._solution.maximum.x
        return None if model is None else chi_square(model, x, self._fitted.nparams)

    @property
    def _chi_square(self) -> dict[str, float] | None:
        """Where the errors are known."""
        if (found := self._scatter) is None:
            return None
        statistic, df = float(found[0][0]), int(found[1][0])
        pvalue = chi_square_tail(statistic, df) if df > 0 else math.nan
        return {"statistic": statistic, "df": df, "pvalue": pvalue}

    @cached_property
    def _integral(self) -> latent_results.Integral | None:
        model = self._named.model
        return (
            latent_results.Integral.of(model, self._solution, self._levels)
            if model and model.has_latent
            else None
        )

    @progress.step("Finding the effects")
    def effects(self, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
        """Each latent value's mean, sd and interval, given the data and the estimates."""
        model = self._named.require_model("effects")
        if not model.has_latent:
            raise ModelError(
                "The model has no latent variables. A term such as (1 | site) would add some."
            )
        return latent_results.effects(model, self._levels, probability(level, "level"))

    @property
    def _parameters(self) -> Request:
        return self._fitted.parameters

    @cached_property
    def estimates(self) -> Values:
        """The maximum-likelihood estimate of each parameter."""
        return Values(self._named.parameters, self._parameters.estimate, self._named.fixed)

    @cached_property
    def se(self) -> Values:
        """Standard errors from the observed information. NaN where an estimate has none."""
        return Values(self._named.parameters, self._parameters.se)

    @property
    def fixed(self) -> Values:
        """The parameters that were not estimated."""
        return Values(self._named.fixed, self._named.fixed.values())

    @property
    def vcov(self) -> pd.DataFrame:
        """The covariance of each pair of estimates, from the observed information."""
        return pd.DataFrame(self._parameters.covariance(), list(self.se), list(self.se))

    @property
    def correlation(self) -> pd.DataFrame:
        """The correlation of each pair of estimates. NaN where one has no standard error."""
        frame = pd.DataFrame(self._parameters.correlation(), list(self.se), list(self.se))
        description = "The correlation of each pair of estimates."
        return tables.described_table(frame, "correlation", description, (), {})

    @property
    def loglik(self) -> float:
        """The log-likelihood at the maximum, with every constant."""
        return float(self._solution.loglik[0])

    @property
    def deviance(self) -> float:
        """Minus twice the log-likelihood."""
        return -2 * self.loglik

    @property
    def nobs(self) -> float:
        """The number of rows used, or the sum of their weights."""
        return self._named.nobs

    @property
    def nparams(self) -> int:
        """The number of parameters that the data identify."""
        return int(self._fitted.nparams[0]) + self._named.hidden_parameters

    @property
    def aic(self) -> float:
        """Akaike's criterion. Lower is better."""
        return self.deviance + 2 * self.nparams

    @property
    def aicc(self) -> float:
        """NaN unless there are at least two more observations than parameters."""
        k, spare = self.nparams, self.nobs - self.nparams - 1
        return self.aic + 2 * k * (k + 1) / spare if spare > 0 else math.nan

    @property
    def bic(self) -> float:
        """Schwarz's criterion. Lower is better."""
        return self.deviance + self.nparams * math.log(self.nobs)

    @cached_property
    @progress.step("Checking the fit")
    def _fit_notes(self) -> tuple[str, ...]:
        """The notes that do not depend on a level or a method."""
        fitted, names, model = self._fitted, self._named.parameters, self._named.model
        solution, kinds = fitted.solution, fitted.kinds[0]
        found = notes.kind_notes(names, kinds, self._parameters.estimate)
        found += notes.constraint_note(model, solution.status[0], kinds)
        found += notes.mode_notes(solution, names)
        if model is not None:
            found += notes.absence_notes(model) if self.status != "ok" else []
            found += notes.default_notes(model)
            if isinstance(named := self._named, NamedModel) and named.where:
                found += notes.filter_notes(named.table, model)
            found += notes.slip_notes(model, names, kinds)
            found += notes.repetition_notes(model, solution.maximum.x)
            found += [wording for _, wording in notes.caution_notes(model, self._levels.fitted)]
            if not self._is_robust:
                found += (
                    checking.dispersion_notes(model, self._levels, fitted.nparams)
                    or [*chi_square_notes(self._scatter).values()]
                    or shape_notes(self._goodness)
                )
            found += self._integral.notes() if self._integral else []
            found += latent_results.entry_notes(model)
            found += latent_results.range_notes(model, solution.maximum.x[0])
        if (variance := self._residual_variance) is not None:
            found.append(notes.residual_note(variance))
        if (short := self.loglik - self.optimizer.loglik) > 1e-3:
            found.append(
                f"{self.optimizer.method} stopped {short:.3g} below the maximum of the "
                "log-likelihood. The results are those at the maximum."
            )
        return tuple(found)

    @cached_property
    def _residual_variance(self) -> float | None:
        return self._named.residual_variance(self.loglik)

    def _caution(self, method: str, joint: bool = False) -> str:
        """What to add to a result whose method rests on a large sample."""
        named = self._named
        if (sandwich := self._solution.sandwich) is not None:
            return small_samples.few_units(sandwich.clusters or self.nobs, bool(sandwich.clusters))
        if method not in small_samples.UNCORRECTED:
            return ""
        return small_samples.few_rows(named.model, self._fitted, named.hidden_parameters, joint)[0]

    @cached_property
    def _usual(self) -> Intervals:
        with self._same_peak():
            return profile(self._parameters, DEFAULT_LEVEL)

    @property
    @progress.step("Checking the fit")
    def notes(self) -> tuple[str, ...]:
        """What is unusual about this fit and its 95% profile intervals."""
        names = self._named.parameters
        on_ends = (f"{names[k]}: {note}" for k, note in self._usual.notes.items())
        return tuple(filter(None, (*self._fit_notes, self._caution("profile"), *on_ends)))

    @contextmanager
    def _same_peak(self) -> Iterator[None]:
        try:
            yield
        except HigherPeak as better:
            coordinates = self._named.likelihood.parameters
            values = dict(
                zip(coordinates.names, coordinates.natural(better.x)[0].tolist(), strict=True)
            )
            start = {name: values[name] for name in self._named.parameters}
            raise FitError(
                f"Profiling found a higher peak than this fit's. Fit again with start={start}."
            ) from None
