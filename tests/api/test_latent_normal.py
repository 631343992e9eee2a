"""Linear mixed models against dense covariance matrices and the balanced closed forms."""

import pickle

import numpy as np
import pandas as pd
import pytest
from mixed_oracle import (
    NORMAL,
    best,
    clustered,
    columns,
    dense_loglik,
    hessian,
    least_squares,
    same,
    slopes,
    values,
)
from scipy import stats

import likelier as lk

DATA = clustered()
DESIGN, EYE = columns(DATA, "x"), np.eye(len(DATA))
COR = "m.cor[g, Intercept, x]"


def with_slope(first, second, cor):
    inner = np.array([[first**2, cor * first * second], [cor * first * second, second**2]])
    return same(DATA.g) * (DESIGN @ inner @ DESIGN.T)


COVARIANCES = {
    "(1 | g)": lambda a: a**2 * same(DATA.g),
    "(1 | g) + (1 | h)": lambda a, b: a**2 * same(DATA.g) + b**2 * same(DATA.h),
    "(1 | g/h)": lambda a, b: a**2 * same(DATA.g) + b**2 * same(DATA.inner),
    "(1 | g) + (1 | part)": lambda a, b: a**2 * same(DATA.g) + b**2 * same(DATA.part),
    "(1 + x || g)": lambda a, b: with_slope(a, b, 0),
    "(1 + x | g)": with_slope,
}


def loglik(bars, point, reml=False):
    covariance = COVARIANCES[bars](*point[2:-1]) + point[-1] ** 2 * EYE
    return dense_loglik(DATA.y - DESIGN @ point[:2], covariance, DESIGN if reml else None)


@pytest.fixture(scope="module")
def fit():
    return lk.fit(NORMAL + "x + (1 | g)", DATA)


@pytest.mark.parametrize("reml", [False, True])
@pytest.mark.parametrize("bars", COVARIANCES)
def test_fit_is_the_peak_of_the_dense_likelihood(bars, reml):
    found = lk.fit(f"{NORMAL}x + {bars}", DATA, reml=reml)
    point = values(found.estimates)
    assert (found.status, found.integration) == ("ok", "exact")
    assert found.loglik == pytest.approx(loglik(bars, point, reml), abs=1e-9)
    assert slopes(lambda at: loglik(bars, at, reml), point) == pytest.approx(0, abs=1e-4)
    if not reml:
        vcov = np.linalg.inv(-hessian(lambda at: loglik(bars, at), point))
        assert values(found.se) == pytest.approx(np.sqrt(np.diag(vcov)), rel=1e-3)


def test_profile_ends_other_than_zero_are_at_the_cutoff(fit):
    table, point = fit.intervals(), values(fit.estimates)
    for k, ends in enumerate(zip(table.lower, table.upper, strict=True)):
        for end in filter(None, ends):
            top = best(
                lambda rest, k=k, end=end: loglik("(1 | g)", np.insert(rest, k, end)),
                np.delete(point, k),
            )
            assert 2 * (fit.loglik - top) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-4)


def test_three_correlated_effects_and_an_impossible_matrix():
    likelihood = lk.Likelihood(NORMAL + "0 + (f | g)", DATA)
    design = np.column_stack([np.ones(len(DATA)), DATA.f == "b", DATA.f == "c"])
    spreads, cor = [0.5, 1, 2], np.array([[1, 0.6, -0.3], [0.6, 1, 0.2], [-0.3, 0.2, 1]])
    covariance = same(DATA.g) * (design @ (cor * np.outer(spreads, spreads)) @ design.T)
    point = dict(zip(likelihood.parameters, [*spreads, 0.6, -0.3, 0.2, 1], strict=True))
    assert likelihood.loglik(point) == pytest.approx(dense_loglik(DATA.y, covariance + EYE))
    assert likelihood.loglik(point | {"m.cor[g, f[T.b], f[T.c]]": 0.9}) == -np.inf


def test_a_modelled_sd_and_a_factor_of_many_levels():
    data = clustered(rows=120).assign(k=np.arange(120) % 30)
    found = lk.fit("y ~ Normal; mean ~ factor(k) + (1 | g); log(sd) ~ z", data)
    v, design = found.estimates, np.eye(30)[data.k]
    noise = np.exp(2 * (v["sd.Intercept"] + v["sd.z"] * data.z))
    covariance = v["mean.sd[g]"] ** 2 * same(data.g) + np.diag(noise)
    residuals = data.y - design @ least_squares(data.y, design, covariance)
    assert found.loglik == pytest.approx(dense_loglik(residuals, covariance), abs=1e-7)


