"""The likelihood of a model bound to its rows. Each group of rows is one problem."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import NoReturn

import numpy as np

from likelier.algebra import Expr, Symbol, differentiate, fn, has_latent, symbol, symbols_of, walk
from likelier.arrays import Floats, Ints, Mask, largest_of, ranks_within
from likelier.errors import ModelError
from likelier.kernel import Kernel
from likelier.likelihood import information
from likelier.likelihood.protocol import CanonicalParameter, Contributions, Effort, Likelihood
from likelier.likelihood.spikes import Spikes
from likelier.likelihood.starts import Starts
from likelier.likelihood.structure import ModelStructure, is_unimodal
from likelier.likelihood.targets import group_mean
from likelier.model.bound import Model
from likelier.model.coordinates import PLAIN
from likelier.model.multipliers import factors
from likelier.model.rows import Dense, Rows, offsets_of
from likelier.optimize import multistart
from likelier.optimize.objective import Evaluation, Space
from likelier.optimize.tolerances import EPSILON, REMOTE, TIE

_SUBSAMPLE = 2000
"""This many rows of a large group are enough to find starts."""
_SUBSAMPLE_MODES = 4
_ROUNDING = 16 * EPSILON
"""Of a sum, for each of its terms and for each unit of its size."""
_SCREENING = ((6, 16), (20, 0))
"""Iterations and survivors, for the points that are to be parents."""
_PARENTS, _MOST_GENERATIONS = 6, 3
_POINTS_AT_ONCE = 200
"""Groups whose thorough starts are drawn together."""


class ModelObjective:
    def __init__(self, model: Model, kernel: Kernel, starts: Starts, unimodal: bool) -> None:
        self._model, self._kernel, self._starts = model, kernel, starts
        self._spikes = Spikes(model, starts.model)
        self.has_kinks, self.has_inequalities = bool(model.corners), model.has_inequalities
        self.has_spikes = self._spikes.possible
        self.cost = float(model.rows.counts.max() * max(f.cost for f in model.families))
        space = _space(model, starts, unimodal)
        self.space = replace(space, ceiling=self._spikes.limits, cusps=_cusps(model), extends=True)

    @cached_property
    def _smooth(self) -> tuple[Kernel, Floats]:
        """The smooth stand-in, and the typical size in each group of what is 0 at each kink."""
        widths = np.ones((self._model.rows.n_groups, 1 + len(self._model.corners)))
        for k, corner in enumerate(self._model.corners, 1):
            size = np.abs(corner.rows.values([corner.expr], self._starts.centre)[0])
            mean = group_mean(corner.rows, size)
            widths[:, k] = np.where(mean > 0, mean, 1)
        return Kernel(self._model.smooth_blocks), widths

    def __call__(
        self, x: Floats, problems: Ints, order: int = 2, smoothing: Floats | None = None
    ) -> Evaluation:
        if smoothing is None or not smoothing.any():
            return self._evaluation(self._kernel(x, problems, order), problems)
        if not smoothing.all():
            rough = smoothing > 0
            parts = [self(x[own], problems[own], order, smoothing[own]) for own in (~rough, rough)]
            return Evaluation.join(parts)[np.argsort(np.argsort(rough, kind="stable"))]
        kernel, widths = self._smooth
        settings = np.column_stack([smoothing, widths[problems, 1:]])
        return self._evaluation(kernel(x, problems, order, settings), problems)

    def _evaluation(self, sums: tuple[Floats, Floats, Floats], problems: Ints) -> Evaluation:
        value = np.fmax(sums[0], -np.inf)
        noise = _ROUNDING * (np.abs(value) + self._model.nobs.take(problems))
        return Evaluation(value, *sums[1:], noise)

    def degenerate(self, x: Floats, value: Floats, problems: Ints) -> Mask:
        return self._spikes(x, value, problems)


def _space(model: Model, starts: Starts, unimodal: bool) -> Space:
    centre, roles, rows = starts.centre, starts.magnitudes, model.rows
    low, high = (np.full(centre.shape, end) for end in model.coordinates.box)
    plain = model.coordinates.scales.kind == PLAIN
    origin, linear, curved = centre.copy(), np.zeros_like(plain), plain & (not unimodal)
    for design in rows.designs.values():
        for part in (part for part in design if isinstance(part, Dense)):
            curved[part.index] = False
    if not starts.nonlinear:
        return Space(low, high, starts.unit, origin, ~plain, curved, linear)
    for target in (target for target in starts.targets if target.rowwise):
        linear[rows.coordinates_in(target.core)] = True
    for name, own in starts.coordinates.items():
        origin[:, own] = np.where(curved[own], roles.origins[name][:, None], centre[:, own])
    for own in map(rows.coordinates_in, _must_be_positive(model)):
        low[:, own] = np.where(plain[own], np.maximum(low[:, own], 0), low[:, own])
    places = {name: roles.places[name] for name in starts.nonlinear if name in roles.places}
    places |= {name: model.thresholds_of(name) for name in model.threshold_symbols}
    landmarks = {int(k): marks for name, marks in places.items() for k in starts.coordinates[name]}
    thresholds = [int(k) for name in model.threshold_symbols for k in starts.coordinates[name]]
    linear &= plain & starts.linear
    cancelling = [int(k) for name in _cancelling(starts) for k in starts.coordinates[name]]
    inner = (fn.inside(node, fn.exp) for node in walk(model.arguments))
    logs = [e for e in inner if e is not None and e.function is None and e.is_estimated]
    # A sum that is written out, as in exp(a - b*t), may be vast in some rows of any fit.
    written = {n for n, p in model.layout.predictors.items() if isinstance(p.encoder, tuple)}
    logs = [e for e in logs if e.name not in written and not has_latent(e)]
    logs = [e for e in logs if plain[rows.coordinates_in(e)].all()]
    exponents = partial(_largest, logs, rows.keep(symbols_of(logs))) if logs else None
    return Space(
        low, high, starts.unit, origin, ~plain, curved, linear, landmarks, thresholds,
        cancelling=cancelling, exponents=exponents,
    )  # fmt: skip


def _largest(exprs: list[Expr], rows: Rows, x: Floats, problems: Ints) -> Floats:
    """Over the rows of each point's problem. Only a point with a large coordinate can be large."""
    found = np.zeros(len(x))
    if len(far := np.flatnonzero(np.abs(x).max(axis=1) > REMOTE)):
        own = rows.of_groups(problems[far])
        found[far] = largest_of(own.group, np.abs(own.values(exprs, x[far])).max(axis=0), len(far))
    return found


