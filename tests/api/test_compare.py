import math

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import stats

import likelier as lk

_RNG = np.random.default_rng(0)
_X = _RNG.uniform(0, 2, 60)
DATA = {
    "x": _X,
    "z": _RNG.normal(size=60),
    "count": _RNG.negative_binomial(2, 2 / (2 + np.exp(_X))) * (_RNG.random(60) > 0.15),
    "size": _RNG.gamma(2, 1 + _X),
    "k": _RNG.binomial(10, _RNG.beta(2, 3, 60)),
}


def compared(*models, **options):
    return lk.compare(*(lk.fit(model, DATA) for model in models), **options)


def test_criteria_weights_and_tests_agree_with_statsmodels():
    designs = [np.ones(60), sm.add_constant(_X), sm.add_constant(np.column_stack([_X, DATA["z"]]))]
    peers = [sm.GLM(DATA["count"], x, sm.families.Poisson()).fit() for x in designs]
    table = compared(*(f"count ~ Poisson(m); log(m) ~ {terms}" for terms in ("1", "x", "x + z")))
    aic, statistics = np.array([p.aic for p in peers]), 2 * np.diff([p.llf for p in peers])
    assert table["aic"].tolist() == approx(aic)
    assert table["bic"].tolist() == approx([p.bic_llf for p in peers])
    assert table["delta_aic"].tolist() == approx(aic - aic.min())
    assert table["weight"].tolist() == approx(np.exp(-aic / 2) / np.exp(-aic / 2).sum())
    assert table["pvalue"].tolist() == approx(
        [math.nan, *stats.chi2.sf(statistics, 1)], nan_ok=True
    )


@pytest.mark.parametrize(
    ("small", "large", "share"),
    [
        ("size ~ Exponential", "size ~ Weibull", 1),
        ("size ~ Exponential", "size ~ Gamma", 1),
        ("size ~ Gumbel", "size ~ GEV", 1),
        ("size ~ Normal(a*x)", "size ~ Normal(a*x^b)", 1),
        ("count ~ Geometric", "count ~ NegativeBinomial", 1),
        ("count ~ Poisson", "count ~ Hurdle(Poisson)", 1),
        ("count ~ Poisson", "count ~ NegativeBinomial", 0.5),
        ("count ~ Poisson", "count ~ ZeroInflated(Poisson)", 0.5),
        ("k ~ Binomial(10)", "k ~ BetaBinomial(10)", 0.5),
        ("size ~ Normal", "size ~ StudentT", 0.5),
    ],
)
def test_nesting_is_recognised_from_the_likelihoods(small, large, share):
    table = compared(large, small)
    row = table.iloc[0]
    assert (row["df"], row["against"]) == (1, small)
    assert row["statistic"] == approx(2 * (row["loglik"] - table["loglik"].iloc[1]))
    assert row["pvalue"] == approx(share * stats.chi2.sf(row["statistic"], 1))
    assert ("mixture" in row["note"]) == (share == 0.5)


@pytest.mark.parametrize(
    ("small", "large"),
    [
        ("size ~ Exponential", "size ~ LogNormal"),
        ("size ~ Normal; mean ~ z", "size ~ Normal; mean ~ x + I(x^2)"),
        ("count ~ Geometric", "count ~ ZeroInflated(Poisson)"),
        ("count ~ Poisson; log(mean) ~ x", "count ~ Poisson; mean ~ x + z"),
    ],
)
def test_models_that_are_not_nested_get_no_test(small, large):
    table = compared(small, large)
    assert table["pvalue"].isna().all() and "nested" in table["note"].iloc[1]


@pytest.mark.parametrize("large", ["Mixture(Poisson, Poisson)", "ZeroInflated(NegativeBinomial)"])
def test_no_chi_square_p_value_where_none_holds(large):
    row = compared("count ~ Poisson", f"count ~ {large}").iloc[1]
    assert row["statistic"] > 0 and math.isnan(row["pvalue"]) and "bootstrap" in row["note"]


def test_the_bootstrap_of_nested_normal_models_gives_the_f_test():
    data = {name: DATA[name][:8] for name in ("x", "size")}
    fits = [lk.fit(f"size ~ Normal; mean ~ {terms}", data) for terms in ("1", "x")]
    exact = stats.linregress(data["x"], data["size"]).pvalue
    found = lk.compare(*fits, method="bootstrap", simulations=9999)["pvalue"].iloc[1]
    assert found == approx(exact, abs=4 * math.sqrt(exact * (1 - exact) / 9999))


@pytest.mark.parametrize(
    ("model", "data", "message"),
    [
        ("count ~ Normal", DATA, "density"),
        ("k ~ Poisson", DATA, "responses differ"),
        ("count ~ Poisson", {"count": DATA["count"][1:]}, "different rows"),
    ],
)
def test_fits_to_other_data_are_refused(model, data, message):
    with pytest.raises(lk.DataError, match=message):
        lk.compare(lk.fit("count ~ Poisson", DATA), lk.fit(model, data))


def test_an_edge_of_the_support_counts_twice():
    fits = [
        lk.fit("y ~ Uniform(0, b)", {"y": [0.3, 3.3, 1.4]}, fixed=f) for f in ({"b": 4.5}, None)
    ]
    row = lk.compare(*fits).iloc[1]
    assert (row["df"], row["pvalue"]) == (2, approx((3.3 / 4.5) ** 3))
