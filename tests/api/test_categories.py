"""Ordinal and Categorical responses, against likelihoods written with SciPy."""

import math
import pickle

import numpy as np
import pandas as pd
import pytest
from oracle import CUTOFF, end, ends, maximum
from scipy import stats
from scipy.special import expit, log_softmax, logit
from statsmodels.miscmodels.ordinal_model import OrderedModel

import likelier as lk
from likelier.likelihood import draws, starts

RNG = np.random.default_rng(3)
X, GROUP = RNG.normal(size=90), np.resize(list("abc"), 90)
RATING = np.digitize(X + (GROUP == "b") + RNG.logistic(size=90), [-1, 0.3, 1.5]) + 1
LABEL = np.array(["poor", "fair", "good", "best"])[RATING - 1]
DATA = {"x": X, "g": GROUP, "rating": RATING, "label": LABEL}
IN_ORDER = 'levels=["poor", "fair", "good", "best"]'
ORDINAL = "rating ~ Ordinal(loc=eta); eta ~ x"


def shares(loc, *cuts):
    below = expit(np.array([-np.inf, *cuts, np.inf]) - np.asarray(loc)[..., None])
    return np.diff(below)


def ordinal(loc, *cuts, y=RATING):
    return np.log(shares(loc, *cuts)[np.arange(len(y)), y - 1])


def multinomial(*logits, y=RATING):
    every = np.column_stack([np.zeros(len(y)), *logits])
    return log_softmax(every, axis=1)[np.arange(len(y)), y - 1]


@pytest.fixture(scope="module")
def fit():
    return lk.fit(ORDINAL, DATA)


@pytest.fixture(scope="module")
def best():
    return maximum(lambda b, *cuts: ordinal(b * X, *cuts), [1, -1, 0, 1])


def test_proportional_odds_match_a_likelihood_written_by_hand(fit, best):
    top, (slope, *cuts) = best
    assert (fit.status, fit.loglik) == ("ok", pytest.approx(top))
    wanted = dict(zip(["cut[1]", "cut[2]", "cut[3]", "eta.x"], [*cuts, slope], strict=True))
    assert dict(fit.estimates) == pytest.approx(wanted, abs=1e-5)
    assert fit.likelihood.loglik(fit.estimates) == pytest.approx(top)
    upper = end(
        lambda c2, b, c1, c3: ordinal(b * X, c1, c2, c3), top, (cuts[1], cuts[1] + 0.7), [1, -1, 2]
    )
    assert fit.interval("cut[2]").upper == pytest.approx(upper, abs=1e-5)


def test_many_categories_on_many_rows():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    score = x + rng.logistic(size=2000)
    y = np.digitize(score, np.quantile(score, np.arange(1, 20) / 20)) + 1
    wanted = OrderedModel(y, x[:, None], distr="logit").fit(method="newton", disp=False)
    assert lk.fit("y ~ Ordinal; loc ~ x", {"x": x, "y": y}).loglik == pytest.approx(wanted.llf)


@pytest.mark.parametrize("null", ["cut[1] = cut[2]", "cut[3] - cut[2] = 0", "cut[3] = cut[1]"])
def test_cuts_cannot_be_equal_around_a_category_that_occurs(fit, null):
    found = fit.test(null)
    assert (found.statistic, found.pvalue) == (math.inf, 0)


def test_cuts_out_of_order_are_impossible():
    likelihood = lk.Likelihood("y ~ Ordinal(levels=[1, 2, 3])", {"y": [1, 3, 3]})
    assert likelihood.loglik({"cut[1]": 1, "cut[2]": 0}) == -math.inf
    assert likelihood.loglik({"cut[1]": 0, "cut[2]": 0}) == pytest.approx(3 * math.log(0.5))


