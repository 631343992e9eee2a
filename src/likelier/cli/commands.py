"""One function for each command."""

import math
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

import likelier as lk
from likelier.api.likelihood import check_grid_size
from likelier.api.power_curve import MAX_CURVE_VALUES
from likelier.api.prediction import Wanted
from likelier.api.preflight import preflight
from likelier.api.publishing import as_result
from likelier.api.sharing import blaming, share
from likelier.api.views.catalogue import Families
from likelier.cli.arguments import Steps
from likelier.cli.output import Output
from likelier.data import Table
from likelier.errors import DataError, FitError, ModelError
from likelier.inference.bootstrap import SIMULATIONS, Simulation

_Value = TypeVar("_Value")

_NEEDS = {
    "complete": "by",
    **dict.fromkeys(("what", "quantile", "survival", "interval", "predict_effects"), "predict"),
    **dict.fromkeys(("picture", "of", "scale", "against"), "plot"),
    **dict.fromkeys(("test_method", "alternative"), "test"),
}
_NOT_FOR_GROUPS = (
    *("optimizer", "test_method", "robust", "cluster", "predict", "effects"),
    *("picture", "scale", "against", "response"),
)


def _given(options: Namespace, name: str) -> bool:
    value = getattr(options, name, None)
    return value is not False and value not in (None, [], "auto", "two-sided")


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _check_companions(options: Namespace) -> None:
    for name, needed in _NEEDS.items():
        if _given(options, name) and not _given(options, needed):
            raise ModelError(f"{_flag(name)} has no effect without {_flag(needed)}.")


def _by_name(pairs: Sequence[tuple[str, _Value]], flag: str) -> dict[str, _Value]:
    found: dict[str, _Value] = {}
    for name, value in pairs:
        if found.setdefault(name, value) != value:
            raise ModelError(f"{flag} is given twice for {name}.")
    return found


def _limits(options: Namespace) -> dict[str, Any]:
    fixed, bounds = _by_name(options.fix, "--fix"), _by_name(options.bound, "--bound")
    return {"weights": options.weights, "fixed": fixed, "bounds": bounds}


def _simulation(options: Namespace) -> dict[str, Any]:
    given = {} if options.simulations is None else {"simulations": options.simulations}
    Simulation.of(given.get("simulations", SIMULATIONS), options.seed)
    return {**given, "seed": options.seed}


def _read(options: Namespace) -> tuple[Table, dict[str, Any]]:
    """The data, and the arguments that bind a model to it."""
    setting = _limits(options) | {"integration": options.integration, "reml": options.reml}
    if hasattr(options, "start"):
        setting["start"] = _by_name(options.start, "--start")
    table, where = lk.load(options.data, options.sheet), dict[str, list[str]]()
    for name, value in options.where:
        where.setdefault(table.require(name), []).append(value)
    return table, {**setting, "where": where}


def _chosen(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, [])}


def fit(options: Namespace) -> None:
    _check_companions(options)
    output = Output(options, options.data, options.predict)
    shared = {"level": options.level, "method": options.method, **_simulation(options)}
    if options.by:
        return _fit_groups(options, output, shared)
    if options.effects and options.predict and options.format == "csv":
        raise ModelError("CSV holds one table. Give --effects or --predict, or use --format json.")
    picture = _chosen(
        kind=options.picture,
        of=options.of,
        scale=options.scale,
        against=options.against,
        response=options.response,
    )
    table, setting = _read(options)
    new_rows = None if options.predict is None else lk.load(options.predict)
    wanted = Wanted(
        what=options.what,
        quantile=options.quantile,
        survival=options.survival,
        interval=None if options.interval == "none" else options.interval or "confidence",
        level=options.level,
        method=options.method,
        response=options.response,
        effects=options.predict_effects,
    )
    preflight(
        options.model,
        table,
        setting,
        options.derive,
        options.test,
        options.alternative,
        options.cluster,
        picture if options.plot else None,
        None if new_rows is None else (new_rows, wanted),
        options.robust,
        effects=options.effects,
    )
    found = lk.fit(options.model, table, optimizer=options.optimizer, **setting)
    # A robust summary makes its predictions again, so a profile band would be wasted.
    quick = {"method": "wald"} if options.robust or options.cluster is not None else {}
    asked: dict[str, Any] = vars(wanted) | shared | quick
    predictions = None if new_rows is None else found.predict(new_rows, **asked)
    summary = found.summary(
        derive=options.derive,
        tests=options.test,
        alternative=options.alternative,
        alpha=options.alpha,
        test_method=options.test_method,
        robust=options.robust,
        cluster=options.cluster,
        predictions=predictions,
        effects=options.effects,
        **shared,
    )
    return output.send(summary, **picture)


