"""Plan a study from the model that will analyse it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any

from numpy.typing import ArrayLike

from likelier import progress
from likelier.api import wording
from likelier.api.option_checks import choice
from likelier.api.power_curve import Curve
from likelier.api.result import Result, gallery
from likelier.api.study_plan import Plan, Point, design_for
from likelier.api.values import Values
from likelier.api.views import planned
from likelier.choices import POWER_METHODS, Alternative, PowerMethod
from likelier.data import load
from likelier.errors import ModelError
from likelier.frames import pd
from likelier.inference.bootstrap import Simulation
from likelier.inference.reference import probability
from likelier.model.call import ModelCall
from likelier.model.options import Options, number
from likelier.render.document import Block
from likelier.render.export import Record
from likelier.render.plots.canvas import Panel, draw

_SIMULATIONS = 4000


@dataclass(frozen=True, repr=False)
class Power(Result):
    """The chance that a likelihood-ratio test rejects, given `n` copies of a design."""

    power: float
    """The share of such studies that reject the null hypothesis."""
    se: float
    """The Monte Carlo error of `power`. NaN for the chi-square method."""
    n: float
    """The number of copies of the design."""
    nobs: float
    """The number of rows in the whole study."""
    events: float
    """How many events the whole study is expected to see. NaN unless it is censored."""
    df: int
    """The degrees of freedom of the test."""
    noncentrality: float
    """The test's statistic for data that are exactly as expected."""
    model: str
    """The text of the model."""
    truth: Mapping[str, float] = field(hash=False)
    """The true values that were assumed."""
    follow_up: float | str | None
    """The time at which rows are censored, or the column of such times."""
    hypothesis: str
    """The null hypothesis."""
    alternative: str
    """Either "two-sided", or whether the left side is "less" or "greater" than the right."""
    alpha: float
    """The level of the test."""
    method: str
    """Either "chi-square" or "simulation"."""
    note: str
    """What is unusual, or nothing."""
    _plan: Plan = field(compare=False)

    _title = "Plan of a study"

    def curve(
        self, n: ArrayLike | None = None, *, truth: Mapping[str, ArrayLike] | None = None
    ) -> "pd.DataFrame":
        """The power at other sizes or true values: n, nobs, events, power, se and note.

        It uses this result's method, so by simulation each row is a simulation of its own.

        Args:
            n: Numbers of copies. By default, round numbers up to at least twice this result's or,
                with `truth`, only this result's.
            truth: True values of one parameter, as in {"p": [0.2, 0.3]}. They become a first
                column, `truth`. A value that gives no test has a power of NaN, and a note.
        """
        return pd.DataFrame(self._curve(n, truth).records())

    def plot(
        self,
        ax: Any = None,
        *,
        n: ArrayLike | None = None,
        truth: Mapping[str, ArrayLike] | None = None,
        title: str | None = None,
    ) -> Any:
        """Draw the power curve, with this result and any target marked. It returns the axes.

        Args:
            ax: Matplotlib axes. By default, a new figure.
            n: Numbers of copies, as for `curve`.
            truth: True values of one parameter, which is then the axis. Each `n` has a line.
            title: In place of the picture's own. It is shown as it is typed.
        """
        return draw(self._panels(n, truth), ax, title)

    @property
    def _point(self) -> Point:
        return Point(*(getattr(self, name) for name in Point._fields))

    @property
    def _goal(self) -> planned.Goal | None:
        return None

    @property
    def _source(self) -> str:
        return self._plan.design.source

    @cached_property
    def _usual_curve(self) -> Curve:
        return Curve.of(self._plan, self._point, None, None)

    def _curve(self, n: ArrayLike | None, truth: Mapping[str, ArrayLike] | None) -> Curve:
        if n is None and truth is None:
            return self._usual_curve
        return Curve.of(self._plan, self._point, n, truth)

    def _panels(
        self, n: ArrayLike | None = None, truth: Mapping[str, ArrayLike] | None = None
    ) -> list[Panel]:
        target = math.nan if self._goal is None else self._goal.power
        return [self._curve(n, truth).panel(self._point, target)]

    def _fields(self) -> dict[str, Any]:
        return {f.name: getattr(self, f.name) for f in fields(self) if not f.name.startswith("_")}

    def _content(self) -> Record:
        return {**self._fields(), "curve": self._usual_curve.records()}

    def _records(self) -> list[Record]:
        return [{**self._fields(), "truth": wording.assignments(self.truth.items())}]

    def _blocks(self) -> list[Block]:
        return planned.blocks(self._plan, self._point, self._goal)

    def _page(self) -> list[Block]:
        return [
            *self._blocks(),
            gallery(self._panels()),
            *self._usual_curve.blocks(),
            *planned.methods(self._plan, self._point, self._goal),
        ]


