"""The search for the branches of a profile that continuation cannot reach.

A profile is challenged in three ways. A node that looks able to rise above the top is let go. A
known point inside the region, whose value no piece holds, starts a new piece. And just beyond each
finite end, climbs from many other points look for a branch that is still inside.
"""

from dataclasses import replace

import numpy as np

from likelier.arrays import (
    Floats,
    Ints,
    Mask,
    largest_of,
    pairs_with,
    ranks_within,
    spread_out,
)
from likelier.optimize.basins import let_go
from likelier.optimize.continuation import made_feasible
from likelier.optimize.follower import BUDGET, Follower
from likelier.optimize.matrices import longest
from likelier.optimize.maximum import Outcome
from likelier.optimize.multistart import multistart, screened
from likelier.optimize.nodes import Nodes
from likelier.optimize.profile import Profile
from likelier.optimize.region import Points
from likelier.optimize.sets import Evidence, Pieces
from likelier.optimize.tolerances import (
    NOISE_MARGIN,
    REMOTE,
    SPIKE_HEIGHT,
    TIE,
)

_RELEASES, _BRANCHES = 4, 4
"""The most in one cycle: nodes let go for each owner, and new branches for each end."""
_RISE, _PROMISE = TIE / 10, 10 * TIE
"""Above the top: a height that counts, and the promise of one."""
_PATIENCE = 2
"""The cycle from which the ends of a path are challenged, whatever happens on other paths."""
_CHALLENGE_ROUNDS = ((4, 16), (8, 8), (28, 0))
_CHALLENGE_ROWS, _CHALLENGERS = 2000, (4, 24)
"""Starts are taken from the seeds and from the nodes: as many of each as make this many rows."""
_BEYOND_END, _SLIGHTLY = 2e-5, 0.01
"""As shares of a set's width, or of its drop."""


