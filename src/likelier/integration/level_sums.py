"""Sum an expression over the rows of each level, at several values of that level's latent variable.

A cell is one level at one point of the parameters, with values for the variables outside it.
Arrays are row by node by cell, so that broadcasting computes each part only as often as it varies.
Rows are differentiated in the few parts that hold latent variables, and the chain rule from those
to the parameters is applied after the rows have been summed.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import field, replace
from typing import Any

import numpy as np

from likelier.algebra import (
    Expr,
    Role,
    Symbol,
    differentiate,
    fn,
    has_latent,
    substitute,
    symbol,
    walk,
)
from likelier.arrays import Batch, Floats, Ints
from likelier.integration.node_sums import mean_over_nodes, products
from likelier.integration.row_program import Program, program
from likelier.kernel.data_parts import columns_of
from likelier.model.rows import Dense, Design, Rows
from likelier.records import dataclass

_TILE = 32_000
"""Rows times nodes: few enough that temporaries stay in the cache."""
_MOST_ROWS = 2048
_PADDING, _SPARE_ROWS = 1.25, 400
"""Levels share a tile if padding adds at most this share of their rows, and this many."""


@dataclass
class Cells(Batch):
    point: Ints
    level: Ints
    outer: Floats
    """A column for each latent variable outside this one."""


@dataclass(frozen=True)
class Wanted:
    order: int = 0
    """Of the derivatives in the parameters."""
    latents: tuple[int, ...] = ()
    """The depths of the variables in which two derivatives are taken."""
    rough: bool = False
    """Whether inner integrals serve only to place the nodes of an outer one."""


@dataclass
class AtNodes:
    """The logarithm of an integrand. The last two axes are node and cell."""

    value: Floats
    gradient: Floats
    slopes: Floats
    bends: Floats
    error: Floats
    hessians: list[Callable[[Floats, Floats], None]] = field(default_factory=list)
    """Given the nodes' weights, each adds its part of the mean Hessian to that of every cell."""

    @classmethod
    def zeros(cls, shape: tuple[int, ...], size: int, wanted: Wanted) -> "AtNodes":
        slopes, bends = np.zeros((2, len(wanted.latents), *shape))
        gradient = np.zeros((size * (wanted.order > 0), *shape))
        return cls(np.zeros(shape), gradient, slopes, bends, np.zeros(shape))


@dataclass(frozen=True)
class _Plan:
    shared: Program
    """Gives the parts that are the same in all the rows of a level."""
    by_row: Program
    """Gives the value, and then other distinct outputs."""
    parts: tuple[Symbol, ...]
    sums: dict[Symbol, int]
    """The name by which `chain` knows the sum of an output over the rows."""
    chain: Program
    """Gives slopes and bends in the latent variables, and then each of the following."""
    coordinates: tuple[int, ...]
    pairs: tuple[tuple[int, int], ...]
    crossed: tuple[tuple[Symbol, int, int], ...]
    """A predictor, an output, and the coordinate that `chain` gives a factor for."""
    first: dict[Symbol, int]
    """The output that is the derivative in each predictor."""
    second: dict[tuple[Symbol, Symbol], int]


