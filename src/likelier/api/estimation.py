"""The numbers that follow from a maximum: estimates, intervals, tests and predictions."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from likelier.api import checking, latent_results, notes, small_samples, wording
from likelier.api.hypotheses import Test, run_test
from likelier.api.intervals import Interval, choice, described, frame_of, interval_method
from likelier.api.latent_results import Integral
from likelier.api.likelihood import Likelihood
from likelier.api.naming import NamedLikelihood
from likelier.api.prediction import Wanted, predict
from likelier.api.profiles import Profile, Region, make_profile, make_region
from likelier.api.values import Values
from likelier.arrays import Floats
from likelier.choices import INTERVAL_METHODS, LAPLACE
from likelier.errors import FitError, ModelError
from likelier.inference.bootstrap import SIMULATIONS, Simulation
from likelier.inference.confidence import DEFAULT_LEVEL, Intervals, profile
from likelier.inference.estimates import Kind, Request
from likelier.inference.fitted import Fitted
from likelier.inference.levels import Levels
from likelier.inference.reference import probability
from likelier.inference.solution import STATUS_WORDS, HigherPeak, Solution
from likelier.likelihood.protocol import ONLY_PROBLEM
from likelier.likelihood.quantities import parameter_index
from likelier.model.coordinates import LOG
from likelier.optimize.tolerances import LARGEST_LOG, TIE

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Optimization:
    """What the chosen optimiser did, before its point was polished and verified."""

    method: str
    estimates: Values
    loglik: float
    evaluations: int
    message: str
    """Why it stopped."""


@dataclass(frozen=True, eq=False, repr=False)
class Estimation:
    """The part of a `Fit` that computes. Its summaries and pictures are made from this."""

    _named: NamedLikelihood
    _fitted: Fitted
    optimizer: Optimization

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
        return self._named.text

    @property
    def likelihood(self) -> Likelihood:
        return Likelihood._of(self._named)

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
    def _integral(self) -> Integral | None:
        model = self._named.model
        return (
            Integral.of(model, self._solution, self._levels) if model and model.has_latent else None
        )

    def effects(self, level: float = DEFAULT_LEVEL) -> "pd.DataFrame":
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
        return Values(self._named.parameters, self._parameters.estimate, self._named.fixed)

    @cached_property
    def se(self) -> Values:
        """Standard errors from the observed information. NaN where an estimate has none."""
        return Values(self._named.parameters, self._parameters.se)

    @property
    def fixed(self) -> Values:
        return Values(self._named.fixed, self._named.fixed.values())

    @property
    def vcov(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._parameters.covariance(), list(self.se), list(self.se))

    @property
    def loglik(self) -> float:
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
        return self.deviance + 2 * self.nparams

    @property
    def aicc(self) -> float:
        """NaN unless there are at least two more observations than parameters."""
        k, spare = self.nparams, self.nobs - self.nparams - 1
        return self.aic + 2 * k * (k + 1) / spare if spare > 0 else math.nan

    @property
    def bic(self) -> float:
        return self.deviance + self.nparams * math.log(self.nobs)

    @cached_property
    def _fit_notes(self) -> tuple[str, ...]:
        """The notes that do not depend on a level or a method."""
        fitted, names, model = self._fitted, self._named.parameters, self._named.model
        solution, kinds = fitted.solution, fitted.kinds[0]
        found = notes.kind_notes(names, kinds, self._parameters.estimate)
        found += notes.constraint_note(model, solution.status[0], kinds)
        found += notes.mode_notes(solution, names)
        if model is not None:
            found += notes.slip_notes(model, names, kinds)
            found += notes.repetition_notes(model, solution.maximum.x)
            if not self._is_robust:
                found += checking.dispersion_notes(model, self._levels, fitted.nparams)
            found += self._integral.notes() if self._integral else []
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

    @cached_property
    def _few_rows(self) -> str:
        named = self._named
        return small_samples.few_rows(named.model, self._fitted, named.hidden_parameters)[0]

    def _caution(self, method: str) -> str:
        """What to add to a result whose method rests on a large sample."""
        return self._few_rows if method in small_samples.UNCORRECTED else ""

    @cached_property
    def _usual(self) -> Intervals:
        with self._same_peak():
            return profile(self._parameters, DEFAULT_LEVEL)

    @property
    def notes(self) -> tuple[str, ...]:
        """What is unusual about this fit and its 95% profile intervals."""
        names = self._named.parameters
        on_ends = (f"{names[k]}: {note}" for k, note in self._usual.notes.items())
        return tuple(filter(None, (*self._fit_notes, self._few_rows, *on_ends)))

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

    def _request(self, text: str) -> Request:
        """A parameter is the same request however it is asked for, and so has the same answer."""
        named = self._named
        index = parameter_index(named.namespace.quantity(text), named.likelihood.parameters)
        if index in self._solution.free:
            return self._parameters[np.flatnonzero(self._solution.free == index)]
        return Request.of(self._solution, named.quantity(text))

    def _intervals(
        self, quantities: Sequence[str] | None, level: float, method: str, simulation: Simulation
    ) -> tuple[Interval, ...]:
        """Of some expressions, or of all the parameters."""
        level, method = probability(level, "level"), choice(method, INTERVAL_METHODS, "method")
        find, named = interval_method(method, simulation), self._named
        with self._same_peak():
            if quantities is None:
                usual = (level, method) == (DEFAULT_LEVEL, "profile")
                found = self._usual if usual else find(self._parameters, level)
                return described(named.parameters, self._parameters, found, level, method)
            requests = [self._request(text) for text in quantities]
            pairs = zip(quantities, requests, strict=True)
            return tuple(described([q], r, find(r, level), level, method)[0] for q, r in pairs)

    def interval(
        self,
        quantity: str,
        level: float = DEFAULT_LEVEL,
        method: str = "profile",
        *,
        simulations: int = SIMULATIONS,
        seed: int | None = 0,
    ) -> Interval:
        """The interval of a parameter, or of any expression such as "-a/b".

        `method` is "profile", "wald", "rstar" or "bootstrap", which uses the last two options.
        """
        (found,) = self._intervals([quantity], level, method, Simulation.of(simulations, seed))
        return replace(found, note=wording.sentences(found.note, self._caution(found.method)))

    def intervals(
        self,
        level: float = DEFAULT_LEVEL,
        method: str = "profile",
        *,
        derive: str | Sequence[str] = (),
        simulations: int = SIMULATIONS,
        seed: int | None = 0,
    ) -> "pd.DataFrame":
        """The estimate, se, lower and upper of every parameter and of each expression in `derive`.

        A `note` column is added if an end is missing or a set has gaps.
        """
        options = level, method, Simulation.of(simulations, seed)
        derived = [derive] if isinstance(derive, str) else derive
        found = self._intervals(None, *options) + self._intervals(derived, *options)
        return frame_of(found)

    def test(
        self,
        hypothesis: str,
        alternative: str = "two-sided",
        alpha: float = 0.05,
        method: str = "lr",
        *,
        simulations: int = SIMULATIONS,
        seed: int | None = 0,
    ) -> Test:
        """Test a null hypothesis of one or more equations, such as "p = 0.2" or "a = b, c = 0".

        `alternative` says whether the left side is "less" or "greater" than the right. `method` is
        "lr" for the likelihood ratio, "wald", "score", "rstar" or "bootstrap".
        """
        found = self._test(hypothesis, alternative, alpha, method, Simulation.of(simulations, seed))
        return replace(found, note=wording.sentences(found.note, self._caution(found.method)))

    def _test(
        self, hypothesis: str, alternative: str, alpha: float, method: str, simulation: Simulation
    ) -> Test:
        with self._same_peak():
            return run_test(
                self._named, self._solution, hypothesis, alternative, alpha, method, simulation
            )

    def profile(
        self, quantity: str, level: float = DEFAULT_LEVEL, *, values: Any = None, points: int = 61
    ) -> Profile:
        """The profile likelihood of a parameter or expression, around the peak or at `values`."""
        interval = self.interval(quantity, level)
        with self._same_peak():
            return make_profile(self._named, self._request(quantity), interval, values, points)

    def region(
        self, first: str, second: str, level: float = DEFAULT_LEVEL, *, points: int = 41
    ) -> Region:
        """The joint confidence region of two parameters or expressions."""
        level = probability(level, "level")
        with self._same_peak():
            requests = self._request(first), self._request(second)
            return make_region(self._named, requests, (first, second), level, points)

    def predict(
        self,
        new_data: Any = None,
        what: str | None = None,
        *,
        quantile: float | None = None,
        survival: float | None = None,
        interval: str | None = "confidence",
        level: float = DEFAULT_LEVEL,
        method: str = "profile",
        response: str | None = None,
        effects: str | None = None,
        simulations: int = SIMULATIONS,
        seed: int | None = 0,
    ) -> "pd.DataFrame":
        """The predictors of each row, then estimate, se, lower and upper.

        It predicts the mean of the response, or one of: the name or expression `what`, a `quantile`
        of the response, and the probability of `survival` beyond a time. `interval` is "confidence"
        for that quantity, "prediction" for a new response, or None. With no `new_data`, the fitted
        rows are used. With latent variables, `effects` is "fitted" for each level's own, "average"
        over new levels, or "typical" for their medians. The default is the first if the rows name
        their levels, and otherwise the second.
        """
        wanted = Wanted(what, quantile, survival, interval, level, method, response, effects)
        with self._same_peak():
            return predict(
                self._named, self._solution, new_data, wanted, Simulation.of(simulations, seed)
            )

    def residuals(
        self, kind: str = "response", *, response: str | None = None, seed: int | None = 0
    ) -> Floats:
        """One for each row used: "response", "pearson", or randomised "quantile" residuals."""
        model = self._named.require_model("residuals")
        return checking.residuals(model, self._levels, kind, response, seed)

    def simulate(self, seed: int | None = None) -> "pd.DataFrame":
        """The model's columns with new responses from the fit. A weighted row is repeated."""
        return checking.simulate(self._named, self._solution.maximum.x[0], seed)
