"""Estimates for the levels that were seen, which rest on their own latent values.

Such a value is not a parameter, so it has no profile. An interval joins two errors as independent:
the spread of the latent values given the data, and how their means move with the parameters (Kass
and Steffey, 1989).
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from likelier.algebra import Expr, Range, differentiate, fn, has_latent, symbol
from likelier.arrays import Floats, Ints
from likelier.families import Family
from likelier.inference.bootstrap import Simulation, generator
from likelier.inference.reference import critical_root
from likelier.inference.solution import Solution
from likelier.likelihood.protocol import Likelihood
from likelier.model.coordinates import PLAIN, Scales, scale_for
from likelier.model.latent import Hierarchy
from likelier.model.response import Response
from likelier.model.rows import Rows
from likelier.optimize.matrices import lengths
from likelier.optimize.sets import SIDES
from likelier.records import dataclass

if TYPE_CHECKING:
    from likelier.integration.posterior import Posterior

_STEP = 1e-3
"""In standard errors."""
_NEWTON_STEPS = 8
_PARAMETER_DRAWS = 40
_REACH, _MOST_FALL = 2.5, 4.5
"""So many standard errors out, a parabola has fallen by 3.1."""
_SHORTER, _MOST_SHORTENINGS = 0.8, 60
_LIMIT = symbol("limit")


@dataclass(frozen=True)
class Levels:
    """The latent values that the data imply, at one point of the parameters."""

    likelihood: Likelihood
    hierarchy: Hierarchy
    x: Floats

    @cached_property
    def posterior(self) -> Posterior:
        return self.likelihood.posterior(self.x)

    def drawn(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """The rows with one draw of any latent values, given the data.

        Fitted values would shrink the residuals. With a draw, quantile residuals are standard
        normal (Waagepetersen, 2006).
        """
        return self.posterior.drawn(rows, rng) if self.hierarchy.latents else rows

    def is_discrete(self, expr: Expr) -> bool:
        return any(v.discrete for v in self.hierarchy.latents if v.variable.name in expr.symbols)

    @np.errstate(all="ignore")
    def fitted(self, expr: Expr, rows: Rows) -> Floats:
        """With each latent value at its mean. A discrete one cannot be, so it is averaged over."""
        if self.is_discrete(expr):
            return self.posterior.of(expr, rows).mean
        complete, x = rows, self.x[None]
        for latent in (v for v in self.hierarchy.latents if v.variable.name in expr.symbols):
            name, (slope,) = latent.variable.name, differentiate([latent.value], latent.variable)
            complete = complete.with_columns({name: self.posterior.mean(latent, rows)})
            if has_latent(slope):
                mean = self.posterior.of(latent.value, rows).mean
                for _ in range(_NEWTON_STEPS):
                    value, rate = complete.values([latent.value, slope], x)
                    step = np.nan_to_num((mean - value) / rate).clip(-1, 1)
                    complete = complete.with_columns({name: complete.columns[name] + step})
        return complete.values([expr], x)[0]

    @np.errstate(all="ignore")
    def quantile_of_count(self, family: Family, probability: Floats, rows: Rows) -> Floats:
        """A mean of quantiles would not be whole, so a discrete variable averages the chance."""
        from likelier.special.roots import crossing

        below, span = fn.exp(family.log_lower(_LIMIT)), family.responses
        each_row = np.ones(len(rows))

        def gap(limit: Floats, own: Ints) -> Floats:
            some = rows.take(own, np.array([0, len(own)])).with_columns({_LIMIT.name: limit})
            return self.fitted(below, some) - probability[own]

        return crossing(gap, (span.low - 1) * each_row, span.high * each_row, True)

    @np.errstate(all="ignore")
    def with_errors(
        self, solution: Solution, expr: Expr, rows: Rows, allowed: Range, level: float | None
    ) -> Floats:
        """The estimate, standard error and two ends for each row."""
        kind = PLAIN if self.is_discrete(expr) else scale_for(allowed)
        scale, estimate = Scales.of([kind], [allowed]), self.fitted(expr, rows)
        changes = [
            Levels(self.likelihood, self.hierarchy, self.x + _STEP * way).fitted(expr, rows)
            - estimate
            for way in _root(solution).T
            if way.any()
        ]
        error = lengths(np.reshape(changes, (-1, len(rows))).T) / _STEP
        given = self.posterior.of(
            expr, rows, [] if level is None else [0.5 - level / 2, 0.5 + level / 2]
        )
        ends = np.full((2, len(rows)), np.nan)
        if level is not None:
            centre = scale.inner(estimate)
            reach = critical_root(level, 1) * error / scale.slope(centre)
            own = np.maximum(SIDES[:, None] * (scale.inner(given.quantiles) - centre), 0)
            ends = scale.natural(centre + SIDES[:, None] * np.hypot(own, reach))
        return np.column_stack([estimate, np.hypot(np.sqrt(given.variance), error), *ends])


def _root(solution: Solution) -> Floats:
    root = solution.curvature.root[0]
    return np.asarray(root if solution.sandwich is None else root @ solution.sandwich.root)


def _plausible_points(solution: Solution, rng: np.random.Generator) -> Floats:
    """Normal draws, with each half of each axis shortened to where the likelihood has fallen as a
    parabola would (Geweke, 1989). The logarithm of a small spread needs that.
    """
    x, box = solution.maximum.x, solution.likelihood.parameters.box
    axes = solution.curvature.root[0].T
    scores = rng.normal(size=(_PARAMETER_DRAWS // 2, len(axes)))
    scores = np.vstack([scores, -scores])
    scores = scores if solution.sandwich is None else scores @ solution.sandwich.root.T
    ways = np.vstack([axes, -axes])
    going = np.flatnonzero(ways.any(axis=1))
    for _ in range(_MOST_SHORTENINGS):
        there = solution.objective(np.clip(x + _REACH * ways[going], *box), 0 * going, 0).value
        if not len(going := going[~(solution.maximum.value - there < _MOST_FALL)]):
            break
        ways[going] *= _SHORTER
    return np.asarray(np.clip(x + np.hstack([scores, -scores]).clip(0) @ ways, *box))


@np.errstate(all="ignore")
def new_response_ends(
    solution: Solution,
    hierarchy: Hierarchy,
    response: Response,
    rows: Rows,
    effects: str,
    level: float,
    simulation: Simulation,
) -> Floats:
    """Quantiles of a new response, over draws of the parameters and of the latent values."""
    from likelier.special.roots import crossing

    rng, family = generator(simulation.seed), response.family
    points = _plausible_points(solution, rng)
    each = 1 if effects == "typical" else -(-simulation.count // _PARAMETER_DRAWS)
    copies, below = rows.of_groups(np.zeros(each * len(points), np.intp)), family.log_lower(_LIMIT)
    x = points.repeat(each, axis=0)
    if effects == "typical":
        below = hierarchy.typical(below)
    elif effects == "average":
        apart = {grouping.key: np.zeros(len(copies)) for grouping in hierarchy.groupings}
        copies = hierarchy.using(response.arguments).drawn(
            copies.with_columns(apart).apart(), x.repeat(len(rows), axis=0), rng
        )
        x = x.repeat(len(rows), axis=0)
    else:
        some = rows.of_groups(np.zeros(each, np.intp))
        draws = [solution.likelihood.posterior(point).drawn(some, rng).columns for point in points]
        copies = copies.with_columns({n: np.concatenate([d[n] for d in draws]) for n in draws[0]})
    span, each_row = family.responses, np.ones(len(rows))

    def end(probability: float) -> Floats:
        def gap(limit: Floats, own: Ints) -> Floats:
            some = copies.take(np.isin(np.arange(len(copies)) % len(rows), own))
            at = some.with_columns({_LIMIT.name: np.resize(limit, len(some))})
            chance = at.values([fn.exp(below)], x)[0].reshape(-1, len(own))
            # A draw of the parameters can put an argument out of its range, and then has no chance.
            valid = np.isfinite(chance)
            return np.asarray(
                np.where(valid, chance, 0).sum(axis=0) / valid.sum(axis=0) - probability
            )

        low, high = (span.low - family.discrete) * each_row, span.high * each_row
        return crossing(gap, low, high, family.discrete)

    return np.column_stack([end(0.5 - level / 2), end(0.5 + level / 2)])
