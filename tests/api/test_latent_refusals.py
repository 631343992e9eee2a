"""What cannot be done with latent variables is refused with its cause."""

import numpy as np
import pytest
from mixed_oracle import BINARY, NORMAL, POISSON, clustered

import likelier as lk
from likelier import DataError, FitError, ModelError

DATA = clustered().assign(one=1)
AROUND = "y ~ Normal(u[g], s); "
COUNTS = POISSON + "x + (1 | g)"


@pytest.mark.parametrize(
    ("text", "error", "phrase"),
    [
        (NORMAL + "(1 | one)", DataError, "one has only one level"),
        (NORMAL + "(1 | nowhere)", ModelError, "no column 'nowhere'"),
        (NORMAL + "(1 | g) + (1 + x | g)", ModelError, "both called m.sd"),
        (NORMAL + "(0 | g)", ModelError, "Before the bar"),
        (NORMAL + "((1 | h) | g)", ModelError, "Before the bar"),
        (NORMAL + "(1 | g + h)", ModelError, "After the bar"),
        (NORMAL + "x - (1 | g)", ModelError, "is added to a sub-model"),
        (NORMAL + "x*(1 | g)", ModelError, "is added to a sub-model"),
        (NORMAL + "(spline(x, 13) | g)", ModelError, "14 effects, and the limit is 12"),
        ("y ~ Normal(a + (1 | g), s)", ModelError, "terms of a sub-model"),
        ("y ~ Normal(a, s); u[g] ~ Normal", ModelError, "No distribution in the model uses u"),
        ("y ~ Normal(u, s); u[g] ~ Normal", ModelError, "needs its index"),
        ("y ~ Normal(u[h], s); u[g] ~ Normal", ModelError, "same index everywhere"),
        ("y ~ Normal(x[g], s); x[g] ~ Normal", ModelError, "x is a column"),
        (AROUND + "u[g] ~ Normal(a*x, t)", DataError, "cannot use 'x', which varies within"),
        (AROUND + "u[g] ~ Normal(v[h], t); v[h] ~ Normal", DataError, "cannot use 'h'"),
        (AROUND + "u[g] ~ Normal(v[g], t); v[g] ~ Normal(u[g], 1)", ModelError, "u itself"),
        (AROUND + "u[g] ~ Normal; u[g] ~ Gamma", ModelError, "two distributions"),
        (AROUND + "u[g] ~ Normal(a, -1)", ModelError, "sd is -1"),
        (AROUND + "u[g] ~ Hurdle(Gamma)", ModelError, "discrete or continuous"),
        ("y ~ Laplace; loc ~ (1 | g)", ModelError, "a corner or a jump"),
        ("y ~ Normal(abs(u[g]), s); u[g] ~ Normal", ModelError, "a corner or a jump"),
        ("y ~ Uniform(-50, 50 + u[g]); u[g] ~ Normal", ModelError, "edge of the support|a jump"),
        ("count ~ Binomial(n=u[g], p=p); u[g] ~ Normal", ModelError, "u is continuous"),
        ("count ~ Binomial(n=u[g], p=p); u[g] ~ Bernoulli(q)", DataError, "cannot produce rows"),
        (
            "count ~ Poisson(1 + u[g] + v[h]); u[g] ~ Bernoulli(q); v[h] ~ Bernoulli(r)",
            ModelError,
            "discrete latent variable.*crossed",
        ),
    ],
)
def test_faulty_models(text, error, phrase):
    with pytest.raises(error, match=phrase):
        lk.fit(text, DATA)


@pytest.mark.parametrize(
    ("text", "options", "phrase"),
    [
        (COUNTS, {"integration": "nodes"}, "integration cannot be 'nodes'"),
        (COUNTS, {"reml": "yes"}, "True or False"),
        (COUNTS, {"reml": True}, "REML is for Normal"),
        (COUNTS, {"fixed": {"m.sd[g]": -1}}, "at least 0"),
        (COUNTS + " + (1 | h)", {"integration": "exact"}, "groupings are crossed"),
        (POISSON + "(x*z | g)", {"integration": "exact"}, "4 dimensions"),
        (NORMAL + "(x | g)", {"fixed": {"m.cor[g, Intercept, x]": 2}}, "between -1 and 1"),
        (NORMAL + "x + (1 | g)", {"reml": True, "bounds": {"m.x": (0, 1)}}, "no bounds"),
        (AROUND + "u[g] ~ Poisson", {"integration": "laplace"}, "cannot take a discrete"),
    ],
)
def test_faulty_options(text, options, phrase):
    with pytest.raises(ModelError, match=phrase):
        lk.fit(text, DATA, **options)


@pytest.mark.parametrize(
    ("ask", "error", "phrase"),
    [
        (lambda fit: fit.predict({"x": [1], "g": [77]}), DataError, "not fitted to.*'average'"),
        (lambda fit: fit.predict({"x": [1]}, effects="fitted"), DataError, "the column 'g'"),
        (lambda fit: fit.predict(effects="none"), ModelError, "kind of effects"),
        (lambda fit: fit.predict(method="bootstrap"), ModelError, "not a parameter"),
        (lambda fit: fit.effects(1.5), ModelError, "between 0 and 1"),
        (lambda fit: fit.robust("h"), ModelError, "whole levels of g"),
        (lambda fit: fit.interval("m.x", method="rstar"), ModelError, "method='bootstrap'"),
    ],
)
def test_faulty_questions(ask, error, phrase):
    fit = lk.fit(COUNTS, DATA)
    with pytest.raises(error, match=phrase):
        ask(fit)


def test_effects_need_a_latent_variable():
    with pytest.raises(ModelError, match="has none"):
        lk.fit(POISSON + "x", DATA).predict(effects="average")


def test_restricted_likelihoods_compare_only_the_same_fixed_effects():
    fit = lk.fit(NORMAL + "x + (1 | g)", DATA, reml=True)
    for terms in ("(1 | g)", "I(2*x) + (1 | g)"):
        with pytest.raises(DataError, match="fixed effects differ"):
            lk.compare(fit, lk.fit(NORMAL + terms, DATA, reml=True))
    with pytest.raises(DataError, match="only one is by REML"):
        lk.compare(fit, lk.fit(NORMAL + "x", DATA))
    with pytest.raises(ModelError, match="fixed effects differ"):
        fit.test("m.x = 0")
    with pytest.raises(ModelError, match="not a sum over independent units"):
        dict(fit.robust().se)


def test_levels_whose_responses_never_differ():
    with pytest.raises(FitError, match="never differ"):
        lk.fit(BINARY + "(1 | g)", DATA.assign(hit=DATA.g % 2))


def test_too_many_nodes():
    data = clustered(rows=100_000)
    with pytest.raises(ModelError, match=r"limit is 300,000,000.*'laplace'"):
        lk.fit(POISSON + "(x + z | g)", data)


def test_too_many_crossed_levels():
    chain = np.arange(14_000)
    data = {"y": np.sin(chain), "a": chain // 2, "b": (chain + 1) // 2}
    with pytest.raises(ModelError, match="the limit is 6,000"):
        lk.fit(NORMAL + "(1 | a) + (1 | b)", data)
