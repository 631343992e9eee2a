"""Confidence intervals, by any method."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from likelier.api.notes import kind_notes
from likelier.errors import ModelError, suggest
from likelier.inference.bootstrap import Simulation, bootstrap
from likelier.inference.intervals import Intervals, Method, Request, profile, wald
from likelier.inference.rstar import rstar
from likelier.model.bound import Model

METHODS = ("profile", "wald", "rstar", "bootstrap")


@dataclass(frozen=True)
class Interval:
    """An estimate and its confidence interval. An end that is NaN is explained in `note`."""

    name: str
    estimate: float
    se: float
    lower: float
    upper: float
    pieces: tuple[tuple[float, float], ...]
    """The parts of a set that has gaps. `lower` and `upper` are then its outermost ends."""
    level: float
    method: str
    note: str = ""


def choice(value: Any, options: Sequence[str], what: str) -> str:
    if (found := str(value).lower()) not in options:
        raise ModelError(f"There is no {what} {value!r}.{suggest(found, options)}")
    return found


def interval_method(name: str, model: Model | None, simulation: Simulation) -> Method:
    if name in ("profile", "wald"):
        return profile if name == "profile" else wald
    if model is None:
        raise ModelError(f"{name} needs a model that can make data. A function cannot.")
    if name == "rstar":
        return functools.partial(rstar, model)
    return functools.partial(bootstrap, model, simulation)


def described(
    names: Sequence[str], request: Request, found: Intervals, level: float, method: str
) -> tuple[Interval, ...]:
    estimates, se, kinds = request.estimate, request.se, request.located.kind
    intervals = []
    for k, (name, (lower, upper)) in enumerate(zip(names, found.ends.tolist(), strict=True)):
        own = np.array([k])
        note = " ".join([*kind_notes([name], kinds[own], estimates[own]), found.notes.get(k, "")])
        pieces = tuple(found.pieces.get(k, [(lower, upper)]))
        numbers = float(estimates[k]), float(se[k]), lower, upper
        intervals.append(Interval(name, *numbers, pieces, level, method, note.strip()))
    return tuple(intervals)
