"""The arguments of a family of categories, of which one has an element for each but one."""

from collections.abc import Collection
from typing import Protocol

import numpy as np

from likelier.algebra import Expr, differentiate, fn
from likelier.families.categories import Categories, Ordinal, Scale
from likelier.language import Binary, Definition, Items, Name, Node, Unary, children
from likelier.model.laws import Law, Statements
from likelier.model.response_levels import scale_without_data
from likelier.model.specification import Linear, Scalar, Specification, Unknown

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
    added = set(_summands(names.statements, loc or Name(omitted, law.at)))
    added -= _used_otherwise(names.statements)
    if isinstance(written, Items):
        cuts = _listed(names, written, "cut", scale)
        names.intercepts |= dict.fromkeys(added if _can_shift(names, cuts) else (), fn.ZERO)
    elif isinstance(written, Name | None):
        name = written.name if written else law.fresh["cut"]
        cuts = _free_cuts(names, law, name, len(scale.levels) - 1, added)
    else:
        raise written.at.error(_CUTS)
    modelled = omitted in (*names.statements.named, *names.parameters)
    location = names.whole(loc) if loc else names.parameter(omitted) if modelled else fn.ZERO
    return {"loc": location} | {f"cut[{k + 1}]": cut for k, cut in enumerate(cuts)}


def _free_cuts(names: _Names, law: Law, name: str, count: int, added: set[str]) -> list[Expr]:
    """For the first response that has them, they are the intercept of what is `added` to it."""
    if name in names.statements.named:
        raise names.statements.named[name].name.at.error(_CUTS)
    cuts, known = (
        [names.unknown(Scalar(f"{name}[{k + 1}]")) for k in range(count)],
        names.specification.cuts,
    )
    if not any(cuts[0] is own[0] for own in known):
        names.intercepts |= dict.fromkeys(added, cuts[0])
        known.append(tuple(cuts))
    elif tuple(cuts) not in known:
        raise law.at.error(f"Responses that share {name} must have as many categories.")
    return cuts


def _can_shift(names: _Names, cuts: list[Expr]) -> bool:
    """Whether some change in their parameters moves all the cuts alike, as an intercept would."""
    unknowns = names.specification.unknowns.items()
    free = [
        k for k, u in unknowns if isinstance(u, Scalar) or (isinstance(u, Linear) and () in u.terms)
    ]
    slopes = [differentiate(cuts, key) for key in free]
    ways = np.array([[s.value for s in own] for own in slopes if all(s.is_constant for s in own)])
    ways, shift = ways.reshape(-1, len(cuts)), np.ones(len(cuts))
    return bool(len(ways)) and np.allclose(np.linalg.lstsq(ways.T, shift)[0] @ ways, shift)


def _used_otherwise(statements: Statements) -> set[str]:
    """The names on which any argument depends, other than the location of an ordinal response."""
    laws = [
        law
        for _, top in (*statements.observations, *statements.latent.values())
        for law in top.flatten()
    ]
    nodes = [
        node or Name(law.fresh[name], law.at)
        for law in laws
        for name, node in law.arguments.items()
        if not (law.family is Ordinal and name == "loc")
    ]
    found: set[str] = set()
    for node in nodes:
        nodes += children(node)
        if isinstance(node, Name) and node.name not in found:
            found.add(node.name)
            if isinstance(defined := statements.named.get(node.name), Definition):
                nodes.append(defined.value)
    return found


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
