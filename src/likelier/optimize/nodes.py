"""The nodes of profiles: constrained maxima, each with the profile's slope and curvature there."""

import numpy as np

from likelier.arrays import Batch, Floats, Ints, Mask
from likelier.optimize.constraints import Equals
from likelier.optimize.continuation import Axis, Tangent, extrapolated, tangent
from likelier.optimize.matrices import diagonal, dot, longest
from likelier.optimize.maximum import Maximum, Outcome
from likelier.optimize.objective import Objective, Space
from likelier.optimize.tolerances import EPSILON, HORIZON, LARGEST_LOG, LEVEL, REMOTE, SWAMPED, TIE
from likelier.records import dataclass

_UNRESOLVED = 0.01
"""The rounding error of a held quantity, as a share of a step along its axis."""
_MATTERS = 1e-3
"""The least curvature, or share of the quantity's slope, of a coordinate that counts as remote."""
_NEAR_BOUND = 0.9
"""A share of the e-folds to a numerical bound."""
_CAUTIOUS_GROWTH, _LEAST_STRIDE = 3.0, 0.05
"""After a setback, a step may be this multiple of the last. And may always be this long."""
_NOISY, _SWAMPING = 0.5, SWAMPED / 5
"""A growth of the noise, in e-folds for each unit of the axis. And the most that is aimed for."""
_FAR = 4.0
"""In e-folds from its unit: a coordinate beyond this may be part of a runaway."""


@dataclass
class Paths(Batch):
    """Profiles to trace: of item `item`, from the maximum of `owner`."""

    owner: Ints
    item: Ints
    start: Floats
    """Its value at that maximum."""
    drop: Floats
    origin: Floats
    unit: Floats
    logged: Mask
    """Whether the quantity is already a logarithm."""
    edges: Floats
    """The lower and upper end of its range."""
    wanted: Mask
    """Whether each side of the start is to be traced."""
    plateaus: Floats
    """A height that the profile is proved to keep all the way to each edge, or minus infinity."""

    @property
    def axis(self) -> Axis:
        return Axis(self.origin, self.unit)


@dataclass
class Steps(Batch):
    """New nodes to solve for, each from an old one."""

    node: Ints
    at: Floats
    setbacks: Ints
    promised: Floats
    """If it aims at the cutoff, how far from that the nearest height is so far. Else infinite."""
    cautious: Mask
    exact: Mask
    """Whether its place matters, and not only its height, as on the border of a spike."""


