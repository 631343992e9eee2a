"""Profile confidence sets: every piece, with each end verified."""

from dataclasses import dataclass, field

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.estimate.quantities import LinearQuantities, Quantities, parameters_of
from likelier.inference.ends import find_ends, mirror_images, troubled
from likelier.inference.errands import End, Ends
from likelier.inference.gaps import SIDES, Piece, merged, split_at_gaps
from likelier.inference.locate import Kind, Located
from likelier.inference.optimum import Optimum
from likelier.inference.sightings import Sightings

_MOST_ROUNDS = 4
_SEEDS_A_ROUND = 12
_LOPSIDED = 1.6
"""An end this many times as far, or as near, as a parabola would put it may have a rival."""


@dataclass
class Sets:
    """On the inner scale, with the lower and the upper end along the last axis."""

    ends: Floats
    kinds: Ints
    wild: Mask
    """Whether the profile was nothing like a parabola."""
    seen: Sightings
    pieces: dict[int, list[tuple[float, float]]] = field(default_factory=dict)
    """For each set that has gaps."""


@dataclass
class _Search:
    """Set k is of item `items[k]` in the group at position `which[k]`."""

    optimum: Optimum
    quantities: Quantities
    which: Ints
    items: Ints
    root: Floats
    seen: Sightings

    def ends(self, owner: Ints, side: Ints, x: Floats | None = None) -> tuple[Ends, Floats]:
        """Ends of the pieces that hold the points, or the estimates. Also the standard errors."""
        which, root = self.which[owner], self.root[owner, side]
        errands = self.optimum.errands(self.quantities, which, self.items[owner], SIDES[side], root)
        if x is not None:
            errands.x[:], errands.anchor[:], errands.tangent[:], errands.se[:] = x, x, 0, np.nan
        return find_ends(self.optimum, self.quantities, which, errands, self.seen), errands.se

    def inside(self, k: int, x: Floats) -> Floats:
        """Those of some points that lie in set k's region, highest first."""
        position = self.which[k]
        value = self.optimum.problem.values(x, np.full(len(x), self.optimum.groups[position]))
        order, cutoff = (
            np.argsort(-value),
            self.optimum.peak.value[position] - self.root[k].min() ** 2 / 2,
        )
        return np.asarray(x[order[value[order] > cutoff]])

    def levels(self, k: int, x: Floats) -> Floats:
        return self.quantities.values(x, np.full(len(x), self.items[k]))


@np.errstate(all="ignore")
def confidence_sets(
    optimum: Optimum,
    quantities: Quantities,
    which: Ints,
    items: Ints,
    located: Located,
    root: Floats,
) -> Sets:
    """`root` holds the square root of the cutoff for each set's lower and upper end."""
    n, search = len(which), _Search(optimum, quantities, which, items, root, Sightings(optimum))
    edges = np.stack(quantities.scales[items].edges, axis=1)
    sets = Sets(edges, np.full((n, 2), End.EDGE, dtype=np.intp), np.zeros(n, bool), search.seen)
    known = located.kind != Kind.UNIDENTIFIED
    owner, side = np.nonzero(known[:, None] & (located.estimate[:, None] != edges))
    ends, se = search.ends(owner, side)
    sets.ends[owner, side], sets.kinds[owner, side] = ends.value, ends.kind
    reach = np.abs(ends.value - located.estimate[owner]) / (root[owner, side] * se)
    sets.wild[owner[ends.walked | ~(np.abs(np.log(reach)) < np.log(_LOPSIDED))]] = True

    # An estimate on a wall is itself the end on that side.
    gaps = np.abs(sets.ends - located.estimate[:, None])
    stays = (located.kind >= Kind.EDGE)[:, None] & (sets.kinds == End.LIMIT)
    stays &= gaps <= 1e-6 * gaps[:, ::-1]
    sets.ends[stays] = np.broadcast_to(located.estimate[:, None], (n, 2))[stays]

    seeds = {} if (sets.kinds == End.SOLVED).all() else _far_seeds(search, sets, owner, ends)
    doubtful = {*np.flatnonzero(known & troubled(optimum)[which]).tolist(), *seeds}
    if doubtful:
        _complete(search, sets, sorted(doubtful), seeds)
    return sets


