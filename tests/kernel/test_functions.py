"""The functions of the algebra on vectors."""

import math

import numpy as np
import pytest
from kernel.helpers import Z0, Y, elementwise, on_path, one_group
from mpmath import mp

from likelier.algebra import Function, fn
from likelier.kernel import Kernel
from likelier.model.rows import Block

TINY, HUGE = np.finfo(float).tiny, np.finfo(float).max
EDGES = [0, 5e-324, 1e-310, TINY, 1e-17, 0.5, 1, 2, 37, 709.7, 709.79, 745, 746, 1e300, HUGE]
UNUSUAL = np.array([*EDGES, *(-e for e in EDGES), math.inf, -math.inf, math.nan])
X = Y * Z0


def _arguments(name):
    rng = np.random.default_rng(0)
    small = rng.choice([-1, 1], 1000) * 10 ** rng.uniform(-20, 0, 1000)
    positive = np.concatenate([2 ** rng.uniform(-1074, 1023.9, 1000), rng.uniform(0, 4, 2000)])
    if name == "log":
        return np.concatenate([positive, 1 + small])
    if name == "log1p":
        return np.concatenate([positive, small, rng.uniform(-1, 0, 1000), abs(small) - 1 + 2e-16])
    wide = [rng.uniform(-745, 709.7, 1000), rng.uniform(-45, 45, 1000), rng.uniform(-2, 2, 2000)]
    return np.concatenate([small, *wide, rng.uniform(-745, -705, 200)])


@pytest.mark.parametrize(("name", "ulps"), [("exp", 1.1), ("log", 1), ("log1p", 1), ("expm1", 2)])
def test_exponentials_and_logarithms_are_right_to_the_last_bits(name, ulps):
    x = _arguments(name)
    found = elementwise("numba", getattr(fn, name)(X), x)
    with mp.workdps(40):
        exact = [getattr(mp, name)(mp.mpf(value)) for value in x]
        errors = [
            abs(mp.mpf(f) - e) / math.ulp(float(e)) for f, e in zip(found, exact, strict=True)
        ]
    assert max(errors) <= ulps


_UNARY = "exp expm1 log log1p sqrt floor sign absolute sin tanh atan erf expit log_expit log1mexp"
_FORMS = {name: getattr(fn, name)(X) for name in [*_UNARY.split(), "log1mexp_exp"]} | {
    "maximum": fn.maximum(X, 0.7),
    "minimum": fn.minimum(0.7, X),
    "power": X**1.7,
    "whole power": X**3,
    "times": fn.times(X, fn.log(X)),
    "conditions": fn.where(fn.unequal(X > 1, X > 37) | fn.equal(X, -2) & (X <= 0), X, -3),
}


@pytest.mark.parametrize("name", _FORMS)
def test_infinities_nan_and_subnormals_behave_as_in_numpy(name):
    compiled, plain = (elementwise(path, _FORMS[name], UNUSUAL) for path in ("numba", "numpy"))
    np.testing.assert_allclose(compiled, plain, rtol=1e-15, atol=5e-324)


def test_the_sign_of_a_zero_survives():
    for function in (fn.expm1, fn.log1p):
        found = elementwise("numba", 1 / function(X), [0.0, -0.0])
        assert found.tolist() == [math.inf, -math.inf]


def _staircase(x):
    if x < 0:
        return -1.0 if x < -1 else x
    return x * x if x < 2 else 4.0


def _count_halvings(x):
    count = 0.0
    while x > 1:
        x, count = x / 2, count + 1
    return count


@pytest.mark.parametrize("twin", [_staircase, _count_halvings])
def test_a_twin_with_branches_or_a_loop(twin):
    function = Function("own", np.vectorize(twin, otypes=[float]), scalar=twin)
    x = [-3.0, -0.5, 0.5, 1.5, 3.0, 1000.0]
    assert elementwise("numba", function(X), x).tolist() == [twin(value) for value in x]


@pytest.mark.parametrize("scalar", [None, lambda x: 0.0], ids=["no twin", "twin with no name"])
def test_a_function_that_cannot_be_compiled_stays_on_numpy(scalar, monkeypatch):
    monkeypatch.setenv("LIKELIER_KERNEL", "numba")
    kernel = Kernel([Block(Function("cbrt", np.cbrt, scalar=scalar)(X), one_group([8, 27]))])
    assert kernel(np.ones((1, 1)), np.zeros(1, int), 0)[0] == pytest.approx([5])


def _beyond_numba(x):
    return math.fsum([float(x), 1.0])


def test_a_twin_that_numba_refuses_stays_on_numpy(monkeypatch):
    monkeypatch.setenv("LIKELIER_KERNEL", "numba")
    function = Function("own", np.vectorize(_beyond_numba), scalar=_beyond_numba)
    kernel = Kernel([Block(function(X), one_group([8, 27]))])
    with pytest.warns(RuntimeWarning, match="could not compile"):
        assert kernel(np.ones((1, 1)), np.zeros(1, int), 0)[0] == [37]
    assert kernel(np.ones((1, 1)), np.zeros(1, int), 0)[0] == [37]


def test_a_row_on_an_asymptote_has_a_slope_of_zero(path):
    block = Block(fn.expit(Z0 * fn.log(Y)), one_group([0, math.e]))
    value, gradient, hessian = on_path(path, [block], [1.0])
    p = 1 / (1 + math.exp(-1))
    assert [value.item(), gradient.item(), hessian.item()] == pytest.approx(
        [p, p * (1 - p), p * (1 - p) * (1 - 2 * p)]
    )
