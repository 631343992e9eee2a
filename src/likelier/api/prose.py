"""A model in words, for the methods section of a paper."""

import math
import re
from collections.abc import Iterator

from likelier.algebra import Expr
from likelier.errors import listing
from likelier.families import Family
from likelier.families.base import is_open
from likelier.families.categories import Categories
from likelier.families.limits import Truncated
from likelier.model.bases import Spline
from likelier.model.bound import Model
from likelier.model.links import split_link
from likelier.model.specification import (
    Hidden,
    Linear,
    Observation,
    PerLevel,
    RandomTerms,
    Specification,
)
from likelier.model.terms import Factor, Term, Variable
from likelier.render import digits

_EPONYMS = {
    *("Bernoulli", "Cauchy", "Gaussian", "Gompertz", "Gumbel"),
    *("Laplace", "Mises", "Poisson", "Tweedie", "Weibull"),
}
_NAMES = {
    "GEV": "generalised extreme value",
    "GPD": "generalised Pareto",
    "StudentT": "Student's t",
    "ZeroInflated": "zero-inflated",
    "BetaBinomial": "beta-binomial",
    "COMPoisson": "Conway-Maxwell-Poisson",
    "GeneralizedGamma": "generalised gamma",
    "SkewNormal": "skew-normal",
    "LogNormal": "log-normal",
    "LogLogistic": "log-logistic",
    "Ordinal": "ordinal (proportional-odds)",
    "Categorical": "categorical (multinomial logit)",
}
_MOST_LISTED = 30


def family_words(family: Family) -> str:
    """As in "zero-inflated negative binomial"."""
    parts = [family_words(part) for part in family.parts]
    if len(parts) > 1:
        return f"{len(parts)}-component {listing(list(dict.fromkeys(parts)))} mixture"
    words = re.split(r"(?<=[a-z])(?=[A-Z])", family.name)
    own = " ".join(w if w in _EPONYMS or family.kind == "Added" else w.lower() for w in words)
    return " ".join([_NAMES.get(family.name, own), *parts])


def model_sentences(specification: Specification, model: Model | None = None) -> list[str]:
    """With the `model`, they also count the censored rows and the levels."""
    found = [
        sentence
        for k, observation in enumerate(specification.observations)
        for sentence in _observation(specification, observation, _censored(model, k))
    ]
    return [*found, *_unknowns(specification, model)]


def _a(words: str) -> str:
    return f"{'an' if re.match('[aeio8]', words) else 'a'} {words}"


def _columns(specification: Specification, expr: Expr) -> list[str]:
    used = specification.columns_in([expr])
    return [name for name in specification.columns if name in used]


def _observation(specification: Specification, own: Observation, censored: str) -> Iterator[str]:
    family = own.family
    while isinstance(family, Truncated):
        family = family.inner
    law = _a(f"{family_words(family)} distribution")
    if own.once:
        yield f"A single measurement, {own.subject}, was taken to have {law}."
        return
    yield f"The response, {own.called}, was modelled with {law}."
    if isinstance(family, Categories):
        order = "in increasing order" if family.ordered else "with the first as the baseline"
        yield f"Its categories were {listing(family.scale.levels, _MOST_LISTED)}, {order}."
    if own.censoring:
        kind = "Right-censored" if own.censoring == "Surv" else "Censored"
        yield (
            f"{kind} observations{censored} contributed the probability of the range in which "
            "they were known to lie."
        )
    yield from _truncation(specification, own.family, own)
    yield from _arguments(specification, family)


def _censored(model: Model | None, k: int) -> str:
    if model is None:
        return ""
    rows = (response := model.responses[k]).within(model.rows)
    low, high = rows.columns[response.low.name], rows.columns[response.high.name]
    right, left = high == math.inf, low == -math.inf
    kinds = {"right": right, "left": left & ~right, "interval": (low < high) & ~left & ~right}
    counts = {kind: rows.weights[own].sum() for kind, own in kinds.items() if own.any()}
    if model.observation(response).censoring == "Surv":
        return f" ({sum(counts.values()):,.0f} of {model.count(response)[0]:,.0f})"
    return f" ({listing([f'{n:,.0f} {kind}-censored' for kind, n in counts.items()]) or 'none'})"


