"""From model text to a specification: each observation, with its response and its table."""

from collections.abc import Collection, Mapping

from likelier.algebra import Expr
from likelier.data import Table
from likelier.errors import ModelError, choices
from likelier.families.categories import Categories
from likelier.families.limits import entered_late
from likelier.language import (
    Call,
    Definition,
    Name,
    Node,
    parse_model,
)
from likelier.model.advice import CENSORING, misused_censoring
from likelier.model.home_tables import check_all_taken, check_holds, table_holding
from likelier.model.lags import LagReader, lagged
from likelier.model.laws import Law, is_single, read_statements
from likelier.model.r_forms import translated
from likelier.model.scope import Names
from likelier.model.specification import (
    Input,
    Observation,
    Specification,
)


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
        statements = read_statements(parsed, table)
        specification = Specification(text, lags=reader.lags)
        names = Names(specification, statements, table, table, parameters, fixed or {}, partial)
        for left, law in statements.observations:
            specification.observations.append(_observation(names, left, law, planned))
        _resolve_unused(names)
    except RecursionError:
        raise ModelError("The model's definitions are nested too deeply.") from None
    check_all_taken(table, specification)
    responses = [part for each in specification.observations for part in each.response]
    if responses and all(part.is_constant for part in responses):
        left, _ = statements.observations[0]
        raise left.at.error("The left side of some '~' must name a column of the data.")
    return specification


def _label(node: Node) -> str:
    return node.name if isinstance(node, Name) else node.at.source


def _censored(left: Node) -> tuple[str, tuple[Node, ...], Node | None]:
    """The kind of censoring, the parts of the response, and any time of entry."""
    if not isinstance(left, Call) or left.name not in CENSORING:
        return "", (left,), None
    late = left.name == "Surv" and len(left.args) == 3
    if len(left.args) != 2 + late or left.keywords:
        raise misused_censoring(left)
    return left.name, left.args[-2:], left.args[0] if late else None


def _observation(names: Names, left: Node, law: Law, planned: bool) -> Observation:
    specification, table = names.specification, names.table
    censoring, parts, entered = _censored(left)
    names.own, scale = table, None
    if issubclass(law.family, Categories) and not isinstance(left, Name):
        raise left.at.error(f"The response of {law.family.name} must be a column, as it is.")
    if planned:
        response, home = tuple[Expr, ...](), None
    elif issubclass(law.family, Categories) and isinstance(left, Name):
        from likelier.model.response_levels import scale_of

        home = _move_to(names, [column := names.column(left.name, left.at)], left)
        scale = scale_of(law, column, names.own, names.partial)
        response = (names.read(Input(column, scale=scale)),)
    else:
        response = tuple(map(names.data, parts))
        home = _move_to(names, specification.columns_in(response), left)
    family, entry = names.family(law, scale), names.data(entered) if entered else None
    family = family if entry is None else entered_late(family, entry)
    used = specification.columns_in([*response, *family.expressions])
    if (home := _move_to(names, used, left) if home is None else home) is not None:
        reached = specification.reached_from(family.expressions)
        check_holds(table, home, specification.columns_in(reached), left)
    once = used <= table.single
    if planned and is_single(left, table):
        raise left.at.error("A planned study cannot hold a measurement that is made only once.")
    if response and all(part.is_constant for part in response) and not once:
        raise left.at.error(
            "A number on the left of '~' is one measurement, so its distribution cannot differ "
            "from row to row."
        )
    subject = _label(parts[0] if censoring == "Surv" else left)
    if isinstance(defined := names.statements.named.get(subject), Definition):
        subject = _label(defined.value)
    once &= not planned
    return Observation(
        _label(left), subject, censoring, response, family, law.at, once, home, entry
    )


def _move_to(names: Names, columns: Collection[str], left: Node) -> int | None:
    """Resolve names in the table that holds some columns, and return which that is."""
    if (home := table_holding(names.table, columns, left)) is not None:
        names.own = names.table.parts[home]
    return home


def _resolve_unused(names: Names) -> None:
    """A definition that no distribution uses may name a quantity, but not add parameters."""
    specification, statements = names.specification, names.statements
    n_unknowns, names.own = len(specification.unknowns), names.table
    for name, (left, _) in statements.latent.items():
        if name not in specification.named:
            raise left.at.error(f"No distribution in the model uses {left.at.source}.")
    for name in names.by_category & specification.named.keys():
        if not specification.is_data(specification.named[name]):
            raise statements.named[name].name.at.error(
                f"{name} has a value for each category, so nothing else can use it."
            )
    for name in (name for name in statements.named if name not in names.by_category):
        used = list(specification.named)
        names.parameter(name)
        if len(specification.unknowns) > n_unknowns:
            raise statements.named[name].name.at.error(
                f"No distribution in the model uses {name}.{choices(name, used)}"
            )
