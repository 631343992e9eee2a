"""Arrays and functions that are known by their addresses. Only compiled code can call these."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from likelier.kernel.compiled.lanes import INT64, call, element

_INT, _FLOAT = types.int64, types.float64


@intrinsic
def float_at(typing: Any, address: Any, index: Any) -> Any:
    def write(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> Any:
        return builder.load(element(builder, *args))

    return _FLOAT(_INT, _INT), write


@intrinsic
def integer_at(typing: Any, address: Any, index: Any) -> Any:
    def write(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> Any:
        return builder.load(element(builder, args[0], args[1], INT64))

    return _INT(_INT, _INT), write


@intrinsic
def put(typing: Any, address: Any, index: Any, value: Any) -> Any:
    def write(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        builder.store(args[2], element(builder, *args[:2]))

    return types.void(_INT, _INT, _FLOAT), write


@intrinsic
def add(typing: Any, address: Any, index: Any, value: Any) -> Any:
    def write(context: Any, builder: ir.IRBuilder, signature: Any, args: Any) -> None:
        place = element(builder, *args[:2])
        builder.store(builder.fadd(builder.load(place), args[2]), place)

    return types.void(_INT, _INT, _FLOAT), write


@intrinsic
def call_at(typing: Any, address: Any, args: Any) -> Any:
    """Call a C function with a tuple of integers."""

    def write(context: Any, builder: ir.IRBuilder, signature: Any, values: Any) -> None:
        call(builder, values[0], [builder.extract_value(values[1], k) for k in range(len(args))])

    return types.void(_INT, types.UniTuple(_INT, len(args))), write
