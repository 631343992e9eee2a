"""How a comparison of models is shown.

The table may have been sorted or sliced since it was made. So a model is found by its name and not
its place, and differences and weights are said to be among all that were compared.
"""

import math
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from likelier.api import wording
from likelier.api.criteria import COMPARISON_PICTURES, CRITERIA, ComparisonPicture, Names
from likelier.api.group_table import TESTS
from likelier.api.option_checks import choice
from likelier.api.result import gallery
from likelier.api.views.candidates import candidates_panel, has_curves
from likelier.api.views.criterion import criterion_named, reml_fact
from likelier.api.views.frame import Frame
from likelier.errors import ModelError, listing
from likelier.render import digits
from likelier.render.document import Block, Facts, Heading, Notes, Paragraph, Table
from likelier.render.export import Record
from likelier.render.plots import model_choice
from likelier.render.plots.canvas import Panel


class Comparison(Frame):
    _title = "Comparison of models"

    def _columns(self) -> Sequence[str]:
        measures = ("nparams", "loglik", *CRITERIA, self._delta, "weight")
        return ("model", *measures, *TESTS, "against", "note")

    @property
    def _delta(self) -> str:
        return f"delta_{self._about['criterion']}"

    @property
    def _names(self) -> Names:
        return CRITERIA[self._about["criterion"]]

    @cached_property
    def _ranked(self) -> list[dict[str, Any]]:
        """The rows, best first, and last any that lack the criterion."""
        if len({row["model"] for row in self._rows}) < len(self._rows):
            raise ModelError("The table has two rows for one model. Keep one comparison in it.")
        order = np.argsort([row[self._delta] for row in self._rows], kind="stable")
        return [self._rows[k] for k in order]

    @property
    def _best(self) -> dict[str, Any] | None:
        return None if math.isnan(self._ranked[0][self._delta]) else self._ranked[0]

    @property
    def _omission(self) -> str:
        count = len(self._about["names"])
        return (
            f"Differences and weights are among all {count} models that were compared, and not "
            "only those shown."
        ) * (len(self._rows) < count)

    def _content(self) -> Record:
        return {name: value for name, value in super()._content().items() if name != "picture"}

    def _blocks(self) -> list[Block]:
        rows, short = self._rows, self._names.short
        number = {row["model"]: str(k) for k, row in enumerate(rows, 1)}
        texts = dict(zip(self._about["names"], self._about["models"], strict=True))
        models = [
            (
                f"Model {k}",
                str(name) if texts.get(name, "") in str(name) else f"{name}: {texts[name]}",
            )
            for name, k in number.items()
        ]
        criteria = [
            [
                number[row["model"]],
                digits.count(row["nparams"]),
                digits.decimals(row["loglik"]),
                *(digits.decimals(row[name], 2) for name in (*CRITERIA, self._delta)),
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
        nobs = self._about["nobs"]
        used = "" if math.isnan(nobs) else digits.counted(nobs, "observation")
        header = ["Model", "Parameters", "Log-lik.", *(each.short for each in CRITERIA.values())]
        verdict = f"None of these models has a value of {short}."
        if self._best is not None:
            among = " of those shown" * bool(self._omission)
            verdict = f"Model {number[self._best['model']]} has the lowest {short}{among}."
        nested: list[Block] = [
            Heading("Likelihood-ratio tests of nested models"),
            Table(["Models", "Statistic", "df", "p-value"], tests),
            Paragraph("A small p-value rejects the second, simpler model in favour of the first."),
        ]
        return [
            Facts([*models, *self._origin(), ("Used", used), reml_fact(self._reml)]),
            Heading("Information criteria (lower is better)"),
            Table([*header, f"Delta {short}", "Weight"], criteria),
            Paragraph(wording.sentences(verdict, self._omission)),
            *(nested if tests else []),
            Notes([f"Model {number[row['model']]}: {row['note']}" for row in rows if row["note"]]),
        ]

    def _panels(self, kind: ComparisonPicture = "ranking") -> list[Panel]:
        ranking = choice(kind, COMPARISON_PICTURES, "picture") == "ranking"
        return [self._ranking() if ranking else self._candidates()]

    def _ranking(self) -> Panel:
        rows, names = self._ranked, self._names
        if self._best is None:
            raise ModelError(f"None of these models has a value of {names.short} to be ranked by.")
        delta, weight = np.array([(row[self._delta], row["weight"]) for row in rows]).T
        draw = partial(
            model_choice.ranked,
            names=[str(row["model"]) for row in rows],
            delta=delta,
            weight=weight,
            criterion=names.short,
            remark=self._omission,
        )
        caption = (
            f"How far each model's {names.short} is above the lowest, with its {names.weight}."
        )
        return Panel(draw, caption, (7.0, 1.4 + 0.6 * len(rows) + 0.4 * bool(self._omission)))

    def _candidates(self) -> Panel:
        weights = {str(row["model"]): row["weight"] for row in self._ranked}
        among = f", among all {len(self._about['names'])} models compared" * bool(self._omission)
        remark = f"Weights are by {self._names.short}{among}."
        return candidates_panel(self._about["picture"], weights, remark)

    def _page(self) -> list[Block]:
        panels = [] if self._best is None else [self._ranking()]
        if has_curves(self._about["picture"], (row["model"] for row in self._rows)):
            panels.append(self._candidates())
        return [*self._blocks(), gallery(panels), *self._methods()]

    def _methods(self) -> list[Block]:
        about, names, nobs = self._about, self._names, self._about["nobs"]
        data = "" if math.isnan(nobs) else f" to {digits.counted(nobs, 'observation')}"
        families, features = list(dict.fromkeys(filter(None, about["families"]))), about["features"]
        every = list(dict.fromkeys(feature for own in features for feature in own))
        shared = [feature for feature in every if all(feature in own for own in features)]
        some = [feature for feature in every if feature not in shared]
        tested, simulations = any(row["against"] for row in self._rows), about["simulations"]
        simulated = f", with p-values from {simulations or 0:,} parametric bootstrap simulations"
        return wording.methods(
            f"We fitted {len(about['names'])} models{data} by {criterion_named(self._reml)} and "
            f"compared them by {names.full} ({names.short})",
            f"The response was given the {listing(families, 30)} distribution"
            f"{'s in turn' * (len(families) > 1)}." * bool(families),
            f"Every model allowed for {listing(shared)}." * bool(shared),
            f"Some models allowed for {listing(some)}." * bool(some),
            f"{names.weight}s are proportional to exp(-d/2), where d is a model's {names.short} "
            "less the lowest, and sum to 1.",
            "Nested models were also compared with likelihood-ratio tests"
            f"{simulated * bool(simulations)}." * tested,
        )
