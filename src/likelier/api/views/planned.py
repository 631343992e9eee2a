"""How the plan of a study is put in words."""

import math
from typing import NamedTuple

from likelier.api import wording
from likelier.api.power_curve import copies_named
from likelier.api.study_plan import Plan, Point
from likelier.errors import listing
from likelier.model.bound import Model
from likelier.model.newdata import Needs
from likelier.model.response import Response
from likelier.render import digits
from likelier.render.document import Block, Facts, Notes, Paragraph


class Goal(NamedTuple):
    power: float
    copies: float
    """The fraction of copies that just reaches it, or NaN."""


def blocks(plan: Plan, point: Point, goal: Goal | None) -> list[Block]:
    how = (
        f"by the noncentral chi-square, with noncentrality {point.n * plan.study.noncentrality:.5g}"
        if plan.simulation is None
        else f"by simulation, with a Monte Carlo error of {point.se:.4f}"
    )
    target = "" if goal is None else f"{goal.power:g}"
    if goal is not None and not math.isnan(goal.copies):
        target += f", reached at {goal.copies:,.1f} copies"
    censored = not math.isnan(point.events)
    facts = [
        ("Model", plan.call.text),
        ("True values", wording.assignments(plan.call.options.start.items())),
        ("Follow-up", f"until {_end(plan)}" if censored else ""),
        ("Null hypothesis", f"{plan.hypothesis} ({plan.study.df} df)"),
        ("Alternative", wording.SIDES.get(plan.alternative, "")),
        ("Target power", target),
        ("Size", _size(point)),
        ("Expected events", _events(point) if censored else ""),
        ("Power", f"{point.power:.4f} ({how})"),
    ]
    verdict = (
        f"With {_size(point)}, a likelihood-ratio test at the {digits.percent(plan.alpha)} "
        f"level will reject {plan.hypothesis} in about {point.power:.1%} of studies."
    )
    return [Facts(facts), Paragraph(verdict), Notes([point.note] if point.note else [])]


def methods(plan: Plan, point: Point, goal: Goal | None) -> list[Block]:
    study = plan.study
    sides = "one-sided " if study.side else "two-sided " * (study.df == 1)
    test = (
        f"a {sides}likelihood-ratio test of {plan.hypothesis} at the "
        f"{digits.percent(plan.alpha)} level"
    )
    aim = "the power of"
    if goal is not None:
        aim = f"the sample size that gives {digits.percent(goal.power)} power to"
    if plan.simulation is not None:
        how = (
            f"Power was the share of {plan.simulation.count:,} simulated studies in which the test "
            f"rejected, and has a Monte Carlo error of {100 * point.se:.1f} percentage points."
        )
    else:
        how = (
            "Power was found from the large-sample (noncentral chi-square) distribution of the "
            "statistic, with the noncentrality taken from the expected log-likelihood"
            f"{', averaged over simulated levels' * plan.model.has_latent}."
        )
    events = "" if math.isnan(point.events) else f", with {_events(point)} events expected,"
    outcome = f"A study of {_size(point)}{events}"
    return wording.methods(
        f"We calculated {aim} {test}",
        f"The alternative is that the left side is {plan.alternative} than the right."
        * bool(study.side),
        *_assumptions(plan),
        how,
        f"{outcome} has a power of {point.power:.1%}.",
    )


def _law(model: Model, response: Response) -> str:
    family, subject = response.untruncated, model.observation(response).subject
    name = f"{'truncated ' * (family is not response.family)}{family.name}"
    parts = f" of {listing([part.name for part in family.parts])}" if family.parts else ""
    used = Needs.of(model, family.expressions, "average").columns
    given = f", given {listing(used)}" if used else ""
    return f"{subject} follows the {name} distribution{parts}{given}"


def _assumptions(plan: Plan) -> list[str]:
    model, options = plan.model, plan.call.options
    laws = "; and that ".join(_law(model, response) for response in model.responses)
    true = listing([wording.assignments([each]) for each in options.start.items()], 30)
    held = listing([wording.assignments([each]) for each in options.fixed.items()], 30)
    groupings = [grouping.name for grouping in model.layout.hierarchy.groupings]
    late = any(r.censored and not r.truncation[0].equals(-math.inf) for r in model.responses)
    return [
        f"We assumed that {laws}. The true values were taken to be {true}.",
        f"The analysis will take as known that {held}." if held else "",
        f"The model has random effects for {listing(groupings)}, and each copy of the design has "
        "levels of its own." * bool(groupings),
        "Subjects enter late, and are included only if they have had no event by then." * late,
        "" if math.isnan(plan.events) else f"Follow-up is censored when {_end(plan)}.",
    ]


def _size(point: Point) -> str:
    return f"{copies_named(point.n)} of the design ({digits.counted(point.nobs, 'observation')})"


def _events(point: Point) -> str:
    return f"{point.events:,.1f}" if point.events >= 1 else digits.general(point.events, 2)


def _end(plan: Plan) -> str:
    """When rows are censored. It names the response, whose scale the time must be on."""
    model, given = plan.model, plan.call.follow_up
    followed = [response for response in model.responses if response.censored]
    subjects = listing([model.observation(response).subject for response in followed], last="or")
    times = model.rows.columns[followed[0].low.name]
    span = " to ".join(dict.fromkeys(digits.general(end) for end in (times.min(), times.max())))
    return f"{subjects} reaches {f'{given} ({span})' if isinstance(given, str) else span}"
