"""Check a fitted model against its data: residuals, and new data like them."""

from typing import Any, get_args

import numpy as np

from likelier.api.intervals import choice
from likelier.api.naming import NamedLikelihood
from likelier.arrays import Floats, Ints
from likelier.choices import Residual
from likelier.frames import pd
from likelier.inference.bootstrap import generator
from likelier.inference.levels import Levels
from likelier.likelihood.protocol import ONLY_PROBLEM
from likelier.model.bound import Model
from likelier.model.dispersion import overdispersion
from likelier.model.newdata import choose_response
from likelier.model.residuals import pearson_residuals, quantile_residuals, response_residuals
from likelier.model.response import Response
from likelier.model.rows import Rows
from likelier.model.simulation import check_simulable, redrawn, unweighted


def residuals(model: Model, levels: Levels, kind: str, label: str | None, seed: Any) -> Floats:
    """One for each row used."""
    response, rng = choose_response(model, label), generator(seed)
    kind = choice(kind, get_args(Residual), "kind of residual")
    return residuals_in(response.observed(model.rows), response, levels, kind, rng)[0]


def residuals_in(
    rows: Rows, response: Response, levels: Levels, kind: str, rng: np.random.Generator
) -> tuple[Floats, Rows]:
    """With the rows, which hold any latent values that were drawn for them."""
    if kind == "quantile":
        drawn = levels.drawn(rows, rng)
        return quantile_residuals(response, drawn, levels.x[None], rng), drawn
    of_kind = response_residuals if kind == "response" else pearson_residuals
    return of_kind(response, rows, lambda expr: levels.fitted(expr, rows)), rows


def dispersion_notes(model: Model, levels: Levels, nparams: Ints) -> list[str]:
    found = overdispersion(model, lambda expr: levels.fitted(expr, model.rows), nparams, True)
    return list(found.values())


def simulate(named: NamedLikelihood, x: Floats, seed: Any) -> "pd.DataFrame":
    model, rng = named.require_model("simulate"), generator(seed)
    check_simulable(model)
    specification = model.layout.specification
    index = unweighted(model.rows)[1]
    frame = (
        model.table.keep(specification.columns).take(index).to_pandas(specification.label_columns)
    )
    inspected = specification.has_intervals
    made = redrawn(model, ONLY_PROBLEM, x[None], rng, censor=not inspected).rows.columns
    for observation, response in zip(specification.observations, model.responses, strict=True):
        low = high = made[response.low.name]
        if observation.censoring == "Surv":
            high = 1.0 * (made[response.high.name] == low)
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
