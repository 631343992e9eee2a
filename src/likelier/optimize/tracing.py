"""The one path follower: trace profiles until their ends have evidence.

Nodes are added by continuation, so a profile first keeps to one branch. Unless the objective is
known to have one maximum, it is then challenged from other points, and any new branch is followed
in turn. Tracing stops when no challenge succeeds, or when a path has spent its evaluations.
"""

from dataclasses import replace

import numpy as np

from likelier.arrays import (
    Ints,
    Mask,
    pairs_with,
)
from likelier.optimize.challenges import Challenges
from likelier.optimize.follower import Follower
from likelier.optimize.maximum import Maximum
from likelier.optimize.nodes import Nodes, Paths
from likelier.optimize.objective import Quantity
from likelier.optimize.region import Region
from likelier.optimize.sets import Evidence, Pieces
from likelier.records import dataclass

_MOST_CYCLES = 8
"""Of continuation and challenge."""


@dataclass(frozen=True)
class Trace:
    pieces: Pieces
    nodes: Nodes
    inside: Mask
    highest: Maximum
    """For each owner, the highest point that was met."""

    def renumbered(self, paths: Ints) -> "Trace":
        """Some of the paths, numbered by their places in `paths`."""
        of_node, node = pairs_with(paths, self.nodes.path)
        of_piece, piece = pairs_with(paths, self.pieces.path)
        pieces = replace(self.pieces[piece], path=of_piece)
        return Trace(
            pieces, replace(self.nodes[node], path=of_node), self.inside[node], self.highest
        )


@np.errstate(all="ignore")
def trace(
    region: Region,
    quantity: Quantity,
    paths: Paths,
    nodes: Nodes | None = None,
    exploring: bool = False,
) -> Trace:
    """Trace each path until it has fallen by its drop, going on from any `nodes` that it has.

    When `exploring`, the paths of one owner share their nodes, and drops count from the highest
    point met. Otherwise each path's answer is the same whatever other paths there are.
    """
    follower = Follower(region, quantity, paths, nodes)
    challenges, active = Challenges(follower, exploring), np.ones(len(paths), bool)
    while active.any():
        follower.extend(active)
        follower.cycle += 1
        if region.unimodal or follower.cycle == _MOST_CYCLES:
            break
        active = challenges.succeed(active)
    profile = follower.profile(np.ones(len(paths), bool))
    pieces = Pieces.join([profile.pieces, _proved(follower)]).merged()
    pieces = challenges.proper_pieces(pieces, profile.nodes[profile.inside])
    return Trace(pieces, profile.nodes, profile.inside, challenges.highest)


def _proved(follower: Follower) -> Pieces:
    """The stretches from the start to each open edge."""
    own = np.flatnonzero(follower.setting.open.any(axis=1))
    paths, is_open = follower.paths[own], follower.setting.open[own]
    x = follower.region.maximum.x[paths.owner]
    ends = np.where(is_open, paths.edges, paths.start[:, None])
    evidence = np.where(np.isinf(ends), Evidence.PROVED_INFINITE, Evidence.BOUND)
    return Pieces(own, ends, evidence, np.stack([x, x], axis=1))