def _far_seeds(search: _Search, sets: Sets, owner: Ints, ends: Ends) -> dict[int, Floats]:
    """Points that may lie in parts of a set that can be reached only through infinity."""
    optimum, found = search.optimum, []
    if not optimum.problem.single_peak and len(open_ := np.flatnonzero(ends.kind == End.EDGE)):
        images = mirror_images(optimum, search.which[owner[open_]], ends.x[open_])
        found.append((owner[open_], images))
    odd = np.unique(owner[(sets.kinds[owner] != End.SOLVED).any(axis=1)])
    free = np.flatnonzero(optimum.problem.coordinates.free)
    if not isinstance(search.quantities, LinearQuantities) and len(odd) and len(free):
        # A ratio passes through infinity, and a square turns back, inside one connected region.
        parameters = parameters_of(optimum.problem.coordinates, free)
        own, item, side = (a.ravel() for a in np.meshgrid(odd, np.arange(len(free)), [0, 1]))
        which, root = search.which[own], 0.999 * search.root[own, side]
        errands = optimum.errands(parameters, which, item, SIDES[side], root)
        found.append((own, find_ends(optimum, parameters, which, errands).x))
    seeds: dict[int, Floats] = {}
    for own, x in found:
        usable = ~np.isnan(x).any(axis=1)
        for k in np.unique(own[usable]).tolist():
            seeds[k] = np.vstack([seeds.get(k, x[:0]), x[usable & (own == k)]])
    return seeds


def _complete(search: _Search, sets: Sets, doubtful: list[int], seeds: dict[int, Floats]) -> None:
    """Add a piece for each known point that the sets miss, then cut out any gaps."""
    pieces = {k: [Piece(*sets.ends[k].tolist(), *sets.kinds[k].tolist())] for k in doubtful}
    nothing = search.optimum.peak.x[:0]

    def known_points(k: int) -> Floats:
        return search.inside(
            k, np.vstack([search.seen.of(int(search.which[k])), seeds.get(k, nothing)])
        )

    for _ in range(_MOST_ROUNDS):
        missed = {
            k: _missed(pieces[k], search.levels(k, x := known_points(k)), x) for k in doubtful
        }
        owner = np.repeat(doubtful, [2 * len(x) for x in missed.values()])
        if not len(owner):
            break
        x = np.repeat(np.vstack(list(missed.values())), 2, axis=0)
        ends, _ = search.ends(owner, np.arange(len(owner)) % 2, x)
        for k, values, kinds in zip(
            owner[::2].tolist(), ends.value.reshape(-1, 2), ends.kind.reshape(-1, 2), strict=True
        ):
            pieces[k] = merged([*pieces[k], Piece(*values.tolist(), *kinds.tolist())])

    rough = np.array(doubtful, dtype=np.intp)[troubled(search.optimum)[search.which[doubtful]]]
    points = [
        np.vstack([search.optimum.peak.anchor[search.which[k]], known_points(k)]) for k in rough
    ]
    request = (
        search.which[rough],
        search.items[rough],
        search.root[rough].min(axis=1, initial=np.inf),
    )
    split = split_at_gaps(
        search.optimum, search.quantities, *request, [pieces[k] for k in rough], points
    )
    pieces |= dict(zip(rough.tolist(), split, strict=True))
    for k, own in pieces.items():
        sets.ends[k], sets.kinds[k] = (
            (own[0].low, own[-1].high),
            (own[0].low_kind, own[-1].high_kind),
        )
        if len(own) > 1:
            sets.pieces[k] = [piece.verified for piece in own]


def _missed(pieces: list[Piece], levels: Floats, x: Floats) -> Floats:
    """Some points whose values no piece holds: the outermost, and the highest of the others."""
    held = np.any([piece.holds(levels) for piece in pieces], axis=0)
    if not len(out := np.flatnonzero(~held & np.isfinite(levels))):
        return x[:0]
    outermost = out[[levels[out].argmin(), levels[out].argmax()]]
    return np.asarray(x[np.unique([*outermost, *out[:_SEEDS_A_ROUND]])])
