"""Expression graphs. Equal expressions are one object, so common work is shared by construction."""

from __future__ import annotations

import functools
import threading
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from likelier.algebra.symbols import Role, Symbol

_UNNAMED = Symbol("")
_NO_SYMBOLS = frozenset[Symbol]()


@dataclass(frozen=True, eq=False, repr=False)
class Function:
    """An elementwise operation. Calling it on expressions builds a node."""

    name: str
    array: Callable[..., Any]
    """The NumPy form. It broadcasts, and gives NaN rather than raising."""
    partials: Callable[..., Sequence[Operand]] | None = None
    """The derivative in each argument, as expressions. None for a piecewise constant function."""
    scalar: Callable[..., Any] | str | None = None
    """The form Numba compiles: a function of floats, or source such as "math.exp({0})"."""
    infix: str | None = None
    """Source that serves arrays and floats alike, such as "{0} + {1}"."""
    rewrite: Callable[..., Expr | None] | None = None
    """Gives a simpler or more accurate equal expression, or None to keep the node."""
    increasing: bool = False
    condition: bool = False
    """Whether the result is true or false rather than a number."""
    bundle: Function | None = None
    """Computes this and related results at once. `infix` then picks this one from its tuple."""
    width: int = 0
    """For a bundle, the length of its tuple. A bundle appears only in generated code."""

    def __call__(self, *operands: Operand) -> Expr:
        return _applied(self, *map(as_expr, operands))

    def verbatim(self, *args: Expr) -> Expr:
        """The node with no rewriting."""
        return _node((self, *map(id, args)), self, args)


class Expr:
    """A constant, a symbol, or a function of other expressions. `==` is identity."""

    __slots__ = ("__weakref__", "args", "function", "is_estimated", "name", "symbols", "value")
    __array_ufunc__ = None

    function: Function | None
    args: tuple[Expr, ...]
    name: Symbol
    """Empty unless this is a symbol."""
    value: float
    symbols: frozenset[Symbol]
    is_estimated: bool
    """Whether this depends on a parameter or a latent variable."""

    @property
    def is_constant(self) -> bool:
        return not self.symbols

    def equals(self, value: float) -> bool:
        """Whether this is the constant `value`."""
        return not self.symbols and self.value == value

    def __repr__(self) -> str:
        return f"{self.function.name}(...)" if self.function else self.name or repr(self.value)

    def __bool__(self) -> bool:
        raise TypeError("An expression has no truth value: branch with where().")

    def __add__(self, other: Operand) -> Expr:
        return OPERATORS["add"](self, other)

    def __radd__(self, other: Operand) -> Expr:
        return OPERATORS["add"](other, self)

    def __sub__(self, other: Operand) -> Expr:
        return OPERATORS["subtract"](self, other)

    def __rsub__(self, other: Operand) -> Expr:
        return OPERATORS["subtract"](other, self)

    def __mul__(self, other: Operand) -> Expr:
        return OPERATORS["multiply"](self, other)

    def __rmul__(self, other: Operand) -> Expr:
        return OPERATORS["multiply"](other, self)

    def __truediv__(self, other: Operand) -> Expr:
        return OPERATORS["divide"](self, other)

    def __rtruediv__(self, other: Operand) -> Expr:
        return OPERATORS["divide"](other, self)

    def __pow__(self, other: Operand) -> Expr:
        return OPERATORS["power"](self, other)

    def __rpow__(self, other: Operand) -> Expr:
        return OPERATORS["power"](other, self)

    def __neg__(self) -> Expr:
        return OPERATORS["negative"](self)

    def __abs__(self) -> Expr:
        return OPERATORS["absolute"](self)

    def __lt__(self, other: Operand) -> Expr:
        return OPERATORS["less"](self, other)

    def __le__(self, other: Operand) -> Expr:
        return OPERATORS["less_equal"](self, other)

    def __gt__(self, other: Operand) -> Expr:
        return OPERATORS["less"](other, self)

    def __ge__(self, other: Operand) -> Expr:
        return OPERATORS["less_equal"](other, self)

    def __and__(self, other: Operand) -> Expr:
        return OPERATORS["both"](self, other)

    def __or__(self, other: Operand) -> Expr:
        return OPERATORS["either"](self, other)


