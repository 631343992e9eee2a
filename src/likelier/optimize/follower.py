"""Continuation along many profiles at once: solve for each node that they ask for.

A node starts from the best of a few extrapolations from its neighbour, and `maximize` corrects it.
A path stops when it asks for no more, or when it has spent its evaluations.
"""

from dataclasses import replace

import numpy as np

from likelier.arrays import (
    Floats,
    Ints,
    Mask,
)
from likelier.optimize.basins import kept_if_proper
from likelier.optimize.constraints import Equals
from likelier.optimize.continuation import POOR_GUESS, predicted
from likelier.optimize.maximum import Maximum, Outcome, without_spikes
from likelier.optimize.newton import Climbs, maximize
from likelier.optimize.nodes import Nodes, Paths, Steps
from likelier.optimize.objective import Quantity, capacity, slices
from likelier.optimize.profile import Profile, Setting
from likelier.optimize.region import Region
from likelier.optimize.sets import SIDES
from likelier.optimize.tolerances import (
    HORIZON,
    LARGEST,
    LARGEST_LOG,
    REMOTE,
)

BUDGET = 1200
"""Evaluations for one path."""
_ITERATIONS, _BARRIER_ITERATIONS = 40, 60
_ROUND = 8
"""After this many iterations, the paths whose nodes are ready go on without the others."""
_MOST_LANDMARKS = 48
"""A path keeps this many that are spread out, and as many that are near its maximum."""


class Follower:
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
            self._ceiling(index), peak.withheld[paths.owner], region.unimodal,
            self.objective.has_spikes, np.broadcast_to(region.regular, len(peak))[paths.owner],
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

    def _ceiling(self, index: Ints) -> Floats:
        if (ceiling := self.objective.space.ceiling) is None:
            return np.full(len(index), np.inf)
        return np.where(index >= 0, ceiling[self.problems, index], np.inf)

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
        found = kept_if_proper(self.objective, found, self.problems[path], self.setting.top[path])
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
            profile, ready = self.profile(taken & (self.spent < BUDGET)), ready & ~taken
            if len(steps := profile.steps):
                source = profile.nodes[steps.node]
                self._launch(climbs, source, steps)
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

    def _launch(self, climbs: Climbs, source: Nodes, steps: Steps) -> None:
        path, problems, at = source.path, self.problems[source.path], steps.at
        guesses, least = source.guesses(at, self.paths[path]), source.value - POOR_GUESS
        # Far out, a plateau can be nearly as high as the ridge that a guess has missed.
        least = np.where(source.remoteness > REMOTE, self.setting.cutoff[path], least)
        equations, smoothed = self.equations(path, at), source.smoothed
        starts = predicted(
            self.objective, guesses, source.value, least, problems, equations, smoothed
        )
        # A climb is the more exact, the nearer it ends to a height that it is compared with.
        heights = self.heights(path)
        heights[steps.exact, 1] = source.value[steps.exact]
        climbs.add(starts, problems, equations, heights, smoothed)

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


def _thinned(marks: Floats, centre: Floats) -> Floats:
    """Some landmarks of each row: those nearest to its centre, and others evenly spread."""
    if marks.shape[1] <= 2 * _MOST_LANDMARKS:
        return marks
    count, steps = np.isfinite(marks).sum(axis=1, keepdims=True), np.arange(_MOST_LANDMARKS)
    near = (marks < centre[:, None]).sum(axis=1, keepdims=True) + steps - _MOST_LANDMARKS // 2
    index = np.sort(np.hstack([near, steps * (count - 1) // steps[-1]]).clip(0, count - 1), axis=1)
    repeated = np.diff(index, prepend=-1) == 0
    return np.sort(np.where(repeated, np.inf, np.take_along_axis(marks, index, 1)), axis=1)
