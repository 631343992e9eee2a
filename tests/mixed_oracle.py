"""Simulated clustered data, and their likelihoods by dense matrices and fine grids."""

import numpy as np
import pandas as pd
from scipy import linalg, optimize, special, stats

NORMAL = "y ~ Normal(mean=m, sd=s); m ~ "
POISSON = "count ~ Poisson(mean=m); log(m) ~ "
BINARY = "hit ~ Bernoulli(p=m); logit(m) ~ "

SCORES = np.linspace(-9, 9, 3601)
LOG_WEIGHTS = stats.norm.logpdf(SCORES) + np.log(SCORES[1] - SCORES[0])


def clustered(seed=0, levels=10, rows=80, spread=0.9):
    """Unbalanced and in no order. `h` crosses `g`, `inner` is nested in it, `part` partly so."""
    rng = np.random.default_rng(seed)
    g = rng.permutation(np.append(np.arange(levels), rng.integers(0, levels, rows - levels)))
    h, x, z = rng.integers(0, 5, rows), rng.normal(size=rows), rng.normal(size=rows)
    u, slope = rng.normal(size=(2, levels))
    eta = 0.5 + 0.5 * x + spread * u[g]
    y = eta + 0.8 * slope[g] * x + 0.8 * np.linspace(-1, 1, 5)[h] + rng.normal(size=rows)
    return pd.DataFrame(
        {
            "g": g,
            "h": h,
            "inner": 5 * g + h,
            "part": g // 3 * 5 + h,
            "row": np.arange(rows),
            "f": rng.choice(list("abc"), rows),
            "x": x,
            "z": z,
            "size": np.linspace(-2, 2, levels)[g],
            "w": rng.integers(1, 3, rows),
            "y": y,
            "count": rng.poisson(np.exp(eta)),
            "hit": rng.binomial(1, special.expit(eta)),
        }
    )


def same(labels):
    return np.equal.outer(np.asarray(labels), np.asarray(labels))


def columns(data, *names):
    return np.column_stack([np.ones(len(data)), *(data[name] for name in names)])


def dense_loglik(residuals, covariance, design=None):
    """With the design of the fixed effects, the restricted one."""
    root = np.linalg.cholesky(covariance)
    white = linalg.solve_triangular(root, np.asarray(residuals), lower=True)
    found = stats.norm.logpdf(white).sum() - np.log(np.diag(root)).sum()
    if design is None:
        return found
    scaled = linalg.solve_triangular(root, design, lower=True)
    return found - np.linalg.slogdet(scaled.T @ scaled / (2 * np.pi))[1] / 2


def least_squares(y, design, covariance):
    weighted = np.linalg.solve(covariance, design)
    return np.linalg.solve(design.T @ weighted, weighted.T @ np.asarray(y))


def by_level(rows, labels):
    """Sums of an array whose first axis is the rows."""
    labels = np.asarray(labels)
    return np.array([rows[labels == each].sum(axis=0) for each in np.unique(labels)])


def poisson_terms(data, intercept, slope, spread):
    """The logarithms of the terms of each level's integral, as level by score."""
    eta = intercept + slope * data.x.to_numpy()[:, None] + spread * SCORES
    count = data["count"].to_numpy()[:, None]
    return by_level(count * eta - np.exp(eta) - special.gammaln(count + 1), data.g) + LOG_WEIGHTS


def poisson_loglik(data, *point):
    return special.logsumexp(poisson_terms(data, *point), axis=1).sum()


def binary_loglik(data, intercept, slope, spread):
    eta = intercept + slope * data.x.to_numpy()[:, None] + spread * SCORES
    rows = special.log_expit((2 * data.hit.to_numpy()[:, None] - 1) * eta)
    return special.logsumexp(by_level(rows, data.g) + LOG_WEIGHTS, axis=1).sum()


def slopes(function, point, step=1e-5):
    steps = step * np.eye(len(point))
    return np.array([function(point + e) - function(point - e) for e in steps]) / (2 * step)


def hessian(function, point, step=3e-4):
    return slopes(lambda at: slopes(function, at, step), point, step)


def values(mapping):
    return np.array(list(mapping.values()))


def best(function, start):
    return -optimize.minimize(lambda point: -function(point), start).fun
