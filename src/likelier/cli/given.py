"""What the options of a command line hold, as arguments for the library."""

from argparse import Namespace
from collections.abc import Sequence
from typing import Any, TypeVar

import likelier as lk
from likelier.data import Table, load_all
from likelier.errors import ModelError, listing
from likelier.inference.bootstrap import SIMULATIONS, Simulation

_Value = TypeVar("_Value")

_PREDICTED = ("predict", "quantile", "survival", "hazard")
_NEEDS = {
    "complete": ("by",),
    "what": ("predict", "means", "contrasts"),
    "at": ("means", "contrasts"),
    "adjust": ("contrasts",),
    **dict.fromkeys(("interval", "predict_effects"), _PREDICTED),
    **dict.fromkeys(("picture", "of", "scale", "against", "residuals", "pulls", "band"), ("plot",)),
    "test_method": ("test", "terms", "pvalues"),
    "alternative": ("test",),
}
_SWITCHES = ("pulls", "band")
"""These can be switched off as well as on."""


def is_given(options: Namespace, name: str) -> bool:
    value = getattr(options, name, None)
    return (value is not False or name in _SWITCHES) and value not in (
        None,
        [],
        "auto",
        "two-sided",
    )


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def check_companions(options: Namespace) -> None:
    for name, needed in _NEEDS.items():
        if is_given(options, name) and not any(is_given(options, each) for each in needed):
            others = listing([flag(each) for each in needed], last="or")
            raise ModelError(f"{flag(name)} has no effect without {others}.")


def predicts(options: Namespace) -> bool:
    return any(is_given(options, name) for name in _PREDICTED)


def by_name(pairs: Sequence[tuple[str, _Value]], option: str) -> dict[str, _Value]:
    found: dict[str, _Value] = {}
    for name, value in pairs:
        if found.setdefault(name, value) != value:
            raise ModelError(f"{option} is given twice for {name}.")
    return found


def limits_of(options: Namespace) -> dict[str, Any]:
    fixed, bounds = by_name(options.fix, "--fix"), by_name(options.bound, "--bound")
    return {"weights": options.weights, "fixed": fixed, "bounds": bounds}


def simulation_of(options: Namespace) -> dict[str, Any]:
    given = {} if options.simulations is None else {"simulations": options.simulations}
    Simulation.of(given.get("simulations", SIMULATIONS), options.seed)
    return {**given, "seed": options.seed}


def read_data(options: Namespace) -> tuple[Table, dict[str, Any]]:
    """The data, and the arguments that bind a model to it."""
    setting = limits_of(options) | {"integration": options.integration, "reml": options.reml}
    if hasattr(options, "start"):
        setting["start"] = by_name(options.start, "--start")
    table, where = lk.load(options.data, options.sheet), dict[str, list[str]]()
    table = load_all([table, *options.more]) if options.more else table
    for name, value in options.where:
        where.setdefault(table.require(name), []).append(value)
    return table, {**setting, "where": where}


def chosen(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, [])}
