"""The one path follower: solve for the nodes that a profile asks for, until its ends have evidence.

Nodes are added by continuation, so a profile first keeps to one branch. Unless the objective is
known to have one maximum, it is then challenged in three ways. A node that looks able to rise above
the top is let go. A known point inside the region, whose value no piece holds, starts a new piece.
And just beyond each finite end, climbs from many other points look for a branch that is still
inside. Tracing stops when no challenge succeeds, or when a path has spent its evaluations.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from likelier.arrays import (
    Batch,
    Floats,
    Ints,
    Mask,
    largest_of,
    pairs_with,
    ranks_within,
    spread_out,
)
from likelier.optimize.constraints import Equals
from likelier.optimize.continuation import POOR_GUESS, follow, made_feasible, predicted
from likelier.optimize.matrices import longest
from likelier.optimize.maximum import Maximum, Outcome, without_spikes
from likelier.optimize.multistart import multistart, screened
from likelier.optimize.newton import Climbs, maximize
from likelier.optimize.nodes import Nodes, Paths, Steps
from likelier.optimize.objective import Objective, Quantity, capacity, slices
from likelier.optimize.profile import Profile, Setting
from likelier.optimize.sets import SIDES, Evidence, Pieces
from likelier.optimize.tolerances import (
    HIGHER,
    HORIZON,
    LARGEST,
    LARGEST_LOG,
    NOISE_MARGIN,
    REMOTE,
    SPIKE_HEIGHT,
    TIE,
)

_MOST_CYCLES, _BUDGET = 8, 1200
"""Cycles of challenges, and evaluations for one path."""
_ITERATIONS, _BARRIER_ITERATIONS, _RELEASE_ITERATIONS = 40, 60, 80
_ROUND = 8
"""After this many iterations, the paths whose nodes are ready go on without the others."""
_RELEASES, _BRANCHES = 4, 4
"""The most in one cycle: nodes let go for each owner, and new branches for each end."""
_MODES_FOLLOWED, _STEPS_FROM_A_MODE = 2, 5
_RISE, _PROMISE = TIE / 10, 10 * TIE
"""Above the top: a height that counts, and the promise of one."""
_CHALLENGE_ROUNDS = ((2, 6), (8, 3), (30, 0))
_CHALLENGE_ROWS, _CHALLENGERS = 2000, (4, 24)
"""Starts are taken from the seeds and from the nodes: as many of each as make this many rows."""
_BEYOND_END, _SLIGHTLY = 2e-5, 0.01
"""As shares of a set's width, or of its drop."""
_MOST_LANDMARKS = 48
"""A path keeps this many that are spread out, and as many that are near its maximum."""


@dataclass
class Points(Batch):
    owner: Ints
    x: Floats
    value: Floats


@dataclass(frozen=True)
class Region:
    """Some maxima, and what else is known of the objective around them. Arrays are by owner."""

    objective: Objective
    problems: Ints
    maximum: Maximum
    unimodal: bool
    seeds: Points
    """Other points, the most telling first."""
    held: Sequence[Equals] = ()
    modes: Points | None = None
    """The other local maxima."""
    challenged: bool = True
    """Whether to look for other branches beyond each end."""
    admits: Callable[[Floats, Ints], Mask] | None = field(default=None, repr=False)
    """Given points and their owners, which of them may begin a new branch."""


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
    follower = _Follower(region, quantity, paths, nodes)
    challenges, active = _Challenges(follower, exploring), np.ones(len(paths), bool)
    while active.any():
        follower.extend(active)
        follower.cycle += 1
        if region.unimodal or follower.cycle == _MOST_CYCLES:
            break
        active = challenges.succeed(active)
    profile = follower.profile(np.ones(len(paths), bool))
    pieces = profile.pieces.merged()
    pieces = pieces[~_at_foot_of_spike(pieces, profile.nodes[profile.inside], paths)]
    return Trace(pieces, profile.nodes, profile.inside, challenges.highest)


def _at_foot_of_spike(pieces: Pieces, inside: Nodes, paths: Paths) -> Mask:
    """The separate pieces that hold no peak, but only rise from the cutoff to a spike."""
    start, found = paths.start[pieces.path], np.zeros(len(pieces), bool)
    upward = (pieces.ends[:, 0] > start).astype(np.intp)
    inner, outer = (pieces.evidence[np.arange(len(pieces)), end] for end in (1 - upward, upward))
    apart = (pieces.ends[:, 0] > start) | (pieces.ends[:, 1] < start)
    for k in np.flatnonzero(apart & (inner == Evidence.SOLVED) & (outer == Evidence.DEGENERATE)):
        own = inside[inside.path == pieces.path[k]]
        heights = own.value[own.at == own.at.clip(*pieces.ends[k])]
        found[k] = len(heights) and heights[-upward[k]] > heights.max() - HIGHER
    return found


