"""The data and the likelier call of each workload. Each call returns plain numbers to compare."""

from typing import Any

import numpy as np

import likelier as lk

Data = dict[str, Any]
HOLLING = "y ~ Binomial(n=N, p=a/(1 + a*h*N))"
PREDICTORS = [f"x{k}" for k in range(9)]
REGRESSION = f"y ~ NegativeBinomial(mean=mu, size=k); log(mu) ~ {' + '.join(PREDICTORS)}"
_COEFFICIENTS = [*(f"mu.{name}" for name in ["Intercept", *PREDICTORS]), "k"]
_ENDS = ["estimate", "lower", "upper"]
_DENSITIES = [5, 10, 15, 20, 30, 40, 50, 60, 75, 100]


def _predation(densities: Any) -> Data:
    eaten = np.random.default_rng(1).binomial(densities, 0.5 / (1 + 0.5 * 0.02 * densities))
    return {"N": densities.astype(float), "y": eaten.astype(float)}


def groups_data(n_groups: int = 10_000) -> Data:
    data = _predation(np.tile(np.repeat(_DENSITIES, 3), n_groups))
    return data | {"group": np.repeat(np.arange(n_groups), 30)}


def holling_data() -> Data:
    return _predation(np.repeat([5, 10, 15, 20, 30, 50, 75, 100], 2))


def command_data() -> Data:
    return _predation(np.repeat([*_DENSITIES, 125], 3))


def regression_data(n_rows: int = 200_000) -> Data:
    rng = np.random.default_rng(1)
    data: Data = {name: rng.normal(size=n_rows) for name in PREDICTORS}
    slopes = zip(np.linspace(-0.3, 0.3, len(PREDICTORS)), PREDICTORS, strict=True)
    mean = np.exp(1 + sum(slope * data[name] for slope, name in slopes))
    return data | {"y": rng.negative_binomial(2, 2 / (2 + mean)).astype(float)}


def weibull_data(n_rows: int = 2_000_000) -> Data:
    return {"y": 3 * np.random.default_rng(1).weibull(1.7, n_rows)}


def groups(data: Data) -> Any:
    table = lk.fit_groups(HOLLING, data, by=["group"], progress=False)
    return table[_ENDS].to_numpy()


def regression_estimates(data: Data) -> Any:
    fit = lk.fit(REGRESSION, data)
    return np.array([(fit.estimates[name], fit.se[name]) for name in _COEFFICIENTS])


def regression_intervals(data: Data) -> Any:
    return lk.fit(REGRESSION, data).intervals().loc[_COEFFICIENTS, _ENDS].to_numpy()


def weibull(data: Data) -> Any:
    return lk.fit("y ~ Weibull", data).intervals()[_ENDS].to_numpy()


def holling(data: Data) -> Any:
    return lk.fit(HOLLING, data).intervals().to_numpy()[:, [0, 2, 3]]
