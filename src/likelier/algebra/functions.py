"""Arithmetic and the elementary functions, with the rewrites that keep tails accurate."""

import math
from typing import Any

import numpy as np

from likelier.algebra import scalar
from likelier.algebra.expr import OPERATORS, Expr, Function, Operand, as_expr, constant

ZERO, ONE = constant(0), constant(1)
TRUE, FALSE = ONE, ZERO


def inside(node: Expr, *functions: Function) -> Expr | None:
    """`x` if the node is f(g(x)) for the given functions of one argument, else None."""
    for function in functions:
        if node.function is not function:
            return None
        node = node.args[0]
    return node


def _plus_one(node: Expr) -> Expr | None:
    """`x` if the node is 1 + x or x + 1."""
    if node.function is add and ONE in node.args:
        return node.args[node.args[0] is ONE]
    return None


def _add(a: Expr, b: Expr) -> Expr | None:
    if ONE in (a, b) and (x := inside(b if a is ONE else a, erf)) is not None:
        return 2 * Phi(math.sqrt(2) * x)
    return b if a is ZERO else a if b is ZERO else None


def _subtract(a: Expr, b: Expr) -> Expr | None:
    if b is ZERO:
        return a
    if a is ZERO:
        return -b
    if a is not ONE:
        return None
    if b.function in (expit, Phi):
        return b.function(-b.args[0])
    if b.function is erf:
        return 1 + erf(-b.args[0])
    if b.function is exp:
        return -expm1(b.args[0])
    if b.function is subtract and b.args[0] is ONE:
        return b.args[1]
    return None if (x := inside(b, negative, expm1)) is None else exp(x)


def _multiply(a: Expr, b: Expr) -> Expr | None:
    for factor, other in ((a, b), (b, a)):
        if factor is ZERO:
            return ZERO
        if factor is ONE:
            return other
        if factor.equals(-1):
            return -other
        # The derivative of a square is such a sum.
        if factor.is_constant and other.function is add and other.args[0] is other.args[1]:
            return 2 * factor.value * other.args[0]
    return None


def _divide(a: Expr, b: Expr) -> Expr | None:
    if a is ZERO or b is ONE:
        return a
    if a is ONE and b.function is exp:
        return exp(-b.args[0])
    # A logistic or Hill curve written out by hand overflows where expit does not.
    if b.function is add:
        for part, other in (b.args, b.args[::-1]):
            odds = _log_ratio(part, other)
            if odds is not None and (a is part or (a.function is multiply and part in a.args)):
                return expit(odds) if a is part else a.args[a.args[0] is part] * expit(odds)
        if (term := _plus_one(b)) is not None and (odds := _log_ratio(term, ONE)) is not None:
            return a * expit(-odds)
    return None


def _log_ratio(a: Expr, b: Expr) -> Expr | None:
    """log(a/b), if `a` is an exponential or a varying power and `b` is 1 or the same power."""
    if a.function is exp and b is ONE:
        return a.args[0]
    if a.function is not power or a.args[1].is_constant:
        return None
    base, exponent = a.args
    if b.function is power and b.args[1] is exponent:
        return times(exponent, log(base / b.args[0]))
    return times(exponent, log(base)) if b is ONE else None


def _power(base: Expr, exponent: Expr) -> Expr | None:
    if exponent.is_constant and exponent.value in (0, 1, 2):
        return (ONE, base, base * base)[int(exponent.value)]
    if base.is_constant and base.value > 0:
        return exp(exponent * math.log(base.value))
    if base.function is exp:
        return exp(base.args[0] * exponent)
    # A search can raise the rounding of 1 + x to a power so large that it looks like a better fit.
    near_one = _plus_one(base) is not None or (base.function is subtract and base.args[0] is ONE)
    if near_one and exponent.is_estimated:
        return exp(times(exponent, log(base)))
    return None


def _log(x: Expr) -> Expr | None:
    if x.function is exp:
        return x.args[0]
    if x.function is multiply and x.args[0].name and x.args[1].function is exp:
        return log(x.args[0]) + x.args[1].args[0]
    if x.function is expit:
        return log_expit(x.args[0])
    if x.function is Phi:
        return log_Phi(x.args[0])
    if x.function is subtract and x.args[0] is ONE:
        return log1p(-x.args[1])
    if (small := _plus_one(x)) is not None:
        return log1p(small)
    return None if (logged := inside(x, negative, expm1)) is None else log1mexp(logged)


