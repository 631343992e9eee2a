"""Rewrite a block as blocks with the same total and less work."""

import functools

import numpy as np

from likelier.algebra import Expr, fn, substitute, walk
from likelier.kernel.data_parts import in_chunks
from likelier.kernel.merging import merged
from likelier.kernel.plan import data_in, is_exact, is_truth, of_data
from likelier.kernel.sufficient import averaged
from likelier.model.rows import Block, Rows

_FEWEST_ROWS = 1000
"""With fewer rows, another block costs more in calls than it saves in arithmetic."""
_SIGNS = {fn.add: (1, 1), fn.subtract: (1, -1), fn.negative: (-1,)}


@np.errstate(all="ignore")
def simplified(block: Block, divisible: bool) -> list[Block]:
    """Unless the block is `divisible` into terms, only rows that are alike in all are merged."""
    expr = settled(block)
    rows = block.rows
    if len(rows) < _FEWEST_ROWS:
        return [Block(expr, rows)]
    rows = rows.keep(data_in(expr))
    if (fewer := merged(rows)) is not None:
        rows = fewer
    if not divisible or len(rows) < _FEWEST_ROWS:
        return [Block(expr, rows)]
    reduced = averaged(Block(expr, rows))
    return _divided(expr, rows) if reduced is None else [reduced]


@functools.lru_cache(maxsize=512)
def _tests(expr: Expr) -> tuple[Expr, ...]:
    return tuple(n for n in walk([expr]) if is_truth(n) and n.symbols and of_data(n))


@functools.lru_cache(maxsize=512)
def _given(expr: Expr, outcomes: tuple[tuple[Expr, bool], ...]) -> Expr:
    return substitute([expr], {test: float(outcome) for test, outcome in outcomes})[0]


def settled(block: Block) -> Expr:
    """The expression without the branches that no row of the data takes."""
    if not (tests := _tests(block.expr)):
        return block.expr
    passed = dict.fromkeys(tests, 0)
    for _, outcomes in in_chunks(tests, block.rows):
        for test, outcome in zip(tests, outcomes, strict=True):
            passed[test] += int(outcome.sum())
    unanimous = [test for test in tests if passed[test] in (0, len(block.rows))]
    return _given(block.expr, tuple((test, passed[test] > 0) for test in unanimous))


def _separable(expr: Expr, whole: frozenset[str]) -> list[tuple[int, Expr]]:
    """The largest terms of the outermost sum that use no parameter, or only some of the data.

    A term must hold a logarithm or the like. It is then rounded in proportion to its own size
    already, so summing it apart loses nothing new. Plain arithmetic, as in y - mean, may cancel
    exactly, and stays where it is.
    """
    found, waiting = [], [(1, expr)]
    while waiting:
        sign, node = waiting.pop()
        if of_data(node) or data_in(node) < whole:
            found += [] if is_exact(node) else [(sign, node)]
        elif node.function in _SIGNS:
            waiting += [
                (sign * s, a) for s, a in zip(_SIGNS[node.function], node.args, strict=True)
            ]
    return found


def _without(expr: Expr, terms: set[Expr]) -> Expr:
    """The outermost sum less some of its terms, with the others in their order."""
    rebuilt: dict[Expr, Expr] = {}
    for node in walk([expr], lambda node: node in terms or node.function not in _SIGNS):
        if node in terms:
            rebuilt[node] = fn.ZERO
        elif node.function in _SIGNS:
            rebuilt[node] = node.function(*(rebuilt[arg] for arg in node.args))
        else:
            rebuilt[node] = node
    return rebuilt[expr]


def _divided(expr: Expr, rows: Rows) -> list[Block]:
    by_data: dict[tuple[bool, frozenset[str]], list[tuple[int, Expr]]] = {}
    for sign, term in _separable(expr, data_in(expr)):
        if data_in(term):
            by_data.setdefault((of_data(term), data_in(term)), []).append((sign, term))
    blocks, moved = [], set[Expr]()
    for (constant, names), terms in by_data.items():
        fewer = merged(rows.keep(names)) if names < data_in(expr) else None
        if constant or fewer is not None:
            total = sum((sign * term for sign, term in terms), fn.ZERO)
            blocks.append(Block(total, rows if fewer is None else fewer))
            moved.update(term for _, term in terms)
    return [*blocks, Block(_without(expr, moved), rows)]
