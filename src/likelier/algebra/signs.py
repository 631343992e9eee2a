"""The same expressions in fewer operations, which round in just the same way.

The chain rule leaves many negations, and products that differ only in their order. A compiler
would remove both, but NumPy makes a pass over its arrays for each.
"""

from collections.abc import Collection, Sequence

from likelier.algebra.expr import Expr, walk
from likelier.algebra.functions import add, divide, multiply, negative, same, subtract


def signs_folded(roots: Sequence[Expr], inputs: Collection[Expr]) -> list[Expr]:
    """Each negation is carried outward until a sum absorbs it."""
    parts: dict[Expr, tuple[bool, Expr]] = {}
    products: dict[frozenset[Expr], Expr] = {}

    def whole(node: Expr) -> Expr:
        negated, size = parts[node]
        return negative.verbatim(size) if negated else size

    def below(node: Expr) -> tuple[Expr, ...]:
        return node.args[:1] if node.function is same else node.args

    for node in walk(roots, inputs.__contains__, below):
        function = node.function
        if function is None or node in inputs:
            parts[node] = False, node
            continue
        (first, a), (second, b) = parts[node.args[0]], parts[below(node)[-1]]
        if function in (negative, same):
            parts[node] = first ^ (function is negative), a
        elif function is multiply:
            parts[node] = (
                first ^ second,
                products.setdefault(frozenset((a, b)), multiply.verbatim(a, b)),
            )
        elif function is divide:
            parts[node] = first ^ second, divide.verbatim(a, b)
        elif function not in (add, subtract):
            parts[node] = False, function.verbatim(*map(whole, node.args))
        elif first == second ^ (function is subtract):
            parts[node] = first, add.verbatim(a, b)
        else:
            parts[node] = False, subtract.verbatim(b, a) if first else subtract.verbatim(a, b)
    return [whole(root) for root in roots]
