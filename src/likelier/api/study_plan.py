"""All that a planned study was described by, and the power that follows from it."""

import math
import re
from dataclasses import fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from likelier.algebra import UNIT, fn
from likelier.arrays import Floats
from likelier.data import Table
from likelier.errors import ModelError, listing, suggest
from likelier.inference.bootstrap import Simulation
from likelier.inference.equations import read_hypothesis
from likelier.inference.power import Study
from likelier.inference.pvalues import failure_note, side_of
from likelier.likelihood.averages import averaged
from likelier.likelihood.providers import likelihood_of
from likelier.model.binding import bind
from likelier.model.bound import Model
from likelier.model.call import ModelCall
from likelier.model.namespace import Namespace
from likelier.model.options import number
from likelier.model.specification import Specification
from likelier.records import dataclass

_POOLED = 100
"""The fewest observations, or events, that an expected log-likelihood stands for."""
_FEW_EVENTS = 400
"""An average over fewer has a relative error of more than about 5%."""


class Point(NamedTuple):
    """The power at one size. The fields are those of a `Power`."""

    n: float
    nobs: float
    events: float
    power: float
    se: float
    note: str


@dataclass(frozen=True, eq=False)
class Plan:
    call: ModelCall
    """Its starting values are the true ones."""
    design: Table
    hypothesis: str
    alternative: str
    alpha: float
    simulation: Simulation | None
    """None for the chi-square method."""

    def __reduce__(self) -> tuple[Any, ...]:
        """A plan is cheaper to work out again than to store."""
        return type(self), tuple(getattr(self, field.name) for field in fields(self))

    @cached_property
    def model(self) -> Model:
        try:
            return bind(self.call, self.design)
        except ModelError as error:
            # The true values are checked as starts, which this user never gave.
            error.args = (re.sub("^The start for", "The true value of", str(error)),)
            raise

    @cached_property
    def truth(self) -> Floats:
        model, coordinates = self.model, self.model.coordinates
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
        return np.asarray(x)

    @cached_property
    def study(self) -> Study:
        if self.events == 0:
            raise ModelError("At these true values, no event can happen before follow-up ends.")
        equations = read_hypothesis(self.hypothesis, Namespace.of(self.model.layout))
        side = side_of(self.alternative, equations)
        # Without latent variables, more copies are only larger weights.
        seen = np.fmin(self.events, self.model.nobs[0])
        pooled = 1 if self.model.has_latent else math.ceil(_POOLED / seen)
        return Study(likelihood_of(self.model), self.truth, equations, side, self.alpha, pooled)

    @cached_property
    def events(self) -> float:
        """How many one copy is expected to see before follow-up ends. NaN if none is censored."""
        model, x = self.model, self.truth
        hierarchy, every, totals = model.layout.hierarchy, np.arange(len(model.rows)), []
        for response in (response for response in model.responses if response.censored):
            seen = fn.exp(response.family.log_lower(response.low))
            chance = averaged(seen, hierarchy, replace(model.rows, weight=None), UNIT, x)
            each = chance.scales.natural(chance.values(np.tile(x, (len(every), 1)), every))
            totals.append(float(each @ model.rows.weights))
        return sum(totals) if totals else math.nan

    def copies(self, n: Any) -> float:
        """A size, checked. It is an int if it is whole."""
        size, whole = number(n, "n"), self.simulation is not None
        if not 0 < size < math.inf or (whole and size % 1):
            raise ModelError(f"n must be a {'whole ' * whole}number above 0, not {size:g}.")
        return size if size % 1 else int(size)

    def at(self, n: float) -> Point:
        study = self.study
        if self.simulation is None:
            chance, se, note = study.approximate_power(n), math.nan, self._caution()
        else:
            roots = study.simulated_roots(int(n), self.simulation)
            chance, note = study.share_rejected(roots), failure_note(roots)
            se = math.sqrt(chance * (1 - chance) / self.simulation.count)
        return Point(n, n * int(self.model.nobs[0]), n * self.events, chance, se, note)

    def _caution(self) -> str:
        events = self.events * self.study.simulated_copies
        if not (self.model.has_latent and events < _FEW_EVENTS):
            return ""
        return (
            f"The noncentrality is averaged over only about {events:,.0f} simulated events, so "
            "this power is rough. To check it, use method='simulation'."
        )

    def true_value(self, name: str) -> float:
        if name in self.call.options.start:
            return self.call.options.start[name]
        return float(self.model.layout.start[self.model.coordinates.names.index(name)])

    def supposing(self, name: str, value: float) -> "Plan":
        """With another true value of one parameter."""
        options, coordinates = self.call.options, self.model.coordinates
        free = [coordinates.names[k] for k in np.flatnonzero(coordinates.free)]
        if name not in (known := dict.fromkeys([*free, *options.start])) or name in options.fixed:
            hint = suggest(name, [each for each in known if each not in options.fixed])
            raise ModelError(f"The model has no free parameter {name!r}.{hint}")
        changed = replace(options, start={**options.start, name: value})
        return replace(self, call=replace(self.call, options=changed))


def design_for(call: ModelCall, table: Table) -> Table:
    """The columns that a plan reads, copied so that later changes to the table do not reach it."""
    specification = call.specify(table)
    _check_censoring(specification, call.follow_up is not None)
    extra = [table.require(n) for n in (call.weights, call.follow_up) if isinstance(n, str)]
    return table.keep(dict.fromkeys([*specification.columns, *extra]))


def _check_censoring(specification: Specification, followed: bool) -> None:
    kinds = {observation.censoring for observation in specification.observations}
    if "Interval" in kinds:
        raise ModelError(
            "Power for an Interval response depends on when each row will be inspected, which a "
            "design cannot say. For one inspection, plan a Bernoulli response: whether the event "
            "has happened by then."
        )
    if "Surv" in kinds and not followed:
        raise ModelError(
            "Power depends on how many rows will be censored, which the model does not say. Give "
            "`follow_up`: the time at which rows are censored, or a column of such times."
        )
    if followed and "Surv" not in kinds:
        raise ModelError(
            "`follow_up` is for a censored response. Write it as Surv(time, event) ~ ..."
        )
