"""What is known of a likelihood with latent variables, and of its maxima on a boundary."""

from collections.abc import Callable

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.likelihood.latent_starts import LatentStarts
from likelier.likelihood.protocol import (
    SpecialCase,
    Structure,
)
from likelier.likelihood.recession import Cone
from likelier.likelihood.structure import Inequalities
from likelier.model.bound import Model
from likelier.model.coordinates import EDGE_OF_LOG, PLAIN
from likelier.model.stated_errors import uneven_groups
from likelier.optimize.matrices import diagonal
from likelier.optimize.maximum import Maximum
from likelier.optimize.objective import Objective
from likelier.optimize.tolerances import LOOSE_TIE, NOISE_MARGIN, REMOTE, TIE

_ON_ITS_WAY, _WAY_BACK = 3.0, np.arange(-1.5, 7, 1.5)
"""In e-folds from a moderate point."""


class LatentStructure(Structure):
    def __init__(
        self,
        model: Model,
        guesses: LatentStarts,
        objective: Objective,
        closed_form: bool,
        score_products: Callable[[Floats, Ints], Floats],
    ) -> None:
        self._coordinates, self._guesses, self._objective = model.coordinates, guesses, objective
        self._ranges = Inequalities(model.direct_slacks) if model.direct_slacks else None
        self._closed_form, self._score_products = closed_form, score_products
        self._ordinary = guesses.ordinary.structure
        self._only_bars = model.layout.specification.only_bars
        self.bounded = all(response.family.discrete for response in model.responses)
        self.multimodal = bool(self._guesses.discrete) or self._ordinary.multimodal
        # Classes can change places, and a normal variable its sign, with no symmetry to say so.
        self.periodic = self._ordinary.periodic or not self._only_bars

    def cones(self, x: Floats, problems: Ints) -> list[Cone | None]:
        """A direction that loses nothing in any row loses nothing whatever is added to the rows.

        To those are added the spreads that have gone to 0, and the correlations to 1 or -1.
        """
        none = super().cones(x, problems)
        found = self._ordinary.cones(x, problems) if self._only_bars else none
        unit, limits = self._objective.space.unit[problems], self._at_limits(x, problems)
        for k in np.flatnonzero(limits.any(axis=1)).tolist():
            coordinates, size = self._coordinates, x.shape[1]
            # A lost spread could come back with any correlation, which only a search can try.
            if (
                coordinates.lost_correlations(limits[k] < 0).any()
                or limits[k, list(coordinates.indirect)].any()
            ):
                found[k] = None
            else:
                cone = found[k] or Cone(np.zeros((size, 0)), unit[k], np.zeros((0, 0)), True)
                found[k] = cone.with_rays(limits[k])
        return found

    def keeps_rays(self, x: Floats, peaks: Floats, problems: Ints) -> Mask:
        """A limit has no slope, so a climb would stay there even where it is no longer best."""
        return np.asarray(
            (self._at_limits(x, problems) == self._at_limits(peaks, problems)).all(axis=1)
        )

    def _at_limits(self, x: Floats, problems: Ints) -> Floats:
        """For each coordinate: -1 or 1 if its maximum is at that end of its scale, and else 0.

        It is if the end is as high as the point, and the way back from there only falls.
        """
        found = np.zeros(x.shape)
        coordinates, centre = self._coordinates, self._guesses.centre[problems]
        logged = self._guesses.absent & (coordinates.scales.kind != PLAIN)
        side = np.sign(x - centre) * (np.abs(x - centre) > _ON_ITS_WAY) * logged
        edge = np.where(side < 0, *coordinates.box)
        point, index = np.nonzero((side != 0) & (np.abs(edge) == EDGE_OF_LOG))
        if len(point):
            way, own = side[point, index], x[point, index]
            back = centre[point, index] + way * _WAY_BACK[:, None]
            tried = np.tile(x[point], (2 + len(back), 1, 1))
            tried[:, np.arange(len(point)), index] = [own, edge[point, index], *back]
            owners = np.tile(problems[point], len(tried))
            at = self._objective(tried.reshape(len(owners), -1), owners, 0)
            here, end, *others = at.value.reshape(len(tried), -1)
            slack = TIE / 10 + NOISE_MARGIN * at.noise[: len(point)]
            highest = (end > here - slack) & (np.max(others, axis=0) < end + slack)
            found[point, index] = way * (highest & (np.min(others, axis=0) < end - LOOSE_TIE))
        return found

    def special_cases(self, problems: Ints) -> list[SpecialCase]:
        """The model with no random effects can be a peak of its own."""
        coordinates = self._coordinates
        spreads = self._guesses.spreads & (coordinates.box[0] == -EDGE_OF_LOG)
        if not spreads.any():
            return []
        starts = np.where(spreads, -EDGE_OF_LOG, self._guesses.centre[problems])
        return [
            SpecialCase(
                starts, spreads | coordinates.lost_correlations(spreads), np.zeros_like(spreads)
            )
        ]

    def out_of_reach(self, maximum: Maximum, problems: Ints) -> Mask:
        """As a spread grows, an integrand becomes a step, which no rule can differentiate."""
        spreads = self._guesses.spreads & (not self._closed_form)
        centre = self._guesses.centre[problems]
        grown = spreads & (maximum.x - centre > REMOTE)
        # Where the coefficients alone make the data certain, the spread has only drifted.
        if len(own := np.flatnonzero(grown.any(axis=1))):
            back = self._objective(np.where(grown, centre, maximum.x)[own], problems[own], 0)
            grown[own[back.value > maximum.value[own] - LOOSE_TIE]] = False
        return np.asarray(grown)

    def cancelled_curvature(self, x: Floats, problems: Ints) -> Floats:
        ordinary = self._guesses.ordinary
        uneven = uneven_groups(ordinary.model.layout.specification, ordinary.model.rows)[problems]
        found = super().cancelled_curvature(x, problems)
        if uneven.any():
            bends = diagonal(ordinary.objective(x[uneven], problems[uneven]).hessian)
            found[uneven] = np.abs(bends) * (self._coordinates.scales.kind == PLAIN)
        return found

    def binding(self, maximum: Maximum, problems: Ints) -> tuple[Mask, Mask]:
        support, ranges = super().binding(maximum, problems)
        return support, self._ranges.bind(maximum, problems) if self._ranges else ranges

    def is_singular(self, x: Floats, problems: Ints) -> Mask:
        correlations = self._coordinates.correlations
        if not (partial := [k for own in correlations for k in own.indirect]):
            return super().is_singular(x, problems)
        return np.asarray(self._at_limits(x, problems)[:, partial].any(axis=1))

    def sensitivity(self, x: Floats, problems: Ints) -> Floats:
        return self._score_products(x, problems)
