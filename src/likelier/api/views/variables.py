"""What `against` can name: a column, or something that the model computes for each row."""

import re

import numpy as np

from likelier.algebra import Expr
from likelier.api.naming import NamedLikelihood
from likelier.arrays import Floats
from likelier.data import Table
from likelier.errors import ModelError, suggest
from likelier.model.binning import Cut
from likelier.model.bound import Model
from likelier.model.response import Response
from likelier.model.specification import variables_in


def _by_row(expr: Expr) -> bool:
    return not all(name.role.is_parameter for name in expr.symbols)


def as_factor(table: Table, name: str) -> str | None:
    """The column in factor(column), which takes numbers as labels just as it does in a model."""
    found = re.fullmatch(r"factor\(\s*`?(.+?)`?\s*\)", name)
    return table.require(found[1]) if found else None


def median_of(model: Model, column: str, values: Floats) -> float:
    """Behind a cut() it is one of the values, since an interval between two may have no level."""
    specification = model.layout.specification
    variables = variables_in(specification.unknowns.values())
    is_cut = column in specification.columns_in([v.value for v in variables if isinstance(v, Cut)])
    return float(np.quantile(values, 0.5, method="lower") if is_cut else np.median(values))


def definition(named: NamedLikelihood, response: Response, name: str) -> Expr | None:
    """What a defined name or an expression stands for. None for a column of the data."""
    model, defined = named.require_model("A picture of the data"), named.namespace.defined
    if name in model.layout.specification.columns:
        return None
    if name not in defined and model.table.find(name):
        return None
    namespace = named.namespace.for_rows(model.layout, response.family)
    if name.isidentifier() and name not in (*namespace.defined, *namespace.positions):
        known = [*model.table.names, *(key for key, expr in defined.items() if _by_row(expr))]
        raise ModelError(
            f"{name!r} is neither a column nor a name that the model defines.{suggest(name, known)}"
        )
    if not _by_row(expr := namespace.quantity(name)):
        raise ModelError(f"{name} is the same in every row, so nothing can be drawn against it.")
    return expr
