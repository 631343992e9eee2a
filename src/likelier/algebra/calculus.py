"""Exact derivatives of expressions."""

import functools
from collections.abc import Sequence

from likelier.algebra.expr import Expr, walk
from likelier.algebra.functions import ONE, ZERO, divide, log, same, tangent, where


def differentiate(roots: Sequence[Expr], by: Expr) -> list[Expr]:
    """The derivative of each expression in the symbol `by`."""
    return list(_differentiate(tuple(roots), by))


@functools.lru_cache(maxsize=2048)
def _differentiate(roots: tuple[Expr, ...], by: Expr) -> list[Expr]:
    slopes: dict[Expr, Expr] = {}

    def is_flat(node: Expr) -> bool:
        function = node.function
        if by.name not in node.symbols:
            return True
        return function is not None and function is not where and function.partials is None

    for node in walk(roots, is_flat, _varying):
        if is_flat(node):
            slopes[node] = ZERO
        elif node.function is None:
            slopes[node] = ONE
        elif node.function is log and node.args[0].function is divide:
            # Term by term, since the slope of the ratio itself overflows far sooner.
            above, below = (slopes.get(part, ZERO) / part for part in node.args[0].args)
            slopes[node] = above - below
        else:
            slopes[node] = _chain(node, [slopes.get(arg, ZERO) for arg in node.args])
    return [slopes[root] for root in roots]


def _varying(node: Expr) -> tuple[Expr, ...]:
    """The arguments whose own derivatives enter the node's."""
    return node.args[1:] if node.function in (where, same, tangent) else node.args


def _chain(node: Expr, slopes: list[Expr]) -> Expr:
    if node.function is where:
        return where(node.args[0], slopes[1], slopes[2])
    if node.function is same:
        return slopes[1]
    if node.function is divide:
        return (slopes[0] - node * slopes[1]) / node.args[1]
    assert node.function is not None and node.function.partials is not None
    total = ZERO
    for partial, slope in zip(node.function.partials(*node.args), slopes, strict=True):
        total = total + partial * slope
    return total


def is_linear(expr: Expr, variables: Sequence[Expr]) -> bool:
    """Whether it is a sum of multiples of the variables and of what does not hold them."""
    names = {v.name for v in variables}
    steps = [
        n
        for n in walk([expr])
        if n.function and not n.function.partials and n.function is not where
    ]
    slopes = [differentiate([expr], v)[0] for v in variables]
    return not any(each.symbols & names for each in [*steps, *slopes])


def derivatives(expr: Expr, by: Sequence[Expr]) -> tuple[list[Expr], dict[tuple[int, int], Expr]]:
    """The gradient, and the Hessian's upper triangle keyed by position."""
    gradient = [differentiate([expr], symbol)[0] for symbol in by]
    hessian = {
        (i, j): second
        for j, symbol in enumerate(by)
        for i, second in enumerate(differentiate(gradient[: j + 1], symbol))
    }
    return gradient, hessian
