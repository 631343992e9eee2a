"""Decide what each name in a model means, given the data's columns but not yet its rows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from likelier.algebra import Expr, Role, constant, fn, numbered, symbol
from likelier.data import Table, as_label
from likelier.errors import ModelError, choices, suggest
from likelier.families import Family
from likelier.language import Call, Definition, Indexed, Name, Node, Place, Text
from likelier.model.advice import CENSORING, misused_censoring
from likelier.model.laws import Law, Statements, SubModel, is_single, read_statements
from likelier.model.lowering import CONSTANTS, INVERSE_LINKS, lower
from likelier.model.specification import (
    Hidden,
    Input,
    Linear,
    Observation,
    PerLevel,
    RandomTerms,
    Scalar,
    Specification,
    Unknown,
)
from likelier.model.terms import TermReader


def specify(
    text: str,
    table: Table,
    parameters: Collection[str] = (),
    fixed: Mapping[str, float] | None = None,
    planned: bool = False,
    partial: bool = False,
) -> Specification:
    """Resolve a model's names. Those in `parameters` are parameters even if they are columns."""
    statements = read_statements(text, table)
    names = _Names(Specification(text), statements, table, parameters, fixed or {}, partial)
    try:
        for response, law in statements.observations:
            names.observe(response, law, planned)
        names.resolve_unused()
    except RecursionError:
        raise ModelError("The model's definitions are nested too deeply.") from None
    responses = [part for each in names.specification.observations for part in each.response]
    if responses and all(part.is_constant for part in responses):
        left, _ = statements.observations[0]
        raise left.at.error("The left side of some '~' must name a column of the data.")
    return names.specification


def _label(node: Node) -> str:
    return node.name if isinstance(node, Name) else node.at.source


