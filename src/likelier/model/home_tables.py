"""Which of several tables each observation takes."""

from collections.abc import Collection

from likelier.data import Stack, Table
from likelier.errors import DataError, listing
from likelier.language import Node
from likelier.model.specification import Specification


def table_holding(table: Table, columns: Collection[str], left: Node) -> int | None:
    """The one that holds a response's columns. None if there is one table, or no column."""
    if not isinstance(table, Stack) or not columns:
        return None
    holders = [k for k, part in enumerate(table.parts) if all(part.has_column(c) for c in columns)]
    if not holders:
        raise left.at.error(f"No one table holds all of {listing(sorted(columns))}.")
    if holders[1:]:
        raise DataError(
            f"{left.at.source} is in {listing([table.parts[k].called for k in holders])}, and a "
            "response must be in one table only. Give each its own name and its own observation, "
            "or join them into one table with a column that tells them apart."
        )
    return holders[0]


def check_holds(table: Table, home: int, columns: Collection[str], left: Node) -> None:
    own = table.parts[home]
    for column in (column for column in sorted(columns) if not own.has_column(column)):
        others = listing([part.called for part in table.parts if part.has_column(column)])
        raise left.at.error(
            f"{left.at.source} is in {own.called}, and its distribution uses {column}, which is a "
            f"column of {others} only. Add the column to {own.called} or, if {column} is meant as "
            "a parameter, give it another name."
        )


def check_all_taken(table: Table, specification: Specification) -> None:
    taken = {observation.table for observation in specification.observations}
    for k, part in enumerate(table.parts if isinstance(table, Stack) else ()):
        if k not in taken:
            raise DataError(
                f"The model has no response in {part.called}, whose columns are "
                f"{listing(part.names)}. Tables are not joined: each needs an observation."
            )
