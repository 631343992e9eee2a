"""The names that a user may put in a quantity or a hypothesis."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from likelier.algebra import Expr, constant
from likelier.errors import ModelError, choices, suggest
from likelier.families import Family
from likelier.language import Indexed, Name, Node, Place, Text, parse_equations, parse_expression
from likelier.model.coordinates import Coordinates
from likelier.model.layout import Layout
from likelier.model.lowering import CONSTANTS, lower


@dataclass(frozen=True)
class Namespace:
    coordinates: Coordinates
    defined: Mapping[str, Expr] = field(default_factory=dict)
    """Fixed values, definitions and sub-models. Some depend on the data."""
    by_row: bool = False
    """Whether a quantity may depend on the data."""

    @classmethod
    def of(cls, layout: Layout) -> "Namespace":
        named = layout.specification.named
        exprs = layout.rewrite(list(named.values()))
        return cls(layout.coordinates, dict(zip(named, exprs, strict=True)))

    def for_rows(self, layout: Layout, family: Family) -> "Namespace":
        """With the columns and a family's arguments as names too. If nothing else has the name
        `mean`, it is the mean of the response.
        """
        inputs = layout.specification.inputs.items()
        columns = {used.column: key for key, used in inputs if used.label is None}
        counts = Counter(name for name, _, _ in family.ranges())
        unique = {name: expr for name, expr, _ in family.ranges() if counts[name] == 1}
        arguments = {"mean": family.expectation()} | unique
        return Namespace(self.coordinates, {**arguments, **columns, **self.defined}, by_row=True)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.coordinates.names)}

    def quantity(self, text: str) -> Expr:
        if not isinstance(text, str):
            raise ModelError(f"Give a parameter or an expression as text, not {text!r}.")
        if text.strip() in self.positions:
            return self.coordinates.parameter(self.positions[text.strip()])
        return self._whole(parse_expression(text))

    def equations(self, text: str) -> list[tuple[Expr, Expr, Place]]:
        """The two sides of each equation, and where the first was written."""
        return [(self._whole(a), self._whole(b), a.at) for a, b in parse_equations(text)]

    def _whole(self, node: Node) -> Expr:
        # A coefficient such as mu.log(x) or mu.x:z needs no backticks when it stands alone.
        if node.at.source in self.positions:
            return self._named(node.at.source, node.at)
        return lower(node, self)

    def name(self, node: Name) -> Expr:
        return self._named(node.name, node.at)

    def indexed(self, node: Indexed) -> Expr:
        return self._named(node.full, node.at)

    def match(self, column: Name, label: Text) -> Expr:
        raise label.at.error("Only parameters and numbers can stand here.")

    def _named(self, name: str, at: Place) -> Expr:
        if name in self.positions:
            return self.coordinates.parameter(self.positions[name])
        if name in self.defined:
            if not self.by_row and not all(s.role.is_parameter for s in self.defined[name].symbols):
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