@pytest.mark.parametrize(
    ("model", "data"),
    [
        (f"label ~ Ordinal(loc=eta, {IN_ORDER}); eta ~ x", DATA),
        ("rating ~ Ordinal; loc ~ x - 1", DATA),
        ("rating ~ Ordinal(loc=b*x)", DATA),
        ("rating ~ Ordinal(loc=b*x, cut=[c1, c2, c3])", DATA),
        (ORDINAL, DATA | {"rating": 10 * RATING - 20}),
        (ORDINAL, DATA | {"rating": RATING / 4}),
        (ORDINAL, DATA | {"x": 2e6 + X}),
        (ORDINAL, DATA | {"rating": pd.Categorical(LABEL, ["poor", "fair", "good", "best"])}),
    ],
)
def test_the_answer_does_not_depend_on_how_it_is_written(model, data, best):
    found = lk.fit(model, data)
    assert (found.status, found.nparams) == ("ok", 4)
    assert found.loglik == pytest.approx(best[0], abs=1e-6)


def test_powers_of_a_calendar_year_need_no_centring():
    top, _ = maximum(lambda a, b, *cuts: ordinal(a * X + b * X**2, *cuts), [1, 0, -1, 0, 1])
    found = lk.fit("rating ~ Ordinal; loc ~ year + I(year^2)", DATA | {"year": 2000 + 3 * X})
    assert (found.status, found.loglik) == ("ok", pytest.approx(top, abs=1e-6))


@pytest.mark.parametrize("held", ["cut[1]", "cut[2]"])
def test_a_cut_can_be_fixed(held):
    def loglik(b, other, last):
        return ordinal(b * X, *((-0.5, other) if held == "cut[1]" else (other, -0.5)), last)

    top, _ = maximum(loglik, [1, 0 if held == "cut[1]" else -1, 1])
    assert lk.fit(ORDINAL, DATA, fixed={held: -0.5}).loglik == pytest.approx(top)


def test_each_category_has_a_predicted_probability(fit, best):
    slope, *cuts = best[1]
    found = fit.predict({"x": [-1, 2]})
    assert list(found["category"]) == [1, 2, 3, 4] * 2
    wanted = shares(slope * np.array([-1, 2]), *cuts)
    assert found["estimate"].to_numpy() == pytest.approx(wanted.ravel(), abs=1e-5)
    mean = fit.predict({"x": [2]}, what="mean")["estimate"]
    assert mean[0] == pytest.approx(wanted[1] @ [1, 2, 3, 4], abs=1e-5)
    beyond = fit.predict({"x": [2]}, survival=2)["estimate"]
    assert beyond[0] == pytest.approx(wanted[1, 2:].sum(), abs=1e-5)
    again = fit.summary(robust=True, predictions=found).predictions
    assert again["estimate"].to_numpy() == pytest.approx(wanted.ravel(), abs=1e-5)


def test_ratings_count_as_their_own_numbers():
    found = lk.fit("y ~ Ordinal", {"y": [0, 0, 10, 30, 30, 30]})
    assert found.predict(what="mean")["estimate"][0] == pytest.approx(100 / 6)
    assert found.distribution().pdf([0, 5, 10, 30]) == pytest.approx([2 / 6, 0, 1 / 6, 3 / 6])
    assert found.residuals() == pytest.approx(np.array([0, 0, 10, 30, 30, 30]) - 100 / 6)


@pytest.mark.parametrize("family", ["Ordinal", "Categorical"])
@pytest.mark.parametrize("absent", [1, 2, 3])
def test_a_category_that_never_occurs_is_a_boundary(family, absent):
    seen = [level for level in (1, 2, 3) if level != absent]
    found = lk.fit(f"y ~ {family}(levels=[1, 2, 3])", {"y": np.repeat(seen, [8, 12])})
    assert found.status == "boundary"
    assert found.loglik == pytest.approx(8 * math.log(0.4) + 12 * math.log(0.6))
    assert any(f"y is never '{absent}'" in note for note in found.notes)
    row = found.predict().set_index("category").loc[absent]
    assert (row.estimate, row.lower) == (0, 0)
    assert row.upper == pytest.approx(-math.expm1(-CUTOFF / 40), rel=1e-4)


