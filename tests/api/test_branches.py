"""Intervals whose ends lie on another branch than the estimate's, or beside a spike."""

import math

import numpy as np
import oracle
import pytest
from oracle import CUTOFF, ends
from pytest import approx
from scipy import optimize, special, stats

import likelier as lk

INF = math.inf
TWO_NORMALS = "y ~ Mixture(Normal, Normal)"


def mixture_loglik(y, mean1, sd1, mean2, sd2, weight):
    first, second = stats.norm.pdf(y, mean1, sd1), stats.norm.pdf(y, mean2, sd2)
    return np.log(weight * first + (1 - weight) * second).sum()


@pytest.mark.parametrize("unit", [1, 1e-3, 1e4])
def test_a_component_that_can_be_lost_can_have_any_spread_and_any_weight(unit):
    y = np.array([3.1, 3.9, 4.4, 4.8, 5.0, 5.5, 5.9, 6.3, 7.4, 7.9, 8.3, 9.2]) * unit
    fit = lk.fit(TWO_NORMALS, {"y": y})
    assert 2 * (fit.loglik - oracle.normal_loglik(y - y.mean())) < CUTOFF
    assert ends(fit.interval("sd1")) == ends(fit.interval("sd2")) == (0, INF)
    assert ends(fit.interval("weight")) == (0, 1)
    assert (fit.interval("mean1").lower, fit.interval("mean2").upper) == (-INF, INF)
    # A higher level has the same proof, and one that rules a single component out has none.
    assert ends(fit.interval("sd1", level=0.99)) == (0, INF)
    assert 0 < fit.interval("weight", level=0.1).lower < fit.interval("weight", level=0.1).upper < 1


def test_a_narrow_cluster_is_not_called_collapsed_because_its_neighbour_is_held_wide():
    wide, narrow = np.array([-1.3, -0.9, 0.0, 0.2, 0.6, 0.8]), np.array([3.3, 3.4, 3.5, 3.55])
    y = np.append(wide, narrow)
    fit = lk.fit(TWO_NORMALS, {"y": y})
    start = [wide.mean(), narrow.mean(), math.log(narrow.std()), 0.6]

    def loglik(sd1, mean1, mean2, log_sd2, weight):
        return mixture_loglik(y, mean1, sd1, mean2, math.exp(log_sd2), weight)

    for level in (0.95, 0.99):
        cutoff = stats.chi2.ppf(level, 1)
        upper = oracle.end(loglik, fit.loglik, (1, 2.5), start, cutoff)
        assert fit.interval("sd1", level=level).upper == approx(upper, rel=1e-4)
        assert fit.test(f"sd1 = {upper}").statistic == approx(cutoff, rel=1e-4)


@pytest.mark.parametrize("unit", [1, 100, 1e-3])
def test_components_with_nearly_one_mean_can_change_places(unit):
    y = np.array([-2.7, -0.6, -0.4, -0.3, -0.2, 0.2, 0.4, 0.45, 0.55, 3.5])
    fit = lk.fit(TWO_NORMALS, {"y": y * unit})
    assert fit.estimates["sd1"] < fit.estimates["sd2"]

    def loglik(sd1, mean, log_sd2, weight):
        return mixture_loglik(y, mean, sd1, mean, math.exp(log_sd2), weight)

    top = fit.loglik + len(y) * math.log(unit)
    upper = oracle.end(loglik, top, (3, 30), [0, -0.9, 0.22])
    assert fit.interval("sd1").upper == approx(upper * unit, rel=1e-3)


def gev_at_lowest_shape(y, design):
    """The density is then exponential below the end, so the fit is a linear programme."""
    found = optimize.linprog(design.sum(axis=0), -design, -y, bounds=(None, None))
    return -len(y) * (1 + math.log((found.fun - y.sum()) / len(y)))


