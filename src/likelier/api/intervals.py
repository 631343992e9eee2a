"""Confidence intervals, by any method."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from likelier.api import wording
from likelier.api.notes import kind_notes
from likelier.api.option_checks import choice
from likelier.api.result import Result
from likelier.choices import METHODS, SIDES
from likelier.errors import ModelError
from likelier.frames import pd
from likelier.inference import rstar, score
from likelier.inference.bootstrap import Simulation, bootstrap
from likelier.inference.confidence import Intervals, Method, profile, wald
from likelier.inference.estimates import Kind, Request
from likelier.render import digits
from likelier.render.document import Block, Heading, Notes, Paragraph, Table
from likelier.render.export import Record

NUMBERS = ("estimate", "se", "lower", "upper")
"""The columns of any table of intervals."""
_TOO_NEAR = (
    "From an estimate at an edge, as with no events, this limit can be less than half as far as "
    "the exact one. To correct that, use method='bootstrap'."
)


@dataclass(frozen=True, repr=False)
class Interval(Result):
    """An estimate and its confidence interval. An end that is NaN is explained in `note`."""

    name: str
    """The parameter or expression."""
    estimate: float
    """Its value at the maximum. NaN if it is not identified."""
    se: float
    """Its standard error, or NaN if it has none."""
    lower: float
    """The lower end."""
    upper: float
    """The upper end."""
    pieces: tuple[tuple[float, float], ...]
    """The parts of a set that has gaps. `lower` and `upper` are then its outermost ends."""
    level: float
    """The confidence level."""
    method: str
    """How the ends were found."""
    note: str = ""
    """What is unusual about the estimate or the ends."""
    remark: str = ""
    """The part of `note` that is about the ends, and not about the estimate."""
    robust: bool = False
    """Whether `se` and the ends are from the sandwich."""
    side: str = "both"
    """For a one-sided limit, "lower" or "upper". The other end is then the edge of the range."""
    pvalue: float | None = None
    """In a summary with p-values, that of the quantity being 0, or NaN if it cannot be."""

    def _blocks(self) -> list[Block]:
        named = wording.intervals_named(self.level, self.method, self.robust, self.side)
        return [
            Heading(f"Estimate, with its {named} interval"),
            *interval_table([self], "Quantity"),
            Notes([self.note] if self.note else []),
        ]

    def _content(self) -> Record:
        return {name: value for name, value in vars(self).items() if name != "remark"}


def interval_text(found: Interval) -> str:
    """ "0.224282 to 0.243359", or each piece of a set that has gaps."""
    ends = [end for piece in found.pieces for end in piece]
    cells = digits.estimate_cells(found.estimate, found.se, *ends)[2:]
    return " and ".join(f"{a} to {b}" for a, b in zip(cells[::2], cells[1::2], strict=True))


def interval_table(intervals: Sequence[Interval], first: str = "Parameter") -> list[Block]:
    if not intervals:
        return []
    header = [first, *wording.interval_header(intervals[0].level, intervals[0].side)]
    rows = [[i.name, *digits.estimate_cells(i.estimate, i.se, i.lower, i.upper)] for i in intervals]
    if pvalues := [each.pvalue for each in intervals if each.pvalue is not None]:
        header.append("p-value")
        rows = [[*row, digits.pvalue(p)] for row, p in zip(rows, pvalues, strict=True)]
    gaps = [
        Paragraph(f"The confidence set of {i.name} has gaps. Its pieces are {interval_text(i)}.")
        for i in intervals
        if i.pieces[1:]
    ]
    return [Table(header, rows), *gaps]


def method_name(given: Any) -> str:
    """As an interval's method is called: the one that inverts the test "lr" is "profile"."""
    return "profile" if (found := choice(given, METHODS, "method")) == "lr" else found


def checked_side(side: Any, level: float) -> str:
    if (found := choice(side, list(SIDES), "side")) != "both" and level <= 0.5:
        raise ModelError(f"A one-sided limit needs a level above 0.5, not {level:g}.")
    return found


def on_side(request: Request, side: str) -> Request:
    return replace(request, side=SIDES[side])


def interval_method(name: str, simulation: Simulation) -> Method:
    match name:
        case "profile":
            return profile
        case "wald":
            return wald
        case "score":
            return score.score
        case "rstar":
            return rstar.rstar
    return functools.partial(bootstrap, simulation)


def described(
    names: Sequence[str], request: Request, found: Intervals, level: float, method: str
) -> tuple[Interval, ...]:
    estimates, se, kinds = request.estimate, request.se, request.estimates.kind
    intervals, robust = [], request.solution.sandwich is not None
    side = next(name for name, sign in SIDES.items() if sign == request.side)
    for k, (name, (lower, upper)) in enumerate(zip(names, found.ends.tolist(), strict=True)):
        own = slice(k, k + 1)
        remark, limit = found.notes.get(k, ""), upper if side == "upper" else lower
        one_sided = side != "both" and limit not in request.open_ends[k]
        if one_sided and kinds[k] == Kind.EDGE and method == "profile":
            remark = wording.sentences(remark, _TOO_NEAR)
        note = " ".join([*kind_notes([name], kinds[own], estimates[own]), remark])
        pieces = tuple(found.pieces.get(k, [(lower, upper)]))
        numbers = float(estimates[k]), float(se[k]), lower, upper
        intervals.append(
            Interval(name, *numbers, pieces, level, method, note.strip(), remark, robust, side)
        )
    return tuple(intervals)


@functools.lru_cache(maxsize=64)
def _index(labels: tuple[str, ...], name: str | None = None) -> "pd.Index[str]":
    """Making an index of text costs pandas more than a Newton step costs us."""
    return pd.Index(labels, name=name)


def frame_of(found: Sequence[Interval]) -> "pd.DataFrame":
    numbers = np.reshape([(i.estimate, i.se, i.lower, i.upper) for i in found], (-1, 4))
    index = _index(tuple(interval.name for interval in found), "parameter").copy()
    table = pd.DataFrame(numbers, index, _index(NUMBERS).copy(), copy=False)
    if tested := any(interval.pvalue is not None for interval in found):
        table["pvalue"] = [interval.pvalue for interval in found]
    remarked = any(i.remark and (i.method == "profile" or tested) for i in found)
    if np.isnan(numbers[:, 2:]).any() or remarked:
        table["note"] = [interval.note for interval in found]
    return table
