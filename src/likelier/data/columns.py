"""What every column offers, and the column of machine numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from likelier.arrays import Floats, Ints, Mask
from likelier.data.spelling import Kind, interpret, spell

# Positions in a column as it was loaded. `slice(None)` is all of them, at no cost.
Rows = Ints | slice
# All those that a float holds exactly.
_POWERS_OF_TEN = np.array([float(10**k) for k in range(23)])


@dataclass(frozen=True, eq=False)
class Labels:
    """A column as a factor.

    `codes` gives each row's position in `levels`, or -1 if it is missing. Text that prints alike
    is one level. `values` holds each level as it belongs in a table of results: numbers or
    bools if every level is plainly one, and otherwise the text as typed. No two are equal.
    """

    codes: Ints
    levels: tuple[str, ...]
    values: tuple[object, ...]


class Fault(NamedTuple):
    """Cells that are not numbers: where they are among the rows asked for, and the first one."""

    positions: Ints
    word: str
    kind: Kind


class Column(Protocol):
    """A whole column as loaded, which answers for any of its rows."""

    @property
    def holds(self) -> Kind:
        """What the column is as a whole: NUMBER, DATE, or WORD for labels."""

    @property
    def categorical(self) -> bool:
        """Whether it arrived as labels, whatever they look like."""

    def numbers(self, rows: Rows) -> Floats | Fault:
        """The rows as numbers, NaN where missing."""

    def labels(self, rows: Rows) -> Labels:
        """The rows as a factor."""

    def equals(self, word: str, rows: Rows) -> Mask:
        """Which of the rows hold the value that the word spells."""


class LazyColumn:
    """A column that is neither converted nor copied until it is used."""

    def __init__(self, build: Callable[..., Column], *arguments: object) -> None:
        self._state: Column | tuple[Callable[..., Column], tuple[object, ...]] = (build, arguments)

    def get(self) -> Column:
        """The column. Building it lets go of what it was built from."""
        state = self._state
        if isinstance(state, tuple):
            build, arguments = state
            state = self._state = build(*arguments)
        return state


class NumberColumn:
    """Floats, integers or booleans. It copies them, so the user's array is free to change."""

    holds, categorical = Kind.NUMBER, False

    def __init__(self, values: NDArray[Any], missing: Mask | None = None) -> None:
        # The type is kept because large integer labels would collide as floats.
        self._values = np.array(values, dtype=values.dtype.newbyteorder("="))
        self._missing = None
        if missing is not None and values.dtype.kind == "f":
            self._values[missing] = np.nan
        elif missing is not None:
            self._missing = missing.copy()

    @cached_property
    def _floats(self) -> Floats:
        is_short = self._values.dtype in (np.float16, np.float32)
        floats = _as_printed(self._values) if is_short else np.asarray(self._values, np.float64)
        if self._missing is not None:
            floats[self._missing] = np.nan
        return floats

    def numbers(self, rows: Rows) -> Floats:
        return self._floats[rows]

    def labels(self, rows: Rows) -> Labels:
        import pandas as pd

        codes, distinct = pd.factorize(self._values[rows], sort=True)
        if self._missing is not None:
            codes[self._missing[rows]] = -1
        values = distinct.tolist()
        if distinct.dtype.kind == "f":
            # Going through the spelling keeps a float32 0.1 from becoming 0.10000000149.
            values = [float(spell(value)) for value in distinct]
            if all(value.is_integer() and abs(value) < 2**53 for value in values):
                values = [int(value) for value in values]
        words = map(spell if distinct.dtype.kind == "f" else str, values)
        return present_levels(codes, list(words), values)

    def equals(self, word: str, rows: Rows) -> Mask:
        # A Python number is compared at the array's own precision.
        with np.errstate(over="ignore"):
            equal: Mask = self._values[rows] == number_in(word)
        return equal if self._missing is None else equal & ~self._missing[rows]


def _as_printed(short: NDArray[Any]) -> Floats:
    """Short floats as the decimals that they print as: a float32 0.1 is not 0.10000000149."""
    floats, precision = short.astype(np.float64), np.finfo(short.dtype).precision
    todo = np.flatnonzero(np.isfinite(floats) & (floats != np.round(floats)))
    places = precision - 1 - np.floor(np.log10(np.abs(floats[todo]))).astype(int)
    # Printing every value would take longer than most fits.
    for _ in range(4):
        scale = _POWERS_OF_TEN[places.clip(0, len(_POWERS_OF_TEN) - 1)]
        rounded = np.round(floats[todo] * scale) / scale
        same = rounded.astype(short.dtype) == short[todo]
        floats[todo[same]] = rounded[same]
        todo, places = todo[~same], places[~same] + 1
    floats[todo] = short[todo].astype(str).astype(np.float64)
    return floats


def number_in(word: str) -> float:
    """The number that a word on its own spells, or NaN. Integers are exact."""
    plain = interpret([word], ".")[0].plain
    return int(plain) if plain.lstrip("+-").isdigit() and len(plain) < 300 else float(plain)


def present_levels(codes: Ints, levels: Sequence[str], values: Sequence[object]) -> Labels:
    """Labels with only the levels that occur in `codes`."""
    # The extra last entry is where the code -1 lands.
    present = np.zeros(len(levels) + 1, dtype=bool)
    present[codes] = True
    kept = np.flatnonzero(present[:-1]).tolist()
    if len(kept) < len(levels):
        renumbered = np.full(len(present), -1, dtype=np.intp)
        renumbered[kept] = np.arange(len(kept))
        codes = renumbered[codes]
    codes.flags.writeable = False
    return Labels(codes, tuple(levels[i] for i in kept), tuple(values[i] for i in kept))
