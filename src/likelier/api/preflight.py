"""Find mistakes in what is asked of a fit, before time is spent on fitting."""

from collections.abc import Mapping, Sequence
from typing import Any

from likelier.api.prediction import Wanted
from likelier.api.subject import ModelSubject
from likelier.data import Table
from likelier.inference.decisions import side_of
from likelier.inference.equations import read_hypothesis
from likelier.model.newdata import Needs, choose_response, encode
from likelier.model.options import Options
from likelier.model.recipe import Recipe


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
    always: bool = False,
) -> None:
    """`setting` holds the options of `fit`. The model itself is checked only if `always`."""
    if cluster is not None:
        table.require(cluster)
    if not (always or derive or tests or picture or prediction):
        return
    options = Options.read(setting["start"], setting["bounds"], setting["fixed"])
    subject = ModelSubject.read(Recipe(model, options, setting["weights"]), table, setting["where"])
    for text in derive:
        subject.quantity(text)
    for text in tests:
        side_of(alternative, read_hypothesis(text, subject.namespace))
    if prediction:
        new_rows, wanted = prediction
        response = choose_response(subject.model, wanted.response)
        expr = wanted.expression(subject, subject.model, response)
        encode(subject.model, Needs.of(subject.model, [expr]), response, new_rows)
    if picture:
        from likelier.api.views.pictures import Choice

        Choice(**picture).checked(subject, has_tests=bool(tests))
