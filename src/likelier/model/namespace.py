"""The names that a user may put in a quantity or a hypothesis."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import field, replace
from functools import cached_property

from likelier.algebra import Expr, constant, walk
from likelier.errors import ModelError, choices, listing, suggest
from likelier.families import Family
from likelier.language import (
    Indexed,
    Name,
    Node,
    Place,
    Text,
    children,
    parse_equations,
    parse_expression,
)
from likelier.model.coordinates import Coordinates
from likelier.model.encoding import LevelEncoder
from likelier.model.layout import Layout
from likelier.model.level_values import LevelValues
from likelier.model.lowering import AVERAGE, CONSTANTS, SPREAD, lower
from likelier.model.predictors import Predictor
from likelier.model.r_forms import in_our_words
from likelier.records import dataclass


@dataclass(frozen=True)
class Namespace:
    coordinates: Coordinates
    defined: Mapping[str, Expr] = field(default_factory=dict)
    """Fixed values, definitions and sub-models. Some depend on the data."""
    by_row: bool = False
    """Whether a quantity may depend on the data."""
    indexes: Mapping[str, Predictor] = field(default_factory=dict)
    """By its symbol, each parameter that has a value for every level."""

    @classmethod
    def of(cls, layout: Layout) -> "Namespace":
        named = layout.specification.named
        exprs = layout.rewrite(list(named.values()))
        indexes = {
            n: p for n, p in layout.predictors.items() if isinstance(p.encoder, LevelEncoder)
        }
        return cls(layout.coordinates, dict(zip(named, exprs, strict=True)), indexes=indexes)

    def for_rows(self, layout: Layout, family: Family) -> "Namespace":
        """With the columns and a family's arguments as names too. If nothing else has the name
        `mean`, it is the mean of the response.
        """
        inputs = layout.specification.inputs.items()
        columns = {used.column: key for key, used in inputs if used.label is None}
        counts = Counter(name for name, _, _ in family.ranges())
        unique = {name: expr for name, expr, _ in family.ranges() if counts[name] == 1}
        arguments = {"mean": family.expectation()} | unique
        return replace(self, defined={**arguments, **columns, **self.defined}, by_row=True)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.coordinates.names)}

    def quantity(self, text: str) -> Expr:
        if not isinstance(text, str):
            raise ModelError(f"Give a parameter or an expression as text, not {text!r}.")
        if text.strip() in self.positions:
            return self.coordinates.parameter(self.positions[text.strip()])
        return self._whole(parse_expression(text))

    def expanded(self, text: str) -> list[str]:
        """An expression such as exp(b[type]), written out for each level, or else as it is."""
        if not isinstance(text, str) or text.strip() in self.positions:
            return [text]
        pending, found = [parse_expression(text)], []
        while pending:
            pending.extend(children(node := pending.pop()))
            if isinstance(node, Name | Indexed) and (own := self._over_levels(node)):
                found.append((node, own))
        texts = []
        for cell in LevelValues.cells_of([own for _, own in found]):
            written = text
            for node, own in sorted(found, key=lambda pair: -pair[0].at.start):
                name = _with_index(node.name, own.label(cell))
                written = written[: node.at.start] + name + written[node.at.end :]
            texts.append(written)
        return texts

    def _by_level(self, name: str) -> LevelValues | None:
        return LevelValues.of(self.defined[name], self.indexes) if name in self.defined else None

    def _over_levels(self, node: Name | Indexed) -> LevelValues | None:
        """Unless the node names one level."""
        found = self._by_level(node.name)
        if found is None or isinstance(node, Name):
            return found
        written = [part.strip(" `").casefold() for part in re.split("[,:]", node.index)]
        columns = [part.casefold() for c in found.columns for part in re.split("[,:]", c)]
        return found if written == columns and node.full not in self.positions else None

    def equations(self, text: str) -> list[tuple[Expr, Expr, Place]]:
        """The two sides of each equation, and where the first was written."""
        return [(self._whole(a), self._whole(b), a.at) for a, b in parse_equations(text)]

    def _whole(self, node: Node) -> Expr:
        # A coefficient such as mu.log(x) or mu.x:z needs no backticks when it stands alone.
        if node.at.source in self.positions:
            return self._named(node.at.source, node.at)
        found = lower(in_our_words(node), self)
        if any(part.function in (AVERAGE, SPREAD) for part in walk([found])):
            raise node.at.error(
                "scale(), mean() and sd() work only in the model. Define this there."
            )
        return found

    def is_data(self, value: Expr) -> bool:
        return not value.is_estimated

    def name(self, node: Name) -> Expr:
        return self._named(node.name, node.at)

    def indexed(self, node: Indexed) -> Expr:
        if node.at.source in self.positions:
            return self._named(node.at.source, node.at)
        if self._over_levels(node):
            return self._named(node.name, node.at)
        if node.full not in self.positions and (own := self._by_level(node.name)):
            cells = LevelValues.cells_of([own])
            if cell := next((c for c in cells if own.label(c) == node.index + node.rest), None):
                return own.at(cell)
        return self._named(node.full, node.at)

    def match(self, column: Name, label: Text) -> Expr:
        raise label.at.error("Only parameters and numbers can stand here.")

    def _named(self, name: str, at: Place) -> Expr:
        if name in self.positions:
            return self.coordinates.parameter(self.positions[name])
        if name in self.defined:
            if not self.by_row and not all(s.role.is_parameter for s in self.defined[name].symbols):
                if by_level := self._by_level(name):
                    first = _with_index(name, by_level.label(LevelValues.cells_of([by_level])[0]))
                    raise at.error(
                        f"{name} has a value for each level of {listing(by_level.columns)}. Name "
                        f"one, as in {first}, or derive it in a table of intervals for them all."
                    )
                own = [known for known in self.positions if known.startswith(name)]
                raise at.error(
                    f"{name} differs from row to row. For its value at given rows, use predict."
                    + suggest("", own)
                )
            return self.defined[name]
        if name in CONSTANTS:
            return constant(CONSTANTS[name])
        known = dict.fromkeys([*self.positions, *self.defined])
        raise at.error(f"The model has no parameter {name!r}.{choices(name, known)}")


def _with_index(name: str, label: str) -> str:
    plain = name.replace(".", "_").isidentifier() and not re.search(r"[][]", label)
    return f"{name}[{label}]" if plain else f"`{name}[{label}]`"
