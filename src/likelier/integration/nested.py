"""Integrate or sum over nested latent variables, one inside another.

Each variable is a layer, and each level of a layer lies within one level of the layer outside it.
The derivatives of an integral's logarithm are means over its nodes: the gradient is the mean of the
integrand's, and the Hessian is the mean of the integrand's plus the variance of its gradient
(Louis, 1982). So they are exact, and need no derivative beyond the second.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from likelier.arrays import Batch, Floats, Ints, renumbered
from likelier.integration import adaptive, summation, trapezoid
from likelier.integration.joint import Integrals, Joint
from likelier.integration.level_sums import AtNodes, Cells, LevelSums, Wanted
from likelier.integration.modes import Curve
from likelier.integration.node_sums import NO_WEIGHT, mean_over_nodes, products
from likelier.kernel.merging import merged
from likelier.kernel.threads import share_out
from likelier.model.latent import Latent
from likelier.model.rows import Rows, offsets_of
from likelier.records import dataclass

_ENTRIES = 1_000_000
"""Numbers held at once for the nodes of one layer."""
NODES = 15
"""About this many for each variable."""
_MOST_NODES = (0, 800, 200, 80)
"""For each, by the number of continuous variables."""
_WORK = 400_000
"""Rows times nodes, in what one thread takes at a time."""
_CALL = 4000.0
"""A call costs about as much as this many rows."""
_FEWEST_TO_MERGE = 1000


@dataclass
class _Marginal(Batch):
    """The logarithm of each cell's integral."""

    value: Floats
    gradient: Floats
    hessian: Floats
    slopes: Floats
    bends: Floats
    error: Floats

    @classmethod
    def zeros(cls, count: int, size: int, wanted: Wanted) -> "_Marginal":
        first, second = size * (wanted.order > 0), size * (wanted.order > 1)
        shapes = (), (first,), (second, second), *[(len(wanted.latents),)] * 2, ()
        return cls(*(np.zeros((count, *shape)) for shape in shapes))


@dataclass(frozen=True)
class Layer:
    latent: Latent
    parent: Ints
    """For each level, its level in the layer outside, or its problem."""
    inside: Rows
    """A group for each level, which holds its levels in the next layer, or its rows."""
    terms: Sequence[LevelSums]
    support: Sequence[LevelSums]


def in_nested_order(latents: Sequence[Latent], rows: Rows) -> list[Latent] | None:
    """From the outermost in, or None if some groupings cross."""
    levels = {v.grouping.key: v.grouping.levels_in(rows) for v in latents}
    found = sorted(latents, key=lambda v: len(levels[v.grouping.key][1]))
    for outer, inner in pairwise(found):
        (coarse, _), (fine, first) = levels[outer.grouping.key], levels[inner.grouping.key]
        if coarse is not fine and (coarse != coarse[first][fine]).any():
            return None
    return found


