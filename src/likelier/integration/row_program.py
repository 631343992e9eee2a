"""Turn row expressions into a function of arrays, with what depends only on the data set apart."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from likelier.algebra import Expr, Function, array_function, fn, substitute, symbol, walk
from likelier.kernel.plan import needs, of_data

_LARGEST_LOG = 700.0
_RECIPROCAL = Function("reciprocal", np.reciprocal)
"""Without the rewrite that would give it an exponential of its own again."""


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