def _truncation(specification: Specification, family: Family, own: Observation) -> Iterator[str]:
    def place(end: Expr) -> str:
        if end.is_constant:
            return digits.exact(end.value)
        columns = listing(_columns(specification, end))
        return f"its value of {columns}" if specification.is_data(end) else "an estimated limit"

    how = "was allowed for by conditioning each observation on being"
    while isinstance(family, Truncated):
        if not is_open(family.low):
            by_row = specification.is_data(family.low) and not family.low.is_constant
            name = "Late entry (left truncation)" if own.censoring or by_row else "Left truncation"
            if own.entry is not None and family is own.family:
                yield f"{name} {how} above {place(own.entry)}."
            else:
                yield f"{name} {how} at least {place(family.low)}."
        if not is_open(family.high):
            yield f"Right truncation {how} at most {place(family.high)}."
        family = family.inner


def _arguments(specification: Specification, family: Family) -> Iterator[str]:
    """Those that are formulas or columns. Sub-models and indexes have sentences of their own."""
    unknowns = specification.unknowns
    described = {specification.named[u.name] for u in unknowns.values()}
    for name, expr, _ in family.ranges():
        columns = listing(_columns(specification, expr), _MOST_LISTED)
        if expr in described or not columns:
            continue
        if specification.is_data(expr):
            what = "number of trials" if name == "n" else name
            yield f"The {what} was taken as known, from {columns}."
            continue
        inner = list(dict.fromkeys(u.name for k, u in unknowns.items() if k.name in expr.symbols))
        link = split_link(expr)[0]
        through = f" through the {link} link" * (link != "identity")
        yield (
            f"The argument {name} was a function of {columns}{through}, with the "
            f"unknown{'s' * bool(inner[1:])} {listing(inner, _MOST_LISTED)}."
        )


def _variable(variable: Variable) -> str:
    if isinstance(variable, Factor):
        return variable.column
    if isinstance(variable, Spline):
        return f"the natural cubic {variable.label}"
    return re.sub(r"^I\((.*)\)$", r"\1", variable.label)


def _term(term: Term) -> str:
    names = list(map(_variable, term))
    return f"the {' by '.join(names)} interaction" if names[1:] else names[0]


def _unknowns(specification: Specification, model: Model | None) -> Iterator[str]:
    groupings = model.layout.hierarchy.groupings if model else []
    counts = {frozenset(g.columns): g.size for g in groupings}

    def levels(columns: tuple[str, ...]) -> str:
        count = counts.get(frozenset(columns))
        each = f"combination of {listing(columns)}" if columns[1:] else f"level of {columns[0]}"
        return f"each {each}" + (f" ({count:,} in all)" if count else "")

    for own in specification.unknowns.values():
        if isinstance(own, Linear):
            yield _sub_model(specification, own)
        elif isinstance(own, PerLevel):
            yield f"The parameter {own.name} had its own value for {levels(own.columns)}."
        elif isinstance(own, RandomTerms):
            kinds = [f"slopes of {_term(term)}" if term else "intercepts" for term in own.terms]
            tied = f", {'' if own.correlated else 'un'}correlated with each other" * bool(kinds[1:])
            yield (
                f"The model of {own.name} had normally distributed random effects for "
                f"{levels(own.columns)}: random {listing(kinds)}{tied}."
            )
        elif isinstance(own, Hidden):
            yield (
                f"The latent variable {own.name} was a random effect for {levels(own.columns)}, "
                f"with {_a(family_words(own.family))} distribution."
            )
            yield from _arguments(specification, own.family)


def _sub_model(specification: Specification, own: Linear) -> str:
    link, predictor = split_link(specification.named[own.name])
    terms = [_term(term) for term in own.terms if term]
    scale = f"{link} of the " * (link != "identity")
    effects = f"was linear in {listing(terms, _MOST_LISTED)}" if terms else "had an intercept"
    offset = [u.column for key, u in specification.inputs.items() if key.name in predictor.symbols]
    return (
        f"The {scale}parameter {own.name} {effects}"
        f"{', with no intercept' * (() not in own.terms)}"
        f"{f', with an offset from {listing(offset)}' * bool(offset)}."
    )
