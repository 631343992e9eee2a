"""Predictions, residuals, simulated data and robust errors."""

import math

import numpy as np
import oracle
import pandas as pd
import pytest
import statsmodels.api as sm
from oracle import CUTOFF
from pytest import approx
from scipy import stats

import likelier as lk

X = np.arange(1.0, 9)
Y = 2 * X + np.array([0.3, -0.5, 0.8, -0.2, 0.1, -0.9, 0.6, 0.2])
COUNTS = {
    "x": np.tile(X, 3),
    "y": np.random.default_rng(0).negative_binomial(1, 0.1, 24),
    "nest": np.arange(24) // 4,
}
TIMES = {"t": [2.0, 3, 5, 8, 8, 1], "d": [1, 0, 1, 1, 0, 1]}


@pytest.fixture(scope="module")
def line():
    return lk.fit("y ~ Normal(m); m ~ x", {"x": X, "y": Y})


@pytest.fixture(scope="module")
def poisson():
    peer = sm.GLM(COUNTS["y"], sm.add_constant(COUNTS["x"]), sm.families.Poisson())
    return lk.fit("y ~ Poisson(m); log(m) ~ x", COUNTS), peer


def test_the_band_of_a_line_is_its_closed_form(line):
    peer = sm.OLS(Y, sm.add_constant(X)).fit().get_prediction([[1, 0], [1, 4], [1, 0]])
    reach = peer.se_mean * math.sqrt(6 * math.expm1(CUTOFF / 8))
    table = line.predict(pd.DataFrame({"x": [0, 4, 0]}, index=list("abc")))
    assert table.index.tolist() == list("abc")
    assert table["lower"].tolist() == approx(peer.predicted_mean - reach)
    assert table["upper"].tolist() == approx(peer.predicted_mean + reach)


def test_a_prediction_interval_allows_for_the_error_of_the_estimates(line):
    exact = sm.OLS(Y, sm.add_constant(X)).fit().get_prediction([[1, 4], [1, 12]]).conf_int(obs=True)
    table = line.predict({"x": [4, 12]}, interval="prediction", simulations=9999)
    assert table[["lower", "upper"]].to_numpy() == approx(exact, abs=0.08)


def test_quantiles_and_survival_follow_the_interval_of_the_rate():
    fit, top = lk.fit("Surv(t, d) ~ Exponential", TIMES), 4 * math.log(4 / 27) - 4
    rates = np.array(
        [oracle.end(lambda r: 4 * math.log(r) - 27 * r, top, (4 / 27, far)) for far in (1, 1e-3)]
    )
    columns = ["lower", "upper"]
    assert fit.predict(quantile=0.5)[columns].iloc[0].tolist() == approx(math.log(2) / rates)
    assert fit.predict(survival=3)[columns].iloc[0].tolist() == approx(np.exp(-3 * rates))


def test_any_named_quantity_can_be_predicted_and_a_missing_predictor_is_noted():
    fit = lk.fit("y ~ Poisson(rate*t); rate = r[g]", {"y": [6, 4], "t": [2, 8], "g": ["a", "b"]})
    table = fit.predict({"g": ["b", None]}, "rate")
    assert table["estimate"].tolist() == approx([0.5, math.nan], nan_ok=True)
    assert "missing" in table["note"][1]
    with pytest.raises(lk.DataError, match="'c' in row 2") as caught:
        fit.predict({"g": ["a", "c"], "t": [1, 1]})
    assert caught.value.rows == [2]


def test_no_prediction_where_the_fitted_model_is_invalid():
    fit = lk.fit("y ~ Poisson(a + b*x)", {"x": [1, 2, 3], "y": [9, 6, 3]})
    with pytest.raises(lk.DataError, match="row 2"):
        fit.predict({"x": [2, 30]})


def test_residuals_agree_with_statsmodels(poisson):
    fit, peer = poisson[0], poisson[1].fit(tol=1e-13)
    assert fit.residuals() == approx(peer.resid_response)
    assert fit.residuals("pearson") == approx(peer.resid_pearson)
    below, through = (stats.poisson.cdf(COUNTS["y"] - k, peer.mu) for k in (1, 0))
    shares = stats.norm.cdf(fit.residuals("quantile", seed=1))
    assert ((shares >= below * (1 - 1e-6)) & (shares <= through * (1 + 1e-6))).all()


def test_quantile_residuals_keep_their_digits_far_in_a_tail():
    assert lk.fit("y ~ Normal(0, 1)", {"y": [-50, 1, 50]}).residuals("quantile") == approx(
        [-50, 1, 50]
    )


