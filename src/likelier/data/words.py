"""Columns of text, whose meaning is worked out once for each distinct word."""

import math
import re
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from likelier.arrays import Floats, Ints, Mask
from likelier.data.columns import Fault, Labels, Rows, number_in, present_levels
from likelier.data.spelling import Kind, Meaning, interpret, is_broken_number, plain_numbers, spell

_ZERO_PADDED = re.compile(r"^ *0\d+ *$", re.MULTILINE)
_WHOLE = re.compile(r"([-+]?\d{1,400})(?:\.0*)?")

_Cell = TypeVar("_Cell", bound=Hashable)


def encode(cells: Sequence[_Cell]) -> tuple[Ints, list[_Cell]]:
    """Each cell's position among the distinct cells, and those in order of appearance."""
    positions = {cell: position for position, cell in enumerate(dict.fromkeys(cells))}
    return np.fromiter(map(positions.__getitem__, cells), np.intp, len(cells)), list(positions)


class WordColumn:
    """Cells given as `codes` into `distinct` values of any type, with -1 for missing.

    A `categorical` column is labels whatever they look like. If `in_order`, `distinct` is
    already in the order of the levels. `ordered` is pandas' flag, kept to be handed back.
    """

    def __init__(
        self,
        codes: Ints,
        distinct: Iterable[object],
        *,
        decimal_mark: str = ".",
        categorical: bool = False,
        in_order: bool = False,
        ordered: bool = False,
    ) -> None:
        merged, self._words = encode([*map(spell, distinct), ""])
        self._codes = merged[codes]
        self._meanings = interpret(self._words, decimal_mark)
        self._kinds = np.array([meaning.kind for meaning in self._meanings], dtype=np.int8)
        self.categorical, self.ordered = categorical, ordered
        self._in_order = in_order

    @cached_property
    def holds(self) -> Kind:
        if self.categorical or self._zero_padded:
            return Kind.WORD
        # Half the cells or half the distinct words suffice: mistaking numbers for labels would
        # be silent, while the opposite mistake raises an error that says what to do.
        kinds = self._kinds.copy()
        # With no number beside them, the likes of <18 and >65 are classes.
        if (kinds == Kind.NUMBER).any():
            words = np.flatnonzero(kinds == Kind.WORD).tolist()
            kinds[[i for i in words if is_broken_number(self._words[i])]] = Kind.NUMBER
        by_cell = np.bincount(kinds[self._codes], minlength=len(Kind))
        by_word = np.bincount(kinds, minlength=len(Kind))
        for counts in (by_cell, by_word):
            filled = counts.sum() - counts[Kind.MISSING]
            if 2 * counts[Kind.DATE] > filled:
                return Kind.DATE
            if 2 * counts[Kind.WORD] <= filled:
                return Kind.NUMBER
        return Kind.WORD

    def numbers(self, rows: Rows) -> Floats | Fault:
        codes = self._codes[rows]
        faulty = np.flatnonzero((self._kinds >= Kind.WORD)[codes])
        if len(faulty):
            first = codes[faulty[0]]
            return Fault(faulty, self._words[first], self._meanings[first].kind)
        numbers: Floats = self._floats[codes]
        return numbers

    def labels(self, rows: Rows) -> Labels:
        level_of_word, levels, values = self._levels
        return present_levels(level_of_word[self._codes[rows]], levels, values)

    def equals(self, word: str, rows: Rows) -> Mask:
        level_of_word, levels, _ = self._levels
        typed = level_of_word[self._words.index(word)] if word in self._words else -1
        if typed >= 0 or word in levels:
            wanted = [typed if typed >= 0 else levels.index(word)]
        elif self._as_numbers:
            number = number_in(word)
            cells = zip(level_of_word.tolist(), self._words, self._meanings, strict=True)
            wanted = [level for level, w, meaning in cells if _level(w, meaning)[1] == number]
        else:
            wanted = []
        equal: Mask = np.isin(level_of_word, wanted)[self._codes[rows]]
        return equal

    @cached_property
    def _floats(self) -> Floats:
        return np.array([float(meaning.plain) for meaning in self._meanings])

    @cached_property
    def _zero_padded(self) -> bool:
        return _are_codes("\n".join(self._words))

    @cached_property
    def _as_numbers(self) -> bool:
        """Whether the levels that are numbers are named as numbers, so that 2.0 is 2."""
        all_numbers = bool((self._kinds < Kind.WORD).all())
        return not self._zero_padded and (all_numbers or self.holds == Kind.NUMBER)

    @cached_property
    def _levels(self) -> tuple[Ints, list[str], list[object]]:
        """Each word's level (-1 if missing), then every level's name and value."""
        filled = np.flatnonzero(self._kinds != Kind.MISSING).tolist()
        if not self._in_order:
            filled.sort(key=self._words.__getitem__)
            if (self._kinds < Kind.WORD).all():
                filled.sort(key=self._floats.tolist().__getitem__)

        found: dict[str, int] = {}
        names, values, typed = list[str](), list[object](), list[object]()
        level_of_word = np.full(len(self._words), -1, dtype=np.intp)
        for position in filled:
            word, meaning = self._words[position], self._meanings[position]
            name, value = _level(word, meaning) if self._as_numbers else (word, word)
            key = name.lower() if isinstance(value, bool) else name
            level_of_word[position] = found.setdefault(key, len(found))
            if len(found) > len(names):
                names.append(name)
                values.append(value)
                typed.append(meaning.plain if type(value) in (int, float) else word)

        if any(isinstance(value, float) for value in values):
            values = [float(value) if type(value) is int else value for value in values]
        plain = all(map(_is_plain, names, values)) and len(set(values)) == len(values)
        return level_of_word, names, values if plain else typed


