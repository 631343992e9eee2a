"""The covariance of the estimates: from the model, or by the sandwich."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from likelier.api.result import Result
from likelier.api.subject import Subject
from likelier.api.values import Values
from likelier.api.views import wording
from likelier.arrays import Floats
from likelier.errors import DataError, ModelError, name_rows
from likelier.inference.reference import critical_root, probability
from likelier.inference.sandwich import sandwich_root
from likelier.inference.solution import Solution
from likelier.render import digits
from likelier.render.document import Block, Facts, Heading, Table
from likelier.render.export import Record

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["parameter", "estimate", "se", "lower", "upper"]


def covariance(solution: Solution, root: Floats) -> Floats:
    """Of the parameters, on the user's scale, given a root of that of the coordinates."""
    inner, (which, items) = solution.located.estimate, solution.pairs(len(solution.free))
    slopes = solution.parameters(solution.optimum.peak.x[which], items, 1)[1]
    with np.errstate(all="ignore"):
        slope = np.where(
            np.isnan(solution.located.se), np.nan, solution.parameters.scales.slope(inner)
        )
        natural = slope[:, None] * (slopes @ root)
        return np.asarray(natural @ natural.T)


@dataclass(frozen=True, eq=False, repr=False)
class Robust(Result):
    """Sandwich standard errors, with the Wald intervals that follow from them."""

    estimates: Values
    se: Values
    level: float
    cluster: str | None
    n_clusters: int | None
    _covariance: Floats = field(repr=False)

    @property
    def vcov(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._covariance.copy(), list(self.se), list(self.se))

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self._records(), columns=_COLUMNS).set_index("parameter")

    def _records(self) -> list[Record]:
        root = float(critical_root(self.level, 1))
        rows = [
            (name, estimate, se, estimate - root * se, estimate + root * se)
            for (name, estimate), se in zip(self.estimates.items(), self.se.values(), strict=True)
        ]
        return [dict(zip(_COLUMNS, row, strict=True)) for row in rows]

    def _content(self) -> Record:
        about = {"level": self.level, "cluster": self.cluster, "n_clusters": self.n_clusters}
        return {**about, "parameters": self._records()}

    def _blocks(self) -> list[Block]:
        rows = [list(record.values()) for record in self._records()]
        clusters = f"{self.n_clusters:,}, by {self.cluster}" if self.n_clusters else ""
        return [
            Heading("Robust (sandwich) standard errors, with Wald intervals"),
            Table(
                ["Parameter", *wording.interval_header(self.level)],
                [[name, *digits.estimate_cells(*numbers)] for name, *numbers in rows],
            ),
            Facts([("Clusters", clusters)]),
        ]


def robust(
    subject: Subject, solution: Solution, estimates: Values, cluster: str | None, level: float
) -> Robust:
    codes = None
    if cluster is not None:
        table = subject.require_model("Clustering").table
        labels = table.labels(table.require(cluster))
        if rows := table.row_numbers[labels.codes < 0].tolist():
            raise DataError(f"Column {cluster!r} is empty in {name_rows(rows)}.", rows)
        if len(labels.levels) < 2:
            raise ModelError(f"Clustering needs at least two clusters, and {cluster!r} has one.")
        codes = labels.codes
    root = sandwich_root(solution, *subject.scores(solution.optimum.peak.x[0]), codes)
    matrix = covariance(solution, root)
    count = None if codes is None else int(codes.max()) + 1
    se = Values(subject.parameters, np.sqrt(np.diag(matrix)))
    return Robust(estimates, se, probability(level, "level"), cluster, count, matrix)
