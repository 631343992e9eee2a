"""Linear predictors that run to infinity, and the limiting model that is left."""

import math

import numpy as np
import oracle
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from oracle import CUTOFF, ends
from pytest import approx
from scipy import optimize, special, stats

import likelier as lk

INF = math.inf


@pytest.fixture(scope="module")
def counts():
    """Level c has no events."""
    rng = np.random.default_rng(0)
    x, g = rng.uniform(-1, 1, 24), np.tile(list("abc"), 8)
    return pd.DataFrame({"x": x, "g": g, "y": rng.poisson(2 * np.exp(0.7 * x)) * (g != "c")})


@pytest.mark.parametrize(
    ("model", "response", "family"),
    [
        ("y ~ Poisson(m); log(m) ~ x + g", "y", sm.families.Poisson()),
        ("y ~ Binomial(9, m); logit(m) ~ x + g", "y + I(9 - y)", sm.families.Binomial()),
    ],
    ids=["Poisson", "Binomial"],
)
def test_a_level_with_no_events_leaves_the_fit_of_the_other_rows(counts, model, response, family):
    fit = lk.fit(model, counts)
    peer = smf.glm(f"{response} ~ x + g", counts.query("g != 'c'"), family=family).fit(tol=1e-13)
    assert (fit.status, fit.loglik) == ("boundary", approx(peer.llf))
    assert fit.estimates["m.g[T.c]"] == -INF and math.isnan(fit.se["m.g[T.c]"])
    for name, estimate in peer.params.items():
        assert (fit.estimates[f"m.{name}"], fit.se[f"m.{name}"]) == approx(
            (estimate, peer.bse[name]), abs=1e-7
        )


def poisson_profile(counts, held):
    """The log-likelihood as a function of the coefficient of one column, by statsmodels."""
    columns = pd.get_dummies(counts[["x", "g"]], drop_first=True, dtype=float).assign(one=1.0)
    columns = columns.loc[:, columns.any()]

    def loglik(value):
        rest, offset = columns.drop(columns=held), value * columns[held]
        return sm.GLM(counts["y"], rest, sm.families.Poisson(), offset=offset).fit(tol=1e-12).llf

    return loglik


def test_the_intervals_beside_a_level_with_no_events(counts):
    fit, others = lk.fit("y ~ Poisson(m); log(m) ~ x + g", counts), counts.query("g != 'c'")
    peer = smf.glm("y ~ x + g", others, family=sm.families.Poisson()).fit(tol=1e-13)
    slope, empty = poisson_profile(others, "x"), poisson_profile(counts, "g_c")
    expected = [oracle.end(slope, peer.llf, (peer.params["x"], far)) for far in (-2, 4)]
    assert ends(fit.interval("m.x")) == approx(expected, rel=1e-6)
    upper = oracle.end(empty, peer.llf, (-6, 0))
    assert ends(fit.interval("m.g[T.c]")) == approx((-INF, upper), rel=1e-6)


def test_a_reference_level_with_no_events_leaves_the_contrast_of_the_others(counts):
    fit = lk.fit("y ~ Poisson(m); log(m) ~ g", counts.replace({"g": {"a": "c", "c": "a"}}))
    assert list(fit.estimates.values()) == [-INF, INF, INF]
    a, b = counts.groupby("g")["y"].sum()[["a", "b"]]

    def loglik(contrast):
        return stats.binom.logpmf(b, a + b, special.expit(contrast))

    best = math.log(b / a)
    expected = [oracle.end(loglik, loglik(best), (best, far)) for far in (-3, 3)]
    found = fit.interval("m.g[T.b] - m.g[T.c]")
    assert (found.estimate, *ends(found)) == approx((best, *expected), abs=1e-7)


