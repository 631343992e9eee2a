"""Whether one model is a special case of another, judged by their likelihoods and not their text.

The small model makes data at a point chosen at random. If it is nested, the large model has a point
that gives each of those rows the very same log-likelihood, and where that point lies tells which
reference distribution holds.
"""

import numpy as np

from likelier.arrays import Floats
from likelier.inference.bootstrap import Simulation
from likelier.inference.estimates import Kind
from likelier.inference.fitted import Fitted, solve
from likelier.inference.search import Start, maximised
from likelier.inference.solution import Status
from likelier.likelihood.matching import given_latents, matching
from likelier.likelihood.protocol import ONLY_PROBLEM
from likelier.model.bound import Model
from likelier.model.coordinates import FISHER
from likelier.optimize.tolerances import TIE
from likelier.records import dataclass


@dataclass(frozen=True)
class Nesting:
    on_boundary: int
    """How many of the large model's parameters the small one puts on an edge."""
    vanishing: int
    """How many then mean nothing."""


def _generic_point(model: Model, fitted: Fitted, rng: np.random.Generator) -> Floats:
    """A valid point with no special value, such as a slope of about 0."""
    solution = fitted.solution
    space, warm = solution.objective.space, solution.maximum.warm
    shift = space.unit * rng.uniform(0.5, 1, warm.shape) * rng.choice([-1, 1], warm.shape)
    bases = warm, solution.likelihood.centre(ONLY_PROBLEM)
    for base in bases[int(solution.status[0] != Status.OK) :]:
        for size in (0.1, -0.1, 0.01, -0.01):
            x = np.clip(base + size * shift, space.low, space.high)
            if all(np.isfinite(model.rows.values([r.valid], x)[0]).all() for r in model.responses):
                return np.asarray(x[0])
    return np.asarray(warm[0])


def nesting(small: Model, fitted: Fitted, large: Model, widest: Fitted) -> Nesting | None:
    """`fitted` and `widest` are the fits of the two models, to the same rows and responses."""
    rng = np.random.default_rng(0)
    if small.is_integrated or large.is_integrated:
        if (
            both := given_latents(
                small, fitted.solution.likelihood.centre(ONLY_PROBLEM), large, rng
            )
        ) is None:
            return None
        small, large = both
    pair = matching(small, _generic_point(small, fitted, rng), large, rng)
    if pair is None:
        return None
    peak = widest.solution.maximum
    match = solve(pair.likelihood, Start(peak.warm, ONLY_PROBLEM))
    if not len(match.kinds) or not pair.holds_at(match.solution.maximum.x[0]):
        return None
    # A correlation that loses its meaning with a spread is a covariance of 0, and does no harm.
    counted = (large.coordinates.scales.kind != FISHER)[match.solution.free]
    lost = [
        np.count_nonzero((fit.kinds == Kind.UNIDENTIFIED) & counted)
        * (fit is match or fit.nparams[0] < fit.kinds.size)
        for fit in (match, widest)
    ]
    # Several estimates can run to their limits together, along one ridge.
    at_edge = np.count_nonzero(np.isin(match.kinds, (Kind.EDGE, Kind.CONSTRAINED)))
    return Nesting(
        int(min(at_edge, widest.nparams[0] - fitted.nparams[0])), max(int(lost[0] - lost[1]), 0)
    )


def simulated_deviances(fitted: Fitted, widest: Fitted, simulation: Simulation) -> Floats:
    """The likelihood-ratio statistic in data sets made by the small model. NaN if a fit failed."""
    small, large, found = fitted.solution, widest.solution, []
    for batch in simulation.batches(small.likelihood, 0, small.maximum.x[0]):
        fits = (
            maximised(batch, small.maximum.x[0]),
            maximised(large.likelihood.with_data_of(batch), large.maximum.warm[0]),
        )
        under, over = (np.where(fit.status == Status.OK, fit.loglik, np.nan) for fit in fits)
        found.append(2 * (over - under))
    deviances = np.concatenate(found)
    return np.where(deviances < TIE, 0.0, deviances)
