"""Look far afield in groups whose profiles are nothing like parabolas."""

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.estimate.maximiser import climb, slices
from likelier.estimate.search import Outcome
from likelier.inference.ends import belongs
from likelier.inference.optimum import Optimum

_DEPTH = 6.0
"""How far below the maximum a point is still of interest."""
_MOST = 40
_GROUPS_AT_ONCE = 200


@np.errstate(all="ignore")
def explore(optimum: Optimum, which: Ints) -> None:
    if len(unsearched := which[~optimum.found.doubtful[which]]):
        optimum.restart(unsearched, optimum.peak.x[unsearched])
    which = which[optimum.found.outcome[which] == Outcome.FOUND]
    for position in which.tolist():
        optimum.found.landscapes[position].sightings = optimum.peak.anchor[[position]]
    for start in range(0, len(which), _GROUPS_AT_ONCE):
        owner, x = _scout(optimum, which[start : start + _GROUPS_AT_ONCE])
        kept = belongs(optimum, owner, x)
        for position in np.unique(owner[kept]).tolist():
            landscape = optimum.found.landscapes[position]
            landscape.sightings = np.vstack([landscape.sightings, x[kept & (owner == position)]])


def _scout(optimum: Optimum, which: Ints) -> tuple[Ints, Floats]:
    """High points with some coordinates at far-flung values, and the positions of their groups."""
    problem = optimum.problem
    points, held = problem.scouts(optimum.groups[which], optimum.peak.anchor[which])
    owner, x = np.repeat(which, len(held)), np.concatenate(points)
    held, value = np.tile(held, (len(which), 1)), np.empty(len(x))
    for part in slices(*x.shape):
        groups = optimum.groups[owner[part]]
        found = climb(
            problem, x[part], groups, problem.space(groups).holding(held[part], x[part]), 0, 12
        )
        x[part], value[part] = found.x, np.where(found.grain() < 1e-6, found.value, -np.inf)
    drop, chosen = optimum.peak.value[owner] - value, []
    for position in which:
        own = np.flatnonzero((owner == position) & (drop < _DEPTH))
        # The extremes matter most, and then a spread of the rest.
        for depth in (1.9, _DEPTH):
            if len(within := own[drop[own] < depth]):
                chosen += [within[x[within].argmin(axis=0)], within[x[within].argmax(axis=0)]]
        chosen += [own[np.argsort(drop[own])][:: len(own) // _MOST + 1]]
    kept = np.unique(np.concatenate(chosen))
    return owner[kept], x[kept]
