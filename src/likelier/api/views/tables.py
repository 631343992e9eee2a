"""How the plain tables of groups, models and families are shown."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np

from likelier.api.group_table import RESULTS
from likelier.api.result import Result, gallery, records_of
from likelier.api.views import wording
from likelier.api.views.summary import filter_text
from likelier.errors import ModelError, listing, suggest
from likelier.families import catalogue
from likelier.render import digits
from likelier.render.document import Block, Facts, Heading, Notes, Paragraph, Table
from likelier.render.export import Record
from likelier.render.plots import estimates
from likelier.render.plots.canvas import MOST_PANELS, Panel

if TYPE_CHECKING:
    import pandas as pd


class _Frame(Result):
    """A DataFrame whose `attrs` say what it is."""

    _columns: tuple[str, ...]

    def __init__(self, frame: "pd.DataFrame") -> None:
        self._frame = frame.reset_index() if any(frame.index.names) else frame
        self._about = {str(name): value for name, value in frame.attrs.items()}
        needed = (*self._about.get("by", ()), *self._columns)
        if missing := [name for name in needed if name not in self._frame]:
            raise ModelError(f"The table no longer has {listing(missing)}. Keep all its columns.")
        if frame.empty:
            raise ModelError("The table has no rows.")

    @property
    def _source(self) -> str:
        return str(self._about.get("source", ""))

    @cached_property
    def _rows(self) -> list[dict[str, Any]]:
        return records_of(self._frame)

    def _records(self) -> Sequence[Record]:
        return self._rows

    def _content(self) -> Record:
        from likelier import __version__

        return {**self._about, "rows": self._rows, "version": __version__}

    def _origin(self) -> list[tuple[str, str]]:
        return [("File", self._source), ("Filter", filter_text(self._about.get("where") or {}))]


class Groups(_Frame):
    _title = "Maximum-likelihood fits by group"
    _columns = RESULTS

    def _blocks(self) -> list[Block]:
        about, by, rows = self._about, self._about["by"], self._rows
        groups = {tuple(row[name] for name in by): row for row in rows}.values()
        statuses = Counter(row["status"] for row in groups)
        tally = ", ".join(f"{count:,} {status}" for status, count in statuses.most_common())
        used = digits.counted(sum(row["nobs"] for row in groups), "observation")
        left_out = (
            digits.counted(about["rows_left_out"], "row") if about["rows_left_out"] else "none"
        )
        facts = [
            ("Model", about["model"]),
            *self._origin(),
            ("Data columns", listing(about.get("columns", ()), 30)),
            ("Parameters", listing(list(dict.fromkeys(row["parameter"] for row in rows)), 30)),
            ("Fixed", wording.assignments((about.get("fixed") or {}).items())),
            ("Weights", about.get("weights") or ""),
            ("Groups", f"{len(groups):,} by {listing(by)}: {tally}"),
            ("Used", f"{used}; {left_out} left out"),
        ]
        named = wording.intervals_named(about["level"], about["method"])
        marks, notes = wording.numbered(row["note"] for row in rows)
        header = [*by, "Parameter", *wording.interval_header(about["level"])]
        cells = [
            [
                *(wording.cell(row[name]) for name in (*by, "parameter")),
                *digits.estimate_cells(row["estimate"], row["se"], row["lower"], row["upper"]),
                digits.decimals(row["loglik"]),
                digits.count(row["nobs"]),
                f"{row['status']} {mark}".strip(),
            ]
            for row, mark in zip(rows, marks, strict=True)
        ]
        return [
            Facts(facts),
            Heading(f"Estimates, with {named} intervals"),
            Table([*header, "Log-lik.", "n", "Status"], cells, len(by) + 1, ["Status"]),
            *(self._tests(list(groups)) if about.get("test") else []),
            notes,
        ]

    def _tests(self, groups: Sequence[Record]) -> list[Block]:
        about, alpha = self._about, self._about.get("alpha", 0.05)
        cells = [
            [
                *(wording.cell(row[name]) for name in about["by"]),
                digits.decimals(row["statistic"], 3),
                digits.count(row["df"]),
                digits.pvalue(row["pvalue"], row["statistic"]),
                "-" if math.isnan(row["pvalue"]) else "yes" if row["pvalue"] < alpha else "no",
            ]
            for row in groups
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
        frame, by = self._frame[self._frame["loglik"].notna()], self._about["by"]
        known = list(dict.fromkeys(frame["parameter"]))
        if not known:
            raise ModelError("No group was fitted, so there is nothing to draw.")
        named = wording.intervals_named(self._about["level"], self._about["method"])
        panels = []
        for name in [of] if isinstance(of, str) else of or known[:MOST_PANELS]:
            if name not in known:
                raise ModelError(f"The groups have no parameter {name!r}.{suggest(name, known)}")
            own = frame[frame["parameter"] == name]
            labels = [", ".join(map(wording.cell, keys)) for keys in own[by].itertuples(False)]
            numbers = own[["estimate", "lower", "upper"]].to_numpy(float)
            caption = f"{name} in each fitted group, with {named} intervals."
            draw = partial(
                estimates.forest,
                labels=labels,
                numbers=numbers,
                x=name,
                y=", ".join(by),
                title=f"Estimates and {named} intervals",
                ranked=len(labels) > 25,
            )
            panels.append(Panel(draw, caption, estimates.forest_size(labels)))
        return panels

    def _page(self) -> list[Block]:
        about, fitted = self._about, self._frame["loglik"].notna().any()
        named = wording.intervals_named(about["level"], about["method"])
        test = f"{wording.TEST_METHODS[about['method']]} tests, unadjusted for multiplicity"
        return [
            *self._blocks(),
            *([Heading("Pictures")] if fitted else []),
            gallery(self._panels() if fitted else []),
            *wording.methods(
                f"The model {wording.on_one_line(about['model'])} was fitted by maximum likelihood "
                f"to each group defined by {listing(about['by'])}",
                f"Uncertainty is given as {named} confidence intervals.",
                f"{about['test']} was assessed with {test}." if about.get("test") else "",
            ),
        ]


class Comparison(_Frame):
    _title = "Comparison of models"
    _columns = ("model", "nparams", "loglik", "aic", "delta_aic", "weight", "pvalue", "note")

    def _blocks(self) -> list[Block]:
        rows = self._rows
        number = {row["model"]: str(k) for k, row in enumerate(rows, 1)}
        # The rows may have been sorted since, so a model is found by its name and not its place.
        texts = dict(zip(self._about.get("names", ()), self._about["models"], strict=False))
        models = [
            (f"Model {k}", name if texts.get(name, "") in name else f"{name}: {texts[name]}")
            for name, k in number.items()
        ]
        criteria = [
            [
                number[row["model"]],
                digits.count(row["nparams"]),
                digits.decimals(row["loglik"]),
                *(digits.decimals(row[name], 2) for name in ("aic", "aicc", "bic", "delta_aic")),
                digits.pvalue(row["weight"]),
            ]
            for row in rows
        ]
        tests = [
            [
                f"{number[row['model']]} against {number.get(row['against'], row['against'])}",
                digits.decimals(row["statistic"], 3),
                digits.count(row["df"]),
                digits.pvalue(row["pvalue"], row["statistic"]),
            ]
            for row in rows
            if row["against"]
        ]
        best, nobs = min(rows, key=lambda row: row["aic"]), self._about["nobs"]
        used = "" if math.isnan(nobs) else digits.counted(nobs, "observation")
        header = ["Model", "Parameters", "Log-lik.", "AIC", "AICc", "BIC", "Delta AIC", "Weight"]
        nested: list[Block] = [
            Heading("Likelihood-ratio tests of nested models"),
            Table(["Models", "Statistic", "df", "p-value"], tests),
            Paragraph("A small p-value rejects the second, simpler model in favour of the first."),
        ]
        return [
            Facts([*models, *self._origin(), ("Used", used)]),
            Heading("Information criteria (lower is better)"),
            Table(header, criteria),
            Paragraph(f"Model {number[best['model']]} has the lowest AIC."),
            *(nested if tests else []),
            Notes([f"Model {number[row['model']]}: {row['note']}" for row in rows if row["note"]]),
        ]

    def _panels(self) -> list[Panel]:
        labels = [str(row["model"]) for row in self._rows]
        delta, weight = np.array([(row["delta_aic"], row["weight"]) for row in self._rows]).T
        draw = partial(estimates.ranking, labels=labels, delta=delta, weight=weight)
        caption = "How far each model's AIC is above the lowest, with its Akaike weight."
        return [Panel(draw, caption, (7.0, 1.4 + 0.6 * len(labels)))]

    def _page(self) -> list[Block]:
        tested = any(row["against"] for row in self._rows)
        return [
            *self._blocks(),
            gallery(self._panels()),
            *wording.methods(
                f"We fitted {len(self._rows)} models by maximum likelihood and compared them by "
                "Akaike's information criterion (AIC)",
                "Nested models were also compared with likelihood-ratio tests." if tested else "",
            ),
        ]


class Families(Result):
    def _records(self) -> Sequence[Record]:
        return [entry._asdict() for entry in catalogue()]

    def _content(self) -> Record:
        return {"families": self._records()}

    def _blocks(self) -> list[Block]:
        blocks: list[Block] = []
        for kind in dict.fromkeys(entry.kind for entry in catalogue()):
            blocks.append(Heading(kind))
            for entry in (entry for entry in catalogue() if entry.kind == kind):
                forms = " or ".join(f"{entry.name}({a})" for a in entry.arguments.split(" | "))
                blocks.append(Facts([("likelier", forms), ("R", entry.r), ("SciPy", entry.scipy)]))
        more = "A model can also name any distribution of scipy.stats, as in y ~ scipy.skewnorm."
        return [*blocks, Paragraph(more)]


def as_result(result: Any) -> Result:
    if isinstance(result, Result):
        return result
    kinds = {"groups": Groups, "comparison": Comparison}
    if (kind := getattr(result, "attrs", {}).get("kind")) not in kinds:
        raise ModelError(
            f"Give a result, or a table from fit_groups or compare, not this "
            f"{type(result).__name__}."
        )
    return kinds[kind](result)
