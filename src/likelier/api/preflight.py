"""Find mistakes in what is asked of a fit, before time is spent on fitting."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any

from likelier.api import marginal_means, prediction_options, term_table
from likelier.api.naming import NamedModel
from likelier.api.views import effects as effect_views
from likelier.api.views import pictures
from likelier.data import Table
from likelier.inference import equations, pvalues
from likelier.model import newdata
from likelier.model.call import ModelCall
from likelier.model.options import Options
from likelier.records import dataclass


def bound(model: str, table: Table, setting: Mapping[str, Any]) -> NamedModel:
    """`setting` holds the options of `fit`."""
    options = Options.read(setting["start"], setting["bounds"], setting["fixed"])
    call = ModelCall(
        model, options, setting["weights"], integration=setting["integration"], reml=setting["reml"]
    )
    return NamedModel.read(call, table, setting["where"])


@dataclass(frozen=True)
class Asked:
    derive: Sequence[str] = field(default_factory=list)
    tests: Sequence[str] = field(default_factory=list)
    alternative: str = "two-sided"
    picture: Mapping[str, Any] | None = None
    prediction: tuple[Table | None, prediction_options.Wanted] | None = None
    robust: bool = False
    effects: bool = False
    terms: bool = False
    means: Sequence[Mapping[str, Any]] = field(default_factory=list)
    contrasts: Sequence[Mapping[str, Any]] = field(default_factory=list)

    def check(self, named: NamedModel) -> None:
        model = named.model
        if self.effects:
            effect_views.latents_named(named)
        if self.terms:
            term_table.terms_of(named)
        for text in named.expanded(self.derive):
            named.quantity(text)
        for text in self.tests:
            pvalues.side_of(self.alternative, equations.read_hypothesis(text, named.namespace))
        for contrasted, margins in ((False, self.means), (True, self.contrasts)):
            for margin in margins:
                marginal_means.Question.read(**margin).grid(model, contrasted)
        if self.prediction:
            new_rows, wanted = self.prediction
            response = newdata.choose_response(model, wanted.response)
            table = newdata.rows_to_predict(model, response, new_rows)
            expr = wanted.expression(named, model, response)
            newdata.encode(model, wanted.needs(model, [expr], table)[1], response, table)
        if self.picture:
            pictures.Choice(**self.picture).checked(named, bool(self.tests), self.robust)
