"""The pieces of a confidence set, and the gaps that a long stride along a profile can jump."""

import math
from typing import NamedTuple

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.estimate.maximiser import maximise
from likelier.estimate.quantities import Quantities
from likelier.estimate.tether import Spring, Tethered
from likelier.inference.ends import find_ends
from likelier.inference.errands import End, compressed_for, units_of
from likelier.inference.optimum import Optimum

SIDES = np.array([-1.0, 1.0])
_PROBES = 24
_REACH = 6.0
"""On a log scale: how far out gaps are looked for."""


class Piece(NamedTuple):
    low: float
    high: float
    low_kind: int
    high_kind: int

    @property
    def _slack(self) -> float:
        finite = [
            abs(end) for end in (self.high - self.low, self.low, self.high) if math.isfinite(end)
        ]
        return 1e-5 * finite[0] if finite else 0.0

    def holds(self, values: Floats) -> Mask:
        return (values >= self.low - self._slack) & (values <= self.high + self._slack)

    @property
    def verified(self) -> tuple[float, float]:
        ends = (self.low, self.low_kind), (self.high, self.high_kind)
        low, high = (math.nan if kind >= End.SPIKE else end for end, kind in ends)
        return low, high


def merged(pieces: list[Piece]) -> list[Piece]:
    """Join pieces that touch. A walk that failed just where another found the end adds nothing."""
    found: list[Piece] = []
    for piece in sorted(pieces):
        if not found or not found[-1].holds(np.array(piece.low)):
            found.append(piece)
            continue
        pair, slack = (found.pop(), piece), 10 * max(piece._slack, 0)
        low = min(pair, key=lambda p: p.low + slack * (p.low_kind >= End.SPIKE))
        high = max(pair, key=lambda p: p.high - slack * (p.high_kind >= End.SPIKE))
        found.append(Piece(low.low, high.high, low.low_kind, high.high_kind))
    return found


def split_at_gaps(
    optimum: Optimum,
    quantities: Quantities,
    which: Ints,
    items: Ints,
    root: Floats,
    sets: list[list[Piece]],
    points: list[Floats],
) -> list[list[Piece]]:
    """Probe across each piece from the nearest `points` of its set, and walk to any gap's ends."""
    owner = np.repeat(np.arange(len(sets)), [len(pieces) for pieces in sets])
    if not len(owner):
        return sets
    pieces = [piece for own in sets for piece in own]
    probe = np.repeat(owner, _PROBES)
    level, x, outside = _probe(
        optimum,
        quantities,
        which[probe],
        items[probe],
        root[probe],
        pieces,
        [points[k] for k in owner],
    )

    # Each stretch of probes that are outside has one that is inside on either hand.
    outside = outside.reshape(-1, _PROBES)
    outside &= (np.cumsum(~outside, axis=1) > 0) & (np.cumsum(~outside[:, ::-1], axis=1) > 0)[
        :, ::-1
    ]
    turns = np.flatnonzero(np.diff(outside.ravel()))
    if not len(turns):
        return sets
    side = np.resize([1.0, -1.0], len(turns))
    start, barrier = turns + (side < 0), turns + (side > 0)
    own = probe[start]
    errands = optimum.errands(quantities, which[own], items[own], side, root[own])
    errands.x[:], errands.anchor[:], errands.barrier[:] = x[start], x[start], level[barrier]
    errands.tangent[:], errands.se[:] = 0, np.nan
    ends = find_ends(optimum, quantities, which[own], errands)

    found = [list(own) for own in sets]
    for k in range(0, len(turns), 2):
        low, high = ends.value[k : k + 2].tolist()
        if low < high and low <= level[barrier[k + 1]] and high >= level[barrier[k]]:
            found[own[k]] = _without(
                found[own[k]], Piece(low, high, *ends.kind[k : k + 2].tolist())
            )
    return found


def _without(pieces: list[Piece], gap: Piece) -> list[Piece]:
    found = []
    for piece in pieces:
        if piece.low < gap.low and gap.high < piece.high:
            found.append(piece._replace(high=gap.low, high_kind=gap.low_kind))
            piece = piece._replace(low=gap.high, low_kind=gap.high_kind)
        found.append(piece)
    return found


def _probe(
    optimum: Optimum,
    quantities: Quantities,
    which: Ints,
    items: Ints,
    root: Floats,
    pieces: list[Piece],
    points: list[Floats],
) -> tuple[Floats, Floats, Mask]:
    """The value of each probe, the best point found for it, and whether that is outside."""
    n, problem = len(which), optimum.problem
    errands = optimum.errands(quantities, which, items, np.ones(n), root)
    # The estimate of a set that is wide open is no landmark. Gaps lie near the moderate values.
    wide = np.repeat([piece.high - piece.low for piece in pieces], _PROBES) > 20 * errands.se
    errands.se[wide | (errands.se > 3 * units_of(problem, quantities, errands))] = np.nan
    compressed = compressed_for(problem, quantities, errands)
    low, high = (
        compressed.compress(np.repeat([piece[k] for piece in pieces], _PROBES)) for k in (0, 1)
    )
    low, high = (
        np.maximum(low, np.minimum(high, 0) - _REACH),
        np.minimum(high, np.maximum(low, 0) + _REACH),
    )
    spacing = np.maximum(high - low, 1e-9) / _PROBES
    aim = low + spacing * (np.arange(n) % _PROBES + 0.5)

    starts = np.empty((n, 2, errands.x.shape[1]))
    for k, known in enumerate(points):
        own = slice(k * _PROBES, (k + 1) * _PROBES)
        at = compressed.values(known, np.full(len(known), own.start))
        order = np.argsort(at)
        above = np.searchsorted(at[order], aim[own])[:, None]
        starts[own] = known[order[np.clip(above - [1, 0], 0, len(known) - 1)]]
    twice = np.repeat(np.arange(n), 2)
    spring = Spring(compressed, twice, aim[twice], (1e3 * (root / spacing) ** 2)[twice])
    tethered, everyone = Tethered(problem, errands.group[twice], [spring]), np.arange(2 * n)
    peak = maximise(tethered, np.concatenate(starts), everyone, limit=25)
    # With the spring's penalty counted, a point that could not get there is outside too.
    value = np.where(peak.spike, -np.inf, peak.value).reshape(n, 2)
    outside = 2 * (errands.top - value.max(axis=1)) > root**2 + 1e-3
    best = peak.anchor.reshape(n, 2, -1)[np.arange(n), value.argmax(axis=1)]
    return compressed.expand(aim), best, outside
