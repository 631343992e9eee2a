"""Modules that load on first use, since loading them all takes far longer than a small fit.

In a package that calls `defer_modules`, the form of an import says when the module loads:

    from likelier.api.profiles import Profile    # now
    from likelier.api import profiles            # when `profiles.Profile` is first read

`importlib.util.LazyLoader` is not used, because in some supported versions of Python a second
thread can see a module that it has half loaded.
"""

import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from typing import Any


class Deferred:
    """Stands for a module. The import system's own locks make its first use safe in threads."""

    __slots__ = ("_module", "_name")

    def __init__(self, name: str) -> None:
        object.__setattr__(self, "_name", name)
        object.__setattr__(self, "_module", None)

    def __getattribute__(self, name: str) -> Any:
        return getattr(_loaded(self), name)

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(_loaded(self), name, value)

    def __delattr__(self, name: str) -> None:
        delattr(_loaded(self), name)


def _loaded(deferred: Deferred) -> Any:
    if (module := object.__getattribute__(deferred, "_module")) is None:
        module = import_module(object.__getattribute__(deferred, "_name"))
        object.__setattr__(deferred, "_module", module)
    return module


def defer_modules(package: str, exports: Mapping[str, Sequence[str]] | None = None) -> None:
    """Have `from package import module` give a stand-in for a module that is not yet loaded.

    `exports` lists, by module, the names that the package offers as its own. Asking for one loads
    its module.
    """
    homes = {name: module for module, names in (exports or {}).items() for name in names}
    contents = vars(sys.modules[package])

    def find(name: str) -> Any:
        if name in homes:
            contents[name] = getattr(import_module(f"{package}.{homes[name]}"), name)
            return contents[name]
        if name.isidentifier() and not name.startswith("_") and find_spec(f"{package}.{name}"):
            return Deferred(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    contents["__getattr__"] = find
