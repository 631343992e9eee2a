"""Symmetric linear algebra in batches, safe for matrices that are singular or indefinite."""

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.optimize.tolerances import RESOLVED
from likelier.records import dataclass

_FLAT = 1e-80
"""The least curvature in a unit step, which keeps quotients finite."""
_FAR_SHARE = 1e6
"""A coordinate follows another by more than this only if the two are not at a saddle."""
_MOST_ACROSS_BATCH = 32
"""For larger matrices, one LAPACK call each is quicker than elimination across the batch."""


def diagonal(matrices: Floats) -> Floats:
    """A writable view of each diagonal."""
    return np.einsum("bii->bi", matrices)  # type: ignore[no-any-return]


def times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("bij,bj->bi", matrices, vectors)  # type: ignore[no-any-return]


def transposed_times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("bij,bi->bj", matrices, vectors)  # type: ignore[no-any-return]


def dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("bi,bi->b", a, b)  # type: ignore[no-any-return]


def lengths(vectors: Floats) -> Floats:
    """Safe where squares would overflow or underflow."""
    return np.asarray(np.hypot.reduce(vectors, axis=1, initial=0))


def longest(vectors: Floats) -> Floats:
    """The largest size in each row. NumPy reduces slowly along a short last axis."""
    return np.asarray(np.abs(vectors.T, order="C").max(axis=0, initial=0))


def rescaled(matrices: Floats, scale: Floats) -> Floats:
    return matrices * scale[:, :, None] * scale[:, None, :]


def rank(rows: Floats, tolerance: float) -> int:
    """The number of independent rows, whatever their lengths."""
    size = lengths(rows)
    unit = rows[size > 0] / size[size > 0, None]
    return int(np.linalg.matrix_rank(unit, tolerance)) if unit.size else 0


@dataclass(frozen=True)
class Conjugate:
    """Directions along which each quadratic form separates into independent parabolas."""

    directions: Floats
    """One in each column. That of a held coordinate is 0."""
    curvatures: Floats
    """Along each direction. One that was lost in rounding is given the size of that rounding."""
    resolved: Mask

    @property
    def definite(self) -> Mask:
        return np.asarray((self.resolved & (self.curvatures > 0)).all(axis=1))

    @property
    def root(self) -> Floats:
        """`root @ root.T` is the inverse, with every curvature made positive."""
        return self.directions / np.sqrt(np.abs(self.curvatures))[:, None]

    def solve(self, vectors: Floats) -> Floats:
        """With no move along a direction whose curvature was lost in rounding."""
        shares = transposed_times(self.directions, vectors) / np.abs(self.curvatures)
        return times(self.directions, shares * self.resolved)


def conjugate(
    matrices: Floats,
    held: Mask | None = None,
    order: Ints | None = None,
    terms: Floats | None = None,
) -> Conjugate:
    """Direction k moves coordinate k, with those before it in `order` following at their best.

    This is the LDL' factorisation. Large matrices that are not definite take their eigenvectors.
    `terms` holds the size of what each diagonal entry was summed from, if it has cancelled.
    """
    size = matrices.shape[1]
    held = np.zeros(matrices.shape[:2], bool) if held is None else held
    terms = np.where(held, 0, np.abs(diagonal(matrices)) if terms is None else terms)
    if size > _MOST_ACROSS_BATCH:
        directions, curvatures = _one_by_one(matrices, held | (terms == 0))
    else:
        directions, curvatures = _across_batch(matrices, held, order, terms)
    noise = RESOLVED * transposed_times(directions * directions, terms) + _FLAT
    resolved = np.abs(curvatures) > 2 * noise
    return Conjugate(directions, np.where(resolved, curvatures, noise), resolved | held)


def _across_batch(
    matrices: Floats, held: Mask, order: Ints | None, terms: Floats
) -> tuple[Floats, Floats]:
    n, size = held.shape
    moves = np.asarray(~held.all(axis=0))
    active = np.flatnonzero(moves) if order is None else order[moves[order]]
    free = ~held.T[active]
    work = matrices.transpose(1, 2, 0)[active[:, None], active]
    if not free.all():
        work = np.where(free[:, None] & free, work, 0)
    steps = np.arange(len(active))
    floor = RESOLVED * terms.T[active] + _FLAT
    basis = np.zeros_like(work)
    basis[steps, steps] = free
    for k in range(len(active) - 1):
        shares = _shares(work[k:, k:], floor[k])
        work[k + 1 :, k + 1 :] -= work[k + 1 :, k, None] * shares
        basis[: k + 1, k + 1 :] -= basis[: k + 1, k, None] * shares
    directions, curvatures = np.zeros((size, size, n)), np.zeros((size, n))
    directions[active[:, None], active], curvatures[active] = basis, work[steps, steps]
    return directions.transpose(2, 0, 1), curvatures.T


def _shares(work: Floats, floor: Floats) -> Floats:
    """How the first coordinate follows each other one. Without curvature it follows only so far."""
    pivot, rest = work[0, 0], work[0, 1:]
    size, coupling = np.abs(pivot), np.abs(rest).max(axis=0)
    if (slight := ~(size > np.maximum(floor, coupling / _FAR_SHARE))).any():
        others = np.abs(np.einsum("iib->ib", work[1:, 1:]))
        saddle = (rest**2 > _FAR_SHARE * size * others).any(axis=0)
        pivot = np.where(slight & (saddle | ~(size > floor)), np.maximum(floor, coupling), pivot)
    return np.asarray(rest / pivot)


def _one_by_one(matrices: Floats, held: Mask) -> tuple[Floats, Floats]:
    from scipy.linalg.lapack import dpotrf, dtrtri

    scale = np.where(held, 0, 1 / np.sqrt(np.abs(diagonal(matrices)) + _FLAT))
    directions, curvatures = rescaled(matrices, scale), np.ones(held.shape)
    diagonal(directions)[:] += np.where(held, 1, 8 * RESOLVED)
    for k, matrix in enumerate(directions):
        factor, failed = dpotrf(matrix.T)
        if not failed:
            directions[k] = dtrtri(factor, overwrite_c=True)[0]
            curvatures[k] -= 8 * RESOLVED * np.einsum("ij,ij->j", directions[k], directions[k])
        elif np.isfinite(matrix).all():
            free = np.ix_(~held[k], ~held[k])
            curvatures[k, ~held[k]], matrix[free] = np.linalg.eigh(matrix[free])
    directions *= scale[:, :, None]
    return directions, np.where(held, 0, curvatures)
