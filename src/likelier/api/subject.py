"""What a likelihood is of: model text on some data, or a Python function."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from likelier.algebra import constant
from likelier.arrays import Floats
from likelier.data import Table, load, select
from likelier.errors import ModelError, listing, suggest
from likelier.estimate.function import FunctionProblem, UserFunction
from likelier.estimate.modelled import ModelProblem
from likelier.estimate.problem import Problem
from likelier.estimate.quantities import Quantities, quantity_of
from likelier.inference.tangent import scores
from likelier.model.binding import bind
from likelier.model.bound import Model
from likelier.model.namespace import Namespace
from likelier.model.options import Options
from likelier.model.recipe import Recipe


class Subject(ABC):
    problem: Problem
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
    def namespace(self) -> Namespace: ...

    @abstractmethod
    def pointwise(self, x: Floats) -> Floats:
        """Each row's share of the log-likelihood at one point."""

    @abstractmethod
    def scores(self, x: Floats) -> tuple[Floats, Floats]:
        """The gradient of each row's log-likelihood, and each row's weight."""

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The names of those that are not fixed."""
        coordinates = self.problem.coordinates
        return tuple(n for n, free in zip(coordinates.names, coordinates.free, strict=True) if free)

    @cached_property
    def fixed(self) -> dict[str, float]:
        coordinates = self.problem.coordinates
        held = {
            coordinates.names[k]: coordinates.scales.low[k]
            for k in np.flatnonzero(~coordinates.free)
        }
        return {name: float(value) for name, value in {**self.options.fixed, **held}.items()}

    def quantity(self, text: str) -> Quantities:
        return quantity_of(self.namespace.quantity(text), self.problem.coordinates)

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
        coordinates = self.problem.coordinates
        natural = np.tile(coordinates.scales.low, (count, 1))
        for name in self.parameters:
            natural[:, self.namespace.positions[name]] = values[name]
        inside = ((natural >= coordinates.scales.low) & (natural <= coordinates.scales.high)).all(
            axis=1
        )
        return np.where(np.expand_dims(inside, 1), coordinates.point(natural), math.nan)


class ModelSubject(Subject):
    model: Model

    def __init__(self, recipe: Recipe, table: Table, where: Mapping[str, Any]) -> None:
        """`table` holds the rows that `where` chose."""
        self.table, self.where = table, dict(where)
        self.model = bind(recipe, table)
        self.problem = ModelProblem(self.model)
        self.text, self.options = recipe.text, recipe.options
        self.nobs = int(self.model.nobs[0])
        # Copying the used columns now keeps later changes to the user's table out of the results.
        self._used = table.keep(self.columns)

    @classmethod
    def read(cls, recipe: Recipe, data: Any, where: Mapping[str, Any] | None) -> "ModelSubject":
        return cls(recipe, select(load(data), where), where or {})

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model.recipe, self._used, self.where)

    @property
    def columns(self) -> list[str]:
        weights = self.model.recipe.weights
        extra = [] if weights is None else [self.table.require(weights)]
        return list(dict.fromkeys(self.model.layout.specification.columns + extra))

    @cached_property
    def namespace(self) -> Namespace:
        return Namespace.of(self.model.layout)

    def pointwise(self, x: Floats) -> Floats:
        return self.model.pointwise(x[None]) * self.model.rows.weights

    def scores(self, x: Floats) -> tuple[Floats, Floats]:
        return scores(self.model, x[None]), self.model.rows.weights


class FunctionSubject(Subject):
    problem: FunctionProblem

    def __init__(self, user: UserFunction) -> None:
        self.problem = FunctionProblem(user)
        name = getattr(user.function, "__name__", type(user.function).__name__)
        self.text, self.options = f"{name}({', '.join(self.parameters)})", user.options
        self.nobs = math.prod(self.problem.shape) if self.problem.shape else math.nan
        self.hidden_parameters = int(user.returns == "residuals")

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem.user,)

    @cached_property
    def namespace(self) -> Namespace:
        fixed = {name: constant(value) for name, value in self.options.fixed.items()}
        return Namespace(self.problem.coordinates, fixed)

    def _require_rows(self) -> None:
        if not self.problem.shape:
            raise ModelError("This needs one value a row, and the function returns only a total.")

    def pointwise(self, x: Floats) -> Floats:
        self._require_rows()
        found = self.problem.fingerprint(x, 0)
        return np.where(np.isnan(found), -math.inf, found)

    def scores(self, x: Floats) -> tuple[Floats, Floats]:
        self._require_rows()
        return self.problem.scores(x), np.ones(int(self.nobs))
