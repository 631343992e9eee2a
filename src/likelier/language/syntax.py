"""The syntax tree. Nodes are equal when they mean the same, wherever they were written."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import field, replace

from likelier.language.place import Place
from likelier.records import dataclass


@dataclass(frozen=True, slots=True)
class Number:
    """A finite number, never negative: a sign is a `Unary`."""

    value: float
    at: Place = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Text:
    """A quoted label, as in `sex == "F"`."""

    value: str
    at: Place = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Name:
    """A name, without its backticks if it had any."""

    name: str
    at: Place = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Indexed:
    """`Vm[state]`, or a coefficient such as `mu.a[T.B]:x`, whose `rest` is `:x`."""

    name: str
    index: str
    rest: str
    at: Place = field(compare=False, repr=False)

    @property
    def full(self) -> str:
        """The whole name, as a coefficient is listed."""
        return f"{self.name}[{self.index}]{self.rest}"


@dataclass(frozen=True, slots=True)
class Call:
    """A family or a function with its arguments."""

    name: str
    args: tuple[Node, ...]
    keywords: tuple[tuple[Name, Node], ...]
    at: Place = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Items:
    """A list, as in `weight=[w1, w2]`."""

    items: tuple[Node, ...]
    at: Place = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Unary:
    """A sign, `-` or `+`."""

    op: str
    operand: Node
    at: Place = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Binary:
    """One of `+ - * / ^ : < <= > >= == != %in% and or`, or a random effect's `|` or `||`."""

    op: str
    left: Node
    right: Node
    at: Place = field(compare=False, repr=False)


Node = Number | Text | Name | Indexed | Call | Items | Unary | Binary


@dataclass(frozen=True, slots=True)
class Relation:
    """The statement `left ~ right`: an observation or a sub-model."""

    left: Node
    right: Node
    at: Place = field(compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Definition:
    """The statement `name = value`."""

    name: Name
    value: Node
    at: Place = field(compare=False, repr=False)


def children(node: Node) -> tuple[Node, ...]:
    """The expressions directly inside a node, in written order. Keyword names are not included."""
    match node:
        case Call():
            return (*node.args, *(value for _, value in node.keywords))
        case Items():
            return node.items
        case Unary():
            return (node.operand,)
        case Binary():
            return (node.left, node.right)
    return ()


def descendants(*roots: Node) -> list[Node]:
    """Some nodes and all that are inside them, each before its children."""
    found = list(roots)
    for node in found:
        found += children(node)
    return found


def rebuilt(root: Node, change: Callable[[Node], Node]) -> Node:
    """A tree rebuilt from its leaves, without recursion, passing each node through `change`."""
    new: dict[int, Node] = {}
    for node in reversed(descendants(root)):
        parts = [new[id(child)] for child in children(node)]
        same = all(map(operator.is_, parts, children(node)))
        new[id(node)] = change(node if same else with_children(node, parts))
    return new[id(root)]


def with_children(node: Node, parts: list[Node]) -> Node:
    """The same node with other `children`."""
    match node:
        case Call():
            count, keys = len(node.args), [key for key, _ in node.keywords]
            keywords = tuple(zip(keys, parts[count:], strict=True))
            return replace(node, args=tuple(parts[:count]), keywords=keywords)
        case Items():
            return replace(node, items=tuple(parts))
        case Unary():
            return replace(node, operand=parts[0])
        case Binary():
            return replace(node, left=parts[0], right=parts[1])
    return node
