"""Parameter redundancy: the directions in which a distribution never changes.

They are the null space of the Jacobian of its arguments at a generic point (Catchpole and Morgan,
1997). A likelihood that is only a function has no arguments, so its Hessian at the peak stands in.
"""

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.inference.solution import Solution
from likelier.likelihood.quantities import Quantities
from likelier.likelihood.recession import null_spaces
from likelier.likelihood.starts import generic
from likelier.optimize.matrices import diagonal, lengths

_NULL_BY_DIFFERENCES = 1e-6
"""An eigenvalue of a Hessian with a unit diagonal, as exact as finite differences make it."""
_ORTHOGONAL = 1e-4
"""A quantity's change in a unit step along a direction, as a share of the most that it could be."""


@np.errstate(all="ignore")
def redundant_directions(solution: Solution, problems: Ints) -> tuple[Floats, list[Floats]]:
    """A point of each problem, and a basis of the directions there."""
    likelihood, space = solution.likelihood, solution.objective.space
    x = np.clip(generic(likelihood.centre(problems), space.unit[problems]), *space.box(problems))
    gram, tolerance = likelihood.structure.sensitivity(x, problems), None
    if gram is None:
        peak = solution.maximum[problems]
        x, gram, tolerance = peak.x, -peak.hessian, _NULL_BY_DIFFERENCES
    size = np.abs(diagonal(gram))
    unit = np.where(size > 0, size**-0.5, space.unit[problems])
    fixed = np.broadcast_to(~likelihood.parameters.free, x.shape)
    return x, null_spaces(gram, unit, fixed, tolerance)


def is_redundant(solution: Solution, quantities: Quantities, problems: Ints, items: Ints) -> Mask:
    """Whether each quantity moves along such a direction."""
    found, (distinct, place) = np.zeros(len(items), bool), np.unique(problems, return_inverse=True)
    if len(items):
        x, bases = redundant_directions(solution, distinct)
        slopes, units = quantities(x[place], items, 1)[1], solution.objective.space.unit[problems]
        for k, most in enumerate(lengths(slopes * units)):
            basis = bases[place[k]] / np.abs(bases[place[k]] / units[k, :, None]).max(axis=0)
            found[k] = np.linalg.norm(slopes[k] @ basis) > _ORTHOGONAL * most
    return found
