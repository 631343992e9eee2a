"""A model with latent variables as an ordinary one, in which their values are data."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from likelier.algebra import Expr, Operand, substitute, symbol
from likelier.arrays import Floats
from likelier.families import Family
from likelier.model.bound import Model
from likelier.model.latent import Hierarchy, Latent
from likelier.model.response import Response


def completed(
    model: Model, values: Mapping[Latent, Floats | Expr], observed: Sequence[Latent] = ()
) -> Model:
    """Each variable has a value for every row, or an expression to stand for it.

    Those that are `observed` become responses too, with their own distributions.
    """
    names: dict[Expr, Operand] = {}
    columns: dict[str, Floats] = {}
    for latent in model.layout.hierarchy.latents:
        if isinstance(value := values[latent], Expr):
            names[latent.variable] = substitute([value], names)[0]
        else:
            names[latent.variable] = name = symbol(f"given_{latent.variable.name}")
            columns[name.name] = value

    def given(family: Family) -> Family:
        return family.rebuilt(lambda expr: substitute([expr], names)[0])

    responses = [replace(r, family=given(r.family), conditions=()) for r in model.responses]
    for k, latent in enumerate(observed):
        assert latent.family is not None
        y = symbol(f"latent{k}")
        columns[y.name] = columns[f"given_{latent.variable.name}"]
        responses.append(Response(latent.name, given(latent.family), y, y, responses[0].known))
    return replace(
        model,
        call=replace(model.call, reml=False),
        layout=replace(model.layout, hierarchy=Hierarchy()),
        rows=model.rows.with_columns(columns),
        responses=tuple(responses),
    )
