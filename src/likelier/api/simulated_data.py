"""New data like the user's, made from a fit."""

from typing import Any

import numpy as np

from likelier.api.naming import NamedModel
from likelier.arrays import Floats, Ints
from likelier.data import Stack, Table, as_label
from likelier.data.spelling import spell
from likelier.errors import ModelError
from likelier.families.categories import Categories, Scale
from likelier.frames import pd
from likelier.inference.bootstrap import generator
from likelier.likelihood.protocol import ONLY_PROBLEM
from likelier.model.bound import Model
from likelier.model.forward import lagged_responses
from likelier.model.response import Response
from likelier.model.rows import Rows
from likelier.model.simulation import check_simulable, redrawn, unweighted


def simulate(named: NamedModel, x: Floats, seed: Any) -> "pd.DataFrame | list[pd.DataFrame]":
    model, rng = named.model, generator(seed)
    check_simulable(model)
    inspected = model.layout.specification.has_intervals
    made = redrawn(model, ONLY_PROBLEM, x[None], rng, censor=not inspected, forward=True).rows
    origin, table = unweighted(model.rows)[1], model.table
    part = table.part_of_row[origin] if isinstance(table, Stack) else np.zeros_like(origin)
    frames = [
        _frame(model, k, given, made.take(part == k), origin[part == k])
        for k, given in enumerate(named.table.parts)
    ]
    return frames if isinstance(named.table, Stack) else frames[0]


def _frame(model: Model, k: int, given: Table, made: Rows, origin: Ints) -> "pd.DataFrame":
    """One of the user's tables. `origin` is the place of each new row in the model's table."""
    specification = model.layout.specification
    responses = [r for r in model.responses if (model.observation(r).table or 0) == k]
    table, places = model.table.take(origin), np.arange(len(origin))
    if any(map(table.find, specification.lags)):
        if model.call.weights and table.find(model.call.weights):
            raise ModelError("Repeating weighted rows would change their lags.")
        # The rows that only start a series were not fitted, and yet the next ones need them.
        table, places = given, np.searchsorted(given.row_numbers, table.row_numbers)
    columns = list(filter(table.find, specification.given_columns))
    groups = [group for lag in specification.lags.values() for group in lag.groups]
    frame = table.keep(columns).to_pandas({*specification.label_columns, *groups} & {*columns})
    lagged = {own.response.low: own for own in lagged_responses(model)}
    for response in responses:
        mine = response.own(made)
        rows = made.take(mine)
        if source := lagged.get(response.low):
            values = source.values(rows, rows.columns[response.low.name])
            _put(frame, source.column, places[mine], values, source.scale, response.family.discrete)
        else:
            _put_response(frame, model, response, places[mine], rows)
    return frame


def _put_response(
    frame: "pd.DataFrame", model: Model, response: Response, places: Ints, rows: Rows
) -> None:
    inputs, observation = model.layout.specification.inputs, model.observation(response)
    low = high = rows.columns[response.low.name]
    if observation.censoring == "Surv":
        high = 1.0 * (rows.columns[response.high.name] == low)
    scale = response.family.scale if isinstance(response.family, Categories) else None
    for k, (part, values) in enumerate(zip(observation.response, (low, high), strict=False)):
        if part in inputs and inputs[part].label is None:
            name = inputs[part].column
        else:
            # The column behind a transformed response is not what was simulated.
            stale = {used.column for key, used in inputs.items() if key.name in part.symbols}
            for column in stale & set(frame.columns):
                del frame[column]
            name = observation.label + (f"[{k + 1}]" if observation.censoring else "")
        whole = response.family.discrete or (k == 1 and observation.censoring == "Surv")
        _put(frame, name, places, values, scale, whole)


def _as_level(cell: object) -> str:
    return as_label(spell(cell))


def _put(
    frame: "pd.DataFrame", name: str, places: Ints, values: Floats, scale: Scale | None, whole: bool
) -> None:
    """New values in some rows of a column. The other rows keep theirs."""
    if scale is not None and not scale.is_numeric:
        codes = np.full(len(frame), -1)
        if name in frame:
            codes = pd.Categorical(frame[name].map(_as_level, "ignore"), scale.levels).codes.copy()
        codes[places] = np.searchsorted(scale.values, values)
        frame[name] = pd.Categorical.from_codes(codes, pd.Index(scale.levels), ordered=True)
        return
    column = np.full(len(frame), np.nan)
    if name in frame and len(places) < len(frame):
        column[:] = pd.to_numeric(frame[name].astype(object))
    column[places] = values
    exact = whole and (np.abs(column) < 2**53).all() and (column == np.floor(column)).all()
    frame[name] = column.astype(np.int64) if exact else column
