"""What each name in a model means, given the data's columns but not yet its rows."""

from collections.abc import Collection, Mapping
from dataclasses import field, replace

from likelier.algebra import Expr, Role, constant, fn, numbered, symbol
from likelier.data import Table, as_label
from likelier.errors import ModelError, suggest
from likelier.families import Family
from likelier.families.categories import Categories, Scale
from likelier.language import (
    Definition,
    Indexed,
    Name,
    Node,
    Place,
    Text,
)
from likelier.model.laws import Law, Statements, SubModel
from likelier.model.lowering import CONSTANTS, INVERSE_LINKS, lower
from likelier.model.specification import (
    Hidden,
    Input,
    Linear,
    PerLevel,
    RandomTerms,
    Scalar,
    Specification,
    Unknown,
)
from likelier.model.terms import TermReader
from likelier.records import dataclass


@dataclass
class Names:
    specification: Specification
    statements: Statements
    table: Table
    own: Table
    """Of several tables, the one that holds the response in hand, once that is known."""
    parameters: Collection[str]
    fixed: Mapping[str, float]
    partial: bool
    data_only: bool = False
    open_definitions: list[str] = field(default_factory=list)
    category: str | None = None
    """While its logit is resolved, every name but those of data is that category's own."""
    by_category: set[str] = field(default_factory=set)
    intercepts: dict[str, Expr] = field(default_factory=dict)
    """For a sub-model's name, the cut that stands in place of its intercept."""

    def family(self, law: Law, scale: Scale | None = None) -> Family:
        if issubclass(law.family, Categories):
            from likelier.model.category_arguments import of_categories

            return of_categories(self, law, scale)
        parts = [self.family(part) for part in law.parts]
        arguments = {}
        for name, node in law.arguments.items():
            if node is None:
                arguments[name] = self.parameter(law.fresh[name])
            elif name in law.family.data_arguments:
                arguments[name] = self._count(node)
            else:
                arguments[name] = self.whole(node)
        try:
            return law.family(arguments, parts)
        except ModelError as error:
            raise law.at.error(str(error)) from None

    def _own_name(self, name: str) -> str:
        return name if self.category is None or self.data_only else f"{name}[{self.category}]"

    def whole(self, node: Node) -> Expr:
        return self.name(node, alone=True) if isinstance(node, Name) else lower(node, self)

    def data(self, node: Node) -> Expr:
        if not self.specification.is_data(value := self.known(node)):
            raise node.at.error("Only data can stand here, and this depends on a latent variable.")
        return value

    def is_data(self, value: Expr) -> bool:
        return self.specification.is_data(value)

    def known(self, node: Node) -> Expr:
        """An expression of data and latent variables."""
        outer, self.data_only = self.data_only, True
        value = lower(node, self)
        self.data_only = outer
        unknowns = self.specification.unknowns.items()
        if any(key.name in value.symbols for key, u in unknowns if not isinstance(u, Hidden)):
            raise node.at.error("Only data can stand here, and this depends on a parameter.")
        return value

    def _count(self, node: Node) -> Expr:
        value = self.known(node)
        for key, u in self.specification.unknowns.items():
            if isinstance(u, Hidden) and key.name in value.symbols and not u.family.discrete:
                raise node.at.error(f"This is a count, and {u.name} is continuous.")
        return value

    def name(self, node: Name, alone: bool = False) -> Expr:
        name = node.name
        if name in self.statements.latent:
            written = self.statements.latent[name][0].at.source
            raise node.at.error(f"{name} is a latent variable, so it needs its index: {written}.")
        if name in self.table.names and (self.data_only or name not in self.parameters):
            return self.read(Input(self.table.require(name)))
        if name in self.statements.named or name in self.fixed:
            return self.parameter(name)
        if not self.data_only and (name in self.parameters or name in self.statements.omitted):
            return self.parameter(name)
        if column := self.own.find(name):
            if not self.data_only and (alone or len(name) <= 2):
                raise node.at.error(
                    f"{name} could be a parameter or the column {column!r}. Write `{column}` for "
                    "the column, or give the parameter another name."
                )
            return self.read(Input(column))
        if name in CONSTANTS:
            return constant(CONSTANTS[name])
        if self.data_only:
            self.column(name, node.at)
        return self.parameter(name)

    def indexed(self, node: Indexed) -> Expr:
        if node.name in self.statements.latent and not node.rest:
            return self._hidden(node)
        if self.data_only or node.rest or node.name in self.statements.named:
            raise node.at.error("A parameter with one value per level cannot stand here.")
        return self.unknown(PerLevel(self._own_name(node.name), self._index(node)))

    def _index(self, node: Indexed) -> tuple[str, ...]:
        names = [name.strip(" `") for name in node.index.split(",")]
        parts = [
            p for name in names for p in ([name] if self.table.find(name) else name.split(":"))
        ]
        return tuple(self.column(part.strip(" `"), node.at) for part in parts)

    def _hidden(self, node: Indexed) -> Expr:
        name, (left, law) = node.name, self.statements.latent[node.name]
        if self._index(node) != self._index(left):
            raise node.at.error(f"{name} must have the same index everywhere: {left.at.source}.")
        if name in self.specification.named:
            return self.specification.named[name]
        if name in self.open_definitions:
            raise left.at.error(f"The distribution of {name} depends on {name} itself.")
        self.open_definitions.append(name)
        outer, self.data_only, self.category = (self.data_only, self.category), False, None
        family = self.family(law)
        self.data_only, self.category = outer
        self.open_definitions.pop()
        if family.atom_at_zero and not family.discrete:
            raise law.at.error(
                "A latent variable is discrete or continuous, and this is both. Write it as the "
                "product of two: a Bernoulli one, and one for its size."
            )
        return self.unknown(Hidden(name, self._index(left), family, law.at))

    def match(self, column: Name, label: Text) -> Expr:
        found = self.column(column.name, column.at)
        levels = self._holder(found).labels(found).levels
        if as_label(label.value) not in levels and not self.partial:
            hint = suggest(label.value, levels)
            raise label.at.error(f"Column {found!r} never holds {label.value!r}.{hint}")
        return self.read(Input(found, as_label(label.value)))

    def column(self, name: str, at: Place) -> str:
        if column := (self.table if name in self.table.names else self.own).find(name):
            return column
        raise at.error(f"The data have no column {name!r}.{suggest(name, self.table.names)}")

    def _holder(self, column: str) -> Table:
        return self.own if self.own.find(column) else self.table

    def _factor(self, node: Name, forced: bool) -> str | None:
        if not forced and node.name not in self.table.names and node.name in self.statements.named:
            return None
        column = self.column(node.name, node.at)
        return column if forced or not self._holder(column).is_numeric(column) else None

    def read(self, wanted: Input) -> Expr:
        inputs, wanted = self.specification.inputs, replace(wanted, table=self.own.called)
        found = next((key for key, value in inputs.items() if value == wanted), None)
        if found is None:
            inputs[found := numbered(Role.DATA, len(inputs))] = wanted
        return found

    def unknown(self, wanted: Unknown) -> Expr:
        unknowns = self.specification.unknowns
        for key, value in unknowns.items():
            if value == wanted:
                return key
        if any(other.name == wanted.name for other in unknowns.values()):
            raise ModelError(f"The parameter {wanted.name} must have the same index everywhere.")
        unknowns[key := symbol(f"u{len(unknowns)}")] = wanted
        self.specification.named.setdefault(wanted.name, key)
        return key

    def parameter(self, name: str) -> Expr:
        named, statement = self.specification.named, self.statements.named.get(name)
        if statement is None and name in self.fixed:
            self.specification.fixed[name] = self.fixed[name]
            return named.setdefault(name, constant(self.fixed[name]))
        own = self._own_name(name)
        if statement is None:
            return self.unknown(Scalar(own))
        if own in named:
            return named[own]
        if name in self.open_definitions:
            raise statement.name.at.error(f"{name} is defined in terms of itself.")
        self.open_definitions.append(name)
        self.by_category |= {name} - {own}
        if isinstance(statement, Definition):
            named[own] = self.whole(statement.value)
        else:
            named[own] = self._sub_model(statement, own)
        self.open_definitions.pop()
        return named[own]

    def _sub_model(self, statement: SubModel, name: str) -> Expr:
        reader = TermReader(self.data, self._factor, self.known)
        terms, written = tuple(reader.read(statement.terms)), statement.name.name
        cut = self.intercepts.get(written) if statement.link == "identity" else None
        linear = Linear(name, terms if cut is None else tuple(filter(None, terms)), cut)
        linear = replace(linear, of_all=written * (name != written))
        predictor = (self.unknown(linear) if linear.terms else fn.ZERO) + reader.offset
        for bar in dict.fromkeys(reader.bars):
            key = symbol(f"u{len(self.specification.unknowns)}")
            random = RandomTerms(name, bar.terms, bar.columns, bar.correlated)
            self.specification.unknowns[key] = random
            predictor += key
        return INVERSE_LINKS[statement.link](predictor)
