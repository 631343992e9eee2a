"""Profile likelihoods on grids of one and two quantities, zoomed to the peak."""

from dataclasses import dataclass

import numpy as np

from likelier.arrays import Floats
from likelier.estimate.quantities import Quantities
from likelier.inference.equations import Constraint
from likelier.inference.intervals import Request, finish, sets_at
from likelier.inference.locate import locate
from likelier.inference.null import Null, maximise_null, pull
from likelier.inference.solution import Solution
from likelier.model.coordinates import LOG, PLAIN


def ends_at(request: Request, roots: Floats) -> Floats:
    """The lower and upper end of each profile at its root, on the user's scale."""
    return finish(request, sets_at(request, np.repeat(roots[:, None], 2, axis=1))).ends


def axis(request: Request, root: float, points: int) -> Floats:
    """Values of one quantity that cover its profile to well past the cutoff at `root`."""
    scales, estimate = request.scales, request.estimate[0]
    roots = np.array([0.3, 1, 1.5]) * root
    ends = ends_at(request[np.zeros(len(roots), np.intp)], roots)
    if request.quantities.vast(request.items)[0] and np.isfinite(estimate):
        # An end that was rounded to 0 would force a linear axis on hundreds of powers of ten.
        ends[ends == 0] = np.sign(estimate) * 1e-300
    known = np.append(ends, estimate)
    if not np.isfinite(known).any() or np.isnan(estimate):
        centre = request.solution.problem.centre(request.solution.optimum.groups)
        level = request.quantities.values(centre, request.items)[0]
        reach = np.abs(level) + 1 if scales.kind[0] == PLAIN else 2
        known = scales.natural(np.array([level - reach, level + reach]))
    low, high = known[np.isfinite(known)].min(), known[np.isfinite(known)].max()
    width = high - low or abs(high) or 1.0
    if not np.isfinite(ends[-1, 0]):
        low = max(low - width, scales.low[0])
    if not np.isfinite(ends[-1, 1]):
        high = min(high + 2 * width, scales.high[0])
    logged = low * np.sign(high) > 0 and max(high / low, low / high) > (
        50 if scales.kind[0] == LOG else 1e4
    )
    return np.asarray((np.geomspace if logged else np.linspace)(low, high, points))


def profile_at(solution: Solution, quantities: Quantities, values: Floats) -> Null:
    which = np.zeros(len(values), np.intp)
    return maximise_null(solution.optimum, which, [Constraint.at(quantities, values)])


@dataclass(frozen=True)
class Surface:
    """A grid that bends with the ridge: each row spans the second quantity's conditional range."""

    first: Floats
    second: Floats
    loglik: Floats
    edge: Floats
    """For each row, the second quantity's least and greatest value in the region, or NaN."""
    traces: tuple[Floats, Floats]
    """Pairs of the two quantities along the profile of the first, and of the second."""


def surface(
    solution: Solution, first: Quantities, second: Quantities, root: float, points: int
) -> Surface:
    requests = [Request.of(solution, quantities) for quantities in (first, second)]
    across, along = (axis(request, root, points) for request in requests)
    # The region's tips lie at the ends of the first quantity's own profile.
    tips = ends_at(requests[0], np.array([root * (1 - 1e-6)]))[0]
    across = np.unique(np.append(across, tips[(tips > across[0]) & (tips < across[-1])]))
    ridge, crossing = profile_at(solution, first, across), profile_at(solution, second, along)
    traces = (_trace(ridge, first, second), _trace(crossing, first, second))

    held, unit = Constraint.at(first, across), solution.problem.space(solution.optimum.groups).unit
    moving, _ = Constraint.at(second, across).apart_from(held, ridge.peak.anchor, unit)
    which = ridge.solution.which
    located = locate(ridge.solution.optimum, moving.quantities, which, moving.items[which])
    given = Request(ridge.solution, moving.quantities, which, moving.items[which], located)
    ends = np.clip(ends_at(given, np.full(len(given), 1.5 * root)), along[0], along[-1])
    ends = np.where(np.isnan(ends), [along[0], along[-1]], ends)
    span = np.column_stack([np.interp(across, across[given.which], end) for end in ends.T])
    left = root**2 - ridge.deviance(solution.loglik)[given.which]
    edge = np.full(span.shape, np.nan)
    if len(inside := np.flatnonzero(left > 0)):
        edge[given.which[inside]] = ends_at(given[inside], np.sqrt(left[inside]))

    grid = np.repeat(across[:, None], points, axis=1), np.linspace(span[:, 0], span[:, 1], points).T
    constraints = [Constraint.at(q, v.ravel()) for q, v in zip((first, second), grid, strict=True)]
    targets = [constraint.target.reshape(grid[0].shape) for constraint in constraints]
    steps = [np.abs(np.gradient(target, axis=k)).ravel() for k, target in enumerate(targets)]
    scale = np.array([np.where(step > 0, step, 1) * points / 6 for step in steps])
    sound = ridge.peak.sound & (ridge.peak.value > -np.inf)
    x = np.repeat(
        np.where(sound[:, None], ridge.peak.anchor, solution.optimum.peak.anchor), points, 0
    )
    groups = np.repeat(solution.optimum.groups, len(x))
    loglik = pull(solution.problem, groups, x, constraints, scale, gently=False).loglik
    return Surface(*grid, loglik.reshape(grid[0].shape), edge, traces)


def _trace(null: Null, *quantities: Quantities) -> Floats:
    items = np.zeros(len(null.peak), np.intp)
    pairs = np.column_stack(
        [q.scales[items].natural(q.values(null.peak.x, items)) for q in quantities]
    )
    return np.asarray(pairs[np.isfinite(null.loglik)])