@pytest.mark.parametrize("seed", [8, 13, 21])
def test_a_gev_interval_holds_all_that_its_lowest_shape_allows(seed):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, 14))
    y = 0.5 * x + stats.genextreme(0.3).rvs(14, random_state=rng)
    fit = lk.fit("y ~ GEV; loc ~ x + z", {"x": x, "z": z, "y": y})
    others, slopes = np.column_stack([np.ones(14), z]), np.linspace(-1.5, 2.5, 201)
    deviances = [2 * (fit.loglik - gev_at_lowest_shape(y - b * x, others)) for b in slopes]
    allowed, interval = slopes[np.less(deviances, CUTOFF)], fit.interval("loc.x")
    assert min(deviances) > -1e-6
    assert interval.lower <= allowed.min() and allowed.max() <= interval.upper
    assert fit.interval("shape").lower == -1


def test_a_gev_shape_that_is_never_ruled_out_ends_where_the_spikes_begin():
    y = np.array([0.1, 0.2, 0.25, 0.5, 0.7, 1.1, 1.9, 3.2, 6.5])
    interval = lk.fit("y ~ GEV", {"y": y}).interval("shape")
    assert interval.upper == approx(0.9 * (len(y) - 1)) and "spikes" in interval.note


def test_an_end_that_lies_past_the_range_of_doubles_is_not_given_as_a_nearer_one():
    """One term fits the last row alone, but only at a rate that overflows."""
    rng = np.random.default_rng(4)
    x = np.append(np.linspace(0.02, 0.99, 24), 0.993)
    y = 0.9 * np.exp(-1.5 * x) + 1.5 * np.exp(-30 * x) + rng.normal(0, 0.17, 25)
    y[-1] += 0.27
    fit = lk.fit("y ~ Normal(a*exp(-k*x) + b*exp(-m*x), s)", {"x": x, "y": y})

    def deviance(m):
        term = np.exp(-m * x[:-1])
        residuals = np.append(y[:-1] - term * (term @ y[:-1]) / (term @ term), 0)
        return 2 * (fit.loglik - oracle.normal_loglik(residuals))

    rates = np.linspace(0.2, 6, 300)
    allowed = rates[[deviance(m) < CUTOFF for m in rates]]
    assert not fit.interval("m").lower > allowed.min()


ONE_NORMAL = stats.norm.ppf((np.arange(40) + 0.5) / 40, 5) + 0.1 * np.sin(np.arange(40))
COMMON_SPREAD = "y ~ Mixture(Normal(m1, s), Normal(m2, s))"


def test_a_bound_on_the_weight_keeps_a_component_from_being_lost():
    fit = lk.fit(COMMON_SPREAD, {"y": ONE_NORMAL}, bounds={"weight": (0.1, 0.9)})

    def loglik(m1, m2, s):
        return mixture_loglik(ONE_NORMAL, m1, s, m2, s, 0.1)

    lower = oracle.end(loglik, fit.loglik, (0, 4), [5, 1])
    assert fit.interval("m1").lower == approx(lower, rel=1e-4)


def test_a_lost_component_leaves_its_mean_to_another_response():
    z = ONE_NORMAL[::2] - 0.8
    data = {"y": ONE_NORMAL, "z": np.repeat(z, 2)}
    fit = lk.fit(f"{COMMON_SPREAD}; z ~ Normal(m1, s)", data)

    def loglik(m1, m2, s, logit):
        mixed = mixture_loglik(ONE_NORMAL, m1, s, m2, s, special.expit(logit))
        return mixed + stats.norm.logpdf(data["z"], m1, s).sum()

    lower = oracle.end(loglik, fit.loglik, (0, z.mean()), [5, 1, -5])
    assert fit.interval("m1").lower == approx(lower, rel=1e-4)


def test_a_lost_component_still_needs_a_positive_spread():
    fit = lk.fit("y ~ Mixture(Normal(m, s), Normal(m, k*s))", {"y": ONE_NORMAL})
    assert ends(fit.interval("k")) == (0, INF)


