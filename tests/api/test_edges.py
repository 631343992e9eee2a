"""Maxima at the edge of a range, at infinity, or at the edge that the data allow."""

import math

import numpy as np
import oracle
import pytest
from oracle import CUTOFF, ends
from pytest import approx
from scipy import optimize, special, stats

import likelier as lk

INF = math.inf


def test_no_successes_give_exactly_zero_and_a_one_sided_interval():
    fit = lk.fit("y ~ Binomial(n, p)", {"y": [0, 0], "n": [12, 8]})
    assert (fit.status, fit.estimates["p"], fit.loglik) == ("boundary", 0, 0)
    assert math.isnan(fit.se["p"]) and "boundary" in fit.notes[0]
    assert ends(fit.interval("p")) == approx((0, -math.expm1(-CUTOFF / 40)))
    assert fit.interval("log(p)").estimate == -INF
    assert math.isnan(fit.interval("p", method="wald").upper)


def test_no_failures_yet():
    data = {"t": [3, 4, 5], "d": [0, 0, 0]}
    fit = lk.fit("Surv(t, d) ~ Exponential(mean=m)", data)
    assert (fit.estimates["m"], *ends(fit.interval("m"))) == approx((INF, 24 / CUTOFF, INF))
    assert lk.fit("Surv(t, d) ~ Weibull", data).status == "unidentified"


def test_a_negative_binomial_that_is_really_poisson():
    y = np.array([3, 4, 3, 5, 4, 3, 4, 2])
    fit, top = lk.fit("y ~ NegativeBinomial", {"y": y}), stats.poisson.logpmf(y, 3.5).sum()
    lower = oracle.end(lambda k: stats.nbinom.logpmf(y, k, k / (k + 3.5)), top, (0.5, 1e3))
    assert (fit.loglik, *fit.estimates.values()) == approx((top, 3.5, INF))
    assert fit.se["mean"] == approx(math.sqrt(3.5 / 8))
    assert ends(fit.interval("size")) == approx((lower, INF))


def test_a_t_that_is_really_normal():
    y = np.linspace(-1, 3, 12)
    fit = lk.fit("y ~ StudentT", {"y": y})
    assert list(fit.estimates.values()) == approx([INF, 1, y.std()])


def test_complete_separation():
    x, y = np.arange(8.0), np.repeat([0, 1], 4)
    fit = lk.fit("y ~ Bernoulli; logit(p) ~ x", {"x": x, "y": y})
    lower = oracle.end(lambda b: special.log_expit((2 * y - 1) * b * (x - 3.5)), 0, (0.01, 9))
    assert (fit.status, *fit.estimates.values()) == ("boundary", -INF, INF)
    assert ends(fit.interval("p.x")) == approx((lower, INF))


def test_partial_separation_leaves_the_rest_at_their_limits():
    data = {"g": list("abc"), "y": [3, 6, 10], "n": [10, 10, 10]}
    fit = lk.fit("y ~ Binomial(n); logit(p) ~ g", data)
    expected = [special.logit(0.3), special.logit(0.6) - special.logit(0.3), INF]
    assert list(fit.estimates.values()) == approx(expected)
    assert fit.se["p.Intercept"] == approx(math.sqrt(1 / 3 + 1 / 7))
    assert fit.nparams == 3


def test_a_saturating_curve_that_is_really_a_line():
    x = np.arange(1.0, 9)
    y = x + 0.05 * x**2 + np.array([0.2, -0.3, 0.1, 0.3, -0.2, -0.1, 0.2, -0.1])
    slope = x @ y / (x @ x)
    top = oracle.normal_loglik(y - slope * x)

    def loglik(half):
        shape = x / (half + x)
        return oracle.normal_loglik(y - shape * (shape @ y) / (shape @ shape))

    bounds = {"V": (0, None), "K": (0, None)}
    fit = lk.fit("y ~ Normal(V*x/(K + x), s)", {"x": x, "y": y}, bounds=bounds)
    assert (fit.status, fit.estimates["V"], fit.estimates["K"]) == ("boundary", INF, INF)
    assert (fit.loglik, fit.interval("V/K").estimate) == approx((top, slope), abs=1e-5)
    assert ends(fit.interval("K")) == approx((oracle.end(loglik, top, (1, 1e4)), INF), rel=1e-5)


