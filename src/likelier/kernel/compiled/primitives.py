"""What the driver does with arrays that it knows by address. Only Numba can call these."""

import itertools
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir  # type: ignore[import-untyped]
from numba import types
from numba.extending import intrinsic

from likelier.kernel.compiled.lanes import INT64, Lanes, Sum, element, spread, steps

BLOCK = 4 if binding.get_host_cpu_features().get("avx512f") else 2
"""The side of a square of sums that fits in the registers. It does not affect their values."""


def _primitive(result: Any, *kinds: Any) -> Callable[[Callable[..., Any]], Any]:
    """Make a function that writes instructions callable with one tuple of its arguments."""

    def make(write: Callable[..., Any]) -> Any:
        def unpack(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return write(builder, *(builder.extract_value(args[0], k) for k in range(len(kinds))))

        def typed(typing: Any, arguments: Any) -> Any:
            return result(types.Tuple(kinds)), unpack  # type: ignore[no-untyped-call]

        typed.__name__ = write.__name__
        return intrinsic(typed)

    return make


_INT, _FLOAT = types.int64, types.float64


@_primitive(_FLOAT, _INT, _INT)
def float_at(builder: Any, address: Any, index: Any) -> Any:
    return builder.load(element(builder, address, index))


@_primitive(_INT, _INT, _INT)
def integer_at(builder: Any, address: Any, index: Any) -> Any:
    return builder.load(element(builder, address, index, INT64))


@_primitive(types.void, *[_INT] * 7)
def call_row_loop(builder: Any, address: Any, *args: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [INT64] * len(args))
    builder.call(builder.inttoptr(address, kind.as_pointer()), args)


@_primitive(types.void, _INT, _FLOAT, _INT, _INT)
def add_multiple(builder: Any, strip: Any, factor: Any, values: Any, count: Any) -> None:
    factors = Lanes(builder, spread(builder, factor))
    with steps(builder, count) as step:
        # The hardware does not follow many short runs at once, so ask for the next strip.
        step.prefetch(builder.add(values, builder.mul(count, INT64(8))))
        step.store(strip, factors.times_plus(step.load(values), step.load(strip)))


@_primitive(_FLOAT, _INT, _INT, _INT)
def dot(builder: Any, left: Any, right: Any, count: Any) -> Any:
    total = Sum(builder)
    with steps(builder, count) as step:
        total.lanes = step.load(left).times_plus(step.load(right), total.lanes)
    return total.lanes.sum()


@_primitive(types.void, *[_INT] * 6)
def cross_products(
    builder: Any, lefts: Any, rights: Any, first: Any, count: Any, weights: Any, square: Any
) -> None:
    """Fill a square with the weighted products of two lists of `BLOCK` arrays, from row `first`."""

    def starts(addresses: Any) -> list[Any]:
        found = (builder.load(element(builder, addresses, k, INT64)) for k in range(BLOCK))
        return [builder.add(address, builder.mul(first, INT64(8))) for address in found]

    lefts, rights = starts(lefts), starts(rights)
    totals = [Sum(builder) for _ in range(BLOCK * BLOCK)]
    with steps(builder, count) as step:
        weight = step.load(weights)
        pairs = itertools.product([step.load(a) * weight for a in lefts], map(step.load, rights))
        for total, (a, b) in zip(totals, pairs, strict=True):
            total.lanes = a.times_plus(b, total.lanes)
    for k, total in enumerate(totals):
        builder.store(total.lanes.sum(), element(builder, square, k))
