"""The sums behind the von Mises and beta-binomial tails, each with its gradient and Hessian."""

from typing import Any

import numpy as np

_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(32)
MOST_TERMS = 3000
"""Beyond this, an integral is quicker than the beta-binomial sum."""


def log_arc(start: Any, kappa: Any) -> tuple[Any, ...]:
    """log of the integral of exp(kappa*(cos(t) - cos(start))) from `start` to pi."""
    sine, cosine = np.sin(start / 2), np.cos(start / 2)
    # Stop where the integrand has fallen by exp(-40), if that comes before pi.
    gain = np.minimum(cosine * cosine, 20.0 / kappa)
    across = np.sqrt(sine * sine + gain) * cosine + np.sqrt(cosine * cosine - gain) * sine
    half_width = np.arcsin(np.minimum(gain / across, 1.0))
    mass = first = second = 0.0 * half_width
    for node in range(len(_ROOTS)):
        half = half_width * (0.5 + 0.5 * _ROOTS[node])
        drop = 2.0 * np.sin(start + half) * np.sin(half)
        weight = _WEIGHTS[node] * np.exp(-kappa * drop)
        mass, first, second = mass + weight, first + weight * drop, second + weight * drop * drop
    hazard = 1.0 / (mass * half_width)
    by_start, by_kappa = kappa * np.sin(start) - hazard, -first / mass
    return (
        -np.log(hazard),
        by_start,
        by_kappa,
        kappa * np.cos(start) + hazard * by_start,
        np.sin(start) + hazard * by_kappa,
        second / mass - by_kappa * by_kappa,
    )


def urn_sum(p: Any, c: Any, q: Any, y: Any, n: Any, steps: int) -> tuple[Any, ...]:
    """log(P(Y <= y)/P(Y = y)) for a beta-binomial with c = 1/theta and q = 1 - p.

    Horner's scheme from the count 0 up to y, carrying derivatives in p and c. A row with y under
    `steps` joins late, so that all rows end together.
    """
    s_p = s_c = s_pp = s_pc = s_cc = 0.0 * p
    s = s_p + 1.0
    for remaining in range(steps - 1, -1, -1):
        j = np.maximum(y - remaining, 0.0)
        before, after = np.abs(j - 1.0), n - j
        left, right = 1.0 / (p + before * c), 1.0 / (q + after * c)
        ratio = j / (after + 1.0) * left / right
        by_p, by_c = -left - right, (after * p - before * q) * left * right
        by_pp = left * left - right * right
        by_pc = before * left * left + after * right * right
        by_cc = -by_c * (before * left + after * right)
        s_pp = ratio * (s_pp + 2.0 * by_p * s_p + (by_pp + by_p * by_p) * s)
        s_pc = ratio * (s_pc + by_p * s_c + by_c * s_p + (by_pc + by_p * by_c) * s)
        s_cc = ratio * (s_cc + 2.0 * by_c * s_c + (by_cc + by_c * by_c) * s)
        s_p, s_c, s = ratio * (s_p + by_p * s), ratio * (s_c + by_c * s), 1.0 + ratio * s
    s_p, s_c = s_p / s, s_c / s
    return np.log(s), s_p, s_c, s_pp / s - s_p * s_p, s_pc / s - s_p * s_c, s_cc / s - s_c * s_c


def log_urn_tail(p: float, c: float, q: float, y: float, n: float) -> tuple[Any, ...]:
    if 0.0 <= y <= MOST_TERMS:
        return urn_sum(p, c, q, y, n, int(y))
    return urn_sum(np.nan, c, q, y, n, 0)
