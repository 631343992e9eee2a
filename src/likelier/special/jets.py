"""Ways to give a function its derivatives by hand."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from likelier.algebra import Expr, Function, Operand, fn
from likelier.arrays import Floats

Form = Callable[..., Any]

_STEP = 1e-5


def with_slopes(value: Expr, *slopes: tuple[Expr, Operand]) -> Expr:
    """`value`, with its derivative declared as pairs of an argument and the slope in it."""
    return fn.same(value, sum((fn.tangent(slope, x) for x, slope in slopes), fn.ZERO))


def held(value: Expr) -> Expr:
    """`value`, treated as a constant: for a pivot or an offset that cancels in the end."""
    return fn.same(value, fn.ZERO)


def pairs(count: int) -> list[tuple[int, int]]:
    """The upper triangle of a Hessian, row by row."""
    return list(itertools.combinations_with_replacement(range(count), 2))


def jet(
    name: str,
    varying: int,
    array: Form,
    scalar: Form | None = None,
    alone: tuple[Form, Form | None] | None = None,
) -> Function:
    """A function whose forms return its value, gradient and Hessian triangle in one tuple.

    The derivatives are in the first `varying` arguments; any others count as constants. `alone`
    gives cheaper array and scalar forms of the value, and the tuple then leaves the value out.
    """
    orders: list[tuple[int, ...]] = [] if alone else [()]
    orders += [(i,) for i in range(varying)]
    orders += pairs(varying)
    bundle = Function(name, array, scalar=scalar, width=len(orders))

    def partials(order: tuple[int, ...]) -> Callable[..., Sequence[Operand]]:
        def slopes(*args: Expr) -> Sequence[Operand]:
            if len(order) == 2:
                known = [_difference(members[order], i)(*args) for i in range(varying)]
            else:
                known = [members[tuple(sorted((*order, i)))](*args) for i in range(varying)]
            return [*known, *[0] * (len(args) - varying)]

        return slopes

    def member(index: int, order: tuple[int, ...]) -> Function:
        return Function(
            name + "'" * len(order),
            lambda *args: array(*args)[index],
            partials(order),
            infix=f"{{0}}[{index}]",
            bundle=bundle,
        )

    members = {order: member(index, order) for index, order in enumerate(orders)}
    return Function(name, alone[0], partials(()), alone[1]) if alone else members[()]


@functools.cache
def _difference(function: Function, position: int) -> Function:
    """A third derivative, as a central difference of a second. It is good to about ten digits."""

    def array(*args: Any) -> Any:
        x = np.asarray(args[position], dtype=float)

        def at(step: Any) -> Any:
            return function.array(*args[:position], x + step, *args[position + 1 :])

        # An argument near 0 may be a shape, for which only a relative step is small.
        near, far = (_STEP * np.maximum(np.abs(x), least) for least in (1e-300, 1e-2))
        step = near
        if (near < far).any():
            step = np.where(np.abs(at(near) / at(0) - 1) < 1e-3 * _STEP, far, near)
        return (at(step) - at(-step)) / (2 * step)

    def partials(*_: Expr) -> Sequence[Operand]:
        raise NotImplementedError(f"{function.name} has only one more derivative.")

    return Function(f"{function.name}'", array, partials)


def in_blocks(work: Callable[..., Floats], rows: int) -> Form:
    """Make `work`, from equal vectors to an array with rows last, broadcast and fit memory."""

    def run(*args: Any) -> Any:
        full = np.broadcast_arrays(*args)
        flat = [np.asarray(arg, dtype=float).ravel() for arg in full]
        starts = range(0, max(flat[0].size, 1), rows)
        found = np.concatenate([work(*(x[at : at + rows] for x in flat)) for at in starts], axis=-1)
        return found.reshape(found.shape[:-1] + full[0].shape)

    return run
