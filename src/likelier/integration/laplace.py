"""Laplace's method at the joint mode of all the latent variables, nested or crossed.

Where the logarithm of the integrand is quadratic in them, as in a Normal linear model, it is exact.

The value is that of the integrand at its mode, less half the log-determinant of its curvature. The
gradient is exact. So is the first term's Hessian, and that of the determinant is a difference of
exact gradients. For REML the fixed effects are integrated out as well, which adds the determinant
of their information. They stay among the parameters, at the values that they would have.
"""

import functools
import itertools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from likelier.algebra import Expr, Role, derivatives, differentiate, fn, has_latent, symbol, walk
from likelier.arrays import Floats, Ints
from likelier.integration.cholesky import Entries, Factor, inverted
from likelier.integration.joint import Integrals, Joint
from likelier.integration.row_batch import RowBatch
from likelier.kernel.assembly import add_bilinear
from likelier.model.latent import standard_normal
from likelier.optimize.tolerances import EPSILON
from likelier.records import dataclass

_ROWS_AT_ONCE = 25_000
_MOST_STEPS, _MOST_HALVINGS = 100, 40
_AT_MODE = 1e-10
"""The gain that is left, after which one more Newton step reaches rounding error."""
_DIFFERENCE = 1e-6
"""In units."""


@dataclass(frozen=True)
class FixedEffects:
    """Those that REML integrates out."""

    symbols: tuple[Expr, ...]
    coordinates: Ints
    log_scale: float
    """What the change from the user's coefficients to the coordinates adds to the integral."""


@dataclass(frozen=True)
class _Forms:
    """Row expressions. Pairs of positions are among the latent variables, and then the fixed."""

    slopes: list[Expr]
    bends: dict[tuple[int, int], Expr]
    parameters: list[Expr]
    trace: Expr
    """The bends, each times its entry of the inverse. It changes as the log-determinant does."""
    quadratic: bool


def _entry(pair: tuple[int, int]) -> Expr:
    return symbol(f"inverse{pair[0]}_{pair[1]}")


@functools.lru_cache(maxsize=64)
def _forms(expr: Expr, variables: tuple[Expr, ...], fixed: tuple[Expr, ...]) -> _Forms:
    slopes, bends = derivatives(expr, variables + fixed)
    trace = sum(((1 + (a < b)) * _entry((a, b)) * h for (a, b), h in bends.items()), fn.ZERO)
    tests = [node for node in walk([expr]) if node.function and node.function.condition]
    parameters = [symbol(s) for s in sorted(expr.symbols) if s.role.is_estimated]
    return _Forms(
        slopes[: len(variables)],
        bends,
        [each for each in parameters if each.name.role is not Role.LATENT],
        trace,
        not any(map(has_latent, [trace, *tests])),
    )


def is_quadratic(joint: Joint) -> bool:
    variables = tuple(v.variable for v in joint.latents)
    standard = all(v.family is None for v in joint.latents)
    return standard and _forms(joint.expr, variables, ()).quadratic


@dataclass(frozen=True)
class Mode:
    batch: RowBatch
    values: dict[Expr, Any]
    """Of the parameters and the latent variables, in each row."""
    u: Floats
    height: Floats
    entries: Entries
    factor: Factor


def _rounding(mode: Mode) -> Floats:
    """From the factorisation, and from the latent values where the data pin them very tightly."""
    pattern = mode.batch.pattern
    curvature = pattern.gathered([mode.entries[k, k] for k in range(len(pattern.index))])
    pinned = np.sqrt(pattern.total(np.abs(curvature) * mode.u**2))
    return np.asarray(4 * EPSILON * np.nan_to_num(mode.factor.condition + pinned))


