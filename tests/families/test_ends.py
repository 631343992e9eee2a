"""Arguments exactly at an end of their range."""

import math

import numpy as np
import pytest
from families.table import binomial, law, normal, poisson
from scipy import stats

from likelier.algebra import constant, differentiate, evaluate, symbol
from likelier.families import find_family

INF = math.inf
Y = symbol("y")
COUNTS = np.arange(-1.0, 14)
REALS = np.array([-40, -1.5, 0, 0.7, 9])


def certain(value):
    return stats.rv_discrete(values=([value], [1.0]))


LIMITS = [
    (law("Bernoulli", p=0), certain(0)),
    (law("Bernoulli", p=1), certain(1)),
    (law("Binomial", n=9, p=0), certain(0)),
    (law("Binomial", n=9, p=1), certain(9)),
    (law("Binomial", n=900, p=0), certain(0)),
    (law("Binomial", n=0, p=0.4), certain(0)),
    (law("BetaBinomial", n=9, p=0, theta=2), certain(0)),
    (law("BetaBinomial", n=9, p=1, theta=2), certain(9)),
    (law("BetaBinomial", n=9, p=0, theta=INF), certain(0)),
    (law("BetaBinomial", n=0, p=0.4, theta=2), certain(0)),
    (law("BetaBinomial", n=9, p=0.3, theta=INF), stats.binom(9, 0.3)),
    (law("BetaBinomial", n=9, p=0.3, theta=0), stats.rv_discrete(values=([0, 9], [0.7, 0.3]))),
    (law("Poisson", mean=0), certain(0)),
    (law("NegativeBinomial", mean=0, size=2), certain(0)),
    (law("NegativeBinomial", mean=0, size=INF), certain(0)),
    (law("NegativeBinomial", mean=3.5, size=INF), stats.poisson(3.5)),
    (law("Geometric", p=1), certain(0)),
    (law("COMPoisson", mean=0, nu=2), certain(0)),
    (law("COMPoisson", mean=3, nu=0), stats.geom(0.25, loc=-1)),
    (law("COMPoisson", mean=3.5, nu=1), stats.poisson(3.5)),
    (law("COMPoisson", mean=3.25, nu=INF), stats.bernoulli(0.25, loc=3)),
    (law("COMPoisson", mean=3, nu=INF), certain(3)),
    (law("SkewNormal", loc=0, scale=2, shape=0), stats.norm(0, 2)),
    (law("SkewNormal", loc=0, scale=2, shape=INF), stats.halfnorm(0, 2)),
    (law("Gompertz", shape=0, rate=2), stats.expon(scale=0.5)),
    (law("GeneralizedGamma", loclog=0, scalelog=2, shape=0), stats.lognorm(2)),
    (law("GeneralizedGamma", loclog=0, scalelog=0.5, shape=1), stats.weibull_min(2)),
    (law("GeneralizedGamma", loclog=0, scalelog=0.5, shape=0.5), stats.gamma(4, scale=0.25)),
    (law("Tweedie", mean=3, dispersion=0.5, power=2), stats.gamma(2, scale=1.5)),
    (law("StudentT", df=INF, loc=1, scale=2), stats.norm(1, 2)),
    (law("GEV", loc=1, scale=20, shape=-1), stats.genextreme(1, 1, 20)),
    (law("GPD", scale=9, shape=-1), stats.uniform(0, 9)),
    (law("ZeroInflated", poisson, zero=0), stats.poisson(3.2)),
    (law("ZeroInflated", poisson, zero=1), certain(0)),
    (law("ZeroInflated", law("Poisson", mean=0), zero=0.3), certain(0)),
    (law("Hurdle", poisson, zero=1), certain(0)),
    (law("Mixture", poisson, binomial, weight=0), stats.binom(12, 0.3)),
    (law("Mixture", poisson, binomial, weight=1), stats.poisson(3.2)),
    (law("Mixture", normal, law("Cauchy", loc=0, scale=1), weight=1), stats.norm(1.5, 2)),
    (law("Truncated", normal), stats.norm(1.5, 2)),
    (law("Truncated", poisson, low=2, high=2), certain(2)),
]
IDS = [str(case) for case, _ in LIMITS]


def logs_of(reference, discrete):
    y = COUNTS if discrete else REALS
    with np.errstate(all="ignore"):
        density = reference.logpmf(y) if discrete else reference.logpdf(y)
        return y, [density, reference.logcdf(y), reference.logsf(y)]


@pytest.mark.parametrize(("case", "reference"), LIMITS, ids=IDS)
def test_constants_at_an_end_give_the_limit(case, reference):
    found = case.frozen()
    y, due = logs_of(reference, found.discrete)
    np.testing.assert_allclose([found.logpdf(y), found.logcdf(y), found.logsf(y)], due, 1e-9, 1e-15)
    assert [found.mean, found.variance] == pytest.approx([reference.mean(), reference.var()])
    levels = [0.01, 0.45, 0.99]
    np.testing.assert_allclose(found.quantile(levels), reference.ppf(levels), rtol=1e-10)
    draws = found.sample(2000, seed=1)
    np.testing.assert_allclose((draws <= y[:, None]).mean(1), reference.cdf(y), atol=0.05)


@pytest.mark.parametrize(("case", "reference"), LIMITS, ids=IDS)
def test_symbols_at_an_end_give_the_limit(case, reference):
    values = {}

    def named(argument):
        values[name := f"a{len(values)}"] = argument.value
        return symbol(name)

    family = case.frozen().family.rebuilt(named)
    y, due = logs_of(reference, family.discrete)
    found = evaluate([family.log_density(Y), *family.log_tails(Y)], values | {"y": y})
    np.testing.assert_allclose(found, due, rtol=1e-9, atol=1e-15)


@pytest.mark.parametrize(
    ("case", "name", "y", "slope"),
    [
        (law("Binomial", n=9, p=0), "p", 0, -9),
        (law("Binomial", n=900, p=1), "p", 900, 900),
        (law("Poisson", mean=0), "mean", 0, -1),
        (law("NegativeBinomial", mean=0, size=2), "mean", 0, -1),
        (law("COMPoisson", mean=0, nu=2), "mean", 0, -1),
        (law("Geometric", p=1), "p", 0, 1),
        (law("ZeroInflated", poisson, zero=0), "zero", 0, math.expm1(3.2)),
        (law("ZeroInflated", poisson, zero=1), "zero", 0, -math.expm1(-3.2)),
        (law("Mixture", poisson, binomial, weight=0), "weight", 0, math.exp(-3.2) / 0.7**12 - 1),
    ],
    ids=str,
)
def test_slope_at_an_end(case, name, y, slope):
    known = case.frozen().family
    family = find_family(case.name)(known.arguments | {name: symbol("a")}, known.parts)
    outputs = [constant(0), *differentiate([family.logpdf(Y)], symbol("a"))]
    found = evaluate(outputs, {"a": case.given[name], "y": y}, absorbing=True)[1]
    assert found == pytest.approx(slope, rel=1e-12)
