"""Starting values for a model with latent variables.

They come from an ordinary model, in which each continuous variable is at its centre and each
discrete one has a rough value for its level. The spreads do not occur in that. Each is set from how
much more the levels' scores vary than their information says that they should.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from likelier.algebra import Expr, Role, differentiate, fn, substitute, symbols_of
from likelier.arrays import Floats, Ints, Mask, ranks_within
from likelier.integration.joint import Joint
from likelier.kernel import Kernel
from likelier.likelihood.of_model import ModelLikelihood
from likelier.likelihood.protocol import Effort
from likelier.model.bound import Model
from likelier.model.completion import completed
from likelier.model.coordinates import FISHER, LOG, PLAIN
from likelier.model.latent import Latent
from likelier.model.multipliers import factors
from likelier.model.response import Response
from likelier.model.rows import Block
from likelier.optimize.objective import Space

_LEAST_INFORMATION = 0.2
"""In a level, beside that of the prior. With less, a spread has hardly a slope to follow."""
_PEAKS = {Effort.QUICK: 1, Effort.THOROUGH: 4}
_SPREADS = ((-1.5, 0.0), (1.0, 1.0), (1.0, -1.0))
"""Other starts: a change in the logarithm of every spread, and Fisher's z of every correlation."""
_SCATTERED = 12
_LOGITS_IN_A_SCORE = 1.8


class LatentStarts:
    def __init__(
        self, model: Model, joint: Joint, loglik: Callable[[Floats, Ints], Floats]
    ) -> None:
        self._model, self._joint, self._loglik = model, joint, loglik
        latents, scales = model.layout.hierarchy.latents, model.coordinates.scales
        self.discrete = [latent for latent in latents if latent.discrete]
        values = {v: _rough_values(model, v) if v.discrete else fn.ZERO for v in latents}
        plain = completed(model, values, self.discrete)
        self.absent = model.coordinates.free.copy()
        """The coordinates that only the variation of latent variables shows."""
        self.absent[plain.rows.coordinates_in(sum(plain.arguments, fn.ZERO))] = False
        self._first = np.clip(np.where(scales.kind == PLAIN, 1.0, 0.0), *model.coordinates.box)
        self.ordinary = ModelLikelihood(self._held(plain), loglik if self.discrete else None)

    def _held(self, plain: Model) -> Model:
        scales = plain.coordinates.scales
        low, high = np.where(self.absent, scales.natural(self._first), [scales.low, scales.high])
        coordinates = replace(plain.coordinates, scales=replace(scales, low=low, high=high))
        return replace(plain, layout=replace(plain.layout, coordinates=coordinates))

    @cached_property
    def _scored(self) -> ModelLikelihood | None:
        """Another ordinary model, in which each level's variable follows its mean response.

        Only that can tell `a` from `c` in `a*(u - c)`.
        """
        model, latents = self._model, self._model.layout.hierarchy.latents
        if self.discrete or model.layout.specification.only_bars:
            return None
        arguments = sum(model.arguments, fn.ZERO)
        loadings = sum((differentiate([arguments], v.variable)[0] for v in latents), fn.ZERO)
        if self.absent[model.rows.coordinates_in(loadings)].all():
            return None
        return ModelLikelihood(
            self._held(completed(model, {v: _scores(model, v) for v in latents}))
        )

    @cached_property
    def centre(self) -> Floats:
        x, owner = self._peaks(np.arange(self._model.rows.n_groups), Effort.QUICK)
        return np.asarray(x[np.argsort(owner)])

    @cached_property
    def spreads(self) -> Mask:
        """The coordinates that are the logarithms of normal variables' standard deviations."""
        found = np.zeros_like(self.absent)
        for latent in self._joint.latents:
            for part, power in factors(differentiate([latent.value], latent.variable)[0]):
                inner = fn.inside(part, fn.exp)
                if power > 0 and inner is not None and inner.name.role is Role.COORDINATE:
                    found[inner.name.position] = True
        return found & self.absent

    @cached_property
    def space(self) -> Space:
        space, coordinates = self.ordinary.objective.space, self._model.coordinates
        plain = self.absent & (coordinates.scales.kind == PLAIN)
        return replace(
            space,
            low=np.where(self.absent, coordinates.box[0], space.low),
            high=np.where(self.absent, coordinates.box[1], space.high),
            unit=np.where(plain & (self.centre != 0), np.abs(self.centre), space.unit),
            origin=np.where(self.absent, self.centre * ~plain, space.origin),
            # As a spread grows without limit, the coefficients grow in proportion.
            curved=coordinates.scales.kind == PLAIN,
            cusps=False,
            extends=False,
        )

    def __call__(self, problems: Ints, effort: Effort) -> tuple[Floats, Ints]:
        centre, kind = self.centre[problems], self._model.coordinates.scales.kind
        if effort is Effort.QUICK:
            return centre, problems
        spreads, correlations = self.absent & (kind == LOG), self.absent & (kind == FISHER)
        points = [centre + spreads * change + correlations * z for change, z in _SPREADS]
        if self.discrete or (self.absent & (kind == PLAIN)).any():
            scatter = np.random.default_rng(0).normal(size=(_SCATTERED, 1, centre.shape[1]))
            points += list(centre + scatter * self.space.unit[problems])
        x, owner = np.vstack(points), np.tile(problems, len(points))
        if not self.ordinary.structure.unimodal:
            more, theirs = self._peaks(problems, effort)
            x, owner = np.vstack([x, more]), np.append(owner, theirs)
        return np.clip(x, self.space.low[owner], self.space.high[owner]), owner

    def _peaks(self, problems: Ints, effort: Effort) -> tuple[Floats, Ints]:
        ordinary = self.ordinary
        if self.discrete:
            x, owner = ordinary.starts(problems, effort)
        else:
            x, owner = ordinary.peaks(
                problems, Effort.THOROUGH if ordinary.structure.multimodal else effort
            )
        x, owner = np.vstack([x, ordinary.centre(problems)]), np.append(owner, problems)
        x, owner = self._leading(x, owner, _PEAKS[effort])
        if self._scored is not None:
            more, theirs = self._leading(*self._scored.peaks(problems, effort), 1)
            x, owner = np.vstack([x, more]), np.append(owner, theirs)
            kept = ranks_within(owner, -self._loglik(x, owner)) < _PEAKS[effort]
            x, owner = x[kept], owner[kept]
        return x, owner

    def _leading(self, x: Floats, owner: Ints, count: int) -> tuple[Floats, Ints]:
        kept = ranks_within(owner, np.arange(len(owner))) < count
        x, owner = np.where(self.absent, self._first, x[kept]), owner[kept]
        return self._with_spreads(x, owner), owner

    def _with_spreads(self, x: Floats, problems: Ints) -> Floats:
        coordinates, joint = self._model.coordinates, self._joint
        rows, plain = joint.rows, coordinates.scales.kind == PLAIN
        if not self.absent.any() or self.discrete:
            return x
        rows = rows if rows.n_groups == 1 == len(x) else rows.of_groups(problems)
        # Beside a correlation that is fixed at 1, a variable has no effect to measure.
        x = np.where(coordinates.scales.kind == FISHER, 0, x)
        at_centre: dict[Expr, float] = {latent.variable: 0.0 for latent in joint.latents}
        for latent in joint.latents:
            (slope,) = differentiate([joint.expr], latent.variable)
            slope, bend = substitute([slope, *differentiate([slope], latent.variable)], at_centre)
            level, first = latent.grouping.levels_in(rows)
            score, information = (
                np.bincount(level, e * rows.weights) for e in rows.values([slope, -bend], x)
            )
            information = np.abs(information)
            excess, size, total, count = (
                np.bincount(rows.group[first], each, len(x))
                for each in (score**2 - information, information**2, information, None)
            )
            change = np.log(np.maximum(excess / size, _LEAST_INFORMATION * count / total)) / 2
            # How the logarithm of the scores' size depends on each absent coordinate.
            squares, gradient, _ = Kernel([Block(slope, rows)], True)(x, np.arange(len(x)), 1)
            way = (
                self.absent
                * (coordinates.scales.kind != FISHER)
                * gradient
                / (2 * squares[:, None])
            )
            way = way * np.where(plain, x, 1)
            step = way * (change / np.maximum((way**2).sum(axis=1), 0.1))[:, None]
            step = np.nan_to_num(step, posinf=0, neginf=0)
            x = np.where(plain, x * np.exp(step), x + step)
        return np.clip(x, *coordinates.box)


