"""Laplace's gradient needs third derivatives of functions that declare only two."""

import numpy as np
import pytest
from mpmath import mp

from likelier.algebra import differentiate, evaluate, symbol
from likelier.special import log_gamma
from likelier.special.jets import jet

X, Y = symbol("x"), symbol("y")


def derivative(expr, by, **values):
    for name in by:
        (expr,) = differentiate([expr], name)
    return float(evaluate([expr], {k: np.array([v], float) for k, v in values.items()})[0][0])


def _wave(x, y):
    """exp(x) sin(y), its gradient and its Hessian."""
    sine, cosine = np.exp(x) * np.sin(y), np.exp(x) * np.cos(y)
    return sine, sine, cosine, sine, cosine, -sine


WAVE = jet("wave", 2, _wave)


@pytest.mark.parametrize("x", [1e-9, 1e-3, 0.7, 3, 9.99999, 10, 1e3, 1e8])
def test_log_gamma(x):
    assert derivative(log_gamma(X), [X] * 3, x=x) == pytest.approx(
        float(mp.polygamma(2, x)), rel=1e-7, abs=0
    )


@pytest.mark.parametrize("x", [0, 1e-12, -1e-4, 2.5])
@pytest.mark.parametrize("by", [(X, X, X), (X, Y, X), (Y, Y, X), (Y, Y, Y)], ids=range(4))
def test_mixed_derivatives_also_near_zero(x, by):
    exact = np.exp(x) * np.sin(0.8 + sum(name is Y for name in by) * np.pi / 2)
    assert derivative(WAVE(X, Y), by, x=x, y=0.8) == pytest.approx(exact, rel=1e-7)
