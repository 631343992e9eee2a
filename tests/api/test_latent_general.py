"""Latent variables beyond the Normal linear model, against grids, sums and conjugate forms."""

import numpy as np
import pandas as pd
import pytest
from mixed_oracle import (
    BINARY,
    LOG_WEIGHTS,
    POISSON,
    SCORES,
    best,
    binary_loglik,
    by_level,
    clustered,
    columns,
    hessian,
    poisson_loglik,
    poisson_terms,
    slopes,
    values,
)
from scipy import optimize, special, stats

import likelier as lk

DATA = clustered()
MODEL = POISSON + "x + (1 | g)"


@pytest.fixture(scope="module")
def fit():
    return lk.fit(MODEL, DATA)


@pytest.mark.parametrize(
    ("model", "exact", "data"),
    [
        (POISSON, poisson_loglik, DATA),
        (BINARY, binary_loglik, clustered(1, levels=25, rows=120, spread=8)),
    ],
    ids=["counts", "binary with a huge spread"],
)
def test_peak_errors_and_an_end_agree_with_a_fine_grid(model, exact, data):
    found = lk.fit(model + "x + (1 | g)", data)
    point = values(found.estimates)
    assert (found.status, found.integration) == ("ok", "exact")
    assert found.loglik == pytest.approx(exact(data, *point), abs=1e-7)
    assert slopes(lambda at: exact(data, *at), point) == pytest.approx(0, abs=1e-4)
    vcov = np.linalg.inv(-hessian(lambda at: exact(data, *at), point))
    assert values(found.se) == pytest.approx(np.sqrt(np.diag(vcov)), rel=1e-3)
    upper = found.interval("m.sd[g]").upper
    low = optimize.minimize(lambda rest: -exact(data, *rest, upper), point[:2]).fun
    assert 2 * (found.loglik + low) == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-4)


@pytest.mark.parametrize(("bars", "options"), [("g", {"integration": "laplace"}), ("gh", {})])
def test_laplace_is_labelled_and_is_laplace(bars, options):
    found = lk.fit(POISSON + "x" + "".join(f" + (1 | {g})" for g in bars), DATA, **options)
    point, count = values(found.estimates), DATA["count"].to_numpy()
    z = np.hstack([s * pd.get_dummies(DATA[g]) for g, s in zip(bars, point[2:], strict=True)])
    u = np.zeros(z.shape[1])
    for _ in range(60):
        mean = np.exp(columns(DATA, "x") @ point[:2] + z @ u)
        curvature = z.T @ (mean[:, None] * z) + np.eye(len(u))
        u += np.linalg.solve(curvature, z.T @ (count - mean) - u).clip(-0.5, 0.5)
    exact = stats.poisson.logpmf(count, mean).sum() - (u @ u + np.linalg.slogdet(curvature)[1]) / 2
    assert (found.integration, found.loglik) == ("laplace", pytest.approx(exact, abs=1e-6))
    assert any("Laplace's approximation" in note for note in found.notes)


