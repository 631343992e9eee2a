"""Whether one model is a special case of another, judged by their likelihoods and not their text.

The small model makes data at a point chosen at random. If it is nested, the large model has a point
that gives each of those rows the very same log-likelihood, and where that point lies tells which
reference distribution holds.
"""

from dataclasses import dataclass, replace

import numpy as np

from likelier.algebra import fn, symbol
from likelier.arrays import Floats, Ints
from likelier.estimate.modelled import ModelProblem
from likelier.inference.bootstrap import Simulation, refit
from likelier.inference.locate import Kind
from likelier.inference.optimum import find_optimum
from likelier.inference.solution import Solution, rank
from likelier.model.bound import Model
from likelier.model.response import Piece, Response
from likelier.model.rows import Rows
from likelier.model.simulation import draw, repeated, unweighted

_ROWS = 600


@dataclass(frozen=True)
class Nesting:
    on_boundary: int
    """How many of the large model's parameters the small one puts on an edge."""
    vanishing: int
    """How many then mean nothing."""


class _Matched(Response):
    """Its terms are greatest, row by row, where the log-likelihood equals a given column."""

    def pieces(self, rows: Rows) -> list[Piece]:
        goal = symbol(f"goal_{self.low.name}")
        return [replace(p, terms=p.terms - fn.exp(p.terms - goal)) for p in super().pieces(rows)]


def _with_responses(model: Model, index: Ints, ys: list[Floats], offsets: Ints) -> Model:
    """The model on some of its rows, with these exact responses."""
    columns = {response.low.name: y for response, y in zip(model.responses, ys, strict=True)}
    rows = replace(model.rows.take(index, offsets), weight=None).with_columns(columns)
    return replace(
        model, rows=rows, responses=tuple(replace(r, high=r.low) for r in model.responses)
    )


def _generic_point(model: Model, solution: Solution, rng: np.random.Generator) -> Floats:
    """A valid point with no special value, such as a slope of about 0."""
    problem, groups = solution.problem, solution.optimum.groups
    space, anchor = problem.space(groups), solution.optimum.peak.anchor
    shift = space.unit * rng.uniform(0.5, 1, anchor.shape) * rng.choice([-1, 1], anchor.shape)
    for base in (anchor, problem.centre(groups))[int(solution.status[0] > 0) :]:
        for size in (0.1, -0.1, 0.01, -0.01):
            x = np.clip(base + size * shift, space.low, space.high)
            if all(np.isfinite(model.rows.values([r.valid], x)[0]).all() for r in model.responses):
                return np.asarray(x)
    return anchor


def nesting(small: Model, fitted: Solution, large: Model, widest: Solution) -> Nesting | None:
    """`fitted` and `widest` are the fits of the two models, to the same rows and responses."""
    rng = np.random.default_rng(0)
    x = _generic_point(small, fitted, rng)
    rows, index = repeated(small.rows, max(_ROWS // len(small.rows), 1))
    ys = [draw(response, rows, x, rng) for response in small.responses]
    made, wide = (_with_responses(model, index, ys, rows.offsets) for model in (small, large))
    goals = {f"goal_{r.low.name}": r.pointwise(made.rows, x) for r in made.responses}
    goal = np.sum(list(goals.values()), axis=0)
    usable = np.flatnonzero(np.isfinite(goal))
    wide = wide.on(wide.rows.with_columns(goals).take(usable))
    for response in wide.responses:
        rules = [rule.holds for rule in response.family.rules(response.low)]
        if not all(held.all() for held in wide.rows.values(list(filter(wide.rows.is_data, rules)))):
            return None
    responses = tuple(_Matched(r.label, r.family, r.low, r.high, r.known) for r in wide.responses)
    problem = ModelProblem(replace(wide, responses=responses))
    match = Solution(find_optimum(problem, widest.optimum.groups, widest.optimum.peak.anchor[None]))
    if not len(match.which):
        return None
    gaps = wide.pointwise(match.optimum.peak.x) - goal[usable]
    if not np.sqrt(np.mean(gaps**2)) < 1e-5:
        return None
    at_edge = np.isin(match.kinds[0], (Kind.EDGE, Kind.WALL))
    drifts = np.nan_to_num(match.located.drift[at_edge], posinf=0, neginf=0)
    on_boundary = rank(drifts) + np.count_nonzero(~drifts.any(axis=1))
    return Nesting(
        int(on_boundary), max(int(match.n_unidentified[0] - widest.n_unidentified[0]), 0)
    )


def simulated_deviances(
    small: Model, fitted: Solution, large: Model, widest: Solution, simulation: Simulation
) -> Floats:
    """The likelihood-ratio statistic in data sets made by the small model. NaN if a fit failed."""
    x, found = fitted.optimum.peak.x[0], []
    for batch in simulation.batches(small, 0, x):
        groups = np.zeros(batch.rows.n_groups, np.intp)
        names = [end.name for r in small.responses for end in (r.low, r.high)]
        rows = unweighted(large.rows.of_groups(groups))[0]
        rows = rows.with_columns({name: batch.rows.columns[name] for name in names})
        logliks = np.full((2, len(groups)), np.nan)
        fits = refit(batch, x), refit(large.on(rows), widest.optimum.peak.anchor[0])
        for loglik, optimum in zip(logliks, fits, strict=True):
            loglik[optimum.succeeded] = optimum.peak.value[optimum.succeeded]
        found.append(2 * (logliks[1] - logliks[0]))
    deviances = np.concatenate(found)
    return np.where(deviances < 1e-8, 0.0, deviances)
