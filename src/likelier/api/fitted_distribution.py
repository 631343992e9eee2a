"""The distribution that a fit gives the response in one row."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from likelier.algebra import Expr, Range, constant, has_latent
from likelier.api.distribution import Distribution
from likelier.data import Table, load
from likelier.errors import DataError, ModelError, listing
from likelier.families import Family
from likelier.families.categories import Categories
from likelier.inference.estimates import Request
from likelier.inference.levels import Levels
from likelier.inference.solution import Solution
from likelier.likelihood.quantities import at_each_row
from likelier.model.bound import Model
from likelier.model.newdata import Needs, choose_response, encode, table_of


def fitted_distribution(
    model: Model, solution: Solution, levels: Levels, row: Any, label: str | None
) -> Distribution:
    response, hierarchy = choose_response(model, label), model.layout.hierarchy
    family, table = response.family, _one_row(table_of(model, response), row)
    if isinstance(family, Categories):
        family.scale.check_countable()
    groupings = hierarchy.using(family.expressions).groupings
    if row is None or not all(table.find(c) for own in groupings for c in own.columns):
        family = family.rebuilt(hierarchy.typical)
    needs = Needs.of(model, family.expressions)
    if row is None and needs.columns:
        raise ModelError(
            f"The distribution depends on {listing(needs.columns)}. Give a row, as in "
            f"distribution({{{needs.columns[0]!r}: ...}})."
        )
    if not len(rows := encode(model, needs, response, table).distinct):
        raise DataError("A predictor is missing in this row.")

    def value(name: str, expr: Expr, allowed: Range) -> float:
        if has_latent(expr):
            return float(levels.fitted(expr, rows)[0])
        (found,) = rows.values([expr], solution.maximum.x)[0]
        if not expr.is_estimated or not allowed.low <= found <= allowed.high:
            return float(found)
        (estimate,) = Request.of(solution, at_each_row(expr, rows, allowed)).estimate
        if np.isnan(estimate):
            raise ModelError(f"{name} is not identified here, so there is no one distribution.")
        return float(estimate)

    values = {expr: constant(value(name, expr, span)) for name, expr, span in family.ranges()}
    known = family.rebuilt(values.__getitem__)
    return Distribution(known, _text(known))


def _one_row(fitted: Table, row: Any) -> Table:
    if row is None:
        return fitted.take(np.zeros(1, np.intp))
    if isinstance(row, bool | float | np.bool_ | np.floating | str):
        raise ModelError(f"row must be a mapping of predictors, or a whole number, not {row!r}.")
    if isinstance(row, int | np.integer):
        places = fitted.aligned(np.arange(len(fitted), dtype=float))
        if not -len(places) <= row < len(places) or np.isnan(places[row]):
            raise ModelError(f"The fit used no row at position {row}.")
        return fitted.take(np.array([places[row]], np.intp))
    if isinstance(row, Mapping) or getattr(row, "ndim", 2) == 1:
        row = {name: value if np.ndim(value) else [value] for name, value in dict(row).items()}
    if len(table := load(row)) != 1:
        raise ModelError(f"A distribution is of one row, and this has {len(table):,}.")
    return table


def _text(family: Family) -> str:
    own = [f"{name}={family[name].value:.6g}" for name in family.form]
    if isinstance(family, Categories):
        elements = ", ".join(f"{element.value:.6g}" for element in family.elements)
        own = [*own[: -len(family.elements)], f"{family.vector}=[{elements}]"]
    return f"{family.name}({', '.join([*map(_text, family.parts), *own])})"