def _log1p(x: Expr) -> Expr | None:
    if x.function is exp:
        return -log_expit(-x.args[0])
    if x.function is expm1:
        return x.args[0]
    if x.function is negative and x.args[0].function in (expit, Phi, exp):
        return log(1 - x.args[0])
    return None


def _where(condition: Expr, a: Expr, b: Expr) -> Expr | None:
    if condition.is_constant:
        return a if condition.value else b
    return a if a is b else None


def _both(a: Expr, b: Expr) -> Expr | None:
    return FALSE if FALSE in (a, b) else b if a is TRUE else a if b is TRUE else None


def _either(a: Expr, b: Expr) -> Expr | None:
    return TRUE if TRUE in (a, b) else b if a is FALSE else a if b is FALSE else None


def _times(a: Expr, b: Expr) -> Expr | None:
    return a * b if a.is_constant or b is ZERO else None


def _same(value: Expr, form: Expr) -> Expr | None:
    return value if value is form or value.is_constant else None


def _log1mexp_of(x: Expr) -> Expr | None:
    return None if (logged := inside(x, negative, exp)) is None else log1mexp_exp(logged)


def _special(name: str) -> Any:
    """A SciPy function, imported on first use."""

    def call(x: Any) -> Any:
        import scipy.special

        return getattr(scipy.special, name)(x)

    return call


def _log1mexp(x: Any) -> Any:
    return np.where(x > -math.log(2), np.log(-np.expm1(x)), np.log1p(-np.exp(x)))


def _hazard_slope(x: Expr) -> tuple[Expr]:
    return (-normal_hazard(x) * normal_hazard_excess(x),)


def _normal_hazard(x: Any) -> Any:
    return math.sqrt(2 / math.pi) / _special("erfcx")(-x / math.sqrt(2))


def _normal_hazard_excess(x: Any) -> Any:
    return np.where(x < scalar.FAR_TAIL, scalar.far_hazard_excess(x), _normal_hazard(x) + x)


def _monotone(name: str, array: Any, slope: Any, twin: Any, rewrite: Any = None) -> Function:
    return Function(name, array, lambda x: (slope(x),), twin, rewrite=rewrite, increasing=True)


def _condition(name: str, array: Any, infix: str, rewrite: Any = None) -> Function:
    return Function(name, array, infix=infix, rewrite=rewrite, condition=True)


add: Function = Function("add", np.add, lambda a, b: (1, 1), infix="{0} + {1}", rewrite=_add)
subtract: Function = Function(
    "subtract", np.subtract, lambda a, b: (1, -1), infix="{0} - {1}", rewrite=_subtract
)
multiply: Function = Function(
    "multiply", np.multiply, lambda a, b: (b, a), infix="{0} * {1}", rewrite=_multiply
)
divide: Function = Function(
    "divide", np.divide, lambda a, b: (1 / b, -(a / b) / b), infix="{0} / {1}", rewrite=_divide
)
negative: Function = Function(
    "negative", np.negative, lambda a: (-1,), infix="-{0}", rewrite=lambda a: inside(a, negative)
)
power: Function = Function(
    "power",
    np.power,
    lambda a, b: (b * a ** (b - 1), times(a**b, log(a))),
    "{0} ** {1}",
    rewrite=_power,
)
times: Function = Function(
    "times",
    lambda a, b: np.where(a == 0, 0.0, a * b),
    lambda a, b: (b, a),
    "(0.0 if {0} == 0.0 else {0} * {1})",
    rewrite=_times,
)
"""a*b, but 0 whenever a is 0: times(y, log(p)) is 0 at y = p = 0."""
same: Function = Function("same", lambda a, b: a, lambda a, b: (0, 1), infix="{0}", rewrite=_same)
"""One function written twice: the first form gives its value, the second its derivatives."""
tangent: Function = Function(
    "tangent",
    lambda slope, x: np.zeros_like(x),
    lambda slope, x: (0, slope),
    "0.0",
    rewrite=lambda slope, x: ZERO if x.is_constant else None,
)
"""tangent(slope, x) changes by `slope` for each unit of `x`. For the second form of `same`."""

less: Function = _condition("less", np.less, "{0} < {1}")
less_equal: Function = _condition("less_equal", np.less_equal, "{0} <= {1}")
equal: Function = _condition("equal", np.equal, "{0} == {1}")
unequal: Function = _condition("unequal", np.not_equal, "{0} != {1}")
both: Function = _condition("both", np.logical_and, "{0} & {1}", _both)
either: Function = _condition("either", np.logical_or, "{0} | {1}", _either)
where: Function = Function("where", np.where, None, "({1} if {0} else {2})", rewrite=_where)
"""where(condition, a, b). The branch not taken may be NaN, and costs nothing if no row takes it."""

