"""The loop around any plan's row loop: predictors in, gradient and Hessian out.

It works on strips of rows, so nothing as long as the data is ever written. It is compiled once and
serves every model. `wiring` makes its tables. Arrays are passed by address, since Numba would
otherwise count references to them, from all threads at once.
"""

import functools
from typing import Any

import numba
import numpy as np
from numba import types
from numba.extending import is_jitted

from likelier.kernel.compiled.addresses import add, call_at, float_at, integer_at, put
from likelier.kernel.compiled.build import callee, compiled
from likelier.kernel.compiled.rowloop import STRIP
from likelier.kernel.identity import driver_key

Span = tuple[int, int, int]
"""Where a predictor's dense terms start, where its sparse ones start, and where they end."""
Terms = tuple[int, int]
"""Two lists: where each term's values are, and its coordinate or, if sparse, where those are."""

_INTS, _FLOATS = (types.Array(kind, 1, "C", readonly=True) for kind in (types.int64, types.float64))
_TABLE, _POINTS = _INTS.copy(ndim=2), _FLOATS.copy(ndim=2)
_SIGNATURE = types.void(
    *(types.int64, _INTS, _TABLE, _TABLE, _INTS, _FLOATS, _TABLE),
    *(_INTS, _INTS, _INTS, _POINTS, _POINTS, types.float64[:, ::1], types.float64[::1]),
)
# Numba vectorises a sum only if it may reorder it.
_reordered = functools.partial(callee, fastmath={"reassoc", "contract"})


@_reordered
def _predict(terms: Terms, span: Span, x: int, first: int, count: int, strip: int) -> None:
    for i in range(count):
        put(strip, i, 0.0)
    for t in range(span[0], span[1]):
        values, factor = integer_at(terms[0], t) + 8 * first, float_at(x, integer_at(terms[1], t))
        for i in range(count):
            add(strip, i, factor * float_at(values, i))
    for t in range(span[1], span[2]):
        values, places = integer_at(terms[0], t) + 8 * first, integer_at(terms[1], t) + 8 * first
        for i in range(count):
            add(strip, i, float_at(x, integer_at(places, i)) * float_at(values, i))


@_reordered
def _add_linear(terms: Terms, span: Span, strip: int, first: int, count: int, total: int) -> None:
    for t in range(span[0], span[1]):
        values, found = integer_at(terms[0], t) + 8 * first, 0.0
        for i in range(count):
            found += float_at(strip, i) * float_at(values, i)
        add(total, integer_at(terms[1], t), found)
    for t in range(span[1], span[2]):
        values, places = integer_at(terms[0], t) + 8 * first, integer_at(terms[1], t) + 8 * first
        for i in range(count):
            add(total, integer_at(places, i), float_at(strip, i) * float_at(values, i))


@_reordered
def _add_dense_pairs(
    terms: Terms, left: Span, right: Span, strip: int, first: int, count: int, half: int, size: int
) -> None:
    """Two terms by two, so that each value that is read is used twice."""
    same = left[0] == right[0]
    for s in range(left[0], left[1], 2):
        a = integer_at(terms[0], s) + 8 * first
        b = integer_at(terms[0], min(s + 1, left[1] - 1)) + 8 * first
        for t in range(s if same else right[0], right[1], 2):
            c = integer_at(terms[0], t) + 8 * first
            d = integer_at(terms[0], min(t + 1, right[1] - 1)) + 8 * first
            ac = ad = bc = bd = 0.0
            for i in range(count):
                u, v = float_at(strip, i) * float_at(a, i), float_at(strip, i) * float_at(b, i)
                ac, ad = ac + u * float_at(c, i), ad + u * float_at(d, i)
                bc, bd = bc + v * float_at(c, i), bd + v * float_at(d, i)
            for j, k, found in ((s, t, ac), (s, t + 1, ad), (s + 1, t, bc), (s + 1, t + 1, bd)):
                if j < left[1] and k < right[1]:
                    place = size * integer_at(terms[1], j) + integer_at(terms[1], k)
                    add(half, place, 0.5 * found if s == t else found)


@callee
def _add_sparse_pairs(
    terms: Terms, left: Span, right: Span, strip: int, first: int, count: int, half: int, size: int
) -> None:
    same = left[0] == right[0]
    for s in range(left[0], left[2]):
        least = right[1] if s < left[1] else s if same else right[0]
        for t in range(least, right[2]):
            share = 0.5 if s == t else 1.0
            one, other = integer_at(terms[0], s), integer_at(terms[0], t)
            row, column = integer_at(terms[1], s), integer_at(terms[1], t)
            for i in range(first, first + count):
                j = row if s < left[1] else integer_at(row, i)
                k = column if t < right[1] else integer_at(column, i)
                product = float_at(strip, i - first) * float_at(one, i) * float_at(other, i)
                add(half, size * j + k, share * product)


def _drive(
    row_loop: int, columns: Any, lists: Any, spans: Any, slots: Any, shares: Any, routes: Any,
    problems: Any, firsts: Any, ends: Any, x: Any, hoisted: Any, totals: Any, room: Any,
) -> None:  # fmt: skip
    size = x.shape[1]
    terms = np.int64(lists.ctypes.data), lists.ctypes.data + 8 * lists.shape[1]
    points, sources = x.ctypes.data, hoisted.ctypes.data
    data, results = columns.ctypes.data, totals.ctypes.data
    strips = (
        (np.int64(room.ctypes.data) + 63) // 64 * 64
    )  # So that no vector straddles two cache lines.
    sums = strips + 8 * STRIP * (len(spans) + len(routes))
    for task in range(len(problems)):
        problem, end = problems[task], ends[task]
        point, shared = points + 8 * problem * size, sources + 8 * problem * hoisted.shape[1]
        total = results + 8 * task * totals.shape[1]
        for first in range(firsts[task], end, STRIP):
            count = min(STRIP, end - first)
            for k in range(len(spans)):
                span = spans[k, 0], spans[k, 1], spans[k, 2]
                _predict(terms, span, point, first, count, strips + 8 * STRIP * k)
            call_at(row_loop, (first, count, shared, data, strips, sums))
            for k in range(len(slots)):
                add(total, slots[k], shares[k] * float_at(sums, k))
            for k in range(len(routes)):
                strip, target = strips + 8 * STRIP * (len(spans) + k), total + 8 * routes[k, 2]
                a, b = routes[k, 0], routes[k, 1]
                left = spans[a, 0], spans[a, 1], spans[a, 2]
                if b < 0:
                    _add_linear(terms, left, strip, first, count, target)
                else:
                    right = spans[b, 0], spans[b, 1], spans[b, 2]
                    _add_dense_pairs(terms, left, right, strip, first, count, target, size)
                    _add_sparse_pairs(terms, left, right, strip, first, count, target, size)


@functools.cache
def driver() -> Any:
    """For each task, a problem and a run of rows, it adds to its own row of `totals`."""
    found = compiled(driver_key(), _drive, functools.partial(numba.njit, _SIGNATURE, nogil=True))
    if not is_jitted(found):
        raise RuntimeError("NUMBA_DISABLE_JIT is set.")
    return found