@pytest.mark.parametrize("reml", [False, True])
@pytest.mark.parametrize("each", [4, 200])
def test_balanced_spreads_are_those_of_the_mean_squares(each, reml):
    rng = np.random.default_rng(2)
    y = 2 * rng.normal(size=(8, 1)) + rng.normal(size=(8, each))
    data = {"y": y.ravel(), "g": np.repeat(np.arange(8), each)}
    within, between = y.var(axis=1, ddof=1).mean(), y.mean(axis=1).var(ddof=int(reml))
    exact = [y.mean(), np.sqrt(between - within / each), np.sqrt(within)]
    assert values(lk.fit(NORMAL + "(1 | g)", data, reml=reml).estimates) == pytest.approx(exact)


def test_levels_with_equal_means_have_a_spread_of_exactly_zero():
    data = DATA.assign(y=DATA.y - DATA.groupby("g").y.transform("mean"))
    found = lk.fit(NORMAL + "(1 | g)", data)
    assert (found.status, found.estimates["m.sd[g]"]) == ("boundary", 0)
    assert np.isnan(found.se["m.sd[g]"])
    assert found.interval("m.sd[g]").lower == 0
    assert found.loglik == pytest.approx(stats.norm.logpdf(data.y, 0, data.y.std(ddof=0)).sum())


def test_one_row_a_level_identifies_only_the_total_spread():
    found = lk.fit(NORMAL + "(1 | row)", DATA)
    assert found.status == "unidentified"
    assert np.isnan([found.estimates["m.sd[row]"], found.estimates["s"]]).all()
    assert found.interval("m.sd[row]^2 + s^2").estimate == pytest.approx(DATA.y.var(ddof=0))


def test_order_labels_units_and_missing_rows_do_not_matter():
    data = DATA.sample(frac=1, random_state=0)
    data = data.assign(g=[f"site {9 - g}" for g in data.g], y=1e6 * data.y, x=data.x + 2000)
    data = pd.concat([data, data[:3].assign(g=None), data[:2].assign(y=np.nan)])
    found = lk.fit(NORMAL + "x + (1 + x | g)", data)
    top = best(lambda at: loglik("(1 + x | g)", [*at[:4], np.tanh(at[4]), at[5]]), np.ones(6))
    assert found.nobs == len(DATA)
    assert found.loglik + len(DATA) * np.log(1e6) == pytest.approx(top, abs=1e-5)


@pytest.mark.parametrize(
    ("options", "place", "value"),
    [
        ({"fixed": {COR: 0.5}}, 4, 0.5),
        ({"fixed": {COR: 1}}, 4, 1),
        ({"bounds": {"m.sd[g]": (3, 5)}}, 2, 3),
        ({"fixed": {"m.sd[g, x]": 0.2}, "start": {"m.sd[g]": 0}}, 3, 0.2),
    ],
)
def test_a_held_spread_or_correlation(options, place, value):
    def held(rest):
        point = np.insert(rest, place, value)
        point[2:4] = abs(point[2:4])
        point[4] = value if place == 4 else np.sin(point[4])
        return loglik("(1 + x | g)", point)

    found = lk.fit(NORMAL + "x + (1 + x | g)", DATA, **options)
    top = max(best(held, start) for start in (np.full(5, 0.7), [0, 0.4, 0.1, 0.8, 1.4]))
    assert found.loglik == pytest.approx(top, abs=1e-5)


def test_effects_are_the_conditional_normal(fit):
    *coefficients, spread, s = values(fit.estimates)
    residuals = (DATA.y - DESIGN @ coefficients).groupby(DATA.g)
    variance = 1 / (residuals.count() / s**2 + 1 / spread**2).to_numpy()
    mean = variance * residuals.sum().to_numpy() / s**2
    found = pickle.loads(pickle.dumps(fit)).effects(0.9)
    assert list(found.level) == list("0123456789")
    exact = [mean, np.sqrt(variance), *stats.norm.interval(0.9, mean, np.sqrt(variance))]
    np.testing.assert_allclose(found[["mean", "sd", "lower", "upper"]].T, exact, atol=1e-7)
    fitted = DESIGN @ coefficients + mean[DATA.g]
    np.testing.assert_allclose(fit.predict(interval=None).estimate, fitted, atol=1e-7)
    np.testing.assert_allclose(fit.residuals(), DATA.y - fitted, atol=1e-7)


def test_quantiles_for_a_new_and_a_typical_level(fit):
    a, b, spread, s = values(fit.estimates)
    for effects, sd in [("average", np.hypot(spread, s)), ("typical", s)]:
        found = fit.predict({"x": [2]}, quantile=0.9, effects=effects, interval=None)
        assert found.estimate[0] == pytest.approx(stats.norm.ppf(0.9, a + 2 * b, sd))


def test_simulated_data_have_new_effects(fit):
    *coefficients, spread, s = values(fit.estimates)
    draws = np.array([fit.simulate(seed).y for seed in range(200)]) - DESIGN @ coefficients
    products = draws.T @ draws / len(draws)
    assert products.diagonal().mean() == pytest.approx(spread**2 + s**2, rel=0.08)
    assert products[same(DATA.g) & (EYE == 0)].mean() == pytest.approx(spread**2, rel=0.2)
    assert products[~same(DATA.g)].mean() == pytest.approx(0, abs=0.05)


