"""Fits of the Tweedie, COMPoisson, Gompertz, SkewNormal and GeneralizedGamma, and their limits."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, special, stats

import likelier as lk

CUTOFF = stats.chi2.ppf(0.95, 1) / 2


def highest(loglik, start):
    found = optimize.minimize(lambda x: -loglik(*x), start, method="BFGS", jac="3-point")
    return -found.fun, found.x


def tweedie_draws(rng, mean, dispersion, power):
    counts = rng.poisson(mean ** (2 - power) / (dispersion * (2 - power)))
    scale = dispersion * (power - 1) * mean ** (power - 1)
    return rng.gamma(counts * (2 - power) / (power - 1)) * scale


def tweedie_logpdf(y, mean, dispersion, power):
    count, j = mean ** (2 - power) / (dispersion * (2 - power)), np.arange(1, 60)[:, None]
    shape, scale = (2 - power) / (power - 1), dispersion * (power - 1) * mean ** (power - 1)
    amounts = stats.gamma.logpdf(np.where(y > 0, y, 1), j * shape, scale=scale)
    return np.where(y > 0, special.logsumexp(stats.poisson.logpmf(j, count) + amounts, 0), -count)


def com_poisson_logpmf(y, mean, nu):
    k = np.arange(80)

    def logs(log_rate):
        return special.log_softmax(k * log_rate - nu * special.gammaln(k + 1))

    return logs(optimize.brentq(lambda t: np.exp(logs(t)) @ k - mean, -20, 40, xtol=1e-14))[y]


@pytest.mark.parametrize("unit", [1, 1e-6, 1e6])
def test_tweedie_regression(unit):
    rng = np.random.default_rng(1)
    x = rng.normal(size=120)
    y = tweedie_draws(rng, np.exp(0.5 + 0.4 * x), 1.2, 1.4)
    top, (a, b, log_dispersion, power) = highest(
        lambda a, b, c, p: tweedie_logpdf(
            y, np.exp(a + b * x), np.exp(c), 1 + special.expit(p)
        ).sum(),
        [0.5, 0.4, 0.2, -0.4],
    )
    power = 1 + special.expit(power)
    fit = lk.fit("y ~ Tweedie; log(mean) ~ x", {"y": unit * y, "x": x})
    assert (fit.status, fit.notes) == ("ok", ())
    assert fit.loglik == approx(top - np.count_nonzero(y) * math.log(unit), abs=1e-7)
    due = [a + math.log(unit), b, math.exp(log_dispersion) * unit ** (2 - power), power]
    assert list(dict(fit.estimates).values()) == approx(due, rel=1e-4)


def test_a_tweedie_with_no_zeros_can_be_the_gamma():
    y = np.random.default_rng(2).lognormal(0, 1, 60)
    shape, _, scale = stats.gamma.fit(y, floc=0)
    fit = lk.fit("y ~ Tweedie", {"y": y})
    assert (fit.status, fit.estimates["power"]) == ("boundary", 2)
    assert fit.estimates["dispersion"] == approx(1 / shape, rel=1e-6)
    assert fit.loglik == approx(stats.gamma.logpdf(y, shape, scale=scale).sum(), abs=1e-8)


def test_a_level_of_zeros_has_a_tweedie_mean_of_zero():
    """An infinite dispersion would explain them too, but the other level holds it."""
    y = np.append(tweedie_draws(np.random.default_rng(14), np.full(60, 2.0), 1.2, 1.4), [0] * 20)
    fit = lk.fit("y ~ Tweedie; log(mean) ~ g", {"y": y, "g": np.repeat(["a", "b"], [60, 20])})
    found = fit.interval("mean.g[T.b]")
    assert (fit.status, found.estimate) == ("boundary", -math.inf)

    def held(a, log_dispersion, power):
        means = np.exp(a + np.repeat([0, found.upper], [60, 20]))
        return tweedie_logpdf(y, means, math.exp(log_dispersion), 1 + special.expit(power)).sum()

    assert highest(held, [0.7, 0.2, -0.4])[0] == approx(fit.loglik - CUTOFF, abs=1e-5)


def test_a_tweedie_that_is_a_comb_says_so():
    rng = np.random.default_rng(3)
    data = {"y": tweedie_draws(rng, np.full(200, 2.0), 1, np.repeat([1.02, 1.5], 100))}
    data["kind"] = np.repeat(["lumps", "smooth"], 100)
    assert "is a comb" in " ".join(lk.fit("y ~ Tweedie", {"y": data["y"][:100]}).notes)
    table = lk.fit_groups("y ~ Tweedie", data, by="kind").groupby("kind").first()
    assert ["is a comb" in note for note in table["note"]] == [True, False]


def test_a_tweedie_has_no_maximum_on_poisson_counts():
    with pytest.raises(lk.FitError, match="without limit"):
        lk.fit("y ~ Tweedie", {"y": np.random.default_rng(4).poisson(2, 100)})


def test_com_poisson_regression_and_the_interval_of_nu():
    rng, group = np.random.default_rng(5), np.repeat([0, 1], 50)
    y = rng.binomial(9, 0.3 + 0.3 * group)

    def loglik(nu):
        # At any nu, a group's mean is estimated by its average.
        return sum(com_poisson_logpmf(own, own.mean(), nu).sum() for own in y.reshape(2, -1))

    top, (nu,) = highest(loglik, [2])
    fit = lk.fit("y ~ COMPoisson; log(mean) ~ x", {"y": y, "x": group})
    assert [fit.loglik, fit.estimates["nu"]] == approx([top, nu], rel=1e-6)
    assert fit.estimates["mean.x"] == approx(math.log(y[50:].mean() / y[:50].mean()))
    found = fit.interval("nu")
    assert [loglik(found.lower), loglik(found.upper)] == approx([top - CUTOFF] * 2, abs=1e-6)


@pytest.mark.parametrize(
    ("y", "nu", "limit"),
    [
        ([0, 0, 0, 1, 1, 2, 9000, 30_000], 0, lambda m: stats.geom(1 / (1 + m), loc=-1)),
        ([3, 4, 4, 3, 3, 3, 4], math.inf, lambda m: stats.bernoulli(m - 3, loc=3)),
        ([7] * 12, math.inf, lambda m: stats.randint(7, 8)),
    ],
    ids=["geometric", "two counts", "one count"],
)
def test_com_poisson_at_its_limits(y, nu, limit):
    fit = lk.fit("y ~ COMPoisson", {"y": y})
    assert (fit.status, fit.estimates["nu"]) == ("boundary", nu)
    assert fit.estimates["mean"] == approx(np.mean(y), rel=1e-6)
    assert fit.loglik == approx(limit(np.mean(y)).logpmf(y).sum(), abs=1e-6)


def test_a_gompertz_with_late_entry_and_a_tiny_rate():
    rng = np.random.default_rng(6)
    entry = rng.uniform(730, 1100, 400)
    death = np.log(np.exp(0.008 * entry) + 0.008 / 2e-6 * rng.exponential(size=400)) / 0.008
    data = {"entry": entry, "exit": np.minimum(death, entry + 130), "died": death < entry + 130}

    def rate_at(shape):
        return (
            shape
            * data["died"].sum()
            / (np.exp(shape * data["exit"]) - np.exp(shape * entry)).sum()
        )

    def loglik(shape):
        return (math.log(rate_at(shape)) + shape * death[data["died"]] - 1).sum()

    fit = lk.fit("Surv(exit, died) ~ Truncated(Gompertz, low=entry)", data)
    top, (scaled,) = highest(lambda scaled: loglik(scaled / 1000), [8])
    assert (fit.status, fit.loglik) == ("ok", approx(top, abs=1e-8))
    assert fit.estimates["rate"] == approx(rate_at(scaled / 1000), rel=1e-4)
    found = fit.interval("shape")
    assert [loglik(found.lower), loglik(found.upper)] == approx([top - CUTOFF] * 2, abs=1e-6)


def test_a_falling_hazard_puts_a_gompertz_at_the_exponential():
    y = np.random.default_rng(7).weibull(0.6, 50)
    fit = lk.fit("y ~ Gompertz", {"y": y})
    assert (fit.status, fit.estimates["shape"]) == ("boundary", 0)
    assert fit.estimates["rate"] == approx(1 / y.mean())


def test_an_end_beyond_the_least_rate_is_not_called_infinite():
    data = {"y": np.random.default_rng(0).normal(150, 1, 50)}
    assert math.isnan(lk.fit("y ~ Gompertz", data).interval("shape").upper)
    # Measuring time from another origin changes only the rate.
    due = lk.fit("y ~ Gompertz", {"y": data["y"] - 100}).interval("shape").upper
    assert lk.fit("y ~ Gompertz; log(rate) ~ 1", data).interval("shape").upper == approx(due)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_skew_normal_passes_its_stationary_point(sign):
    y = sign * stats.skewnorm.rvs(2, 5, 3, 200, random_state=np.random.default_rng(8))
    top, due = highest(
        lambda m, s, a: stats.skewnorm.logpdf(y, a, m, s).sum(), [5 * sign, 3, 2 * sign]
    )
    fit = lk.fit("y ~ SkewNormal", {"y": y})
    assert (fit.status, fit.loglik) == ("ok", approx(top, abs=1e-8))
    assert list(dict(fit.estimates).values()) == approx(due, rel=1e-4)
    # The normal fit is within reach of a note on other peaks, but it is only an inflection.
    assert top - stats.norm.logpdf(y, y.mean(), y.std()).sum() < 4
    assert fit.notes == ()


def test_a_skew_normal_can_peak_at_the_normal():
    y = stats.norm.ppf((np.arange(60) + 0.5) / 60)
    fit = lk.fit("y ~ SkewNormal", {"y": y})
    assert list(dict(fit.estimates).values()) == approx([0, y.std(), 0], abs=1e-6)
    assert math.isnan(fit.interval("shape").se)


@pytest.mark.parametrize("unit", [1e-6, -1e6])
def test_a_small_sample_puts_a_skew_normal_at_the_half_normal(unit):
    y = np.random.default_rng(9).exponential(size=15)
    scale = np.sqrt(np.mean((y - y.min()) ** 2))
    fit = lk.fit("y ~ SkewNormal", {"y": unit * y})
    due = [unit * y.min(), abs(unit) * scale, unit * math.inf]
    assert (fit.status, list(dict(fit.estimates).values())) == ("boundary", approx(due, rel=1e-5))
    top = stats.halfnorm.logpdf(y, y.min(), scale).sum() - 15 * math.log(abs(unit))
    assert fit.loglik == approx(top, abs=1e-6)


def test_a_censored_generalized_gamma():
    def law(loc, scale, q):
        return stats.gengamma(q**-2, q / scale, scale=math.exp(loc) * (q * q) ** (scale / q))

    y = law(1, 0.5, -0.8).rvs(150, random_state=np.random.default_rng(10))
    seen = y < 6
    top, due = highest(
        lambda *x: law(*x).logpdf(y[seen]).sum() + (~seen).sum() * law(*x).logsf(6), [1, 0.5, -0.8]
    )
    fit = lk.fit("Surv(t, seen) ~ GeneralizedGamma", {"t": np.minimum(y, 6), "seen": seen})
    assert (fit.status, fit.loglik) == ("ok", approx(top, abs=1e-8))
    assert list(dict(fit.estimates).values()) == approx(due, rel=1e-4)


@pytest.mark.parametrize("sign", [1, -1])
def test_a_generalized_gamma_runs_to_a_power_law(sign):
    logs = -sign * np.random.default_rng(11).gamma(0.7, size=20)
    edge = sign * (sign * logs).max()
    fit = lk.fit("y ~ GeneralizedGamma", {"y": np.exp(logs)})
    due = [approx(edge, abs=1e-6), 0, sign * math.inf]
    assert (fit.status, list(dict(fit.estimates).values())) == ("boundary", due)
    top = -20 * (math.log(abs(edge - logs.mean())) + 1) - logs.sum()
    assert fit.loglik == approx(top, abs=1e-5)


def test_a_power_law_beats_a_lower_peak_inside():
    rng = np.random.default_rng(6)
    logs = np.append(np.minimum(rng.normal(size=60), rng.uniform(0.8, 1.6)), -3.5)
    top = -61 * (math.log(logs.max() - logs.mean()) + 1) - logs.sum()
    assert lk.fit("y ~ GeneralizedGamma", {"y": np.exp(logs)}).loglik == approx(top, abs=1e-5)


@pytest.mark.parametrize(
    ("small", "large", "share"),
    [
        ("Poisson", "COMPoisson(4, 1.4)", 1),
        ("Exponential", "Gompertz(0.2, 1)", 0.5),
        ("Normal", "SkewNormal(0, 1, 3)", 1),
        ("LogNormal", "GeneralizedGamma(0, 0.3, 0.6)", 1),
        ("Weibull", "GeneralizedGamma(0, 0.3, 0.6)", 1),
        ("Gamma", "GeneralizedGamma(0, 0.3, 0.6)", 1),
    ],
)
def test_special_cases_are_nested(small, large, share):
    """One on a boundary has half the chi-square's p-value."""
    data = {"y": lk.distribution(large).sample(150, seed=12)}
    fits = [lk.fit(f"y ~ {name}", data) for name in (small, large.split("(")[0])]
    due = share * stats.chi2.sf(2 * (fits[1].loglik - fits[0].loglik), 1)
    assert due < 0.4
    assert lk.compare(*fits)["pvalue"].iloc[1] == approx(due, rel=1e-6)


