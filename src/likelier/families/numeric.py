"""Tails, quantiles, moments and random values for a family that has no formula for them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from likelier.algebra import Expr, differentiate, evaluate, fn, substitute, symbol
from likelier.arrays import Floats
from likelier.special.jets import held
from likelier.special.logspace import LOG_HALF, Tails, from_one_tail, is_nil, log_mix
from likelier.special.quadrature import integral, series
from likelier.special.roots import root

if TYPE_CHECKING:
    from likelier.families.base import Evaluator, Family

NARROW = 1e-5
"""An interval that holds less than this share of either tail is not found by subtraction."""
_POINT = symbol("#point")
_NEGLIGIBLE_LOG_ODDS = -42.0
_GAUSS_NODES = (0.5 - 12**-0.5, 0.5 + 12**-0.5)


def abstract(family: Family, *operands: Expr) -> tuple[Family, list[Expr], dict[Expr, Expr]]:
    """The family and operands with a plain symbol for each expression, and what each stands for.

    Numerical work then has a few arguments, however large the model is.
    """
    symbols: dict[Expr, Expr] = {}

    def plain(expr: Expr) -> Expr:
        if expr.function is fn.exp:  # Its log may be usable where it underflows itself.
            return fn.exp(plain(expr.args[0]))
        return expr if expr.is_constant else symbols.setdefault(expr, symbol(f"#{len(symbols)}"))

    family, stand_ins = family.rebuilt(plain), [plain(operand) for operand in operands]
    return family, stand_ins, {name: expr for expr, name in symbols.items()}


def _abstractly(build: Callable[..., Expr], family: Family, *operands: Expr) -> Expr:
    family, stand_ins, meanings = abstract(family, *operands)
    return substitute([build(family, *stand_ins)], meanings)[0]


def _summed_tail(family: Family, y: Expr, direction: Expr) -> Expr:
    first = fn.where(direction > 0, y + 1, y)
    offset = held(family.log_density(first))
    total = series(fn.exp(family.log_density(first + direction * _POINT) - offset), _POINT)
    return fn.where(is_nil(offset), -math.inf, offset + fn.log(total))


def _density_near(family: Family, end: Expr, direction: Expr, distance: Expr) -> Expr:
    """The log-density at a distance from an end of the support.

    A tiny distance is lost when it is added to the end, so a power law in it takes over.
    """
    least = held(1e-8 * fn.where(end < 0, -end, end))
    points = [end + direction * (k * least) for k in (1, 2, 4)]
    first, second, third = (family.log_density(point) for point in points)
    follows_power = (first - 2 * second + third) ** 2 < 1e-12
    power_law = first + (second - first) * (fn.log(distance / least) / math.log(2))
    plain = family.log_density(end + direction * distance)
    return fn.where(distance < least, fn.where(follows_power, power_law, plain), plain)


def _integrated_tail(family: Family, y: Expr, direction: Expr) -> Expr:
    low, high = family.support()
    end = fn.where(direction > 0, high, low)
    unbounded = fn.equal(direction * end, math.inf)
    room = direction * (end - y)
    shrink = fn.log(room) + fn.log_expit(_POINT) + fn.log_expit(-_POINT)
    inward = _density_near(family, end, -direction, room * fn.expit(-_POINT)) + shrink
    outward = family.log_density(y + direction * fn.exp(_POINT)) + _POINT
    offset = held(family.logpdf(y))
    height = fn.where(unbounded, outward, inward) - offset
    total = integral(fn.exp(height), _POINT)
    # The integral is lost only when the density is so steep that rounding in y swamps it.
    return fn.where(
        offset < -1e6,
        family.logpdf(y) - held(fn.log(_steepness(family, y) * -direction)),
        offset + fn.log(total),
    )


def _steepness(family: Family, y: Expr) -> Expr:
    if family.discrete:
        return family.log_density(y + 1) - family.logpdf(y)
    return substitute(differentiate([family.logpdf(_POINT)], _POINT), {_POINT: y})[0]


def tails(family: Family, y: Expr) -> Tails:
    """Add up the density downhill from y, or uphill if the tail downhill is the larger one."""
    build = _summed_tail if family.discrete else _integrated_tail
    downhill = fn.where(_abstractly(_steepness, family, y) > 0, -1, 1)
    first = _abstractly(build, family, y, downhill)
    larger = first > LOG_HALF
    tail = fn.where(larger, _abstractly(build, family, y, -downhill), first)
    return from_one_tail(fn.unequal(downhill > 0, larger), tail)


def narrow_mass(family: Family, low: Expr, high: Expr) -> tuple[Expr, Expr]:
    """log P(low < Y <= high) by two-point Gauss, and whether the density is flat enough for it.

    A positive variable is integrated over its log, on which a vanishing shape makes it flat.
    """
    if family.responses.low == 0:
        width = fn.log1p((high - low) / low)
        points = [low * fn.exp(node * width) for node in _GAUSS_NODES]
        first, second = (family.log_density(y) + fn.log(y) for y in points)
    else:
        width = high - low
        first, second = (family.log_density(low + node * width) for node in _GAUSS_NODES)
    half = 0.5 * (first - second)
    log_cosh = fn.log1p(0.5 * fn.expm1(half) ** 2 * fn.exp(-half))
    return fn.log(width) + 0.5 * (first + second) + log_cosh, (half * half < 1e-4) & (width > 0)


def _inverted(family: Family, log_odds: Expr) -> Expr:
    low, high = family.bracket(log_odds)
    lower, upper = family.log_tails(_POINT)
    gap = lower - upper - log_odds
    if family.discrete:
        # The allowance keeps quantile(cdf(k)) at k, though the cdf was rounded.
        allowance = 1e-12 + fn.where(log_odds < 30, 4e-16 * fn.exp(log_odds), 0)
        return root(gap + allowance, _POINT, low - 1, high, whole=True)
    return root(gap, _POINT, low, high, whole=False)


def quantile(family: Family, p: Expr) -> Expr:
    found = _abstractly(_inverted, family, fn.logit(p))
    if not family.atom_at_zero:
        return found
    before = family.log_lower(family.just_below(fn.ZERO))
    through = family.log_lower(fn.ZERO) * (1 - 1e-15)
    return fn.where((fn.log(p) > before) & (fn.log(p) <= through), 0, found)


def quantile_between(family: Family, low: Expr, high: Expr, p: Expr) -> Expr:
    """The quantile given that low < Y <= high."""
    sides = zip(family.log_tails(low), family.log_tails(high), strict=True)
    lower, upper = (log_mix([1 - p, p], ends) for ends in sides)
    found = family.quantile(fn.expit(lower - upper))
    if family.discrete or low.equals(-math.inf) or high.equals(math.inf):
        return found

    def search(family: Family, low: Expr, high: Expr, log_odds: Expr) -> Expr:
        gap = family.log_between(low, _POINT) - family.log_between(_POINT, high) - log_odds
        return root(gap, _POINT, low, high, whole=False)

    # Across a sliver of the distribution, its own tails cannot tell the points apart.
    log_mass = family.log_between(low, high) - math.log(NARROW)
    is_sliver = (log_mass < family.log_lower(high)) & (log_mass < family.log_upper(low))
    return fn.where(is_sliver, _abstractly(search, family, low, high, fn.logit(p)), found)


def _summed_moment(family: Family, low: Expr, high: Expr, centre: Expr, power: Expr) -> Expr:
    def build(family: Family, first: Expr, high: Expr, centre: Expr, log_mass: Expr) -> Expr:
        y = fn.floor(first) + _POINT
        term = (y - centre) ** power * fn.exp(family.log_density(y) - log_mass)
        return series(fn.where(y <= high, term, 0), _POINT)

    first = quantile_between(family, low, high, fn.expit(_NEGLIGIBLE_LOG_ODDS))
    first = fn.where(first > low, first, fn.floor(low) + 1)
    return _abstractly(build, family, held(first), high, centre, family.log_between(low, high))


def _integrated_moment(family: Family, low: Expr, high: Expr, centre: Expr, power: Expr) -> Expr:
    """The integral over p of a power of the quantile, which needs no scale and has no poles."""

    def build(family: Family, low: Expr, high: Expr, centre: Expr) -> Expr:
        p = fn.expit(_POINT)
        term = (quantile_between(family, low, high, p) - centre) ** power * (p * (1 - p))
        return integral(term, _POINT, centred=True)

    return _abstractly(build, family, low, high, centre)


def moments(family: Family, low: Expr, high: Expr) -> tuple[Expr, Expr]:
    """The mean and variance given that low < Y <= high."""
    moment = _summed_moment if family.discrete else _integrated_moment
    mean = moment(family, low, high, fn.ZERO, fn.ONE)
    return mean, moment(family, low, high, mean, fn.ONE + 1)


def evaluator(values: dict[str, Floats], rows: int) -> Evaluator:
    return lambda expr: np.broadcast_to(evaluate([expr], values)[0], rows)


def draw(family: Family, rng: np.random.Generator, value: Evaluator) -> Floats:
    """By inversion."""
    family, _, meanings = abstract(family)
    rows = value(fn.ZERO).size
    values: dict[str, Floats] = {name.name: value(expr) for name, expr in meanings.items()}
    values["#odds"] = rng.logistic(size=rows)
    return np.array(evaluator(values, rows)(family.quantile(fn.expit(symbol("#odds")))))


def pooled_moments(
    log_masses: Sequence[Expr], pieces: Sequence[tuple[Expr, Expr]]
) -> tuple[Expr, Expr]:
    """The mean and variance of a whole, from those of pieces with masses in these proportions."""
    total = log_mix([1] * len(pieces), log_masses)
    return mixed_moments([fn.exp(log_mass - total) for log_mass in log_masses], pieces)


def mixed_moments(
    weights: Sequence[Expr], pieces: Sequence[tuple[Expr, Expr]]
) -> tuple[Expr, Expr]:
    """The mean and variance of a mixture. A piece of no weight need not have any."""
    terms = list(zip(weights, pieces, strict=True))
    mean = sum((fn.times(weight, centre) for weight, (centre, _) in terms), fn.ZERO)
    about_mean = (fn.times(w, spread + (centre - mean) ** 2) for w, (centre, spread) in terms)
    return mean, sum(about_mean, fn.ZERO)
