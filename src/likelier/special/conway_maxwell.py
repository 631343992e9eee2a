"""The Conway-Maxwell-Poisson law with a given mean: P(y) is proportional to rate^y/(y!)^nu.

Counts are measured from the pivot c, the mean rounded down:

    log P(c + e) = level + e*tilt - nu*bend(e),

where level = log P(c), tilt = log(P(c + 1)/P(c)), and bend(e) is log (c + e)! less the line through
its values at e = 0 and 1. No large terms then cancel, at any mean or nu. The tilt is found by
Newton's method on the log of the ratio of the expected excess over the mean to the expected
shortfall, which is nearly linear in it. The law is an exponential family in the tilt and nu, so the
derivatives of the level and tilt are moments of the same sum. It is log-concave, which bounds the
window of counts that matter.
"""

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from likelier.algebra import Expr, Operand, array_function, differentiate, fn, substitute, symbol
from likelier.arrays import Floats
from likelier.special.gamma import stirling
from likelier.special.jets import in_blocks, jet
from likelier.special.logspace import Tails, from_one_tail
from likelier.special.series import log1pmx
from likelier.special.windows import MOST_NODES, batches, log_sum, log_total, thinned

_NEGLIGIBLE, _MARGIN = 42.0, 8.0
"""A fall in log-probability past which counts change no digit, and room for the tilt to move."""
_SETTLED = 1e-8
"""A Newton step that moves the mean by this many standard deviations leaves about its square."""
_MOST_STEPS, _MOST_WINDOWS = 40, 6
_LARGEST_NU = 1e150
"""It stands for infinity: nothing is left beyond the two counts next to the mean."""
_E, _TILT, _NU, _PIVOT, _MEAN = (symbol(f"#conway{k}") for k in range(5))


def _bend(e: Expr, pivot: Expr) -> Expr:
    z = pivot + 1
    u, logged = e / z, fn.where(2 * e < -z, fn.log((z + e) / z), fn.log1p(e / z))
    main = fn.where(u < 1, (z + e) * log1pmx(u, logged) + e * u, (z + e) * logged - e)
    return fn.where(
        (e >= 0) & fn.equal(e * (e - 1), 0),
        0,
        main - 0.5 * logged + (stirling(z + e) - stirling(z)),
    )


def _log_weight(e: Expr, tilt: Expr, nu: Expr, pivot: Expr) -> Expr:
    return fn.times(e, tilt) - fn.times(_bend(e, pivot), nu)


def _reach(e: Expr, side: Operand, fall: float, tilt: Expr, nu: Expr, pivot: Expr) -> Expr:
    """A place on one side of `e`, past which the log-probability is lower by at least `fall`.

    Over d steps from the count z - 1 it falls by d times its first step, and by nu times a sum of
    logs, which Bernstein's inequality puts above d^2/(2*(z + d/3)) upwards and d^2/(2*z) downwards.
    """
    upward = (side + fn.ZERO) > 0
    z, third = pivot + e + 1, fn.where(upward, 1 / 3, 0)
    step = side * (nu * fn.log1p((e - fn.where(upward, 0, 1)) / (pivot + 1)) - tilt)
    middle = step * z - fall * third
    root = fn.sqrt(middle * middle + 2 * fall * z * (2 * step * third + nu))
    end = e + side * (fn.floor(2 * fall * z / (middle + root)) + 2)
    return fn.where(upward | ((end > -pivot) & (middle + root > 0)), end, -pivot)


@functools.cache
def _window_ends(fall: float) -> tuple[Expr, Expr]:
    law = _TILT, _NU, _PIVOT
    return _reach(fn.ZERO, -1, fall, *law), _reach(fn.ONE, 1, fall, *law)


def _window(fall: float, tilt: Floats, nu: Floats, pivot: Floats) -> list[Floats]:
    return array_function(_window_ends(fall), (_TILT, _NU, _PIVOT))(tilt, nu, pivot)


@functools.cache
def _bends() -> Any:
    return array_function((_bend(_E, _PIVOT),), (_E, _PIVOT))


def _window_bends(e: Floats, pivot: Floats) -> Floats:
    """Where the nodes are neighbours, as running sums of logs, which is far quicker."""
    if len(e) == MOST_NODES:
        return np.asarray(_bends()(e, pivot)[0])
    sums = np.cumsum(np.log1p(np.maximum(e - 1, -pivot) / (pivot + 1)), axis=0)
    return np.asarray(sums - sums[-e[0].astype(np.intp), np.arange(pivot.size)])


