import math
import pickle

import numpy as np
import oracle
import pandas as pd
import pytest
import statsmodels.api as sm
from oracle import BEETLES, CUTOFF, ends
from pytest import approx
from scipy import stats

import likelier as lk

DOSE_RESPONSE = "killed ~ Binomial(n=exposed, p=expit(a + b*dose))"
Y = np.array([4.1, 5.9, 3.2, 7.7, 5.0, 6.4, 2.9])


def test_a_normal_sample_has_its_closed_forms():
    fit, n = lk.fit("y ~ Normal", {"y": Y}), len(Y)
    assert fit.status == "ok" and fit.summary(method="rstar").notes == ()
    assert dict(fit.estimates) == approx({"mean": Y.mean(), "sd": Y.std()})
    assert dict(fit.se) == approx({"mean": Y.std() / n**0.5, "sd": Y.std() / (2 * n) ** 0.5})
    assert fit.loglik == approx(oracle.normal_loglik(Y - Y.mean()))
    assert (fit.deviance, fit.nobs, fit.nparams) == (-2 * fit.loglik, n, 2)
    assert fit.aic == approx(fit.deviance + 4)
    assert fit.aicc == approx(fit.deviance + 4 * n / (n - 3))
    assert fit.bic == approx(fit.deviance + 2 * math.log(n))


@pytest.mark.parametrize("level", [0.5, 0.95, 0.999999])
def test_intervals_at_any_level(level):
    fit = lk.fit("y ~ Normal", {"y": Y})
    expected = oracle.normal_mean_interval(Y, stats.chi2.ppf(level, 1))
    assert ends(fit.interval("mean", level)) == approx(expected)
    wald = stats.norm.interval(level, Y.mean(), Y.std() / len(Y) ** 0.5)
    assert ends(fit.interval("mean", level, "wald")) == approx(wald)


def test_a_logistic_regression_agrees_with_statsmodels():
    fit = lk.fit(DOSE_RESPONSE, BEETLES)
    outcomes = np.column_stack([BEETLES["killed"], BEETLES["exposed"] - BEETLES["killed"]])
    peer = sm.GLM(outcomes, sm.add_constant(BEETLES["dose"]), sm.families.Binomial()).fit(tol=1e-13)
    assert list(fit.estimates.values()) == approx(peer.params)
    assert fit.vcov.to_numpy() == approx(peer.cov_params(), rel=1e-5)
    assert fit.loglik == approx(peer.llf)


def test_the_interval_of_an_expression_is_that_of_the_reparametrised_model():
    def loglik(ld50, slope):
        p = stats.logistic.cdf(slope * (BEETLES["dose"] - ld50))
        return stats.binom.logpmf(BEETLES["killed"], BEETLES["exposed"], p)

    top, (ld50, slope) = oracle.maximum(loglik, [1.77, 30])
    expected = [oracle.end(loglik, top, (ld50, far), [slope]) for far in (1.7, 1.85)]
    fit = lk.fit(DOSE_RESPONSE, BEETLES)
    found = fit.interval("-a/b")
    assert (found.estimate, *ends(found)) == approx([ld50, *expected])
    gradient = np.array([-1, -ld50]) / slope
    assert found.se == approx(math.sqrt(gradient @ fit.vcov.to_numpy() @ gradient), rel=1e-5)
    assert ends(fit.interval("10^(-a/b)")) == approx(10 ** np.array(expected))


def test_a_ratio_with_a_doubtful_denominator_has_fiellers_two_pieces():
    x, y = np.array([0.9, -0.4, 0.7, 0.0]), np.array([3.1, 2.2, 3.6, 3.1])
    fit = lk.fit("x ~ Normal(a, 1); y ~ Normal(b, 1)", {"x": x, "y": y})
    k = CUTOFF / 4
    low, high = sorted(np.roots([x.mean() ** 2 - k, -2 * x.mean() * y.mean(), y.mean() ** 2 - k]))
    assert np.ravel(fit.interval("b/a").pieces) == approx([-math.inf, low, high, math.inf])


def test_fixed_values_are_held_and_not_counted():
    fit = lk.fit("y ~ Normal", {"y": Y}, fixed={"mean": 5})
    assert dict(fit.estimates) == approx({"sd": math.sqrt(np.mean((Y - 5) ** 2))})
    assert (fit.nparams, fit.estimates["mean"], dict(fit.fixed)) == (1, 5, {"mean": 5})


