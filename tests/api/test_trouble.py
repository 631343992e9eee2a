"""Likelihoods that are flat, unbounded, many-peaked or kinked."""

import math

import numpy as np
import oracle
import pytest
from oracle import CUTOFF, ends
from pytest import approx
from scipy import optimize, special, stats

import likelier as lk

X = np.arange(1.0, 9)
Y = 2 * X + np.array([0.3, -0.5, 0.8, -0.2, 0.1, -0.9, 0.6, 0.2])


def test_a_product_is_identified_though_its_factors_are_not():
    fit, slope = lk.fit("y ~ Normal(a*b*x, s)", {"x": X, "y": Y}), X @ Y / (X @ X)
    assert fit.status == "unidentified" and "a and b" in fit.notes[0]
    assert math.isnan(fit.estimates["a"]) and ends(fit.interval("b")) == (-math.inf, math.inf)
    assert (fit.nparams, fit.aic) == (2, approx(4 - 2 * oracle.normal_loglik(Y - slope * X)))
    reach = math.sqrt(np.sum((Y - slope * X) ** 2) / (X @ X) * math.expm1(CUTOFF / 8))
    assert ends(fit.interval("a*b")) == approx((slope - reach, slope + reach))
    assert (fit.test("a = 1").df, fit.test("a = 1").reject, fit.test("a*b = 2").df) == (0, None, 1)
    assert fit.test("a = 0").statistic == approx(2 * (fit.loglik - oracle.normal_loglik(Y)))


@pytest.mark.parametrize("start", [None, {"present": 0.35, "seen": 1}, {"present": 0.5}])
def test_occupancy_and_detection_cannot_be_told_apart(start):
    bounds = {"present": (0, 1), "seen": (0, 1)}
    fit = lk.fit("y ~ Binomial(20, present*seen)", {"y": [7]}, bounds=bounds, start=start)

    def deviance(p):
        return 2 * (stats.binom.logpmf(7, 20, 0.35) - stats.binom.logpmf(7, 20, p))

    least = optimize.brentq(lambda p: deviance(p) - CUTOFF, 0.01, 0.35)
    assert (fit.status, ends(fit.interval("seen"))) == ("unidentified", approx((least, 1)))
    assert fit.test("seen = 0.01").pvalue == approx(stats.chi2.sf(deviance(0.01), 1))
    assert fit.interval("present*seen").estimate == approx(0.35)


@pytest.mark.parametrize(
    ("z", "lost"),
    [
        (2 * X + 1, ["m.Intercept", "m.x", "m.z"]),
        (X * 0 + 7, ["m.Intercept", "m.z"]),
        (X * 0, ["m.z"]),
    ],
    ids=["collinear", "constant", "zero"],
)
def test_a_redundant_column_costs_no_degree_of_freedom(z, lost):
    fit = lk.fit("y ~ Normal(m); m ~ x + z", {"x": X, "y": Y, "z": z})
    residuals = Y - np.polyval(np.polyfit(X, Y, 1), X)
    assert [name for name, value in fit.estimates.items() if math.isnan(value)] == lost
    assert (fit.nparams, fit.estimates["sd"]) == (3, approx(residuals.std()))
    assert fit.test("m.x = 0, m.z = 0").df == 1


def test_a_mistyped_column_is_pointed_out():
    fit = lk.fit("y ~ Normal(a + b*sped, s)", {"speed": X, "y": Y})
    assert fit.status == "unidentified"
    assert any("sped" in note and "'speed'" in note for note in fit.notes)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        ("y ~ Normal", [3.0] * 8),
        ("y ~ Normal", [0.0] * 8),
        ("y ~ Gamma", [3.0] * 8),
        ("y ~ Normal(a + b*x)", 0.1 + 0.3 * X),
        ("y ~ Normal(a*exp(b*x))", 2 * np.exp(-0.3 * X)),
        ("y ~ Shifted(Weibull)", 1 + stats.weibull_min.ppf(X / 9, 0.5)),
    ],
)
def test_growth_without_limit_is_refused(model, y):
    with pytest.raises(lk.FitError) as caught:
        lk.fit(model, {"x": X, "y": y})
    assert caught.value.status == "unbounded"


