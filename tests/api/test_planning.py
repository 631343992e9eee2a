import math

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import likelier as lk

ARMS = ("y ~ Bernoulli(p[arm])", {"arm": ["a", "b"]}, {"p[a]": 0.2, "p[b]": 0.4}, "p[a] = p[b]")
CRITICAL = stats.chi2.ppf(0.95, 1)


def divergence(p, q):
    return special.rel_entr(p, q) + special.rel_entr(1 - p, 1 - q)


def exact_power(n):
    a, b = np.meshgrid(*[np.arange(n + 1)] * 2)
    pooled = (a + b) / (2 * n)
    statistic = 2 * n * (divergence(a / n, pooled) + divergence(b / n, pooled))
    return (stats.binom.pmf(a, n, 0.2) * stats.binom.pmf(b, n, 0.4))[statistic > CRITICAL].sum()


def test_two_proportions_by_the_noncentral_chi_square():
    each = 2 * (divergence(0.2, 0.3) + divergence(0.4, 0.3))
    assert lk.power(*ARMS, n=50).power == approx(stats.ncx2.sf(CRITICAL, 1, 50 * each))
    size = lk.sample_size(*ARMS)
    assert (size.n, size.nobs, round(size.n_exact, 1)) == (82, 164, 81.2)
    assert stats.ncx2.sf(CRITICAL, 1, size.n_exact * each) == approx(0.8)


def test_two_proportions_by_simulation():
    found = lk.power(*ARMS, n=80, method="simulation", simulations=10_000)
    assert round(exact_power(80), 4) == 0.8016
    assert found.se == approx(math.sqrt(0.16 / 10_000), rel=0.03)
    assert found.power == approx(exact_power(80), abs=3 * found.se)
    assert exact_power(lk.sample_size(*ARMS, method="simulation").n) == approx(0.8, abs=0.025)


def test_a_continuous_response_with_a_nuisance_parameter_and_one_side():
    study = "y ~ Normal", None, {"mean": 1, "sd": 2}, "mean = 0"
    shift = math.sqrt(30 * math.log(1.25))
    found = [
        lk.power(*study, n=30, alternative=side, alpha=0.01).power for side in ("greater", "less")
    ]
    assert found == approx(stats.norm.cdf(np.array([shift, -shift]) + stats.norm.ppf(0.01)))


def test_several_responses_and_several_equations():
    found = lk.power(
        "a ~ Poisson(m); b ~ Normal(c, 1)", None, {"m": 3, "c": 0.5}, "m = 2, c = 0", n=9
    )
    noncentrality = 9 * (2 * (3 * math.log(1.5) - 1) + 0.25)
    assert (found.df, found.power) == (
        2,
        approx(stats.ncx2.sf(stats.chi2.ppf(0.95, 2), 2, noncentrality)),
    )


def test_under_the_null_power_is_alpha_and_no_size_is_enough():
    study = (*ARMS[:2], {"p": 0.3}, ARMS[3])
    assert lk.power(*study, n=100).power == approx(0.05)
    with pytest.raises(lk.ModelError, match="no study is large enough"):
        lk.sample_size(*study)


def test_the_truth_must_be_complete():
    with pytest.raises(lk.ModelError, match=r"needs a value for p\[b\]"):
        lk.power(*ARMS[:2], {"p[a]": 0.2}, ARMS[3])
