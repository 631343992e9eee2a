"""Whether a point belongs to a proper peak or to a spike, shown by where it climbs when let go."""

import copy
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.optimize.constraints import Equals
from likelier.optimize.maximum import Maximum, Outcome, without_spikes
from likelier.optimize.newton import maximize
from likelier.optimize.objective import Objective

_ITERATIONS = 80


def let_go(objective: Objective, x: Floats, problems: Ints, held: Sequence[Equals] = ()) -> Maximum:
    """The end of a free climb from each point. It is degenerate if the climb leads up a spike."""
    found = without_spikes(
        objective, maximize(objective, x, problems, held, iterations=_ITERATIONS)
    )
    own = np.flatnonzero(found.outcome < Outcome.DEGENERATE)
    # A climb may have stopped only where two parts would change labels.
    if objective.has_spikes and objective.space.inequalities and len(own):
        free = copy.copy(objective)
        free.space = replace(objective.space, inequalities=())
        further = let_go(free, found.x[own], problems[own], [equation[own] for equation in held])
        found.outcome[own[further.outcome == Outcome.DEGENERATE]] = Outcome.DEGENERATE
    return found


def kept_if_proper(objective: Objective, found: Maximum, problems: Ints, top: Floats) -> Maximum:
    """Maxima under equations may only look degenerate, being on the way down from a proper peak."""
    doubted = (found.outcome == Outcome.DEGENERATE) & (found.value < top) & np.isnan(found.rise)
    if len(own := np.flatnonzero(doubted & ~objective.space.at_ceiling(found.x, problems))):
        own = own[objective.degenerate(found.x[own], found.value[own], problems[own])]
    if len(own):
        proper = let_go(objective, found.x[own], problems[own]).converged
        found.outcome[own[proper]] = Outcome.CONVERGED
    return found