@functools.lru_cache(maxsize=256)
def _plan(expr: Expr, latents: tuple[Expr, ...], order: int) -> _Plan:
    def is_part(node: Expr) -> bool:
        same = all(name.role in (Role.COORDINATE, Role.LATENT) for name in node.symbols)
        return same and (has_latent(node) or node.name.role is Role.COORDINATE)

    parts = {n: symbol(f"w{k}") for k, n in enumerate(filter(is_part, walk([expr], is_part)))}
    (inner,) = substitute([expr], parts)
    outputs, sums = {inner: 0}, dict[Symbol, int]()

    def slope(of: Expr, *by: Expr) -> Expr:
        return slope(differentiate([of], by[0])[0], *by[1:]) if by else of

    def output(of: Expr) -> int:
        return outputs.setdefault(of, len(outputs))

    def total(of: Expr) -> Expr:
        if of is fn.ZERO:
            return of
        sums[(name := symbol(f"total{output(of)}")).name] = output(of)
        return name

    def moving(by: Expr) -> list[tuple[Expr, Expr, Expr]]:
        found = [(node, w, slope(node, by)) for node, w in parts.items()]
        return [entry for entry in found if entry[2] is not fn.ZERO]

    def once(by: Expr) -> Expr:
        return sum((total(slope(inner, w)) * rate for _, w, rate in moving(by)), fn.ZERO)

    def twice(a: Expr, b: Expr) -> Expr:
        found = fn.ZERO
        for node, w, rate in moving(a):
            found += total(slope(inner, w)) * slope(node, a, b)
            for _, other, its_rate in moving(b):
                both = sorted([w, other], key=lambda part: part.name)
                found += total(slope(inner, *both)) * (rate * its_rate)
        return found

    names = sorted(expr.symbols) if order else []
    direct = [symbol(name) for name in names if name.role is Role.COORDINATE]
    predictors = [symbol(name) for name in names if name.role.has_design]
    pairs = [(a, b) for k, a in enumerate(direct) for b in direct[k:]] if order > 1 else []
    chain = [*map(once, latents), *(twice(v, v) for v in latents), *map(once, direct)]
    chain += [twice(a, b) for a, b in pairs]
    crossed, second = [], dict[tuple[Symbol, Symbol], int]()
    for k, e in enumerate(predictors if order > 1 else ()):
        second |= {(e.name, f.name): output(slope(inner, e, f)) for f in predictors[k:]}
        for z, (_, w, rate) in ((by, entry) for by in direct for entry in moving(by)):
            if (both := slope(inner, e, w)) is not fn.ZERO:
                crossed.append((e.name, output(both), z.name.position))
                chain.append(rate)
    first = {e.name: output(slope(inner, e)) for e in predictors}
    return _Plan(
        program((fn.ZERO, *parts)),
        program(tuple(outputs), tuple(parts.values())),
        tuple(w.name for w in parts.values()),
        sums,
        program((fn.ZERO, *chain), tuple(map(symbol, sums))),
        tuple(z.name.position for z in direct),
        tuple((a.name.position, b.name.position) for a, b in pairs),
        tuple(crossed),
        first,
        second,
    )


