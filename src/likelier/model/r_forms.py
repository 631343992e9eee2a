"""R's ways to write a model, rewritten as ours before any name is resolved.

What is put in stands at the place of what the user wrote, so errors and labels show their text.
"""

from dataclasses import replace

from likelier.errors import ModelError, listing
from likelier.families import family_names
from likelier.language import (
    Binary,
    Call,
    Definition,
    Items,
    Name,
    Node,
    Number,
    Place,
    Relation,
    Text,
    descendants,
    parse_expression,
    parse_model,
    rebuilt,
)
from likelier.model.advice import check_supported, misused_censoring, two_column_response
from likelier.model.r_aliases import RENAMED, Alias, aliases_of
from likelier.model.signatures import as_flag, flag, matched

_STANDARD_PACKAGES = ("base", "stats", "survival", "splines", "mgcv")


def translated(statement: Relation | Definition) -> Relation | Definition:
    if isinstance(statement, Definition):
        return replace(statement, value=in_our_words(statement.value))
    left, right = in_our_words(statement.left), statement.right
    density = right if isinstance(right, Call) and _is_density(right) else None
    if isinstance(left, Call) and left.name == "cbind":
        raise two_column_response(left, Name("Binomial", right.at) if density else right)
    if density and isinstance(left, Name) and density.args[:1] == (left,):
        raise density.args[0].at.error(
            f"The response is on the left of '~', so leave it out of {density.name}()."
        )
    if isinstance(left, Call) and left.name == "Surv":
        left = _survival_times(left, right)
    return replace(statement, left=left, right=in_our_words(right))


def in_our_words(node: Node) -> Node:
    return rebuilt(node, _rewritten)


def called_in(law: Place, argument: str) -> str:
    """What the text of a distribution calls one of our arguments, if it is a density of R's."""
    for node in descendants(parse_expression(f"({law.source})")):
        if isinstance(node, Call) and _is_density(node):
            meaning = _chosen(node, _aliases(node))[0].meaning
            for key, value in meaning.keywords if isinstance(meaning, Call) else ():
                if key.name == argument and isinstance(value, Name):
                    return value.name
    return argument


def defaults_taken(text: str) -> list[tuple[str, str, float]]:
    """Each density of R's in a model that leaves out an argument, with that and its value."""
    laws = [each.right for each in parse_model(text) if isinstance(each, Relation)]
    found = []
    for node in descendants(*laws):
        if isinstance(node, Call) and _is_density(node):
            alias, values = _chosen(node, _aliases(node))
            for name in (name for name in alias.arguments if name not in alias.held):
                if values[name].at is node.at and isinstance(value := values[name], Number):
                    found.append((node.name, name, value.value))
    return found


def _aliases(call: Call) -> list[Alias]:
    package, _, name = call.name.rpartition("::")
    found = [] if name in family_names() else aliases_of(name)
    if package and found and found[0].is_density and found[0].package != package:
        raise call.at.error(
            f"The {name} that is known is that of {found[0].package}, and another package's may "
            f"mean something else. It takes {listing(_arguments(found))}."
        )
    return found


def _is_density(call: Call) -> bool:
    return any(alias.is_density for alias in _aliases(call))


def _arguments(aliases: list[Alias]) -> list[str]:
    return list(dict.fromkeys(name for alias in aliases for name in alias.arguments))


def _rewritten(node: Node) -> Node:
    if isinstance(node, Binary) and node.op == "%in%":
        return _membership(node)
    if not isinstance(node, Call) or node.name in family_names():
        return node
    package, _, name = node.name.rpartition("::")
    if package in _STANDARD_PACKAGES:
        node = replace(node, name=name)
    check_supported(node)
    if node.name == "c" and not node.keywords:
        return Items(node.args, node.at)
    if node.name in RENAMED:
        return replace(node, name=RENAMED[node.name])
    aliases = _aliases(node)
    if not aliases or ("::" in node.name and not aliases[0].is_density):
        return node
    alias, given = _chosen(node, aliases)

    def placed(part: Node) -> Node:
        if isinstance(part, Name):
            return given[part.name]
        if isinstance(part, Call):
            keywords = tuple((replace(key, at=node.at), value) for key, value in part.keywords)
            return replace(part, keywords=keywords, at=node.at)
        return replace(part, at=node.at)

    return rebuilt(alias.meaning, placed)


def _chosen(call: Call, aliases: list[Alias]) -> tuple[Alias, dict[str, Node]]:
    """The first alias that suits a call, and the value of each of its arguments."""
    if aliases[0].is_density:
        # Whichever is asked for, it is the same distribution.
        call = replace(call, keywords=tuple(pair for pair in call.keywords if not _is_log(*pair)))
    try:
        given = matched(call, _arguments(aliases))
    except ModelError:
        if call.name.title() in family_names():
            raise call.at.error(f"The distribution is written {call.name.title()}.") from None
        raise
    for alias in aliases:
        values = {
            name: replace(value, at=call.at) for name, value in alias.defaults.items()
        } | given
        suits = set(given) <= set(alias.arguments) <= set(values)
        if suits and all(values[name] == value for name, value in alias.held.items()):
            for name, default in alias.defaults.items():
                if as_flag(default) is not None:
                    values[name] = Number(float(flag(values, name, True)), call.at)
            return alias, values
    raise _unsuited(call, aliases, given)


def _is_log(key: Name, value: Node) -> bool:
    return key.name == "log" and as_flag(value) is not None


def _unsuited(call: Call, aliases: list[Alias], given: dict[str, Node]) -> ModelError:
    lacking = [
        listing([name for name in alias.arguments if name not in given | alias.defaults])
        for alias in aliases
        if set(given) <= set(alias.arguments) and not alias.held
    ]
    if not lacking:
        ways = listing([f"({', '.join(alias.arguments)})" for alias in aliases], last="or")
        return call.at.error(f"{call.name}() takes {ways}, not {listing(list(given))} together.")
    message = f"{call.name}() needs {', or else '.join(dict.fromkeys(lacking))}."
    if aliases[0].is_density:
        message += " Give a new name to estimate an argument, or a number to hold it."
    return call.at.error(message)


def _membership(node: Binary) -> Node:
    """Between terms, %in% is nesting, which is left for their reader."""
    if not (isinstance(node.left, Name) and isinstance(node.right, Items) and node.right.items):
        return node
    tests: list[Node] = [Binary("==", node.left, item, node.at) for item in node.right.items]
    return Call("max", (Number(0, node.at), *tests), (), node.at)


def _survival_times(left: Call, law: Node) -> Call:
    """With its two or three arguments in order."""
    given = matched(left, ("time", "time2", "event", "type"))
    typed = given.pop("type", Text("", left.at))
    kind = typed.value if isinstance(typed, Text) else typed.at.source
    parts = tuple(given[name] for name in ("time", "time2", "event") if name in given)
    if "time" in given and (len(parts), kind) in ((2, ""), (2, "right"), (3, ""), (3, "counting")):
        return replace(left, args=parts, keywords=())
    if (len(parts), kind) == (2, "interval2"):
        ends = ", ".join(part.at.source for part in parts)
        raise left.at.error(f"Write Interval({ends}) ~ {law.at.source}")
    raise misused_censoring(left)
