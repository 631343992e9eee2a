"""Graphs, their rewrites and derivatives, and the code that is generated from them."""

import math
import operator

import numpy as np
import pytest
from mpmath import mp

from likelier.algebra import (
    POSITIVE,
    UNIT,
    Range,
    constant,
    derivatives,
    differentiate,
    evaluate,
    extent,
    fn,
    generate,
    substitute,
    symbol,
    transform,
    walk,
)
from likelier.algebra.signs import signs_folded

X, Y = symbol("x"), symbol("y")
WIDE = [-700, -200, -50, -20.5, -19.5, -3, -1e-9, 0.3, 8, 30]


def hazard(x):
    return mp.npdf(x) / mp.ncdf(x)


CURVES = {
    "exp": (fn.exp(X), mp.exp, WIDE),
    "expm1": (fn.expm1(X), mp.expm1, WIDE),
    "log": (fn.log(X), mp.log, [1e-9, 0.5, 1e9]),
    "log1p": (fn.log1p(X), mp.log1p, [-0.9, 1e-20, 9]),
    "sqrt": (fn.sqrt(X), mp.sqrt, [1e-9, 7]),
    "sin": (fn.sin(X), mp.sin, WIDE),
    "cos": (fn.cos(X), mp.cos, WIDE),
    "tan": (fn.tan(X), mp.tan, WIDE),
    "atan": (fn.atan(X), mp.atan, WIDE),
    "tanh": (fn.tanh(X), mp.tanh, [-200, -3, 0.3, 30]),
    "abs": (abs(X) * X, lambda x: abs(x) * x, WIDE),
    "max": (fn.maximum(X * X, -X), lambda x: max(x * x, -x), [-3, -0.5, 2]),
    "min": (fn.minimum(X * X, -X), lambda x: min(x * x, -x), [-3, -0.5, 2]),
    "x^x": (X**X, lambda x: x**x, [0.2, 3]),
    "2^x": (2**X, lambda x: 2**x, WIDE),
    "x^-3": (X**-3, lambda x: x**-3, WIDE),
    "Phi": (fn.Phi(X), mp.ncdf, [-30, -3, 0.3, 8]),
    "probit": (fn.probit(X), lambda p: mp.sqrt(2) * mp.erfinv(2 * p - 1), [1e-9, 0.3, 0.99]),
    "logit": (fn.logit(X), lambda p: mp.log(p / (1 - p)), [1e-9, 0.3, 0.99]),
    "hazard": (fn.normal_hazard(X) * fn.exp(X), lambda x: hazard(x) * mp.exp(x), WIDE),
    "log1mexp": (fn.log1mexp(X), lambda x: mp.log(1 - mp.exp(x)), WIDE[:7]),
    # Each of these would lose every digit somewhere if it were evaluated as written.
    "log Phi": (fn.log(fn.Phi(X)), lambda x: mp.log(mp.ncdf(x)), WIDE),
    "log(1 - Phi)": (fn.log(1 - fn.Phi(-X)), lambda x: mp.log(mp.ncdf(x)), WIDE),
    "log(1 - expit)": (fn.log(1 - fn.expit(-X)), lambda x: mp.log(mp.sigmoid(x)), WIDE),
    "logistic": (fn.log(1 - 1 / (1 + fn.exp(X))), lambda x: mp.log(mp.sigmoid(x)), WIDE),
    "odds": (fn.log(1 - fn.exp(X) / (1 + fn.exp(X))), lambda x: mp.log(mp.sigmoid(-x)), WIDE),
    "softplus": (fn.log(1 + fn.exp(X)), lambda x: mp.log1p(mp.exp(x)), [*WIDE, 750]),
    "cloglog": (
        fn.log(1 - fn.exp(-fn.exp(X))),
        lambda x: mp.log(-mp.expm1(-mp.exp(x))),
        [*WIDE[:-2], 3],
    ),
}


@pytest.mark.parametrize("name", CURVES)
def test_values_and_two_derivatives(name):
    expr, exact, points = CURVES[name]
    (first,), hessian = derivatives(expr, [X])
    found = evaluate([expr, first, hessian[0, 0]], {"x": points})
    with mp.workdps(420):
        h = mp.mpf(10) ** -30
        values = [[exact(mp.mpf(x) + k * h) for x in points] for k in (-1, 0, 1)]
        below, at, above = np.array(values)
        due = np.array(
            [at, (above - below) / (2 * h), (above - 2 * at + below) / h**2], dtype=float
        )
    np.testing.assert_allclose(found[:2], due[:2], rtol=1e-10, atol=1e-305)
    allowed = 1e-9 * np.abs(due[2]) + 1e-14 * np.abs(due[1]) + 1e-305
    np.testing.assert_array_less(np.abs(found[2] - due[2]), allowed)


def random_formula(rng, depth):
    """One formula as an expression and as an mpmath function, smooth and finite everywhere."""
    if depth == 0:
        value = float(rng.choice([0, 1, -1, 2, 0.37]))
        leaves = [(X, lambda x, y: x), (Y, lambda x, y: y), (constant(value), lambda x, y: value)]
        return leaves[rng.integers(3)]
    (a, f), (b, g) = random_formula(rng, depth - 1), random_formula(rng, depth - 1)
    op = [operator.add, operator.sub, operator.mul][rng.integers(3)]
    choices = [
        (op(a, b), lambda *at: op(f(*at), g(*at))),
        (a / (1 + fn.exp(b)), lambda *at: f(*at) / (1 + mp.exp(g(*at)))),
        (fn.log(1 - fn.expit(a)), lambda *at: mp.log(1 - mp.sigmoid(f(*at)))),
        (1 - fn.exp(-(a**2)), lambda *at: 1 - mp.exp(-(f(*at) ** 2))),
        (fn.Phi(a) ** fn.sin(b), lambda *at: mp.ncdf(f(*at)) ** mp.sin(g(*at))),
    ]
    return choices[rng.integers(len(choices))]


