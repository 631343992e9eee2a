"""Many climbs at once, thinned by successive halving, and longer ones for those that matter."""

from collections.abc import Sequence

import numpy as np

from likelier.arrays import Floats, Ints, Mask, ranks_within
from likelier.optimize.constraints import Equals, constrained
from likelier.optimize.maximum import SPENT, Maximum, Outcome, without_spikes
from likelier.optimize.newton import maximize
from likelier.optimize.objective import Objective
from likelier.optimize.tolerances import REMOTE, SPIKE_GROWTH, TIE

_MOST_EXTENSIONS, _EXTENSION = 3, 60
_HOPELESS = 1e6, 10.0
"""After the first round and any other: a way below the cutoff, in its size and the rows."""
_FAST_RISING = 0.2
"""In the last third of an extension: a gain that no ridge has left to give."""
_RETREAT = 0.25
"""The share of its e-folds by which a remote point is taken back, to see what they gained."""


@np.errstate(all="ignore")
def screened(
    objective: Objective,
    starts: Floats,
    owner: Ints,
    problems: Ints,
    constraints: Sequence[Equals],
    count: int,
) -> tuple[Floats, Ints]:
    """The highest few starts of each owner. A height costs far less than its derivatives."""
    x = constrained(objective.space, starts, problems[owner], [c[owner] for c in constraints])[0]
    kept = ranks_within(owner, -objective(x, problems[owner], 0).value) < count
    return starts[kept], owner[kept]


@np.errstate(all="ignore")
def multistart(
    objective: Objective,
    starts: Floats,
    owner: Ints,
    problems: Ints,
    constraints: Sequence[Equals] = (),
    *,
    rounds: Sequence[tuple[int, int]],
    compared_with: Floats | None = None,
) -> tuple[Maximum, Ints]:
    """Successive halving: the maxima that survive, and the owner of each.

    `problems`, `constraints` and `compared_with` are by owner. Each of the `rounds` is a number of
    iterations, and how many of each owner's highest distinct climbs are then kept.
    """
    smoothed, spent = np.zeros(len(starts), bool), np.zeros(len(starts), np.intp)
    finished: list[Maximum] = []
    owners: list[Ints] = []
    for k, (iterations, kept) in enumerate(rounds):
        found = maximize(
            objective,
            starts,
            problems[owner],
            [equation[owner] for equation in constraints],
            iterations=iterations,
            compared_with=None if compared_with is None else compared_with[owner],
            smoothed=smoothed,
        )
        found.evaluations += spent
        going = (found.outcome == Outcome.UNFINISHED) & (k + 1 < len(rounds))
        if compared_with is not None:
            goal = compared_with[owner, 1]
            going &= found.value > goal - _HOPELESS[min(k, 1)] * (np.abs(goal) + objective.cost)
        heights = np.where(going, found.value, -np.inf)
        order = np.lexsort((-heights, owner))
        going[order[1:]] &= (np.diff(owner[order]) != 0) | ~(-np.diff(heights[order]) < TIE)
        # Climbs that keep to a cusp are slower than the others, and cannot end where they do.
        on_cusp = objective.space.on_cusp(found.x, problems[owner]).any(axis=1)
        going &= ranks_within(2 * owner + on_cusp, ~going, -heights) < kept
        finished.append(found[~going])
        owners.append(owner[~going])
        if not going.any():
            break
        starts, owner, smoothed = found.x[going], owner[going], found.smoothed[going]
        spent = found.evaluations[going]
    return Maximum.join(finished), np.concatenate(owners)


@np.errstate(all="ignore")
def climb_out(
    objective: Objective, found: Maximum, problems: Ints, constraints: Sequence[Equals] = ()
) -> Maximum:
    """Go on with unfinished climbs. Their gains die out along a ridge, but not on a spike."""
    for _ in range(_MOST_EXTENSIONS):
        if not len(slow := np.flatnonzero(found.outcome == Outcome.UNFINISHED)):
            break
        equations, before = [equation[slow] for equation in constraints], found[slow]
        again = maximize(
            objective, before.x, problems[slow], equations, iterations=_EXTENSION,
            smoothed=before.smoothed,
        )  # fmt: skip
        again.evaluations += before.evaluations
        level = (again.outcome == Outcome.UNFINISHED) & (np.abs(again.rise) < SPENT)
        again.outcome[level] = Outcome.CONVERGED
        found[slow] = without_spikes(objective, again, _FAST_RISING)
    if len(far := np.flatnonzero(found.doubtful & (found.value > -np.inf))):
        equations = [equation[far] for equation in constraints]
        endless = far[_grows(objective, found[far], problems[far], equations)]
        found.outcome[endless] = Outcome.DEGENERATE
    return without_spikes(objective, found)


def _grows(objective: Objective, at: Maximum, problems: Ints, constraints: list[Equals]) -> Mask:
    """Whether each height is owed to a logged coordinate that gains as much with every e-fold."""
    space, found = objective.space, np.zeros(len(at), bool)
    sizes = space.log_sizes(at.x, problems) * space.logged
    nearer = at.x - _RETREAT * sizes * space.unit[problems]
    for k, folds in enumerate(np.abs(sizes.T)):
        if len(own := np.flatnonzero((folds > REMOTE) & ~found)):
            back = maximize(
                objective, nearer[own], problems[own], [c[own] for c in constraints],
                iterations=_EXTENSION, held=np.arange(len(sizes.T)) == k,
            )  # fmt: skip
            loss = at.value[own] - back.value
            found[own] = back.converged & (loss > SPIKE_GROWTH * _RETREAT * folds[own])
    return found