class _Follower:
    """The nodes of all the paths, and how to solve for more."""

    def __init__(
        self, region: Region, quantity: Quantity, paths: Paths, nodes: Nodes | None
    ) -> None:
        self.region, self.quantity, self.paths = region, quantity, paths
        self.objective, self.problems = region.objective, region.problems[paths.owner]
        self.cycle, self.spent = 0, np.zeros(len(paths), np.intp)
        self._iterations = _BARRIER_ITERATIONS if self.objective.has_inequalities else _ITERATIONS
        peak, index = region.maximum, quantity.coordinate(paths.item)
        self.setting = Setting(
            paths, peak.value[paths.owner], self._landmarks(index), self._bounds(index),
            peak.withheld[paths.owner], region.unimodal, self.objective.has_spikes,
        )  # fmt: skip
        parts = [] if nodes is None else [replace(nodes, cycle=0 * nodes.cycle - 1)]
        new = np.setdiff1d(np.arange(len(paths)), [] if nodes is None else nodes.path)
        for own in (new[part] for part in slices(len(new), peak.x.shape[1]) if len(new)):
            start = peak[paths.owner[own]]
            start.outcome[~start.converged], start.ill_conditioned[:] = Outcome.UNFINISHED, False
            parts.append(self._as_nodes(own, paths.start[own], start))
        nodes = Nodes.join(parts)
        self.nodes = nodes[np.lexsort((nodes.at, nodes.path))]
        self.nodes.challenged[:] = -1

    def _bounds(self, index: Ints) -> Floats:
        far = np.minimum(self.paths.unit * np.exp(HORIZON), LARGEST)
        far = np.where(self.paths.logged, LARGEST_LOG + 1, far)[:, None] * SIDES
        box = np.array(self.objective.space.box(self.problems))[:, np.arange(len(index)), index].T
        return np.where((index >= 0)[:, None], box, far)

    def _landmarks(self, index: Ints) -> Floats:
        marks = np.zeros((len(index), 0))
        for k, every in self.objective.space.landmarks.items():
            if len(own := np.flatnonzero(index == k)):
                values = _thinned(every[self.problems[own]], self.paths.start[own])
                extra = max(values.shape[1] - marks.shape[1], 0)
                marks = np.pad(marks, ((0, 0), (0, extra)), constant_values=np.inf)
                marks[own, : values.shape[1]] = values
        return marks

    def profile(self, active: Mask) -> Profile:
        return Profile(self.setting, self.nodes[active[self.nodes.path]])

    def equations(self, path: Ints, at: Floats) -> list[Equals]:
        held = [equation[self.paths.owner[path]] for equation in self.region.held]
        return [Equals(self.quantity, self.paths.item[path], at), *held]

    def heights(self, path: Ints) -> Floats:
        return np.column_stack([self.setting.top[path], self.setting.cutoff[path]])

    def _as_nodes(self, path: Ints, at: Floats, found: Maximum) -> Nodes:
        equations = self.equations(path, at)
        nodes = Nodes.of(self.objective, found, self.problems[path], equations, path, self.paths)
        nodes.cycle[:] = self.cycle
        return nodes

    def _solved(self, path: Ints, at: Floats, found: Maximum) -> Nodes:
        np.add.at(self.spent, path, found.evaluations + 2)
        return self._as_nodes(path, at, without_spikes(self.objective, found))

    def extend(self, ready: Mask) -> None:
        """Solve for nodes until none is asked for. A path waits only for its own."""
        climbs, room = Climbs(self.objective, self._iterations), capacity(self.nodes.x.shape[1])
        sources, asked = self.nodes[:0], self.profile(np.zeros_like(ready)).steps
        ready, waiting = ready.copy(), np.zeros(len(ready), np.intp)
        settled = []
        while ready.any() or climbs.running:
            live = (ready | (waiting > 0))[self.nodes.path]
            if 2 * np.count_nonzero(live) < len(live):
                settled.append(self.nodes[~live])
                self.nodes = self.nodes[live]
            taken = ready & (2 * np.cumsum(ready) <= max(room - climbs.running, 2))
            profile, ready = self.profile(taken & (self.spent < _BUDGET)), ready & ~taken
            if len(steps := profile.steps):
                source = profile.nodes[steps.node]
                self._launch(climbs, source, steps.at)
                sources, asked = Nodes.join([sources, source]), Steps.join([asked, steps])
                np.add.at(waiting, source.path, 1)
            turn = 0
            while climbs.running and (turn < _ROUND or not climbs.has_ended):
                climbs.advance()
                turn += 1
            if climbs.has_ended:
                members, found = climbs.collect()
                source, steps = sources[members], asked[members]
                new, cutoff = self._solved(source.path, steps.at, found), self.setting.cutoff
                new.learn_from(source, steps, self.paths.axis[new.path], cutoff[new.path])
                self.nodes = self.nodes.with_new(new, cutoff)
                np.subtract.at(waiting, new.path, 1)
                ready[new.path] = waiting[new.path] == 0
        nodes = Nodes.join([*settled, self.nodes])
        self.nodes = nodes[np.argsort(nodes.path, kind="stable")]

    def _launch(self, climbs: Climbs, source: Nodes, at: Floats) -> None:
        path, problems = source.path, self.problems[source.path]
        guesses, least = source.guesses(at, self.paths[path]), source.value - POOR_GUESS
        # Far out, a plateau can be nearly as high as the ridge that a guess has missed.
        least = np.where(source.remoteness > REMOTE, self.setting.cutoff[path], least)
        equations, smoothed = self.equations(path, at), source.smoothed
        starts = predicted(
            self.objective, guesses, source.value, least, problems, equations, smoothed
        )
        climbs.add(starts, problems, equations, self.heights(path), smoothed)

    def admit(self, path: Ints, at: Floats, x: Floats) -> Mask:
        """Add nodes that begin new branches, and say which paths gained one."""
        if len(path) and self.region.admits is not None:
            admitted = self.region.admits(x, self.paths.owner[path])
            path, at, x = path[admitted], at[admitted], x[admitted]
        if len(path):
            found = maximize(
                self.objective, x, self.problems[path], self.equations(path, at),
                iterations=self._iterations, compared_with=self.heights(path),
            )  # fmt: skip
            new, cutoff = self._solved(path, at, found), self.setting.cutoff
            new = new[(new.outcome <= Outcome.UNFINISHED) & (new.value > cutoff[path])]
            self.nodes, path = self.nodes.with_new(new, cutoff), new.path
        return np.bincount(path, minlength=len(self.paths)) > 0


