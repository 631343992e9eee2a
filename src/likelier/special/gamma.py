"""The log-gamma function, split so that its large parts can cancel on paper."""

import math
from typing import Any

import numpy as np

from likelier.algebra import Expr, Operand, as_expr, fn
from likelier.special import scalar_gamma as scalar
from likelier.special.jets import Form, jet
from likelier.special.series import is_small, log1pmx, polynomial

LOG_ROOT_TAU = 0.5 * math.log(math.tau)
_LARGE_SHAPE = 30.0


def _by_size(small: Form, large: Form) -> Form:
    def array(x: Any) -> Any:
        x = np.asarray(x)[()]
        below = x < scalar.SHIFT
        if below.all():
            return small(x)
        return np.where(below, small(x), large(x)) if below.any() else large(x)

    return array


_stirling_of_any = _by_size(scalar.small_stirling, scalar.large_stirling)
with np.errstate(all="ignore"):
    _STIRLING_OF_COUNTS = _stirling_of_any(np.arange(1024.0))


def _stirling(x: Any) -> Any:
    """Most arguments are counts from the data, which are looked up."""
    x = np.asarray(x)
    if x.size and 0 <= (first := x.flat[0]) < len(_STIRLING_OF_COUNTS) and first % 1 == 0:
        counts = np.fmin(np.abs(x), len(_STIRLING_OF_COUNTS) - 1).astype(np.intp)
        if (counts == x).all():
            return _STIRLING_OF_COUNTS[counts]
    return _stirling_of_any(x)


stirling_slopes = _by_size(scalar.small_stirling_slopes, scalar.large_stirling_slopes)
stirling = jet(
    "stirling",
    1,
    stirling_slopes,
    scalar.stirling_slopes,
    alone=(_stirling, scalar.stirling),
)
"""log Gamma(x) less Stirling's formula for it. It decays like 1/(12x)."""


_stirling_series = polynomial(scalar.TERMS)


def stirling_of_inverse(x: Expr) -> Expr:
    """`stirling` at 1/x, which is smooth through x = 0."""
    return fn.where(x * scalar.SHIFT < 1, x * _stirling_series(x * x), stirling(1 / x))


def log_gamma(x: Operand) -> Expr:
    """log Gamma(x) for x > 0."""
    x = as_expr(x)
    return (x - 0.5) * fn.log(x) - x + LOG_ROOT_TAU + stirling(x)


def _zeta(s: int) -> float:
    """Riemann's zeta function, by Euler-Maclaurin summation, to spare importing SciPy."""
    cut = 100
    rest = cut / (s - 1) + 0.5 + s / (12 * cut) - s * (s + 1) * (s + 2) / (720 * cut**3)
    return math.fsum([*(k**-s for k in range(1, cut)), rest * cut**-s])


_small_bend = polynomial(tuple((-1) ** k * _zeta(k) / k for k in range(2, 20)))


def log_gamma_bend(x: Expr) -> Expr:
    """(log Gamma(1 + x) less its tangent at 0)/x^2."""
    return fn.where(is_small(x), _small_bend(x), (log_gamma(1 + x) + np.euler_gamma * x) / (x * x))


def log_gamma_peak(shape: Expr) -> Expr:
    """`log_gamma_kernel` at its highest, where x = shape."""
    return 0.5 * fn.log(shape) - LOG_ROOT_TAU - stirling(shape)


def log_gamma_kernel(shape: Expr, log_shape: Expr, x: Expr, log_x: Expr, excess: Expr) -> Expr:
    """shape*log(x) - x - log Gamma(shape), given accurate logs and excess = x/shape - 1."""
    plain = shape * log_x - x + (log_shape - log_gamma(1 + shape))
    saddle = log_gamma_peak(shape) + shape * log1pmx(excess, log_x - log_shape)
    return fn.where(shape < _LARGE_SHAPE, plain, saddle)
