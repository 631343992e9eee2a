"""Confidence sets as pieces, each end of which carries the evidence for it."""

from enum import IntEnum

import numpy as np

from likelier.arrays import Batch, Floats, Ints
from likelier.records import dataclass

SIDES = np.array([-1.0, 1.0])
_TOUCHING = 1e-5
"""As a share of the width of two pieces, or of the size of their nearer ends."""


class Evidence(IntEnum):
    SOLVED = 0
    """A constrained maximum lies at the cutoff."""
    JUMP = 1
    """The profile is above the cutoff on one side of this value, and below it on the other."""
    BOUND = 2
    """The profile is above the cutoff as far as a bound or an inequality lets the quantity go."""
    PROVED_INFINITE = 3
    """A null or recession direction, or a special case in which it is idle, takes it there."""
    LIMIT_FOUND = 4
    """The profile converges, on the way there, to a height above the cutoff."""
    DEGENERATE = 5
    """Beyond this value the only maxima are spikes, which are left out."""
    NOT_FOUND = 6
    """The end lies somewhere beyond this value."""


@dataclass
class Pieces(Batch):
    """Stretches of sets, in order. The second axis holds the lower and the upper end."""

    path: Ints
    ends: Floats
    evidence: Ints
    x: Floats
    """The point at each end, or the last one on the way there."""

    def merged(self) -> "Pieces":
        """With those joined that overlap, or that are not shown to have a gap between them."""
        if (self.path[1:] > self.path[:-1]).all():
            return self
        pieces = self[np.lexsort((self.ends[:, 0], self.path))]
        kept, last = np.ones(len(pieces), bool), 0
        for k in (np.flatnonzero(np.diff(pieces.path) == 0) + 1).tolist():
            last = k - 1 if kept[k - 1] else last
            corners = pieces.ends[[last, k]]
            unproved = max(pieces.evidence[last, 1], pieces.evidence[k, 0]) >= Evidence.DEGENERATE
            if unproved or corners[1, 0] - corners[0, 1] <= _touching(corners):
                kept[k] = False
                if corners[1, 1] > corners[0, 1]:
                    for array in (pieces.ends, pieces.evidence, pieces.x):
                        array[last, 1] = array[k, 1]
        return pieces[kept]


def _touching(corners: Floats) -> float:
    finite = corners[np.isfinite(corners)]
    inner = np.abs([corners[0, 1], corners[1, 0]]).max()
    return float(_TOUCHING * min(np.ptp(finite), inner)) if len(finite) else 0.0
