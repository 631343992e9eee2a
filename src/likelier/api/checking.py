"""Check a fitted model against its data: residuals, and their dispersion."""

from __future__ import annotations

from typing import Any, get_args

import numpy as np

from likelier.api.option_checks import choice
from likelier.arrays import Floats, Ints
from likelier.choices import Residual
from likelier.inference.bootstrap import generator
from likelier.inference.levels import Levels
from likelier.model import newdata
from likelier.model.bound import Model
from likelier.model.dispersion import overdispersion
from likelier.model.residuals import pearson_residuals, quantile_residuals, response_residuals
from likelier.model.response import Response
from likelier.model.rows import Rows


def residuals(model: Model, levels: Levels, kind: str, label: str | None, seed: Any) -> Floats:
    """One for each row of the response's table."""
    response, rng = newdata.choose_response(model, label), generator(seed)
    kind = choice(kind, get_args(Residual), "kind of residual")
    found = residuals_in(response.observed(model.rows), response, levels, kind, rng)[0]
    return newdata.table_of(model, response).aligned(found)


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
    found = overdispersion(model, levels.fitted, nparams, True)
    return list(found.values())
