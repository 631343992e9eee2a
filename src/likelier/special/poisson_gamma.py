"""Tweedie's law: the sum of a Poisson number of gamma variables.

With the power 2 - q, each gamma variable has the shape a = q/(1 - q). The density at y is that of
the law whose mean is y, times exp(-deviance/2). The former is Dunn and Smyth's series over the
number of variables j, whose terms peak near m = y^q/(q*dispersion) with a variance of about
m*(1 - q). Each is written as its Stirling errors and its fall from that peak, so that nothing large
cancels, and the window of terms that matter follows from a bound on the fall. A tail is the same
sum with gamma tails in place of densities.

Where the terms form a wide bump far from j = 0, their sum equals their integral to every digit.
That is taken over j^(2/3), in which the bump is nearly normal, by Gauss-Hermite for the density and
the trapezoid rule for a tail. So the work does not grow with m.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from likelier.algebra import Expr, Function, fn
from likelier.arrays import Floats
from likelier.special.gamma import LOG_ROOT_TAU, stirling, stirling_of_inverse, stirling_slopes
from likelier.special.incomplete import gamma_tails
from likelier.special.jets import held, in_blocks, jet
from likelier.special.logspace import Tails, choose_tails, log_difference
from likelier.special.series import exp_bend, exp_bend_ratio, log1p_over, log_ratio
from likelier.special.windows import batches, log_sum, log_total, mixed_slopes

_NEGLIGIBLE = 42.0
"""A fall in the log of a term, past which terms change no digit."""
_FAR_FROM_ZERO, _WIDE = 60.0, 9.0
"""The least peak and variance of j at which the sum is taken as an integral."""
_NODES = 10
_HERMITE = np.polynomial.hermite_e.hermegauss(_NODES)
_STEP = 0.7
"""In standard deviations. The trapezoid rule's error for a normal bump is exp(-2*pi^2/step^2)."""
_NEARLY_GAMMA = 2e-5
"""Below this q, slopes in it would be lost in rounding."""
_SCIPY_SHAPES, _SCIPY_LOG = 1e4, -600.0
"""SciPy's incomplete gamma function keeps its digits below this shape, and above this log."""


def _stirling_table(j: Floats, a: Floats) -> list[Floats]:
    """A term's Stirling errors, and their two derivatives in log(a)."""
    x = j * a
    first, second = stirling_slopes(x)
    return [stirling.array(j) + stirling.array(x), x * first, x * (first + x * second)]


def _series(log_m: Floats, log_a: Floats, first: Floats, last: Floats) -> Floats:
    """The jet of the log of the sum. Rows with the same window and shape share a table."""
    found = np.full((6, log_m.size), np.nan)
    for rows, count in batches(last - first + 1):
        keys, index = np.unique(first[rows] + 1j * log_a[rows], return_inverse=True)
        steps = np.arange(count, dtype=float)[:, None]
        table = [
            np.log1p(steps / keys.real),
            *_stirling_table(keys.real + steps, np.exp(keys.imag)),
        ]
        logs, errors, slope, bend = table if keys.size == 1 else (t[:, index] for t in table)
        j, m, a = first[rows] + steps, np.exp(log_m[rows]), np.exp(log_a[rows])
        gap = j - m
        offset = np.where(m < 1, np.log(j[0]) - log_m[rows], np.log1p(gap[0] / m))
        fall = j * (logs + offset) - gap
        found[0, rows], shares = log_total(-errors - (1 + a) * fall, np.ones(1))
        fall *= a
        slopes = [(1 + a) * gap, -slope - fall, np.broadcast_to(-(1 + a) * m, j.shape), a * gap]
        found[1:, rows] = mixed_slopes(shares, [*slopes, -bend - fall], 2)
    return found


_log_series = jet("tweedie_series", 2, in_blocks(_series, 1 << 18))


