"""Decide what each name in a model means, given the data's columns but not yet its rows."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from likelier.algebra import Expr, Role, constant, fn, numbered, symbol
from likelier.data import Table, as_label
from likelier.errors import ModelError, choices, suggest
from likelier.families import Family
from likelier.families.categories import Categories, Scale
from likelier.families.limits import entered_late
from likelier.language import (
    Binary,
    Call,
    Definition,
    Indexed,
    Items,
    Name,
    Node,
    Place,
    Text,
    Unary,
    children,
    parse_model,
)
from likelier.model.advice import CENSORING, misused_censoring
from likelier.model.home_tables import check_all_taken, check_holds, table_holding
from likelier.model.lags import LagReader, lagged
from likelier.model.laws import Law, Statements, SubModel, is_single, read_statements
from likelier.model.lowering import CONSTANTS, INVERSE_LINKS, lower
from likelier.model.r_forms import translated
from likelier.model.response_levels import scale_of, scale_without_data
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

_CUTS = "cut takes a name, or a list with one formula for each cut, as in cut=[a, a + d, a + 2*d]."


def specify(
    text: str,
    table: Table,
    parameters: Collection[str] = (),
    fixed: Mapping[str, float] | None = None,
    planned: bool = False,
    partial: bool = False,
) -> Specification:
    """Resolve a model's names. Those in `parameters` are parameters even if they are columns."""
    try:
        reader = LagReader(list(map(translated, parse_model(text))), table, parameters, planned)
        parsed, table = reader.read(), lagged(table, reader.lags)
        statements, specification = read_statements(parsed, table), Specification(text)
        names = _Names(specification, statements, table, table, parameters, fixed or {}, partial)
        for response, law in statements.observations:
            names.observe(response, law, planned)
        names.resolve_unused()
    except RecursionError:
        raise ModelError("The model's definitions are nested too deeply.") from None
    specification.lags = reader.lags
    check_all_taken(table, specification)
    responses = [part for each in specification.observations for part in each.response]
    if responses and all(part.is_constant for part in responses):
        left, _ = statements.observations[0]
        raise left.at.error("The left side of some '~' must name a column of the data.")
    return specification


def _label(node: Node) -> str:
    return node.name if isinstance(node, Name) else node.at.source


