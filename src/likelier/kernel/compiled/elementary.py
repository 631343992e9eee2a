"""NumPy's functions on vectors. Exponentials and logarithms are within 2 ulps."""

import math
import operator
import sys
from collections.abc import Sequence

import numpy as np

from likelier.kernel.compiled.lanes import FLOATS, INTEGERS, Lanes, integers

_LOG2_HIGH = float.fromhex("0x1.62e42feep-1")
"""Short enough that its product with any exponent is exact."""
_LOG2_LOW = float.fromhex("0x1.a39ef35793c76p-33")
_ROUNDER = 1.5 * 2.0**52
"""Adding this rounds a float to a whole number, which then stands in the lowest bits."""
_EXP_SERIES = [1 / math.factorial(k) for k in range(2, 14)]
_ATANH_SERIES = [2 / (2 * k + 1) for k in range(1, 11)]


def _bits(value: float) -> int:
    return int(np.float64(value).view(np.int64))


def _polynomial(x: Lanes, coefficients: Sequence[float | Lanes]) -> Lanes:
    """Estrin's scheme, whose products need not wait for each other."""
    if len(coefficients) == 1:
        return x.like(coefficients[0])
    pairs = zip(coefficients[::2], coefficients[1::2], strict=False)
    halved: list[float | Lanes] = [x.times_plus(high, low) for low, high in pairs]
    return _polynomial(x * x, [*halved, *coefficients[2 * len(halved) :]])


def _two_to(whole: Lanes) -> Lanes:
    builder = whole.builder
    biased = builder.bitcast((whole + (_ROUNDER + 1023)).floats, INTEGERS)
    return whole.like(builder.bitcast(builder.shl(biased, integers(52)), FLOATS))


def _reduced(x: Lanes) -> tuple[Lanes, Lanes]:
    """k and expm1(r), where x = k*log(2) + r."""
    x = (x > 710).pick(710, (x < -746).pick(-746, x))
    k = x.times_plus(1 / math.log(2), _ROUNDER) - _ROUNDER
    high, low = k.times_plus(-_LOG2_HIGH, x), k * -_LOG2_LOW
    r = high + low
    return k, high + (r * r).times_plus(_polynomial(r, _EXP_SERIES), low)


def _scaled(x: Lanes, k: Lanes) -> Lanes:
    """x*2^k, in two steps so that it can be subnormal or overflow."""
    half = k.times_plus(0.5, _ROUNDER) - _ROUNDER
    return x * _two_to(half) * _two_to(k - half)


def exp(x: Lanes) -> Lanes:
    k, excess = _reduced(x)
    return _scaled(1 + excess, k)


def expm1(x: Lanes) -> Lanes:
    k, excess = _reduced(x)
    power = _two_to(k)
    near = (x == 0).pick(x, power.times_plus(excess, power - 1))
    return (abs(k) > 56).pick(_scaled(1 + excess, k) - 1, near)


def _log(x: Lanes, correction: Lanes | float) -> Lanes:
    """log(x) + correction, from x = 2^k*(1 + f) and log(1 + f) = 2*atanh(f/(2 + f))."""
    builder = x.builder
    subnormal = x < sys.float_info.min
    bits = builder.bitcast((x * subnormal.pick(2.0**54, 1)).floats, INTEGERS)
    shifted = builder.add(bits, integers(_bits(1) - _bits(math.sqrt(0.5))))
    exponent = builder.or_(builder.lshr(shifted, integers(52)), integers(_bits(_ROUNDER)))
    k = x.like(builder.bitcast(exponent, FLOATS)) - subnormal.pick(_ROUNDER + 1077, _ROUNDER + 1023)
    fraction = builder.and_(shifted, integers(2**52 - 1))
    f = x.like(builder.bitcast(builder.add(fraction, integers(_bits(math.sqrt(0.5)))), FLOATS)) - 1
    s, half_square = f / (2 + f), 0.5 * f * f
    rest = (s * s).times_plus(_polynomial(s * s, _ATANH_SERIES), half_square)
    small = s.times_plus(rest, k.times_plus(_LOG2_LOW, correction)) - half_square
    unusual = (x == 0).pick(-math.inf, (x < 0).pick(math.nan, x))
    return ((x > 0) & (x < math.inf)).pick(k.times_plus(_LOG2_HIGH, small + f), unusual)


def log(x: Lanes) -> Lanes:
    return _log(x, 0.0)


def log1p(x: Lanes) -> Lanes:
    rounded = 1 + x
    return (rounded == 1).pick(x, _log(rounded, (x - (rounded - 1)) / rounded))


UFUNCS = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.negative: operator.neg,
    np.absolute: operator.abs,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.logical_and: operator.and_,
    np.logical_or: operator.or_,
    np.maximum: lambda a, b: ((a > b) | (a != a)).pick(a, b),
    np.minimum: lambda a, b: ((a < b) | (a != a)).pick(a, b),
    np.sign: lambda x: (x > 0).pick(1, (x < 0).pick(-1, abs(x))),
    np.isinf: lambda x: abs(x) == math.inf,
    np.floor: lambda x: x.call("floor"),
    np.sqrt: lambda x: x.call("sqrt"),
    np.exp: exp,
    np.expm1: expm1,
    np.log: log,
    np.log1p: log1p,
}