def test_a_spike_does_not_hide_a_usable_maximum():
    y = 3 + stats.weibull_min.ppf((np.arange(30) + 0.5) / 30, 2.5)
    top, best = oracle.maximum(lambda k, s, t: stats.weibull_min.logpdf(y, k, t, s), [2.5, 1, 3])
    fit = lk.fit("y ~ Shifted(Weibull)", {"y": y})
    assert (fit.loglik, *fit.estimates.values()) == approx((top, *best), rel=1e-6)


def test_a_confidence_set_comes_in_pieces():
    y = np.array([-9.1, -8.0, -6.2, 7.5, 8.1, 9.9])
    grid = np.linspace(-15, 15, 300_001)
    loglik = stats.cauchy.logpdf(y[:, None], grid).sum(axis=0)
    crossings = grid[np.flatnonzero(np.diff(2 * (loglik.max() - loglik) < CUTOFF))]
    found = lk.fit("y ~ Cauchy(m, 1)", {"y": y}).interval("m")
    assert len(crossings) == 4
    assert np.ravel(found.pieces) == approx(crossings, abs=2e-4)
    assert (found.estimate, *ends(found)) == approx(
        (grid[loglik.argmax()], *crossings[[0, 3]]), abs=2e-4
    )


def test_the_right_frequency_is_found_among_many_peaks():
    rng = np.random.default_rng(4)
    t = rng.uniform(0, 30, 40)
    y = 2 * np.sin(2.7 * t + 1) + rng.normal(0, 0.5, 40)
    top, best = oracle.maximum(
        lambda a, w, f: oracle.normal_loglik(y - a * np.sin(w * t + f)), [2, 2.7, 1]
    )
    fit = lk.fit("y ~ Normal(a*sin(w*t + f))", {"t": t, "y": y})
    assert (fit.loglik, abs(fit.estimates["w"])) == approx((top, best[1]))


def test_two_exponentials_need_no_start():
    t = np.linspace(0, 5, 30)
    y = 300 * np.exp(-4 * t) + 50 * np.exp(-0.3 * t) + np.random.default_rng(2).normal(size=30)

    def loglik(a, j, b, k):
        return oracle.normal_loglik(y - a * np.exp(-j * t) - b * np.exp(-k * t))

    fit = lk.fit("y ~ Normal(a*exp(-j*t) + b*exp(-k*t))", {"t": t, "y": y})
    assert fit.loglik == approx(oracle.maximum(loglik, [300, 4, 50, 0.3])[0])


@pytest.mark.parametrize(
    "y", [Y[:7], Y, np.array([1, 2, 4, 4.01, 8, 9])], ids=["odd", "even", "narrow"]
)
def test_a_laplace_location_is_the_median(y):
    fit = lk.fit("y ~ Laplace", {"y": y})

    def loglik(m):
        return -len(y) * (math.log(2 * np.abs(y - m).mean()) + 1)

    top = loglik(np.median(y))
    assert (fit.estimates["loc"], fit.loglik) == approx((np.median(y), top), rel=1e-6)
    expected = [oracle.end(loglik, top, (np.median(y), far)) for far in (-50, 50)]
    assert ends(fit.interval("loc")) == approx(expected)


def test_a_broken_stick():
    x = np.arange(16.0)
    y = 1 + 2 * np.maximum(x - 6.3, 0) + np.random.default_rng(5).normal(0, 0.4, 16)

    def loglik(knot):
        bent = np.maximum(x - knot, 0)
        return oracle.normal_loglik(y - np.polyval(np.polyfit(bent, y, 1), bent))

    top, (knot,) = oracle.maximum(loglik, [6.3])
    fit = lk.fit("y ~ Normal(a + b*max(x - c, 0))", {"x": x, "y": y})
    expected = [oracle.end(loglik, top, (knot, far)) for far in (3, 10)]
    assert (fit.estimates["c"], *ends(fit.interval("c"))) == approx((knot, *expected), rel=1e-6)


