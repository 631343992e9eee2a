"""Terms written as in R, beside statsmodels and bases that are built here."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx

import likelier as lk

_rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        "a": _rng.choice(list("ABC"), 90),
        "b": _rng.choice(list("uv"), 90),
        "x": _rng.uniform(0, 30, 90),
        "z": _rng.normal(5, 2, 90),
        "site": np.arange(90) % 9,
        "w": _rng.integers(4, size=90),
        "k": _rng.integers(5, size=90),
        "n": 6,
    }
)
DATA["y"] = 0.1 * DATA["x"] + _rng.normal(size=9)[DATA["site"]] + _rng.normal(size=90)
LEARNING = ["poly(x, 3)", "scale(x):b + I(scale(z)^2)", "cut(x, 3)*b", "spline(x, 3)"]


def linear(terms, data=DATA, **options):
    return lk.fit(f"y ~ Normal; mean ~ {terms}", data, **options)


def coefficients(fit):
    return [value for name, value in fit.estimates.items() if name.startswith("mean.")]


def predicted(fit, new):
    return fit.predict(new, interval=None)["estimate"].to_numpy()


def refusal(model):
    with pytest.raises(lk.ModelError) as caught:
        lk.fit(model, DATA)
    return str(caught.value).split("\n")[0]


@pytest.mark.parametrize(
    ("terms", "written_out"),
    [
        ("(a + b + x)^2", "a + b + x + a:b + a:x + b:x"),
        ("(a + x + z)**3 - a:x:z", "a + x + z + a:x + a:z + x:z"),
        ("(a + b)^5", "a*b"),
        ("a/b/x", "a + a:b + a:b:x"),
        ("(a + b)/x", "a + b + a:b:x"),
        ("a/(x + z)", "a + a:x + a:z"),
        ("a + x %in% a", "a + a:x"),
    ],
)
def test_powers_and_nesting(terms, written_out):
    found, wanted = linear(terms), linear(written_out)
    assert list(found.estimates) == list(wanted.estimates)
    assert found.loglik == approx(smf.ols(f"y ~ {written_out}", DATA).fit().llf)


def test_poly_is_rs_basis():
    x = np.array([0.3, 1.2, 2.5, 0.7, 4.1])
    in_r = [0.49245483199, -0.3492444025, -0.65249945905, 0.05455280594, 0.45473622363]
    fit = lk.fit("y ~ Normal(sd=1); mean ~ poly(x, degree=2)", {"x": x + 2000, "y": in_r})
    assert coefficients(fit) == approx([0, 0, 1], abs=1e-9)
    assert predicted(fit, {"x": [2006]}) == approx([3.89137671987])


def test_raw_powers_and_scaled_columns():
    scaled = DATA.assign(s=(DATA["z"] - DATA["z"].mean()) / DATA["z"].std())
    peer = smf.ols("y ~ x + I(x**2) + s + I(s**2)", scaled).fit()
    fit = linear("poly(x, 2, raw=TRUE) + scale(z) + I(scale(z)^2)")
    assert coefficients(fit) == approx(list(peer.params))
    formula = lk.fit("y ~ Normal(c0 + c1*s); s = scale(z)", DATA)
    assert formula.estimates["c1"] == approx(smf.ols("y ~ s", scaled).fit().params["s"])


@pytest.mark.parametrize(
    ("term", "x", "means"),
    [
        (
            "c(-Inf, 0, 1000.5, Inf)",
            [0, 1, 2000],
            {"(-Inf,0]": 1, "(0,1e+03]": 2, "(1e+03, Inf]": 3},
        ),
        ("3, right=F, include.lowest=T", [1, 4, 10], {"[0.991,4)": 1, "[4,7)": 2, "[7,10]": 3}),
        ("[1, 1.001, 2], include.lowest=TRUE", [1, 1.001, 2], {"[1,1.001]": 1.5, "(1.001,2]": 3}),
        ("seq(0, 9, by=3), labels=['p', 'q', 'r']", [3, 7, 9], {"p": 1, "r": 2.5}),
        ("[2020, 0, 2001], dig.lab=4", [1, 2001, 2002], {"(0,2001]": 1.5, "(2001,2020]": 3}),
    ],
)
def test_cut_has_rs_intervals_and_labels(term, x, means):
    fit = lk.fit(f"y ~ Normal(sd=1); mean ~ cut(x, {term}) - 1", {"x": x, "y": [1, 2, 3]})
    assert dict(fit.estimates) == approx({f"mean.cut(x, {term})[{k}]": v for k, v in means.items()})


def test_no_value_falls_outside_the_breaks_in_silence():
    data = {"x": [0, 1, 8, 9], "y": [1, 2, 3, 5]}
    for breaks, phrase, rows in [
        ("[0, 5, 9]", "include.lowest", [1]),
        ("[-1, 5]", "outside", [3, 4]),
    ]:
        with pytest.raises(lk.DataError, match=phrase) as caught:
            linear(f"cut(x, {breaks})", data)
        assert caught.value.rows == rows
    fit = linear("cut(x, 3)", data)
    for x, phrase in [(5, "none of the fitted rows"), (10, "outside")]:
        with pytest.raises(lk.DataError, match=phrase):
            fit.predict({"x": [x]})
    curve = max((line.get_xydata() for line in fit.plot().lines), key=len)
    assert curve[:, 1] == approx(np.where(curve[:, 0] < 5, 1.5, 4))


def test_a_picture_holds_a_cut_in_an_interval_that_has_rows():
    fit = linear("cut(x, 3) + z", DATA.assign(x=[0, 1, 8, 9, 2, 10] * 15))
    curve = max((line.get_xydata() for line in fit.plot(against="z", band=False).lines), key=len)
    assert curve[:, 1] == approx(predicted(fit, {"z": curve[:, 0], "x": 0}))


def test_a_chosen_reference_level():
    fit = linear('factor(a, ref="B")*x')
    peer = smf.ols("y ~ C(a, Treatment('B'))*x", DATA).fit()
    assert list(fit.estimates)[1:3] == ["mean.factor(a)[T.A]", "mean.factor(a)[T.C]"]
    assert coefficients(fit) == approx(list(peer.params))
    assert "mean.factor(k)[T.0]" in linear("factor(k, ref=2.0)").estimates
    assert "mean.a[T.A]" in linear('a + factor(a, ref="C"):x').estimates
    assert fit.means("a")["estimate"].to_numpy() == approx(
        linear("a*x").means("a")["estimate"].to_numpy()
    )
    with pytest.raises(lk.DataError, match="cannot be the reference"):
        linear('factor(a, ref="D")')
    assert "only one" in refusal('y ~ Normal; mean ~ factor(a, ref="A") + factor(a, ref="B"):x')


@pytest.mark.parametrize("terms", LEARNING)
def test_what_is_learnt_is_kept(terms):
    fit, some = linear(terms), DATA.nlargest(3, "x")
    wanted = predicted(fit, None)[some.index]
    assert predicted(fit, some) == approx(wanted)
    assert predicted(pickle.loads(pickle.dumps(fit)), some) == approx(wanted)


@pytest.mark.parametrize("terms", LEARNING)
def test_it_is_learnt_from_the_rows_that_count(terms):
    gaps = DATA.assign(y=DATA["y"].where(DATA["x"] < 25))
    repeated = gaps.loc[gaps.index.repeat(gaps["w"])].dropna()
    assert dict(linear(terms, gaps, weights="w").estimates) == approx(
        dict(linear(terms, repeated).estimates)
    )


@pytest.mark.parametrize(
    "model",
    [
        *(f"y ~ Normal; mean ~ {terms}" for terms in ("poly(x, 2)", "scale(x)", "cut(x, 2)")),
        "y ~ Normal(c0 + c1*(x - mean(x)))",
    ],
)
def test_each_group_learns_its_own(model):
    table = lk.fit_groups(model, DATA, by="a")
    for level, rows in table.groupby("a"):
        alone = lk.fit(model, DATA, where={"a": level}).estimates
        assert dict(zip(rows["parameter"], rows["estimate"], strict=True)) == approx(dict(alone))


@pytest.mark.parametrize("terms", LEARNING)
def test_another_table_teaches_nothing(terms):
    other = {"v": [1.0, 2.0, 4.0, 3.0], "x": [50, 60, 70, 90]}
    both = lk.fit(f"y ~ Normal(mean, sd); mean ~ {terms}; v ~ Normal(slope*x, 1)", [DATA, other])
    assert coefficients(both) == approx(coefficients(linear(terms)))


def test_a_series_is_simulated_with_the_fitted_centre():
    centred = linear(f"I(lag(y) - {DATA['y'][:-1].mean()})").simulate(seed=1)["y"]
    assert list(linear("scale(lag(y))").simulate(seed=1)["y"]) == approx(list(centred), nan_ok=True)


def test_a_group_that_lacks_the_first_interval_says_so():
    data = DATA[(DATA["x"] > 10) | (DATA["b"] == "u")]
    table = lk.fit_groups("y ~ Normal; mean ~ cut(x, [0, 10, 20, 30])", data, by="b")
    assert ["reference level" in note for note in table.groupby("b")["note"].first()] == [
        False,
        True,
    ]


def test_tables_treat_a_cut_as_the_factor_that_it_makes():
    fit = linear("cut(x, [0, 10, 20, 30])*b")
    labels = ["(0,10]", "(10,20]", "(20,30]"]
    peer = linear("x*b", DATA.assign(x=pd.cut(DATA["x"], [0, 10, 20, 30], labels=labels)))
    assert fit.terms()[["statistic", "df"]].to_numpy() == approx(
        peer.terms()[["statistic", "df"]].to_numpy()
    )
    for table, of in [("means", "x"), ("means", "b"), ("contrasts", "x")]:
        found, wanted = (getattr(each, table)(of) for each in (fit, peer))
        assert list(found.iloc[:, 0]) == list(wanted.iloc[:, 0])
        assert list(found["lower"]) == approx(list(wanted["lower"]))
    means = list(peer.means("x")["estimate"])
    for at in (["(10,20]", "(20,30]"], [11, 30]):
        assert list(fit.means("x", at={"x": at})["estimate"]) == approx(means[1:])


def test_tables_and_comparisons_see_through_a_basis():
    fit, raw = linear("poly(x, 2)*b"), linear("(x + I(x^2))*b")
    assert list(fit.terms()["df"]) == [2, 1, 2]
    for table, of in [("means", "b"), ("contrasts", "x")]:
        found, wanted = (getattr(each, table)(of, method="wald") for each in (fit, raw))
        assert list(found["lower"]) == approx(list(wanted["lower"]))
    assert lk.compare(linear("scale(x)"), fit)["pvalue"].iloc[-1] == approx(
        lk.compare(linear("x"), raw)["pvalue"].iloc[-1]
    )


def test_a_bar_takes_learnt_terms():
    scaled = DATA.assign(s=(DATA["x"] - DATA["x"].mean()) / DATA["x"].std())
    fit, peer = linear("scale(x) + (0 + scale(x) | site)"), linear("s + (0 + s | site)", scaled)
    assert list(fit.estimates.values()) == approx(list(peer.estimates.values()))
    assert predicted(fit, DATA[:2]) == approx(predicted(peer, scaled[:2]))
    late = linear("x + (0 + cut(x, [0, 15, 30]) || site)")
    assert late.loglik == approx(
        linear("x + (0 + h || site)", DATA.assign(h=np.where(DATA["x"] > 15, "p", "q"))).loglik
    )


def test_a_plan_learns_only_what_is_the_same_at_every_size():
    def power(term, x):
        truth = {"mean.Intercept": 0, f"mean.{term}": 0.3, "sd": 1}
        model = f"y ~ Normal; mean ~ {term}"
        return lk.power(model, {"x": x}, truth, f"`mean.{term}` = 0", n=20).power

    assert power("I(x - mean(x))", [9, 10, 11]) == approx(power("x", [-1, 0, 1]))
    with pytest.raises(lk.ModelError, match="depends on the number of rows"):
        power("scale(x)", [10, 20, 30])


@pytest.mark.parametrize(
    "term", ["scale(n)", "cut(n, 2)", "poly(n, 1)", "poly(k, 5)", "scale(log(k))"]
)
def test_too_little_to_learn_from(term):
    with pytest.raises(lk.DataError, match=r"same in every row|values|finite"):
        linear(term)


def test_the_new_words_can_still_be_names():
    data = DATA.rename(columns={"x": "cut", "z": "poly", "k": "floor"})
    fit = lk.fit("y ~ Logistic(loc=c + round*floor); log(scale) ~ cut + scale(poly)", data)
    assert {"c", "round", "scale.cut", "scale.scale(poly)"} < set(fit.estimates)


@pytest.mark.parametrize("left", ["cbind(k, n - k)", "cbind(k, rest)"])
def test_the_model_offered_for_cbind_is_the_same(left):
    data = DATA.assign(rest=DATA["n"] - DATA["k"])
    offered = refusal(f"{left} ~ x + a").partition("write ")[2]
    assert lk.fit(offered, data).loglik == approx(
        lk.fit("k ~ Binomial(n); logit(p) ~ x + a", data).loglik
    )


@pytest.mark.parametrize(
    ("term", "ours"),
    [
        ('relevel(as.factor(a), "B")', 'factor(a, ref="B")'),
        ("relevel(a, ref=2)", 'factor(a, ref="the name of the level")'),
        ("splines::ns(log(x), df=3)", "spline(log(x), 3)"),
        ("ordered(k)", "factor(k)"),
        ("s(x)", "spline(x, 4)"),
    ],
)
def test_what_is_offered_in_place_of_a_term(term, ours):
    assert re.search(rf"(Write|is) {re.escape(ours)}", refusal(f"y ~ Normal; mean ~ {term}"))
