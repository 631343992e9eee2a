"""One response of a fit, with what a picture of it needs to know."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from likelier.algebra import UNIT, Expr, fn, symbol
from likelier.api import wording
from likelier.api.estimation import Estimation
from likelier.arrays import Floats, Ints
from likelier.families import Family
from likelier.inference.confidence import profile, wald
from likelier.inference.estimates import Request
from likelier.likelihood.quantities import at_each_row
from likelier.model.bound import Model
from likelier.model.grouping import combinations
from likelier.model.newdata import Needs
from likelier.model.response import Response
from likelier.model.rows import Rows
from likelier.render import digits
from likelier.render.plots.overlay import Labels, Points

if TYPE_CHECKING:
    import pandas as pd

AT = symbol("at")
_MOST_PROFILE_WORK = 50_000
"""Rows times parameters. Past it, a profile band is slow, and the Wald band is close to it."""


def _trials(family: Family) -> Expr | None:
    found = [*(family[name] for name in family.data_arguments), *map(_trials, family.parts)]
    return next((expr for expr in found if expr is not None), None)


def predictors(model: Model, response: Response) -> tuple[list[str], list[str]]:
    """The columns that vary along a line, and those that make groups. Trials are neither."""
    trials, table = _trials(response.family), model.table
    needs = Needs.of(model, [expr for expr in response.arguments if expr is not trials])
    matched = [i.column for i in model.layout.specification.inputs.values() if i.label is not None]
    numeric, factors = list[str](), list[str]()
    for name in needs.columns:
        if name in (*needs.factors, *matched):
            factors.append(name)
        elif np.ptp(values := table.numbers(name)):
            two_valued = np.isin(values, (values.min(), values.max())).all()
            (factors if two_valued else numeric).append(name)
    return numeric, factors


class Scene:
    def __init__(self, fit: Estimation, response: Response, level: float, method: str) -> None:
        self.fit, self.response, self.level = fit, response, level
        self.model = fit._named.require_model("A picture of the data")
        self.family, self.rows, self.table = response.family, self.model.rows, self.model.table
        self.low, self.high = (self.rows.columns[end.name] for end in (response.low, response.high))
        self.numeric, self.factors = predictors(self.model, response)
        self._trials = _trials(self.family)
        self._divisor = fn.ONE if self._trials is None else self._trials
        self.trial_columns = Needs.of(self.model, [self._divisor]).columns
        quick = method == "wald" or len(self.rows) * fit.nparams > _MOST_PROFILE_WORK
        self._method = "wald" if quick else "profile"

    def values(self, expr: Expr, rows: Rows | None = None) -> Floats:
        """At the estimate."""
        chosen = self.rows if rows is None else rows
        return chosen.values([expr], self.fit._solution.maximum.x)[0]

    def rows_at(self, chosen: Ints, at: Floats) -> Rows:
        """Each of some rows once for each value of the symbol `AT`."""
        index = np.repeat(chosen, len(at))
        rows = replace(self.rows.take(index, np.array([0, len(index)])), weight=None)
        return rows.with_columns({AT.name: np.tile(at, len(chosen))})

    def averaged(self, expr: Expr, chosen: Ints, at: Floats) -> Floats:
        """An expression in `AT`, averaged over some rows, or over a sample if they are many."""
        weights = self.rows.weights[chosen]
        if not Needs.of(self.model, [expr]).columns:
            chosen, weights = chosen[:1], np.ones(1)
        elif len(chosen) > 500:
            chosen = np.random.default_rng(0).choice(chosen, 500, p=weights / weights.sum())
            weights = np.ones(len(chosen))
        found = self.values(expr, self.rows_at(chosen, at)).reshape(len(chosen), len(at))
        return np.asarray(np.average(found, axis=0, weights=weights))

    def probability_band(self, expr: Expr, row: int, at: Floats) -> Floats:
        quantities = at_each_row(expr, self.rows_at(np.array([row]), at), UNIT)
        find = wald if self._method == "wald" else profile
        with self.fit._same_peak():
            ends = find(Request.of(self.fit._solution, quantities), self.level).ends
        return np.column_stack([at, ends])

    @cached_property
    def trials(self) -> Floats:
        """For each row. 1 if the response is not a number out of some trials."""
        return self.values(self._divisor)

    @cached_property
    def has_mean(self) -> bool:
        return bool(np.isfinite(self.values(self.family.expectation())).all())

    @property
    def centre(self) -> Floats:
        """The fitted mean of each row, or the median if there is no mean."""
        return self.values(
            self.family.expectation() if self.has_mean else self.family.quantile(0.5)
        )

    def points(self, x: Floats, shares: bool = True) -> Points:
        """The responses, as shares of their trials or as they are."""
        trials = self.trials if shares else np.ones(len(x))
        with np.errstate(all="ignore"):
            return Points(x, self.low / trials, self.rows.weights * trials)

    def groups(self, factors: Sequence[str]) -> tuple[Ints, list[str]]:
        """Each row's combination of levels, and the name of each combination."""
        labels = [self.table.labels(name) for name in factors]
        alike = np.zeros(len(self.rows), np.intp)
        codes, first = combinations([alike, *(each.codes for each in labels)])
        return codes, [", ".join(each.levels[each.codes[k]] for each in labels) for k in first]

    def typical(self, chosen: Ints) -> int:
        """One of some rows, to stand for them."""
        return int(chosen[np.argmax(self.trials[chosen])])

    def new_rows(self, like: Sequence[int]) -> "pd.DataFrame":
        """Copies of these rows, with each numeric predictor at its median."""
        needs = Needs.of(self.model, self.response.arguments)
        frame = (
            self.table.keep(needs.columns).take(np.array(like, np.intp)).to_pandas(needs.factors)
        )
        for name in self.numeric:
            if name not in self.trial_columns:
                frame[name] = np.median(self.table.numbers(name))
        return frame

    def predicted(self, new: "pd.DataFrame", band: bool) -> Floats:
        """The centre for each new row, then the ends of its interval if there is a `band`."""
        found = self.fit.predict(
            new if len(new.columns) else None,
            quantile=None if self.has_mean else 0.5,
            interval="confidence" if band else None,
            level=self.level,
            method=self._method,
            response=self.response.label,
        )
        return found[["estimate", "lower", "upper"][: 3 if band else 1]].to_numpy(float)

    def labels(self, x: str, shares: bool = True, band: str = "band", remark: str = "") -> Labels:
        y, centre = self.response.label, "mean" if self.has_mean else "median"
        if shares and self._trials is not None:
            y, centre = f"{y}, as a proportion", "proportion"
        named = f"{digits.percent(self.level)} {wording.INTERVAL_METHODS[self._method]} {band}"
        title = wording.on_one_line(self.fit.model)
        return Labels(x, y, title, f"Fitted {centre}", named * bool(self.fit.estimates), remark)
