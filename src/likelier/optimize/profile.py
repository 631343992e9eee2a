"""What the nodes of a profile show: where each piece of a set ends, and on what evidence.

The profile of a quantity is the objective's maximum with that quantity held. Its set is where the
profile is within a drop of the top. Each node inside the set looks at the next node on either side,
and finds one of these:

- The two are joined, for their local models cover the stretch between them.
- It is at the cutoff itself, or on the edge of the range.
- The next is outside and next to it, so the profile jumps, or an inequality bounds it.
- Arithmetic can follow it no further. The set goes on to a limit if one is found.
- None of these yet, and so another node is needed.

A stretch of equal heights ends nothing: it is followed until one of the above holds.
"""

from functools import cached_property

import numpy as np

from likelier.arrays import Floats, Ints, Mask, first_that_holds, largest_of
from likelier.optimize.asymptotes import limit_of
from likelier.optimize.maximum import Outcome
from likelier.optimize.nodes import Nodes, Paths, Steps, Views
from likelier.optimize.sets import SIDES, Evidence, Pieces
from likelier.optimize.spacing import BESIDE_ZERO, SHORT_SPAN, Spacing, stride
from likelier.optimize.tolerances import (
    EPSILON,
    HORIZON,
    LEVEL,
    NOISE_MARGIN,
    REMOTE,
    SPIKE_HEIGHT,
    TIE,
)
from likelier.records import dataclass

_AT_CUTOFF = 2e-5
"""As a share of the drop: the slack in a height. One more Newton step, unseen, squares it."""
_NEARLY, _CLEARLY = 4.0, 10.0
"""Multiples of that slack, or of the noise."""
_MOST_NOISE = 1e-3
"""A noisier height is no evidence, unless every height of the path is about as noisy."""
_MOST_WITHHELD = 0.25
"""By the numerical bounds, as a share of the drop."""
_RESOLUTION, _COARSE_RESOLUTION = 1e-7, 3e-3
"""As shares of a set's width: how closely a jump is bracketed, and where spikes begin."""
_PAST_SPIKE = 0.05
"""Likewise: how far beyond where they begin to look for another branch."""
_EXACTNESS = 1e-9
"""In units of the axis: how well the place of an inequality can be known."""
_FULL_STRIDE, _TINY_SPAN = 1.05, 1e-4
"""In strides: the widest gap between joined nodes, and one that is joined however it was made."""
_LINKED_COVER, _COVER = 4.0, 0.9
"""Multiples of the distance within which the local models of such nodes stay inside."""


@dataclass(frozen=True)
class Setting:
    """What is known of each path before any node is solved."""

    paths: Paths
    top: Floats
    landmarks: Floats
    bounds: Floats
    """The least and greatest value that can be tried."""
    ceiling: Floats
    """Where the spikes begin, if that is known of the quantity. Otherwise infinite."""
    withheld: Floats
    """From the top, by the numerical bounds."""
    unimodal: bool
    has_spikes: bool
    regular: Mask
    """Whether the path starts from a proper peak."""

    @property
    def cutoff(self) -> Floats:
        return self.top - self.paths.drop

    @property
    def open(self) -> Mask:
        """The sides on which each set is proved to reach its edge."""
        return self.paths.plateaus > self.cutoff[:, None]

    @property
    def wanted(self) -> Mask:
        return self.paths.wanted & ~self.open