class FileColumn:
    """A file's column. Plain numbers, which are mostly distinct, skip the work for each word."""

    def __init__(self, cells: NDArray[np.object_], decimal_mark: str) -> None:
        self._cells: list[str] = cells.tolist()
        self._decimal_mark = decimal_mark

    @cached_property
    def _plain(self) -> Floats | None:
        return plain_numbers(self._cells, self._decimal_mark)

    @cached_property
    def _words(self) -> WordColumn:
        return WordColumn(*encode(self._cells), decimal_mark=self._decimal_mark)

    @cached_property
    def holds(self) -> Kind:
        if self._plain is None:
            return self._words.holds
        return Kind.WORD if _are_codes("\n".join(self._cells)) else Kind.NUMBER

    def numbers(self, rows: Rows) -> Floats | Fault:
        return self._words.numbers(rows) if self._plain is None else self._plain[rows]

    def labels(self, rows: Rows) -> Labels:
        return self._words.labels(rows)

    def equals(self, word: str, rows: Rows) -> Mask:
        return self._words.equals(word, rows)


def _are_codes(lines: str) -> bool:
    """Whether the words, one a line, include the likes of 007 and no decimals."""
    return "." not in lines and "," not in lines and bool(_ZERO_PADDED.search(lines))


def _is_plain(name: str, value: object) -> bool:
    """Whether a level loses nothing by being shown as its number, as 1.10 and 1E3 would."""
    if isinstance(value, float) and math.isfinite(value):
        return name == spell(value) or name == np.format_float_positional(value, trim="-")
    return not isinstance(value, str)


def _level(word: str, meaning: Meaning) -> tuple[str, object]:
    """The name and the value of a level in a column of numbers."""
    if meaning.kind == Kind.TRUTH:
        return word, meaning.plain == "1"
    if meaning.kind != Kind.NUMBER:
        return word, word
    if whole := _WHOLE.fullmatch(meaning.plain):
        return str(int(whole[1])), int(whole[1])
    return meaning.plain, float(meaning.plain)
