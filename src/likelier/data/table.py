"""The table that the rest of the package sees, wherever the data came from."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, cast

import numpy as np

from likelier.arrays import Floats, Ints, Mask, combinations
from likelier.data.columns import Column, Fault, Labels, LazyColumn, Rows
from likelier.data.gathered import GatheredColumn, previous_rows
from likelier.data.spelling import Kind, is_number, shortened
from likelier.data.to_pandas import exported
from likelier.data.words import Categories, WordColumn
from likelier.errors import DataError, later_rows, listing, name_rows, suggest
from likelier.frames import pd

_WHY_NOT_A_NUMBER = {
    Kind.WORD: "is not a number. Correct it, or leave the cell empty or write NA if it is missing.",
    Kind.DATE: "is a date or a time, not a number. Convert it, say to days since a start.",
    Kind.AMBIGUOUS: (
        "is ambiguous: the mark could be a decimal mark or could separate thousands. "
        "Save the numbers without thousands separators, with commas between columns and "
        "decimal points."
    ),
    Kind.OTHER_MARK: "has a different decimal mark from the rest of the column. Use one only.",
    Kind.WITH_UNIT: "has a percent or currency sign. Save the column as plain numbers.",
    Kind.TOO_LARGE: "is too large: the limit is about 1.8e308.",
}


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Named columns of one length, each read as numbers or as labels when first asked for.

    A column's meaning is decided from all of it as loaded, so taking rows never changes it.
    Faults are raised only for the rows that are still in the table.
    """

    names: tuple[str, ...]
    _columns: Sequence[Column | LazyColumn]
    _loaded: int
    source: str = ""
    """The file's name, or "" for data in memory."""
    _numbers: Ints | None = None
    """The number of each row as loaded, if they do not simply count."""
    _misplaced: Mapping[str, str] = field(default_factory=dict)
    """A message for each name in a line of the file that could have been the header."""
    _doubtful: Mapping[str, Ints] = field(default_factory=dict)
    """The numbers of rows that may not be data, under a message with {rows} and {source}."""
    _rows: Rows = field(default_factory=lambda: slice(None))
    single: frozenset[str] = frozenset()
    """The columns that were given as one value, beside longer ones."""
    _gaps: Ints = field(default_factory=lambda: np.zeros(0, np.intp))
    """The numbers of rows that were passed over, though they have a place for every cell."""
    called: str = ""
    """What messages call it, if it is one of several."""

    def __len__(self) -> int:
        return self._loaded if isinstance(self._rows, slice) else len(self._rows)

    def __repr__(self) -> str:
        return f"<Table of {len(self):,} rows: {listing(self.names)}>"

    @property
    def row_numbers(self) -> Ints:
        """Each row's number in the user's data, counted from 1 below the header."""
        return self._positions + 1 if self._numbers is None else self._numbers[self._rows]

    def rows_called(self, chosen: Mask) -> str:
        """Some of the rows, as in "rows 3 and 7"."""
        return name_rows(self.row_numbers[chosen].tolist()) + self.of_which

    @property
    def of_which(self) -> str:
        """What follows a row or column in a message, if this table is one of several."""
        return self.called and f" of {self.called}"

    @property
    def parts(self) -> tuple["Table", ...]:
        """The user's tables, of which there may be several."""
        return (self,)

    def each(self, change: Callable[["Table"], "Table"]) -> Self:
        """With each of the `parts` changed."""
        return cast(Self, change(self))

    def find(self, name: str) -> str | None:
        """The column of this name, else the one that differs only in case or surrounding spaces."""
        matches = self._exact.get(name) or self._loose.get(_loosened(name))
        if not matches:
            for other, message in self._misplaced.items():
                if _loosened(other) == _loosened(name):
                    raise DataError(message, [1])
            return None
        found = [self.names[index] for index in matches]
        if len(set(found)) > 1:
            raise DataError(
                f"{name!r} could be the column {listing([repr(n) for n in found], last='or')}. "
                "Write it exactly."
            )
        if len(found) > 1:
            raise DataError(f"{len(found)} columns are named {found[0]!r}. Rename all but one.")
        return found[0]

    def has_column(self, name: str) -> bool:
        """As a model reads it: a short name that differs from a column in case is another name."""
        return name in self.names or (len(name) > 2 and self.find(name) is not None)

    def require(self, name: str) -> str:
        """As `find`, but an unknown name is an error."""
        if (found := self.find(name)) is not None:
            return found
        advice = suggest(str(name), self._exact)
        if any(map(is_number, self.names)):
            advice += " The first row must hold the names of the columns."
        elif len(self.names) == 1 and name in re.split(r'[\s|",;]+', self.names[0]):
            advice += " Commas, semicolons, tabs or spaces must separate the cells of every row."
        where = self.called or self.source or "the data"
        raise DataError(f"There is no column {name!r} in {where}.{advice}")

    def numbers(self, name: str) -> Floats:
        """A column as read-only floats, NaN where missing. TRUE and FALSE are 1 and 0."""
        self._check_rows()
        numbers = self._column(name).numbers(self._rows)
        if isinstance(numbers, Fault):
            raise self._not_numbers(name, numbers)
        numbers.flags.writeable = False
        return numbers

    def is_numeric(self, name: str) -> bool:
        """Whether a column, as a bare term of a sub-model, is a slope rather than a factor."""
        self._check_rows()
        column = self._column(name)
        if column.holds == Kind.WORD:
            self._check_spelling(name)
            return False
        if isinstance(fault := column.numbers(self._rows), Fault):
            advice = f" To use the column as labels, write factor({_as_written(name)})."
            raise self._not_numbers(name, fault, advice)
        return True

    def labels(self, name: str) -> Labels:
        """A column as a factor, with the levels that occur in this table's rows."""
        if name not in self._labels:
            self._labels[name] = self._column(name).labels(self._rows)
        return self._labels[name]

    @cached_property
    def _labels(self) -> dict[str, Labels]:
        return {}

    def categories(self, name: str) -> Categories | None:
        """The levels that a categorical column declares, whether or not they occur."""
        column = self._column(name)
        return column.categories if isinstance(column, WordColumn) else None

    def equals(self, name: str, word: str) -> Mask:
        """Which rows hold the value that the word spells. Numbers are compared as numbers."""
        return self._column(name).equals(word, self._rows)

    def aligned(self, values: Floats) -> Floats:
        """Values for this table's first rows, placed among the rows as loaded. The rest are NaN."""
        found = np.full(self._loaded, np.nan)
        found[self._positions[: len(values)]] = values
        return found

    def take(self, rows: Ints | Mask) -> "Table":
        """The rows at these positions, or where this mask is true."""
        return replace(self, _rows=self._positions[rows])

    def gathered(self, rows: Ints) -> "Table":
        """As `take`, but the rows are as if they had been loaded, even where some are repeats."""
        columns = [GatheredColumn(self._column(n), self._positions[rows]) for n in self.names]
        return Table(self.names, columns, len(rows))

    def with_column(self, name: str, column: Column) -> "Table":
        """In place of any of that name. It has a value for each row as loaded."""
        kept = [k for k, own in enumerate(self.names) if own != name]
        names, columns = [self.names[k] for k in kept], [self._columns[k] for k in kept]
        return replace(self, names=(*names, name), _columns=[*columns, column])

    def with_lag(
        self, name: str, column: str, groups: Sequence[str], steps: int, within: Ints | None = None
    ) -> "Table":
        """With a column that holds another's value some rows earlier, in the same `groups`.

        A row that could belong to any group breaks every series, unless its `within` differs.
        """
        apart = np.zeros(len(self), np.intp) if within is None else within + 1
        codes = [self.labels(group).codes + 1 for group in groups]
        lost, order = (
            np.any([apart < 0, *(c == 0 for c in codes)], axis=0),
            apart.argsort(stable=True),
        )
        breaks = np.searchsorted(self._gaps, self.row_numbers)
        breaks[order] += np.cumsum(lost[order])
        previous = previous_rows(combinations([apart, breaks, *codes])[0], steps)
        sources = np.full(self._loaded, -1, np.intp)
        sources[self._positions] = np.where(lost | (previous < 0), -1, self._positions[previous])
        return self.with_column(name, GatheredColumn(self._column(column), sources))

    def unfiltered(self) -> "Table":
        """With every row that was loaded."""
        return replace(self, _rows=slice(None))

    def previous(self, name: str) -> Ints:
        """For a column from `with_lag`: the row here whose value each row holds, or -1."""
        column, places = self._column(name), np.full(self._loaded + 1, -1, np.intp)
        assert isinstance(column, GatheredColumn)
        places[self._positions] = np.arange(len(self))
        return places[column.sources[self._rows]]

    def numbered(self, numbers: Ints) -> "Table":
        """A table just loaded, as the rows of larger data that have these ascending numbers."""
        return replace(self, _numbers=numbers)

    def keep(self, names: Iterable[str]) -> "Table":
        """Only these columns, holding on to nothing else of the user's data."""
        kept = {name: self._columns[self._exact[name][0]] for name in map(self.require, names)}
        for name in kept:
            self._column(name)
        return replace(self, names=tuple(kept), _columns=list(kept.values()))

    def to_pandas(self, labels: Iterable[str] = ()) -> "pd.DataFrame":
        """A frame that `load` reads with the same meaning. Categorical columns stay so.

        A column of numbers becomes floats, unless it is named in `labels`: then its levels are
        kept, so that 1.1 and 1.10 stay apart.
        """
        self._check_rows()
        factors = set(map(self.require, [labels] if isinstance(labels, str) else labels))
        contents = {
            index: exported(_built(lazy), self._rows, name in factors)
            for index, (name, lazy) in enumerate(zip(self.names, self._columns, strict=True))
        }
        frame = pd.DataFrame(contents, index=pd.RangeIndex(len(self)))
        return frame.set_axis(list(self.names), axis="columns")

    @property
    def _positions(self) -> Ints:
        return np.arange(len(self)) if isinstance(self._rows, slice) else self._rows

    @cached_property
    def _exact(self) -> dict[str, list[int]]:
        return _places(self.names)

    @cached_property
    def _loose(self) -> dict[str, list[int]]:
        return _places(map(_loosened, self.names))

    def _column(self, name: str) -> Column:
        name = self.require(name)
        try:
            return _built(self._columns[self._exact[name][0]])
        except DataError as error:
            raise DataError(f"Column {name!r}{self.of_which} cannot be used. {error}") from None

    def _check_rows(self) -> None:
        """Doubtful rows may be filtered out, or used alone, but not beside the others."""
        for message, doubtful in self._doubtful.items():
            rows = np.intersect1d(self.row_numbers, doubtful).tolist() if len(doubtful) else []
            if 0 < len(rows) < len(self):
                raise DataError(message.format(rows=name_rows(rows), source=self.source), rows)

    def _check_spelling(self, name: str) -> None:
        """Refuse a level such as OSLO beside a commoner Oslo. Codes such as Aa and AA are safe."""
        column = self._column(name)
        if column.categorical:
            return
        whole, usual = column.labels(slice(None)), dict[str, int]()
        counts = np.bincount(whole.codes + 1)[1:]
        for k in np.argsort(-counts).tolist():
            key = _loosened(whole.levels[k]).removesuffix(".")
            other = usual.setdefault(key, k)
            is_slip = counts[k] < counts[other] and len(set(filter(str.isalpha, key))) > 2
            if is_slip and (rows := self.row_numbers[whole.codes[self._rows] == k].tolist()):
                raise DataError(
                    f"Column {name!r}{self.of_which} has {whole.levels[k]!r} in {name_rows(rows)} "
                    f"and {whole.levels[other]!r} elsewhere. Spell them alike or, if they are "
                    f"different levels, write factor({_as_written(name)}).",
                    rows,
                )

    def _not_numbers(self, name: str, fault: Fault, advice: str = "") -> DataError:
        rows = self.row_numbers[fault.positions].tolist()
        word = shortened(fault.word)
        why = _WHY_NOT_A_NUMBER[fault.kind]
        if fault.kind == Kind.WORD and self._column(name).holds == Kind.WORD:
            why = (
                "is not a number. The column holds labels: "
                f"for 1 or 0, write ({_as_written(name)} == {word!r})."
            )
        return DataError(
            f"Column {self.require(name)!r}{self.of_which} has {word!r} in row {rows[0]}, "
            f"which {why}{advice}{later_rows(rows)}",
            rows,
        )


def _built(column: Column | LazyColumn) -> Column:
    return column.get() if isinstance(column, LazyColumn) else column


def _loosened(name: str) -> str:
    return unicodedata.normalize("NFKC", str(name)).lstrip("#").strip().casefold()


def _as_written(name: str) -> str:
    return name if name.replace(".", "_").isidentifier() else f"`{name}`"


def _places(names: Iterable[str]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = {}
    for index, name in enumerate(names):
        positions.setdefault(name, []).append(index)
    return positions
