"""Terms that can swap places keep one set of labels, whichever call asks."""

import numpy as np
import oracle
import pandas as pd
import pytest
from pytest import approx

import likelier as lk

MODEL = "y ~ Normal(a*exp(-j*t) + b*exp(-k*t))"
T = np.linspace(0, 6, 25)


def sample(seed):
    noise = np.random.default_rng(seed).normal(0, 0.25, len(T))
    return pd.DataFrame({"t": T, "y": 12 * np.exp(-2.5 * T) + 5 * np.exp(-0.3 * T) + noise})


def projected(y, *rates):
    """The log-likelihood at some rates, and their multipliers, by least squares."""
    design = np.exp(-np.outer(T, rates))
    multipliers = np.linalg.lstsq(design, y)[0]
    return oracle.normal_loglik(y - design @ multipliers), multipliers


@pytest.fixture(scope="module")
def answers():
    """For each seed: the top, and the multiplier, rate and its ends for the slow and fast term."""
    found = {}
    for seed in (0, 1):
        y = sample(seed)["y"].to_numpy()

        def loglik(*rates, y=y):
            return projected(y, *rates)[0]

        top, rates = oracle.maximum(loglik, [0.3, 2.5])
        multipliers, terms = projected(y, *rates)[1], []
        for multiplier, rate, other in zip(multipliers, rates, rates[::-1], strict=True):
            ends = [oracle.end(loglik, top, (rate, rate * far), [other]) for far in (0.6, 1.5)]
            terms.append((multiplier, rate, *ends))
        found[seed] = top, terms
    return found


def terms_of(table):
    return [
        (table["estimate"][multiplier], *table.loc[rate, ["estimate", "lower", "upper"]])
        for multiplier, rate in ("aj", "bk")
    ]


@pytest.mark.parametrize("seed", [0, 1])
def test_each_interval_belongs_to_the_term_of_its_estimate(answers, seed):
    (top, terms), fit = answers[seed], lk.fit(MODEL, sample(seed))
    assert (fit.status, fit.loglik) == ("ok", approx(top))
    assert fit.likelihood.loglik(fit.estimates) == approx(top)
    alone = {name: vars(fit.interval(name)) for name in "kbja"}
    together = lk.fit(MODEL, sample(seed)).intervals()
    found = terms_of(together)
    np.testing.assert_allclose(sorted(found), terms, rtol=1e-5)
    for name, interval in alone.items():
        assert [interval[column] for column in together] == approx(list(together.loc[name]))
        assert interval["lower"] < fit.estimates[name] < interval["upper"]
    assert fit.interval("j - k").estimate == approx(found[0][1] - found[1][1])


def test_groups_have_the_labels_of_single_fits_in_any_row_order(answers):
    frame = pd.concat([sample(seed).assign(g=seed) for seed in answers])
    table = lk.fit_groups(MODEL, frame.sample(frac=1, random_state=0), "g")
    for seed, (_, terms) in answers.items():
        alone = lk.fit(MODEL, sample(seed)).estimates
        expected = terms if alone["j"] < alone["k"] else terms[::-1]
        own = table[table["g"] == seed].set_index("parameter")
        np.testing.assert_allclose(terms_of(own), expected, rtol=1e-5)


@pytest.mark.parametrize(("start", "order"), [({"j": 0.1, "k": 4}, 1), ({"j": 4, "k": 0.1}, -1)])
def test_a_start_chooses_the_labels(answers, start, order):
    expected = answers[0][1][::order]
    fit = lk.fit(MODEL, sample(0), start=start)
    np.testing.assert_allclose(terms_of(fit.intervals()), expected, rtol=1e-5)
    grouped = lk.fit_groups(MODEL, sample(0).assign(g=0), "g", start=start)
    np.testing.assert_allclose(terms_of(grouped.set_index("parameter")), expected, rtol=1e-5)


@pytest.mark.parametrize(("time", "amount"), [(3600, 1e-9), (1e-4, 1e6)])
def test_units_do_not_change_the_labels(answers, time, amount):
    usual, terms = lk.fit(MODEL, sample(0)).estimates, answers[0][1]
    expected = np.array(terms if usual["j"] < usual["k"] else terms[::-1])
    found = terms_of(lk.fit(MODEL, sample(0) * [time, amount]).intervals())
    np.testing.assert_allclose(found, expected * [amount, *[1 / time] * 3], rtol=1e-5)


def test_terms_that_a_ridge_exchanges_have_no_labels():
    y = np.random.default_rng(0).normal(size=20)
    fit = lk.fit("y ~ Normal(mean=m, sd=sqrt(a^2 + b^2))", {"y": y})
    assert [fit.test(f"{name} = 0").statistic for name in "ab"] == [0, 0]