@dataclass
class _Names:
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

    def observe(self, left: Node, law: Law, planned: bool) -> None:
        censoring, entered = "", None
        parts: tuple[Node, ...] = (left,)
        if isinstance(left, Call) and left.name in CENSORING:
            censoring, parts = left.name, left.args
            if censoring == "Surv" and len(parts) == 3:
                entered, parts = parts[0], parts[1:]
            if len(parts) != 2 or left.keywords:
                raise misused_censoring(left)
        self.own, label = self.table, _label(left)
        if issubclass(law.family, Categories):
            response, scale, home = self._category(left, law, planned)
        else:
            response, scale = () if planned else tuple(self.data(node) for node in parts), None
            home = self._move_to(self.specification.columns_in(response), left)
        family, entry = self._family(law, scale), self.data(entered) if entered else None
        family = family if entry is None else entered_late(family, entry)
        used = self.specification.columns_in([*response, *family.expressions])
        if home is None:
            home = self._move_to(used, left)
        if home is not None:
            reached = self.specification.reached_from(family.expressions)
            check_holds(self.table, home, self.specification.columns_in(reached), left)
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
            label, subject, censoring, response, family, law.at, once and not planned, home, entry
        )
        self.specification.observations.append(observation)

    def _move_to(self, columns: Collection[str], left: Node) -> int | None:
        if (home := table_holding(self.table, columns, left)) is not None:
            self.own = self.table.parts[home]
        return home

    def _category(
        self, left: Node, law: Law, planned: bool
    ) -> tuple[tuple[Expr, ...], Scale | None, int | None]:
        """A response that is one of some categories, with those and its table."""
        assert issubclass(law.family, Categories)
        if not isinstance(left, Name):
            raise left.at.error(f"The response of {law.family.name} must be a column, as it is.")
        if planned:
            return (), None, None
        home = self._move_to([column := self._column(left.name, left.at)], left)
        if self.partial and law.levels is None and not self.own.categories(column):
            raise law.at.error("Partitions may hold different categories. Give levels=[...].")
        scale = scale_of(law.family, column, self.own, law.levels, law.at)
        return (self._input(Input(column, scale=scale)),), scale, home

    def resolve_unused(self) -> None:
        """A definition that no distribution uses may name a quantity, but not add parameters."""
        n_unknowns = len(self.specification.unknowns)
        for name, (left, _) in self.statements.latent.items():
            if name not in self.specification.named:
                raise left.at.error(f"No distribution in the model uses {left.at.source}.")
        self.own = self.table
        for name, statement in self.statements.named.items():
            if name in self.by_category:
                continue
            used = list(self.specification.named)
            self._parameter(name)
            if len(self.specification.unknowns) > n_unknowns:
                raise statement.name.at.error(
                    f"No distribution in the model uses {name}.{choices(name, used)}"
                )

    def _family(self, law: Law, scale: Scale | None = None) -> Family:
        if issubclass(law.family, Categories):
            scale = scale or scale_without_data(
                law.arguments[law.family.vector], law.levels, law.at
            )
            of_categories = self._ordinal if law.family.ordered else self._logits
            return law.family(of_categories(law, scale), (), scale)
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

    def _listed(self, node: Items, name: str, scale: Scale) -> list[Expr]:
        if len(node.items) != len(scale.levels) - 1:
            raise node.at.error(
                f"There are {len(scale.levels)} categories, so {name} needs "
                f"{len(scale.levels) - 1} values, not {len(node.items)}."
            )
        return list(map(self._whole, node.items))

    def _ordinal(self, law: Law, scale: Scale) -> dict[str, Expr]:
        loc, written = law.arguments["loc"], law.arguments["cut"]
        omitted = law.fresh.get("loc", "")
        if isinstance(written, Items):
            cuts = self._listed(written, "cut", scale)
        elif isinstance(written, Name | None):
            name = written.name if written else law.fresh["cut"]
            if name in self.statements.named:
                raise self.statements.named[name].name.at.error(_CUTS)
            cuts = [self._unknown(Scalar(f"{name}[{k}]")) for k in range(1, len(scale.levels))]
            if not any(cuts[0] is own[0] for own in self.specification.cuts):
                self.intercepts |= dict.fromkeys(
                    self._summands(loc or Name(omitted, law.at)), cuts[0]
                )
                self.specification.cuts.append(tuple(cuts))
            elif tuple(cuts) not in self.specification.cuts:
                raise law.at.error(f"Responses that share {name} must have as many categories.")
        else:
            raise written.at.error(_CUTS)
        modelled = omitted in (*self.statements.named, *self.parameters)
        location = self._whole(loc) if loc else self._parameter(omitted) if modelled else fn.ZERO
        return {"loc": location} | {f"cut[{k + 1}]": cut for k, cut in enumerate(cuts)}

    def _summands(self, node: Node | None, opened: tuple[str, ...] = ()) -> list[str]:
        """The names that are simply added or subtracted in a formula."""
        if isinstance(node, Unary) or (isinstance(node, Binary) and node.op in ("+", "-")):
            return [name for part in children(node) for name in self._summands(part, opened)]
        if not isinstance(node, Name) or node.name in opened:
            return []
        defined = self.statements.named.get(node.name)
        formula = defined.value if isinstance(defined, Definition) else None
        return [node.name, *self._summands(formula, (*opened, node.name))]

    def _logits(self, law: Law, scale: Scale) -> dict[str, Expr]:
        written, names = law.arguments["logits"], [f"logits[{k}]" for k in scale.levels[1:]]
        if isinstance(written, Items):
            return dict(zip(names, self._listed(written, "logits", scale), strict=True))
        found, outer = {}, self.category
        for name, self.category in zip(names, scale.levels[1:], strict=True):
            found[name] = self._whole(written) if written else self._parameter(law.fresh["logits"])
        self.category = outer
        return found

    def _own_name(self, name: str) -> str:
        return name if self.category is None or self.data_only else f"{name}[{self.category}]"

    def _whole(self, node: Node) -> Expr:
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
            return self._input(Input(self.table.require(name)))
        if name in self.statements.named or name in self.fixed:
            return self._parameter(name)
        if not self.data_only and (name in self.parameters or name in self.statements.omitted):
            return self._parameter(name)
        if column := self.own.find(name):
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
        return self._unknown(PerLevel(self._own_name(node.name), self._index(node)))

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
        outer, self.data_only, self.category = (self.data_only, self.category), False, None
        family = self._family(law)
        self.data_only, self.category = outer
        self.open_definitions.pop()
        if family.atom_at_zero and not family.discrete:
            raise law.at.error(
                "A latent variable is discrete or continuous, and this is both. Write it as the "
                "product of two: a Bernoulli one, and one for its size."
            )
        return self._unknown(Hidden(name, self._index(left), family, law.at))

    def match(self, column: Name, label: Text) -> Expr:
        found = self._column(column.name, column.at)
        levels = self._holder(found).labels(found).levels
        if as_label(label.value) not in levels and not self.partial:
            hint = suggest(label.value, levels)
            raise label.at.error(f"Column {found!r} never holds {label.value!r}.{hint}")
        return self._input(Input(found, as_label(label.value)))

    def _column(self, name: str, at: Place) -> str:
        if column := (self.table if name in self.table.names else self.own).find(name):
            return column
        raise at.error(f"The data have no column {name!r}.{suggest(name, self.table.names)}")

    def _holder(self, column: str) -> Table:
        return self.own if self.own.find(column) else self.table

    def _factor(self, node: Name, forced: bool) -> str | None:
        if not forced and node.name not in self.table.names and node.name in self.statements.named:
            return None
        column = self._column(node.name, node.at)
        return column if forced or not self._holder(column).is_numeric(column) else None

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
        if statement is None and name in self.fixed:
            self.specification.fixed[name] = self.fixed[name]
            return named.setdefault(name, constant(self.fixed[name]))
        own = self._own_name(name)
        if statement is None:
            return self._unknown(Scalar(own))
        if own in named:
            return named[own]
        if name in self.open_definitions:
            raise statement.name.at.error(f"{name} is defined in terms of itself.")
        self.open_definitions.append(name)
        self.by_category |= {name} - {own}
        if isinstance(statement, Definition):
            named[own] = self._whole(statement.value)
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
        predictor = (self._unknown(linear) if linear.terms else fn.ZERO) + reader.offset
        for bar in dict.fromkeys(reader.bars):
            key = symbol(f"u{len(self.specification.unknowns)}")
            random = RandomTerms(name, bar.terms, bar.columns, bar.correlated)
            self.specification.unknowns[key] = random
            predictor += key
        return INVERSE_LINKS[statement.link](predictor)
