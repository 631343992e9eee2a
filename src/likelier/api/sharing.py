"""Share options for parameters among several models, each taking those that it has."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from likelier.api.naming import NamedModel
from likelier.api.wording import on_one_line
from likelier.data import Table, select
from likelier.errors import LikelierError, ModelError, suggest
from likelier.model.call import ModelCall
from likelier.model.options import Options
from likelier.model.specification import Linear

_BY_NAME = ("start", "bounds", "fixed")


@contextmanager
def blaming(model: str) -> Iterator[None]:
    """Say which of several models an error is about."""
    try:
        yield
    except LikelierError as error:
        error.args = (f"For {on_one_line(model)}: {error}",)
        raise


def share(models: Sequence[str], table: Table, setting: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The options of `fit` for each model. A name that no model has is an error."""
    chosen, names = select(table, setting["where"]), []
    for model in models:
        with blaming(model):
            names.append(_names(model, chosen, setting))
    known = dict.fromkeys(name for own in names for name in own)
    for name in _options(setting).names:
        if name not in known:
            raise ModelError(f"None of the models has a parameter {name!r}.{suggest(name, known)}")
    return [_only(own, setting) for own in names]


def _options(setting: Mapping[str, Any]) -> Options:
    return Options.read(**{option: setting[option] for option in _BY_NAME})


def _only(names: Sequence[str], setting: Mapping[str, Any]) -> dict[str, Any]:
    own = {o: {n: v for n, v in setting[o].items() if n.strip("`") in names} for o in _BY_NAME}
    return {**setting, **own}


def _names(model: str, table: Table, setting: Mapping[str, Any]) -> list[str]:
    """Names in the text come first: a model may not bind to its rows until those are fixed."""
    found = ModelCall(model, _options(setting), setting["weights"]).specify(table)
    written = [
        *found.fixed,
        *(u.name for u in found.unknowns.values() if not isinstance(u, Linear)),
    ]
    call = ModelCall(model, _options(_only(written, setting)), setting["weights"])
    return [*written, *NamedModel(call, table, setting["where"]).likelihood.parameters.names]
