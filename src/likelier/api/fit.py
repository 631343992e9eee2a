"""A fitted model, with its summary, pictures and report."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from likelier.api.drawable import check_options, keywords
from likelier.api.estimation import Estimation, Optimization
from likelier.api.hypotheses import Test
from likelier.api.intervals import choice
from likelier.api.naming import NamedLikelihood
from likelier.api.publishing import destination, report
from likelier.api.result import Result
from likelier.api.views.summary import Summary
from likelier.choices import INTERVAL_METHODS
from likelier.inference.bootstrap import SIMULATIONS, Simulation
from likelier.inference.confidence import DEFAULT_LEVEL
from likelier.inference.fitted import solve
from likelier.inference.reference import probability
from likelier.inference.search import Start
from likelier.render.document import Block
from likelier.render.export import Record
from likelier.render.files import PAGES, PathLike
from likelier.render.plots.canvas import Panel, draw

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Estimation, Result):
    """A verified maximum of a likelihood, and all the inference that follows from it."""

    _title = Summary._title

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._named, self._fitted.start, self.optimizer)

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
        if kind is None and self._named.model is None and hasattr(ax, "plot"):
            several = np.size(options.get("of") or list(self.estimates)) > 1
            kind = "intervals" if several else None
        return draw(self._panels(kind=kind, **options), ax)

    def report(self, path: PathLike, **options: Any) -> Path:
        """Write one self-contained HTML page. The options are those of `summary`."""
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


def _restore(named: NamedLikelihood, start: Start | None, optimizer: Optimization) -> Fit:
    """A fit is deterministic, so it is cheaper to repeat than to store."""
    return Fit(named, solve(named.likelihood, start), optimizer)