def _rough_tilt(mean: Floats, nu: Floats, pivot: Floats) -> Floats:
    """Exact for the geometric and the Poisson, and in the limit of two counts or one."""
    part = mean - pivot
    wide = nu * np.log1p(part / (pivot + 1)) - np.log1p(1 / mean)
    narrow = np.fmax(
        np.log(part / (1 - part)), np.where(pivot > 0, -nu / 2 * np.log1p(1 / pivot), -np.inf)
    )
    return np.where(nu > 4 * (mean + 1), narrow, wide)


def _balanced(tilt: Floats, e: Floats, gaps: Floats, rest: Floats, weights: Floats) -> Floats:
    """The tilt at which the counts above the mean balance those below it."""
    sides = gaps > 0, gaps < 0
    pulls = [weights * np.abs(gaps) * own for own in sides]
    for _ in range(_MOST_STEPS):
        heights = rest + e * tilt
        # Each side has its own scale, since one may be far too light for a double to hold.
        tops = [heights.max(axis=0, where=own, initial=-np.inf) for own in sides]
        terms = np.exp(np.minimum(heights - np.where(sides[0], *tops), 0))
        totals = [np.einsum("ij,ij->j", terms, own) for own in pulls]
        terms *= e
        centres = [np.einsum("ij,ij->j", terms, p) / t for p, t in zip(pulls, totals, strict=True)]
        logs = np.add(tops, np.log(totals))
        imbalance = logs[0] - logs[1]
        tilt = tilt - imbalance / (centres[0] - centres[1])
        if not (unsettled := np.abs(imbalance) > _SETTLED * (1 + np.abs(logs[0]))).any():
            break
    return np.where(unsettled, np.nan, tilt)


def _jets(level: Floats, tilt: Floats, part: Floats, p: Floats, d: Floats, bend: Floats) -> Floats:
    """The level's and the tilt's, given each count's probability and its distance from the mean."""

    def expected(*factors: Floats) -> Floats:
        return np.einsum(",".join(["ij"] * (len(factors) + 1)) + "->j", p, *factors)  # type: ignore[no-any-return]

    variance, centre = expected(d, d), expected(bend)
    inverse = 1 / variance
    slope = expected(d, bend - centre) * inverse
    # What is left of the bend after its regression on the count is minus the score for nu.
    rest = bend - centre - slope * d
    by_mean = -expected(d, d, d) * inverse * inverse * inverse
    by_both, by_nu = expected(d, d, rest) * inverse * inverse, -expected(d, rest, rest) * inverse
    tilts = np.array([inverse, slope, by_mean, by_both, by_nu])
    zero = np.zeros_like(tilt)
    at_mean = np.array([zero, centre, -inverse, zero, -expected(rest, rest)])
    levels = at_mean - np.where(part == 0, 0, part * tilts)
    return np.array([level, *levels, tilt, *tilts])


def _solve(mean: Floats, nu: Floats, pivot: Floats) -> Floats:
    nu, part = np.minimum(nu, _LARGEST_NU), mean - pivot
    found, tilt = np.full((12, mean.size), np.nan), _rough_tilt(mean, nu, pivot)
    pending = (mean > 0) & (nu >= 0)
    for _ in range(_MOST_WINDOWS):
        first, last = _window(_NEGLIGIBLE + _MARGIN, tilt, nu, pivot)
        for rows, count in batches(np.where(pending, np.minimum(last - first + 1, MOST_NODES), 0)):
            e, weights = thinned(first[rows], last[rows], count)
            bend, gaps = _window_bends(e, pivot[rows]), e - part[rows]
            tilt[rows] = _balanced(tilt[rows], e, gaps, -nu[rows] * bend, weights)
            total, p = log_total(e * tilt[rows] - nu[rows] * bend, weights)
            found[:, rows] = _jets(-total, tilt[rows], part[rows], p, gaps, bend)
        least, most = _window(_NEGLIGIBLE, tilt, nu, pivot)
        pending &= (least < first) | (most > last)
        if not pending.any():
            break
    return np.where(pending, np.nan, found)


def _solve_each_once(mean: Floats, nu: Floats, pivot: Floats) -> Floats:
    _, rows, index = np.unique(mean + 1j * nu, return_index=True, return_inverse=True)
    return _solve(mean[rows], nu[rows], pivot[rows])[:, index]


