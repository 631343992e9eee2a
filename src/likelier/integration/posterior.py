"""The distribution of the latent variables given the data, at one point of the parameters."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import Protocol

import numpy as np

from likelier.algebra import Expr, differentiate, evaluate, symbol
from likelier.arrays import Floats, Ints, renumbered
from likelier.errors import DataError
from likelier.integration.cholesky import Factor
from likelier.integration.laplace import Laplace
from likelier.integration.nested import Nested
from likelier.integration.node_sums import NO_WEIGHT
from likelier.integration.sparsity import Pattern
from likelier.model.latent import Hierarchy, Latent
from likelier.model.rows import Rows
from likelier.records import dataclass

_ENTRIES = 500_000
_NODES_FOR_QUANTILES = (400, 90, 30)
"""For each of one, two or three variables."""
_PASSES, _LEAST_PASSES, _INNER_DRAWS = 30_000_000, 256, 16
"""Rows read for importance sampling, and draws of the first grouping for each of the others."""
_ONLY = np.zeros(1, np.intp)


@dataclass(frozen=True)
class Moments:
    mean: Floats
    variance: Floats
    quantiles: Floats
    """Probability by row."""


class Posterior(Protocol):
    """Rows that are given to it name their levels by the codes of the fitted ones."""

    def of(self, expr: Expr, rows: Rows, probabilities: Sequence[float] = ()) -> Moments: ...

    def mean(self, latent: Latent, rows: Rows) -> Floats:
        """Of the variable that is integrated over."""

    def drawn(self, rows: Rows, rng: np.random.Generator) -> Rows:
        """The rows with a draw, for each group, of the variables whose levels they name."""

    def error(self) -> tuple[float, float]:
        """The exact log-likelihood less that of the method, and its Monte Carlo error."""


def posterior_at(integrator: Nested | Laplace, x: Floats) -> Posterior:
    return _OnNodes(integrator, x) if isinstance(integrator, Nested) else _AroundMode(integrator, x)


def _level_of(latent: Latent, codes: Ints, rows: Rows) -> Ints:
    """The place of each row's code among the `codes`."""
    places = np.zeros(codes.max() + 1, np.intp)
    places[codes] = np.arange(len(codes))
    return places[latent.grouping.codes(rows)]


def _at_nodes(expr: Expr, rows: Rows, x: Floats, nodes: dict[Expr, Floats]) -> Floats:
    """Row by node."""
    names = [symbol(name) for name in expr.symbols if symbol(name) not in nodes]
    values = {n.name: v[:, None] for n, v in zip(names, rows.values(names, x[None]), strict=True)}
    (found,) = evaluate([expr], values | {v.name: each for v, each in nodes.items()})
    return np.broadcast_to(found, next(iter(nodes.values())).shape)


