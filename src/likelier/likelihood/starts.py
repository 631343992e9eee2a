"""Starting values: the families' guesses, least squares, and a screened random search.

The parameters that enter a formula nonlinearly are drawn at plausible sizes, and the linear ones
are then solved for by least squares (variable projection). The best draw in each stretch of each
nonlinear parameter becomes a start, so that the starts do not crowd on one peak.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from likelier.algebra import Symbol, differentiate, fn, symbol, symbols_of
from likelier.arrays import Floats, Ints, Mask
from likelier.kernel import Kernel
from likelier.likelihood.draws import MODERATE, draw, units
from likelier.likelihood.magnitudes import Magnitudes, magnitudes
from likelier.likelihood.targets import residuals, targets
from likelier.model.bound import Model
from likelier.model.rows import Block
from likelier.optimize.matrices import conjugate, diagonal
from likelier.optimize.objective import slices

_QUICK_ROWS, _FEWEST_DRAWS, _MOST_DRAWS, _QUICK_STARTS = 6000, 2 * MODERATE, 400, 3
"""On few rows, hundreds of draws cost less than the Newton steps that they save."""
_DRAWS, _DRAWS_FOR_EACH_ROW_OF_A_CYCLE, _CYCLE_DRAWS = 500, 30, (1500, 12_000)
_STRETCHES, _MOST_GAPS, _BEST_OVERALL = 16, 200, 8
_REDRAWS = 24
"""Of single predictors, in a model with no nonlinear parameter."""
_COSTLY_VARIANTS = 10
"""The most of the families' guesses to try, if any family is slow."""
_NUDGE = 0.05
"""In units."""
_LARGEST = np.finfo(float).max
_RIDGE = 1e-12
"""Keeps redundant columns from taking huge opposite values."""


def generic(centre: Floats, unit: Floats) -> Floats:
    """Moderate points with no special value, such as two components that are alike."""
    return np.asarray(centre + _NUDGE * unit * np.sin(1.0 + np.arange(centre.shape[1])))


