"""The commands other than `fit`."""

import math
from argparse import Namespace
from dataclasses import replace

import likelier as lk
from likelier import progress
from likelier.api.likelihood import check_grid_size
from likelier.api.power_curve import MAX_CURVE_VALUES
from likelier.api.preflight import bound
from likelier.api.publishing import as_result
from likelier.api.sharing import blaming, share
from likelier.api.views.catalogue import Families
from likelier.cli.arguments import Steps
from likelier.cli.given import (
    by_name,
    check_companions,
    chosen,
    limits_of,
    read_data,
    simulation_of,
)
from likelier.cli.output import Output
from likelier.errors import ModelError


def compare(options: Namespace) -> None:
    check_companions(options)
    if len(options.models) < 2:
        raise ModelError("compare needs two or more models, each in its own quotes.")
    if options.name and not len(set(options.name)) == len(options.name) == len(options.models):
        raise ModelError("Give a different --name for each model, or none.")
    output, simulation = Output(options, options.data, *options.more), simulation_of(options)
    table, setting = read_data(options)
    settings = list(zip(options.models, share(options.models, table, setting), strict=True))
    for model, own in settings:
        with blaming(model):
            bound(model, table, own)
    fits = []
    for k in progress.counted("models", len(settings)):
        model, own = settings[k]
        with blaming(model):
            fits.append(lk.fit(model, table, optimizer=options.optimizer, **own))
    ranking = {"criterion": options.criterion, "sort": options.sort, "method": options.method}
    found = lk.compare(fits, names=options.name or None, **ranking, **simulation)
    output.send(as_result(found), **chosen(kind=options.picture))


def grid(options: Namespace) -> None:
    check_companions(options)
    axes = by_name(options.axis, "--axis")
    if not axes:
        raise ModelError("A grid needs at least one --axis, as in --axis p=0:1:0.01.")
    check_grid_size(math.prod(a.count if isinstance(a, Steps) else len(a) for a in axes.values()))
    output = Output(options, options.data, *options.more)
    table, setting = read_data(options)
    found = lk.Likelihood(options.model, table, **setting).grid(
        {name: axis.values() if isinstance(axis, Steps) else axis for name, axis in axes.items()}
    )
    output.send(replace(found, level=options.level), **chosen(of=options.of, scale=options.scale))


def power(options: Namespace) -> None:
    if options.design and options.column:
        raise ModelError("Give the design as a file or with --column, not both.")
    if options.axis and not options.plot:
        raise ModelError("--axis has no effect without --plot.")
    picture = {} if options.axis is None else {"truth": _true_values(*options.axis)}
    output = Output(options, options.design)
    columns = by_name(options.column, "--column")
    design = lk.load(options.design, options.sheet) if options.design else columns
    study = options.model, design, by_name(options.truth, "--truth"), options.test
    shared = {"alpha": options.alpha, "alternative": options.alternative, "method": options.method}
    shared |= limits_of(options) | simulation_of(options)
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