@pytest.mark.parametrize("seed", range(40))
def test_random_formulas(seed):
    rng = np.random.default_rng(seed)
    (expr, exact), at = random_formula(rng, 3), tuple(rng.normal(size=2))
    gradient, hessian = derivatives(expr, [X, Y])
    found = evaluate([expr, *gradient, *hessian.values()], {"x": at[0], "y": at[1]})
    with mp.workdps(30):
        orders = [(0, 0), (1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]
        due = [float(mp.diff(lambda *p: mp.mpf(exact(*p)), at, order)) for order in orders]
    np.testing.assert_allclose(found, due, rtol=1e-10, atol=1e-13)

    x, y = rng.uniform(-2, 1, 500), rng.uniform(0, 3, 500)
    (values,) = evaluate([expr], {"x": x, "y": y})
    bound = extent(expr, {"x": Range(-2, 1), "y": POSITIVE})
    assert bound.low - 1e-12 <= np.min(values) <= np.max(values) <= bound.high + 1e-12


@pytest.mark.parametrize("power", [0.3, 1.0, 2.0, 2.5])
@pytest.mark.parametrize("base", [X, X / symbol("k"), constant(0), 0 / symbol("k")], ids=str)
def test_zero_to_a_power_is_zero_and_flat(base, power):
    expr = base**Y
    gradient, hessian = derivatives(expr, [Y, symbol("k")])
    found = evaluate([expr, *gradient, *hessian.values()], {"x": 0, "y": power, "k": 2}, True)
    assert found == [0] * 6


def test_powers_of_zero_that_are_not_flat():
    (first,), hessian = derivatives(X**Y, [X])
    found = evaluate([X**Y, first, hessian[0, 0]], {"x": 0, "y": [0, 1, 2]}, absorbing=True)
    np.testing.assert_array_equal(found, [[1, 0, 0], [0, 1, 0], [0, 0, 2]])


def test_a_small_constant_survives_its_complement():
    assert fn.log1m(1e-30).value == -1e-30


def test_equal_expressions_are_one_object():
    assert fn.exp(X) + Y is fn.exp(symbol("x")) + Y
    assert X + Y is not Y + X
    assert constant(-0.0) is constant(0)
    with pytest.raises(TypeError, match="no truth value"):
        bool(X > 0)


def test_substitution_is_simultaneous_and_simplifies():
    assert substitute([X - Y], {X: Y, Y: X}) == [Y - X]
    assert substitute([fn.log(X) * Y], {X: fn.exp(Y), Y: 1}) == [Y]
    assert transform([X + Y], lambda node: 2 if node.name else node) == [constant(4)]


def test_a_long_chain_needs_no_recursion():
    total = sum((X * k for k in range(3000)), constant(0))
    assert evaluate([total, *differentiate([total], X)], {"x": 2}) == [2 * 4498500, 4498500]


def test_the_branch_not_taken_cannot_spoil_a_result():
    expr = fn.where(X > 0, fn.log(X), fn.where(X < -1, fn.sqrt(-X - 1), X))
    outputs = [expr, *differentiate([expr], X)]
    due = {-5: [2, -0.25], 0: [0, 1], math.e: [1, 1 / math.e]}
    for x, values in due.items():
        assert evaluate(outputs, {"x": x}) == pytest.approx(values)
    np.testing.assert_allclose(np.transpose(evaluate(outputs, {"x": list(due)})), [*due.values()])


def test_a_condition_counts_as_a_number():
    above, below = X > 0, X < 2
    outputs = [above + below, above - below, -above, fn.exp(above), above * 3, fn.log1p(above)]
    found = evaluate(outputs, {"x": [1, 3]})
    due = [[2, 1], [0, 1], [-1, -1], [math.e] * 2, [3, 3], [math.log(2)] * 2]
    np.testing.assert_allclose(found, due, rtol=1e-15)


def test_generated_code_holds_no_names_from_outside():
    odd = symbol("import os")
    for scalar in (False, True):
        source = generate([fn.exp(odd) + odd], [odd], scalar=scalar)
        assert "os" not in "".join(source.lines + source.results)


@pytest.mark.parametrize(
    ("expr", "due"),
    [
        (fn.exp(X), POSITIVE),
        (fn.expit(X), UNIT),
        (X * X, POSITIVE),
        (1 - Y, UNIT),
        (1 / Y, Range(1)),
        (1 / (Y - 0.5), Range()),
        (fn.log(Y), Range(-math.inf, 0)),
        (fn.where(X > 0, Y, -2), Range(-2, 1)),
    ],
)
def test_extent(expr, due):
    assert extent(expr, {"y": UNIT}) == due


def test_folding_signs_changes_no_bit_and_leaves_one_negation():
    x, y = np.random.default_rng(0).normal(size=(2, 50))
    expr = (-X * Y - Y * X) / -(X + -Y) - (-X + Y) * -fn.sin(-X) + -X
    expected = (-x * y - y * x) / -(x + -y) - (-x + y) * -np.sin(-x) + -x
    np.testing.assert_array_equal(evaluate([expr], {"x": x, "y": y})[0], expected)
    functions = [node.function for node in walk(signs_folded([expr], [X, Y]))]
    assert (functions.count(fn.negative), functions.count(fn.multiply)) == (1, 2)
