"""A distribution of `scipy.stats` at location 0 and scale 1, as functions of expressions."""

import functools
import math
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.integrate import tanhsinh
from scipy.linalg import block_diag
from scipy.special import expit, logsumexp
from scipy.stats import rv_continuous, rv_discrete

from likelier.algebra import Expr, Function
from likelier.arrays import Floats
from likelier.errors import ModelError
from likelier.special.differences import differences
from likelier.special.jets import in_blocks, jet

_warning_filters = threading.RLock()
_TAIL_TERMS = 4096
_BLOCK = 8192
_LAGUERRE = [np.polynomial.laguerre.laggauss(count) for count in (6, 10)]
_NODES = np.concatenate([nodes for nodes, _ in _LAGUERRE])
_WEIGHTS = block_diag(*(weights for _, weights in _LAGUERRE))
_AGREED = 1e-8
"""A relative difference between those two rules. The error of the finer one is far smaller."""
_FAR_TAIL, _UNDERFLOW = 3e-4, 1e-290
_FAR_OUT = (10.0, 100.0, 1e4, 1e8, 1e20, 1e60, 1e100, 1e200)


def _integrated(law: Any, upward: bool, z: Floats, *shapes: Floats) -> Floats:
    """The log tail from the density, or NaN where the integral does not settle."""
    sign = 1.0 if upward else -1.0
    ends = law.support(*shapes)
    room, behind = np.abs(ends[upward] - z), np.abs(ends[not upward] - z)
    # Measure distance in units over which the density changes, so that its bulk is near 1.
    nudge = np.minimum(1e-6 * np.maximum(np.abs(z), 1), 1e-5 * np.minimum(room, behind))
    top, nudged = law.logpdf(np.array([z, z + sign * nudge]), *shapes)
    fall = (top - nudged) / nudge
    unit = np.minimum(1 / np.abs(fall), room)

    def height(t: Floats, z: Floats, unit: Floats, *shapes: Floats) -> Any:
        return law.logpdf(z + sign * unit * t, *shapes)

    # Far out, most tails are nearly exponential in the log of a distance, and a few nodes do.
    lever = np.where(np.isinf(room), np.abs(z), -room)
    decay = 1 / (fall - 1 / lever)
    log_ratio = _NODES[:, None] * decay / lever
    points = z - sign * lever + sign * lever * np.exp(log_ratio)
    # A tail that reaches past the range of doubles cannot be integrated.
    heights = np.where(np.isfinite(points), law.logpdf(points, *shapes) + log_ratio, np.nan)
    rough, found = top + np.log(decay * (_WEIGHTS @ np.exp(heights - top + _NODES[:, None])))
    if (rest := (np.abs(found - rough) > _AGREED * (1 + np.abs(top))) & np.isfinite(found)).any():
        end = np.where(room / unit < 1e8, room / unit, math.inf)[rest]
        args = tuple(arg[rest] for arg in (z, unit, *shapes))
        again = tanhsinh(height, 0.0, end, args=args, log=True, maxlevel=6, minlevel=4)
        log_tail = np.real(again.integral)
        settled = np.real(again.error) - log_tail < -20
        found[rest] = np.where(settled, log_tail + np.log(unit[rest]), np.nan)
    return np.asarray(found)


def _summed(law: Any, upward: bool, z: Floats, *shapes: Floats) -> Floats:
    """The log tail from the masses, or NaN where they fall too slowly."""
    found, rows = np.full(z.size, np.nan), np.arange(z.size)
    for count in (64, _TAIL_TERMS):
        steps = np.arange(count)[:, None]
        at = z[rows] + (steps + 1 if upward else -steps)
        terms = law.logpmf(at, *(shape[rows] for shape in shapes))
        total = logsumexp(terms, axis=0)
        done = (terms[-1] < total - 45) | np.isneginf(total)
        found[rows[done]], rows = total[done], rows[~done]
        if not rows.size:
            break
    return found


def _tail_method(law: Any, *args: Floats) -> Floats:
    """1 where the upper tail is the smaller, plus 2 where SciPy's value of it is not to be trusted,
    because it has underflowed or is 1 less the other tail.
    """
    z, *shapes = np.broadcast_arrays(*args)
    cdf, (low, high) = law.cdf(z, *shapes), law.support(*shapes)
    method = np.array(1.0 * (cdf > 0.5))
    inside = (z < high) & ((z >= low) if isinstance(law, rv_discrete) else (z > low))
    if (far := inside & (np.minimum(cdf, 1 - cdf) < _FAR_TAIL)).any():
        small, large = np.sort([cdf[far], law.sf(z[far], *(s[far] for s in shapes))], axis=0)
        method[far] += 2 * ((small < _UNDERFLOW) | (small == 1 - large))
    return method


