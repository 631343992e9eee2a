"""Bring rows that a model was not fitted to into its coordinates."""

from collections.abc import Sequence

import numpy as np

from likelier.algebra import Expr, Symbol, symbols_of
from likelier.arrays import Ints, Mask
from likelier.data import Stack, Table, load
from likelier.errors import DataError, ModelError, listing, near_names, suggest
from likelier.model.bound import Model
from likelier.model.call import read_inputs
from likelier.model.coverage import source_of
from likelier.model.encoding import LevelEncoder, TermEncoder
from likelier.model.lags import lagged
from likelier.model.response import Response
from likelier.model.rows import Rows
from likelier.model.terms import Factor
from likelier.model.validation import Faults, inputs_of
from likelier.records import dataclass


@dataclass(frozen=True)
class Needs:
    """What some expressions read."""

    symbols: frozenset[Symbol]
    factors: tuple[str, ...]
    columns: tuple[str, ...]
    """The factors, and the columns behind the symbols."""

    @classmethod
    def of(cls, model: Model, exprs: Sequence[Expr], effects: str = "fitted") -> "Needs":
        """Fitted `effects` need each row's levels, and others what their distributions read."""
        hierarchy, factors = model.layout.hierarchy, list[str]()
        symbols = symbols_of(exprs)
        for latent in hierarchy.using(exprs).latents:
            if effects != "fitted":
                symbols |= latent.prior.symbols
            elif latent.variable.name in symbols:
                symbols |= latent.value.symbols | {latent.grouping.key}
                factors += latent.grouping.columns
        slopes = [encoder for name, (encoder, _) in hierarchy.slopes.items() if name in symbols]
        predictors = [p.encoder for name, p in model.layout.predictors.items() if name in symbols]
        for encoder in [*predictors, *slopes]:
            if isinstance(encoder, LevelEncoder):
                factors += encoder.columns
            elif isinstance(encoder, TermEncoder):
                variables = [variable for term, _ in encoder.pieces for variable in term]
                factors += [v.column for v in variables if isinstance(v, Factor)]
                symbols = symbols.union(
                    *(v.value.symbols for v in variables if not isinstance(v, Factor))
                )
            else:
                symbols = symbols.union(*(slope.symbols for slope in encoder))
        inputs = model.layout.specification.inputs.items()
        columns = [used.column for key, used in inputs if key.name in symbols]
        return cls(symbols, tuple(dict.fromkeys(factors)), tuple(dict.fromkeys(columns + factors)))


@dataclass(frozen=True)
class NewRows:
    distinct: Rows
    complete: Mask
    """Which of the table's rows have a value in every column that is needed."""
    places: Ints
    """The place of each complete row among the distinct ones."""


def encode(model: Model, needs: Needs, response: Response | None, table: Table) -> NewRows:
    """The rows must suit the family of any `response` that is to be predicted."""
    specification = model.layout.specification
    if missing := [column for column in needs.columns if not table.find(column)]:
        hint = suggest(missing[0], near_names(missing[0], table.names))
        raise DataError(
            f"The new rows need the column {missing[0]!r}.{hint} "
            "To predict one argument of the distribution, such as p, name it with `what`."
        )
    inputs = read_inputs(specification, table, needs.symbols)
    codes = [table.labels(table.require(column)).codes for column in needs.factors]
    keys = np.array([*inputs.columns.values(), *(np.where(c < 0, np.nan, c) for c in codes)])
    keys = keys.reshape(-1, len(table))
    complete = ~np.isnan(keys).any(axis=0)
    _, first, places = np.unique(keys.T[complete], True, True, axis=0)
    chosen = np.flatnonzero(complete)[first]
    kept, rows = table.take(chosen), inputs.take(chosen, np.array([0, len(chosen)]))
    source = source_of(kept, rows)
    for key, used in specification.inputs.items():
        if used.label is not None and key.name in needs.symbols:
            source.codes(used.column, model.table.labels(used.column).levels)
    designs = model.layout.designs(needs.symbols, source)
    try:
        levels = model.layout.hierarchy.columns(source, needs.symbols)
    except DataError as error:
        advice = "For a new level, use effects='average' or effects='typical'."
        raise DataError(f"{error} {advice}", error.rows) from None
    rows = Rows(rows.offsets, {**rows.columns, **levels}, designs)
    faults = Faults(kept, [], set())
    for rule in response.family.rules(response.low) if response else ():
        if rule.subject and rows.is_data(rule.holds):
            shown = inputs_of(specification, rule.holds, rows)
            faults.add(rows.values([rule.holds])[0] == 0, rule.subject, rule.wording, shown)
    faults.raise_any()
    return NewRows(rows, complete, places.ravel())


def table_of(model: Model, response: Response) -> Table:
    """The rows to which a response was fitted. For a single measurement, those of its table."""
    table, home = model.around(response).table, model.observation(response).table
    if not isinstance(table, Stack):
        return table
    return table.take(table.part_of_row == (home or 0))


def rows_to_predict(model: Model, response: Response, data: object) -> Table:
    """By default the fitted ones. New rows give each lag as a column, or are a series."""
    if data is None:
        return table_of(model, response)
    table, lags = load(data), model.layout.specification.lags
    return lagged(table, {name: lag for name, lag in lags.items() if not table.find(name)})


def choose_response(model: Model, label: str | None) -> Response:
    """With no label, the only one that is not a single measurement."""
    labels = [response.label for response in model.responses]
    if label is None:
        first, *others = model.main_responses
        if others:
            raise ModelError(
                f"The model has several responses. Choose {listing(labels, last='or')} with "
                "`response`."
            )
        return first
    if label not in labels:
        raise ModelError(f"The model has no response {label!r}.{suggest(str(label), labels)}")
    return model.responses[labels.index(label)]