def _moments(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    values = np.where(weights > NO_WEIGHT, values, 0)
    mean = (values * weights).sum(axis=1)
    return mean, ((values - mean[:, None]) ** 2 * weights).sum(axis=1)


def _certain(expr: Expr, rows: Rows, x: Floats, probabilities: Sequence[float]) -> Moments:
    (value,) = rows.values([expr], x[None])
    return Moments(value, np.zeros(len(rows)), np.tile(value, (len(probabilities), 1)))


@dataclass(frozen=True)
class _OnNodes:
    nested: Nested
    x: Floats

    def _levels(self, depth: int, rows: Rows) -> Ints:
        latent = self.nested.layers[depth].latent
        return _level_of(
            latent, latent.grouping.codes(self.nested.rows)[self.nested.starts[depth]], rows
        )

    @np.errstate(all="ignore")
    def of(self, expr: Expr, rows: Rows, probabilities: Sequence[float] = ()) -> Moments:
        nested, latents = self.nested, self.nested.joint.latents
        if not (used := [k for k, v in enumerate(latents) if v.variable.name in expr.symbols]):
            return _certain(expr, rows, self.x, probabilities)
        depth, levels = used[-1], self._levels(used[-1], rows)
        for outer in (latents[k].grouping for k in used):
            if (outer.codes(nested.rows)[nested.starts[depth]][levels] != outer.codes(rows)).any():
                raise DataError(
                    f"In the fitted data each level of {latents[depth].grouping.name} is in one "
                    f"level of {outer.name}, and a new row puts it in another."
                )
        smooth = sum(not v.discrete for v in latents[: depth + 1])
        least = _NODES_FOR_QUANTILES[smooth - 1] if probabilities and smooth else 0
        found = np.zeros((2 + len(probabilities), len(rows)))
        order, step = np.argsort(levels, kind="stable"), _ENTRIES // max(least, 20) ** (depth + 1)
        for own in np.array_split(order, -(-len(rows) // max(step, 1))):
            place, first = renumbered(levels[own])
            nodes, weights = nested.distribution(
                self.x, depth, levels[own][first], [least] * (depth + 1)
            )
            at = {latents[k].variable: nodes[place, :, k] for k in used}
            values = _at_nodes(expr, rows.take(own, np.array([0, len(own)])), self.x, at)
            found[:2, own] = _moments(values, weights[place])
            if probabilities:
                discrete = all(latents[k].discrete for k in used)
                found[2:, own] = _quantiles(values, weights[place], probabilities, discrete)
        return Moments(found[0], found[1], found[2:])

    def mean(self, latent: Latent, rows: Rows) -> Floats:
        return self.of(latent.variable, rows).mean

    def drawn(self, rows: Rows, rng: np.random.Generator) -> Rows:
        layers, least = self.nested.layers, _NODES_FOR_QUANTILES[1]
        deepest = max(k for k, v in enumerate(layers) if v.latent.grouping.key in rows.columns)
        levels, values = [self._levels(deepest, rows)], np.zeros((len(rows), 0))
        for layer in layers[deepest:0:-1]:
            levels.insert(0, layer.parent[levels[0]])
        for depth, level in enumerate(levels):
            place, first = renumbered(rows.group * (level.max() + 1) + level)
            chosen = []
            for own in np.array_split(first, -(-len(first) * least // _ENTRIES)):
                nodes, share = self.nested.conditional(
                    self.x, depth, level[own], values[own], least
                )
                chances = [rng.random((len(own), 1))]
                chosen += _quantiles(nodes.T, share.T, chances, layers[depth].latent.discrete)
            values = np.column_stack([values, np.concatenate(chosen)[place]])
        names = (layer.latent.variable.name for layer in layers)
        return rows.with_columns(dict(zip(names, values.T, strict=False)))

    def error(self) -> tuple[float, float]:
        return 0.0, 0.0


def _quantiles(
    values: Floats, weights: Floats, probabilities: Sequence[float | Floats], discrete: bool
) -> list[Floats]:
    """Of each row. A node of a continuous variable stands for the stretch on both its sides."""
    order, rows = np.argsort(values, axis=1), np.arange(len(values))
    values, weights = (np.take_along_axis(each, order, 1) for each in (values, weights))
    below, found = np.cumsum(weights, axis=1) - (0 if discrete else weights / 2), []
    for p in probabilities:
        after = (below < p).sum(axis=1).clip(0 if discrete else 1, values.shape[1] - 1)
        low, high = below[rows, after - 1], below[rows, after]
        share = 0 if discrete else ((high - np.ravel(p)) / (high - low)).clip(0, 1)
        found.append(values[rows, after] - share * (values[rows, after] - values[rows, after - 1]))
    return found


class _AroundMode:
    """The normal distribution with the curvature at the joint mode."""

    def __init__(self, laplace: Laplace, x: Floats) -> None:
        self._laplace, self._x, self._mode = laplace, x, laplace.mode(x[None], _ONLY)

    def _levels(self, k: int, rows: Rows) -> Ints:
        latent = self._laplace.latents[k]
        return _level_of(latent, np.unique(latent.grouping.codes(self._laplace.rows)), rows)

    def _places(self, k: int, rows: Rows) -> Ints:
        return np.asarray(self._mode.batch.pattern.index[k].min() + self._levels(k, rows))

    def _covariance(self, levels: dict[int, Ints]) -> dict[tuple[int, int], Floats]:
        """Rows with no weight add the wanted entries to those that the factor yields."""
        fitted, (k, named) = self._mode.batch.levels, next(iter(levels.items()))
        like = renumbered(fitted[k])[1][named]
        keys = {self._laplace.latents[j].grouping.key: each for j, each in levels.items()}
        both = [
            np.append(own, keys.get(latent.grouping.key, own[like]))
            for latent, own in zip(self._laplace.latents, fitted, strict=True)
        ]
        pattern = Pattern(both, self._mode.batch.pattern.leading, np.zeros(len(both[0]), np.intp))
        entries = {p: np.append(e, np.zeros(len(like))) for p, e in self._mode.entries.items()}
        inverse = Factor(pattern, entries, np.ones(1)).inverse_entries()
        return {pair: each[-len(like) :] for pair, each in inverse.items()}

    @np.errstate(all="ignore")
    def of(self, expr: Expr, rows: Rows, probabilities: Sequence[float] = ()) -> Moments:
        """The expression is followed along the line on which it changes most."""
        variables, x = self._laplace.variables, self._x
        if not (used := [k for k, v in enumerate(variables) if v.name in expr.symbols]):
            return _certain(expr, rows, x, probabilities)
        levels = {k: self._levels(k, rows) for k in used}
        modes = {variables[k]: self._mode.u[self._places(k, rows)] for k in used}
        at_mode = rows.with_columns({v.name: each for v, each in modes.items()})
        slopes = at_mode.values([differentiate([expr], v)[0] for v in modes], x[None])
        inverse, pairs = self._covariance(levels), list(zip(used, slopes, strict=True))
        ways = [sum(inverse[min(a, b), max(a, b)] * slope for b, slope in pairs) for a in used]
        size = np.sqrt(sum(way * slope for way, slope in zip(ways, slopes, strict=True)))
        scores, weights = np.polynomial.hermite_e.hermegauss(15)
        scores = np.append(scores, [NormalDist().inv_cdf(p) for p in probabilities])
        line = {
            v: mode[:, None] + np.where(size > 0, way / size, 0)[:, None] * scores
            for (v, mode), way in zip(modes.items(), ways, strict=True)
        }
        values = _at_nodes(expr, rows, x, line)
        mean, variance = _moments(values[:, : len(weights)], weights / weights.sum())
        return Moments(mean, variance, values[:, len(weights) :].T)

    def mean(self, latent: Latent, rows: Rows) -> Floats:
        return self._mode.u[self._places(self._laplace.latents.index(latent), rows)]

    def drawn(self, rows: Rows, rng: np.random.Generator) -> Rows:
        mode, latents = self._mode, self._laplace.latents
        u = mode.u[:, None] + mode.factor.correlated(rng.normal(size=(len(mode.u), rows.n_groups)))
        named = [k for k, latent in enumerate(latents) if latent.grouping.key in rows.columns]
        draws = {latents[k].variable.name: u[self._places(k, rows), rows.group] for k in named}
        return rows.with_columns(draws)

    @np.errstate(all="ignore")
    def error(self) -> tuple[float, float]:
        """By importance sampling.

        Given the other variables, the first grouping's levels are independent, and so each has a
        mean of its own. That keeps the weights from degenerating when there are thousands.
        """
        mode, laplace, rng = self._mode, self._laplace, np.random.default_rng(0)
        batch, pattern = mode.batch, mode.batch.pattern
        of_row = Hierarchy(laplace.latents).units(laplace.rows)
        unit = np.zeros(pattern.size, np.intp)
        for index in pattern.index:
            unit[index] = of_row

        def logs(normal: Floats) -> tuple[Floats, Floats]:
            """The log ratio to the normal: for each first level, and for the rest in each unit."""
            u = mode.u + mode.factor.correlated(normal[:, None])[:, 0]
            (rows,) = batch.run([laplace.expr], mode.values | batch.by_row(u, laplace.variables))
            first, rest = np.split((normal**2 - u * u) / 2, [pattern.split])
            levels = np.bincount(pattern.level, rows[0]) + first.reshape(pattern.leading, -1).sum(0)
            return np.nan_to_num(levels, nan=-np.inf), np.bincount(
                unit[pattern.split :], rest, unit.max() + 1
            ).astype(float)

        base, found = logs(np.zeros(pattern.size)), []
        for _ in range(min(max(_PASSES // len(laplace.rows), _LEAST_PASSES), 4096) // _INNER_DRAWS):
            rest, ratios = rng.normal(size=pattern.size - pattern.split), []
            for first in rng.normal(size=(_INNER_DRAWS // 2, pattern.split)):
                ratios += [logs(np.append(side * first, rest)) for side in (1, -1)]
            levels = np.log(np.mean([np.exp(each - base[0]) for each, _ in ratios], axis=0))
            found.append(np.bincount(unit[: len(levels)], levels) + ratios[0][1] - base[1])
        weights = np.exp(found - (top := np.max(found, axis=0)))
        mean = weights.mean(axis=0)
        variance = (weights.var(axis=0, ddof=1) / mean**2).sum() / len(found)
        return float((top + np.log(mean)).sum() + variance / 2), float(np.sqrt(variance))
