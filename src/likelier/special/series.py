"""Elementary expressions that cancel near zero, where a series takes over."""

import functools
import math
from typing import Any

from likelier.algebra import Expr, Function, Operand, as_expr, fn
from likelier.special.scalar_series import NEAR, small_log1pmx


@functools.cache
def polynomial(coefficients: tuple[float, ...]) -> Function:
    """The polynomial with these coefficients, lowest power first, as one node."""

    def array(x: Any) -> Any:
        total = 0.0 * x
        for coefficient in coefficients[:0:-1]:
            total += coefficient
            total *= x
        return total + coefficients[0]

    def slope(x: Expr) -> tuple[Expr]:
        lowered = tuple(power * c for power, c in enumerate(coefficients))[1:]
        return (polynomial(lowered or (0.0,))(x),)

    source = " + {0} * (".join(map(repr, coefficients)) + ")" * (len(coefficients) - 1)
    return Function("polynomial", array, slope, source)


_log1p_ratio = polynomial(tuple((-1) ** k / (k + 1) for k in range(18)))
_expm1_ratio = polynomial(tuple(1 / math.factorial(k + 1) for k in range(12)))
_exp_bend_ratio = polynomial(tuple(1 / math.factorial(k + 2) for k in range(12)))
_small_log1pmx = Function("log1pmx", small_log1pmx, lambda x: (-x / (1 + x),), small_log1pmx)


def is_small(x: Expr) -> Expr:
    return x * x < NEAR**2


def log1pmx(x: Expr, logged: Expr | None = None) -> Expr:
    """log(1 + x) - x. `logged` is a form of log(1 + x) that stays accurate as x nears -1."""
    return fn.where(is_small(x), _small_log1pmx(x), (fn.log1p(x) if logged is None else logged) - x)


def log1p_over(a: Operand, x: Expr) -> Expr:
    """log(1 + a*x)/a, which is x at a = 0."""
    product = a * x
    return fn.where(is_small(product), x * _log1p_ratio(product), fn.log1p(product) / a)


def expm1_over(a: Operand, x: Expr) -> Expr:
    """(exp(a*x) - 1)/a, which is x at a = 0."""
    product = a * x
    return fn.where(is_small(product), x * _expm1_ratio(product), fn.expm1(product) / a)


def exp_bend(a: Operand, x: Expr) -> Expr:
    """(exp(a*x) - 1 - a*x)/a^2, which is x^2/2 at a = 0."""
    return x * x * exp_bend_ratio(a * x)


def exp_bend_ratio(x: Expr) -> Expr:
    """(exp(x) - 1 - x)/x^2."""
    return fn.where(is_small(x), _exp_bend_ratio(x), (fn.expm1(x) / x - 1) / x)


def compound(x: Operand, n: Expr) -> Expr:
    """n*log(1 + x/n), which is x at n = inf and 0 at n = 0."""
    share = x / n
    return fn.where(is_small(share), x * _log1p_ratio(share), fn.times(n, fn.log1p(share)))


def relative_excess(x: Expr, base: Expr) -> Expr:
    """x/base - 1, without the rounding of the quotient when it is near 1."""
    plain = x / base - 1
    return fn.same(fn.where(is_small(plain), (x - base) / base, plain), plain)


def log_ratio(x: Operand, base: Operand, plain: Expr | None = None) -> Expr:
    """log(x/base), to full relative accuracy near 0. `plain` is its form as a sum of logs."""
    plain = fn.log(x) - fn.log(base) if plain is None else plain
    return fn.same(fn.where(is_small(plain), fn.log1p((as_expr(x) - base) / base), plain), plain)
