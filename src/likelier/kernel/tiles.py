"""Cut a batch of problems into rectangles of problems by rows, each small enough for the cache."""

from collections.abc import Iterator

import numpy as np

from likelier.arrays import Ints, Mask
from likelier.records import dataclass

TILE = 16384
_MOST_PADDING = 1.25


@dataclass(frozen=True)
class Tile:
    problems: Ints | slice
    n_problems: int
    first: Ints | int
    """The first row of each problem, or one number if they share their rows."""
    count: Ints | int
    width: int

    def index(self) -> Ints | slice:
        """The rows of each problem. A short problem repeats its last row."""
        if isinstance(self.first, int):
            return slice(self.first, self.first + self.width)
        last: Ints = np.asarray(self.count)[:, None] - 1
        return self.first[:, None] + np.minimum(np.arange(self.width), last)

    def padding(self) -> Mask | None:
        """Where short problems repeat a row, if any does."""
        if isinstance(self.count, int) or self.count[0] == self.width:
            return None
        return np.arange(self.width) >= self.count[:, None]


def tiles(offsets: Ints, groups: Ints) -> Iterator[Tile]:
    if len(offsets) == 2:
        yield from _shared(np.arange(len(groups)), 0, int(offsets[1]))
        return
    first = offsets[groups]
    count = offsets[groups + 1] - first
    if 0 < (width := int(count.max(initial=0))) * len(groups) <= TILE and count.min() == width:
        yield Tile(slice(None), len(groups), first, count, width)
        return
    large = count > TILE // 8
    for group in np.unique(groups[large]):
        problems = np.flatnonzero(groups == group)
        yield from _shared(problems, int(offsets[group]), int(count[problems[0]]))
    small = np.flatnonzero(~large & (count > 0))
    small = small[np.argsort(count[small], kind="stable")]
    sizes = count[small]
    start = 0
    while start < len(small):
        # Padding costs less than another tile when there is little work in all.
        spare = 512 // min(len(small) - start, 512)
        similar = int(np.searchsorted(sizes, sizes[start] * _MOST_PADDING + spare, "right"))
        stop = min(similar, start + max(TILE // int(sizes[similar - 1]), 1))
        chosen = small[start:stop]
        yield Tile(chosen, len(chosen), first[chosen], sizes[start:stop], int(sizes[stop - 1]))
        start = stop


def _shared(problems: Ints, first: int, count: int) -> Iterator[Tile]:
    for row in range(first, first + count, TILE):
        width = min(TILE, first + count - row)
        for start in range(0, len(problems), TILE // width):
            chosen = problems[start : start + TILE // width]
            yield Tile(chosen, len(chosen), row, width, width)