floor: Function = Function("floor", np.floor, None, "np.floor({0})", increasing=True)
sign: Function = Function("sign", np.sign, None, "np.sign({0})", increasing=True)

# These three mark true kinks, which the solver smooths. To pick a formula, use `where`.
absolute: Function = Function("absolute", np.abs, lambda x: (sign(x),), "abs({0})")
maximum: Function = Function(
    "maximum", np.maximum, lambda a, b: (where(a > b, 1, 0), where(a > b, 0, 1)), scalar.maximum
)
minimum: Function = Function(
    "minimum", np.minimum, lambda a, b: (where(a < b, 1, 0), where(a < b, 0, 1)), scalar.minimum
)

exp: Function = _monotone("exp", np.exp, lambda x: exp(x), "math.exp({0})")
expm1: Function = _monotone("expm1", np.expm1, exp, "math.expm1({0})")
log: Function = _monotone("log", np.log, lambda x: 1 / x, "np.log({0})", _log)
log1p: Function = _monotone("log1p", np.log1p, lambda x: 1 / (1 + x), "np.log1p({0})", _log1p)
sqrt: Function = _monotone("sqrt", np.sqrt, lambda x: 0.5 / sqrt(x), "np.sqrt({0})")
sin: Function = Function("sin", np.sin, lambda x: (cos(x),), "np.sin({0})")
cos: Function = Function("cos", np.cos, lambda x: (-sin(x),), "np.cos({0})")
tan: Function = Function("tan", np.tan, lambda x: (1 + tan(x) ** 2,), "np.tan({0})")
atan: Function = _monotone("atan", np.arctan, lambda x: 1 / (1 + x * x), "math.atan({0})")
tanh: Function = _monotone(
    "tanh", np.tanh, lambda x: 4 * expit(2 * x) * expit(-2 * x), "math.tanh({0})"
)
expit: Function = _monotone(
    "expit", lambda x: 1 / (1 + np.exp(-x)), lambda x: expit(x) * expit(-x), scalar.expit
)
log_expit: Function = _monotone(
    "log_expit",
    lambda x: np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x))),
    lambda x: expit(-x),
    scalar.log_expit,
)
log1mexp: Function = Function(
    "log1mexp", _log1mexp, lambda x: (exp(x) / expm1(x),), scalar.log1mexp, rewrite=_log1mexp_of
)
"""log(1 - exp(x)) for x <= 0."""
log1mexp_exp: Function = _monotone(
    "log1mexp_exp",
    lambda x: np.where(x < -40, x, _log1mexp(-np.exp(x))),
    lambda x: exp(x - exp(x) - log1mexp_exp(x)),
    scalar.log1mexp_exp,
)
"""log(1 - exp(-exp(x))), the log of the inverse complementary log-log link."""
Phi: Function = _monotone(
    "Phi", _special("ndtr"), lambda x: exp(-0.5 * x * x) / math.sqrt(2 * math.pi), scalar.Phi
)
erf: Function = _monotone(
    "erf", _special("erf"), lambda x: exp(-x * x) * (2 / math.sqrt(math.pi)), "math.erf({0})"
)
log_Phi: Function = _monotone(
    "log_Phi", _special("log_ndtr"), lambda x: normal_hazard(x), scalar.log_Phi
)
normal_hazard: Function = Function(
    "normal_hazard", _normal_hazard, _hazard_slope, scalar.normal_hazard
)
"""The normal density over its lower tail."""
normal_hazard_excess: Function = Function(
    "normal_hazard_excess",
    _normal_hazard_excess,
    lambda x: (1 + _hazard_slope(x)[0],),
    scalar.normal_hazard_excess,
)
"""normal_hazard(x) + x, which cancels far in the lower tail."""
probit: Function = _monotone(
    "probit",
    _special("ndtri"),
    lambda p: math.sqrt(2 * math.pi) * exp(0.5 * probit(p) ** 2),
    None,
    lambda p: inside(p, Phi),
)


def log1m(p: Operand) -> Expr:
    """log(1 - p). Written out, a small constant p would be rounded away before the log saw it."""
    p = as_expr(p)
    return log1p(-p) if p.is_constant else log(1 - p)


def logit(p: Operand) -> Expr:
    p = as_expr(p)
    return p.args[0] if p.function is expit else log(p) - log1m(p)


OPERATORS.update(
    (function.name, function)
    for function in (add, subtract, multiply, divide, negative, power, absolute)
)
OPERATORS.update((function.name, function) for function in (less, less_equal, both, either, where))
