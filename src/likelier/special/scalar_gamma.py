"""The error of Stirling's formula for log Gamma(x), and its two derivatives."""

from typing import Any

import numpy as np

SHIFT = 10
"""The asymptotic series holds from here. Smaller arguments are carried up by this much."""
TERMS = (
    1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156, -3617 / 122400,
)  # fmt: skip


def large_stirling(x: Any) -> Any:
    inverse = 1.0 / x
    square = inverse * inverse
    total = TERMS[7]
    for k in range(6, -1, -1):
        total = total * square + TERMS[k]
    return total * inverse


def small_stirling(x: Any) -> Any:
    top = x + SHIFT
    rising = x + 1.0
    for step in range(2, SHIFT):
        rising = rising * (x + step)
    logs = (x + 0.5) * (np.log(top) - np.log(x)) + np.log(top ** (SHIFT - 1) / rising)
    return large_stirling(top) + (logs - SHIFT)


def large_stirling_slopes(x: Any) -> tuple[Any, Any]:
    inverse = 1.0 / x
    square = inverse * inverse
    first = second = 0.0 * inverse
    for k in range(7, -1, -1):
        first = first * square - (2 * k + 1) * TERMS[k]
        second = second * square + (2 * k + 1) * (2 * k + 2) * TERMS[k]
    return first * square, second * square * inverse


def small_stirling_slopes(x: Any) -> tuple[Any, Any]:
    near, far = 1.0 / x, 1.0 / (x + SHIFT)
    first, second = large_stirling_slopes(x + SHIFT)
    first = first + np.log1p(SHIFT * near) - 0.5 * (near + far)
    second = second + far - near + 0.5 * (near * near + far * far)
    for step in range(1, SHIFT):
        inverse = 1.0 / (x + step)
        first = first - inverse
        second = second + inverse * inverse
    return first, second


def stirling(x: float) -> Any:
    return small_stirling(x) if x < SHIFT else large_stirling(x)


def stirling_slopes(x: float) -> tuple[Any, Any]:
    return small_stirling_slopes(x) if x < SHIFT else large_stirling_slopes(x)
