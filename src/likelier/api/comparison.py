"""Compare fits to the same data."""

import itertools
import math
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from likelier import progress
from likelier.api import wording
from likelier.api.comparability import difference, ends_of
from likelier.api.criteria import CRITERIA, Criterion
from likelier.api.fit import Fit
from likelier.api.fitting import fitted_by
from likelier.api.naming import NamedModel
from likelier.api.option_checks import choice
from likelier.api.prose import family_words
from likelier.api.views.candidates import picture_numbers
from likelier.choices import COMPARISON_METHODS, ComparisonMethod
from likelier.errors import DataError, ModelError
from likelier.families.base import is_open
from likelier.frames import pd
from likelier.inference.bootstrap import SIMULATIONS, Simulation, upper_tail
from likelier.inference.estimates import Kind
from likelier.inference.nesting import Nesting, nesting, simulated_deviances
from likelier.inference.pvalues import boundary_note, failure_note, why_no_reference
from likelier.inference.reference import Reference
from likelier.inference.search import Start
from likelier.likelihood.protocol import ONLY_PROBLEM
from likelier.model.bound import Model
from likelier.optimize.tolerances import TIE
from likelier.render import digits
from likelier.render.export import plain


@progress.step("Comparing models")
def compare(
    *fits: Fit | Iterable[Fit] | Mapping[str, Fit],
    names: Sequence[str] | None = None,
    criterion: Criterion = "aic",
    sort: bool = False,
    method: ComparisonMethod = "lr",
    simulations: int = SIMULATIONS,
    seed: int | None = 0,
) -> "pd.DataFrame":
    """Information criteria for fits to the same rows, and tests between those that are nested.

    There is one row for each fit. Each is tested `against` the largest of the others that is a
    special case of it, if there is one. `likelier.plot(table)` draws the ranking, and with
    `kind="data"`, the fitted distributions over the data.

    Args:
        fits: Several fits, one list of them, or one mapping from names to fits.
        names: What to call each. By default, its key in the mapping, or else its model.
        criterion: What `weight` and the order of `sort` are by. A fit that lacks it has a weight
            of NaN and a note, and the other fits share the weight.
        sort: Whether to put the best first. Otherwise the rows are in the order given.
        method: "lr" for the chi-square p-values, or "bootstrap" to simulate the special case.
        simulations: How many data sets the bootstrap simulates.
        seed: For those.
    """
    named = _by_name(fits, names)
    ranked_by = choice(criterion, list(CRITERIA), "criterion")
    if sort not in (True, False):
        raise ModelError(f"sort must be True or False, not {sort!r}. `criterion` says by what.")
    bootstrap = choice(method, COMPARISON_METHODS, "method") == "bootstrap"
    simulation = Simulation.of(simulations, seed) if bootstrap else None
    for (a, first), (b, second) in itertools.combinations(enumerate(named.values(), 1), 2):
        if why := difference(first, second):
            raise DataError(f"Fits {a} and {b} cannot be compared: {why}")
    table = _table(named, ranked_by, simulation)
    ranked = table.sort_values(ranked_by, kind="stable")
    table = ranked if sort else table
    table.attrs = {
        "kind": "comparison",
        **_described({name: named[name] for name in table.index}),
        "criterion": ranked_by,
        "simulations": simulation and simulation.count,
        "picture": picture_numbers({name: named[name] for name in ranked.index}),
    }
    return table


def _table(
    named: Mapping[str, Fit], criterion: str, simulation: Simulation | None
) -> "pd.DataFrame":
    labels, fits = list(named), list(named.values())
    columns = {c: [getattr(fit, c) for fit in fits] for c in ("nparams", "loglik", *CRITERIA)}
    table = pd.DataFrame(columns, pd.Index(labels, name="model"))
    for each in CRITERIA:
        table[f"delta_{each}"] = table[each] - table[each].min()
    relative = np.exp(-table[f"delta_{criterion}"] / 2)
    table["weight"] = relative / relative.sum()
    tests = [_best_test(k, fits, labels, simulation) for k in range(len(fits))]
    blank = {"statistic": math.nan, "df": math.nan, "pvalue": math.nan, "against": ""}
    for column, otherwise in blank.items():
        table[column] = [test.get(column, otherwise) for test in tests]
    shared = "It has no weight, and the other models share all of it." * int(relative.notna().any())
    table["note"] = [
        wording.sentences(_lack(fit), shared * math.isnan(weight), test.get("note", ""))
        for fit, weight, test in zip(fits, table["weight"], tests, strict=True)
    ]
    return table


