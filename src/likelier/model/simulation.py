"""Responses made from a model: at random, or as a quadrature rule for expected values."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from likelier.algebra import fn, symbol
from likelier.arrays import Floats, Ints
from likelier.errors import ModelError
from likelier.families.base import INF
from likelier.families.categories import Categories
from likelier.families.limits import Truncated
from likelier.model.bound import Model
from likelier.model.coverage import stand_ins
from likelier.model.forward import Forward, lagged_responses
from likelier.model.response import Response
from likelier.model.rows import Rows, offsets_of

MAX_SIMULATED_ROWS = 50_000_000
_TRIALS = 20_000
_NODES = 257
"""For each row of an expected log-likelihood."""
_LIMIT = symbol("limit")


def repeated(rows: Rows, times: Ints | int) -> tuple[Rows, Ints]:
    """Each row several times over, within its own group, and the row that each copy came from."""
    index = np.repeat(np.arange(len(rows)), times)
    return rows.take(index), index


def _check_size(count: float) -> None:
    if count > MAX_SIMULATED_ROWS:
        raise ModelError(
            f"A simulation can have at most {MAX_SIMULATED_ROWS:,} rows, and the weights here add "
            f"up to {count:,.0f}."
        )


def unweighted(rows: Rows) -> tuple[Rows, Ints]:
    """Each row as many times as its weight."""
    _check_size(rows.weights.sum())
    found, index = repeated(rows, rows.weights.astype(np.intp))
    return replace(found, weight=None), index


def draw(response: Response, rows: Rows, x: Floats, rng: np.random.Generator) -> Floats:
    """One response a row, given one point for each group."""
    observed = response.observed(rows)
    with np.errstate(all="ignore"):
        drawn = response.family.draw(rng, lambda expr: observed.values([expr], x)[0])
    if response.once:
        return drawn.repeat(rows.counts[rows.counts > 0])
    return drawn[stand_ins(response.own(rows))] if response.present else drawn


def simulated(model: Model, groups: Ints, x: Floats, rng: np.random.Generator) -> Model:
    """A group of new data, censored as the old were, for each entry of `groups` and point."""
    check_simulable(model)
    return redrawn(model, groups, x, rng, censor=True, forward=True)


def redrawn(
    model: Model,
    groups: Ints,
    x: Floats,
    rng: np.random.Generator,
    censor: bool = False,
    forward: bool = False,
) -> Model:
    """Each level has new values of the latent variables, which are then hidden again.

    With `forward`, lags are those of the new responses. Otherwise they are held like any predictor.
    """
    rows, _ = unweighted(model.rows.of_groups(groups))
    complete, columns = model.layout.hierarchy.drawn(rows, x, rng), {}

    def respond(response: Response, some: Rows, _: Ints | None = None) -> Floats:
        if model.has_latent and response.within(some).values([response.valid], x)[0].any():
            raise ModelError(
                f"Some values of the latent variables put an argument of {response.family.name} "
                "out of its range, so the model cannot be simulated. Use a log or logit link."
            )
        return draw(response, some, x, rng)

    serial = forward and bool(model.layout.specification.serial_lags)
    series = (
        Forward(model, complete).run(respond).keep({*rows.columns, *rows.designs})
        if serial
        else rows
    )
    for response in model.responses:
        has_run = serial and not response.once
        y = series.columns[response.low.name] if has_run else respond(response, complete)
        columns[response.low.name] = columns[response.high.name] = y
        if response.censored and censor:
            limit = _censoring_times(response, response.within(rows), rng)
            limit = limit[stand_ins(response.own(rows))] if response.present else limit
            columns[response.low.name] = np.minimum(y, limit)
            columns[response.high.name] = np.where(y <= limit, y, math.inf)
    return model.on(series.with_columns(columns))


def out_of_range(model: Model, x: Floats) -> float:
    """The share of rows whose arguments a draw of the latent variables would make invalid."""
    guarded = [response for response in model.by_row if response.valid is not fn.ZERO]
    if not guarded:
        return 0.0
    index = np.linspace(0, len(model.rows) - 1, _TRIALS).round().astype(np.intp)
    rows, points = model.rows.take(index).apart(), np.tile(x, (_TRIALS, 1))
    drawn = model.layout.hierarchy.drawn(rows, points, np.random.default_rng(0))
    invalid = [(drawn.values([r.valid], points)[0] != 0) & r.own(drawn) for r in guarded]
    return float(np.any(invalid, axis=0).mean())


def with_responses_of(model: Model, made: Model) -> Model:
    """A model of the data sets that another model of the same rows has simulated."""
    rows = unweighted(model.rows.of_groups(np.zeros(made.rows.n_groups, np.intp)))[0]
    names = [end.name for response in made.responses for end in (response.low, response.high)]
    given = {name: made.rows.columns[name] for name in names}
    if model.layout.specification.serial_lags:
        rows = Forward(model, rows).run(lambda response, _, now: given[response.low.name][now])
    return model.on(rows.with_columns(given))


def copies_of(model: Model, copies: int) -> Model:
    """One group with several copies of the rows, each of which has levels of its own."""
    rows = model.rows
    _check_size(rows.weights.sum() * copies)
    found, copy = repeated(rows, copies)[0], np.tile(np.arange(copies), len(rows))
    keys = [grouping.key for grouping in model.layout.hierarchy.groupings]
    return model.on(found.with_columns({key: found.columns[key] * copies + copy for key in keys}))


def check_simulable(model: Model) -> None:
    specification = model.layout.specification
    for observation in specification.observations:
        responses = specification.columns_in(observation.response) - specification.lags.keys()
        # Columns of one name in different tables are different data.
        beside = [each for each in specification.observations if each.table == observation.table]
        arguments = specification.reached_from([e for o in beside for e in o.family.expressions])
        if responses & specification.columns_in(arguments):
            raise ModelError(
                f"{observation.label} is both a response and a predictor, so the model cannot be "
                "simulated with its predictors held as they are."
            )
    lagged_responses(model)


def _censoring_times(response: Response, rows: Rows, rng: np.random.Generator) -> Floats:
    """When each row would have been censored: as observed, or drawn from the Kaplan-Meier estimate
    for censoring, given that it came later than the event (Davison and Hinkley, 1997, section 3.5).
    """
    time, high = rows.columns[response.low.name], rows.columns[response.high.name]
    censored = high == math.inf
    if censored.all() and (time > -math.inf).all():
        return time
    if not (censored | (time == high)).all() or (time == -math.inf).any():
        raise ModelError(
            f"{response.label} does not say when each row would have been inspected, so data like "
            "it cannot be simulated."
        )
    order = np.lexsort((censored, time, rows.group))
    # Those at risk at each exit have entered, and have not yet left.
    moments = np.append(
        time, np.minimum(rows.values(response.truncation)[0], np.nextafter(time, -math.inf))
    )
    is_exit = np.arange(len(moments)) < len(rows)
    merged = np.lexsort((np.tile(censored, 2), ~is_exit, moments, np.tile(rows.group, 2)))
    at_risk = np.cumsum(~is_exit[merged])[is_exit[merged]] - np.arange(len(rows))
    # A hazard of 1, for a last row that is censored, is near enough 40 on the log scale.
    with np.errstate(divide="ignore"):
        hazard = np.cumsum(np.minimum(-np.log1p(-1.0 * censored[order] / at_risk), 40))
    later = np.searchsorted(hazard, hazard + rng.exponential(size=len(rows)))
    reached = later < rows.offsets[rows.group + 1]
    limit = np.empty(len(rows))
    limit[order] = np.where(reached, time[order][np.minimum(later, len(rows) - 1)], math.inf)
    return np.where(censored, time, limit)


def nodes(response: Response, rows: Rows, x: Floats, count: int) -> Rows:
    """`count` exact responses for each row, weighted so that sums over them are expected values.

    They are the quantiles at evenly spaced normal scores, summed by the trapezoid rule.
    """
    family, score, y = response.family, symbol("score"), response.low
    if isinstance(family, Categories):
        return _each_category(response, family.values, rows, x, count)
    scores = np.linspace(-6.5, 6.5, count)
    found = repeated(rows, count)[0].with_columns({score.name: np.tile(scores, len(rows))})
    (values,) = found.values([family.quantile(fn.Phi(score))], x)
    found = found.with_columns({y.name: values, response.high.name: values})
    grid = values.reshape(-1, count)
    mass = np.exp(found.values([family.log_density(y)], x)[0]).reshape(grid.shape)
    if family.discrete:
        padded = np.column_stack([grid[:, 0] - 1, grid, grid[:, -1] + 1])
        weight = mass * (padded[:, 2:] - padded[:, :-2])
    else:
        weight = np.where(mass > 0, np.exp(-0.5 * scores**2), 0)
    weight /= weight.sum(axis=1, keepdims=True)
    if family.atom_at_zero:
        atom = np.where(grid == 0, mass, 0).max(axis=1, keepdims=True)
        share = (weight * (grid == 0)).sum(axis=1, keepdims=True)
        with np.errstate(all="ignore"):
            weight *= np.where(grid == 0, atom / share, (1 - atom) / (1 - share))
    return replace(found, weight=weight.ravel() * found.weights)


def _each_category(
    response: Response, values: tuple[int, ...], rows: Rows, x: Floats, count: int
) -> Rows:
    """The nodes that are left over have no weight."""
    y, used = np.resize(1.0 * np.array(values), count), np.arange(count) < len(values)
    ends = dict.fromkeys((response.low.name, response.high.name), np.tile(y, len(rows)))
    found = repeated(rows, count)[0].with_columns(ends)
    mass = np.exp(found.values([response.family.logpdf(response.low)], x)[0])
    return replace(found, weight=mass * np.tile(used, len(rows)) * found.weights)


class _Outcomes(NamedTuple):
    """What each row's response can be, in (low, high] or exactly, with a weight for its chance."""

    row: Ints
    low: Floats
    high: Floats
    weight: Floats