@functools.cache
def _has_log_tail(law: Any, upward: bool) -> bool:
    """Whether SciPy has a formula for the log of a tail: it then goes on where the tail is 0."""
    if isinstance(law, rv_discrete):
        # SciPy may add up every mass on the way to a far count, and a far tail is a short sum.
        return False
    tail, logged = (law.sf, law.logsf) if upward else (law.cdf, law.logcdf)
    # One of these lies in the range of nearly every shape.
    for value in (2.0, 0.5):
        shapes = [value] * law.numargs
        end, sign = law.support(*shapes)[upward], 1 if upward else -1
        for size in _FAR_OUT if not math.isnan(end) else ():
            z = sign * size if math.isinf(end) else end - sign / size
            if z != end and tail(z, *shapes) == 0:
                return bool(np.isfinite(logged(z, *shapes)))
    return False


def _log_tail(law: Any, *args: Floats) -> Floats:
    """Takes the point, its `_tail_method` and the shapes. Differences then keep to one method."""
    z, method, *shapes = np.broadcast_arrays(*args)
    found, add_up = np.empty(z.shape), _summed if isinstance(law, rv_discrete) else _integrated
    for upward in (False, True):
        if (own := method == upward).any():
            tail = law.sf if upward else law.cdf
            found[own] = np.log(tail(z[own], *(shape[own] for shape in shapes)))
        if (own := method == upward + 2).any():
            logged = law.logsf if upward else law.logcdf
            afresh = in_blocks(functools.partial(add_up, law, upward), 1024)
            first, second = (logged, afresh) if _has_log_tail(law, upward) else (afresh, logged)
            found[own] = first(z[own], *(shape[own] for shape in shapes))
            lost = np.isnan(found) if first is afresh else ~np.isfinite(found)
            if (failed := own & lost).any():
                found[failed] = second(z[failed], *(shape[failed] for shape in shapes))
    return found


_QUANTITIES: dict[str, Callable[..., Any]] = {
    "density": lambda law, *x: (law.logpdf if isinstance(law, rv_continuous) else law.logpmf)(*x),
    "tail_method": _tail_method,
    "tail": _log_tail,
    "ppf": lambda law, *x: law.ppf(*x),
    "isf": lambda law, *x: law.isf(*x),
    "low": lambda law, *x: law.support(*x)[0],
    "high": lambda law, *x: law.support(*x)[1],
    "mean": lambda law, *x: law.mean(*x),
    "variance": lambda law, *x: law.var(*x),
}


def compute(law: Any, quantity: str, *args: Any) -> Floats:
    """One of `_QUANTITIES` at arrays of the point, if it takes one, and the shapes."""
    # A search tries extreme arguments. SciPy warns of them, and its NaN already says as much.
    with _warning_filters, warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        try:
            found = np.asarray(_QUANTITIES[quantity](law, *args), dtype=float)
        except (ArithmeticError, RuntimeError) as error:
            raise ModelError(
                f"SciPy failed in scipy.{law.name}: {error} Try bounds on its arguments."
            ) from error
    return np.full(np.broadcast_shapes(*map(np.shape, args)), found)


@functools.lru_cache(maxsize=4096)
def _landmarks_at(law: Any, *shapes: float) -> Floats:
    low, high = (float(compute(law, end, *shapes)) for end in ("low", "high"))
    t = np.linspace(-20, 20, 1601)
    if math.isfinite(high - low):
        z = low + (high - low) * expit(t)
    elif math.isfinite(low) or math.isfinite(high):
        z = low + np.exp(t) if math.isfinite(low) else high - np.exp(-t)
    else:
        z = np.sinh(t / 2)
    density = np.exp(compute(law, "density", (z[1:] + z[:-1]) / 2, *shapes))
    total = np.cumsum(np.nan_to_num(density * np.diff(z), posinf=0))
    return np.array([low, *np.interp(total[-1] * np.array([0.25, 0.5, 0.75]), total, z[1:]), high])


def landmarks(law: Any, shapes: Sequence[Any]) -> Floats:
    """The ends, with rough quartiles between them. SciPy's own can take seconds, or fail."""
    if not any(np.ndim(shape) for shape in shapes):
        return _landmarks_at(law, *shapes)
    distinct, index = np.unique(np.broadcast_arrays(*shapes), axis=1, return_inverse=True)
    return np.array([_landmarks_at(law, *column) for column in distinct.T]).T[:, index.ravel()]


@functools.cache
def _function(law: Any, quantity: str, order: tuple[int, ...], varying: int) -> Function:
    """Takes the arguments in `order`, which puts the `varying` ones first."""

    def value(*args: Any) -> Floats:
        return compute(law, quantity, *(args[k] for k in np.argsort(order)))

    name = f"{law.name}_{quantity}"
    if not varying:
        return Function(name, value)
    slopes = in_blocks(lambda *x: differences(lambda at: value(*at), np.array(x), varying), _BLOCK)
    return jet(name, varying, slopes, alone=(value, None))


def standard(law: Any, quantity: str, args: Sequence[Expr], smooth: Sequence[bool]) -> Expr:
    """`compute` as an expression, with numerical derivatives in the `smooth` arguments."""
    varies = [flag and not arg.is_constant for arg, flag in zip(args, smooth, strict=True)]
    order = tuple(sorted(range(len(args)), key=lambda k: not varies[k]))
    return _function(law, quantity, order, sum(varies))(*(args[k] for k in order))
