"""Type II tests of terms, against nested fits by statsmodels and closed forms."""

import pickle

import numpy as np
import pandas as pd
import pytest
from oracle import maximum, normal_loglik
from pytest import approx
from scipy import special, stats
from scipy.interpolate import CubicSpline
from table_oracle import EMPTY_CELL, STUDY, Peer, design, glm, type_two

import likelier as lk


def counts(formula, data=STUDY, **options):
    return lk.fit(f"y ~ Poisson; log(mean) ~ {formula}", data, **options)


def poisson_tests(terms, data=STUDY, offset=None):
    return type_two(data, terms, lambda columns: glm(data["y"], columns, offset=offset).llf)


def check(table, expected, name="mean"):
    for term, (statistic, df) in expected.items():
        row = table.loc[f"{name}.{term}"]
        assert row["df"] == df
        assert row["statistic"] == approx(statistic, abs=1e-5)
        assert row["pvalue"] == approx(stats.chi2.sf(statistic, df), rel=1e-4)


@pytest.mark.parametrize("data", [STUDY, EMPTY_CELL], ids=["unbalanced", "empty cell"])
@pytest.mark.parametrize(
    "formula",
    [
        "a + b + a:b + x",
        "a + b + c + a:b + a:c + b:c + a:b:c",
        "a + x + a:x + b",
        "a + a:b",
        "a:b + x",
        "x + a:x + b:c",
        "a:b + b:c",
    ],
)
def test_each_term_is_tested_after_all_that_do_not_contain_it(formula, data):
    terms, table = formula.split(" + "), counts(formula, data).terms()
    assert sorted(table.index) == sorted(f"mean.{term}" for term in terms)
    check(table, poisson_tests(terms, data))


def test_a_missing_intercept_calendar_years_and_the_first_level_change_nothing():
    data = STUDY.assign(x=2000 + STUDY["x"], a=pd.Categorical(STUDY["a"], ["r", "p", "q"]))
    check(counts("a*x + b - 1", data).terms(), poisson_tests(["a", "x", "a:x", "b"]))


def test_weights_offsets_and_missing_values_reach_every_null():
    data = STUDY.assign(x=STUDY["x"].mask(STUDY.index < 10))
    used = data.loc[data.index.repeat(data["copies"])].dropna()
    table = counts("a*b + x + offset(log(effort))", data, weights="copies").terms()
    assert len(table) == 4
    check(table, poisson_tests(["a", "b", "a:b", "x"], used, np.log(used["effort"]).to_numpy()))


def test_a_spline_is_one_term():
    knots = np.quantile(STUDY["x"], [0, 1 / 3, 2 / 3, 1])
    basis = CubicSpline(knots, np.eye(4), bc_type="natural")(STUDY["x"])
    rise = glm(STUDY["y"], basis).llf - glm(STUDY["y"], np.ones((len(STUDY), 1))).llf
    check(counts("spline(x,3)").terms(), {"spline(x,3)": (2 * rise, 3)})


@pytest.mark.parametrize("data", [STUDY, EMPTY_CELL], ids=["unbalanced", "empty cell"])
def test_wald_statistics_of_a_normal_model_are_sums_of_squares_over_its_variance(data):
    def squares(columns):
        return np.sum((data["z"] - columns @ np.linalg.lstsq(columns, data["z"])[0]) ** 2)

    terms = ["a", "b", "a:b", "x"]
    variance = squares(design(data, terms)) / len(data)
    expected = type_two(data, terms, lambda columns: -squares(columns) / variance / 2)
    check(lk.fit("z ~ Normal; mean ~ a*b + x", data).terms("wald"), expected)


def test_robust_terms_are_wald_tests_from_the_clustered_sandwich():
    clusters = {"groups": STUDY["site"].to_numpy(), "use_correction": False}
    peer = Peer(STUDY, "y", ["a", "x"], cov_type="cluster", cov_kwds=clusters)
    rows = np.array([peer.row(a=level) - peer.row(a="p") for level in "qr"])
    gaps, covariance = rows @ peer.fit.params, rows @ peer.fit.cov_params() @ rows.T * 50 / 49
    expected = {"a": (gaps @ np.linalg.solve(covariance, gaps), 2)}
    check(counts("a + x").robust("site").terms(), expected)


def test_each_sub_model_has_its_own_rows():
    groups = [own.to_numpy() for _, own in STUDY.groupby("b")["z"]]
    top = sum(normal_loglik(own - own.mean()) for own in groups)
    one_sd = normal_loglik(np.concatenate([own - own.mean() for own in groups]))
    one_mean = maximum(lambda mean: [normal_loglik(own - mean) for own in groups], [0])[0]
    table = lk.fit("z ~ Normal; mean ~ b; log(sd) ~ b", STUDY).terms()
    check(table, {"b": (2 * (top - one_mean), 1)})
    check(table, {"b": (2 * (top - one_sd), 1)}, "sd")


def test_an_indexed_parameter_is_tested_for_being_the_same_in_every_level():
    table = lk.fit("y ~ Poisson(mean=rate[a, b])", EMPTY_CELL).terms()
    statistic, df = poisson_tests(["a:b"], EMPTY_CELL)["a:b"]
    assert list(table.index) == ["rate[a, b]"]
    assert list(table.iloc[0, :2]) == approx([statistic, df])


