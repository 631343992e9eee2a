"""Which pictures of a fit there are, and how each is asked for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import cast, get_args

import numpy as np

from likelier.api import wording
from likelier.api.naming import NamedLikelihood
from likelier.api.option_checks import choice, switch
from likelier.api.profiles import curve_scale
from likelier.api.views.data_picture import data_panel
from likelier.api.views.effects import effects_panels, latents_named
from likelier.api.views.findings import Findings
from likelier.api.views.quantile_picture import (
    check_quantiles,
    probability_panel,
    return_levels_panel,
)
from likelier.api.views.residual_pictures import qq_panel, residuals_panel
from likelier.api.views.scene import Scene, integrates_numerically, predictors
from likelier.api.views.variables import as_factor, definition
from likelier.choices import PICTURES, Method, Residual
from likelier.errors import LikelierError, ModelError, listing, suggest
from likelier.families.extremes import GEV, GPD, Gumbel
from likelier.model.newdata import Needs, choose_response
from likelier.model.response import Response
from likelier.records import dataclass
from likelier.render.document import Block, Notes
from likelier.render.plots import forest
from likelier.render.plots.canvas import MOST_PANELS, Panel, check_panels

_FEWER_PROFILE_POINTS, _FEWER_REGION_POINTS = 21, 17
_OF_A_RESPONSE: dict[str, Callable[[Scene, str | None], Panel]] = {
    "data": data_panel,
    "residuals": residuals_panel,
    "qq": lambda scene, _: qq_panel(scene),
    "probability": probability_panel,
    "return_levels": return_levels_panel,
}
_ONLY_FOR = {
    "against": ("data", "residuals", "probability", "return_levels"),
    "residuals": ("data", "residuals"),
    "pulls": ("data",),
}
"""The pictures that some options apply to."""


@dataclass(frozen=True)
class Choice:
    """The options of `Fit.plot`."""

    kind: str | None = None
    of: str | Sequence[str] = ()
    scale: str | None = None
    against: str | None = None
    response: str | None = None
    residuals: str | None = None
    pulls: bool | None = None
    band: bool = True

    def checked(self, named: NamedLikelihood, has_tests: bool, robust: bool) -> "Choice":
        """With the kind settled. It needs no fit, so mistakes can be found before one."""
        of = [self.of] if isinstance(self.of, str) else list(self.of)
        of_parameters = "intervals" if robust and not self.scale else "profiles"
        usual = of_parameters if named.model is None or of or self.scale else "data"
        if self.residuals is not None and self.pulls is None:
            usual = "residuals"
        kind = choice(self.kind or usual, PICTURES, "picture")
        for option, kinds in _ONLY_FOR.items():
            if getattr(self, option) is not None and kind not in kinds:
                raise ModelError(
                    f"{option} does not apply to the {kind} picture. It is for {listing(kinds)}."
                )
        if robust and kind in ("profiles", "region"):
            raise ModelError(
                f"The {kind} picture shows the likelihood, which trusts the model's variance. With "
                "robust errors, draw the intervals."
            )
        if kind == "effects":
            latents_named(named, of)
        else:
            for text in of:
                named.quantity(text)
        if kind == "test" and not has_tests:
            raise ModelError("A picture of a test needs a hypothesis to be tested.")
        if kind == "region" and len(of or named.parameters) != 2:
            raise ModelError("A region is of two quantities. Choose them with `of`.")
        if kind in ("profiles", "intervals") and not (of or named.parameters):
            raise ModelError("The model has no parameters to draw.")
        residuals = self.residuals and choice(
            self.residuals, get_args(Residual), "kind of residual"
        )
        pulls = None if self.pulls is None else switch(self.pulls, "pulls")
        return replace(
            self,
            kind=kind,
            of=of,
            scale=curve_scale(self.scale or "loglik"),
            against=self._checked_against(named, kind) if kind in _OF_A_RESPONSE else None,
            residuals=residuals,
            pulls=True if residuals and pulls is None else pulls,
            band=switch(self.band, "band"),
        )

    def responses(self, named: NamedLikelihood) -> Sequence[Response]:
        model = named.require_model("A picture of the data")
        if self.response is None:
            return model.main_responses
        return [choose_response(model, self.response)]

    def _checked_against(self, named: NamedLikelihood, kind: str) -> str | None:
        """A column's name is returned as the data spell it."""
        model, name = named.require_model("A picture of the data"), self.against
        if not isinstance(name, str | None):
            raise ModelError(f"against must be one name, not {name!r}.")
        if name and (column := as_factor(model.table, name)):
            if kind == "residuals":
                return name
            name = column
        for response in self.responses(named):
            if kind in ("probability", "return_levels"):
                check_quantiles(model, response)
            if name is None or definition(named, response, name) is not None:
                continue
            name, (numeric, factors) = model.table.require(name), predictors(model, response)
            if kind != "residuals" and name not in (*numeric, *factors):
                raise ModelError(
                    f"{name!r} is not a predictor of {response.label}."
                    f"{suggest(name, [*numeric, *factors])} Residuals can be drawn against any "
                    "column, with kind='residuals'."
                )
        return name