def test_a_random_effect_in_a_tweedie_is_its_integral():
    rng, group = np.random.default_rng(13), np.repeat(np.arange(10), 8)
    y = tweedie_draws(rng, np.exp(0.5 + 0.6 * rng.normal(size=10))[group], 1.2, 1.4)
    fit = lk.fit("y ~ Tweedie; log(mean) ~ 1 + (1 | g)", {"y": y, "g": group})
    centre, sd, dispersion, power = dict(fit.estimates).values()
    scores = np.linspace(-7, 7, 71)
    logs = [tweedie_logpdf(y, np.exp(centre + sd * z), dispersion, power) for z in scores]
    levels = np.reshape(logs, (71, 10, 8)).sum(axis=2) + stats.norm.logpdf(scores)[:, None]
    assert fit.status == "ok"
    assert fit.loglik == approx(special.logsumexp(levels, axis=0, b=0.2).sum(), abs=1e-6)


def test_zeros_alone_say_nothing_of_a_tweedies_power():
    fit = lk.fit("y ~ Tweedie", {"y": [0] * 6})
    assert np.isnan(fit.estimates["power"])
    assert "comb" not in " ".join(fit.notes)
    with pytest.raises(lk.ModelError, match="must be above 1"):
        lk.fit("y ~ Tweedie(power=1)", {"y": [0, 1, 2]})
