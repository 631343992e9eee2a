"""The loop around any plan's row loop: predictors in, gradient and Hessian out.

It works on strips of rows, so nothing as long as the data is ever written. It is compiled once and
serves every model. `wiring` makes its tables.
"""

from typing import Any

from numba import types
from numba.extending import register_jitable

from likelier.kernel.compiled.primitives import (
    BLOCK,
    add_multiple,
    call_row_loop,
    cross_products,
    dot,
    float_at,
    integer_at,
)
from likelier.kernel.compiled.rowloop import STRIP

_INTS, _FLOATS = (types.Array(kind, 1, "C", readonly=True) for kind in (types.int64, types.float64))
_TABLE, _POINTS = _INTS.copy(ndim=2), _FLOATS.copy(ndim=2)
SIGNATURE = types.void(
    *(types.int64, _INTS, _TABLE, _TABLE, _INTS, _FLOATS, _TABLE),
    *(_TABLE, _POINTS, _POINTS, types.float64[:, ::1], types.float64[::1]),
)
VALUES, PLACE = 0, 1
"""The rows of `terms`. A dense term's place is its coordinate; a sparse one's is their address."""
OPTIONS = {"_nrt": False, "error_model": "numpy"}
_helper: Any = register_jitable(**OPTIONS)


@_helper  # type: ignore[untyped-decorator]
def _predict(terms: Any, span: Any, x: Any, first: int, count: int, room: Any, start: int) -> None:
    for i in range(count):
        room[start + i] = 0.0
    for t in range(span[0], span[1]):
        values = terms[VALUES, t] + 8 * first
        add_multiple((room.ctypes.data + 8 * start, x[terms[PLACE, t]], values, count))
    for t in range(span[1], span[2]):
        values, places = terms[VALUES, t], terms[PLACE, t]
        for i in range(count):
            room[start + i] += x[integer_at((places, first + i))] * float_at((values, first + i))


@_helper  # type: ignore[untyped-decorator]
def _add_linear(
    terms: Any, span: Any, strip: int, first: int, count: int, total: Any, start: int
) -> None:
    for t in range(span[0], span[1]):
        total[start + terms[PLACE, t]] += dot((strip, terms[VALUES, t] + 8 * first, count))
    for t in range(span[1], span[2]):
        values, places = terms[VALUES, t], terms[PLACE, t]
        for i in range(count):
            product = float_at((strip, i)) * float_at((values, first + i))
            total[start + integer_at((places, first + i))] += product


@_helper  # type: ignore[untyped-decorator]
def _add_dense_pairs(
    terms: Any, left: Any, right: Any, strip: int, first: int, count: int, total: Any, size: int,
    square: int,
) -> None:  # fmt: skip
    same, addresses = left[0] == right[0], terms.ctypes.data
    for a in range(left[0], left[1], BLOCK):
        for b in range(a if same else right[0], right[1], BLOCK):
            cross_products((addresses + 8 * a, addresses + 8 * b, first, count, strip, square))
            for s in range(a, min(a + BLOCK, left[1])):
                start = 1 + size + size * terms[PLACE, s]
                for t in range(max(b, s) if same else b, min(b + BLOCK, right[1])):
                    found = float_at((square, BLOCK * (s - a) + t - b))
                    total[start + terms[PLACE, t]] += 0.5 * found if s == t else found


@_helper  # type: ignore[untyped-decorator]
def _add_sparse_pairs(
    terms: Any, left: Any, right: Any, strip: int, first: int, count: int, total: Any, size: int
) -> None:
    same = left[0] == right[0]
    for s in range(left[0], left[2]):
        least = right[1] if s < left[1] else s if same else right[0]
        for t in range(least, right[2]):
            share = 0.5 if s == t else 1.0
            one, other = terms[VALUES, s], terms[VALUES, t]
            row, column = terms[PLACE, s], terms[PLACE, t]
            for i in range(first, first + count):
                j = row if s < left[1] else integer_at((row, i))
                k = column if t < right[1] else integer_at((column, i))
                product = float_at((strip, i - first)) * float_at((one, i)) * float_at((other, i))
                total[1 + size + size * j + k] += share * product


def drive(
    row_loop: int, columns: Any, terms: Any, spans: Any, slots: Any, shares: Any, routes: Any,
    tasks: Any, x: Any, hoisted: Any, totals: Any, room: Any,
) -> None:  # fmt: skip
    """For each task (problem, first row, end of rows), add to its own row of `totals`."""
    size, strips = x.shape[1], room.ctypes.data
    sums = strips + 8 * STRIP * (len(spans) + len(routes))
    for task in range(len(tasks)):
        problem, end, total = tasks[task, 0], tasks[task, 2], totals[task]
        shared = hoisted.ctypes.data + 8 * problem * hoisted.shape[1]
        for first in range(tasks[task, 1], end, STRIP):
            count = min(STRIP, end - first)
            for k in range(len(spans)):
                _predict(terms, spans[k], x[problem], first, count, room, STRIP * k)
            call_row_loop((row_loop, first, count, shared, columns.ctypes.data, strips, sums))
            for k in range(len(slots)):
                total[slots[k]] += shares[k] * float_at((sums, k))
            for k in range(len(routes)):
                strip, left = strips + 8 * STRIP * (len(spans) + k), spans[routes[k, 0]]
                if routes[k, 1] < 0:
                    _add_linear(terms, left, strip, first, count, total, routes[k, 2])
                else:
                    right = spans[routes[k, 1]]
                    _add_dense_pairs(terms, left, right, strip, first, count, total, size, sums)
                    _add_sparse_pairs(terms, left, right, strip, first, count, total, size)