class Nested:
    def __init__(self, joint: Joint, concave: bool) -> None:
        """The latent variables are in nested order. `concave` says that each has only one mode."""
        self._concave, self.joint = concave, joint
        self._most_nodes = _MOST_NODES[sum(not latent.discrete for latent in joint.latents)]
        rows = joint.rows
        if len(rows) >= _FEWEST_TO_MERGE:
            rows = merged(rows) or rows
        keys = [v.grouping.codes(rows) for v in joint.latents]
        self.rows = rows = rows.take(np.lexsort((*keys[::-1], rows.group)), rows.offsets)
        starts = [rows.offsets[:-1]]
        for latent in joint.latents:
            changes = np.diff(latent.grouping.codes(rows), prepend=-1) != 0
            changes[starts[-1][starts[-1] < len(rows)]] = True
            starts.append(np.flatnonzero(changes))
        self.starts, self.layers = starts[1:], list[Layer]()
        self._rows_in_top = np.diff(starts[1], append=len(rows))
        self._tops = Rows(np.append(np.searchsorted(starts[1], starts[0]), len(starts[1])))
        for k, latent in enumerate(joint.latents):
            first, variables = starts[k + 1], [v.variable for v in joint.latents[: k + 1]]
            ends = latent.family.support() if latent.family and latent.discrete else ()
            own = rows.keep({name for e in (latent.prior, *ends) for name in e.symbols})
            own = replace(own.take(first, np.arange(len(first) + 1)), weight=None)
            terms, bounds = [LevelSums(latent.prior, own, variables)], np.append(first, len(rows))
            if latent is joint.latents[-1]:
                terms.append(LevelSums(joint.expr, replace(rows, offsets=bounds), variables))
            else:
                bounds = np.searchsorted(starts[k + 2], bounds)
            parent = np.searchsorted(starts[k], first, "right") - 1
            support = [LevelSums(end, own, variables) for end in ends]
            self.layers.append(Layer(latent, parent, Rows(bounds), terms, support))

    @np.errstate(all="ignore")
    def __call__(self, x: Floats, problems: Ints, order: int) -> Integrals:
        wanted = Wanted(order)
        total = _Marginal.zeros(len(x), x.shape[1], wanted)
        levels, offsets = self._tops.rows_of(problems)
        points = np.repeat(np.arange(len(x)), np.diff(offsets))
        cells = Cells(points, levels, np.zeros((len(levels), 0)))
        work = self._rows_in_top[levels] * NODES ** len(self.layers) + x.shape[1] ** order
        parts = list(_parts(work, _WORK))
        results = dict[int, _Marginal]()

        @np.errstate(all="ignore")
        def job(some: slice) -> None:
            for k in range(len(parts))[some]:
                found, own = self._integrate(0, x, cells[parts[k]], wanted)[0], points[parts[k]]
                first = np.flatnonzero(np.diff(own, prepend=-1))
                results[k] = _Marginal(*(np.add.reduceat(a, first) for a in vars(found).values()))

        if parts:
            share_out(job, np.arange(1, len(parts) + 1), len(parts))
        for k, part in enumerate(parts):
            for name, sums in vars(total).items():
                sums[np.unique(points[part])] += getattr(results[k], name)
        return Integrals(total.value, total.gradient, total.hessian, total.error)

    def _integrate(
        self, depth: int, x: Floats, cells: Cells, wanted: Wanted
    ) -> tuple[_Marginal, trapezoid.Rule | summation.Window]:
        layer, found = self.layers[depth], _Marginal.zeros(len(cells), x.shape[1], wanted)
        own = () if layer.latent.discrete else (depth,)
        full, cost = replace(wanted, latents=wanted.latents + own), layer.inside.counts[cells.level]
        innermost, size = layer is self.layers[-1], x.shape[1]
        held = size * (wanted.order > 0) + (0 if innermost else cost * size**wanted.order)

        def sweep(which: Ints, nodes: Floats, log_weights: Floats | None) -> Curve:
            curve = np.zeros((3, *nodes.shape))
            for part in _parts((cost + 4 + held * (log_weights is not None))[which] * len(nodes)):
                asked = Wanted(0, own, bool(own)) if log_weights is None else full
                at = self._at_nodes(depth, x, cells[which[part]], nodes[:, part], asked)
                curve[0][:, part] = at.value
                if own:
                    curve[1][:, part], curve[2][:, part] = at.slopes[-1], at.bends[-1]
                if log_weights is not None:
                    found[which[part]] = _reduced(at, log_weights[:, part], wanted)
            return curve[0], curve[1], curve[2]

        work = _CALL / (cost.mean() + 2) if innermost else _CALL / (cost.mean() * 100)
        rule: trapezoid.Rule | summation.Window
        if own:
            effort = adaptive.Effort(self._concave, wanted.rough, self._most_nodes, work)
            rule, error = adaptive.integrate(
                lambda which, nodes: sweep(which, nodes, None), sweep, len(cells), effort
            )
        else:
            low, high = (self._value_of(end, x, cells) for end in layer.support)
            rule, error = summation.add_up(
                lambda which, nodes: sweep(which, nodes, None)[0],
                lambda *arguments: sweep(*arguments)[0],
                low, high, work,
            )  # fmt: skip
        found.error += np.where(found.value > -np.inf, error, 0)
        return found, rule

    def _value_of(self, term: LevelSums, x: Floats, cells: Cells) -> Floats:
        at = AtNodes.zeros((1, len(cells)), 0, Wanted())
        term.add_to(at, x, cells, np.zeros((1, len(cells))), Wanted())
        return np.asarray(at.value[0])

    def _at_nodes(
        self, depth: int, x: Floats, cells: Cells, nodes: Floats, wanted: Wanted
    ) -> AtNodes:
        layer, at = self.layers[depth], AtNodes.zeros(nodes.shape, x.shape[1], wanted)
        for term in layer.terms:
            term.add_to(at, x, cells, nodes, wanted)
        if layer is not self.layers[-1]:
            levels, offsets = layer.inside.rows_of(cells.level)
            owner = np.tile(np.repeat(np.arange(len(cells)), np.diff(offsets)), len(nodes))
            values = nodes[np.arange(len(nodes)).repeat(len(levels)), owner]
            outer = np.column_stack([cells.outer[owner], values])
            inner = Cells(cells.point[owner], np.tile(levels, len(nodes)), outer)
            found = self._integrate(depth + 1, x, inner, wanted)[0]
            for name, each in vars(found).items():
                shaped = each.reshape(len(nodes), len(levels), *each.shape[1:])
                sums = np.moveaxis(np.add.reduceat(shaped, offsets[:-1], axis=1), (0, 1), (-2, -1))
                if name != "hessian":
                    getattr(at, name)[...] += sums
                elif wanted.order > 1:
                    at.hessians.append(partial(_add_mean, sums))
        at.value[~(at.value < np.inf)] = -np.inf
        return at

    @np.errstate(all="ignore")
    def distribution(
        self, x: Floats, depth: int, levels: Ints, least: Sequence[int]
    ) -> tuple[Floats, Floats]:
        """Given the data, the joint distribution of a layer's variable and those outside it.

        The values are level by node by variable, and the weights level by node. Each continuous
        variable has at `least` so many nodes.
        """
        values, weights = np.zeros((len(levels), 1, 0)), np.ones((len(levels), 1))
        if depth:
            place, first = renumbered(parent := self.layers[depth].parent[levels])
            values, weights = (
                a[place] for a in self.distribution(x, depth - 1, parent[first], least)
            )
        nodes, share = self.conditional(
            x,
            depth,
            levels.repeat(weights.shape[1]),
            values.reshape(weights.size, depth),
            least[depth],
        )
        own = nodes.T.reshape(len(levels), -1, 1)
        values = np.concatenate([values.repeat(len(nodes), axis=1), own], axis=2)
        return values, (weights.reshape(-1, 1) * share.T).reshape(len(levels), -1)

    @np.errstate(all="ignore")
    def conditional(
        self, x: Floats, depth: int, levels: Ints, outer: Floats, least: int
    ) -> tuple[Floats, Floats]:
        """Nodes and their probabilities, given the data and the variables outside."""
        cells, layer = Cells(0 * levels, levels, outer), self.layers[depth]
        rule = self._integrate(depth, x[None], cells, Wanted())[1]
        count = max(int(rule.counts.max()), 0 if layer.latent.discrete else least)
        nodes, logs = rule.nodes(count)
        for part in _parts((layer.inside.counts[levels] + 4) * count):
            logs[:, part] += self._at_nodes(
                depth, x[None], cells[part], nodes[:, part], Wanted()
            ).value
        share = np.exp(logs - logs.max(axis=0))
        return nodes, np.nan_to_num(share / share.sum(axis=0))