@dataclass
class Nodes(Tangent):
    """Derivatives are with respect to the position on the path's axis."""

    path: Ints
    at: Floats
    value: Floats
    noise: Floats
    outcome: Ints
    x: Floats
    warm: Floats
    smoothed: Mask
    withheld: Floats
    remoteness: Floats
    """The most e-folds by which any coordinate that matters is from its unit."""
    drift: Floats
    """How fast that changes."""
    truncated: Mask
    """Whether another coordinate is near its numerical bound, which may have lowered the node."""
    runaway: Floats
    """The direction and its growth, with only the coordinates that are far out or linear moving."""
    retreat: Floats
    """A less extreme point, which may fit as well once its linear coordinates are solved for."""
    secant: Floats
    """The direction from the node from which this one was reached. It needs no Hessian."""
    observed_growth: Floats
    """That of the tangent, since that node."""
    source: Floats
    """The nodes below and above it from which it has been solved, or NaN."""
    stride: Floats
    """The longest step outward that is worth trying."""
    misled: Mask
    """Whether the local model that it was reached by was far out."""
    setbacks: Ints
    """How many steps from its source, before this one, ended outside."""
    cycle: Ints
    """When it was made."""
    challenged: Ints
    """The cycle before which all other nodes have been tried as starts for the ends here."""

    @classmethod
    def of(
        cls,
        objective: Objective,
        found: Maximum,
        problems: Ints,
        equations: list[Equals],
        path: Ints,
        paths: Paths,
    ) -> "Nodes":
        """The first equation holds the quantity of each node's path."""
        space, held, own, n = objective.space, equations[0], paths[path], len(path)
        change = np.zeros((n, len(equations)))
        change[:, 0] = own.axis.rate(held.target)
        slopes = tangent(objective, found, problems, equations, change)
        bends = diagonal(found.hessian)
        scale, _ = space.local_scale(found.x, problems, bends)
        steepness = np.abs(held.quantity(found.x, held.items, 1)[1])
        share = steepness * scale
        matters = np.abs(bends * scale) * scale > _MATTERS
        matters |= share > _MATTERS * longest(share)[:, None]
        sizes = np.abs(space.log_sizes(found.x, problems))
        sizes = np.maximum(sizes, np.log(space.unit[problems] / scale))
        runaway = slopes[np.arange(n)]
        if len(far := np.flatnonzero(longest(sizes) > _FAR)):
            # On a runaway the moderate coordinates settle, and any drift of theirs is noise.
            settled, rest = (sizes[far] < _FAR) & ~space.linear, [e[far] for e in equations]
            runaway[far] = tangent(objective, found[far], problems[far], rest, change[far], settled)
        others = np.arange(found.x.shape[1]) != held.quantity.coordinate(held.items)[:, None]
        near_bound = space.at_numerical_bound(found.x, problems, _NEAR_BOUND)
        # Where the quantity is moderate, a less remote start can show what rounding has hidden.
        size = np.where(
            own.logged, held.target - own.origin, np.log(np.abs(held.target) / own.unit)
        )
        folds = space.exponent_folds(found.x, problems)
        remoteness = np.fmax(longest(sizes * matters), folds)
        hidden = found.ill_conditioned & ((np.abs(size) > REMOTE) | (remoteness > 2 * REMOTE))
        # Towards 0 there is no numerical bound, but derivatives soon overflow.
        shrunk = np.log(space.unit[problems] / scale) * (matters & others)
        hidden |= (shrunk.max(axis=1) > HORIZON) | (folds > LARGEST_LOG)
        # Where vast terms cancel, the point may seem to hold the quantity at any value.
        hidden |= EPSILON * dot(steepness, np.abs(found.x)) > _UNRESOLVED * change[:, 0]
        return cls(
            **vars(slopes),
            path=path,
            at=held.target,
            value=found.value,
            noise=found.noise,
            outcome=np.maximum(found.outcome, hidden * Outcome.OUT_OF_RANGE),
            x=found.x,
            warm=found.warm,
            smoothed=found.smoothed,
            withheld=found.withheld,
            remoteness=remoteness,
            drift=longest(slopes.direction / scale * matters),
            truncated=np.asarray(
                ((near_bound | (shrunk > _NEAR_BOUND * HORIZON)) & matters & others).any(axis=1)
            ),
            runaway=np.stack([runaway.direction, runaway.growth], axis=1),
            retreat=_further_in(space, found.warm, problems),
            secant=slopes.direction.copy(),
            observed_growth=slopes.growth.copy(),
            source=np.full((n, 2), np.nan),
            stride=np.full(n, np.inf),
            misled=np.zeros(n, bool),
            setbacks=np.zeros(n, np.intp),
            cycle=np.zeros(n, np.intp),
            challenged=np.zeros(n, np.intp),
        )

    def distance(self, at: Floats, axis: Axis) -> Floats:
        step = axis.position(at) - axis.position(self.at)
        return np.where(np.abs(step) < TIE, (at - self.at) / axis.rate(at), step)

    def guesses(self, at: Floats, paths: Paths) -> list[Floats]:
        """At rest, as powers of the quantity, along the secant and tangents, and further in."""
        step, ratio = self.distance(at, paths.axis), at / self.at
        by_factor = self.at / paths.axis.rate(self.at) * np.log(ratio)
        by_factor = np.where(np.isfinite(by_factor) & ~paths.logged, by_factor, step)
        powers = extrapolated(self.warm, self.runaway[:, 0], self.runaway[:, 1], by_factor)
        growths = 0 * self.growth, self.growth, self.observed_growth
        bending = [extrapolated(self.warm, self.direction, growth, step) for growth in growths]
        return [self.warm, powers, self.warm + self.secant * step[:, None], *bending, self.retreat]

    def learn_from(self, source: "Nodes", steps: Steps, axis: Axis, cutoff: Floats) -> None:
        """Record how each was reached, and how well that went."""
        step, margin = source.distance(self.at, axis), self.value - cutoff
        self.secant = (self.warm - source.warm) / step[:, None]
        growth = np.log(self.direction / source.direction) / step[:, None]
        self.observed_growth = np.where(np.isfinite(growth), growth, self.growth)
        self.source[np.arange(len(step)), (self.at < source.at).astype(np.intp)] = source.at
        self.misled = np.isfinite(steps.promised) & ~(np.abs(margin) < steps.promised / 2)
        self.misled |= source.misled & (np.abs(self.value - source.value) < LEVEL * margin)
        wary = steps.cautious | np.isfinite(source.stride)
        stride = np.maximum(_CAUTIOUS_GROWTH * np.abs(step), _LEAST_STRIDE)
        # Where rounding error grows with the quantity, a longer step would find no digits left.
        rate = np.log(self.noise / source.noise) / np.abs(step)
        digits = np.maximum(np.log(_SWAMPING / self.noise) / rate, 1)
        self.stride = np.fmin(
            np.where(wary, stride, np.inf), np.where(rate > _NOISY, digits, np.inf)
        )
        self.setbacks = steps.setbacks

    def with_new(self, new: "Nodes", cutoffs: Floats) -> "Nodes":
        """In order. Of two at one value the higher stays, unless the newer says why it failed."""
        nodes = Nodes.join([self, new])
        converged, age = nodes.outcome == Outcome.CONVERGED, np.arange(len(nodes))
        inside = (nodes.outcome <= Outcome.UNFINISHED) & (nodes.value >= cutoffs[nodes.path] - TIE)
        failed = (age >= len(self)) & ~converged & ~inside
        height = np.where(inside | converged, nodes.value, -np.inf)
        order = np.lexsort((-age, -height, ~failed, ~inside, nodes.at, nodes.path))
        first = np.diff((nodes.path + 1j * nodes.at)[order], prepend=-1) != 0
        kept = order[first]
        if not first.all():
            keeper = np.empty(len(nodes), np.intp)
            keeper[order] = kept[np.cumsum(first) - 1]
            # The newest sources are written last, and so they stay.
            rows, sides = np.nonzero(~np.isnan(nodes.source))
            nodes.source[keeper[rows], sides] = nodes.source[rows, sides]
        return nodes[kept]


