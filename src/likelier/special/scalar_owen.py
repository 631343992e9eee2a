"""The two integrals behind the skew-normal tails, each with its gradient and Hessian."""

from typing import Any

import numpy as np

_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(28)
_SQUARES, _SHARES = _ROOTS[14:] ** 2, _WEIGHTS[14:].copy()
"""The integrand is even, so half of a rule on (-1, 1) serves for (0, 1)."""
_TIMES, _MASSES = np.polynomial.laguerre.laggauss(20)


def near_integral(p: Any, q: Any) -> tuple[Any, ...]:
    """The integral of exp(-p*t^2)/(1 + q*t^2) from 0 to 1, for p <= 4.5 and q <= 1."""
    total = by_p = by_q = by_pp = by_pq = by_qq = 0.0 * (p + q)
    for node in range(len(_SQUARES)):
        a = _SQUARES[node]
        b = a / (1.0 + q * a)
        term = _SHARES[node] / a * b * np.exp(-p * a)
        total, by_p, by_q = total + term, by_p - a * term, by_q - b * term
        by_pp, by_pq, by_qq = by_pp + a * a * term, by_pq + a * b * term, by_qq + b * b * term
    return total, by_p, by_q, by_pp, by_pq, 2.0 * by_qq


def far_integral(c: Any, d: Any) -> tuple[Any, ...]:
    """The integral of exp(-u)/(sqrt(1 + c*u)*(1 + d*u)) over u > 0, for c and d up to 2/9."""
    total = by_c = by_d = by_cc = by_cd = by_dd = 0.0 * (c + d)
    for node in range(len(_TIMES)):
        u = _TIMES[node]
        a, b = u / (1.0 + c * u), u / (1.0 + d * u)
        term = _MASSES[node] / u**1.5 * np.sqrt(a) * b
        total, by_c, by_d = total + term, by_c - a * term, by_d - b * term
        by_cc, by_cd, by_dd = by_cc + a * a * term, by_cd + a * b * term, by_dd + b * b * term
    return total, 0.5 * by_c, by_d, 0.75 * by_cc, 0.5 * by_cd, 2.0 * by_dd