def test_an_unused_category_of_a_categorical_column_is_kept():
    y = pd.Categorical(["low", "high", "high"], ["low", "high", "top"], ordered=True)
    found = lk.fit("y ~ Ordinal", {"y": y})
    assert dict(found.estimates) == {"cut[1]": pytest.approx(logit(1 / 3)), "cut[2]": math.inf}


def test_a_level_that_is_always_in_the_top_category_is_separated():
    y = np.where(GROUP == "c", 4, RATING)
    found, rest = lk.fit("y ~ Ordinal; loc ~ x + g", DATA | {"y": y}), GROUP != "c"
    top, _ = maximum(
        lambda a, b, *cuts: ordinal((a * X + b * (GROUP == "b"))[rest], *cuts, y=y[rest]),
        [1, 1, -1, 0, 1],
    )
    assert (found.status, found.estimates["loc.g[T.c]"]) == ("boundary", math.inf)
    assert found.loglik == pytest.approx(top)


@pytest.mark.parametrize("model", ["y ~ Ordinal; loc ~ x", "y ~ Categorical; logits ~ x"])
def test_a_predictor_that_sorts_the_categories_is_a_boundary(model):
    found = lk.fit(model, {"x": np.arange(12), "y": np.repeat([1, 2, 3], 4)})
    assert (found.status, found.loglik) == ("boundary", pytest.approx(0, abs=1e-6))
    assert np.isinf(list(found.estimates.values())).all()


def test_a_level_that_never_has_the_baseline_sends_every_logit_to_infinity():
    data = {"g": np.repeat(["a", "b"], [6, 5]), "y": list("xxyyzz" + "yyyzz")}
    found = lk.fit("y ~ Categorical; logits ~ g", data)
    assert found.status == "boundary"
    assert found.estimates["logits[y].g[T.b]"] == found.estimates["logits[z].g[T.b]"] == math.inf
    assert found.predict({"g": ["b"]})["estimate"].to_numpy() == pytest.approx([0, 0.6, 0.4])


def test_the_multinomial_logit_matches_a_likelihood_written_by_hand():
    found = lk.fit(f"label ~ Categorical(logits=eta, {IN_ORDER}); eta ~ x", DATA)

    def loglik(*values):
        return multinomial(*(a + b * X for a, b in np.reshape(values, (3, 2))))

    top, values = maximum(loglik, np.zeros(6))
    names = [
        f"eta[{level}].{term}" for level in ("fair", "good", "best") for term in ("Intercept", "x")
    ]
    assert dict(found.estimates) == pytest.approx(dict(zip(names, values, strict=True)), abs=1e-4)
    counts = np.bincount(RATING)[1:]
    terms = found.terms()
    assert list(terms.index) == ["eta.x"]
    assert terms.loc["eta.x", "df"] == 3
    assert terms.loc["eta.x", "statistic"] == pytest.approx(
        2 * (top - counts @ np.log(counts / 90))
    )
    seen = np.exp(loglik(*values))
    assert found.residuals() == pytest.approx(1 - seen, abs=1e-4)
    assert found.residuals("pearson") ** 2 == pytest.approx(1 / seen - 1, rel=1e-3)


def test_listed_logits_can_share_a_parameter():
    top, _ = maximum(
        lambda b, *a: multinomial(*(a[k] + (k + 1) * b * X for k in range(3))), [0] * 4
    )
    model = "rating ~ Categorical(logits=[a1 + b*x, a2 + 2*b*x, a3 + 3*b*x])"
    assert lk.fit(model, DATA).loglik == pytest.approx(top)


def test_a_random_intercept_is_integrated_exactly():
    judge = np.arange(90) % 9
    y = np.clip(RATING + np.array([-1, 0, 1])[judge % 3], 1, 4)
    found = lk.fit("y ~ Ordinal; loc ~ x + (1 | judge)", DATA | {"y": y, "judge": judge})
    *cuts, slope, sd = found.estimates.values()
    nodes, weights = np.polynomial.hermite_e.hermegauss(120)
    each = [np.bincount(judge, ordinal(slope * X + sd * z, *cuts, y=y)) for z in nodes]
    assert found.loglik == pytest.approx(np.log(weights @ np.exp(each) / weights.sum()).sum())
    average = weights @ shares(sd * nodes, *cuts) / weights.sum()
    assert found.predict({"x": [0]}, interval=None)["estimate"].to_numpy() == pytest.approx(average)


