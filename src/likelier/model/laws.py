"""Sort a model's statements by kind, and match each family's arguments to their names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import field

from likelier.data import Table
from likelier.errors import listing, near_names
from likelier.families import Family, family_names, find_family
from likelier.families.categories import Categories
from likelier.language import (
    Call,
    Definition,
    Indexed,
    Items,
    Name,
    Node,
    Number,
    Place,
    Relation,
    Unary,
    children,
    descendants,
)
from likelier.model.advice import CENSORING, missing_family, unknown_family
from likelier.model.lowering import FUNCTIONS, INVERSE_LINKS
from likelier.model.terms import TERM_FUNCTIONS
from likelier.records import dataclass


@dataclass
class Law:
    """A family as written. An omitted argument is None."""

    family: type[Family]
    arguments: dict[str, Node | None]
    parts: list["Law"]
    at: Place
    fresh: dict[str, str] = field(default_factory=dict)
    """The parameter that stands for each omitted argument."""
    levels: Node | None = None
    """The categories, if they are listed."""

    def flatten(self) -> list["Law"]:
        return [law for part in self.parts for law in part.flatten()] + [self]


@dataclass(frozen=True)
class SubModel:
    name: Name
    link: str
    terms: Node


@dataclass
class Statements:
    observations: list[tuple[Node, Law]] = field(default_factory=list)
    latent: dict[str, tuple[Indexed, Law]] = field(default_factory=dict)
    named: dict[str, Definition | SubModel] = field(default_factory=dict)
    omitted: set[str] = field(default_factory=set)


def read_statements(parsed: Sequence[Relation | Definition], table: Table) -> Statements:
    found = Statements()
    relations = [statement for statement in parsed if isinstance(statement, Relation)]
    modelled = _unclaimed(parsed, table)
    for relation in relations:
        if _is_observation(relation, table):
            left, law = relation.left, _read_law(relation.right, modelled)
            if isinstance(left, Indexed):
                _add_latent(found, left, law, table)
            else:
                found.observations.append((left, law))
    every = [*found.observations, *found.latent.values()]
    laws = [(left, law) for left, top in every for law in top.flatten()]
    # A single measurement is of something in the rest of the model, so its names refer to that.
    arguments = [
        n for left, law in laws if not is_single(left, table) for n in law.arguments.values()
    ]
    written = {node.name for node in arguments if isinstance(node, Name)}
    found.omitted = _name_omitted([law for _, law in laws], written)
    for statement in parsed:
        if isinstance(statement, Definition):
            _add_named(found, statement, table)
        elif not _is_observation(statement, table):
            _add_named(found, _read_sub_model(statement, found, table), table)
    if not found.observations:
        raise parsed[0].at.error(
            "The model needs a statement that gives the data a distribution, such as "
            "y ~ Normal(mean=mu, sd=sigma)."
        )
    return found


def is_single(response: Node, table: Table) -> bool:
    """Whether it is a number, or a column that was given as one value."""
    if isinstance(response, Name):
        return response.name in table.single
    return isinstance(response, Number) or (
        isinstance(response, Unary) and is_single(response.operand, table)
    )


def _unclaimed(parsed: Sequence[Relation | Definition], table: Table) -> set[str]:
    """The names of sub-models that nothing mentions, which must be meant for omitted arguments."""
    names = [s.left for s in parsed if isinstance(s, Relation) and not _is_observation(s, table)]
    if not names:
        return set()
    rights = [s.right if isinstance(s, Relation) else s.value for s in parsed]
    mentioned = {node.name for node in descendants(*rights) if isinstance(node, Name)}
    return {
        n.name for left in names for n in (left, *children(left)) if isinstance(n, Name)
    } - mentioned


def _family_of(node: Node) -> type[Family] | None:
    return find_family(node.name) if isinstance(node, Name | Call) else None


def _is_observation(relation: Relation, table: Table) -> bool:
    left, right = relation.left, relation.right
    if isinstance(left, Call) and left.name in CENSORING:
        if not _family_of(right) and _is_terms(right, table):
            raise missing_family(relation)
        return True
    if isinstance(right, Call) and right.name not in TERM_FUNCTIONS:
        return bool(right.keywords or _family_of(right) or near_names(right.name, family_names()))
    if isinstance(right, Name) and right.name in table.names:
        return bool(_family_of(right)) and isinstance(left, Name) and left.name in table.names
    return _family_of(right) is not None


def _is_terms(node: Node, table: Table) -> bool:
    if isinstance(node, Call):
        return node.name in TERM_FUNCTIONS
    return not isinstance(node, Name) or bool(table.find(node.name))


def _read_law(node: Node, modelled: set[str]) -> Law:
    family = _family_of(node)
    if family is None:
        raise unknown_family(node)
    args, keywords = (node.args, node.keywords) if isinstance(node, Call) else ((), ())
    n_parts = family.wraps.start
    while n_parts < len(args) and n_parts + 1 in family.wraps and _is_law(args[n_parts]):
        n_parts += 1
    if len(args) < n_parts:
        wanted = "a distribution" if n_parts == 1 else f"at least {n_parts} distributions"
        raise node.at.error(f"{family.name} takes {wanted} before its other arguments.")
    forms, levels = family.forms_for(n_parts), None
    given: dict[str, Node] = {}
    # A list is one argument where there is an element for each category, and otherwise several.
    items = _items
    if issubclass(family, Categories):
        items, levels = _whole, next((v for key, v in keywords if key.name == "levels"), None)
        keywords = tuple((key, value) for key, value in keywords if value is not levels)
    positional = [item for arg in args[n_parts:] for item in items(arg)]
    if len(positional) > len(forms[0]):
        raise positional[-1].at.error(
            f"Too many arguments: {family.name} takes {listing(list(forms[0]))}."
        )
    given.update(zip(forms[0], positional, strict=False))
    known = list(dict.fromkeys(name for form in forms for name in form))
    for key, value in keywords:
        numbered = [name for name in known if name.rstrip("0123456789") == key.name]
        names = [key.name] if key.name in known else numbered
        if not names:
            hint = f"Its arguments are {listing(known + ['levels'] * (items is _whole))}."
            raise key.at.error(f"{family.name} has no argument {key.name!r}. {hint}")
        if len(items(value)) != len(names):
            raise value.at.error(f"{key.name} needs {len(names)} value{'s' * (len(names) > 1)}.")
        if set(names) & set(given):
            raise key.at.error(f"{key.name} is given twice.")
        given.update(zip(names, items(value), strict=True))
    possible = [form for form in forms if set(given) <= set(form)]
    form = max(possible, key=lambda form: len(modelled & (form.keys() - given)), default=None)
    if form is None:
        ways = listing([f"({', '.join(form)})" for form in forms], last="or")
        raise node.at.error(f"{family.name} takes {ways}, not {listing(list(given))} together.")
    given |= {k: Number(v, node.at) for k, v in family.defaults.items() if k not in given}
    for name in family.data_arguments:
        if name not in given:
            raise node.at.error(f"{family.name} needs {name}: a column or a number.")
    parts = [_read_law(arg, modelled) for arg in args[:n_parts]]
    for part in (part for part in parts if issubclass(part.family, Categories)):
        raise part.at.error(
            f"{family.name} cannot hold {part.family.name}, which is of categories."
        )
    return Law(family, {name: given.get(name) for name in form}, parts, node.at, levels=levels)


def _is_law(node: Node) -> bool:
    return bool(_family_of(node)) or (isinstance(node, Call) and node.name not in FUNCTIONS)


def _items(node: Node) -> tuple[Node, ...]:
    return node.items if isinstance(node, Items) else (node,)


def _whole(node: Node) -> tuple[Node, ...]:
    return (node,)


def _name_omitted(laws: list[Law], written: set[str]) -> set[str]:
    """Name each omitted argument after itself, with a number if that name would recur."""
    omitted = [(law, name) for law in laws for name, n in law.arguments.items() if n is None]
    counts = Counter(name for _, name in omitted)
    taken: set[str] = set()
    for law, name in omitted:
        fresh, number = name, 0
        while fresh in taken or fresh in written or (counts[name] > 1 and not number):
            number += 1
            fresh = f"{name}{number}"
        law.fresh[name] = fresh
        taken.add(fresh)
    return taken


def _read_sub_model(relation: Relation, found: Statements, table: Table) -> SubModel:
    left, right, link = relation.left, relation.right, "identity"
    if isinstance(left, Call) and len(left.args) == 1 and isinstance(left.args[0], Name):
        left, link = left.args[0], left.name
    if not isinstance(left, Name) or (
        left.name not in found.omitted and (left.name in table.names or not found.observations)
    ):
        raise missing_family(relation) if _is_terms(right, table) else unknown_family(right)
    if link not in INVERSE_LINKS:
        links = listing(list(INVERSE_LINKS)[1:])
        raise relation.left.at.error(f"There is no link {link!r}. The links are {links}.")
    return SubModel(left, link, right)


def _add_latent(found: Statements, left: Indexed, law: Law, table: Table) -> None:
    if left.name in table.names:
        raise left.at.error(
            f"{left.name} is a column of the data. For a response, leave out the index, and for a "
            "latent variable, choose another name."
        )
    if left.name in found.latent:
        raise left.at.error(f"{left.name} is given two distributions.")
    found.latent[left.name] = left, law


def _add_named(found: Statements, statement: Definition | SubModel, table: Table) -> None:
    name = statement.name
    value = statement.value if isinstance(statement, Definition) else None
    if isinstance(value, Call) and _family_of(value):
        raise name.at.error(
            f"Write '~' to give {name.name} a distribution: {name.name} ~ {value.at.source}"
        )
    if name.name in found.named or name.name in found.latent:
        raise name.at.error(f"{name.name} is defined twice.")
    if name.name in table.names and name.name not in found.omitted:
        raise name.at.error(f"{name.name} is a column of the data, so it cannot also be defined.")
    found.named[name.name] = statement
