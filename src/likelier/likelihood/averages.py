"""Quantities that are averaged over new levels of the latent variables.

A variable in which an expression is linear is replaced by its mean, and one with few values is
summed term by term. Normal variables that only occur in one sum count as one. Any that are left
get a trapezoid rule, whose step is halved until that changes nothing at the estimate.
"""

import functools
import math
from dataclasses import replace

import numpy as np

from likelier.algebra import (
    POSITIVE,
    UNIT,
    Expr,
    Range,
    differentiate,
    fn,
    is_linear,
    substitute,
    symbol,
    walk,
)
from likelier.arrays import Floats, Ints, Mask
from likelier.errors import ModelError
from likelier.families import Family
from likelier.likelihood.quantities import (
    Derivatives,
    LogRatio,
    Quantities,
    Selection,
    SumOverRows,
    at_each_row,
)
from likelier.model.coordinates import PLAIN, Scales
from likelier.model.latent import Hierarchy, Latent, standard_normal
from likelier.model.rows import Rows, coordinate
from likelier.model.simulation import repeated
from likelier.records import dataclass
from likelier.special.roots import crossing

MAX_AVERAGED = 20_000_000
"""Rows times nodes."""
_FEW_VALUES = 8
_FIRST_STEP, _MOST_HALVINGS = 0.125, 7
_AT_ESTIMATE, _ELSEWHERE = 1e-7, 1e-3
"""The relative error of a rule with twice the step. That of the rule itself is about its square."""
_WIDTH, _REACH = 4.0, (2.0, 4.5)
"""A score is this times sinh(t), out to this t if it is normal, and to that if it is not."""
_VALUE = symbol("value")


def _merged(exprs: list[Expr], normal: list[Expr]) -> list[Expr]:
    """With one normal variable in place of any that occur only in the same linear part."""
    linear = functools.cache(lambda node: is_linear(node, normal))
    for node in filter(linear, walk(exprs, linear)):
        elsewhere = set(walk(exprs, {node}.__contains__))
        if len(own := [v for v in normal if v.name in node.symbols and v not in elsewhere]) > 1:
            spread = fn.sqrt(sum((differentiate([node], v)[0] ** 2 for v in own), fn.ZERO))
            centre = substitute([node], dict.fromkeys(own, 0.0))[0]
            exprs = substitute(exprs, {node: centre + spread * own[0]})
    return exprs


def _reduced(exprs: list[Expr], hierarchy: Hierarchy) -> tuple[list[Expr], list[Latent]]:
    """Integrands, and the variables over which they must still be summed."""
    left, inner_first = [], hierarchy.latents[::-1]
    # A standard normal variable depends on no other, so those can all wait until last.
    for latent in sorted(inner_first, key=lambda v: v.family is None):
        v, family = latent.variable, latent.family
        if family is None:
            exprs = _merged(
                exprs, [o.variable for o in hierarchy.latents if o.family is None and o not in left]
            )
        if not any(v.name in expr.symbols for expr in exprs):
            continue
        by_value = substitute(exprs, {latent.value: _VALUE})
        low, high = family.support() if family else (fn.ZERO, fn.ZERO)
        if family is None and all(is_linear(expr, [v]) for expr in exprs):
            exprs = substitute(exprs, {v: 0.0})
        elif family and all(v.name not in e.symbols and is_linear(e, [_VALUE]) for e in by_value):
            exprs = substitute(by_value, {_VALUE: family.expectation()})
        else:
            exprs = [fn.times(fn.exp(latent.prior), e) for e in exprs] if family else exprs
            if latent.discrete and high.value - low.value < _FEW_VALUES:
                values = range(int(low.value), int(high.value) + 1)
                exprs = [sum((substitute([e], {v: k})[0] for k in values), fn.ZERO) for e in exprs]
            else:
                left.append(latent)
    return exprs, left


def _rule(latent: Latent, step: float, most: float) -> tuple[Floats, Floats]:
    """A discrete variable is summed further as the step shrinks. `most` is a high value of it."""
    if latent.discrete:
        nodes = np.arange(0.0, (most + 10) * _FIRST_STEP / step)
        return nodes, np.ones(len(nodes))
    reach = _REACH[latent.family is not None]
    t = np.arange(-reach, reach + step / 2, step)
    nodes, weights = _WIDTH * np.sinh(t), step * _WIDTH * np.cosh(t)
    return nodes, weights * (
        1 if latent.family else np.exp(standard_normal(fn.ZERO).value - nodes**2 / 2)
    )


@dataclass(frozen=True)
class _Nodes:
    exprs: list[Expr]
    rows: Rows
    """Weighted. Each of the rows that were given is a group."""
    parity: Floats
    """For each node, how many times it counts in a rule of twice the step."""
    outermost: Mask

    def converged(self, x: Floats, items: Ints, tolerance: float) -> Mask:
        own = self.rows.of_groups(items)
        terms = (own.values(self.exprs[:1], x)[0] * own.weights).reshape(-1, len(self.parity))
        missed = np.abs(terms @ (self.parity - 1)) + 100 * np.abs(terms) @ self.outermost
        return np.asarray(missed <= tolerance * np.abs(terms).sum(axis=1))


