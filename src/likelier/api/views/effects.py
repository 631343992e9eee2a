"""How the values of latent variables are shown: as a table, and as caterpillar plots."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from likelier.api import wording
from likelier.api.estimation import Estimation
from likelier.api.naming import NamedLikelihood
from likelier.api.result import records_of
from likelier.errors import ModelError, suggest
from likelier.frames import pd
from likelier.model.latent import Latent
from likelier.render import digits
from likelier.render.document import Block, Heading, Paragraph, Table
from likelier.render.plots import caterpillar
from likelier.render.plots.canvas import Panel, check_panels

_MOST_ROWS_UNASKED = 200
_GIVEN = "given the data, with the parameters at their estimates"


def latents_named(named: NamedLikelihood, names: Sequence[str] = ()) -> list[Latent]:
    """Those with one of some names or groupings, or all of them. It is an error to have none."""
    latents = named.require_model("Showing effects").layout.hierarchy.latents
    if not latents:
        raise ModelError(
            "The model has no latent variables, so it has no effects to show. A term such as "
            "(1 | site) in a sub-model adds some."
        )
    known = dict.fromkeys(name for v in latents for name in (v.name, v.grouping.name))
    for name in names:
        if name not in known:
            raise ModelError(
                f"The model has no latent variable or grouping {name!r}.{suggest(name, known)}"
            )
    return [v for v in latents if not names or {v.name, v.grouping.name} & set(names)]


def effects_table(effects: "pd.DataFrame") -> list[Block]:
    ends = wording.interval_header(effects.attrs["level"])[2:]
    rows = [
        [
            *(str(row[name]) for name in ("name", "group", "level")),
            *digits.estimate_cells(*(row[name] for name in ("mean", "sd", "lower", "upper"))),
        ]
        for row in records_of(effects)
    ]
    return [
        Heading("Effects"),
        Paragraph(f"The value of each latent variable in each level, {_GIVEN}."),
        Table(["Name", "Group", "Level", "Mean", "Std. dev.", *ends], rows, 3),
    ]


def reported_effects(fit: Estimation, level: float) -> list[Block]:
    """The table for a report that did not ask for one."""
    count = sum(len(latent.grouping.encoder.cells) for latent in latents_named(fit._named))
    if count <= _MOST_ROWS_UNASKED:
        return effects_table(fit.effects(level))
    words = f"The {count:,} effects are drawn below. They are listed only on request."
    return [Heading("Effects"), Paragraph(words)]


def effects_panels(fit: Estimation, level: float, names: Sequence[str]) -> list[Panel]:
    latents = latents_named(fit._named, names)
    check_panels(len(latents), "latent variables")
    effects, panels = fit.effects(level), []
    for latent in latents:
        name, group = latent.name, latent.grouping.name
        own = effects[(effects["name"] == name) & (effects["group"] == group)]
        intervals = f"{digits.percent(level)} intervals"
        draw = partial(
            caterpillar.caterpillar,
            labels=list(map(str, own["level"])),
            numbers=own[["mean", "lower", "upper"]].to_numpy(float),
            typical=_typical(fit, latent),
            name=name,
            group=group,
            title=f"Means and {intervals}, given the data",
        )
        caption = f"{name} for each {group}, in order: means and {intervals}, {_GIVEN}."
        panels.append(Panel(draw, caption, caterpillar.size(len(own))))
    return panels


def _typical(fit: Estimation, latent: Latent) -> float | None:
    """The median of a continuous variable, if that is the same for every level."""
    if latent.discrete:
        return None
    model = fit._named.require_model("Showing effects")
    median = model.layout.hierarchy.typical(latent.value)
    (values,) = model.rows.values([median], fit._solution.maximum.x)
    return float(values[0]) if np.ptp(values) == 0 else None
