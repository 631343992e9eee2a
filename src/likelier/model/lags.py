"""`lag(y)` and `lag(y, group)`: each becomes a column, before any name is resolved."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import field, replace
from typing import TypeVar

import numpy as np

from likelier.arrays import Ints
from likelier.data import Table
from likelier.errors import suggest
from likelier.language import (
    Call,
    Definition,
    Indexed,
    Name,
    Node,
    Number,
    Relation,
    children,
    descendants,
    with_children,
)
from likelier.records import dataclass

MAX_STEPS = 1000
_Table = TypeVar("_Table", bound=Table)
_FORMS = "Write lag(y), lag(y, group) for a series in each group, or lag(y, 2) to go back two rows."


@dataclass(frozen=True)
class Lag:
    column: str
    groups: tuple[str, ...]
    steps: int


def lagged(table: _Table, lags: Mapping[str, Lag], within: Ints | None = None) -> _Table:
    """With a column for each lag, in every table that has what it needs.

    Rows with different values of `within` are never of one series.
    """

    def added(part: Table) -> Table:
        for name, lag in lags.items():
            if all(map(part.find, (lag.column, *lag.groups))):
                part = part.with_lag(name, lag.column, lag.groups, lag.steps, within)
        return part

    return table.each(added) if lags else table


def passing_over(table: Table, lags: Mapping[str, Lag]) -> list[str]:
    """The lags that, among some chosen rows, reach across a row that was not chosen."""
    found = []
    for part in table.parts:
        chosen, whole = (lagged(own, lags) for own in (part, part.unfiltered()))
        places = np.searchsorted(whole.row_numbers, part.row_numbers)
        for name in filter(chosen.find, lags):
            previous = chosen.previous(name)
            if (places[previous] != whole.previous(name)[places])[previous >= 0].any():
                found.append(name)
    return found


@dataclass
class LagReader:
    """The lag of a formula is that formula in the lags of its columns."""

    statements: Sequence[Relation | Definition]
    table: Table
    parameters: Collection[str]
    planned: bool
    lags: dict[str, Lag] = field(default_factory=dict)
    """By the name of its column."""

    def read(self) -> list[Relation | Definition]:
        return [
            replace(s, left=self._plain(s.left), right=self._plain(s.right))
            if isinstance(s, Relation)
            else replace(s, value=self._plain(s.value))
            for s in self.statements
        ]

    def _plain(self, node: Node) -> Node:
        if not _has_lag(node):
            return node
        if isinstance(node, Call) and node.name == "lag":
            return self._lag(node)
        return with_children(node, list(map(self._plain, children(node))))

    def _lag(self, node: Call) -> Node:
        if self.planned:
            raise node.at.error(
                "A planned study is made of copies of independent rows, so it cannot use lag(). "
                "Give an earlier value of a predictor as a column of the design."
            )
        if not node.args or any(key.name not in ("n", "k") for key, _ in node.keywords):
            raise node.at.error(_FORMS)
        inner, *rest = children(node)
        counts = [part.value for part in rest if isinstance(part, Number)]
        names = [part for part in rest if isinstance(part, Name)]
        steps = counts[0] if counts else 1
        if counts[1:] or len(counts + names) < len(rest) or steps % 1 or not 0 < steps <= MAX_STEPS:
            raise node.at.error(_FORMS)
        groups = tuple(dict.fromkeys(map(self._column, names)))
        inner = self._plain(inner)
        if isinstance(inner, Name) and inner.name not in (*self._defined, *self.lags):
            inner = replace(inner, name=self._column(inner))
            found: Node = self._of_column(inner, groups, int(steps), node.at.source)
        elif (found := self._shifted(inner, groups, int(steps), ())) == inner:
            raise node.at.error("lag() needs a column, or a formula that holds one.")
        is_term = isinstance(found, Name | Call)
        return replace(found, at=node.at) if is_term else Call("I", (found,), (), node.at)

    @property
    def _defined(self) -> dict[str, Node | None]:
        """The formula of each definition, and None for each sub-model."""
        found: dict[str, Node | None] = {}
        for statement in self.statements:
            if isinstance(statement, Definition):
                found[statement.name.name] = statement.value
            else:
                names = [n for n in (statement.left, *children(statement.left)) if type(n) is Name]
                found |= {n.name: None for n in names if n.name not in found}
        return {name: value for name, value in found.items() if not self.table.find(name)}

    def _column(self, node: Name) -> str:
        if column := self.table.find(node.name):
            return column
        hint = suggest(node.name, self.table.names)
        raise node.at.error(f"The data have no column {node.name!r}.{hint}")

    def _shifted(
        self, node: Node, groups: tuple[str, ...], steps: int, opened: tuple[str, ...]
    ) -> Node:
        if isinstance(node, Indexed):
            index = {self.table.find(part.strip(" `")) for part in node.index.split(",")}
            if not index <= set(groups):
                raise node.at.error("Inside lag(), an index must be the group of the lag.")
        if not isinstance(node, Name):
            shifted = [self._shifted(each, groups, steps, opened) for each in children(node)]
            return with_children(node, shifted)
        name = node.name
        if name in opened:
            raise node.at.error(f"{name} is defined in terms of itself.")
        if name in self._defined:
            if (formula := self._defined[name]) is None:
                raise node.at.error(
                    f"{name} has a sub-model, and lag() takes only columns and formulas. Write "
                    f"{name} as a formula, as in {name} = a + b*x."
                )
            return self._shifted(self._plain_once(formula, name), groups, steps, (*opened, name))
        if name in self.lags or (self.table.has_column(name) and name not in self.parameters):
            return self._of_column(node, groups, steps)
        return node

    def _plain_once(self, formula: Node, name: str) -> Node:
        """A definition in terms of its own lag would be a recursion through the rows."""
        for node in descendants(formula):
            if isinstance(node, Name) and node.name == name:
                raise node.at.error(f"{name} is defined in terms of itself.")
        return self._plain(formula)

    def _of_column(self, node: Name, groups: tuple[str, ...], steps: int, typed: str = "") -> Name:
        """One lag is one column, which is named as it was first written."""
        earlier = self.lags.get(node.name) or Lag(self._column(node), groups, 0)
        if set(earlier.groups) != set(groups):
            raise node.at.error("A lag of a lag must have the same groups.")
        inner = node.name if node.name in self.lags else earlier.column
        name = typed or f"lag({', '.join([inner, *groups, *[str(steps)] * (steps > 1)])})"
        lag = replace(earlier, steps=earlier.steps + steps)
        name = next((known for known, other in self.lags.items() if other == lag), name)
        self.lags[name] = lag
        return Name(name, node.at)


def _has_lag(node: Node) -> bool:
    return any(isinstance(part, Call) and part.name == "lag" for part in descendants(node))
