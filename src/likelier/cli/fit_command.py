"""The command `fit`, of one model or of one for each group."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

import numpy as np

import likelier as lk
from likelier.api import prediction_options, publishing
from likelier.api.fitting import fit as fit_model
from likelier.api.preflight import Asked, bound
from likelier.cli.given import (
    by_name,
    check_companions,
    chosen,
    flag,
    is_given,
    predicts,
    read_data,
    simulation_of,
)
from likelier.cli.output import Output
from likelier.data import Table
from likelier.errors import DataError, FitError, ModelError, listing

_TABLES = ("terms", "means", "contrasts", "goodness", "correlation", "effects")
_NOT_FOR_GROUPS = (
    *("optimizer", "test_method", "robust", "cluster", "side", "pvalues", *_TABLES),
    *("predict", "quantile", "survival", "hazard"),
    *("picture", "scale", "against", "response", "residuals", "pulls", "band"),
)


def fit(options: Namespace) -> None:
    check_companions(options)
    output = Output(options, options.data, options.predict, *options.more)
    shared = {"level": options.level, "method": options.method, **simulation_of(options)}
    if options.by:
        return _fit_groups(options, output, shared)
    _check_tables(options)
    drawn = ("of", "scale", "against", "response", "residuals", "pulls", "band")
    picture = chosen(kind=options.picture, **{name: getattr(options, name) for name in drawn})
    table, setting = read_data(options)
    new_rows = None if options.predict is None else lk.load(options.predict)
    wanted = _wanted(options) if predicts(options) else None
    means, contrasts = (
        [_margin(o, options, table) for o in own] for own in (options.means, options.contrasts)
    )
    asked = Asked(
        derive=options.derive,
        tests=options.test,
        alternative=options.alternative,
        picture=picture if options.plot else None,
        prediction=None if wanted is None else (new_rows, wanted),
        robust=options.robust or options.cluster is not None,
        effects=options.effects,
        terms=options.terms,
        means=means,
        contrasts=contrasts,
    )
    if options.cluster is not None:
        table.require(options.cluster)
    if asked != Asked(alternative=options.alternative, robust=asked.robust):
        asked.check(bound(options.model, table, setting))
    found = fit_model(options.model, table, optimizer=options.optimizer, **setting)
    # A robust summary makes its tables again, so profiles would be wasted.
    own: dict[str, Any] = shared | ({"method": "wald"} if asked.robust else {})
    summary = found.summary(
        derive=options.derive,
        side=options.side or "both",
        pvalues=options.pvalues,
        tests=options.test,
        alternative=options.alternative,
        alpha=options.alpha,
        test_method=options.test_method,
        terms=options.terms,
        means=[found.means(**margin, **own) for margin in means],
        contrasts=[found.contrasts(**m, **own, **chosen(adjust=options.adjust)) for m in contrasts],
        goodness=options.goodness,
        correlation=options.correlation,
        robust=options.robust,
        cluster=options.cluster,
        predictions=None if wanted is None else found.predict(new_rows, **(vars(wanted) | own)),
        effects=options.effects,
        **shared,
    )
    return output.send(summary, **picture)


def _check_tables(options: Namespace) -> None:
    tables = [flag(name) for name in _TABLES for own in np.ravel(getattr(options, name)) if own]
    tables += ["--predict"] * predicts(options)
    if tables[1:] and options.format == "csv":
        flags = list(dict.fromkeys(tables))
        which = listing(flags, last="or") + " once" * (len(flags) < len(tables))
        raise ModelError(f"CSV holds one table. Give {which}, or use --format json.")
    if options.side not in (None, "both") and (options.means or options.contrasts):
        raise ModelError("Means and contrasts have two-sided intervals, so leave out --side.")


def _wanted(options: Namespace) -> prediction_options.Wanted:
    return prediction_options.Wanted(
        what=options.what,
        quantile=options.quantile,
        survival=options.survival,
        hazard=options.hazard,
        interval=None if options.interval == "none" else options.interval or "confidence",
        level=options.level,
        method=options.method,
        side=options.side or "both",
        response=options.response,
        effects=options.predict_effects,
    )


def _columns(text: str, table: Table) -> list[str]:
    """A column's own name may hold a comma."""
    return [text] if table.find(text) else [name.strip() for name in text.split(",")]


def _margin(text: str, options: Namespace, table: Table) -> dict[str, Any]:
    """The arguments of `means` for text such as "a | b"."""
    of, _, by = (text, "", "") if table.find(text) else text.partition("|")
    columns = {"of": _columns(of, table), "by": _columns(by, table) if by else []}
    return columns | {"what": options.what, "at": by_name(options.at, "--at")}


def _fit_groups(options: Namespace, output: Output, shared: dict[str, Any]) -> None:
    for name in _NOT_FOR_GROUPS:
        if is_given(options, name):
            raise ModelError(f"{flag(name)} cannot be used with --by. Choose rows with --where.")
    if options.test[1:]:
        raise ModelError("With --by, give one --test. It may hold several equations.")
    table, setting = read_data(options)
    by = [name for text in options.by for name in _columns(text, table)]
    found = lk.fit_groups(
        options.model,
        table,
        by,
        options.complete,
        derive=options.derive,
        test=next(iter(options.test), None),
        alternative=options.alternative,
        **shared,
        **setting,
    )
    if found["loglik"].isna().all():
        failed = found[found["status"].isin(["unbounded", "not_converged"])]
        why = f"No group could be fitted. {(failed if len(failed) else found)['note'].iloc[0]}"
        raise FitError(why, failed["status"].iloc[0]) if len(failed) else DataError(why)
    found.attrs["alpha"] = options.alpha
    output.send(publishing.as_result(found), **chosen(of=options.of))