def test_separation_that_needs_two_covariates():
    u = np.array([-2, -1.5, -1, 0, 0.5, 1, 2, 2.5, -2, -1, -0.5, 0, 1, 1.5, 2, 3])
    gap = np.array(
        [-0.3, -1, -0.4, -0.6, -0.2, -1.2, -0.5, -0.3, 0.4, 0.2, 1, 0.5, 0.3, 0.9, 0.2, 1]
    )
    v, y = gap - u, gap > 0

    def loglik(b, c, a):
        return special.log_expit(np.sign(gap) * (a + b * u + c * v))

    fit = lk.fit("y ~ Bernoulli; logit(p) ~ u + v", {"u": u, "v": v, "y": y})
    assert (fit.status, fit.loglik) == ("boundary", approx(0, abs=1e-6))
    assert (fit.estimates["p.u"], fit.estimates["p.v"]) == (INF, INF)
    lowest_u = oracle.end(loglik, 0, (1, 20), [3, 0])
    lowest_v = oracle.end(lambda c, b, a: loglik(b, c, a), 0, (1, 20), [3, 0])
    assert ends(fit.interval("p.u")) == approx((lowest_u, INF), rel=1e-6)
    assert ends(fit.interval("p.v")) == approx((lowest_v, INF), rel=1e-6)
    # The dividing line can pass on either side of the origin.
    assert ends(fit.interval("p.Intercept")) == (-INF, INF)


def test_rows_on_the_dividing_line_still_give_the_intercept():
    u = np.array([-2, -1, 0, 1, 2, -2, 0, 1, 2, -1, 0, 1])
    side = np.array([0, 0, 0, 0, 0, -1, -1, -1, 1, 1, 1, 1])
    y = np.append([1, 0, 1, 1, 0], side[5:] > 0)
    fit = lk.fit("y ~ Bernoulli; logit(p) ~ u + v", {"u": u, "v": side - u, "y": y})
    peer = sm.Logit(y[:5], sm.add_constant(u[:5])).fit(disp=False)
    assert fit.loglik == approx(peer.llf)
    assert list(fit.estimates.values()) == approx([peer.params[0], INF, INF], abs=1e-7)
    found = fit.interval("p.u - p.v")
    assert (found.estimate, found.se) == approx((peer.params[1], peer.bse[1]), abs=2e-6)


def test_a_zero_part_that_separates():
    # Every row above x = 13 is 0, and no other is, so the rest are a plain Poisson sample.
    x = np.arange(20.0)
    y = np.append(1 + np.random.default_rng(0).poisson(4, 14), np.zeros(6, int))

    def loglik(mean, a, b):
        zero, counted = special.expit(a + b * (x - 13.5)), stats.poisson.pmf(y, mean)
        return np.log(zero * (y == 0) + (1 - zero) * counted)

    def plain(mean):
        return stats.poisson.logpmf(y[:14], mean).sum()

    mean = y[:14].mean()
    fit = lk.fit("y ~ ZeroInflated(Poisson(m), z); logit(z) ~ x", {"x": x, "y": y})
    assert (fit.status, fit.loglik) == ("boundary", approx(plain(mean)))
    assert dict(fit.estimates) == approx({"m": mean, "z.Intercept": -INF, "z.x": INF})
    expected = [oracle.end(plain, plain(mean), (mean, far)) for far in (1, 20)]
    assert ends(fit.interval("m")) == approx(expected, rel=1e-6)
    lower = oracle.end(lambda b, m, a: loglik(m, a, b), plain(mean), (0.1, 5), [mean, 0])
    assert ends(fit.interval("z.x")) == approx((lower, INF), rel=1e-5)


@pytest.mark.parametrize(
    ("predictor", "bounds"), [("a + b*x", {}), ("a + b*x", {"b": (0, None)}), ("a + exp(b)*x", {})]
)
def test_separation_is_a_boundary_in_any_spelling(predictor, bounds):
    data = {"x": [-3, -2, -1, 1, 2, 3], "y": [0, 0, 0, 1, 1, 1]}
    fit = lk.fit(f"y ~ Bernoulli(p=expit({predictor}))", data, bounds=bounds)
    assert (fit.status, fit.loglik, fit.estimates["b"]) == ("boundary", 0, INF)


