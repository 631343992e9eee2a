"""Sums over rows of scores: the expected information, and the canonical parameter behind r*.

That is the parameter of the exponential family that is tangent to a model at the data. It is a sum
over rows of a fixed direction times a function of the parameters. For a continuous response the
function is the slope of the log-likelihood in the response, and the direction is how the response
moves with the parameters at a fixed quantile (Fraser, Reid and Wu, 1999). For any other, the
function is the log-likelihood and the direction is the score, summed over all possible responses
(Skovgaard, 1996) or, where that is out of reach, over those observed (Severini, 1999).
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from likelier.algebra import Expr, differentiate, fn
from likelier.arrays import Floats, Ints
from likelier.kernel import Kernel
from likelier.model.bound import Model
from likelier.model.response import Response
from likelier.model.rows import Block, Rows, offsets_of
from likelier.model.simulation import nodes
from likelier.records import dataclass

_NODES = 65
_MOST_ROWS_FOR_NODES = 2000
_ENTRIES = 2_000_000


def row_gradients(expr: Expr, rows: Rows, x: Floats) -> tuple[Floats, Floats]:
    """Each row's value and gradient, before weights, given one point for each group."""
    kernel = Kernel([Block(expr, replace(rows, weight=None).apart())])
    return kernel(x[rows.group], np.arange(len(rows)), 1)[:2]


def scores(model: Model, x: Floats) -> Floats:
    """The gradient of each row's log-likelihood, before weights and single measurements."""
    apart = replace(model, responses=model.replicated).on(replace(model.rows, weight=None).apart())
    return Kernel(apart.blocks)(x[model.rows.group], np.arange(len(model.rows)), 1)[1]


def _group_sums(offsets: Ints, left: Floats, right: Floats) -> Floats:
    """The sum over each group of the outer products of its rows."""
    if len(offsets) == 2:
        return np.asarray(left.T @ right)[None]
    sums = np.zeros((len(offsets) - 1, left.shape[1], right.shape[1]))
    filled = np.flatnonzero(np.diff(offsets))
    for k in range(left.shape[1] if len(filled) else 0):
        sums[filled, k] = np.add.reduceat(left[:, k, None] * right, offsets[filled])
    return sums


def by_cluster(model: Model, x: Floats, cluster: Ints) -> Iterator[tuple[Ints, Floats]]:
    """The observed information of each cluster of rows, a few clusters at a time."""
    rows = model.rows.take(np.argsort(cluster, kind="stable"), offsets_of(np.bincount(cluster)))
    kernel = Kernel(replace(model, rows=rows, responses=model.replicated).blocks)
    step = max(_ENTRIES // max(len(x), 1) ** 2, 1)
    for own in np.split(np.arange(rows.n_groups), np.arange(step, rows.n_groups, step)):
        yield own, -kernel(np.tile(x, (len(own), 1)), own)[2]


def score_products(model: Model, x: Floats) -> Floats:
    each = scores(model, x)
    return _group_sums(model.rows.offsets, each * model.rows.weights[:, None], each)


@dataclass(frozen=True)
class _Term:
    expr: Expr
    rows: Rows
    directions: Floats


def _along_quantiles(response: Response, rows: Rows, x: Floats) -> list[_Term]:
    """The ends of a censored row move with their quantiles as an exact response does."""
    family, terms = response.family, []
    for piece in response.pieces(rows):
        own = rows if piece.mask is None else rows.take(piece.mask)
        exact = (own.columns[response.low.name] == own.columns[response.high.name]).all()
        for end, sign in ((response.low, -1), (response.high, 1))[: 1 if exact else 2]:
            if end.name not in piece.terms.symbols:
                continue
            slope = sign * fn.exp(family.log_density(end) - piece.terms)
            slope = differentiate([piece.terms], end)[0] if exact else slope
            lower, upper = family.log_tails(end)
            smaller = fn.where(lower < upper, -lower, upper)
            log_tail, gradient = row_gradients(smaller, own, x)
            (log_density,) = own.values([family.log_density(end)], x)
            size = np.exp(-np.abs(log_tail) - log_density) * own.weights
            terms.append(_Term(slope, own, gradient * size[:, None]))
    return terms


def _along_scores(response: Response, rows: Rows, x: Floats) -> list[_Term]:
    if not response.censored and rows.counts.max() <= _MOST_ROWS_FOR_NODES:
        rows = nodes(response, rows, x, _NODES)
        expr = response.pieces(rows)[0].terms
        weight = rows.weights.reshape(-1, _NODES, 1)
        score = row_gradients(expr, rows, x)[1].reshape(len(weight), _NODES, -1)
        score = np.where(weight > 0, score, 0)
        score -= (weight * score).sum(axis=1, keepdims=True) / weight.sum(axis=1, keepdims=True)
        counts = rows.weights > 0
        return [_Term(expr, rows.take(counts), (weight * score).reshape(len(rows), -1)[counts])]
    terms = []
    for piece in response.pieces(rows):
        own = rows if piece.mask is None else rows.take(piece.mask)
        score = row_gradients(piece.terms, own, x)[1]
        terms.append(_Term(piece.terms, own, score * own.weights[:, None]))
    return terms


class TangentModel:
    def __init__(self, model: Model, peaks: Floats) -> None:
        """`peaks` holds the maximum of each of the model's groups."""
        self._terms: list[_Term] = []
        with np.errstate(all="ignore"):
            for response in model.responses:
                lumpy = response.family.discrete or response.family.atom_at_zero
                along = _along_scores if lumpy else _along_quantiles
                self._terms += along(response, response.observed(model.rows), peaks)

    def __call__(self, x: Floats, groups: Ints) -> tuple[Floats, Floats]:
        """The canonical parameter at each point, and its derivatives in the coordinates."""
        n, size = x.shape
        total = np.zeros((n, size, size + 1))
        for term in self._terms:
            step = max(_ENTRIES // (size * max(int(term.rows.counts.max()), 1)), 1)
            for part in (slice(start, start + step) for start in range(0, n, step)):
                index, offsets = term.rows.rows_of(groups[part])
                found = row_gradients(term.expr, term.rows.take(index, offsets), x[part])
                with np.errstate(all="ignore"):
                    total[part] += _group_sums(
                        offsets, term.directions[index], np.column_stack(found)
                    )
        return total[:, :, 0], total[:, :, 1:]


def expected_information(model: Model, x: Floats) -> Floats:
    """The expected information of each group, for responses that are not censored."""
    total = np.zeros((len(x), x.shape[1], x.shape[1]))
    step = max(_ENTRIES // (_NODES * max(x.shape[1], 1)), 1)
    for response in model.responses:
        observed = response.observed(model.rows)
        for start in range(0, len(observed), step):
            chunk = observed.take(np.arange(start, min(start + step, len(observed))))
            rows = nodes(response, chunk, x, 4 * _NODES if response.family.discrete else _NODES)
            rows = rows.take(rows.weights > 0)
            score = row_gradients(response.pieces(rows)[0].terms, rows, x)[1]
            total += _group_sums(rows.offsets, score * rows.weights[:, None], score)
    return total
