"""How far each response lies from its fitted distribution."""

import math

import numpy as np

from likelier.algebra import fn
from likelier.arrays import Floats, Ints
from likelier.families import Family
from likelier.model.bound import Model
from likelier.model.response import Response
from likelier.model.rows import Rows

_WIDER = {
    "Poisson": "NegativeBinomial",
    "Geometric": "NegativeBinomial",
    "Binomial": "BetaBinomial",
}
"""For each family whose mean sets its variance, one that lets the variance be larger."""
_SAME_MEAN = {"Geometric": " Its first argument is the mean, which is (1 - p)/p."}


def response_residuals(response: Response, rows: Rows, x: Floats) -> Floats:
    """The response minus its mean, or NaN where it is censored."""
    low, high = rows.columns[response.low.name], rows.columns[response.high.name]
    period = next((span.period for _, _, span in response.family.ranges() if span.period), None)
    with np.errstate(invalid="ignore"):
        gap = low - rows.values([response.family.expectation()], x)[0]
        return np.where(
            low == high, gap - period * np.round(gap / period) if period else gap, np.nan
        )


def pearson_residuals(response: Response, rows: Rows, x: Floats) -> Floats:
    gap = response_residuals(response, rows, x)
    (variance,) = rows.values([response.family.variance()], x)
    with np.errstate(all="ignore"):
        return np.where(
            gap == 0, 0.0, gap / np.sqrt(np.where(variance < math.inf, variance, np.nan))
        )


def quantile_residuals(
    response: Response, rows: Rows, x: Floats, rng: np.random.Generator
) -> Floats:
    """Normal scores of a point in the probability that each row covers (Dunn and Smyth, 1996)."""
    from scipy.special import ndtri_exp

    family, low, high = response.family, response.low, response.high
    start = fn.where(fn.equal(low, high), family.just_below(low), low)
    tails = rows.values([*family.log_tails(start), *family.log_tails(high)], x)
    share = rng.random(len(rows))
    lower, upper = (
        np.logaddexp(np.log1p(-share) + tails[k], np.log(share) + tails[k + 2]) for k in (0, 1)
    )
    return np.where(lower < upper, 1, -1) * np.asarray(ndtri_exp(np.minimum(lower, upper)))


def _rigid(family: Family) -> str | None:
    if len(family.parts) == 1:
        return _rigid(family.parts[0])
    return family.name if family.name in _WIDER else None


def overdispersion(model: Model, x: Floats, nparams: Ints) -> dict[int, str]:
    """A note for each group whose counts vary clearly more than its model allows."""
    notes, rows = {}, model.rows
    for response in model.by_row:
        if (name := _rigid(response.family)) is None:
            continue
        residuals = pearson_residuals(response, rows, x)
        counted = np.isfinite(residuals)
        # Yes-or-no responses cannot be over-dispersed.
        (most,) = rows.values([response.family.support()[1]], x)
        varied = np.bincount(rows.group[most > 1], minlength=rows.n_groups) > 0
        df = rows.total(1.0 * counted) - nparams
        with np.errstate(all="ignore"):
            ratio = rows.total(np.where(counted, residuals, 0) ** 2) / df
            # Wilson and Hilferty's normal score for a chi-square.
            score = (np.cbrt(ratio) - 1 + 2 / (9 * df)) / np.sqrt(2 / (9 * df))
        for group in np.flatnonzero(varied & (df >= 1) & (ratio > 1.5) & (score > 3.1)).tolist():
            shown = f"{ratio[group]:,.0f}" if ratio[group] >= 100 else f"{ratio[group]:.3g}"
            notes[group] = (
                f"{response.label} is over-dispersed: the Pearson dispersion is {shown}, where "
                f"{name} expects about 1. The intervals are too narrow and the p-values too small. "
                f"Try {_WIDER[name]} in place of {name}.{_SAME_MEAN.get(name, '')}"
            )
    return notes