Operand: TypeAlias = Expr | float

OPERATORS: dict[str, Function] = {}
"""The functions behind Python's operators, entered by `functions`."""

_nodes: weakref.WeakValueDictionary[object, Expr] = weakref.WeakValueDictionary()
_lock = threading.RLock()


def _node(
    key: object,
    function: Function | None = None,
    args: tuple[Expr, ...] = (),
    name: Symbol = _UNNAMED,
    value: float = np.nan,
) -> Expr:
    with _lock:
        node = _nodes.get(key)
        if node is None:
            node = _nodes[key] = Expr()
            node.function, node.args, node.name, node.value = function, args, name, value
            node.symbols = frozenset([name]) if name else symbols_of(args)
            node.is_estimated = any(name.role.is_estimated for name in node.symbols)
        return node


@functools.lru_cache(maxsize=8192)
def _applied(function: Function, *args: Expr) -> Expr:
    if not function.condition and function.name != "where":
        args = tuple(map(_as_number, args))
    if not symbols_of(args):
        with np.errstate(all="ignore"):
            return constant(float(function.array(*(np.float64(arg.value) for arg in args))))
    better = function.rewrite(*args) if function.rewrite else None
    return function.verbatim(*args) if better is None else better


@functools.lru_cache(maxsize=1024)
def constant(value: float) -> Expr:
    value = float(value) + 0.0
    return _node(("constant", repr(value)), value=value)


def symbol(name: str) -> Expr:
    """Plain text names data. A `Symbol` keeps its role."""
    typed = name if isinstance(name, Symbol) else Symbol(name)
    return _node((typed.role, name), name=typed)


@functools.lru_cache(maxsize=1024)
def numbered(role: Role, position: int) -> Expr:
    return symbol(Symbol(f"{role.value}{position}", role, position))


def as_expr(operand: Operand) -> Expr:
    return operand if isinstance(operand, Expr) else constant(float(operand))


def _as_number(node: Expr) -> Expr:
    """NumPy adds truth values with "or", and takes their exponentials in half precision."""
    return OPERATORS["where"](node, 1, 0) if node.function and node.function.condition else node


def symbols_of(exprs: Iterable[Expr]) -> frozenset[Symbol]:
    return _NO_SYMBOLS.union(*[expr.symbols for expr in exprs])


def has_latent(expr: Expr) -> bool:
    return any(name.role is Role.LATENT for name in expr.symbols)


def walk(
    roots: Iterable[Expr],
    stop: Callable[[Expr], bool] | None = None,
    below: Callable[[Expr], Sequence[Expr]] | None = None,
) -> list[Expr]:
    """Each node once, arguments first and left to right, going no deeper where `stop` holds.

    `below` gives the nodes to take in place of a node's arguments.
    """
    order: list[Expr] = []
    seen: set[Expr] = set()
    path: list[Expr] = []
    waiting = [iter(roots)]
    while waiting:
        for node in waiting[-1]:
            if node not in seen:
                seen.add(node)
                if node.args and not (stop and stop(node)):
                    path.append(node)
                    waiting.append(iter(below(node) if below else node.args))
                    break
                order.append(node)
        else:
            waiting.pop()
            order += path[-1:]
            del path[-1:]
    return order


def transform(roots: Sequence[Expr], change: Callable[[Expr], Operand]) -> list[Expr]:
    """Rebuild expressions from the leaves up, passing each rebuilt node through `change`."""
    new: dict[Expr, Expr] = {}
    for node in walk(roots):
        rebuilt = node.function(*(new[arg] for arg in node.args)) if node.function else node
        new[node] = as_expr(change(rebuilt))
    return [new[root] for root in roots]


def substitute(roots: Sequence[Expr], replacements: Mapping[Expr, Operand]) -> list[Expr]:
    """Rebuild expressions with some nodes replaced, all at once."""
    new = {node: as_expr(value) for node, value in replacements.items()}
    for node in walk(roots, replacements.__contains__):
        if node not in new:
            args = tuple(new[arg] for arg in node.args)
            new[node] = node.function(*args) if node.function and args != node.args else node
    return [new[root] for root in roots]
