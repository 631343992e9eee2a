"""A likelihood to look at, without fitting it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from likelier.api.grid import Grid
from likelier.api.notes import failure
from likelier.api.subject import ModelSubject, Subject
from likelier.api.values import as_numbers, axis_values
from likelier.arrays import Floats
from likelier.errors import FitError, ModelError
from likelier.estimate.problem import ONLY_GROUP
from likelier.inference.equations import Constraint
from likelier.inference.fitting import solve
from likelier.inference.null import maximise_null
from likelier.inference.solution import Solution, settle
from likelier.model.options import Options
from likelier.model.recipe import Recipe

MAX_GRID_POINTS = 20_000_000
MAX_PROFILED_POINTS = 100_000
_POINTS_AT_ONCE = 50_000


def check_grid_size(points: int, most: int = MAX_GRID_POINTS) -> None:
    if points > most:
        raise ModelError(f"The grid has {points:,} points, and the limit is {most:,}.")


class Likelihood:
    """The likelihood of a model on some data. The options are those of `fit`."""

    def __init__(
        self,
        model: str,
        data: Any,
        where: Mapping[str, Any] | None = None,
        weights: str | None = None,
        bounds: Mapping[str, Any] | None = None,
        fixed: Mapping[str, float] | None = None,
    ) -> None:
        recipe = Recipe(model, Options.read(None, bounds, fixed), weights)
        self._subject: Subject = ModelSubject.read(recipe, data, where)

    @classmethod
    def _of(cls, subject: Subject) -> "Likelihood":
        found = object.__new__(cls)
        found._subject = subject
        return found

    def __repr__(self) -> str:
        return f"<Likelihood of {self._subject.text}>"

    @property
    def parameters(self) -> tuple[str, ...]:
        return self._subject.parameters

    @property
    def nobs(self) -> float:
        return self._subject.nobs

    def loglik(self, values: Mapping[str, Any] | None = None) -> Any:
        """The log-likelihood at a value of every parameter. Arrays of values give an array.

        It is minus infinity where the data are impossible or a value is out of its range.
        """
        given = self._given(values)
        try:
            shape = np.broadcast_shapes(*(array.shape for array in given.values()))
        except ValueError:
            raise ModelError("The arrays of values must be of one length. Or use grid.") from None
        found = self._on(given, shape)
        return found if shape else float(found)

    def pointwise(self, values: Mapping[str, float] | None = None) -> Floats:
        """The log-likelihood of each row used, times its weight. They add up to `loglik`."""
        given = self._given(values)
        if any(array.ndim for array in given.values()):
            raise ModelError("pointwise takes one number for each parameter.")
        (x,) = self._subject.points(given, 1)
        if np.isnan(x).any():
            centre = self._subject.problem.centre(ONLY_GROUP)[0]
            return np.full_like(self._subject.pointwise(centre), -math.inf)
        return self._subject.pointwise(x)

    def _given(self, values: Mapping[str, Any] | None) -> dict[str, Floats]:
        values = {} if values is None else values
        self._subject.check_names(values, every=True)
        return {name: as_numbers(name, values[name]) for name in self.parameters}

    def _on(self, values: Mapping[str, Floats], shape: tuple[int, ...]) -> Floats:
        found = np.full(math.prod(shape), -math.inf)
        for start in range(0, len(found), _POINTS_AT_ONCE):
            part = slice(start, start + _POINTS_AT_ONCE)
            own = {name: np.broadcast_to(v, shape).flat[part] for name, v in values.items()}
            x = self._subject.points(own, len(found[part]))
            if len(inside := np.flatnonzero(~np.isnan(x).any(axis=1))):
                found[start + inside] = self._subject.problem.values(x[inside], 0 * inside)
        return found.reshape(shape)

    def grid(self, values: Mapping[str, Any]) -> Grid:
        """The log-likelihood at every combination of values, maximised over other parameters."""
        subject = self._subject
        subject.check_names(values, every=False)
        names = [name for name in values if name in subject.parameters]
        if not names:
            raise ModelError("A grid needs values for at least one parameter that is not fixed.")
        profiled = tuple(name for name in subject.parameters if name not in names)
        most = MAX_PROFILED_POINTS if profiled else MAX_GRID_POINTS
        axes = {name: axis_values(name, values[name], most) for name in names}
        shape = tuple(map(len, axes.values()))
        check_grid_size(math.prod(shape), most)
        mesh = dict(zip(axes, np.meshgrid(*axes.values(), indexing="ij", sparse=True), strict=True))
        found = self._profiled(mesh, shape) if profiled else self._on(mesh, shape)
        if not (found > -math.inf).any():
            raise FitError("The likelihood is 0 at every point of the grid. Try other values.")
        scales, positions = subject.problem.coordinates.scales, subject.namespace.positions
        ranges = {
            n: (float(scales.low[positions[n]]), float(scales.high[positions[n]])) for n in axes
        }
        return Grid(subject.text, axes, found, ranges, profiled)

    def _profiled(self, mesh: Mapping[str, Floats], shape: tuple[int, ...]) -> Floats:
        subject = self._subject
        pairs = [(subject.quantity(n), np.broadcast_to(v, shape).ravel()) for n, v in mesh.items()]
        inside = np.all([(v >= q.scales.low) & (v <= q.scales.high) for q, v in pairs], axis=0)
        constraints = [Constraint.at(quantities, values[inside]) for quantities, values in pairs]

        def work(solution: Solution) -> Floats:
            if not len(solution.which):
                raise failure(subject.model, solution.optimum, 0)
            which = np.zeros(np.count_nonzero(inside), np.intp)
            return maximise_null(solution.optimum, which, constraints).loglik

        found = np.full(len(inside), -math.inf)
        if inside.any():
            found[inside] = settle(solve(subject.problem, ONLY_GROUP), work)[1]
        return found.reshape(shape)