def _further_in(space: Space, x: Floats, problems: Ints) -> Floats:
    """With large coordinates half as many e-folds out, and each location among its landmarks."""
    folds = space.log_sizes(x, problems)
    halfway = space.origin[problems] + space.unit[problems] * np.sinh(folds / 2) * ~space.linear
    found = np.where((np.abs(folds) > _FAR) & ~space.logged, halfway, x)
    for k, every in space.landmarks.items():
        marks, rows = every[problems], np.arange(len(x))
        if marks.shape[1] > 1:
            last = np.maximum(np.isfinite(marks).sum(axis=1) - 1, 1)
            below, above = x[:, k] < marks[:, 0], x[:, k] > marks[rows, last]
            gap = np.where(below, 1, last)
            found[below | above, k] = (marks[rows, gap - 1] + marks[rows, gap])[below | above] / 2
    return found


@dataclass
class Views(Batch):
    """Nodes inside a set, each looking to one side. Values of the quantity are times `side`."""

    node: Ints
    next: Ints
    """The node itself if there is none."""
    path: Ints
    side: Floats
    here: Floats
    there: Floats
    """Infinite if there is no next node."""
    edge: Floats
    reach: Floats
    """The distance to the cutoff by the node's local model."""

    @property
    def upward(self) -> Ints:
        return (self.side > 0).astype(np.intp)

    def linked(self, nodes: Nodes) -> Mask:
        """Whether the next node has been solved from this one."""
        return np.asarray(nodes.source[self.next, 1 - self.upward] == nodes.at[self.node])