class Laplace:
    def __init__(
        self, joint: Joint, unit: Callable[[], Floats], fixed: FixedEffects | None
    ) -> None:
        """`unit` gives a change that matters in each coordinate of each problem."""
        self._unit, self._fixed, expr, rows = unit, fixed, joint.expr, joint.rows
        sizes: dict[str, int] = {}
        for latent in joint.latents:
            key, first = latent.grouping.key, latent.grouping.levels_in(rows)[1]
            sizes[key] = sizes.get(key, 0) + len(first)
            if latent.family is not None:
                # The first row of each level carries what its prior adds to a standard normal one.
                share = np.zeros(len(rows))
                share[first] = 1 / rows.weights[first]
                rows = rows.with_columns({f"share_{key}": share})
                excess = latent.prior - standard_normal(latent.variable)
                expr += fn.times(symbol(f"share_{key}"), excess)
        largest = max(sizes, key=sizes.__getitem__, default="")
        self.latents = sorted(joint.latents, key=lambda v: v.grouping.key != largest)
        self.variables = tuple(v.variable for v in self.latents)
        self.expr, self.rows = expr, rows
        self.forms = _forms(expr, self.variables, fixed.symbols if fixed else ())
        self._curved = rows.coordinates_in(self.forms.trace if self.forms.quadratic else expr)
        """The coordinates on which the determinant depends."""
        self._batch = functools.lru_cache(maxsize=6)(
            lambda key: RowBatch(rows, self.latents, self.forms.parameters, np.array(key))
        )

    @np.errstate(all="ignore")
    def __call__(self, x: Floats, problems: Ints, order: int) -> Integrals:
        n, size = x.shape
        first, second = size * (order > 0), size * (order > 1)
        found = np.zeros(n), np.zeros((n, first)), np.zeros((n, second, second)), np.zeros(n)
        by_size = np.argsort(self.rows.counts[problems], kind="stable")
        counts, start = self.rows.counts[problems][by_size], 0
        while start < n:
            padded = counts[start:] * np.arange(1, n - start + 1)
            stop = start + max(int(np.searchsorted(padded, _ROWS_AT_ONCE, "right")), 1)
            own, start = by_size[start:stop], stop
            parts = self._integrals(x[own], problems[own], order)
            for whole, part in zip(found, vars(parts).values(), strict=True):
                whole[own] = part
        return Integrals(*found)

    @np.errstate(all="ignore")
    def without_differences(self, x: Floats, problems: Ints) -> tuple[Integrals, Floats]:
        """Without the determinant's part of the Hessian, and with its part of the gradient."""
        mode, size = self.mode(x, problems), x.shape[1]
        curvature, sensitivity = self._curvature(mode, size)
        correction = self._determinant_gradient(mode, size, curvature, sensitivity)
        gradient = mode.batch.gradient(self.expr, mode.values, size) + correction
        value = self._value(mode, curvature)
        return Integrals(value, gradient, curvature, _rounding(mode)), correction

    def _value(self, mode: Mode, curvature: Floats | None) -> Floats:
        value = mode.height - mode.factor.log_determinant / 2
        if self._fixed and curvature is not None:
            value += self._fixed.log_scale - self._fixed_inverse(curvature)[1] / 2
        return np.asarray(value)

    def _integrals(self, x: Floats, problems: Ints, order: int) -> Integrals:
        mode, (n, size) = self.mode(x, problems), x.shape
        gradient, hessian = np.zeros((n, 0)), np.zeros((n, 0, 0))
        sensitivity = curvature = None
        if order > 1 or self._fixed:
            curvature, sensitivity = self._curvature(mode, size)
        if order:
            correction = self._determinant_gradient(mode, size, curvature, sensitivity)
            gradient = mode.batch.gradient(self.expr, mode.values, size) + correction
        if order > 1 and curvature is not None and sensitivity is not None:
            hessian = curvature + self._determinant_hessian(
                x, problems, mode, sensitivity, correction
            )
        return Integrals(self._value(mode, curvature), gradient, hessian, _rounding(mode))

    def _at(self, batch: RowBatch, values: dict[Expr, Any], u: Floats) -> tuple[Mode, Floats]:
        """The integrand at some values of the latent variables, and its gradient in them."""
        count, pattern = len(self.variables), batch.pattern
        pairs = [pair for pair in self.forms.bends if pair[1] < count]
        values = values | batch.by_row(u, self.variables)
        outputs = [self.expr, *self.forms.slopes, *(-self.forms.bends[pair] for pair in pairs)]
        value, *rest = batch.run(outputs, values)
        entries = {pair: each.ravel() for pair, each in zip(pairs, rest[count:], strict=True)}
        height = value.sum(axis=1) - pattern.total(u * u) / 2
        factor = Factor(pattern, entries, np.ones(len(height)))
        slope = pattern.gathered([each.ravel() for each in rest[:count]]) - u
        return Mode(batch, values, u, height, entries, factor), slope

    def height(self, batch: RowBatch, values: dict[Expr, Any], u: Floats) -> Floats:
        (value,) = batch.run([self.expr], values | batch.by_row(u, self.variables))
        return np.asarray(value.sum(axis=1) - batch.pattern.total(u * u) / 2)

    @np.errstate(all="ignore")
    def mode(self, x: Floats, problems: Ints) -> Mode:
        """Its height is NaN where none was found."""
        batch = self._batch(tuple(problems.tolist()))
        pattern, values = batch.pattern, batch.values_at(x)
        here, slope = self._at(batch, values, np.zeros(pattern.size))
        if self.forms.quadratic:
            u = here.factor.solve(slope[:, None])[:, 0]
            # One more step removes the rounding error of the inverse.
            slopes = batch.run(
                [fn.ZERO, *self.forms.slopes], values | batch.by_row(u, self.variables)
            )
            slope = pattern.gathered([each.ravel() for each in slopes[1:]]) - u
            u += here.factor.solve(slope[:, None])[:, 0]
            values |= batch.by_row(u, self.variables)
            return replace(here, values=values, u=u, height=self.height(batch, values, u))
        arrived, lost = np.zeros(len(x), bool), ~np.isfinite(here.height)
        for _ in range(_MOST_STEPS):
            if (arrived | lost).all():
                break
            factor, ridge = here.factor, np.ones(len(x))
            while (convex := np.isnan(factor.log_determinant) & ~lost).any():
                ridge[convex] *= 4
                lost |= ridge > 1e12
                factor = Factor(pattern, here.entries, ridge)
            step = np.where((arrived | lost)[pattern.owner], 0, factor.solve(slope[:, None])[:, 0])
            gain, share = pattern.total(step * slope), np.ones(len(x))
            rounding = 1e3 * EPSILON * (np.abs(here.height) + batch.shape[1])
            arrived |= gain < _AT_MODE
            for _ in range(_MOST_HALVINGS):
                u = here.u + share[pattern.owner] * step
                worse = ~(self.height(batch, values, u) > here.height - rounding) & ~lost
                if not worse.any():
                    break
                share[worse] /= 2
            lost |= worse
            here, slope = self._at(batch, values, np.where(lost[pattern.owner], here.u, u))
        return replace(here, height=np.where(arrived & ~lost, here.height, np.nan))

    def _curvature(self, mode: Mode, size: int) -> tuple[Floats, Floats]:
        """The Hessian of the height of the mode, and how the mode moves with each coordinate."""
        batch, parameters = mode.batch, self.forms.parameters
        pattern, half = batch.pattern, np.zeros((batch.shape[0], size, size))
        bends = derivatives(self.expr, parameters)[1]
        crossed = [each for p in parameters for each in differentiate(self.forms.slopes, p)]
        outputs = iter(batch.run([fn.ZERO, *bends.values(), *crossed], mode.values)[1:])
        designs = list(map(batch.parts, parameters))
        for ((i, j), expr), values in zip(bends.items(), outputs, strict=False):
            if expr is not fn.ZERO:
                # A design with itself is halved there, and a bare coordinate is not.
                share = 0.5 if i == j and not parameters[i].name.role.has_design else 1
                add_bilinear(half, designs[i], designs[j], share * values)
        mixed = np.zeros((size, pattern.size))
        for parameter, index in itertools.product(parameters, pattern.index):
            values = next(outputs)
            for place, column in batch.columns(parameter):
                terms = (values * column).ravel()
                if isinstance(place, int):
                    mixed[place] += np.bincount(index, terms, pattern.size)
                else:
                    np.add.at(mixed, (np.broadcast_to(place, batch.shape).ravel(), index), terms)
        sensitivity, found = mode.factor.solve(mixed.T), half + half.swapaxes(1, 2)
        if len(found) == 1:
            return found + mixed @ sensitivity, sensitivity
        for i, j in itertools.combinations_with_replacement(range(size), 2):
            found[:, i, j] += pattern.total(mixed[i] * sensitivity[:, j])
            found[:, j, i] = found[:, i, j]
        return found, sensitivity

    def _fixed_inverse(self, curvature: Floats) -> tuple[Floats, Floats]:
        assert self._fixed is not None
        own = self._fixed.coordinates
        return inverted(-curvature[:, own[:, None], own].transpose(1, 2, 0))

    def _determinant_gradient(
        self, mode: Mode, size: int, curvature: Floats | None, sensitivity: Floats | None
    ) -> Floats:
        """The gradient of minus half the log-determinant."""
        batch, forms = mode.batch, self.forms
        inverse = {p: e.reshape(batch.shape) for p, e in mode.factor.inverse_entries().items()}
        if self._fixed and curvature is not None and sensitivity is not None:
            own, covariance = self._fixed.coordinates, self._fixed_inverse(curvature)[0]
            moves = [
                sensitivity[:, own][i].reshape(*batch.shape, len(own)) for i in batch.pattern.index
            ]
            for parameter in self._fixed.symbols:
                design = np.zeros((*batch.shape, size))
                for place, column in batch.columns(parameter):
                    design[*np.indices(batch.shape, sparse=True), place] += column
                moves.append(design[:, :, own])
            spread = [move @ covariance.transpose(2, 0, 1) for move in moves]
            for a, b in forms.bends:
                inverse[a, b] = inverse.get((a, b), 0) + np.einsum(
                    "nrp,nrp->nr", spread[a], moves[b]
                )
        values, expr = mode.values | {_entry(p): each for p, each in inverse.items()}, forms.trace
        if not forms.quadratic:
            # The determinant also changes as the mode moves. One solve serves every coordinate.
            by = [differentiate([expr], v)[0] for v in self.variables]
            slope = batch.pattern.gathered(
                [e.ravel() for e in batch.run([fn.ZERO, *by], values)[1:]]
            )
            names = [symbol(f"adjoint{k}") for k in range(len(by))]
            values |= batch.by_row(mode.factor.solve(slope[:, None])[:, 0], names)
            expr += sum((a * b for a, b in zip(names, forms.slopes, strict=True)), fn.ZERO)
        return batch.gradient(expr, values, size) / 2

    def _determinant_hessian(
        self, x: Floats, problems: Ints, mode: Mode, sensitivity: Floats, correction: Floats
    ) -> Floats:
        """Of minus half the log-determinant, by differences from its gradient, `correction`."""
        (n, size), found = x.shape, np.zeros((*x.shape, x.shape[1]))
        count = max(_ROWS_AT_ONCE // (n * mode.batch.shape[1]), 1)
        for start in range(0, len(self._curved), count):
            own = self._curved[start : start + count]
            batch = self._batch(tuple(problems.tolist()) * len(own))
            moved = x + (_DIFFERENCE * self._unit()[problems]) * np.eye(size)[own, None]
            steps = (moved - x).sum(axis=2)
            # To first order the mode's move is known, and a difference needs no more.
            u, old = np.zeros(batch.pattern.size), mode.batch.pattern
            for index, source in zip(batch.pattern.index, old.index, strict=True):
                if not self.forms.quadratic:
                    shifts = sensitivity[source][:, own].T * steps[:, old.owner[source]]
                    u[index] = (mode.u[source] + shifts).ravel()
            there = self._at(batch, batch.values_at(moved.reshape(-1, size)), u)[0]
            rest = self._curvature(there, size) if self._fixed else (None, None)
            after = self._determinant_gradient(there, size, *rest).reshape(len(own), n, size)
            found[:, own] = ((after - correction) / steps[:, :, None]).swapaxes(0, 1)
        return np.asarray((found + found.swapaxes(1, 2)) / 2)
