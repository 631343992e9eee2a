"""From a syntax tree to an expression. What names mean is the caller's business."""

import math
import operator
from collections.abc import Callable
from typing import Protocol

from likelier.algebra import Expr, constant, fn
from likelier.language import BARS, Binary, Call, Indexed, Name, Node, Number, Text, Unary
from likelier.model.advice import unknown_function

CONSTANTS = {"pi": math.pi, "inf": math.inf, "Inf": math.inf}


def _truth(value: Expr) -> Expr:
    if value.function is fn.where and value.args[1:] == (fn.ONE, fn.ZERO):
        return value.args[0]
    return fn.unequal(value, 0)


FUNCTIONS: dict[str, tuple[Callable[..., Expr], int]] = {
    "exp": (fn.exp, 1),
    "log": (fn.log, 1),
    "log1p": (fn.log1p, 1),
    "expm1": (fn.expm1, 1),
    "log10": (lambda x: fn.log(x) / math.log(10), 1),
    "sqrt": (fn.sqrt, 1),
    "abs": (fn.absolute, 1),
    "sin": (fn.sin, 1),
    "cos": (fn.cos, 1),
    "tan": (fn.tan, 1),
    "atan": (fn.atan, 1),
    "tanh": (fn.tanh, 1),
    "expit": (fn.expit, 1),
    "logit": (fn.logit, 1),
    "Phi": (fn.Phi, 1),
    "min": (fn.minimum, 2),
    "max": (fn.maximum, 2),
    "where": (lambda test, a, b: fn.where(_truth(test), a, b), 3),
}
"""The functions of the model language, each with its number of arguments."""

INVERSE_LINKS: dict[str, Callable[[Expr], Expr]] = {
    "identity": lambda x: x,
    "log": fn.exp,
    "logit": fn.expit,
    "probit": fn.Phi,
    "cloglog": lambda x: -fn.expm1(-fn.exp(x)),
}

_ARITHMETIC = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": operator.pow,
}
_COMPARISONS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": fn.equal,
    "!=": fn.unequal,
}


class Scope(Protocol):
    def name(self, node: Name) -> Expr: ...

    def indexed(self, node: Indexed) -> Expr: ...

    def match(self, column: Name, label: Text) -> Expr:
        """1 in the rows where the column holds the label, else 0."""


def lower(node: Node, scope: Scope) -> Expr:
    if isinstance(node, Number):
        return constant(node.value)
    if isinstance(node, Name):
        return scope.name(node)
    if isinstance(node, Indexed):
        return scope.indexed(node)
    if isinstance(node, Unary):
        return -lower(node.operand, scope) if node.op == "-" else lower(node.operand, scope)
    if isinstance(node, Binary):
        return _lower_binary(node, scope)
    if isinstance(node, Call):
        return _lower_call(node, scope)
    if isinstance(node, Text):
        raise node.at.error('Quoted text can only be compared with a column, as in sex == "F".')
    raise node.at.error("A list in brackets can only give the weights of a Mixture.")


def _lower_binary(node: Binary, scope: Scope) -> Expr:
    if node.op in BARS:
        raise node.at.error("A random effect goes in a sub-model, as in mean ~ x + (1 | g).")
    if node.op == ":":
        raise node.at.error("':' joins the terms of a sub-model. To multiply, write '*'.")
    if node.op in _COMPARISONS:
        for column, label in ((node.left, node.right), (node.right, node.left)):
            if isinstance(column, Name) and isinstance(label, Text) and node.op in ("==", "!="):
                found = scope.match(column, label)
                return found if node.op == "==" else 1 - found
        test = _COMPARISONS[node.op](lower(node.left, scope), lower(node.right, scope))
        return fn.where(test, 1, 0)
    # A long sum is a deep tree, so go down its left side in a loop.
    chain = [node]
    while isinstance(first := chain[-1].left, Binary) and first.op in _ARITHMETIC:
        chain.append(first)
    total = lower(first, scope)
    for link in reversed(chain):
        total = _ARITHMETIC[link.op](total, lower(link.right, scope))
        if total.is_constant and math.isnan(total.value):
            raise link.at.error("This is not a number.")
    return total


def _lower_call(node: Call, scope: Scope) -> Expr:
    if node.name not in FUNCTIONS:
        raise unknown_function(node, FUNCTIONS)
    function, arity = FUNCTIONS[node.name]
    if node.name == "log" and len(node.args) + len(node.keywords) == 2:
        raise node.at.error("log() is the natural logarithm. For a base b, write (log(x)/log(b)).")
    if node.keywords:
        raise node.keywords[0][0].at.error(f"The arguments of {node.name}() have no names.")
    args = [lower(arg, scope) for arg in node.args]
    while node.name in ("min", "max") and len(args) > arity:
        args[:2] = [function(*args[:2])]
    if len(args) != arity:
        wanted = "one argument" if arity == 1 else f"{arity} arguments"
        raise node.at.error(f"{node.name}() takes {wanted}, not {len(args)}.")
    return function(*args)
