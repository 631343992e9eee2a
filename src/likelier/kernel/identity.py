"""Name compiled code by everything that went into it, without importing Numba."""

import functools
import hashlib
import inspect
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from likelier.algebra import generate
from likelier.kernel.plan import Plan, is_truth, operations
from likelier.model.rows import Dense, Rows
from likelier.records import dataclass

_PACKAGE = Path(__file__).parent.parent
_IMPORTED = time.time()


def digest(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode()).hexdigest()[:32]


def reachable(function: Callable[..., Any] | str) -> list[Callable[..., Any]]:
    """A Python function, and those that it calls by name, directly or not."""
    found = [function] if inspect.isfunction(function) else []
    for caller in found:
        names = caller.__code__.co_names
        known = [caller.__globals__.get(name) for name in names]
        known += [vars(m).get(name) for m in known if _is_ours(m) for name in names]
        found += [f for f in dict.fromkeys(filter(inspect.isfunction, known)) if f not in found]
    return list(found)


def _is_ours(module: Any) -> bool:
    return inspect.ismodule(module) and module.__name__.startswith(f"{_PACKAGE.name}.")


@functools.cache
def driver_key() -> str:
    """A digest of the processor, the versions, and all source that compiled code can come from."""
    from llvmlite.binding import get_host_cpu_name

    folders = [_PACKAGE / name for name in ("algebra", "special", "kernel")]
    files = sorted(file for folder in folders for file in folder.rglob("*.py"))
    versions = map(_version, ("likelier", "numba", "llvmlite", "numpy"))
    # After an upgrade under a running process, the files no longer say what it would compile.
    stale = [repr(_IMPORTED) for file in files if file.stat().st_mtime > _IMPORTED]
    sources = (file.read_text("utf-8") for file in files)
    return digest(get_host_cpu_name(), sys.version, *versions, *stale, *sources)


def _version(package: str) -> str:
    from importlib import metadata

    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return ""


def _twin_source(twin: Callable[..., Any]) -> str:
    """Its modules, since constants and helpers count too."""
    files = dict.fromkeys(function.__code__.co_filename for function in reachable(twin))
    return digest(twin.__qualname__, *(Path(file).read_text("utf-8") for file in files))


def form_key(form: Callable[..., Any] | str, arity: int, width: int) -> str:
    """The name of one function's compiled scalar form."""
    source = form if isinstance(form, str) else _twin_source(form)
    return digest(driver_key(), source, repr((arity, width)))


@dataclass(frozen=True)
class Variant:
    """What one compiled row loop computes."""

    plan: Plan
    absorbing: bool
    weighted: bool

    @functools.cached_property
    def compilable(self) -> bool:
        """Whether each function has a scalar form, and its source can be told from any other."""
        functions = [node.function for node in operations(self.plan.outputs) if node.function]
        forms = [function.infix or function.scalar for function in functions]
        return all(isinstance(form, str) or _is_plain(form) for form in forms)

    @functools.cached_property
    def key(self) -> str:
        plan = self.plan
        source = generate(plan.outputs, plan.inputs, scalar=True)
        twins = map(_twin_source, source.callables.values())
        layout = (len(plan.per_problem), [*map(is_truth, plan.per_row)], len(plan.predictors))
        options = repr((layout, plan.summed, self.absorbing, self.weighted))
        return digest(driver_key(), options, *source.lines, *source.results, *twins)

    def cost_per_row(self, rows: Rows) -> float:
        """Roughly how many array operations a row takes, with its designs."""
        terms = {
            name: sum(len(p.index) if isinstance(p, Dense) else 8 for p in rows.designs[name])
            for name in self.plan.predictors
        }
        sizes = [[terms[name] for name in by if name in terms] for by in self.plan.by]
        products = sum(size[0] * size[1] / 8 for size in sizes if len(size) == 2)
        return self.plan.cost + sum(terms.values()) + sum(map(sum, sizes)) + products


def _is_plain(twin: Any) -> bool:
    """A function at the top level of a file. A closure's source does not say what it does."""
    return inspect.isfunction(twin) and all(
        "<" not in function.__qualname__ and Path(function.__code__.co_filename).is_file()
        for function in reachable(twin)
    )
