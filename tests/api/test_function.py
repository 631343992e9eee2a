import math
import pickle

import numpy as np
import oracle
import pytest
from oracle import CUTOFF, ends
from pytest import approx
from scipy import stats

import likelier as lk

Y = np.array([4.1, 5.9, 3.2, 7.7, 5.0, 6.4, 2.9])
START = {"m": 0, "s": 1}


def rows(m, s):
    return stats.norm.logpdf(Y, m, s)


@pytest.mark.parametrize("total", [False, True])
@pytest.mark.parametrize(("returns", "factor"), [("loglik", 1), ("nll", -1), ("deviance", -2)])
def test_each_kind_of_result_gives_the_same_fit(returns, factor, total):
    combine = np.sum if total else np.asarray
    fit = lk.fit_function(lambda m, s: factor * combine(rows(m, s)), START, returns)
    assert (fit.loglik, fit.estimates["s"]) == approx((oracle.normal_loglik(Y - Y.mean()), Y.std()))
    assert fit.se["s"] == approx(Y.std() / math.sqrt(14))
    assert ends(fit.interval("m")) == approx(oracle.normal_mean_interval(Y))
    assert math.isnan(fit.nobs) if total else fit.nobs == 7


def test_residuals_on_calendar_years_give_least_squares():
    x = np.arange(2001.0, 2008)
    fit = lk.fit_function(lambda a, b: Y - a - b * x, {"a": 0, "b": 0}, "residuals")
    peer = stats.linregress(x, Y)
    assert list(fit.estimates.values()) == approx([peer.intercept, peer.slope])
    assert list(fit.se.values()) == approx(
        np.array([peer.intercept_stderr, peer.stderr]) * math.sqrt(5 / 7)
    )
    assert fit.nparams == 3
    assert fit.test("b = 0").statistic == approx(-7 * math.log(1 - peer.rvalue**2))


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_units_do_not_matter(unit):
    start, bounds = {"m": unit, "s": unit}, {"s": (0, None)}
    fit = lk.fit_function(lambda m, s: stats.norm.logpdf(Y * unit, m, s), start, bounds=bounds)
    assert np.divide(ends(fit.interval("m")), unit) == approx(oracle.normal_mean_interval(Y))


def slopes(m, s):
    return {"m": np.sum(Y - m) / s**2, "s": np.sum((Y - m) ** 2 / s**3 - 1 / s)}


def test_a_gradient_is_used_and_checked():
    fit = lk.fit_function(rows, START, gradient=slopes)
    assert fit.se["m"] == approx(Y.std() / math.sqrt(7))
    assert pickle.loads(pickle.dumps(fit)).profile("m", values=[3]).loglik == approx(
        [oracle.normal_loglik(Y - 3)]
    )
    with pytest.raises(lk.ModelError, match="slope of the function in s"):
        lk.fit_function(rows, START, gradient=lambda m, s: [slopes(m, s)["m"], 1.0])


def test_the_function_is_never_called_outside_its_bounds():
    def loglik(p, n):
        assert 0 <= p <= 1
        return n * math.log(1 - p)

    fit = lk.fit_function(loglik, {"p": 0.5}, bounds={"p": (0, 1)}, fixed={"n": 20})
    assert (fit.status, fit.estimates["p"]) == ("boundary", 0)
    assert fit.interval("p").upper == approx(-math.expm1(-CUTOFF / 40))


@pytest.mark.parametrize(
    ("factor", "returns", "advice"), [(-1, "loglik", "'nll'"), (1, "nll", "'loglik'")]
)
def test_the_wrong_sign_is_named(factor, returns, advice):
    with pytest.raises(lk.FitError, match=f"wrong sign.*pass returns={advice}"):
        lk.fit_function(lambda m, s: factor * rows(m, s).sum(), START, returns)


def test_an_error_in_the_function_is_not_swallowed():
    def broken(m):
        if m > 1:
            raise KeyError("a slip")
        return -((m - 3) ** 2)

    with pytest.raises(KeyError, match="a slip"):
        lk.fit_function(broken, {"m": 0})


@pytest.mark.parametrize(
    ("function", "start", "message"),
    [
        (rows, {"m": 0}, "'s'"),
        (rows, {"m": 0, "s": -1}, "not finite"),
        (lambda m: None, {"m": 0}, "must return numbers"),
    ],
)
def test_mistakes_are_named(function, start, message):
    with pytest.raises(lk.ModelError, match=message):
        lk.fit_function(function, start)


def test_a_formula_that_dissolves_in_rounding_never_gives_a_peak_made_of_noise():
    y, bounds = [5, 6, 4, 7, 5, 6, 3], {"m": (0, None), "k": (0, None)}
    try:
        fit = lk.fit_function(
            lambda m, k: stats.nbinom.logpmf(y, k, k / (k + m)), {"m": 5, "k": 1}, bounds=bounds
        )
    except lk.FitError as error:
        # Whether the limit shows before the noise does varies with SciPy's build.
        assert error.status == "not_converged"
    else:
        assert list(fit.estimates.values()) == approx([np.mean(y), math.inf], rel=1e-5)


def test_a_higher_peak_than_the_one_at_the_start_is_found():
    y = [-10, -9.5, 10, 10.1]
    top, (best,) = oracle.maximum(lambda m: stats.cauchy.logpdf(y, m), [10])
    fit = lk.fit_function(lambda m: stats.cauchy.logpdf(y, m), {"m": -9})
    assert (fit.loglik, fit.estimates["m"], len(fit.interval("m").pieces)) == approx((top, best, 2))


def test_residuals_on_timestamps():
    x = 1.7e9 + np.arange(7.0)
    fit = lk.fit_function(lambda a, b: Y - a - b * x, {"a": 0, "b": 0}, "residuals")
    assert fit.estimates["b"] == approx(stats.linregress(x, Y).slope, abs=1e-4)


def test_the_variance_of_residuals_is_shown():
    y = np.array([1.0, 4, 2, 8, 5])
    fit = lk.fit_function(lambda m: (y - m) / 0.5, {"m": 1}, returns="residuals")
    assert fit.to_dict()["residual_variance"] == approx(4 * y.var())
    assert "Residual variance 24 " in " ".join(str(fit).split())
    assert "estimated as 24 " in fit.notes[0]
    known = lk.fit_function(lambda m: ((y - m) / 0.5) ** 2, {"m": 1}, returns="deviance")
    assert known.se["m"] == approx(0.5 / 5**0.5)
