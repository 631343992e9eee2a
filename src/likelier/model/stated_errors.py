"""The precision of rows whose errors are given by the data, as in `sd=error` or `sd=k*error`."""

import numpy as np

from likelier.algebra import Expr
from likelier.arrays import Floats, Mask, largest_of
from likelier.families.real import LocationScale
from likelier.model.multipliers import factors
from likelier.model.rows import Rows
from likelier.model.specification import Specification

_UNEVEN = 1e10
"""A ratio of precisions. Below it, a design that ignores them still leaves a Hessian six digits."""


@np.errstate(all="ignore")
def uneven_precisions(specification: Specification, rows: Rows) -> dict[Expr, Floats]:
    """For each location whose rows differ vastly in precision, that of each row in its group."""
    found = {}
    for family in (observation.family for observation in specification.observations):
        while len(family.parts) == 1:
            (family,) = family.parts
        if not isinstance(family, LocationScale):
            continue
        stated = [(e, power) for e, power in factors(family.scale) if e.symbols and rows.is_data(e)]
        if stated:
            error = np.abs(np.prod([rows.values([e])[0] ** power for e, power in stated], axis=0))
            precision = (largest_of(rows.group, error, rows.n_groups)[rows.group] / error) ** 2
            # An error that is not a positive number is refused when the arguments are checked.
            precision[~np.isfinite(precision)] = 1
            if precision.max() > _UNEVEN:
                found[family.loc] = precision
    return found


def uneven_groups(specification: Specification, rows: Rows) -> Mask:
    found = np.zeros(rows.n_groups, bool)
    for precision in uneven_precisions(specification, rows).values():
        found[rows.group[precision > _UNEVEN]] = True
    return found
