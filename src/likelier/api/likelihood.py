"""A likelihood to look at, without fitting it."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from likelier import progress
from likelier.api.failures import failure
from likelier.api.grid import Grid
from likelier.api.naming import NamedLikelihood, NamedModel
from likelier.api.values import as_numbers, axis_values
from likelier.arrays import Floats
from likelier.choices import Integration
from likelier.errors import FitError, ModelError
from likelier.inference.fitted import Fitted, solve, with_higher_peaks
from likelier.inference.null import held_at, maximum_under
from likelier.likelihood.protocol import ONLY_PROBLEM
from likelier.model.call import ModelCall
from likelier.model.options import Options

MAX_GRID_POINTS = 20_000_000
MAX_PROFILED_POINTS = 100_000
_POINTS_AT_ONCE = 50_000
_INEXACT = 1e-3


def check_grid_size(points: int, most: int = MAX_GRID_POINTS) -> None:
    if points > most:
        raise ModelError(f"The grid has {points:,} points, and the limit is {most:,}.")


class Likelihood:
    """The likelihood of a model on some data. The options are those of `fit`."""

    @progress.step("Reading the model")
    def __init__(
        self,
        model: str,
        data: Any,
        where: Mapping[str, Any] | None = None,
        weights: str | None = None,
        bounds: Mapping[str, Any] | None = None,
        fixed: Mapping[str, float] | None = None,
        *,
        integration: Integration = "auto",
        reml: bool = False,
    ) -> None:
        options = Options.read(None, bounds, fixed)
        call = ModelCall(model, options, weights, integration=integration, reml=reml)
        self._named: NamedLikelihood = NamedModel.read(call, data, where)

    @classmethod
    def _of(cls, named: NamedLikelihood) -> "Likelihood":
        found = object.__new__(cls)
        found._named = named
        return found

    def __repr__(self) -> str:
        return f"<Likelihood of {self._named.text}>"

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of those that are not fixed."""
        return self._named.parameters

    @property
    def nobs(self) -> float:
        """The number of rows used, or the sum of their weights."""
        return self._named.nobs

    @progress.step("Evaluating the likelihood")
    def loglik(self, values: Mapping[str, Any] | None = None) -> Any:
        """The log-likelihood at a value of every parameter. Arrays of values give an array.

        It is minus infinity where the data are impossible or a value is out of its range, and NaN
        where an integral does not converge.
        """
        given = self._given(values)
        try:
            shape = np.broadcast_shapes(*(array.shape for array in given.values()))
        except ValueError:
            raise ModelError("The arrays of values must be of one length. Or use grid.") from None
        found = self._on(given, shape)
        return found if shape else float(found)

    @progress.step("Evaluating the likelihood")
    def pointwise(self, values: Mapping[str, float] | None = None) -> Floats:
        """The log-likelihood of each row used, times its weight. They add up to `loglik`.

        With latent variables there is one for each independent set of rows, in the order of levels.
        """
        given = self._given(values)
        if any(array.ndim for array in given.values()):
            raise ModelError("pointwise takes one number for each parameter.")
        self._named.require_rows()
        (x,), likelihood = self._named.points(given, 1), self._named.likelihood
        possible = not np.isnan(x).any()
        rows = likelihood.contributions(x if possible else likelihood.centre(ONLY_PROBLEM)[0], 0)
        return np.where(possible, rows.values * rows.weights, -math.inf)

    @property
    def _is_integrated(self) -> bool:
        return self._named.likelihood.method is not None

    def _given(self, values: Mapping[str, Any] | None) -> dict[str, Floats]:
        values = {} if values is None else values
        self._named.check_names(values, every=True)
        return {name: as_numbers(name, values[name]) for name in self.parameters}

    def _on(self, values: Mapping[str, Floats], shape: tuple[int, ...]) -> Floats:
        found = np.full(math.prod(shape), -math.inf)
        for start in progress.counted("points", len(found), _POINTS_AT_ONCE):
            part = slice(start, start + _POINTS_AT_ONCE)
            own = {name: np.broadcast_to(v, shape).flat[part] for name, v in values.items()}
            x = self._named.points(own, len(found[part]))
            if len(inside := np.flatnonzero(~np.isnan(x).any(axis=1))):
                at = self._named.likelihood.objective(x[inside], 0 * inside, 0)
                inexact = at.noise > _INEXACT * (1 + 1e-6 * np.abs(at.value))
                found[start + inside] = np.where(inexact & self._is_integrated, math.nan, at.value)
        return found.reshape(shape)

    @progress.step("Evaluating the grid")
    def grid(self, values: Mapping[str, Any]) -> Grid:
        """The log-likelihood at every combination of values, maximised over other parameters."""
        named = self._named
        named.check_names(values, every=False)
        names = [name for name in values if name in named.parameters]
        if not names:
            raise ModelError("A grid needs values for at least one parameter that is not fixed.")
        profiled = tuple(name for name in named.parameters if name not in names)
        most = MAX_PROFILED_POINTS if profiled else MAX_GRID_POINTS
        axes = {name: axis_values(name, values[name], most) for name in names}
        shape = tuple(map(len, axes.values()))
        check_grid_size(math.prod(shape), most)
        mesh = dict(zip(axes, np.meshgrid(*axes.values(), indexing="ij", sparse=True), strict=True))
        found = self._profiled(mesh, shape) if profiled else self._on(mesh, shape)
        if not (found > -math.inf).any():
            raise FitError("The likelihood is 0 at every point of the grid. Try other values.")
        scales, positions = named.likelihood.parameters.scales, named.namespace.positions
        ranges = {
            n: (float(scales.low[positions[n]]), float(scales.high[positions[n]])) for n in axes
        }
        return Grid(named.text, axes, found, ranges, profiled)

    def _profiled(self, mesh: Mapping[str, Floats], shape: tuple[int, ...]) -> Floats:
        named = self._named
        columns = np.array([named.parameters.index(name) for name in mesh])
        values = np.column_stack([np.broadcast_to(axis, shape).ravel() for axis in mesh.values()])
        parameters = named.likelihood.parameters
        scales = parameters.scales[np.flatnonzero(parameters.free)[columns]]
        inside = np.asarray(((values >= scales.low) & (values <= scales.high)).all(axis=1))

        def work(fitted: Fitted) -> Floats:
            if not len(fitted.solution.problems):
                raise failure(named.model, fitted.solution, 0)
            equations = [
                held_at(fitted.parameters[columns[k : k + 1]], own)
                for k, own in enumerate(values[inside].T)
            ]
            problems = np.zeros(np.count_nonzero(inside), np.intp)
            return maximum_under(fitted.solution, problems, equations).loglik

        found = np.full(len(inside), -math.inf)
        if inside.any():
            found[inside] = with_higher_peaks(partial(solve, named.likelihood, None), work)
        return found.reshape(shape)
