"""Coefficients that the data cannot tell apart leave every other answer as it was."""

import math

import numpy as np
import oracle
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from oracle import CUTOFF, ends
from pytest import approx
from scipy import stats

import likelier as lk

EVERYTHING = (-math.inf, math.inf)


def least_squares_interval(peer, contrast):
    """The profile interval of a normal linear model, from its classical standard error."""
    found = peer.t_test(contrast)
    reach = found.sd.item() * math.sqrt(peer.df_resid * math.expm1(CUTOFF / peer.nobs))
    return found.effect.item() - reach, found.effect.item() + reach


@pytest.fixture(scope="module")
def line():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 3, 14)
    return pd.DataFrame(
        {"x": x, "y": 2 + 0.5 * x + rng.normal(0, 0.4, 14), "k": rng.poisson(np.exp(1 + x / 2))}
    )


@pytest.mark.parametrize("factor", [2, -0.1, 1e9])
def test_a_multiple_of_a_column_leaves_the_intercept_alone(line, factor):
    fit = lk.fit("y ~ Normal; mean ~ x + w", line.assign(w=factor * line["x"]))
    peer, found = smf.ols("y ~ x", line).fit(), fit.interval("mean.Intercept")
    assert (fit.status, fit.loglik) == ("unidentified", approx(peer.llf))
    assert found.estimate == approx(peer.params["Intercept"])
    assert found.se == approx(peer.bse["Intercept"] * math.sqrt(12 / 14))
    assert ends(found) == approx(least_squares_interval(peer, "Intercept"))
    assert ends(fit.interval("mean.x")) == ends(fit.interval("mean.w")) == EVERYTHING
    total = fit.interval(f"mean.x + {factor}*mean.w")
    assert ends(total) == approx(least_squares_interval(peer, "x"))


def test_the_same_holds_in_a_poisson_regression(line):
    def loglik(a, b):
        return stats.poisson.logpmf(line["k"], np.exp(a + b * line["x"].to_numpy()))

    top, best = oracle.maximum(loglik, [1, 0.5])
    expected = [oracle.end(loglik, top, (best[0], far), best[1:]) for far in (-1, 3)]
    fit = lk.fit("k ~ Poisson; log(mean) ~ x + w", line.assign(w=2 * line["x"]))
    assert ends(fit.interval("mean.Intercept")) == approx(expected, rel=1e-6)
    assert fit.test(f"mean.Intercept = {expected[0]}").pvalue == approx(0.05, rel=1e-4)


@pytest.fixture(scope="module")
def cells():
    """Three rows in each cell of a table, but for g = c with h = v."""
    rng, labels = np.random.default_rng(1), np.repeat(["au", "av", "bu", "bv", "cu"], 3)
    frame = pd.DataFrame({"cell": labels, "y": rng.normal(5, 2, 15), "k": rng.poisson(9, 15)})
    return frame.assign(g=frame["cell"].str[0], h=frame["cell"].str[1])


CONTRASTS = {
    "Intercept": [1, 0, 0, 0, 0],
    "g[T.b]": [-1, 0, 1, 0, 0],
    "g[T.c]": [-1, 0, 0, 0, 1],
    "h[T.v]": [-1, 1, 0, 0, 0],
    "g[T.b]:h[T.v]": [1, -1, -1, 1, 0],
}


def test_an_empty_cell_costs_only_its_own_coefficient(cells):
    fit, peer = lk.fit("y ~ Normal; mean ~ g*h", cells), smf.ols("y ~ cell - 1", cells).fit()
    table = fit.intervals()[["lower", "upper"]]
    assert (fit.status, fit.nparams, fit.loglik) == ("unidentified", 6, approx(peer.llf))
    for name, contrast in CONTRASTS.items():
        assert tuple(table.loc[f"mean.{name}"]) == approx(least_squares_interval(peer, contrast))
    assert tuple(table.loc["mean.g[T.c]:h[T.v]"]) == EVERYTHING
    assert math.isnan(fit.estimates["mean.g[T.c]:h[T.v]"])


def test_an_empty_reference_cell_leaves_the_contrasts_that_avoid_it(cells):
    relabelled = cells.replace({"g": {"a": "c", "c": "a"}, "h": {"u": "v", "v": "u"}})
    fit = lk.fit("y ~ Normal; mean ~ g*h", relabelled)
    peer = smf.ols("y ~ cell - 1", cells).fit()
    assert ends(fit.interval("mean.Intercept")) == EVERYTHING
    found = fit.interval("mean.g[T.c] - mean.g[T.b]")
    assert ends(found) == approx(least_squares_interval(peer, [0, 1, 0, -1, 0]))


def test_an_empty_cell_in_a_table_of_counts(cells):
    fit = lk.fit("k ~ Poisson; log(mean) ~ g*h", cells)
    peer = smf.glm("k ~ cell - 1", cells, family=sm.families.Poisson()).fit(tol=1e-13)
    for name, contrast in CONTRASTS.items():
        found, expected = fit.interval(f"mean.{name}"), peer.t_test(contrast)
        assert (found.estimate, found.se) == approx((expected.effect.item(), expected.sd.item()))
    total = cells["k"][:3].sum()

    def loglik(a):
        return total * a - 3 * math.exp(a)

    best = math.log(total / 3)
    expected = [oracle.end(loglik, loglik(best), (best, far)) for far in (0, 5)]
    assert ends(fit.interval("mean.Intercept")) == approx(expected)


def test_a_bound_on_an_aliased_coefficient_cuts_the_ridge():
    rng = np.random.default_rng(3)
    x = rng.normal(size=20).round(2)
    y = 1 + x + rng.normal(size=20)
    data = {"x": x, "w": 2 * x + 1, "y": y}
    fit = lk.fit("y ~ Normal; mean ~ x + w", data, bounds={"mean.w": (0, 5)})
    line = stats.linregress(x, y)
    half = line.stderr * np.sqrt(18 * np.expm1(stats.chi2.ppf(0.95, 1) / 20))
    assert (fit.status, fit.nparams) == ("unidentified", 3)
    found = fit.interval("mean.x")
    assert (found.lower, found.upper) == approx(
        (line.slope - half - 10, line.slope + half), rel=1e-5
    )


def test_aliased_parameters_are_counted_with_no_sum_over_possible_counts(monkeypatch):
    monkeypatch.delattr("likelier.likelihood.information.expected_information")
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 40)
    data = {"k": rng.binomial(100_000, rng.beta(2, 3, 40)), "x": x, "twice": 2 * x}
    assert lk.fit("k ~ BetaBinomial(n=100000); logit(p) ~ x + twice", data).nparams == 3


def test_rounding_adds_no_column_to_a_design_that_is_aliased_and_far_from_the_origin():
    rng = np.random.default_rng(55)
    n = rng.integers(25, 70)
    shares = {"a": [0.6, 0.3, 0.1], "b": [0.15, 0.35, 0.5], "c": None}
    levels = {"a": "pqr", "b": "uvw", "c": "mn"}
    data = pd.DataFrame({f: rng.choice(list(levels[f]), n, p=shares[f]) for f in levels})
    data = data.assign(x=rng.normal(size=n) + 2000, y=rng.normal(size=n))
    terms = "a:c:x + a:b:c + b:x + a:x"
    with pytest.warns(Warning, match="rank-deficient"):
        centred = smf.ols(f"y ~ {terms}", data.assign(x=data["x"] - 2000)).fit()
    fit = lk.fit(f"y ~ Normal; mean ~ {terms}", data)
    assert (fit.loglik, fit.nparams) == approx((centred.llf, centred.df_model + 2))
