"""From a syntax tree to an expression. What names mean is the caller's business."""

import math
import operator
from collections.abc import Callable
from typing import Protocol

from likelier.algebra import Expr, Function, constant, fn
from likelier.language import BARS, Binary, Call, Indexed, Name, Node, Number, Text, Unary
from likelier.model.advice import unknown_function
from likelier.model.signatures import as_flag, matched
from likelier.special.gamma import log_gamma

CONSTANTS = {"pi": math.pi, "inf": math.inf, "Inf": math.inf, "TRUE": 1.0, "FALSE": 0.0}

AVERAGE = Function("average", lambda x: x)
SPREAD = Function("spread", lambda x: x * math.nan)
"""The mean of the fitted rows, and the root of their sum of squares over n - 1.

They only hold a place: each becomes a constant when the model meets its rows.
"""


def _truth(value: Expr) -> Expr:
    if value.function is fn.where and value.args[1:] == (fn.ONE, fn.ZERO):
        return value.args[0]
    return fn.unequal(value, 0)


def _rounded(x: Expr, digits: Expr) -> Expr:
    """To the nearer of the two neighbours as doubles, or in a tie to the even one, as R does."""
    up, down = 10 ** max(digits.value, 0), 10 ** max(-digits.value, 0)
    below = fn.floor(x * up / down)
    low, high = below * down / up, (below + 1) * down / up
    is_even = fn.equal(2 * fn.floor(below / 2), below)
    return fn.where((x - low < high - x) | (fn.equal(x - low, high - x) & is_even), low, high)


_STEPS = ("floor", "ceiling", "round")
_SUMMARIES = ("mean", "sd", "scale")
_MOST_DIGITS = 12

FUNCTIONS: dict[str, tuple[Callable[..., Expr], int]] = {
    "exp": (fn.exp, 1),
    "log": (fn.log, 1),
    "log1p": (fn.log1p, 1),
    "expm1": (fn.expm1, 1),
    "log2": (lambda x: fn.log(x) / math.log(2), 1),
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
    "probit": (fn.probit, 1),
    "erf": (fn.erf, 1),
    "lgamma": (log_gamma, 1),
    "floor": (fn.floor, 1),
    "ceiling": (lambda x: -fn.floor(-x), 1),
    "round": (_rounded, 2),
    "mean": (AVERAGE, 1),
    "sd": (lambda x: SPREAD(x - AVERAGE(x)), 1),
    "scale": (lambda x, centre, spread: (x - centre) / spread, 3),
    "I": (lambda x: x, 1),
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
    "and": lambda a, b: _truth(a) & _truth(b),
    "or": lambda a, b: _truth(a) | _truth(b),
}


class Scope(Protocol):
    def name(self, node: Name) -> Expr: ...

    def indexed(self, node: Indexed) -> Expr: ...

    def match(self, column: Name, label: Text) -> Expr:
        """1 in the rows where the column holds the label, else 0."""

    def is_data(self, value: Expr) -> bool:
        """Whether it is free of parameters and latent variables."""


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
    raise node.at.error("One value goes here, and not a list.")


def _lower_binary(node: Binary, scope: Scope) -> Expr:
    if node.op in BARS:
        raise node.at.error("A random effect goes in a sub-model, as in mean ~ x + (1 | g).")
    if node.op == ":":
        raise node.at.error("':' joins the terms of a sub-model. To multiply, write '*'.")
    if node.op == "%in%":
        raise node.at.error('Write a column before %in% and a list after it: g %in% c("a", "b").')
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
    if node.name == "round":
        return function(*_round_arguments(node, scope))
    if node.name == "scale":
        return function(*_scale_arguments(node, scope))
    if node.keywords:
        raise node.keywords[0][0].at.error(f"The arguments of {node.name}() have no names.")
    of_data = node.name in (*_STEPS, *_SUMMARIES)
    args = [_data(node, arg, scope) if of_data else lower(arg, scope) for arg in node.args]
    while node.name in ("min", "max") and len(args) > arity:
        args[:2] = [function(*args[:2])]
    if len(args) != arity:
        wanted = "one argument" if arity == 1 else f"{arity} arguments"
        raise node.at.error(f"{node.name}() takes {wanted}, not {len(args)}.")
    return function(*args)


def _data(call: Call, argument: Node, scope: Scope) -> Expr:
    value = lower(argument, scope)
    if call.name in _SUMMARIES and (value.is_constant or not scope.is_data(value)):
        raise argument.at.error(
            f"{call.name}() sums up the rows of the data, so only columns can stand here."
        )
    if not scope.is_data(value):
        raise argument.at.error(
            f"{call.name}() takes only data, and this depends on a parameter, of which it would "
            "make a staircase with no slope to follow. For one step in a model, write a "
            f"comparison, as in (x > c). For a result, apply {call.name}() to the estimate and "
            "the ends of its interval."
        )
    return value


def _round_arguments(node: Call, scope: Scope) -> tuple[Expr, Expr]:
    given = matched(node, ("x", "digits"), required=1)
    digits = lower(given["digits"], scope) if "digits" in given else fn.ZERO
    if not digits.is_constant or digits.value not in range(-_MOST_DIGITS, _MOST_DIGITS + 1):
        raise given["digits"].at.error(
            f"digits must be a whole number from -{_MOST_DIGITS} to {_MOST_DIGITS}."
        )
    return _data(node, given["x"], scope), digits


def _scale_arguments(node: Call, scope: Scope) -> tuple[Expr, Expr, Expr]:
    """As in R, `center` and `scale` are each TRUE, FALSE or a value."""
    given = matched(node, ("x", "center", "scale"), required=1)

    def chosen(name: str, learnt: Expr, neutral: Expr) -> Expr:
        flag = as_flag(given[name]) if name in given else True
        return lower(given[name], scope) if flag is None else learnt if flag else neutral

    x = _data(node, given["x"], scope)
    centre = chosen("center", AVERAGE(x), fn.ZERO)
    if not scope.is_data(centre):
        raise given["center"].at.error("center must be TRUE, FALSE or a number.")
    return x, centre, chosen("scale", SPREAD(x - centre), fn.ONE)
