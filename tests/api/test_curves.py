"""Curves whose ends are hard to call finite or infinite, against profiles by least squares."""

import math

import numpy as np
import oracle
import pytest
from oracle import CUTOFF, ends
from pytest import approx
from scipy import optimize, special, stats

import likelier as lk

INF = math.inf


def regression_loglik(y, *columns):
    design = np.column_stack(columns)
    return oracle.normal_loglik(y - design @ np.linalg.lstsq(design, y)[0])


@pytest.mark.parametrize("rate", [0.06, -0.06])
def test_a_divisor_on_calendar_years_has_finite_ends(rate):
    t = np.arange(1995.0, 2011)
    y = np.random.default_rng(0).poisson(30 * np.exp(rate * (t - 2003)))

    def loglik(log_a, level):
        return stats.poisson.logpmf(y, np.exp((log_a + level) * t / 2003 - log_a))

    top, best = oracle.maximum(loglik, [2003 * rate, 3])
    logs = [oracle.end(loglik, top, (best[0], best[0] + far), best[1:]) for far in (-99, 99)]
    found = lk.fit("y ~ Poisson(exp(b*t)/a)", {"t": t, "y": y}).interval("a")
    assert np.log([found.estimate, *ends(found)]) == approx([best[0], *logs], rel=1e-6)


def test_two_spellings_of_a_logistic_curve_agree_on_calendar_years():
    t = np.arange(1980.0, 2012, 2)
    y = 50 * special.expit(0.15 * (t - 1994)) + np.random.default_rng(1).normal(size=16)

    def loglik(height, r, middle):
        return oracle.normal_loglik(y - height * special.expit(r * (t - middle)))

    def by_log_a(log_a, middle):
        return regression_loglik(y, special.expit(log_a * (t / middle - 1)))

    top, (height, r, middle) = oracle.maximum(loglik, [50, 0.15, 1994])
    heights = [oracle.end(loglik, top, (height, far), [r, middle]) for far in (44, 62)]
    logs = [oracle.end(by_log_a, top, (r * middle, far), [middle]) for far in (220, 400)]
    for curve, a in [("K/(1 + A*exp(-r*t))", "A"), ("K/(1 + (K/N0 - 1)*exp(-r*t))", "K/N0 - 1")]:
        fit = lk.fit(f"y ~ Normal({curve})", {"t": t, "y": y})
        assert (fit.status, fit.likelihood.loglik(fit.estimates)) == ("ok", approx(top))
        assert ends(fit.interval("K")) == approx(heights, rel=1e-5)
        assert np.log(ends(fit.interval(a))) == approx(logs, rel=1e-5)


DOSES = np.repeat([0.1, 0.3, 1, 3, 10, 30, 100], 3)
HILL = "y ~ Normal(bottom + (top - bottom)/(1 + (half/dose)^slope))"


@pytest.mark.parametrize("unit", [1, 1e-9])
@pytest.mark.parametrize("order", [1, -1])
def test_a_threshold_lies_between_the_two_neighbouring_doses(unit, order):
    y = 10.0 * (DOSES > 2) + np.random.default_rng(0).normal(size=21)
    data = {"dose": unit * DOSES[::order], "y": y[::order]}
    fit = lk.fit("y ~ Normal(where(dose < c, low, high))", data)
    assert fit.loglik == approx(regression_loglik(y, DOSES < 2, DOSES > 2))
    assert np.divide(ends(fit.interval("c")), unit) == approx([1, 3], rel=1e-12)
    assert unit < fit.estimates["c"] < 3 * unit


def test_a_smooth_curve_that_is_really_a_step_has_its_midpoint_between_the_same_doses():
    # The doses beside the step overshoot it, so any rounding of the step fits worse.
    y = 10.0 * (DOSES > 2) + np.tile([-0.5, 0, 0.5], 7) - 0.2 * (DOSES == 1) + 0.2 * (DOSES == 3)
    fit = lk.fit(HILL, {"dose": DOSES, "y": y})
    assert fit.loglik == approx(regression_loglik(y, DOSES < 2, DOSES > 2))
    assert (fit.status, abs(fit.estimates["slope"])) == ("boundary", INF)
    assert ends(fit.interval("half")) == approx((1, 3), rel=1e-5)


