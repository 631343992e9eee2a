"""Which categories a response has, and in what order."""

import itertools
from collections import Counter
from collections.abc import Sequence

from likelier.data import Table, as_label
from likelier.data.spelling import spell
from likelier.errors import DataError, listing
from likelier.families.categories import MAX_CATEGORIES, Categories, Scale
from likelier.language import Items, Name, Node, Number, Place, Text, Unary
from likelier.model.laws import Law


def scale_of(law: Law, column: str, table: Table, partial: bool) -> Scale:
    """That of a column. One that is categorical keeps the levels that never occur."""
    assert issubclass(law.family, Categories)
    numeric, labels = table.is_numeric(column), table.labels(column)
    if law.levels is not None:
        return _written_scale(law.levels, dict(zip(labels.values, labels.levels, strict=True)))
    if partial:
        raise law.at.error("Partitions may hold different categories. List them with levels=[...].")
    levels, values = labels.levels, labels.values
    if declared := table.categories(column):
        levels, values = declared.levels, declared.values
    _check_count(levels, f"Column {column!r}")
    numbers = numeric or not any(isinstance(value, str) for value in values)
    if law.family.ordered and not (numbers or (declared and declared.ordered)):
        example = ", ".join(f'"{level}"' for level in levels)
        raise law.at.error(
            f"Column {column!r} holds labels, and their order cannot be guessed. List them from "
            f"the lowest to the highest, as in levels=[{example}] but in the right order."
        )
    return _scale(levels, values)


def scale_without_data(elements: Node | None, written: Node | None, at: Place) -> Scale:
    """That of a planned response or a latent variable."""
    if written is not None:
        return _written_scale(written, {})
    if isinstance(elements, Items) and 0 < len(elements.items) < MAX_CATEGORIES:
        return Scale.of_size(len(elements.items) + 1)
    raise at.error("No column shows the categories here, so list them, as in levels=[1, 2, 3].")


def _written_scale(written: Node, spelt: dict[object, str]) -> Scale:
    """From a list in the model. `spelt` gives the data's own spelling of each number."""
    if not isinstance(written, Items):
        raise written.at.error('levels takes a list, as in levels=["low", "middle", "high"].')
    values = list(map(_value, written.items))
    levels = [v if isinstance(v, str) else spelt.get(v, spell(v)) for v in values]
    if repeated := [level for level, count in Counter(levels).items() if count > 1]:
        raise written.at.error(f"The level {repeated[0]!r} is listed twice.")
    if not 2 <= len(levels) <= MAX_CATEGORIES:
        raise written.at.error(f"List from 2 to {MAX_CATEGORIES} levels.")
    return _scale(levels, values)


def _value(node: Node) -> str | float:
    if isinstance(node, Text | Name):
        return as_label(node.value if isinstance(node, Text) else node.name)
    if isinstance(node, Number):
        return int(node.value) if node.value.is_integer() else node.value
    if isinstance(node, Unary) and not isinstance(size := _value(node.operand), str):
        return -size if node.op == "-" else size
    raise node.at.error("A level is a number, or a label in quotes.")


def _check_count(levels: Sequence[str], subject: str) -> None:
    if len(levels) < 2:
        raise DataError(
            f"{subject} holds {listing([repr(level) for level in levels]) or 'nothing'} alone, and "
            "there must be at least two categories. List them with levels=[...]."
        )
    if len(levels) > MAX_CATEGORIES:
        raise DataError(
            f"{subject} has {len(levels):,} different values, and the limit is {MAX_CATEGORIES} "
            "categories. Merge some, or use a family for numbers."
        )


def _scale(levels: Sequence[str], values: Sequence[object]) -> Scale:
    """Whole numbers in increasing order count as themselves."""
    whole = [int(value) for value in values if isinstance(value, int) and abs(value) < 2**53]
    if len(whole) == len(values) and all(a < b for a, b in itertools.pairwise(whole)):
        return Scale(tuple(levels), tuple(whole))
    return Scale.counted(levels)
