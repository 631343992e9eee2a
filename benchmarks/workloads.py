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


def binary_data(n_levels: int = 10_000) -> Data:
    rng = np.random.default_rng(1)
    level = np.repeat(np.arange(n_levels), 10)
    x, effect = rng.normal(size=len(level)), rng.normal(0, 1.5, n_levels)
    odds = np.exp(0.8 * x - 0.5 + effect[level])
    return {"g": level, "x": x, "y": rng.binomial(1, odds / (1 + odds)).astype(float)}


def slopes_data(n_levels: int = 5_000) -> Data:
    """About 20 rows a level. The spreads are 1 and 0.5, and their correlation is 0.3."""
    rng = np.random.default_rng(1)
    level = np.sort(rng.integers(n_levels, size=20 * n_levels))
    x, scores = rng.normal(size=len(level)), rng.normal(size=(2, n_levels))
    intercept, slope = 2 + scores[0], 0.5 + 0.5 * (0.3 * scores[0] + 0.91**0.5 * scores[1])
    return {"g": level, "x": x, "y": rng.normal(intercept[level] + slope[level] * x)}


def counts_data(n_levels: int = 40) -> Data:
    rng = np.random.default_rng(1)
    level = np.repeat(np.arange(n_levels), 6)
    data: Data = {name: rng.normal(size=len(level)) for name in PREDICTORS[:3]}
    mean = np.exp(2 + 0.4 * data["x0"] + 0.2 * data["x1"] + rng.normal(0, 0.5, n_levels)[level])
    return data | {"g": level, "y": rng.poisson(mean).astype(float)}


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


def _estimates(model: str, data: Data, *names: str) -> Any:
    fit = lk.fit(model, data)
    return np.array([fit.estimates[name] for name in names])


def binary(data: Data) -> Any:
    return _estimates("y ~ Bernoulli; logit(p) ~ x + (1 | g)", data, "p.Intercept", "p.x")


def slopes(data: Data) -> Any:
    model = "y ~ Normal; mean ~ x + (1 + x | g)"
    return _estimates(model, data, "mean.Intercept", "mean.x", "sd")


def crossed(data: Data) -> Any:
    model = "y ~ Normal; mean ~ service + (1 | s) + (1 | d) + (1 | dept)"
    return _estimates(model, data, "mean.Intercept", "mean.service", "sd")


def counts(data: Data) -> Any:
    """The lower ends of the coefficients' intervals, and then the upper."""
    table = lk.fit("y ~ Poisson; log(mean) ~ x0 + x1 + x2 + (1 | g)", data).intervals()
    return table.drop("mean.sd[g]")[["lower", "upper"]].to_numpy().ravel("F")
