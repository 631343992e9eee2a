"""Quantiles, moments, samplers and the public view of every case in the table."""

import math

import numpy as np
import pytest
from families.exact import mass
from families.table import EXTREME, ORDINARY, declared, law
from mpmath import mp
from scipy import stats

from likelier.algebra import evaluate, symbol
from likelier.families import catalogue, check_family, family_names, find_family

BUILT_IN = {name: find_family(name) for name in family_names()}
LEVELS = np.array([1e-200, 1e-20, 0.003, 0.4, 0.8, 1 - 2.0**-40])
WITH_TAILS = [case for case in ORDINARY + EXTREME if case.has_tails]


def test_the_table_covers_every_form_of_every_family():
    covered = {(case.name, *dict.fromkeys(map(declared, case.given))) for case in ORDINARY}
    due = {(name, *form) for name, family in BUILT_IN.items() for form in family.forms}
    assert due <= covered


def test_the_catalogue_lists_each_family_with_its_arguments():
    entries = {entry.name: entry for entry in catalogue()}
    assert list(entries) == family_names()
    assert entries["Gamma"].arguments == "shape, scale | shape, rate | shape, mean"
    assert entries["Mixture"].arguments == "d1, d2, ..., weight"
    assert find_family("Gaussian") is None


@pytest.mark.parametrize("case", ORDINARY, ids=str)
def test_parts_agree_with_each_other(case):
    family = case.frozen().family
    assert check_family(case.kind, case.given, parts=family.parts, draws=20_000) is None


@pytest.mark.parametrize("case", [case for case in WITH_TAILS if not case.is_at_a_limit], ids=str)
def test_constant_arguments_give_the_exact_values(case):
    law = case.frozen()
    with mp.workdps(40):
        exact = case.exact(map(mp.mpf, case.symbolic()[1].values()))
        due = [
            [float(v) for v in (exact.pdf(y), *exact.tails(y))] for y in map(mp.mpf, case.points)
        ]
    found = [law.pdf(case.points), law.cdf(case.points), law.sf(case.points)]
    np.testing.assert_allclose(
        np.transpose(found), due, rtol=1e-9 if case in ORDINARY else 1e-6, atol=1e-300
    )


@pytest.mark.parametrize("case", WITH_TAILS, ids=str)
def test_quantiles_invert_the_tails(case):
    law = case.frozen()
    y = law.quantile(LEVELS)
    assert not np.isnan(y).any()
    assert (y[1:] >= y[:-1]).all()
    assert tuple(law.quantile([0, 1])) == law.support

    # The quantile may be off by rounding in its own size or in that of the whole distribution.
    size = np.abs(y) + (0 if law.support[0] == 0 else abs(y[3]))
    slack = 1e-13 * np.where(np.isfinite(y), size, 0) + 1e-320
    with np.errstate(over="ignore"):
        before = np.where(np.isinf(y), np.nextafter(y, 0), y - np.maximum(slack, law.discrete))
    after = y + (np.floor(slack) if law.discrete else slack)
    if case.name == "VonMises":  # Its tails wrap round.
        before, after = np.clip([before, after], *law.support)
    odds = np.log(LEVELS) - np.log1p(-LEVELS)
    allowed = 1e-9 * (1 + np.abs(odds)) + law.discrete * 1e-15 / (1 - LEVELS)
    assert (law.logcdf(before) - law.logsf(before) <= odds + allowed).all()
    assert (law.logcdf(after) - law.logsf(after) >= odds - allowed).all()


@pytest.mark.parametrize("case", ORDINARY, ids=str)
def test_intervals_wide_and_narrow(case):
    law, (family, point) = case.frozen(), case.symbolic()
    cuts = law.quantile([1e-9, 0.2, 0.7, 1 - 1e-9])
    # Powers of two keep the widths exact under a shift.
    units = np.exp2(np.frexp(cuts)[1])
    widths = np.array([[1], [3]]) if law.discrete else np.outer(np.exp2([-44, -19, -10]), units)
    low = np.concatenate([np.tile(cuts, len(widths)), cuts[:-1], [-math.inf, cuts[2], cuts[2]]])
    high = np.concatenate([(cuts + widths).ravel(), cuts[1:], [cuts[1], math.inf, cuts[1]]])
    expr = family.log_between(symbol("low"), symbol("high"))
    (found,) = evaluate([expr], point | {"low": low, "high": high})
    with mp.workdps(60):
        exact = case.exact(map(mp.mpf, point.values()))
        due = [
            float(mp.log(mass(exact, mp.mpf(a), mp.mpf(b)))) for a, b in zip(low, high, strict=True)
        ]
    # Close to a moving end of the support, rounding in the end itself is magnified.
    np.testing.assert_allclose(found, due, rtol=1e-7, atol=1e-12)