def _add_mean(values: Floats, weights: Floats, total: Floats) -> None:
    total += mean_over_nodes(values, weights)


def _parts(costs: Ints, most: int = _ENTRIES) -> Iterator[slice]:
    """Runs of cells of about equal cost."""
    if (total := costs.sum()) <= most:
        return iter([slice(None)] * bool(len(costs)))
    count = 2 * -(-total // (2 * most))
    ends = offsets_of(np.bincount((np.cumsum(costs) - 1) * count // total))
    return (slice(a, b) for a, b in pairwise(ends) if a < b)


def _reduced(at: AtNodes, log_weights: Floats, wanted: Wanted) -> _Marginal:
    logs = at.value + log_weights
    top = logs.max(axis=0)
    weights = np.exp(logs - np.where(top > -np.inf, top, 0))
    total = weights.sum(axis=0)
    weights /= np.maximum(total, 1)
    gradient, count = mean_over_nodes(at.gradient, weights), len(wanted.latents)
    slopes = mean_over_nodes(at.slopes[:count], weights)
    bends = mean_over_nodes(at.bends[:count] + (at.slopes[:count] - slopes[:, None]) ** 2, weights)
    hessian = np.zeros((0, 0, len(top)))
    if wanted.order > 1:
        spread = (at.gradient - gradient[:, None]) * np.sqrt(weights)
        if not np.isfinite(spread.sum()):
            spread[:, weights < NO_WEIGHT] = 0
        hessian = products(spread, spread)
        for add in at.hessians:
            add(weights, hessian)
    value, error = top + np.log(total), mean_over_nodes(at.error, weights)
    return _Marginal(value, gradient.T, hessian.transpose(2, 0, 1), slopes.T, bends.T, error)
