"""A bound model as a problem for the maximiser."""

from functools import cached_property

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.estimate.problem import Problem
from likelier.estimate.search import search
from likelier.estimate.starts import Starts
from likelier.estimate.targets import group_mean
from likelier.kernel import Kernel
from likelier.model.bound import Model
from likelier.model.collapse import collapsed
from likelier.model.coordinates import PLAIN
from likelier.model.rows import Block
from likelier.model.shape import canonical, has_mixture, has_single_peak, is_robust, sketch_rows
from likelier.model.smoothing import log_slack
from likelier.solve.newton import EPSILON, Space


class ModelProblem(Problem):
    def __init__(self, model: Model) -> None:
        self.model, self.coordinates = model, model.coordinates
        self.single_peak = has_single_peak(model)
        self.has_kinks, self.has_walls = bool(model.corners), model.has_walls
        self.thresholds = model.thresholds
        self.bounded = all(response.family.discrete for response in model.responses)
        self._kernel = Kernel(model.blocks)

    @cached_property
    def _sketch(self) -> "ModelProblem | None":
        """The same problem on a sample of each large group, which is enough to find starts."""
        rows = sketch_rows(self.model)
        return None if rows is None else ModelProblem(self.model.on(rows))

    @cached_property
    def _starts(self) -> Starts:
        return self._sketch._starts if self._sketch else Starts(self.model, self)

    @cached_property
    def rugged(self) -> bool:  # type: ignore[override]
        if self.single_peak:
            return False
        roles, nonlinear = self._starts.magnitudes, self._starts.nonlinear
        size = int(np.count_nonzero(~self._starts.linear & self.coordinates.free))
        peaked = bool(roles.cycles) or any(name in roles.places for name in nonlinear)
        return peaked or size > 2 or has_mixture(self.model) or len(self.thresholds) > 0

    @cached_property
    def branching(self) -> bool:  # type: ignore[override]
        return not self.single_peak and (
            bool(self._starts.nonlinear) or len(self.model.layout.predictors) > 1
        )

    def scouts(self, groups: Ints, peaks: Floats) -> tuple[Floats, Mask]:
        return self._starts.scouts(groups, peaks)

    def collapsed(self, x: Floats, groups: Ints) -> Mask:
        model = self._sketch.model if self._sketch else self.model
        return collapsed(model, x, groups, self.model.nobs[groups])

    @cached_property
    def _smooth(self) -> tuple[Kernel, Floats]:
        """The smooth stand-in, and the typical size in each group of what is 0 at each kink."""
        groups = np.arange(self.model.rows.n_groups)
        widths = np.ones((len(groups), 1 + len(self.model.corners)))
        for k, corner in enumerate(self.model.corners, 1):
            size = np.abs(corner.rows.values([corner.expr], self.centre(groups))[0])
            mean = group_mean(corner.rows, size)
            widths[:, k] = np.where(mean > 0, mean, 1)
        return Kernel(self.model.smooth_blocks), widths

    def evaluate(
        self, x: Floats, groups: Ints, order: int = 2, blur: float = 0.0
    ) -> tuple[Floats, Floats, Floats]:
        if not blur:
            return self._kernel(x, groups, order)
        kernel, widths = self._smooth
        extras = widths[groups]
        extras[:, 0] = blur
        return kernel(x, groups, order, extras)

    def space(self, groups: Ints) -> Space:
        return self._spaces[groups]

    @cached_property
    def _spaces(self) -> Space:
        centre = self._starts.centre
        low, high = (np.full(centre.shape, end) for end in self.coordinates.box)
        origin = np.where(self.coordinates.scales.kind == PLAIN, centre, np.nan)
        return Space(low, high, self._starts.unit, origin, np.maximum(self.model.nobs, 10))

    def centre(self, groups: Ints) -> Floats:
        return self._starts.centre[groups]

    def starts(self, groups: Ints, thorough: bool) -> Floats:
        if not len(self.coordinates):
            return np.zeros((len(groups), 1, 0))
        if self._sketch and (self.rugged or not thorough):
            return self._from_sketch(self._sketch, groups)
        make = self._starts.thorough if thorough else self._starts.quick
        return make(groups, is_robust(self.model))

    def _from_sketch(self, sketch: "ModelProblem", groups: Ints) -> Floats:
        found = search(sketch, groups)
        starts = np.full((len(groups), 6, len(self.coordinates)), np.nan)
        starts[:, 0] = found.best.anchor
        for k, landscape in found.landscapes.items():
            rivals = landscape.rivals.anchor[:4]
            starts[k, 2 : 2 + len(rivals)] = rivals
        # A sample can be separated, or allow a point that the other rows forbid.
        centre = self.centre(groups)
        far = (np.abs(found.best.x - centre) > 8 * self._starts.unit[groups]).any(axis=1)
        starts[far | self.has_walls, 1] = centre[far | self.has_walls]
        return starts

    def fingerprint(self, x: Floats, group: int) -> Floats:
        model = self._sketch.model if self._sketch else self.model
        return model.on(model.rows.of_groups(np.array([group]))).pointwise(x[None])

    @cached_property
    def _ceiling(self) -> Floats:
        """The log-likelihood if each response were known to within a few ulps."""
        rows, total = self.model.rows, np.zeros(self.model.rows.n_groups)
        for response in self.model.responses:
            if not response.family.discrete:
                with np.errstate(divide="ignore"):
                    ulps = np.log(8 * EPSILON * np.abs(response.stand_in(rows)))
                mean = group_mean(rows, ulps, rows.weight)
                # Responses that are all 0 are exact to any number of digits.
                total -= self.model.nobs * np.where(mean == 0, -np.inf, mean)
        return total

    @cached_property
    def _lowest_ceiling(self) -> Floats:
        """A bound on `_ceiling` that takes no logarithm of each row."""
        responses = self.model.responses
        if any(r.family.discrete or r.family.atom_at_zero or r.censored for r in responses):
            return np.full(self.model.rows.n_groups, np.inf)
        columns = [self.model.rows.columns[response.low.name] for response in responses]
        largest = [max(column.max(), -column.min(), 1e-290) for column in columns]
        return np.asarray(-self.model.nobs * np.log(8 * EPSILON * np.array(largest)).sum())

    def too_high(self, value: Floats, groups: Ints) -> Mask:
        suspect = value > self._lowest_ceiling[groups]
        return suspect & (value > self._ceiling[groups]) if suspect.any() else suspect

    def log_slacks(self, x: Floats, groups: Ints) -> Floats:
        model = self.model
        ranges = [Block(wall, model.rows) for r in model.responses for wall in r.range_walls]
        kernels = [
            Kernel([Block(log_slack(b.expr), b.rows) for b in blocks])
            for blocks in (model.support_walls, ranges)
        ]
        return np.array([kernel(x, groups, 0)[0] for kernel in kernels])

    def snapped(self, x: Floats, groups: Ints) -> Floats:
        rows = self.model.rows.of_groups(groups)
        tolerance = 1e-8 * self._starts.unit[groups] + 1e3 * EPSILON * np.abs(x)
        plain = self.coordinates.scales.kind == PLAIN
        x = np.where(plain & (np.abs(x) < tolerance), 0.0, x)
        for index in np.flatnonzero(plain):
            for column in rows.columns.values():
                close = np.abs(column - x[rows.group, index]) < tolerance[rows.group, index]
                order = np.argsort(-np.abs(column - x[rows.group, index])[close])
                x[rows.group[close][order], index] = column[close][order]
        return x

    def canonical(self, x: Floats, groups: Ints) -> Floats:
        return canonical(self.model, x, groups)
