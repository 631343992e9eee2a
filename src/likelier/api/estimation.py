"""The inference that follows from a maximum: intervals, tests, profiles and predictions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from likelier import progress
from likelier.api import (
    checking,
    failures,
    fitted_distribution,
    hypotheses,
    prediction,
    prediction_options,
    profiles,
    simulated_data,
    wording,
)
from likelier.api import distribution as distributions
from likelier.api.intervals import (
    Interval,
    checked_side,
    described,
    frame_of,
    interval_method,
    method_name,
    on_side,
)
from likelier.api.naming import NamedModel
from likelier.api.peak import Peak
from likelier.arrays import Floats
from likelier.choices import Alternative, Effects, IntervalKind, Method, Residual, Side
from likelier.frames import pd
from likelier.inference.bootstrap import SIMULATIONS, Simulation
from likelier.inference.confidence import DEFAULT_LEVEL
from likelier.inference.estimates import Request
from likelier.inference.fitted import solve
from likelier.inference.reference import probability
from likelier.inference.search import Start
from likelier.likelihood.protocol import ONLY_PROBLEM
from likelier.likelihood.quantities import parameter_index
from likelier.model.coordinates import FISHER, PLAIN

_REFITTED = "P-values are from fits without REML, which cannot compare different fixed effects."


@dataclass(frozen=True, eq=False, repr=False)
class Estimation(Peak):
    """The part of a `Fit` that computes. Its summaries and pictures are made from this."""

    @cached_property
    def _without_reml(self) -> Estimation:
        named = self._named
        assert isinstance(named, NamedModel)
        again = named.with_call(reml=False)
        fitted = solve(again.likelihood, Start(self._solution.maximum.x, ONLY_PROBLEM))
        if not len(fitted.solution.problems):
            raise failures.failure(again.model, fitted.solution, 0)
        return Estimation(again, fitted, self.optimizer)

    def _for_tests(self, method: str) -> tuple[Estimation, str]:
        """The fit whose coefficients a table tests, and a note if it is not this one."""
        return (self._without_reml, _REFITTED) if self.reml and method != "wald" else (self, "")

    def _request(self, text: str) -> Request:
        """A parameter is the same request however it is asked for, and so has the same answer."""
        named = self._named
        index = parameter_index(named.namespace.quantity(text), named.likelihood.parameters)
        if index in self._solution.free:
            return self._parameters[np.flatnonzero(self._solution.free == index)]
        return Request.of(self._solution, named.quantity(text))

    @progress.step("Finding intervals")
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
        source, refitted = self._for_tests(method := hypotheses.test_method(method))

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

    @progress.step("Finding intervals")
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

    @progress.step("Finding intervals")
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
    ) -> pd.DataFrame:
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

    @progress.step("Testing")
    def test(
        self,
        hypothesis: str,
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
        method: Method = "lr",
        *,
        simulations: int = SIMULATIONS,
        seed: int | None = 0,
    ) -> hypotheses.Test:
        """Test a null hypothesis of one or more equations, such as "p = 0.2" or "a = b, c = 0".

        `alternative` says whether the left side is "less" or "greater" than the right. `method` is
        "lr" (or "profile") for the likelihood ratio, "wald", "score", "rstar" or "bootstrap".
        """
        found = self._test(hypothesis, alternative, alpha, method, Simulation.of(simulations, seed))
        return replace(found, note=wording.sentences(found.note, self._caution(found.method)))

    @progress.step("Testing")
    def _test(
        self, hypothesis: str, alternative: str, alpha: float, method: str, simulation: Simulation
    ) -> hypotheses.Test:
        with self._same_peak():
            return hypotheses.run_test(
                self._named, self._solution, hypothesis, alternative, alpha, method, simulation
            )

    @progress.step("Profiling")
    def profile(
        self, quantity: str, level: float = DEFAULT_LEVEL, *, values: Any = None, points: int = 61
    ) -> profiles.Profile:
        """The profile likelihood of a parameter or expression, around the peak or at `values`."""
        interval = self.interval(quantity, level)
        with self._same_peak():
            return profiles.make_profile(
                self._named, self._request(quantity), interval, values, points
            )

    @progress.step("Finding the region")
    def region(
        self, first: str, second: str, level: float = DEFAULT_LEVEL, *, points: int = 41
    ) -> profiles.Region:
        """The joint confidence region of two parameters or expressions."""
        level = probability(level, "level")
        with self._same_peak():
            requests = self._request(first), self._request(second)
            return profiles.make_region(self._named, requests, (first, second), level, points)

    @progress.step("Predicting")
    def predict(
        self,
        new_data: Any = None,
        what: str | None = None,
        *,
        quantile: prediction_options.Numbers | None = None,
        survival: prediction_options.Numbers | None = None,
        hazard: prediction_options.Numbers | None = None,
        interval: IntervalKind | None = "confidence",
        level: float = DEFAULT_LEVEL,
        method: Method = "profile",
        side: Side = "both",
        response: str | None = None,
        effects: Effects | None = None,
        simulations: int = SIMULATIONS,
        seed: int | None = 0,
    ) -> pd.DataFrame:
        """The predictors of each row, then estimate, se, lower and upper.

        It predicts the mean of the response, or one of: the name or expression `what`, a `quantile`
        of the response, the probability of `survival` beyond a time, and the `hazard` at a time.
        Given a list of probabilities or times, each row is repeated for each, beside a column
        `quantile` or `time`. For a response of categories, the default is the probability of each,
        beside a column `category`. With no `new_data`, the fitted rows are used.

        `interval` is "confidence" for that quantity, "prediction" for a new response, or None.
        With latent variables, `effects` is "fitted" for each level's own, "average" over new
        levels, or "typical" for their medians. The default is the first if the rows name their
        levels, and otherwise the second.
        """
        wanted = prediction_options.Wanted(
            what, quantile, survival, interval, level, method, response, effects, hazard, side
        )
        with self._same_peak():
            return prediction.predict(
                self._named, self._solution, new_data, wanted, Simulation.of(simulations, seed)
            )

    @progress.step("Finding the distribution")
    def distribution(
        self, row: Any = None, *, response: str | None = None
    ) -> distributions.Distribution:
        """The fitted distribution of the response, with the parameters at their estimates.

        `row` gives the predictors, if there are any: a mapping of values, a table of one row, or
        a position in the data, counted from 0. Latent variables take their level's own values if
        the row names its level, and otherwise their medians.
        """
        model = self._named.require_model("A fitted distribution")
        with self._same_peak():
            return fitted_distribution.fitted_distribution(
                model, self._solution, self._levels, row, response
            )

    @progress.step("Finding residuals")
    def residuals(
        self, kind: Residual = "response", *, response: str | None = None, seed: int | None = 0
    ) -> Floats:
        """One for each row of the data, in order, and NaN for a row that was not used.

        `kind` is "response", "pearson", or "quantile" for randomised quantile residuals.
        """
        model = self._named.require_model("residuals")
        return checking.residuals(model, self._levels, kind, response, seed)

    @progress.step("Simulating")
    def simulate(self, seed: int | None = None) -> Any:
        """A table of the model's columns with new responses from the fit, or a list of such tables
        if the data were a list. A weighted row is repeated.
        """
        self._named.require_model("simulate")
        assert isinstance(self._named, NamedModel)
        return simulated_data.simulate(self._named, self._solution.maximum.x[0], seed)
