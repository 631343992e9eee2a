"""Prentice's standardised log-gamma law: that of log(q^2*G)/q, where G is gamma with shape 1/q^2.

It is the standard normal at q = 0. Near there the incomplete gamma function has derivatives in q
only as differences of huge terms, so Temme's uniform expansion takes over. With r the signed root
of twice the fall of the log-density, the density of r is phi(r)*f(q*r) times a constant.
Integrating by parts gives each tail as a normal one plus phi(r) times a series in q.
"""

import numpy as np

from likelier.algebra import Expr, Function, fn
from likelier.special.gamma import LOG_ROOT_TAU, stirling_of_inverse
from likelier.special.incomplete import gamma_tails
from likelier.special.logspace import Tails, choose_tails
from likelier.special.series import exp_bend, exp_bend_ratio, is_small, polynomial

_NEARLY_NORMAL = 0.03
"""Below this q, four terms of the expansion give every digit."""
_TERMS, _DEGREE = 4, 10


def _expansion() -> list[Function]:
    """The coefficients of q, q^3, ..., as polynomials in eta = q*r.

    Here f = eta/u, where u - log(1 + u) = eta^2/2, and so u*u' = eta*(1 + u).
    """
    size = _DEGREE + 2 * _TERMS
    u, f = [0.0, 1.0], [1.0]
    for n in range(2, size + 1):
        u.append(u[n - 1] / (n + 1) - sum(u[k] * u[n + 1 - k] for k in range(2, n)) / 2)
        f.append(-sum(u[k + 1] * f[n - 1 - k] for k in range(1, n)))
    series = [np.array(f[1:])]
    for _ in range(_TERMS - 1):
        series.append((np.arange(len(series[-1])) * series[-1])[2:])
    return [polynomial(tuple(own[:_DEGREE].tolist())) for own in series]


_EXPANSION = _expansion()
_log_bend_ratio = polynomial(tuple((-1) ** k / ((k + 1) * (k + 2)) for k in range(18)))


def log_gamma_law_density(w: Expr, q: Expr) -> Expr:
    return -exp_bend(q, w) - (LOG_ROOT_TAU + stirling_of_inverse(q * q))


def log_gamma_law_tails(w: Expr, q: Expr) -> Tails:
    r = w * fn.sqrt(2 * exp_bend_ratio(q * w))
    series = fn.ZERO
    for coefficient in reversed(_EXPANSION):
        series = series * (q * q) + coefficient(q * r)
    extra = q * series * fn.exp(-stirling_of_inverse(q * q))
    near = (
        fn.log_Phi(r) + fn.log1p(-extra * fn.normal_hazard(r)),
        fn.log_Phi(-r) + fn.log1p(extra * fn.normal_hazard(-r)),
    )
    far = gamma_tails(1 / (q * q), q * w)
    is_near = (q * q < _NEARLY_NORMAL**2) & is_small(q * w)
    return choose_tails(is_near, near, choose_tails(q > 0, far, far[::-1]))


def log_gamma_law_cumulants(t: Expr, q: Expr) -> Expr:
    """log E[exp(t*W)], for t*q > -1."""
    d = t * q
    bend = fn.where(is_small(d), _log_bend_ratio(d), ((1 + d) * fn.log1p(d) - d) / (d * d))
    errors = stirling_of_inverse(q * q / (1 + d)) - stirling_of_inverse(q * q)
    return t * t * bend - 0.5 * fn.log1p(d) + errors
