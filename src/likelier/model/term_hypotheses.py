"""What it means for a term to be absent, as equations on the coefficients.

A sub-model spans a sum of parts: each is a product of slopes and of the contrasts of some factors.
Leaving out terms loses the parts that no other term spans, whichever way the design was coded.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from likelier.algebra import Expr, fn
from likelier.model.encoding import TermEncoder
from likelier.model.layout import Layout
from likelier.model.predictors import Predictor
from likelier.model.specification import Linear, PerLevel
from likelier.model.terms import Levelled, Term, Variable
from likelier.records import dataclass

Equality = tuple[Expr, Expr]
_Part = frozenset[Variable]


@dataclass(frozen=True)
class TermHypothesis:
    name: str
    equalities: list[Equality]
    """What holds without the term and those that contain it."""
    given: list[Equality]
    """Those of them that hold without only the terms that contain it."""
    linear: bool


def term_hypotheses(layout: Layout) -> list[TermHypothesis]:
    """One for each term of a sub-model, and for each indexed parameter, that it never differs."""
    found: list[TermHypothesis] = []
    for key, unknown in layout.specification.unknowns.items():
        if isinstance(unknown, Linear):
            found += _of_sub_model(layout, unknown, layout.predictor_of(key))
        elif isinstance(unknown, PerLevel):
            first, *others = map(
                layout.coordinates.parameter, layout.predictor_of(key).index.tolist()
            )
            name = f"{unknown.name}[{', '.join(unknown.columns)}]"
            found.append(TermHypothesis(name, [(other, first) for other in others], [], False))
    # The categories of a response each have a copy of a term, and are tested together.
    whole: dict[str, TermHypothesis] = {}
    for own in found:
        known = whole.get(own.name, replace(own, equalities=[], given=[]))
        equalities, given = known.equalities + own.equalities, known.given + own.given
        whole[own.name] = replace(own, equalities=equalities, given=given)
    return list(whole.values())


def _of_sub_model(layout: Layout, model: Linear, predictor: Predictor) -> Iterator[TermHypothesis]:
    assert isinstance(predictor.encoder, TermEncoder)
    coefficients = [layout.coordinates.parameter(k) for k in predictor.index.tolist()]
    parts = list(_parts(predictor.encoder, coefficients))

    def without(terms: Sequence[Term]) -> list[Equality]:
        kept = [term for term in model.terms if term not in terms]
        # Levels that have no intercept are still tested for being equal, and not for being 0.
        return [(value, fn.ZERO) for part, value in parts if part and not _spanned(part, kept)]

    for term in filter(None, model.terms):
        containing = [other for other in model.terms if set(term) < set(other)]
        name = f"{model.of_all or model.name}.{':'.join(variable.label for variable in term)}"
        yield TermHypothesis(name, without([term, *containing]), without(containing), True)


def _spanned(part: _Part, terms: Sequence[Term]) -> bool:
    return any(
        part <= set(term) and all(isinstance(v, Levelled) for v in set(term) - part)
        for term in terms
    )


def _parts(encoder: TermEncoder, coefficients: list[Expr]) -> Iterator[tuple[_Part, Expr]]:
    """The coefficients that treatment contrasts would have, each with the part that it is in."""
    for term, full in encoder.pieces:
        sizes = [len(encoder.choices(variable, variable in full)) for variable in term]
        strides = [math.prod(sizes[:k]) for k in range(len(term))]
        for cell in itertools.product(*map(range, sizes)):
            # A factor that keeps all its levels holds the first, and differences from the first.
            steps = [
                [(k * stride, 1), (0, -1)] if k and variable in full else [(k * stride, 1)]
                for variable, k, stride in zip(term, cell, strides, strict=True)
            ]
            value = fn.ZERO
            for corner in itertools.product(*steps):
                sign = math.prod(sign for _, sign in corner)
                value += sign * coefficients[sum(place for place, _ in corner)]
            yield frozenset(v for v, k in zip(term, cell, strict=True) if k or v not in full), value
        coefficients = coefficients[math.prod(sizes) :]