def test_nesting_is_read_from_the_data():
    point = {"m.Intercept": 0.4, "m.sd[g]": 0.7, "m.sd[inner]": 0.5}
    u, weights = SCORES[::20], LOG_WEIGHTS[::20] + np.log(20)
    mean = np.exp(0.4 + 0.7 * u[:, None] + 0.5 * u)
    rows = stats.poisson.logpmf(DATA["count"].to_numpy()[:, None, None], mean)
    inner = special.logsumexp(by_level(rows, DATA.inner) + weights, axis=2)
    exact = special.logsumexp(by_level(inner, np.unique(DATA.inner) // 5) + weights, axis=1)
    likelihood = lk.Likelihood(POISSON + "(1 | inner) + (1 | g)", DATA)
    assert likelihood.pointwise(point) == pytest.approx(exact, abs=1e-7)


def test_weights_are_repeated_rows_within_a_level():
    point = {"m.Intercept": 0.4, "m.x": 0.3, "m.sd[g]": 0.7}
    exact = poisson_loglik(DATA.loc[DATA.index.repeat(DATA.w)], *point.values())
    assert lk.Likelihood(MODEL, DATA, weights="w").loglik(point) == pytest.approx(exact, abs=1e-7)


def test_a_grid_of_spreads_from_zero():
    spreads = [0, 1e-6, 0.5, 3]
    grid = lk.Likelihood(MODEL, DATA, fixed={"m.Intercept": 0.4, "m.x": 0.3}).grid(
        {"m.sd[g]": spreads}
    )
    assert grid.values == pytest.approx([poisson_loglik(DATA, 0.4, 0.3, s) for s in spreads])


def test_effects_are_the_skewed_posterior(fit):
    *_, spread = point = values(fit.estimates)
    share, u = special.softmax(poisson_terms(DATA, *point), axis=1), spread * SCORES
    found, mean = fit.effects(), share @ u
    np.testing.assert_allclose(found["mean"], mean, atol=1e-7)
    np.testing.assert_allclose(found.sd, np.sqrt(share @ u**2 - mean**2), atol=1e-7)
    ends = [np.interp([0.025, 0.975], own.cumsum() - own / 2, u) for own in share]
    np.testing.assert_allclose(found[["lower", "upper"]], ends, atol=1e-3)


def test_predictions_for_an_average_and_a_typical_level(fit):
    a, b, spread = values(fit.estimates)

    def predicted(**options):
        return fit.predict({"x": [0.5]}, interval=None, **options).estimate[0]

    means = np.exp(a + b / 2 + spread * SCORES)
    above = stats.poisson.sf(np.arange(60)[:, None], means) @ np.exp(LOG_WEIGHTS)
    assert predicted() == pytest.approx(np.exp(a + b / 2 + spread**2 / 2))
    assert predicted(effects="typical") == pytest.approx(np.exp(a + b / 2))
    assert predicted(survival=2) == pytest.approx(above[2])
    assert predicted(quantile=0.9) == np.argmax(above <= 0.1)


def test_the_sandwich_takes_levels_as_its_units(fit):
    def each(at):
        return special.logsumexp(poisson_terms(DATA, *at), axis=1)

    point = values(fit.estimates)
    bread, scores = np.linalg.inv(-hessian(lambda at: each(at).sum(), point)), slopes(each, point)
    plain = np.sqrt(np.diag(bread @ scores @ scores.T @ bread))
    found = values(fit.robust().se)
    assert found == pytest.approx(values(fit.robust("g").se))
    # The correction for few clusters only widens it.
    assert ((found > 0.95 * plain) & (found < 1.5 * plain)).all()


def test_each_group_has_its_own_effects_and_a_bad_one_is_marked():
    parts = [clustered(1), clustered(2, levels=6), DATA.assign(g=0)]
    data = pd.concat([part.assign(study=k) for k, part in enumerate(parts)])
    table = lk.fit_groups(MODEL, data.sample(frac=1, random_state=0), "study", progress=False)
    for k, part in enumerate(parts[:2]):
        own = table[table.study == k]
        assert own.loglik.iloc[0] == pytest.approx(poisson_loglik(part, *own.estimate), abs=1e-7)
        alone = lk.fit(MODEL, part).intervals()
        np.testing.assert_allclose(own[["lower", "upper"]], alone[["lower", "upper"]], atol=1e-5)
    assert set(table.status[table.study == 2]) == {"invalid_data"}


@pytest.mark.parametrize("shape", [0.08, 1, 500])
def test_a_gamma_mean_gives_the_negative_binomial(shape):
    likelihood = lk.Likelihood("count ~ Poisson(u[row]); u[row] ~ Gamma(shape=k, mean=m)", DATA)
    exact = stats.nbinom.logpmf(DATA["count"], shape, shape / (shape + 3))
    assert likelihood.pointwise({"k": shape, "m": 3}) == pytest.approx(exact, abs=1e-7)


@pytest.mark.parametrize(("a", "b"), [(0.3, 0.4), (0.1, 2), (40, 70)])
def test_a_beta_probability_gives_the_beta_binomial(a, b):
    data = {"k": np.arange(13), "i": np.arange(13)}
    likelihood = lk.Likelihood("k ~ Binomial(n=12, p=u[i]); u[i] ~ Beta(a, b)", data)
    exact = stats.betabinom.logpmf(data["k"], 12, a, b)
    assert likelihood.pointwise({"a": a, "b": b}) == pytest.approx(exact, abs=1e-6)


def test_effects_of_a_gamma_mean_are_conjugate():
    found = lk.fit("count ~ Poisson(u[g]); u[g] ~ Gamma(shape=k, mean=m)", DATA)
    k, m, counts = found.estimates["k"], found.estimates["m"], DATA.groupby("g")["count"]
    law = stats.gamma(k + counts.sum(), scale=1 / (k / m + counts.count()))
    exact = [law.mean(), law.std(), *law.interval(0.95)]
    np.testing.assert_allclose(found.effects()[["mean", "sd", "lower", "upper"]].T, exact, 1e-3)


def visits(mean, occupied=1):
    rng = np.random.default_rng(0)
    present = rng.poisson(mean, 25) * (rng.random(25) < occupied)
    return pd.DataFrame(
        {"site": np.arange(25).repeat(4), "y": rng.binomial(present.repeat(4), 0.6)}
    )


SEEN, SIZES = "y ~ Binomial(n=N[site], p=p); N[site] ~ ", np.arange(2600)
INFLATED = np.append(0.3 + 0.7 * np.exp(-5), 0.7 * stats.poisson.pmf(SIZES[1:], 5))


def site_terms(data, p, prior):
    rows = stats.binom.logpmf(data.y.to_numpy()[:, None], SIZES, p)
    with np.errstate(divide="ignore"):
        return by_level(rows, data.site) + np.log(prior)


@pytest.mark.parametrize(
    ("law", "prior", "data"),
    [
        ("Poisson(5)", stats.poisson.pmf(SIZES, 5), visits(5)),
        ("Poisson(2000)", stats.poisson.pmf(SIZES, 2000), visits(2000)),
        ("ZeroInflated(Poisson(5), 0.3)", INFLATED, visits(5, 0.7)),
        ("Poisson(5*on[site]); on[site] ~ Bernoulli(0.7)", INFLATED, visits(5, 0.7)),
        (
            "Poisson(u[site]); u[site] ~ Gamma(shape=2, mean=6)",
            stats.nbinom.pmf(SIZES, 2, 0.25),
            visits(5),
        ),
    ],
    ids=["small", "large", "inflated", "discrete in discrete", "discrete in continuous"],
)
def test_abundance_is_summed_out(law, prior, data):
    exact = special.logsumexp(site_terms(data, 0.6, prior), axis=1).sum()
    assert lk.Likelihood(SEEN + law, data).loglik({"p": 0.6}) == pytest.approx(exact, abs=1e-6)


@pytest.fixture(scope="module")
def abundance():
    found = lk.fit(SEEN + "Poisson(lam)", visits(5))
    p, prior = found.estimates["p"], stats.poisson.pmf(SIZES, found.estimates["lam"])
    return found, p, special.softmax(site_terms(visits(5), p, prior), axis=1)


def test_effects_of_a_count_are_its_posterior(abundance):
    found, _, share = abundance
    table = found.effects()
    np.testing.assert_allclose(table["mean"], share @ SIZES, rtol=1e-7)
    for column, tail in [("lower", 0.025), ("upper", 0.975)]:
        assert list(table[column]) == list((share.cumsum(axis=1) >= tail).argmax(axis=1))


def test_a_fitted_quantile_of_a_count_is_a_count(abundance):
    found, p, share = abundance
    below = share @ stats.binom.cdf(np.arange(30), SIZES[:, None], p)
    predicted = found.predict({"site": np.arange(25)}, quantile=0.8, interval=None)
    assert list(predicted.estimate) == list((below >= 0.8).argmax(axis=1))


def test_a_continuous_variable_inside_a_discrete_one():
    text = "y ~ Normal(u[inner], 1); u[inner] ~ Normal(b*k[g], 0.5); k[g] ~ Binomial(n=2, p=0.3)"
    exact = 0
    for _, own in DATA.groupby("g"):
        covariance = np.eye(len(own)) + 0.25 * np.equal.outer(*[own.inner.to_numpy()] * 2)
        logs = [stats.multivariate_normal.logpdf(own.y - 1.5 * k, cov=covariance) for k in range(3)]
        exact += special.logsumexp(logs, b=stats.binom.pmf(range(3), 2, 0.3))
    assert lk.Likelihood(text, DATA).loglik({"b": 1.5}) == pytest.approx(exact, abs=1e-7)


def test_a_loading_keeps_to_one_sign():
    found = lk.fit("count ~ Poisson(exp(a + b*x + c*u[g])); u[g] ~ Normal(0, 1)", DATA)
    point, interval = [found.estimates[name] for name in "abc"], found.interval("c")
    assert found.loglik == pytest.approx(poisson_loglik(DATA, *point), abs=1e-7)
    assert (found.status, interval.lower * interval.upper > 0) == ("ok", True)


@pytest.mark.parametrize("law", ["Uniform(low=2, high=a - 3)", "Normal(0, 1 + a*size)"])
def test_arguments_of_a_latent_distribution_must_be_in_range(law):
    assert lk.Likelihood(f"y ~ Normal(u[g], 1); u[g] ~ {law}", DATA).loglik({"a": 1}) == -np.inf


def test_the_ends_of_a_uniform_variable_are_in_order():
    data = DATA.assign(y=np.sin(DATA.g) + DATA.z)
    found = [lk.fit("y ~ Normal(u[g], s); u[g] ~ Uniform", own).estimates for own in (DATA, data)]
    assert all(each["low"] < each["high"] for each in found)


FINE = np.linspace(-12, 12, 48001)
MODES = {
    "square": ("Normal(u[g]^2, 0.3)", [[2.5], [4]], lambda y: stats.norm.logpdf(y, FINE**2, 0.3)),
    "outliers": (
        "StudentT(df=3, loc=u[g], scale=0.02)",
        [[-2, 2.3, 0.4], [1, -3, 4.1]],
        lambda y: stats.t.logpdf(y, 3, FINE, 0.02),
    ),
}


@pytest.mark.parametrize("name", MODES)
def test_several_modes_are_all_counted(name):
    law, y, rows = MODES[name]
    y = np.array(y)
    terms = rows(y[:, :, None]).sum(axis=1) + stats.norm.logpdf(FINE, 0.3, 2)
    exact = special.logsumexp(terms, b=FINE[1] - FINE[0], axis=1).sum()
    data = {"y": y.ravel(), "g": np.arange(2).repeat(y.shape[1])}
    found = lk.Likelihood(f"y ~ {law}; u[g] ~ Normal(a, 2)", data).loglik({"a": 0.3})
    assert found == pytest.approx(exact, abs=1e-4)


def test_pointwise_gives_no_number_for_an_integral_that_did_not_converge():
    y = np.array([0.3, 6])
    terms = stats.norm.logpdf(y[:, None], FINE**2, 0.05) + stats.norm.logpdf(FINE, 0.3, 2)
    exact = special.logsumexp(terms, b=FINE[1] - FINE[0], axis=1)
    text = "y ~ Normal(u[g]^2, 0.05); u[g] ~ Normal(a, 2)"
    found = lk.Likelihood(text, {"y": y, "g": [0, 1]}).pointwise({"a": 0.3})
    assert (np.isnan(found) | (np.abs(found - exact) < 1e-3)).all()


@pytest.mark.parametrize("seed", range(4))
def test_narrow_modes_anywhere(seed):
    rng = np.random.default_rng(seed)
    a, s = rng.normal() / 2 * (seed > 0), 10 ** rng.uniform(-2, -0.5)
    y = np.sin(rng.normal(size=6) + a) + s * rng.normal(size=6)
    terms = stats.norm.logpdf(y[:, None], np.sin(FINE + a), s) + stats.norm.logpdf(FINE)
    text = "y ~ Normal(sin(u[g] + a), s); u[g] ~ Normal(0, 1)"
    found = lk.Likelihood(text, {"y": y, "g": np.arange(6)}).pointwise({"a": a, "s": s})
    assert found == pytest.approx(special.logsumexp(terms, b=FINE[1] - FINE[0], axis=1), abs=1e-5)


def test_two_spellings_of_an_item_response_model_reach_one_peak():
    """With no ability, a*(0 - c) tells neither the sign of a nor its size."""
    rng = np.random.default_rng(2)
    item, ability = np.tile(np.arange(4), 150), rng.normal(size=(150, 1))
    y = rng.binomial(1, special.expit(1.5 * (ability - np.linspace(-1, 1, 4))))
    data = {"y": y.ravel(), "item": item, "who": np.arange(150).repeat(4)}
    found = lk.fit("y ~ Bernoulli(expit(a[item]*(t[who] - c[item]))); t[who] ~ Normal(0, 1)", data)
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)

    def exact(point):
        logits = (2 * y[:, None] - 1) * (nodes[:, None] * point[:4] + point[4:])
        return np.log(special.expit(logits).prod(axis=2) @ weights / weights.sum()).sum()

    assert found.loglik == pytest.approx(best(exact, np.repeat([1.0, 0], 4)), abs=1e-4)


def test_counts_with_no_sign_of_a_limit_have_infinite_abundance():
    """A site's counts are negatively correlated, so independent Poisson counts fit best."""
    y = np.tile([[0, 4, 2], [5, 1, 2], [2, 1, 4], [3, 3, 1]], (4, 1)).ravel()
    data = {"y": y, "site": np.arange(16).repeat(3)}
    found = lk.fit("y ~ Binomial(n=N[site], p=p); N[site] ~ Poisson(lam)", data)
    assert (found.status, found.estimates["lam"], found.estimates["p"]) == ("boundary", np.inf, 0)
    assert found.loglik == pytest.approx(stats.poisson.logpmf(y, y.mean()).sum(), abs=1e-4)


def test_levels_that_are_each_all_or_nothing_give_no_estimate():
    data = {"y": np.tile([0, 1], 5).repeat(4), "g": np.arange(10).repeat(4)}
    with pytest.raises(lk.FitError, match=r"sd\[g\]"):
        lk.fit("y ~ Bernoulli(p); logit(p) ~ 1 + (1 | g)", data)


def test_an_effect_that_would_make_a_mean_negative_is_refused_at_once():
    data = DATA.assign(count=DATA["count"] * (DATA.g > 1))
    with pytest.raises(lk.ModelError, match="Use a link"):
        lk.fit("count ~ Poisson(m); m ~ 1 + (1 | g)", data)


def test_a_predictor_that_separates_each_level_gives_infinite_estimates():
    """In the limit a level's effect lies between two cliffs, at its last 0 and its first 1."""
    x = np.array([-1.2, -0.3, -0.35, 0.5, 0.9, 1.2, -0.2, 1.15])
    data = {"y": [0, 1, 1, 1, 1, 1, 0, 1], "x": x, "g": [0, 0, 1, 1, 1, 2, 2, 2]}
    found = lk.fit("y ~ Bernoulli(p); logit(p) ~ x + (1 | g)", data)

    def limit(point):
        chance = special.ndtr(point[0] + point[1] * x)
        return np.log((chance[1] - chance[0]) * chance[2] * (chance[7] - chance[6]))

    assert found.loglik == pytest.approx(best(limit, [1.0, 1.0]), abs=1e-4)
    assert (found.status, found.estimates["p.sd[g]"]) == ("boundary", np.inf)
