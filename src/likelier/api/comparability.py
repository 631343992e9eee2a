"""Whether two fits are of the same data, so that their likelihoods can be compared."""

import math
from typing import Any

import numpy as np

from likelier.api.fit import Fit
from likelier.families.categories import Categories
from likelier.model.bound import Model
from likelier.optimize.tolerances import TIE


def difference(first: Fit, second: Fit) -> str:
    """Why two likelihoods are not of the same data, or nothing if they are."""
    a, b = first._named.model, second._named.model
    if first.nobs != second.nobs and not math.isnan(first.nobs + second.nobs):
        lags = [model and set(model.layout.specification.lags.values()) for model in (a, b)]
        advice = (
            "Rows with a missing value are left out, so remove those from the data first."
            if lags[0] == lags[1] or None in lags
            else "A row that lacks a lag is left out, so write the same lags in both, with `fixed` "
            "holding at 0 the coefficients that one is not to have."
        )
        return (
            f"they use different rows ({first.nobs:,} and {second.nobs:,} observations). {advice}"
        )
    if first.reml != second.reml:
        return "only one is by REML. Fit both with reml, or neither."
    if a is None or b is None:
        return ""
    if first.reml and not _same_fixed_effects(first, second):
        return "they are REML fits whose fixed effects differ. Fit both without reml."
    if [r.once for r in a.responses] != [r.once for r in b.responses]:
        return "they have different responses."
    if (one := _measures(a)) != (other := _measures(b)):
        return f"one gives {one} and the other {other}."
    same_rows = a.table.source == b.table.source and len(a.rows) == len(b.rows)
    if same_rows and a.table.source and (a.table.row_numbers != b.table.row_numbers).any():
        return "they use different rows."
    if not all(map(np.array_equal, _tally(a), _tally(b))):
        return (
            "their responses differ. A transformed response, such as log(y), is another response."
        )
    return ""


def _same_fixed_effects(*fits: Fit) -> bool:
    """Whether the coefficients span the same means, on scales that give REML the same constant."""
    designs, offsets = [], []
    for fit in fits:
        model, method = fit._named.require_model("REML"), fit._named.likelihood.method
        assert method is not None and method.fixed is not None
        means = [model.layout.hierarchy.typical(r.family["mean"]) for r in model.responses]
        origin = np.clip(np.zeros((1, len(model.coordinates))), *model.coordinates.box)
        steps = model.coordinates.unrotation.T[method.fixed.coordinates]
        first, *others = (
            np.concatenate(model.rows.values(means, x))
            for x in (origin, *(origin + steps[:, None]))
        )
        designs.append(np.reshape(others, (-1, len(first))) - first)
        offsets.append(first)
    (a, b), gap = designs, offsets[0] - offsets[1]
    if a.shape != b.shape:
        return False
    targets = np.vstack([b, gap])
    change = np.linalg.lstsq(a.T, targets.T)[0]
    spanned = np.linalg.norm(targets - change.T @ a, axis=1) <= TIE * np.linalg.norm(
        targets, axis=1
    )
    return bool(spanned.all() and abs(np.linalg.slogdet(change[:, :-1])[1]) < TIE)


def _measures(model: Model) -> str:
    families = [response.family for response in model.responses]
    kinds = {
        "probabilities of counts"
        if f.discrete
        else "a density with a mass at 0"
        if f.atom_at_zero
        else "a density"
        for f in families
    }
    return " and ".join(sorted(kinds))


def ends_of(model: Model) -> Any:
    """Each row's responses, which are infinite where it has none."""
    rows, ends = model.rows, []
    for response in model.responses:
        for column in (rows.columns[end.name] for end in (response.low, response.high)):
            if isinstance(family := response.family, Categories) and not family.scale.is_numeric:
                # Labels are the same responses in whatever order a model lists them.
                labels = np.array(family.scale.levels)[np.searchsorted(family.values, column)]
                column = np.unique(labels, return_inverse=True)[1].astype(float) + 1
            ends.append(np.where(response.own(rows), column, math.inf))
    return np.column_stack(ends)


def _tally(model: Model) -> tuple[Any, Any]:
    """The distinct responses and how often each occurs, whatever the order of the rows."""
    ends = ends_of(model)
    order = np.lexsort(ends.T)
    first = np.flatnonzero(np.append(True, (ends[order][1:] != ends[order][:-1]).any(axis=1)))
    return ends[order][first], np.add.reduceat(model.rows.weights[order], first)
