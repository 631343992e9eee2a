"""Where a profile tends, once arithmetic can follow it no further.

The point must be running away, and the heights must converge to a limit inside the set. The slowest
convergence that formulas give is as 1/r, where r is the point's remoteness in e-folds. So heights
are extrapolated in 1/r from the last two nodes, which is cautious for any faster rate. A quantity
that changes as a power of r goes on to 0 or the edge of its range. Any other has a finite limit.
"""

import numpy as np

from likelier.arrays import Floats, Mask
from likelier.optimize.nodes import Nodes, Paths, Views
from likelier.optimize.tolerances import NOISE_MARGIN, REMOTE, TIE

MOST_GROWTH = 8.0
"""A limit is judged from two nodes whose remoteness differs by no more than this factor."""
_LEAST_GROWTH, _LEAST_REMOTENESS = 1 / 0.9, 0.5
_UNCHANGED = 0.1
"""As a share of the height above the cutoff. Equal heights need no bound on that factor."""
_RUNAWAY_ELASTICITY = 0.25
"""A quantity that changes by at least this power of the point's remoteness has no finite limit."""
_SHORT_STEP, _SHORT_STEP_AT_TOP = 0.25, 0.05
"""A failed step that is longer, as a share of the way so far, may have failed only by its length.
A top that is still rising needs every e-fold that it can get."""


def limit_of(
    paths: Paths,
    nodes: Nodes,
    views: Views,
    usable: Mask,
    margin: Floats,
    closed: Mask | bool,
    since: Floats,
) -> Floats:
    """Each view's limit, or NaN. `margin` is how far each node is above the cutoff.

    Unless the view has `closed` in on the node that stopped it, only a runaway is accepted. Nodes
    that lie before `since`, in the view's direction, are no evidence.
    """
    own, side, everyone = paths[views.path], views.side, np.arange(len(views))
    ahead = np.where(~own.logged & (views.here < 0), np.minimum(views.edge, 0), views.edge)
    # Each view's own node and those before it, the nearest first.
    count = np.bincount(nodes.path)[views.path].max()
    back = views.node[:, None] - np.outer(side, np.arange(count)).astype(np.intp)
    known = (back >= 0) & (back < len(nodes))
    back = back.clip(0, len(nodes) - 1)
    known &= (nodes.path[back] == views.path[:, None]) & usable[back]
    at = side[:, None] * nodes.at[back]
    known &= at >= since[:, None]
    latest = everyone, known.argmax(axis=1)

    # The quantity's own progress, in e-folds: towards 0 or an edge if it is near one, or outward.
    values = np.column_stack([at, views.there])
    away = values - (side * own.origin)[:, None]
    outward = np.where(own.logged[:, None], away, np.arcsinh(away / own.unit[:, None]))
    inward = np.log(own.unit[:, None] / (ahead[:, None] - values))
    closing = np.isfinite(ahead) & (inward[:, 0] > outward[:, 0])
    progress, beyond = np.hsplit(np.where(closing[:, None], inward, outward), [-1])
    remoteness = np.where(progress[latest][:, None] > REMOTE, progress, nodes.remoteness[back])
    known &= _LEAST_GROWTH * remoteness < remoteness[latest][:, None]
    earlier = everyone, known.argmax(axis=1)

    i, p = back[latest], back[earlier]
    last, before = remoteness[latest], np.maximum(remoteness[earlier], _LEAST_REMOTENESS)
    to_go, change = before / (last - before), nodes.value[i] - nodes.value[p]
    noise = NOISE_MARGIN * (nodes.noise[i] + nodes.noise[p])
    converges = margin[i] + 2 * np.minimum(change + noise, 0) * to_go > 0
    converges &= (before > last / MOST_GROWTH) | (-change < _UNCHANGED * margin[i])
    runs = progress[latest] - progress[earlier] > _RUNAWAY_ELASTICITY * np.log(last / before)
    by_slope = last * own.axis.rate(nodes.at[i]) / nodes.drift[i]
    finite = at[latest] + np.fmin((at[latest] - at[earlier]) * to_go, by_slope)
    limit = np.where(runs, np.where(closing, ahead, views.edge), finite.clip(views.here, ahead))

    is_top = (own.drop - margin[i] < TIE) & (change > 10 * TIE + noise)
    longest = np.where(is_top, _SHORT_STEP_AT_TOP, _SHORT_STEP * np.maximum(progress[:, 0], 1))
    stopped = closed | (runs & (beyond[:, 0] - progress[:, 0] < longest))
    # On its way in from far out, a quantity is not running away.
    stopped &= ~runs | (progress[latest] > 0)
    return np.where(known.any(axis=1) & (last > REMOTE) & converges & stopped, limit, np.nan)