def test_a_change_point_lies_anywhere_between_two_rows():
    y = [9, 11, 10, 12, 9, 1, 0, 2, 1, 1]
    fit = lk.fit("y ~ Poisson(where(t < c, a, b))", {"t": range(10), "y": y})
    assert dict(fit.estimates) == approx({"c": 4.5, "a": 10.2, "b": 1}, rel=1e-5)
    assert ends(fit.interval("c")) == approx((4, 5))


def test_a_separated_design_of_full_rank_counts_every_parameter():
    fit = lk.fit(
        "y ~ Bernoulli; logit(p) ~ x", {"x": [-3, -2, -1, 1, 2, 3], "y": [0, 0, 0, 1, 1, 1]}
    )
    test = fit.test("p.x = 0")
    assert (fit.nparams, test.df, test.statistic) == (2, 1, approx(12 * math.log(2)))


def test_an_empty_cell_of_an_interaction_cannot_be_predicted():
    data = {"g": list("aaaabb"), "h": list("uuvvuu"), "y": [1, 2, 5, 6, 3, 4]}
    table = lk.fit("y ~ Normal; mean ~ g*h", data).predict({"g": ["b", "b"], "h": ["u", "v"]})
    assert table["estimate"].tolist() == approx([3.5, math.nan], nan_ok=True)
    assert table["upper"][1] == math.inf


def test_a_parameter_that_is_a_ratio_has_both_of_fiellers_rays():
    y = np.array([2.7, 2.6, 3, 2.4, 2.4, 2.7, 1.9, 3.5])
    top = oracle.normal_loglik(y - np.polyval(np.polyfit(X, y, 1), X))

    def loglik(c):
        return oracle.normal_loglik(y - (X - c) * ((X - c) @ y) / ((X - c) @ (X - c)))

    low, high = (oracle.end(loglik, top, (4.5, far)) for far in (-1e4, 1e4))
    found = lk.fit("y ~ Normal(b*(x - c))", {"x": X, "y": y}).interval("c")
    assert np.ravel(found.pieces) == approx([-math.inf, low, high, math.inf], rel=1e-5)


def test_a_profile_takes_the_best_branch_of_the_other_parameters():
    x, y = np.arange(1.0, 13), np.array([2.4, 1.9, 0.5, 2, -0.3, 1, 0.2, -0.2, -0.1, -0.2, 0.3, 0])
    decays = np.exp(-np.geomspace(1e-4, 10, 50_000)[:, None] * x)

    def loglik(b):
        return -6 * (math.log(2 * math.pi * (y - b * decays).var(axis=1).min()) + 1)

    fit = lk.fit("y ~ Normal(a + b*exp(-k*x))", {"x": x, "y": y})
    assert fit.interval("b").upper == approx(oracle.end(loglik, fit.loglik, (7, 1e3)), rel=1e-3)
    assert fit.test("b = 6.8").statistic == approx(2 * (fit.loglik - loglik(6.8)), rel=1e-5)


def test_a_gap_between_two_stretches_of_a_threshold_is_found():
    x, y = np.arange(1.0, 13), np.array([0.1, 0.8, -0.1, -0.6, 0.4, 0.4, 1.3, 1, 1.7, -0.2, 2, 1.8])
    logliks = np.array(
        [
            oracle.normal_loglik(np.append(y[:k] - y[:k].mean(), y[k:] - y[k:].mean()))
            for k in range(1, 12)
        ]
    )
    turns = 1 + np.flatnonzero(
        np.diff(2 * (logliks.max() - logliks) < CUTOFF, prepend=False, append=False)
    )
    found = lk.fit("y ~ Normal(a + b*(x > c))", {"x": x, "y": y}).interval("c")
    assert len(turns) == 4 and np.ravel(found.pieces) == approx(turns)


