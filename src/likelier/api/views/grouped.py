"""How a table of fits by group is shown."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

from likelier.api import wording
from likelier.api.group_table import RESULTS, TESTS
from likelier.api.result import gallery
from likelier.api.views.criterion import criterion_named, reml_fact, title_of
from likelier.api.views.frame import Frame
from likelier.errors import ModelError, listing, suggest
from likelier.render import digits
from likelier.render.document import Block, Facts, Heading, Notes, Paragraph, Table
from likelier.render.plots import forest
from likelier.render.plots.canvas import Panel, check_panels


def _apart(keys: Sequence[Any]) -> list[str]:
    """One column of keys, with every digit if that is what tells them apart."""
    cells = [wording.cell(key) for key in keys]
    return cells if len(set(cells)) >= len(set(keys)) else [str(key) for key in keys]


class Groups(Frame):
    @cached_property
    def _title(self) -> str:  # type: ignore[override]
        return title_of("fits by group", self._reml)

    def _columns(self) -> Sequence[str]:
        return (*self._about["by"], *RESULTS, *(TESTS if self._about.get("test") else ()))

    @cached_property
    def _keys(self) -> list[tuple[Any, ...]]:
        return [tuple(row[name] for name in self._about["by"]) for row in self._rows]

    @cached_property
    def _labels(self) -> list[list[str]]:
        """Each row's keys as they are shown."""
        return [
            list(cells) for cells in zip(*map(_apart, zip(*self._keys, strict=True)), strict=True)
        ]

    def _groups(self) -> list[int]:
        """One row of each group."""
        return list({key: k for k, key in enumerate(self._keys)}.values())

    def _blocks(self) -> list[Block]:
        about, by, rows = self._about, self._about["by"], self._rows
        chosen = self._groups()
        groups = [rows[k] for k in chosen]
        statuses = Counter(row["status"] for row in groups)
        tally = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
        used = digits.counted(sum(row["nobs"] for row in groups), "observation")
        if (left_out := about["rows_left_out"]) is not None:
            used += f"; {digits.counted(left_out, 'row') if left_out else 'none'} left out"
        facts = [
            ("Model", about["model"]),
            *self._origin(),
            ("Data columns", listing(about.get("columns", ()), 30)),
            ("Parameters", listing(list(dict.fromkeys(row["parameter"] for row in rows)), 30)),
            ("Fixed", wording.assignments((about.get("fixed") or {}).items())),
            ("Weights", about.get("weights") or ""),
            ("Groups", f"{len(groups):,} by {listing(by)}: {tally}"),
            ("Used", used),
            reml_fact(self._reml),
        ]
        named = wording.intervals_named(about["level"], about["method"])
        marks, notes = wording.numbered(row["note"] for row in rows)
        header = [*by, "Parameter", *wording.interval_header(about["level"])]
        cells = [
            [
                *label,
                wording.cell(row["parameter"]),
                *digits.estimate_cells(row["estimate"], row["se"], row["lower"], row["upper"]),
                digits.decimals(row["loglik"]),
                digits.count(row["nobs"]),
                f"{row['status']} {mark}".strip(),
            ]
            for row, label, mark in zip(rows, self._labels, marks, strict=True)
        ]
        return [
            Facts(facts),
            Heading(f"Estimates, with {named} intervals"),
            Table([*header, "Log-lik.", "n", "Status"], cells, len(by) + 1, ["Status"]),
            *(self._tests(chosen) if about.get("test") else []),
            notes,
        ]

    def _tests(self, chosen: Sequence[int]) -> list[Block]:
        about, alpha = self._about, self._about.get("alpha", 0.05)
        cells = [
            [
                *label,
                digits.decimals(row["statistic"], 3),
                digits.count(row["df"]),
                digits.pvalue(row["pvalue"], row["statistic"]),
                "-" if math.isnan(row["pvalue"]) else "yes" if row["pvalue"] < alpha else "no",
            ]
            for row, label in ((self._rows[k], self._labels[k]) for k in chosen)
        ]
        verdict = f"Rejected at {digits.percent(alpha)}"
        header = [*about["by"], "Statistic", "df", "p-value", verdict]
        method = wording.sentence_case(wording.TEST_METHODS[about["method"]])
        return [
            Heading(f"{method} tests of {about['test']}"),
            Facts([("Alternative", wording.SIDES.get(about.get("alternative", ""), ""))]),
            Table(header, cells, len(about["by"]), [verdict]),
            Paragraph("The p-values are not adjusted for the number of groups."),
        ]

    def _panels(self, of: str | Sequence[str] = ()) -> list[Panel]:
        frame, by = self._frame.reset_index(drop=True), self._about["by"]
        frame = frame[frame["loglik"].notna()]
        known = list(dict.fromkeys(frame["parameter"]))
        if not known:
            raise ModelError("No group was fitted, so there is nothing to draw.")
        named = wording.intervals_named(self._about["level"], self._about["method"])
        names, panels = [of] if isinstance(of, str) else list(of) or known, []
        check_panels(len(names), "parameters")
        for name in names:
            if name not in known:
                raise ModelError(f"The groups have no parameter {name!r}.{suggest(name, known)}")
            own = frame[frame["parameter"] == name]
            labels = [", ".join(self._labels[k]) for k in own.index]
            numbers = own[["estimate", "lower", "upper"]].to_numpy(float)
            caption = f"{name} in each fitted group, with {named} intervals."
            draw = partial(
                forest.forest,
                labels=labels,
                numbers=numbers,
                x=name,
                y=", ".join(by),
                title=f"Estimates and {named} intervals",
                ranked=len(labels) > 25,
            )
            panels.append(Panel(draw, caption, forest.forest_size(labels)))
        return panels

    def _page(self) -> list[Block]:
        about = self._about
        try:
            pictures: Block = gallery(self._panels())
        except ModelError as error:
            pictures = Notes([str(error)])
        named = wording.intervals_named(about["level"], about["method"])
        test = f"{wording.TEST_METHODS[about['method']]} tests, unadjusted for multiplicity"
        return [
            *self._blocks(),
            Heading("Pictures"),
            pictures,
            *wording.methods(
                f"The model was fitted by {criterion_named(self._reml)} to each group defined by "
                f"{listing(about['by'])}",
                about["description"],
                f"Uncertainty is given as {named} confidence intervals.",
                f"{about['test']} was assessed with {test}." if about.get("test") else "",
            ),
        ]
