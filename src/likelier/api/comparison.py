"""Compare fits to the same data."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from likelier.api.fit import Fit
from likelier.api.fitting import fitted_by
from likelier.api.intervals import choice
from likelier.api.naming import NamedModel
from likelier.choices import COMPARISON_METHODS
from likelier.errors import DataError, ModelError
from likelier.inference.bootstrap import SIMULATIONS, Simulation, upper_tail
from likelier.inference.estimates import Kind
from likelier.inference.nesting import Nesting, nesting, simulated_deviances
from likelier.inference.pvalues import boundary_note, failure_note, why_no_reference
from likelier.inference.reference import Reference
from likelier.inference.search import Start
from likelier.likelihood.protocol import ONLY_PROBLEM
from likelier.model.bound import Model
from likelier.optimize.tolerances import TIE

if TYPE_CHECKING:
    import pandas as pd


def compare(
    *fits: Fit,
    names: Sequence[str] | None = None,
    method: str = "lr",
    simulations: int = SIMULATIONS,
    seed: int | None = 0,
) -> "pd.DataFrame":
    """Information criteria for fits to the same rows, and tests between those that are nested.

    There is one row for each fit, in the order given. `weight` is the Akaike weight. Each fit is
    tested `against` the largest of the others that is a special case of it, if there is one.
    With `method="bootstrap"`, that special case is simulated to give the p-value.
    """
    import pandas as pd

    if len(fits) < 2 or not all(isinstance(fit, Fit) for fit in fits):
        raise ModelError("compare needs two or more fits, as in compare(fit1, fit2).")
    labels = _labels(fits, names)
    bootstrap = choice(method, COMPARISON_METHODS, "method") == "bootstrap"
    simulation = Simulation.of(simulations, seed) if bootstrap else None
    for (a, first), (b, second) in itertools.combinations(enumerate(fits, 1), 2):
        if why := _difference(first, second):
            raise DataError(f"Fits {a} and {b} cannot be compared: {why}")
    columns = ("nparams", "loglik", "aic", "aicc", "bic")
    table = pd.DataFrame(
        {c: [getattr(fit, c) for fit in fits] for c in columns}, pd.Index(labels, name="model")
    )
    for criterion in columns[2:]:
        table[f"delta_{criterion}"] = table[criterion] - table[criterion].min()
    relative = np.exp(-table["delta_aic"] / 2)
    table["weight"] = relative / relative.sum()
    tests = [_best_test(k, fits, labels, simulation) for k in range(len(fits))]
    blank = {"statistic": math.nan, "df": math.nan, "pvalue": math.nan, "against": "", "note": ""}
    for column, otherwise in blank.items():
        table[column] = [test.get(column, otherwise) for test in tests]
    named = fits[0]._named
    table.attrs = {
        "kind": "comparison",
        "models": [fit.model for fit in fits],
        "names": labels,
        "nobs": fits[0].nobs,
        "reml": fits[0].reml,
    }
    if isinstance(named, NamedModel):
        table.attrs |= {"source": named.table.source, "where": named.where}
    return table


def _labels(fits: Sequence[Fit], names: Sequence[str] | None) -> list[str]:
    if names is not None:
        if isinstance(names, str) or len(set(names)) != len(fits) or len(names) != len(fits):
            raise ModelError("names needs a different name for each fit.")
        return list(map(str, names))
    held = [", ".join(f"{name} = {value:g}" for name, value in fit.fixed.items()) for fit in fits]
    texts = [f"{fit.model} with {h}" if h else fit.model for fit, h in zip(fits, held, strict=True)]
    return [f"{text} ({k})" if texts.count(text) > 1 else text for k, text in enumerate(texts, 1)]


def _difference(first: Fit, second: Fit) -> str:
    """Why two likelihoods are not of the same data, or nothing if they are."""
    a, b = first._named.model, second._named.model
    if first.nobs != second.nobs and not math.isnan(first.nobs + second.nobs):
        return (
            f"they use different rows ({first.nobs:,} and {second.nobs:,} observations). Rows with "
            "a missing value are left out, so remove those from the data first."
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


def _ends(model: Model) -> Any:
    """Each row's responses, with an end that could be written as 0 or left open made the same."""
    ends = [model.rows.columns[end.name] for r in model.responses for end in (r.low, r.high)]
    return np.column_stack(ends)