def test_the_side_of_a_spike_is_no_piece_of_a_set_that_ends_before_it():
    y = np.array([11.13, 12.74, 11.56, 11.1, 10.31, 11.96, 10.4])
    fit = lk.fit("y ~ GEV", {"y": y})

    def loglik(shape, loc, scale):
        return stats.genextreme.logpdf(y, -shape, loc, scale)

    upper = oracle.end(loglik, fit.loglik, (0.5, 2), [10.5, 0.9], stats.chi2.ppf(0.9, 1))
    assert fit.interval("shape", level=0.9).upper == approx(upper, rel=1e-4)


def test_a_weight_that_steps_from_0_to_1_has_an_infinite_slope():
    x = np.linspace(0, 2, 40)
    y = np.random.default_rng(0).permutation(ONE_NORMAL) + 8 * (x > 0.7)
    fit = lk.fit(f"{COMMON_SPREAD}; logit(weight) ~ x", {"x": x, "y": y})
    assert (fit.status, fit.estimates["weight.x"]) == ("boundary", -INF)


@pytest.mark.parametrize("name", ["a", "b"])
def test_a_poisson_fit_can_have_an_end_on_a_separate_overdispersed_branch(name):
    x = np.array([-0.12, -0.13, 0.66, 1.21, -0.49, -1.9, 1.03, -0.04, -0.22, -0.57, -1.08, 2.89])
    effort = np.array([12, 14, 10, 16, 12, 4, 9, 15, 7, 8, 16, 7])
    y = np.array([6, 9, 18, 111, 6, 0, 63, 6, 6, 2, 2, 1277])
    model = "y ~ NegativeBinomial(mean=effort*exp(a + b*x), size=k)"
    fit = lk.fit(model, {"y": y, "x": x, "effort": effort})
    assert fit.estimates["k"] == INF

    def loglik(held, other, log_size):
        a, b = (held, other) if name == "a" else (other, held)
        size = math.exp(log_size)
        return stats.nbinom.logpmf(y, size, size / (size + effort * np.exp(a + b * x))).sum()

    bracket, other = {"a": ((-0.13, 0), 1.85), "b": ((1.96, 2.1), -0.4)}[name]
    upper = oracle.end(loglik, fit.loglik, bracket, [other, 3.5], CUTOFF)
    assert fit.interval(name).upper == approx(upper, rel=1e-4)


def test_a_beta_binomial_takes_its_binomial_limit_over_a_lower_finite_peak():
    x = np.array([1.09, -1.08, -0.61, 1.38, 0.37, -1.45, 0.64])
    n, y = np.array([5, 4, 5, 3, 6, 54, 10]), np.array([2, 0, 3, 0, 5, 30, 2])
    fit = lk.fit("y ~ BetaBinomial(n=n, p=expit(a + b*x))", {"y": y, "x": x, "n": n})
    binomial = optimize.minimize(
        lambda z: -stats.binom.logpmf(y, n, special.expit(z[0] + z[1] * x)).sum(), [0, 0]
    )
    assert fit.estimates["theta"] == INF
    assert fit.loglik == approx(-binomial.fun, abs=1e-6)


def test_a_set_holds_the_last_fits_of_a_branch_that_folds_beside_a_spike():
    y = 200 + np.array([
        4.8448, -0.5541, 0.7541, 4.8647, 2.5651, 2.5393, 0.4397, 4.3189, 3.6199, 1.0208,
        1.9083, 4.586, 3.3829, 1.8299, 5.4093, 0.6648, -0.1468, 2.5642, 0.4733,
    ])  # fmt: skip
    fit, weight = lk.fit(TWO_NORMALS, {"y": y}), 0.1359
    peak = optimize.minimize(
        lambda z: -mixture_loglik(y, *z, weight), [200.385, 0.445, 202.795, 1.721], method="SLSQP"
    )
    assert peak.x[1] > peak.x[3] / 5
    assert 2 * (fit.loglik + peak.fun) < CUTOFF
    lower, upper = ends(fit.interval("weight"))
    assert 0 < weight - lower < 0.005 * (upper - lower)