def _window(m: Expr, below: Expr, above: Expr) -> tuple[Expr, Expr]:
    """The j beyond which j*log(j/m) - j + m exceeds a depth on each side, by Bernstein's bound."""
    centre = fn.where(m > 1, m, 1)
    first = fn.floor(centre - fn.sqrt(2 * below * centre))
    reach = above / 3 + fn.sqrt(above * (above / 9 + 2 * centre))
    return fn.where(first > 1, first, 1), fn.floor(centre + reach) + 2


def _hermite(first: Floats, last: Floats, count: int) -> tuple[Floats, Floats]:
    """Gauss-Hermite nodes, with weights for the integral of a whole bump and not of a factor."""
    nodes, weights = _HERMITE
    return nodes[:, None] + 0 * first, (weights * np.exp(0.5 * nodes**2))[:, None]


def _placed(t: Expr, width: Expr) -> tuple[Expr, Expr]:
    """Where (j/m)^(2/3) is t standard deviations from 1: log(j/m)/width and log(dj/dt/m/width)."""
    score = log1p_over(width * (2 / 3), t)
    return score, score * width / 3


def _density_node(t: Expr, width: Expr, inverse_m: Expr, inverse_shape: Expr) -> Expr:
    score, log_weight = _placed(t, width)
    shrink = fn.exp(-score * width)
    errors = stirling_of_inverse(inverse_m * shrink) + stirling_of_inverse(inverse_shape * shrink)
    return log_weight - errors - exp_bend(-width, score) / shrink


def _scipy_gamma_tail(shape: Any, x: Any, upward: Any) -> Any:
    from scipy.special import gammainc, gammaincc

    shape, x, upward = np.broadcast_arrays(shape, x, upward > 0)
    found = np.empty(x.shape)
    found[upward] = gammaincc(shape[upward], x[upward])
    found[~upward] = gammainc(shape[~upward], x[~upward])
    return np.log(found)


_quick_tail = Function("gamma_tail", _scipy_gamma_tail)


def _tail_parts(
    k: Expr, log_m: Expr, q: Expr, log_excess: Expr, is_wide: Expr
) -> tuple[Expr, Expr, Expr]:
    """A term's log weight, and the arguments of its `gamma_tails`. `log_excess` is log(y/mean)."""
    width = fn.sqrt(1 - q) * fn.exp(-0.5 * log_m)
    score, log_weight = _placed(_STEP * k, width)
    x = fn.where(is_wide > 0, score * width, fn.log(k) - log_m)
    j = fn.where(is_wide > 0, fn.exp(log_m + x), k)
    spacing = fn.where(
        is_wide > 0, log_weight + 0.5 * (fn.log(_STEP**2 * (1 - q)) - x), -0.5 * fn.log(k)
    )
    # The Poisson mean is m*exp(-q*log_excess).
    z = x + q * log_excess
    poisson = spacing - LOG_ROOT_TAU - stirling(j) - j * (z * z) * exp_bend_ratio(-z)
    return poisson, j * q / (1 - q), (1 - q) * log_excess - x


def _tail_term(k: Expr, log_m: Expr, q: Expr, log_excess: Expr, is_wide: Expr, up: Expr) -> Expr:
    poisson, shape, w = _tail_parts(k, log_m, q, log_excess, is_wide)
    lower, upper = gamma_tails(shape, w)
    return poisson + fn.where(up > 0, upper, lower)


def _quick_term(k: Expr, log_m: Expr, q: Expr, log_excess: Expr, is_wide: Expr, up: Expr) -> Expr:
    poisson, shape, w = _tail_parts(k, log_m, q, log_excess, is_wide)
    return poisson + _quick_tail(shape, shape * fn.exp(w), up)


def _only(condition: Expr, first: Expr) -> Expr:
    """A window's start, or NaN to spare a row the sum."""
    return fn.where(condition, first, math.nan)


