import math

import numpy as np
import oracle
import pytest
from pytest import approx
from scipy import optimize, stats

import likelier as lk

Y = np.array([4.1, 5.9, 3.2, 7.7, 5.0, 6.4, 2.9, 8.8, 7.1])
GROUPS = {"y": Y, "g": list("aaabbbccc")}
COUNTS = np.array([0, 7, 1, 2, 9, 0, 3, 1, 5, 0])


@pytest.fixture(scope="module")
def coin():
    return lk.fit("y ~ Binomial(50, p)", {"y": [16]})


def test_the_three_classical_statistics(coin):
    ratio = stats.binom.pmf(16, 50, 0.32) / stats.binom.pmf(16, 50, 0.2)
    expected = {
        "lr": 2 * math.log(ratio),
        "wald": 0.12**2 / (0.32 * 0.68 / 50),
        "score": 0.12**2 / (0.2 * 0.8 / 50),
    }
    for method, statistic in expected.items():
        test = coin.test("p = 0.2", method=method)
        assert (test.statistic, test.df) == (approx(statistic), 1)
        assert (test.pvalue, test.likelihood_ratio) == approx((stats.chi2.sf(statistic, 1), ratio))


def test_the_decision_follows_alpha(coin):
    assert [coin.test("p = 0.2", alpha=alpha).reject for alpha in (0.05, 0.01)] == [True, False]


@pytest.mark.parametrize(
    ("hypothesis", "likely"), [("p = 0.2", "greater"), ("0.2 = p", "less"), ("1 - p = 0.8", "less")]
)
def test_one_sided_alternatives(coin, hypothesis, likely):
    half = coin.test("p = 0.2").pvalue / 2
    unlikely = {"greater": "less", "less": "greater"}[likely]
    assert [coin.test(hypothesis, side).pvalue for side in (likely, unlikely)] == approx(
        [half, 1 - half]
    )


@pytest.mark.parametrize(
    "hypothesis",
    [
        "m[a] = m[b] = m[c]",
        "m[a] = m[b], m[b] = m[c], m[c] = m[a]",
        "m[a]/m[b] = 1, m[c] - m[a] = 0",
    ],
)
def test_several_equations_count_only_what_is_independent(hypothesis):
    test = lk.fit("y ~ Normal(m[g])", GROUPS).test(hypothesis)
    within = Y - np.repeat(Y.reshape(3, 3).mean(axis=1), 3)
    assert (test.statistic, test.df) == (approx(9 * math.log(Y.var() / within.var())), 2)


def test_every_parameter_may_be_fixed_by_the_null():
    test = lk.fit("y ~ Normal", {"y": Y}).test("mean = 5, sd = 2")
    statistic = 2 * (oracle.normal_loglik(Y - Y.mean()) - stats.norm.logpdf(Y, 5, 2).sum())
    assert (test.statistic, test.pvalue) == approx((statistic, math.exp(-statistic / 2)))


@pytest.mark.parametrize("origin", [2000, 1.7e9])
def test_an_intercept_and_a_slope_are_two_equations_however_alike(origin):
    x = origin + np.arange(9.0)
    fit = lk.fit("y ~ Normal(a + b*x)", {"x": x, "y": Y})
    ratio = np.mean((Y - 5) ** 2) / np.var(Y - np.polyval(np.polyfit(x - origin, Y, 1), x - origin))
    for method, statistic in {"lr": 9 * math.log(ratio), "wald": 9 * (ratio - 1)}.items():
        test = fit.test("a = 5, b = 0", method=method)
        assert (test.statistic, test.df) == (approx(statistic, rel=1e-5), 2)


def test_a_null_far_from_a_sharp_peak():
    test = lk.fit("y ~ Poisson(a*b)", {"y": [1e12]}, fixed={"b": 2}).test("a^2 = 1e22")
    assert test.statistic == approx(2 * (1e12 * math.log(5) - 8e11))


