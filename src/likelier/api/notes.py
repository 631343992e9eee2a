"""Plain words for what is unusual about a fit."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.data import Table
from likelier.errors import listing, near_names
from likelier.families.categories import Categories
from likelier.inference.estimates import Kind
from likelier.inference.solution import Solution, Status
from likelier.likelihood.protocol import ONLY_PROBLEM
from likelier.model.bound import Model
from likelier.model.lags import passing_over
from likelier.model.misfit import FittedAt
from likelier.model.r_forms import defaults_taken
from likelier.optimize import newton
from likelier.optimize.tolerances import HIGHER, TIE

_NEARLY_AS_HIGH = 4.0
_NUDGE, _NEARBY = 0.1, 5.0
"""In standard errors, and in e-folds."""
_NO_COINCIDENCE = math.log(1e-3)
"""The log-probability of counts that are all the same."""
_NO_BASELINE = " The others are compared with the first, so put another first with levels=[...]."
_BY_KIND = {
    Kind.SHARP: "There is no standard error for {names}: the peak is not a parabola.",
    Kind.UNRESOLVED: "The likelihood is almost flat in {names}, and no estimate could be verified.",
    Kind.PLATEAU: "A stretch of values of {names} fits equally well. The estimate is its middle.",
    Kind.CONSTRAINED: (
        "For {names}, the estimate is as far as it can go before an argument of the distribution "
        "leaves its range. It has no standard error, and its interval is one-sided."
    ),
    Kind.SUPPORT: (
        "For {names}, the estimate is at the edge that the data allow. It has no standard error, "
        "and its interval and tests count 2 degrees of freedom for each such edge."
    ),
}


def kind_notes(names: Sequence[str], kinds: Ints, estimates: Floats) -> list[str]:
    """One note for each kind of irregular estimate among these quantities."""
    found = list(zip(names, kinds.tolist(), estimates.tolist(), strict=True))
    notes = []
    if unknown := [name for name, kind, _ in found if kind == Kind.UNIDENTIFIED]:
        notes.append(
            f"{unknown[0]} is not identified: many values fit equally well."
            if len(unknown) == 1
            else f"{listing(unknown, 12)} are not identified: the data cannot tell them apart."
        )
    edges = [(name, value) for name, kind, value in found if kind == Kind.EDGE]
    if far := [f"{name} goes to {value}" for name, value in edges if math.isinf(value)]:
        notes.append(
            f"The likelihood keeps rising as {listing(far)}. An infinite estimate has no standard "
            "error, but any finite end of its interval is valid."
        )
    if near := [f"{name} = {value:g}" for name, value in edges if math.isfinite(value)]:
        notes.append(
            f"The maximum is on the boundary, at {listing(near)}. An estimate at the edge of its "
            "range has no standard error, and its interval is one-sided."
        )
    for odd, wording in _BY_KIND.items():
        if chosen := [name for name, kind, _ in found if kind == odd]:
            notes.append(wording.format(names=listing(chosen)))
    return notes


def constraint_note(model: Model | None, status: int, kinds: Ints) -> list[str]:
    if status != Status.BOUNDARY or (kinds[kinds >= Kind.EDGE] != Kind.UNIDENTIFIED).any():
        return []
    if (kinds == Kind.UNIDENTIFIED).any():
        return [
            "The maximum is at infinity: the predictors separate some outcomes completely, and in "
            "so many ways that not even the signs of those coefficients are known."
        ]
    if model is not None and absence_notes(model):
        return []
    if model is not None and model.coordinates.correlations:
        return [
            "The maximum is on the boundary: the covariance matrix of some random effects is "
            "singular, so one of them is a combination of the others."
        ]
    return ["The maximum is on the boundary: any better point would make some row impossible."]


def absence_notes(model: Model) -> list[str]:
    """On the categories that never occur."""
    notes = []
    for response in model.responses:
        if isinstance(family := response.family, Categories):
            seen = response.observed(model.rows).columns[response.low.name]
            levels = np.array(family.scale.levels)[~np.isin(family.values, seen)].tolist()
            if levels:
                remedy = "" if family.ordered or family.values[0] in seen else _NO_BASELINE
                notes.append(
                    f"{response.label} is never {listing(list(map(repr, levels)), last='or')}, so "
                    f"the maximum is on the boundary, where that has probability 0.{remedy}"
                )
    return notes


def _is_peak(solution: Solution, x: Floats, height: float) -> bool:
    """A climb also stops at an inflection, or where a scale is so near 0 that it has no slope. It
    goes on from either if nudged towards the maximum.
    """
    top = solution.maximum.x[0]
    x = np.where(solution.objective.space.logged, np.clip(x, top - _NEARBY, top + _NEARBY), x)
    gap = top - x
    nudged = x + _NUDGE * gap / max(math.sqrt(abs(gap @ solution.maximum.hessian[0] @ gap)), 1)
    return (
        not newton.maximize(solution.objective, nudged[None], ONLY_PROBLEM).value[0]
        > height + HIGHER
    )


def mode_notes(solution: Solution, names: Sequence[str]) -> list[str]:
    """On another peak that is almost as high, and on a higher one that was left out."""
    parameters, top, notes = solution.likelihood.parameters, solution.maximum.value[0], []

    def place(x: Floats) -> str:
        values = parameters.natural(x)[parameters.free]
        return listing([f"{name} = {value:.4g}" for name, value in zip(names, values, strict=True)])

    modes, left_out = solution.modes, solution.left_out
    if (
        len(modes)
        and solution.curvature.regular[0]
        and (drop := top - modes.value[0]) < _NEARLY_AS_HIGH
        and _is_peak(solution, modes.x[0], modes.value[0])
    ):
        height = "just as high" if drop < TIE else f"only {drop:.3g} lower in log-likelihood"
        notes.append(f"The likelihood has another peak, {height}, near {place(modes.x[0])}.")
    if len(left_out):
        notes.append(
            f"A higher peak was left out, near {place(left_out.x[left_out.value.argmax()])}: one "
            "of its components has collapsed on to a few rows that happen to lie close together."
        )
    return notes


def slip_notes(model: Model, names: Sequence[str], kinds: Ints) -> list[str]:
    """A parameter that looks like an unused column may be a typing slip."""
    specification, notes = model.layout.specification, []
    unused = [name for name in model.table.names if name not in specification.given_columns]
    for name, kind in zip(names, kinds, strict=True):
        if name not in specification.named or name in model.call.options.names:
            continue
        unknown = kind == Kind.UNIDENTIFIED
        if (unknown or len(name) > 3) and (
            near := near_names(name, unused, 0.6 if unknown else 0.82)
        ):
            notes.append(f"{name} was read as a parameter. Did you mean the column {near[0]!r}?")
    return notes


def default_notes(model: Model) -> list[str]:
    """Our own families estimate an argument that is left out, and R's densities do not."""
    return [
        f"{density}() was given no {name}, so that is held at R's default of {value:g}. To "
        f"estimate it, give it a name, as in {name}={name}."
        for density, name, value in defaults_taken(model.call.text)
    ]