def _on_nodes(
    exprs: list[Expr], left: list[Latent], hierarchy: Hierarchy, rows: Rows, x: Floats
) -> _Nodes:
    names = {latent.variable: symbol(f"node{k}") for k, latent in enumerate(left)}
    exprs, every = substitute(exprs, names), np.arange(len(rows))
    highs = [v.family.quantile(1 - 1e-9) if v.family and v.discrete else fn.ZERO for v in left]
    highest = [each.max() for each in rows.values(list(map(hierarchy.typical, highs)), x[None])]
    for step in _FIRST_STEP / 2.0 ** np.arange(_MOST_HALVINGS):
        rules = [_rule(latent, step, most) for latent, most in zip(left, highest, strict=True)]
        shape = [len(nodes) for nodes, _ in rules]
        if len(rows) * (count := math.prod(shape)) > MAX_AVERAGED:
            break
        weight, parity, outermost, columns = (
            np.ones(count),
            np.ones(count),
            np.zeros(count, bool),
            {},
        )
        places = np.indices(shape).reshape(len(shape), count)
        for latent, (nodes, weights), k in zip(left, rules, places, strict=True):
            columns[names[latent.variable].name] = np.tile(nodes[k], len(rows))
            weight *= weights[k]
            parity *= 1 if latent.discrete else 2 * (k % 2)
            outermost |= (k == k.max()) | ((k == 0) & (not latent.discrete))
        copies = repeated(rows.apart(), count)[0].with_columns(columns)
        found = _Nodes(exprs, replace(copies, weight=np.tile(weight, len(rows))), parity, outermost)
        if found.converged(np.tile(x, (len(rows), 1)), every, _AT_ESTIMATE).all():
            return found
    raise ModelError(
        f"The average over new levels did not converge within {MAX_AVERAGED:,} rows times nodes. "
        "It may not exist. Give fewer rows, or use effects='typical'."
    )


class _Average(Quantities):
    def __init__(self, nodes: _Nodes, sums: Quantities) -> None:
        self._nodes, self._sums, self.scales = nodes, sums, sums.scales

    def __call__(self, x: Floats, items: Ints, order: int = 2) -> Derivatives:
        return self._sums(x, items, order)

    @np.errstate(all="ignore")
    def is_exact(self, x: Floats, items: Ints) -> Mask:
        return self._nodes.converged(x, items, _ELSEWHERE)


@np.errstate(all="ignore")
def averaged(expr: Expr, hierarchy: Hierarchy, rows: Rows, allowed: Range, x: Floats) -> Quantities:
    """The mean of an expression at each row. `x` is the estimate."""
    exprs, left = _reduced([expr, 1 - expr] if allowed == UNIT else [expr], hierarchy)
    if not left:
        return at_each_row(exprs[0], rows, allowed)
    nodes = _on_nodes(exprs, left, hierarchy, rows, x)
    sums: Quantities = SumOverRows(nodes.exprs[0], nodes.rows, PLAIN, allowed)
    if allowed == UNIT:
        sums = LogRatio(nodes.exprs[0], nodes.exprs[1], nodes.rows, UNIT)
    elif allowed.low == 0:
        sums = Selection(sums, np.arange(len(rows)), np.ones(len(rows)))
    return _Average(nodes, sums)


@np.errstate(all="ignore")
def ratio_of_averages(
    above: Expr, below: Expr, hierarchy: Hierarchy, rows: Rows, x: Floats
) -> Quantities:
    """A population's hazard is one. The frailest leave first, so it is no average of hazards."""
    exprs, left = _reduced([above, below], hierarchy)
    if not left:
        return at_each_row(exprs[0] / exprs[1], rows, POSITIVE)
    nodes = _on_nodes(exprs, left, hierarchy, rows, x)
    return _Average(nodes, LogRatio(nodes.exprs[0], nodes.exprs[1], nodes.rows, POSITIVE))


class AverageQuantile(Quantities):
    """A quantile of the response in a new level, which is where an average probability is met."""

    @np.errstate(all="ignore")
    def __init__(
        self, family: Family, probability: Expr, hierarchy: Hierarchy, rows: Rows, x: Floats
    ) -> None:
        self.scales = Scales.of([PLAIN], [family.responses])[np.zeros(len(rows), np.intp)]
        self._probability, self._discrete = rows.values([probability])[0], family.discrete
        (typical,) = rows.values([hierarchy.typical(family.quantile(probability))], x[None])
        # The limit is one more coordinate, so that the kernel gives the derivatives in it too.
        exprs, left = _reduced([fn.exp(family.log_lower(coordinate(len(x))))], hierarchy)
        self._nodes = _on_nodes(exprs, left, hierarchy, rows, np.append(x, np.median(typical)))
        self._below = SumOverRows(self._nodes.exprs[0], self._nodes.rows)

    @np.errstate(all="ignore")
    def is_exact(self, x: Floats, items: Ints) -> Mask:
        return self._nodes.converged(np.column_stack([x, self.values(x, items)]), items, _ELSEWHERE)

    @np.errstate(all="ignore")
    def __call__(self, x: Floats, items: Ints, order: int = 2) -> Derivatives:
        def gap(limit: Floats, own: Ints) -> Floats:
            below = self._below.values(np.column_stack([x[own], limit]), items[own])
            return below - self._probability[items[own]]

        scales = self.scales[items]
        limit = crossing(gap, scales.low - self._discrete, scales.high, self._discrete)
        if self._discrete or not order:
            return limit, 0 * x, None
        _, gradient, hessian = self._below(np.column_stack([x, limit]), items, order)
        slope = -gradient[:, :-1] / gradient[:, -1:]
        if order < 2 or hessian is None:
            return limit, slope, None
        along = np.concatenate(
            [np.tile(np.eye(x.shape[1]), (len(x), 1, 1)), slope[:, None]], axis=1
        )
        return limit, slope, -(along.swapaxes(1, 2) @ hessian @ along) / gradient[:, -1:, None]
