"""Marginal means and contrasts, against constrained fits by statsmodels and closed forms."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from oracle import CUTOFF, end, maximum
from pytest import approx
from scipy import special, stats
from statsmodels.stats.multitest import multipletests
from table_oracle import EMPTY_CELL, NUMBERS, STUDY, Peer, Z

import likelier as lk

TERMS = ["a", "b", "a:b", "c", "x", "a:x"]
MODEL = f"y ~ Poisson; log(mean) ~ {' + '.join(TERMS)}"
PAIRS = [("q", "p"), ("r", "p"), ("r", "q")]


@pytest.fixture(scope="module")
def fit():
    return lk.fit(MODEL, STUDY)


@pytest.fixture(scope="module")
def peer():
    return Peer(STUDY, "y", TERMS)


def numbers(table):
    return table[NUMBERS].to_numpy(float)


def expected(peer, rows):
    return approx(np.array([peer.on_log_scale(row) for row in rows]), rel=1e-5)


def test_means_weight_other_levels_equally_and_have_profile_ends(fit, peer):
    table = fit.means("a")
    assert list(table) == ["a", *NUMBERS] and list(table["a"]) == ["p", "q", "r"]
    assert numbers(table) == expected(peer, [peer.row(a=a) for a in "pqr"])


def test_means_by_another_factor_at_chosen_values(fit, peer):
    table = fit.means("b", "a", at={"x": [0, 3], "c": "n", "a": ["r", "p"]})
    cells = [("u", "r"), ("v", "r"), ("u", "p"), ("v", "p")]
    assert list(zip(table["b"], table["a"], strict=True)) == cells
    assert numbers(table) == expected(peer, [peer.row(a=a, b=b, x=1.5, c="n") for b, a in cells])


def test_wald_ends_are_symmetric_on_the_scale_of_the_link(fit, peer):
    table, z = fit.means("x", at={"x": [-1, 2]}, method="wald", level=0.8), stats.norm.ppf(0.9)
    estimate, se = np.transpose([peer.wald(peer.row(x=x)) for x in (-1, 2)])
    assert table["lower"].to_numpy() == approx(np.exp(estimate - z * se))
    assert table["upper"].to_numpy() == approx(np.exp(estimate + z * se))


def test_contrasts_are_ratios_with_profile_ends_and_likelihood_ratio_tests(fit, peer):
    table, rows = fit.contrasts("a"), [peer.row(a=one) - peer.row(a=two) for one, two in PAIRS]
    assert list(table["contrast"]) == ["q / p", "r / p", "r / q"]
    assert numbers(table) == expected(peer, rows)
    assert list(table["pvalue"]) == approx([peer.pvalue(row) for row in rows], rel=1e-5)


@pytest.mark.parametrize(
    ("adjust", "theirs"),
    [("holm", "holm"), ("bonferroni", "bonferroni"), ("fdr", "fdr_bh"), ("none", None)],
)
def test_p_values_are_adjusted_within_each_level_of_by(fit, peer, adjust, theirs):
    table = fit.contrasts("a", "b", adjust=adjust)
    assert list(table["b"]) == list("uuuvvv")
    for b, own in table.groupby("b"):
        raw = [peer.pvalue(peer.row(a=one, b=b) - peer.row(a=two, b=b)) for one, two in PAIRS]
        wanted = multipletests(raw, method=theirs)[1] if theirs else raw
        assert list(own["adjusted"]) == approx(list(wanted), rel=1e-5)


def test_slopes_by_group_are_ratios_per_unit_and_are_adjusted_together(fit, peer):
    table, rows = fit.contrasts("x", "a"), [peer.row(a=a, x=1) - peer.row(a=a, x=0) for a in "pqr"]
    assert set(table["contrast"]) == {"ratio per unit of x"}
    assert numbers(table) == expected(peer, rows)
    holm = multipletests([peer.pvalue(row) for row in rows], method="holm")[1]
    assert table["adjusted"].to_numpy() == approx(holm, rel=1e-5)


def test_a_logit_link_gives_probabilities_and_odds_ratios():
    fit = lk.fit("k ~ Bernoulli; logit(p) ~ a*b", STUDY)
    peer = Peer(STUDY, "k", ["a", "b", "a:b"], sm.families.Binomial())
    u, v = peer.row(b="u"), peer.row(b="v")
    assert numbers(fit.means("b"))[1, 2:] == approx(special.expit(peer.ends(v)), rel=1e-5)
    assert numbers(fit.contrasts("b")) == expected(peer, [v - u])
    assert "Odds ratios" in fit.contrasts("b").attrs["description"]


def test_a_difference_of_two_normal_means_has_its_closed_form():
    u, v = (own.to_numpy() for _, own in STUDY.groupby("b")["z"])
    count, gap = len(STUDY), v.mean() - u.mean()
    se = np.sqrt((len(u) * u.var() + len(v) * v.var()) / len(u) / len(v))
    reach = se * np.sqrt(count * np.expm1(CUTOFF / count))
    for model in ("z ~ Normal; mean ~ b", "z ~ Normal(mean=m[b])"):
        table = lk.fit(model, STUDY).contrasts("b")
        assert list(table["contrast"]) == ["v - u"]
        assert numbers(table)[0] == approx([gap, se, gap - reach, gap + reach], rel=1e-5)


def test_what_chooses_a_sub_model_and_by_default_it_is_the_one_with_the_column():
    spreads = STUDY.groupby("b")["z"].std(ddof=0).to_numpy()
    fit = lk.fit("z ~ Normal; mean ~ b; log(sd) ~ b", STUDY)
    assert fit.means("b", what="sd")["estimate"].to_numpy() == approx(spreads)
    assert fit.contrasts("b", what="sd")["estimate"][0] == approx(spreads[1] / spreads[0])
    about_zero = np.sqrt((STUDY["z"] ** 2).groupby(STUDY["b"]).mean()).to_numpy()
    only_sd = lk.fit("z ~ Normal(mean=0); log(sd) ~ b", STUDY)
    assert only_sd.means("b")["estimate"].to_numpy() == approx(about_zero)


def test_numbers_are_at_their_weighted_means_and_an_offset_can_be_set():
    model = "y ~ Poisson; log(mean) ~ a + x + offset(log(effort))"
    data = STUDY.loc[STUDY.index.repeat(STUDY["copies"])]
    peer = Peer(data, "y", ["a", "x"], offset=np.log(data["effort"]))
    table = lk.fit(model, STUDY, weights="copies").means("a", at={"effort": 1})
    assert numbers(table) == expected(peer, [peer.row(a=a) for a in "pqr"])


def test_a_number_that_is_zero_or_one_is_held_at_its_mean():
    data = STUDY.assign(x=1.0 * (STUDY["b"] == "u"))
    peer, table = Peer(data, "y", ["a", "x"]), lk.fit("y ~ Poisson; log(mean) ~ a + x", data)
    assert numbers(table.means("a"))[:1] == expected(peer, [peer.row(a="p")])


def test_robust_means_and_contrasts_use_the_clustered_sandwich(fit):
    clusters = {"groups": STUDY["site"].to_numpy(), "use_correction": False}
    peer, robust = (
        Peer(STUDY, "y", TERMS, cov_type="cluster", cov_kwds=clusters),
        fit.robust("site"),
    )
    u, v = peer.row(b="u"), peer.row(b="v")
    for table, row in ((robust.means("b"), u), (robust.contrasts("b"), v - u)):
        estimate, se = peer.wald(row) * np.array([1, np.sqrt(50 / 49)])
        assert numbers(table)[0, 2:] == approx(np.exp(estimate + Z * se * np.array([-1, 1])))
    assert table["pvalue"][0] == approx(2 * stats.norm.sf(abs(estimate) / se))


def test_a_mixed_model_gives_the_means_of_a_typical_level():
    rng = np.random.default_rng(2)
    z = rng.normal(size=(20, 2)) + rng.normal(0, 2, (20, 1))
    data = {"z": z.ravel(), "pair": np.arange(20).repeat(2), "b": np.tile(["u", "v"], 20)}
    fit, gaps = lk.fit("z ~ Normal; mean ~ b + (1 | pair)", data), z[:, 1] - z[:, 0]
    assert fit.means("b")["estimate"].to_numpy() == approx(z.mean(axis=0))
    reach = gaps.std() * np.sqrt(np.expm1(CUTOFF / 20)) * np.array([-1, 1])
    assert numbers(fit.contrasts("b"))[0, 2:] == approx(gaps.mean() + reach, rel=1e-5)
    with pytest.raises(lk.ModelError, match="latent"):
        fit.means("pair")


@pytest.mark.parametrize("model", ["y ~ Poisson; log(mean) ~ a*b", "y ~ Poisson(exp(s[a, b]))"])
def test_only_what_needs_an_empty_cell_is_missing(model):
    fit, peer = lk.fit(model, EMPTY_CELL), Peer(EMPTY_CELL, "y", ["a:b"])
    means, contrasts = fit.means("a", what="mean"), fit.contrasts("a", what="mean")
    p, q = peer.row(a="p"), peer.row(a="q")
    assert numbers(means)[:2] == expected(peer, [p, q])
    assert numbers(contrasts)[:1] == expected(peer, [q - p])
    assert contrasts["adjusted"][0] == approx(peer.pvalue(q - p), rel=1e-5)
    for table in (means[2:], contrasts[1:]):
        assert np.isnan(numbers(table)).all()
        assert table["note"].str.contains("no row has a = r and b = u").all()


def test_a_level_with_no_events_has_a_mean_of_zero_and_an_infinite_ratio():
    data = STUDY.assign(y=STUDY["y"] * (STUDY["b"] == "v"))
    fit, (n_u, n_v) = lk.fit("y ~ Poisson; log(mean) ~ b", data), data.groupby("b").size()
    assert numbers(fit.means("b"))[0, [0, 2, 3]] == approx([0, 0, CUTOFF / 2 / n_u])
    lower = n_u / n_v / np.expm1(CUTOFF / 2 / data["y"].sum())
    assert numbers(fit.contrasts("b"))[0, [0, 2, 3]] == approx([np.inf, lower, np.inf], rel=1e-5)


def test_zero_inflation_that_vanishes_in_every_level_still_has_upper_ends():
    y = np.repeat([0, 1, 2, 3, 4, 5, 6], [1, 6, 9, 9, 7, 5, 3])
    data = {"y": np.concatenate([y, y + 1]), "b": np.repeat(["u", "v"], len(y))}

    def loglik(zero, mean):
        return np.log(zero * (y == 0) + (1 - zero) * stats.poisson.pmf(y, mean))

    upper = end(loglik, maximum(lambda mean: loglik(0, mean), [3])[0], (1e-4, 0.5), [3])
    fit = lk.fit("y ~ ZeroInflated(Poisson); log(mean) ~ b; logit(zero) ~ b", data)
    assert numbers(fit.means("b", what="zero"))[0, [0, 2, 3]] == approx([0, 0, upper], rel=1e-4)


@pytest.mark.parametrize(
    ("term", "value", "slope", "x", "at"),
    [
        ("I(x^2)", np.square, lambda x: 2 * x, STUDY["x"], [-1, 2]),
        ("log(x)", np.log, np.reciprocal, np.exp(3 * STUDY["x"]), [0.01, 100.0]),
        ("x", np.positive, np.ones_like, 1.7e9 + 1e5 * STUDY["x"], [1.7e9, 1.8e9]),
        ("x", np.positive, np.ones_like, STUDY["x"].abs(), [1e-12, 1e12]),
        ("sin(x)", np.sin, np.cos, 1000 * STUDY["x"], [0, 1]),
    ],
    ids=["square", "log", "seconds since 1970", "far from the data", "many cycles"],
)
def test_a_slope_is_the_derivative_at_each_value(term, value, slope, x, at):
    coefficient = stats.linregress(value(x), STUDY["z"]).slope
    table = lk.fit(f"z ~ Normal; mean ~ {term}", STUDY.assign(x=x)).contrasts("x", at={"x": at})
    assert table["estimate"].to_numpy() == approx(coefficient * slope(np.array(at)), rel=1e-5)


def test_a_step_has_no_slope_and_the_level_stretch_beside_it_has_no_evidence_of_one():
    fit = lk.fit("y ~ Poisson; log(mean) ~ I(x > 0) + a", STUDY)
    with pytest.raises(lk.ModelError, match="slope"):
        fit.contrasts("x", at={"x": 0})
    beside = fit.contrasts("x", at={"x": 1}).iloc[0]
    assert beside["estimate"] == 1 and not beside["pvalue"] < 1


def test_a_contrast_that_is_fixed_or_bounded_says_why_it_has_no_p_value():
    model = "y ~ Poisson; log(mean) ~ b + x"
    fixed = lk.fit(model, STUDY, fixed={"mean.b[T.v]": 0.5}).contrasts("b").iloc[0]
    assert fixed["estimate"] == approx(np.exp(0.5)) and np.isnan(fixed["pvalue"])
    assert "fixes" in fixed["note"] and "boundary" not in fixed["note"]
    bounded = lk.fit(model, STUDY, bounds={"mean.x": (0.01, None)}).contrasts("x").iloc[0]
    assert not bounded["pvalue"] > 0 and bounded["note"]


def test_levels_keep_their_own_spelling_and_order_and_a_column_may_be_called_estimate():
    names = {"p": "007", "q": "(1, 5]", "r": "`b`"}
    levels = pd.Categorical(STUDY["a"].map(names), ["`b`", "unused", "007", "(1, 5]"])
    fit = lk.fit("y ~ Poisson; log(mean) ~ estimate", STUDY.assign(estimate=levels))
    table, means = fit.means("estimate"), STUDY.groupby("a")["y"].mean()
    assert list(table["estimate (data)"]) == ["`b`", "007", "(1, 5]"]
    assert table["estimate"].to_numpy() == approx(means[["r", "p", "q"]].to_numpy())
    pair = fit.contrasts("estimate", at={"estimate": ["007", "(1, 5]"]}).iloc[0]
    assert (pair["contrast"], pair["estimate"]) == ("(1, 5] / 007", approx(means["q"] / means["p"]))


def test_too_many_levels_for_pairs_still_have_means():
    y = np.random.default_rng(0).poisson(5, (100, 4))
    fit = lk.fit("y ~ Poisson(mean=rate[a])", {"y": y.ravel(), "a": np.arange(100).repeat(4)})
    assert fit.means("a")["estimate"].to_numpy() == approx(y.mean(axis=1))
    with pytest.raises(lk.ModelError, match=r"100 levels.*4,950 pairs"):
        fit.contrasts("a")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"of": "effort"}, "does not depend on effort"),
        ({"of": "a", "by": "a"}, "only once"),
        ({"of": ["x", "a"]}, "give it alone"),
        ({"of": "a", "by": "x"}, "Choose some with `at`"),
        ({"of": "a", "at": {"a": "p"}}, "only one level"),
        ({"of": "a", "at": {"x": np.inf}}, "finite"),
        ({"of": "a", "at": 3}, "must map columns"),
        ({"of": "a", "what": "sd"}, "no name 'sd'"),
        ({"of": "a", "adjust": "tukey"}, "'holm'"),
    ],
)
def test_refusals(fit, options, words):
    with pytest.raises(lk.ModelError, match=words):
        fit.contrasts(**options)