@pytest.mark.parametrize("unit", [1, 1e-6, 1e6])
def test_a_second_peak_on_the_edge_of_a_range_is_a_piece_of_the_set(unit):
    x = 20 + np.array([
        -14, 79, -126, -113, -19, 50, 25, 22, -30, 48, 104, -87, -213, 26, 22, -39, -89, -144,
        -106, 60,
    ]) / 1000  # fmt: skip
    h = np.array([0, 1, 0, 0, 0, 0, 1, 0, 1, 0, 1, 0, 0, 1, 1, 1, 1, 0, 1, 1])
    y = np.array([
        -1.285, -0.921, -0.638, 1.975, 0.365, 0.368, 0.466, -0.298, 0.71, 0.657, 0.099, 0.669,
        -0.029, 0.095, -1.019, -0.592, 0.236, -0.7, -0.883, 0.2,
    ])  # fmt: skip
    fit = lk.fit("y ~ GEV; loc ~ x + h", {"y": y * unit, "x": x * unit, "h": h})
    at_edge = gev_at_lowest_shape(y, np.column_stack([np.ones(20), x, h])) - 20 * math.log(unit)
    assert 2 * (fit.loglik - at_edge) < CUTOFF < fit.test("shape = -0.7").statistic
    assert fit.interval("shape").lower == -1


def test_a_bound_does_not_hide_that_a_decay_could_be_a_curve_that_bends_down():
    x = np.array([0.27, 0.54, 0.76, 0.95, 1.38, 1.58, 2.02, 3.76, 4.41, 4.42])
    y = np.array([13, 15, 10, 19, 11, 8, 4, 3, 4, 4])
    fit = lk.fit("y ~ Poisson(c + A*exp(-k*x))", {"x": x, "y": y}, bounds={"c": (0, None)})

    def loglik(k, c, a):
        return stats.poisson.logpmf(y, c + a * np.exp(-k * x))

    lower = oracle.end(loglik, fit.loglik, (-0.4, -0.1), [20, -3])
    assert fit.interval("k").lower == approx(lower, rel=1e-4)


def test_a_bound_does_not_hide_the_higher_peak_of_a_regression_with_outliers():
    x = np.array([0.52, 2.5, 2.82, 3.03, 3.68, 4.35, 4.66, 5.2, 5.39, 5.66])
    y = np.array([0.01, 0.72, 4.81, 2.69, -10.04, 0.13, -0.25, 0.9, 7.17, -4.03])
    fit = lk.fit("y ~ Cauchy(a + b*x, 0.3)", {"x": x, "y": y}, bounds={"b": (0, None)})
    top, best = oracle.maximum(lambda a, b: stats.cauchy.logpdf(y, a + b * x, 0.3), [0, 0.15])
    assert (fit.loglik, fit.estimates["b"]) == approx((top, best[1]), rel=1e-5)


def test_a_product_reaches_its_end_with_either_sign_of_its_factors():
    x = np.array([1.77, 1.93, 2.09, 3.41, 5.35, 5.62])
    y = np.array([1.08, -0.97, -0.14, 1.89, -1.23, 0.41])
    fit = lk.fit("y ~ Normal(mean=a*x, sd=exp(c + b*x))", {"x": x, "y": y})

    # At each b this is weighted least squares, so the set of a is known exactly.
    b = np.linspace(-1, 1, 20_001)
    weight = np.exp(-2 * b[:, None] * x)
    information = weight @ x**2
    a = weight @ (x * y) / information
    squares = (weight * (y - a[:, None] * x) ** 2).sum(axis=1)
    height = -3 * np.log(squares) - b * x.sum()
    room = height - height.max() + CUTOFF / 2
    reach = np.sqrt(squares * np.expm1(room.clip(0) / 3) / information)
    products = np.array([(a - reach) * b, (a + reach) * b])[:, room > 0]
    assert ends(fit.interval("a*b")) == approx((products.min(), products.max()), rel=1e-4)
    assert fit.test(f"a*b = {products.min()}").statistic == approx(CUTOFF, rel=1e-3)


