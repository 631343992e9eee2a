"""Apply a function of the algebra to vectors, with no second definition of it.

Its NumPy form or its scalar twin is traced if it is made of what vectors can do. Otherwise Numba
compiles the twin, and it is called for one lane after another.
"""

import functools
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils, compiler
from numba.core.registry import cpu_target
from numba.extending import register_jitable

from likelier.algebra import Function
from likelier.kernel.compiled.elementary import UFUNCS
from likelier.kernel.compiled.lanes import FLOATS, INT64, LANES, Lanes
from likelier.kernel.identity import digest, reachable

Result = Lanes | tuple[Lanes, ...]
_MOST_BRANCHINGS = 3

Lanes.ufuncs.update(UFUNCS)  # type: ignore[arg-type]


def apply(context: Any, function: Function, args: Sequence[Lanes | float], needed: Lanes) -> Result:
    """The function's value, at least in the lanes where it is `needed`."""
    for form in (function.array, function.scalar):
        if callable(form):
            # These are how a form refuses vectors. LLVM drops what the attempt left behind.
            with suppress(TypeError, AttributeError):
                return _traced(form, args, needed, ())
    return _lane_by_lane(context, function, [needed.like(arg) for arg in args], needed)


def _traced(form: Callable[..., Any], args: Any, like: Lanes, path: tuple[bool, ...]) -> Result:
    """Take the branches in `path`, then both sides of any further one."""
    tests: list[Lanes] = []

    def decide(test: Lanes) -> bool:
        if len(tests) == _MOST_BRANCHINGS:
            raise TypeError("Too many branches to take them all.")
        tests.append(test)
        return len(tests) > len(path) or path[len(tests) - 1]

    Lanes.decide = decide
    try:
        found = form(*args)
    finally:
        Lanes.decide = None
    result = tuple(map(like.like, found)) if isinstance(found, tuple) else like.like(found)
    for depth in reversed(range(len(path), len(tests))):
        other = _traced(form, args, like, (*path, *[True] * (depth - len(path)), False))
        if isinstance(result, tuple) and isinstance(other, tuple):
            result = tuple(map(tests[depth].pick, result, other))
        else:
            result = tests[depth].pick(result, other)
    return result


@functools.cache
def _register(function: Callable[..., Any]) -> None:
    register_jitable(error_model="numpy")(function)


@functools.cache
def _twin(form: Callable[..., Any] | str, arity: int, width: int) -> Any:
    names = [f"x{k}" for k in range(arity)]
    if isinstance(form, str):
        body, label = form.format(*names), form
    else:
        body, label = f"twin({', '.join(names)})", f"{form.__module__}.{form.__qualname__}"
        for function in reachable(form):
            _register(function)
    # Code from several processes meets in the cache, where equal names must mean equal code.
    name = f"twin_{digest(label)}"
    namespace = {"__name__": __name__, "math": math, "np": np, "twin": form}
    exec(f"def {name}({', '.join(names)}): return {body}", namespace)
    result = types.UniTuple(types.float64, width) if width else types.float64  # type: ignore[no-untyped-call]
    context = cpu_target.target_context
    flags: Any = compiler.Flags()  # type: ignore[no-untyped-call]
    flags.nrt, flags.error_model = True, "numpy"
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    return compiler.compile_extra(  # type: ignore[no-untyped-call]
        context.typing_context,
        context,
        namespace[name],
        (types.float64,) * arity,
        result,
        flags,
        {},
    )


def _lane_by_lane(context: Any, function: Function, args: list[Lanes], needed: Lanes) -> Result:
    builder = needed.builder
    twin = _twin(function.scalar, len(args), function.width)
    context.add_linking_libs([twin.library])
    blank = ir.Constant(FLOATS, None)
    slots = [cgutils.alloca_once_value(builder, blank) for _ in range(function.width or 1)]  # type: ignore[no-untyped-call]
    vectors, mask = [arg.floats for arg in args], needed.mask
    with (
        cgutils.for_range(builder, INT64(LANES)) as loop,
        builder.if_then(builder.extract_element(mask, loop.index)),
    ):
        scalars = [builder.extract_element(vector, loop.index) for vector in vectors]
        found = context.call_internal(builder, twin.fndesc, twin.signature, scalars)
        for k, slot in enumerate(slots):
            value = builder.extract_value(found, k) if function.width else found
            builder.store(builder.insert_element(builder.load(slot), value, loop.index), slot)
    results = tuple(needed.like(builder.load(slot)) for slot in slots)
    return results if function.width else results[0]
