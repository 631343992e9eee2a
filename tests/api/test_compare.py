import io
import math
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from matplotlib.figure import Figure
from pytest import approx
from scipy import stats

import likelier as lk
from likelier.api.publishing import as_result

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


GROWTH = {"x": range(1, 10), "y": [2.1, 2.4, 3.9, 3.6, 5.2, 5.0, 7.1, 8.4, 9.9]}
TERMS = {"flat": "1", "line": "x", "square": "x + I(x^2)", "cube": "x + I(x^2) + I(x^3)"}
# From R's AIC() and BIC() of the same four lm() fits, with AICc by Hurvich and Tsai's formula.
WEIGHTS = {
    "aic": [3.382091e-07, 0.03907318, 0.5895538, 0.3713727],
    "aicc": [1.651448e-05, 0.4704853, 0.5272603, 0.002237893],
    "bic": [4.250465e-07, 0.04449418, 0.6083045, 0.3472009],
}


def polynomials(rows=9):
    data = {name: column[:rows] for name, column in GROWTH.items()}
    return {name: lk.fit(f"y ~ Normal; mean ~ {terms}", data) for name, terms in TERMS.items()}


@pytest.fixture(scope="module")
def fits():
    return polynomials()


def drawn(table, **options):
    return lk.plot(table, Figure().add_subplot(), **options)


def texts(ax):
    return " ".join(" ".join(text.get_text() for text in ax.texts).split())


def shown(table):
    return " ".join(str(as_result(table)).split())


@pytest.mark.parametrize("criterion", WEIGHTS)
def test_weights_and_order_follow_the_criterion(fits, criterion):
    expected = pd.Series(WEIGHTS[criterion], list(TERMS)).sort_values(ascending=False)
    table = lk.compare(fits, criterion=criterion, sort=True)
    assert table.index.tolist() == expected.index.tolist()
    assert table["weight"].tolist() == approx(expected.tolist(), rel=1e-5)
    assert table["against"].to_dict() == dict(
        zip(TERMS, ["", "flat", "line", "square"], strict=True)
    )
    ax, name = drawn(table), {"aicc": "AICc"}.get(criterion, criterion.upper())
    assert ax.get_xlabel() == f"{name} above the lowest"
    assert ax.lines[0].get_xdata() == approx(2 * np.log(expected.max() / expected.values), abs=1e-5)
    assert f"Delta {name} Weight" in shown(table) and f"1 has the lowest {name}." in shown(table)


def test_fits_come_singly_or_in_one_collection(fits):
    for given in list(fits.values()), fits.values(), iter(fits.values()):
        table = lk.compare(given, names=list(TERMS))
        assert table["weight"].to_dict() == approx(dict(zip(TERMS, WEIGHTS["aic"], strict=True)))


def test_mistaken_calls(fits):
    first, second, *_ = fits.values()
    for given, options, message in [
        (([first],), {}, "two or more"),
        (([first], [second]), {}, "two or more"),
        (({"a": first, "b": "y ~ Normal"},), {}, "two or more"),
        (({1: first, "1": second},), {}, "different name"),
        ((fits,), {"names": list("abcd")}, "leave out `names`"),
        ((fits,), {"criterion": "dic"}, "no criterion 'dic'"),
        ((fits,), {"sort": "bic"}, "`criterion` says by what"),
    ]:
        with pytest.raises(lk.ModelError, match=message):
            lk.compare(*given, **options)


def test_a_fit_without_aicc_has_no_weight_and_says_why():
    x, y, k = np.arange(1, 7), np.array(GROWTH["y"][:6]), np.array([2, 3, 4])
    variances = np.array([np.var(y - np.polyval(np.polyfit(x, y, d), x)) for d in range(3)])
    relative = np.exp(-(6 * np.log(variances) + 2 * k * 6 / (5 - k)) / 2)
    table = lk.compare(polynomials(6), criterion="aicc", sort=True)
    assert table.loc[["flat", "line", "square"], "weight"].tolist() == approx(
        relative / relative.sum()
    )
    last = table.iloc[-1]
    assert last.name == "cube" and last[["aicc", "delta_aicc", "weight"]].isna().all()
    assert "has 5 for 6 observations" in last["note"] and "no AICc" in texts(drawn(table))
    assert "None of these models has a value of AICc" in shown(table[-1:])
    with pytest.raises(lk.ModelError, match="None of these models"):
        drawn(table[-1:])


def test_a_slice_says_what_its_weights_are_among(fits):
    part = lk.compare(fits).loc[["flat", "cube"]]
    assert "Model 2 has the lowest AIC of those shown" in shown(part)
    ax = drawn(part)
    assert "among all 4 models" in shown(part) and "among all 4 models" in texts(ax)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["cube", "flat"]
    assert "(weight 0.37)" in texts(ax)
    with pytest.raises(lk.ModelError, match="two rows for one model"):
        shown(pd.concat([part, part]))


