"""Match a call's arguments to their names by R's rules."""

from collections.abc import Sequence

from likelier.errors import listing
from likelier.language import Call, Name, Node

_FLAGS = {"TRUE": True, "T": True, "True": True, "FALSE": False, "F": False, "False": False}


def matched(call: Call, names: Sequence[str], required: int = 0) -> dict[str, Node]:
    """A name may be cut short if only one fits. Arguments with none fill the places that are left.

    The first `required` names must be given.
    """
    given: dict[str, Node] = {}
    spelt_out = {key.name for key, _ in call.keywords}
    for key, value in call.keywords:
        longer = [name for name in names if name.startswith(key.name) and name not in spelt_out]
        fitting = [key.name] if key.name in names else longer
        if len(fitting) != 1:
            raise key.at.error(
                f"{call.name}() has no argument {key.name!r}. It takes {listing(names)}."
            )
        if fitting[0] in given:
            raise key.at.error(f"{fitting[0]} is given twice.")
        given[fitting[0]] = value
    left = [name for name in names if name not in given]
    if len(call.args) > len(left):
        raise call.args[-1].at.error(f"Too many arguments: {call.name}() takes {listing(names)}.")
    given.update(zip(left, call.args, strict=False))
    if missing := [name for name in names[:required] if name not in given]:
        raise call.at.error(f"{call.name}() needs {listing(missing)}.")
    return given


def as_flag(node: Node) -> bool | None:
    return _FLAGS.get(node.name) if isinstance(node, Name) else None


def flag(given: dict[str, Node], name: str, default: bool) -> bool:
    found = as_flag(given[name]) if name in given else default
    if found is None:
        raise given[name].at.error(f"{name} must be TRUE or FALSE.")
    return found
