"""Bad input gets one clear message."""

import random

import numpy as np
import pytest

import likelier as lk

DATA = {
    "Deaths": [1, 7, 2],
    "Cases": [5, 6, 9],
    "x": [0.5, 1.5, 2.5],
    "P": [1, 2, 3],
    "g": list("aab"),
}


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("Deaths ~ Poison", "Did you mean 'Poisson'"),
        ("Death ~ Poisson", "Did you mean 'Deaths'"),
        ("Deaths ~ Binomial(n=Case)", "Did you mean 'Cases'"),
        ("Deaths ~ Binomial", "needs n"),
        ("Deaths ~ Poisson(lambda=2)", "arguments are mean"),
        ("Deaths ~ Gamma(scale=a, rate=b)", "together"),
        ("Deaths ~ Binomial(n=9, p=p)", "parameter or the column 'P'"),
        ("Deaths ~ Poisson(-1)", "at least 0"),
        ("Deaths ~ Poisson(m); log(m) ~ x^2", r"I\(x\^2\)"),
        ("Deaths ~ Poisson(m); log(m) ~ xx", "no column 'xx'"),
        ("Deaths ~ Poisson(m); m = a; a = m", "in terms of itself"),
        ("Deaths ~ Poisson(mu); log(mv) ~ x", "uses mv"),
        ("Deaths ~ x", "needs a distribution"),
        ("Deaths ~ Poisson(__import__(x))", "no function"),
        ("Deaths ~ Poisson(invlogit(a))", r"Write expit\(\)"),
    ],
)
def test_mistakes_in_the_model(model, message):
    with pytest.raises(lk.ModelError, match=message):
        lk.fit(model, DATA)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": {"maen": 1}}, "Did you mean 'mean'"),
        ({"fixed": {"mean": -1}}, "at least 0"),
        ({"bounds": {"mean": (2, 1)}}, "must be below"),
        ({"bounds": {"mean": 3}}, "a pair"),
        ({"optimizer": "bgfs"}, "'bfgs'"),
    ],
)
def test_mistakes_in_the_options(options, message):
    with pytest.raises(lk.ModelError, match=message):
        lk.fit("Deaths ~ Poisson", DATA, **options)


@pytest.mark.parametrize(
    ("model", "options", "rows"),
    [
        ("Deaths ~ Binomial(n=Cases)", {}, [2]),
        ("x ~ Poisson", {}, [1, 2, 3]),
        ("x ~ Beta", {}, [2, 3]),
        ("x ~ Beta", {"where": {"g": "b"}}, [3]),
        ("Deaths ~ Poisson", {"weights": "x"}, [1, 2, 3]),
        ("Surv(x, P) ~ Weibull", {}, [2, 3]),
        ("Interval(Deaths, Cases) ~ Weibull", {}, [2]),
        ("Deaths ~ Poisson(m); log(m) ~ log(x - 1)", {}, [1]),
        ("Deaths ~ Poisson(a*(P - 1))", {}, [1]),
        ("x ~ Uniform(0, b)", {"bounds": {"b": (0, 2)}}, [3]),
        ("Deaths ~ Poisson(0)", {}, [1, 2, 3]),
    ],
)
def test_rows_that_the_model_cannot_produce(model, options, rows):
    with pytest.raises(lk.DataError) as caught:
        lk.fit(model, DATA, **options)
    assert caught.value.rows == rows


def test_a_tower_of_powers_is_refused_at_once():
    with pytest.raises(lk.LikelierError):
        lk.fit("Deaths ~ Poisson(9^9^9^9)", DATA)


def test_an_identifier_used_as_a_factor_is_refused():
    data = {"y": np.ones(5000), "id": [f"n{k}" for k in range(5000)]}
    with pytest.raises(lk.ModelError, match="limit is 2,000"):
        lk.fit("y ~ Poisson(m); log(m) ~ id", data)


def test_a_random_model_has_a_likelihood_or_a_clear_error():
    rng, built = random.Random(0), 0
    atoms = ["a", "b", "x", "g", "Cases", "m[g]", "0", "2", "pi", "inf", '"a"']
    forms = [
        "{} + {}",
        "{}*{}",
        "{}/{}",
        "{}^{}",
        "-{}",
        "exp({})",
        "log({})",
        "max({}, {})",
        "({} < {})",
    ]

    def expression(depth):
        if not depth or rng.random() < 0.3:
            return rng.choice(atoms)
        return rng.choice(forms).format(expression(depth - 1), expression(depth - 1))

    for _ in range(300):
        law = rng.choice(
            [
                "Poisson({})",
                "Normal({}, {})",
                "Truncated(Gamma({}), high={})",
                "Poisson(q); log(q) ~ {}",
            ]
        )
        try:
            like = lk.Likelihood(f"Deaths ~ {law.format(expression(3), expression(2))}", DATA)
        except lk.LikelierError:
            continue
        built += 1
        assert like.loglik(dict.fromkeys(like.parameters, 0.7)) < np.inf
    assert built > 50
