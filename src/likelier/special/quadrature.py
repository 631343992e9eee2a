"""Integrals and infinite sums of expressions, differentiated term by term.

They take the other symbols of the expression as their arguments, so these should be few. A result
that cannot be verified, as when it diverges, is NaN.
"""

import functools
from collections.abc import Callable, Sequence

import numpy as np

from likelier.algebra import Expr, array_function, as_expr, derivatives, symbol
from likelier.arrays import Floats, Ints
from likelier.special.jets import in_blocks, jet, pairs

Terms = Callable[[Floats, Sequence[Floats]], Floats]
"""From points (point, row) and arguments (row) to values (output, point, row)."""
Scheme = Callable[[Terms, Sequence[Floats]], Floats]

_REACH = 6.5
"""The sinh rule runs to sinh(6.5), about 330, on either side of its centre."""
_MOST_TERMS = 1 << 22


def other_symbols(expr: Expr, variable: Expr) -> list[Expr]:
    return [symbol(name) for name in sorted(expr.symbols - {variable.name})]


def _terms(outputs: Sequence[Expr], inputs: Sequence[Expr]) -> Terms:
    def terms(points: Floats, args: Sequence[Floats]) -> Floats:
        run = array_function(tuple(outputs), tuple(inputs), True)
        return np.array([np.broadcast_to(v, points.shape) for v in run(points, *args)])

    return terms


def _trapezoid(terms: Terms, args: Sequence[Floats], centre: Floats) -> Floats:
    """The trapezoid rule in t, for the variable centre + sinh(t), halving the step as needed."""

    def layer(t: Floats, rows: Ints) -> Floats:
        found = terms(centre[rows] + np.sinh(t)[:, None], [arg[rows] for arg in args])
        # Far out, a term of no weight may be infinity times zero.
        found[~np.isfinite(found) & (np.abs(t) > 4)[:, None]] = 0
        return found * np.cosh(t)[:, None]

    rows, step = np.arange(centre.size), 0.25
    found = step * layer(np.arange(-_REACH, _REACH + step, step), rows)
    total, size = found.sum(1), np.abs(found[0]).sum(0)
    error = np.abs(found[0, [0, -1]]).sum(0)
    rows = rows[error <= 1e-9 * size]
    error[error > 1e-9 * size] = np.inf
    while rows.size and step > 1 / 512:
        finer = (
            total[:, rows] + step * layer(np.arange(step / 2 - _REACH, _REACH, step), rows).sum(1)
        ) / 2
        error[rows] = np.abs(finer[0] - total[0, rows])
        total[:, rows] = finer
        rows, step = rows[error[rows] > 1e-11 * size[rows]], step / 2
    return np.where(error <= 1e-7 * size, total, np.nan)


def _around_zero(terms: Terms, args: Sequence[Floats]) -> Floats:
    return _trapezoid(terms, args, np.zeros_like(args[0]))


def _around_peak(terms: Terms, args: Sequence[Floats]) -> Floats:
    grid = np.arange(-360.0, 361.0, 3.0)
    heights = np.abs(terms(grid[:, None] + np.zeros_like(args[0]), args)[0])
    return _trapezoid(terms, args, grid[np.argmax(np.nan_to_num(heights, posinf=0), axis=0)])


def _until_negligible(terms: Terms, args: Sequence[Floats]) -> Floats:
    total = terms(np.zeros((1, args[0].size)), args)[:, 0]
    size, rows, done = np.abs(total[0]), np.arange(args[0].size), 1
    while rows.size and done < _MOST_TERMS:
        count = min(max(done, 32), max(65536 // rows.size, 32))
        points = np.arange(done, done + count, dtype=float)[:, None] + np.zeros(rows.size)
        found = terms(points, [arg[rows] for arg in args])
        total[:, rows] += found.sum(1)
        added = np.abs(found[0]).sum(0)
        size[rows] += added
        done += count
        rows = rows[added * (done / count) > 1e-16 * size[rows]]
    total[:, rows] = np.nan
    return total


@functools.lru_cache(maxsize=256)
def _reduce(term: Expr, variable: Expr, scheme: Scheme) -> Expr:
    free = other_symbols(term, variable)
    inputs = [variable, *free]

    @functools.cache
    def slopes() -> Terms:
        gradient, hessian = derivatives(term, free)
        return _terms([term, *gradient, *(hessian[pair] for pair in pairs(len(free)))], inputs)

    value = in_blocks(lambda *args: scheme(_terms([term], inputs), args)[0], 64)
    if not free:
        with np.errstate(all="ignore"):
            return as_expr(
                scheme(lambda at, _: _terms([term], inputs)(at, []), [np.zeros(1)])[0, 0]
            )
    rest = in_blocks(lambda *args: scheme(slopes(), args)[1:], 64)
    return jet("total", len(free), rest, alone=(value, None))(*free)


def integral(integrand: Expr, variable: Expr, *, centred: bool = False) -> Expr:
    """The integral over the real line of a smooth function that decays exponentially.

    `centred` says that its bulk is near 0, which saves looking for it.
    """
    return _reduce(integrand, variable, _around_zero if centred else _around_peak)


def series(term: Expr, index: Expr) -> Expr:
    """The sum over index = 0, 1, 2, ... of terms whose bulk starts near 0."""
    return _reduce(term, index, _until_negligible)