def test_censored_times_with_late_entry():
    rng = np.random.default_rng(1)
    entry, life = rng.uniform(0, 1, len(STUDY)), rng.exponential(np.where(STUDY["a"] == "q", 2, 1))
    data = STUDY.assign(entry=entry, time=np.minimum(entry + life, 2), died=entry + life < 2)
    model = "Surv(time, died) ~ Truncated(Exponential, low=entry); log(rate) ~ a*b"
    at_risk = np.log(data["time"] - entry).to_numpy()
    expected = poisson_tests(["a", "b", "a:b"], data.assign(y=data["died"] * 1), at_risk)
    check(lk.fit(model, data).terms(), expected, "rate")


def test_a_level_with_no_events_has_a_likelihood_ratio_but_no_wald_test():
    data = STUDY.assign(y=STUDY["y"] * (STUDY["a"] != "p"))
    means = data.groupby("a")["y"].transform("mean")
    statistic = 2 * special.xlogy(data["y"], means / data["y"].mean()).sum()
    fit = counts("a", data)
    check(fit.terms(), {"a": (statistic, 2)})
    wald = fit.terms("wald").iloc[0]
    assert np.isnan(wald["pvalue"]) and "likelihood ratio" in wald["note"]


@pytest.mark.parametrize("reml", [False, True])
def test_blocks_with_a_random_effect_are_tested_by_full_maximum_likelihood(reml):
    rng = np.random.default_rng(2)
    z = rng.normal(size=(20, 3)) + rng.normal(0, 2, (20, 1)) + [0, 0.4, 0.8]
    data = {"z": z.ravel(), "block": np.arange(20).repeat(3), "a": np.tile(list("pqr"), 20)}
    within = z - z.mean(axis=1, keepdims=True)
    statistic = 40 * np.log(np.sum(within**2) / np.sum((within - within.mean(axis=0)) ** 2))
    table = lk.fit("z ~ Normal; mean ~ a + (1 | block)", data, reml=reml).terms()
    assert list(table.index) == ["mean.a"]
    check(table, {"a": (statistic, 2)})
    assert ("without REML" in table.to_csv()) == reml


def test_the_bootstrap_of_a_small_normal_model_is_the_f_test():
    data = STUDY.groupby("a").head(4)
    exact = stats.f_oneway(*(own for _, own in data.groupby("a")["z"])).pvalue
    found = lk.fit("z ~ Normal; mean ~ a", data).terms("bootstrap", simulations=3999)
    assert found["pvalue"].iloc[0] == approx(exact, abs=3.5 * np.sqrt(exact * (1 - exact) / 4000))


def test_aliased_terms_say_that_they_cannot_be_tested_and_leave_the_others_alone():
    table = counts("x + twice + a", STUDY.assign(twice=2 * STUDY["x"])).terms()
    check(table, {"a": poisson_tests(["x", "a"])["a"]})
    aliased = table.loc[["mean.x", "mean.twice"]]
    assert aliased["pvalue"].isna().all() and aliased["note"].str.contains("aliased").all()


@pytest.mark.parametrize("held", [{"fixed": {"mean.x": 0.9}}, {"bounds": {"mean.x": (0.9, None)}}])
def test_a_term_that_is_held_away_from_zero_cannot_be_tested(held):
    table = counts("a + x", **held).terms()
    check(table, poisson_tests(["a"], offset=0.9 * STUDY["x"].to_numpy()))
    assert np.isnan(table.loc["mean.x", "pvalue"])
    assert "cannot be tested" in table.loc["mean.x", "note"]


def test_a_pickled_fit_still_has_its_terms():
    check(pickle.loads(pickle.dumps(counts("a + b"))).terms(), poisson_tests(["a", "b"]))


def test_refusals():
    with pytest.raises(lk.ModelError, match="no terms to test"):
        lk.fit("y ~ Poisson", STUDY).terms()
    with pytest.raises(lk.ModelError, match=r"score.*wald"):
        counts("a").terms("score")
    with pytest.raises(lk.ModelError, match="needs model text"):
        lk.fit_function(lambda m: -(m**2), {"m": 1}).terms()


@pytest.mark.parametrize("rate", ["log(rate) ~ drug*sex + age", "rate ~ drug*sex + age"])
def test_a_steep_formula_loses_no_degrees_of_freedom(rate):
    """At a moderate point the scale spans a hundred e-folds, so its Jacobian looks singular."""
    rng, n = np.random.default_rng(7), 240
    data = {"drug": rng.choice(list("abc"), n), "sex": rng.choice(["F", "M"], n)}
    data |= {"age": rng.integers(40, 80, n), "entry": rng.uniform(0, 1, n)}
    life = (data["entry"] ** 1.4 + rng.exponential(7, n)) ** (1 / 1.4)
    data |= {"years": np.minimum(life, 6), "died": 1 * (life < 6)}
    law = "Truncated(Weibull(shape=k, scale=rate^(-1/k)), low=entry)"
    assert list(lk.fit(f"Surv(years, died) ~ {law}; {rate}", data).terms()["df"]) == [2, 1, 1, 2]
