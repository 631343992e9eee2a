"""One response of a fit, with what a picture of it needs to know."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from likelier.algebra import REAL, Expr, fn, has_latent, symbol, symbols_of
from likelier.api import wording
from likelier.api.estimation import Estimation
from likelier.api.views.variables import definition, median_of
from likelier.arrays import Floats, Ints, combinations
from likelier.choices import LAPLACE, QUADRATURE, Effects, Method
from likelier.data import load
from likelier.errors import ModelError, listing
from likelier.families import Family
from likelier.frames import pd
from likelier.likelihood.averages import averaged
from likelier.model.bound import Model
from likelier.model.newdata import Needs, encode
from likelier.model.response import Response
from likelier.model.rows import Rows
from likelier.render import digits
from likelier.render.plots.axis import evenly
from likelier.render.plots.canvas import COLOURS
from likelier.render.plots.overlay import Labels, Points

AT = symbol("at")
MOST_CURVES, CURVE_POINTS = len(COLOURS), 400
LATENT_POINTS = 100
"""Along a curve on which each point is an integral."""
OWN_EFFECTS = "Fitted values use each level's own effects, which come from these same data"
_ONE_SD = 0.8413447460685429
"""The share of a normal distribution that is below its mean plus its standard deviation."""
_ROWS_TRIED = 50
_POPULATIONS = {None: "", "average": ", averaged over levels", "typical": ", in a typical level"}
_MOST_PROFILE_WORK = 50_000
"""Rows times parameters. Past it, a profile band is slow, and the Wald band is close to it."""


def _trials(family: Family) -> Expr | None:
    """A number of trials that is latent is not known, so no response is a share of it."""
    found = [*(family[name] for name in family.data_arguments), *map(_trials, family.parts)]
    return next((expr for expr in found if expr is not None and not has_latent(expr)), None)


def integrates_numerically(fit: Estimation) -> bool:
    """If so, each step of a profile needs an integral for every level, and is slow."""
    method = fit._named.likelihood.method
    return method is not None and method.name in (QUADRATURE, LAPLACE)


def predictors(model: Model, response: Response) -> tuple[list[str], list[str]]:
    """The columns that vary along a line, and those that make groups. Trials are neither."""
    trials, table = _trials(response.family), model.around(response).table
    needs = Needs.of(model, [expr for expr in response.arguments if expr is not trials], "average")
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
    def __init__(
        self,
        fit: Estimation,
        response: Response,
        level: float,
        method: str,
        band: bool = True,
        pulls: bool | None = None,
        residuals: str = "quantile",
    ) -> None:
        self.fit, self.response, self.level = fit, response, level
        self.shaded, self.pulls, self.residuals = band, pulls, residuals
        self.band = band and bool(fit.estimates)
        """Whether fitted values get intervals. Other bands need only be `shaded`."""
        self.model = fit._named.require_model("A picture of the data").around(response)
        self.family, self.rows = response.family, response.observed(self.model.rows)
        self.table = self.model.table.take(np.arange(len(self.rows)))
        self.hierarchy = self.model.layout.hierarchy.using(response.arguments)
        self.groupings = self.hierarchy.groupings
        self.subject = self.model.observation(response).subject
        self.low, self.high = (self.rows.columns[end.name] for end in (response.low, response.high))
        self._trials = _trials(self.family)
        self._divisor = fn.ONE if self._trials is None else self._trials
        self.trial_columns = Needs.of(self.model, [self._divisor]).columns
        self._mean, self._median = self.family.expectation(), self.family.quantile(0.5)
        self._spread = (self.family.quantile(_ONE_SD) - self.family.quantile(1 - _ONE_SD)) / 2
        self.errors = self._error_columns()
        self.numeric, self.factors = (
            [name for name in names if name not in self.errors]
            for names in predictors(self.model, response)
        )
        quick = method == "wald" or not 0 < len(self.rows) * fit.nparams <= _MOST_PROFILE_WORK
        self.method: Method = "wald" if quick or integrates_numerically(fit) else "profile"

    def _error_columns(self) -> dict[str, Expr]:
        """The columns that move a measurement's spread, each with a centre that it does not."""
        if self.family.discrete or self.family.atom_at_zero:
            return {}
        symbols = symbols_of(list(map(self.hierarchy.typical, self.response.arguments)))
        terms = Needs.of(self.model, [symbol(name) for name in symbols & self.rows.designs.keys()])
        found, count = {}, len(self.rows)
        for key, used in self.model.layout.specification.inputs.items():
            if key.name not in symbols or used.label is not None or used.column in terms.columns:
                continue
            column = self.rows.columns[key.name]
            ranks = np.linspace(0, count - 1, min(count, _ROWS_TRIED)).astype(np.intp)
            rows = self.rows.take(np.sort(np.argsort(column)[ranks]))
            scaled = rows.with_columns({key.name: 0.75 * rows.columns[key.name]})
            spread = self.values(self._spread, rows)
            with np.errstate(all="ignore"):
                widens, *moves = (
                    np.abs((self.values(expr, rows) - self.values(expr, scaled)) / spread).max()
                    for expr in (self._spread, self._mean, self._median)
                )
            if widens > 1e-3 and (moves[0] < 1e-6 or moves[1] < 1e-6):
                found[used.column] = self._mean if moves[0] < 1e-6 else self._median
        return found

    def values(self, expr: Expr, rows: Rows | None = None) -> Floats:
        """At the estimate, and in a typical level."""
        chosen = self.rows if rows is None else rows
        return chosen.values([self.hierarchy.typical(expr)], self.fit._solution.maximum.x)[0]

    def fitted(self, expr: Expr, rows: Rows | None = None) -> Floats:
        """At the estimate, and with the effects of each row's own levels."""
        if not has_latent(expr):
            return self.values(expr, rows)
        return self.fit._levels.fitted(expr, self.rows if rows is None else rows)

    def for_any_row(self, expr: Expr, at: Floats) -> Floats:
        """An expression in `AT` that is the same in every row."""
        rows = self.rows.take(np.zeros(len(at), np.intp), np.array([0, len(at)]))
        return self.values(expr, rows.with_columns({AT.name: at}))

    @cached_property
    def trials(self) -> Floats:
        """For each row. 1 if the response is not a number out of some trials."""
        return self.values(self._divisor)

    @cached_property
    def has_mean(self) -> bool:
        """Whether the centre that is drawn is the mean, and not the median."""
        of_errors = all(centre is self._mean for centre in self.errors.values())
        return of_errors and bool(np.isfinite(self.values(self._mean)).all())

    @property
    def central(self) -> Expr:
        return self._mean if self.has_mean else self._median

    @cached_property
    def effects(self) -> Effects | None:
        """What the population's curve does about latent variables, if they move it.

        Data from many levels scatter about the average. That is drawn unless it may not exist.
        """
        if not has_latent(self.central):
            return None
        return "average" if self.has_mean and self._has_average() else "typical"

    def _has_average(self) -> bool:
        rows = self.rows.take(evenly(len(self.rows), _ROWS_TRIED))
        x, items = self.fit._solution.maximum.x, np.arange(len(rows))
        try:
            average = averaged(self._mean, self.hierarchy, rows, REAL, x[0])
        except ModelError:
            return False
        return bool(np.isfinite(average.values(x[0 * items], items)).all())

    def points(self, x: Floats, shares: bool = True) -> Points:
        """The responses, as shares of their trials or as they are."""
        weights = self.rows.weights
        if self.errors:
            error = self.fitted(self._spread)
            return Points(x, self.low, weights * (error.min() / error) ** 2, error)
        if not shares or self._trials is None:
            return Points(x, self.low, weights)
        with np.errstate(all="ignore"):
            # Trials that are not independent are worth fewer: those of a binomial of that variance.
            trials, mean = self.trials, self.values(self._mean)
            worth = mean * (trials - mean) / self.values(self.family.variance())
            return Points(
                x, self.low / trials, weights * np.where(worth > 0, np.fmin(worth, trials), trials)
            )

    def definition(self, name: str) -> Expr | None:
        return definition(self.fit._named, self.response, name)

    def numbers(self, name: str) -> Floats:
        """A column or a defined name, in each row."""
        expr = self.definition(name)
        return self.table.numbers(name) if expr is None else self.fitted(expr)

    def _levels(self, name: str) -> tuple[Ints, Sequence[str]]:
        if self.definition(name) is None:
            labels = self.table.labels(name)
            return labels.codes, labels.levels
        values, codes = np.unique(self.numbers(name), return_inverse=True)
        return codes, [digits.general(value, 4) for value in values]

    def groups(self, factors: Sequence[str]) -> tuple[Ints, list[str]]:
        """Each row's combination of levels, and the name of each combination."""
        levels = list(map(self._levels, factors))
        alike = np.zeros(len(self.rows), np.intp)
        codes, first = combinations([alike, *(each for each, _ in levels)])
        return codes, [", ".join(names[each[k]] for each, names in levels) for k in first]

    def setting(self, names: Sequence[str], row: int) -> str:
        """Such as "sex = F, age = 3"."""
        levels = zip(names, map(self._levels, names), strict=True)
        return ", ".join(f"{name} = {labels[codes[row]]}" for name, (codes, labels) in levels)

    def largest(self, codes: Ints) -> list[int]:
        """The groups that get a curve, in order."""
        present, counts = np.unique(codes, return_counts=True)
        return sorted(present[np.argsort(-counts, kind="stable")[:MOST_CURVES]].tolist())

    def typical(self, chosen: Ints) -> int:
        """One of some rows, to stand for them."""
        return int(chosen[np.argmax(self.trials[chosen])])

    def copies(self, columns: Sequence[str], rows: Ints) -> "pd.DataFrame":
        factors = self.model.layout.specification.label_columns
        return self.table.keep(columns).take(rows).to_pandas(set(factors) & set(columns))

    def encoded(self, exprs: Sequence[Expr], new: "pd.DataFrame") -> Rows:
        """New rows, with what some expressions need."""
        table = load(new) if len(new.columns) else self.table.take(np.zeros(len(new), np.intp))
        found = encode(self.model, Needs.of(self.model, exprs), self.response, table)
        return found.distinct.take(found.places, np.array([0, len(found.places)]))

    def in_new_rows(self, expr: Expr, new: "pd.DataFrame") -> Floats:
        return self.fitted(expr, self.encoded([expr], new))

    def new_rows(self, like: Sequence[int]) -> "pd.DataFrame":
        """Copies of these rows, with each numeric predictor at its median."""
        needs = Needs.of(self.model, self.response.arguments, "average")
        frame = self.copies(needs.columns, np.array(like, np.intp))
        for name in self.numeric:
            if name not in self.trial_columns:
                frame[name] = median_of(self.model, name, self.table.numbers(name))
        return frame

    def predicted(self, new: "pd.DataFrame", band: bool) -> Floats:
        """The centre for each new row, then the ends of its interval if there is a `band`."""
        found = self.fit.predict(
            new if len(new.columns) else None,
            quantile=None if self.has_mean else 0.5,
            interval="confidence" if band else None,
            level=self.level,
            method=self.method,
            response=self.response.label,
            effects=self.effects,
        )
        return found[["estimate", "lower", "upper"][: 3 if band else 1]].to_numpy(float)

    def at_medians(self, held: Sequence[str]) -> str:
        each = " (each level at its own)" * bool(self.effects)
        return f"At the median of {listing(held, 4)}{each}" if held else ""

    def caption(self, opening: str, labels: Labels) -> str:
        """With latent variables a fitted value could mean several things, so it says which."""
        if not self.effects:
            return f"{opening}."
        band = f", with its {labels.band}" if labels.band else ""
        parts = opening, f"In bold: {labels.fitted.lower()}{band}", labels.remark
        return ". ".join(filter(None, parts)) + "."

    def labels(
        self,
        x: str,
        shares: bool = True,
        band: str = "band",
        remark: str = "",
        population: bool = True,
    ) -> Labels:
        y, centre = self.response.label, "mean" if self.has_mean else "median"
        if shares and self._trials is not None:
            y, centre = f"{y}, as a proportion", "proportion"
        named = f"{wording.intervals_named(self.level, self.method, self.fit._is_robust)} {band}"
        title = wording.on_one_line(self.fit.model)
        data = (
            f"Data, with 68% error bars from {listing(list(self.errors))}"
            if self.errors
            else "Data"
        )
        fitted = f"Fitted {centre}{_POPULATIONS[self.effects if population else None]}"
        return Labels(x, y, title, fitted, named * self.band, remark, data)