def test_goodness_of_fit_of_a_table_is_the_test_of_independence():
    counts = np.array([[30, 20, 25], [15, 30, 40]])
    data = {"g": np.repeat([0, 1], 3), "y": list("abcabc"), "n": counts.ravel()}
    # The model must use g for its rows to be pooled by it.
    pooled = lk.fit("y ~ Categorical(logits=[a + 1e-12*g, b])", data, weights="n").goodness()
    for name, kind in (("pearson", None), ("deviance", "log-likelihood")):
        wanted = stats.chi2_contingency(counts, lambda_=kind)
        assert tuple(pooled.loc[name].iloc[:3]) == pytest.approx((wanted[0], 2, wanted[1]))


def test_simulated_labels_have_the_fitted_shares_and_can_be_fitted_again():
    tally = {"y": ["poor", "fair", "good", "best"], "n": [500, 1000, 2000, 1500]}
    made = lk.fit(f"y ~ Ordinal({IN_ORDER})", tally, weights="n").simulate(seed=1)
    assert list(made["y"].cat.categories) == tally["y"]
    assert stats.chisquare(made["y"].value_counts(sort=False), tally["n"]).pvalue > 0.001
    assert lk.fit("y ~ Ordinal", made).estimates["cut[1]"] == pytest.approx(logit(0.1), abs=0.2)


def test_models_of_one_column_compare_whatever_the_order_of_their_levels(best):
    first = lk.fit(f"label ~ Ordinal({IN_ORDER}); loc ~ x", DATA)
    table = lk.compare(first, lk.fit("label ~ Categorical; logits ~ x", DATA))
    assert table["loglik"].iloc[0] == pytest.approx(best[0])


def test_groups_have_the_same_categories(fit):
    y = np.where((GROUP == "a") & (RATING == 4), 3, RATING)
    table = lk.fit_groups("y ~ Ordinal", DATA | {"y": y}, "g").set_index(["g", "parameter"])
    assert table.loc[("a", "cut[3]"), "estimate"] == math.inf
    wanted = logit(np.mean(y[GROUP == "b"] <= 3))
    assert table.loc[("b", "cut[3]"), "estimate"] == pytest.approx(wanted)
    assert ends(pickle.loads(pickle.dumps(fit)).interval("eta.x")) == ends(fit.interval("eta.x"))


def test_the_power_of_an_ordinal_trial_is_near_whiteheads_formula():
    truth = {"b": 0.5, "cut[1]": -0.75, "cut[2]": 1.25}
    found = lk.power("y ~ Ordinal(loc=b*x, levels=[1, 2, 3])", {"x": [0, 1]}, truth, "b = 0", n=150)
    mean_shares = shares(np.array([0, 0.5]), -0.75, 1.25).mean(axis=0)
    shift = 0.5 * math.sqrt(300 * (1 - (mean_shares**3).sum()) / 12)
    assert found.power == pytest.approx(stats.norm.sf(1.96 - shift), abs=0.01)


@pytest.mark.parametrize(
    ("model", "data", "words"),
    [
        ("label ~ Ordinal", DATA, "order cannot be guessed"),
        ("y ~ Ordinal", {"y": pd.Categorical(LABEL)}, "order cannot be guessed"),
        ('label ~ Ordinal(levels=["poor", "fair", "good"])', DATA, "holds 'best' in rows"),
        ("rating ~ Ordinal(levels=[1, 2, 2, 3, 4])", DATA, "listed twice"),
        ("x ~ Categorical", DATA, "the limit is 40 categories"),
        ("y ~ Categorical", {"y": ["a", "a"]}, "at least two categories"),
        ("rating ~ Ordinal(cut=[a, b])", DATA, "cut needs 3 values, not 2"),
        ("rating ~ Categorical(e); x ~ Normal(e); e ~ g", DATA, "nothing else can use it"),
        ("rating + 1 ~ Ordinal", DATA, "must be a column"),
        ("rating ~ Truncated(Ordinal, low=2)", DATA, "cannot hold Ordinal"),
    ],
)
def test_refusals_name_the_cause(model, data, words):
    with pytest.raises(lk.LikelierError, match=words):
        lk.fit(model, data)


