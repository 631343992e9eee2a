"""Rows that differ so much in precision that the sum of their Hessians loses some of them."""

import mpmath
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

import likelier as lk

LINE = "y ~ Normal(mean=a + b*x, sd=error)"
NOISE = np.random.default_rng(0).normal(size=20)


def calibration(decades):
    x = np.logspace(0, decades, 20)
    return pd.DataFrame({"x": x, "y": 3 + 2 * x + 0.1 * x * NOISE, "error": 0.1 * x})


def pinned(decades, curve=lambda x: 3 + 2 * x):
    x, error = np.linspace(0, 10, 20), np.where(np.arange(20) == 5, 10.0**-decades, 1)
    return pd.DataFrame({"x": x, "y": curve(x) + error * NOISE, "error": error})


def check_line(table, data):
    """Against the normal equations, solved with 80 digits."""
    with mpmath.workdps(80):
        weights = mpmath.diag([mpmath.mpf(error) ** -2 for error in data["error"]])
        design = mpmath.matrix([[1, x] for x in data["x"]])
        covariance = (design.T * weights * design) ** -1
        estimates = covariance * design.T * weights * mpmath.matrix(data["y"].tolist())
    for k in range(2):
        estimate, se = float(estimates[k]), float(mpmath.sqrt(covariance[k, k]))
        exact = [estimate, se, *stats.norm.interval(0.95, estimate, se)]
        found = table[["estimate", "se", "lower", "upper"]].iloc[k].tolist()
        assert found == pytest.approx(exact, abs=1e-3 * se)


@pytest.mark.parametrize("model", [LINE, "y ~ Normal(sd=error); mean ~ x"])
@pytest.mark.parametrize("data", [calibration(12), calibration(20), pinned(8), pinned(11)])
def test_a_line_is_weighted_least_squares(model, data):
    fit = lk.fit(model, data)
    assert fit.status == "ok"
    check_line(fit.intervals(), data)


def test_each_group_has_its_own_precise_rows():
    parts = {"even": pinned(0), "pinned": pinned(10), "wide": calibration(12)}
    data = pd.concat([part.assign(run=name) for name, part in parts.items()])
    table = lk.fit_groups(LINE, data, by="run")
    for name, part in parts.items():
        check_line(table[table["run"] == name], part)


@pytest.mark.parametrize(
    ("model", "data"),
    [
        ("y ~ Normal(a*exp(-b*x), error)", pinned(11, lambda x: 30 * np.exp(-0.2 * x))),
        ("y ~ Gamma(mean=a + b*x, shape=100)", calibration(14)),
        ("y ~ Normal(sd=error); mean ~ x + (1 | g)", pinned(12).assign(g=list("abcd") * 5)),
    ],
)
def test_curvature_that_is_lost_is_not_taken_for_a_flat_direction(model, data):
    with pytest.raises(lk.FitError, match="more precise than the others"):
        lk.fit(model, data)


def test_precise_rows_do_not_hide_that_a_direction_is_flat():
    data = pinned(0).assign(error=1e-8)
    data["y"] = 2 * data["x"] + 1e-8 * NOISE
    assert lk.fit("y ~ Normal(a*b*x, error)", data).status == "unidentified"


@pytest.mark.parametrize("seed", [1, 3, 4])
def test_a_narrow_ridge_among_even_rows_is_followed(seed):
    x = np.linspace(0.5, 10, 20)
    y = 3 + 2 * x + 0.01 * np.random.default_rng(seed).normal(size=20)

    def profile(b):
        squares = np.linalg.lstsq(np.c_[np.ones(20), np.expm1(b * x) / b], y)[1][0]
        return -10 * (1 + np.log(2 * np.pi * squares / 20))

    peak = optimize.minimize_scalar(lambda b: -profile(b), bracket=(-0.01, 0.011))
    cutoff = -peak.fun - stats.chi2.ppf(0.95, 1) / 2
    ends = [optimize.brentq(lambda b: profile(b) - cutoff, peak.x, far) for far in (-0.1, 0.1)]
    fit = lk.fit("y ~ Normal(c + a*exp(b*x), sd)", {"x": x, "y": y})
    assert fit.status == "ok"
    assert fit.intervals().loc["b", ["lower", "upper"]].tolist() == pytest.approx(ends, rel=1e-3)


@pytest.mark.parametrize("seed", [1, 3])
def test_rounding_in_the_scores_of_a_function_is_not_taken_for_curvature(seed):
    x = np.linspace(0.5, 10, 20)
    y = 3 + 2 * x + 1e-6 * np.random.default_rng(seed).normal(size=20)
    fit = lk.fit_function(
        lambda a, b, c: -0.5 * ((y - a * b * x - c) / 1e-6) ** 2, start={"a": 1, "b": 1, "c": 1}
    )
    assert fit.status == "unidentified"