class _Challenges:
    """The search for what continuation cannot reach. Each method says which paths it changed."""

    def __init__(self, follower: _Follower, exploring: bool) -> None:
        self._follower, self._exploring = follower, exploring
        self._objective, self._paths, region = follower.objective, follower.paths, follower.region
        self.highest = region.maximum[np.arange(len(region.maximum))]
        self._family = self._paths.owner if exploring else np.arange(len(self._paths))
        """Paths of one family share their nodes."""
        self._seeds, self._seed_cycle = region.seeds, np.zeros(len(region.seeds), np.intp)
        self._spiked = np.zeros(len(self._paths), bool)
        """Whether a node of the path, let go, has climbed a spike."""
        self._released, self._begun = np.zeros((2, 0), complex)
        """What has been tried already, as a path and a height or a value."""

    def _related(self, paths: Mask) -> Mask:
        return np.isin(self._family, self._family[paths])

    def succeed(self, active: Mask) -> Mask:
        follower = self._follower
        profile = follower.profile(active)
        if (changed := self._release(profile)).any():
            profile = follower.profile(active)
        changed |= self._begin_pieces(profile)
        if follower.region.challenged and (calm := active & ~self._related(changed)).any():
            changed |= self._beyond_ends(follower.profile(calm) if changed.any() else profile, calm)
        return self._related(changed & (follower.spent < _BUDGET))

    def _release(self, profile: Profile) -> Mask:
        """Let go of the nodes that promise to rise above the top."""
        nodes, region, changed = profile.nodes, self._follower.region, np.zeros_like(self._spiked)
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
            return changed
        self._released, owner = np.append(self._released, keys[hopeful]), owner[hopeful]
        found = maximize(
            self._objective, nodes.warm[hopeful], region.problems[owner],
            [equation[owner] for equation in region.held], iterations=_RELEASE_ITERATIONS,
        )  # fmt: skip
        height = without_spikes(self._objective, found).assured
        self._spiked[nodes.path[hopeful][height == -np.inf]] = True
        best = (ranks_within(owner, -height) == 0) & (height > self.highest.assured[owner] + _RISE)
        self.highest[owner[best]] = found[best]
        if self._exploring:
            top, risen = self._follower.setting.top, self.highest.value[self._paths.owner]
            changed, top[:] = risen > top + TIE, risen
            self._seeds = Points.join([Points(owner, found.x, found.value)[best], self._seeds])
            self._seed_cycle = np.append(0 * owner[best] + self._follower.cycle, self._seed_cycle)
        return changed

    def _begin_pieces(self, profile: Profile) -> Mask:
        """Put a node at known points of the region that no piece holds."""
        follower, paths, nodes, pieces = self._follower, self._paths, profile.nodes, profile.pieces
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
        point, piece = pairs_with(path, pieces.path)
        room = _BEYOND_END * np.minimum(profile.width[path], paths.axis[path].rate(at))[point]
        missed[point[np.abs(at[point] - at[point].clip(*pieces.ends[piece].T)) <= room]] = False
        missed[missed] = ~np.isin((path + 1j * at)[missed], self._begun)
        # The highest, the first and the last of each path.
        ranks = [ranks_within(path, ~missed, key) for key in (-known.value, at, -at)]
        chosen = missed & (np.min(ranks, axis=0) == 0)
        self._begun = np.append(self._begun, (path + 1j * at)[chosen])
        return follower.admit(path[chosen], at[chosen], known.x[chosen])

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

    def _from_modes(self, path: Ints, at: Floats) -> tuple[Floats, Ints]:
        """Each other mode's branch at some values. One leap there would leave the support."""
        follower, modes = self._follower, self._follower.region.modes
        if modes is None or not len(modes):
            return self._seeds.x[:0], path[:0]
        end, mode = pairs_with(self._paths.owner[path], modes.owner)
        inside = modes.value[mode] > follower.setting.cutoff[path[end]]
        inside &= ranks_within(end, -modes.value[mode]) < _MODES_FOLLOWED
        if not len(end := end[inside]):
            return self._seeds.x[:0], end
        own, problems = path[end], follower.problems[path[end]]
        peaks = maximize(self._objective, modes.x[mode[inside]], problems)
        equations, axes = follower.equations(own, at[end]), [self._paths.axis[own]]
        return follow(
            self._objective, peaks, problems, equations, axes, False, _STEPS_FROM_A_MODE
        ).warm, end

    def _beyond_ends(self, profile: Profile, active: Mask) -> Mask:
        """Look just beyond each finite end for a branch that is still inside."""
        follower, (node, side, value) = self._follower, profile.finite_ends()
        path, (starts, end) = profile.nodes.path[node], self._challengers(profile, node)
        first = np.flatnonzero(profile.nodes.challenged[node] <= 0)
        follower.nodes.challenged[np.flatnonzero(active[follower.nodes.path])[node]] = (
            follower.cycle
        )
        if not len(starts):
            return np.zeros_like(active)
        step = side * np.minimum(profile.width[path], self._paths.axis[path].rate(value))
        at, heights = value + _BEYOND_END * step, follower.heights(path)
        at = at.clip(*follower.setting.bounds[path].T)
        where = follower.problems[path], follower.equations(path, at)
        if self._objective.has_inequalities:
            followed, theirs = self._from_modes(path[first], at[first])
            starts, end = np.vstack([followed, starts]), np.append(first[theirs], end)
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
        remote = longest(self._objective.space.log_sizes(found.x, where[0][end])) > REMOTE
        kind = 2 * np.round(level.clip(0, 9) / _SLIGHTLY) + remote
        better &= ranks_within(end + len(path) * kind, ~better, -level) == 0
        # The best may be the old branch, about to fail again. So the next few begin further out.
        rank = ranks_within(end, ~better, -level)
        better &= rank < _BRANCHES
        path, at = path[end], at[end] + _SLIGHTLY * rank * step[end]
        better &= ~np.isin(path + 1j * at, self._begun)
        self._begun = np.append(self._begun, (path + 1j * at)[better])
        return follower.admit(path[better], at[better], found.x[better])


def _thinned(marks: Floats, centre: Floats) -> Floats:
    """Some landmarks of each row: those nearest to its centre, and others evenly spread."""
    if marks.shape[1] <= 2 * _MOST_LANDMARKS:
        return marks
    count, steps = np.isfinite(marks).sum(axis=1, keepdims=True), np.arange(_MOST_LANDMARKS)
    near = (marks < centre[:, None]).sum(axis=1, keepdims=True) + steps - _MOST_LANDMARKS // 2
    index = np.sort(np.hstack([near, steps * (count - 1) // steps[-1]]).clip(0, count - 1), axis=1)
    repeated = np.diff(index, prepend=-1) == 0
    return np.sort(np.where(repeated, np.inf, np.take_along_axis(marks, index, 1)), axis=1)
