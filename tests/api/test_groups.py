import math

import numpy as np
import pandas as pd
import pytest
from oracle import CUTOFF
from pytest import approx
from scipy import stats

import likelier as lk


def simulated():
    rng = np.random.default_rng(1)
    group = np.repeat(np.arange(6), [5, 9, 14, 6, 40, 8])
    x = rng.uniform(1, 20, len(group))
    frame = pd.DataFrame(
        {"g": group, "x": x, "n": x.round(), "arm": rng.choice(list("abc"), len(x))}
    )
    frame["k"] = rng.binomial(frame["n"].astype(int), 0.6 / (1 + 0.05 * x))
    frame["yes"] = (rng.random(len(x)) < stats.logistic.cdf(x / 3 - 3)).astype(int)
    frame["y"] = 10.0 ** (3 * group - 6) * (x + rng.normal(size=len(x)) + 5)
    frame["stamp"] = 1.7e9 + 3e7 * group + x
    return frame.sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    ("model", "derive", "method"),
    [
        ("k ~ Binomial(n, a/(1 + a*h*n))", ["a*h"], "profile"),
        ("k ~ NegativeBinomial", [], "profile"),
        ("yes ~ Bernoulli; logit(p) ~ x", [], "profile"),
        ("k ~ Poisson; log(mean) ~ arm", [], "profile"),
        ("y ~ Normal; mean ~ stamp", [], "profile"),
        ("y ~ Normal; mean ~ spline(x, 2)", [], "wald"),
        ("y ~ Weibull", ["scale*2"], "rstar"),
    ],
)
def test_the_answers_are_those_of_one_fit_a_group(model, derive, method):
    frame = simulated()
    table = lk.fit_groups(model, frame, "g", derive=derive, method=method)
    for group, rows in table.groupby("g"):
        fit = lk.fit(model, frame, where={"g": group})
        alone = fit.intervals(method=method, derive=derive).iloc[:, :4]
        assert rows["parameter"].tolist() == alone.index.tolist()
        np.testing.assert_allclose(rows[alone.columns], alone, rtol=1e-4, atol=1e-14)
        assert set(zip(rows["status"], rows["nobs"], strict=True)) == {(fit.status, fit.nobs)}
        assert rows["loglik"].iloc[0] == approx(fit.loglik, abs=1e-7)


def test_one_bad_group_never_stops_the_others():
    data = {
        "g": ["fine"] * 3 + ["flat"] * 2 + ["negative"] * 2 + ["word"] * 2 + ["empty", None],
        "y": [1, 2, 4, 3, 3, 1, -1, 2, "two", None, 5],
    }
    table = lk.fit_groups("y ~ LogNormal", data, "g").query("parameter == 'meanlog'").set_index("g")
    assert table["status"].to_dict() == {
        "empty": "no_data",
        "fine": "ok",
        "flat": "unbounded",
        "negative": "invalid_data",
        "word": "invalid_data",
    }
    assert table["estimate"].dropna().to_dict() == approx({"fine": math.log(2)})
    assert "row 7" in table["note"]["negative"] and "row 9" in table["note"]["word"]
    assert table.attrs["rows_left_out"] == 2


def test_complete_adds_the_combinations_with_no_rows():
    data = {"site": ["007", "007", "7"], "year": [1, 2, 1], "y": [0, 4, 2]}
    table = lk.fit_groups("y ~ Poisson", data, ["site", "year"], complete=True)
    assert table[["site", "year", "status"]].to_numpy().tolist() == [
        ["007", 1, "boundary"],
        ["007", 2, "ok"],
        ["7", 1, "ok"],
        ["7", 2, "no_data"],
    ]
    assert table["upper"][0] == approx(CUTOFF / 2)


def test_each_group_can_be_tested():
    table = lk.fit_groups("y ~ Poisson", {"g": [1, 2], "y": [2, 9]}, "g", test="mean = 4")
    statistics = [2 * (y * math.log(y / 4) - y + 4) for y in (2, 9)]
    assert table["pvalue"].tolist() == approx(stats.chi2.sf(statistics, 1))


def test_a_level_that_only_some_groups_have_may_be_named():
    data = {"g": [1, 1, 2], "arm": list("aba"), "y": [2, 6, 3]}
    table = lk.fit_groups("y ~ Poisson(m[arm])", data, "g", derive="m[b]/m[a]")
    ratios = table.query("parameter == 'm[b]/m[a]'")
    assert ratios["estimate"].tolist() == approx([3, math.nan], nan_ok=True)
    with pytest.raises(lk.ModelError, match=r"m\[c\]"):
        lk.fit_groups("y ~ Poisson(m[arm])", data, "g", derive="m[c]")


def test_too_many_combinations_are_refused():
    data = {"y": np.ones(2000), "a": np.arange(2000), "b": np.arange(2000)}
    with pytest.raises(lk.ModelError, match="4,000,000 groups"):
        lk.fit_groups("y ~ Poisson", data, ["a", "b"], complete=True)


def test_a_group_with_another_reference_level_says_so():
    data = {"g": list("aaabb"), "t": ["ctl", "hi", "lo", "hi", "lo"], "y": [2, 8, 4, 8, 4]}
    table = lk.fit_groups("y ~ Poisson; log(mean) ~ t", data, "g").query(
        "parameter == 'mean.t[T.lo]'"
    )
    assert table["estimate"].tolist() == approx([math.log(2), -math.log(2)])
    assert table["note"].tolist() == ["", "The reference level of t is 'hi' here, not 'ctl'."]


def test_a_key_may_share_its_name_with_a_result():
    table = lk.fit_groups("y ~ Poisson", {"status": ["alive", "dead"], "y": [1, 2]}, "status")
    assert table[["status (data)", "status"]].to_numpy().tolist() == [
        ["alive", "ok"],
        ["dead", "ok"],
    ]