def _lack(fit: Fit) -> str:
    """Why a fit lacks a criterion, or nothing if it has them all."""
    if math.isnan(fit.nobs):
        return "AICc and BIC need the number of observations, and the function gives only a total."
    if math.isnan(fit.aicc):
        return (
            "AICc needs at least two more observations than parameters, and this model has "
            f"{fit.nparams:,} for {digits.counted(fit.nobs, 'observation')}."
        )
    return ""


def _described(named: Mapping[str, Fit]) -> dict[Hashable, Any]:
    """What a report says of the fits, as values that any file format can hold."""
    first, models = next(iter(named.values())), [fit._named.model for fit in named.values()]
    found: dict[Hashable, Any] = {
        "models": [fit.model for fit in named.values()],
        "names": list(named),
        "families": [
            model and family_words(model.main_responses[0].untruncated) for model in models
        ],
        "features": [_features(model) if model else [] for model in models],
        "nobs": first.nobs,
        "reml": first.reml,
    }
    if isinstance(first._named, NamedModel):
        found |= {"source": first._named.table.source, "where": plain(first._named.where)}
    return found


def _features(model: Model) -> list[str]:
    found = []
    for response in model.responses:
        entry, limit = (not is_open(end) for end in response.truncation)
        found += ["censoring"] * response.censored
        found += ["late entry" if response.censored else "truncation"] * entry
        found += ["truncation"] * limit
    found += [f"random effects of {each.name}" for each in model.layout.hierarchy.groupings]
    return list(dict.fromkeys(found))


def _by_name(given: Sequence[Any], names: Sequence[str] | None) -> dict[str, Fit]:
    if len(given) == 1 and hasattr(given[0], "keys"):
        if names is not None:
            raise ModelError("A mapping names its fits already, so leave out `names`.")
        mapping = dict(given[0])
        given, names = list(mapping.values()), list(mapping)
    elif len(given) == 1 and isinstance(given[0], Iterable):
        given = list(given[0])
    if len(given) < 2 or not all(isinstance(fit, Fit) for fit in given):
        raise ModelError(
            "compare needs two or more fits, as in compare(fit1, fit2), compare([fit1, fit2]) or "
            "compare({'first': fit1, 'second': fit2})."
        )
    labels = _labels(given) if names is None else list(map(str, names))
    if isinstance(names, str) or not len(set(labels)) == len(labels) == len(given):
        raise ModelError("names needs a different name for each fit.")
    return dict(zip(labels, given, strict=True))


def _labels(fits: Sequence[Fit]) -> list[str]:
    held = [", ".join(f"{name} = {value:g}" for name, value in fit.fixed.items()) for fit in fits]
    texts = [f"{fit.model} with {h}" if h else fit.model for fit, h in zip(fits, held, strict=True)]
    return [f"{text} ({k})" if texts.count(text) > 1 else text for k, text in enumerate(texts, 1)]


def _best_test(
    k: int, fits: Sequence[Fit], labels: list[str], simulation: Simulation | None
) -> dict[str, Any]:
    large = fits[k]
    smaller = [j for j, fit in enumerate(fits) if fit.nparams < large.nparams]
    for j in sorted(smaller, key=lambda j: (-fits[j].nparams, abs(k - j))):
        small, models = fits[j], (fits[j]._named.model, large._named.model)
        if models[0] is None or models[1] is None:
            return {"note": "Nesting cannot be checked for a function. Use its fit's test method."}
        if not np.array_equal(ends_of(models[0]), ends_of(models[1])):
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
    again = named.with_call(integration="laplace")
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
