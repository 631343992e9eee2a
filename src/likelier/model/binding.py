"""Bind model text to a table."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from likelier.algebra import Range, has_latent, symbol, symbols_of
from likelier.arrays import Floats, Ints, Mask
from likelier.data import Stack, Table
from likelier.errors import DataError, listing
from likelier.model.bound import ORIGIN, Model
from likelier.model.call import ModelCall, read_inputs
from likelier.model.coverage import Coverage, stand_ins
from likelier.model.lags import lagged
from likelier.model.layout import Layout, lay_out
from likelier.model.learning import check_plannable, learns, learnt
from likelier.model.response import Response
from likelier.model.rows import Rows
from likelier.model.specification import Observation, Specification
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


def _usable_rows(call: ModelCall, specification: Specification, table: Table) -> tuple[Mask, int]:
    """With how many are left out."""
    complete = complete_rows(call, specification, table)
    if not (used := counted_rows(call, table, complete)).any():
        of, columns = table.of_which, listing(specification.columns)
        raise DataError(
            f"Every weight{of} is 0."
            if complete.any()
            else f"No row{of} has a value in all of the columns used: {columns}."
        )
    return used, len(table) - int(np.count_nonzero(complete))


def bind(call: ModelCall, table: Table) -> Model:
    """The model of a table's usable rows, as one group."""
    specification = call.specify(table)
    if isinstance(table, Stack):
        return bind_several(call, specification, table, True)[0]
    table = lagged(table, specification.lags)
    used, left_out = _usable_rows(call, specification, table)
    model = bind_rows(call, specification, table if used.all() else table.take(used), None)
    return replace(model, left_out=(left_out,) * len(model.responses))


def bind_several(
    call: ModelCall, specification: Specification, stack: Stack, whole: bool
) -> tuple[Model, Mask]:
    """The model of the `whole` data or of one group, and the rows that it uses.

    Each observation has the rows of its table that are complete in its own columns.
    """
    stack = lagged(stack, specification.lags)
    if call.weights is not None:
        stack.require(call.weights)
    observed, left_out = list[Mask | None](), list[int]()
    for observation in specification.observations:
        own, count = None, 0
        if observation.table is not None:
            table, own = stack.parts[observation.table], stack.part_of_row == observation.table
            weighted = replace(call, weights=call.weights and table.find(call.weights))
            own[own.copy()], count = _usable_rows(weighted, specification.only(observation), table)
        observed.append(own)
        left_out.append(count)
    used = np.any([own for own in observed if own is not None], axis=0)
    observed = [None if own is None else own[used] for own in observed]
    offsets = None if whole else np.array([0, np.count_nonzero(used)])
    model = bind_rows(call, specification, stack.take(used), offsets, observed)
    return replace(model, left_out=tuple(left_out)), used


def bind_rows(
    call: ModelCall,
    specification: Specification,
    table: Table,
    offsets: Ints | None,
    observed: Sequence[Mask | None] = (),
) -> Model:
    """The model of rows that are all usable, and already sorted into any groups.

    With several tables, `observed` holds the rows of each observation.
    """
    faults = Faults(table, [], set())
    weight = None if call.weights is None else _weights(table, call.weights, faults)
    bounds = np.array([0, len(table)]) if offsets is None else offsets
    coverage = Coverage(specification, table, bounds, weight, observed)
    if call.planned:
        check_plannable(specification)
    if learns(specification):
        coverage = replace(coverage, specification=(specification := learnt(coverage)))
    in_arguments = symbols_of(specification.arguments)
    known = {
        name: Range(float(column.min()), float(column.max()))
        for name, column in coverage.rows.columns.items()
        if name in in_arguments
    }
    layout, rows = lay_out(coverage, call.options, known, offsets is None)
    check_hierarchy(specification, layout.hierarchy, table, rows, faults, call.planned)
    known |= layout.hierarchy.known(known)
    responses, columns = [], dict(rows.columns)
    # Weights that no other observation could be meant for count the single values.
    aside = weight is None or not all(each.once for each in specification.observations)
    for k, observation in enumerate(specification.observations):
        own = None if not observed or np.all(observed[k]) else observed[k]
        response = _response(call, layout, k, known, observation.once and aside, own is not None)
        responses.append(response)
        if own is None:
            columns |= _limits(call, specification, observation, response, rows, faults)
            continue
        its_faults = Faults(table.take(own), [], set())
        found = _limits(call, specification, observation, response, rows.take(own), its_faults)
        its_faults.raise_any()
        columns |= {name: column[stand_ins(own)] for name, column in found.items()}
        columns |= {response.present: own.astype(float)} if response.present else {}
    faults.raise_any()
    if specification.serial_lags:
        columns[ORIGIN] = np.arange(len(rows), dtype=float)
    return Model(call, layout, table, rows.with_columns(columns), tuple(responses))


def _response(
    call: ModelCall, layout: Layout, k: int, known: dict[str, Range], once: bool, partly: bool
) -> Response:
    """That of an observation, which may count in only part of the rows."""
    observation = layout.specification.observations[k]
    followed = observation.censoring == "Surv" and call.follow_up is not None
    censored = followed or bool(observation.censoring and observation.response)
    low, high = symbol(f"y{k}"), symbol(f"h{k}" if censored else f"y{k}")
    written = observation.family.expressions
    family = observation.family.rebuilt(
        dict(zip(written, layout.rewrite(written), strict=True)).__getitem__
    )
    apart = once or (partly and not any(map(has_latent, family.expressions)))
    conditions = () if apart else tuple(layout.hierarchy.conditions)
    present = f"present{k}" if partly and not once else ""
    return Response(observation.label, family, low, high, known, once, conditions, present)


def _limits(
    call: ModelCall,
    specification: Specification,
    observation: Observation,
    response: Response,
    rows: Rows,
    faults: Faults,
) -> dict[str, Floats]:
    """The columns of a response, once its rows have been checked."""
    check_arguments(specification, observation.family, observation.at, rows, faults)
    low, high, found = response.low.name, response.high.name, dict[str, Floats]()
    if observation.response:
        found[low], found[high] = limits(observation, rows, faults)
        rows = rows.with_columns(found)
        check_responses(specification, response, observation.at, rows, faults)
        if observation.censoring == "Interval":
            found[low] = _open_at_support(response, rows)
    elif response.censored:
        # As if no event had happened, which is how data tell when a row would be censored.
        found[low] = _follow_up(call, response, rows, faults)
        found[high] = np.full(len(rows), math.inf)
    return found


def _weights(table: Table, name: str, faults: Faults) -> Floats:
    weight = table.numbers(table.require(name))
    if isinstance(table, Stack):
        # A row of a table that has no such column occurs once.
        weight = np.where(np.isnan(weight), 1.0, weight)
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


def _open_at_support(response: Response, rows: Rows) -> Floats:
    """An interval that starts where the support does is censored on one side only."""
    low, high = rows.columns[response.low.name], rows.columns[response.high.name]
    least, _ = support_of(response, rows)
    starts_there = low < least if response.family.discrete else low <= least
    return np.where(starts_there & (low < high), -math.inf, low)