@pytest.mark.parametrize("asked", [{"what": "mean"}, {"quantile": 0.5}, {"survival": 1}])
def test_categories_with_no_order_have_only_probabilities(asked):
    with pytest.raises(lk.ModelError, match="no order"):
        lk.fit("label ~ Categorical", DATA).predict(**asked)


@pytest.mark.parametrize("order", [1, -1])
def test_a_sub_model_that_another_family_shares_keeps_its_intercept(order):
    z = 10 + X + np.random.default_rng(0).normal(size=90)
    laws = ["rating ~ Ordinal(loc=e)", "z ~ Normal(e, 1)"][::order]
    top, _ = maximum(
        lambda a, b, *cuts: ordinal(b * X, *cuts) + stats.norm.logpdf(z, a + b * X),
        [10, 1, -1, 0, 1],
    )
    found = lk.fit("; ".join([*laws, "e ~ x"]), DATA | {"z": z})
    assert (found.status, found.loglik) == ("ok", pytest.approx(top))


@pytest.mark.parametrize("cuts", ["[a, a + d, a + 2*d]", "[-d, 0, d]"])
def test_cuts_of_a_given_form_leave_one_intercept_between_them_and_the_location(cuts):
    top, _ = maximum(lambda b, a, d: ordinal(b * X, a, a + d, a + 2 * d), [1, -1, 1])
    found = lk.fit(f"rating ~ Ordinal(cut={cuts}); loc ~ x", DATA)
    assert (found.status, found.loglik) == ("ok", pytest.approx(top))


def test_means_of_a_categorical_need_their_logit_named():
    found = lk.fit("rating ~ Categorical; logits ~ g", DATA)
    with pytest.raises(lk.ModelError, match=r"choose logits\[2\], logits\[3\] or"):
        found.contrasts("g")
    counts = pd.crosstab(GROUP, RATING)
    means = found.means("g", what="logits[3]")["estimate"]
    assert means.to_numpy() == pytest.approx(np.log(counts[3] / counts[1]))


def test_separation_that_fixes_no_sign_is_still_a_boundary():
    x, z = [9, 10, 9, -10, -9, -10], [9, 9, 10, -10, -10, -9]
    found = lk.fit("y ~ Categorical; logits ~ x + z", {"x": x, "z": z, "y": list("aaabbb")})
    assert (found.status, found.loglik) == ("boundary", pytest.approx(0, abs=1e-6))
    assert any("separate some outcomes" in note for note in found.notes)


def test_half_stars_have_probabilities_and_no_mean():
    found = lk.fit("y ~ Ordinal", {"y": [0, 0.5, 0.5, 1]})
    assert found.predict()["estimate"].to_numpy() == pytest.approx([0.25, 0.5, 0.25])
    for ask in (lambda: found.predict(what="mean"), found.distribution):
        with pytest.raises(lk.ModelError, match="not increasing whole numbers"):
            ask()


def test_a_climb_whose_units_are_far_too_small_does_not_end_on_a_slope(monkeypatch, best):
    monkeypatch.setattr(starts, "units", lambda *given: draws.units(*given) * [1, 1e-14, 1e-14, 1])
    assert lk.fit(ORDINAL, DATA).loglik == pytest.approx(best[0], abs=1e-3)


def test_an_infinite_predictor_is_named_though_it_makes_its_row_certain():
    data = {"x": [1, 2, np.inf, 3, 4, 2], "y": [1, 2, 3, 3, 1, 3]}
    with pytest.raises(lk.DataError, match="x is infinite in row 3"):
        lk.fit("y ~ Ordinal(k*x)", data)
