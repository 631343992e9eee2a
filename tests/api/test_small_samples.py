import math

import numpy as np
import pytest
import statsmodels.api as sm
from oracle import ends
from pytest import approx
from scipy import optimize, stats

import likelier as lk

Y = np.array([1.2, 0.3, 2.2, 0.4, 0.9])
Z = stats.norm.ppf(0.975)


def test_rstar_for_a_normal_sd_is_its_closed_form():
    def modified(sd):
        ratio = Y.var() / sd**2
        root = math.copysign(math.sqrt(5 * (ratio - 1 - math.log(ratio))), ratio - 1)
        return root + math.log(math.sqrt(2.5 * ratio) * (ratio - 1) / root) / root

    expected = [
        optimize.brentq(lambda sd: modified(sd) - Z, 0.1, 0.68),
        optimize.brentq(lambda sd: modified(sd) + Z, 0.7, 9),
    ]
    fit = lk.fit("y ~ Normal", {"y": Y})
    assert ends(fit.interval("sd", method="rstar")) == approx(expected, rel=1e-6)
    assert ends(fit.interval("sd^2", method="rstar")) == approx(np.square(expected), rel=1e-6)
    assert fit.test("sd = 2", "less", method="rstar").pvalue == approx(stats.norm.cdf(modified(2)))


@pytest.mark.parametrize("null", [0.5, 0.99, 1.0, 3.0])
def test_rstar_for_an_exponential_mean_is_all_but_exact_even_at_the_estimate(null):
    test = lk.fit("y ~ Exponential(mean=m)", {"y": Y}).test(
        f"m = {null}", "greater", method="rstar"
    )
    assert test.pvalue == approx(stats.gamma.sf(Y.sum(), 5, scale=null), abs=5e-4)


def test_rstar_for_a_count_is_close_to_the_mid_p_value():
    test = lk.fit("y ~ Poisson", {"y": [17]}).test("mean = 10", "greater", method="rstar")
    assert test.pvalue == approx(stats.poisson.sf(17, 10) + stats.poisson.pmf(17, 10) / 2, rel=0.06)


def test_rstar_with_censoring_at_the_last_failure_is_all_but_exact():
    data = {"t": [0.2, 0.5, 0.9, 1.4, 1.4, 1.4, 1.4], "d": [1, 1, 1, 1, 0, 0, 0]}
    found = lk.fit("Surv(t, d) ~ Exponential", data).interval("rate", method="rstar")
    assert ends(found) == approx(stats.gamma.interval(0.95, 4, scale=1 / sum(data["t"])), rel=2e-3)


def test_rstar_undoes_the_bias_of_many_nuisance_parameters():
    y = np.random.default_rng(0).normal(size=(30, 2))
    fit = lk.fit("y ~ Normal(m[pair], s)", {"y": y.ravel(), "pair": np.repeat(range(30), 2)})
    exact = np.sqrt(2 * y.var(axis=1).sum() / stats.chi2.ppf([0.975, 0.025], 30))
    assert fit.estimates["s"] < exact[0]
    assert ends(fit.interval("s", method="rstar")) == approx(exact, rel=0.07)


