"""Find mistakes in what is asked of a fit, before time is spent on fitting."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from likelier.api.marginal_means import Question
from likelier.api.naming import NamedModel
from likelier.api.prediction_options import Wanted
from likelier.api.term_table import terms_of
from likelier.api.views.effects import latents_named
from likelier.data import Table
from likelier.inference.equations import read_hypothesis
from likelier.inference.pvalues import side_of
from likelier.model.call import ModelCall
from likelier.model.newdata import choose_response, encode, rows_to_predict
from likelier.model.options import Options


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
    prediction: tuple[Table | None, Wanted] | None = None
    robust: bool = False
    effects: bool = False
    terms: bool = False
    means: Sequence[Mapping[str, Any]] = field(default_factory=list)
    contrasts: Sequence[Mapping[str, Any]] = field(default_factory=list)

    def check(self, named: NamedModel) -> None:
        model = named.model
        if self.effects:
            latents_named(named)
        if self.terms:
            terms_of(named)
        for text in named.expanded(self.derive):
            named.quantity(text)
        for text in self.tests:
            side_of(self.alternative, read_hypothesis(text, named.namespace))
        for contrasted, margins in ((False, self.means), (True, self.contrasts)):
            for margin in margins:
                Question.read(**margin).grid(model, contrasted)
        if self.prediction:
            new_rows, wanted = self.prediction
            response = choose_response(model, wanted.response)
            table = rows_to_predict(model, response, new_rows)
            expr = wanted.expression(named, model, response)
            encode(model, wanted.needs(model, [expr], table)[1], response, table)
        if self.picture:
            from likelier.api.views.pictures import Choice

            Choice(**self.picture).checked(named, bool(self.tests), self.robust)
