"""Confidence intervals, by any method."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from likelier.api import wording
from likelier.api.notes import kind_notes
from likelier.api.result import Result
from likelier.errors import ModelError, choices
from likelier.inference.bootstrap import Simulation, bootstrap
from likelier.inference.confidence import Intervals, Method, profile, wald
from likelier.inference.estimates import Request
from likelier.inference.rstar import rstar
from likelier.render import digits
from likelier.render.document import Block, Heading, Notes, Paragraph, Table
from likelier.render.export import Record

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Interval(Result):
    """An estimate and its confidence interval. An end that is NaN is explained in `note`."""

    name: str
    estimate: float
    se: float
    lower: float
    upper: float
    pieces: tuple[tuple[float, float], ...]
    """The parts of a set that has gaps. `lower` and `upper` are then its outermost ends."""
    level: float
    method: str
    note: str = ""
    remark: str = ""
    """The part of `note` that is about the ends, and not about the estimate."""
    robust: bool = False
    """Whether `se` and the ends are from the sandwich."""

    def _blocks(self) -> list[Block]:
        named = wording.intervals_named(self.level, self.method, self.robust)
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
    rows = [[i.name, *digits.estimate_cells(i.estimate, i.se, i.lower, i.upper)] for i in intervals]
    gaps = [
        Paragraph(f"The confidence set of {i.name} has gaps. Its pieces are {interval_text(i)}.")
        for i in intervals
        if i.pieces[1:]
    ]
    return [Table([first, *wording.interval_header(intervals[0].level)], rows), *gaps]


def choice(value: Any, options: Sequence[str], what: str) -> str:
    if (found := str(value).lower()) not in options:
        raise ModelError(f"There is no {what} {value!r}.{choices(found, options)}")
    return found


def interval_method(name: str, simulation: Simulation) -> Method:
    methods: dict[str, Method] = {"profile": profile, "wald": wald, "rstar": rstar}
    return methods.get(name) or functools.partial(bootstrap, simulation)


def described(
    names: Sequence[str], request: Request, found: Intervals, level: float, method: str
) -> tuple[Interval, ...]:
    estimates, se, kinds = request.estimate, request.se, request.estimates.kind
    intervals, robust = [], request.solution.sandwich is not None
    for k, (name, (lower, upper)) in enumerate(zip(names, found.ends.tolist(), strict=True)):
        own = np.array([k])
        remark = found.notes.get(k, "")
        note = " ".join([*kind_notes([name], kinds[own], estimates[own]), remark])
        pieces = tuple(found.pieces.get(k, [(lower, upper)]))
        numbers = float(estimates[k]), float(se[k]), lower, upper
        intervals.append(
            Interval(name, *numbers, pieces, level, method, note.strip(), remark, robust)
        )
    return tuple(intervals)


@functools.lru_cache(maxsize=64)
def _index(labels: tuple[str, ...], name: str | None = None) -> "pd.Index[str]":
    """Making an index of text costs pandas more than a Newton step costs us."""
    import pandas as pd

    return pd.Index(labels, name=name)


def frame_of(found: Sequence[Interval]) -> "pd.DataFrame":
    import pandas as pd

    numbers = np.reshape([(i.estimate, i.se, i.lower, i.upper) for i in found], (-1, 4))
    index = _index(tuple(interval.name for interval in found), "parameter").copy()
    table = pd.DataFrame(
        numbers, index, _index(("estimate", "se", "lower", "upper")).copy(), copy=False
    )
    if np.isnan(numbers[:, 2:]).any() or any(i.remark and i.method == "profile" for i in found):
        table["note"] = [interval.note for interval in found]
    return table
