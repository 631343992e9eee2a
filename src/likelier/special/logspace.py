"""Sums, differences and complements of probabilities that are held as logs."""

import math
from collections.abc import Sequence

from likelier.algebra import Expr, Operand, as_expr, fn
from likelier.special.jets import held

Tails = tuple[Expr, Expr]
"""log P(Y <= y) and log P(Y > y)."""

LOG_HALF = -math.log(2)
_TINY = 1e-150


def is_nil(log_p: Expr) -> Expr:
    return fn.equal(log_p, -math.inf)


def log_difference(larger: Expr, smaller: Expr) -> Expr:
    """log(exp(larger) - exp(smaller)), and -inf if that is not positive."""
    rest = fn.where(smaller >= larger, -math.inf, larger + fn.log1mexp(smaller - larger))
    return fn.where(is_nil(smaller), larger, rest)


def log_mix(weights: Sequence[Operand], logs: Sequence[Operand]) -> Expr:
    """log(sum(weight * exp(log))), with the right slope in a weight even where it is 0."""
    terms = [(as_expr(w), as_expr(log)) for w, log in zip(weights, logs, strict=True)]
    offset, pivot = fn.log(terms[0][0]), terms[0][1]
    for weight, log in terms[1:]:
        better = fn.log(weight) + log > offset + pivot
        offset, pivot = fn.where(better, fn.log(weight), offset), fn.where(better, log, pivot)
    offset = held(offset)
    total = fn.ZERO
    for weight, log in terms:
        relative = log - pivot - offset
        underflows = (weight < _TINY) & (fn.log(weight) > -math.inf)
        total += fn.where(
            underflows, fn.exp(fn.log(weight) + relative), fn.times(weight, fn.exp(relative))
        )
    return fn.where(is_nil(offset + pivot), -math.inf, pivot + (offset + fn.log(total)))


def from_one_tail(is_upper: Expr, tail: Expr) -> Tails:
    """Both tails from the one that is not near 1."""
    other = fn.log1mexp(tail)
    return fn.where(is_upper, other, tail), fn.where(is_upper, tail, other)


def from_smaller_tail(lower: Expr, upper: Expr) -> Tails:
    """Both tails from two forms that are each accurate only while they are small."""
    is_upper = lower > LOG_HALF
    return from_one_tail(is_upper, fn.where(is_upper, upper, lower))


def choose_tails(condition: Expr, a: tuple[Operand, Operand], b: tuple[Operand, Operand]) -> Tails:
    return fn.where(condition, a[0], b[0]), fn.where(condition, a[1], b[1])
