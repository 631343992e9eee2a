"""The words and tables that several results share."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from likelier.arrays import Floats
from likelier.errors import listing
from likelier.render import digits
from likelier.render.document import Block, Heading, Notes, Paragraph
from likelier.render.export import Record, plain
from likelier.version import __version__

INTERVAL_METHODS = {
    "profile": "profile-likelihood",
    "wald": "Wald",
    "score": "score",
    "rstar": "modified likelihood root (r*)",
    "bootstrap": "parametric bootstrap",
    "grid": "grid likelihood",
}
TEST_METHODS = {**INTERVAL_METHODS, "lr": "likelihood-ratio"}
TEST_METHODS["profile"] = TEST_METHODS["lr"]
ADJUSTMENTS = {
    "holm": "Holm's method",
    "bonferroni": "Bonferroni's method",
    "fdr": "the false discovery rate of Benjamini and Hochberg",
}
_MOST_ALIKE = 5
SIDES = {
    "less": "one-sided: the left side is less than the right",
    "greater": "one-sided: the left side is greater than the right",
}


def sentence_case(text: str) -> str:
    return text[:1].upper() + text[1:]


def cell(value: Any) -> str:
    """A value from the user's data."""
    return digits.exact(value) if isinstance(value, float) else "-" if value is None else str(value)


def assignments(values: Iterable[tuple[str, float]]) -> str:
    return ", ".join(f"{name} = {digits.exact(value)}" for name, value in values)


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def method_named(method: str, robust: bool = False) -> str:
    return "robust (sandwich) Wald" if robust else INTERVAL_METHODS[method]


def intervals_named(level: float, method: str, robust: bool = False, side: str = "both") -> str:
    sided = "" if side == "both" else " one-sided"
    return f"{digits.percent(level)}{sided} {method_named(method, robust)}"


def test_named(method: str, robust: bool = False) -> str:
    return method_named(method, robust) if robust else TEST_METHODS[method]


def test_title(hypothesis: str, method: str, robust: bool) -> str:
    return f"{sentence_case(test_named(method, robust))} test of {hypothesis}"


def interval_header(level: float, side: str = "both") -> list[str]:
    ends = [
        f"{end} {digits.percent(level)}" if side in ("both", end.lower()) else f"{end} (open)"
        for end in ("Lower", "Upper")
    ]
    return ["Estimate", "Std. error", *ends]


def numbered(notes: Iterable[str]) -> tuple[list[str], Notes]:
    """A short mark for each row's note, and the notes under their marks.

    Many notes that differ only in their figures share one mark, with the first as an example.
    """
    listed, alike = list(notes), defaultdict[str, list[str]](list)
    for note in dict.fromkeys(filter(None, listed)):
        alike[re.sub(r"\d[\d.,]*", "0", note)].append(note)
    shown = {"": ""}
    for same in alike.values():
        example = f"{same[0]} (The figures differ from row to row. CSV and JSON give each.)"
        shown |= {note: example if len(same) > _MOST_ALIKE else note for note in same}
    marks: dict[str, str] = {}
    cells = [note and marks.setdefault(shown[note], f"[{len(marks) + 1}]") for note in listed]
    return cells, Notes([f"{mark} {note}" for note, mark in marks.items()])


def methods(first_sentence: str, *others: str) -> list[Block]:
    """A paragraph for the methods section of a paper."""
    first = f"{first_sentence}, using the Python package likelier {__version__}."
    return [Heading("Methods"), Paragraph(sentences(first, *others))]


def peak_text(maximum: float, cutoff: float) -> str:
    return (
        f"{digits.decimals(maximum)} at the peak, {digits.decimals(maximum - cutoff)} at the cutoff"
    )


def axis_text(values: Floats) -> str:
    low, high = values[[0, -1]].tolist()
    spread = digits.spread_of(low, math.nan, [high])
    ends = (
        digits.to_precision(v, spread) if round(v, 6) != v else digits.exact(v) for v in (low, high)
    )
    return f"{digits.counted(len(values), 'value')} from {' to '.join(ends)}"


def on_one_line(model: str) -> str:
    return "; ".join(filter(None, (line.strip(" \t;") for line in model.splitlines())))


def filter_text(where: Record) -> str:
    wanted = {name: plain(value) for name, value in where.items()}
    return "; ".join(
        f"{name} = {listing(value, last='or') if isinstance(value, list) else value}"
        for name, value in wanted.items()
    )
