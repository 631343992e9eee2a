"""Power over a range of sizes, or of true values of one parameter."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from likelier import progress
from likelier.api import wording
from likelier.api.study_plan import Plan, Point
from likelier.api.values import axis_values
from likelier.errors import LikelierError, ModelError
from likelier.records import dataclass
from likelier.render import digits
from likelier.render.document import Block, Heading, Table
from likelier.render.plots import power_lines
from likelier.render.plots.canvas import COLOURS, Panel
from likelier.render.plots.power_lines import Line

MAX_CURVE_VALUES = 1000
_MOST_SIZES, _MOST_SIMULATED_SIZES = 30, 6
_NEARLY_SURE, _FARTHEST = 0.95, 10
"""A curve that costs nothing goes on to this power, if that is within so many times the size."""
_FEWEST_WHOLE = 8
"""A shorter curve is in fractions of a copy, unless it is simulated."""


@dataclass(frozen=True)
class Curve:
    plan: Plan
    points: Sequence[Point]
    parameter: str | None = None
    values: Sequence[float] = ()
    """The parameter's true value at each point."""

    @classmethod
    @progress.step("Finding the power curve")
    def of(cls, plan: Plan, own: Point, n: Any, truth: Any) -> "Curve":
        """`own` is the point that is known already."""
        if n is not None:
            sizes = [plan.copies(size) for size in axis_values("n", n, MAX_CURVE_VALUES).tolist()]
        else:
            sizes = _usual_sizes(plan, own.n) if truth is None else [own.n]
        if truth is None:
            each_size = (sizes[k] for k in progress.counted("points", len(sizes)))
            return cls(plan, [own if size == own.n else plan.at(size) for size in each_size])
        if not isinstance(truth, Mapping) or len(truth) != 1:
            raise ModelError("A curve takes the values of one parameter, as in {'p': [0.2, 0.3]}.")
        ((name, given),) = truth.items()
        name = str(name).strip("`")
        values = axis_values(name, given, MAX_CURVE_VALUES).tolist()
        plans = [plan.supposing(name, value) for value in values]
        cases = [(each, size) for size in sizes for each in plans]
        points = [_attempt(*cases[k], own) for k in progress.counted("points", len(cases))]
        return cls(plan, points, name, values * len(sizes))

    def records(self) -> list[dict[str, Any]]:
        rows = [point._asdict() for point in self.points]
        if self.parameter is None:
            return rows
        return [{"truth": value, **row} for value, row in zip(self.values, rows, strict=True)]

    def blocks(self) -> list[Block]:
        marks, notes = wording.numbered(point.note for point in self.points)
        columns = {
            "Copies": [digits.exact(point.n) for point in self.points],
            "Observations": [digits.exact(point.nobs) for point in self.points],
            "Expected events": [digits.decimals(point.events, 1) for point in self.points],
            "Power": [digits.decimals(point.power) for point in self.points],
            "Monte Carlo error": [digits.decimals(point.se) for point in self.points],
            "Note": marks,
        }
        shown = {name: cells for name, cells in columns.items() if {*cells} - {"", digits.MISSING}}
        table = Table(list(shown), list(zip(*shown.values(), strict=True)), words=["Note"])
        return [Heading("Power curve"), table, notes]

    def panel(self, own: Point, target: float) -> Panel:
        plan, name = self.plan, self.parameter
        size, power, se = np.array([(p.n, p.power, p.se) for p in self.points], float).T
        reasons = [point.note for point in self.points if math.isnan(point.power)]
        if len(reasons) == len(self.points):
            raise ModelError(f"No point of the curve has a power. {reasons[0]}")
        chosen = f"{copies_named(own.n)}: power {own.power:.3f}"
        if name is None:
            lines, place = [Line("", size, power, se)], own.n
            each = digits.counted(int(plan.model.nobs[0]), "observation")
            if not math.isnan(plan.events):
                each += f" and {digits.general(plan.events, 3)} expected events"
            x, against = f"Copies ({each} each)", "the size of the study"
        else:
            if len(sizes := np.unique(size)) > len(COLOURS):
                raise ModelError(f"A picture can have curves for at most {len(COLOURS)} sizes.")
            table = np.array([self.values, power, se])
            lines = [Line(copies_named(n), *table[:, size == n]) for n in sizes.tolist()]
            place = plan.true_value(name)
            chosen = f"As planned: power {own.power:.3f}"
            x, against = f"True value of {name}", f"the true value of {name}"
        how = (
            "By the noncentral chi-square."
            if plan.simulation is None
            else f"From {plan.simulation.count:,} simulations a point, with bars of two Monte "
            "Carlo errors."
        )
        gaps = (
            f"Not drawn: {digits.counted(len(reasons), 'point')}. {reasons[0]}" if reasons else ""
        )
        side = "" if not plan.study.side else f", one-sided ({plan.alternative})"
        draw = partial(
            power_lines.power_curves,
            lines=lines,
            chosen=(place, own.power, chosen),
            alpha=plan.alpha,
            target=target,
            x=x,
            title=f"Power to reject {plan.hypothesis}{side}",
            remark=wording.sentences(how, gaps),
        )
        return Panel(draw, f"The power of the test against {against}. {how}")


def copies_named(n: float) -> str:
    return digits.counted(n, "copy", "copies")


def _usual_sizes(plan: Plan, n: float) -> list[float]:
    """Round numbers up to twice the size at least, and the size itself."""
    top, simulated = 2 * n, plan.simulation is not None
    if not simulated and plan.study.can_succeed and plan.alpha < _NEARLY_SURE:
        top = min(max(top, plan.study.approximate_size(_NEARLY_SURE)), _FARTHEST * n)
    least = top / (_MOST_SIMULATED_SIZES if simulated else _MOST_SIZES)
    if simulated or top >= _FEWEST_WHOLE:
        least = max(least, 1)
    decade = math.floor(math.log10(least))
    step = next(k for k in (1, 2, 5, 10) if k * 10.0**decade >= least)
    count = math.ceil(top / (step * 10.0**decade))
    return sorted({n, *(plan.copies(f"{k * step}e{decade}") for k in range(1, count + 1))})


def _attempt(plan: Plan, n: float, own: Point) -> Point:
    """One true value that gives no test should not cost the others their answers."""
    try:
        return plan.at(n)
    except LikelierError as error:
        return Point(n, n * round(own.nobs / own.n), math.nan, math.nan, math.nan, str(error))
