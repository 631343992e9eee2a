"""Where the curvature of latent variables is not 0, arranged for a factorisation in blocks."""

import functools
import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from likelier.arrays import Floats, Ints, ranks_within, renumbered
from likelier.errors import ModelError
from likelier.model.latent import connected
from likelier.model.rows import Rows, offsets_of
from likelier.records import dataclass

MAX_DENSE = 6000
"""Variables in one connected set, outside the largest grouping."""
MAX_LINKS = 60_000_000
_BLAS_GAIN, _WORTH_A_CALL = 60, 20_000
"""How many products BLAS makes while NumPy gathers one, and the fewest for which to call it."""


class Pattern:
    def __init__(self, levels: Sequence[Ints], leading: int, point: Ints) -> None:
        """`levels` numbers each row's level for each variable. The `leading` ones share a grouping.

        `point` says which matrix each row belongs to.
        """
        counts = [int(each.max()) + 1 for each in levels]
        starts = offsets_of(np.array(counts, dtype=np.intp))
        self.index = [each + start for each, start in zip(levels, starts, strict=False)]
        """Where each row's variables are, among them all."""
        self.size, self.leading, self.n_points = int(starts[-1]), leading, int(point.max()) + 1
        self.owner = np.zeros(self.size, np.intp)
        for index in self.index:
            self.owner[index] = point
        self.level, self.n_levels = (levels[0], counts[0]) if levels else (point[:0], 0)
        self.split = leading * self.n_levels
        self.rest = (
            Rest(self, [i - self.split for i in self.index[leading:]]) if levels[leading:] else None
        )

    def gathered(self, values: Sequence[Floats]) -> Floats:
        """The sum for each variable of what the rows give it."""
        parts = (np.bincount(i, v, self.size) for i, v in zip(self.index, values, strict=True))
        return np.asarray(functools.reduce(np.add, parts, np.zeros(self.size)))

    def total(self, values: Floats, variables: Any = slice(None)) -> Floats:
        """The sum for each matrix."""
        return np.bincount(self.owner[variables], values, self.n_points).astype(float)


@dataclass(frozen=True)
class _Bucket:
    """Connected sets that are padded to one size."""

    columns: Ints
    """Set by place. Padding is -1."""
    start: int

    def of(self, buffer: Floats) -> Floats:
        count, size = self.columns.shape
        return buffer[self.start : self.start + count * size * size].reshape(count, size, size)


