"""Surv(entry, exit, event): a row is at risk after its entry, up to and with its exit."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import likelier as lk

_rng = np.random.default_rng(0)
DATA = pd.DataFrame({"entry": _rng.integers(4, size=60), "dead": _rng.integers(2, size=60)})
DATA["exit"] = DATA["entry"] + _rng.geometric(0.3, 60)
RATE = DATA["dead"].sum() / (DATA["exit"] - DATA["entry"]).sum()


@pytest.mark.parametrize(
    "left", ["Surv(entry, exit, dead)", "Surv(time=entry, event=dead, time2=exit, type='counting')"]
)
@pytest.mark.parametrize("law", ["Exponential(r)", "Geometric(r)", "Hurdle(dexp(r), zero=0.3)"])
def test_a_constant_hazard_is_events_over_time_at_risk(left, law):
    fit = lk.fit(f"{left} ~ {law}", DATA)
    assert fit.estimates["r"] == approx(RATE)
    if "Geometric" not in law:
        assert fit.loglik == approx(DATA["dead"].sum() * (np.log(RATE) - 1))


@pytest.mark.parametrize("left", ["Surv(event=dead, time=exit)", "Surv(dead, time=exit)"])
def test_two_arguments_may_have_names(left):
    fit = lk.fit(f"{left} ~ Exponential", DATA)
    assert fit.estimates["rate"] == approx(DATA["dead"].sum() / DATA["exit"].sum())


@pytest.mark.parametrize("law", ["Weibull", "Poisson"])
def test_an_exit_must_follow_its_entry(law):
    data = {"entry": [1, 2, 2, 3], "exit": [2, 2, 2, 1], "dead": [1, 0, 1, 1]}
    with pytest.raises(lk.DataError, match="exit must be after the entry") as caught:
        lk.fit(f"Surv(entry, exit, dead) ~ {law}", data)
    assert caught.value.rows == [2, 3, 4]


def test_an_entry_is_data():
    with pytest.raises(lk.ModelError, match="no column 'entri'"):
        lk.fit("Surv(entri, exit, dead) ~ Weibull", DATA)


@pytest.mark.parametrize(("law", "low"), [("Weibull", "entry"), ("Poisson", "entry + 1")])
def test_all_else_is_as_for_truncation(law, low):
    fit = lk.fit(f"Surv(entry, exit, dead) ~ {law}", DATA)
    same = lk.fit(f"Surv(exit, dead) ~ Truncated({law}, low={low})", DATA)
    assert fit.residuals() == approx(same.residuals(), nan_ok=True)
    assert fit.predict(survival=5, method="wald").equals(same.predict(survival=5, method="wald"))
    for ours, theirs in zip(*(f.plot(band=False).lines for f in (fit, same)), strict=True):
        assert ours.get_xydata() == approx(theirs.get_xydata())
    made = fit.simulate(seed=1)
    assert made.equals(same.simulate(seed=1)[made.columns])
    assert (made["exit"] > made["entry"]).all()


@pytest.mark.parametrize("steepness", [0.1, 0.2, 2])
def test_a_weibull_whose_hazard_falls_faster_than_a_power_law(steepness):
    rng = np.random.default_rng(7)
    entry = rng.uniform(10, 80, 150)
    span = rng.exponential(0.3, 150) * (entry / 50) ** steepness
    data = {"a": entry, "b": entry * np.exp(span), "event": np.ones(150)}
    data["event"][span > 0.9] = 0
    events = data["event"].sum()

    def profile(shape):
        exposure = (entry**shape * np.expm1(shape * span) / shape).sum()
        return (
            events * (np.log(events / exposure) - 1)
            + (shape - 1) * np.log(data["b"]) @ data["event"]
        )

    with pytest.raises(lk.FitError, match=r"still rising where scale .* log\(scale\) ~ 1"):
        lk.fit("Surv(a, b, event) ~ Weibull", data)
    fit = lk.fit("Surv(a, b, event) ~ Weibull; log(scale) ~ 1", data)
    assert (fit.status, list(fit.estimates.values())) == ("boundary", [0, -np.inf])
    assert fit.loglik == approx(profile(1e-12), abs=1e-6)
    assert profile(fit.interval("shape").upper) == approx(fit.loglik - 1.92073, abs=1e-5)


def test_a_weibull_at_its_limit_predicts_and_simulates_as_a_power_law():
    entry, exit_ = np.array([[45, 30, 21, 20, 52, 56], [63, 31, 30, 27, 77, 59.0]])
    data = {"a": entry, "b": exit_, "event": np.ones(6)}
    data["b"][[0, 4, 5]] *= 3
    fit = lk.fit("Surv(a, b, event) ~ Weibull; log(scale) ~ 1", data)
    index = 6 / np.log(exit_ / entry).sum()
    assert fit.estimates["shape"] == 0
    assert fit.predict({"a": [50]}, quantile=0.5)["estimate"][0] == approx(50 * 2 ** (1 / index))
    assert fit.predict({"a": [50]}, hazard=70)["estimate"][0] == approx(index / 70)
    drawn = pd.concat([fit.simulate(seed) for seed in range(50)])
    assert stats.kstest(drawn["b"] / drawn["a"], stats.pareto(index).cdf).pvalue > 0.01


def test_a_hazard_far_in_the_tail_is_right_or_missing():
    assert lk.distribution("Weibull(10, 1)").hazard([-1, 50]) == approx([0, 10 * 50**9])
    late = lk.distribution("Truncated(Gompertz(0.2, 1e-8), low=60)")
    assert late.hazard([59, 60, 300]) == approx([0, 1e-8 * np.exp(12), 1e-8 * np.exp(60)])
    assert np.isnan(lk.distribution("Normal(0, 1)").hazard(1e9))


def test_a_frailty_with_late_entry_says_whose_distribution_it_is():
    model = "{} ~ Exponential(rate=z[id]*h); z[id] ~ Gamma(shape=3, mean=1)"
    data = DATA.assign(id=np.arange(60) // 5)
    for left, due in (("Surv(entry, exit, dead)", True), ("Surv(exit, dead)", False)):
        notes = lk.fit(model.format(left), data).notes
        assert any("among those who enter" in note for note in notes) == due