def _fit_groups(options: Namespace, output: Output, shared: dict[str, Any]) -> None:
    for name in _NOT_FOR_GROUPS:
        if _given(options, name):
            raise ModelError(f"{_flag(name)} cannot be used with --by. Choose rows with --where.")
    if options.test[1:]:
        raise ModelError("With --by, give one --test. It may hold several equations.")
    table, setting = _read(options)
    by = [n for text in options.by for n in ([text] if table.find(text) else text.split(","))]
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
    output.send(as_result(found), **_chosen(of=options.of))


def compare(options: Namespace) -> None:
    _check_companions(options)
    if len(options.models) < 2:
        raise ModelError("compare needs two or more models, each in its own quotes.")
    if options.name and not len(set(options.name)) == len(options.name) == len(options.models):
        raise ModelError("Give a different --name for each model, or none.")
    output, simulation = Output(options, options.data), _simulation(options)
    table, setting = _read(options)
    settings = list(zip(options.models, share(options.models, table, setting), strict=True))
    for model, own in settings:
        with blaming(model):
            preflight(model, table, own, always=True)
    fits = []
    for model, own in settings:
        with blaming(model):
            fits.append(lk.fit(model, table, optimizer=options.optimizer, **own))
    ranking = {"criterion": options.criterion, "sort": options.sort, "method": options.method}
    found = lk.compare(fits, names=options.name or None, **ranking, **simulation)
    output.send(as_result(found), **_chosen(kind=options.picture))


def grid(options: Namespace) -> None:
    _check_companions(options)
    axes = _by_name(options.axis, "--axis")
    if not axes:
        raise ModelError("A grid needs at least one --axis, as in --axis p=0:1:0.01.")
    check_grid_size(math.prod(a.count if isinstance(a, Steps) else len(a) for a in axes.values()))
    output = Output(options, options.data)
    table, setting = _read(options)
    found = lk.Likelihood(options.model, table, **setting).grid(
        {name: axis.values() if isinstance(axis, Steps) else axis for name, axis in axes.items()}
    )
    output.send(replace(found, level=options.level), **_chosen(of=options.of, scale=options.scale))


def power(options: Namespace) -> None:
    if options.design and options.column:
        raise ModelError("Give the design as a file or with --column, not both.")
    if options.axis and not options.plot:
        raise ModelError("--axis has no effect without --plot.")
    picture = {} if options.axis is None else {"truth": _true_values(*options.axis)}
    output = Output(options, options.design)
    columns = _by_name(options.column, "--column")
    design = lk.load(options.design, options.sheet) if options.design else columns
    study = options.model, design, _by_name(options.truth, "--truth"), options.test
    shared = {"alpha": options.alpha, "alternative": options.alternative, "method": options.method}
    shared |= _limits(options) | _simulation(options)
    shared["follow_up"] = _number_or_name(options.follow_up)
    if options.n is None:
        output.send(lk.sample_size(*study, options.power, **shared), **picture)
    else:
        output.send(lk.power(*study, options.n, **shared), **picture)


def _true_values(name: str, axis: Steps | list[float]) -> dict[str, list[float]]:
    if isinstance(axis, Steps) and axis.count > MAX_CURVE_VALUES:
        raise ModelError(f"--axis can have at most {MAX_CURVE_VALUES:,} values.")
    return {name: axis.values() if isinstance(axis, Steps) else axis}


def _number_or_name(text: str | None) -> float | str | None:
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def families(options: Namespace) -> None:
    Output(options).send(Families())
