"""How the tables of a fit are shown: terms, means, contrasts, goodness and correlations."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from likelier.api import wording
from likelier.api.intervals import NUMBERS
from likelier.api.result import gallery
from likelier.api.views.frame import Frame
from likelier.errors import ModelError
from likelier.frames import pd
from likelier.render import digits
from likelier.render.document import Block, Heading, Paragraph, Table
from likelier.render.export import Record
from likelier.render.plots import forest
from likelier.render.plots.canvas import Panel

TITLES = {
    "terms": "Tests of terms",
    "means": "Marginal means",
    "contrasts": "Contrasts",
    "goodness": "Goodness of fit",
    "correlation": "Correlations of the estimates",
}
_TESTS: dict[str, tuple[str, Callable[[float], str]]] = {
    "statistic": ("Statistic", partial(digits.decimals, places=3)),
    "df": ("df", digits.count),
    "pvalue": ("p-value", digits.pvalue),
    "adjusted": ("Adjusted p", digits.pvalue),
}
_RESULTS = {
    "terms": ("statistic", "df", "pvalue"),
    "means": NUMBERS,
    "contrasts": (*NUMBERS, "pvalue", "adjusted"),
    "goodness": ("statistic", "df", "pvalue"),
    "correlation": (),
}
_OWN_KEYS = ("term", "test", "contrast", "parameter")


def table_blocks(
    title: str, rows: Sequence[Record], keys: Sequence[str], results: Sequence[str], about: Any
) -> list[Block]:
    """`about` has the table's description and, if it holds intervals, their level."""
    estimates = [name for name in results if name in NUMBERS]
    tests = [name for name in results if name in _TESTS]
    marks, notes = wording.numbered(row.get("note", "") for row in rows)
    side = about["options"].get("side", "both")
    header = [
        *(name.capitalize() if name in _OWN_KEYS else name for name in keys),
        *(wording.interval_header(about["level"], side)[: len(estimates)] if estimates else ()),
        *(_TESTS[name][0] for name in tests),
        "Note",
    ]
    cells = [
        [
            *(wording.cell(row[name]) for name in keys),
            *(digits.estimate_cells(*(row[name] for name in estimates)) if estimates else ()),
            *(_TESTS[name][1](row[name]) for name in tests),
            mark,
        ]
        for row, mark in zip(rows, marks, strict=True)
    ]
    shown = len(header) - (not notes.items)
    table = Table(header[:shown], [row[:shown] for row in cells], len(keys), ["Note"])
    return [Heading(title), Paragraph(about["description"]), table, notes]


class FitTable(Frame):
    def __init__(self, frame: "pd.DataFrame") -> None:
        self.name = str(frame.attrs["table"])
        self._title = TITLES[self.name]
        if self.name == "correlation":
            taken = "parameter" in frame
            frame = frame.rename_axis("parameter (name)" if taken else "parameter")
        super().__init__(frame)

    def _columns(self) -> Sequence[str]:
        return _RESULTS[self.name]

    @property
    def _keys(self) -> list[str]:
        return [str(name) for name in self._frame if name not in (*self._columns(), "note")]

    def _records(self) -> Sequence[Record]:
        about = {name: self._about[name] for name in ("what", "link") if name in self._about}
        own = [
            {f"{k} (data)" if k in about else k: v for k, v in row.items()} for row in self._rows
        ]
        return [about | row for row in own]

    def _blocks(self) -> list[Block]:
        if self.name != "correlation":
            return table_blocks(self._title, self._rows, self._keys, self._columns(), self._about)
        # Numbers head the columns, since names would make the table too wide to read.
        first, *names = map(str, self._frame)
        number = {name: str(k) for k, name in enumerate(names, 1)}
        cells = [
            [number.get(row[first], ""), row[first], *(digits.decimals(row[n], 3) for n in names)]
            for row in self._rows
        ]
        return [Heading(self._title), Table(["", "Parameter", *number.values()], cells, 2)]

    @property
    def has_picture(self) -> bool:
        return "estimate" in self._columns()

    def _panels(self) -> list[Panel]:
        if not self.has_picture:
            raise ModelError(f"There is no picture of a table of {self.name}.")
        about, keys = self._about, self._keys
        labels = [", ".join(wording.cell(row[name]) for name in keys) for row in self._rows]
        level = f"{digits.percent(about['level'])} intervals"
        draw = partial(
            forest.forest,
            labels=labels,
            numbers=self._frame[["estimate", "lower", "upper"]].to_numpy(float),
            x=about["measure"],
            y=", ".join(keys),
            title=f"{self._title}, with {level}",
            ranked=False,
            null=about["null"],
        )
        return [Panel(draw, about["description"], forest.forest_size(labels))]

    def _page(self) -> list[Block]:
        return [*self._blocks(), gallery(self._panels() if self.has_picture else [])]
