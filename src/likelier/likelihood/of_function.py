"""A user's Python function as a likelihood with one problem."""

import inspect
import math
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np

from likelier.algebra import REAL
from likelier.arrays import Floats, Ints, Mask
from likelier.errors import ModelError, choices, listing, suggest
from likelier.likelihood.protocol import (
    CanonicalParameter,
    Contributions,
    Effort,
    Likelihood,
    Structure,
)
from likelier.model.coordinates import PLAIN, Coordinates, Scales, scale_for
from likelier.model.encoding import check_parameter_count
from likelier.model.options import Options
from likelier.model.predictors import Rotation
from likelier.optimize.objective import Evaluation, Space
from likelier.optimize.stencil import Stencil
from likelier.optimize.tolerances import EPSILON, REMOTE
from likelier.records import dataclass

FACTORS = {"loglik": 1.0, "nll": -1.0, "deviance": -0.5, "residuals": math.nan}
"""What each kind of result is multiplied by to give a log-likelihood."""
_DOMAIN = re.compile("math domain error|expected a .*(input|number)")
_WITHIN_STAIRS, _ACROSS_STAIRS = 1e-7, 5e-3
"""Rounding can be smooth between jumps, so it is measured over this share of the longest step, and
over this step in a logarithm that is far out."""
_ENDLESS = 1e15
"""A log-likelihood this high has no maximum."""
_DRAWS, _APART = 200, 0.3
_STARTS = {Effort.QUICK: slice(4), Effort.THOROUGH: slice(4, 10)}


@dataclass(frozen=True)
class UserFunction:
    function: Callable[..., Any]
    gradient: Callable[..., Any] | None
    returns: str
    options: Options

    def __post_init__(self) -> None:
        if self.returns not in FACTORS:
            raise ModelError(
                f"returns cannot be {self.returns!r}.{choices(str(self.returns), FACTORS)}"
            )
        if not callable(self.function):
            raise ModelError("fit_function needs a Python function. For model text, use fit.")
        names = {**self.options.start, **self.options.fixed}
        if unknown := [name for name in self.options.bounds if name not in names]:
            raise ModelError(f"{unknown[0]!r} has bounds but no start.{suggest(unknown[0], names)}")
        check_parameter_count(len(names))
        try:
            inspect.signature(self.function).bind(**names)
        except TypeError as error:
            raise ModelError(
                f"The function is called with {listing(list(names)) or 'nothing'} by keyword, as "
                f"named in start and fixed, but: {error}. Wrap one that takes its arguments by "
                "position, such as an iminuit cost, as in lambda a, b: cost(a, b)."
            ) from None