def test_a_component_does_not_settle_on_two_values_that_happen_to_be_close():
    rng = np.random.default_rng(9)
    y = np.append(rng.normal(0, 1, 15), rng.normal(3.5, 1, 10)).round(2)

    def loglik(m1, s1, m2, s2, w):
        return np.log(w * stats.norm.pdf(y, m1, s1) + (1 - w) * stats.norm.pdf(y, m2, s2))

    top, best = oracle.maximum(loglik, [0, 1, 3.5, 1, 0.6])
    fit = lk.fit("y ~ Mixture(Normal, Normal)", {"y": y})
    assert (fit.loglik, *fit.estimates.values()) == approx((top, *best), rel=1e-5)


def test_a_higher_peak_with_a_collapsed_component_is_left_out_and_noted():
    scores = stats.norm.ppf((np.arange(8) + 0.5) / 8)
    y = np.concatenate([scores, 4 + scores, [0.78, 0.79, 0.8, 0.81, 0.82]])

    def loglik(m1, s1, m2, s2, w):
        return np.log(w * stats.norm.pdf(y, m1, s1) + (1 - w) * stats.norm.pdf(y, m2, s2))

    top, best = oracle.maximum(loglik, [0, 1, 4, 1, 0.5])
    assert loglik(0.8, 0.014, 2, 2.2, 5 / 21).sum() > top + 1
    fit = lk.fit("y ~ Mixture(Normal, Normal)", {"y": y})
    assert (fit.loglik, *fit.estimates.values()) == approx((top, *best), rel=1e-5)
    (note,) = (note for note in fit.notes if note.startswith("A higher peak was left out"))
    assert "mean1 = 0.8," in note


def test_a_peak_just_as_high_is_pointed_out():
    assert "another peak, just as high" in lk.fit("y ~ Cauchy(m, 0.1)", {"y": [-3, 3.1]}).notes[0]


def test_a_set_goes_on_through_a_limit_to_the_other_sign():
    """The generalised gamma is lognormal as c goes to 0 from either side."""
    t = stats.gamma.ppf((np.arange(30) + 0.5) / 30, 4)
    fit = lk.fit("t ~ scipy.gengamma(loc=0)", {"t": t})
    found = fit.interval("c")
    assert found.lower < 0 < found.upper

    def profile(c):
        # The power t^c is gamma distributed.
        shape, _, scale = stats.gamma.fit(t**c, floc=0)
        return (stats.gamma.logpdf(t**c, shape, 0, scale) + np.log(abs(c) * t ** (c - 1))).sum()

    drops = [2 * (fit.loglik - profile(c)) for c in (found.lower, found.upper)]
    assert drops == approx([stats.chi2.ppf(0.95, 1)] * 2, abs=1e-4)


def test_a_narrow_component_within_a_wide_one_is_found():
    wide = stats.norm.ppf((np.arange(40) + 0.5) / 40) * 2
    y = np.append(wide, 0.9 + 0.3 * stats.norm.ppf((np.arange(9) + 0.5) / 9))

    def loglik(p):
        parts = stats.norm.pdf(y[:, None], p[:2], np.exp(p[2:4]))
        return np.log(parts @ [special.expit(p[4]), special.expit(-p[4])]).sum()

    best = optimize.minimize(lambda p: -loglik(p), [0, 0.9, 0.7, -1.2, 1.5])
    assert lk.fit("y ~ Mixture(Normal, Normal)", {"y": y}).loglik == approx(-best.fun, abs=1e-5)


def test_a_spread_of_zero_is_no_second_peak_though_it_has_no_slope():
    rng = np.random.default_rng(0)
    site = np.repeat(list("abcdefghi"), 8)
    y = rng.normal(0, 6, 9).repeat(8) + rng.normal(47, 19, 72)
    fit = lk.fit("y ~ Normal; mean ~ (1 | site)", {"y": y, "site": site})
    assert 0 < fit.estimates["mean.sd[site]"] < 10
    assert "another peak" not in " ".join(fit.notes)