class Starts:
    """Arrays of points are group by point by coordinate."""

    def __init__(self, model: Model, loglik: Callable[[Floats, Ints], Floats]) -> None:
        self.model, self._loglik, self.targets = model, loglik, targets(model)

    @cached_property
    def magnitudes(self) -> Magnitudes:
        return magnitudes(self.targets, self.model.rows)

    @cached_property
    def coordinates(self) -> dict[Symbol, Ints]:
        """Those of each estimated symbol."""
        return {
            name: self.model.rows.coordinates_in(symbol(name)) for name in self.magnitudes.sizes
        }

    @cached_property
    def unit(self) -> Floats:
        return units(self.model, self.magnitudes)

    def unit_of(self, name: Symbol) -> Floats:
        sizes = self.magnitudes.sizes[name][1]
        return np.ones(len(sizes)) if name in self.magnitudes.logged else np.asarray(sizes)

    @cached_property
    def nonlinear(self) -> list[Symbol]:
        """The symbols left once as many as possible are taken to enter the targets linearly."""
        cores = [target.core for target in self.targets]
        linear: list[Symbol] = []
        names = list(self.magnitudes.sizes)
        for name in sorted(names, key=lambda name: name in self.magnitudes.places):
            slopes = differentiate(cores, symbol(name))
            curved = symbols_of(slopes)
            if not curved & {name, *linear} and any(slope is not fn.ZERO for slope in slopes):
                linear.append(name)
        return [name for name in names if name not in linear]

    @cached_property
    def linear(self) -> Mask:
        found = self.model.coordinates.free.copy()
        for name in self.nonlinear:
            found[self.coordinates[name]] = False
        return found

    @cached_property
    def _first(self) -> tuple[Floats, Floats]:
        """A moderate point for each group, and a few good ones."""
        groups = np.arange(self.model.rows.n_groups)
        if not self.nonlinear:
            solved = self.least_squares(self._squares, self._zero(len(groups)), groups)
            return solved, solved[:, None]
        count = min(max(_QUICK_ROWS // len(self.model.rows), _FEWEST_DRAWS), _MOST_DRAWS)
        points = self._completed(self._drawn(groups, count, np.random.default_rng(0)), groups)
        values = self._values(points, groups)
        best = _highest(points, values, _QUICK_STARTS)
        moderate = groups, values[:, :MODERATE].argmax(axis=1)
        return np.where(values[moderate][:, None] > -np.inf, points[moderate], best[:, 0]), best

    @property
    def centre(self) -> Floats:
        return self._first[0]

    def generic_points(self, groups: Ints) -> Floats:
        return np.clip(generic(self.centre[groups], self.unit[groups]), *self.model.coordinates.box)

    def generic_values(self, group: int) -> dict[Symbol, Floats]:
        """A moderate value of each symbol in one group, with no two alike."""
        found, roles = {}, self.magnitudes
        for k, name in enumerate(roles.sizes):
            share, unit = 0.8 + 0.3 * np.sin(1.0 + k), self.unit_of(name)[group]
            origin = roles.origins[name][group] if name in roles.places else 0
            found[name] = origin + unit * (share - 1 if origin else share)
        return found

    def quick(self, groups: Ints) -> Floats:
        found = self._first[1][groups]
        if self.model.has_inequalities and self.linear.any():
            points = np.concatenate([found, self._variant(found[:, 0], groups, 0, True)], axis=1)
            found = _highest(points, self._values(points, groups), found.shape[1])
        others = [
            self._variant(found[:, 0], groups, k) for k in range(1, 4) if self.model.is_robust
        ]
        return np.concatenate([found, *others], axis=1)

    def thorough(self, groups: Ints) -> Floats:
        rng, count = np.random.default_rng(1), _REDRAWS
        if self.magnitudes.cycles:
            count = np.clip(
                _DRAWS_FOR_EACH_ROW_OF_A_CYCLE * self.model.rows.counts.max(), *_CYCLE_DRAWS
            )
        elif self.nonlinear:
            count = _DRAWS
        points = self._drawn(groups, count, rng)
        if self.nonlinear:
            points = self._completed(points, groups)
            points = self._stratified(points, self._values(points, groups))
            base = points[:, :4]
        else:
            base, kept = self._first[1][groups], np.ones(points.shape[1:], bool)
            for k, own in enumerate(self.coordinates.values()):
                kept[k :: len(self.coordinates), own] = False
            points = np.where(kept, base, points)
        costly = any(family.cost > 1 for family in self.model.families)
        count = max(family.variants for family in self.model.families)
        variants = range((_COSTLY_VARIANTS if costly else count) * self.model.is_robust)
        others = [self._variant(base[:, k % base.shape[1]], groups, k) for k in variants]
        others.append(self._variant(base[:, 0], groups, 0, True))
        return np.concatenate([points, *others], axis=1)

    def recombined(self, parents: Floats, groups: Ints, generation: int) -> Floats:
        """Good points with some of their nonlinear parameters drawn again."""
        rng = np.random.default_rng([2, generation])
        count = _CYCLE_DRAWS[0] if self.magnitudes.cycles else _DRAWS
        fresh = self._drawn(groups, count, rng)
        children = parents[:, rng.integers(parents.shape[1], size=count)]
        redrawn = rng.random((len(self.nonlinear), count)) < 1 / len(self.nonlinear)
        redrawn[rng.integers(len(self.nonlinear), size=count), np.arange(count)] = True
        for name, which in zip(self.nonlinear, redrawn, strict=True):
            where = (slice(None), np.flatnonzero(which)[:, None], self.coordinates[name])
            children[where] = fresh[where]
        children = self._completed(children, groups)
        return self._stratified(children, self._values(children, groups))

    @np.errstate(all="ignore")
    def least_squares(self, squares: Kernel, x: Floats, groups: Ints) -> Floats:
        """The points with their linear coordinates at any least-squares values that exist."""
        found = x.copy()
        for part in slices(*x.shape) if self.linear.any() else ():
            base = np.where(self.linear, self._zero(1), x[part])
            _, gradient, hessian = squares(base, groups[part])
            diagonal(hessian)[:] *= 1 + _RIDGE
            scale = np.where(
                self.linear & (diagonal(hessian) < 0), np.abs(diagonal(hessian)) ** -0.5, 0
            )
            inner = -hessian * scale[:, :, None] * scale[:, None]
            solved = base + scale * conjugate(inner, ~(scale > 0)).solve(gradient * scale)
            usable = np.isfinite(solved).all(axis=1, keepdims=True)
            found[part] = np.where(usable, np.clip(solved, *self.model.coordinates.box), x[part])
        return found

    def sum_of_squares(self, blocks: list[Block]) -> Kernel:
        return Kernel(blocks, True, frozenset(self.magnitudes.sizes) - frozenset(self.nonlinear))

    @cached_property
    def _squares(self) -> Kernel:
        return self.sum_of_squares(residuals(self.model, self.targets))

    def _zero(self, count: int) -> Floats:
        return np.clip(np.zeros((count, len(self.linear))), *self.model.coordinates.box)

    def _drawn(self, groups: Ints, count: int, rng: np.random.Generator) -> Floats:
        return draw(self.model, self.magnitudes, groups, count, rng)

    def _variant(self, x: Floats, groups: Ints, variant: int, pooled: bool = False) -> Floats:
        if not self.linear.any():
            return x[:, None].copy()
        model = self.model.on(self.model.rows.of_groups(groups))
        rows, emphasis = model.rows, np.ones(len(model.rows))
        if variant % 2:
            # Fitting to a few rows at a time finds the peaks that outliers make. They are chosen
            # by the rank of their response, so that the order of the rows does not matter.
            order = np.lexsort((model.responses[0].stand_in(rows), rows.group))
            luck = np.random.default_rng(variant).exponential(size=rows.counts.max())
            emphasis[order] = luck[np.arange(len(rows)) - rows.offsets[rows.group]] ** 6
        squares = self.sum_of_squares(residuals(model, targets(model, variant, pooled), emphasis))
        return self.least_squares(squares, x, np.arange(len(groups)))[:, None]

    def _completed(self, points: Floats, groups: Ints) -> Floats:
        _, count, size = points.shape
        if not self.linear.any():
            return points
        solved = self.least_squares(
            self._squares, points.reshape(-1, size), np.repeat(groups, count)
        )
        return solved.reshape(points.shape)

    def _values(self, points: Floats, groups: Ints) -> Floats:
        n, count, size = points.shape
        return self._loglik(points.reshape(-1, size), np.repeat(groups, count)).reshape(n, count)

    def _stratified(self, points: Floats, values: Floats) -> Floats:
        """The highest few, and the highest in each stretch of each symbol. A repeat is NaN."""
        n, count, _ = points.shape
        chosen = [np.argsort(-values, axis=1, kind="stable")[:, :_BEST_OVERALL]]
        for name in self.nonlinear:
            stretches = _STRETCHES if len(self.nonlinear) < 4 else _STRETCHES // 2
            if name in self.model.threshold_symbols:
                stretches = min(2 * self.model.thresholds_of(name).shape[1], _MOST_GAPS)
            order = np.argsort(points[:, :, self.coordinates[name][0]], axis=1, kind="stable")
            places = np.linspace(0, count - 1, stretches * -(-count // stretches)).astype(np.intp)
            order = order[:, places].reshape(n, stretches, -1)
            best = values[np.arange(n)[:, None, None], order].argmax(axis=2)
            chosen.append(np.take_along_axis(order, best[:, :, None], 2)[:, :, 0])
        index = np.concatenate(chosen, axis=1)
        repeated = np.tril(index[:, :, None] == index[:, None], -1).any(axis=2)
        return np.where(
            repeated[:, :, None], np.nan, np.take_along_axis(points, index[:, :, None], 1)
        )


def _highest(points: Floats, values: Floats, count: int) -> Floats:
    """Of equals, the first. A few passes are quicker than a sort."""
    left, groups, order = np.fmax(values, -_LARGEST), np.arange(len(values)), []
    for _ in range(min(count, values.shape[1])):
        order.append(left.argmax(axis=1))
        left[groups, order[-1]] = -np.inf
    return np.asarray(points[groups[:, None], np.transpose(order)])
