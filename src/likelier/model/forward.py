"""Run a model that holds lags of its responses forward through its rows.

A row whose earlier rows were not fitted, such as the first of a series or the first after a gap,
keeps the lags that were observed. So a simulation has the data's own starting values.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from likelier.algebra import Expr, Symbol, fn, symbol
from likelier.arrays import Floats, Ints
from likelier.data import Table
from likelier.data.columns import Column, NumberColumn
from likelier.data.words import WordColumn
from likelier.errors import DataError, ModelError
from likelier.families.categories import Scale
from likelier.model.bound import ORIGIN, Model
from likelier.model.call import on_scale, read_inputs
from likelier.model.coverage import source_of
from likelier.model.newdata import Needs
from likelier.model.response import Response
from likelier.model.rows import Dense, Design, Rows, Sparse
from likelier.records import dataclass

Respond = Callable[[Response, Rows, Ints], Floats]
"""Gives a response in some rows, which are at the given places among all."""
_VALUE = symbol("value")
_INVERSES: dict[object, Callable[[Expr], Expr]] = {
    fn.log: fn.exp,
    fn.exp: fn.log,
    fn.log1p: fn.expm1,
    fn.expm1: fn.log1p,
    fn.negative: fn.negative,
    fn.sqrt: lambda root: fn.where(root >= 0, root * root, np.nan),
}
_OPERANDS: dict[object, tuple[Callable[[Expr, Expr], Expr], ...]] = {
    fn.add: (fn.subtract, fn.subtract),
    fn.subtract: (fn.add, lambda result, left: left - result),
    fn.multiply: (fn.divide, fn.divide),
    fn.divide: (fn.multiply, lambda result, left: left / result),
}
"""For each operation, its left and its right operand from the result and the other operand."""


def _solved(expr: Expr, unknown: Expr) -> Expr | None:
    """The unknown at which an expression equals `_VALUE`, if it can be undone step by step."""
    value = _VALUE
    while expr is not unknown:
        holding = [k for k, arg in enumerate(expr.args) if unknown.name in arg.symbols]
        if expr.function in _INVERSES:
            expr, value = expr.args[0], _INVERSES[expr.function](value)
        elif expr.function in _OPERANDS and len(holding) == 1:
            (k,) = holding
            expr, value = expr.args[k], _OPERANDS[expr.function][k](value, expr.args[1 - k])
        elif holding and (inner := expr.args[0].args[:1]) and expr is fn.logit(inner[0]):
            expr, value = inner[0], fn.expit(value)
        else:
            return None
    return value


@dataclass(frozen=True)
class LaggedResponse:
    """A column that has lags, and how it follows from a response."""

    column: str
    response: Response
    value: Expr
    scale: Scale | None
    """Its categories, if it holds labels."""

    def read(self, table: Table, name: str) -> Floats:
        return table.numbers(name) if self.scale is None else on_scale(table, name, self.scale)

    def values(self, rows: Rows, y: Floats) -> Floats:
        return rows.with_columns({_VALUE.name: y}).values([self.value])[0]

    def as_column(self, values: Floats) -> Column:
        if self.scale is None:
            return NumberColumn(values)
        codes = np.searchsorted(self.scale.values, values)
        return WordColumn(codes, self.scale.levels, categorical=True, in_order=True)


def lagged_responses(model: Model) -> list[LaggedResponse]:
    specification, found = model.layout.specification, []
    lagged = {lag.column for lag in specification.serial_lags.values()}
    for observation, response in zip(specification.observations, model.responses, strict=True):
        inputs = {
            key: specification.inputs[key]
            for key in specification.reached_from(observation.response)
            if specification.inputs[key].column not in specification.lags
        }
        if not lagged & {used.column for used in inputs.values()}:
            continue
        (key, used), *others = inputs.items()
        value, scale = _solved(observation.response[0], key), used.scale
        if used.label is not None:
            rest = set(model.around(response).table.labels(used.column).levels) - {used.label}
            value, scale = None if len(rest) > 1 else value, Scale((*rest, used.label), (0, 1))
        if value is None or others or observation.censoring:
            raise ModelError(
                f"A new value of {observation.label} does not give one of {used.column}, whose lag "
                "the next row needs, so the model cannot be simulated."
            )
        found.append(LaggedResponse(used.column, response, value, scale))
    if found and model.rows.weight is not None:
        raise ModelError("Weighted rows are not one series, so their lags cannot be simulated.")
    return found


def _generations(previous: list[Ints]) -> Ints:
    """For each row, the length of the longest chain of rows that leads to it."""
    found = [0] * len(previous[0]) + [-1]
    for row, earlier in enumerate(zip(*(own.tolist() for own in previous), strict=True)):
        found[row] = 1 + max(found[each] for each in earlier)
    return np.array(found[:-1], np.intp)


def _copied(design: Design) -> Design:
    return tuple(
        Dense(p.index, p.matrix.copy())
        if isinstance(p, Dense)
        else Sparse(p.index.copy(), p.values.copy())
        for p in design
    )


class Forward:
    """Some rows, each group of which is a whole copy of a group of the model's."""

    def __init__(self, model: Model, rows: Rows) -> None:
        self._model, self._origin = model, rows.columns[ORIGIN].astype(np.intp)
        self._lags = model.layout.specification.serial_lags
        self._sources = {source.column: source for source in lagged_responses(model)}
        self._previous = {name: model.table.previous(name) for name in self._lags}
        columns = {name: np.array(column) for name, column in rows.columns.items()}
        designs = {name: _copied(design) for name, design in rows.designs.items()}
        self.rows = replace(rows, columns=columns, designs=designs)
        self.values = {column: np.full(len(rows), np.nan) for column in self._sources}
        """Each column that has lags, where it has a new value."""

    def run(self, respond: Respond) -> Rows:
        generation = _generations(list(self._previous.values()))[self._origin]
        order = np.argsort(generation, kind="stable")
        steps = [self._step_of(response, respond) for response in self._model.by_row]
        for now in np.split(order, np.flatnonzero(np.diff(generation[order])) + 1):
            for step in steps:
                step(now)
        return self.rows

    def _step_of(self, response: Response, respond: Respond) -> Callable[[Ints], None]:
        model, specification = self._model, self._model.layout.specification
        needs = Needs.of(model, [*response.arguments, *model.observation(response).response])
        mine, table = response.own(model.rows), model.around(response).table
        place, own = np.cumsum(mine) - 1, response.own(self.rows)
        lags = [name for name in self._lags if name in needs.columns]
        observed = {n: self._sources[self._lags[n].column].read(table, n) for n in lags}
        inputs = [k.name for k, used in specification.inputs.items() if used.column in lags]
        moving = {
            name
            for name in needs.symbols
            if name in model.layout.predictors or name in model.layout.hierarchy.slopes
            if set(lags) & set(Needs.of(model, [symbol(name)]).columns)
        }
        table = table.keep({*lags, *Needs.of(model, list(map(symbol, moving))).columns})

        def step(now: Ints) -> None:
            if not len(now := now[own[now]]):
                return
            places = place[self._origin[now]]
            current = table.gathered(places)
            for name in lags:
                values = self._earlier(name, now, observed[name][places])
                current = current.with_column(name, self._source(name).as_column(values))
            self._update(now, current, inputs, moving)
            rows = self.rows.take(now)
            y = self.rows.columns[response.low.name][now] = respond(response, rows, now)
            for source in self._sources.values():
                if source.response is response:
                    self.values[source.column][now] = _finite(source, source.values(rows, y))

        return step

    def _source(self, name: str) -> LaggedResponse:
        return self._sources[self._lags[name].column]

    def _earlier(self, name: str, now: Ints, observed: Floats) -> Floats:
        origin = self._origin[now]
        previous = self._previous[name][origin]
        found = self.values[self._lags[name].column][now - (origin - previous) * (previous >= 0)]
        return np.where((previous < 0) | np.isnan(found), observed, found)

    def _update(self, now: Ints, table: Table, inputs: list[Symbol], moving: set[Symbol]) -> None:
        layout = self._model.layout
        for name, column in read_inputs(layout.specification, table, inputs).columns.items():
            self.rows.columns[name][now] = column
        if not moving:
            return
        source = source_of(table, self.rows.take(now))
        try:
            designs, slopes = (
                layout.designs(moving, source),
                layout.hierarchy.columns(source, moving),
            )
        except DataError:
            raise ModelError(
                "A simulated series reached a value that a term in its lag cannot take, such as 0 "
                "for a logarithm or a new level for a factor, so the model cannot be simulated."
            ) from None
        for name, column in slopes.items():
            self.rows.columns[name][now] = column
        for name, design in designs.items():
            for whole, part in zip(self.rows.designs[name], design, strict=True):
                if isinstance(whole, Dense) and isinstance(part, Dense):
                    whole.matrix[:, now] = part.matrix
                elif isinstance(whole, Sparse) and isinstance(part, Sparse):
                    whole.index[now], whole.values[now] = part.index, part.values


def _finite(source: LaggedResponse, values: Floats) -> Floats:
    if not np.isfinite(values).all():
        raise ModelError(
            f"A simulated series of {source.column} grew without limit, or reached a value from "
            "which the model cannot go on, so the model cannot be simulated."
        )
    return values
