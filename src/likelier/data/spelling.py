"""How people write numbers, labels and missing values, and what one such cell means."""

import datetime
import math
import numbers
import re
import unicodedata
from collections.abc import Iterable, Sequence
from decimal import Decimal
from enum import IntEnum
from typing import NamedTuple

import numpy as np

MISSING = frozenset({"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "."})
# Among labels these are labels: a negative test, a null mutant, sodium.
MISSING_AMONG_NUMBERS = frozenset({"-", "\u2013", "\u2014", "?", "null", "na", "Na", "NAN"})


class Kind(IntEnum):
    """What one cell is. Those from WORD on cannot be used as numbers."""

    MISSING = 0
    NUMBER = 1
    TRUTH = 2
    WORD = 3
    DATE = 4
    AMBIGUOUS = 5
    OTHER_MARK = 6
    WITH_UNIT = 7
    TOO_LARGE = 8


class Meaning(NamedTuple):
    """A cell's kind and, for a number, its spelling with a decimal point and no grouping."""

    kind: Kind
    plain: str = "nan"


def _number_pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?P<group>[{grouping} '])\d{{3}}(?:(?P=group)\d{{3}})*)"
    return re.compile(
        rf"[-+]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?", re.ASCII
    )


_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {mark: _number_pattern(mark, other) for mark, other in _OTHER_MARK.items()}
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u00a0\u2009\u202f\u2019", "--   '")
# Spaces that forbid a line break, then characters that print as nothing and join nothing.
_LOOKALIKES = str.maketrans("\u00a0\u2007\u202f", "   ", "\u00ad\u200b\u200e\u200f\u2060\ufeff")
_NAMED = {"true": Meaning(Kind.TRUTH, "1"), "false": Meaning(Kind.TRUTH, "0")} | {
    sign + name: Meaning(Kind.NUMBER, sign + "inf")
    for sign in ("", "+", "-")
    for name in ("inf", "infinity")
}
_WITH_UNIT = re.compile(r"[-+]?(?:[$€£¥] ?-?\d[\d.,]*|\d[\d., ]*[%$€£¥])")
_BROKEN = re.compile(r"[<>\u2264\u2265].+|\W*\d[\d.,]*(?:[eE][-+]?\d+)?(?:[^\w.,]\W*)?")
_TIMES = (datetime.date, datetime.time, datetime.timedelta, np.datetime64, np.timedelta64)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"""(?: \d{{4}}([-/.])\d\d?\1\d\d? | \d\d?([-/.])\d\d?\2(?:\d\d|\d{{4}})
           | \d\d?[-\ ]{_MONTH}(?:[-\ ]\d{{2,4}})? | {_MONTH}\ \d\d?,?\ \d{{4}}
         )(?:[\ T]\d\d?:\d\d.*)?
       | (?:-?\d+\ days?,?\ \+?)?\d+:\d\d(?::\d\d(?:\.\d+)?)?(?:\ ?[ap]m)?""",
    re.IGNORECASE | re.VERBOSE,
)


def spell(cell: object) -> str:
    """Any value as the word a person would type for it. Floats keep every digit."""
    if isinstance(cell, str):
        return str(cell).strip()
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return ""
    if isinstance(cell, float | np.floating):
        # Adding zero turns -0.0 into 0.0.
        return "" if math.isnan(cell) else str(cell + 0).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    return (cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)).strip()


def as_label(word: str) -> str:
    """One spelling for all the words that print alike."""
    if word.isascii():
        return word
    return unicodedata.normalize("NFC", word.translate(_LOOKALIKES)).strip()


def shortened(text: str) -> str:
    """Text from the data, cut to fit in a message."""
    return text if len(text) <= 60 else f"{text[:57]}..."


def is_number(word: str) -> bool:
    """Whether the word is a number with either decimal mark."""
    return any(pattern.fullmatch(_as_number(word)) for pattern in _NUMBER.values())


def is_broken_number(word: str) -> bool:
    """Whether a word that is no number is a bound or a number with marks on it: <0.5, ~3, 12*."""
    return bool(_BROKEN.fullmatch(word))


def is_name(word: str) -> bool:
    """Whether a word is none of a number, a date, a truth value and a mark of a missing one."""
    is_gap = word in MISSING or word in MISSING_AMONG_NUMBERS - {"Na"}
    return not is_gap and _read(_as_number(word), ".", False).kind == Kind.WORD


def decimal_mark(words: Iterable[str], usual: str) -> str:
    """The decimal mark that most of the words prove, as 1,5 does and 1,234 does not."""
    other, marked = _OTHER_MARK[usual], [_as_number(w) for w in words if "," in w or "." in w]
    against = sum(_proves(word, other) for word in marked)
    return other if against and against > sum(_proves(word, usual) for word in marked) else usual


def interpret(cells: Sequence[object], usual_mark: str) -> list[Meaning]:
    """The meaning of each distinct cell of a column. Only text is read in the light of the rest."""
    words = [_as_number(spell(cell)) if isinstance(cell, str | bytes) else None for cell in cells]
    filled = [word for word in words if word is not None and word not in MISSING]
    two_letter_codes = filled and all(len(w) == 2 and w.isalpha() and w.isupper() for w in filled)
    missing = MISSING - {"NA"} if two_letter_codes else MISSING

    # Beside 987, 1,234 may well be a thousand and more, whatever the rest of the file does.
    commas = [word for word in filled if "," in word]
    may_group = commas and all(map(_NUMBER["."].fullmatch, commas))
    if may_group and any(len(word) == 3 and word.isdigit() for word in filled):
        usual_mark = "."
    mark = decimal_mark(filled, usual_mark)
    grouped = any(_OTHER_MARK[mark] in word and _proves(word, mark) for word in filled)
    return [
        typed(cell)
        if word is None
        else (Meaning(Kind.MISSING) if word in missing else _read(word, mark, grouped))
        for cell, word in zip(cells, words, strict=True)
    ]


def typed(cell: object) -> Meaning:
    """The meaning of a value by its type alone. Whatever is no number or date is a label."""
    word = spell(cell)
    if isinstance(cell, bool | np.bool_):
        return _NAMED[word.lower()]
    if not word:
        return Meaning(Kind.MISSING)
    if isinstance(cell, _TIMES):
        return Meaning(Kind.DATE)
    if isinstance(cell, numbers.Real | Decimal):
        plain = spell(float(cell)) if "/" in word else word
        return Meaning(Kind.MISSING) if word in MISSING else Meaning(Kind.NUMBER, plain)
    return Meaning(Kind.WORD)


def _as_number(word: str) -> str:
    return word.strip() if word.isascii() else as_label(word).translate(_TYPOGRAPHY).strip()


def _proves(word: str, mark: str) -> bool:
    return bool(_NUMBER[mark].fullmatch(word)) and not _NUMBER[_OTHER_MARK[mark]].fullmatch(word)


def _read(word: str, mark: str, groups_thousands: bool) -> Meaning:
    other = _OTHER_MARK[mark]
    if number := _NUMBER[mark].fullmatch(word):
        if number["group"] == other and not groups_thousands:
            return Meaning(Kind.AMBIGUOUS)
        plain = word.replace(number["group"] or " ", "").replace(",", ".")
        return Meaning(Kind.TOO_LARGE) if math.isinf(float(plain)) else Meaning(Kind.NUMBER, plain)
    if word.lower() in _NAMED:
        return _NAMED[word.lower()]
    if _NUMBER[other].fullmatch(word):
        return Meaning(Kind.OTHER_MARK)
    if _WITH_UNIT.fullmatch(word):
        return Meaning(Kind.WITH_UNIT)
    return Meaning(Kind.DATE if _DATE.fullmatch(word) else Kind.WORD)