@pytest.mark.parametrize(
    ("small", "large", "dfs"),
    [
        ("x", "x + (1 | g)", (0, 1)),
        ("x + (1 | g)", "x + (1 + x | g)", (1, 2)),
        ("x + (1 + x || g)", "x + (1 + x | g)", (1, 1)),
        ("1", "x + (1 | g)", (1, 2)),
    ],
)
def test_compare_uses_the_boundary_mixture(small, large, dfs):
    fits = [lk.fit(NORMAL + terms, DATA) for terms in (small, large)]
    row, statistic = lk.compare(*fits).iloc[1], 2 * (fits[1].loglik - fits[0].loglik)
    pvalue = sum(stats.chi2.sf(statistic, df) for df in dfs if df) / 2
    assert (row.df, row.pvalue) == (dfs[1], pytest.approx(pvalue, rel=1e-5))


@pytest.mark.parametrize("other", ["x + z + (1 | h)", "x + z + (1 | g:h)", "x + factor(g)"])
def test_compare_claims_no_false_nesting(fit, other):
    assert lk.compare(fit, lk.fit(NORMAL + other, DATA)).pvalue.isna().all()


PLAN = {"g": np.repeat(np.arange(20), 5), "x": np.repeat([0, 1] * 10, 5)}
TRUTH = {"m.Intercept": 0, "m.x": 0.6, "m.sd[g]": 0.5, "s": 1}


def test_power_of_a_cluster_trial_is_that_of_its_means():
    noncentrality = 20 * np.log1p(0.3**2 / (0.25 + 1 / 5))
    exact = stats.ncx2.sf(stats.chi2.ppf(0.95, 1), 1, noncentrality)
    found = lk.power(NORMAL + "x + (1 | g)", PLAN, TRUTH, "m.x = 0")
    assert found.power == pytest.approx(exact, abs=0.015)


def test_power_to_detect_a_spread():
    """The test is of the ratio of mean squares, and the large-sample power is near that of F."""
    exact = stats.f.sf(stats.f.ppf(0.95, 18, 80) / (1 + 5 * 0.25), 18, 80)
    found = lk.power(NORMAL + "x + (1 | g)", PLAN, TRUTH, "m.sd[g] = 0")
    assert found.power == pytest.approx(exact, abs=0.15)


def test_a_fixed_correlation_of_one_when_the_levels_are_alike():
    data = clustered(spread=0).assign(y=lambda own: own.x + own.z)
    found = lk.fit(NORMAL + "x + (1 + x | g)", data, fixed={COR: 1})

    def exact(point):
        loading = abs(point[2]) + abs(point[3]) * data.x.to_numpy()
        covariance = same(data.g) * np.outer(loading, loading) + point[4] ** 2 * EYE
        return dense_loglik(data.y - columns(data, "x") @ point[:2], covariance)

    assert found.loglik == pytest.approx(best(exact, np.full(5, 0.5)), abs=1e-3)


@pytest.mark.parametrize("ratio", [1.0005, 1.02, 5])
def test_interval_for_a_response_in_a_new_level(ratio):
    """`ratio` is the variance of the levels' means over what noise alone would give."""
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(10, 8))
    noise -= noise.mean(axis=1, keepdims=True)
    means = stats.zscore(rng.normal(size=10)) * np.sqrt(ratio * noise.var(1, ddof=1).mean() / 8)
    y = (noise + means[:, None]).ravel()
    found = lk.fit(NORMAL + "(1 | g)", {"y": y, "g": np.arange(10).repeat(8)})
    row = found.predict({"g": [0]}, effects="average", interval="prediction").iloc[0]
    assert [-row.lower, row.upper] == pytest.approx([2.05 * y.std()] * 2, rel=0.15)


def test_a_spread_that_is_linear_in_a_predictor_can_stop_at_zero():
    size = DATA.g / DATA.g.max()
    y = DATA.z + 3 * np.maximum(size - 0.4, 0) * (-1.0) ** DATA.g
    data = DATA.assign(y=y - y.groupby(DATA.g).transform("mean") * (size < 0.4), size=size)
    found = lk.fit("y ~ Normal(u[g], s); u[g] ~ Normal(a, b + c*size)", data)

    def exact(point):
        spread = np.interp(size, [0, 1], np.abs(point[1:3]))
        covariance = same(data.g) * np.outer(spread, spread) + point[3] ** 2 * EYE
        return dense_loglik(data.y - point[0], covariance)

    assert found.loglik == pytest.approx(best(exact, np.ones(4)), abs=1e-4)
    assert (found.status, found.estimates["b"]) == ("boundary", pytest.approx(0, abs=1e-6))
