"""The numbers that follow from a maximum: estimates, intervals, tests and predictions."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from likelier.api import checking, latent_results, notes, small_samples, wording
from likelier.api.distribution import Distribution
from likelier.api.fitted_distribution import fitted_distribution
from likelier.api.hypotheses import Test, run_test, test_method
from likelier.api.intervals import (
    Interval,
    checked_side,
    described,
    frame_of,
    interval_method,
    method_name,
    on_side,
)
from likelier.api.lack_of_fit import chi_square, chi_square_notes, shape_notes
from likelier.api.latent_results import Integral
from likelier.api.likelihood import Likelihood
from likelier.api.naming import NamedLikelihood, NamedModel
from likelier.api.prediction import Numbers, Wanted, predict
from likelier.api.profiles import Profile, Region, make_profile, make_region
from likelier.api.tables import described_table
from likelier.api.values import Values
from likelier.arrays import Floats
from likelier.choices import LAPLACE, Alternative, Effects, IntervalKind, Method, Residual, Side
from likelier.errors import FitError, ModelError
from likelier.frames import pd
from likelier.inference.bootstrap import SIMULATIONS, Simulation
from likelier.inference.confidence import DEFAULT_LEVEL, Intervals, profile
from likelier.inference.estimates import Kind, Request
from likelier.inference.fitted import Fitted, solve
from likelier.inference.goodness import Goodness
from likelier.inference.levels import Levels
from likelier.inference.reference import chi_square_tail, probability
from likelier.inference.search import Start
from likelier.inference.solution import STATUS_WORDS, HigherPeak, Solution
from likelier.likelihood.protocol import ONLY_PROBLEM
from likelier.likelihood.quantities import parameter_index
from likelier.model.coordinates import FISHER, LOG, PLAIN
from likelier.optimize.tolerances import LARGEST_LOG, TIE

_REFITTED = "P-values are from fits without REML, which cannot compare different fixed effects."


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
class Estimation:
    """The part of a `Fit` that computes. Its summaries and pictures are made from this."""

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
    def likelihood(self) -> Likelihood:
        """The likelihood itself, to evaluate anywhere."""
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
    def _goodness(self) -> Goodness:
        return Goodness(self._named.require_model("A test of fit"), self._fitted, self._levels)

    @cached_property
    def _chi_square(self) -> dict[str, float] | None:
        """Where the errors are known."""
        model, x = self._named.model, self._solution.maximum.x
        if model is None or (found := chi_square(model, x, self._fitted.nparams)) is None:
            return None
        statistic, df = float(found[0][0]), int(found[1][0])
        pvalue = chi_square_tail(statistic, df) if df > 0 else math.nan
        return {"statistic": statistic, "df": df, "pvalue": pvalue}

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
    def vcov(self) -> "pd.DataFrame":
        """The covariance of each pair of estimates, from the observed information."""
        return pd.DataFrame(self._parameters.covariance(), list(self.se), list(self.se))

    @property
    def correlation(self) -> "pd.DataFrame":
        """The correlation of each pair of estimates. NaN where one has no standard error."""
        frame = pd.DataFrame(self._parameters.correlation(), list(self.se), list(self.se))
        description = "The correlation of each pair of estimates."
        return described_table(frame, "correlation", description, (), {})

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
                found += (
                    checking.dispersion_notes(model, self._levels, fitted.nparams)
                    or [*chi_square_notes(model, solution.maximum.x, fitted.nparams).values()]
                    or shape_notes(self._goodness)
                )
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

    def _caution(self, method: str, joint: bool = False) -> str:
        """What to add to a result whose method rests on a large sample."""
        named = self._named
        if (sandwich := self._solution.sandwich) is not None:
            return small_samples.few_units(sandwich.clusters or self.nobs, bool(sandwich.clusters))
        if method not in small_samples.UNCORRECTED:
            return ""
        return small_samples.few_rows(named.model, self._fitted, named.hidden_parameters, joint)[0]

    @cached_property
    def _without_reml(self) -> "Estimation":
        named = self._named
        assert isinstance(named, NamedModel)
        again = NamedModel(replace(named.model.call, reml=False), named.table, named.where)
        fitted = solve(again.likelihood, Start(self._solution.maximum.x, ONLY_PROBLEM))
        if not len(fitted.solution.problems):
            raise notes.failure(again.model, fitted.solution, 0)
        return Estimation(again, fitted, self.optimizer)

    def _for_tests(self, method: str) -> tuple["Estimation", str]:
        """The fit whose coefficients a table tests, and a note if it is not this one."""
        return (self._without_reml, _REFITTED) if self.reml and method != "wald" else (self, "")

    @cached_property
    def _usual(self) -> Intervals:
        with self._same_peak():
            return profile(self._parameters, DEFAULT_LEVEL)

    @property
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

    def _request(self, text: str) -> Request:
        """A parameter is the same request however it is asked for, and so has the same answer."""
        named = self._named
        index = parameter_index(named.namespace.quantity(text), named.likelihood.parameters)
        if index in self._solution.free:
            return self._parameters[np.flatnonzero(self._solution.free == index)]
        return Request.of(self._solution, named.quantity(text))

    def _intervals(
        self,
        quantities: Sequence[str] | None,
        level: float,
        method: str,
        simulation: Simulation,
        side: str = "both",
    ) -> tuple[Interval, ...]:
        """Of some expressions, or of all the parameters."""
        level, method = probability(level, "level"), method_name(method)
        side, find = checked_side(side, level), interval_method(method, simulation)

        def solved(names: Sequence[str], request: Request) -> tuple[Interval, ...]:
            request = on_side(request, side)
            return described(names, request, find(request, level), level, method)

        names = self._named.parameters
        if quantities is None and (level, method, side) == (DEFAULT_LEVEL, "profile", "both"):
            return described(names, self._parameters, self._usual, level, method)
        with self._same_peak():
            if quantities is None:
                return solved(names, self._parameters)
            requests = {text: self._request(text) for text in quantities}
            return tuple(solved([text], requests[text])[0] for text in quantities)

    def _with_pvalues(
        self, intervals: Sequence[Interval], method: str, simulation: Simulation
    ) -> tuple[Interval, ...]:
        """Each quantity that could have either sign, but for its bounds, is tested for being 0."""
        source, refitted = self._for_tests(method := test_method(method))

        def tested(found: Interval) -> Interval:
            scales, name = self._named.quantity(found.name).scales, found.name
            low, high = scales.low[0], scales.high[0]
            if not (scales.kind[0] in (PLAIN, FISHER) and low <= 0 <= high and low < high):
                return replace(found, pvalue=math.nan)
            null = f"`{name}` = 0" if name in self.estimates and "`" not in name else f"{name} = 0"
            test = source._test(null, "two-sided", 0.05, method, simulation)
            note, remark = (
                wording.sentences(s, test.note, refitted) for s in (found.note, found.remark)
            )
            return replace(found, pvalue=test.pvalue, note=note, remark=remark)

        return tuple(map(tested, intervals))

    def interval(
        self,
        quantity: str,
        level: float = DEFAULT_LEVEL,
        method: Method = "profile",
        *,
        side: Side = "both",
        simulations: int = SIMULATIONS,
        seed: int | None = 0,
    ) -> Interval:
        """The interval of a parameter, or of any expression such as "-a/b".

        It holds the values that `test` does not reject by the same `method`: "profile" (or "lr"),
        "wald", "score", "rstar" or "bootstrap", which uses the last two options. With `side` as
        "upper" or "lower" it is a one-sided limit, and the other end is the edge of the range.
        """
        (found,) = self._intervals(
            [quantity], level, method, Simulation.of(simulations, seed), side
        )
        return replace(found, note=wording.sentences(found.note, self._caution(found.method)))

    def intervals(
        self,
        level: float = DEFAULT_LEVEL,
        method: Method = "profile",
        *,
        derive: str | Sequence[str] = (),
        side: Side = "both",
        pvalues: bool = False,
        simulations: int = SIMULATIONS,
        seed: int | None = 0,
    ) -> "pd.DataFrame":
        """The estimate, se, lower and upper of every parameter and of each expression in `derive`.

        An expression over an indexed parameter, such as "exp(b[type])", has a row for each level.
        With `pvalues`, each quantity that can have either sign is tested for being 0, by the same
        method. A `note` column is added if an end or a p-value is missing, or a set has gaps.
        """
        simulation = Simulation.of(simulations, seed)
        options = level, method, simulation, side
        derived = self._named.expanded([derive] if isinstance(derive, str) else derive)
        found = self._intervals(None, *options) + self._intervals(derived, *options)
        return frame_of(self._with_pvalues(found, method, simulation) if pvalues else found)

    def test(
        self,
        hypothesis: str,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
        method: Method = "lr",
        *,
        simulations: int = SIMULATIONS,
        seed: int | None = 0,
    ) -> Test:
        """Test a null hypothesis of one or more equations, such as "p = 0.2" or "a = b, c = 0".

        `alternative` says whether the left side is "less" or "greater" than the right. `method` is
        "lr" (or "profile") for the likelihood ratio, "wald", "score", "rstar" or "bootstrap".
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
        quantile: Numbers | None = None,
        survival: Numbers | None = None,
        hazard: Numbers | None = None,
        interval: IntervalKind | None = "confidence",
        level: float = DEFAULT_LEVEL,
        method: Method = "profile",
        side: Side = "both",
        response: str | None = None,
        effects: Effects | None = None,
        simulations: int = SIMULATIONS,
        seed: int | None = 0,
    ) -> "pd.DataFrame":
        """The predictors of each row, then estimate, se, lower and upper.

        It predicts the mean of the response, or one of: the name or expression `what`, a `quantile`
        of the response, the probability of `survival` beyond a time, and the `hazard` at a time.
        Given a list of probabilities or times, each row is repeated for each, beside a column
        `quantile` or `time`. With no `new_data`, the fitted rows are used.

        `interval` is "confidence" for that quantity, "prediction" for a new response, or None.
        With latent variables, `effects` is "fitted" for each level's own, "average" over new
        levels, or "typical" for their medians. The default is the first if the rows name their
        levels, and otherwise the second.
        """
        wanted = Wanted(
            what, quantile, survival, interval, level, method, response, effects, hazard, side
        )
        with self._same_peak():
            return predict(
                self._named, self._solution, new_data, wanted, Simulation.of(simulations, seed)
            )

    def distribution(self, row: Any = None, *, response: str | None = None) -> Distribution:
        """The fitted distribution of the response, with the parameters at their estimates.

        `row` gives the predictors, if there are any: a mapping of values, a table of one row, or
        a position in the data, counted from 0. Latent variables take their level's own values if
        the row names its level, and otherwise their medians.
        """
        model = self._named.require_model("A fitted distribution")
        with self._same_peak():
            return fitted_distribution(model, self._solution, self._levels, row, response)

    def residuals(
        self, kind: Residual = "response", *, response: str | None = None, seed: int | None = 0
    ) -> Floats:
        """One for each row of the data, in order, and NaN for a row that was not used.

        `kind` is "response", "pearson", or "quantile" for randomised quantile residuals.
        """
        model = self._named.require_model("residuals")
        return model.table.aligned(checking.residuals(model, self._levels, kind, response, seed))

    def simulate(self, seed: int | None = None) -> "pd.DataFrame":
        """The model's columns with new responses from the fit. A weighted row is repeated."""
        return checking.simulate(self._named, self._solution.maximum.x[0], seed)
