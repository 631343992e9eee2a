"""The numbers that a likelihood is computed from: columns, and the designs of predictors."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import field, replace
from functools import cached_property
from typing import Any

import numpy as np

from likelier.algebra import Expr, Range, Role, Symbol, evaluate, numbered, symbols_of
from likelier.arrays import Floats, Ints, Mask
from likelier.records import dataclass

Columns = Mapping[Any, Floats]
"""By the name of a symbol."""


def coordinate(index: int) -> Expr:
    return numbered(Role.COORDINATE, index)


def offsets_of(counts: Ints) -> Ints:
    return np.concatenate([[0], np.cumsum(counts)]).astype(np.intp)


@dataclass(frozen=True)
class Dense:
    """Part of a linear predictor: `x[index] @ matrix`."""

    index: Ints
    matrix: Floats
    """One row for each coordinate, one column for each row of data."""

    def take(self, rows: Ints | slice) -> "Dense":
        return Dense(self.index, self.matrix[:, rows])


@dataclass(frozen=True)
class Sparse:
    """Part of a linear predictor that uses one coordinate a row: `x[index] * values`."""

    index: Ints
    values: Floats

    def take(self, rows: Ints | slice) -> "Sparse":
        return Sparse(self.index[rows], self.values[rows])


Design = tuple[Dense | Sparse, ...]


@dataclass(frozen=True)
class Rows:
    """Rows of data in groups. Each group is a separate problem with its own coordinates."""

    offsets: Ints
    """Group g has the rows from offsets[g] up to offsets[g + 1]."""
    columns: Columns = field(default_factory=dict)
    designs: Mapping[str, Design] = field(default_factory=dict)
    weight: Floats | None = None

    def __len__(self) -> int:
        return self.offsets.item(-1)

    @cached_property
    def n_groups(self) -> int:
        return len(self.offsets) - 1

    @cached_property
    def counts(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @cached_property
    def group(self) -> Ints:
        return np.repeat(np.arange(self.n_groups), self.counts)

    @property
    def weights(self) -> Floats:
        return np.ones(len(self)) if self.weight is None else self.weight

    def take(self, rows: Ints | Mask, offsets: Ints | None = None) -> "Rows":
        """Some rows: ascending and in their own groups, or in the groups that `offsets` gives."""
        index = np.flatnonzero(rows) if rows.dtype == bool else rows.astype(np.intp, copy=False)
        return Rows(
            np.searchsorted(index, self.offsets) if offsets is None else offsets,
            {name: column[index] for name, column in self.columns.items()},
            {name: tuple(p.take(index) for p in parts) for name, parts in self.designs.items()},
            None if self.weight is None else self.weight[index],
        )

    def rows_of(self, groups: Ints) -> tuple[Ints, Ints]:
        """The rows of these groups, one group after another, and their offsets."""
        counts = self.counts[groups]
        offsets = offsets_of(counts)
        shift = np.repeat(self.offsets[groups] - offsets[:-1], counts)
        return np.arange(offsets[-1]) + shift, offsets

    def of_groups(self, groups: Ints) -> "Rows":
        return self.take(*self.rows_of(groups))

    def keep(self, symbols: Collection[str]) -> "Rows":
        columns = {name: c for name, c in self.columns.items() if name in symbols}
        designs = {name: d for name, d in self.designs.items() if name in symbols}
        return Rows(self.offsets, columns, designs, self.weight)

    def with_columns(self, columns: Columns) -> "Rows":
        return Rows(self.offsets, {**self.columns, **columns}, self.designs, self.weight)

    def apart(self) -> "Rows":
        """The same rows, each a group of its own."""
        return replace(self, offsets=np.arange(len(self) + 1))

    def total(self, values: Floats) -> Floats:
        """The weighted sum over each group."""
        weighted = values if self.weight is None else values * self.weight
        return self.sums(weighted)

    def sums(self, values: Floats) -> Floats:
        """Over each group, with no weights."""
        if self.n_groups == 1:
            return np.add.reduce(values, dtype=float, keepdims=True)
        found, filled = np.zeros(self.n_groups), self.counts > 0
        found[filled] = np.add.reduceat(values, self.offsets[:-1][filled], dtype=float)
        return found

    def distinct(self, columns: Sequence[Floats]) -> Floats:
        """Each group's distinct finite values in some columns, sorted and padded with infinity."""
        values, group = np.concatenate(columns), np.tile(self.group, len(columns))
        order = np.lexsort((values, group))
        values, group = values[order], group[order]
        kept = np.append(True, (values[1:] != values[:-1]) | (group[1:] != group[:-1]))
        values, group = values[kept & np.isfinite(values)], group[kept & np.isfinite(values)]
        place = np.arange(len(group)) - np.searchsorted(group, group)
        found = np.full((self.n_groups, place.max(initial=0) + 1), np.inf)
        found[group, place] = values
        return found

    @property
    def ranges(self) -> dict[str, Range]:
        return {name: Range(float(c.min()), float(c.max())) for name, c in self.columns.items()}

    def is_data(self, expr: Expr) -> bool:
        return expr.symbols <= self.columns.keys()

    def coordinates_in(self, expr: Expr) -> Ints:
        found = {name.position for name in expr.symbols if name.role is Role.COORDINATE}
        for part in (part for name in expr.symbols for part in self.designs.get(name, ())):
            found.update(np.bincount(part.index).nonzero()[0].tolist())
        return np.array(sorted(found), np.intp)

    def values(self, exprs: Sequence[Expr], x: Floats | None = None) -> list[Floats]:
        """Each expression at every row. `x` holds one point for each group."""
        names = symbols_of(exprs)
        found = evaluate(exprs, {name: self._symbol(name, x) for name in names})
        shape = (len(self),)
        return [v if np.shape(v) == shape else np.full(shape, v) for v in found]

    def _symbol(self, name: Symbol, x: Floats | None) -> Floats:
        if name in self.columns:
            return self.columns[name]
        assert x is not None
        group = 0 if self.n_groups == 1 else self.group
        if name not in self.designs:
            return np.asarray(x[group, name.position])
        total = np.zeros(len(self))
        with np.errstate(invalid="ignore"):
            for part in self.designs[name]:
                if isinstance(part, Sparse):
                    total += x[group, part.index] * part.values
                else:
                    total += sum(
                        x[group, i] * row for i, row in zip(part.index, part.matrix, strict=True)
                    )
        return total


@dataclass(frozen=True)
class Block:
    """An expression to be summed, with weights, over each group of some rows."""

    expr: Expr
    rows: Rows