def summary_panels(summary: Findings, asked: Choice) -> list[Panel]:
    fit, level = summary._estimation, summary.level
    asked = asked.checked(fit._named, bool(summary.tests), fit._is_robust)
    names = list(asked.of or [*fit.estimates, *(found.name for found in summary.derived)])
    if asked.kind in _OF_A_RESPONSE:
        shown = asked.band, asked.pulls, asked.residuals or "quantile"
        scenes = (Scene(fit, r, level, summary.method, *shown) for r in asked.responses(fit._named))
        return [_OF_A_RESPONSE[asked.kind](scene, asked.against) for scene in scenes]
    if asked.kind == "effects":
        return effects_panels(summary.fit, level, asked.of)
    slow = integrates_numerically(fit)
    if asked.kind == "region":
        points = {"points": _FEWER_REGION_POINTS} if slow else {}
        return fit.region(names[0], names[1], level, **points)._panels()
    if asked.kind == "test":
        return [panel for test in summary.tests for panel in test._panels()]
    if asked.kind == "intervals":
        return [_intervals(summary, names)]
    check_panels(len(names), "profiles")
    points = {"points": _FEWER_PROFILE_POINTS} if slow else {}
    profiles = (fit.profile(name, level, **points) for name in names)
    scale = asked.scale or "loglik"
    return [panel for profile in profiles for panel in profile._panels(scale, band=asked.band)]


def _intervals(summary: Findings, names: Sequence[str]) -> Panel:
    known = {found.name: found for found in summary.parameters + summary.derived}
    fit, level, method = summary._estimation, summary.level, summary.method
    found = [known.get(name) or fit.interval(name, level, cast(Method, method)) for name in names]
    title = f"Estimates and {wording.intervals_named(level, method, fit._is_robust)} intervals"
    draw = partial(
        forest.forest,
        labels=names,
        numbers=np.array([(each.estimate, each.lower, each.upper) for each in found]),
        x="Value",
        y="Parameter",
        title=title,
        ranked=False,
    )
    return Panel(draw, f"{title}.", forest.forest_size(names))


def report_panels(summary: Findings) -> tuple[list[Panel], Block]:
    """Every picture that suits a report, and notes on any that could not be made."""
    count = len(summary.parameters + summary.derived)
    slow = integrates_numerically(summary.fit) and not summary.robust
    most_profiles = 0 if summary.robust or slow else MOST_PANELS
    model = summary.fit._named.model
    responses = model.main_responses if model and summary.fit.nobs >= 3 else ()
    extremes = [isinstance(response.family, Gumbel | GEV | GPD) for response in responses]
    varies = model and any(Needs.of(model, response.arguments).columns for response in responses)
    wanted = {
        "data": model is not None,
        "return_levels": bool(extremes) and all(extremes) and not summary.fit.integration,
        "residuals": bool(varies),
        "qq": bool(responses),
        "effects": summary.fit.integration is not None,
        "profiles": 0 < count <= most_profiles,
        "intervals": count > most_profiles,
        "region": len(summary.parameters) == 2 and summary.fit.status == "ok" and most_profiles > 0,
        "test": bool(summary.tests),
    }
    left_out = "Profiles of a numerical integral are slow to draw, so a report leaves them out."
    panels, notes = [], [left_out] * (slow and count > 0)
    for kind in filter(wanted.__getitem__, wanted):
        try:
            panels += summary_panels(summary, Choice(kind))
        except LikelierError as error:
            notes.append(f"The {kind} picture could not be made. {error}")
    return panels, Notes(notes)
