"""Sums over windows of whole numbers, and the two laws that rest on them."""

import numpy as np
import pytest
from families.table import law
from scipy import special, stats

from likelier.algebra import derivatives, evaluate, symbol
from likelier.special.windows import MOST_NODES, log_sum, thinned


def geometric_term(k, slope):
    return -slope * k


@pytest.mark.parametrize("count", [1, 7, MOST_NODES, MOST_NODES + 1, 5000, 1e7, 1e13])
def test_a_thinned_geometric_series_and_its_slopes(count):
    slope, t = symbol("slope"), 30 / count
    total = log_sum(geometric_term, 1, 0, thinned)(slope, 0, count - 1)
    gradient, hessian = derivatives(total, [slope])
    found = evaluate([total, *gradient, *hessian.values()], {"slope": t})
    due = [
        np.log(np.expm1(-30) / np.expm1(-t)),
        count / np.expm1(30) - 1 / np.expm1(t),
        (2 * np.sinh(t / 2)) ** -2 - (count / (2 * np.sinh(15))) ** 2,
    ]
    np.testing.assert_allclose(found, due, rtol=1e-11, atol=1e-20)


@pytest.mark.parametrize("mean", [0.01, 0.999, 17, 480.5, 6000.7])
@pytest.mark.parametrize("nu", [1e-7, 1e-3, 0.03, 0.7, 25, 4000])
def test_conway_maxwell_masses_have_their_mean_and_add_up_to_their_tails(mean, nu):
    found, y = law("COMPoisson", mean=mean, nu=nu).frozen(), np.arange(50 * mean + 60) // 1
    logs = found.logpdf(y)
    p = np.exp(logs)
    assert [p.sum(), p @ y] == pytest.approx([1, mean], rel=1e-11)
    assert found.variance == pytest.approx(p @ (y - mean) ** 2, rel=1e-9)
    at = np.unique(found.quantile([1e-9, 0.3, 0.8, 1 - 1e-6])).astype(int)
    # Neighbouring masses have the ratio rate/y^nu, at one rate throughout.
    rates = logs[at + 1] - logs[at] + nu * np.log(at + 1)
    np.testing.assert_allclose(rates, rates[0], rtol=1e-10, atol=1e-12)
    np.testing.assert_allclose(found.cdf(at), np.cumsum(p)[at], rtol=1e-10)
    np.testing.assert_allclose(found.sf(at), np.cumsum(p[::-1])[::-1][at + 1], rtol=1e-10)


@pytest.mark.parametrize("mean", [1e6, 1e12])
def test_conway_maxwell_at_huge_means(mean):
    y = np.floor(mean + np.sqrt(mean) * np.array([-30, -1, 0, 2, 30]))
    found, due = law("COMPoisson", mean=mean, nu=1).frozen(), law("Poisson", mean=mean).frozen()
    for name in ("logpdf", "logcdf", "logsf"):
        np.testing.assert_allclose(getattr(found, name)(y), getattr(due, name)(y), rtol=1e-8)
    y = mean * np.array([0, 0.1, 3, 90])
    found = law("COMPoisson", mean=mean, nu=0).frozen().logsf(y)
    np.testing.assert_allclose(found, -(y + 1) * np.log1p(1 / mean), rtol=1e-8)


@pytest.mark.parametrize("dispersion", [30, 1, 0.05, 0.046, 1e-3, 1e-7])
def test_a_tweedie_of_exponential_amounts_is_a_bessel_function(dispersion):
    found = law("Tweedie", mean=2, dispersion=dispersion, power=1.5).frozen()
    count, scale = 2 * np.sqrt(2) / dispersion, dispersion / np.sqrt(2)
    y = 2 * np.exp(np.sqrt(dispersion) * np.array([-3, -0.1, 0, 0.4, 1]))
    bessel = special.ive(1, 2 * np.sqrt(count * y / scale)) * np.sqrt(count / (scale * y))
    due = np.log(bessel) - (np.sqrt(count) - np.sqrt(y / scale)) ** 2
    np.testing.assert_allclose(found.logpdf(y), due, rtol=1e-11, atol=1e-11)
    # Y > y when a Poisson count of mean y/scale is below the number of amounts.
    np.testing.assert_allclose(found.sf(y), stats.ncx2.cdf(2 * count, 2, 2 * y / scale), rtol=1e-8)


@pytest.mark.parametrize("power", [2, 2 - 1e-9, 2 - 1e-5, 2 - 2e-5])
def test_a_tweedie_is_smooth_up_to_the_gamma(power):
    """Against a quartic through powers at which nothing is interpolated."""
    p, y, steps = symbol("p"), np.array([0.01, 1.5, 9]), -1e-3 * np.arange(1, 6)
    family = law("Tweedie", mean=2, dispersion=0.7, power=1.5).frozen().family
    family = type(family)(family.arguments | {"power": p})
    for expr in (family.logpdf(symbol("y")), *family.tails(symbol("y"))):
        gradient, hessian = derivatives(expr, [p])
        found = evaluate([expr, *gradient, *hessian.values()], {"p": power, "y": y}, True)
        (heights,) = evaluate([expr], {"p": 2 + steps[:, None], "y": y})
        due = np.polynomial.polynomial.polyfit(steps + (2 - power), heights, 4)
        for value, coefficient, rtol in zip(
            found, due * [[1], [1], [2], [0], [0]], (1e-10, 1e-7, 1e-3), strict=False
        ):
            np.testing.assert_allclose(value, coefficient, rtol=rtol)
