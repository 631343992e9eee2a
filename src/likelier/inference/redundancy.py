"""Parameter redundancy: the directions in which a distribution never changes.

They are the null space of the Jacobian of its arguments at a generic point (Catchpole and Morgan,
1997). A likelihood that is only a function has no arguments, so its Hessian at the peak stands in.
"""

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.inference.solution import Solution
from likelier.likelihood.quantities import Quantities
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
    return x, _null_spaces(solution, problems, gram, tolerance)


def _null_spaces(
    solution: Solution, problems: Ints, gram: Floats, tolerance: float | None
) -> list[Floats]:
    from likelier.likelihood.recession import null_spaces

    size = np.abs(diagonal(gram))
    unit = np.where(size > 0, size**-0.5, solution.objective.space.unit[problems])
    fixed = np.broadcast_to(~solution.likelihood.parameters.free, unit.shape)
    return null_spaces(gram, unit, fixed, tolerance)


@np.errstate(all="ignore")
def flat_directions(solution: Solution, problems: Ints) -> Ints:
    """How many there are: in the formulas, in the family itself, or in the rows that matter."""
    likelihood, (x, bases) = solution.likelihood, redundant_directions(solution, problems)
    found = np.array([basis.shape[1] for basis in bases])

    def nullities(matrices: Floats, own: Ints) -> Ints:
        finite, counts = np.isfinite(matrices).all(axis=(1, 2)), np.full(len(own), -1)
        if finite.any():
            bases = _null_spaces(solution, own[finite], matrices[finite], None)
            counts[finite] = [basis.shape[1] for basis in bases]
        return counts

    # The data's own scores have every flat direction, though a few rows with vast arguments can
    # make the Jacobian seem to have more. The information is costly, and has none that they lack.
    most = nullities(likelihood.score_products(x, problems), problems)
    found = np.where(most < 0, found, np.minimum(found, most))
    if (more := most != found).any():
        exact = nullities(likelihood.information(x[more], problems[more]), problems[more])
        found[more] = np.maximum(found[more], exact)
    lines = [cone.lines if (cone := solution.cones[k]) else 0 for k in problems.tolist()]
    return np.asarray(np.maximum(found, lines))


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
