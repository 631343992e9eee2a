"""Factor the sparse curvature of latent variables in blocks (Bates, Alday and Kokandakar, 2025).

The grouping with the most variables comes first. Its part of the matrix, A, has a small block for
each level. Eliminating it leaves S = D - B'A^-1 B in the other variables, which is dense within
each set that shared rows connect, and 0 between the sets. Nested groupings give many small sets,
and crossed ones a single large one.
"""

import itertools
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from likelier.arrays import Floats
from likelier.integration.sparsity import Pattern

Entries = Mapping[tuple[int, int], Floats]
"""For each pair of a row's variables, first no later than second, a number for every row."""

_MOST_ACROSS_BATCH = 12


def inverted(matrices: Floats) -> tuple[Floats, Floats]:
    """Inverses and log-determinants, by the last axis. NaN if not positive definite."""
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
        self._multipliers = np.einsum("abe,be->ae", self._blocks[:, :, rest.link_level], links)
        """A^-1 B, on the links."""
        buffer, every = np.zeros(rest.room), np.arange(rest.size)
        for (a, b), places in rest.positions.items():
            np.add.at(buffer, places, entries[a + size, b + size])
            if a < b:
                mirrored = rest.position(rest.columns[b], rest.columns[a])
                np.add.at(buffer, mirrored, entries[a + size, b + size])
        buffer[diagonal := rest.position(every, every)] += ridge[pattern.owner[pattern.split :]]
        before = buffer[diagonal]
        for left, right in zip(links, self._multipliers, strict=True):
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
    def _multiplier_matrices(self) -> list[Any]:
        assert self._rest is not None
        return [self._rest.matrix(values) for values in self._multipliers]

    def _with_rest(self, first: Floats, rest: Floats) -> Floats:
        """All the variables, from the first grouping's when the rest are 0, and the rest."""
        moved = [
            own - matrix @ rest
            for own, matrix in zip(first, self._multiplier_matrices, strict=True)
        ]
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
        eliminated = (
            matrix.T @ own for matrix, own in zip(self._multiplier_matrices, given, strict=True)
        )
        return self._with_rest(
            first, self._by_set(self._inverse, vectors[pattern.split :] - sum(eliminated))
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
            across = rest.times(self._multipliers, self._inverse)
            products = self._multipliers[:, None] * across
            blocks = blocks + np.add.reduceat(products, rest.offsets[:-1], axis=2)
            for a, (b, link) in itertools.product(range(size), enumerate(rest.link, size)):
                found[a, b] = -across[a, link]
            found |= {
                (a + size, b + size): self._inverse[p] for (a, b), p in rest.positions.items()
            }
        pairs = itertools.combinations_with_replacement(range(size), 2)
        return found | {(a, b): blocks[a, b][pattern.level] for a, b in pairs}
