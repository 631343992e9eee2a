"""Log-masses of counts, each as its peak over the mean plus the fall from that peak.

Neither part holds large terms that cancel (Loader, 2000), and the peak does not involve the mean.
"""

from likelier.algebra import Expr, fn
from likelier.special.gamma import LOG_ROOT_TAU, log_gamma, stirling
from likelier.special.jets import with_slopes
from likelier.special.series import compound, is_small, log1pmx

_LARGE = 500.0
"""Below this count the plain formulas lose under 1e-12, and they are cheaper."""


def _log_or_zero(y: Expr) -> Expr:
    return fn.where(y > 0, fn.log(y), 0)


def _poisson_fall(y: Expr, excess: Expr, log_mean: Expr) -> Expr:
    """y*log(mean/y) - excess, where excess = mean - y."""
    return fn.where(y > 0, y * log1pmx(excess / y, log_mean - fn.log(y)), -excess)


def _poisson_peak(y: Expr) -> Expr:
    return fn.where(y > 0, -0.5 * fn.log(y) - LOG_ROOT_TAU - stirling(y), 0)


def log_poisson(y: Expr, mean: Expr) -> Expr:
    plain = fn.times(y, fn.log(mean)) - mean
    fall = fn.where(
        y < _LARGE, plain - y * (_log_or_zero(y) - 1), _poisson_fall(y, mean - y, fn.log(mean))
    )
    return _poisson_peak(y) + fn.same(fall, plain)


def log_binomial(y: Expr, n: Expr, p: Expr) -> Expr:
    rest, log_p, log_q = n - y, fn.log(p), fn.log1m(p)
    plain = fn.times(y, log_p) + fn.times(rest, log_q)
    highest = fn.times(y, fn.log(y / n)) + fn.times(rest, fn.log(rest / n))
    excess = fn.where(p < 0.5, n * p - y, rest - n * (1 - p))
    saddle = _poisson_fall(y, excess, fn.log(n) + log_p)
    saddle += _poisson_fall(rest, -excess, fn.log(n) + log_q)
    peak = _poisson_peak(y) + _poisson_peak(rest) - _poisson_peak(n)
    return peak + fn.same(fn.where(n < _LARGE, plain - highest, saddle), plain)


def _negative_binomial_fall(y: Expr, mean: Expr, size: Expr) -> Expr:
    """y*log(mean/y) + (size + y)*log((size + y)/(size + mean)), with one logarithm a row."""
    inverse = 1 / (size + mean)
    residual = y - mean
    r = residual * inverse
    logged = fn.log((size + y) * inverse)
    gap = log1pmx(r, logged)
    # Near r = 0 the product is written without `size`, which may be infinite.
    pooled = fn.where(
        is_small(r), residual * (1 + r) + fn.times(gap, size + y), fn.times(size + y, logged)
    )
    log_share = fn.log(mean) - _log_or_zero(y)
    damping = 1 / (1 + mean * (1 / size))
    saddle = y * log1pmx(
        -damping * residual / y, log_share + fn.where(is_small(r), gap + r, logged)
    )
    return with_slopes(
        fn.where(y < _LARGE, fn.times(y, log_share) + pooled, saddle + fn.times(gap, size)),
        (fn.log(mean), y * damping),
        (mean, -damping),
        (size, with_slopes(gap, (size, r * r / (size + y)), (mean, r * inverse))),
    )


def log_negative_binomial(y: Expr, mean: Expr, size: Expr) -> Expr:
    widening = stirling(size + y) - stirling(size) - 0.5 * fn.log1p(y / size)
    peak = _poisson_peak(y) + fn.where(y > 0, widening, 0)
    return peak + _negative_binomial_fall(y, mean, size)


def _urn_side(y: Expr, n: Expr, share: Expr, theta: Expr) -> Expr:
    """The negative binomial log-mass of mean n*share and size theta*share.

    For y > 0 it has log(1 + n/theta) added, which keeps it finite as theta goes to 0.
    """
    size = fn.times(share, theta)
    dense = log_negative_binomial(y, n * share, size) + fn.where(y > 0, fn.log1p(n / theta), 0)
    rising = (y - 0.5) * fn.log1p(size / y) + size * (fn.log(y + size) - 1)
    rising += stirling(y + size) - stirling(y) - log_gamma(1 + size)
    some = fn.log(share) + fn.log(n / y) + rising - fn.times(y - 1, fn.log1p(theta / n))
    sparse = fn.where(y > 0, some, 0) - share * compound(n, theta)
    return fn.where(size < 1, sparse, dense)


def log_beta_binomial(y: Expr, n: Expr, p: Expr, theta: Expr) -> Expr:
    """Two negative binomial counts with the same odds, given that they add up to n."""
    sides = _urn_side(y, n, p, theta) + _urn_side(n - y, n, 1 - p, theta)
    mixed = fn.where((y > 0) & (y < n), fn.log1p(n / theta), 0)
    return fn.where(n > 0, sides - _urn_side(n, n, fn.ONE, theta) - mixed, 0)
