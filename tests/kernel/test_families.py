"""Both paths over every family: against each other, against SciPy and against differences."""

import numpy as np
import pytest
from families import exact
from kernel.helpers import bound, on_path
from mpmath import mp
from scipy import special, stats

from likelier.families import family_names
from likelier.kernel import Kernel

N_ROWS = 61


def _inflated(d, zero):
    return lambda y: np.log(zero * (y == 0) + (1 - zero) * d.pmf(y))


def _hurdle(d, zero):
    return lambda y: np.where(y == 0, np.log(zero), np.log(1 - zero) + d.logpmf(y) - d.logsf(0))


def _categories(shares):
    return stats.rv_discrete(values=(np.arange(len(shares)) + 1, shares))


# The model, its parameters, the law to draw from, and the log-density if it is not that law's.
CASES = [
    ("Bernoulli(p)", [0.3], stats.bernoulli(0.3)),
    ("Binomial(20, p)", [0.3], stats.binom(20, 0.3)),
    ("Binomial(2000, p)", [0.7], stats.binom(2000, 0.7)),
    ("BetaBinomial(20, p, t)", [0.25, 8], stats.betabinom(20, 2, 6)),
    ("Poisson(m)", [500], stats.poisson(500)),
    ("NegativeBinomial(m, k)", [6, 2], stats.nbinom(2, 0.25)),
    ("NegativeBinomial(m, k)", [480, 20], stats.nbinom(20, 0.04)),
    ("Geometric(p)", [0.3], stats.geom(0.3, loc=-1)),
    ("Normal(m, s)", [1, 2], stats.norm(1, 2)),
    ("StudentT(v, m, s)", [4, 1, 2], stats.t(4, 1, 2)),
    ("Cauchy(m, s)", [1, 2], stats.cauchy(1, 2)),
    ("Logistic(m, s)", [1, 2], stats.logistic(1, 2)),
    ("Laplace(m, s)", [1, 2], stats.laplace(1, 2)),
    ("SkewNormal(m, s, a)", [1, 2, 3], stats.skewnorm(3, 1, 2)),
    ("Gumbel(m, s)", [1, 2], stats.gumbel_r(1, 2)),
    ("GEV(m, s, k)", [1, 2, 0.2], stats.genextreme(-0.2, 1, 2)),
    ("Exponential(r)", [2], stats.expon(scale=0.5)),
    ("Gamma(k, s)", [3, 2], stats.gamma(3, scale=2)),
    ("Gamma(k, s)", [300, 2], stats.gamma(300, scale=2)),
    ("Weibull(k, s)", [1.5, 2], stats.weibull_min(1.5, scale=2)),
    ("Weibull(k, s)", [150, 2], stats.weibull_min(150, scale=2)),
    ("LogNormal(m, s)", [0, 2], stats.lognorm(2)),
    ("LogLogistic(k, s)", [3, 2], stats.fisk(3, scale=2)),
    ("InverseGaussian(m, k)", [2, 4], stats.invgauss(0.5, scale=4)),
    ("Gompertz(k, r)", [0.5, 0.1], stats.gompertz(0.2, scale=2)),
    ("GeneralizedGamma(m, s, q)", [0, 0.25, -0.5], stats.gengamma(4, -2, scale=2)),
    ("GPD(s, k)", [2, 0.2], stats.genpareto(0.2, scale=2)),
    ("Beta(a, b)", [2, 3], stats.beta(2, 3)),
    ("Uniform(a, b)", [1, 4], stats.uniform(1, 3)),
    ("VonMises(m, k)", [0.5, 2], stats.vonmises(2, 0.5)),
    ("Ordinal(0)", [-1, 0.5], _categories(np.diff([0, *special.expit([-1, 0.5]), 1]))),
    ("Categorical()", [-1, 0.5], _categories(special.softmax([0, -1, 0.5]))),
    ("ZeroInflated(Poisson(m), w)", [2, 0.3], stats.poisson(2), _inflated(stats.poisson(2), 0.3)),
    ("Hurdle(Poisson(m), w)", [2, 0.3], stats.poisson(2), _hurdle(stats.poisson(2), 0.3)),
    ("Truncated(Normal(m, s), 0, 5)", [1, 2], stats.truncnorm(-0.5, 2, 1, 2)),
    ("Shifted(Exponential(r), c)", [2, 1], stats.expon(1, 0.5)),
    (
        "Mixture(Normal(a, 1), Normal(b, 2), w)",
        [0, 3, 0.4],
        stats.norm(2, 2),
        lambda y: np.log(0.4 * stats.norm.pdf(y) + 0.6 * stats.norm.pdf(y, 3, 2)),
    ),
]
CENSORED = (
    "BetaBinomial(20",
    "StudentT",
    "Normal",
    "Gamma",
    "Weibull",
    "VonMises",
    "Skew",
    "Gompertz",
    "General",
)
SERIES = {
    "COMPoisson": ([3.2, 1.6], stats.poisson(3)),
    "Tweedie": ([2, 1.3, 1.4], stats.poisson(2)),
}
"""Their sums share tables between rows, so they have no compiled form."""


def _check(model, values, expected):
    x = model.coordinates.point(np.array(values, float))
    step = 1e-6
    points = np.vstack([x, x + step * np.eye(len(x)), x - step * np.eye(len(x))])
    value, gradient, hessian = on_path("numba", model.blocks, points)
    for found, plain in zip(
        (value, gradient, hessian), on_path("numpy", model.blocks, points), strict=True
    ):
        np.testing.assert_allclose(found, plain, rtol=1e-11, atol=1e-11 * np.abs(plain).max())
    assert value[0] == pytest.approx(expected, rel=1e-10)
    for function, slope in ((value, gradient[0]), (gradient, hessian[0])):
        above, below = np.split(function[1:], 2)
        tolerance = 1e-5 * np.abs(slope).max()
        np.testing.assert_allclose((above - below) / (2 * step), slope, atol=tolerance)


def _draws(law):
    return law.rvs(size=N_ROWS, random_state=np.random.default_rng(1)).astype(float)


def test_the_cases_cover_every_family():
    assert {case[0].split("(")[0] for case in CASES} | set(SERIES) >= set(_BUILT_IN)


_BUILT_IN = family_names()


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case[0]} at {case[1]}")
def test_densities(case):
    text, values, law, *own = case
    y = _draws(law)
    density = own[0] if own else getattr(law, "logpmf", None) or law.logpdf
    _check(bound(f"y ~ {text}", {"y": y}), values, density(y).sum())


@pytest.mark.parametrize("name", SERIES)
def test_a_series_stays_on_numpy_when_numba_is_asked_for(name, monkeypatch):
    values, law = SERIES[name]
    model, due = (
        bound(f"y ~ {name}", {"y": _draws(law)}),
        getattr(exact, name)(*map(mp.mpf, values)),
    )
    monkeypatch.setenv("LIKELIER_KERNEL", "numba")
    x = model.coordinates.point(np.array([values], float))
    found = Kernel(model.blocks)(x, np.zeros(1, np.intp))[0]
    assert found == pytest.approx([sum(float(mp.log(due.pdf(y))) for y in _draws(law))], rel=1e-8)


@pytest.mark.parametrize("start", CENSORED)
def test_tails(start):
    """These families between them reach every special function that tails use."""
    text, values, law = next(case for case in CASES if case[0].startswith(start))
    y = _draws(law)
    model = bound(f"Surv(y, seen) ~ {text}", {"y": y, "seen": np.zeros(N_ROWS)})
    _check(model, values, law.logsf(y).sum())