class Profile:
    """Nodes, sorted by path and then by value, read against each path's top and drop."""

    def __init__(self, setting: Setting, nodes: Nodes) -> None:
        self._setting, self._paths, self.nodes = setting, setting.paths, nodes
        paths, path = setting.paths, nodes.path
        self._spacing = spacing = Spacing(paths, nodes, setting.landmarks, setting.unimodal)
        self._axis, self._position, self._rate = spacing.axis, spacing.position, spacing.rate
        self._vast = np.abs(self._position) > 2 * REMOTE
        drop, noise = paths.drop[path], NOISE_MARGIN * nodes.noise
        self._margin = nodes.value - setting.cutoff[path]
        self._slack = _AT_CUTOFF * drop + TIE / 4 + noise
        above = setting.has_spikes & (self._margin > drop + SPIKE_HEIGHT + noise)
        sunk = self._margin + noise < -SPIKE_HEIGHT
        self._spike = above | ((nodes.outcome == Outcome.DEGENERATE) & ~sunk)
        lowered = nodes.withheld > _MOST_WITHHELD * drop + _NEARLY * setting.withheld[path]
        # Where the quantity itself is vast, they may be all that brings the profile to the cutoff.
        lowered |= (
            self._vast
            & (self._margin <= self._slack)
            & (nodes.withheld > self._slack - self._margin)
        )
        self._usable = (nodes.outcome <= Outcome.UNFINISHED) & ~above & ~lowered
        high = self._usable & (self._margin >= -self._slack)
        quietest = -largest_of(path[high], -nodes.noise[high], len(paths))
        self._exact = nodes.noise <= np.maximum(_MOST_NOISE, _CLEARLY * quietest)[path]
        self.inside = high & self._exact
        self._outside = self._usable & (nodes.outcome == Outcome.CONVERGED) & ~high
        self._outside &= self._exact | (self._margin < -_CLEARLY * NOISE_MARGIN * noise)
        own = self.inside
        low, high_end = (largest_of(path[own], s * nodes.at[own], len(paths)) for s in SIDES)
        self.width, self._outermost = low + high_end, np.array([low, high_end])
        self._above = (self._margin > self._slack) & ~self._spike
        # A height that is too doubtful to extend a set may still join two parts of it.
        self.inside |= self._above & (-nodes.at < low[path]) & (nodes.at < high_end[path])
        self.steps = self._read(np.flatnonzero(self.inside))

    @cached_property
    def pieces(self) -> Pieces:
        """Those that touch have not been merged."""
        views, ends = self._views, np.flatnonzero(~self._joined)
        pairs = np.column_stack([ends[views.side[ends] == side] for side in SIDES])
        node, path, evidence = views.node[pairs], views.path[pairs[:, 0]], self._evidence[pairs]
        # A gap has not been shown unless some node in it is clearly outside.
        shown = np.cumsum(self._outside & (self._margin < -_CLEARLY * self._slack))
        unclear = np.flatnonzero((shown[node[1:, 0]] == shown[node[:-1, 1]]) & (np.diff(path) == 0))
        evidence[unclear[evidence[unclear, 1] == Evidence.SOLVED], 1] = Evidence.NOT_FOUND
        return Pieces(path, (views.side * self._end)[pairs], evidence, self.nodes.x[node])

    def finite_ends(self) -> tuple[Ints, Floats, Floats]:
        """Those beyond which another branch could be inside: node, side and where to look from."""
        views = self._views
        bound = views.side * self._setting.bounds[views.path, views.upward]
        own = ~self._joined & (self._end < np.minimum(views.edge, bound)) & self._wanted
        # Up to a doubtful height there is only the same branch to find.
        doubtful = self._above[views.next] & ~self.inside[views.next]
        ends = np.where(doubtful, np.maximum(views.there, self._end), self._end)
        # Arithmetic fails as near to the far side of a limit as to this one.
        limit = self._evidence == Evidence.LIMIT_FOUND
        ends = np.where(limit, 2 * self._end - views.here, ends)
        # Next to a spike, every climb leads up it.
        span = np.minimum(self.width[views.path], self._rate[views.node])
        ends = ends + _PAST_SPIKE * span * (self._spike[views.next] & ~limit)
        own &= ~limit | (views.here == self._outermost[views.upward, views.path])
        return views.node[own], views.side[own], (views.side * ends)[own]

    def _read(self, inside: Ints) -> Steps:
        nodes, paths = self.nodes, self._paths
        node, upward = np.tile(inside, 2), np.repeat([0, 1], len(inside))
        side, path, slack = SIDES[upward], nodes.path[node], self._slack[node]
        beside = np.clip(node + 2 * upward - 1, 0, len(nodes) - 1)
        beside = np.where(nodes.path[beside] == path, beside, node)
        here, there = (
            side * nodes.at[node],
            np.where(beside == node, np.inf, side * nodes.at[beside]),
        )
        edge, reach = side * paths.edges[path, upward], self._reach(node, side)
        self._views = views = Views(node, beside, path, side, here, there, edge, reach)
        self._wanted = self._setting.wanted[path, upward] | (here < side * paths.start[path])
        local = np.minimum(self._rate[node], np.where(paths.logged[path], np.inf, abs(here)))
        self._resolution = _RESOLUTION * np.minimum(local, self.width[path])
        self._resolution += 8 * EPSILON * (abs(here) + BESIDE_ZERO * paths.unit[path])

        # The view back from the next node, where that is inside too.
        place = np.searchsorted(inside, beside).clip(0, max(len(inside) - 1, 0))
        back, facing = place + (1 - upward) * len(inside), self.inside[beside] & (beside != node)
        fall = -side * nodes.slope[node] / self._rate[node]
        crossing = (abs(self._margin[node]) <= slack) & (fall > 0)
        crossing &= nodes.outcome[node] == Outcome.CONVERGED
        crossing &= NOISE_MARGIN * slack < paths.drop[path]
        crossing &= ~(facing & ((there - here) * fall < _NEARLY * slack))
        facing &= ~crossing & ~crossing[back]
        self._joined = facing & self._covered(views, reach[back])
        self._joined &= self._joined[back]

        on_edge = ~crossing & ~facing & np.isfinite(edge)
        on_edge &= edge - here <= 2 * self._spacing.beside(edge, path, True)
        solved = here + np.clip(reach, -2 * slack / fall, 2 * slack / fall)
        self._end = np.where(crossing, solved, np.where(on_edge, edge, here))
        self._evidence = np.where(on_edge, Evidence.BOUND, Evidence.NOT_FOUND)
        self._evidence[crossing] = Evidence.SOLVED
        pending = self._wanted & ~self._joined & ~crossing & ~on_edge
        cases = [
            (self._extend, pending & (beside == node)),
            (self._fill, pending & facing),
            (self._narrow, pending & (beside != node) & ~facing),
        ]
        steps = [method(np.flatnonzero(own)) for method, own in cases if own.any()]
        return Steps.join(steps or [self._steps(views[:0], here[:0])])

    def _reach(self, node: Ints, side: Floats) -> Floats:
        """By a parabola, or by the power of the distance that has the node's height, slope and
        curvature. That is exact for a parabola, a line, a logarithm and an exponential.
        """
        nodes, margin = self.nodes, self._margin[node]
        fall, bend, drop = (
            -side * nodes.slope[node],
            nodes.bend[node],
            self._paths.drop[nodes.path[node]],
        )
        root = np.sqrt(fall**2 + 2 * bend * margin)
        parabola = np.where(fall > 0, 2 * margin / (fall + root), (root - fall) / bend)
        parabola[np.isnan(parabola) | ((fall <= 0) & (bend <= 0))] = np.inf
        fallen = drop - margin
        # Where the fall so far is lost in rounding, take it to be that of an exponential.
        lost = fallen < TIE / 100 + _CLEARLY * nodes.noise[node]
        fallen = np.where(lost, np.where(fall > _MOST_NOISE * bend, fall**2 / bend, np.nan), fallen)
        inverse_power = np.clip(1 - fallen * bend / fall**2, TIE, 4)
        power = fallen / fall * np.expm1(inverse_power * np.log(drop / fallen)) / inverse_power
        power[(fall <= 0) | ~(fallen > 0)] = np.nan
        return np.fmin(parabola, power) * self._rate[node]

    def _covered(self, views: Views, reach_back: Floats) -> Mask:
        """Whether the profile can be taken to stay inside between two inside nodes."""
        if self._setting.unimodal:
            return np.ones(len(views), bool)
        nodes, i, j, gap = self.nodes, views.node, views.next, views.there - views.here
        near, far, one, other = *self._position[[i, j]], *self._margin[[i, j]]
        span = np.abs(far - near) / stride(np.minimum(abs(near), abs(far)) * (near * far > 0))
        linked = views.linked(self.nodes) | (nodes.source[i, views.upward] == nodes.at[j])
        # By the cubic through both heights and slopes.
        tilt = views.side * (nodes.slope[i] - nodes.slope[j]) * np.abs(far - near)
        covered = (one + other) / 2 + tilt / 8 > -self._slack[i]
        covered &= gap <= np.where(linked, _LINKED_COVER, _COVER) * (views.reach + reach_back)
        # Where branches meet, one of them is enough to hold the profile up.
        covered |= (span < SHORT_SPAN) & (_LINKED_COVER * gap < np.maximum(views.reach, reach_back))
        # Far out, heights are known better than slopes.
        level = np.minimum(nodes.remoteness[i], nodes.remoteness[j]) > REMOTE
        level &= np.abs(one - other) < LEVEL * np.minimum(one, other)
        covered |= level | (span < np.where(linked, SHORT_SPAN, _TINY_SPAN))
        nearer, further = np.sort(np.abs([near, far]), axis=0)
        running = level & (nearer > REMOTE) & (near * far > 0)
        covered &= (span < _FULL_STRIDE) | running | (linked & (further > HORIZON - 1))
        if self._setting.landmarks.shape[1]:
            marks = self._setting.landmarks[views.path] * views.side[:, None]
            between = (marks > views.here[:, None]) & (marks < views.there[:, None])
            covered &= np.count_nonzero(between, axis=1) <= 1
        # The highest point on a runaway is where its gains meet its growing noise.
        quiet, noisy = np.sort(nodes.noise[[i, j]], axis=0)
        at_top = self._paths.drop[views.path] - np.maximum(one, other) < TIE
        rising = np.minimum(np.abs(one - other), noisy) > TIE / _CLEARLY
        covered &= ~(at_top & rising & (noisy > _CLEARLY * quiet) & (span > 2 * SHORT_SPAN))
        return np.asarray(covered | (gap <= self._resolution))

    def _steps(
        self, views: Views, to: Floats, aimed: Mask | bool = False, cautious: bool = False
    ) -> Steps:
        miss = np.fmin(np.abs(self._margin[views.node]), np.abs(self._margin[views.next]))
        failed = views.linked(self.nodes) & ~self.inside[views.next]
        setbacks = np.where(failed, self.nodes.setbacks[views.next] + 1, 0)
        promised = np.where(aimed, miss, np.inf)
        wary, exact = np.full(len(to), cautious), self._spike[views.next]
        return Steps(views.node, views.side * to, setbacks, promised, wary, exact)

    def _limit(self, views: Views, closed: Mask | bool = True) -> Floats:
        """From nodes that no numerical bound has lowered, if they show one."""
        found, truncated = np.full(len(views), np.nan), self.inside & self.nodes.truncated
        # The rise to a proper peak says nothing of the far side, however remote that peak is.
        start = views.side * self._paths.start[views.path]
        since = np.where(self._setting.regular[views.path] & (views.here >= start), start, -np.inf)
        for usable in (self.inside & ~truncated, self.inside)[: 1 + truncated.any()]:
            margin = self._margin + self._slack
            limit = limit_of(self._paths, self.nodes, views, usable, margin, closed, since)
            found = np.where(np.isnan(found), limit, found)
        # A profile that is stopped by a ceiling has not shown where it would go.
        bound = views.side * self._setting.bounds[views.path, views.upward]
        ceiling = (views.side > 0) & np.isfinite(self._setting.ceiling[views.path])
        beyond_bound = (found > bound) & (ceiling | (found < views.edge))
        # Nor does any lie short of a point that is above the cutoff, however it was cut short.
        short = self._above[views.next] & self._exact[views.next] & (found < views.there)
        return np.where(beyond_bound | (short & (views.next != views.node)), np.nan, found)

    def _trusted_reach(self, views: Views) -> Floats:
        """A local model that misled last time must not hold the next step back."""
        nodes, axis, position = self.nodes, self._axis[views.node], self._position[views.node]
        source = axis.position(nodes.source[views.node, 1 - views.upward])
        bolder = views.side * axis.value(position + 2 * (position - source)) - views.here
        return np.fmax(views.reach, np.where(nodes.misled[views.node], bolder, 0))

    def _extend(self, chosen: Ints) -> Steps:
        """Step outward from the last node of a path."""
        views = self._views[chosen]
        bound = views.side * self._setting.bounds[views.path, views.upward]
        short_of_edge = views.edge - self._spacing.beside(views.edge, views.path, True)
        stop = np.where(bound < views.edge, bound, short_of_edge)
        aim = views.here + np.maximum(self._trusted_reach(views), self._resolution[chosen])
        to = np.minimum(np.minimum(aim, self._spacing.farthest(views)), stop)
        if len(stopped := np.flatnonzero(views.here >= stop)):
            limit = self._limit(views[stopped])
            found = chosen[stopped[~np.isnan(limit)]]
            self._end[found], self._evidence[found] = limit[~np.isnan(limit)], Evidence.LIMIT_FOUND
        return self._steps(views, to, to == aim)[views.here < stop]

    def _fill(self, chosen: Ints) -> Steps:
        """Step towards an inside node that may belong to another piece."""
        views = self._views[chosen]
        split = self._spacing.midway(views)
        aim = views.here + np.maximum(self._trusted_reach(views), (split - views.here) / 16)
        to = np.minimum(np.minimum(aim, split), self._spacing.farthest(views))
        return self._steps(views, to, to == aim)

    def _narrow(self, chosen: Ints) -> Steps:
        """Close in on an end that lies between an inside node and one that is not."""
        views, nodes = self._views[chosen], self.nodes
        i, j, here, there = views.node, views.next, views.here, views.there
        linked, (mark, beside) = views.linked(self.nodes), self._spacing.nearest_mark(views)
        closed, over = self._conclude(chosen, linked, mark, beside)
        # Newton's step from whichever end is nearer to the cutoff, unless it has just misled.
        back = there + self._reach(j, views.side)
        from_outside = self._outside[j] & (-self._margin[j] < self._margin[i])
        from_outside &= (back > here) & (back < there)
        newton = np.where(from_outside, back, here + views.reach)
        aimed = (newton > here) & (newton < there) & ~nodes.misled[np.where(from_outside, j, i)]
        aimed &= ~(linked & nodes.misled[j] & ~from_outside)
        to = np.where(aimed, newton, self._spacing.split(views, mark, beside))
        # A node that was reached from far away may only seem to be outside.
        surprising = ~self._outside[j] | (views.reach > 2 * (there - here))
        doubted = ~over & ~linked & (closed | surprising | ~aimed)
        again = self._steps(views, there, cautious=True)[doubted]
        return Steps.join([self._steps(views, to, aimed, cautious=True)[~over & ~closed], again])

    def _conclude(
        self, chosen: Ints, linked: Mask, mark: Floats, beside: Floats
    ) -> tuple[Mask, Mask]:
        """Give brackets their ends. Says which are closed, and which need nothing more."""
        views, nodes = self._views[chosen], self.nodes
        i, j, here, there = views.node, views.next, views.here, views.there
        spike, infeasible = self._spike[j], nodes.outcome[j] == Outcome.INFEASIBLE
        miss = np.maximum(abs(self._margin[i]), abs(self._margin[j]))
        continuous, unit = (
            self._usable[j] & (miss < _NEARLY * self._slack[i]),
            self._paths.unit[views.path],
        )
        coarser = np.where(spike | continuous, _COARSE_RESOLUTION / _RESOLUTION, 1)
        # A node that is above the cutoff, though it is no evidence, has no end just before it.
        coarser[self._above[j]] = SHORT_SPAN / _RESOLUTION
        floor = _EXACTNESS * np.minimum(unit, self.width[views.path] + _RESOLUTION * unit)
        resolution = self._resolution[chosen] * coarser + floor * infeasible
        astride = (np.maximum(mark - here, there - mark) <= 1.5 * beside) & (mark >= here - beside)
        closed = (there - here <= resolution) | astride
        # Where the quantity itself is vast, a sudden fall shows only that the ridge was lost.
        lost = closed & ~continuous & self._vast[i]
        blocked = (lost | ~self._outside[j]) & ~self.inside[j]

        # A quantity that itself leads to the spikes is not ruled out anywhere on the way there.
        ceiling = self._setting.ceiling[views.path]
        ascends = spike & (views.side > 0) & (ceiling < views.edge)
        there, closed = np.where(ascends, ceiling, there), closed | ascends

        # A climb that only ran out of iterations has not met a limit of arithmetic.
        slow = (nodes.outcome[j] == Outcome.UNFINISHED) & self._exact[j] & ~nodes.truncated[j]
        slow &= ~self._vast[i]
        limit = np.full(len(views), np.nan)
        if len(stopped := np.flatnonzero(blocked & linked & (closed | ~slow))):
            limit[stopped] = self._limit(views[stopped], closed[stopped])
        if (over := (closed & linked) | ~np.isnan(limit)).any():
            verdicts = [
                (~np.isnan(limit), Evidence.LIMIT_FOUND),
                (continuous, Evidence.SOLVED),
                (~blocked, Evidence.JUMP),
                (nodes.remoteness[i] > 2 * REMOTE, Evidence.NOT_FOUND),
                (infeasible, Evidence.BOUND),
                (spike, Evidence.DEGENERATE),
            ]
            self._evidence[chosen[over]] = first_that_holds(verdicts, Evidence.NOT_FOUND)[over]
            room = there - here + resolution + _EXACTNESS * unit * blocked
            on_mark = (astride | (np.abs(mark - here) <= room)) & ~(limit >= views.edge)
            on_mark &= ~ascends
            # A branch's basin shrinks to nothing where it ends, so climbs lose it a little early.
            border = np.minimum(there + resolution / 2 * ~ascends, views.edge)
            end = np.where(np.isnan(limit), np.where(spike, border, here), limit)
            self._end[chosen[over]] = np.where(on_mark, mark, end)[over]
        return closed, over