@dataclass(frozen=True, repr=False)
class SampleSize(Power):
    """The fewest whole copies `n` that reach a `target` power, and the `power` that they give."""

    target: float
    """The power that was asked for."""
    n_exact: float
    """The fraction of copies at which the chi-square method gives just the target."""

    @property
    def _goal(self) -> planned.Goal:
        return planned.Goal(self.target, self.n_exact)


@progress.step("Finding the power")
def power(
    model: str,
    design: Any,
    truth: Mapping[str, float],
    hypothesis: str,
    n: float = 1,
    *,
    follow_up: float | str | None = None,
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    method: PowerMethod = "chi-square",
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
        follow_up: For Surv(time, event), the value of `time` at which a row is censored if it has
            had no event: a number, or the name of a column of the design.
        alpha: The level of the test.
        alternative: Whether the left side of the hypothesis is "less" or "greater" than the right.
        method: "chi-square" for the noncentral approximation, or "simulation".
        weights: A column of the design that says how many times each row occurs in one copy.
        bounds: Limits on parameters, as for `fit`.
        fixed: Parameters that the analysis will hold at a value, as for `fit`.
        simulations: How many studies to simulate, for that method.
        seed: For those.
    """
    call = _call(model, Options.read(truth, bounds, fixed), weights, follow_up)
    plan = _plan(call, design, hypothesis, alternative, alpha, method, simulations, seed)
    return Power(**_result(plan, plan.copies(n)))


@progress.step("Finding the sample size")
def sample_size(
    model: str,
    design: Any,
    truth: Mapping[str, float],
    hypothesis: str,
    power: float = 0.8,
    *,
    follow_up: float | str | None = None,
    alpha: float = 0.05,
    alternative: Alternative = "two-sided",
    method: PowerMethod = "chi-square",
    weights: str | None = None,
    bounds: Mapping[str, Any] | None = None,
    fixed: Mapping[str, float] | None = None,
    simulations: int = _SIMULATIONS,
    seed: int | None = 0,
) -> SampleSize:
    """How many copies of a design give a test this power. The options are those of `power`."""
    call = _call(model, Options.read(truth, bounds, fixed), weights, follow_up)
    plan = _plan(call, design, hypothesis, alternative, alpha, method, simulations, seed)
    study = plan.study
    if probability(power, "power") <= study.alpha:
        raise ModelError(f"The power must be above alpha, {study.alpha:g}.")
    if study.df and not study.can_succeed:
        raise ModelError("The true values do not fit the alternative, so no study is large enough.")
    if plan.simulation is None:
        n = math.ceil(exact := study.approximate_size(power))
    else:
        n, exact = study.simulated_size(power, plan.simulation), math.nan
    return SampleSize(**_result(plan, n), target=power, n_exact=exact)


def _call(text: str, options: Options, weights: str | None, follow_up: Any) -> ModelCall:
    if not (follow_up is None or isinstance(follow_up, str)):
        follow_up = number(follow_up, "follow_up, if not the name of a column,")
    return ModelCall(text, options, weights, planned=True, follow_up=follow_up)


def _plan(
    call: ModelCall,
    design: Any,
    hypothesis: str,
    alternative: str,
    alpha: float,
    method: str,
    simulations: int,
    seed: int | None,
) -> Plan:
    empty = design is None or (isinstance(design, Mapping) and not design)
    table = design_for(call, load({"the one row": [1]} if empty else design))
    simulated = choice(method, POWER_METHODS, "method") == "simulation"
    simulation = Simulation.of(simulations, seed) if simulated else None
    return Plan(call, table, hypothesis, alternative, probability(alpha, "alpha"), simulation)


def _result(plan: Plan, n: float) -> dict[str, Any]:
    """The fields of a `Power`."""
    truth = plan.call.options.start
    return plan.at(n)._asdict() | {
        "df": plan.study.df,
        "noncentrality": n * plan.study.noncentrality,
        "model": plan.call.text,
        "truth": Values(truth, truth.values()),
        "follow_up": plan.call.follow_up,
        "hypothesis": plan.hypothesis,
        "alternative": plan.alternative,
        "alpha": plan.alpha,
        "method": POWER_METHODS[plan.simulation is not None],
        "_plan": plan,
    }
