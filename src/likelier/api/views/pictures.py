"""Which pictures of a fit there are, and how each is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from likelier.api import wording
from likelier.api.estimation import Estimation
from likelier.api.hypotheses import Test
from likelier.api.intervals import Interval, choice
from likelier.api.naming import NamedLikelihood
from likelier.api.profiles import curve_scale
from likelier.api.robust import Robust
from likelier.api.views.data_picture import data_panel
from likelier.api.views.effects import effects_panels, latents_named
from likelier.api.views.scene import Scene, integrates_numerically, predictors
from likelier.choices import PICTURES
from likelier.errors import LikelierError, ModelError, suggest
from likelier.model.newdata import choose_response
from likelier.model.residuals import quantile_residuals
from likelier.model.response import Response
from likelier.model.simulation import unweighted
from likelier.render.document import Block, Notes
from likelier.render.plots import forest, overlay
from likelier.render.plots.canvas import MOST_PANELS, Panel, check_panels

_FEWER_PROFILE_POINTS, _FEWER_REGION_POINTS = 21, 17


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """A fit, with the intervals and tests that were asked of it."""

    fit: Estimation
    level: float
    method: str
    parameters: tuple[Interval, ...]
    derived: tuple[Interval, ...] = ()
    tests: tuple[Test, ...] = ()
    robust: Robust | None = None

    @property
    def _estimation(self) -> Estimation:
        """What its standard errors come from."""
        return self.robust._fit if self.robust else self.fit


@dataclass(frozen=True)
class Choice:
    """The options of `Fit.plot`."""

    kind: str | None = None
    of: str | Sequence[str] = ()
    scale: str | None = None
    against: str | None = None
    response: str | None = None

    def checked(self, named: NamedLikelihood, has_tests: bool, robust: bool) -> "Choice":
        """With the kind settled. It needs no fit, so mistakes can be found before one."""
        of = [self.of] if isinstance(self.of, str) else list(self.of)
        of_parameters = "intervals" if robust and not self.scale else "profiles"
        usual = of_parameters if named.model is None or of or self.scale else "data"
        kind = choice(self.kind or usual, PICTURES, "picture")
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
        if kind in ("data", "qq"):
            self._check_data(named)
        return replace(self, kind=kind, of=of, scale=curve_scale(self.scale or "loglik"))

    def responses(self, named: NamedLikelihood) -> Sequence[Response]:
        model = named.require_model("A picture of the data")
        if self.response is None:
            return model.main_responses
        return [choose_response(model, self.response)]

    def _check_data(self, named: NamedLikelihood) -> None:
        model = named.require_model("A picture of the data")
        for response in self.responses(named):
            if self.against not in (None, *(numeric := predictors(model, response)[0])):
                raise ModelError(
                    f"{self.against!r} is not a numeric predictor of {response.label}."
                    + suggest(str(self.against), numeric)
                )


def summary_panels(summary: Findings, **options: Any) -> list[Panel]:
    fit, level = summary._estimation, summary.level
    asked = Choice(**options).checked(fit._named, bool(summary.tests), fit._is_robust)
    names = list(asked.of or [*fit.estimates, *(found.name for found in summary.derived)])
    if asked.kind == "data":
        scenes = [Scene(fit, r, level, summary.method) for r in asked.responses(fit._named)]
        return [data_panel(scene, asked.against) for scene in scenes]
    if asked.kind == "qq":
        return [_quantiles(fit, response) for response in asked.responses(fit._named)]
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
    return [panel for profile in profiles for panel in profile._panels(asked.scale or "loglik")]


def _quantiles(fit: Estimation, response: Response) -> Panel:
    model, rng = fit._named.require_model("residuals"), np.random.default_rng(0)
    rows, x = unweighted(response.observed(model.rows))[0], fit._solution.maximum.x
    if model.has_latent:
        rows, x = fit._levels.posterior.drawn(rows, rng), fit._levels.x[None]
    residuals = quantile_residuals(response, rows, x, rng)
    draw = partial(overlay.quantiles, residuals=residuals, title=f"Q-Q plot of {response.label}")
    caption = "Quantile residuals. If the model is right, most points lie in the band."
    if response.family.discrete or response.family.atom_at_zero or response.censored:
        caption += " Counts and censored values are spread at random within their range."
    if model.has_latent:
        caption += " The latent variables are drawn at random, given the data."
    return Panel(draw, caption)


def _intervals(summary: Findings, names: Sequence[str]) -> Panel:
    known = {found.name: found for found in summary.parameters + summary.derived}
    fit, level, method = summary._estimation, summary.level, summary.method
    found = [known.get(name) or fit.interval(name, level, method) for name in names]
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
    wanted = {
        "data": summary.fit._named.model is not None,
        "qq": summary.fit._named.model is not None and summary.fit.nobs >= 3,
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
            panels += summary_panels(summary, kind=kind)
        except LikelierError as error:
            notes.append(f"The {kind} picture could not be made. {error}")
    return panels, Notes(notes)
