"""What a model takes from the rows that it is fitted to: centres, spreads, knots, bases and breaks.

They are learnt once and written into the specification, so new rows are treated as the fitted ones
were. A row of weight w counts as w rows.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from likelier.algebra import Expr, substitute, walk
from likelier.arrays import Floats
from likelier.errors import DataError, listing
from likelier.model.bases import Polynomial
from likelier.model.encoding import Source
from likelier.model.lowering import AVERAGE, SPREAD
from likelier.model.specification import (
    Hidden,
    Linear,
    Observation,
    RandomTerms,
    Specification,
    Unknown,
    variables_of,
)
from likelier.model.terms import Factor, Numeric, Variable


def learns(specification: Specification) -> bool:
    """Whether the meaning of its parameters depends on the rows."""
    return bool(_summaries(specification)) or any(
        not (isinstance(v, Factor | Numeric) or (isinstance(v, Polynomial) and v.raw))
        for v in _variables(specification)
    )


def learnt(specification: Specification, source: Source, weights: Floats) -> Specification:
    values: dict[Expr, float] = {}

    def settled(expr: Expr) -> Expr:
        return substitute([expr], values)[0]

    for node in _summaries(specification):
        what = f"What is taken from {listing(sorted(specification.columns_in([node])))}"
        own = source.finite(settled(node.args[0]), f"{what} for scale(), mean() or sd()")
        values[node] = _summary(node, own, weights, what)

    def variable(old: Variable) -> Variable:
        if isinstance(old, Factor):
            return old
        new = replace(old, value=settled(old.value))
        if isinstance(new, Numeric):
            return new
        return new.learnt(source.finite(new.value, new.label), weights)

    def unknown(old: Unknown) -> Unknown:
        if isinstance(old, Linear | RandomTerms):
            # Variables that are equal may still have labels of their own.
            own = {v: variable(v) for v in dict.fromkeys(variables_of(old))}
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
        unknowns={key: unknown(old) for key, old in specification.unknowns.items()},
        named={name: settled(expr) for name, expr in specification.named.items()},
    )


def _variables(specification: Specification) -> Iterator[Variable]:
    return (v for unknown in specification.unknowns.values() for v in variables_of(unknown))


def _summaries(specification: Specification) -> list[Expr]:
    """Each comes after those inside it."""
    exprs = [*specification.arguments, *specification.named.values()]
    exprs += [part for observation in specification.observations for part in observation.response]
    exprs += [v.value for v in _variables(specification) if not isinstance(v, Factor)]
    return [node for node in walk(exprs) if node.function in (AVERAGE, SPREAD)]


def _summary(node: Expr, values: Floats, weights: Floats, what: str) -> float:
    if node.function is AVERAGE:
        # About one of the values, so that the mean of equal ones is exact.
        return float(values[0] + np.average(values - values[0], weights=weights))
    if not (size := np.abs(values).max()):
        raise DataError(f"{what} is the same in every row, so it has no spread to scale by.")
    return float(size * np.sqrt(weights @ (values / size) ** 2 / max(weights.sum() - 1, 1)))
