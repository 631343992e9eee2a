"""Right answers found without likelier: by SciPy's optimisers and root finders."""

import math

import numpy as np
from scipy import optimize, stats

CUTOFF = stats.chi2.ppf(0.95, 1)

BEETLES = {
    "dose": np.array([1.6907, 1.7242, 1.7552, 1.7842, 1.8113, 1.8369, 1.8610, 1.8839]),
    "exposed": np.array([59, 60, 62, 56, 63, 59, 62, 60]),
    "killed": np.array([6, 13, 18, 28, 52, 53, 61, 60]),
}
"""Bliss (1935), Annals of Applied Biology 22, 134-167."""


def maximum(loglik, start):
    """The highest value and where it is, by the simplex method run until it stops moving."""
    x, best = np.array(start, dtype=float), -math.inf

    def cost(point):
        with np.errstate(all="ignore"):
            value = np.sum(loglik(*point))
        return -value if np.isfinite(value) else 1e300

    while len(x):
        options = {"xatol": 1e-10, "fatol": 1e-12}
        found = optimize.minimize(cost, x, method="Nelder-Mead", options=options)
        if -found.fun < best + 1e-11:
            break
        x, best = found.x, -found.fun
    return -cost(x), x


def profile(loglik, value, start):
    """The log-likelihood with its first argument at `value`, maximised over the others."""
    return maximum(lambda *others: loglik(value, *others), start)[0]


def end(loglik, top, bracket, start=(), cutoff=CUTOFF):
    """Where the profile of the first argument crosses the cutoff, within a bracket."""
    return optimize.brentq(
        lambda value: 2 * (top - profile(loglik, value, start)) - cutoff, *bracket, rtol=1e-9
    )


def normal_loglik(residuals):
    """The maximum over the variance."""
    return -len(residuals) / 2 * (math.log(2 * math.pi * np.mean(residuals**2)) + 1)


def normal_mean_interval(y, cutoff=CUTOFF):
    reach = np.std(y) * math.sqrt(math.expm1(cutoff / len(y)))
    return np.mean(y) - reach, np.mean(y) + reach


def ends(interval):
    return interval.lower, interval.upper
