"""Curvature that is real, but is lost when the rows' Hessians are added up.

A few very precise rows can leave more rounding error in that sum than all the others contribute. A
direction that only the others determine then passes for a flat one. The rows' scores tell the two
apart, since along a direction that is flat every one of them is 0. A narrow ridge among rows of
like precision is another matter, which the search can follow.
"""

import numpy as np

from likelier.arrays import Ints, Mask
from likelier.likelihood.protocol import Likelihood
from likelier.optimize.matrices import conjugate, diagonal, dot, rescaled
from likelier.optimize.maximum import Maximum
from likelier.optimize.objective import elimination_order, pressing
from likelier.optimize.tolerances import HIGHER, RESOLVED

_IMPRECISE = 1e-8
"""An imprecise row has less than this share of an average row's information."""


@np.errstate(all="ignore")
def has_lost_curvature(likelihood: Likelihood, peak: Maximum, problems: Ints) -> Mask:
    """Whether, in some direction from each peak, the information is below that rounding error."""
    objective, bends = likelihood.objective, diagonal(peak.hessian)
    scale, _ = objective.space.local_scale(peak.x, problems, bends)
    cancelled = RESOLVED * likelihood.structure.cancelled_curvature(peak.x, problems)
    found = np.asarray((cancelled > np.maximum(np.abs(bends), HIGHER / scale**2)).any(axis=1))
    held = pressing(peak.x, peak.gradient, *objective.space.box(problems))
    rounding = RESOLVED * dot(np.abs(bends), scale**2)
    for k in np.flatnonzero((rounding > HIGHER) & ~found).tolist():
        # The curvature of smoothing says nothing of the rows. At a kink, their slopes stand for it.
        x, information = peak.warm[[k]], -peak.hessian[[k]]
        if objective.has_kinks:
            information = likelihood.score_products(x, problems[[k]])
        elif peak.smoothed[k]:
            information = -objective(x, problems[[k]]).hessian
        information = rescaled(information, scale[[k]])
        (steps,) = conjugate(information, held[[k]], elimination_order(objective.space)).directions
        steps /= np.abs(steps).max(axis=0)
        units = likelihood.contributions(x[0], int(problems[k]), 1)
        if units.scores.size:
            scores, total = units.scores * scale[k], np.abs(diagonal(information)[0]) @ steps**2
            shown, uncancelled = (scores @ steps) ** 2, (np.abs(scores) @ np.abs(steps)) ** 2
            imprecise = uncancelled < _IMPRECISE * total / units.weights.sum()
            real = units.weights @ (shown * imprecise) > HIGHER
            found[k] = (real & (units.weights @ shown < RESOLVED * total)).any()
    return found