@pytest.mark.parametrize("hypothesis", ["size = inf", "1/size = 0"])
def test_a_null_on_the_boundary_uses_a_mixture(hypothesis):
    mean = COUNTS.mean()
    top, _ = oracle.maximum(lambda k: stats.nbinom.logpmf(COUNTS, k, k / (k + mean)), [1])
    statistic = 2 * (top - stats.poisson.logpmf(COUNTS, mean).sum())
    test = lk.fit("y ~ NegativeBinomial", {"y": COUNTS}).test(hypothesis)
    assert (test.statistic, test.pvalue) == approx((statistic, stats.chi2.sf(statistic, 1) / 2))
    assert "mixture" in test.note


def test_a_null_at_which_the_estimate_already_lies_has_a_p_value_of_one():
    test = lk.fit("y ~ ZeroInflated(Poisson)", {"y": [1, 2, 3, 2, 0, 1, 2, 4, 1]}).test("zero = 0")
    assert (test.statistic, test.pvalue) == (0, 1)


def test_a_null_that_makes_the_data_impossible(coin):
    assert (coin.test("p = 0").statistic, coin.test("p = 0").pvalue) == (math.inf, 0)


def test_no_chi_square_holds_where_parameters_vanish_but_the_bootstrap_does():
    fit = lk.fit("y ~ Mixture(Poisson, Poisson)", {"y": [0, 1, 0, 2, 1, 12, 9, 14, 11, 10]})
    test = fit.test("weight = 0")
    assert math.isnan(test.pvalue) and test.reject is None and "bootstrap" in test.note
    assert fit.test("weight = 0", method="bootstrap", simulations=19).pvalue == 1 / 20


@pytest.mark.parametrize(
    ("hypothesis", "options", "message"),
    [
        ("p = 2", {}, "between 0 and 1"),
        ("q = 0.2", {}, "no parameter 'q'"),
        ("p > 0.2", {}, "alternative"),
        ("1 = 1", {}, "says nothing"),
        ("p = 0", {"alternative": "less"}, "edge"),
        ("p = 0.2", {"alternative": "grater"}, "greater"),
        ("p = 0.2", {"alpha": 5}, "write 0.05"),
    ],
)
def test_mistakes_are_named(coin, hypothesis, options, message):
    with pytest.raises(lk.ModelError, match=message):
        coin.test(hypothesis, **options)


def test_a_far_null_of_a_curve_has_one_degree_of_freedom():
    x, y = np.arange(1, 9), np.array([0, 1, 0, 0, 1, 1, 0, 1])

    def best(loglik, start):
        return -optimize.minimize(lambda v: -loglik(*v), start, method="Nelder-Mead").fun

    def probit(eta):
        return stats.norm.logcdf((2 * y - 1) * eta).sum()

    top = best(lambda b, c: probit(b * (x - c)), [0.1, 4])
    null = best(lambda b: probit(b * (x - 1000) / 1000), [0.1])
    test = lk.fit("y ~ Bernoulli(Phi(b*(x - c)))", {"x": x, "y": y}).test("c = 1000")
    assert (test.df, test.pvalue) == approx((1, stats.chi2.sf(2 * (top - null), 1)), rel=1e-5)


def test_a_test_sums_over_no_possible_counts_where_the_scores_show_that_nothing_vanishes(
    monkeypatch,
):
    # With many trials, the expected information takes minutes.
    monkeypatch.delattr("likelier.likelihood.information.expected_information")
    rng, x = np.random.default_rng(0), np.linspace(0, 1, 40)
    data = {"k": rng.binomial(100_000, rng.beta(2, 3, 40)), "x": x}
    test = lk.fit("k ~ BetaBinomial(n=100000); logit(p) ~ x", data).test("p.x = 0")
    assert (test.df, test.pvalue) == (1, approx(stats.chi2.sf(test.statistic, 1)))


def test_a_bootstrap_test_of_a_repeated_equation_is_that_of_the_one():
    y = [0.3, -1.2, 0.8, 1.9, -0.4, 0.6, 1.1, -0.7]
    found = lk.fit("y ~ Normal", {"y": y}).test("mean = 0, 2*mean = 0", method="bootstrap")
    assert found.pvalue == approx(stats.ttest_1samp(y, 0).pvalue, abs=0.04)
