"""A likelihood with the names that the user gave it: model text on data, or a Python function."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from likelier.algebra import constant
from likelier.arrays import Floats
from likelier.data import Table, load_all, select
from likelier.errors import ModelError, listing, suggest
from likelier.likelihood import of_function
from likelier.likelihood.protocol import Likelihood
from likelier.likelihood.providers import likelihood_of
from likelier.likelihood.quantities import Quantities, quantity_of
from likelier.model import namespace as namespaces
from likelier.model.binding import bind
from likelier.model.bound import Model
from likelier.model.call import ModelCall
from likelier.model.options import Options


class NamedLikelihood(ABC):
    likelihood: Likelihood
    text: str
    """The model as the user wrote it, or the function's name."""
    options: Options
    model: Model | None = None
    nobs: float
    """NaN for a function that gives only a total."""
    hidden_parameters = 0
    """How many were estimated without being listed, as the variance of residuals is."""

    @property
    @abstractmethod
    def namespace(self) -> namespaces.Namespace: ...

    def residual_variance(self, loglik: float) -> float | None:
        """The variance that was profiled out of a log-likelihood, if one was."""
        if not self.hidden_parameters:
            return None
        return math.exp(-2 * loglik / self.nobs - 1) / (2 * math.pi)

    def require_rows(self) -> None:
        if math.isnan(self.nobs):
            raise ModelError("This needs one value a row, and the function returns only a total.")

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The names of those that are not fixed."""
        coordinates = self.likelihood.parameters
        return tuple(n for n, free in zip(coordinates.names, coordinates.free, strict=True) if free)

    @cached_property
    def fixed(self) -> dict[str, float]:
        coordinates = self.likelihood.parameters
        held = {
            coordinates.names[k]: coordinates.scales.low[k]
            for k in np.flatnonzero(~coordinates.free)
        }
        return {name: float(value) for name, value in {**self.options.fixed, **held}.items()}

    def quantity(self, text: str) -> Quantities:
        return quantity_of(self.namespace.quantity(text), self.likelihood.parameters)

    def expanded(self, texts: Sequence[str]) -> list[str]:
        """With each expression over an indexed parameter written out for every level."""
        return [own for text in texts for own in self.namespace.expanded(text)]

    def require_model(self, task: str) -> Model:
        if self.model is None:
            raise ModelError(f"{task} needs model text. A function tells nothing about its data.")
        return self.model

    def check_names(self, values: Any, every: bool) -> None:
        """Check a mapping from parameters to values. With `every`, none may be left out."""
        if not hasattr(values, "keys"):
            raise ModelError(f"Give values by name, as in {{'p': 0.2}}, not {values!r}.")
        for name in values.keys():  # noqa: SIM118 (a Series iterates over its values)
            if name in self.fixed and np.any(values[name] != self.fixed[name]):
                raise ModelError(f"{name} is fixed at {self.fixed[name]:g}.")
            if name not in self.parameters and name not in self.fixed:
                raise ModelError(
                    f"The model has no parameter {name!r}.{suggest(str(name), self.parameters)}"
                )
        if every and (missing := [name for name in self.parameters if name not in values]):
            raise ModelError(f"A value is needed for {listing(missing)}.")

    def points(self, values: Mapping[str, Floats], count: int) -> Floats:
        """The coordinates of some values of every parameter. NaN where one is out of its range."""
        coordinates = self.likelihood.parameters
        natural = np.tile(coordinates.scales.low, (count, 1))
        for name in self.parameters:
            natural[:, self.namespace.positions[name]] = values[name]
        inside = ((natural >= coordinates.scales.low) & (natural <= coordinates.scales.high)).all(
            axis=1
        )
        return np.where(np.expand_dims(inside, 1), coordinates.point(natural), math.nan)


class NamedModel(NamedLikelihood):
    model: Model

    def __init__(self, call: ModelCall, table: Table, where: Mapping[str, Any]) -> None:
        """`table` holds the rows that `where` chose."""
        self.table, self.where = table, dict(where)
        self.model = bind(call, table)
        self.likelihood = likelihood_of(self.model)
        self.text, self.options = call.text, call.options
        self.nobs = int(self.model.nobs[0])
        # Copying the used columns now keeps later changes to the user's table out of the results.
        self._used = table.keep(self.columns)

    @classmethod
    def read(cls, call: ModelCall, data: Any, where: Mapping[str, Any] | None) -> NamedModel:
        return cls(call, select(load_all(data), where), where or {})

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model.call, self._used, self.where)

    def with_call(self, **changes: Any) -> NamedModel:
        """The same model of the same rows, with other options such as `reml`."""
        return NamedModel(replace(self.model.call, **changes), self.table, self.where)

    @property
    def columns(self) -> list[str]:
        weights = self.model.call.weights
        extra = [] if weights is None else [self.table.require(weights)]
        return list(dict.fromkeys(self.model.layout.specification.given_columns + extra))

    @cached_property
    def namespace(self) -> namespaces.Namespace:
        return namespaces.Namespace.of(self.model.layout)


class NamedFunction(NamedLikelihood):
    def __init__(self, user: of_function.UserFunction) -> None:
        self.user, self.likelihood = user, likelihood_of(user)
        name = getattr(user.function, "__name__", type(user.function).__name__)
        self.text, self.options = f"{name}({', '.join(self.parameters)})", user.options
        count = self.likelihood.nobs[0]
        self.nobs = math.nan if math.isnan(count) else int(count)
        self.hidden_parameters = int(user.returns == "residuals")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.user,)

    @cached_property
    def namespace(self) -> namespaces.Namespace:
        fixed = {name: constant(value) for name, value in self.options.fixed.items()}
        return namespaces.Namespace(self.likelihood.parameters, fixed)
