"""A fitted model, with its summary, pictures and report."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from likelier import progress
from likelier.api import hypotheses, publishing
from likelier.api import robust as sandwiches
from likelier.api.intervals import Interval, checked_side, method_name
from likelier.api.naming import NamedLikelihood
from likelier.api.option_checks import check_options, keywords, switch
from likelier.api.peak import Optimization
from likelier.api.result import Result
from likelier.api.tabulation import Tabulation
from likelier.api.views.criterion import title_of
from likelier.api.views.summary import Summary
from likelier.choices import Alternative, Method, Picture, Residual, Side
from likelier.errors import ModelError
from likelier.frames import pd
from likelier.inference.bootstrap import SIMULATIONS, Simulation
from likelier.inference.confidence import DEFAULT_LEVEL
from likelier.inference.fitted import solve
from likelier.inference.reference import probability
from likelier.inference.search import Start
from likelier.render import files
from likelier.render.document import Block
from likelier.render.export import Record
from likelier.render.plots import canvas
from likelier.render.plots.scales import Scale


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Tabulation, Result):
    """A verified maximum of a likelihood, and all the inference that follows from it."""

    @cached_property
    def _title(self) -> str:  # type: ignore[override]
        return title_of("fit", self.reml)

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._named, self._fitted.start, self.optimizer)

    @progress.step("Making the summary")
    def summary(
        self,
        level: float = DEFAULT_LEVEL,
        method: Method = "profile",
        *,
        derive: str | Sequence[str] = (),
        side: Side = "both",
        pvalues: bool = False,
        tests: str | hypotheses.Test | Sequence[str | hypotheses.Test] = (),
        alternative: Alternative = "two-sided",
        alpha: float = 0.05,
        test_method: Method | None = None,
        terms: bool | pd.DataFrame = False,
        means: str | pd.DataFrame | Sequence[str | pd.DataFrame] = (),
        contrasts: str | pd.DataFrame | Sequence[str | pd.DataFrame] = (),
        goodness: bool | pd.DataFrame = False,
        correlation: bool = False,
        robust: bool = False,
        cluster: str | None = None,
        predictions: pd.DataFrame | None = None,
        effects: bool = False,
        simulations: int | None = None,
        seed: int | None = 0,
    ) -> Summary:
        """What `print(fit)` shows, at any level and with more in it.

        Args:
            level, method, derive, side, pvalues: As for `intervals`.
            tests: Hypotheses, or finished tests.
            alternative, alpha: As for `test`.
            test_method: That of tests, p-values and terms, if it is not `method`.
            terms, goodness: Whether to add each of those tables, or the finished table.
            correlation: Whether to add that table.
            means, contrasts: Columns, each of which gets such a table, or finished tables.
            robust, cluster: With either, all that it shows is from the sandwich. Finished tests
                and tables are made again.
            predictions: A table from `predict`.
            effects: Whether to list each level's latent values.
            simulations, seed: For whatever is simulated, each of which has its own default.
        """
        level, how = probability(level, "level"), method_name(method)
        ends, tested = checked_side(side, level), method_name(test_method or how)
        simulation = Simulation.of(SIMULATIONS if simulations is None else simulations, seed)
        sandwich = None
        if robust or cluster is not None:
            _check_robust_methods(how, test_method)
            sandwich, how, tested = self.robust(cluster, level), "wald", "wald"
            predictions = None if predictions is None else sandwich._predicted_again(predictions)
        source = sandwich._fit if sandwich else self

        def intervals(quantities: Sequence[str] | None) -> tuple[Interval, ...]:
            found = source._intervals(quantities, level, how, simulation, ends)
            with_pvalues = switch(pvalues, "pvalues")
            return source._with_pvalues(found, tested, simulation) if with_pvalues else found

        def done(test: str | hypotheses.Test) -> hypotheses.Test:
            if not isinstance(test, hypotheses.Test):
                return source._test(test, alternative, alpha, tested, simulation)
            if sandwich is None:
                return test
            return source._test(test.hypothesis, test.alternative, test.alpha, tested, simulation)

        shared = {"simulations": simulation.count, "seed": simulation.seed}
        tables = [
            *source._tables("terms", terms, method=tested, **shared),
            *source._tables("means", means, level=level, method=how, **shared),
            *source._tables("contrasts", contrasts, level=level, method=how, **shared),
            *self._tables("goodness", goodness, simulations=simulations, seed=simulation.seed),
        ]
        if switch(correlation, "correlation"):
            tables.append(source.correlation)
        return Summary(
            self,
            level,
            how,
            intervals(None),
            intervals(self._named.expanded([derive] if isinstance(derive, str) else derive)),
            tuple(map(done, [tests] if isinstance(tests, str | Result) else tests)),
            sandwich,
            predictions,
            self.effects(level) if switch(effects, "effects") else None,
            tuple(tables),
            ends,
            tested,
        )

    @progress.step("Finding robust errors")
    def robust(self, cluster: str | None = None, level: float = DEFAULT_LEVEL) -> sandwiches.Robust:
        """Sandwich standard errors, which allow for dependence within each value of `cluster`."""
        return sandwiches.Robust._of(self, cluster, level)

    def plot(
        self,
        ax: Any = None,
        kind: Picture | None = None,
        *,
        of: str | Sequence[str] = (),
        against: str | None = None,
        response: str | None = None,
        scale: Scale | None = None,
        residuals: Residual | None = None,
        pulls: bool | None = None,
        band: bool = True,
        level: float = DEFAULT_LEVEL,
        method: Method = "profile",
        title: str | None = None,
    ) -> Any:
        """Draw the fit. It returns the axes, or an array of them if there are several panels.

        Args:
            ax: Matplotlib axes, or a list with one for each panel. By default, a new figure.
            kind: The "data" beside the fit, its "residuals", a "qq" plot of them, "probability"
                paper, "return_levels", the "profiles" of the parameters, the joint "region" of
                two, the "intervals", or the "effects" of each level. A function has no data, so
                its default is "profiles".
            of: The parameters, expressions or latent variables to draw.
            against: The horizontal axis: a predictor, or a name that the model defines. For
                residuals, any column. Survival curves and quantiles get a line for each value.
            response: Which to draw, of several.
            scale: Of the vertical axis of profiles.
            residuals: Which kind to draw. By default, quantile residuals.
            pulls: Whether to draw residuals in a strip under a curve or histogram. By default,
                only if the errors are known columns. The axes above it are what is returned.
            band: Whether to draw bands and the intervals of fitted values.
            level: Of bands and intervals.
            method: Of intervals. A band is Wald's with "wald", and otherwise from the profile.
            title: In place of the picture's own. It is shown as it is typed.
        """
        if kind is None and self._named.model is None and hasattr(ax, "plot"):
            kind = "intervals" if np.size(of or list(self.estimates)) > 1 else None
        asked = kind, of, scale, against, response, residuals, pulls, band
        options = dict(zip(self._passed_on, asked, strict=True))
        return canvas.draw(self._panels(level, method, **options), ax, title)

    @progress.step("Writing the report")
    def report(self, path: files.PathLike, **options: Any) -> Path:
        """Write one self-contained HTML page. The options are those of `summary`."""
        check_options(options, keywords(self.summary), "A report")
        publishing.destination(self, path, files.PAGES)
        return publishing.report(self.summary(**options), path)

    _passed_on = Summary._passed_on

    def _panels(
        self, level: float = DEFAULT_LEVEL, method: str = "profile", **options: Any
    ) -> list[canvas.Panel]:
        level, method = probability(level, "level"), method_name(method)
        return Summary(self, level, method, ())._panels(**options)

    def _page(self) -> list[Block]:
        return self.summary()._page()

    def _blocks(self) -> list[Block]:
        return self.summary()._blocks()

    def _content(self) -> Record:
        return self.summary()._content()


def _check_robust_methods(method: str, test_method: str | None) -> None:
    """The default method gives way to the sandwich. One that was asked for is not ignored."""
    for asked in ("wald" if method == "profile" else method, test_method or "wald"):
        if str(asked).lower() != "wald":
            raise ModelError(f"Robust intervals and tests are Wald's, so they cannot use {asked}.")


@progress.step("Fitting the model again")
def _restore(named: NamedLikelihood, start: Start | None, optimizer: Optimization) -> Fit:
    """A fit is deterministic, so it is cheaper to repeat than to store."""
    return Fit(named, solve(named.likelihood, start), optimizer)
