"""Plan a study from the model that will analyse it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from likelier.api import wording
from likelier.api.intervals import choice
from likelier.api.result import Result
from likelier.choices import POWER_METHODS
from likelier.data import load
from likelier.errors import ModelError, listing
from likelier.inference.bootstrap import Simulation
from likelier.inference.equations import read_hypothesis
from likelier.inference.power import Study
from likelier.inference.pvalues import failure_note, side_of
from likelier.inference.reference import probability
from likelier.likelihood.providers import likelihood_of
from likelier.model.binding import bind
from likelier.model.bound import Model
from likelier.model.call import ModelCall
from likelier.model.namespace import Namespace
from likelier.model.options import Options, number
from likelier.render import digits
from likelier.render.document import Block, Facts, Notes, Paragraph
from likelier.render.export import Record

_SIMULATIONS = 4000


@dataclass(frozen=True, repr=False)
class Power(Result):
    """The chance that a likelihood-ratio test rejects, given `n` copies of a design."""

    power: float
    se: float
    """The Monte Carlo error of `power`. NaN for the chi-square method."""
    n: float
    nobs: float
    """The number of rows in the whole study."""
    df: int
    noncentrality: float
    model: str
    hypothesis: str
    alternative: str
    alpha: float
    method: str
    note: str = ""
    truth: Mapping[str, float] = field(default_factory=dict, hash=False)

    _title = "Plan of a study"

    def _size(self) -> str:
        copies = digits.counted(self.n, "copy", "copies")
        return f"{copies} of the design ({digits.counted(self.nobs, 'observation')})"

    def _goal(self) -> list[tuple[str, str]]:
        return []

    def _records(self) -> list[Record]:
        return [{**self._content(), "truth": wording.assignments(self.truth.items())}]

    def _blocks(self) -> list[Block]:
        simulated = self.method == "simulation"
        how = (
            f"by simulation, with a Monte Carlo error of {self.se:.4f}"
            if simulated
            else f"by the noncentral chi-square, with noncentrality {self.noncentrality:.5g}"
        )
        facts = [
            ("Model", self.model),
            ("True values", wording.assignments(self.truth.items())),
            ("Null hypothesis", f"{self.hypothesis} ({self.df} df)"),
            ("Alternative", wording.SIDES.get(self.alternative, "")),
            *self._goal(),
            ("Size", self._size()),
            ("Power", f"{self.power:.4f} ({how})"),
        ]
        verdict = (
            f"With {self._size()}, a likelihood-ratio test at the {digits.percent(self.alpha)} "
            f"level will reject {self.hypothesis} in about {self.power:.1%} of studies."
        )
        return [Facts(facts), Paragraph(verdict), Notes([self.note] if self.note else [])]


@dataclass(frozen=True, repr=False)
class SampleSize(Power):
    """The fewest whole copies `n` that reach a `target` power, and the `power` that they give."""

    target: float = math.nan
    n_exact: float = math.nan
    """The fraction of copies at which the chi-square method gives just the target."""

    def _goal(self) -> list[tuple[str, str]]:
        exact = "" if math.isnan(self.n_exact) else f", reached at {self.n_exact:,.1f} copies"
        return [("Target power", f"{self.target:g}{exact}")]


def power(
    model: str,
    design: Any,
    truth: Mapping[str, float],
    hypothesis: str,
    n: float = 1,
    *,
    alpha: float = 0.05,
    alternative: str = "two-sided",
    method: str = "chi-square",
    weights: str | None = None,
    bounds: Mapping[str, Any] | None = None,
    fixed: Mapping[str, float] | None = None,
    simulations: int = _SIMULATIONS,
    seed: int | None = 0,
) -> Power:
    """The power of the likelihood-ratio test of a hypothesis.

    Args:
        model: The model that will be fitted.
        design: A table of predictors, or None if the model has none. It needs no responses.
        truth: The true value of every parameter that is not fixed.
        hypothesis: The null, as for `Fit.test`.
        n: How many copies of the design the study has.
        method: "chi-square" for the noncentral approximation, or "simulation".
    """
    bound, study = _study(
        model, design, truth, hypothesis, alpha, alternative, weights, bounds, fixed
    )
    method, n = choice(method, POWER_METHODS, "method"), number(n, "n")
    if not 0 < n < math.inf or (method == "simulation" and n % 1):
        raise ModelError(
            f"n must be a {'whole ' * (method == 'simulation')}number above 0, not {n:g}."
        )
    simulation = Simulation.of(simulations, seed) if method == "simulation" else None
    return _power(bound, study, hypothesis, alternative, n if n % 1 else int(n), simulation)


def sample_size(
    model: str,
    design: Any,
    truth: Mapping[str, float],
    hypothesis: str,
    power: float = 0.8,
    *,
    alpha: float = 0.05,
    alternative: str = "two-sided",
    method: str = "chi-square",
    weights: str | None = None,
    bounds: Mapping[str, Any] | None = None,
    fixed: Mapping[str, float] | None = None,
    simulations: int = _SIMULATIONS,
    seed: int | None = 0,
) -> SampleSize:
    """How many copies of a design give a test this power. The options are those of `power`."""
    bound, study = _study(
        model, design, truth, hypothesis, alpha, alternative, weights, bounds, fixed
    )
    if probability(power, "power") <= study.alpha:
        raise ModelError(f"The power must be above alpha, {study.alpha:g}.")
    if study.df and not study.can_succeed:
        raise ModelError("The true values do not fit the alternative, so no study is large enough.")
    if choice(method, POWER_METHODS, "method") == "simulation":
        simulation, exact = Simulation.of(simulations, seed), math.nan
        n = study.simulated_size(power, simulation)
    else:
        simulation, exact = None, study.approximate_size(power)
        n = math.ceil(exact)
    found = _power(bound, study, hypothesis, alternative, n, simulation)
    return SampleSize(**vars(found), target=power, n_exact=exact)


def _study(
    text: str,
    design: Any,
    truth: Mapping[str, float],
    hypothesis: str,
    alpha: float,
    alternative: str,
    weights: str | None,
    bounds: Mapping[str, Any] | None,
    fixed: Mapping[str, float] | None,
) -> tuple[Model, Study]:
    empty = design is None or (isinstance(design, Mapping) and not design)
    call = ModelCall(text, Options.read(truth, bounds, fixed), weights, planned=True)
    model = bind(call, load({"the one row": [1]} if empty else design))
    if any(observation.censoring for observation in model.layout.specification.observations):
        raise ModelError(
            "Power depends on how many rows will be censored, which the model does not say."
        )
    coordinates = model.coordinates
    values = np.where(coordinates.free, model.layout.start, coordinates.scales.low)
    if missing := [coordinates.names[k] for k in np.flatnonzero(np.isnan(values))]:
        raise ModelError(f"truth needs a value for {listing(missing)}.")
    x = np.clip(coordinates.point(values), *coordinates.box)
    for response in model.responses:
        valid = model.layout.hierarchy.typical(response.valid)
        if not np.isfinite(x).all() or model.rows.values([valid], x[None])[0].any():
            raise ModelError(
                f"The true values put an argument of {response.family.name} out of range."
            )
    equations = read_hypothesis(hypothesis, Namespace.of(model.layout))
    return model, Study(
        likelihood_of(model),
        x,
        equations,
        side_of(alternative, equations),
        probability(alpha, "alpha"),
    )


def _power(
    model: Model,
    study: Study,
    hypothesis: str,
    alternative: str,
    n: float,
    simulation: Simulation | None,
) -> Power:
    if simulation is None:
        chance, se, note = study.approximate_power(n), math.nan, ""
    else:
        roots = study.simulated_roots(int(n), simulation)
        chance, note = study.share_rejected(roots), failure_note(roots)
        se = math.sqrt(chance * (1 - chance) / simulation.count)
    return Power(
        power=chance,
        se=se,
        n=n,
        nobs=n * int(model.nobs[0]),
        df=study.df,
        noncentrality=n * study.noncentrality,
        model=model.call.text,
        hypothesis=hypothesis,
        alternative=alternative,
        alpha=study.alpha,
        method=POWER_METHODS[simulation is not None],
        note=note,
        truth=dict(model.call.options.start),
    )
