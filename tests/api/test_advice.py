"""Whoever follows a suggestion gets the model that they meant."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pytest import approx
from scipy import stats

import likelier as lk

_rng = np.random.default_rng(0)
DATA = pd.DataFrame(
    {
        **{name: _rng.choice(list("uvw"), 90) for name in "ab"},
        **{name: _rng.uniform(1, 2, 90) for name in ("x", "z", "mu", "entry", "body mass")},
        "y": 2 + _rng.exponential(size=90),
        "dead": _rng.integers(2, size=90),
    }
)


def refusal(model):
    with pytest.raises(lk.ModelError) as caught:
        lk.fit(model, DATA)
    return str(caught.value).split("\n")[0]


@pytest.mark.parametrize(
    "term", ["x^2", "(x - 1)^2", "(x - z)^2", "x/2", "1/x", "2*x", "(x + z)^0.5", "log(x)/log(2)"]
)
def test_plain_arithmetic_is_sent_inside_i(term):
    assert f"write I({term})" in refusal(f"y ~ Normal; mean ~ {term}")


@pytest.mark.parametrize(
    ("left", "offered"),
    [
        ("Surv(x, y, type='interval2')", "Write Interval(x, y) ~ Weibull"),
        ("Surv(y, dead, type='left')", "Interval(low, high) is for any other"),
        ("Surv(x, y, dead, type='interval')", "Interval(low, high) is for any other"),
    ],
)
def test_other_forms_of_surv_keep_their_kind_of_censoring(left, offered):
    assert offered in refusal(f"{left} ~ Weibull")


@pytest.mark.parametrize("response", ["log(y)", "`body mass`"])
def test_the_linear_model_offered_keeps_the_response(response):
    offered = refusal(f"{response} ~ x + z").partition("write ")[2]
    y = np.log(DATA["y"]) if "log" in response else DATA["body mass"]
    assert lk.fit(offered, DATA).loglik == approx(smf.ols("y ~ x + z", DATA.assign(y=y)).fit().llf)


@pytest.mark.parametrize(
    ("name", "ours"),
    [("dnbinom", "NegativeBinomial"), ("dlnorm", "LogNormal"), ("dbetabinom", "BetaBinomial")],
)
def test_a_density_of_r_is_given_its_own_family(name, ours):
    assert re.findall(r"is (\w+)\(", refusal(f"y ~ {name}")) == [ours]


@pytest.mark.parametrize(
    "family",
    [
        *("nbinom", "NBinomial", "quasipoisson", "ZIPoisson", "Gaussian", "HalfNormal", "GED"),
        *("InverseGamma", "LogitNormal", "Weibull3", "Multinomial", "scipy.nbinomial"),
    ],
)
def test_another_distribution_is_not_taken_for_a_slip(family):
    assert "Did you mean" not in refusal(f"y ~ {family}")


@pytest.mark.parametrize(
    ("slip", "family"),
    [("Nromal", "Normal"), ("lognormal", "LogNormal"), ("Gama", "Gamma"), ("gev", "GEV")],
)
def test_a_slip_is_corrected(slip, family):
    assert refusal(f"y ~ {slip}").endswith(f"Did you mean {family!r}?")


@pytest.mark.parametrize("model", ["y ~ Normal(m*{}(x))", "y ~ Normal; mean ~ z + {}(x)"])
@pytest.mark.parametrize("function", ["sinh", "asin", "exp2", "trunc", "log1m"])
def test_another_function_is_not_offered(model, function):
    assert "The functions are" in refusal(model.format(function))


def test_a_mean_is_not_taken_for_the_mean_of_the_logarithm():
    assert "Did you mean" not in refusal("y ~ LogNormal; log(mean) ~ x")
    with pytest.raises(lk.ModelError, match="The choices are"):
        lk.fit("y ~ LogNormal", DATA).interval("mean")


@pytest.mark.parametrize(
    ("term", "phrase"),
    [("x > 1 & z > 1", "I(x > 1 & z > 1)"), ("1 < x < 2", "whole product inside one I()")],
)
def test_two_conditions_stay_one_term(term, phrase):
    assert phrase in refusal(f"y ~ Normal; mean ~ {term}")


def test_a_link_is_kept_when_it_must_leave_the_left_side():
    assert "mu = exp(a + b*x)" in refusal("y ~ Gamma(mean=m); log(m) = c + d*x")


def test_a_chi_square_is_not_called_a_negative_log_likelihood():
    def chi_square(m):
        return ((DATA["y"] - m) ** 2).sum()

    with pytest.raises(lk.FitError, match="chi-square, returns='deviance'"):
        lk.fit_function(chi_square, {"m": 1})
    found = lk.fit_function(chi_square, {"m": 1}, returns="deviance").interval("m")
    assert found.upper == approx(stats.norm.ppf(0.975, DATA["y"].mean(), 90**-0.5))
    with pytest.raises(lk.ModelError, match="The choices are"):
        lk.fit_function(chi_square, {"m": 1}, returns="negloglik")
