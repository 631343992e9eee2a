"""Apply designs to a tile: predictors from coordinates, and row derivatives back to coordinates."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.model.rows import Dense, Design, Sparse

Part = Dense | Sparse | int
"""A part of a design on a tile's rows, or a coordinate that enters directly."""

_UNTHREADED = 2**18
"""OpenBLAS shares a larger product among threads. A narrow one gains nothing by that, and on a
busy machine it loses several times over."""
_SHORTEST_PRODUCT = 256


def on_tile(design: Design, index: Ints | slice) -> Design:
    """A design whose arrays broadcast against a tile. A dense matrix ends in (coordinate, row)."""
    parts = [part.take(index) for part in design]
    if isinstance(index, slice):
        return tuple(parts)
    return tuple(
        Dense(p.index, p.matrix.transpose(1, 0, 2)) if isinstance(p, Dense) else p for p in parts
    )


def predict(design: Design, x: Floats, width: int) -> Floats:
    total: Any = None
    for part in design:
        if isinstance(part, Sparse):
            shared = part.index.ndim == 1
            term = x.take(part.index, 1) if shared else np.take_along_axis(x, part.index, 1)
            term *= part.values
        elif part.matrix.ndim == 2:
            term = x[:, part.index] @ part.matrix
        else:
            term = (x[:, None, part.index] @ part.matrix)[:, 0]
        total = term if total is None else total + term
    return np.zeros((len(x), width)) if total is None else total


def _scatter(index: Ints, values: Floats, size: int) -> Floats:
    """Sum each problem's values by index."""
    flat = np.arange(len(values))[:, None] * size + index
    sums = np.bincount(flat.ravel(), values.ravel(), len(values) * size)
    return sums.reshape(len(values), size).astype(float, copy=False)


def add_linear(target: Floats, design: Sequence[Part], values: Floats) -> None:
    """Add the design's transpose times `values` to one vector for each problem."""
    for part in design:
        if isinstance(part, int):
            target[:, part] += values.sum(axis=1)
        elif isinstance(part, Sparse):
            target += _scatter(part.index, values * part.values, target.shape[1])
        elif part.matrix.ndim == 2:
            target[:, part.index] += values @ part.matrix.T
        else:
            target[:, part.index] += (part.matrix @ values[:, :, None])[:, :, 0]


def add_bilinear(half: Floats, left: Sequence[Part], right: Sequence[Part], values: Floats) -> None:
    """Add to `half` a matrix that, with its transpose, is these symbols' share of the Hessian."""
    same = left is right
    for i, a in enumerate(left):
        for j, b in enumerate(right):
            if not same or i <= j:
                _add_pair(half, a, b, values, 0.5 if same and i == j else 1.0)


def _products(a: Floats, b: Floats, values: Floats) -> Floats:
    """For each problem, the sum over rows of a*b*values, for each pair of coordinates."""
    step = _UNTHREADED // max(a.shape[-2] * b.shape[-2], 1)
    if values.shape[1] <= step or step < _SHORTEST_PRODUCT:
        return (a * values[:, None]) @ b.swapaxes(-1, -2)
    pieces = [slice(first, first + step) for first in range(0, values.shape[1], step)]
    return np.asarray(sum(_products(a[..., p], b[..., p], values[:, p]) for p in pieces))


def _add_pair(half: Floats, a: Part, b: Part, values: Floats, share: float) -> None:
    if isinstance(b, int) or (isinstance(b, Dense) and isinstance(a, Sparse)):
        a, b = b, a
    if isinstance(a, int):
        add_linear(half[:, a], [b], values)
    elif isinstance(a, Dense) and isinstance(b, Dense):
        half[:, a.index[:, None], b.index] += share * _products(a.matrix, b.matrix, values)
    elif isinstance(a, Dense):
        for k, index in enumerate(a.index):
            add_linear(half[:, index], [b], values * a.matrix[..., k, :])
    elif isinstance(b, Sparse):
        problems = np.arange(len(values))[:, None]
        np.add.at(half, (problems, a.index, b.index), share * values * a.values * b.values)
