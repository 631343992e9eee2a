"""Check the options that users give, each kind in one way."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from likelier.errors import ModelError, choices, listing


def choice(value: Any, options: Sequence[str], what: str) -> str:
    if (found := str(value).lower()) not in options:
        raise ModelError(f"There is no {what} {value!r}.{choices(found, options)}")
    return found


def texts(given: Any) -> tuple[str, ...]:
    """One text or several, each once."""
    several = np.iterable(given) and not isinstance(given, str)
    return tuple(dict.fromkeys(map(str, given))) if several else (str(given),)


def switch(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ModelError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def keywords(method: Callable[..., Any]) -> list[str]:
    named = inspect.signature(method).parameters.values()
    kinds = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY
    return [each.name for each in named if each.kind in kinds and each.name != "self"]


def check_options(given: Iterable[str], valid: Sequence[str], what: str) -> None:
    for name in given:
        if name not in valid:
            known = f"Its options are {listing(valid, 30)}." if valid else "It takes none."
            hint = " To write a file, use likelier.plot(result, path=...)." * (name == "path")
            raise ModelError(f"{what} has no option {name!r}. {known}{hint}")
