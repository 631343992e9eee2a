"""Predictions for rows of predictors, with confidence bands or prediction intervals."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from likelier.algebra import (
    POSITIVE,
    UNIT,
    Expr,
    Range,
    extent,
    fn,
    has_latent,
    substitute,
)
from likelier.api import wording
from likelier.api.intervals import checked_side, interval_method, method_name, on_side
from likelier.api.naming import NamedLikelihood
from likelier.api.option_checks import choice
from likelier.api.prediction_options import AT, Wanted
from likelier.api.tables import beside
from likelier.arrays import Floats
from likelier.data import Table
from likelier.errors import DataError, ModelError, name_rows
from likelier.frames import pd
from likelier.inference.bootstrap import Simulation
from likelier.inference.estimates import Kind, Request
from likelier.inference.levels import Levels, new_response_ends
from likelier.inference.new_response import other_estimates, prediction_ends
from likelier.inference.reference import probability
from likelier.inference.solution import Solution
from likelier.likelihood.averages import AverageQuantile, averaged, ratio_of_averages
from likelier.likelihood.quantities import at_each_row
from likelier.model.bound import Model
from likelier.model.newdata import Needs, choose_response, encode, rows_to_predict
from likelier.model.response import Response
from likelier.model.rows import Rows
from likelier.model.simulation import repeated
from likelier.render.export import plain

MAX_BAND_WORK = 500_000_000
"""Distinct new rows times fitted rows."""
MAX_DRAWS = 20_000_000
"""Distinct new rows times simulations, for a new response with latent variables."""
_NO_VALUE = "This has no value at the edge of the support. Give a time within it."


def predict(
    named: NamedLikelihood,
    solution: Solution,
    new_data: Any,
    wanted: Wanted,
    simulation: Simulation,
) -> "pd.DataFrame":
    model = named.require_model("predict")
    response = choose_response(model, wanted.response)
    kind = wanted.interval and choice(wanted.interval, ("confidence", "prediction"), "interval")
    robust = solution.sandwich is not None
    if robust and kind == "prediction":
        raise ModelError(
            "An interval for a new response rests on the model's own variance, so it cannot be "
            "robust. Ask for a confidence interval."
        )
    expr = wanted.expression(named, model, response)
    table = rows_to_predict(model, response, new_data)
    exprs = [expr, *(response.arguments if kind == "prediction" else ())]
    effects, needs = wanted.needs(model, exprs, table)
    if new_data is None and not needs.columns:
        table = table.take(np.zeros(1, np.intp))
    new = encode(model, needs, response, table)
    level = probability(wanted.level, "level")
    side = checked_side(wanted.side, level)
    wanted = replace(wanted, level=level, method=method_name(wanted.method), side=side)
    label, values = wanted.along or ("", np.zeros(1))
    if categories := wanted.categories(response):
        label, values = "category", np.array(categories.values, float)
    count, numbers, notes = len(values), np.zeros((0, 4)), dict[int, str]()
    if len(new.distinct):
        _check_valid(response, needs, new.distinct, solution, table.take(new.complete), new.places)
        asked = replace(wanted, interval=kind, effects=effects)
        solve = partial(
            _solve, model, solution, response, expr, wanted=asked, simulation=simulation
        )
        numbers, notes = _at_each_value(expr, new.distinct, values, solve)

    places = (count * new.places[:, None] + np.arange(count)).ravel()
    source, complete = np.arange(len(table)).repeat(count), new.complete.repeat(count)
    shown = np.full((len(source), 4), np.nan)
    shown[complete] = numbers[places]
    results = {label: np.resize(values, len(source))} if wanted.is_list else {}
    if categories:
        names = categories.values if categories.is_numeric else np.array(categories.levels, object)
        results = {label: np.resize(names, len(source))}
    results |= zip(("estimate", "se", "lower", "upper")[: 4 if kind else 2], shown.T, strict=False)
    frame = beside(table.keep(needs.columns).take(source).to_pandas(needs.factors), results)
    predictors = dict(zip(frame.columns, needs.columns, strict=False))
    observation = model.observation(response)
    # An expression may well undo the transformation.
    on_its_scale = observation.transformed and (wanted.what or "mean").strip().isidentifier()
    scale = f"This is for {observation.subject}." if on_its_scale else ""
    if notes or scale or not complete.all():
        words = np.full(len(source), "A predictor is missing.", dtype=object)
        words[complete] = [wording.sentences(scale, notes.get(k, "")) for k in places.tolist()]
        frame["note"] = words
    frame.attrs = {
        "level": wanted.level,
        "description": wanted.description(expr, response, observation.subject, robust, effects),
        "predictors": predictors,
        "options": plain(vars(wanted) | _as_numbers(wanted)),
    } | ({"categories": label} if categories else {})
    if hasattr(getattr(new_data, "index", None), "nlevels"):
        frame.index = new_data.index.repeat(count)
    return frame


def _as_numbers(wanted: Wanted) -> dict[str, Any]:
    given = {name: getattr(wanted, name) for name in ("quantile", "survival", "hazard")}
    return {name: np.asarray(own, float) for name, own in given.items() if own is not None}


def _check_valid(
    response: Response, needs: Needs, rows: Rows, solution: Solution, table: Table, places: Any
) -> None:
    """Far from the data, a fitted curve can leave the range of its argument."""
    x = solution.maximum.x
    slacks = [
        slack
        for slack in response.range_slacks
        if not has_latent(slack)
        and slack.symbols - {s for s in slack.symbols if s.role.is_parameter} <= needs.symbols
    ]
    invalid = (
        np.any([slack < -1e-9 for slack in rows.values(slacks, x)], axis=0)
        if slacks
        else np.zeros(len(rows), bool)
    )
    if numbers := table.row_numbers[invalid[places]].tolist():
        raise DataError(
            f"In {name_rows(numbers)} the fitted model puts an argument of {response.family.name} "
            "outside its range, so it predicts nothing there.",
            numbers,
        )


Solved = tuple[Floats, dict[int, str]]
"""The estimate, standard error and two ends for each row, and notes on some rows."""


def _at_each_value(
    expr: Expr, rows: Rows, values: Floats, solve: Callable[[Rows], Solved]
) -> Solved:
    """Each row with each probability or time. One outside the support leaves nothing to solve."""
    known = [substitute([expr], {AT: value})[0] for value in values.tolist()]
    certain = np.tile([each.is_constant and each is not expr for each in known], len(rows))
    answers = np.tile([each.value if each.is_constant else np.nan for each in known], len(rows))
    numbers = np.outer(answers, [1, 0, 1, 1])
    notes = dict.fromkeys(np.flatnonzero(certain & np.isnan(answers)).tolist(), _NO_VALUE)
    if len(rest := np.flatnonzero(~certain)):
        pairs = repeated(rows, len(values))[0].with_columns({AT.name: np.tile(values, len(rows))})
        numbers[rest], found = solve(pairs.take(rest))
        notes |= {int(rest[k]): note for k, note in found.items()}
    return numbers, notes


def _solve(
    model: Model,
    solution: Solution,
    response: Response,
    expr: Expr,
    rows: Rows,
    wanted: Wanted,
    simulation: Simulation,
) -> Solved:
    hierarchy, x = model.layout.hierarchy, solution.maximum.x
    if wanted.effects and wanted.interval == "prediction":
        if len(rows) * simulation.count > MAX_DRAWS:
            raise ModelError(
                f"Intervals for {len(rows):,} new responses from {simulation.count:,} simulations "
                f"are past the limit of {MAX_DRAWS:,} draws. Give fewer rows or simulations."
            )
        alone = replace(wanted, interval=None)
        numbers, notes = _solve(model, solution, response, expr, rows, alone, simulation)
        options = wanted.effects, wanted.central_level, simulation
        ends = new_response_ends(solution, hierarchy, response, rows, *options)
        numbers[:, 2:] = wanted.opened(ends, response.family.responses)
        return numbers, notes
    known = rows.ranges
    known |= hierarchy.known(known) | model.coordinates.known
    is_probability = wanted.survival is not None or wanted.categories(response)
    allowed = UNIT if is_probability else extent(expr, known)
    if wanted.hazard is not None:
        allowed = UNIT if response.family.discrete else POSITIVE
    elif wanted.quantile is not None:
        allowed &= response.family.responses
    stepped = "A quantile" if wanted.quantile is not None and response.family.discrete else ""
    if wanted.effects == "typical":
        stepped = (
            "The median" if any(v.discrete for v in hierarchy.using([expr]).latents) else stepped
        )
        expr = hierarchy.typical(expr)
    if wanted.effects == "fitted":
        return _for_own_levels(model, solution, response, expr, rows, allowed, wanted)
    if wanted.effects != "average":
        quantities = at_each_row(expr, rows, allowed, natural=bool(stepped))
    elif wanted.hazard is not None:
        density, at_risk = response.family.log_density(AT), response.family.log_at_risk(AT)
        quantities = ratio_of_averages(fn.exp(density), fn.exp(at_risk), hierarchy, rows, x[0])
    elif wanted.quantile is None:
        quantities = averaged(expr, hierarchy, rows, allowed, x[0])
    else:
        quantities = AverageQuantile(response.family, AT, hierarchy, rows, x[0])
    if stepped and wanted.interval != "prediction":
        every = np.arange(len(rows))
        return _without_band(quantities.values(x[0 * every], every), stepped, wanted)
    return _with_intervals(
        model, Request.of(solution, quantities), response, rows, wanted, simulation
    )


def _without_band(estimates: Floats, what: str, wanted: Wanted) -> Solved:
    note = f"{what} of a count moves in jumps, so it has no confidence band."
    numbers = np.column_stack([estimates, np.full((len(estimates), 3), np.nan)])
    return numbers, dict.fromkeys(range(len(estimates) if wanted.interval else 0), note)


def _for_own_levels(
    model: Model,
    solution: Solution,
    response: Response,
    expr: Expr,
    rows: Rows,
    allowed: Range,
    wanted: Wanted,
) -> Solved:
    if wanted.method not in ("profile", "wald"):
        raise ModelError(
            f"A level's own effect is not a parameter, so it has no {wanted.method} interval. Use "
            "effects='average' or effects='typical', or the default method."
        )
    levels = Levels(solution.likelihood, model.layout.hierarchy, solution.maximum.x[0])
    if wanted.quantile is not None and response.family.discrete:
        counts = levels.quantile_of_count(response.family, rows.columns[AT.name], rows)
        return _without_band(counts, "A quantile", wanted)
    level = wanted.central_level if wanted.interval else None
    numbers = levels.with_errors(solution, expr, rows, allowed, level)
    numbers[:, 2:] = wanted.opened(numbers[:, 2:], allowed)
    return numbers, {}


def _with_intervals(
    model: Model,
    request: Request,
    response: Response,
    rows: Rows,
    wanted: Wanted,
    simulation: Simulation,
) -> Solved:
    solution, method = request.solution, wanted.method
    ends, notes = np.full((len(rows), 2), np.nan), dict[int, str]()
    if wanted.interval == "confidence":
        if method != "wald" and len(rows) * len(model.rows) > MAX_BAND_WORK:
            raise ModelError(
                f"A {method} band for {len(rows):,} different rows on {len(model.rows):,} rows of "
                "data is past the limit. Give fewer rows, or use method='wald'."
            )
        found = interval_method(method, simulation)(on_side(request, wanted.side), wanted.level)
        ends, notes = found.ends, dict(found.notes)
    elif wanted.interval:
        others = other_estimates(model, solution, simulation)
        ends = prediction_ends(response, rows, solution.maximum.x[0], others, wanted.central_level)
        ends = wanted.opened(ends, response.family.responses)
        # A fitted distribution that has collapsed on a point would promise a certainty.
        ends[request.estimates.kind >= Kind.EDGE] = np.nan
        note = "These data are too few to calibrate a prediction interval here."
        notes = dict.fromkeys(np.flatnonzero(np.isnan(ends).any(axis=1)).tolist(), note)
    for k in np.flatnonzero(np.isnan(request.estimate)).tolist():
        notes[k] = "This is not identified, or does not exist for the fitted distribution."
    return np.column_stack([request.estimate, request.se, ends]), notes
