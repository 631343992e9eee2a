"""The distributions of several fits, over one histogram or one estimate of survival.

A comparison is a plain table, which pandas copies, compares and writes along with its `attrs`. So
it holds no fits and no rows: only the few numbers that this picture needs, as one string of JSON.
"""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from likelier.algebra import constant, fn
from likelier.api import wording
from likelier.api.estimation import Estimation
from likelier.api.views.histogram import fitted_heights, histogram_of
from likelier.api.views.scene import AT, CURVE_POINTS, MOST_CURVES, Scene
from likelier.api.views.survival_picture import needs_survival_curves
from likelier.arrays import Floats
from likelier.errors import ModelError, listing
from likelier.families.categories import Categories
from likelier.inference.confidence import DEFAULT_LEVEL
from likelier.render import digits
from likelier.render.plots import model_choice
from likelier.render.plots.axis import Axis, evenly
from likelier.render.plots.canvas import Panel, literal
from likelier.render.plots.overlay import Labels
from likelier.render.plots.survival import Lifetimes

_MOST_CORNERS, _MOST_MARKS = 1000, 300
_LEAST_SPAN = 1e-13
"""Of the values, as a share of their size. Within less, the edges of bars would coincide."""


def picture_numbers(fits: Mapping[str, Estimation]) -> str:
    """The numbers of the picture, or why there is none. The best fit comes first."""
    scenes, reasons = {}, {}
    for name, fit in fits.items():
        if why := _obstacle(fit):
            reasons[name] = why
        else:
            response = fit._named.require_model("A picture").main_responses[0]
            scenes[name] = Scene(fit, response, DEFAULT_LEVEL, "wald", band=False)
    content: dict[str, Any] = {}
    if scenes:
        censored = any(map(needs_survival_curves, scenes.values()))
        with np.errstate(all="ignore"):
            content = _survival(scenes) if censored else _histogram(scenes)
        other = "is truncated at other limits than the best model"
        reasons |= dict.fromkeys(scenes.keys() - content["curves"].keys(), other)
    ordered = {name: reasons[name] for name in fits if name in reasons}
    return json.dumps(content | {"reasons": ordered}, default=np.ndarray.tolist)


def _obstacle(fit: Estimation) -> str:
    """Why a fit has no single distribution to draw, or nothing if it has."""
    if (model := fit._named.model) is None:
        return "is a function, which tells nothing about its data"
    if model.has_latent:
        return "has latent variables"
    response, *others = model.main_responses
    if others:
        return "has several responses"
    if isinstance(response.family, Categories):
        return "is of categories"
    rows, x = response.observed(model.rows), fit._solution.maximum.x
    if any((each != each[0]).any() for each in rows.values(response.untruncated.expressions, x)):
        return "has a distribution that differs from row to row"
    low, high = rows.columns[response.low.name], rows.columns[response.high.name]
    measured = not response.family.discrete and (low == high).all()
    if measured and np.ptp(low) <= _LEAST_SPAN * np.abs(low).max():
        return "is of values that are too much alike for a histogram"
    return ""


def _histogram(scenes: Mapping[str, Scene]) -> dict[str, Any]:
    name, best = next(iter(scenes.items()))
    found = histogram_of(best)
    zeros = best.family.atom_at_zero and not found.discrete and best.low.any()
    return {
        "data": {"edges": found.edges, "heights": found.heights, "x": found.x},
        "curves": {name: fitted_heights(scene, found) for name, scene in scenes.items()},
        "axis": vars(Axis(found.logged)),
        "labels": {
            "x": best.subject,
            "y": found.height_label,
            "data": "Data",
            "remark": wording.sentences(found.remark, f"That fit is {name}." * bool(zeros)),
        },
    }


