"""The array types used throughout, and batches of them in which each entry has an owner."""

from collections.abc import Sequence
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from likelier.records import dataclass

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]
Array = TypeVar("Array", bound=NDArray[Any])
_SHORT_AXIS = 8


def laid_out(array: Array, size: int) -> Array:
    """A batch of points with `size` coordinates, or of their derivatives, in the quicker order.

    NumPy's inner loop runs along the axis that varies fastest, which should be a long one.
    """
    return np.asfortranarray(array) if size <= _SHORT_AXIS < len(array) else array  # type: ignore[return-value]


def take(array: Array, index: Ints) -> Array:
    """Some entries along the first axis, in the same layout. Indexing is several times slower."""
    return array.take(index, 0) if array.flags.c_contiguous else array.T.take(index, -1).T  # type: ignore[return-value]


def within(values: Floats, low: Floats | float, high: Floats | float) -> Floats:
    """As `np.clip`, which takes five times as long on a short array."""
    return np.minimum(np.maximum(values, low), high)


@dataclass
class Batch:
    """Arrays with one entry for each member of a batch along their first axis."""

    def __getitem__(self, which: Ints | Mask | slice) -> Self:
        arrays = vars(self).values()
        if not isinstance(which, np.ndarray):
            return type(self)(*[array[which] for array in arrays])
        index: Any = which.nonzero()[0] if which.dtype == bool else which
        return type(self)(*[a.take(index, 0) if a.ndim == 1 else take(a, index) for a in arrays])

    def __setitem__(self, which: Ints | Mask | slice, other: Self) -> None:
        for name, array in vars(self).items():
            array[which] = getattr(other, name)

    def __len__(self) -> int:
        return len(next(iter(vars(self).values())))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def ranks_within(owner: Ints, *keys: Floats | Ints | Mask) -> Ints:
    """Each entry's place among those of its owner, counted from 0 in the order of the keys."""
    order = np.lexsort((*keys[::-1], owner))
    ranks = np.empty(len(owner), np.intp)
    ranks[order] = np.arange(len(owner)) - np.searchsorted(owner[order], owner[order])
    return ranks


def renumbered(codes: Ints) -> tuple[Ints, Ints]:
    """Each entry's rank among the distinct codes, and the first entry that has each."""
    if (bound := int(codes.max(initial=0)) + 1) > 8 * len(codes):
        _, first, ranks = np.unique(codes, return_index=True, return_inverse=True)
        return ranks, first
    first = np.full(bound, -1)
    first[codes[::-1]] = np.arange(len(codes))[::-1]
    return (np.cumsum(first >= 0) - 1)[codes], first[first >= 0]


def pairs_with(left: Ints, right: Ints) -> tuple[Ints, Ints]:
    """The positions of every pair of entries, one from each array, that are equal."""
    order = np.argsort(right, kind="stable")
    first = np.searchsorted(right[order], left)
    counts = np.searchsorted(right[order], left, "right") - first
    own = np.repeat(np.arange(len(left)), counts)
    return own, order[np.arange(len(own)) + (first - np.cumsum(counts) + counts)[own]]


def largest_of(owner: Ints, values: Floats, count: int) -> Floats:
    """The largest value of each of `count` owners, or minus infinity. NaN is passed over."""
    found = np.full(count, -np.inf)
    np.fmax.at(found, owner, values)
    return found


def first_that_holds(verdicts: Sequence[tuple[Mask, int]], otherwise: int) -> Ints:
    """For each entry, the code of the first condition that it meets."""
    found = np.full(len(verdicts[0][0]), int(otherwise), np.intp)
    for holds, code in reversed(verdicts):
        found[holds] = code
    return found


def spread_out(owner: Ints, count: int) -> Mask:
    """At most `count` evenly spaced entries of each owner."""
    rank = ranks_within(owner, np.arange(len(owner)))
    step = np.minimum(count / np.bincount(owner)[owner], 1)
    return np.asarray(np.floor((rank + 1) * step + 0.5) > np.floor(rank * step + 0.5))


def combinations(columns: list[Ints]) -> tuple[Ints, Ints]:
    """The rank of each row's combination of codes, and one row that has each combination."""
    combined = columns[0]
    for codes in columns[1:]:
        combined = np.unique(combined, return_inverse=True)[1] * (codes.max(initial=0) + 1) + codes
    _, first, ranks = np.unique(combined, return_index=True, return_inverse=True)
    return ranks, first
