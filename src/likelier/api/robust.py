"""Inference that does not trust the model's variance: the sandwich, by row or by cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from likelier import progress
from likelier.api.estimation import Estimation
from likelier.api.hypotheses import Test
from likelier.api.intervals import NUMBERS, Interval, frame_of, interval_table
from likelier.api.prediction_options import Numbers, asked_in
from likelier.api.result import Result
from likelier.api.tabulation import Tabulation
from likelier.api.values import Values
from likelier.arrays import Ints, renumbered
from likelier.choices import Adjustment, Alternative, Effects, Side
from likelier.errors import DataError, ModelError
from likelier.frames import pd
from likelier.inference.bootstrap import SIMULATIONS, Simulation
from likelier.inference.reference import probability
from likelier.model.bound import Model
from likelier.render.document import Block, Facts, Heading, Notes
from likelier.render.export import Record

_UNUSED = Simulation(SIMULATIONS, 0)


def _by_unit(model: Model, cluster: str | None, codes: Ints | None) -> tuple[str, Ints]:
    """Rows that share a latent value have one score between them."""
    units, first = renumbered(model.units)
    outermost = min(model.layout.hierarchy.groupings, key=lambda g: len(g.encoder.cells)).name
    if len(first) < 2:
        raise ModelError("Crossed groupings tie all the rows together, so there is no sandwich.")
    if cluster is None or codes is None:
        return outermost, np.arange(len(first))
    if (codes != codes[first][units]).any():
        raise ModelError(
            f"Each cluster must hold whole levels of {outermost}, and those of {cluster!r} do not."
        )
    return cluster, codes[first]


@dataclass(frozen=True, eq=False, repr=False)
class Robust(Result):
    """Sandwich standard errors, with the Wald intervals and tests that follow from them."""

    level: float
    """That of its intervals."""
    cluster: str | None
    """The column whose values make the clusters, if there is one."""
    n_clusters: int | None
    """How many values it has."""
    _of_model: Estimation
    _codes: Ints | None
    """Each independent unit's cluster."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Robust, (self.level, self.cluster, self.n_clusters, self._of_model, self._codes)

    @cached_property
    def _fit(self) -> Tabulation:
        fit = self._of_model
        return Tabulation(fit._named, fit._fitted.with_sandwich(self._codes), fit.optimizer)

    @classmethod
    def _of(cls, fit: Estimation, cluster: str | None, level: float) -> "Robust":
        named, codes = fit._named, None
        if cluster is not None:
            table = named.require_model("Clustering").table
            labels = table.labels(table.require(cluster))
            if (empty := labels.codes < 0).any():
                message = f"Column {cluster!r} is empty in {table.rows_called(empty)}."
                raise DataError(message, table.row_numbers[empty])
            if len(labels.levels) < 2:
                raise ModelError(
                    f"Clustering needs at least two clusters, and {cluster!r} has one."
                )
            codes = labels.codes
        named.require_rows()
        if named.model is not None and named.model.call.reml:
            raise ModelError("REML is not a sum over independent units. Fit without reml for this.")
        if named.model is not None and named.model.has_latent:
            cluster, codes = _by_unit(named.model, cluster, codes)
        count = None if codes is None else int(codes.max()) + 1
        return cls(probability(level, "level"), cluster, count, fit, codes)

    @property
    def estimates(self) -> Values:
        """Those of the fit."""
        return self._fit.estimates

    @property
    def se(self) -> Values:
        """Standard errors from the sandwich."""
        return self._fit.se

    @property
    def vcov(self) -> "pd.DataFrame":
        """The covariance of each pair of estimates, from the sandwich."""
        return self._fit.vcov

    @property
    def correlation(self) -> "pd.DataFrame":
        """The correlation of each pair of estimates, from the sandwich."""
        return self._fit.correlation

    @property
    def table(self) -> "pd.DataFrame":
        """The estimate, se, lower and upper of every parameter."""
        return frame_of(self._parameters)

    def interval(
        self, quantity: str, level: float | None = None, *, side: Side = "both"
    ) -> Interval:
        """The Wald interval of a parameter or an expression, by default at this result's level."""
        return self._fit.interval(
            quantity, self.level if level is None else level, "wald", side=side
        )

    def test(
        self, hypothesis: str, alternative: Alternative = "two-sided", alpha: float = 0.05
    ) -> Test:
        """The Wald test of a null hypothesis, which is written as for `Fit.test`."""
        return self._fit.test(hypothesis, alternative, alpha, "wald")

    def terms(self) -> "pd.DataFrame":
        """As `Fit.terms`, by Wald tests."""
        return self._fit.terms("wald")

    def means(
        self,
        of: str | Sequence[str],
        by: str | Sequence[str] = (),
        what: str | None = None,
        *,
        at: Mapping[str, Any] | None = None,
    ) -> "pd.DataFrame":
        """As `Fit.means`, with Wald intervals at this result's level."""
        return self._fit.means(of, by, what, at=at, level=self.level, method="wald")

    def contrasts(
        self,
        of: str | Sequence[str],
        by: str | Sequence[str] = (),
        what: str | None = None,
        adjust: Adjustment = "holm",
        *,
        at: Mapping[str, Any] | None = None,
    ) -> "pd.DataFrame":
        """As `Fit.contrasts`, with Wald tests, and Wald intervals at this result's level."""
        return self._fit.contrasts(of, by, what, adjust, at=at, level=self.level, method="wald")

    def predict(
        self,
        new_data: Any = None,
        what: str | None = None,
        *,
        quantile: Numbers | None = None,
        survival: Numbers | None = None,
        hazard: Numbers | None = None,
        side: Side = "both",
        response: str | None = None,
        effects: Effects | None = None,
    ) -> "pd.DataFrame":
        """As `Fit.predict`, with Wald confidence intervals at this result's level."""
        return self._fit.predict(
            new_data,
            what,
            quantile=quantile,
            survival=survival,
            hazard=hazard,
            level=self.level,
            method="wald",
            side=side,
            response=response,
            effects=effects,
        )

    def _predicted_again(self, predictions: "pd.DataFrame") -> "pd.DataFrame":
        new_data, wanted = asked_in(predictions)
        return self._fit.predict(new_data, **vars(replace(wanted, method="wald")))

    @property
    @progress.step("Finding intervals")
    def _parameters(self) -> tuple[Interval, ...]:
        return self._fit._intervals(None, self.level, "wald", _UNUSED)

    @property
    def _caution(self) -> str:
        return self._fit._caution("wald")

    @property
    def _basis(self) -> str:
        return f"{self.n_clusters:,}, by {self.cluster}" if self.n_clusters else ""

    def _records(self) -> list[Record]:
        return [
            {"parameter": found.name, **{name: getattr(found, name) for name in NUMBERS}}
            for found in self._parameters
        ]

    def _content(self) -> Record:
        about = {"level": self.level, "cluster": self.cluster, "n_clusters": self.n_clusters}
        return {**about, "parameters": self._records()}

    def _blocks(self) -> list[Block]:
        found = self._parameters
        notes = [f"{each.name}: {each.remark}" for each in found if each.remark]
        return [
            Heading("Robust (sandwich) standard errors, with Wald intervals"),
            *interval_table(found),
            Facts([("Clusters", self._basis)]),
            Notes([*filter(None, [self._caution]), *notes]),
        ]