class PoissonGamma(NamedTuple):
    mean: Expr
    dispersion: Expr
    q: Expr
    """2 less the power."""

    @property
    def events(self) -> Expr:
        """The mean number of variables, which is minus the log of P(0)."""
        return fn.exp(self.q * fn.log(self.mean) - fn.log(self.dispersion)) / self.q

    @property
    def log_positive(self) -> Expr:
        return fn.where(self.q > 0, fn.log1mexp(-self.events), 0)

    def log_density(self, y: Expr) -> Expr:
        """For y > 0."""
        q, log_share = self.q, -log_ratio(y, self.mean)
        fall = q * exp_bend(q, log_share) + (1 - q) * exp_bend(q - 1, log_share)
        log_size = self._log_size(y)
        gamma = -stirling_of_inverse(self.dispersion)
        rest = self._through_gamma(lambda law: law._log_correction(y), gamma)
        return (0.5 * log_size - LOG_ROOT_TAU - fn.log(y) + rest) - fn.exp(log_size) * fall

    def log_masses(self, y: Expr) -> Tails:
        """log P(0 < Y <= y) and log P(Y > y), for y > 0. The one away from the mean is summed."""
        upward = y > self.mean
        lower, upper = gamma_tails(1 / self.dispersion, log_ratio(y, self.mean))
        gamma = fn.where(upward, upper, lower)
        tail = self._through_gamma(lambda law: law._log_tail(y, upward), gamma)
        rest = log_difference(self.log_positive, tail)
        return choose_tails(upward, (rest, tail), (tail, rest))

    def _log_size(self, y: Expr) -> Expr:
        return self.q * fn.log(y) - fn.log(self.dispersion)

    def _through_gamma(self, function: Callable[["PoissonGamma"], Expr], gamma: Expr) -> Expr:
        """Next to q = 0, a function is the parabola through its value there and two more."""
        step = held(_NEARLY_GAMMA / (1 + self.dispersion))
        is_near, share = self.q < step, self.q / step
        first = function(self._replace(q=fn.where(is_near, step, self.q)))
        second = function(self._replace(q=2 * step))
        rise = share * ((first - gamma) + 0.5 * (share - 1) * (second - 2 * first + gamma))
        return fn.where(is_near, gamma + rise, first)

    def _log_correction(self, y: Expr) -> Expr:
        """The log of the ratio of the density to its saddlepoint approximation."""
        q, log_size = self.q, self._log_size(y)
        log_m = log_size - fn.log(q)
        m, depth = fn.exp(log_m), _NEGLIGIBLE * (1 - q)
        is_wide = (m > _FAR_FROM_ZERO) & (m * (1 - q) > _WIDE)
        first, last = _window(m, depth, depth)
        series = _log_series(log_m, fn.logit(q), _only(fn.equal(is_wide, 0), first), last)
        inverse = fn.exp(-log_size)
        bump = fn.sqrt(q * (1 - q) * inverse), q * inverse, (1 - q) * inverse
        integral = log_sum(_density_node, 3, 0, _hermite)(*bump, _only(is_wide, fn.ONE), _NODES)
        return fn.where(is_wide, integral, series - 0.5 * (log_m + fn.log1p(-q))) - LOG_ROOT_TAU

    def _log_tail(self, y: Expr, upward: Expr) -> Expr:
        q = self.q
        log_m = self._log_size(y) - fn.log(q)
        m = fn.exp(log_m)
        is_wide = (m > _FAR_FROM_ZERO) & (m * (1 - q) > _WIDE)
        # Where the gamma tails near 1, only the Poisson probabilities make the terms fall.
        below, above = (_NEGLIGIBLE * (1 - q * own) for own in (upward, 1 - upward))
        first, last = _window(m, below, above)
        down, up = (fn.floor(fn.sqrt(2 * depth / (1 - q)) / _STEP) + 1 for depth in (below, above))
        first, last = fn.where(is_wide, -down, first), fn.where(is_wide, up, last)
        point = log_m, q, log_ratio(y, self.mean), is_wide, upward
        exact, quick = (log_sum(term, 3, 2) for term in (_tail_term, _quick_term))
        value = quick(*point, first, last)
        # Where only the value is wanted, SciPy's is ten times quicker.
        is_quick = (value > _SCIPY_LOG) & (m * q < _SCIPY_SHAPES * (1 - q))
        rest = exact(*point, _only(fn.equal(is_quick, 0), first), last)
        return fn.same(fn.where(is_quick, value, rest), exact(*point, first, last))