class FunctionObjective:
    has_kinks = has_inequalities = False
    has_spikes = True
    cost = 2000.0
    """Each of its many calls for differences costs as much as a hundred rows of a model."""

    def __init__(self, user: UserFunction) -> None:
        self.user, options = user, user.options
        self._names = [name for name in options.start if name not in options.fixed]
        ranges = [options.narrow(REAL, name) for name in self._names]
        scales = Scales.of([scale_for(allowed) for allowed in ranges], ranges)
        same = np.eye(len(ranges))
        self.coordinates = Coordinates(
            tuple(self._names), scales, same, same, np.full(len(ranges), np.nan)
        )
        values = np.array([options.start[name] for name in self._names])
        if not np.isfinite(values).all():
            raise ModelError("Every start must be a finite number.")
        inner = scales.inner(values)
        low, high = self.coordinates.box
        # A start on a bound of 0 or 1 has no slope to follow, so move it just inside.
        inside = np.where(inner < 0, np.minimum(high, 0) - 3, 3)
        self._start = np.where(np.isinf(inner), inside, inner)
        self._unit = np.where((scales.kind == PLAIN) & (values != 0), np.abs(values), 1.0)
        self._unit = np.minimum(self._unit, high - low)
        self.shape = self._result(self._start).shape
        self._check_start()
        self._straighten(np.array([allowed == REAL for allowed in ranges], dtype=bool))
        plain = scales.kind == PLAIN
        rows = (*self.coordinates.box, self._unit, self._start)
        low, high, unit, origin = (row[None] for row in rows)
        self.space = Space(low, high, unit, origin, ~plain, plain, np.zeros_like(plain))

    def _straighten(self, movable: Mask) -> None:
        """Rotate parameters that move the rows alike, as an intercept and a date's slope do."""
        here = self._result(self._start).ravel()
        if np.count_nonzero(movable) < 2 or len(here) <= len(movable):
            return
        stencil, most = self._stencil(self._start), self._most(self._start)
        with np.errstate(all="ignore"):
            steps = (
                most
                if self.user.returns == "residuals"
                else stencil.steps(self._total, self._total(self._start), most)
            )
            slopes = stencil.jacobian(self._rows, here, steps * movable).T[movable]
            unit = slopes / np.linalg.norm(slopes, axis=1, keepdims=True)
        if (
            not np.isfinite(unit).all()
            or not 1e-12 < np.linalg.svd(unit, compute_uv=False)[-1] < 1e-3
        ):
            return
        rotation, block = Rotation.learn(slopes, movable[movable]), np.ix_(movable, movable)
        forward, backward = np.eye(len(movable)), np.eye(len(movable))
        forward[block], backward[block] = rotation.forward, rotation.backward
        self.coordinates = replace(self.coordinates, rotation=backward, unrotation=forward)
        self._start, self._unit[movable] = forward @ self._start, np.sqrt(np.mean(here**2))

    def _call(self, function: Callable[..., Any], x: Floats) -> Any:
        values = dict(zip(self._names, self.coordinates.natural(x).tolist(), strict=True))
        with np.errstate(all="ignore"):
            return function(**values, **self.user.options.fixed)

    def _result(self, x: Floats) -> Floats:
        found = self._call(self.user.function, x)
        if np.iscomplexobj(found):
            return np.full(np.shape(found), math.nan)
        if found is None or np.asarray(found).dtype.kind not in "fiub":
            raise ModelError(f"The function must return numbers, not {type(found).__name__}.")
        return np.asarray(found, dtype=float)

    def _check_start(self) -> None:
        if self.user.returns == "residuals" and not self.shape:
            raise ModelError("With returns='residuals', the function must return one value a row.")
        if not np.isfinite(self._result(self._start)).all():
            raise ModelError("The function is not finite at the start. Give a start where it is.")
        if self.user.gradient is not None:
            stencil, here = self._stencil(self._start), self._total(self._start)
            steps = stencil.steps(self._total, here, 0.02 * self._unit)
            measured = stencil.jacobian(self.pointwise, self.pointwise(self._start), steps).sum(
                axis=0
            )
            given = self._slopes(self._start)
            wrong = ~(np.abs(given - measured) <= 1e-3 * np.abs(measured) + 1e-6 / np.abs(steps))
            if wrong.any():
                raise ModelError(
                    "At the start, gradient does not match the slope of the function in "
                    f"{listing(np.array(self._names)[wrong].tolist())}. "
                    "It must be the derivative of what the function returns."
                )

    def _rows(self, x: Floats) -> Floats:
        try:
            return self._result(x).ravel()
        except (ArithmeticError, ValueError) as error:
            # This is how Python's own arithmetic says that a point is outside a formula's domain.
            if isinstance(error, ValueError) and not _DOMAIN.match(str(error)):
                raise
            return np.full(math.prod(self.shape), math.nan)

    def pointwise(self, x: Floats) -> Floats:
        """The log-likelihood of each row, or the total if that is all the function gives."""
        found = self._rows(x)
        if self.user.returns != "residuals":
            return FACTORS[self.user.returns] * found
        variance = np.mean(found**2)
        return np.asarray(-0.5 * (np.log(2 * math.pi * variance) + found**2 / variance))

    def _total(self, x: Floats) -> float:
        if not np.isfinite(x).all():
            return -math.inf
        total = float(self.pointwise(x).sum())
        return -math.inf if math.isnan(total) else total

    def _slopes(self, x: Floats) -> Floats:
        """The user's gradient, as that of the log-likelihood in the coordinates."""
        assert self.user.gradient is not None
        found, size = self._call(self.user.gradient, x), len(self._names)
        if isinstance(found, Mapping):
            found = np.transpose([found[name] for name in self._names])
        slopes, rows = np.asarray(found, dtype=float), math.prod(self.shape)
        if slopes.shape == (size, rows) and rows != size:
            slopes = slopes.T
        allowed = [rows * size] if self.user.returns == "residuals" else [rows * size, size]
        if slopes.size not in allowed:
            raise ModelError(
                f"gradient must give a derivative for each of {listing(self._names)}, in a mapping "
                "or in that order. For residuals it must give one such row for each residual."
            )
        slopes = (
            slopes.reshape(-1, size) * self.coordinates.scales.slope(x) @ self.coordinates.rotation
        )
        if self.user.returns != "residuals":
            return np.asarray(FACTORS[self.user.returns] * slopes.sum(axis=0))
        residuals = self._result(x).ravel()
        return np.asarray(-(residuals @ slopes) / np.mean(residuals**2))

    def _stencil(self, x: Floats) -> Stencil:
        return Stencil(x, *self.coordinates.box)

    def _most(self, x: Floats) -> Floats:
        plain = self.coordinates.scales.kind == PLAIN
        return np.asarray(0.02 * np.where(plain, np.maximum(np.abs(x), self._unit), 1))

    def __call__(
        self, x: Floats, problems: Ints, order: int = 2, smoothing: Floats | None = None
    ) -> Evaluation:
        n, size = x.shape
        gradient, hessian = np.zeros((n, size)), np.zeros((n, size, size))
        with np.errstate(all="ignore"):
            value = np.array([self._total(point) for point in x])
            for k in np.flatnonzero(np.isfinite(value)) if order else ():
                stencil, most = self._stencil(x[k]), self._most(x[k])
                # A formula can dissolve into rounding error on its way to a limit. A climb must
                # not mistake that for gain, so such a point gets no derivatives.
                far = (np.abs(x[k] - self._start) > 2 * REMOTE) & self.space.logged
                spans = _WITHIN_STAIRS * most, _ACROSS_STAIRS * far
                rough = sum(stencil.roughness(self._total, value[k], span) for span in spans)
                if not rough < self._tolerated(value[k]):
                    gradient[k] = math.nan
                elif self.user.gradient is None:
                    gradient[k], hessian[k] = stencil.derivatives(self._total, value[k], most)
                else:
                    gradient[k] = self._slopes(x[k])
                    steps = stencil.steps(self._total, value[k], most)
                    bends = stencil.jacobian(self._slopes, gradient[k], steps)
                    hessian[k] = (bends + bends.T) / 2
        return Evaluation(value, gradient, hessian, 16 * EPSILON * (np.abs(value) + self._terms))

    def scores(self, x: Floats) -> Floats:
        """The gradient of each row's log-likelihood."""
        stencil = self._stencil(x)
        with np.errstate(all="ignore"):
            steps = stencil.steps(self._total, self._total(x), self._most(x))
            return stencil.jacobian(self.pointwise, self.pointwise(x), steps)

    @np.errstate(all="ignore")
    def row_hessians(self, x: Floats) -> Floats:
        stencil = self._stencil(x)
        steps = stencil.steps(self._total, self._total(x), self._most(x))
        bends = stencil.jacobian(lambda at: self.scores(at).ravel(), self.scores(x).ravel(), steps)
        return bends.reshape(-1, len(x), len(x))

    @cached_property
    def _roughness(self) -> float:
        """Relative to the value. A start of zeros can be exact where nothing near it is."""
        found = [0.0]
        with np.errstate(all="ignore"):
            for x in (self._start, np.minimum(self._start + self._unit, self.coordinates.box[1])):
                here = self._total(x)
                found.append(
                    self._stencil(x).roughness(self._total, here, self._most(x)) / max(abs(here), 1)
                )
        return max(filter(math.isfinite, found))

    def _tolerated(self, value: float) -> float:
        return 3e-8 + max(100 * self._roughness, 1e-13) * max(abs(value), 1)

    @cached_property
    def _terms(self) -> float:
        # Differences magnify rounding error, as if there were many more terms.
        return max(1000.0 * max(math.prod(self.shape), 10), self._roughness / EPSILON)

    def degenerate(self, x: Floats, value: Floats, problems: Ints) -> Mask:
        return value > _ENDLESS


