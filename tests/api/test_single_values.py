"""An observation that uses only single values is one measurement, whatever the number of rows."""

import math
import pickle

import numpy as np
import pytest
from matplotlib.figure import Figure
from oracle import CUTOFF, ends
from pytest import approx
from scipy import stats

import likelier as lk

Y = np.random.default_rng(0).normal(5, 2, 50)
MODEL = "y ~ Normal(signal + b, 2); {} ~ Normal(b, 0.3)"
SE = math.sqrt(4 / 50 + 0.09)


def exact(centre, se):
    return approx(stats.norm.interval(0.95, centre, se), rel=1e-5)


@pytest.fixture(scope="module", params=["b0", "1.5"])
def fit(request):
    return lk.fit(MODEL.format(request.param), {"y": Y, "b0": 1.5})


def test_the_likelihood_and_its_intervals(fit):
    loglik = stats.norm.logpdf(Y, Y.mean(), 2).sum() + stats.norm.logpdf(0, 0, 0.3)
    assert (fit.loglik, fit.nobs) == (approx(loglik), 50)
    assert ends(fit.interval("b")) == exact(1.5, 0.3)
    assert ends(fit.interval("signal")) == exact(Y.mean() - 1.5, SE)
    assert ends(fit.interval("signal", method="rstar")) == exact(Y.mean() - 1.5, SE)
    assert fit.likelihood.pointwise(fit.estimates).sum() == approx(loglik)
    assert pickle.loads(pickle.dumps(fit)).loglik == approx(loglik)
    assert "Counted once" in str(fit)


def test_simulation_information_and_the_sandwich(fit):
    null = f"signal = {Y.mean() - 1.5 + math.sqrt(CUTOFF) * SE}"
    assert fit.test(null, method="score").pvalue == approx(0.05, rel=1e-4)
    assert fit.test(null, method="bootstrap").pvalue == approx(0.05, abs=0.02)
    assert fit.robust().se["signal"] == approx(math.sqrt(Y.var() / 50 + 0.09), rel=1e-4)


def test_the_rows_are_what_is_predicted_checked_and_drawn(fit):
    assert fit.predict()["estimate"][0] == approx(Y.mean())
    assert fit.residuals() == approx(Y - Y.mean())
    assert fit.plot(Figure().add_subplot()).get_xlabel() == "y"


def test_with_weights_filters_and_groups():
    data = {"y": Y, "b0": 1.5, "g": np.arange(50) % 2, "w": np.arange(50) % 3}
    weighted = lk.fit(MODEL.format("b0"), data, where={"g": 1}, weights="w")
    assert weighted.se["b"] == approx(0.3)
    table = lk.fit_groups(MODEL.format("b0"), data, "g")
    assert table["se"].tolist() == approx([math.sqrt(4 / 25 + 0.09), 0.3] * 2)


def test_nested_models_are_compared(fit):
    small = lk.fit(MODEL.format("b0"), {"y": Y, "b0": 1.5}, fixed={"signal": 3})
    assert lk.compare(small, fit)["statistic"].iloc[1] == approx(((Y.mean() - 4.5) / SE) ** 2)


def test_a_count_from_a_control_region():
    fit = lk.fit("y ~ Poisson(s + b); off ~ Poisson(t*b)", {"y": [4, 6, 8], "off": 8, "t": 4})
    assert list(fit.se.values()) == approx([math.sqrt(2 + 0.5), math.sqrt(0.5)])


@pytest.mark.parametrize("left", ["b0", "1.5", "-1.5"])
def test_a_measurement_can_name_an_argument_that_is_left_out(left):
    fit = lk.fit(f"y ~ Normal(sd=2); {left} ~ Normal(mean, 0.3)", {"y": Y, "b0": 1.5})
    assert dict(fit.se) == {"mean": approx((50 / 4 + 1 / 0.09) ** -0.5)}


@pytest.mark.parametrize(("count", "noted"), [(9, True), (0, False)])
def test_equal_counts_get_a_note_only_if_they_are_no_coincidence(count, noted):
    fit = lk.fit("y ~ Normal; m ~ Poisson(b)", {"y": Y, "m": [count] * 50})
    assert any("same in every row" in note for note in fit.notes) == noted


def test_an_unused_column_does_not_repeat_the_only_observation():
    fit = lk.fit("k ~ Binomial(n, p)", {"k": 7, "n": 20, "other": [1, 2, 3]})
    assert (fit.nobs, fit.se["p"]) == (1, approx(math.sqrt(0.35 * 0.65 / 20)))


@pytest.mark.parametrize("weight", [5, [5], [2, 3]])
def test_weights_still_count_the_only_observation(weight):
    fit = lk.fit("k ~ Poisson", {"k": 3, "w": weight}, weights="w")
    assert fit.se["mean"] == approx(math.sqrt(3 / 5))


def test_a_whole_column_counts_each_row_and_says_so():
    fit = lk.fit(MODEL.format("b0"), {"y": Y, "b0": [1.5] * 50})
    assert fit.se["b"] == approx(0.3 / math.sqrt(50))
    assert "1.5 ~" in fit.notes[0]


@pytest.mark.parametrize("model", ["y ~ Normal(m, 1); 2 ~ Normal(m*y, 1)", "2 ~ Normal(m, 1)"])
def test_a_number_on_the_left_cannot_stand_for_rows(model):
    with pytest.raises(lk.ModelError, match="left"):
        lk.fit(model, {"y": Y})


def test_a_planned_study_refuses_one():
    with pytest.raises(lk.ModelError, match="only once"):
        lk.power(MODEL.format("1.5"), None, {"signal": 1, "b": 1}, "signal = 0", n=10)


@pytest.mark.parametrize("seed", range(4))
def test_a_single_measurement_beside_many_rows(seed):
    data = {"v": np.random.default_rng(seed).normal(size=1000)}
    fit = lk.fit(f"v ~ Normal(m, s); 1.{seed + 1} ~ Normal(a*0.37, 0.1)", data)
    assert fit.estimates["a"] == pytest.approx((1.1 + seed / 10) / 0.37)
