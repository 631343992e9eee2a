"""Quantiles, survival and hazards; one-sided limits, score intervals, p-values and sigmas."""

import math

import numpy as np
import pandas as pd
import pytest
from oracle import end, ends, maximum, normal_mean_interval
from pytest import approx
from scipy import special, stats
from statsmodels.stats.proportion import proportion_confint
from table_oracle import STUDY, Peer, Z, glm

import likelier as lk

ONE_SIDED = stats.norm.ppf(0.95) ** 2
_rng = np.random.default_rng(0)
_life = _rng.weibull(1.5, 60) * np.tile([1, 2], 30)
TIMES = pd.DataFrame({"arm": ["a", "b"] * 30, "t": np.minimum(_life, 2), "died": _life < 2})
ARMS = {"arm": ["a", "b"]}


def weibull_loglik(shape, first, second):
    scale = np.tile([first, second], 30)
    power = (TIMES["t"].to_numpy() / scale) ** shape
    return TIMES["died"].to_numpy() * np.log(shape * power / TIMES["t"].to_numpy()) - power


TOP, (SHAPE, *SCALES) = maximum(weibull_loglik, [1, 1, 1])
LAWS = [stats.weibull_min(SHAPE, scale=scale) for scale in SCALES]
ASKED = {
    "quantile": ("quantile", [0.1, 0.5, 0.99], lambda law, p: law.ppf(p)),
    "survival": ("time", [0.5, 1, 3], lambda law, t: law.sf(t)),
    "hazard": ("time", [0.5, 1, 3], lambda law, t: law.pdf(t) / law.sf(t)),
}


@pytest.fixture(scope="module")
def fit():
    return lk.fit("Surv(t, died) ~ Weibull; log(scale) ~ arm", TIMES)


@pytest.mark.parametrize("name", ASKED)
def test_a_list_repeats_each_row_for_each_value(fit, name):
    column, values, exact = ASKED[name]
    table = fit.predict(ARMS, **{name: values})
    assert list(table["arm"]) == list("aaabbb") and list(table[column]) == values * 2
    assert list(table["estimate"]) == approx(np.ravel([exact(law, values) for law in LAWS]), 1e-5)
    assert column not in fit.predict(ARMS, **{name: values[0]})


def test_the_ends_of_a_hazard_are_those_of_its_profile(fit):
    def loglik(hazard, shape, second):
        return weibull_loglik(shape, (shape * 0.5 ** (shape - 1) / hazard) ** (1 / shape), second)

    estimate = ASKED["hazard"][2](LAWS[0], 0.5)
    row = fit.predict(ARMS, hazard=[2, 0.5]).iloc[1]
    both = [end(loglik, TOP, (estimate, far), [1.5, 2]) for far in (estimate / 3, estimate * 3)]
    assert [row["lower"], row["upper"]] == approx(both, rel=1e-5)
    row = fit.predict(ARMS, hazard=0.5, side="upper").iloc[0]
    limit = end(loglik, TOP, (estimate, 3 * estimate), [1.5, 2], ONE_SIDED)
    assert [row["lower"], row["upper"]] == approx([0, limit], rel=1e-5)


def test_times_outside_the_support_and_missing_predictors(fit):
    table = fit.predict({"arm": ["a", None]}, survival=[-1, 0, np.inf])
    assert table[["estimate", "lower", "upper"]][:3].to_numpy().T.tolist() == [[1, 1, 0]] * 3
    assert table["estimate"][3:].isna().all() and table["note"][3:].str.contains("missing").all()


def test_the_fitted_distribution_of_a_row_however_it_is_given(fit):
    for row in (1, -1, {"arm": "b"}, TIMES.iloc[1], TIMES.iloc[[3]]):
        law, at = fit.distribution(row), np.array([0.5, 3])
        assert law.sf(at) == approx(LAWS[1].sf(at), rel=1e-5)
        assert law.hazard(at) == approx(ASKED["hazard"][2](LAWS[1], at), rel=1e-5)


@pytest.mark.parametrize("row", [None, 60, True, TIMES], ids=["none", "past", "true", "many"])
def test_a_distribution_needs_one_row(fit, row):
    with pytest.raises(lk.ModelError, match="row"):
        fit.distribution(row)


def test_hazards_of_counts_and_far_in_a_tail():
    counts, law = np.arange(6), stats.poisson(3)
    assert lk.distribution("Poisson(3)").hazard(counts) == approx(
        law.pmf(counts) / law.sf(counts - 1)
    )
    assert lk.distribution("Weibull(2, 1)").hazard(1000) == approx(2000)
    inverse_mills = math.sqrt(2 / math.pi) / special.erfcx(50 / math.sqrt(2))
    assert lk.distribution("Normal(0, 1)").hazard(50) == approx(inverse_mills)


