"""What must hold for any model, on seeded data."""

import functools
import math

import numpy as np
import oracle
import pandas as pd
import pytest
from pytest import approx
from scipy import stats

import likelier as lk

MODELS = [
    "size ~ Gamma",
    "size ~ Weibull(k, s); log(s) ~ x",
    "size ~ GEV",
    "size ~ Cauchy",
    "size ~ Laplace(a + b*x)",
    "size ~ Normal(a*x/(h + x))",
    "count ~ NegativeBinomial(m); log(m) ~ x + g",
    "count ~ ZeroInflated(Poisson)",
    "Surv(size, seen) ~ LogLogistic",
    "seen ~ Bernoulli(Phi(a + b*x))",
]
CASES = [(model, seed) for model in MODELS for seed in (0, 1)] + [
    ("size ~ GPD", 1),
    ("size ~ Normal(a + b*min(x, c))", 1),
    ("size ~ Normal(a + b*exp(-k*x))", 1),
    ("seen ~ Bernoulli(Phi(b*(x - c)))", 1),
]
EDGES = {-math.inf, -1, 0, math.inf}


def sample(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0.2, 5, 21)
    size = 6 * x / (1 + x) * rng.gamma(12, 1 / 12, 21)
    count = rng.negative_binomial(3, 3 / (4 + x)) * (rng.random(21) > 0.1)
    return pd.DataFrame(
        {"x": x, "g": list("abc") * 7, "size": size, "count": count, "seen": rng.random(21) < 0.7}
    )


def numbers(fit):
    return fit.intervals().iloc[:, :4].to_numpy()


@functools.cache
def fitted(model, seed):
    return lk.fit(model, sample(seed))


@pytest.fixture(params=CASES, ids=str)
def case(request):
    model, seed = request.param
    return model, sample(seed), fitted(model, seed)


def test_row_order_does_not_matter(case):
    model, data, fit = case
    shuffled = lk.fit(model, data.sample(frac=1, random_state=1))
    np.testing.assert_allclose(numbers(shuffled), numbers(fit), rtol=1e-5, atol=1e-7)


def test_weights_are_repeated_rows(case):
    model, data, _ = case
    data = data.assign(w=np.arange(21) % 4 + (np.arange(21) == 1))
    weighted, repeated = (
        lk.fit(model, data, weights="w"),
        lk.fit(model, data.loc[data.index.repeat(data["w"])]),
    )
    np.testing.assert_allclose(numbers(weighted), numbers(repeated), rtol=1e-5, atol=1e-7)
    assert (weighted.loglik, weighted.bic) == approx((repeated.loglik, repeated.bic))


def test_the_p_value_at_an_end_is_one_minus_the_level_and_no_less_towards_an_edge(case):
    fit, tested = case[2], 0
    for name in fit.estimates:
        found = fit.interval(name, 0.9)
        for side, end in ((-1, found.lower), (1, found.upper)):
            if end not in EDGES:
                assert fit.test(f"`{name}` = {end!r}").pvalue == approx(0.1, rel=1e-4)
                tested += 1
                continue
            for far in (1e3, 1e9):
                value = side * far if math.isinf(end) else end - side / far
                test = fit.test(f"`{name}` = {value!r}", alpha=0.1)
                assert test.statistic < stats.chi2.ppf(0.9, 1) and not test.reject
    assert tested >= 2


def test_the_cases_have_a_bound_and_both_infinities_among_their_ends():
    tables = [fitted(*case).intervals(0.9)[["lower", "upper"]] for case in CASES]
    assert {-math.inf, -1, math.inf} <= set(np.concatenate(tables).ravel())


def test_no_random_point_beats_the_maximum(case):
    fit, rng = case[2], np.random.default_rng(0)
    spread = 10 ** rng.uniform(-4, 0.5, 20_000)
    points = {
        name: min(value, 1e3) * (1 + spread * rng.normal(size=20_000)) + (value == 0) * spread
        for name, value in fit.estimates.items()
    }
    assert fit.loglik - 0.05 < fit.likelihood.loglik(points).max() <= fit.loglik + 1e-9


