"""Tails that have no form in the incomplete gamma and beta functions."""

from typing import Any

import numpy as np

from likelier.algebra import Expr, fn
from likelier.special import scalar_sums as scalar
from likelier.special.jets import jet
from likelier.special.logspace import Tails, choose_tails, from_one_tail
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


def beta_binomial_tails(y: Expr, n: Expr, p: Expr, theta: Expr) -> Tails:
    """For whole y from 0 to n - 1. The tail away from the mean is summed term by term."""
    is_upper = y + 0.5 > n * p
    count, share = fn.where(is_upper, n - y - 1, y), fn.where(is_upper, 1 - p, p)
    rest = fn.where(is_upper, p, 1 - p)
    nearest = log_beta_binomial(fn.where(is_upper, y + 1, y), n, p, theta)
    summed = from_one_tail(is_upper, nearest + _urn_tail(share, 1 / theta, rest, count, n))
    # As theta vanishes, the trials all fail or all succeed.
    return choose_tails(theta < 1e-100, (fn.log1m(p), fn.log(p)), summed)