@pytest.fixture(scope="module")
def blocks():
    """A balanced one-way layout, whose estimates and best predictions have closed forms."""
    rng = np.random.default_rng(1)
    y = rng.normal(size=(15, 4)) + rng.normal(3, 1.5, (15, 1))
    means, within = y.mean(axis=1), y.var(axis=1, ddof=1).mean()
    between = means.var() - within / 4
    own = y.mean() + between / means.var() * (means[2] - y.mean())
    laws = {
        "fitted": stats.norm(own, math.sqrt(within)),
        "typical": stats.norm(y.mean(), math.sqrt(within)),
        "average": stats.norm(y.mean(), math.sqrt(within + between)),
    }
    data = {"y": y.ravel(), "block": np.arange(15).repeat(4)}
    return lk.fit("y ~ Normal; mean ~ 1 + (1 | block)", data), laws


@pytest.mark.parametrize("name", ASKED)
@pytest.mark.parametrize("effects", ["fitted", "typical", "average"])
def test_tails_of_a_mixed_model(blocks, effects, name):
    (fit, laws), (_, values, exact) = blocks, ASKED[name]
    table = fit.predict({"block": [2]}, effects=effects, method="wald", **{name: values})
    assert list(table["estimate"]) == approx(exact(laws[effects], values), rel=1e-5)


def test_the_distribution_of_a_mixed_model_is_of_the_named_level_or_a_typical_one(blocks):
    fit, laws = blocks
    assert fit.distribution({"block": 2}).cdf(3) == approx(laws["fitted"].cdf(3), rel=1e-5)
    assert fit.distribution().cdf(3) == approx(laws["typical"].cdf(3), rel=1e-5)


def test_one_sided_limits_leave_the_other_end_at_the_edge_of_the_range():
    y = STUDY["z"].to_numpy()
    fit, (lower, upper) = lk.fit("y ~ Normal", {"y": y}), normal_mean_interval(y, ONE_SIDED)
    assert ends(fit.interval("mean", side="lower")) == approx((lower, math.inf))
    table = fit.intervals(side="upper")
    assert list(table["lower"]) == [-math.inf, 0] and table["upper"]["mean"] == approx(upper)
    wald = y.mean() + math.sqrt(ONE_SIDED * y.var() / len(y))
    assert ends(fit.interval("mean", method="wald", side="upper")) == approx((-math.inf, wald))
    assert ends(fit.interval("mean", method="lr")) == approx(normal_mean_interval(y))
    with pytest.raises(lk.ModelError, match=r"above 0\.5"):
        fit.interval("mean", 0.4, side="upper")


def test_an_upper_limit_from_no_events():
    fit = lk.fit("n ~ Poisson", {"n": [0]})
    assert ends(fit.interval("mean", side="upper")) == approx((0, ONE_SIDED / 2))
    assert fit.interval("mean", method="bootstrap", side="upper").upper == approx(3.0, rel=0.12)


@pytest.mark.parametrize("k", [0, 1, 7, 20])
def test_the_score_interval_of_a_proportion_is_wilsons(k):
    fit = lk.fit("k ~ Binomial(n=20)", {"k": [k]})
    wilson = proportion_confint(k, 20, method="wilson")
    assert ends(fit.interval("p", method="score")) == approx(wilson, abs=1e-6)
    limit = proportion_confint(k, 20, 0.1, "wilson")[1]
    assert ends(fit.interval("p", method="score", side="upper")) == approx((0, limit), abs=1e-6)


def test_the_score_interval_of_a_rate_ratio_is_wilsons_for_the_share_of_events():
    fit = lk.fit("y ~ Poisson; log(mean) ~ arm", ARMS | {"y": [12, 30]})
    row = fit.contrasts("arm", method="score").iloc[0]
    shares = 1 - 1 / (1 + row[["lower", "upper"]].to_numpy(float))
    assert shares == approx(proportion_confint(30, 42, method="wilson"), rel=1e-5)
    assert row["pvalue"] == approx(stats.chisquare([12, 30]).pvalue, rel=1e-4)


def test_an_infinite_coefficient_has_no_score_interval_and_says_so():
    fit = lk.fit("y ~ Poisson; log(mean) ~ arm", ARMS | {"y": [0, 30]})
    found = fit.interval("mean.arm[T.b]", method="score")
    assert math.isnan(found.lower) and "no score interval" in found.note


def test_a_score_test_leaves_out_another_level_that_has_no_events():
    fit = lk.fit("k ~ Binomial(n=20, p=p[a])", {"a": list("pqr"), "k": [0, 5, 7]})
    pearson = stats.chi2_contingency([[5, 15], [7, 13]], correction=False).statistic
    assert fit.test("p[q] = p[r]", method="score").statistic == approx(pearson, rel=1e-5)


def test_a_score_test_leaves_out_another_coefficient_that_is_on_its_bound():
    fit = lk.fit("z ~ Normal(mean=m + s*x, sd=1)", STUDY, bounds={"s": (2, None)})
    statistic = len(STUDY) * np.mean(STUDY["z"] - 2 * STUDY["x"]) ** 2
    assert fit.test("m = 0", method="score").statistic == approx(statistic, rel=1e-5)