@pytest.mark.parametrize("size", [5, 10])
@pytest.mark.parametrize(
    ("family", "truth", "law"),
    [
        ("Normal", {"mean": 0, "sd": 1}, stats.norm()),
        ("Gamma", {"shape": 2, "scale": 1}, stats.gamma(2)),
        ("Weibull", {"shape": 2, "scale": 1}, stats.weibull_min(2)),
    ],
)
def test_each_tail_of_rstar_misses_about_as_often_as_it_should(family, truth, law, size):
    y = law.rvs(size * 10_000, random_state=np.random.default_rng(1))
    data = {"y": y, "sample": np.arange(len(y)) // size}
    table = lk.fit_groups(f"y ~ {family}", data, "sample", method="rstar")
    true = table["parameter"].map(truth)
    misses = table.assign(low=table["lower"] > true, high=table["upper"] < true)
    shares = misses.groupby("parameter")[["low", "high"]].mean().to_numpy()
    assert shares == approx(np.full((2, 2), 0.025), abs=0.007)


@pytest.mark.parametrize(
    ("model", "y"), [("y ~ Poisson", [0, 0]), ("y ~ Uniform(0, b)", Y), ("y ~ Laplace(m, 1)", Y)]
)
def test_rstar_says_where_it_does_not_apply(model, y):
    fit = lk.fit(model, {"y": y})
    (name,) = fit.estimates
    found, test = fit.interval(name, method="rstar"), fit.test(f"{name} = 3", method="rstar")
    assert np.isnan([found.lower, found.upper, test.pvalue]).all()
    assert "regular" in found.note and "regular" in test.note


def test_the_bootstrap_recovers_the_exact_normal_intervals():
    fit, options = lk.fit("y ~ Normal", {"y": Y}), {"method": "bootstrap", "simulations": 19_999}
    table = fit.intervals(**options)[["lower", "upper"]]
    mean = stats.t.interval(0.95, 4, Y.mean(), stats.sem(Y))
    sd = np.sqrt(5 * Y.var() / stats.chi2.ppf([0.975, 0.025], 4))
    assert table.to_numpy() == approx(np.array([mean, sd]), abs=0.06)
    assert fit.test("mean = 0", **options).pvalue == approx(
        stats.ttest_1samp(Y, 0).pvalue, abs=0.007
    )


def ordered_by_likelihood_ratio(pmf, observed, values, level):
    """Neyman's construction, summed exactly. `pmf` is by count and then by parameter value."""
    ratio = pmf / pmf.max(axis=1, keepdims=True)
    accepted = values[(pmf * (ratio <= ratio[observed])).sum(axis=0) > 1 - level]
    return accepted.min(), accepted.max()


@pytest.mark.parametrize("count", [0, 2, 6])
@pytest.mark.parametrize("signal", ["s", "s^2", "exp(s)"])
def test_the_bootstrap_of_a_signal_on_a_background_is_that_of_feldman_and_cousins(signal, count):
    values = np.arange(0, 40, 0.005)
    pmf = stats.poisson.pmf(np.arange(40)[:, None], values + 3)
    bounds = {"s": (0, None)} if signal == "s" else None
    fit = lk.fit(f"n ~ Poisson(mean={signal} + 3)", {"n": [count]}, bounds=bounds)
    found = fit.interval(signal, 0.9, "bootstrap", simulations=9999)
    assert ends(found) == approx(ordered_by_likelihood_ratio(pmf, count, values, 0.9), abs=0.1)


def test_the_bootstrap_test_agrees_with_its_interval_beside_a_boundary():
    fit = lk.fit("n ~ Poisson(mean=s + 3)", {"n": [0]}, bounds={"s": (0, None)})
    # At s = 0.5, the counts with a likelihood ratio no higher than that of 0 are 6 or more.
    exact = stats.poisson.pmf(0, 3.5) + stats.poisson.sf(5, 3.5)
    assert fit.test("s = 0.5", method="bootstrap").pvalue == approx(exact, abs=0.025)


def test_the_bootstrap_of_no_successes_orders_by_likelihood_ratio():
    values = np.linspace(0, 1, 2001)
    pmf = stats.binom.pmf(np.arange(11)[:, None], 10, values)
    fit = lk.fit("y ~ Binomial(10, p)", {"y": [0]})
    found = fit.interval("p", method="bootstrap", simulations=9999)
    assert ends(found) == approx(ordered_by_likelihood_ratio(pmf, 0, values, 0.95), abs=0.015)


def test_the_bootstrap_of_an_edge_of_the_support_is_exact():
    found = lk.fit("y ~ Uniform(0, b)", {"y": Y}).interval("b", method="bootstrap")
    assert ends(found) == approx((Y.max(), Y.max() / 0.05**0.2), rel=0.04)


def test_a_bound_on_another_parameter_leaves_the_tails_equal():
    fit = lk.fit("y ~ Normal", {"y": Y}, bounds={"mean": (0, None)})
    exact = 2 * stats.chi2.cdf(5 * Y.var() / 2**2, 4)
    assert fit.test("sd = 2", method="bootstrap", simulations=9999).pvalue == approx(exact, rel=0.2)


def test_counts_that_vary_too_little_still_allow_some_dispersion():
    fit = lk.fit("y ~ NegativeBinomial", {"y": [5, 5, 5, 5, 5, 6, 5, 4]})
    assert fit.interval("size", method="bootstrap", simulations=399).lower < 1000


def test_censored_rows_do_not_count_as_events():
    t = np.random.default_rng(0).weibull(1, 300)
    fit = lk.fit("Surv(t, d) ~ Weibull", {"t": np.minimum(t, 0.03), "d": t < 0.03})
    assert f"With {np.sum(t < 0.03)} events" in fit.notes[0]


def test_the_bootstrap_depends_on_its_seed_alone():
    fit = lk.fit("y ~ Exponential", {"y": Y})
    found = [fit.interval("rate", method="bootstrap", seed=seed).upper for seed in (1, 1, 2)]
    assert found[0] == found[1] != found[2]


def test_few_rows_for_each_parameter_get_a_note_with_the_shortfall():
    x = np.linspace(-1, 1, 20)
    data = {"x": x, "y": np.random.default_rng(0).normal(x), "g": "a"}
    model = "y ~ Normal; mean ~ x + I(x^2) + I(x^3)"
    fit = lk.fit(model, data)
    found, exact = fit.interval("mean.x"), sm.OLS(data["y"], np.vander(x, 4)).fit().conf_int()[2]
    (note,) = fit.notes
    assert f"roughly {1 - (found.upper - found.lower) / np.ptp(exact):.0%}" in note
    assert "rstar" in note
    shown = found.note, fit.test("mean.x = 0").note, lk.fit_groups(model, data, "g")["note"][0]
    assert shown == (note,) * 3 and fit.summary().notes == (note,)
    assert not fit.summary(method="rstar").notes and not fit.interval("sd", method="rstar").note


@pytest.mark.parametrize(
    ("model", "rows", "advice"),
    [
        ("y ~ Normal; mean ~ x", 200, None),
        ("y ~ Normal(sd=1); mean ~ x", 8, None),
        ("k ~ Poisson; log(mean) ~ x", 8, None),
        ("k ~ Binomial(n=50); logit(p) ~ x", 8, None),
        ("odd ~ Bernoulli; logit(p) ~ x + y", 16, "'rstar'"),
        ("y ~ Laplace; loc ~ x", 8, "'bootstrap'"),
    ],
)
def test_the_note_comes_only_where_it_matters(model, rows, advice):
    rng, x = np.random.default_rng(0), np.arange(rows)
    data = {"x": x, "y": rng.normal(size=rows), "k": rng.poisson(9, rows), "odd": x % 2}
    notes = [note for note in lk.fit(model, data).notes if "large-sample" in note]
    assert [advice in note for note in notes] == [True] * bool(advice)
