"""Barndorff-Nielsen's modified signed root, r* = r + log(u/r)/r."""

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.inference.calibration import NEAR_PEAK, calibrated_where, ends_at
from likelier.inference.confidence import Intervals
from likelier.inference.estimates import Kind, Request
from likelier.inference.likelihood_ratio import HypothesisTest
from likelier.inference.solution import Solution, Status
from likelier.optimize.matrices import diagonal, dot

NOT_REGULAR = (
    "r* needs a regular maximum, with no parameter at an edge, on a kink or unidentified. "
    "Use the profile or the bootstrap."
)


class Modified:
    """The modified root, for the problems of a solution that have a regular maximum."""

    def __init__(self, solution: Solution) -> None:
        self._solution = solution
        self._regular = np.flatnonzero((solution.status == Status.OK) & solution.curvature.regular)
        if len(self._regular):
            peaks = solution.maximum.x[self._regular]
            self._tangent = solution.likelihood.canonical_parameter(peaks, self._regular)
            self._at_peak = self._tangent(peaks, np.arange(len(peaks)))

    def applies(self, request: Request) -> Ints:
        regular = np.isin(request.problems, self._regular) & (
            request.estimates.kind == Kind.REGULAR
        )
        return np.flatnonzero(regular & (request.estimates.se > 0))

    def __call__(self, request: Request, x: Floats, root: Floats) -> Floats:
        solution, free = self._solution, self._solution.free
        own = np.searchsorted(self._regular, request.problems)
        square = np.ix_(np.arange(len(x)), free, free)
        here = solution.objective(x, request.problems)
        gradient, hessian = here.gradient, here.hessian
        _, slope, bend = request.quantities(x, request.items)
        canonical, jacobian = self._tangent(x, own)
        top = -solution.maximum.hessian[request.problems][square]
        with np.errstate(all="ignore"):
            unit = 1 / np.sqrt(diagonal(top))
            slope, gradient = slope[:, free] * unit, gradient[:, free] * unit
            if bend is not None:
                hessian = hessian - (dot(gradient, slope) / dot(slope, slope))[:, None, None] * bend

            def scaled(matrices: Floats) -> Floats:
                return np.asarray(matrices * unit[:, :, None] * unit[:, None])

            gap = (self._at_peak[0][own] - canonical)[:, free] * unit
            # Both determinants are bordered by the slope, which takes the quantity's direction out.
            sign, log_u = _bordered(scaled(jacobian[square]), gap, slope)
            curved, log_rest = _bordered(scaled(-hessian[square]), slope, slope)
            turned, log_peak = np.linalg.slogdet(scaled(self._at_peak[1][own][square]))
            log_u += (np.linalg.slogdet(scaled(top))[1] - log_rest) / 2 - log_peak
            found = root + (log_u - np.log(np.abs(root))) / root
        return np.where(
            (sign * turned * root > 0) & (curved > 0) & np.isfinite(found), found, np.nan
        )


def _bordered(matrices: Floats, column: Floats, row: Floats) -> tuple[Floats, Floats]:
    """The sign and log size of det(matrix) * row @ inverse(matrix) @ column."""
    n, size = column.shape
    whole = np.zeros((n, size + 1, size + 1))
    whole[:, :size, :size], whole[:, :size, size], whole[:, size, :size] = matrices, column, -row
    sign, log_size = np.linalg.slogdet(whole)
    return sign, log_size


def rstar(request: Request, level: float) -> Intervals:
    modified = Modified(request.solution)
    return calibrated_where(modified.applies(request), NOT_REGULAR, request, level, modified)


def modified_root(test: HypothesisTest) -> Floats:
    """r* for a single equation in each problem, or NaN where it does not apply."""
    (equation,) = test.equations
    modified = Modified(test.solution)
    request = Request.at(test.solution, equation.quantities, test.held[0].items, test.problems)
    root, found = equation.sign * test.signed_root, np.full(len(request), np.nan)
    usable = modified.applies(request)
    if len(far := usable[(np.abs(root[usable]) >= NEAR_PEAK) & np.isfinite(root[usable])]):
        found[far] = modified(request[far], test.null.maximum.x[far], root[far])
    if len(near := usable[np.abs(root[usable]) < NEAR_PEAK]):
        sides = [np.full(len(near), side) for side in (-NEAR_PEAK, NEAR_PEAK)]
        low, high = (modified(request[near], ends_at(request[near], r).x, r) for r in sides)
        found[near] = low + (high - low) * (root[near] + NEAR_PEAK) / (2 * NEAR_PEAK)
    return np.asarray(equation.sign * np.where(np.isinf(root), root, found))
