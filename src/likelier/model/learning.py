"""What a model takes from the rows that it is fitted to: centres, spreads, knots, bases and breaks.

They are learnt once and written into the specification, so new rows are treated as the fitted ones
were. A row of weight w counts as w rows. Of several tables, only those that use a thing teach it.
"""

from dataclasses import replace

import numpy as np

from likelier.algebra import Expr, substitute, symbol, walk
from likelier.arrays import Floats, Mask
from likelier.errors import DataError, ModelError, listing
from likelier.model.bases import Polynomial
from likelier.model.coverage import Coverage, source_of
from likelier.model.lowering import AVERAGE, SPREAD
from likelier.model.specification import (
    Hidden,
    Linear,
    Observation,
    RandomTerms,
    Specification,
    Unknown,
    variables_in,
    variables_of,
)
from likelier.model.terms import Factor, Numeric, Variable


def learns(specification: Specification) -> bool:
    """Whether the meaning of its parameters depends on the rows."""
    variables = variables_in(specification.unknowns.values())
    return bool(_all_summaries(specification)) or any(
        not (isinstance(v, Factor | Numeric) or (isinstance(v, Polynomial) and v.raw))
        for v in variables
    )


def check_plannable(specification: Specification) -> None:
    """These would give a true value another meaning in a study of each size."""
    polynomials = [
        v for v in variables_in(specification.unknowns.values()) if isinstance(v, Polynomial)
    ]
    spreads = [node for node in _all_summaries(specification) if node.function is SPREAD]
    if spreads or not all(variable.raw for variable in polynomials):
        raise ModelError(
            "What scale(), sd() and poly() mean depends on the number of rows, so a planned study "
            "cannot use them. Write the numbers out, as in I((x - 5)/2), or use poly(raw=TRUE)."
        )


def learnt(coverage: Coverage) -> Specification:
    specification, values = coverage.specification, dict[Expr, float]()

    def settled(expr: Expr) -> Expr:
        return substitute([expr], values)[0]

    def sample(expr: Expr, label: str, own: Mask) -> tuple[Floats, Floats]:
        """The values in some rows, and their weights."""
        table, rows = coverage.table, coverage.rows
        if not own.all():
            table, rows = table.take(own), rows.take(own)
        return source_of(table, rows).finite(settled(expr), label), rows.weights

    for node in _all_summaries(specification):
        what = f"What is taken from {listing(sorted(specification.columns_in([node])))}"
        found = sample(node.args[0], f"{what} for scale(), mean() or sd()", _rows(node, coverage))
        values[node] = _summary(node, *found, what)

    def variable(old: Variable, key: Expr) -> Variable:
        if isinstance(old, Factor):
            return old
        new = replace(old, value=settled(old.value))
        if isinstance(new, Numeric):
            return new
        return new.learnt(*sample(new.value, new.label, coverage.rows_using([key])))

    def unknown(old: Unknown, key: Expr) -> Unknown:
        if isinstance(old, Linear | RandomTerms):
            # Variables that are equal may still have labels of their own.
            own = {v: variable(v, key) for v in dict.fromkeys(variables_of(old))}
            terms = [[replace(own[v], label=v.label) for v in term] for term in old.terms]
            return replace(old, terms=tuple(map(tuple, terms)))
        return replace(old, family=old.family.rebuilt(settled)) if isinstance(old, Hidden) else old

    def observation(old: Observation) -> Observation:
        response, family = tuple(map(settled, old.response)), old.family.rebuilt(settled)
        entry = None if old.entry is None else settled(old.entry)
        return replace(old, response=response, family=family, entry=entry)

    return replace(
        specification,
        observations=list(map(observation, specification.observations)),
        unknowns={key: unknown(old, key) for key, old in specification.unknowns.items()},
        named={name: settled(expr) for name, expr in specification.named.items()},
    )


def _summaries(exprs: list[Expr], unknowns: list[Unknown]) -> list[Expr]:
    """Each comes after those inside it."""
    inner = [v.value for v in variables_in(unknowns) if not isinstance(v, Factor)]
    inner += [e for u in unknowns if isinstance(u, Hidden) for e in u.family.expressions]
    return [node for node in walk(exprs + inner) if node.function in (AVERAGE, SPREAD)]


def _all_summaries(specification: Specification) -> list[Expr]:
    exprs = [expr for each in specification.observations for expr in each.expressions]
    return _summaries([*exprs, *specification.named.values()], [*specification.unknowns.values()])


def _rows(node: Expr, coverage: Coverage) -> Mask:
    """Those of the observations that use a summary or, if none does, that read its columns."""
    specification, masks = coverage.specification, []
    for observation, own in zip(specification.observations, coverage.observed, strict=False):
        unknowns = list(specification.only(observation).unknowns.values())
        if own is not None and node in _summaries(observation.expressions, unknowns):
            masks.append(own)
    if masks:
        return np.asarray(np.any(masks, axis=0))
    return coverage.rows_using([symbol(name) for name in node.symbols])


def _summary(node: Expr, values: Floats, weights: Floats, what: str) -> float:
    if node.function is AVERAGE:
        # About one of the values, so that the mean of equal ones is exact.
        return float(values[0] + np.average(values - values[0], weights=weights))
    if not (size := np.abs(values).max()):
        raise DataError(f"{what} is the same in every row, so it has no spread to scale by.")
    return float(size * np.sqrt(weights @ (values / size) ** 2 / max(weights.sum() - 1, 1)))