def test_an_inactive_compound_rules_out_no_midpoint_and_no_slope():
    y = 5 + np.random.default_rng(2).normal(size=21)
    bounds = {"half": (0, None), "slope": (0, None)}
    fit = lk.fit(HILL, {"dose": DOSES, "y": y}, bounds=bounds)
    # A flat line fits with any midpoint and slope, and no curve can beat the means of the doses.
    flat = oracle.normal_loglik(y - y.mean())
    saturated = regression_loglik(y, DOSES[:, None] == np.unique(DOSES))
    steps = [regression_loglik(y, dose > DOSES, dose <= DOSES) for dose in np.unique(DOSES)]
    assert 2 * (saturated - flat) < CUTOFF
    assert max(steps) - 1e-6 < fit.loglik < saturated
    assert ends(fit.interval("half")) == ends(fit.interval("slope")) == (0, INF)
    assert ends(fit.interval("top")) == ends(fit.interval("bottom")) == (-INF, INF)


@pytest.mark.parametrize(("unit", "order"), [(1, 1), (1e6, -1)])
def test_a_broken_stick_that_may_bend_at_its_last_row_has_no_steepest_slope(unit, order):
    x = np.arange(10.0)
    y = np.array([0.2, -0.3, 0.1, 0.3, -0.2, -0.1, 0.2, -0.2, 0.35, 2.4])
    knots = np.linspace(0, 9, 9001)[:-1, None]

    def loglik(slope):
        variances = (y - slope * np.maximum(x - knots, 0)).var(axis=1)
        return -5 * (math.log(2 * math.pi * variances.min()) + 1)

    # With its knot between the last two rows, any steep enough stick meets the last exactly.
    top, beyond = regression_loglik(y, x < 8, x == 8, x == 9), regression_loglik(y, x < 9, x == 9)
    assert 0.1 < 2 * (top - beyond) < CUTOFF
    data = {"x": unit * x[::order], "y": y[::order]}
    fit = lk.fit("y ~ Normal(a + b*max(x - c, 0))", data)
    assert (fit.loglik, unit * fit.estimates["b"]) == approx((top, y[9] - y[8]))
    lower = oracle.end(loglik, top, (0.5, 2))
    assert np.multiply(ends(fit.interval("b")), unit) == approx([lower, INF], rel=1e-5)
    assert fit.interval("c").upper == approx(9 * unit)


def test_a_broken_stick_that_may_be_a_line_has_no_lowest_knot():
    x = np.arange(10.0)
    y = np.maximum(x - 0.5, 0) + np.array([0.1, -0.2, 0.3, -0.3, 0.1, 0.4, -0.4, 0.2, -0.1, 0])

    def loglik(knot):
        return regression_loglik(y, np.ones(10), np.maximum(x - knot, 0))

    top, (knot,) = oracle.maximum(loglik, [0.5])
    assert 0.1 < 2 * (top - loglik(-1)) < CUTOFF
    found = lk.fit("y ~ Normal(a + b*max(x - c, 0))", {"x": x, "y": y}).interval("c")
    upper = oracle.end(loglik, top, (knot, 4))
    assert (found.estimate, *ends(found)) == approx((knot, -INF, upper), rel=1e-5)


def test_the_rounding_of_a_huge_power_is_not_a_better_richards_curve():
    t = np.arange(25.0)
    y = 100 * np.exp(-np.exp(-0.2 * (t - 6))) + np.random.default_rng(2).normal(0, 2, 25)

    def residuals(p):
        return y - p[0] * np.exp(-np.log1p(p[3] * np.exp(-p[1] * (t - p[2]))) / p[3])

    best = optimize.least_squares(residuals, [100, 0.2, 6, 0.1], bounds=([0, 0, -99, 1e-9], np.inf))
    fit = lk.fit("y ~ Normal(mean=K/(1 + exp(-r*(t - c)))^(1/v))", {"t": t, "y": y})
    assert fit.loglik == approx(-12.5 * (np.log(4 * np.pi * best.cost / 25) + 1), abs=1e-4)


def test_a_prediction_at_a_step_uses_the_estimated_threshold_and_has_exact_ends():
    data = {"x": np.arange(1, 9), "y": [1.1, 0.9, 1.2, 0.8, 3.1, 2.9, 3.2, 2.8]}
    fit = lk.fit("y ~ Normal(mean=a + d*(x > tau))", data)
    assert fit.estimates["tau"] == approx(4.5)
    assert fit.predict({"x": [4.2, 4.8]})["estimate"].tolist() == approx([1, 3])
    data = {"x": [1, 2, 3, 4, 5, 6], "y": [0, 0, 0, 10, 10, 10]}
    fit = lk.fit("y ~ Binomial(n=10, p=expit(b*(x - c)))", data)
    upper = -10 * np.expm1(-stats.chi2.ppf(0.95, 1) / 20)
    assert fit.predict({"x": [3]})["upper"].item() == approx(upper, rel=1e-5)
