"""Intervals for a new response, calibrated for the error in the estimates."""

import numpy as np

from likelier.algebra import fn, symbol
from likelier.arrays import Floats
from likelier.errors import FitError
from likelier.inference.bootstrap import MOST_FAILURES, Simulation, generator
from likelier.inference.search import maximised
from likelier.inference.solution import Solution
from likelier.model.bound import Model
from likelier.model.response import Response
from likelier.model.rows import Rows

_ENOUGH_ROWS_A_PARAMETER = 200
_ENTRIES = 200_000
_SCORE, _LIMIT = symbol("score"), symbol("limit")


def other_estimates(model: Model, solution: Solution, simulation: Simulation) -> Floats:
    """Where the estimate might have been. With plenty of data, refitting would add nothing."""
    x, root = solution.maximum.x[0], solution.curvature.root[0]
    plenty = model.nobs[0] > _ENOUGH_ROWS_A_PARAMETER * len(solution.free)
    inspected = model.layout.specification.has_intervals
    if (plenty or inspected) and solution.curvature.regular[0] and solution.cones[0] is None:
        draws = generator(simulation.seed).normal(size=(simulation.count, len(x)))
        return np.asarray(np.clip(x + draws @ root.T, *model.coordinates.box))
    refits = (maximised(batch, x) for batch in simulation.batches(solution.likelihood, 0, x))
    found = np.concatenate([fitted.maximum.x[fitted.problems] for fitted in refits])
    if len(found) < (1 - MOST_FAILURES) * simulation.count:
        raise FitError("Too many simulated data sets had no maximum to calibrate the interval.")
    return found


def prediction_ends(
    response: Response, rows: Rows, x: Floats, others: Floats, level: float
) -> Floats:
    """Quantiles of the fitted distribution, taken just far enough out that each would be passed
    as rarely as it should be if the fit were the truth (Lawless and Fredette, 2005).
    """
    # Each quantile of a count is a search, and a whole number hardly feels Monte Carlo error.
    others = others[:200] if response.family.discrete else others
    step = max(_ENTRIES // len(others), 1)
    parts = [rows.take(np.arange(k, min(k + step, len(rows)))) for k in range(0, len(rows), step)]
    ends = [[_end(response, p, x, others, (1 - level) / 2, s) for s in (-1, 1)] for p in parts]
    return np.concatenate([np.column_stack(pair) for pair in ends])


def _end(
    response: Response, rows: Rows, x: Floats, others: Floats, tail: float, side: int
) -> Floats:
    family, n = response.family, len(rows)
    quantile = family.quantile(fn.Phi(_SCORE))
    beyond = family.log_upper(_LIMIT) if side > 0 else family.log_lower(family.just_below(_LIMIT))
    copies = rows.of_groups(np.zeros(len(others), np.intp))
    stacked = rows.take(np.tile(np.arange(n), len(others)), np.array([0, len(copies)]))

    def excess(score: Floats) -> Floats:
        scored = copies.with_columns({_SCORE.name: np.tile(side * score, len(others))})
        (limit,) = scored.values([quantile], others)
        (missed,) = stacked.with_columns({_LIMIT.name: limit}).values([beyond], x[None])
        return np.asarray(np.exp(missed).reshape(-1, n).mean(axis=0) - tail)

    low, high = np.full(n, -1.0), np.full(n, 3.0)
    while (short := excess(high) > 0).any() and high.max() < 20:
        high = np.where(short, 2 * high, high)
    for _ in range(9 if family.discrete else 14):
        middle = (low + high) / 2
        too_often = excess(middle) > 0
        low, high = np.where(too_often, middle, low), np.where(too_often, high, middle)
    (end,) = rows.with_columns({_SCORE.name: side * high}).values([quantile], x[None])
    return np.where(short, np.nan, end)