def _cusps(model: Model) -> Mask:
    """The shapes that can reach the value at which a density is positive at its edge."""
    found = np.zeros(len(model.coordinates), bool)
    for family in (r.family for r in model.responses if r.family.edge_shape and not r.censored):
        if model.is_bare(shape := family[family.edge_shape]):
            own = model.rows.coordinates_in(shape)
            found[own] = model.coordinates.box[0][own] == family.form[family.edge_shape].low
    return found


def _cancelling(starts: Starts) -> list[Symbol]:
    """The linear symbols whose slope is a sum of data and something estimated."""
    cores = [target.core for target in starts.targets]
    return [
        name
        for name in starts.coordinates
        if name not in starts.nonlinear
        and any(
            slope.function in (fn.add, fn.subtract) and sum(a.is_estimated for a in slope.args) == 1
            for slope in differentiate(cores, symbol(name))
        )
    ]


def _must_be_positive(model: Model) -> list[Expr]:
    """The parameters that, times data that are not negative, always stand in a logarithm."""
    found = []
    for node in walk(model.arguments, lambda node: node.function is fn.where):
        if node.function is fn.log or (node.function is fn.power and node.args[1].is_estimated):
            parts = [part for part, _ in factors(node.args[0])]
            estimated = [part for part in parts if part.is_estimated]
            data = model.rows.values([part for part in parts if not part.is_estimated])
            if (
                len(estimated) == 1
                and model.is_bare(estimated[0])
                and all(d.min() >= 0 for d in data)
            ):
                found += estimated
    return found


def _values(kernel: Kernel, x: Floats, problems: Ints) -> Floats:
    return np.fmax(kernel(x, problems, 0)[0], -np.inf)