class LevelSums:
    def __init__(self, expr: Expr, rows: Rows, variables: Sequence[Expr]) -> None:
        """Each group of `rows` is a level. The last of the `variables` is the levels' own."""
        designs = {
            name: tuple(
                Dense(p.index, np.ascontiguousarray(p.matrix)) if isinstance(p, Dense) else p
                for p in design
            )
            for name, design in rows.designs.items()
        }
        self._expr, self._rows, self._variables = expr, replace(rows, designs=designs), variables
        self._class = _size_classes(rows.counts)
        self._columns: dict[Expr, Any] = {}

    def add_to(
        self, found: AtNodes, x: Floats, cells: Cells, nodes: Floats, wanted: Wanted
    ) -> None:
        plan = _plan(self._expr, tuple(self._variables[k] for k in wanted.latents), wanted.order)
        if missing := [expr for expr in plan.by_row.data if expr not in self._columns]:
            self._columns |= columns_of(missing, self._rows)
        for own, index, weight in self._tiles(cells.level, len(nodes)):
            points = x[cells.point[own]].T
            given = dict(zip(self._variables, [*cells.outer[own].T, nodes[:, own]], strict=False))
            values = {v.name: np.atleast_2d(value)[None] for v, value in given.items()}
            self._add_tile(found, plan, points, values, own, index, weight)

    def _tiles(self, level: Ints, n_nodes: int) -> Iterator[tuple[Any, Ints, Floats | None]]:
        """Some cells, their rows, and any weights. A short level repeats its last row."""
        rows, sizes = self._rows, self._class[level]
        for size in np.unique(sizes).tolist() if sizes.min() < sizes.max() else sizes[:1].tolist():
            members = np.flatnonzero(sizes == size)
            step = max(_TILE // (min(size, _MOST_ROWS) * n_nodes), 1)
            for start in range(0, len(members), step):
                own: Any = slice(start, start + step)
                own = own if len(members) == len(level) else members[own]
                first, count = rows.offsets[level[own]], rows.counts[level[own]]
                for done in range(0, int(count.max()), _MOST_ROWS):
                    place = np.arange(done, min(done + _MOST_ROWS, count.max()))[:, None]
                    index = first + np.minimum(place, count - 1)
                    weight = None if rows.weight is None else rows.weight[index]
                    if count.min() <= place[-1, 0]:
                        weight = (place < count) * (1.0 if weight is None else weight)
                    yield own, index, weight

    def _add_tile(
        self,
        found: AtNodes,
        plan: _Plan,
        points: Floats,
        values: dict[Symbol, Any],
        own: Any,
        index: Ints,
        weight: Floats | None,
    ) -> None:
        rows, shape = self._rows, (len(index), len(found.value), index.shape[1])
        designs = {}
        for name in self._expr.symbols:
            if name.role is Role.COORDINATE:
                values[name] = points[name.position][None, None]
            elif name.role.has_design:
                used, matrix = designs[name] = _dense(rows.designs[name], index)
                values[name] = np.einsum("prc,pc->rc", matrix, points[used])[:, None]
        values |= dict(zip(plan.parts, _run(plan.shared, values)[1:], strict=True))
        data = [self._columns[expr][index][:, None] for expr in plan.by_row.data]
        inputs = [*data, *(values[v.name] for v in plan.by_row.inputs)]
        if len(index) > index.shape[1]:
            # NumPy is quick only along a long last axis.
            turned = plan.by_row.run(*(np.ascontiguousarray(each.T) for each in inputs))
            outputs = [np.broadcast_to(np.transpose(each), shape) for each in turned]
        else:
            outputs = [np.broadcast_to(each, shape) for each in plan.by_row.run(*inputs)]

        def total(k: int) -> Any:
            if weight is None:
                return outputs[k].sum(axis=0)
            return np.einsum("rkc,rc->kc", outputs[k], weight)

        found.value[:, own] += total(0)
        values |= {name: total(k)[None] for name, k in plan.sums.items()}
        chain = iter(np.broadcast_to(each, (1, *shape[1:]))[0] for each in _run(plan.chain, values))
        next(chain)
        for target in (*found.slopes, *found.bends, *(found.gradient[k] for k in plan.coordinates)):
            target[:, own] += next(chain)
        weighted = {n: m if weight is None else m * weight for n, (_, m) in designs.items()}
        for name, k in plan.first.items():
            sums = products(weighted[name], outputs[k].swapaxes(0, 1))
            for position, each in zip(designs[name][0], sums, strict=True):
                found.gradient[position][:, own] += each
        rest = list(chain)

        def add_hessian(weights: Floats, hessian: Floats) -> None:
            share, part = weights[:, own], np.zeros((*hessian.shape[:2], shape[2]))
            for (i, j), each in zip(plan.pairs, rest, strict=False):
                part[i, j] = mean_over_nodes(each, share) * (0.5 if i == j else 1)
            for (name, k, j), rate in zip(plan.crossed, rest[len(plan.pairs) :], strict=True):
                by_row = mean_over_nodes(outputs[k], np.where(share > 0, share * rate, 0))
                part[designs[name][0], j] += np.einsum("prc,rc->pc", weighted[name], by_row)
            for (a, b), k in plan.second.items():
                by_row = mean_over_nodes(outputs[k], share) * (0.5 if a == b else 1)
                block = np.ix_(designs[a][0], designs[b][0])
                part[block] += products(weighted[a] * by_row, designs[b][1])
            hessian[:, :, own] += part + part.swapaxes(0, 1)

        if plan.pairs or plan.second:
            found.hessians.append(add_hessian)


def _run(steps: Program, values: dict[Symbol, Any]) -> list[Any]:
    return steps.run(*(values[v.name] for v in steps.inputs))


def _dense(design: Design, index: Ints) -> tuple[Ints, Floats]:
    """The coordinates that some rows use, and the design as coordinate by row by cell."""
    if len(design) == 1 and isinstance(design[0], Dense):
        return design[0].index, np.take(design[0].matrix, index, axis=1)
    places = [p.index if isinstance(p, Dense) else p.index[index] for p in design]
    used = np.unique(np.concatenate([np.zeros(0, np.intp), *(p.ravel() for p in places)]))
    matrix = np.zeros((len(used), *index.shape))
    for part, own in zip(design, places, strict=True):
        if isinstance(part, Dense):
            matrix[np.searchsorted(used, own)] += part.matrix[:, index]
        else:
            matrix[np.searchsorted(used, own), *np.indices(index.shape)] += part.values[index]
    return used, matrix


def _size_classes(counts: Ints) -> Ints:
    """For each level, the size of the largest that it may share a tile with."""
    sizes, place, times = np.unique(counts, return_inverse=True, return_counts=True)
    found, top, levels, rows = sizes.copy(), 0, 0, 0
    for k in reversed(range(len(sizes))):
        levels, rows = levels + times[k], rows + times[k] * sizes[k]
        if not top or top * levels > _PADDING * rows + _SPARE_ROWS:
            top, levels, rows = sizes[k], times[k], times[k] * sizes[k]
        found[k] = top
    return found[place]
