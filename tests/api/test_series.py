"""Lags, against least squares on columns that pandas has shifted."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
from oracle import maximum, normal_loglik
from scipy import stats

import likelier as lk

RNG = np.random.default_rng(5)


def _ricker(capacity):
    counts = [20]
    for _ in range(29):
        counts.append(RNG.poisson(counts[-1] * np.exp(0.8 * (1 - counts[-1] / capacity))))
    return counts


# The sites take turns, so that a series is not a run of rows.
COUNTS = pd.DataFrame(
    {
        "N": np.ravel([_ricker(k) for k in (50, 70, 90)], order="F").astype(float),
        "site": np.tile(list("abc"), 30),
        "year": np.arange(30).repeat(3),
    }
)
COUNTS.loc[40, "N"] = np.nan
BEFORE = COUNTS.groupby("site")["N"].shift()
Y = np.cumsum(RNG.normal(size=40))


def least_squares(y, *columns):
    """The log-likelihood, the coefficients and the number of complete rows."""
    frame = pd.DataFrame(np.column_stack([y, np.ones(len(y)), *columns])).dropna().to_numpy()
    found = np.linalg.lstsq(frame[:, 1:], frame[:, 0])[0]
    return normal_loglik(frame[:, 0] - frame[:, 1:] @ found), found, len(frame)


@pytest.mark.parametrize(
    "model",
    [
        "y ~ Normal; mean ~ lag(y) + lag(y, 2)",
        "y ~ Normal; mean ~ lag(y) + lag(lag(y))",
        "y ~ Normal(mean=m + a*(lag(y) - m) + b*(lag(y, n=2) - m))",
        "y - lag(y) ~ Normal; mean ~ lag(y) + lag(y - lag(y))",
    ],
)
def test_an_autoregression_is_least_squares_on_the_earlier_rows(model):
    loglik, _, rows = least_squares(Y, pd.Series(Y).shift(), pd.Series(Y).shift(2))
    found = lk.fit(model, {"y": Y})
    assert (found.loglik, found.nobs) == (pytest.approx(loglik), rows)


@pytest.mark.parametrize(
    "model",
    [
        "log(N) ~ Normal; mean ~ log(lag(N, site))",
        "log(N) ~ Normal; mean ~ lag(log(N), site)",
        "x = log(N); x ~ Normal(mean=a + b*lag(x, site))",
    ],
)
def test_a_missing_value_breaks_its_own_series(model):
    loglik, coefficients, rows = least_squares(np.log(COUNTS["N"]), np.log(BEFORE))
    found = lk.fit(model, COUNTS)
    assert found.nobs == rows == 90 - 3 - 2
    assert found.loglik == pytest.approx(loglik)
    assert list(found.estimates.values())[:2] == pytest.approx(coefficients)
    assert pickle.loads(pickle.dumps(found)).loglik == pytest.approx(loglik)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("y\n1\n3\n\n2\n5\n4\n7\n", 4),
        ("t,y\n1,1\n2,3\n,\n4,2\n5,5\n6,4\n7,7\n", 4),
        ("t,y\n1,1\n2,3\n#3,9\n4,2\n5,5\n6,4\n7,7\n", 4),
        ("t,y\n1,1\n2,3\n\n3,2\n# a remark\n4,5\n5,4\n6,7\n", 5),
    ],
)
def test_an_empty_row_of_a_file_is_a_gap_and_a_blank_line_is_not(text, rows):
    assert lk.Likelihood("y ~ Normal(mean=a*lag(y))", io.StringIO(text)).nobs == rows


def test_a_row_with_no_group_could_be_in_any_series():
    data = {"y": [1, 2, 3, 4, 5, 6], "g": ["a", "a", None, "a", "a", "a"]}
    found = lk.Likelihood("y ~ Normal(mean=lag(y, g), sd=1)", data)
    assert found.pointwise() == pytest.approx([stats.norm.logpdf(1)] * 3)


def test_a_ricker_model_of_counts():
    used = BEFORE.notna() & COUNTS["N"].notna()
    now, before = COUNTS["N"][used], BEFORE[used]
    top, _ = maximum(
        lambda r, k: stats.poisson.logpmf(now, before * np.exp(r * (1 - before / k))), [1, 60]
    )
    model = "N ~ Poisson(mean=lag(N, site)*exp(r*(1 - lag(N, site)/K)))"
    assert lk.fit(model, COUNTS).loglik == pytest.approx(top)


def test_a_trend_with_autoregressive_errors():
    t = np.arange(40.0)
    found = lk.fit("y ~ Normal(mean=m + rho*lag(y - m)); m = a + b*t", {"y": Y, "t": t})
    loglik, (_, rho, _), _ = least_squares(Y, pd.Series(Y).shift(), t)
    assert (found.loglik, found.estimates["rho"]) == pytest.approx((loglik, rho))


def test_groups_and_filters_are_series_of_their_own():
    model, own = "N ~ Normal; mean ~ lag(N)", COUNTS["site"] == "b"
    loglik = least_squares(COUNTS["N"][own], BEFORE[own])[0]
    assert lk.fit(model, COUNTS, where={"site": "b"}).loglik == pytest.approx(loglik)
    table = lk.fit_groups(model, COUNTS, "site")
    assert table.query("site == 'b'")["loglik"].to_numpy() == pytest.approx(loglik)


def test_new_rows_give_the_lag_or_are_a_series():
    found = lk.fit("y ~ Normal; mean ~ lag(y)", {"y": Y})
    a, b = least_squares(Y, pd.Series(Y).shift())[1]
    assert found.predict({"lag(y)": [3]})["estimate"][0] == pytest.approx(a + 3 * b)
    series = found.predict({"y": [3, 4, None]})["estimate"].to_numpy()
    assert series == pytest.approx([np.nan, a + 3 * b, a + 4 * b], nan_ok=True)


@pytest.mark.parametrize(
    ("model", "fixed"),
    [
        ("N ~ Normal(mean=2*lag(N, site), sd=1e-9)", {}),
        ("log(N/lag(N, site)) ~ Normal(mean=log(2), sd=1e-12)", {}),
        (
            "log(N) ~ Normal(sd=1e-12); mean ~ log(lag(N, site))",
            {"mean.Intercept": np.log(2), "mean.log(lag(N, site))": 1},
        ),
    ],
)
def test_a_simulation_runs_forward_from_the_first_row_and_from_each_gap(model, fixed):
    data = {"N": [1, 5, 9, 9, None, 9, 3, 9, 9, 9], "site": list("ab" * 5)}
    made = lk.fit(model, data, fixed=fixed).simulate(seed=0)
    assert made["N"].to_numpy() == pytest.approx(
        [1, 5, 2, 10, np.nan, 20, 3, 40, 6, 80], nan_ok=True
    )


def test_two_series_feed_each_other():
    model = "y ~ Normal(lag(z), 1e-9); z ~ Normal(lag(y) + lag(z), 1e-9)"
    made = lk.fit(model, {"y": np.ones(6), "z": np.ones(6)}).simulate(seed=0)
    assert made["z"].to_numpy() == pytest.approx([1, 2, 3, 5, 8, 13])


@pytest.mark.parametrize(
    "model", ["w ~ Categorical; logits ~ lag(w)", 'w == "wet" ~ Bernoulli; logit(p) ~ lag(w)']
)
def test_a_markov_chain_of_labels(model):
    rng = np.random.default_rng(0)
    weather = pd.Series(np.array(["dry", "wet"])[np.cumsum(rng.random(1200) < 0.15) % 2])
    counts = pd.crosstab(weather.shift(), weather).to_numpy()
    found = lk.fit(model, {"w": weather})
    assert found.loglik == pytest.approx((counts * np.log(counts / counts.sum(1)[:, None])).sum())
    made = found.simulate(seed=0)["w"].astype(str)
    assert (made != made.shift()).mean() == pytest.approx(0.15, abs=0.05)
    assert (made == weather).mean() < 0.7


def test_the_bootstrap_knows_the_bias_of_an_autoregression():
    """Under a unit root the statistic is Dickey and Fuller's, and not chi-square."""

    def statistic(y):
        free = least_squares(y[1:], y[:-1])[0]
        return 2 * (free - normal_loglik(np.diff(y)))

    found = lk.fit("y ~ Normal; mean ~ lag(y)", {"y": Y})
    hypothesis = "mean.Intercept = 0, `mean.lag(y)` = 1"
    walks = np.cumsum(np.random.default_rng(1).normal(size=(1000, 40)), axis=1)
    wanted = np.mean([statistic(walk) >= statistic(Y) for walk in walks])
    assert found.test(hypothesis, method="bootstrap").pvalue == pytest.approx(wanted, abs=0.05)
    assert found.test(hypothesis).pvalue < wanted - 0.1