class ModelLikelihood:
    method = None

    def __init__(self, model: Model, judge: Callable[[Floats, Ints], Floats] | None = None) -> None:
        """`judge` ranks starts in place of the model's own log-likelihood."""
        self.model, self.parameters, self.nobs = model, model.coordinates, model.nobs
        self._kernel, self._judge = Kernel(model.blocks), judge

    @cached_property
    def _subsample(self) -> ModelLikelihood | None:
        rows = None if self._judge else _subsample_of(self.model)
        return None if rows is None else ModelLikelihood(self.model.on(rows))

    @cached_property
    def _starts(self) -> Starts:
        if self._subsample:
            return self._subsample._starts
        return Starts(self.model, self._judge or partial(_values, self._kernel))

    @cached_property
    @np.errstate(all="ignore")
    def structure(self) -> ModelStructure:
        return ModelStructure(self.model, self._starts, is_unimodal(self.model))

    @cached_property
    @np.errstate(all="ignore")
    def objective(self) -> ModelObjective:
        return ModelObjective(self.model, self._kernel, self._starts, self.structure.unimodal)

    def centre(self, problems: Ints) -> Floats:
        return self._starts.centre[problems]

    @np.errstate(all="ignore")
    def starts(self, problems: Ints, effort: Effort) -> tuple[Floats, Ints]:
        if not len(self.parameters):
            return np.zeros((len(problems), 0)), problems
        if self._subsample:
            return self._from_subsample(self._subsample, problems, effort)
        if effort is Effort.QUICK:
            return _listed(self._starts.quick(problems), problems)
        parts = np.array_split(problems, -(-len(problems) // _POINTS_AT_ONCE))
        x, owner = zip(*map(self._evolved, parts), strict=True)
        return np.concatenate(x), np.concatenate(owner)

    def peaks(self, problems: Ints, effort: Effort) -> tuple[Floats, Ints]:
        """Where some short climbs end, highest first, without repeats or any that ran away.

        Mirror images are kept, since a model that builds on this one may tell them apart.
        """
        source, everyone = self._subsample or self, np.arange(len(self.nobs))
        starts = source.starts(problems, effort)
        found, owner = multistart.multistart(source.objective, *starts, everyone, rounds=_SCREENING)
        order = np.lexsort((-found.assured, owner))
        order = order[(~self._is_far(found.warm, owner) & (found.assured > -np.inf))[order]]
        x, owner = found.warm[order], owner[order]
        places = np.column_stack([owner, np.round(10 * x / self._starts.unit[owner])])
        kept = np.sort(np.unique(places, axis=0, return_index=True)[1])
        return x[kept], owner[kept]

    def _is_far(self, x: Floats, owner: Ints) -> Mask:
        return np.asarray(
            (np.abs(x - self.centre(owner)) > 8 * self._starts.unit[owner]).any(axis=1)
        )

    def _evolved(self, problems: Ints) -> tuple[Floats, Ints]:
        """Random draws seldom suit three nonlinear parameters at once, so recombine them."""
        x, owner = _listed(self._starts.thorough(problems), problems)
        for generation in range(min(len(self._starts.nonlinear) - 2, _MOST_GENERATIONS)):
            x, owner, rank = self._climbed(x, owner, _SCREENING)
            parents = np.repeat(self.centre(problems)[:, None], _PARENTS, axis=1)
            best = rank < _PARENTS
            parents[np.searchsorted(problems, owner[best]), rank[best]] = x[best]
            children, theirs = _listed(
                self._starts.recombined(parents, problems, generation), problems
            )
            x, owner = (
                np.vstack([x[rank < 2 * _PARENTS], children]),
                np.append(owner[rank < 2 * _PARENTS], theirs),
            )
        return x, owner

    def _climbed(
        self, x: Floats, owner: Ints, rounds: tuple[tuple[int, int], ...]
    ) -> tuple[Floats, Ints, Ints]:
        """Where climbs end, their problems, and their ranks among those of distinct heights."""
        found, owner = multistart.multistart(
            self.objective, x, owner, np.arange(len(self.nobs)), rounds=rounds
        )
        order = np.lexsort((-found.assured, owner))
        repeated = (np.diff(owner[order]) == 0) & ~(-np.diff(found.assured[order]) > 1e3 * TIE)
        order = order[np.append(True, ~repeated)]
        return found.warm[order], owner[order], ranks_within(owner[order], np.arange(len(order)))

    def _from_subsample(
        self, subsample: ModelLikelihood, problems: Ints, effort: Effort
    ) -> tuple[Floats, Ints]:
        x, owner, rank = subsample._climbed(
            *subsample.starts(problems, effort), (*_SCREENING[:1], (100, 0))
        )
        x, owner = x[rank < _SUBSAMPLE_MODES], owner[rank < _SUBSAMPLE_MODES]
        # A subsample can be separated, or allow a point that the other rows forbid.
        again = np.unique(owner[self._is_far(x, owner) | self.model.has_inequalities])
        return np.vstack([x, self.centre(again)]), np.append(owner, again)

    def _of(self, problems: Ints) -> Model:
        rows = self.model.rows
        return (
            self.model
            if rows.n_groups == 1 == len(problems)
            else self.model.on(rows.of_groups(problems))
        )

    def contributions(self, x: Floats, problem: int, order: int = 0) -> Contributions:
        own = self._of(np.array([problem]))
        values, weights = own.pointwise(x[None]), own.rows.weights
        if not order:
            return Contributions(values, np.zeros((len(values), 0)), weights)
        singles = replace(own, responses=tuple(r for r in own.responses if r not in own.replicated))
        rest = information.expected_information(singles, x[None])[0]
        return Contributions(values, information.scores(own, x[None]), weights, rest)

    def simulate(
        self, x: Floats, problem: int, count: int, rng: np.random.Generator
    ) -> ModelLikelihood:
        from likelier.model.simulation import simulated

        return ModelLikelihood(
            simulated(self.model, np.full(count, problem), np.tile(x, (count, 1)), rng)
        )

    def with_data_of(self, simulated: Likelihood) -> ModelLikelihood:
        from likelier.model.simulation import with_responses_of

        assert simulated.model is not None
        return ModelLikelihood(with_responses_of(self.model, simulated.model))

    def expected(self, x: Floats) -> ModelLikelihood:
        from likelier.model.simulation import expected

        return ModelLikelihood(expected(self.model, x))

    def replicated(self, copies: int) -> ModelLikelihood:
        rows = self.model.rows
        return ModelLikelihood(self.model.on(replace(rows, weight=rows.weights * copies)))

    @np.errstate(all="ignore")
    def information(self, x: Floats, problems: Ints) -> Floats:
        if self.model.support_slacks or any(response.censored for response in self.model.responses):
            return -self.objective(x, problems).hessian
        return information.expected_information(self._of(problems), x)

    def information_by_cluster(self, x: Floats, cluster: Ints) -> Iterator[tuple[Ints, Floats]]:
        return information.by_cluster(self.model, x, cluster)

    def score_products(self, x: Floats, problems: Ints) -> Floats:
        return information.score_products(self._of(problems), x)

    def posterior(self, x: Floats) -> NoReturn:
        raise ModelError("The model has no latent variables.")

    def canonical_parameter(self, maxima: Floats, problems: Ints) -> CanonicalParameter:
        if self.model.layout.specification.serial_lags:
            raise ModelError(
                "r* needs independent rows, and a lag of the response ties them together. Use "
                "method='bootstrap' to correct for a short series."
            )
        return information.TangentModel(self._of(problems), maxima)


def _listed(points: Floats, problems: Ints) -> tuple[Floats, Ints]:
    """The points that are not NaN or a repeat of the one before, and the problem of each."""
    wanted = np.asarray(~np.isnan(points).any(axis=2))
    wanted[:, 1:] &= (points[:, 1:] != points[:, :-1]).any(axis=2)
    return points[wanted], problems[np.nonzero(wanted)[0]]


def _subsample_of(model: Model) -> Rows | None:
    """A sample of each large group that keeps its extreme responses, or None if none is large."""
    rows = model.rows
    size = max(_SUBSAMPLE, 20 * len(model.coordinates))
    large = np.flatnonzero(rows.counts > 4 * size)
    if not len(large):
        return None
    pieces, counts, done = [], rows.counts.copy(), 0
    for group in large:
        first, last = rows.offsets[group : group + 2]
        chosen = np.random.default_rng(0).integers(last - first, size=size)
        ys = [rows.columns[r.low.name][first:last] for r in model.responses]
        ends = [pick(y) for y in ys for pick in (np.argmin, np.argmax) if model.has_inequalities]
        # A short table beside a long one would otherwise be missed.
        owns = [np.flatnonzero(r.own(rows)[first:last]) for r in model.responses if r.present]
        shares = [own[:: -(-len(own) // size)] for own in owns]
        chosen = np.unique(np.concatenate([chosen, np.array(ends, dtype=np.intp), *shares]))
        pieces += [np.arange(done, first), first + chosen]
        counts[group], done = len(chosen), last
    return rows.take(np.concatenate([*pieces, np.arange(done, len(rows))]), offsets_of(counts))
