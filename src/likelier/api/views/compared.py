"""How a comparison of models is shown."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from likelier.api import wording
from likelier.api.group_table import TESTS
from likelier.api.result import gallery
from likelier.api.views.criterion import criterion_named, reml_fact
from likelier.api.views.frame import Frame
from likelier.render import digits
from likelier.render.document import Block, Facts, Heading, Notes, Paragraph, Table
from likelier.render.plots import forest
from likelier.render.plots.canvas import Panel

_CRITERIA = ("aic", "aicc", "bic", "delta_aic")


class Comparison(Frame):
    _title = "Comparison of models"

    def _columns(self) -> Sequence[str]:
        return ("model", "nparams", "loglik", *_CRITERIA, "weight", *TESTS, "against", "note")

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
                *(digits.decimals(row[name], 2) for name in _CRITERIA),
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
            Facts([*models, *self._origin(), ("Used", used), reml_fact(self._reml)]),
            Heading("Information criteria (lower is better)"),
            Table(header, criteria),
            Paragraph(f"Model {number[best['model']]} has the lowest AIC."),
            *(nested if tests else []),
            Notes([f"Model {number[row['model']]}: {row['note']}" for row in rows if row["note"]]),
        ]

    def _panels(self) -> list[Panel]:
        labels = [str(row["model"]) for row in self._rows]
        delta, weight = np.array([(row["delta_aic"], row["weight"]) for row in self._rows]).T
        draw = partial(forest.ranking, labels=labels, delta=delta, weight=weight)
        caption = "How far each model's AIC is above the lowest, with its Akaike weight."
        return [Panel(draw, caption, (7.0, 1.4 + 0.6 * len(labels)))]

    def _page(self) -> list[Block]:
        tested = any(row["against"] for row in self._rows)
        return [
            *self._blocks(),
            gallery(self._panels()),
            *wording.methods(
                f"We fitted {len(self._rows)} models by {criterion_named(self._reml)} and compared "
                "them by Akaike's information criterion (AIC)",
                "Nested models were also compared with likelihood-ratio tests." if tested else "",
            ),
        ]
