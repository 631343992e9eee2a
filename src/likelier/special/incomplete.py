"""Logs of the regularised incomplete gamma and beta functions.

Both take w, the log (or logit) of the variable less that of its mean. At a fixed w the beta tends
to the gamma as a shape grows, so the derivative in that shape decays without cancelling.
"""

import math
from typing import NamedTuple

import numpy as np

from likelier.algebra import Expr, Operand, as_expr, fn
from likelier.arrays import Floats
from likelier.special import scalar_incomplete as scalar
from likelier.special.gamma import log_gamma_peak, stirling
from likelier.special.jets import in_blocks, jet
from likelier.special.logspace import Tails, from_one_tail
from likelier.special.series import log1pmx, log_ratio

_LONGEST_MARCH = 600.0


def _march(slope: Floats, log_m: Floats, log_x: Floats, direction: Floats) -> Floats:
    sums = np.zeros((scalar.MOMENTS, slope.size))
    rows = np.arange(slope.size)
    state = np.array([np.zeros_like(slope), slope, log_m, np.exp(log_x), log_x, direction])
    for _ in range(scalar.MOST_PANELS):
        edge, slope, log_m, x, log_x, direction = state
        width = scalar.panel_width(*state)
        s = edge + direction * width * scalar.NODES[:, None]
        terms = scalar.fall_terms(s, slope, np.exp(log_m), x, log_x)
        sums[:, rows] += np.sum(
            scalar.weighted_moments(width * scalar.WEIGHTS[:, None], s, terms), 1
        )
        edge += direction * width
        going = terms[0][-1] < scalar.LAST_FALL
        rows, state = rows[going], state[:, going]
        if not rows.size:
            break
    sums[:, rows] = np.nan
    return np.array(scalar.jet_from_moments(sums))


_log_mills = jet("log_mills", 3, in_blocks(_march, 512), scalar.log_mills)


def _tail(log_density: Expr, slope: Expr, log_m: Expr, log_x: Operand, upward: Expr) -> Expr:
    mills = _log_mills(slope, log_m, log_x, fn.where(upward, 1, -1))
    return fn.where(fn.equal(slope, math.inf), -math.inf, log_density + mills)


def gamma_tails(shape: Operand, w: Expr) -> Tails:
    """The log tails of a gamma variable at exp(w) times its mean."""
    shape = as_expr(shape)
    excess = fn.expm1(w)
    # Roughly the median, unless a march up from there would overflow before the density fell.
    upward = (w > -0.5 / shape) & (w > -_LONGEST_MARCH)
    log_density = log_gamma_peak(shape) + shape * log1pmx(excess, w)
    tail = _tail(log_density, shape * excess, fn.log(shape) + w, -math.inf, upward)
    return from_one_tail(upward, tail)


class _Cut(NamedTuple):
    """A point of a beta variable, seen from whichever of 0 and 1 is nearer."""

    flip: Expr
    log_density: Expr
    slope: Expr
    log_m: Expr
    log_x: Expr


def _beta_cut(a: Expr, b: Expr, w: Expr) -> _Cut:
    flip = w + fn.log(a) > fn.log(b)
    log_a, log_b = fn.where(flip, fn.log(b), fn.log(a)), fn.where(flip, fn.log(a), fn.log(b))
    a, b, w = fn.where(flip, b, a), fn.where(flip, a, b), fn.where(flip, -w, w)
    logit = w + (log_a - log_b)
    excess = fn.expm1(w) * fn.expit(-logit)
    slope = a * excess
    widening = fn.log1p(a / b)
    log_rest = widening + fn.log_expit(-logit)
    peak = log_gamma_peak(a) - 0.5 * widening + (stirling(a + b) - stirling(b))
    fall = a * log1pmx(excess, w + log_rest) + fn.times(log1pmx(-slope / b, log_rest), b)
    return _Cut(flip, peak + fall, slope, log_a + w + log_rest, fn.log_expit(logit))


def beta_log_density(a: Expr, b: Expr, w: Expr) -> Expr:
    """The log-density of w itself."""
    return _beta_cut(a, b, w).log_density


def beta_tails(a: Operand, b: Operand, w: Expr) -> Tails:
    """The log tails of a beta variable where its odds are exp(w)*a/b. One shape may be infinite."""
    a, b = as_expr(a), as_expr(b)
    is_upper = w > 0.5 / b - 0.5 / a  # Roughly the median.
    cut = _beta_cut(a, b, w)
    tail = _tail(cut.log_density, cut.slope, cut.log_m, cut.log_x, fn.unequal(is_upper, cut.flip))
    return from_one_tail(is_upper, tail)


def binomial_offset(y: Expr, n: Expr, p: Expr) -> Expr:
    """The w at which the tails of Beta(y + 1, n - y) are those of a binomial, swapped."""
    a, b = y + 1, n - y
    return log_ratio(p * b, (1 - p) * a, fn.logit(p) - fn.log(a / b))
