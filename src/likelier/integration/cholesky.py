"""Factor the sparse curvature of latent variables in blocks (Bates, Alday and Kokandakar, 2025).

The grouping with the most variables comes first. Its part of the matrix, A, has a small block for
each level. Eliminating it leaves S = D - B'A^-1 B in the other variables, which is dense within each
set that shared rows connect, and 0 between the sets. Nested groupings give many small sets, and
crossed ones a single large one.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from likelier.arrays import Floats, Ints, ranks_within, renumbered
from likelier.errors import ModelError
from likelier.model.latent import connected
from likelier.model.rows import Rows, offsets_of

Entries = Mapping[tuple[int, int], Floats]
"""For each pair of a row's variables, first no later than second, a number for every row."""

MAX_DENSE = 6000
"""Variables in one connected set, outside the largest grouping."""
MAX_LINKS = 60_000_000
_MOST_ACROSS_BATCH = 12
_BLAS_GAIN, _WORTH_A_CALL = 60, 20_000
"""How many products BLAS makes while NumPy gathers one, and the fewest for which to call it."""


def inverted(matrices: Floats) -> tuple[Floats, Floats]:
    """Inverses and log-determinants, by the last axis. NaN for one that is not positive definite."""
    size, log_determinant = len(matrices), np.zeros(matrices.shape[2])
    if size > _MOST_ACROSS_BATCH:
        from scipy.linalg.lapack import dpotrf, dpotri

        found = np.empty((len(log_determinant), size, size))
        for k, own in enumerate(found):
            factor, failed = dpotrf(matrices[:, :, k].T)
            log_determinant[k] = np.nan if failed else 2 * np.log(np.diag(factor)).sum()
            upper = dpotri(factor, overwrite_c=True)[0]
            np.add(upper, upper.T, out=own)
            own.flat[:: size + 1] /= 2
        return found.transpose(1, 2, 0), log_determinant
    work = matrices.copy()
    for k in range(size):
        pivot, column = work[k, k].copy(), work[:, k].copy()
        log_determinant += np.log(pivot)
        work[:, k], work[k, k], column[k] = 0, 1, 0
        work[k] /= pivot
        work -= column[:, None] * work[k]
    return work, log_determinant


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
        return sum(parts, np.zeros(self.size))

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
                f"Outside the grouping with the most levels, {sizes.max():,} latent values are tied "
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
                f"The groupings cross in {widths.sum():,} possible pairs of levels, and the limit is "
                f"{MAX_LINKS:,}."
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
        """Each link with each other of its level: as a sparse matrix's indices, and in the buffer."""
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


