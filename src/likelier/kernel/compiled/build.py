"""Compile a function with Numba, through its cache where there is a safe place for one."""

import functools
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType
from typing import Any

import numba
from numba.extending import overload

from likelier.kernel import cache


def compiled(key: str, function: Any, jit: Callable[..., Any]) -> Any:
    """Apply one of Numba's decorators. `key` must stand for all that the function calls."""

    def copy(file: str) -> FunctionType:
        found = FunctionType(function.__code__.replace(co_filename=file), function.__globals__)
        # Code from several processes meets in one, where equal names must mean equal code.
        found.__qualname__ = f"{function.__name__}_{key}"
        return found

    # A configuration file can send Numba to another directory, as the environment can.
    if not numba.config.CACHE_DIR and (source := cache.source_file(key)) is not None:
        # A full disk, or another process that clears the entry, only costs a second compile.
        with suppress(OSError):
            result = jit(cache=True)(copy(str(source)))
            cache.seal(source)
            return result
    return jit()(copy(function.__code__.co_filename))


def callee(function: Any, **options: Any) -> Any:
    """Let compiled code call a Python function. Division by zero then acts as in NumPy."""
    typed = functools.wraps(function)(lambda *types: function)
    overload(function, jit_options={"error_model": "numpy", **options})(typed)
    return function
