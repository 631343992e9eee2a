"""Ways to check a fitted model: residuals, simulated data and robust standard errors."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from likelier.api.intervals import choice
from likelier.api.result import Result
from likelier.api.subject import ONLY_GROUP, Subject
from likelier.api.values import Values
from likelier.api.views import wording
from likelier.arrays import Floats
from likelier.errors import DataError, ModelError, name_rows
from likelier.inference.bootstrap import generator
from likelier.inference.reference import critical_root, probability
from likelier.inference.sandwich import sandwich_root
from likelier.inference.solution import Solution
from likelier.model.newdata import choose_response
from likelier.model.residuals import pearson_residuals, quantile_residuals, response_residuals
from likelier.model.simulation import check_simulable, draw, simulated, unweighted
from likelier.render import digits
from likelier.render.document import Block, Facts, Heading, Table
from likelier.render.export import Record

if TYPE_CHECKING:
    import pandas as pd

RESIDUALS = ("response", "pearson", "quantile")
_COLUMNS = ["parameter", "estimate", "se", "lower", "upper"]


def residuals(subject: Subject, x: Floats, kind: str, label: str | None, seed: Any) -> Floats:
    model = subject.require_model("residuals")
    arguments = choose_response(model, label), model.rows, x[None]
    if (kind := choice(kind, RESIDUALS, "kind of residual")) == "quantile":
        return quantile_residuals(*arguments, generator(seed))
    return (response_residuals if kind == "response" else pearson_residuals)(*arguments)


def simulate(subject: Subject, x: Floats, seed: Any) -> "pd.DataFrame":
    model, rng = subject.require_model("simulate"), generator(seed)
    check_simulable(model)
    specification = model.layout.specification
    rows, index = unweighted(model.rows)
    frame = model.table.keep(specification.columns).take(index).to_pandas()
    inspected = any(o.censoring == "Interval" for o in specification.observations)
    made = None if inspected else simulated(model, ONLY_GROUP, x[None], rng).rows.columns
    for observation, response in zip(specification.observations, model.responses, strict=True):
        low = high = draw(response, rows, x[None], rng) if made is None else made[response.low.name]
        if observation.censoring == "Surv":
            high = np.ones(len(low)) if made is None else 1.0 * (made[response.high.name] == low)
        for k, (part, values) in enumerate(zip(observation.response, (low, high), strict=False)):
            if part in specification.inputs and specification.inputs[part].label is None:
                name = specification.inputs[part].column
            else:
                # The column behind a transformed response is not what was simulated.
                stale = [
                    u.column for key, u in specification.inputs.items() if key.name in part.symbols
                ]
                frame = frame.drop(columns=stale, errors="ignore")
                name = observation.label + (f"[{k + 1}]" if observation.censoring else "")
            whole = response.family.discrete or (k == 1 and observation.censoring == "Surv")
            frame[name] = (
                values.astype(np.int64) if whole and np.abs(values).max() < 2**53 else values
            )
    return frame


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
