"""Tails that have no form in the incomplete gamma and beta functions."""

import math
from typing import Any

import numpy as np

from likelier.algebra import Expr, fn, substitute, symbol
from likelier.special import scalar_sums as scalar
from likelier.special.incomplete import beta_log_density, beta_tails, binomial_offset
from likelier.special.jets import held, jet
from likelier.special.logspace import Tails, choose_tails, from_one_tail, is_nil
from likelier.special.quadrature import integral
from likelier.special.saddle import log_beta_binomial


def _log_arc(start: Any, kappa: Any) -> Any:
    return scalar.log_arc(np.asarray(start)[()], np.asarray(kappa)[()])


def _log_urn_tail(*args: Any) -> Any:
    p, c, q, y, n = np.broadcast_arrays(*args)
    feasible = (y >= 0) & (y <= scalar.MOST_TERMS)
    steps = int(np.max(y, initial=0, where=feasible))
    return scalar.urn_sum(np.where(feasible, p, np.nan), c, q, y, n, steps)


log_arc = jet("log_arc", 2, _log_arc, scalar.log_arc)
"""log_arc(start, kappa): log of the integral of exp(kappa*(cos(t) - cos(start))) up to pi."""
_urn_tail = jet("log_urn_tail", 2, _log_urn_tail, scalar.log_urn_tail)


def _mixed_tail(is_upper: Expr, y: Expr, n: Expr, p: Expr, theta: Expr, log_size: Expr) -> Expr:
    """A log tail of the beta-binomial as an integral, given its rough size.

    Y > y when the beta-binomial's chance exceeds a Beta(y + 1, n - y) variable. The density of the
    narrower of the two is integrated against a tail of the other, from where their product peaks.
    """
    names = [symbol(f"#urn{k}") for k in range(6)]
    meanings = dict(zip(names, (fn.where(is_upper, 1, 0), y, n, p, theta, log_size), strict=True))
    side, y, n, p, theta, log_size = (x if k in (3, 4) else held(x) for k, x in enumerate(names))
    chance, cut = (p * theta, (1 - p) * theta), (y + 1, n - y)
    swap = 1 / chance[0] + 1 / chance[1] > 1 / cut[0] + 1 / cut[1]
    a, b = (fn.where(swap, x, z) for x, z in zip(cut, chance, strict=True))
    c, d = (fn.where(swap, z, x) for x, z in zip(cut, chance, strict=True))
    u, width = symbol("#urn"), held(fn.sqrt(1 / (a + c) + 1 / (b + d)))
    w = held(fn.log1p(c / a) - fn.log1p(d / b)) + width * u
    lower, upper = beta_tails(c, d, w + fn.where(swap, -1, 1) * binomial_offset(y, n, p))
    height = beta_log_density(a, b, w) + fn.where(fn.equal(side > 0, swap), upper, lower)
    total = integral(width * fn.exp(height - log_size), u, centred=True)
    return substitute([log_size + fn.log(total)], meanings)[0]


def beta_binomial_tails(y: Expr, n: Expr, p: Expr, theta: Expr) -> Tails:
    """For whole y from 0 to n - 1. The tail away from the mean is summed, if it is short."""
    is_upper = y + 0.5 > n * p
    count, share = fn.where(is_upper, n - y - 1, y), fn.where(is_upper, 1 - p, p)
    rest = fn.where(is_upper, p, 1 - p)
    nearest = log_beta_binomial(fn.where(is_upper, y + 1, y), n, p, theta)
    tail = nearest + _urn_tail(share, 1 / theta, rest, count, n)
    if (n <= scalar.MOST_TERMS) is not fn.TRUE:
        is_long = count > scalar.MOST_TERMS
        # NaN spares the short rows the integral. Past 1e100, theta changes no digit.
        at, capped = fn.where(is_long, y, math.nan), fn.where(theta > 1e100, 1e100, theta)
        tail = fn.where(is_long, _mixed_tail(is_upper, at, n, p, capped, nearest), tail)
    found = from_one_tail(is_upper, fn.where(is_nil(nearest), nearest, tail))
    # As theta vanishes, the trials all fail or all succeed.
    return choose_tails(theta < 1e-100, (fn.log1m(p), fn.log(p)), found)