def _joined(*parts: _Outcomes) -> _Outcomes:
    return _Outcomes._make(np.concatenate(each) for each in zip(*parts, strict=True))


def _exact_outcomes(response: Response, rows: Rows, x: Floats) -> _Outcomes:
    found = nodes(response, rows, x, _NODES)
    y = found.columns[response.low.name]
    return _Outcomes(np.arange(len(rows)).repeat(_NODES), y, y, found.weights)


def _outcomes(response: Response, rows: Rows, x: Floats) -> _Outcomes:
    """A planned row that will be censored has one outcome for that, with its exact chance.

    The nodes cover only the times before it, so that no rule has to cross the jump.
    """
    if not response.censored:
        return _exact_outcomes(response, rows, x)
    family, limit = response.family, rows.columns[response.low.name]
    event, none = np.exp(rows.values(family.log_tails(response.low), x)) * rows.weights
    possible = np.flatnonzero(event > 0)
    early = replace(response, family=Truncated({"low": -INF, "high": _LIMIT}, [family]))
    own = replace(rows.with_columns({_LIMIT.name: limit}), weight=event).take(possible)
    events = _exact_outcomes(early, own, x)
    censored = _Outcomes(np.arange(len(rows)), limit, np.full(len(rows), math.inf), none)
    return _joined(events._replace(row=possible[events.row]), censored)


def expected(model: Model, x: Floats) -> Model:
    """One group of weighted rows whose log-likelihood is the expected one at the point `x`."""
    parts = [_outcomes(response, model.rows, x[None]) for response in model.responses]
    every = _joined(*parts)
    owner = np.repeat(np.arange(len(parts)), [len(part.row) for part in parts])
    responses, columns = [], {}
    for k, response in enumerate(model.responses):
        # In the rows that stand for another response, this one could be anything.
        high = symbol(f"h{k}") if len(parts) > 1 else response.high
        columns[high.name] = np.where(owner == k, every.high, math.inf)
        columns[response.low.name] = np.where(owner == k, every.low, -math.inf)
        responses.append(replace(response, high=high))
    rows = model.rows.take(every.row, offsets_of(np.array([len(owner)]))).with_columns(columns)
    rows = replace(rows, weight=every.weight).take(every.weight > 0)
    return replace(model, rows=rows, responses=tuple(responses))
