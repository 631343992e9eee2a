"""The arguments of a family of categories, of which one has an element for each but one."""

from collections.abc import Collection
from typing import Protocol

from likelier.algebra import Expr, fn
from likelier.families.categories import Categories, Scale
from likelier.language import Binary, Definition, Items, Name, Node, Unary, children
from likelier.model.laws import Law, Statements
from likelier.model.response_levels import scale_without_data
from likelier.model.specification import Scalar, Specification, Unknown

_CUTS = "cut takes a name, or a list with one formula for each cut, as in cut=[a, a + d, a + 2*d]."


class _Names(Protocol):
    specification: Specification
    statements: Statements
    parameters: Collection[str]
    category: str | None
    intercepts: dict[str, Expr]

    def whole(self, node: Node) -> Expr: ...

    def parameter(self, name: str) -> Expr: ...

    def unknown(self, wanted: Unknown) -> Expr: ...


def of_categories(names: _Names, law: Law, scale: Scale | None) -> Categories:
    """With no `scale` from the data, the categories are those that the law itself shows."""
    assert issubclass(law.family, Categories)
    scale = scale or scale_without_data(law.arguments[law.family.vector], law.levels, law.at)
    arguments = _ordinal if law.family.ordered else _logits
    return law.family(arguments(names, law, scale), (), scale)


def _listed(names: _Names, node: Items, argument: str, scale: Scale) -> list[Expr]:
    if len(node.items) != (count := len(scale.levels)) - 1:
        raise node.at.error(
            f"There are {count} categories, so {argument} needs {count - 1} values, not "
            f"{len(node.items)}."
        )
    return list(map(names.whole, node.items))


def _ordinal(names: _Names, law: Law, scale: Scale) -> dict[str, Expr]:
    """A location that is left out is 0, unless the model or an option names it."""
    loc, written, omitted = law.arguments["loc"], law.arguments["cut"], law.fresh.get("loc", "")
    if isinstance(written, Items):
        cuts = _listed(names, written, "cut", scale)
    elif isinstance(written, Name | None):
        name = written.name if written else law.fresh["cut"]
        cuts = _free_cuts(names, law, name, len(scale.levels) - 1, loc or Name(omitted, law.at))
    else:
        raise written.at.error(_CUTS)
    modelled = omitted in (*names.statements.named, *names.parameters)
    location = names.whole(loc) if loc else names.parameter(omitted) if modelled else fn.ZERO
    return {"loc": location} | {f"cut[{k + 1}]": cut for k, cut in enumerate(cuts)}


def _free_cuts(names: _Names, law: Law, name: str, count: int, loc: Node) -> list[Expr]:
    """They stand in for the intercept of the first response that has them."""
    if name in names.statements.named:
        raise names.statements.named[name].name.at.error(_CUTS)
    cuts, known = (
        [names.unknown(Scalar(f"{name}[{k + 1}]")) for k in range(count)],
        names.specification.cuts,
    )
    if not any(cuts[0] is own[0] for own in known):
        names.intercepts |= dict.fromkeys(_summands(names.statements, loc), cuts[0])
        known.append(tuple(cuts))
    elif tuple(cuts) not in known:
        raise law.at.error(f"Responses that share {name} must have as many categories.")
    return cuts


def _summands(statements: Statements, node: Node | None, opened: tuple[str, ...] = ()) -> list[str]:
    """The names that are simply added or subtracted in a formula."""
    if isinstance(node, Unary) or (isinstance(node, Binary) and node.op in ("+", "-")):
        return [name for part in children(node) for name in _summands(statements, part, opened)]
    if not isinstance(node, Name) or node.name in opened:
        return []
    defined = statements.named.get(node.name)
    formula = defined.value if isinstance(defined, Definition) else None
    return [node.name, *_summands(statements, formula, (*opened, node.name))]


def _logits(names: _Names, law: Law, scale: Scale) -> dict[str, Expr]:
    """One formula is resolved again for each category, which so gets parameters of its own."""
    written, labels = law.arguments["logits"], [f"logits[{level}]" for level in scale.levels[1:]]
    if isinstance(written, Items):
        return dict(zip(labels, _listed(names, written, "logits", scale), strict=True))
    found, outer = {}, names.category
    for label, level in zip(labels, scale.levels[1:], strict=True):
        names.category = level
        found[label] = names.whole(written) if written else names.parameter(law.fresh["logits"])
    names.category = outer
    return found
