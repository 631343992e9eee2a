"""Choosing rows by the values in their columns."""

from collections.abc import Iterable, Mapping

import numpy as np

from likelier.arrays import Mask
from likelier.data.spelling import spell
from likelier.data.table import Table
from likelier.errors import DataError, listing, suggest

# Suggestions come from this many rows at most, so that refusing stays quick.
_ROWS_FOR_SUGGESTIONS = 20_000


def select(table: Table, where: Mapping[str, object] | None) -> Table:
    """The rows in which every named column holds its value, or one of its listed values.

    Of several tables, one that lacks the column keeps its rows.
    """
    filters = _filters(table, where)
    return table.each(lambda part: _selected(part, [f for f in filters if part.find(f[0])]))


def _selected(table: Table, filters: list[tuple[str, list[str]]]) -> Table:
    if not filters:
        return table
    chosen = np.logical_and.reduce([_rows_with(table, name, words) for name, words in filters])
    if not chosen.any():
        conditions = [
            f"{name} = {listing([repr(word) for word in words], last='or')}"
            for name, words in filters
        ]
        raise DataError(f"No row has {listing(conditions)} together, though each occurs alone.")
    return table.take(chosen)


def matching(table: Table, where: Mapping[str, object] | None) -> Mask:
    """Which rows `select` would keep, for a part of the data, in which there may be none."""
    chosen = np.ones(len(table), dtype=bool)
    for name, words in _filters(table, where):
        chosen &= np.any([table.equals(name, word) for word in words], axis=0)
    return chosen


def _filters(table: Table, where: Mapping[str, object] | None) -> list[tuple[str, list[str]]]:
    if where is not None and not isinstance(where, Mapping):
        raise DataError(
            f"where must map columns to values, such as {{'site': 'A'}}, not be {where!r}."
        )
    return [(table.require(str(name)), _words(wanted)) for name, wanted in (where or {}).items()]


def _words(wanted: object) -> list[str]:
    if isinstance(wanted, np.ndarray):
        wanted = wanted.ravel()
    if isinstance(wanted, Iterable) and not isinstance(wanted, str | bytes):
        return [spell(value) for value in wanted]
    return [spell(wanted)]


def _rows_with(table: Table, name: str, words: list[str]) -> Mask:
    if not words:
        raise DataError(f"The list of values for column {name!r} is empty.")
    found = np.zeros(len(table), dtype=bool)
    for word in words:
        equal = table.equals(name, word)
        if not equal.any():
            sample = table.take(np.arange(0, len(table), 1 + len(table) // _ROWS_FOR_SUGGESTIONS))
            advice = suggest(word, sample.labels(name).levels)
            raise DataError(f"No row{table.of_which} has {word!r} in column {name!r}.{advice}")
        spellings = table.take(equal).labels(name).levels
        if len(spellings) > 1 and not set(spellings) <= set(words):
            raise DataError(
                f"Column {name!r} has {listing([repr(s) for s in spellings])}, which are one "
                "number but different labels. Write the one you mean exactly, or list them all."
            )
        found |= equal
    return found
