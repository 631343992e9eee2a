"""Notice counts that vary more than their family allows, and suggest what would allow it."""

from typing import Any

import numpy as np

from likelier.algebra import Expr
from likelier.arrays import Floats, Ints, renumbered
from likelier.families import Family
from likelier.model.bound import Model
from likelier.model.misfit import FittedAt
from likelier.model.residuals import pearson_residuals
from likelier.model.rows import Rows

_WIDER = {
    "Poisson": "NegativeBinomial",
    "Geometric": "NegativeBinomial",
    "Binomial": "BetaBinomial",
}
"""For each family whose mean sets its variance, one that lets the variance be larger."""
_SAME_MEAN = {"Geometric": " Its first argument is the mean, which is (1 - p)/p."}
_MOST_COLUMNS, _FEWEST_LEVELS = 40, 5
_CLEARLY = 3.1
"""A normal score that is passed once in a thousand times."""


def _normal_score(ratio: Any, df: Any, below: float = np.inf) -> Any:
    """Of a chi-square over its degrees of freedom, or of an F ratio (Paulson, 1942)."""
    first, second, root = 2 / (9 * df), 2 / (9 * below), np.cbrt(ratio)
    return ((1 - second) * root - 1 + first) / np.sqrt(first + second * root**2)


def _grouping(model: Model, residuals: Floats, y: Floats) -> str:
    """The unused column of labels whose levels most clearly differ in residuals, if any do."""
    table, scores = model.table, {"": _CLEARLY}
    unused = [name for name in table.names if name not in model.layout.specification.columns]
    # Ranks keep one wild residual from making its level look different.
    ranks = np.unique(residuals, return_inverse=True)[1]
    for name in [name for name in unused if table.names.count(name) == 1][:_MOST_COLUMNS]:
        numeric = table.is_numeric(name)
        if numeric and (np.nan_to_num(table.numbers(name), posinf=0, neginf=0) % 1).any():
            continue
        codes = table.labels(name).codes
        if codes.min() < 0 or not _FEWEST_LEVELS <= (count := codes.max() + 1) <= len(codes) / 2:
            continue
        if (y == y[renumbered(codes)[1]][codes]).all():
            continue
        # A trend in a column of numbers calls for a slope instead.
        own = ranks - np.polynomial.Polynomial.fit(codes, ranks, int(numeric))(codes)
        means, dfs = (
            (np.bincount(codes, own) / np.bincount(codes))[codes],
            (count - 1, len(y) - count),
        )
        with np.errstate(all="ignore"):
            scores[name] = _normal_score(means.var() / np.var(own - means) * dfs[1] / dfs[0], *dfs)
    return max(scores, key=scores.__getitem__)


def _rigid(family: Family) -> str | None:
    if len(family.parts) == 1:
        return _rigid(family.parts[0])
    return family.name if family.name in _WIDER else None


def overdispersion(
    whole: Model, fitted_at: FittedAt, nparams: Ints, search: bool = False
) -> dict[int, str]:
    """A note for each group whose counts vary clearly more than its model allows.

    With `search`, the one group's table is searched for a grouping that would explain it.
    """
    notes = {}
    for response in whole.by_row:
        if (name := _rigid(response.family)) is None:
            continue
        rows = (model := whole.around(response)).rows

        def fitted(expr: Expr, rows: Rows = rows) -> Floats:
            return fitted_at(expr, rows)

        residuals = pearson_residuals(response, rows, fitted)
        counted = np.isfinite(residuals)
        # Yes-or-no responses cannot be over-dispersed.
        most = fitted(response.family.support()[1])
        varied = np.bincount(rows.group[most > 1], minlength=rows.n_groups) > 0
        df = rows.total(1.0 * counted) - nparams
        with np.errstate(all="ignore"):
            ratio = rows.total(np.where(counted, residuals, 0) ** 2) / df
            score = _normal_score(ratio, df)
        for group in np.flatnonzero(
            varied & (df >= 1) & (ratio > 1.5) & (score > _CLEARLY)
        ).tolist():
            shown = f"{ratio[group]:,.0f}" if ratio[group] >= 100 else f"{ratio[group]:.3g}"
            notes[group] = (
                f"{response.label} is over-dispersed: the Pearson dispersion is {shown}, where "
                f"{name} expects about 1. The intervals are too narrow and the p-values too small. "
                f"Try {_WIDER[name]} in place of {name}.{_SAME_MEAN.get(name, '')}"
            )
            y = rows.columns[response.low.name]
            if search and (column := _grouping(model, np.where(counted, residuals, 0), y)):
                written = column if column.isidentifier() else f"`{column}`"
                notes[group] += (
                    f" Rows with the same {column} are alike, so a random effect may serve better: "
                    f"add (1 | {written}) to a sub-model."
                )
    return notes
