"""Each workload as an expert would do it in Python without likelier, answered as in `fits`.

Peers get good starting values, and hand-written costs leave out the terms that have no parameters.
"""

import math
import subprocess
import sys
from pathlib import Path
from typing import Any

import fits
import numba
import numpy as np
from iminuit import Minuit  # type: ignore[import-untyped]
from samples import ACTIVE_COMPOUNDS, DOSES, PREDICTORS, ROWS_IN_A_GROUP, Columns
from scipy import special, stats
from statsmodels.discrete.discrete_model import NegativeBinomial  # type: ignore[import-untyped]

SHARE_OF_GROUPS = 0.1
"""A loop takes as long for one group as for the next, so it is given only the first of them."""


def _intervals(cost: Any, start: Any, limits: Any = None) -> Any:
    """MIGRAD, then MINOS for every parameter. NaN where they report that they have failed."""
    minuit = Minuit(cost, start)
    minuit.errordef = Minuit.LIKELIHOOD
    if limits is not None:
        minuit.limits = limits
    with np.errstate(all="ignore"):
        if not minuit.migrad().valid:
            return np.full((len(start), 3), np.nan)
        minuit.minos(cl=0.95)
    errors = [
        (0, e.lower, e.upper) if e.is_valid else [np.nan] * 3 for e in minuit.merrors.values()
    ]
    return np.array(minuit.values)[:, None] + np.array(errors)


def _one_group(prey: Any, eaten: Any) -> Any:
    left = prey - eaten

    def cost(theta: Any) -> float:
        p = theta[0] / (1 + theta[0] * theta[1] * prey)
        return -float(eaten @ np.log(p) + left @ np.log1p(-p))

    return _intervals(cost, [0.55, 0.02], [(0, 1), (0, None)])


def groups(data: Columns) -> Any:
    prey, eaten = (data[k].reshape(-1, ROWS_IN_A_GROUP).astype(float) for k in ("prey", "eaten"))
    count = round(SHARE_OF_GROUPS * len(prey))
    answer = np.full((len(prey), 2, 3), np.nan)
    answer[:count] = list(map(_one_group, prey[:count], eaten[:count]))
    return answer.reshape(-1, 3)


def small(data: Columns) -> Any:
    prey, eaten = data["prey"], data["eaten"]

    def cost(theta: Any) -> float:
        p = theta[0] / (1 + theta[0] * theta[1] * prey)
        return -float(stats.binom.logpmf(eaten, prey, p).sum())

    return _intervals(cost, [0.5, 0.018])


def _design(data: Columns) -> Any:
    return np.column_stack([np.ones(len(data["y"])), *(data[name] for name in PREDICTORS)])


def regression(data: Columns) -> Any:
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


def regression_intervals(data: Columns) -> Any:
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


def sample(data: Columns) -> Any:
    logs = np.log(data["y"])
    centre = logs.mean()

    def cost(theta: Any) -> float:
        shape, log_scale = theta[0], math.log(theta[1])
        linear = len(logs) * (math.log(shape) + shape * (centre - log_scale))
        return float(_power_sum(logs, shape, log_scale) - linear)

    shape = math.pi / math.sqrt(6) / logs.std()
    return _intervals(cost, [shape, math.exp(centre + np.euler_gamma / shape)], [(1e-6, None)] * 2)


def cold(path: Path) -> Any:
    command = [sys.executable, Path(__file__).with_name("peer_script.py"), path]
    printed = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return np.loadtxt(printed.splitlines())


def _one_compound(y: Any) -> Any:
    log_doses = np.log(DOSES)

    def cost(theta: Any) -> float:
        log_ec50, steepness, low, high, sd = theta
        residuals = y - low - (high - low) * special.expit(steepness * (log_ec50 - log_doses))
        return float(residuals @ residuals / (2 * sd**2) + len(y) * math.log(sd))

    limits = [(-28, 0), (0.1, 20), None, None, (0.01, None)]
    return _intervals(cost, [log_doses.mean(), 1.2, 0, 100, 4], limits)[0]


def plate(data: Columns) -> Any:
    compounds = data["y"].reshape(-1, len(DOSES))
    return np.array(list(map(_one_compound, compounds)))[:ACTIVE_COMPOUNDS]


def empty_levels(data: Columns) -> Any:
    """Sites with no events say nothing of the slope."""
    has_events = np.bincount(data["site"], data["y"])[data["site"]] > 0
    return fits.empty_levels({name: column[has_events] for name, column in data.items()})