class Rest:
    """The variables outside the first grouping, called columns, and their links to its levels."""

    def __init__(self, pattern: Pattern, columns: list[Ints]) -> None:
        self.columns, self.size = columns, pattern.size - pattern.split
        codes = np.concatenate([pattern.level * self.size + own for own in columns])
        link, first = renumbered(codes)
        self.link = link.reshape(len(columns), -1)
        self.link_level, self.link_column = np.divmod(codes[first], self.size)
        self.offsets = offsets_of(np.bincount(self.link_level))
        self._sets = connected(self.link_level, self.link_column)[1]
        sizes = np.bincount(self._sets)
        if sizes.max() > MAX_DENSE:
            raise ModelError(
                f"Outside the largest grouping, {sizes.max():,} latent values are tied "
                f"together, and the limit is {MAX_DENSE:,}."
            )
        self.place = ranks_within(self._sets, np.arange(self.size))
        self.base = np.zeros(self.size, np.intp)
        """Where each column's row of S begins, in the buffer that holds them all."""
        self.buckets, self.room = list[_Bucket](), 0
        kinds = np.ceil(4 * np.log2(sizes))
        for kind in np.unique(kinds):
            own = np.flatnonzero(kinds[self._sets] == kind)
            rank, size = renumbered(self._sets[own])[0], int(sizes[kinds == kind].max())
            table = np.full((rank.max() + 1, size), -1)
            table[rank, self.place[own]] = own
            self.base[own] = self.room + (rank * size + self.place[own]) * size
            self.buckets.append(_Bucket(table, self.room))
            self.room += table.size * size
        self.width = np.zeros(self.size, np.intp)
        for bucket in self.buckets:
            self.width[bucket.columns[bucket.columns >= 0]] = bucket.columns.shape[1]
        degrees = np.diff(self.offsets)
        pairs, widths = int(degrees @ degrees), self.width[self.link_column[self.offsets[:-1]]]
        cheap = float(widths @ widths) < _BLAS_GAIN * pairs and pairs > _WORTH_A_CALL * len(sizes)
        self.is_dense = cheap or pairs > MAX_LINKS
        if self.is_dense and widths.sum() > MAX_LINKS:
            raise ModelError(
                f"The groupings cross in {widths.sum():,} possible pairs of levels, and the limit "
                f"is {MAX_LINKS:,}."
            )

    def position(self, first: Ints, second: Ints) -> Ints:
        return self.base[first] + self.place[second]

    @cached_property
    def positions(self) -> dict[tuple[int, int], Ints]:
        """In the buffer, for each pair of each row's columns."""
        pairs = itertools.combinations_with_replacement(enumerate(self.columns), 2)
        return {(a, b): self.position(first, second) for (a, first), (b, second) in pairs}

    @cached_property
    def _pairs(self) -> tuple[Any, Any, Ints]:
        """Each pair of links of one level: as a sparse matrix's indices, and in the buffer."""
        other, offsets = Rows(self.offsets).rows_of(self.link_level)
        own = self.link_column.repeat(np.diff(offsets))
        return (
            other.astype(np.int32),
            offsets.astype(np.int32),
            self.position(own, self.link_column[other]),
        )

    @cached_property
    def _grids(self) -> list[tuple[Ints, Ints, tuple[int, int], int]]:
        """For each set: its links, their places in a grid of level by column, and its start."""
        found, sets = [], self._sets[self.link_column]
        for own in np.split(np.argsort(sets, kind="stable"), np.cumsum(np.bincount(sets))[:-1]):
            level, column = renumbered(self.link_level[own])[0], self.link_column[own]
            width = int(self.width[column[0]])
            shape, start = (int(level.max()) + 1, width), int(self.base[column].min())
            found.append((own, level * width + self.place[column], shape, start))
        return found

    def matrix(self, values: Floats) -> Any:
        """Values on the links, as a sparse matrix of level by column."""
        from scipy.sparse import csr_array

        shape = len(self.offsets) - 1, self.size
        return csr_array((values, self.link_column, self.offsets), shape)

    def subtract_products(self, buffer: Floats, left: Floats, right: Floats) -> None:
        """Take left' right from the buffer. Both are values on the links."""
        if not self.is_dense:
            product = (self.matrix(left).T @ self.matrix(right)).tocoo()
            buffer[self.position(product.col, product.row)] -= product.data
            return
        for links, places, shape, start in self._grids:
            a, b = (_spread(values[links], places, shape) for values in (left, right))
            buffer[start : start + shape[1] ** 2] -= (a.T @ b).ravel()

    def times(self, values: Floats, buffer: Floats) -> Floats:
        """On the links only, each row of `values` on the links times the matrix in the buffer."""
        if not self.is_dense:
            from scipy.sparse import csr_array

            other, offsets, places = self._pairs
            pairs = csr_array((buffer.take(places), other, offsets), (values.shape[1],) * 2)
            return np.array([pairs @ each for each in values])
        found = np.empty_like(values)
        for (links, places, shape, start), k in itertools.product(self._grids, range(len(values))):
            matrix = buffer[start : start + shape[1] ** 2].reshape(shape[1], -1)
            found[k, links] = (_spread(values[k, links], places, shape) @ matrix).ravel()[places]
        return found


def _spread(values: Floats, places: Ints, shape: tuple[int, int]) -> Floats:
    found = np.zeros(shape)
    found.ravel()[places] = values
    return found