def test_over_dispersion_is_noted_unasked(poisson):
    fit, peer = poisson[0], poisson[1].fit()
    (note,) = fit.notes
    assert f"{peer.pearson_chi2 / 22:.3g}" in note and "NegativeBinomial" in note
    assert lk.fit("y ~ Poisson", {"y": np.random.default_rng(0).poisson(4, 200)}).notes == ()


def test_sandwich_errors_agree_with_statsmodels(poisson):
    fit, peer = poisson
    assert list(fit.robust().se.values()) == approx(peer.fit(cov_type="HC0", tol=1e-13).bse)
    options = {"groups": COUNTS["nest"], "use_correction": False}
    clustered = peer.fit(cov_type="cluster", cov_kwds=options, tol=1e-13).cov_params()
    assert fit.robust("nest").vcov.to_numpy() == approx(clustered * 6 / 5)


def test_simulated_data_follow_the_fit_and_their_seed():
    fit = lk.fit(
        "y ~ Gamma(3, s[g])", {"y": [3, 30], "g": ["a", "b"], "w": [2000, 3000]}, weights="w"
    )
    made = fit.simulate(seed=1)
    assert made.equals(fit.simulate(seed=1)) and not made.equals(fit.simulate(seed=2))
    assert made["g"].value_counts().to_dict() == {"a": 2000, "b": 3000}
    assert stats.kstest(made["y"] / made["g"].map({"a": 1, "b": 10}), "gamma", (3,)).pvalue > 0.01


def test_simulated_survival_is_censored_as_the_data_were():
    t = np.random.default_rng(0).exponential(size=4000)
    fit = lk.fit("Surv(t, d) ~ Exponential", {"t": np.minimum(t, 1), "d": t < 1})
    made = fit.simulate(seed=1)
    assert set(made["t"][made["d"] == 0]) == {1} and made["t"].max() == 1
    assert made["d"].mean() == approx(-math.expm1(-fit.estimates["rate"]), abs=0.03)


@pytest.mark.parametrize("family", ["ZeroInflated(Poisson)", "Truncated(Poisson, high=5)"])
def test_a_name_means_the_same_alone_and_in_an_expression(family):
    y = [0, 0, 0, 0, 3, 4, 5, 2, 4]
    fit = lk.fit(f"y ~ {family}", {"y": y})
    alone, product = (fit.predict(what=text) for text in ("mean", "mean*1"))
    assert alone.to_numpy() == approx(product.to_numpy())
    assert alone["upper"][0] == approx(fit.interval("mean").upper)
    assert fit.predict()["estimate"][0] == approx(np.mean(y))
    assert alone.attrs["description"] != fit.predict().attrs["description"]


@pytest.mark.parametrize("text", ["mean", "mean*1"])
def test_mean_is_that_of_the_response_if_the_model_has_no_such_name(text):
    assert lk.fit("y ~ Gamma", {"y": [1, 2, 6]}).predict(what=text)["estimate"][0] == approx(3)


def test_mean_is_not_that_of_one_component_or_a_column():
    y = np.array([1, 2, 3, 2, 1, 2, 20, 24, 22, 19, 25, 21])
    fit = lk.fit("y ~ Mixture(Poisson, Poisson)", {"y": y})
    assert fit.predict(what="mean", interval=None)["estimate"][0] == approx(y.mean())
    with pytest.raises(lk.ModelError, match="is a column"):
        lk.fit("y ~ Weibull; log(scale) ~ mean", {"y": y, "mean": y % 3}).predict(what="mean")


@pytest.mark.parametrize("response", ["log10(t)", "Surv(log10(t), d)", "ly = log10(t); ly"])
@pytest.mark.parametrize("options", [{}, {"quantile": 0.5}, {"what": "mean"}])
def test_a_prediction_on_a_transformed_scale_says_so(response, options):
    fit = lk.fit(f"{response} ~ Normal", {"t": [10, 100, 1000], "d": [1, 1, 1]})
    found = fit.predict(**options)
    assert (found["estimate"][0], found["note"][0]) == (approx(2), "This is for log10(t).")
    assert "log10(t)" in found.attrs["description"]


def test_simulated_censoring_allows_for_late_entry():
    rng = np.random.default_rng(0)
    entry = rng.uniform(0, 20, 4000)
    life, seen = entry + rng.exponential(size=(2, 4000))
    data = {"t": np.minimum(life, seen), "d": life < seen, "entry": entry}
    fit = lk.fit("Surv(t, d) ~ Truncated(Exponential, low=entry)", data)
    assert fit.simulate(seed=1)["d"].mean() == approx(0.5, abs=0.025)