@pytest.mark.parametrize("theta", [0.01, 3, 5e3, 4e4, 1e7, 1e30, math.inf])
def test_long_beta_binomial_tails_are_sums_of_its_masses(theta):
    found = law("BetaBinomial", n=40_000, p=0.3, theta=theta).frozen()
    masses, y = found.logpdf(np.arange(40_001)), np.array([7, 3001, 11_900, 12_200, 36_000])
    np.testing.assert_allclose(found.logcdf(y[:3]), np.logaddexp.accumulate(masses)[y[:3]], 1e-9)
    beyond = np.logaddexp.accumulate(masses[::-1])[::-1]
    np.testing.assert_allclose(found.logsf(y[3:]), beyond[y[3:] + 1], 1e-9)


@pytest.mark.parametrize("theta", [0.01, 5, 1e4])
def test_a_beta_binomial_of_many_trials_is_its_beta(theta):
    found = law("BetaBinomial", n=1e12, p=0.3, theta=theta).frozen()
    due, shares = stats.beta(0.3 * theta, 0.7 * theta), np.array([0.25, 0.299, 0.31])
    np.testing.assert_allclose(found.cdf(1e12 * shares), due.cdf(shares), rtol=1e-4)


def test_a_sliver_of_a_normal_is_uniform():
    flat = law("Truncated", law("Normal", mean=1, sd=1e30), low=-1, high=4).frozen()
    assert [flat.mean, flat.variance, flat.quantile(0.3)] == pytest.approx([1.5, 25 / 12, 0.5])


@pytest.mark.parametrize("case", WITH_TAILS, ids=str)
def test_tails_beyond_the_support(case):
    law, y = case.frozen(), [-math.inf, math.inf]
    assert (list(law.pdf(y)), list(law.cdf(y)), list(law.sf(y))) == ([0, 0], [0, 1], [1, 0])


@pytest.mark.parametrize("case", [case for case in EXTREME if case.has_tails], ids=str)
def test_samplers_at_extreme_arguments(case):
    law = case.frozen()
    y = law.sample(4000, seed=1)
    assert not np.isnan(y).any()
    cuts = np.unique(law.quantile([0.1, 0.3, 0.5, 0.7, 0.9]))
    # Shapes of 0.01 put much of the mass within rounding of an end.
    cuts = cuts[np.isfinite(cuts) & (law.discrete | (cuts < law.support[1]))]
    np.testing.assert_allclose((y <= cuts[:, None]).mean(1), law.cdf(cuts), atol=0.035)


def textbook_moments(case):
    g = {name: mp.mpf(value) for name, value in case.given.items()}
    shape, gamma = g.get("shape"), mp.gamma
    if case.name == "Weibull":
        first, second = (g["scale"] ** k * gamma(1 + k / shape) for k in (1, 2))
    elif case.name == "LogLogistic":
        first, second = (
            g["scale"] ** k / mp.sincpi(k / shape) if k < shape else mp.inf for k in (1, 2)
        )
    elif case.name == "GEV":
        one, two = gamma(1 - shape), gamma(1 - 2 * shape)
        return g["loc"] + g["scale"] * (one - 1) / shape, (g["scale"] / shape) ** 2 * (two - one**2)
    else:
        kappa, flat = g["kappa"], mp.pi**2 / 3
        if kappa > 1e6:
            return g["loc"], 1 / kappa + 1 / (2 * kappa**2)
        waves = mp.fsum((-1) ** k * mp.besseli(k, kappa) / k**2 for k in range(1, 40))
        return g["loc"], flat + 4 * waves / mp.besseli(0, kappa)
    return first, second - first**2 if second < mp.inf else mp.inf


@pytest.mark.parametrize(
    "case",
    [
        case
        for case in EXTREME
        if case.name in ("Weibull", "LogLogistic", "GEV", "VonMises") and not case.is_at_a_limit
    ],
    ids=str,
)
def test_moments_that_would_cancel(case):
    law = case.frozen()
    with mp.workdps(640 if case.given.get("shape") == 1e-300 else 60):
        due = [float(moment) for moment in textbook_moments(case)]
    assert [law.mean, law.variance] == pytest.approx(due, rel=1e-9, abs=0)