@pytest.mark.parametrize(
    ("model", "words"),
    [
        ("N ~ Normal(mean=a*lag(N, 0))", r"Write lag\(y\)"),
        ("N ~ Normal(mean=a*lag(N, sit))", "Did you mean 'site'"),
        ("N ~ Normal(mean=lag(a + b))", "needs a column"),
        ("N ~ Normal(mean=m + lag(m)); m ~ year", "has a sub-model"),
        ("N ~ Normal(mean=m); m = a*year + b*lag(m)", "in terms of itself"),
        ("N ~ Normal(mean=lag(lag(N, site)))", "same groups"),
    ],
)
def test_refusals_name_the_cause(model, words):
    with pytest.raises(lk.ModelError, match=words):
        lk.fit(model, COUNTS)


def test_what_needs_independent_rows_says_so():
    found = lk.fit("y ~ Normal; mean ~ lag(y)", {"y": Y})
    with pytest.raises(lk.ModelError, match="bootstrap"):
        found.interval("sd", method="rstar")
    with pytest.raises(lk.ModelError, match="planned study"):
        lk.power("y ~ Normal(mean=a*lag(y))", {"x": [1]}, {"a": 0.5, "sd": 1}, "a = 0", n=10)
    with pytest.raises(lk.ModelError, match="cannot be simulated"):
        lk.fit("abs(y) ~ Gamma; log(scale) ~ lag(y)", {"y": Y}).simulate()


def test_a_filter_that_cuts_into_a_series_gets_a_note():
    def noted(model, where):
        return any("passed over" in note for note in lk.fit(model, COUNTS, where=where).notes)

    assert noted("N ~ Normal; mean ~ lag(N, site)", {"year": [*range(10), *range(15, 30)]})
    assert not noted("N ~ Normal; mean ~ lag(N, site)", {"year": range(10, 30), "site": "a"})


def test_orders_are_compared_by_holding_a_coefficient():
    short, long = "y ~ Normal; mean ~ lag(y)", "y ~ Normal; mean ~ lag(y) + lag(y,2)"
    with pytest.raises(lk.LikelierError, match="write the same lags in both"):
        lk.compare(lk.fit(short, {"y": Y}), lk.fit(long, {"y": Y}))
    held = lk.fit(long, {"y": Y}, fixed={"mean.lag(y,2)": 0})
    table = lk.compare(held, lk.fit(long, {"y": Y}))
    assert table["loglik"].iloc[0] == pytest.approx(least_squares(Y[2:], Y[1:-1])[0])
