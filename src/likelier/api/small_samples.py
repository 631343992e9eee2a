"""Say when the data are too few for large-sample intervals and tests.

For a normal linear model, the exact interval of a coefficient is Student's, so the shortfall of
the profile interval is known. That serves as a guide wherever a spread is estimated beside other
parameters. It serves for yes-or-no trials too, where each trial counts as a row.
"""

import math
from functools import lru_cache

import numpy as np

from likelier.algebra import fn
from likelier.arrays import Floats, Ints
from likelier.families.categories import Categories
from likelier.inference.confidence import DEFAULT_LEVEL
from likelier.inference.fitted import Fitted
from likelier.inference.reference import critical_root
from likelier.inference.solution import Status
from likelier.model.bound import Model
from likelier.render import digits

UNCORRECTED = ("profile", "lr", "wald", "score")
_NOTICEABLE = 0.06
"""A shortfall in width at which a 95% interval misses about 6.5% of the time."""
_SERIES_DF = 5
"""From here the series for Student's quantile is good to 0.02%. Notes give whole percents."""
_Z = float(critical_root(DEFAULT_LEVEL, 1))


def few_rows(
    model: Model | None, fitted: Fitted, hidden_parameters: int = 0, joint: bool = False
) -> list[str]:
    """For each problem that has a maximum, a note or nothing. r* cannot correct a `joint` test."""
    solution, nparams = fitted.solution, fitted.nparams + hidden_parameters
    if model is not None and model.is_integrated:
        return _few_levels(model, solution.problems)
    if model is None:
        spread, unit = bool(hidden_parameters), "row"
        counts = solution.likelihood.nobs if spread else np.full(1, np.inf)
    else:
        spread = any(sum(a.is_estimated for a in r.arguments) > 1 for r in model.by_row)
        counts, unit = _uncensored(model) if spread else (_trials(model), "trial")
    counts, coefficients = counts[solution.problems], nparams - spread
    # To first order, this is the shortfall.
    few = (coefficients + 0.5 > 2 * _NOTICEABLE * counts) & (nparams > 1) & (counts > 0)
    regular = solution.curvature.regular & (solution.status == Status.OK)
    found = [""] * len(counts)
    # An outside measurement of the spread can make up for the rows.
    how = "up to" if model is not None and model.by_row != model.responses else "roughly"
    for k in np.flatnonzero(few).tolist():
        advice = (
            "A model in text, in place of the function, can use method='rstar' to correct that."
            if model is None
            else "To correct that, use method='bootstrap'."
            if joint or model.layout.specification.serial_lags
            else "To correct that, use method='rstar'."
            if regular[solution.problems[k]]
            else "To correct that, use method='bootstrap', since rstar needs a regular maximum."
        )
        found[k] = _note(float(counts[k]), unit, int(nparams[k]), int(coefficients[k]), how, advice)
    return found


def _few_levels(model: Model, problems: Ints) -> list[str]:
    """A mean over levels is like one over rows, with a degree of freedom for each level but one."""
    rows, found = model.rows, [""] * len(problems)
    groupings = {
        v.grouping.name: v.grouping for v in model.layout.hierarchy.latents if not v.discrete
    }
    counts = {}
    for name, grouping in groupings.items():
        first = grouping.levels_in(rows)[1]
        counts[name] = np.bincount(rows.group[first[grouping.within(rows)[first]]])[problems]
    for k in range(len(problems) if counts else 0):
        count, name = min((own[k], name) for name, own in counts.items())
        if 2 * _NOTICEABLE * count < 1.5:
            found[k] = (
                f"With only {count} levels of {name}, large-sample intervals are too narrow for "
                "its spread and for what is constant within a level. To correct that, use "
                "method='bootstrap'."
            )
    return found


def _uncensored(model: Model) -> tuple[Floats, str]:
    """Where every response can be censored on the right, the events hold the information."""
    if not all(response.censored for response in model.by_row):
        return model.nobs, "observation"
    rows = model.rows
    events = [np.isfinite(rows.columns[r.high.name]) & r.own(rows) for r in model.by_row]
    return rows.total(1.0 * np.any(events, axis=0)), "event"


def _trials(model: Model) -> Floats:
    """In each group. Infinite unless every response has a greatest count."""
    rows = model.rows
    ends = [
        fn.ONE if isinstance(r.family, Categories) else r.family.support()[1]
        for r in model.by_row
        if r.family.discrete
    ]
    if not ends or len(ends) < len(model.by_row) or not all(map(rows.is_data, ends)):
        return np.full(rows.n_groups, np.inf)
    own = [response.own(rows) for response in model.by_row]
    return rows.total(np.where(own, rows.values(ends), 0).sum(axis=0))


@lru_cache(maxsize=256)
def _note(count: float, unit: str, nparams: int, coefficients: int, how: str, advice: str) -> str:
    size = ""
    if (df := count - coefficients) > 0:
        profile = math.sqrt(df * math.expm1(_Z**2 / count))
        size = f", by {how} {1 - profile / _student(df):.0%}"
    return (
        f"With {digits.counted(count, unit)} for {nparams} parameters, large-sample intervals are "
        f"too narrow{size}, and p-values too small. {advice}"
    )


def few_units(count: float, clustered: bool) -> str:
    """The sandwich of a mean is Student's statistic, with a degree of freedom less than units."""
    if count < 2 or (_Z**2 + 1) / (4 * (count - 1)) <= _NOTICEABLE:
        return ""
    units = digits.counted(count, "cluster" if clustered else "observation")
    return (
        f"With only {units}, the sandwich gives intervals that are too narrow, by "
        f"{1 - _Z / _student(count - 1):.0%} or more, and p-values that are too small."
    )


def _student(df: float) -> float:
    """Student's quantile. Fisher's series spares most small fits the import of SciPy."""
    if df >= _SERIES_DF:
        terms = (
            np.polyval([1, 1], _Z**2) / 4,
            np.polyval([5, 16, 3], _Z**2) / 96,
            np.polyval([3, 19, 17, -15], _Z**2) / 384,
            np.polyval([79, 776, 1482, -1920, -945], _Z**2) / 92160,
        )
        return _Z * float(1 + sum(term / df**k for k, term in enumerate(terms, 1)))
    from scipy.special import stdtrit

    return float(stdtrit(df, (1 + DEFAULT_LEVEL) / 2))
