"""The joint density of a model's responses and latent variables, which is what is integrated."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from likelier.algebra import (
    Expr,
    Function,
    array_function,
    fn,
    substitute,
    symbol,
    transform,
    walk,
)
from likelier.arrays import Floats
from likelier.kernel.plan import needs, of_data
from likelier.kernel.simplify import settled
from likelier.model.bound import Model
from likelier.model.latent import Latent
from likelier.model.rows import Block, Rows
from likelier.records import dataclass

_LARGEST_LOG = 700.0
_RECIPROCAL = Function("reciprocal", np.reciprocal)
"""Without the rewrite that would give it an exponential of its own again."""


@dataclass(frozen=True)
class Joint:
    expr: Expr
    """Each row's log-likelihood, given the latent variables."""
    rows: Rows
    """Each group is a problem."""
    latents: Sequence[Latent]

    @classmethod
    def of(cls, model: Model) -> "Joint":
        rows, total = model.rows, fn.ZERO
        for response in model.by_row:
            pieces = response.pieces(rows)
            terms = pieces[0].terms if pieces else fn.ZERO
            for k, piece in enumerate(pieces):
                if piece.mask is not None and not piece.mask.all():
                    name = f"piece{k}_{response.low.name}"
                    rows = rows.with_columns({name: piece.mask.astype(float)})
                    terms = fn.where(symbol(name) > 0, piece.terms, terms if k else 0)
            total += terms
        latents = model.layout.hierarchy.latents
        # A design that is only planned has no responses yet.
        if all(response.low.name in rows.columns for response in model.by_row):
            with np.errstate(all="ignore"):
                total = settled(Block(total, rows))
        expr = _shared_branches(total)
        needed = {name for v in latents for name in (v.grouping.key, *v.prior.symbols)}
        return cls(expr, rows.keep(needed | expr.symbols), latents)

    def on(self, rows: Rows) -> "Joint":
        return replace(self, rows=rows)


@functools.lru_cache(maxsize=128)
def _shared_branches(expr: Expr) -> Expr:
    """Choose between f(x) and f(-x), as a yes-or-no response does, before f is computed."""

    def change(node: Expr) -> Expr:
        if node.function is not fn.where or not of_data(node.args[0]):
            return node
        test, a, b = node.args
        if a.function is None or a.function is not b.function or len(a.args) > 1:
            return node
        return a.function(fn.where(test, 1, -1) * a.args[0]) if b.args[0] is -a.args[0] else node

    return transform([expr], change)[0]


def _shared_exponentials(outputs: list[Expr]) -> list[Expr]:
    """A logistic function, its logarithm and its complement from one exponential.

    The outputs are not to be differentiated again.
    """
    nodes, simpler = set(walk(outputs)), {}
    for x in [node.args[0] for node in walk(outputs) if node.function is fn.log_expit]:
        if fn.expit(x) in nodes and fn.expit(x) not in simpler:
            odds = fn.exp(-fn.maximum(x, -_LARGEST_LOG))
            simpler[fn.expit(x)] = chance = _RECIPROCAL(1 + odds)
            simpler[fn.expit(-x)] = odds * chance
            simpler[fn.log_expit(x)] = fn.minimum(x + _LARGEST_LOG, 0) + fn.log(chance)
    return substitute(outputs, simpler)


@dataclass(frozen=True)
class Program:
    """Expressions whose parts that read only the data are computed once."""

    data: tuple[Expr, ...]
    """Those parts, which are its first inputs."""
    inputs: tuple[Expr, ...]
    """The symbols that follow them."""
    run: Callable[..., list[Any]]


@functools.lru_cache(maxsize=512)
def program(outputs: tuple[Expr, ...], given: tuple[Expr, ...] = ()) -> Program:
    """The first output is a value. In the others, zero times infinity is zero.

    The symbols that are `given` at each call are not data.
    """
    varying = {name for expr in given for name in expr.symbols}

    def is_data(node: Expr) -> bool:
        return of_data(node) and not node.symbols & varying

    def below(node: Expr) -> tuple[Expr, ...]:
        return node.args if node.function and node.function.bundle else needs(node)

    nodes = [node for node in walk(outputs, is_data, below) if not node.is_constant]
    data = tuple(filter(is_data, nodes))
    names = {node: symbol(f"r{k}") for k, node in enumerate(data)}
    inputs = tuple(node for node in nodes if node.function is None and not is_data(node))
    form = tuple(_shared_exponentials(substitute(outputs, names))), (*names.values(), *inputs)

    def run(*values: Any) -> list[Any]:
        found = array_function(*form)(*values)
        if any(math.isnan(each if type(each) is float else each.sum()) for each in found[1:]):
            return array_function(*form, True)(*values)
        return found

    return Program(data, inputs, run)


@dataclass(frozen=True)
class Integrals:
    """The logarithm of each, with the derivatives that were asked for."""

    value: Floats
    gradient: Floats
    hessian: Floats
    error: Floats
    """About how far the value is from that which the method defines."""

    def add(self, terms: Sequence[Floats]) -> None:
        """To the value, and to as many derivatives as are given."""
        for total, term in zip((self.value, self.gradient, self.hessian), terms, strict=False):
            total += term
