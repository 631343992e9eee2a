"""Each method's gradient and Hessian against differences, and compression against all the rows."""

import numpy as np
import pytest
from mixed_oracle import BINARY, NORMAL, POISSON, clustered, columns, dense_loglik, same, slopes

import likelier as lk
from likelier.integration.compression import compressed

MODELS = {
    "closed form": (NORMAL + "x + (1 + x | g) + (1 | h)", {}),
    "three effects": (NORMAL + "1 + (1 + x + z | g)", {}),
    "restricted": (NORMAL + "x + (1 | g) + (1 | h)", {"reml": True}),
    "modelled sd": ("y ~ Normal; mean ~ x + (1 | g); log(sd) ~ z", {}),
    "quadrature": (BINARY + "x + (1 | g)", {}),
    "nested quadrature": (POISSON + "x + (1 | g/f)", {}),
    "gamma": ("count ~ Poisson(u[g]*exp(b*x)); u[g] ~ Gamma", {}),
    "sum": ("count ~ Binomial(n=N[g], p=p); N[g] ~ NegativeBinomial", {}),
    "laplace": (POISSON + "x + (1 | g) + (1 | h)", {}),
    "third derivatives": (
        "count ~ NegativeBinomial; log(mean) ~ x + (1 | g); log(size) ~ 1 + (1 | g)",
        {"integration": "laplace"},
    ),
}


@pytest.mark.parametrize("name", MODELS)
def test_derivatives_agree_with_differences(name):
    text, options = MODELS[name]
    likelihood = lk.Likelihood(text, clustered(rows=40, levels=6), **options)._named.likelihood
    only = np.zeros(1, np.intp)
    x = likelihood.centre(only)[0]
    x = x + np.random.default_rng(0).uniform(-0.2, 0.2, len(x))

    def at(point, order):
        with np.errstate(all="ignore"):
            return likelihood.objective(point[None], only, order)

    found = at(x, 2)
    gradient = slopes(lambda point: at(point, 0).value[0], x, 1e-4)
    hessian = slopes(lambda point: at(point, 1).gradient[0], x, 1e-4)
    np.testing.assert_allclose(found.gradient[0], gradient, rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(found.hessian[0], hessian, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize("weights", [None, "w"])
def test_compressed_rows_keep_the_likelihood(weights):
    data = clustered(rows=1000, levels=12)
    data.loc[data.g == 0, "x"] = 1.5
    data.loc[data.index[:900], "w"] = 1
    text = NORMAL + "x + size + offset(z) + (1 + x || g) + (1 | h)"
    likelihood = lk.Likelihood(text, data, weights=weights)
    assert len(compressed(likelihood._named.model).rows) < 200
    point = {"m.Intercept": 0.2, "m.x": 0.7, "m.size": -0.1, "s": 1.3}
    point |= {"m.sd[g]": 0.8, "m.sd[g, x]": 0.5, "m.sd[h]": 0.3}
    rows = data.loc[data.index.repeat(data.w if weights else 1)]
    covariance = same(rows.g) * (0.64 + 0.25 * np.outer(rows.x, rows.x)) + 0.09 * same(rows.h)
    residuals = rows.y - rows.z - columns(rows, "x", "size") @ [0.2, 0.7, -0.1]
    exact = dense_loglik(residuals, covariance + 1.69 * np.eye(len(rows)))
    assert likelihood.loglik(point) == pytest.approx(exact, abs=1e-8)


@pytest.mark.parametrize(
    "text",
    [
        "y ~ Normal; mean ~ x + (1 | g); log(sd) ~ z",
        "y ~ Normal(u[g] + exp(b*x), s); u[g] ~ Normal",
        POISSON + "x + (1 | g)",
    ],
)
def test_rows_are_kept_where_sums_of_squares_are_not_enough(text):
    assert compressed(lk.Likelihood(text, clustered(rows=1000))._named.model) is None
