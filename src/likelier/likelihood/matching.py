"""A likelihood that peaks where one model gives every row the log-likelihood that another does."""

from dataclasses import replace

import numpy as np

from likelier.algebra import fn, symbol
from likelier.arrays import Floats, Ints
from likelier.likelihood.of_model import ModelLikelihood
from likelier.likelihood.protocol import Likelihood
from likelier.model.bound import Model
from likelier.model.completion import completed
from likelier.model.latent import Latent
from likelier.model.response import Piece, Response
from likelier.model.rows import Rows
from likelier.model.simulation import draw, repeated
from likelier.records import dataclass

_ROWS = 600
_MATCHED = 1e-4
"""The root mean square gap between two log-likelihoods that are the same."""


class _Matched(Response):
    """Its terms are greatest, row by row, where the log-likelihood equals a given column."""

    def pieces(self, rows: Rows) -> list[Piece]:
        goal = symbol(f"goal_{self.low.name}")
        return [replace(p, terms=p.terms - fn.exp(p.terms - goal)) for p in super().pieces(rows)]


@dataclass(frozen=True)
class Matching:
    likelihood: Likelihood
    _model: Model
    _goal: Floats

    def holds_at(self, x: Floats) -> bool:
        return bool(np.sqrt(np.mean((self._model.pointwise(x[None]) - self._goal) ** 2)) < _MATCHED)


def _with_responses(model: Model, index: Ints, ys: list[Floats], offsets: Ints) -> Model:
    """The model on some of its rows, with these exact responses."""
    columns = {response.low.name: y for response, y in zip(model.responses, ys, strict=True)}
    rows = replace(model.rows.take(index, offsets), weight=None).with_columns(columns)
    responses = tuple(replace(r, high=r.low, once=False) for r in model.responses)
    return replace(model, rows=rows, responses=responses)


def given_latents(
    small: Model, x: Floats, large: Model, rng: np.random.Generator
) -> tuple[Model, Model] | None:
    """Both models with the same values of the latent variables that they share, drawn at `x`.

    If they then agree row by row, and in those variables' distributions, their integrals agree.
    None if the small one has a variable that the large one lacks.
    """
    spare, pairs = list(large.layout.hierarchy.latents), dict[Latent, Latent]()
    partitions = {}
    for model in (small, large):
        for latent in model.layout.hierarchy.latents:
            level, first = latent.grouping.levels_in(model.rows)
            partitions[latent] = first[level]
    for by_name in (True, False):
        for own in (v for v in small.layout.hierarchy.latents if v not in pairs):
            for other in spare:
                alike = (own.discrete, own.family is None) == (other.discrete, other.family is None)
                alike &= own.name == other.name or not by_name
                if alike and np.array_equal(partitions[own], partitions[other]):
                    spare.remove(pairs.setdefault(own, other))
                    break
    if len(pairs) < len(small.layout.hierarchy.latents) or any(v.discrete for v in spare):
        return None
    rows = small.layout.hierarchy.drawn(small.rows.apart(), x.repeat(len(small.rows), axis=0), rng)
    values = {own: rows.columns[own.variable.name] for own in pairs}
    theirs = {pairs[own]: each for own, each in values.items()}
    theirs |= {other: rng.normal(size=len(rows)) for other in spare}
    observed = [own for own in pairs if own.family is not None]
    return completed(small, values, observed), completed(
        large, theirs, [pairs[v] for v in observed]
    )


def matching(small: Model, x: Floats, large: Model, rng: np.random.Generator) -> Matching | None:
    """On data that the small model makes at `x`. None if the large one cannot produce them."""
    rows, index = repeated(small.rows, max(_ROWS // len(small.rows), 1))
    ys = [draw(replace(r, once=False), rows, x[None], rng) for r in small.responses]
    made, wide = (_with_responses(model, index, ys, rows.offsets) for model in (small, large))
    goals = {f"goal_{r.low.name}": r.pointwise(made.rows, x[None]) for r in made.responses}
    goal = np.sum(list(goals.values()), axis=0)
    usable = np.flatnonzero(np.isfinite(goal))
    wide = wide.on(wide.rows.with_columns(goals).take(usable))
    for response in wide.responses:
        rules = [rule.holds for rule in response.family.rules(response.low)]
        own = response.within(wide.rows)
        if not all(held.all() for held in own.values(list(filter(own.is_data, rules)))):
            return None
    responses = tuple(
        _Matched(r.label, r.family, r.low, r.high, r.known, present=r.present)
        for r in wide.responses
    )
    return Matching(ModelLikelihood(replace(wide, responses=responses)), wide, goal[usable])
