"""Least-squares targets for a model's arguments, from the guesses of its families."""

import math
from collections.abc import Callable

import numpy as np

from likelier.algebra import REAL, Expr, Role, differentiate, fn, symbol
from likelier.arrays import Floats
from likelier.families import Guess, Sample
from likelier.model.bound import Model
from likelier.model.response import Response
from likelier.model.rows import Block, Rows
from likelier.records import dataclass

_INVERSES: dict[object, Callable[[Floats], Floats]] = {
    fn.exp: np.log,
    fn.log: np.exp,
    fn.expm1: np.log1p,
    fn.negative: np.negative,
    fn.sqrt: np.square,
    fn.expit: lambda p: np.log(p) - np.log1p(-p),
    fn.Phi: fn.probit.array,
}
_SOLUTIONS: dict[object, tuple[Callable[[Floats, Floats], Floats], ...]] = {
    fn.add: (np.subtract, np.subtract),
    fn.subtract: (np.add, lambda result, left: left - result),
    fn.multiply: (np.divide, np.divide),
    fn.divide: (np.multiply, lambda result, left: left / result),
}
"""For each operation, its left and its right operand from the result and the other operand."""


@dataclass(frozen=True)
class Target:
    """A value for `core`, which is an argument with its invertible outer functions taken off."""

    core: Expr
    value: Floats
    weight: Floats
    size: Floats
    """In each group, a change in the core that matters."""
    rowwise: bool
    response: Response


def is_linear(expr: Expr) -> bool:
    names = [name for name in expr.symbols if name.role.is_estimated]
    slopes = [differentiate([expr], symbol(name))[0] for name in names]
    return not any(slope.is_estimated or slope is fn.ZERO for slope in slopes)


@np.errstate(all="ignore")
def group_mean(rows: Rows, values: Floats, weight: Floats | None = None) -> Floats:
    """The mean of the finite values of each group, or 0 if there are none."""
    if weight is None and math.isfinite(np.add.reduce(means := rows.sums(values) / rows.counts)):
        return means
    weight = np.where(np.isfinite(values), 1.0 if weight is None else weight, 0.0)
    totals, counts = rows.sums(np.where(weight > 0, values, 0) * weight), rows.sums(weight)
    return np.asarray(totals / np.where(counts > 0, counts, 1))


def size_and_spread(rows: Rows, values: Floats) -> tuple[Floats, Floats]:
    """Each group's root mean square and standard deviation, with stand-ins where they are 0."""
    mean = group_mean(rows, values)
    # A long sum is rounded, and without a second pass that would be the spread of a constant.
    mean += group_mean(rows, values - mean.repeat(rows.counts))
    spread = np.sqrt(group_mean(rows, (values - mean.repeat(rows.counts)) ** 2))
    size = np.hypot(mean, spread)
    size[~(size > 0)] = 1
    return size, np.where(spread > 1e-14 * size, spread, size)


def targets(model: Model, variant: int = 0, pooled: bool = False) -> list[Target]:
    rows = model.rows

    def known(expr: Expr) -> Floats | None:
        return rows.values([expr])[0] if rows.is_data(expr) else None

    found = []
    with np.errstate(all="ignore"):
        for response in model.responses:
            y = response.stand_in(rows)
            weight = np.where(np.isfinite(y) & response.own(rows), rows.weights, 0.0)
            if not weight.all():
                y = np.where(weight > 0, y, group_mean(rows, y)[rows.group])
            if response.once:
                weight /= model.nobs[rows.group]
            guesses = response.family.guesses(Sample(y, weight, rows.group, known, variant))
            guesses = [guess for guess in guesses if not rows.is_data(guess.argument)]
            found += [_target(guess, response, y, rows, pooled) for guess in guesses]
    return found


def _target(guess: Guess, response: Response, y: Floats, rows: Rows, pooled: bool) -> Target:
    varies = any(name.role is not Role.COORDINATE for name in guess.argument.symbols)
    rowwise = guess.rowwise is not None and varies and not pooled
    core, value = guess.argument, guess.rowwise if rowwise else guess.pooled
    assert value is not None
    linked = False
    while core.function in _INVERSES or core.function in _SOLUTIONS:
        if core.function in _INVERSES:
            linked |= core.function in (fn.exp, fn.expit, fn.Phi)
            core, value = core.args[0], _INVERSES[core.function](value)
        elif any(data := [rows.is_data(arg) for arg in core.args]):
            unknown = data.index(False)
            other = rows.values([core.args[1 - unknown]])[0]
            # Dividing by a covariate that crosses 0 would make a poor regression.
            if core.function is fn.multiply and other.min() * other.max() < 0:
                break
            core, value = core.args[unknown], _SOLUTIONS[core.function][unknown](value, other)
        else:
            break
    size = np.ones(rows.n_groups)
    if not linked and (rowwise or core is not guess.argument or guess.range.low == 0):
        size = size_and_spread(rows, value)[1]
    elif not linked and guess.range == REAL:
        size = size_and_spread(rows, y if guess.rowwise is None else guess.rowwise)[1]
    weight = np.where(np.isfinite(value), guess.weight, 0.0)
    return Target(core, np.where(weight > 0, value, 0.0), weight, size, rowwise, response)


def residuals(model: Model, found: list[Target], emphasis: Floats | float = 1.0) -> list[Block]:
    """Weighted residuals. A guess from the whole group yields to those made row by row."""
    blocks = []
    goal, scale = symbol("goal"), symbol("gain")
    for target in found:
        root = np.sqrt(target.weight * (emphasis if target.rowwise else 1e-6))
        columns = {goal.name: target.value, scale.name: root / target.size[model.rows.group]}
        rows = Rows(model.rows.offsets, {**model.rows.columns, **columns}, model.rows.designs)
        blocks.append(Block(fn.times(scale, target.core - goal), target.response.within(rows)))
    return blocks
