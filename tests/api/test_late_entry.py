"""Surv(entry, exit, event): a row is at risk after its entry, up to and with its exit."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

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
