"""Symmetric linear algebra in batches, safe for matrices that are singular or indefinite."""

import numpy as np

from likelier.arrays import Floats, Ints, Mask, laid_out, take
from likelier.optimize.tolerances import RESOLVED
from likelier.records import dataclass

_FLAT = 1e-80
"""The least curvature in a unit step, which keeps quotients finite."""
_FAR_SHARE = 1e6
"""A coordinate follows another by more than this only if the two are not at a saddle."""
_FEW = 64
_MOST_ACROSS_BATCH = 32
"""For larger matrices, one LAPACK call each is quicker than elimination across the batch."""


def diagonal(matrices: Floats) -> Floats:
    """A writable view of each diagonal."""
    view = matrices.diagonal(0, 1, 2)
    view.setflags(write=matrices.flags.writeable)
    return view


def times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("bij,bj->bi", matrices, vectors)  # type: ignore[no-any-return]


def transposed_times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("bij,bi->bj", matrices, vectors)  # type: ignore[no-any-return]


def spread_of(matrices: Floats, owner: Ints, slope: Floats) -> Floats:
    """Each slope times its owner's matrix, with no copy of a large matrix for each slope."""
    if len(matrices) == 1:
        return slope @ matrices[0]  # type: ignore[no-any-return]
    return transposed_times(take(laid_out(matrices, slope.shape[1]), owner), slope)


def dot(a: Floats, b: Floats) -> Floats:
    # The first is quicker to begin, and the second is quicker on each member.
    return np.vecdot(a, b) if len(a) < _FEW else np.einsum("bi,bi->b", a, b)  # type: ignore[no-any-return]


def lengths(vectors: Floats) -> Floats:
    """Safe where squares would overflow or underflow."""
    return np.asarray(np.hypot.reduce(vectors, axis=1, initial=0))


def longest(vectors: Floats) -> Floats:
    """The largest size in each row. NumPy reduces slowly along a short last axis."""
    return np.maximum.reduce(np.abs(vectors.T, order="C"), initial=0)  # type: ignore[no-any-return]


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


def solved(matrices: Floats, held: Mask, *vectors: Floats) -> tuple[list[Floats], Floats]:
    """Each vector divided by its matrix, with every pivot made positive, and the least pivot.

    That is a share of its diagonal entry, so it is above 0 if the matrix is definite. Unlike
    `conjugate`, this is for matrices that are far from singular, and is much quicker.
    """
    n, size = held.shape
    if size > _MOST_ACROSS_BATCH:
        basis = conjugate(np.nan_to_num(matrices, posinf=0, neginf=0), held)
        return [basis.solve(each) for each in vectors], np.where(basis.definite, 1.0, 0.0)
    # Gauss-Jordan elimination, with the batch along the last axis.
    work = np.empty((size, size + len(vectors), n))
    work[:, :size] = matrices.T
    for k, each in enumerate(vectors, size):
        work[:, k] = each.T
    pivots = work.reshape(size * work.shape[1], n)[:: work.shape[1] + 1]
    if np.count_nonzero(held):
        np.copyto(work, 0.0, where=held.T[:, None])
        np.copyto(pivots, 1.0, where=held.T)
    entries = np.abs(pivots)
    for k in range(size):
        rest = work[:, k + 1 :]
        row = rest[k] / np.abs(pivots[k])
        rest -= work[:, k, None] * row
        rest[k] = row
    least = np.minimum.reduce(pivots / entries, initial=1.0)
    return [work[:, k].T for k in range(size, work.shape[1])], least


def _across_batch(
    matrices: Floats, held: Mask, order: Ints | None, terms: Floats
) -> tuple[Floats, Floats]:
    n, size = held.shape
    free = ~held.T
    moves = np.logical_or.reduce(free, 1)
    active = moves.nonzero()[0] if order is None else order[moves[order]]
    free, square = free.take(active, 0), (active[:, None] * size + active).ravel()
    work = matrices.transpose(1, 2, 0).take(active, 0).take(active, 1)
    if np.count_nonzero(free) < free.size:
        work = np.where(free[:, None] & free, work, 0)
    floor = RESOLVED * terms.T.take(active, 0) + _FLAT
    directions, curvatures = np.zeros((size * size, n)), np.zeros((size, n))
    # Each row that has been eliminated makes room for a row of the directions.
    for k, coordinate in enumerate(active.tolist()):
        curvatures[coordinate] = work[k, k]
        shares = _shares(work[k:, k:], floor[k]) if k + 1 < len(active) else None
        work[k] = 0
        work[k, k] = free[k]
        if shares is not None:
            work[:, k + 1 :] -= work[:, k, None] * shares
    directions[square] = work.reshape(len(square), n)
    return directions.reshape(size, size, n).transpose(2, 0, 1), curvatures.T


def _shares(work: Floats, floor: Floats) -> Floats:
    """How the first coordinate follows each other one. Without curvature it follows only so far."""
    pivot, rest = work[0, 0], work[0, 1:]
    size, coupling = np.abs(pivot), np.maximum.reduce(np.abs(rest))
    clear = size > np.maximum(floor, coupling / _FAR_SHARE)
    if np.count_nonzero(clear) < len(clear):
        others = np.abs(work.diagonal().T[1:])
        saddle = np.logical_or.reduce(rest * rest > _FAR_SHARE * size * others)
        kept = clear | ((size > floor) & ~saddle)
        pivot = np.where(kept, pivot, np.maximum(floor, coupling))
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