@pytest.mark.parametrize("unit", [1e-9, 1e9])
@pytest.mark.parametrize(
    ("model", "powers"),
    [
        ("size ~ Gamma", [0, 1]),
        ("size ~ GEV", [1, 1, 0]),
        ("size ~ StudentT(4)", [1, 1]),
        ("size ~ InverseGaussian", [1, 1]),
        ("size ~ Uniform", [1, 1]),
        ("size ~ Laplace(a + b*x)", [1, 0, 1]),
        ("size ~ Normal(a*x/(h + x))", [1, 1, 1]),
        ("size ~ Normal(a*(1 - exp(-k*x)))", [1, -1, 1]),
        ("count ~ Poisson(m); log(m) ~ x", [0, -1]),
    ],
)
def test_units_change_only_the_units_of_the_answer(model, powers, unit):
    data = sample(0)
    scaled = lk.fit(model, data.assign(size=data["size"] * unit, x=data["x"] * unit))
    expected = numbers(lk.fit(model, data)) * unit ** np.array(powers)[:, None]
    np.testing.assert_allclose(numbers(scaled), expected, rtol=1e-5)


@pytest.mark.parametrize(
    "model", ["size ~ Normal(a + b*x)", "size ~ Logistic; loc ~ x", "size ~ Gumbel(a + b*x)"]
)
def test_offsets_of_a_billion_change_only_the_intercept(model):
    data = (sample(0)[["x", "size"]] * 1024).round() / 1024
    moved = lk.fit(model, data + np.array([1.7e9, 1e9]))
    np.testing.assert_allclose(numbers(moved)[1:], numbers(lk.fit(model, data))[1:], rtol=1e-4)


@pytest.mark.parametrize(
    ("first", "quantity", "second", "name"),
    [
        ("size ~ Gamma", "shape*scale", "size ~ Gamma(k, mean=m)", "m"),
        ("size ~ Gamma", "1/scale", "size ~ Gamma(k, rate=r)", "r"),
        ("size ~ Normal", "sd/mean", "size ~ Normal(m, cv*m)", "cv"),
        ("size ~ Normal(a*x/(h + x))", "a/h", "size ~ Normal(s*x/(1 + x/h))", "s"),
        ("count ~ NegativeBinomial", "log(size)", "count ~ NegativeBinomial(m, exp(u))", "u"),
    ],
)
def test_the_parametrisation_does_not_matter(first, quantity, second, name):
    data = sample(1)[["x", "size", "count"]]
    one, other = lk.fit(first, data).interval(quantity), lk.fit(second, data).interval(name)
    assert (one.estimate, one.se, one.lower, one.upper) == approx(
        (other.estimate, other.se, other.lower, other.upper), rel=1e-5
    )


@pytest.mark.parametrize(
    ("curve", "term", "t"),
    [
        ("a*exp(b*t)", "t", 100 + np.arange(10.0)),
        ("a*exp(b*t)", "t", 1000 + np.arange(10.0)),
        ("a*t^b", "log(t)", 1e9 * np.arange(1, 11)),
        ("a*t^b", "log(t)", 1e-9 * np.arange(1, 11)),
        ("a*exp(-b/t)", "I(-1/t)", 300 + np.arange(10.0)),
    ],
)
def test_a_multiplier_far_from_the_data_is_the_exponential_of_an_intercept(curve, term, t):
    data = {"t": t, "y": [1, 0, 2, 1, 3, 2, 5, 4, 7, 9]}
    fit, linear = (
        lk.fit(f"y ~ Poisson({curve})", data),
        lk.fit(f"y ~ Poisson; log(mean) ~ {term}", data),
    )
    found, expected = numbers(fit), numbers(linear)
    assert np.log(found[0, [0, 2, 3]]) == approx(expected[0, [0, 2, 3]], rel=1e-6)
    assert found[1] == approx(expected[1], rel=1e-5)
    assert fit.test(f"a = {float(found[0, 2])!r}").pvalue == approx(0.05, rel=1e-4)
    assert fit.likelihood.loglik(fit.estimates) == approx(linear.loglik)


