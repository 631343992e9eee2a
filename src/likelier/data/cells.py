"""The cells under one heading of a file, interpreted only as far as they are used."""

import re
from collections.abc import Callable, Iterable, Sequence, Sized
from functools import cached_property, partial
from itertools import zip_longest
from typing import Any

import numpy as np

from likelier.arrays import Floats, Ints, Mask, renumbered
from likelier.data.columns import Fault, Labels, Rows
from likelier.data.spelling import MISSING, Kind, spell
from likelier.data.words import Coded, WordColumn, encode
from likelier.errors import DataError

# How many empty cells may be added to give short rows the width of the longest.
_MOST_PADDING = 10_000_000
_NOT_PLAIN = re.compile(r"[^-+.0-9eE ]")


class FileColumn:
    """`read` gives the cells as written. `parsed` holds them too, if all are plain numbers.

    `read_some` gives those of some rows, if that is quicker than reading all.
    """

    categorical = False

    def __init__(
        self,
        read: Callable[[], Coded],
        mark: str,
        parsed: Floats | None = None,
        may_be_padded: Callable[[], bool] = lambda: True,
        read_some: Callable[[Ints], Coded | None] = lambda rows: None,
    ) -> None:
        self._may_be_padded, self._read_some = may_be_padded, read_some
        # An infinity may be a number too large, and a dash is a label if no number is beside it.
        if parsed is not None and (np.isinf(parsed).any() or np.isnan(parsed).all()):
            parsed = None
        self._read, self._mark, self.parsed = read, mark, parsed

    def __reduce__(self) -> tuple[Any, ...]:
        # `read` holds the whole file, and a saved fit must keep only the columns that it used.
        return FileColumn, (partial(tuple, self.coded), self._mark, self.parsed)

    @cached_property
    def coded(self) -> Coded:
        return self._read()

    @cached_property
    def _words(self) -> WordColumn:
        return WordColumn(*self.coded, decimal_mark=self._mark)

    @cached_property
    def holds(self) -> Kind:
        # Whole numbers may be codes such as 007, which only their spelling shows.
        if self.parsed is None or (
            not (self.parsed > np.floor(self.parsed)).any() and self._may_be_padded()
        ):
            return self._words.holds
        return Kind.NUMBER

    @property
    def floats(self) -> Floats:
        """Every row as a number, NaN where it is none."""
        return self._words.floats if self.parsed is None else self.parsed

    def numbers(self, rows: Rows) -> Floats | Fault:
        # A dash is a gap among numbers, but a label among codes.
        if self.parsed is None or (np.isnan(self.parsed).any() and self.holds == Kind.WORD):
            return self._words.numbers(rows)
        return self.parsed[rows]

    def labels(self, rows: Rows) -> Labels:
        return self._words.labels(rows)

    def equals(self, word: str, rows: Rows) -> Mask:
        return self._words.equals(word, rows)

    def word(self, row: int) -> str:
        codes, distinct = self.coded
        return spell(distinct[codes[row]])

    def where(self, test: Callable[[str], object]) -> Mask:
        """Which rows hold a word that passes the test."""
        codes, distinct = self.coded
        found: Mask = np.array([bool(test(spell(cell))) for cell in distinct])[codes]
        return found

    def like(self, row: int) -> Mask:
        """Which rows hold the same cell as this one."""
        same: Mask = self.coded[0] == self.coded[0][row]
        return same

    def mentions(self, words: Sequence[str]) -> bool:
        """Whether one of some lower-case words is part of any cell, in any case."""
        return any(map("\n".join(map(str, self.coded[1])).casefold().__contains__, words))

    def take(self, rows: Ints) -> "FileColumn":
        """These ascending rows alone, so that no others have a say in what the column means."""

        def read() -> Coded:
            if some := self._read_some(rows):
                return some
            codes, distinct = self.coded
            ranks, first = renumbered(codes[rows])
            return ranks, [distinct[i] for i in codes[rows[first]].tolist()]

        parsed = None if self.parsed is None else self.parsed[rows]
        return FileColumn(read, self._mark, parsed, self._may_be_padded)


def columns_of(
    rows: Sequence[Sequence[object]], mark: str, source: str
) -> tuple[list[FileColumn], Ints]:
    """Rows as columns, short ones filled up with empty cells, and each row's own width."""
    widths, columns = widths_of(rows, source), zip_longest(*rows, fillvalue="")
    return [FileColumn(partial(encode, c), mark, _plain(c, mark)) for c in columns], widths


def _plain(cells: Sequence[object], mark: str) -> Floats | None:
    """Cells that are all plain numbers or gaps, which spares interpreting them one by one."""
    words = ["nan" if word in MISSING else word for word in map(str, cells)]
    # NumPy also takes 1_000 and the digits of other scripts.
    if mark != "." or _NOT_PLAIN.search("".join(filter("nan".__ne__, words))):
        return None
    try:
        return np.array(words, dtype=float)
    except ValueError:
        return None


def widths_of(rows: Iterable[Sized], source: str) -> Ints:
    widths = np.fromiter(map(len, rows), np.intp)
    check_padding(widths, source)
    return widths


def check_padding(widths: Ints, source: str) -> None:
    """Refuse rows so uneven that filling them up would exhaust the memory."""
    if len(widths) * widths.max(initial=0) > 10 * widths.sum() + _MOST_PADDING:
        raise DataError(
            f"Row {widths.argmax() + 1} of {source} has {widths.max():,} cells, "
            "far more than others."
        )


def are_empty(columns: Sequence[FileColumn], rows: Mask) -> Mask:
    """Which of the rows have nothing in any column. Text is read only for rows still in doubt."""
    empty = rows.copy()
    for column in columns:
        if column.parsed is not None and empty.any():
            empty &= np.isnan(column.parsed)
    for column in columns:
        if empty.any():
            empty[empty.copy()] = ~column.take(np.flatnonzero(empty)).where(bool)
    return empty
