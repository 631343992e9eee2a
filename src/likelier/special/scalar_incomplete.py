"""The tail of a log-gamma or logit-beta variable over its density at the cut, by quadrature.

At a distance s from the cut, the log-density has fallen by

    slope*s + m*(log(1 + x*expm1(s))/x - s),

where x <= 1/2 is the beta variable at the cut (0 for a gamma) and m is x times the sum of the
shapes. Gauss-Legendre panels march outwards, each as wide as the local shape allows, so the work
hardly depends on the shapes. Derivatives in slope, log(m) and log(x) are moments of the same sum.
"""

from typing import Any

import numpy as np

from likelier.special.scalar_series import NEAR, small_log1p_deficit

_ROOTS, _WEIGHTS = np.polynomial.legendre.leggauss(16)
NODES, WEIGHTS = (1 + _ROOTS) / 2, _WEIGHTS / 2
LAST_FALL = 45.0
MOST_PANELS = 700
MOMENTS = 11
_LARGEST_EXPONENT = 709.0


def fall_terms(s: Any, slope: Any, m: Any, x: Any, log_x: Any) -> tuple[Any, Any, Any, Any]:
    """The fall, its slopes in log(m) and log(x), and what remains of its curvature in log(x)."""
    straight = 40.0 - log_x  # Past here log(1 + x*expm1(s)) is linear in s.
    e = np.expm1(np.minimum(s, np.minimum(straight, _LARGEST_EXPONENT)))
    u = x * e
    logged = np.log1p(u) + np.maximum(s - straight, 0.0) * (straight < _LARGEST_EXPONENT)
    z = u / (1.0 + u)
    # Masks of 0 and 1 pick between forms, so that one body serves arrays and floats.
    close, near = 1.0 * (np.abs(e) < NEAR), 1.0 * (np.abs(u) < NEAR)
    bend = (1.0 - close) * (e - s) - e * small_log1p_deficit(close * e)
    deficit = small_log1p_deficit(near * u)
    far = (1.0 - near) / (x + near)
    by_m = m * (near * (e * deficit + bend) + far * (logged - x * s))
    by_x = m * (far * (z - logged) - near * e * (deficit + z))
    return slope * s + by_m, by_m, by_x, m * e * z / (1.0 + u)


def panel_width(s: Any, slope: Any, log_m: Any, x: Any, log_x: Any, direction: Any) -> Any:
    capped = np.minimum(s, np.minimum(40.0 - log_x, _LARGEST_EXPONENT))
    e = np.expm1(capped)
    share = (1.0 - x) / (1.0 + x * e)
    steepness = np.abs(slope + np.exp(log_m) * e * share)
    curvature = np.exp(log_m + capped) * share / (1.0 + x * e) * (s <= capped)
    # The fall turns a corner where m*exp(s) or x*exp(s) passes 1. Panels shrink towards it.
    corner = np.minimum(np.abs(s + np.maximum(log_m, log_x)), 1e300)
    room = (direction > 0) * (2.0 + 0.4 * corner) + (direction < 0) * (3.0 + np.abs(s))
    return np.minimum(room, 1.0 / (steepness / 18.0 + np.sqrt(curvature) / 4.0))


def weighted_moments(weight: Any, s: Any, terms: tuple[Any, Any, Any, Any]) -> tuple[Any, ...]:
    fall, by_m, by_x, rest = terms
    mass = weight * np.exp(-fall)
    a, b, c = mass * s, mass * by_m, mass * by_x
    return mass, a, b, c, a * s, a * by_m, a * by_x, b * by_m, b * by_x, c * by_x, mass * rest


def jet_from_moments(sums: Any) -> tuple[Any, ...]:
    mass = sums[0]
    a, b, c = sums[1] / mass, sums[2] / mass, sums[3] / mass
    return (
        np.log(mass),
        -a,
        -b,
        -c,
        sums[4] / mass - a * a,
        sums[5] / mass - a * b,
        sums[6] / mass - a * c,
        sums[7] / mass - b * b - b,
        sums[8] / mass - b * c - c,
        sums[9] / mass - c * c + c + sums[10] / mass,
    )


def log_mills(slope: float, log_m: float, log_x: float, direction: float) -> tuple[Any, ...]:
    m, x = np.exp(log_m), np.exp(log_x)
    sums = np.zeros(MOMENTS)
    edge = 0.0
    for _ in range(MOST_PANELS):
        width = panel_width(edge, slope, log_m, x, log_x, direction)
        fall = 0.0
        for node in range(len(NODES)):
            s = edge + direction * width * NODES[node]
            terms = fall_terms(s, slope, m, x, log_x)
            moments = weighted_moments(width * WEIGHTS[node], s, terms)
            for k in range(MOMENTS):
                sums[k] += moments[k]
            fall = terms[0]
        edge += direction * width
        if not fall < LAST_FALL:
            return jet_from_moments(sums)
    return jet_from_moments(sums * np.nan)