def test_a_decay_that_is_really_a_line():
    x = np.arange(10.0)
    y = 20 - x - 0.08 * x**2 + np.tile([0.3, -0.3], 5)
    top = oracle.normal_loglik(y - np.polyval(np.polyfit(x, y, 1), x))
    fit = lk.fit("y ~ Normal(c + a*exp(-k*x), s)", {"x": x, "y": y}, bounds={"k": (0, None)})
    assert [fit.estimates[name] for name in "cak"] == [-INF, INF, 0]
    assert fit.loglik == approx(top, abs=1e-5)


@pytest.mark.parametrize(
    ("family", "limit"),
    [("LogNormal", stats.norm), ("Gamma", stats.norm), ("Weibull", stats.gumbel_l)],
)
def test_a_shift_goes_to_minus_infinity_for_data_skewed_the_wrong_way(family, limit):
    y = 10 - stats.gamma.ppf((np.arange(25) + 0.5) / 25, 0.9 if family == "Weibull" else 6)
    fit = lk.fit(f"y ~ Shifted({family})", {"y": y})
    assert (fit.status, fit.estimates["shift"]) == ("boundary", -INF)
    assert fit.loglik == approx(limit.logpdf(y, *limit.fit(y)).sum(), abs=1e-5)
    assert -INF < fit.interval("shift").upper < y.min()


def test_a_truncated_normal_that_is_really_exponential():
    y = stats.gamma.ppf((np.arange(20) + 0.5) / 20, 0.6)
    fit = lk.fit("y ~ Truncated(Normal, low=0)", {"y": y})
    assert list(fit.estimates.values()) == [-INF, INF]
    assert fit.loglik == approx(-20 * (math.log(y.mean()) + 1), abs=1e-5)


def test_an_edge_of_the_support_has_two_degrees_of_freedom():
    fit = lk.fit("y ~ Uniform(0, top)", {"y": [0.4, 2.5, 1.1, 1.9]})
    assert (fit.status, fit.estimates["top"]) == ("boundary", 2.5)
    assert ends(fit.interval("top")) == approx((2.5, 2.5 * 0.05 ** (-1 / 4)))
    test = fit.test("top = 4")
    assert (test.df, test.pvalue) == (2, approx((2.5 / 4) ** 4))
    assert (fit.test("top = 2").statistic, fit.test("top = 2").pvalue) == (INF, 0)


def test_a_shifted_exponential():
    y = np.array([5.3, 6.1, 5.05, 7.9, 5.6, 6.6])
    fit, excess = lk.fit("y ~ Shifted(Exponential(mean=m))", {"y": y}), y.mean() - y.min()
    assert dict(fit.estimates) == approx({"m": excess, "shift": 5.05})
    lower = y.mean() - excess * 0.05 ** (-1 / 6)
    assert ends(fit.interval("shift")) == approx((lower, 5.05))


def test_an_argument_that_may_not_leave_its_range_stops_a_free_parameter():
    x, y = np.arange(5.0), np.array([0, 0, 1, 3, 6])
    fit = lk.fit("y ~ Poisson(a + b*x)", {"x": x, "y": y})
    assert (fit.status, fit.estimates["a"], fit.estimates["b"]) == ("boundary", 0, approx(1))

    def loglik(a, b):
        return stats.poisson.logpmf(y, a + b * x)

    upper = oracle.end(loglik, loglik(0, 1).sum(), (1e-6, 2), [1])
    assert ends(fit.interval("a")) == approx((0, upper))


def test_a_maximum_on_the_edge_of_a_shape_beats_a_lower_one_inside():
    y = stats.genpareto.rvs(-0.2, size=15, random_state=np.random.default_rng(3))
    fit = lk.fit("y ~ GPD", {"y": y})
    assert list(fit.estimates.values()) == approx([y.max(), -1])
    assert fit.loglik == approx(-15 * math.log(y.max()))


def test_an_end_that_is_truly_infinite():
    fit = lk.fit("y ~ InverseGaussian(m, 0.5)", {"y": [0.5, 3.0]})

    def deviance(m):
        return 0.5 * 2 * 1.75 * (1 / m - 1 / 1.75) ** 2 - CUTOFF

    assert fit.status == "ok"
    assert ends(fit.interval("m")) == approx((optimize.brentq(deviance, 0.1, 1.75), INF))


