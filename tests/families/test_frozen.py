import math

import numpy as np
import pytest
from families.table import binomial, gamma, law, normal, poisson

from likelier.algebra import constant, symbol
from likelier.errors import ModelError
from likelier.families import Distribution, find_family

STANDARD = law("Normal", mean=0, sd=1).frozen()


def test_the_standard_normal():
    assert STANDARD.pdf(1.5) == pytest.approx(0.1295, abs=5e-5)
    assert STANDARD.sf(1.5) == pytest.approx(0.0668, abs=5e-5)
    assert STANDARD.quantile(0.975) == pytest.approx(1.959964)
    assert (STANDARD.mean, STANDARD.variance, STANDARD.discrete) == (0, 1, False)
    assert repr(STANDARD) == "<Distribution Normal(mean=0, sd=1)>"


@pytest.mark.parametrize("method", ["pdf", "logpdf", "cdf", "logcdf", "sf", "logsf", "quantile"])
@pytest.mark.parametrize("case", [poisson, gamma], ids=str)
def test_results_take_the_shape_of_the_input(case, method):
    function = getattr(case.frozen(), method)
    assert type(function(0.5)) is float
    assert function([]).shape == (0,)
    np.testing.assert_array_equal(function([[0.5, math.nan]]), [[function(0.5), math.nan]])


def test_counts_between_whole_numbers():
    counts = poisson.frozen()
    assert counts.pdf(2.5) == 0
    assert counts.cdf(2.5) == counts.cdf(2)
    np.testing.assert_array_equal(counts.quantile(counts.cdf(np.arange(20))), np.arange(20))


@pytest.mark.parametrize("case", [normal, binomial, law("Truncated", gamma, low=2)], ids=str)
def test_samples_follow_their_seed_and_size(case):
    found = case.frozen()
    np.testing.assert_array_equal(found.sample(9, seed=1), found.sample(9, seed=1))
    assert (found.sample(9, seed=1) != found.sample(9, seed=2)).any()
    assert found.sample((2, 3)).shape == (2, 3)
    assert found.sample(0).shape == (0,)


@pytest.mark.parametrize(
    ("case", "message"),
    [
        (law("Normal", mean=0, sd=-1), "sd is -1, but it must be at least 0"),
        (law("Normal", mean=math.nan, sd=1), "mean is nan, but it must be a number"),
        (law("Normal", mean=0, sd=0), "do not go together|with sd = 0"),
        (law("Normal", mean=math.inf, sd=1), "with mean = inf"),
        (law("Binomial", n=5, p=1.2), "p is 1.2, but it must be from 0 to 1"),
        (law("Binomial", n=5.5, p=0.2), "n must be a whole number"),
        (law("Geometric", p=0), "with p = 0"),
        (law("Gamma", shape=0, scale=1), "with shape = 0"),
        (law("Exponential", rate=0), "with rate = 0"),
        (law("Uniform", low=2, high=2), "do not go together"),
        (law("Truncated", gamma, high=-1), "do not go together"),
        (law("Truncated", poisson, low=1.2, high=1.8), "do not go together"),
        (law("Truncated", law("Poisson", mean=0), low=1), "with mean = 0"),
        (law("Truncated", normal, low=2, high=1), "leaves no values"),
        (law("Mixture", normal, normal, gamma, weight1=0.7, weight2=0.7), "do not go together"),
        (law("Mixture", normal, poisson, weight=0.5), "one is for counts"),
        (law("Shifted", poisson, shift=0.5), "only by a whole number"),
        (law("Shifted", law("Hurdle", gamma, zero=0.2), shift=1), "put it inside"),
        (law("Hurdle", law("Hurdle", gamma, zero=0.2), zero=0.1), "Use Hurdle alone"),
    ],
    ids=str,
)
def test_bad_arguments_are_refused(case, message):
    with pytest.raises(ModelError, match=message):
        case.frozen()


def test_bad_input_is_refused():
    with pytest.raises(ModelError, match="sd must be given as a number"):
        Distribution(find_family("Normal")({"mean": constant(0), "sd": symbol("s")}), "Normal")
    with pytest.raises(ModelError, match=r"from 0 to 1, not 1\.5"):
        STANDARD.quantile([0.5, 1.5])
    with pytest.raises(ModelError, match="evaluated at numbers"):
        STANDARD.pdf("one")
    with pytest.raises(ModelError, match="size must be a whole number"):
        STANDARD.sample(-1)


@pytest.mark.parametrize(
    ("case", "mean", "variance"),
    [
        (law("Cauchy", loc=0, scale=1), math.nan, math.nan),
        (law("StudentT", df=2, loc=3, scale=1), 3, math.inf),
        (law("GPD", scale=1, shape=0.75), 4, math.inf),
        (law("GEV", loc=0, scale=1, shape=1), math.inf, math.inf),
        (law("Truncated", law("Cauchy", loc=0, scale=1), low=0), math.nan, math.nan),
    ],
    ids=str,
)
def test_moments_that_do_not_exist(case, mean, variance):
    found = case.frozen()
    np.testing.assert_array_equal([found.mean, found.variance], [mean, variance])