@pytest.mark.parametrize("rate", ["b", "b[g]"])
def test_a_multiplier_for_each_level_is_the_exponential_of_its_intercept(rate):
    counts = [3, 2, 2, 4, 3, 2, 5, 4, 7, 6, 6, 4, 5, 7, 6, 9, 7, 8, 11, 9]
    data = {"t": np.tile(1990 + np.arange(10.0), 2), "g": np.repeat(["p", "q"], 10), "y": counts}
    found = numbers(lk.fit(f"y ~ Poisson(a[g]*exp({rate}*t))", data))
    expected = numbers(lk.fit(f"y ~ Poisson(exp(a[g] + {rate}*t))", data))
    assert np.log(found[:2, [0, 2, 3]]) == approx(expected[:2, [0, 2, 3]], rel=1e-6)
    assert found[2:] == approx(expected[2:], rel=1e-5)


def test_labels_that_read_as_one_number_stay_apart_in_new_rows():
    data = {"plot": ["1.1", "1.1", "1.10", "1.10"], "y": [1, 3, 20, 40]}
    fit = lk.fit("y ~ Poisson(m[plot])", data)
    assert fit.simulate(seed=1)["plot"].tolist() == data["plot"]
    predicted = fit.predict(data)
    assert predicted["plot"].tolist() == data["plot"]
    assert predicted["estimate"].tolist() == approx([2, 2, 30, 30])


def test_a_multiplier_beyond_the_range_of_doubles_is_refused():
    with pytest.raises(lk.FitError, match="a is beyond the range"):
        lk.fit("y ~ Poisson(a*exp(b*t))", {"t": 1.7e9 + np.arange(4), "y": [1, 3, 6, 14]})


@pytest.mark.parametrize(("order", "side", "rounded"), [(1, 0, 0), (-1, 1, np.inf)])
def test_an_end_beyond_the_range_of_doubles_is_rounded(order, side, rounded):
    data = {"t": 1990 + np.arange(10.0), "y": [1, 0, 2, 1, 3, 2, 5, 4, 7, 9][::order]}
    found = lk.fit("y ~ Poisson(a*exp(b*t))", data).interval("a")
    logged = lk.fit("y ~ Poisson(exp(a + b*t))", data).interval("a")
    ends, logs = (found.lower, found.upper), (logged.lower, logged.upper)
    assert abs(logs[side]) > 800
    assert ends[side] == rounded
    assert np.log(ends[1 - side]) == approx(logs[1 - side], rel=1e-6)
    assert found.note.startswith(f"The {('lower', 'upper')[side]} end is beyond the range")


def test_turning_every_angle_changes_no_test_or_residual():
    y = np.array([3, 3.1, -3, -2.9, 2.8, -3.1, 2.9, -2.7, 3.05, -3.05])
    near_pi, near_0 = (lk.fit("y ~ VonMises", {"y": v}) for v in (y, np.angle(-np.exp(1j * y))))
    assert near_pi.residuals() == approx(near_0.residuals())
    for method in ("lr", "wald", "bootstrap"):
        expected = near_0.test(f"loc = {3.1 - math.pi}", "less", method=method).pvalue
        assert near_pi.test("loc = 3.1", "less", method=method).pvalue == approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    "curve",
    [
        "K/(1 + (K/N0 - 1)*exp(-r*t))",
        "K*N0*exp(r*t)/(K + N0*(exp(r*t) - 1))",
        "N0*K/(N0 + (K - N0)*exp(-r*t))",
        "1/(1/K + (1/N0 - 1/K)/exp(r*t))",
        "K/(1 + A*exp(r)^(-t))",
    ],
)
def test_every_spelling_of_a_curve_on_calendar_years_has_one_answer(curve):
    t = np.arange(1990.0, 2011)
    y = 80 / (1 + np.exp(-0.2 * (t - 2000))) + np.random.default_rng(0).normal(size=21)

    def loglik(r, top, middle):
        return oracle.normal_loglik(y - top / (1 + np.exp(-r * (t - middle))))

    top, best = oracle.maximum(loglik, [0.2, 80, 2000])
    expected = [oracle.end(loglik, top, (best[0], far), best[1:]) for far in (0.15, 0.3)]
    fit = lk.fit(f"y ~ Normal({curve})", {"t": t, "y": y})
    assert (fit.loglik, *oracle.ends(fit.interval("r"))) == approx((top, *expected), rel=1e-6)