def test_a_ratio_of_two_estimates_at_opposite_edges_is_infinite():
    fit = lk.fit("y ~ Binomial(10, p[g])", {"y": [0, 10], "g": ["a", "b"]})
    found = fit.interval("logit(p[b]) - logit(p[a])")
    lower = 2 * special.logit(math.exp(-CUTOFF / 40))
    assert (found.estimate, *ends(found)) == approx((INF, lower, INF))


@pytest.mark.parametrize("offset", [0, 1e-12])
@pytest.mark.parametrize(
    ("quantity", "estimate", "expected"),
    [
        ("(a - b)^2", 0, (0, 2 * CUTOFF)),
        ("abs(a)", 0, (0, CUTOFF**0.5)),
        ("1 + a^2", 1, (1, 1 + CUTOFF)),
        ("a*b", 0, (-CUTOFF / 2, CUTOFF / 2)),
        ("a^3", 0, (-(CUTOFF**1.5), CUTOFF**1.5)),
    ],
)
def test_a_quantity_with_no_slope_at_the_estimate(quantity, estimate, expected, offset):
    data = {"y": [offset - 1, offset + 1], "z": [-1, 1]}
    fit = lk.fit("y ~ Normal(a, sqrt(2)); z ~ Normal(b, sqrt(2))", data)
    found = fit.interval(quantity)
    assert (found.estimate, *ends(found)) == approx((estimate, *expected), rel=1e-6, abs=1e-9)
    assert fit.test(f"{quantity} = {expected[1]}").pvalue == approx(0.05)


def test_zero_inflation_that_vanishes_in_every_level_has_finite_upper_ends():
    """Far along the flat directions, the intercept is a difference of vast numbers."""
    rng = np.random.default_rng(1)
    x, level = rng.normal(size=120), np.repeat(["u", "v"], 60)
    data = {"x": x, "b": level, "y": rng.binomial(8, special.expit(0.4 * x - 0.5))}
    fit = lk.fit("y ~ ZeroInflated(Poisson); log(mean) ~ x; logit(zero) ~ b", data)

    def held(intercept):
        zero = np.where(level == "u", special.expit(intercept), 0)

        def misfit(b):
            chance = stats.poisson.pmf(data["y"], np.exp(b[0] + b[1] * x))
            return -np.log(zero * (data["y"] == 0) + (1 - zero) * chance).sum()

        return -optimize.minimize(misfit, [1, 0], method="BFGS").fun

    upper = optimize.brentq(lambda a: held(-40) - held(a) - CUTOFF / 2, -10, 0)
    assert ends(fit.interval("zero.Intercept")) == approx((-INF, upper), rel=1e-4)


@pytest.mark.parametrize(
    ("half", "name"), [("exp(k))+0.1)", "k"), ("K)+0.1); log(K) ~ 1", "K.Intercept")]
)
def test_a_log_reaches_minus_infinity_though_its_exponential_underflows(half, name):
    """There a blank row's 0/0 looks like a bound."""
    dose = np.tile([0, 1, 2, 3], 10)
    count = np.tile([0, 5, 4, 3], 10)
    fit = lk.fit(f"y ~ Poisson(mean=V*dose/(dose + {half}", {"dose": dose, "y": count})

    def held(k):
        def misfit(top):
            return -stats.poisson.logpmf(count, top * dose / (dose + np.exp(k)) + 0.1).sum()

        return -optimize.minimize_scalar(misfit, bounds=(1, 20), method="bounded").fun

    upper = optimize.brentq(lambda k: held(-40) - held(k) - CUTOFF / 2, -10, 2)
    assert (fit.status, fit.estimates[name]) == ("boundary", -INF)
    assert ends(fit.interval(name)) == approx((-INF, upper), rel=1e-4)