def candidates(left, families, data=DATA, **options):
    return lk.compare({name: lk.fit(f"{left} ~ {name}", data, **options) for name in families})


def curves(ax):
    return {line.get_label().rpartition(" (")[0]: line.get_data() for line in ax.lines}


def test_densities_over_one_histogram_survive_files_and_copies():
    y, file = DATA["size"], io.BytesIO()
    candidates("size", ["Exponential", "Normal", "LogNormal"]).to_parquet(file)
    table = pickle.loads(pickle.dumps(pd.read_parquet(file)))
    ax = drawn(pd.concat([table[2:], table[:1]]), kind="data")
    laws = {
        "LogNormal": stats.lognorm(*stats.lognorm.fit(y, floc=0)),
        "Exponential": stats.expon(scale=y.mean()),
    }
    assert list(curves(ax)) == sorted(laws, key=table["aic"].get)
    for name, (x, height) in curves(ax).items():
        assert height == approx(laws[name].pdf(x), abs=1e-6)
    heights, edges, _ = ax.patches[0].get_data()
    assert heights == approx(np.histogram(y, edges, density=True)[0])
    assert "among all 3 models" in texts(ax)


def test_weighted_counts_over_one_histogram():
    data = {"k": [0, 1, 2, 3, 5], "w": [30, 14, 9, 5, 2]}
    ax, mean = (
        drawn(candidates("k", ["Poisson", "Geometric"], data, weights="w"), kind="data"),
        0.95,
    )
    assert ax.patches[0].get_data()[0][:6].tolist() == [30, 14, 9, 5, 0, 2]
    for name, law in (
        ("Poisson", stats.poisson(mean)),
        ("Geometric", stats.nbinom(1, 1 / (1 + mean))),
    ):
        x, height = curves(ax)[name]
        assert height == approx(60 * law.pmf(x))


LIVES = {"t": [3, 4, 5, 7, 9, 12], "e": [1, 0, 1, 1, 0, 1], "entry": [1, 1, 2, 6, 2, 6]}


@pytest.mark.parametrize(
    ("form", "start", "exposure", "steps"),
    [
        ("{}", 0, 40, [1, 5 / 6, 5 / 8, 5 / 12, 0]),
        ("Truncated({}, low=entry)", 1, 22, [1, 3 / 4, 3 / 8, 1 / 4, 0]),
    ],
)
def test_survival_curves_over_kaplan_meier(form, start, exposure, steps):
    families = [form.format(name) for name in ("Exponential", "Weibull")]
    ax = drawn(candidates("Surv(t, e)", families, LIVES), kind="data")
    x, survival = curves(ax)[families[0]]
    assert survival == approx(np.exp(-4 / exposure * (x - start)))
    assert ax.lines[0].get_label() == "Kaplan-Meier estimate"
    assert np.unique(ax.lines[0].get_ydata())[::-1] == approx(steps)
    assert ax.lines[1].get_xdata().tolist() == [4, 9]


def test_a_model_with_predictors_is_not_drawn_over_a_histogram(fits):
    table = lk.compare(fits)
    ax = drawn(table, kind="data")
    assert list(curves(ax)) == ["flat"] and "Not drawn: square has a distribution" in texts(ax)
    with pytest.raises(lk.ModelError, match="square has a distribution that differs from row"):
        drawn(table[1:], kind="data")


def test_data_that_no_histogram_can_hold_are_still_compared():
    table = candidates("y", ["Exponential", "Weibull(shape=2)"], {"y": [4e17, 4e17]})
    assert table["loglik"].tolist() == approx([-2 * math.log(4e17) - 2, 2 * math.log(2 / 4e17) - 2])
    with pytest.raises(lk.ModelError, match="too much alike"):
        drawn(table, kind="data")


def test_names_stay_text_in_the_legend():
    names = {"_a": "Exponential", "$b^$": "Gamma"}
    table = lk.compare({name: lk.fit(f"size ~ {family}", DATA) for name, family in names.items()})
    ax = drawn(table, kind="data")
    ax.figure.savefig(io.BytesIO())
    legend = " ".join(text.get_text() for text in ax.get_legend().get_texts())
    assert "_a (weight" in legend and r"\$b^\$ (weight" in legend


def test_the_report_has_both_pictures_and_methods_in_prose(tmp_path):
    families = [f"Truncated({name}, low=entry)" for name in ("Exponential", "Weibull")]
    table = lk.compare([lk.fit(f"Surv(t, e) ~ {f}", LIVES) for f in families], criterion="bic")
    page = lk.report(table, tmp_path / "a.html").read_text("utf-8")
    methods = page.partition("Methods")[2]
    assert page.count("<img") == 2 and "~" not in methods
    for words in "Bayesian information", "exponential and Weibull", "censoring and late entry":
        assert words in methods
