"""Columns of text or of mixed cells, whose meaning is worked out once for each distinct cell."""

import math
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.data.columns import Fault, Labels, Rows, number_in, present_levels
from likelier.data.spelling import (
    MISSING_AMONG_NUMBERS,
    Kind,
    as_label,
    interpret,
    is_broken_number,
    spell,
    typed,
)

_ZERO_PADDED = re.compile(r"^0\d+$", re.MULTILINE)
_WHOLE = re.compile(r"([-+]?\d{1,400})(?:\.0*)?")

# Each cell's position among the distinct cells, and those.
Coded = tuple[Ints, Sequence[Any]]


class Categories(NamedTuple):
    """As in `Labels`, but with the levels that do not occur."""

    levels: tuple[str, ...]
    values: tuple[object, ...]
    ordered: bool
    """Whether their order was chosen."""


def encode(cells: Sequence[Any]) -> Coded:
    """The distinct cells in order of appearance. True stays apart from 1, which Python equates."""
    keys = [str(cell) if cell is True or cell is False else cell for cell in cells]
    positions = {key: position for position, key in enumerate(dict.fromkeys(keys))}
    return np.fromiter(map(positions.__getitem__, keys), np.intp, len(keys)), list(positions)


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
        # The extra last cell is where the code -1 lands.
        self._cells = [*distinct, None]
        self._codes = np.where(codes < 0, len(self._cells) - 1, codes)
        self._words = [as_label(spell(cell)) for cell in self._cells]
        self._meanings = interpret(self._cells, decimal_mark)
        self.categorical, self.ordered, self._in_order = categorical, ordered, in_order

        kinds = np.array([meaning.kind for meaning in self._meanings], dtype=np.int8)
        if categorical:
            kinds[(kinds == Kind.MISSING) & list(map(bool, self._words))] = Kind.WORD
        gaps = np.array([word in MISSING_AMONG_NUMBERS for word in self._words])
        self._kinds = np.where(gaps, Kind.MISSING, kinds)
        text = "\n".join(word for word in self._words if word != ".")
        self._zero_padded = "." not in text and "," not in text and bool(_ZERO_PADDED.search(text))
        if self._zero_padded:
            # A stray 02 among typed numbers is one of them, but a typed 100 among codes is a code.
            are_typed = np.array([isinstance(cell, int | float) for cell in self._cells])
            self._zero_padded = bool(are_typed[self._codes].mean() < 1 / 2)
        is_labels = categorical or self._zero_padded or (gaps.any() and not self._kinds.any())
        self.holds = Kind.WORD if is_labels else self._commonest_kind()
        if self.holds == Kind.WORD:
            self._kinds = kinds

    def _commonest_kind(self) -> Kind:
        # Half the cells or half the distinct words suffice: mistaking numbers for labels would
        # be silent, while the opposite mistake raises an error that says what to do.
        kinds = self._kinds.copy()
        # With no number beside them, the likes of <18 and >65 are classes.
        if (kinds == Kind.NUMBER).any():
            words = np.flatnonzero(kinds == Kind.WORD).tolist()
            kinds[[i for i in words if is_broken_number(self._words[i])]] = Kind.NUMBER
        for cells in (np.bincount(self._codes, minlength=len(kinds)), None):
            counts = np.bincount(kinds, cells, minlength=len(Kind))
            filled = counts.sum() - counts[Kind.MISSING]
            if 2 * counts[Kind.DATE] > filled:
                return Kind.DATE
            if 2 * counts[Kind.WORD] <= filled:
                return Kind.NUMBER
        return Kind.WORD

    @cached_property
    def floats(self) -> Floats:
        """Every row as a number, NaN where it is none."""
        floats: Floats = np.array([meaning.plain for meaning in self._meanings], float)[self._codes]
        return floats

    def numbers(self, rows: Rows) -> Floats | Fault:
        codes = self._codes[rows]
        if len(faulty := np.flatnonzero((self._kinds >= Kind.WORD)[codes])):
            first = codes[faulty[0]]
            return Fault(faulty, self._words[first], Kind(self._kinds[first]))
        return self.floats[rows]

    @property
    def categories(self) -> Categories | None:
        if not self._in_order:
            return None
        _, levels, values = self._levels
        # Nobody who leaves the order to pandas has chosen it.
        return Categories(tuple(levels), tuple(values), self.ordered or levels != sorted(levels))

    def labels(self, rows: Rows) -> Labels:
        level_of_word, levels, values = self._levels
        return present_levels(level_of_word[self._codes[rows]], levels, values)

    def equals(self, word: str, rows: Rows) -> Mask:
        level_of_word, levels, _ = self._levels
        word = as_label(word)
        spelt = level_of_word[self._words.index(word)] if word in self._words else -1
        if spelt >= 0 or word in levels:
            wanted = [spelt if spelt >= 0 else levels.index(word)]
        else:
            number = number_in(word)
            wanted = [level for i, level in enumerate(level_of_word) if self._level(i)[1] == number]
        equal: Mask = np.isin(level_of_word, wanted)[self._codes[rows]]
        return equal

    @cached_property
    def _as_numbers(self) -> bool:
        """Whether text that spells a number is named as that number, so that 2.0 is 2."""
        if self.categorical or self._zero_padded:
            return False
        return self.holds == Kind.NUMBER

    def _level(self, position: int) -> tuple[str, object]:
        """The name and the value of a distinct cell as a level."""
        word, cell = self._words[position], self._cells[position]
        kind, plain = self._meanings[position] if self._as_numbers else typed(cell)
        if kind == Kind.TRUTH:
            return word, plain == "1"
        if kind != Kind.NUMBER:
            return word, spell(cell)
        whole = _WHOLE.fullmatch(plain)
        return (str(int(whole[1])), int(whole[1])) if whole else (plain, float(plain))

    @cached_property
    def _levels(self) -> tuple[Ints, list[str], list[object]]:
        """Each distinct cell's level (-1 if missing), then every level's name and value."""
        filled = np.flatnonzero(self._kinds != Kind.MISSING).tolist()
        if not self._in_order:
            # Of the spellings that print alike, the ordinary one stands for the level.
            filled.sort(key=lambda i: (self._words[i], spell(self._cells[i]) != self._words[i]))
            if (self._kinds < Kind.WORD).all():
                filled.sort(key=lambda i: float(self._meanings[i].plain))

        found: dict[str, int] = {}
        names, values, texts = list[str](), list[object](), list[object]()
        level_of_word = np.full(len(self._words), -1, dtype=np.intp)
        for position in filled:
            name, value = self._level(position)
            key = name.lower() if isinstance(value, bool) else name
            level_of_word[position] = found.setdefault(key, len(found))
            if len(found) > len(names):
                names.append(name)
                values.append(value)
                is_number = type(value) in (int, float)
                texts.append(
                    self._meanings[position].plain if is_number else spell(self._cells[position])
                )

        if any(isinstance(value, float) for value in values):
            values = [float(value) if type(value) is int else value for value in values]
        plain = all(map(_is_plain, names, values)) and len(set(values)) == len(values)
        return level_of_word, names, values if plain else texts


def _is_plain(name: str, value: object) -> bool:
    """Whether a level loses nothing by being shown as its number, as 1.10 and 1E3 would."""
    if isinstance(value, float) and math.isfinite(value):
        return name == spell(value) or name == np.format_float_positional(value, trim="-")
    return not isinstance(value, str)
