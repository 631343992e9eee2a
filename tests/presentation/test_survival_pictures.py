"""Survival curves, read back from the axes, beside product-limit estimates and closed forms."""

import math

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from oracle import CUTOFF
from pytest import approx
from scipy import optimize, stats
from statsmodels.duration.survfunc import SurvfuncRight

import likelier as lk
from likelier.render.plots.survival import Lifetimes


def picture(model, data, against=None, **options):
    return lk.fit(model, data, **options).plot(Figure().add_subplot(), against=against)


def curves(ax):
    """The steps and the fitted curve of each stratum."""
    lines = [line for line in ax.lines if line.get_marker() != "|"]
    return [(a.get_data(), b.get_data()) for a, b in zip(lines[::2], lines[1::2], strict=True)]


def height(steps, at):
    return steps[1][np.searchsorted(steps[0], at, "right") - 1]


def names(ax):
    return [entry.get_text() for entry in ax.get_legend().get_texts()]


def late_entries(seed, count=150, censored=True):
    rng = np.random.default_rng(seed)
    life, entry = 2 + rng.exponential(5, count), rng.uniform(2, 6, count)
    seen = entry + rng.exponential(8, count) if censored else np.inf
    data = pd.DataFrame({"t": np.minimum(life, seen), "d": life < seen, "entry": entry})
    return data[life > entry]


def test_weighted_survival():
    time, event, weight = np.array([[1, 2, 2, 4, 7], [1, 0, 1, 1, 0], [2, 1, 3, 1, 2]])
    ax = picture("Surv(t, e) ~ Exponential", {"t": time, "e": event, "w": weight}, weights="w")
    sample = stats.CensoredData.right_censored(time.repeat(weight), event.repeat(weight) == 0)
    (((t, steps), _),) = curves(ax)
    assert steps[::2] == approx(stats.ecdf(sample).sf.evaluate(t[::2]))
    total = time @ weight

    def excess(rate):
        return 6 * math.log(6 / total / rate) - 6 + rate * total - CUTOFF / 2

    t, band = ax.collections[0].get_paths()[0].vertices.T
    assert band[t == 7].max() == approx(math.exp(-7 * optimize.brentq(excess, 0.01, 6 / total)))


@pytest.mark.parametrize(
    ("response", "censored"), [("Surv(t, d)", True), ("Surv(t, d)", False), ("t", False)]
)
def test_both_curves_allow_for_late_entry(response, censored):
    data = late_entries(1, censored=censored)
    ax = picture(f"{response} ~ Truncated(Exponential, low=entry)", data)
    ((steps, (t, fitted)),) = curves(ax)
    peer = SurvfuncRight(data["t"], data["d"], entry=data["entry"])
    assert height(steps, peer.surv_times) == approx(peer.surv_prob)
    rate = data["d"].sum() / (data["t"] - data["entry"]).sum()
    assert fitted == approx(np.exp(-rate * (t - data["entry"].min())))
    assert "Kaplan-Meier estimate" in names(ax)


def test_entry_at_the_time_of_an_event():
    # Whoever enters at 2 and lives on was not at risk at 2. Whoever fails as they enter was.
    data = {"entry": [0, 0, 0, 2, 3], "t": [2, 5, 5, 5, 3], "d": [1, 0, 0, 0, 1]}
    ((steps, _),) = curves(picture("Surv(t, d) ~ Truncated(Exponential, low=entry)", data))
    assert height(steps, [2, 3]) == approx([2 / 3, 2 / 3 * 3 / 4])


def test_an_early_time_with_no_one_at_risk_does_not_end_the_curve():
    data = {"entry": [0, 2, 2, 2, 3], "t": [1, 4, 5, 6, 7], "d": [1, 1, 1, 0, 1]}
    ax = picture("Surv(t, d) ~ Truncated(Exponential, low=entry)", data)
    ((steps, (t, fitted)),) = curves(ax)
    assert height(steps, [2, 4, 5]) == approx([1, 3 / 4, 1 / 2])
    assert fitted == approx(np.exp(-4 / 14 * (t - 2)))
    assert "1 row cut off" in " ".join(ax.texts[0].get_text().split())