def _tally(model: Model) -> tuple[Any, Any]:
    """The distinct responses and how often each occurs, whatever the order of the rows."""
    ends = _ends(model)
    order = np.lexsort(ends.T)
    first = np.flatnonzero(np.append(True, (ends[order][1:] != ends[order][:-1]).any(axis=1)))
    return ends[order][first], np.add.reduceat(model.rows.weights[order], first)


def _best_test(
    k: int, fits: Sequence[Fit], labels: list[str], simulation: Simulation | None
) -> dict[str, Any]:
    large = fits[k]
    smaller = [j for j, fit in enumerate(fits) if fit.nparams < large.nparams]
    for j in sorted(smaller, key=lambda j: (-fits[j].nparams, abs(k - j))):
        small, models = fits[j], (fits[j]._named.model, large._named.model)
        if models[0] is None or models[1] is None:
            return {"note": "Nesting cannot be checked for a function. Use its fit's test method."}
        if not np.array_equal(_ends(models[0]), _ends(models[1])):
            return {"note": "Nesting can be checked only if the rows are in the same order."}
        pair = models[0], small._fitted, models[1], large._fitted
        if found := nesting(*pair):
            small, large, remark = _integrated_alike(small, large)
            rise = large.loglik - small.loglik
            if rise < -10 * TIE:
                return {"note": f"A special case, {labels[j]}, fits better than this peak does."}
            statistic, df = 2 * rise if rise > TIE else 0.0, _df(large) - _df(small)
            test = {"statistic": statistic, "df": df, "against": labels[j]}
            if simulation is None:
                test |= _by_reference(statistic, df, found)
                return test | {"note": f"{test['note']} {remark}".strip()}
            deviances = simulated_deviances(small._fitted, large._fitted, simulation)
            note = (
                f"The p-value is from {simulation.count:,} simulations. {failure_note(deviances)}"
            )
            return test | {"pvalue": upper_tail(deviances, statistic), "note": note.strip()}
    return (
        {"note": "No smaller model here was found to be nested in this one, so there is no test."}
        if smaller
        else {}
    )


def _integrated_alike(*fits: Fit) -> tuple[Fit, Fit, str]:
    """Laplace's error can be far larger than a likelihood ratio, but two fits share most of it."""
    if {fit.integration for fit in fits} != {"exact", "laplace"}:
        return fits[0], fits[1], ""
    small, large = (_by_laplace(fit) if fit.integration == "exact" else fit for fit in fits)
    return (
        small,
        large,
        (
            "For this test, both likelihoods are Laplace's. The other columns mix exact and "
            "approximate ones: to compare those, fit each model with integration='laplace'."
        ),
    )


def _by_laplace(fit: Fit) -> Fit:
    named = fit._named
    assert isinstance(named, NamedModel)
    again = NamedModel(replace(named.model.call, integration="laplace"), named.table, named.where)
    return fitted_by(again, Start(fit._solution.maximum.x, ONLY_PROBLEM), "auto")


def _df(fit: Fit) -> int:
    """A parameter at an edge of the support counts twice."""
    return fit.nparams + int(np.count_nonzero(fit._fitted.kinds == Kind.SUPPORT))


def _by_reference(statistic: float, df: int, found: Nesting) -> dict[str, Any]:
    reference = Reference.of(df, found.on_boundary, found.vanishing)
    if reference is None:
        return {"note": why_no_reference(found.on_boundary, found.vanishing)}
    note = boundary_note(reference) if found.on_boundary else ""
    return {"pvalue": reference.tail(statistic), "note": note}
