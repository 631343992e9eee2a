"""A smooth stand-in for a likelihood with kinks or inequalities, which it is when `SMOOTHING` is 0.

Kinks are rounded off, and each inequality gets a logarithmic barrier. Newton's method then applies.
"""

import functools
from collections.abc import Sequence

from likelier.algebra import Expr, Role, fn, numbered, transform, walk

SMOOTHING = numbered(Role.SETTING, 0)

_KINKS = (fn.absolute, fn.maximum, fn.minimum)


def corner_of(node: Expr) -> Expr:
    """What is 0 at a kink or a comparison."""
    return node.args[0] if node.function is fn.absolute else node.args[0] - node.args[1]


def is_kink(node: Expr) -> bool:
    return node.function in _KINKS and node.is_estimated


@functools.lru_cache(maxsize=512)
def corners(expr: Expr, exempt: frozenset[Expr]) -> tuple[Expr, ...]:
    found = (corner_of(node) for node in walk([expr]) if is_kink(node))
    return tuple(corner for corner in found if corner not in exempt)


def rounded(expr: Expr, widths: Sequence[Expr], exempt: frozenset[Expr]) -> Expr:
    """Round each kink over `SMOOTHING` times its width. `widths` follows the order of `corners`."""
    remaining = iter(widths)

    def change(node: Expr) -> Expr:
        if not is_kink(node) or corner_of(node) in exempt:
            return node
        gap, width = corner_of(node), SMOOTHING * next(remaining)
        if node.function is fn.absolute:
            return fn.sqrt(gap * gap + width * width)
        # A limit like min(p, 1) must be exact away from its corner, or p could leave its range.
        a, b = node.args
        side = 1 if node.function is fn.maximum else -1
        near = (a + b) / 2 + side * (gap * gap + width * width) / (4 * width)
        far = fn.where(gap > 0, a, b) if side > 0 else fn.where(gap > 0, b, a)
        return fn.where((gap < width) & (gap > -width), near, far)

    return transform([expr], change)[0]


def log_slack(slack: Expr) -> Expr:
    # A row can lie on an inequality at any parameter values, as with an exposure of 0.
    return fn.where(slack > 0, fn.log(slack), -750)


def barrier(slacks: Sequence[Expr]) -> Expr:
    return SMOOTHING * sum(map(log_slack, slacks), fn.ZERO)
