"""Apply a function of the algebra to vectors, with no second definition of it.

Its NumPy form or its scalar form is traced if it is made of what vectors can do. Otherwise Numba
compiles the scalar form, and it is called for one lane after another.
"""

import functools
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from llvmlite import ir

from likelier.algebra import Expr, Function
from likelier.kernel.compiled.addresses import float_at, put
from likelier.kernel.compiled.build import callee, compiled
from likelier.kernel.compiled.elementary import UFUNCS
from likelier.kernel.compiled.lanes import FLOATS, INT64, LANES, Lanes, call, decide, variables
from likelier.kernel.identity import form_key, reachable

Result = Lanes | tuple[Lanes, ...]
_MOST_BRANCHINGS = 3

Lanes.ufuncs.update(UFUNCS)  # type: ignore[arg-type]
_callee_once = functools.cache(callee)


def vector_form(node: Expr) -> Callable[..., Any] | None:
    """The form of a node's function that can be traced, if there is one."""
    return _vector_form(node.function, tuple(a.value if a.is_constant else None for a in node.args))


@functools.lru_cache(maxsize=512)
def _vector_form(
    function: Function, constants: tuple[float | None, ...]
) -> Callable[..., Any] | None:
    scratch = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), [FLOATS]), "scratch")
    lanes = Lanes(ir.IRBuilder(scratch.append_basic_block()), scratch.args[0])
    for form in (function.array, function.scalar):
        if callable(form):
            # These are how a form refuses vectors.
            with suppress(TypeError, AttributeError):
                traced(form, [lanes if value is None else value for value in constants], lanes)
                return form
    return None


def traced(form: Callable[..., Any], args: Any, like: Lanes, path: tuple[bool, ...] = ()) -> Result:
    """Take the branches in `path`, then both sides of any further one."""
    tests: list[Lanes] = []

    def answer(test: Lanes) -> bool:
        if len(tests) == _MOST_BRANCHINGS:
            raise TypeError("Too many branches to take them all.")
        tests.append(test)
        return len(tests) > len(path) or path[len(tests) - 1]

    token = decide.set(answer)
    try:
        found = form(*args)
    finally:
        decide.reset(token)
    result = tuple(map(like.like, found)) if isinstance(found, tuple) else like.like(found)
    for depth in reversed(range(len(path), len(tests))):
        other = traced(form, args, like, (*path, *[True] * (depth - len(path)), False))
        if isinstance(result, tuple) and isinstance(other, tuple):
            result = tuple(map(tests[depth].pick, result, other))
        else:
            result = tests[depth].pick(result, other)
    return result


@functools.cache
def lane_loop(function: Function, arity: int) -> Any:
    """A C function of the address of some vectors: the lanes needed, the arguments, the results."""
    form, names = function.infix or function.scalar, [f"x{k}" for k in range(arity)]
    assert form is not None
    body = form.format(*names) if isinstance(form, str) else f"form({', '.join(names)})"
    args = [f"float_at(room, {LANES * (1 + k)} + lane)" for k in range(arity)]
    results = [f"found[{k}]" for k in range(function.width)] or ["found"]
    key = form_key(form, arity, function.width)
    lines = [
        f"def one_{key}({', '.join(names)}): return {body}",
        "def each(room):",
        f"    for lane in range({LANES}):",
        "        if float_at(room, lane):",
        f"            found = one_{key}({', '.join(args)})",
        *(
            f"            put(room, {LANES * k} + lane, {r})"
            for k, r in enumerate(results, 1 + arity)
        ),
    ]
    namespace: dict[str, Any] = {"__name__": __name__, "math": math, "np": np, "form": form}
    namespace |= {"float_at": float_at, "put": put}
    exec("\n".join(lines), namespace)
    for each in (namespace[f"one_{key}"], *reachable(form)):
        _callee_once(each)
    return compiled(key, namespace["each"], functools.partial(numba.cfunc, "void(int64)"))


def lane_by_lane(loop: Any, width: int, args: Sequence[Lanes | float], needed: Lanes) -> Result:
    """Call the `lane_loop` at an address. The lanes that are not `needed` are NaN."""
    builder, values = needed.builder, [needed, *args, *[math.nan] * (width or 1)]
    room = variables(builder, len(values))
    for value, place in zip(values, room, strict=True):
        builder.store(needed.like(value).floats, place)
    call(builder, loop, [builder.ptrtoint(room[0], INT64)])
    results = tuple(needed.like(builder.load(place)) for place in room[1 + len(args) :])
    return results if width else results[0]
