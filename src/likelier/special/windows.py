"""Sums over a window of whole numbers that differs from row to row.

A smooth function is summed over any window with at most `MOST_NODES` values of it. By Poisson's
summation formula, the sum of f(k) is that of f(g(k))*g'(k) for any smooth g that is a plain shift
near both ends. Here g stretches the middle by the tanh-sinh substitution, so the nodes are
neighbouring whole numbers at each end and spread out between. That gives about 14 digits if f is
analytic and has one bump, which fills a fair share of the window.
"""

import functools
import math
from collections.abc import Callable, Iterator

import numpy as np

from likelier.algebra import Expr, Function, array_function, derivatives, symbol
from likelier.arrays import Floats, Ints
from likelier.special.jets import in_blocks, jet, pairs

Rule = Callable[[Floats, Floats, int], tuple[Floats, Floats]]
"""From the ends of each row's window, and the most terms in any, to nodes and weights."""

MOST_NODES = 192
_MOST_TERMS = 1 << 17
_TERMS_AT_ONCE, _ROWS_AT_ONCE = 1 << 14, 1 << 20

_T, _STEP = np.linspace(-3.8, 3.8, MOST_NODES, retstep=True)
_SHARE = 1 / (1 + np.exp(-math.pi * np.sinh(_T)))
_SLOPE = _STEP * math.pi * np.cosh(_T) * _SHARE * _SHARE[::-1]


def batches(counts: Floats) -> Iterator[tuple[Ints, int]]:
    """Rows that need about as many terms, few enough to stay in cache, and the most they need.

    A row whose count is not a number, or is too large to add up, is in no batch.
    """
    rows = np.flatnonzero((counts >= 1) & (counts <= _MOST_TERMS))
    rows = rows[np.argsort(-counts[rows], kind="stable")]
    while rows.size:
        most = int(counts[rows[0]])
        size = max(_TERMS_AT_ONCE // most, 1)
        yield rows[:size], most
        rows = rows[size:]


def whole_numbers(first: Floats, last: Floats, count: int) -> tuple[Floats, Floats]:
    """Nodes and weights (node, row): the numbers from `first` to `last`, and then no weight."""
    steps = np.arange(count, dtype=float)[:, None]
    return np.minimum(first + steps, last), (first + steps <= last).astype(float)


def thinned(first: Floats, last: Floats, count: int) -> tuple[Floats, Floats]:
    """The same, with a window of more than `MOST_NODES` numbers spanned by that many nodes."""
    nodes, weights = whole_numbers(first, last, count)
    if count < MOST_NODES:
        return nodes, weights
    stretch = np.maximum(last - first - (MOST_NODES - 1), 0)
    return nodes + stretch * _SHARE[:, None], weights + stretch * _SLOPE[:, None]


def log_total(logs: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The log of each row's weighted sum of exponentials, and each term's share of that sum."""
    top = logs.max(axis=0)
    terms = weights * np.exp(logs - np.where(top > -np.inf, top, 0))
    # Adding the largest term last keeps the digits of a log that is near 0.
    largest = terms.argmax(axis=0), np.arange(top.size)
    most, terms[largest] = terms[largest], 0
    rest, terms[largest] = terms.sum(axis=0), most
    return top + np.log1p((most - 1) + rest), terms / (most + rest)


def mixed_slopes(shares: Floats, slopes: list[Floats], varying: int) -> Floats:
    """The gradient and Hessian triangle of a `log_total`, from those of its logs."""
    means = [np.einsum("ij,ij->j", shares, slope) for slope in slopes]
    gaps = [slope - mean for slope, mean in zip(slopes[:varying], means, strict=False)]
    for k, (i, j) in enumerate(pairs(varying), varying):
        means[k] += np.einsum("ij,ij,ij->j", shares, gaps[i], gaps[j])
    return np.array(means)


@functools.cache
def log_sum(
    log_term: Callable[..., Expr], varying: int, fixed: int, rule: Rule = whole_numbers
) -> Function:
    """The log of the sum of exp(log_term(k, *arguments)) over whole k in a window.

    The function takes the `varying` arguments, the `fixed` ones, in which it has no slope, and then
    the first and last k. The `rule` may stand other nodes and weights in for those k.
    """
    index, *names = inputs = tuple(symbol(f"#sum{k}") for k in range(1 + varying + fixed))
    term, most = log_term(index, *names), MOST_NODES if rule is thinned else math.inf

    @functools.cache
    def outputs(order: int) -> tuple[Expr, ...]:
        gradient, hessian = derivatives(term, names[:varying] if order else [])
        return term, *gradient, *(hessian[pair] for pair in pairs(len(gradient)))

    def work(order: int, *given: Floats) -> Floats:
        *args, first, last = given
        run = array_function(outputs(order), inputs, True)
        found = np.full((len(outputs(order)), first.size), np.nan)
        for rows, count in batches(np.minimum(last - first + 1, most)):
            nodes, weights = rule(first[rows], last[rows], count)
            logs, *slopes = np.broadcast_arrays(*run(nodes, *(arg[rows] for arg in args)), nodes)[
                :-1
            ]
            found[0, rows], shares = log_total(logs, weights)
            if order:
                # A term that has underflowed may have no slope.
                slopes = [np.where(shares > 0, slope, 0) for slope in slopes]
                found[1:, rows] = mixed_slopes(np.nan_to_num(shares), slopes, varying)
        return found[1:] if order else found[0]

    value, slopes = (in_blocks(functools.partial(work, order), _ROWS_AT_ONCE) for order in (0, 2))
    return jet("log_sum", varying, slopes, alone=(value, None))
