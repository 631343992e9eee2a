"""Starting values: the families' guesses, least squares, and a screened random search."""

import weakref
from functools import cached_property

import numpy as np

from likelier.algebra import differentiate, fn, symbol, symbols_of
from likelier.arrays import Floats, Ints, Mask
from likelier.estimate.draws import MODERATE, coordinates_of, draw, units
from likelier.estimate.magnitudes import Magnitudes, magnitudes
from likelier.estimate.maximiser import slices
from likelier.estimate.problem import Problem
from likelier.estimate.targets import residuals, targets
from likelier.kernel import Kernel
from likelier.model.bound import Model
from likelier.solve.linear import diagonal, invert
from likelier.solve.newton import ascend

_SCOUTS = 200


class Starts:
    def __init__(self, model: Model, problem: Problem) -> None:
        self.model = model
        # The problem owns this. A cycle would keep its rows alive until the collector runs.
        self.problem: Problem = weakref.proxy(problem)
        self.targets = targets(model)
        self._squares = Kernel(residuals(model, self.targets), squares=True)

    @cached_property
    def magnitudes(self) -> Magnitudes:
        return magnitudes(self.targets, self.model.rows)

    @cached_property
    def unit(self) -> Floats:
        return units(self.model, self.magnitudes)

    @cached_property
    def nonlinear(self) -> list[str]:
        """The symbols left once as many as possible are taken to enter the targets linearly."""
        cores = [target.core for target in self.targets]
        linear: list[str] = []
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
            found[coordinates_of(name, self.model.rows)] = False
        return found

    @cached_property
    def _first(self) -> tuple[Floats, Floats]:
        """A moderate point for each group, and a few good ones."""
        groups = np.arange(self.model.rows.n_groups)
        if not self.nonlinear:
            solved = self._solved(self._squares, self._zero(groups), groups)
            return solved, solved[:, None]
        # On few rows, hundreds of draws cost less than the Newton steps that they save.
        count = int(np.clip(6000 // len(self.model.rows), 2 * MODERATE, 400))
        points = self._screened(groups, count, np.random.default_rng(0))
        values = self._values(points, groups)
        best = points[groups[:, None], np.argsort(-values, axis=1, kind="stable")[:, :3]]
        feasible = values[:, :MODERATE].max(axis=1, keepdims=True) > -np.inf
        return np.where(
            feasible, points[groups, values[:, :MODERATE].argmax(axis=1)], best[:, 0]
        ), best

    @property
    def centre(self) -> Floats:
        return self._first[0]

    def quick(self, groups: Ints, varied: bool) -> Floats:
        """A few starts. `varied` adds those from the families' other guesses."""
        found = self._first[1][groups]
        if self.problem.has_walls and self.linear.any():
            cautious = self._variant(found[:, 0], groups, 0, pooled=True)
            found = self._best(np.concatenate([found, cautious], axis=1), groups, found.shape[1])
        if self.nonlinear and self._separable:
            found = self._refined(found, groups)
        others = [self._variant(found[:, 0], groups, k) for k in range(1, 4) if varied]
        return np.concatenate([found, *others], axis=1)

    def thorough(self, groups: Ints, varied: bool) -> Floats:
        step = max(200_000 // (self._n_draws * len(self.linear) ** 2), 1)
        chunks = [groups[k : k + step] for k in range(0, len(groups), step)]
        found = np.concatenate([self._evolved(chunk) for chunk in chunks])
        base = [found[:, k % 4] for k in range(24)]
        others = [self._variant(base[k], groups, k) for k in range(24 if varied else 1)]
        return np.concatenate([found, *others, self._variant(base[0], groups, 0, True)], axis=1)

    def scouts(self, groups: Ints, peaks: Floats) -> tuple[Floats, Mask]:
        """Draws of the nonlinear symbols or, if there are none, of one symbol at a time."""
        points = draw(self.model, self.magnitudes, groups, _SCOUTS, np.random.default_rng(2))
        held = np.tile(~self.linear, (_SCOUTS, 1))
        if self.nonlinear:
            return self._completed(points, groups), held
        for k, name in enumerate(names := list(self.magnitudes.sizes)):
            held[k :: len(names), coordinates_of(name, self.model.rows)] = True
        return np.where(held, points, peaks[:, None]), held

    @property
    def _separable(self) -> bool:
        """Whether least squares can pin down some of the parameters that follow the response."""
        rows = self.model.rows
        return bool(self.linear.any()) and any(
            t.rowwise and self.linear[rows.coordinates_in(t.core)].any() for t in self.targets
        )

    @property
    def _n_draws(self) -> int:
        if self.magnitudes.cycles:
            return int(np.clip(30 * self.model.rows.counts.max(), 1500, 12000))
        return 600 if self.nonlinear else 64

    def _zero(self, groups: Ints) -> Floats:
        return np.clip(np.zeros((len(groups), len(self.linear))), *self.model.coordinates.box)

    def _variant(self, x: Floats, groups: Ints, variant: int, pooled: bool = False) -> Floats:
        if not self.linear.any():
            return x[:, None].copy()
        model = self.model.on(self.model.rows.of_groups(groups))
        # Fitting to a few rows at a time finds the peaks that outliers make.
        place = np.arange(len(model.rows)) - model.rows.offsets[model.rows.group]
        luck = np.random.default_rng(variant).exponential(size=model.rows.counts.max())[place]
        blocks = residuals(model, targets(model, variant, pooled), luck ** (6 * (variant % 2)))
        return self._solved(Kernel(blocks, squares=True), x, np.arange(len(groups)))[:, None]

    def _solved(self, squares: Kernel, x: Floats, groups: Ints) -> Floats:
        """The points with their linear coordinates at any least-squares values that exist."""
        found = x.copy()
        for part in slices(*x.shape) if self.linear.any() else ():
            base = np.where(self.linear, self._zero(groups[part]), x[part])
            _, gradient, hessian = squares(base, groups[part])
            usable = np.isfinite(gradient).all(axis=1) & np.isfinite(hessian).all(axis=(1, 2))
            # A slight ridge keeps redundant columns from taking huge opposite values.
            diagonal(hessian)[:] *= 1 + 1e-12
            held = np.broadcast_to(~self.linear, (int(usable.sum()), len(self.linear)))
            with np.errstate(all="ignore"):
                solved = base[usable] + invert(-hessian[usable], held).solve(gradient[usable])
            found[part][usable] = np.clip(solved, *self.model.coordinates.box)
        return found

    def _screened(self, groups: Ints, count: int, rng: np.random.Generator) -> Floats:
        points = draw(self.model, self.magnitudes, groups, count, rng)
        return self._completed(points, groups)

    def _completed(self, points: Floats, groups: Ints) -> Floats:
        if not self.linear.any():
            return points
        _, count, size = points.shape
        solved = self._solved(self._squares, points.reshape(-1, size), np.repeat(groups, count))
        return solved.reshape(points.shape)

    def _values(self, points: Floats, groups: Ints) -> Floats:
        n, m, size = points.shape
        return self.problem.values(points.reshape(-1, size), np.repeat(groups, m)).reshape(n, m)

    def _best(self, points: Floats, groups: Ints, count: int) -> Floats:
        """The highest few points of each group, with no peak taking more than four places."""
        values = self._values(points, groups)
        order = np.argsort(-values, axis=1, kind="stable")
        if count > 4:
            ranked = np.take_along_axis(values, order, axis=1)
            crowded = np.zeros(values.shape, bool)
            crowded[:, 4:] = ranked[:, 4:] > ranked[:, :-4] - 1e-6
            order = np.take_along_axis(order, np.argsort(crowded, axis=1, kind="stable"), axis=1)
        return np.take_along_axis(points, order[:, :count, None], axis=1)

    def _evolved(self, groups: Ints) -> Floats:
        """Screen many draws, then keep redrawing parts of the best and refining the results."""
        rng = np.random.default_rng(1)
        if not self.nonlinear:
            return self._best(draw(self.model, self.magnitudes, groups, 64, rng), groups, 4)
        screened = self._screened(groups, self._n_draws, rng)
        unrefined = self._best(screened, groups, 300 if len(self.problem.thresholds) else 8)
        best = self._best(self._refined(self._best(screened, groups, 32), groups), groups, 16)
        for _ in range(min(len(self.nonlinear) - 1, 3)):
            count = self._n_draws // 2
            fresh = draw(self.model, self.magnitudes, groups, count, rng)
            children = best[:, rng.integers(8, size=count)]
            for name in self.nonlinear:
                redrawn = np.flatnonzero(rng.random(count) < 1 / len(self.nonlinear) + 0.1)
                where = (slice(None), redrawn[:, None], coordinates_of(name, self.model.rows))
                children[where] = fresh[where]
            # A child that is a copy of its parent would only crowd out the others.
            unchanged = (children[:, :, None] == best[:, None, :8]).all(axis=3).any(axis=2)
            children[unchanged] = fresh[unchanged]
            children = self._best(self._completed(children, groups), groups, 32)
            best = self._best(
                np.concatenate([best, self._refined(children, groups)], 1), groups, 16
            )
        return np.concatenate([best, unrefined], axis=1)

    def _refined(self, points: Floats, groups: Ints) -> Floats:
        """Gauss-Newton steps in the nonlinear coordinates, with the linear ones solved for."""
        _, count, size = points.shape
        owner, x = np.repeat(groups, count), points.reshape(-1, size)
        space = self.problem.space(owner)
        linear = np.broadcast_to(self.linear, x.shape)

        def projected(at: Floats, which: Ints) -> tuple[Floats, Floats, Floats]:
            value, gradient, hessian = self._squares(
                self._solved(self._squares, at, owner[which]), owner[which]
            )
            hessian = np.where(
                np.isfinite(hessian).all(axis=(1, 2), keepdims=True), hessian, np.nan
            )
            explained = hessian @ invert(-np.nan_to_num(hessian), ~linear[which]).root
            reduced = hessian + explained @ explained.swapaxes(1, 2)
            diagonal(reduced)[:] += 1e-12 * diagonal(hessian)
            total = 1e-300 - value
            return -np.log(total), gradient / total[:, None], reduced / total[:, None, None]

        x = ascend(projected, x, space.holding(linear, x), limit=60, tolerance=1e-10).x
        return self._solved(self._squares, x, owner).reshape(points.shape)