def test_a_zero_part_with_no_zeros_in_one_level_leaves_the_other_its_interval():
    y, g = [0, 2, 5, 0, 4, 0, 7, 0, 3, 5, 1, 2, 8, 1, 1, 4], ["a"] * 8 + ["b"] * 8
    fit = lk.fit("y ~ Hurdle(Poisson); logit(zero) ~ g", {"y": y, "g": g})

    def binomial(logit, zeros):
        return stats.binom.logpmf(zeros, 8, special.expit(logit))

    def deviance(logit):
        return 2 * (binomial(0, 4) - binomial(logit, 4))

    upper = optimize.brentq(lambda logit: deviance(logit) - CUTOFF, 0, 5)
    assert ends(fit.interval("zero.Intercept")) == approx((-upper, upper), rel=1e-5)
    assert fit.test("zero.Intercept = 5").statistic == approx(deviance(5), rel=1e-6)

    def contrast(step):
        best = optimize.minimize_scalar(lambda a: -binomial(a, 4) - binomial(a + step, 0), (-1, 1))
        return 2 * (binomial(0, 4) + best.fun)

    upper = optimize.brentq(lambda step: contrast(step) - CUTOFF, -8, 0)
    assert ends(fit.interval("zero.g[T.b]")) == approx((-INF, upper), rel=1e-5)


def test_an_inflated_level_with_no_zeros_does_not_loosen_a_held_intercept():
    y, g = np.array([0, 2, 5, 0, 4, 0, 7, 0, 3, 5, 1, 2, 8, 1, 1, 4]), np.repeat(["a", "b"], 8)
    fit = lk.fit("y ~ ZeroInflated(Poisson); logit(zero) ~ g", {"y": y, "g": g})

    def profile(logit):
        zero = special.expit(logit) * (g == "a")

        def loglik(mean):
            return np.log(zero * (y == 0) + (1 - zero) * stats.poisson.pmf(y, mean)).sum()

        return -optimize.minimize_scalar(lambda mean: -loglik(mean), bounds=(1, 9)).fun

    drops = [2 * (fit.loglik - profile(end)) for end in ends(fit.interval("zero.Intercept"))]
    assert drops == approx([CUTOFF] * 2, abs=1e-4)


def test_a_mean_that_no_row_shows_is_not_counted():
    y, g = [0, 2, 5, 0, 4, 0, 0, 0, 0, 0], ["a"] * 5 + ["b"] * 5
    fit = lk.fit("y ~ Hurdle(Poisson); log(mean) ~ g; logit(zero) ~ g", {"y": y, "g": g})
    assert (fit.status, fit.nparams) == ("unidentified", 3)
    assert lk.fit("y ~ ZeroInflated(Bernoulli)", {"y": [0, 1, 1, 0, 0]}).nparams == 1


@pytest.mark.parametrize("empty", [[7], [2, 5, 7], [0], [0, 3]])
def test_the_finite_end_of_each_contrast_with_a_level_that_has_no_events(empty):
    """Given their total, two Poisson counts are binomial, and the contrast is the log odds."""
    y = np.array([4, 9, 3, 12, 6, 2, 30, 5])
    y[empty] = 0
    table = lk.fit("y ~ Poisson; log(mean) ~ g", {"y": y, "g": list("abcdefgh")}).intervals()
    for count, (lower, upper) in zip(y[1:], table[["lower", "upper"]].to_numpy()[1:], strict=True):
        if count == y[0] == 0:
            assert (lower, upper) == (-math.inf, math.inf)
        elif count == 0 or y[0] == 0:
            end = math.log(math.expm1(CUTOFF / 2 / (count + y[0])))
            assert (lower, upper) == approx((-math.inf, end) if y[0] else (-end, math.inf))


@pytest.mark.parametrize("unit", [1, 1e-4, 1e4])
def test_a_group_with_no_deaths_in_any_unit_of_time(unit):
    t, dead = np.array([1.24, 0.37, 1.16, 0.51, 0.26, 1.25]), np.array([1, 1, 1, 0, 0, 0])

    def loglik(contrast, log_scale, log_shape):
        law = stats.weibull_min(np.exp(log_shape), scale=np.exp(log_scale + contrast * (1 - dead)))
        return np.where(dead, law.logpdf(t), law.logsf(t))

    data = {"t": t * unit, "dead": dead, "g": list("aaabbb")}
    fit = lk.fit("Surv(t, dead) ~ Weibull; log(scale) ~ g", data)
    lower = oracle.end(loglik, oracle.profile(loglik, 30, [0, 1]), (-1, 1), [0, 1])
    assert fit.status == "boundary"
    assert ends(fit.interval("scale.g[T.b]")) == approx((lower, math.inf), abs=1e-5)