def filter_notes(table: Table, model: Model) -> list[str]:
    """`table` holds the rows that a filter chose."""
    if not (names := passing_over(table, model.layout.specification.lags)):
        return []
    return [
        f"The filter took rows from within a series, and {listing(names)} passed over them. That "
        "is right if they are of another series. If they are gaps in this one, empty their cells."
    ]


def repetition_notes(model: Model, x: Floats) -> list[str]:
    """A measurement that was copied down a column looks like many that agree exactly."""
    notes, rows = [], model.rows
    several = len(model.by_row) > 1 and model.nobs[0] > 2 and not model.has_latent
    for response in model.by_row if several else ():
        y = rows.columns[response.low.name][response.own(rows)]
        if response.censored or np.ptp(y) or len(y) < 3:
            continue
        lumpy = response.family.discrete or response.family.atom_at_zero
        if not lumpy or rows.total(response.pointwise(rows, x))[0] < _NO_COINCIDENCE:
            notes.append(
                f"{response.label} is the same in every row, and was counted for each of them. If "
                f"it is one measurement, write its value in its place: {y[0]:.15g} ~ ..."
            )
    return notes


def caution_notes(model: Model, fitted: FittedAt) -> list[tuple[int, str]]:
    """What the families have to say of each group's fit."""
    found = []
    for response in model.responses:
        for holds, wording in response.family.cautions():
            rows = response.within(model.rows)
            most = rows.total(fitted(1 * holds, rows) - 0.5) > 0
            found += [(group, wording) for group in np.flatnonzero(most).tolist()]
    return found


def residual_note(variance: float) -> str:
    return (
        f"The residuals' variance was estimated as {variance:.4g} (sd {math.sqrt(variance):.4g}), "
        "and every error is scaled to that. If they are already divided by known errors, return "
        "their squares and pass returns='deviance'."
    )