@pytest.mark.parametrize("method", ["profile", "wald"])
def test_each_coefficient_has_the_p_value_of_its_intervals_method(method):
    columns = np.column_stack([np.ones(len(STUDY)), STUDY["c"] == "n", STUDY["x"]])
    peer = glm(STUDY["y"], columns)
    rises = [2 * (peer.llf - glm(STUDY["y"], np.delete(columns, k, 1)).llf) for k in range(3)]
    expected = peer.pvalues if method == "wald" else stats.chi2.sf(rises, 1)
    fit = lk.fit("y ~ Poisson; log(mean) ~ c + x", STUDY)
    table = fit.intervals(method=method, pvalues=True, derive="exp(mean.x)")
    assert list(table["pvalue"]) == approx([*expected, np.nan], rel=1e-4, abs=0, nan_ok=True)


def test_a_spread_is_not_tested_for_being_zero():
    table = lk.fit("z ~ Normal", STUDY).intervals(pvalues=True)
    assert list(table["pvalue"].isna()) == [False, True]


@pytest.mark.parametrize("names", [["p", "q", "r"], ["007", "1, 5]", "a `b`"]])
def test_an_expression_over_an_indexed_parameter_has_a_row_for_each_level(names):
    data = STUDY.assign(a=STUDY["a"].map(dict(zip("pqr", names, strict=True))))
    peer = Peer(STUDY, "y", ["a", "a:x"])
    expected = [np.exp(10 * peer.ends(peer.row(a=a, x=1) - peer.row(a=a, x=0))) for a in "pqr"]
    fit = lk.fit("y ~ Poisson(mean=exp(m[a] + s[a]*x))", data)
    table = fit.intervals(derive="exp(10*s[a])")[6:]
    assert all(level in label for level, label in zip(names, table.index, strict=True))
    assert table[["lower", "upper"]].to_numpy() == approx(np.array(expected), rel=1e-5)
    derived = fit.summary(derive="exp(10*s[a])").to_dict()["derived"]
    assert [row["upper"] for row in derived] == approx([own[1] for own in expected], rel=1e-5)


def test_groups_expand_an_indexed_expression_too():
    table = lk.fit_groups("y ~ Poisson(mean=r[a])", STUDY, "b", derive="2*r[a]", method="wald")
    found = table[table["parameter"].str.startswith("2*")].set_index(["b", "parameter"])
    for (b, a), y in STUDY.groupby(["b", "a"])["y"]:
        assert found.loc[(b, f"2*r[{a}]"), "estimate"] == approx(2 * y.mean())


@pytest.mark.parametrize("count", [9, 400])
def test_sigmas_of_an_excess_over_a_background_even_where_the_p_value_underflows(count):
    root = math.sqrt(2 * (count * math.log(count / 3) - count + 3))
    model, data = "n ~ Poisson(mean=s + 3)", {"n": [count]}
    free, bounded = lk.fit(model, data), lk.fit(model, data, bounds={"s": (0, None)})
    assert [free.test("s = 0").sigmas, bounded.test("s = 0").sigmas] == approx([root, root])
    assert [free.test("s = 0", way).sigmas for way in ("greater", "less")] == approx([root, -root])


def test_sigmas_of_a_deficit_and_of_two_equations():
    deficit = lk.fit("n ~ Poisson(mean=s + 3)", {"n": [1]}, bounds={"s": (0, None)})
    assert deficit.test("s = 0").sigmas == 0
    both = lk.fit("u ~ Normal(a, 1); v ~ Normal(b, 1)", {"u": [3], "v": [4]}).test("a = 0, b = 0")
    assert both.sigmas == approx(stats.norm.isf(stats.chi2.sf(25, 2) / 2))


def test_the_correlation_of_an_intercept_and_a_slope():
    x = STUDY["effort"]
    table = lk.fit("z ~ Normal(mean=m + s*effort)", STUDY).correlation
    r = -x.mean() / math.sqrt((x**2).mean())
    assert list(table) == list(table.index) == ["m", "s", "sd"]
    assert table.to_numpy() == approx(np.array([[1, r, 0], [r, 1, 0], [0, 0, 1]]), abs=1e-6)


def test_a_function_has_limits_p_values_and_correlations_but_no_distribution():
    law = stats.multivariate_normal([1, 2], [[1, 0.6], [0.6, 4]])
    fit = lk.fit_function(lambda a, b: law.logpdf([a, b]), {"a": 0, "b": 0})
    table = fit.intervals(0.975, side="upper", pvalues=True)
    assert list(table["upper"]) == approx([1 + Z, 2 + 2 * Z], rel=1e-5)
    assert list(table["pvalue"]) == approx([2 * stats.norm.sf(1)] * 2, rel=1e-5)
    assert fit.correlation.loc["a", "b"] == approx(0.3, rel=1e-4)
    with pytest.raises(lk.ModelError, match="needs model text"):
        fit.distribution()
