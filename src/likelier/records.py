"""`dataclass` for internal classes, at a third of the cost to declare.

The standard decorator writes and compiles up to six methods for each class, which for all of ours
takes longer than importing NumPy. This one has it write only `__init__`, and shares the rest.
A write to a `frozen` field is then refused by mypy, and not at run time. So a class that users
see keeps the standard decorator.
"""

import dataclasses
from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dataclasses import dataclass
else:

    def dataclass(cls=None, /, *, frozen=False, eq=True, slots=False):
        def declare(cls):
            return _declared(cls, frozen, eq, slots)

        return declare if cls is None else declare(cls)


__all__ = ["dataclass"]


def _declared(cls: Any, frozen: bool, eq: bool, slots: bool) -> Any:
    # For a class with no docstring, the standard decorator would work out a signature.
    cls.__doc__ = cls.__doc__ or cls.__name__
    cls = dataclasses.dataclass(cls, repr=False, eq=False, slots=slots)
    methods: dict[str, Callable[..., Any] | None] = {"__repr__": _repr}
    if eq:
        key = attrgetter("__class__", *(f.name for f in dataclasses.fields(cls) if f.compare))

        def equal(self: Any, other: Any) -> Any:
            return key(self) == key(other) if type(other) is type(self) else NotImplemented

        methods |= {"__eq__": equal, "__hash__": (lambda self: hash(key(self))) if frozen else None}
    for name in methods.keys() - vars(cls).keys():
        setattr(cls, name, methods[name])
    return cls


def _repr(self: Any) -> str:
    shown = (f"{f.name}={getattr(self, f.name)!r}" for f in dataclasses.fields(self) if f.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