def _survival(scenes: Mapping[str, Scene]) -> dict[str, Any]:
    """With late entry or upper limits, every curve is of those who are within all of them."""
    limits = {name: scene.rows.values(scene.response.truncation) for name, scene in scenes.items()}
    best, (entry, limit) = next(iter(scenes.values())), next(iter(limits.values()))
    every = Lifetimes(best.low, best.high, entry, limit, best.rows.weights)
    lives = every[every.linked()]
    first, last = float(lives.entry.min()), float(lives.limit.max())
    ends = np.concatenate([lives.low, lives.high, [first]])
    axis = Axis.of(ends := ends[np.isfinite(ends)])
    from_zero = first == -math.inf and not axis.logged and 0 < ends.min() < np.ptp(ends)
    x = axis.spaced(0.0 if from_zero else ends.min(), ends.max(), CURVE_POINTS)
    times, survival = lives.estimate()
    shown, simple = evenly(len(times), _MOST_CORNERS), lives.right_censored_only
    censored = np.unique(lives.low[simple & (lives.high == math.inf)])

    def curve(scene: Scene) -> Floats:
        between = partial(scene.response.untruncated.log_between, high=constant(last))
        return scene.for_any_row(fn.exp(between(AT) - between(constant(first))), x)

    def alike(own: Sequence[Floats]) -> bool:
        return all(map(np.array_equal, map(np.sort, own), map(np.sort, (entry, limit))))

    apart = len(every.low) - len(lives.low)
    remark = wording.sentences(
        f"Every curve is of those beyond {digits.general(first)}." * math.isfinite(first),
        f"Every curve is of those up to {digits.general(last)}." * math.isfinite(last),
        f"Left out: {digits.counted(apart, 'row')} cut off by a time with no one at risk."
        * bool(apart),
    )
    return {
        "data": {
            "times": np.append(x[0], times[shown]),
            "survival": np.append(1.0, survival[shown]),
            "censored": censored if len(censored) <= _MOST_MARKS else [],
            "x": x,
        },
        "curves": {name: curve(scene) for name, scene in scenes.items() if alike(limits[name])},
        "axis": vars(axis),
        "labels": {
            "x": best.subject,
            "y": "Proportion beyond this value (survival)",
            "data": f"{lives.estimator} estimate",
            "remark": remark,
        },
    }


def has_curves(numbers: str, names: Iterable[str]) -> bool:
    return not json.loads(numbers).get("curves", {}).keys().isdisjoint(names)


def candidates_panel(numbers: str, weights: Mapping[str, float], remark: str) -> Panel:
    """`weights` has the models that the table still holds, best first."""
    content = json.loads(numbers)
    reasons, heights = content["reasons"], content.get("curves", {})
    renamed = "is not a name that compare gave"
    absent = [f"{name} {reasons.get(name, renamed)}" for name in weights if name not in heights]
    if not (drawn := [name for name in weights if name in heights]):
        raise ModelError(
            f"No model here has one distribution to draw over the data: {absent[0]}. Plot each "
            "fit on its own."
        )
    curves = [(_label(name, weights[name]), np.array(heights[name])) for name in drawn]
    words = content["labels"]
    words["remark"] = wording.sentences(
        remark,
        f"Only the best {MOST_CURVES} are drawn." * (len(drawn) > MOST_CURVES),
        f"Not drawn: {listing(absent, 2)}." * bool(absent),
        words["remark"],
    )
    binned = "edges" in content["data"]
    draw = partial(
        model_choice.over_histogram if binned else model_choice.over_steps,
        data={name: np.array(values) for name, values in content["data"].items()},
        curves=curves[:MOST_CURVES],
        labels=Labels(title="Fitted distributions, best first", **words),
        axis=Axis(**content["axis"]),
    )
    caption = (
        f"The values of {words['x']}, with each model's fitted distribution."
        if binned
        else f"The {words['data']} of survival, with each model's fitted curve."
    )
    return Panel(draw, caption, (6.5, 4.6))


def _label(name: str, weight: float) -> str:
    share = "no weight" if math.isnan(weight) else f"weight {digits.general(weight, 2)}"
    return f"{literal(name, 44, 2)} ({share})"
