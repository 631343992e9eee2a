"""The elementary functions on single floats, in the subset of Python that Numba compiles."""

import math
from typing import Any

import numpy as np

FAR_TAIL = -20.0


def maximum(a: float, b: float) -> float:
    return a if a > b or a != a else b


def minimum(a: float, b: float) -> float:
    return a if a < b or a != a else b


def expit(x: float) -> float:
    return 1.0 / (1.0 + math.exp(-x))


def log_expit(x: float) -> float:
    return min(x, 0.0) - math.log1p(math.exp(-abs(x)))


def log1mexp(x: float) -> float:
    if x > -math.log(2.0):
        return float(np.log(-math.expm1(x)))
    return math.log1p(-math.exp(x))


def log1mexp_exp(x: float) -> float:
    return x if x < -40.0 else log1mexp(-math.exp(x))


def Phi(x: float) -> float:
    return 0.5 * math.erfc(-x / math.sqrt(2.0))


def far_hazard_excess(x: Any) -> Any:
    """Laplace's continued fraction for the normal hazard, less its first term."""
    tail = -x
    for term in range(12, 1, -1):
        tail = -x + term / tail
    return 1.0 / tail


def normal_hazard(x: float) -> float:
    if x < FAR_TAIL:
        return float(far_hazard_excess(x) - x)
    return math.exp(-0.5 * x * x) / math.sqrt(2.0 * math.pi) / Phi(x)


def normal_hazard_excess(x: float) -> float:
    return float(far_hazard_excess(x)) if x < FAR_TAIL else normal_hazard(x) + x


def log_Phi(x: float) -> float:
    if x < FAR_TAIL:
        return -0.5 * x * x - math.log(math.sqrt(2.0 * math.pi) * normal_hazard(x))
    return math.log1p(-Phi(-x)) if x > 0.0 else math.log(Phi(x))
