"""A fitted model."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from likelier.api import checking, covariance, notes
from likelier.api.drawable import check_options, keywords
from likelier.api.hypotheses import Test, run_test
from likelier.api.intervals import Interval, choice, described, frame_of, interval_method
from likelier.api.likelihood import Likelihood
from likelier.api.prediction import Wanted, predict
from likelier.api.profiles import Profile, Region, make_profile, make_region
from likelier.api.result import Result
from likelier.api.subject import Subject
from likelier.api.values import Values
from likelier.api.views import wording
from likelier.api.views.summary import Summary
from likelier.arrays import Floats
from likelier.choices import INTERVAL_METHODS
from likelier.errors import FitError
from likelier.estimate.curvature import Curvature
from likelier.estimate.problem import ONLY_GROUP
from likelier.estimate.search import Found
from likelier.inference.bootstrap import SIMULATIONS, Simulation
from likelier.inference.ends import BetterPeak
from likelier.inference.fitting import DEFAULT_LEVEL
from likelier.inference.intervals import Intervals, Request, profile
from likelier.inference.optimum import Optimum
from likelier.inference.reference import probability
from likelier.inference.solution import STATUSES, Solution
from likelier.model.residuals import overdispersion
from likelier.render.document import Block
from likelier.render.export import Record
from likelier.render.files import PAGES, PathLike
from likelier.render.plots.canvas import Panel, draw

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
class Fit(Result):
    """A verified maximum of a likelihood, and all the inference that follows from it."""

    _subject: Subject
    _solution: Solution
    optimizer: Optimization

    _title = Summary._title

    def __reduce__(self) -> tuple[Any, ...]:
        optimum = self._solution.optimum
        return _restore, (self._subject, optimum.found, optimum.curvature, self.optimizer)

    @property
    def model(self) -> str:
        return self._subject.text

    @property
    def likelihood(self) -> Likelihood:
        return Likelihood._of(self._subject)

    @property
    def status(self) -> str:
        """One of "ok", "boundary" and "unidentified"."""
        return str(STATUSES[self._solution.status[0]])

    @cached_property
    def _parameters(self) -> Request:
        return Request.of(self._solution)

    @cached_property
    def estimates(self) -> Values:
        return Values(self._subject.parameters, self._parameters.estimate, self._subject.fixed)

    @cached_property
    def se(self) -> Values:
        """Standard errors from the observed information. NaN where an estimate has none."""
        return Values(self._subject.parameters, self._parameters.se)

    @property
    def fixed(self) -> Values:
        return Values(self._subject.fixed, self._subject.fixed.values())

    @property
    def vcov(self) -> "pd.DataFrame":
        import pandas as pd

        matrix = covariance.covariance(self._solution, self._solution.optimum.curvature.root[0])
        return pd.DataFrame(matrix, list(self.se), list(self.se))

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
        return self._subject.nobs

    @property
    def nparams(self) -> int:
        """The number of parameters that the data identify."""
        return int(self._solution.nparams[0]) + self._subject.hidden_parameters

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
        solution, names, model = self._solution, self._subject.parameters, self._subject.model
        found = notes.kind_notes(names, solution.kinds[0], self._parameters.estimate)
        found += notes.wall_note(solution.status[0], solution.kinds[0])
        found += notes.rival_note(solution.optimum, names)
        if model is not None:
            found += notes.slip_notes(model, names, solution.kinds[0])
            found += overdispersion(model, solution.optimum.peak.x, solution.nparams).values()
        if (short := self.loglik - self.optimizer.loglik) > 1e-3:
            found.append(
                f"{self.optimizer.method} stopped {short:.3g} below the maximum of the "
                "log-likelihood. The results are those at the maximum."
            )
        return tuple(found)

    @cached_property
    def _usual(self) -> Intervals:
        with self._same_peak():
            return profile(self._parameters, DEFAULT_LEVEL)

    @property
    def notes(self) -> tuple[str, ...]:
        """What is unusual about this fit and its 95% profile intervals."""
        names = self._subject.parameters
        return (*self._fit_notes, *(f"{names[k]}: {note}" for k, note in self._usual.notes.items()))

    @contextmanager
    def _same_peak(self) -> Iterator[None]:
        try:
            yield
        except BetterPeak as better:
            coordinates = self._subject.problem.coordinates
            values = dict(
                zip(coordinates.names, coordinates.natural(better.x)[0].tolist(), strict=True)
            )
            start = {name: values[name] for name in self._subject.parameters}
            raise FitError(
                f"Profiling found a higher peak than this fit's. Fit again with start={start}."
            ) from None

    def _intervals(
        self, quantities: Sequence[str] | None, level: float, method: str, simulation: Simulation
    ) -> tuple[Interval, ...]:
        """Of some expressions, or of all the parameters."""
        level, method = probability(level, "level"), choice(method, INTERVAL_METHODS, "method")
        find, subject = interval_method(method, self._subject.model, simulation), self._subject
        with self._same_peak():
            if quantities is None:
                usual = (level, method) == (DEFAULT_LEVEL, "profile")
                found = self._usual if usual else find(self._parameters, level)
                return described(subject.parameters, self._parameters, found, level, method)
            requests = [Request.of(self._solution, subject.quantity(text)) for text in quantities]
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
        return self._intervals([quantity], level, method, Simulation.of(simulations, seed))[0]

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
        simulation = Simulation.of(simulations, seed)
        with self._same_peak():
            return run_test(
                self._subject, self._solution, hypothesis, alternative, alpha, method, simulation
            )

    def profile(
        self, quantity: str, level: float = DEFAULT_LEVEL, *, values: Any = None, points: int = 61
    ) -> Profile:
        """The profile likelihood of a parameter or expression, around the peak or at `values`."""
        interval = self.interval(quantity, level)
        with self._same_peak():
            return make_profile(self._subject, self._solution, interval, values, points)

    def region(
        self, first: str, second: str, level: float = DEFAULT_LEVEL, *, points: int = 41
    ) -> Region:
        """The joint confidence region of two parameters or expressions."""
        level = probability(level, "level")
        with self._same_peak():
            return make_region(self._subject, self._solution, (first, second), level, points)

    def predict(
        self,
        new_data: Any = None,
        what: str = "mean",
        *,
        quantile: float | None = None,
        survival: float | None = None,
        interval: str | None = "confidence",
        level: float = DEFAULT_LEVEL,
        method: str = "profile",
        response: str | None = None,
        simulations: int = SIMULATIONS,
        seed: int | None = 0,
    ) -> "pd.DataFrame":
        """The predictors of each row, then estimate, se, lower and upper.

        It predicts the mean, or the name or expression `what`, or a `quantile` of the response, or
        the probability of `survival` beyond a time. `interval` is "confidence" for that quantity,
        "prediction" for a new response, or None. With no `new_data`, the fitted rows are used.
        """
        wanted = Wanted(what, quantile, survival, interval, level, method, response)
        with self._same_peak():
            found = predict(
                self._subject, self._solution, new_data, wanted, Simulation.of(simulations, seed)
            )
        found.attrs = {"level": level, "description": wording.predicted(wanted)}
        return found

    def residuals(
        self, kind: str = "response", *, response: str | None = None, seed: int | None = 0
    ) -> Floats:
        """One for each row used: "response", "pearson", or randomised "quantile" residuals."""
        return checking.residuals(
            self._subject, self._solution.optimum.peak.x[0], kind, response, seed
        )

    def simulate(self, seed: int | None = None) -> "pd.DataFrame":
        """The model's columns with new responses from the fit. A weighted row is repeated."""
        return checking.simulate(self._subject, self._solution.optimum.peak.x[0], seed)

    def robust(self, cluster: str | None = None, level: float = DEFAULT_LEVEL) -> covariance.Robust:
        """Sandwich standard errors, which allow for dependence within each value of `cluster`."""
        return covariance.robust(self._subject, self._solution, self.estimates, cluster, level)

    def summary(
        self,
        level: float = DEFAULT_LEVEL,
        method: str = "profile",
        *,
        derive: str | Sequence[str] = (),
        tests: str | Test | Sequence[str | Test] = (),
        alternative: str = "two-sided",
        alpha: float = 0.05,
        test_method: str | None = None,
        robust: bool = False,
        cluster: str | None = None,
        predictions: "pd.DataFrame | None" = None,
        simulations: int = SIMULATIONS,
        seed: int | None = 0,
    ) -> Summary:
        """What `print(fit)` shows, at any level and with more in it.

        `derive` holds expressions, and `tests` hypotheses or finished tests. Tests use `method`
        unless `test_method` is given. `predictions` is a table from `predict`.
        """
        simulation = Simulation.of(simulations, seed)
        how = alternative, alpha, test_method or method
        done = [
            t if isinstance(t, Test) else self.test(t, *how, simulations=simulations, seed=seed)
            for t in ([tests] if isinstance(tests, str | Test) else tests)
        ]
        derived = [derive] if isinstance(derive, str) else derive
        return Summary(
            self,
            probability(level, "level"),
            choice(method, INTERVAL_METHODS, "method"),
            self._intervals(None, level, method, simulation),
            self._intervals(derived, level, method, simulation),
            tuple(done),
            self.robust(cluster, level) if robust or cluster is not None else None,
            predictions,
        )

    def plot(self, ax: Any = None, kind: str | None = None, **options: Any) -> Any:
        """Draw the fit. It returns the axes, or an array of them if there are several panels.

        Args:
            ax: Matplotlib axes, or a list with one for each panel. By default, a new figure.
            kind: "data" beside the fit, the "profiles" of the parameters, the joint "region" of
                two, a "qq" plot of quantile residuals, or the "intervals". A function has no
                data, so its default is "profiles".
            options: The `level` and `method` of bands and intervals, the quantities to draw (`of`),
                the `scale` of profiles, a predictor to draw `against`, and which `response`.
        """
        if kind is None and self._subject.model is None and hasattr(ax, "plot"):
            several = np.size(options.get("of") or list(self.estimates)) > 1
            kind = "intervals" if several else None
        return draw(self._panels(kind=kind, **options), ax)

    def report(self, path: PathLike, **options: Any) -> Path:
        """Write one self-contained HTML page. The options are those of `summary`."""
        from likelier.api.publishing import destination, report

        check_options(options, keywords(self.summary), "A report")
        destination(self, path, PAGES)
        return report(self.summary(**options), path)

    _passed_on = Summary._passed_on

    def _panels(
        self, level: float = DEFAULT_LEVEL, method: str = "profile", **options: Any
    ) -> list[Panel]:
        level, method = probability(level, "level"), choice(method, INTERVAL_METHODS, "method")
        return Summary(self, level, method, ())._panels(**options)

    def _page(self) -> list[Block]:
        return self.summary()._page()

    def _blocks(self) -> list[Block]:
        return self.summary()._blocks()

    def _content(self) -> Record:
        return self.summary()._content()

    @property
    def _source(self) -> str:
        return "" if self._subject.model is None else self._subject.model.table.source


def _restore(subject: Subject, found: Found, curvature: Curvature, optimizer: Optimization) -> Fit:
    return Fit(subject, Solution(Optimum(subject.problem, ONLY_GROUP, found, curvature)), optimizer)