class Challenges:
    def __init__(self, follower: Follower, exploring: bool) -> None:
        self._follower, self._exploring = follower, exploring
        self._objective, self._paths, region = follower.objective, follower.paths, follower.region
        self.highest = region.maximum[np.arange(len(region.maximum))]
        self._family = self._paths.owner if exploring else np.arange(len(self._paths))
        """Paths of one family share their nodes."""
        self._seeds, self._seed_cycle = region.seeds, np.zeros(len(region.seeds), np.intp)
        self._changed = np.zeros(len(self._paths), bool)
        self._spiked = np.zeros(len(self._paths), bool)
        """Whether a node of the path, let go, has climbed a spike."""
        self._released, self._begun = np.zeros((2, 0), complex)
        """What has been tried already, as a path and a height or a value."""

    def _related(self, paths: Mask) -> Mask:
        return np.isin(self._family, self._family[paths])

    def succeed(self, active: Mask) -> Mask:
        """Challenge some paths, and say which have to be traced further."""
        follower, changed = self._follower, self._changed
        changed[:], profile = False, follower.profile(active)
        self._release(profile)
        self._begin_pieces(follower.profile(active) if changed.any() else profile)
        # Ends may still move while a related path gains pieces. But some paths gain one each cycle.
        moving = self._related(changed) if follower.cycle < _PATIENCE else changed
        if follower.region.challenged and (calm := active & ~moving).any():
            self._beyond_ends(follower.profile(calm) if changed.any() else profile, calm)
        return self._related(changed & (follower.spent < BUDGET))

    def _release(self, profile: Profile) -> None:
        """Let go of the nodes that promise to rise above the top."""
        nodes = profile.nodes
        owner, slope = self._paths.owner[nodes.path], np.abs(nodes.slope)
        rise = np.where(nodes.bend > slope, slope**2 / (2 * nodes.bend), slope / 2)
        uphill = (np.arange(len(nodes)) + np.sign(nodes.slope).astype(np.intp)) % len(nodes)
        overtaken = profile.inside[uphill] & (nodes.path[uphill] == nodes.path)
        overtaken &= nodes.value[uphill] > nodes.value
        excess = nodes.value - NOISE_MARGIN * nodes.noise - self.highest.value[owner]
        # Far out, heights are known better than slopes.
        below = excess < -_SLIGHTLY * self._paths.drop[nodes.path]
        overtaken |= below & (nodes.remoteness > REMOTE)
        hopeful = profile.inside & ((excess > _RISE) | (~overtaken & (excess + rise > _PROMISE)))
        # Past the first node that leads up a spike, the higher ones on its path are no news.
        above = (nodes.outcome <= Outcome.UNFINISHED) & (excess > TIE) & self._objective.has_spikes
        hopeful = (hopeful | above) & ~(above & self._spiked[nodes.path])
        hopeful &= ~np.isin(keys := nodes.path + 1j * nodes.value, self._released)
        hopeful &= ranks_within(self._family[nodes.path], ~hopeful, -excess) < _RELEASES
        if not hopeful.any():
            return
        self._released = np.append(self._released, keys[hopeful])
        self._spiked[nodes.path[hopeful][~self._let_go(owner[hopeful], nodes.warm[hopeful])]] = True

    def _let_go(self, owner: Ints, x: Floats) -> Mask:
        """Climb freely, and record any higher peak. Says which points do not lead up a spike."""
        region = self._follower.region
        held = [equation[owner] for equation in region.held]
        found = let_go(self._objective, x, region.problems[owner], held)
        height = found.assured
        best = (ranks_within(owner, -height) == 0) & (height > self.highest.assured[owner] + _RISE)
        self.highest[owner[best]] = found[best]
        if self._exploring:
            top, risen = self._follower.setting.top, self.highest.value[self._paths.owner]
            self._changed |= risen > top + TIE
            top[:] = risen
            self._seeds = Points.join([Points(owner, found.x, found.value)[best], self._seeds])
            self._seed_cycle = np.append(0 * owner[best] + self._follower.cycle, self._seed_cycle)
        return np.asarray(height > -np.inf)

    def _are_proper(self, path: Ints, x: Floats) -> Mask:
        """Which points of some paths do not owe their heights to a spike."""
        owner, proper = self._paths.owner[path], np.ones(len(path), bool)
        if (ordinary := self._follower.region.ordinary) and self._objective.has_spikes:
            proper = ordinary(x, owner) > self._follower.setting.cutoff[path]
            # Parts that tie in their order are one more special case.
            space, problems = self._objective.space, self._follower.problems[path]
            proper |= space.on_inequality(x, problems, space.unit[problems])
            if not proper.all():
                proper[~proper] = self._let_go(owner[~proper], x[~proper])
        return proper

    def _admit(self, path: Ints, at: Floats, points: Points) -> None:
        """Begin new branches. The side of a spike is left out with the spike."""
        kept = self._are_proper(path, points.x)
        self._spiked[path[~kept & (points.value > self._follower.setting.top[path])]] = True
        self._changed |= self._follower.admit(path[kept], at[kept], points.x[kept])

    def proper_pieces(self, pieces: Pieces, inside: Nodes) -> Pieces:
        """Without any separate piece that is only the side of a spike."""
        start = self._paths.start[pieces.path]
        apart = (start < pieces.ends[:, 0]) | (start > pieces.ends[:, 1])
        doubted = apart & (pieces.evidence == Evidence.DEGENERATE).any(axis=1)
        piece, node = pairs_with(np.where(doubted, pieces.path, -1), inside.path)
        within = inside.at[node] == inside.at[node].clip(*pieces.ends[piece].T)
        piece, node = piece[within], node[within]
        doubted[piece[self._are_proper(inside.path[node], inside.warm[node])]] = False
        return pieces[~doubted]

    def _begin_pieces(self, profile: Profile) -> None:
        """Put a node at known points of the region that no piece holds."""
        follower, paths, nodes, pieces = (
            self._follower,
            self._paths,
            profile.nodes,
            profile.pieces.merged(),
        )
        inside = Points(paths.owner[nodes.path], nodes.x, nodes.value)[
            profile.inside & self._exploring
        ]
        known, shown = Points.join([self._seeds, inside]), np.unique(nodes.path)
        place, point = pairs_with(paths.owner[shown], known.owner)
        known = Points.join([replace(known[point], owner=shown[place]), self._past_poles(pieces)])
        top, cutoff = follower.heights(known.owner).T
        within = known.value > cutoff + _SLIGHTLY * (top - cutoff)
        known = known[within & ((known.value < top + TIE) | (not self._objective.has_spikes))]
        path, at = known.owner, follower.quantity(known.x, paths.item[known.owner], 0)[0]
        missed = (at > follower.setting.bounds[path, 0]) & (at < follower.setting.bounds[path, 1])
        # A point on a numerical bound shows nothing, but one on an edge of the range is real.
        missed |= (at[:, None] == paths.edges[path]).any(axis=1) & np.isfinite(at)
        missed &= ~follower.setting.open[path, (at > paths.start[path]).astype(np.intp)]
        point, piece = pairs_with(path, pieces.path)
        room = _BEYOND_END * np.minimum(profile.width[path], paths.axis[path].rate(at))[point]
        missed[point[np.abs(at[point] - at[point].clip(*pieces.ends[piece].T)) <= room]] = False
        missed[missed] = ~np.isin((path + 1j * at)[missed], self._begun)
        # The highest, the first and the last of each path.
        ranks = [ranks_within(path, ~missed, key) for key in (-known.value, at, -at)]
        chosen = missed & (np.min(ranks, axis=0) == 0)
        self._begun = np.append(self._begun, (path + 1j * at)[chosen])
        self._admit(path[chosen], at[chosen], known[chosen])

    def _past_poles(self, pieces: Pieces) -> Points:
        """A ratio that goes to infinity may come back from the other side, just further on."""
        follower = self._follower
        derived = follower.quantity.coordinate(self._paths.item[pieces.path]) < 0
        piece, side = np.nonzero(np.isinf(pieces.ends) & derived[:, None])
        path, end = pieces.path[piece], pieces.x[piece, side]
        x = end + _SLIGHTLY * (end - follower.region.maximum.x[self._paths.owner[path]])
        x = np.clip(x, *self._objective.space.box(problems := follower.problems[path]))
        return Points(path, x, self._objective(x, problems, 0).value if len(x) else np.zeros(0))

    def _challengers(self, profile: Profile, node: Ints) -> tuple[Floats, Ints]:
        """The starts not yet tried at the ends of some nodes, and the end of each."""
        nodes, path, seeds = profile.nodes, profile.nodes.path[node], self._seeds
        count = int(np.clip(_CHALLENGE_ROWS // self._objective.cost, *_CHALLENGERS))
        own = np.flatnonzero(ranks_within(seeds.owner, np.arange(len(seeds))) < count)
        inside = np.flatnonzero(profile.inside)
        outermost = np.diff(nodes.path[inside], prepend=-1, append=-1) != 0
        family = self._family[nodes.path]
        spread = spread_out(family[inside], count if self._exploring else _CHALLENGERS[0])
        # A step that went too far may have kept to a branch that later ones left.
        outside = np.flatnonzero(~profile.inside & (nodes.outcome == Outcome.CONVERGED))
        outside = outside[spread_out(nodes.path[outside], _CHALLENGERS[0])]
        inside = inside[spread | outermost[1:] | outermost[:-1]]
        by_seed, seed = pairs_with(self._paths.owner[path], seeds.owner[own])
        by_node, other = pairs_with(self._family[path], family[inside])
        by_path, beyond = pairs_with(path, nodes.path[outside])
        end, chosen = (
            np.concatenate([by_seed, by_node, by_path]),
            np.append(inside[other], outside[beyond]),
        )
        made = np.append(self._seed_cycle[own[seed]], nodes.cycle[chosen])
        fresh = made >= nodes.challenged[node[end]]
        return np.vstack([seeds.x[own[seed]], nodes.warm[chosen]])[fresh], end[fresh]

    def _beyond_ends(self, profile: Profile, active: Mask) -> None:
        """Look just beyond each finite end for a branch that is still inside."""
        follower, (node, side, value) = self._follower, profile.finite_ends()
        path, (starts, end) = profile.nodes.path[node], self._challengers(profile, node)
        follower.nodes.challenged[np.flatnonzero(active[follower.nodes.path])[node]] = (
            follower.cycle
        )
        if not len(starts):
            return
        step = side * np.minimum(profile.width[path], self._paths.axis[path].rate(value))
        at, heights = value + _BEYOND_END * step, follower.heights(path)
        at = at.clip(*follower.setting.bounds[path].T)
        where = follower.problems[path], follower.equations(path, at)
        if self._objective.has_inequalities:
            starts = made_feasible(
                self._objective, starts, where[0][end], [e[end] for e in where[1]]
            )
        if self._objective.cost > _CHALLENGE_ROWS:
            starts, end = screened(self._objective, starts, end, *where, _CHALLENGERS[0])
        found, end = multistart(
            self._objective, starts, end, *where, rounds=_CHALLENGE_ROUNDS, compared_with=heights
        )
        spent = largest_of(end, found.evaluations / 2, len(path)).clip(0)
        np.add.at(follower.spent, path, spent.astype(np.intp))
        top, cutoff = heights[end].T
        # One that was stopped far above the top is to be let go.
        above = (found.assured > top + SPIKE_HEIGHT) & ~self._spiked[path[end]]
        counts = found.converged | above | (not self._objective.has_spikes)
        level = np.where(counts, (found.assured_if_held - cutoff) / (top - cutoff), -np.inf)
        better = level > 10 * _BEYOND_END
        # One of each height, and another that is far out, where a branch is likely to stay level.
        remoteness = longest(self._objective.space.log_sizes(found.x, where[0][end]))
        rising = ~found.converged & self._objective.has_spikes
        kind = np.where(rising, 0, 1 + 2 * np.round(level / _SLIGHTLY) + (remoteness > REMOTE))
        better &= ranks_within(end + len(path) * kind, ~better, remoteness) == 0
        # The best may be the old branch, about to fail again. So the next few begin further out.
        rank = ranks_within(end, ~better, rising, -level)
        better &= rank < _BRANCHES
        path, at = path[end], at[end] + _SLIGHTLY * rank * step[end]
        better &= ~np.isin(path + 1j * at, self._begun)
        self._begun = np.append(self._begun, (path + 1j * at)[better])
        self._admit(path[better], at[better], Points(path, found.x, found.value)[better])