def test_upper_limits_give_the_product_limit_in_reversed_time():
    data = late_entries(2, censored=False)
    mirrored = pd.DataFrame({"t": 50 - data["t"], "last": 50 - data["entry"]})
    ((steps, _),) = curves(picture("t ~ Truncated(Normal(sd=4), high=last)", mirrored))
    peer = SurvfuncRight(data["t"], data["d"], entry=data["entry"])
    assert height(steps, 50 - peer.surv_times - 1e-9) == approx(1 - peer.surv_prob, abs=1e-3)


def test_turnbull_for_current_status_data():
    # One in 4 had failed by time 1, and 3 in 5 by time 2.
    low, high = np.array([[-math.inf, 1, -math.inf, 2], [1, math.inf, 2, math.inf]])
    never = np.full(4, math.inf)
    x, y = Lifetimes(low, high, -never, never, np.array([1.0, 3, 3, 2])).estimate()
    assert np.interp([1, 2], x, y) == approx([0.75, 0.4], abs=1e-4)


def test_yearly_inspections_with_late_entry_give_the_life_table():
    data = {"entry": [0, 0, 0, 1, 1], "low": [0, 1, 2, 1, 2], "high": [1, 2, None, 2, None]}
    model = "Interval(low, high) ~ Truncated(Exponential, low=entry)"
    ((steps, _),) = curves(picture(model, {**data, "n": [2, 2, 4, 3, 1]}, weights="n"))
    assert np.interp([1, 2], *steps) == approx([6 / 8, 6 / 8 * 5 / 10], abs=1e-4)


@pytest.fixture(scope="module")
def life_test():
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"heat": np.repeat([150, 170, 190, 220], 30), "z": rng.normal(size=120)})
    life = rng.exponential(np.exp(12 - data["heat"] / 20))
    return data.assign(t=np.minimum(life, 60), d=life < 60)


def test_each_test_temperature_has_its_curves_and_band(life_test):
    model = "Surv(t, d) ~ Exponential; log(rate) ~ heat"
    fit, ax = lk.fit(model, life_test), picture(model, life_test)
    assert names(ax) == [f"heat = {heat}" for heat in (150, 170, 190, 220)]
    strata = zip(life_test.groupby("heat"), curves(ax), ax.collections, strict=True)
    for (heat, own), (steps, (t, fitted)), band in strata:
        peer = SurvfuncRight(own["t"], own["d"])
        assert height(steps, peer.surv_times) == approx(peer.surv_prob)
        rate = fit.predict({"heat": [heat]}, "rate").iloc[0]
        assert fitted == approx(np.exp(-rate["estimate"] * t))
        t, ends = band.get_paths()[0].vertices.T
        expected = np.exp(-60 * rate[["upper", "lower"]].to_numpy(float))
        assert [ends[t == 60].min(), ends[t == 60].max()] == approx(expected, rel=1e-3)


def test_a_column_with_many_values_is_cut_into_ranges(life_test):
    model = "Surv(t, d) ~ Exponential; log(rate) ~ heat + z"
    a, b, c = lk.fit(model, life_test).estimates.values()
    ax, lowest = picture(model, life_test, against="z"), life_test.nsmallest(30, "z")
    assert names(ax)[0] == f"z {lowest['z'].min():.4g} to {lowest['z'].max():.4g}"
    _, (t, fitted) = curves(ax)[0]
    rates = np.exp(a + b * lowest["heat"] + c * lowest["z"]).to_numpy()
    assert fitted == approx(np.exp(-np.outer(t, rates)).mean(axis=1))
    assert len(ax.collections) == 4


@pytest.mark.parametrize("seed", [0, 1])
def test_a_right_model_with_late_entry_and_unlike_rows_is_drawn_as_right(seed):
    rng, count = np.random.default_rng(seed), 30_000
    data = pd.DataFrame({"x": rng.normal(size=count), "entry": rng.uniform(0, 12, count)})
    data["t"] = 10 * rng.weibull(2, count) * np.exp(0.8 * data["x"])
    seen = data.query("t > entry")
    ax = picture("t ~ Truncated(Weibull, low=entry); log(scale) ~ x", seen)
    _, (t, fitted) = curves(ax)[0]
    everyone = data[data["x"] <= seen["x"].quantile(0.25)]
    assert fitted == approx(stats.ecdf(everyone["t"]).sf.evaluate(t), abs=0.02)
