"""How people write numbers, dates and missing values, and what a column of such words means."""

import datetime
import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from likelier.arrays import Floats

MISSING = frozenset({"", "NA", "NaN", "nan", "#N/A"})


class Kind(IntEnum):
    """What one word is. Those from WORD on cannot be used as numbers."""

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
    """A word's kind and, for a number, its spelling with a decimal point and no grouping."""

    kind: Kind
    plain: str = "nan"


def _number_pattern(decimal: str, grouping: str) -> re.Pattern[str]:
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?P<group>[{grouping} '])\d{{3}}(?:(?P=group)\d{{3}})*)"
    return re.compile(
        rf"[-+]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?", re.ASCII
    )


_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {mark: _number_pattern(mark, other) for mark, other in _OTHER_MARK.items()}
_TO_PLAIN = {mark: str.maketrans(mark, ".", f"{other} '") for mark, other in _OTHER_MARK.items()}
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u00a0\u2009\u202f\u2019", "--   '")
_NOT_PLAIN = re.compile(r"[^-+.\deE ]", re.ASCII)
_INFINITY = re.compile(r"[-+]?inf(?:inity)?", re.ASCII | re.IGNORECASE)
_TRUTH = {"true": "1", "false": "0"}
_WITH_UNIT = re.compile(r"[-+]?(?:[$€£¥] ?-?\d[\d.,]*|\d[\d., ]*[%$€£¥])")
_BROKEN = re.compile(r"[<>\u2264\u2265].+|\W*\d[\d.,]*(?:[eE][-+]?\d+)?(?:[^\w.,]\W*)?")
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
    if isinstance(cell, bytes):
        return cell.decode(errors="replace").strip()
    return str(cell).strip()


def is_number(word: str) -> bool:
    """Whether the word is a number with either decimal mark."""
    word = word.strip().translate(_TYPOGRAPHY)
    return any(pattern.fullmatch(word) for pattern in _NUMBER.values())


def is_broken_number(word: str) -> bool:
    """Whether a word that is no number is a bound or a number with marks on it: <0.5, ~3, 12*."""
    return bool(_BROKEN.fullmatch(word))


def decimal_mark(words: Iterable[str], usual: str) -> str:
    """The decimal mark that most of the words prove, as 1,5 does and 1,234 does not."""
    votes: Counter[str] = Counter()
    for word in words:
        if "," in word or "." in word:
            word = word.strip().translate(_TYPOGRAPHY)
            votes.update(mark for mark, pattern in _NUMBER.items() if pattern.fullmatch(word))
    return max(usual, _OTHER_MARK[usual], key=votes.__getitem__)


def plain_numbers(cells: Sequence[str], mark: str) -> Floats | None:
    """The quick way through a column of nothing but plain numbers and gaps; None for any other."""
    if mark == ",":
        if "." in "".join(cells) or _commas_may_group(cells):
            return None
        cells = [cell.replace(",", ".") for cell in cells]
    try:
        numbers = np.array([math.nan if cell in MISSING else float(cell) for cell in cells])
    except ValueError:
        return None
    # float() also takes 1_000, other scripts' digits and numbers that overflow.
    odd = _NOT_PLAIN.search("".join([cell for cell in cells if cell not in MISSING]))
    return None if odd or np.isinf(numbers).any() else numbers


def interpret(words: Sequence[str], usual_mark: str) -> list[Meaning]:
    """The meaning of each distinct word of a column, in the light of the others."""
    others = [word for word in words if word not in MISSING]
    two_letter_codes = others and all(len(w) == 2 and w.isalpha() and w.isupper() for w in others)
    missing = MISSING - {"NA"} if two_letter_codes else MISSING

    words = [word if word.isascii() else word.translate(_TYPOGRAPHY) for word in words]
    mark = decimal_mark(words, "." if _commas_may_group(words) else usual_mark)
    other = _OTHER_MARK[mark]
    groups_thousands = any(
        other in word and _NUMBER[mark].fullmatch(word) and not _NUMBER[other].fullmatch(word)
        for word in words
    )
    return [
        Meaning(Kind.MISSING) if word in missing else _meaning(word, mark, groups_thousands)
        for word in words
    ]


def _commas_may_group(words: Sequence[str]) -> bool:
    """Whether the words run like 987 and 1,234, which casts doubt on a decimal comma."""
    return (
        all(_NUMBER["."].fullmatch(word.strip()) for word in words if "," in word)
        and any("," in word for word in words)
        and any(len(word) == 3 and word.isdigit() for word in words)
    )


def _meaning(word: str, mark: str, groups_thousands: bool) -> Meaning:
    other = _OTHER_MARK[mark]
    if _NUMBER[mark].fullmatch(word):
        if other in word and not groups_thousands:
            return Meaning(Kind.AMBIGUOUS)
        plain = word.translate(_TO_PLAIN[mark])
        return Meaning(Kind.TOO_LARGE) if math.isinf(float(plain)) else Meaning(Kind.NUMBER, plain)
    if _INFINITY.fullmatch(word):
        return Meaning(Kind.NUMBER, word)
    if word.lower() in _TRUTH:
        return Meaning(Kind.TRUTH, _TRUTH[word.lower()])
    if _NUMBER[other].fullmatch(word):
        return Meaning(Kind.OTHER_MARK)
    if _WITH_UNIT.fullmatch(word):
        return Meaning(Kind.WITH_UNIT)
    return Meaning(Kind.DATE if _DATE.fullmatch(word) else Kind.WORD)
