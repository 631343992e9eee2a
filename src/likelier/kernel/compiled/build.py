"""Get machine code: from this process, from the disk, or from Numba."""

import functools
import pickle
from collections.abc import Callable
from typing import Any

import numba
from numba.core import serialize
from numba.core.compiler import CompileResult
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.core.runtime.nrt import rtsys

from likelier.kernel import store
from likelier.kernel.compiled import driver, rowloop
from likelier.kernel.identity import Variant, digest, driver_key


def _processor() -> str:
    context: Any = cpu_target.target_context
    return repr(context.codegen().magic_tuple())


def _compiled(key: str, function: Callable[..., Any], signature: Any, **options: Any) -> Any:
    """Numba's own cache trusts whatever directory and bytes it finds, so `store` replaces it."""
    context: Any = cpu_target.target_context
    with global_compiler_lock:
        name = f"{key}-{digest(_processor())}"
        if (saved := store.read(name)) is not None:
            rtsys.initialize(context)
            return CompileResult._rebuild(context, *pickle.loads(saved))  # type: ignore[no-untyped-call]
        # Code from several processes meets in the cache, where equal names must mean equal code.
        function.__qualname__ = f"{function.__name__}_{key}"
        result = numba.njit(signature, **options)(function).overloads[signature.args]
        if not result.library.has_dynamic_globals:
            store.write(name, serialize.dumps(result._reduce()))  # type: ignore[no-untyped-call]
        return result


@functools.cache
def compiled_driver() -> Any:
    options = {"nogil": True, "no_cfunc_wrapper": True, **driver.OPTIONS}
    return _compiled(driver_key(), driver.drive, driver.SIGNATURE, **options)


_row_loops: dict[str, Any] = {}


def row_loop_address(variant: Variant) -> int:
    if variant.key not in _row_loops:
        loop = rowloop.row_loop(variant.plan, variant.absorbing, variant.weighted)
        _row_loops.setdefault(variant.key, _compiled(variant.key, loop, rowloop.SIGNATURE))
    result = _row_loops[variant.key]
    return int(result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name))
