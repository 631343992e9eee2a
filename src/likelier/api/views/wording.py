"""The words and tables that several results share."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from likelier.arrays import Floats
from likelier.render import digits
from likelier.render.document import Block, Facts, Heading, Notes, Paragraph, Table

if TYPE_CHECKING:
    from likelier.api.hypotheses import Test
    from likelier.api.intervals import Interval
    from likelier.api.prediction import Wanted

INTERVAL_METHODS = {
    "profile": "profile-likelihood",
    "wald": "Wald",
    "rstar": "modified likelihood root (r*)",
    "bootstrap": "parametric bootstrap",
    "grid": "grid likelihood",
}
TEST_METHODS = {**INTERVAL_METHODS, "lr": "likelihood-ratio", "score": "score"}
TEST_METHODS["profile"] = TEST_METHODS["lr"]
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


def intervals_named(level: float, method: str) -> str:
    return f"{digits.percent(level)} {INTERVAL_METHODS[method]}"


def interval_header(level: float) -> list[str]:
    share = digits.percent(level)
    return ["Estimate", "Std. error", f"Lower {share}", f"Upper {share}"]


def interval_text(found: "Interval") -> str:
    """ "0.224282 to 0.243359", or each piece of a set that has gaps."""
    ends = [end for piece in found.pieces for end in piece]
    cells = digits.estimate_cells(found.estimate, found.se, *ends)[2:]
    return " and ".join(f"{a} to {b}" for a, b in zip(cells[::2], cells[1::2], strict=True))


def interval_table(intervals: Sequence["Interval"], first: str = "Parameter") -> list[Block]:
    if not intervals:
        return []
    rows = [[i.name, *digits.estimate_cells(i.estimate, i.se, i.lower, i.upper)] for i in intervals]
    gaps = [
        Paragraph(f"The confidence set of {i.name} has gaps. Its pieces are {interval_text(i)}.")
        for i in intervals
        if i.pieces[1:]
    ]
    return [Table([first, *interval_header(intervals[0].level)], rows), *gaps]


def conclusion(test: "Test") -> str:
    level = f"at the {digits.percent(test.alpha)} level"
    if test.reject is None:
        verdict = "There is no p-value, so the test reaches no conclusion."
    elif test.reject:
        verdict = f"The data reject {test.hypothesis} {level}."
    else:
        verdict = (
            f"The data do not reject {test.hypothesis} {level}. That does not show that it is true."
        )
    if not 0 < test.log_ratio < math.inf:
        return verdict
    return (
        f"{verdict} The data are {digits.from_log(test.log_ratio)} times as likely at the estimate "
        "as under the hypothesis."
    )


def describe_test(test: "Test") -> list[Block]:
    reference = str(test.reference or f"{test.df} df")
    if test.simulated is not None:
        reference = f"compared with {digits.counted(len(test.simulated), 'simulated data set')}"
    facts = [
        ("Alternative", SIDES.get(test.alternative, "")),
        ("Statistic", f"{digits.decimals(test.statistic, 3)} ({reference})"),
        ("p-value", digits.pvalue(test.pvalue, test.statistic)),
        ("Likelihood ratio", digits.from_log(test.log_ratio)),
    ]
    return [
        Heading(f"{sentence_case(TEST_METHODS[test.method])} test of {test.hypothesis}"),
        Facts(facts),
        Paragraph(conclusion(test)),
        Notes([test.note] if test.note else []),
    ]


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
    from likelier import __version__

    sentences = [f"{first_sentence}, using the Python package likelier {__version__}.", *others]
    return [Heading("Methods"), Paragraph(" ".join(filter(None, sentences)))]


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


def predicted(wanted: "Wanted") -> str:
    what = "The mean" if wanted.what == "mean" else wanted.what
    if wanted.quantile is not None:
        what = f"The {wanted.quantile} quantile"
    if wanted.survival is not None:
        what = f"The probability of a value above {wanted.survival}"
    what += f" of {wanted.response} for each row" if wanted.response else " for each row"
    if not wanted.interval:
        return f"{what}."
    if wanted.interval.lower() == "prediction":
        return f"{what}, with {digits.percent(wanted.level)} intervals for a new observation."
    return f"{what}, with {intervals_named(wanted.level, wanted.method.lower())} intervals."


def on_one_line(model: str) -> str:
    return "; ".join(filter(None, (line.strip(" \t;") for line in model.splitlines())))
