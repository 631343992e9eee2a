"""How far each response lies from its fitted distribution."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from likelier.algebra import Expr, fn
from likelier.arrays import Floats
from likelier.families.categories import Categorical
from likelier.model.response import Response
from likelier.model.rows import Rows

Fitted = Callable[[Expr], Floats]
"""Gives the fitted value of an expression in each row."""


def response_residuals(response: Response, rows: Rows, fitted: Fitted) -> Floats:
    """The response minus its mean, or NaN where it is censored.

    Categories with no order have no mean, so theirs is 1 less the probability of the one seen.
    """
    if isinstance(response.family, Categorical):
        return fitted(-fn.expm1(response.family.logpdf(response.low)))
    low, high = rows.columns[response.low.name], rows.columns[response.high.name]
    period = next((span.period for _, _, span in response.family.ranges() if span.period), None)
    with np.errstate(invalid="ignore"):
        gap = low - fitted(response.family.expectation())
        return np.where(
            low == high, gap - period * np.round(gap / period) if period else gap, np.nan
        )


def odds_against(response: Response, fitted: Fitted) -> Floats:
    """Those of each row's category, which are also its share of Pearson's statistic."""
    with np.errstate(divide="ignore"):
        return 1 / fitted(fn.exp(response.family.logpdf(response.low))) - 1


def pearson_residuals(response: Response, rows: Rows, fitted: Fitted) -> Floats:
    if isinstance(response.family, Categorical):
        return np.sqrt(odds_against(response, fitted))
    gap, variance = response_residuals(response, rows, fitted), fitted(response.family.variance())
    with np.errstate(all="ignore"):
        return np.where(
            gap == 0, 0.0, gap / np.sqrt(np.where(variance < math.inf, variance, np.nan))
        )


def covered_tails(response: Response) -> list[Expr]:
    """The log of each tail where a response's probability starts, and where it ends."""
    family, low, high = response.family, response.low, response.high
    start = fn.where(fn.equal(low, high), family.just_below(low), low)
    return [*family.log_tails(start), *family.log_tails(high)]


def quantile_residuals(
    response: Response, rows: Rows, x: Floats, rng: np.random.Generator
) -> Floats:
    """Normal scores of a point in the probability that each row covers (Dunn and Smyth, 1996)."""
    from scipy.special import ndtri_exp

    tails = rows.values(covered_tails(response), x)
    share = rng.random(len(rows))
    lower, upper = (
        np.logaddexp(np.log1p(-share) + tails[k], np.log(share) + tails[k + 2]) for k in (0, 1)
    )
    return np.where(lower < upper, 1, -1) * np.asarray(ndtri_exp(np.minimum(lower, upper)))