def test_a_bound_that_binds_is_the_estimate_and_an_end():
    fit = lk.fit("y ~ Normal(m, 2)", {"y": Y}, bounds={"m": (None, 4)})
    lower = Y.mean() - math.sqrt((Y.mean() - 4) ** 2 + CUTOFF * 4 / len(Y))
    assert (fit.status, fit.estimates["m"]) == ("boundary", 4)
    assert math.isnan(fit.se["m"])
    assert ends(fit.interval("m")) == approx((lower, 4))


@pytest.mark.parametrize("start", [{"mean": -1e6}, {"sd": 1e-8}, {"mean": 0, "sd": 1e9}])
def test_a_poor_start_changes_nothing(start):
    assert lk.fit("y ~ Normal", {"y": Y}, start=start).estimates["sd"] == approx(Y.std())


@pytest.mark.parametrize("sign", [-1, 1])
def test_the_users_start_wins_a_tie(sign):
    fit = lk.fit("y ~ Normal(a^2, 1)", {"y": Y}, start={"a": sign})
    reach = math.sqrt(CUTOFF / len(Y))
    assert fit.estimates["a"] == approx(sign * math.sqrt(Y.mean()))
    expected = sorted(sign * np.sqrt([Y.mean() - reach, Y.mean() + reach]))
    assert np.ravel(fit.interval("a").pieces) == approx(expected)


def test_a_model_may_have_nothing_to_estimate():
    fit = lk.fit("y ~ Normal(0, 1)", {"y": [1.5]})
    assert fit.loglik == approx(stats.norm.logpdf(1.5))
    assert fit.nparams == 0 and fit.intervals().empty


def test_rows_are_filtered_and_those_with_empty_cells_are_left_out():
    data = {"y": [1, None, 3, 50, 8], "site": list("aaabc"), "unused": [None] * 5}
    fit = lk.fit("y ~ Poisson", data, where={"site": ["a", "c"]})
    assert (fit.nobs, fit.estimates["mean"]) == (3, approx(4))
    assert fit.to_dict()["data"]["rows_left_out"] == 1


def test_a_fit_is_immutable_and_pickles_and_ignores_later_changes_to_the_data():
    frame = pd.DataFrame({"y": Y})
    fit = lk.fit("y ~ Normal", frame)
    frame.loc[:, "y"] = 0.0
    with pytest.raises(AttributeError):
        fit.loglik = 0
    with pytest.raises(TypeError):
        fit.estimates["mean"] = 0
    for own in (fit, pickle.loads(pickle.dumps(fit))):
        assert ends(own.interval("mean + 0")) == approx(oracle.normal_mean_interval(Y))
    results = fit.test("mean = 4"), fit.profile("sd"), fit.interval("sd"), fit.robust()
    assert [str(pickle.loads(pickle.dumps(r))) for r in results] == [str(r) for r in results]


@pytest.mark.parametrize(
    "name", ["newton", "bfgs", "l-bfgs-b", "nelder-mead", "annealing", "grid", "BFGS"]
)
def test_every_optimiser_ends_at_the_verified_maximum(name):
    fit = lk.fit("y ~ Gamma", {"y": Y}, optimizer=name, start={"shape": 2, "scale": 1})
    shape, _, scale = stats.gamma.fit(Y, floc=0)
    assert list(fit.estimates.values()) == approx([shape, scale], rel=1e-6)
    record = fit.optimizer
    assert record.method == name.lower() and record.evaluations > 1 and record.message
    reached = stats.gamma.logpdf(Y, record.estimates["shape"], scale=record.estimates["scale"])
    assert record.loglik == approx(reached.sum())
    assert record.loglik == approx(fit.loglik, abs=0.1 if name == "grid" else 1e-5)


def test_brent_is_for_one_parameter():
    fit = lk.fit("y ~ Exponential", {"y": Y}, optimizer="brent")
    assert fit.optimizer.estimates["rate"] == approx(1 / Y.mean(), rel=1e-6)
    with pytest.raises(lk.ModelError, match="one parameter"):
        lk.fit("y ~ Gamma", {"y": Y}, optimizer="brent")