class FunctionLikelihood:
    model = method = None

    def __init__(self, user: UserFunction) -> None:
        self.objective = FunctionObjective(user)
        self.parameters, self.structure = self.objective.coordinates, Structure()
        self.nobs = np.array(
            [math.prod(self.objective.shape) if self.objective.shape else math.nan]
        )

    def centre(self, problems: Ints) -> Floats:
        return self.objective.space.origin[problems]

    @cached_property
    def _scattered(self) -> Floats:
        """The user's start, then the best of some random points that lie apart from each other."""
        start, unit = self.objective.space.origin[0], self.objective.space.unit[0]
        rng, shape = np.random.default_rng(0), (_DRAWS, len(start))
        points = start + unit * rng.normal(size=shape) * rng.choice([0.3, 1, 3], shape)
        points = np.clip(points, *self.parameters.box)
        values = self.objective(points, np.zeros(len(points), np.intp), 0).value
        found = [start]
        for k in np.argsort(-values, kind="stable")[: np.count_nonzero(values > -np.inf)]:
            if (np.abs(found - points[k]) > _APART * unit).any(axis=1).all():
                found.append(points[k])
        return np.array(found)

    def starts(self, problems: Ints, effort: Effort) -> tuple[Floats, Ints]:
        found = self._scattered[_STARTS[effort]]
        return found, np.zeros(len(found), np.intp)

    def contributions(self, x: Floats, problem: int, order: int = 0) -> Contributions:
        with np.errstate(all="ignore"):
            values = self.objective.pointwise(x)
        scores = self.objective.scores(x) if order else np.zeros((len(values), 0))
        return Contributions(
            np.where(np.isnan(values), -math.inf, values), scores, np.ones(len(values))
        )

    def information(self, x: Floats, problems: Ints) -> Floats:
        return -self.objective(x, problems).hessian

    def information_by_cluster(self, x: Floats, cluster: Ints) -> Iterator[tuple[Ints, Floats]]:
        total = np.zeros((cluster.max() + 1, len(x), len(x)))
        np.subtract.at(total, cluster, self.objective.row_hessians(x))
        yield np.arange(len(total)), total

    def score_products(self, x: Floats, problems: Ints) -> Floats:
        return np.array([scores.T @ scores for scores in map(self.objective.scores, x)])

    def simulate(self, x: Floats, problem: int, count: int, rng: np.random.Generator) -> Likelihood:
        raise _no_data("bootstrap")

    def with_data_of(self, simulated: Likelihood) -> Likelihood:
        raise _no_data("bootstrap")

    def expected(self, x: Floats) -> Likelihood:
        raise _no_data("power")

    def replicated(self, copies: int) -> Likelihood:
        raise _no_data("power")

    def posterior(self, x: Floats) -> NoReturn:
        raise ModelError("A function has no latent variables.")

    def canonical_parameter(self, maxima: Floats, problems: Ints) -> CanonicalParameter:
        raise _no_data("rstar")


def _no_data(method: str) -> ModelError:
    return ModelError(f"{method} needs a model that can make data. A function cannot.")
