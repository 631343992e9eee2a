"""Weighted sums over the nodes of a rule, for a batch of integrals."""

import numpy as np

from likelier.arrays import Floats

NO_WEIGHT = 1e-30
"""A node with a smaller share of its integral counts for nothing, whatever its values."""
_FEW_PRODUCTS = 40
"""For each cell. Up to this many, einsum is quicker than a product of matrices."""


def mean_over_nodes(values: Floats, weights: Floats) -> Floats:
    """Where a node has no weight, a derivative need not exist."""
    found: Floats = np.einsum("...kc,kc->...c", values, weights)
    if np.isfinite(found.sum()):
        return found
    return np.asarray(
        np.einsum("...kc,kc->...c", np.where(np.abs(weights) > NO_WEIGHT, values, 0), weights)
    )


def products(left: Floats, right: Floats) -> Floats:
    """For each cell, the sums over the middle axis: (p, r, c) and (q, r, c) give (p, q, c)."""
    if len(left) * min(len(right), 8) <= _FEW_PRODUCTS and left.shape[1] < left.shape[2]:
        return np.asarray(np.einsum("prc,qrc->pqc", left, right))
    a, b = (np.ascontiguousarray(each.transpose(2, 0, 1)) for each in (left, right))
    return np.asarray((a @ b.swapaxes(1, 2)).transpose(1, 2, 0))