def _rough_values(model: Model, latent: Latent) -> Floats:
    """Greater for a level with greater responses. They need not be whole, or even possible."""
    rows, (level, _) = model.rows, latent.grouping.levels_in(model.rows)
    y = np.nan_to_num(_shown_by(model, latent).stand_in(rows), posinf=0, neginf=0)
    assert latent.family is not None
    low, high = (
        rows.values([end])[0] if rows.is_data(end) else None for end in latent.family.support()
    )
    low = np.zeros(len(rows)) if low is None else low
    if high is None or np.isinf(high).any():
        counted, largest = _shown_by(model, latent).family.discrete, np.zeros(level.max() + 1)
        np.maximum.at(largest, level, y if counted else np.abs(y) / (np.abs(y).mean() or 1))
        return np.asarray(low + 2 * largest[level] + 1)
    mean = (np.bincount(level, y) / np.bincount(level))[level]
    above = mean > (rows.total(mean) / rows.total(np.ones(len(rows))))[rows.group]
    return np.asarray(low + (high - low) * np.where(above, 0.9, 0.1))


def _scores(model: Model, latent: Latent) -> Floats:
    """The rank of each level's mean response, on about the scale of a standard normal."""
    rows, (level, first) = model.rows, latent.grouping.levels_in(model.rows)
    y = np.nan_to_num(_shown_by(model, latent).stand_in(rows), posinf=0, neginf=0)
    group, mean = rows.group[first], np.bincount(level, y) / np.bincount(level)
    share = (ranks_within(group, mean) + 0.5) / np.bincount(group)[group]
    return np.asarray(np.log(share / (1 - share))[level] / _LOGITS_IN_A_SCORE)


def _shown_by(model: Model, latent: Latent) -> Response:
    """The first response that depends on a variable directly, or else the first of all."""
    return max(model.by_row, key=lambda r: latent.variable.name in symbols_of(r.arguments))
