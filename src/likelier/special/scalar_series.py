"""Series for small arguments."""

from typing import Any

NEAR = 0.1
"""The series hold for arguments smaller than this."""


def small_log1p_deficit(x: Any) -> Any:
    """log(1 + x)/x - 1, from log(1 + x) = 2*atanh(x/(2 + x))."""
    half = 1.0 / (2.0 + x)
    v = x * half
    w = v * v
    odd = 1 / 3 + w * (1 / 5 + w * (1 / 7 + w * (1 / 9 + w * (1 / 11 + w * (1 / 13)))))
    return 2.0 * half * w * odd - v


def small_log1pmx(x: Any) -> Any:
    return x * small_log1p_deficit(x)
