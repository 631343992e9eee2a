"""Check a fitted model against its data: residuals, and new data like them."""

from typing import TYPE_CHECKING, Any

import numpy as np

from likelier.api.intervals import choice
from likelier.api.naming import NamedLikelihood
from likelier.arrays import Floats
from likelier.inference.bootstrap import generator
from likelier.likelihood.protocol import ONLY_PROBLEM
from likelier.model.newdata import choose_response
from likelier.model.residuals import pearson_residuals, quantile_residuals, response_residuals
from likelier.model.simulation import check_simulable, draw, simulated, unweighted

if TYPE_CHECKING:
    import pandas as pd

RESIDUALS = ("response", "pearson", "quantile")


def residuals(named: NamedLikelihood, x: Floats, kind: str, label: str | None, seed: Any) -> Floats:
    model = named.require_model("residuals")
    response = choose_response(model, label)
    arguments = response, response.observed(model.rows), x[None]
    if (kind := choice(kind, RESIDUALS, "kind of residual")) == "quantile":
        return quantile_residuals(*arguments, generator(seed))
    return (response_residuals if kind == "response" else pearson_residuals)(*arguments)


def simulate(named: NamedLikelihood, x: Floats, seed: Any) -> "pd.DataFrame":
    model, rng = named.require_model("simulate"), generator(seed)
    check_simulable(model)
    specification = model.layout.specification
    rows, index = unweighted(model.rows)
    frame = (
        model.table.keep(specification.columns).take(index).to_pandas(specification.label_columns)
    )
    inspected = specification.has_intervals
    made = None if inspected else simulated(model, ONLY_PROBLEM, x[None], rng).rows.columns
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