@dataclass
class _Names:
    specification: Specification
    statements: Statements
    table: Table
    parameters: Collection[str]
    fixed: Mapping[str, float]
    partial: bool
    data_only: bool = False
    open_definitions: list[str] = field(default_factory=list)

    def observe(self, left: Node, law: Law, planned: bool) -> None:
        censoring = ""
        parts: tuple[Node, ...] = (left,)
        if isinstance(left, Call) and left.name in CENSORING:
            censoring, parts = left.name, left.args
            if len(left.args) != 2 or left.keywords:
                raise misused_censoring(left, law.at.source)
        response = () if planned else tuple(self.data(node) for node in parts)
        label, family = _label(left), self._family(law)
        used = self.specification.columns_in([*response, *family.expressions])
        once = used <= self.table.single
        if planned and is_single(left, self.table):
            raise left.at.error("A planned study cannot hold a measurement that is made only once.")
        if response and all(part.is_constant for part in response) and not once:
            raise left.at.error(
                "A number on the left of '~' is one measurement, so its distribution cannot differ "
                "from row to row."
            )
        subject = _label(parts[0]) if censoring == "Surv" else label
        if isinstance(defined := self.statements.named.get(subject), Definition):
            subject = _label(defined.value)
        observation = Observation(
            label, subject, censoring, response, family, law.at, once and not planned
        )
        self.specification.observations.append(observation)

    def resolve_unused(self) -> None:
        """A definition that no distribution uses may name a quantity, but not add parameters."""
        n_unknowns = len(self.specification.unknowns)
        for name, (left, _) in self.statements.latent.items():
            if name not in self.specification.named:
                raise left.at.error(f"No distribution in the model uses {left.at.source}.")
        for name, statement in self.statements.named.items():
            used = list(self.specification.named)
            self._parameter(name)
            if len(self.specification.unknowns) > n_unknowns:
                raise statement.name.at.error(
                    f"No distribution in the model uses {name}.{choices(name, used)}"
                )

    def _family(self, law: Law) -> Family:
        parts = [self._family(part) for part in law.parts]
        arguments = {}
        for name, node in law.arguments.items():
            if node is None:
                arguments[name] = self._parameter(law.fresh[name])
            elif name in law.family.data_arguments:
                arguments[name] = self._count(node)
            else:
                arguments[name] = self._whole(node)
        try:
            return law.family(arguments, parts)
        except ModelError as error:
            raise law.at.error(str(error)) from None

    def _whole(self, node: Node) -> Expr:
        return self.name(node, alone=True) if isinstance(node, Name) else lower(node, self)

    def data(self, node: Node) -> Expr:
        if not self.specification.is_data(value := self.known(node)):
            raise node.at.error("Only data can stand here, and this depends on a latent variable.")
        return value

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
            return self._input(Input(self.table.require(name)))
        if name in self.statements.named or name in self.fixed:
            return self._parameter(name)
        if not self.data_only and (name in self.parameters or name in self.statements.omitted):
            return self._parameter(name)
        if column := self.table.find(name):
            if not self.data_only and (alone or len(name) <= 2):
                raise node.at.error(
                    f"{name} could be a parameter or the column {column!r}. Write `{column}` for "
                    "the column, or give the parameter another name."
                )
            return self._input(Input(column))
        if name in CONSTANTS:
            return constant(CONSTANTS[name])
        if self.data_only:
            self._column(name, node.at)
        return self._parameter(name)

    def indexed(self, node: Indexed) -> Expr:
        if node.name in self.statements.latent and not node.rest:
            return self._hidden(node)
        if self.data_only or node.rest or node.name in self.statements.named:
            raise node.at.error("A parameter with one value per level cannot stand here.")
        return self._unknown(PerLevel(node.name, self._index(node)))

    def _index(self, node: Indexed) -> tuple[str, ...]:
        names = [name.strip(" `") for name in node.index.split(",")]
        parts = [
            p for name in names for p in ([name] if self.table.find(name) else name.split(":"))
        ]
        return tuple(self._column(part.strip(" `"), node.at) for part in parts)

    def _hidden(self, node: Indexed) -> Expr:
        name, (left, law) = node.name, self.statements.latent[node.name]
        if self._index(node) != self._index(left):
            raise node.at.error(f"{name} must have the same index everywhere: {left.at.source}.")
        if name in self.specification.named:
            return self.specification.named[name]
        if name in self.open_definitions:
            raise left.at.error(f"The distribution of {name} depends on {name} itself.")
        self.open_definitions.append(name)
        outer, self.data_only = self.data_only, False
        family = self._family(law)
        self.data_only = outer
        self.open_definitions.pop()
        if family.atom_at_zero and not family.discrete:
            raise law.at.error(
                "A latent variable is discrete or continuous, and this is both. Write it as the "
                "product of two: a Bernoulli one, and one for its size."
            )
        return self._unknown(Hidden(name, self._index(left), family, law.at))

    def match(self, column: Name, label: Text) -> Expr:
        found = self._column(column.name, column.at)
        levels = self.table.labels(found).levels
        if as_label(label.value) not in levels and not self.partial:
            hint = suggest(label.value, levels)
            raise label.at.error(f"Column {found!r} never holds {label.value!r}.{hint}")
        return self._input(Input(found, as_label(label.value)))

    def _column(self, name: str, at: Place) -> str:
        if column := self.table.find(name):
            return column
        raise at.error(f"The data have no column {name!r}.{suggest(name, self.table.names)}")

    def _factor(self, node: Name, forced: bool) -> str | None:
        if not forced and node.name not in self.table.names and node.name in self.statements.named:
            return None
        column = self._column(node.name, node.at)
        return column if forced or not self.table.is_numeric(column) else None

    def _input(self, wanted: Input) -> Expr:
        inputs = self.specification.inputs
        found = next((key for key, value in inputs.items() if value == wanted), None)
        if found is None:
            inputs[found := numbered(Role.DATA, len(inputs))] = wanted
        return found

    def _unknown(self, wanted: Unknown) -> Expr:
        unknowns = self.specification.unknowns
        for key, value in unknowns.items():
            if value == wanted:
                return key
        if any(other.name == wanted.name for other in unknowns.values()):
            raise ModelError(f"The parameter {wanted.name} must have the same index everywhere.")
        unknowns[key := symbol(f"u{len(unknowns)}")] = wanted
        self.specification.named.setdefault(wanted.name, key)
        return key

    def _parameter(self, name: str) -> Expr:
        named, statement = self.specification.named, self.statements.named.get(name)
        if statement is None and name not in self.fixed:
            return self._unknown(Scalar(name))
        if name in named:
            return named[name]
        if statement is None:
            self.specification.fixed[name] = self.fixed[name]
            named[name] = constant(self.fixed[name])
            return named[name]
        if name in self.open_definitions:
            raise statement.name.at.error(f"{name} is defined in terms of itself.")
        self.open_definitions.append(name)
        if isinstance(statement, Definition):
            named[name] = self._whole(statement.value)
        else:
            named[name] = self._sub_model(statement)
        self.open_definitions.pop()
        return named[name]

    def _sub_model(self, statement: SubModel) -> Expr:
        reader = TermReader(self.data, self._factor, self.known)
        terms = tuple(reader.read(statement.terms))
        predictor = self._unknown(Linear(statement.name.name, terms)) if terms else fn.ZERO
        predictor += reader.offset
        for bar in dict.fromkeys(reader.bars):
            key = symbol(f"u{len(self.specification.unknowns)}")
            random = RandomTerms(statement.name.name, bar.terms, bar.columns, bar.correlated)
            self.specification.unknowns[key] = random
            predictor += key
        return INVERSE_LINKS[statement.link](predictor)