_solved = in_blocks(_solve_each_once, 1 << 18)


def _combination(mean: Any, nu: Any, pivot: Any, of_level: Any, of_tilt: Any) -> tuple[Any, ...]:
    found = _solved(mean, nu, pivot)
    both = zip(found[:6], found[6:], strict=True)
    return tuple(of_level * a + np.where(of_tilt == 0, 0, of_tilt * b) for a, b in both)


_linear_part = jet("conway_maxwell", 2, _combination)
"""Of the mean, nu, the pivot, a and b: a*level + b*tilt."""


class ConwayMaxwell(NamedTuple):
    mean: Expr
    nu: Expr

    @property
    def pivot(self) -> Expr:
        return fn.floor(self.mean)

    @property
    def tilt(self) -> Expr:
        return _linear_part(self.mean, self.nu, self.pivot, 0, 1)

    @property
    def variance(self) -> Expr:
        (slope,) = differentiate([ConwayMaxwell(_MEAN, _NU).tilt], _MEAN)
        found = 1 / substitute([slope], {_MEAN: self.mean, _NU: self.nu})[0]
        return fn.where(self.is_certain, 0, found)

    @property
    def is_certain(self) -> Expr:
        is_whole = fn.equal(self.mean, self.pivot)
        return fn.equal(self.mean, 0) | (is_whole & fn.equal(self.nu, math.inf))

    def log_mass(self, y: Expr) -> Expr:
        e = y - self.pivot
        linear = _linear_part(self.mean, self.nu, self.pivot, 1, e)
        found = linear - fn.times(_bend(e, self.pivot), self.nu)
        certain = fn.where(fn.equal(e, 0), self.pivot - self.mean, -math.inf)
        return fn.where(self.is_certain, certain, found)

    def log_tails(self, y: Expr) -> Tails:
        """For whole y from 0. The tail away from the mean is summed."""
        pivot, tilt, upward = self.pivot, self.tilt, y >= self.pivot
        nearest = fn.where(upward, y + 1, y)
        near, nu = nearest - pivot, fn.where(self.nu > _LARGEST_NU, _LARGEST_NU, self.nu)
        far = _reach(near, fn.where(upward, 1, -1), _NEGLIGIBLE, tilt, nu, pivot)
        ends = fn.where(upward, near, far), fn.where(upward, far, near)
        total = log_sum(_log_weight, 2, 1, thinned)(tilt, self.nu, pivot, *ends)
        tail = _linear_part(self.mean, self.nu, pivot, 1, 0) + total
        return from_one_tail(upward, fn.where(self.is_certain, -math.inf, tail))


def conway_maxwell_draws(rng: np.random.Generator, mean: Floats, nu: Floats) -> Floats:
    """By Devroye's (1987) rejection method for log-concave counts, which takes at most five tries
    on average: k steps from a mode of probability p, the probability is below p*exp(1 - p*k).
    """
    pivot, nu = np.floor(mean), np.minimum(nu, _LARGEST_NU)
    level, tilt = _solved(mean, nu, pivot)[::6]

    def log_weight(e: Floats, rows: Any) -> Floats:
        found = e * tilt[rows] - nu[rows] * _bends()(e, pivot[rows])[0]
        return np.where(e < -pivot[rows], -np.inf, found)

    # The mode is rate^(1/nu) rounded down, which rounding can put one too high.
    mode = np.maximum(np.floor(1 + (pivot + 1) * np.expm1(tilt / nu)), -pivot)
    mode -= log_weight(mode - 1, ...) > log_weight(mode, ...)
    top, found = log_weight(mode, ...), np.where(mean == 0, 0.0, np.nan)
    rows = np.flatnonzero(np.isfinite(level + top))
    while rows.size:
        p, (u, v, w) = np.exp(level[rows] + top[rows]), rng.random((3, rows.size))
        flat = 1 + p / 2
        distance = np.where(u * (1 + flat) < flat, v * flat, flat - np.log1p(-v))
        e = mode[rows] + rng.choice([-1, 1], rows.size) * np.round(distance / p)
        kept = np.log(w) + np.minimum(flat - distance, 0) < log_weight(e, rows) - top[rows]
        found[rows[kept]] = (pivot[rows] + e)[kept]
        rows = rows[~kept]
    return found
