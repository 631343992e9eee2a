"""Profile likelihoods on grids of one and two quantities, zoomed to the peak."""

import numpy as np

from likelier.arrays import Floats, Ints, largest_of
from likelier.inference.confidence import intervals_at
from likelier.inference.estimates import Request
from likelier.inference.null import Null, axes_of, held_at, maximum_under
from likelier.likelihood.protocol import ONLY_PROBLEM
from likelier.model.coordinates import PLAIN
from likelier.optimize.constraints import Equals
from likelier.optimize.continuation import follow
from likelier.optimize.region import Region
from likelier.optimize.sets import SIDES, Evidence
from likelier.optimize.tracing import trace
from likelier.records import dataclass

_SHOWN = 1.5
"""A grid goes this many times as far as the cutoff, on the scale of the signed root."""
_WIDE_IF_POSITIVE, _WIDE = 50.0, 1e4
"""The ratio of its ends past which a grid is spaced in logs."""


def ends_at(request: Request, roots: Floats) -> Floats:
    """The lower and upper end of one profile at each of some roots, on the user's scale."""
    return intervals_at(request[np.zeros(len(roots), np.intp)], roots**2 / 2).ends


def on_scale_of_grid(request: Request, root: float) -> Request:
    """Off its log scale, if the part of its profile that a grid shows has values of both signs."""
    if (sign := request.sign[0]) and (sign * ends_at(request, np.array([_SHOWN * root])) < 0).any():
        return request.unlogged()
    return request


def grid_of(request: Request, root: float, points: int) -> Floats:
    """Values of one quantity that cover its profile to well past the cutoff at `root`."""
    scales, estimate = request.scales, request.estimate[0]
    ends = ends_at(request, np.array([0.3, 1, _SHOWN]) * root)
    if request.sign[0]:
        # An end that was rounded to 0 would force a linear axis on hundreds of powers of ten.
        ends[ends == 0] = request.sign[0] * 1e-290
    known = np.append(ends, estimate)
    if np.count_nonzero(np.isfinite(known)) < 1 + np.isnan(estimate) or (
        np.ptp(known[np.isfinite(known)]) == 0 and np.isnan(estimate)
    ):
        level = request.quantities.values(
            request.solution.likelihood.centre(ONLY_PROBLEM), request.items
        )[0]
        reach = np.abs(level) + 1 if scales.kind[0] == PLAIN else 2
        known = scales.natural(np.array([level - reach, level + reach]))
    low, high = known[np.isfinite(known)].min(), known[np.isfinite(known)].max()
    width = high - low or abs(high) or 1.0
    if not np.isfinite(ends[-1, 0]):
        low = max(low - width, scales.low[0])
    if not np.isfinite(ends[-1, 1]):
        high = min(high + 2 * width, scales.high[0])
    wide = _WIDE if scales.kind[0] == PLAIN or scales.high[0] == 1 else _WIDE_IF_POSITIVE
    logged = low * np.sign(high) > 0 and abs(np.log(abs(high)) - np.log(abs(low))) > np.log(wide)
    return np.asarray((np.geomspace if logged else np.linspace)(low, high, points))


def profile_at(request: Request, values: Floats) -> Null:
    problems = np.zeros(len(values), np.intp)
    return maximum_under(request.solution, problems, [held_at(request, values)])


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


@np.errstate(all="ignore")
def surface(first: Request, second: Request, root: float, points: int) -> Surface:
    solution = first.solution
    first, second = (on_scale_of_grid(request, root) for request in (first, second))
    across, along = (grid_of(request, root, points) for request in (first, second))
    # The region's tips lie at the ends of the first quantity's own profile.
    tips = ends_at(first, np.array([root * (1 - 1e-6)]))[0]
    across = np.unique(np.append(across, tips[(tips > across[0]) & (tips < across[-1])]))
    ridge, crossing = profile_at(first, across), profile_at(second, along)
    held, rows = held_at(first, across), np.flatnonzero(ridge.found)

    ends = _given(ridge, held, second, rows, np.full(len(rows), (_SHOWN * root) ** 2 / 2))
    ends = np.where(np.isnan(ends), [along[0], along[-1]], np.clip(ends, along[0], along[-1]))
    span = np.column_stack([np.interp(across, across[rows], end) for end in ends.T])
    left, edge = (root**2 - ridge.deviance) / 2, np.full(span.shape, np.nan)
    if len(inside := np.flatnonzero(left > 0)):
        edge[inside] = _given(ridge, held, second, inside, left[inside])

    grid = np.repeat(across[:, None], points, axis=1), np.linspace(span[:, 0], span[:, 1], points).T
    equations = [held_at(r, v.ravel()) for r, v in zip((first, second), grid, strict=True)]
    nearest = rows[np.searchsorted(rows, np.arange(len(across))).clip(0, len(rows) - 1)]
    origin, problems = ridge.maximum[nearest.repeat(points)], np.zeros(grid[0].size, np.intp)
    found = follow(
        solution.objective,
        origin,
        problems,
        equations,
        axes_of(solution, problems, equations),
        True,
    )
    loglik = Null(found, problems, solution).loglik.reshape(grid[0].shape)
    return Surface(
        *grid, loglik, edge, (_pairs(ridge, first, second), _pairs(crossing, first, second))
    )


def _given(ridge: Null, held: Equals, second: Request, rows: Ints, drop: Floats) -> Floats:
    """The ends of the second quantity's profile in some rows, with the first held."""
    solution, origin, zeros = second.solution, ridge.maximum[rows], np.zeros(len(rows), np.intp)
    paths = second[zeros].paths(drop)
    paths.owner, paths.wanted[:] = np.arange(len(rows)), True
    paths.plateaus[:] = -np.inf
    paths.start = second.quantities.values(origin.x, paths.item)
    region = Region(solution.objective, zeros, origin, True, solution.seeds[:0], [held[rows]])
    pieces = trace(region, second.quantities, paths).pieces
    ends = np.where(pieces.evidence < Evidence.NOT_FOUND, pieces.ends, -SIDES * np.inf)
    found = np.column_stack(
        [s * largest_of(pieces.path, s * e, len(rows)) for s, e in zip(SIDES, ends.T, strict=True)]
    )
    return np.where(found == -SIDES * np.inf, np.nan, second.scales.natural(found))


def _pairs(null: Null, *requests: Request) -> Floats:
    x = null.maximum.x[null.found]
    return np.column_stack(
        [r.scales.natural(r.quantities.values(x, r.items.repeat(len(x)))) for r in requests]
    )
