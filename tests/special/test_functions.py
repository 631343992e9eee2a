"""Special functions against mpmath. The families' tests cover their use in densities and tails."""

import math

import numpy as np
import pytest
from mpmath import mp
from scipy import special

from likelier.algebra import constant, derivatives, differentiate, evaluate, fn, symbol
from likelier.special import (
    beta_tails,
    expm1_over,
    gamma_tails,
    log1p_over,
    log1pmx,
    log_difference,
    log_gamma,
    log_mix,
)
from likelier.special.differences import differences
from likelier.special.gamma import log_gamma_bend, stirling
from likelier.special.quadrature import integral, series
from likelier.special.roots import root

X, A, B = symbol("x"), symbol("a"), symbol("b")
AROUND_ZERO = [-0.9, -0.1001, -0.0999, -1e-5, 1e-12, 0.03, 0.0999, 0.1001, 40]
SHAPES = [1e-9, 0.01, 0.7, 3, 9.99, 10.01, 1e3, 1e8, 1e12]

CURVES = {
    "log_gamma": (log_gamma(X), mp.loggamma, SHAPES),
    "stirling": (
        stirling(X),
        lambda x: mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2,
        SHAPES,
    ),
    "bend": (log_gamma_bend(X), lambda x: (mp.loggamma(1 + x) + mp.euler * x) / x**2, AROUND_ZERO),
    "log1pmx": (log1pmx(X), lambda x: mp.log1p(x) - x, AROUND_ZERO),
    "log1p_over": (log1p_over(X, fn.ONE), lambda x: mp.log1p(x) / x, AROUND_ZERO),
    "expm1_over": (expm1_over(X, fn.ONE), lambda x: mp.expm1(x) / x, AROUND_ZERO),
    "log_difference": (
        log_difference(constant(-800), X),
        lambda x: mp.log(mp.exp(-800) - mp.exp(x)),
        [-830, -801, -800.001],
    ),
    "log_mix": (
        log_mix([0.25, 0.75], [X, -800]),
        lambda x: mp.log(mp.exp(x) / 4 + mp.exp(-800) * 3 / 4),
        [-830, -801, -797],
    ),
    "integral": (integral(fn.exp(X * A - fn.exp(A)), A), mp.gamma, [0.5, 3, 40]),
    "series": (series(fn.exp(-X * A), A), lambda x: 1 / -mp.expm1(-x), [0.01, 2]),
    "root": (
        root(A * fn.exp(A) - X, A, fn.ZERO, constant(math.inf), whole=False),
        lambda x: mp.lambertw(x).real,
        [0.01, 2, 1e9],
    ),
}


@pytest.mark.parametrize("name", CURVES)
def test_values_and_two_derivatives(name):
    expr, exact, points = CURVES[name]
    (first,), hessian = derivatives(expr, [X])
    found = evaluate([expr, first, hessian[0, 0]], {"x": points})
    with mp.workdps(90):
        due = [[mp.diff(exact, x, n, h=mp.mpf(x) * 1e-15) for x in points] for n in range(3)]
    np.testing.assert_allclose(found, np.array(due, dtype=float), rtol=2e-9)


def test_incomplete_gamma_at_random_points():
    rng = np.random.default_rng(1)
    a, p = 10 ** rng.uniform(-1.5, 5, 2000), special.expit(rng.uniform(-15, 15, 2000))
    x = special.gammaincinv(a, p)
    found = evaluate(gamma_tails(A, X), {"a": a, "x": np.log(x / a)})
    np.testing.assert_allclose(
        np.exp(found), [special.gammainc(a, x), special.gammaincc(a, x)], 1e-9
    )


def test_incomplete_beta_at_random_points():
    rng = np.random.default_rng(2)
    (a, b), p = 10 ** rng.uniform(-1.5, 5, (2, 2000)), special.expit(rng.uniform(-15, 15, 2000))
    x = np.minimum(special.betaincinv(a, b, p), 1 - 1e-9)
    found = evaluate(beta_tails(A, B, X), {"a": a, "b": b, "x": special.logit(x) - np.log(a / b)})
    due = [special.betainc(a, b, x), special.betaincc(a, b, x)]
    np.testing.assert_allclose(np.exp(found), due, rtol=1e-9)


def test_what_diverges_is_nan():
    found = evaluate([integral(fn.exp(X * A), A), series(X / (1 + A), A)], {"x": [0.5]})
    assert np.isnan(found).all()


def test_a_whole_root_is_the_least_count_that_reaches_zero():
    count = root(fn.floor(A) - X, A, constant(-math.inf), constant(math.inf), whole=True)
    x = np.array([-1e15, -7.5, -1, 0, 0.5, 16, 17, 1e12 + 0.5, 1e200])
    np.testing.assert_array_equal(evaluate([count], {"x": x})[0], np.ceil(x))
    assert differentiate([count], X) == [fn.ZERO]


@pytest.mark.parametrize(
    ("expr", "x"),
    [
        (fn.sin(X * A) + X**3, [-40, 0, 0.3, 9]),
        (A * fn.log(X), [1e-60, 1e-7, 1, 1e30]),
        (fn.where(X >= 0, fn.exp(X * A), math.nan), [0, 1e-14, 1e-3]),
        (-abs(X) * A, [-1e-9, 1e-3]),
        (fn.log_Phi((X - 1000) * 200) * A, [999.99, 1000.001]),
        (A * 0 + 3, [2]),
    ],
    ids=["smooth", "pole", "edge", "kink", "fine detail", "constant"],
)
def test_differences_find_their_own_step(expr, x):
    def black_box(at):
        return evaluate([expr], {"x": at[0], "a": at[1]})[0] + 0 * at[0]

    at = np.array(np.broadcast_arrays(x, 0.7))
    gradient, hessian = derivatives(expr, [X, A])
    due = evaluate([*gradient, *hessian.values()], {"x": at[0], "a": at[1]})
    with np.errstate(all="ignore"):
        found = differences(black_box, at, 2)
    for row, exact in zip(found, due, strict=True):
        # Differences of a large value cannot be more exact than its rounding allows.
        allowed = 1e-6 * np.abs(exact) + 1e-8 + 1e-9 * np.abs(black_box(at))
        np.testing.assert_array_less(np.abs(row - exact), allowed)


@pytest.mark.parametrize("x", [[1, 9, 10, 1023], [3, 1024], [3, 2.5], [1023, 1e9]])
def test_stirling_of_counts_within_and_beyond_its_table(x):
    with mp.workdps(50):
        expected = [float(CURVES["stirling"][1](mp.mpf(each))) for each in x]
    np.testing.assert_allclose(evaluate([stirling(X)], {"x": x})[0], expected, rtol=1e-12)