@pytest.mark.parametrize(
    ("text", "formula"),
    [("a^2 + b", lambda a, b: a**2 + b), ("a^2 - b^2", lambda a, b: a**2 - b**2)],
)
def test_a_curved_quantity_takes_its_extremes_on_the_ellipse_of_a_linear_model(text, formula):
    rng, turn = np.random.default_rng(1), np.linspace(0, 2 * np.pi, 20_001)
    x = rng.normal(0.5, 1, (150, 6))
    y = 0.2 * x + rng.normal(size=x.shape)
    data = {"g": np.arange(150).repeat(6), "x": x.ravel(), "y": y.ravel()}
    table = lk.fit_groups("y ~ Normal(a + b*x, 1)", data, "g", derive=text)
    circle = math.sqrt(CUTOFF) * np.array([np.cos(turn), np.sin(turn)])
    for k, row in enumerate(table[table["parameter"] == text].itertuples()):
        design = np.column_stack([np.ones(6), x[k]])
        covariance = np.linalg.inv(design.T @ design)
        centre = covariance @ design.T @ y[k]
        values = formula(*centre[:, None] + np.linalg.cholesky(covariance) @ circle)
        assert (row.lower, row.upper) == approx((values.min(), values.max()), abs=1e-4)


SLOPE = {"x": np.arange(1.0, 9), "y": np.array([0.9, 0.3, 1.6, 0.7, 1.9, 1.2, 2.4, 1.5])}


@pytest.mark.parametrize(
    ("method", "level"), [("rstar", 0.99), ("score", 0.99), ("bootstrap", 0.95)]
)
def test_an_interval_of_what_bends_like_an_exponential_can_cross_zero(method, level):
    fit = lk.fit("y ~ Normal(a + b*x)", SLOPE)
    slope, growth = (fit.interval(q, level, method=method) for q in ("b", "expm1(5*b)"))
    assert ends(growth) == approx(np.expm1(5 * np.array(ends(slope))), abs=1e-3)
    assert growth.lower < 0


def test_the_profile_of_what_bends_like_an_exponential_can_cross_zero():
    fit, (x, y) = lk.fit("y ~ Normal(a + b*x)", SLOPE), SLOPE.values()
    for found in fit.profile("expm1(5*b)", values=[-0.1, 0, 0.1]), fit.profile("expm1(5*b)"):
        residuals = [y - b * x for b in np.log1p(found.values) / 5]
        assert found.loglik == approx([oracle.normal_loglik(r - r.mean()) for r in residuals])
        assert found.values[0] < 0


def test_a_mean_that_is_minute_beside_another_can_have_either_sign():
    y = np.array([-0.9, -0.4, 0.1, 0.6, 1.1])
    fit = lk.fit("y ~ Normal(m[g], 1)", {"g": list("aaaaabbbbb"), "y": np.r_[y, 1e8 + y]})
    exact = stats.norm.interval(0.95, 0.1, 5**-0.5)
    assert ends(fit.interval("m[a]", method="rstar")) == approx(exact, abs=1e-4)
    assert ends(fit.interval("m[a]", method="bootstrap")) == approx(exact, abs=0.06)
    least = 0.1 - math.sqrt(stats.chi2.ppf(0.95, 2) / 5)
    assert fit.region("m[a]", "m[b]").boundary["m[a]"].min() == approx(least, abs=1e-3)


@pytest.mark.parametrize("decades", [7, 8])
def test_the_intercept_of_a_line_whose_errors_span_many_decades(decades):
    x = np.r_[0, 0, 10.0 ** np.arange(-2, decades + 1)]
    error = 0.05 * x + 0.01
    y = x + error * np.random.default_rng(0).normal(size=len(x))
    inverse = np.linalg.pinv(np.column_stack([1 / error, x / error]))[0]
    exact = stats.norm.interval(0.95, inverse @ (y / error), np.linalg.norm(inverse))
    found = lk.fit("y ~ Normal(a + b*x, error)", {"x": x, "y": y, "error": error}).interval("a")
    assert ends(found) == approx(exact, rel=1e-4)
