"""Each workload as an expert would write it without likelier.

Peers get good starting values, and leave out the terms that are free of parameters.
"""

import math
from typing import Any

import numba
import numpy as np
from iminuit import Minuit  # type: ignore[import-untyped]
from scipy import special, stats
from statsmodels.discrete.discrete_model import NegativeBinomial  # type: ignore[import-untyped]
from workloads import PREDICTORS, Data


def _intervals(cost: Any, start: Any, limits: Any = None) -> Any:
    """MIGRAD, then MINOS: a row of estimate, lower and upper end for each parameter."""
    minuit = Minuit(cost, start)
    minuit.errordef = Minuit.LIKELIHOOD
    if limits is not None:
        minuit.limits = limits
    minuit.migrad().minos(cl=0.95)
    errors = [(0, error.lower, error.upper) for error in minuit.merrors.values()]
    return np.array(minuit.values)[:, None] + np.array(errors)


def _holling_by_hand(offered: Any, eaten: Any) -> Any:
    left = offered - eaten

    def cost(theta: Any) -> float:
        p = theta[0] / (1 + theta[0] * theta[1] * offered)
        return -float(eaten @ np.log(p) + left @ np.log1p(-p))

    return _intervals(cost, [0.5, 0.02])


def groups(data: Data) -> Any:
    pairs = zip(data["N"].reshape(-1, 30), data["y"].reshape(-1, 30), strict=True)
    with np.errstate(all="ignore"):
        return np.concatenate([_holling_by_hand(*pair) for pair in pairs])


def holling(data: Data) -> Any:
    offered, eaten = data["N"], data["y"]

    def cost(theta: Any) -> float:
        p = theta[0] / (1 + theta[0] * theta[1] * offered)
        return -float(stats.binom.logpmf(eaten, offered, p).sum())

    return _intervals(cost, [0.5, 0.02])


def _design(data: Data) -> Any:
    return np.column_stack([np.ones(len(data["y"])), *(data[name] for name in PREDICTORS)])


def regression_estimates(data: Data) -> Any:
    fit = NegativeBinomial(data["y"], _design(data)).fit(disp=False)
    table = np.column_stack([fit.params, fit.bse])
    alpha, se = table[-1]
    table[-1] = 1 / alpha, se / alpha**2
    return table


@numba.njit(parallel=True, fastmath=True)
def _regression_cost(theta: Any, design: Any, y: Any) -> float:
    size, total = theta[-1], 0.0
    for i in numba.prange(len(y)):
        eta = 0.0
        for j in range(design.shape[1]):
            eta += design[i, j] * theta[j]
        total += (size + y[i]) * math.log(size + math.exp(eta)) - y[i] * eta
    return total


def regression_intervals(data: Data) -> Any:
    design, y = _design(data), data["y"]
    counts, frequencies = np.unique(y, return_counts=True)

    def cost(theta: Any) -> float:
        size = theta[-1]
        rising = frequencies @ (special.gammaln(counts + size) - special.gammaln(size))
        return float(_regression_cost(theta, design, y) - rising - len(y) * size * math.log(size))

    start = [math.log(y.mean()), *[0] * len(PREDICTORS), 1]
    return _intervals(cost, start, [*[None] * design.shape[1], (1e-6, None)])


@numba.njit(parallel=True, fastmath=True)
def _power_sum(logs: Any, shape: float, log_scale: float) -> float:
    total = 0.0
    for i in numba.prange(len(logs)):
        total += math.exp(shape * (logs[i] - log_scale))
    return total


def weibull(data: Data) -> Any:
    logs = np.log(data["y"])
    centre = logs.mean()

    def cost(theta: Any) -> float:
        shape, log_scale = theta[0], math.log(theta[1])
        linear = len(logs) * (math.log(shape) + shape * (centre - log_scale))
        return float(_power_sum(logs, shape, log_scale) - linear)

    shape = math.pi / math.sqrt(6) / logs.std()
    return _intervals(cost, [shape, math.exp(centre + np.euler_gamma / shape)], [(1e-6, None)] * 2)
