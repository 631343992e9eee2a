"""The covariance of the estimates: from the model, or by the sandwich."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from likelier.api import wording
from likelier.api.naming import NamedLikelihood
from likelier.api.result import Result
from likelier.api.values import Values
from likelier.arrays import Floats
from likelier.errors import DataError, ModelError, name_rows
from likelier.inference.estimates import Request
from likelier.inference.reference import critical_root, probability
from likelier.inference.sandwich import sandwich_root
from likelier.optimize.matrices import lengths
from likelier.render import digits
from likelier.render.document import Block, Facts, Heading, Table
from likelier.render.export import Record

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["parameter", "estimate", "se", "lower", "upper"]


@np.errstate(all="ignore")
def covariance(parameters: Request, root: Floats | None = None) -> Floats:
    """Of the parameters, on the user's scale, given any other root of that of the coordinates."""
    solution, estimates = parameters.solution, parameters.estimates
    slopes = parameters.quantities(solution.maximum.x[parameters.problems], parameters.items, 1)[1]
    # Where the peak is not regular, a standard error is that which the profile shows.
    stretch = estimates.se / lengths(slopes @ solution.curvature.root[0])
    spread = slopes @ (solution.curvature.root[0] if root is None else root)
    natural = (stretch * parameters.scales.slope(estimates.value))[:, None] * spread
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
    named: NamedLikelihood,
    parameters: Request,
    estimates: Values,
    cluster: str | None,
    level: float,
) -> Robust:
    codes = None
    if cluster is not None:
        table = named.require_model("Clustering").table
        labels = table.labels(table.require(cluster))
        if rows := table.row_numbers[labels.codes < 0].tolist():
            raise DataError(f"Column {cluster!r} is empty in {name_rows(rows)}.", rows)
        if len(labels.levels) < 2:
            raise ModelError(f"Clustering needs at least two clusters, and {cluster!r} has one.")
        codes = labels.codes
    named.require_rows()
    matrix = covariance(parameters, sandwich_root(parameters.solution, codes))
    count = None if codes is None else int(codes.max()) + 1
    se = Values(named.parameters, np.sqrt(np.diag(matrix)))
    return Robust(estimates, se, probability(level, "level"), cluster, count, matrix)
