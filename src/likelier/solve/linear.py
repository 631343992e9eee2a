"""Symmetric linear systems in batches, safe for matrices that are singular or indefinite."""

from dataclasses import dataclass

import numpy as np

from likelier.arrays import Floats, Mask

FLOOR = 1e-14
"""Eigenvalues of a matrix with a unit diagonal are rounding error below this."""


def diagonal(matrices: Floats) -> Floats:
    """A writable view of each diagonal."""
    return np.einsum("bii->bi", matrices)  # type: ignore[no-any-return]


def times(matrices: Floats, vectors: Floats) -> Floats:
    return np.einsum("bij,bj->bi", matrices, vectors)  # type: ignore[no-any-return]


def lengths(vectors: Floats) -> Floats:
    """Safe where squares would overflow or underflow."""
    return np.asarray(np.hypot.reduce(vectors, axis=1, initial=0))


def lengthwise(array: Floats) -> Floats:
    """Many small problems laid out along the batch, so that NumPy's inner loops are long."""
    return np.asfortranarray(array) if len(array) > 200 and array.shape[-1] <= 6 else array


def longest(vectors: Floats) -> Floats:
    """The largest size in each row. NumPy reduces slowly along a short last axis."""
    return np.asarray(np.abs(vectors.T, order="C").max(axis=0, initial=0))


def dot(a: Floats, b: Floats) -> Floats:
    return np.einsum("bi,bi->b", a, b)  # type: ignore[no-any-return]


def balanced(matrices: Floats, held: Mask | None = None) -> tuple[Floats, Floats]:
    """Matrices scaled to a unit diagonal, and the scales. Held rows become the identity's."""
    size = np.abs(matrices.diagonal(0, 1, 2))
    absent = size == 0 if held is None else held | (size == 0)
    scale = np.where(absent, 0.0, 1 / np.sqrt(np.where(absent, 1.0, size)))
    scaled = matrices * scale[:, :, None] * scale[:, None, :]
    diagonal(scaled)[absent] = 1.0
    return scaled, scale


@dataclass(frozen=True)
class Inverse:
    """Each matrix's inverse as `root @ root.T`, with every eigenvalue made positive."""

    root: Floats
    """For an indefinite matrix, the first column is the direction of most negative curvature."""
    least: Floats
    """The least eigenvalue once scaled or, for a definite matrix, a value of about its size."""

    def solve(self, vectors: Floats) -> Floats:
        return times(self.root, np.einsum("bji,bj->bi", self.root, vectors))


def invert(matrices: Floats, held: Mask | None = None) -> Inverse:
    """Solutions are 0 in held coordinates, and in those whose diagonal entry is 0."""
    scaled, scale = balanced(matrices, held)
    n_problems, size, _ = scaled.shape
    if size == 0:
        return Inverse(scaled, np.ones(n_problems))
    if n_problems * size**2 < 400:
        root, least = _spectral(scaled)
    else:
        root, least = _triangular(scaled) if size <= 12 else _triangular_each(scaled)
        if len(hard := np.flatnonzero(~(least > 1e-9))):
            root[hard], least[hard] = _spectral(scaled[hard])
    return Inverse(root * scale[:, :, None], least)


def _spectral(matrices: Floats) -> tuple[Floats, Floats]:
    values, vectors = np.linalg.eigh(matrices)
    return vectors / np.sqrt(np.maximum(np.abs(values), FLOOR))[:, None, :], values[:, 0]


def _triangular(matrices: Floats) -> tuple[Floats, Floats]:
    """Cholesky's method across the batch, for LAPACK's call costs more than a small matrix does."""
    size = matrices.shape[1]
    work = np.ascontiguousarray(matrices.transpose(1, 2, 0)).copy()
    root = np.zeros_like(work)
    root[np.arange(size), np.arange(size)] = 1
    least = np.ones(len(matrices))
    with np.errstate(all="ignore"):
        for k in range(size):
            least = np.minimum(least, work[k, k])
            shares = work[k, k + 1 :] / work[k, k]
            work[k + 1 :, k + 1 :] -= work[k + 1 :, k, None] * shares
            root[: k + 1, k + 1 :] -= root[: k + 1, k, None] * shares
            root[: k + 1, k] /= np.sqrt(work[k, k])
    return lengthwise(root.transpose(2, 0, 1)), least


def _triangular_each(matrices: Floats) -> tuple[Floats, Floats]:
    from scipy.linalg.lapack import dpotrf, dtrtri

    root, least = np.zeros_like(matrices), np.zeros(len(matrices))
    for k, matrix in enumerate(matrices):
        factor, failed = dpotrf(matrix)
        if not failed:
            root[k], least[k] = dtrtri(factor)[0], np.diag(factor).min() ** 2
    return root, least