@pytest.mark.parametrize(("text", "change"), [("2*a", lambda a: 2 * a), ("a^2", np.square)])
def test_an_expression_that_a_bound_holds_at_zero_has_the_interval_of_its_parameter(text, change):
    x, y = np.arange(1.0, 5), np.array([-1, 0.5, -2, -0.3])
    found = lk.fit("y ~ Normal(mean=a*x, sd=1)", {"x": x, "y": y}, bounds={"a": (0, None)})
    upper = max(np.roots([x @ x, -2 * x @ y, -CUTOFF]))
    assert ends(found.interval(text)) == pytest.approx((0, change(upper)))
    assert found.test(f"{text} = {change(upper)}").statistic == pytest.approx(CUTOFF)
    assert found.predict({"x": [3]})["upper"][0] == pytest.approx(3 * upper)


@pytest.mark.parametrize(("null", "a"), [("2*a = 1", 0.5), ("3*a = 1", 1 / 3), ("a^2 = 1", 1)])
def test_a_null_on_an_expression_that_a_bound_holds_at_zero(null, a):
    fit = lk.fit("y ~ Normal(a, 1)", {"y": [-1, -2]}, bounds={"a": (0, None)})
    assert fit.test(null).statistic == approx((1 + a) ** 2 + (2 + a) ** 2 - 5)


@pytest.mark.parametrize("shape", [6, 38])
def test_a_positive_parameter_far_below_its_unit_is_not_at_zero(shape):
    t = 100 * np.random.default_rng(0).weibull(shape, 40)

    def profile(log_r):
        def loglik(k):
            return (np.log(k) + log_r + (k - 1) * np.log(t) - np.exp(log_r + k * np.log(t))).sum()

        middle = -log_r / np.log(t).mean()
        return -optimize.minimize_scalar(lambda k: -loglik(k), (0.99 * middle, middle)).fun

    k, _, scale = stats.weibull_min.fit(t, floc=0)
    best = -k * math.log(scale)
    fit = lk.fit("t ~ Weibull(k, r^(-1/k))", {"t": t})
    assert (fit.status, math.log(fit.estimates["r"])) == ("ok", approx(best, rel=1e-4))
    for end in ends(fit.interval("r")):
        assert 2 * (profile(best) - profile(math.log(end))) == approx(CUTOFF, abs=1e-4)


def test_intervals_that_meet_bounds_in_many_groups():
    """The mean of each row is a + b*x with a known sd, so every profile has a closed form."""
    x, rng = np.linspace(0, 2, 8), np.random.default_rng(3)
    y = 0.5 + 0.6 * x + rng.normal(0, 0.6, (40, 8))
    data = {"g": np.arange(40).repeat(8), "x": np.tile(x, 40), "y": y.ravel()}
    table = lk.fit_groups("y ~ Normal(a + b*x, 0.6)", data, "g", bounds={"a": (0, 1), "b": (0, 1)})

    def profile(b, y):
        return (((y - np.clip((y - b * x).mean(), 0, 1) - b * x) / 0.6) ** 2).sum()

    for own, row in zip(y, table.query("parameter == 'b'").itertuples(), strict=True):
        least = min(profile(b, own) for b in (row.estimate, *np.linspace(0, 1, 1001)))
        for end, bound in ((row.lower, 0), (row.upper, 1)):
            if profile(bound, own) - least < CUTOFF:
                assert end == bound
            else:
                assert profile(end, own) - least == approx(CUTOFF, abs=1e-5)


@pytest.mark.parametrize("bounds", [(-1, 1), (None, 1), (1e-40, None), (0, 1e-21)])
def test_a_minute_multiplier_with_bounds(bounds):
    x = np.linspace(3100, 3800, 12)
    y = (x / x[-1]) ** 6 + 0.05 * np.random.default_rng(0).normal(size=12)

    def profile(a):
        def cost(b):
            return -oracle.normal_loglik(y - a * x**b)

        middle = -math.log(a) / math.log(x[-1])
        return -optimize.minimize_scalar(cost, (middle, middle + 1e-3)).fun

    fit = lk.fit("y ~ Normal(a*x^b)", {"x": x, "y": y}, bounds={"a": bounds})
    found = fit.interval("a")
    assert 0 < found.lower < found.estimate <= found.upper < 1e-18
    for end in set(ends(found)) - set(bounds):
        assert 2 * (fit.loglik - profile(end)) == approx(CUTOFF, abs=1e-4)
