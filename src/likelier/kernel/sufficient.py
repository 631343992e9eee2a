"""Sufficient statistics: data in which an expression is linear can be replaced by their mean.

In y*log(p) + (n - y)*log(1 - p), rows with the same p need only the means of y and of n - y.
"""

import functools
from dataclasses import replace

import numpy as np

from likelier.algebra import Expr, fn, substitute, symbol, walk
from likelier.arrays import Floats
from likelier.kernel.data_parts import columns_of
from likelier.kernel.merging import Kinds, kinds_of
from likelier.kernel.plan import cost, data_in, is_exact, is_truth, of_data, operations
from likelier.model.rows import Block, Rows

_NONLINEAR = 2
_WORTH_A_TABLE = 60


def _degree(node: Expr, degrees: list[int], averaged: list[Expr]) -> int:
    function = node.function
    if function in (fn.add, fn.subtract):
        # In y - mean the difference may be exact, and the rounding of an average would spoil it.
        cancels = any(arg in averaged and is_exact(arg) for arg in node.args)
        return _NONLINEAR if cancels else max(degrees)
    if function in (fn.multiply, fn.times):
        return sum(degrees)
    if function is fn.same or (function is fn.where and not degrees[0]):
        return max(degrees)
    if function is fn.negative or (function in (fn.divide, fn.tangent) and not degrees[1]):
        return degrees[0]
    return _NONLINEAR if any(degrees) else 0


@functools.lru_cache(maxsize=512)
def _linear_data(expr: Expr) -> tuple[tuple[Expr, ...], Expr]:
    """Parts of the data in which the expression is jointly linear, and its form in their means."""
    nodes = walk([expr], of_data)

    def is_linear_in(averaged: list[Expr]) -> bool:
        degree: dict[Expr, int] = {}
        for node in nodes:
            if of_data(node):
                degree[node] = int(node in averaged)
            else:
                degree[node] = _degree(node, [degree[arg] for arg in node.args], averaged)
        return degree[expr] < _NONLINEAR

    chosen: list[Expr] = []
    for node in nodes:
        if node.symbols and of_data(node) and not is_truth(node) and is_linear_in([*chosen, node]):
            chosen.append(node)
    # Other data keep their own form, even where they contain an averaged part.
    names = {node: node for node in nodes if of_data(node)}
    names |= {node: symbol(f"average{k}") for k, node in enumerate(chosen)}
    return tuple(chosen), substitute([expr], names)[0]


def _values(expr: Expr, rows: Rows) -> Floats:
    """A costly expression is computed once for each distinct row of all the groups."""
    pooled = replace(rows.keep(expr.symbols), offsets=np.array([0, len(rows)]))
    kinds = kinds_of(pooled) if cost(operations([expr])) >= _WORTH_A_TABLE else None
    if kinds is None:
        return np.asarray(columns_of([expr], rows)[expr])
    return np.asarray(columns_of([expr], pooled.take(kinds.example))[expr][kinds.of_row])


def _mean(values: Floats, weight: Floats | None, kinds: Kinds, counts: Floats) -> Floats:
    def rough(own: Floats) -> Floats:
        return kinds.totals(own if weight is None else own * weight) / counts

    # A second pass recovers what a long running sum rounds away.
    first = rough(values)
    return first + rough(values - first[kinds.of_row])


def averaged(block: Block) -> Block | None:
    """The block on fewer rows, or None if averaging would not halve their number."""
    linear, expr = _linear_data(block.expr)
    rows = block.rows
    others = data_in(expr) & data_in(block.expr)
    if others == data_in(block.expr) or (kinds := kinds_of(rows.keep(others))) is None:
        return None
    fewer = kinds.merge(rows.keep(others))
    means = {
        f"average{k}": _mean(_values(part, rows), rows.weight, kinds, fewer.weights)
        for k, part in enumerate(linear)
    }
    if not all(np.isfinite(mean).all() for mean in means.values()):
        return None
    return Block(expr, fewer.with_columns(means))
