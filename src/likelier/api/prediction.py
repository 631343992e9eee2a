"""Predictions for rows of predictors, with confidence bands or prediction intervals."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from likelier.algebra import UNIT, Expr, Range, constant, extent, fn
from likelier.api import wording
from likelier.api.intervals import choice, interval_method
from likelier.api.naming import NamedLikelihood
from likelier.arrays import Floats
from likelier.choices import INTERVAL_METHODS
from likelier.data import Table, load
from likelier.errors import DataError, ModelError, name_rows
from likelier.inference.bootstrap import Simulation
from likelier.inference.estimates import Kind, Request
from likelier.inference.new_response import other_estimates, prediction_ends
from likelier.inference.reference import probability
from likelier.inference.solution import Solution
from likelier.likelihood.quantities import at_each_row
from likelier.model.bound import Model
from likelier.model.newdata import Needs, choose_response, encode
from likelier.model.options import number
from likelier.model.response import Response
from likelier.model.rows import Rows
from likelier.render import digits
from likelier.render.export import plain

if TYPE_CHECKING:
    import pandas as pd

MAX_BAND_WORK = 500_000_000
"""Distinct new rows times fitted rows."""


@dataclass(frozen=True)
class Wanted:
    """What to predict, and with what kind of interval."""

    what: str | None
    quantile: float | None
    survival: float | None
    interval: str | None
    level: float
    method: str
    response: str | None

    def expression(self, named: NamedLikelihood, model: Model, response: Response) -> Expr:
        family = response.family
        if sum(option is not None for option in (self.what, self.quantile, self.survival)) > 1:
            raise ModelError("Give only one of `what`, `quantile` and `survival`.")
        if self.quantile is not None:
            return family.quantile(probability(self.quantile, "quantile"))
        if self.survival is not None:
            return fn.exp(family.log_upper(constant(number(self.survival, "survival"))))
        if self.what is None:
            return family.expectation()
        found = named.namespace.for_rows(model.layout, family).quantity(self.what)
        if found in model.layout.specification.inputs and self.what == "mean":
            raise ModelError("mean is a column here. For the mean of the response, name nothing.")
        return found

    def description(self, expr: Expr, response: Response, subject: str, robust: bool) -> str:
        what = f"The mean of {subject}"
        if self.quantile is not None:
            what = f"The {self.quantile} quantile of {subject}"
        elif self.survival is not None:
            what = f"The probability that {subject} is above {self.survival}"
        elif self.what is not None and expr is not response.family.expectation():
            what = f"{self.what}, as in the model of {subject},"
        if not self.interval:
            return f"{what} for each row."
        called = wording.intervals_named(self.level, self.method.lower(), robust) + " intervals"
        if self.interval.lower() == "prediction":
            called = f"{digits.percent(self.level)} intervals for a new observation"
        return f"{what} for each row, with {called}."


def asked_in(predictions: "pd.DataFrame") -> tuple["pd.DataFrame | None", Wanted]:
    """The rows and the options behind a table from `predict`."""
    about = predictions.attrs
    if "options" not in about or not set(about["predictors"]) <= set(predictions.columns):
        raise ModelError("predictions must be a table from predict, with its predictors.")
    rows = predictions[list(about["predictors"])].rename(columns=about["predictors"])
    return rows if len(rows.columns) else None, Wanted(**about["options"])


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
    needs = Needs.of(model, [expr, *(response.arguments if kind == "prediction" else ())])
    if new_data is not None:
        table = load(new_data)
    else:
        table = model.table if needs.columns else model.table.take(np.zeros(1, np.intp))
    new = encode(model, needs, response, table)
    numbers, notes = np.zeros((0, 4)), dict[int, str]()
    if len(new.distinct):
        _check_valid(response, needs, new.distinct, solution, table.take(new.complete), new.places)
        numbers, notes = _solve(model, solution, response, expr, new.distinct, wanted, simulation)

    frame = table.keep(needs.columns).to_pandas(needs.factors)
    shown = np.full((len(table), 4), np.nan)
    shown[new.complete] = numbers[new.places]
    for k, name in enumerate(("estimate", "se", "lower", "upper")[: 4 if kind else 2]):
        if name in frame:
            frame = frame.rename(columns={name: f"{name} (data)"})
        frame[name] = shown[:, k]
    predictors = dict(zip(frame.columns, needs.columns, strict=False))
    observation = model.observation(response)
    # An expression may well undo the transformation.
    on_its_scale = observation.transformed and (wanted.what or "mean").strip().isidentifier()
    scale = f"This is for {observation.subject}." if on_its_scale else ""
    if notes or scale or not new.complete.all():
        words = np.full(len(table), "A predictor is missing.", dtype=object)
        words[new.complete] = [
            wording.sentences(scale, notes.get(k, "")) for k in new.places.tolist()
        ]
        frame["note"] = words
    frame.attrs = {
        "level": wanted.level,
        "description": wanted.description(expr, response, observation.subject, robust),
        "predictors": predictors,
        "options": plain(vars(wanted)),
    }
    if hasattr(getattr(new_data, "index", None), "nlevels"):
        frame.index = new_data.index
    return frame


def _check_valid(
    response: Response, needs: Needs, rows: Rows, solution: Solution, table: Table, places: Any
) -> None:
    """Far from the data, a fitted curve can leave the range of its argument."""
    x = solution.maximum.x
    slacks = [
        slack
        for slack in response.range_slacks
        if slack.symbols - {s for s in slack.symbols if s.role.is_parameter} <= needs.symbols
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


def _solve(
    model: Model,
    solution: Solution,
    response: Response,
    expr: Expr,
    rows: Rows,
    wanted: Wanted,
    simulation: Simulation,
) -> tuple[Floats, dict[int, str]]:
    """The estimate, standard error and two ends for each row."""
    level, method = (
        probability(wanted.level, "level"),
        choice(wanted.method, INTERVAL_METHODS, "method"),
    )
    known = {name: Range(float(c.min()), float(c.max())) for name, c in rows.columns.items()}
    allowed = UNIT if wanted.survival is not None else extent(expr, model.coordinates.known | known)
    x, ends = solution.maximum.x, np.full((len(rows), 2), np.nan)
    if wanted.quantile is not None and response.family.discrete and wanted.interval != "prediction":
        note = "A quantile of a count moves in jumps, so it has no confidence band."
        notes = dict.fromkeys(range(len(rows) if wanted.interval else 0), note)
        return np.column_stack([rows.values([expr], x)[0], ends[:, 0], ends]), notes
    request = Request.of(solution, at_each_row(expr, rows, allowed))
    notes = {}
    if wanted.interval == "confidence":
        if method != "wald" and len(rows) * len(model.rows) > MAX_BAND_WORK:
            raise ModelError(
                f"A {method} band for {len(rows):,} different rows on {len(model.rows):,} rows of "
                "data is past the limit. Give fewer rows, or use method='wald'."
            )
        found = interval_method(method, simulation)(request, level)
        ends, notes = found.ends, dict(found.notes)
    elif wanted.interval:
        others = other_estimates(model, solution, simulation)
        ends = prediction_ends(response, rows, x[0], others, level)
        # A fitted distribution that has collapsed on a point would promise a certainty.
        ends[request.estimates.kind >= Kind.EDGE] = np.nan
        note = "These data are too few to calibrate a prediction interval here."
        notes = dict.fromkeys(np.flatnonzero(np.isnan(ends).any(axis=1)).tolist(), note)
    for k in np.flatnonzero(np.isnan(request.estimate)).tolist():
        notes[k] = "This is not identified, or does not exist for the fitted distribution."
    return np.column_stack([request.estimate, request.se, ends]), notes