class Factor:
    """Of the matrices that are a multiple of the identity plus the sum of the rows' entries."""

    def __init__(self, pattern: Pattern, entries: Entries, ridge: Floats) -> None:
        self._pattern, self._rest = pattern, pattern.rest
        size, count, rest = pattern.leading, pattern.n_levels, pattern.rest
        blocks = np.empty((size, size, count))
        for a, b in itertools.combinations_with_replacement(range(size), 2):
            blocks[a, b] = blocks[b, a] = np.bincount(pattern.level, entries[a, b], count)
        blocks[range(size), range(size)] += ridge[pattern.owner[:count]]
        self._blocks, logs = inverted(blocks)
        self.log_determinant = pattern.total(logs, slice(count))
        self.condition = pattern.total(np.einsum("iil,iil->l", blocks, self._blocks), slice(count))
        """How much rounding error is magnified in it."""
        if rest is None:
            return
        links = np.zeros((size, len(rest.link_level)))
        for a, (b, link) in itertools.product(range(size), enumerate(rest.link, size)):
            links[a] += np.bincount(link, entries[a, b], links.shape[1])
        self._followers = np.einsum("abe,be->ae", self._blocks[:, :, rest.link_level], links)
        buffer, every = np.zeros(rest.room), np.arange(rest.size)
        for (a, b), places in rest.positions.items():
            np.add.at(buffer, places, entries[a + size, b + size])
            if a < b:
                mirrored = rest.position(rest.columns[b], rest.columns[a])
                np.add.at(buffer, mirrored, entries[a + size, b + size])
        buffer[diagonal := rest.position(every, every)] += ridge[pattern.owner[pattern.split :]]
        before = buffer[diagonal]
        for left, right in zip(links, self._followers, strict=True):
            rest.subtract_products(buffer, left, right)
        for bucket in rest.buckets:
            matrices, (own, place) = bucket.of(buffer), np.nonzero(bucket.columns < 0)
            matrices[own, place, place] = 1
            inverse, logs = inverted(matrices.transpose(1, 2, 0))
            matrices[:] = inverse.transpose(2, 0, 1)
            self.log_determinant += pattern.total(logs, pattern.split + bucket.columns[:, 0])
        self._inverse = buffer
        self.condition += pattern.total(before * buffer[diagonal], slice(pattern.split, None))

    @cached_property
    def _following(self) -> list[Any]:
        assert self._rest is not None
        return [self._rest.matrix(values) for values in self._followers]

    def _with_rest(self, first: Floats, rest: Floats) -> Floats:
        """Variable by column, from the first grouping's values when the rest are 0, and the rest."""
        moved = [own - matrix @ rest for own, matrix in zip(first, self._following, strict=True)]
        return np.concatenate([*moved, rest])

    def _by_set(self, matrices: Floats, vectors: Floats) -> Floats:
        assert self._rest is not None
        padded, found = (
            np.vstack([vectors, 0 * vectors[:1]]),
            np.empty((len(vectors) + 1, vectors.shape[1])),
        )
        for bucket in self._rest.buckets:
            found[bucket.columns] = bucket.of(matrices) @ padded[bucket.columns]
        return found[:-1]

    def solve(self, vectors: Floats) -> Floats:
        """`vectors` is variable by column."""
        pattern = self._pattern
        given = vectors[: pattern.split].reshape(
            pattern.leading, pattern.n_levels, vectors.shape[1]
        )
        first = np.einsum("abl,blk->alk", self._blocks, given)
        if self._rest is None:
            return np.asarray(first.reshape(vectors.shape))
        pulls = (matrix.T @ own for matrix, own in zip(self._following, given, strict=True))
        return self._with_rest(
            first, self._by_set(self._inverse, vectors[pattern.split :] - sum(pulls))
        )

    def correlated(self, normal: Floats) -> Floats:
        """Standard normal draws, as variable by column, given the inverse as their covariance."""
        pattern, roots = self._pattern, np.linalg.cholesky(self._blocks.transpose(2, 0, 1))
        given = normal[: pattern.split].reshape(pattern.leading, pattern.n_levels, normal.shape[1])
        first = np.einsum("lab,blk->alk", roots, given)
        if self._rest is None:
            return np.asarray(first.reshape(normal.shape))
        return self._with_rest(first, self._by_set(self._roots, normal[pattern.split :]))

    @cached_property
    def _roots(self) -> Floats:
        found = np.empty_like(self._inverse)
        for bucket in self._rest.buckets if self._rest else ():
            bucket.of(found)[:] = np.linalg.cholesky(bucket.of(self._inverse))
        return found

    def inverse_entries(self) -> dict[tuple[int, int], Floats]:
        """Those for each pair of each row's variables."""
        pattern, rest, size, blocks = self._pattern, self._rest, self._pattern.leading, self._blocks
        found = {}
        if rest is not None:
            across = rest.times(self._followers, self._inverse)
            products = self._followers[:, None] * across
            blocks = blocks + np.add.reduceat(products, rest.offsets[:-1], axis=2)
            for a, (b, link) in itertools.product(range(size), enumerate(rest.link, size)):
                found[a, b] = -across[a, link]
            found |= {
                (a + size, b + size): self._inverse[p] for (a, b), p in rest.positions.items()
            }
        pairs = itertools.combinations_with_replacement(range(size), 2)
        return found | {(a, b): blocks[a, b][pattern.level] for a, b in pairs}
