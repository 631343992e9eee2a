"""Find mistakes in what is asked of a fit, before time is spent on fitting."""

from collections.abc import Mapping, Sequence
from typing import Any

from likelier.api.naming import NamedModel
from likelier.api.prediction import Wanted
from likelier.api.views.effects import latents_named
from likelier.api.views.pictures import Choice
from likelier.data import Table
from likelier.inference.equations import read_hypothesis
from likelier.inference.pvalues import side_of
from likelier.model.call import ModelCall
from likelier.model.newdata import choose_response, encode
from likelier.model.options import Options


def preflight(
    model: str,
    table: Table,
    setting: Mapping[str, Any],
    derive: Sequence[str] = (),
    tests: Sequence[str] = (),
    alternative: str = "two-sided",
    cluster: str | None = None,
    picture: Mapping[str, Any] | None = None,
    prediction: tuple[Table, Wanted] | None = None,
    robust: bool = False,
    always: bool = False,
    effects: bool = False,
) -> None:
    """`setting` holds the options of `fit`. The model itself is checked only if `always`."""
    if cluster is not None:
        table.require(cluster)
    if not (always or derive or tests or picture or prediction or effects):
        return
    options = Options.read(setting["start"], setting["bounds"], setting["fixed"])
    call = ModelCall(
        model, options, setting["weights"], integration=setting["integration"], reml=setting["reml"]
    )
    named = NamedModel.read(call, table, setting["where"])
    if effects:
        latents_named(named)
    for text in named.expanded(derive):
        named.quantity(text)
    for text in tests:
        side_of(alternative, read_hypothesis(text, named.namespace))
    if prediction:
        new_rows, wanted = prediction
        response = choose_response(named.model, wanted.response)
        expr = wanted.expression(named, named.model, response)
        encode(named.model, wanted.needs(named.model, [expr], new_rows)[1], response, new_rows)
    if picture:
        Choice(**picture).checked(named, bool(tests), robust or cluster is not None)
