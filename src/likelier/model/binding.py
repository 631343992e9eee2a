"""Bind model text to a table."""

import math

import numpy as np

from likelier.algebra import Expr, Range, symbol, symbols_of
from likelier.arrays import Floats, Ints, Mask
from likelier.data import Table
from likelier.errors import DataError, listing
from likelier.families import Family
from likelier.model.bound import Model
from likelier.model.call import ModelCall, read_inputs
from likelier.model.layout import Layout, lay_out, source_of
from likelier.model.response import Response
from likelier.model.rows import Rows
from likelier.model.specification import Specification
from likelier.model.validation import (
    Faults,
    check_arguments,
    check_hierarchy,
    check_responses,
    limits,
    support_of,
)


def complete_rows(call: ModelCall, specification: Specification, table: Table) -> Mask:
    """The rows with a value in every column that needs one."""
    columns = read_inputs(specification, table).columns
    complete = np.ones(len(table), bool)
    may_be_open: set[str] = set()
    for observation in specification.observations:
        if observation.censoring == "Interval" and observation.response:
            ends = [end.symbols for end in observation.response]
            may_be_open.update(*ends)
            empty = [np.any([np.isnan(columns[name]) for name in end], axis=0) for end in ends]
            complete &= ~(empty[0] & empty[1])
    for name, column in columns.items():
        if name not in may_be_open:
            complete &= column == column
    for name in specification.label_columns:
        complete &= table.labels(name).codes >= 0
    if call.weights is not None:
        complete &= ~np.isnan(table.numbers(table.require(call.weights)))
    return complete


def counted_rows(call: ModelCall, table: Table, complete: Mask) -> Mask:
    """The complete rows whose weight is not 0."""
    if call.weights is None:
        return complete
    return np.asarray(complete & (table.numbers(table.require(call.weights)) != 0))


def bind(call: ModelCall, table: Table) -> Model:
    """The model of a table's usable rows, as one group."""
    specification = call.specify(table)
    complete = complete_rows(call, specification, table)
    used = counted_rows(call, table, complete)
    if not used.any():
        raise DataError(
            "Every weight is 0."
            if complete.any()
            else f"No row has a value in all of the columns used: {listing(specification.columns)}."
        )
    kept = table if used.all() else table.take(used)
    left_out = len(table) - int(np.count_nonzero(complete))
    return bind_rows(call, specification, kept, None, left_out)


def bind_rows(
    call: ModelCall,
    specification: Specification,
    table: Table,
    offsets: Ints | None,
    left_out: int = 0,
) -> Model:
    """The model of rows that are all usable, and already sorted into any groups."""
    faults = Faults(table, [], set())
    weight = None if call.weights is None else _weights(table, call.weights, faults)
    columns = dict(read_inputs(specification, table).columns)
    rows = Rows(np.array([0, len(table)]) if offsets is None else offsets, columns, {}, weight)
    in_arguments = symbols_of(specification.arguments)
    known = {
        name: Range(float(column.min()), float(column.max()))
        for name, column in columns.items()
        if name in in_arguments
    }
    source = source_of(table, rows)
    layout, designs = lay_out(specification, call.options, source, known, offsets is None)
    columns |= layout.hierarchy.columns(source)
    rows = Rows(rows.offsets, columns, designs, weight)
    check_hierarchy(specification, layout.hierarchy, table, rows, faults, call.planned)
    known |= layout.hierarchy.known(known)
    responses = []
    # Weights that no other observation could be meant for count the single values.
    aside = weight is None or not all(each.once for each in specification.observations)
    for k, observation in enumerate(specification.observations):
        followed = observation.censoring == "Surv" and call.follow_up is not None
        censored = followed or bool(observation.censoring and observation.response)
        low, high = symbol(f"y{k}"), symbol(f"h{k}" if censored else f"y{k}")
        family = _rewritten(observation.family, layout)
        once = observation.once and aside
        conditions = () if once else tuple(layout.hierarchy.conditions)
        response = Response(observation.label, family, low, high, known, once, conditions)
        responses.append(response)
        check_arguments(specification, observation.family, observation.at, rows, faults)
        if observation.response:
            columns[low.name], columns[high.name] = limits(observation, rows, faults)
            check_responses(specification, response, rows, faults)
            if observation.censoring == "Interval":
                columns[low.name] = _open_at_support(response, rows)
        elif followed:
            # As if no event had happened, which is how data tell when a row would be censored.
            columns[low.name] = _follow_up(call, response, rows, faults)
            columns[high.name] = np.full(len(rows), math.inf)
    faults.raise_any()
    return Model(call, layout, table, rows, tuple(responses), left_out)


def _weights(table: Table, name: str, faults: Faults) -> Floats:
    weight = table.numbers(table.require(name))
    bad = ~((weight >= 0) & (weight == np.floor(weight)) & np.isfinite(weight))
    faults.add(bad, "A weight is a frequency, so it", "a whole number, 0 or more", {name: weight})
    return weight


def _follow_up(call: ModelCall, response: Response, rows: Rows, faults: Faults) -> Floats:
    given, table = call.follow_up, faults.table
    if isinstance(given, str):
        name, times = given, table.numbers(table.require(given))
    else:
        name, times = "follow_up", np.full(len(rows), given, float)
    least, _ = support_of(response, rows)
    wording = "at or after the first time at which an event can be seen"
    bad = ~(times >= least) | (times == -math.inf)
    faults.add(bad, "The end of follow-up", wording, {name: times, "first time": least})
    return times


def _rewritten(family: Family, layout: Layout) -> Family:
    values: list[Expr] = layout.rewrite(list(family.arguments.values()))
    parts = [_rewritten(part, layout) for part in family.parts]
    return type(family)(dict(zip(family.arguments, values, strict=True)), parts)


def _open_at_support(response: Response, rows: Rows) -> Floats:
    """An interval that starts where the support does is censored on one side only."""
    low, high = rows.columns[response.low.name], rows.columns[response.high.name]
    least, _ = support_of(response, rows)
    starts_there = low < least if response.family.discrete else low <= least
    return np.where(starts_there & (low < high), -math.inf, low)
