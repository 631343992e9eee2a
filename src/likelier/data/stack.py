"""Several tables as one, with the rows of each below those of the last."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.data.columns import Labels
from likelier.data.table import Table
from likelier.data.words import WordColumn
from likelier.errors import DataError, listing
from likelier.frames import pd

MAX_TABLES = 100


@dataclass(frozen=True, eq=False, repr=False)
class Stack(Table):
    """Columns of one name are one column, which is empty in the rows of tables that lack it.

    Each table reads its own cells, so only the tables whose rows are in use can raise a fault.
    """

    tables: tuple[Table, ...] = ()
    """Each with all the rows that it had when they were stacked."""

    @classmethod
    def of(cls, tables: Sequence[Table]) -> "Stack":
        sources = [table.source for table in tables]
        called = [
            source if source and sources.count(source) == 1 else f"table {k + 1}"
            for k, source in enumerate(sources)
        ]
        names = [name for table in tables for name in dict.fromkeys(table.names)]
        return cls(
            tuple(dict.fromkeys(names)),
            (),
            sum(map(len, tables)),
            listing(called) if any(sources) else "",
            single=frozenset(n for table in tables for n in table.single if names.count(n) == 1),
            tables=tuple(replace(t, called=c) for t, c in zip(tables, called, strict=True)),
        )

    @property
    def parts(self) -> tuple[Table, ...]:
        return self.tables

    def each(self, change: Callable[[Table], Table]) -> "Stack":
        return Stack.of(list(map(change, self.tables)))

    @cached_property
    def _firsts(self) -> Ints:
        return np.cumsum([0, *map(len, self.tables)])

    @cached_property
    def part_of_row(self) -> Ints:
        return np.searchsorted(self._firsts, self._positions, side="right") - 1

    def _pieces(self, column: str | None = None) -> Iterator[tuple[Mask, Table]]:
        """Each table's rows here, and which they are. With a `column`, only those that hold it."""
        for k in np.unique(self.part_of_row).tolist():
            if column is None or self.tables[k].find(column):
                own = self.part_of_row == k
                yield own, self.tables[k].take(self._positions[own] - self._firsts[k])

    def take(self, rows: Ints | Mask) -> Table:
        """Rows that all come from one table are just that table's."""
        found = replace(self, _rows=self._positions[rows])
        return next(found._pieces())[1] if len(np.unique(found.part_of_row)) == 1 else found

    def keep(self, names: Iterable[str]) -> Table:
        kept = list(map(self.require, names))
        return replace(self.each(lambda t: t.keep(filter(t.find, kept))), _rows=self._rows)

    @property
    def row_numbers(self) -> Ints:
        found = np.zeros(len(self), np.intp)
        for own, table in self._pieces():
            found[own] = table.row_numbers
        return found

    def rows_called(self, chosen: Mask) -> str:
        return listing(
            [t.rows_called(chosen[own]) for own, t in self._pieces() if chosen[own].any()]
        )

    def numbers(self, name: str) -> Floats:
        found = np.full(len(self), np.nan)
        for own, table in self._pieces(name):
            found[own] = table.numbers(name)
        return found

    def is_numeric(self, name: str) -> bool:
        kinds = {table.is_numeric(name): table.called for _, table in self._pieces(name)}
        if len(kinds) > 1:
            raise DataError(
                f"Column {name!r} holds numbers in {kinds[True]} and labels in {kinds[False]}. "
                f"Make them alike, or write factor({name})."
            )
        return all(kinds)

    def labels(self, name: str) -> Labels:
        """Levels are sorted, unless some table gives them an order."""
        codes, in_order = np.full(len(self), -1, np.intp), False
        levels, values = list[str](), dict[str, object]()
        for own, table in sorted(self._pieces(name), key=lambda p: not p[1].categories(name)):
            labels = table.labels(name)
            _check_spelling(name, table, labels.levels, levels)
            codes[own] = np.where(labels.codes < 0, -1, labels.codes + len(levels))
            levels += labels.levels
            values |= zip(labels.levels, labels.values, strict=True)
            in_order |= bool(table.categories(name))
        found = WordColumn(codes, levels, categorical=True, in_order=in_order).labels(slice(None))
        return replace(found, values=tuple(map(values.get, found.levels)))

    def previous(self, name: str) -> Ints:
        found = np.full(len(self), -1, np.intp)
        for own, table in self._pieces(name):
            found[own] = np.append(np.flatnonzero(own), -1)[table.previous(name)]
        return found

    def to_pandas(self, labels: Iterable[str] = ()) -> "pd.DataFrame":
        factors = [labels] if isinstance(labels, str) else list(labels)
        frames = [
            table.to_pandas(filter(table.find, factors)).set_axis(np.flatnonzero(own))
            for own, table in self._pieces()
        ]
        return pd.concat(frames).sort_index().reset_index(drop=True)


def _check_spelling(column: str, table: Table, levels: Sequence[str], known: Sequence[str]) -> None:
    """R writes TRUE where pandas has True, and as two levels those would share nothing."""
    elsewhere = {level.casefold(): level for level in set(known) - set(levels)}
    for level in set(levels) - set(known):
        if other := elsewhere.get(level.casefold()):
            raise DataError(
                f"Column {column!r} has {level!r} in {table.called} and {other!r} in another "
                "table. Spell them alike or, if they are different levels, rename one."
            )
