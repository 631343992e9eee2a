"""The directions in which a model of linear predictors loses nothing, however far it goes.

At a maximum, a row is saturated in a predictor if sending that predictor to infinity leaves the
row's log-likelihood as it is. A direction loses nothing if it holds the predictor still in every
other row, and moves it in the saturated rows only towards their limits. Such directions form a
polyhedral cone (Geyer, 2009). Aliased columns give the lines in it, and separation gives its rays.

Whether a linear quantity can rise along the cone is a linear feasibility problem. By Farkas' lemma
it is decided by non-negative least squares, which ends after finitely many steps.
"""

from dataclasses import replace

import numpy as np

from likelier.algebra import Expr
from likelier.arrays import Floats, Mask
from likelier.families.categories import Categories
from likelier.kernel import Kernel
from likelier.model.bound import Model
from likelier.model.coordinates import EDGE_OF_LOG
from likelier.model.response import Response
from likelier.model.rows import Block, Rows
from likelier.optimize.matrices import diagonal, lengths, rank, rescaled
from likelier.optimize.tolerances import TIE
from likelier.records import dataclass

_FAR = 0.75 * EDGE_OF_LOG
"""In units: a change in a predictor that takes any link to its limit."""
_NULL_EIGENVALUE = 1e-12
"""Of a Gram matrix with a unit diagonal. Designs are orthogonal, so real ones are far above."""
_ORTHOGONAL = 1e-9
"""The cosine below which a quantity does not change along a direction."""


@dataclass(frozen=True)
class Cone:
    """The directions `basis @ w` for which `limits @ w >= 0`."""

    basis: Floats
    unit: Floats
    """The scale of each coordinate on which the basis is orthonormal."""
    limits: Floats
    certain: bool
    """Whether the saturated rows have probability 1, which no other parameter can disturb."""
    local: bool = False
    """Whether it has rays that lose nothing at this point, but may at others."""

    @property
    def pivots(self) -> list[int]:
        """Coordinates that, if held, leave no direction of the cone's span."""
        rest, found = self.basis / self.unit[:, None], []
        for _ in range(rest.shape[1]):
            found.append(k := int(lengths(rest).argmax()))
            rest = rest - np.outer(rest @ rest[k], rest[k]) / (rest[k] @ rest[k])
        return found

    @property
    def lines(self) -> int:
        """How many directions lose nothing either way."""
        return int(self.basis.shape[1] - rank(self.limits, TIE))

    def with_rays(self, sides: Floats) -> "Cone":
        """With a ray along each coordinate that has a side, -1 or 1, here."""
        own, (count, width) = np.flatnonzero(sides), self.limits.shape
        basis = np.hstack([self.basis, np.diag(self.unit * sides)[:, own]])
        limits = np.block(
            [
                [self.limits, np.zeros((count, len(own)))],
                [np.zeros((len(own), width)), np.eye(len(own))],
            ]
        )
        return Cone(basis, self.unit, limits, self.certain, True)

    def moves(self, slopes: Floats) -> Mask:
        """Which quantities change in the span of the cone. The others are estimable."""
        return lengths(slopes @ self.basis) > _ORTHOGONAL * lengths(slopes * self.unit)

    def recedes(self, slopes: Floats) -> Mask:
        """Whether each linear quantity can fall, and whether it can rise, at no loss."""
        found, within = np.zeros((len(slopes), 2), bool), slopes @ self.basis
        for k in np.flatnonzero(self.moves(slopes)):
            way = within[k] / np.linalg.norm(within[k])
            found[k] = [_distance_from_cone(self.limits, -side * way) > TIE for side in (-1, 1)]
        return found


def _distance_from_cone(generators: Floats, point: Floats) -> float:
    return float(np.linalg.norm(_residual(generators, point)))


def _residual(generators: Floats, point: Floats) -> Floats:
    """The point less the nearest combination of the generators with no negative weight."""
    if not len(generators):
        return point
    if len(point) == 1:
        return point * (generators * point <= 0).all()
    from scipy.optimize import nnls

    return np.asarray(
        point - nnls(generators.T, point, maxiter=50 * sum(generators.shape))[0] @ generators
    )


def null_spaces(
    gram: Floats, unit: Floats, held: Mask, tolerance: float | None = None
) -> list[Floats]:
    """For each matrix, columns that span its null space in the coordinates that are not held."""
    scaled = rescaled(gram, unit * ~held)
    diagonal(scaled)[held] = 1
    empty = diagonal(scaled) == 0
    if gram.shape[1] > 32 and len(gram) == 1 and _is_definite(scaled[0], ~empty[0]):
        return [np.eye(gram.shape[1])[:, empty[0]] * unit[0, :, None]]
    values, vectors = np.linalg.eigh(scaled)
    return [
        own[:, np.abs(size) < (tolerance or _NULL_EIGENVALUE)] * scale[:, None]
        for size, own, scale in zip(values, vectors, unit, strict=True)
    ]


def _is_definite(matrix: Floats, kept: Mask) -> bool:
    """A Cholesky factor is ten times cheaper than eigenvectors."""
    from scipy.linalg.lapack import dpotrf

    factor, failed = dpotrf(matrix[np.ix_(kept, kept)])
    return not failed and bool(np.diag(factor).min(initial=1) ** 2 > 1e3 * _NULL_EIGENVALUE)


def _limits_of_rows(
    model: Model, x: Floats, centre: Floats, predictors: dict[Expr, Floats]
) -> dict[Expr, Floats]:
    """For each predictor and row: the side on which it is saturated, 0 if neither, and NaN if it
    does not matter at all. `predictors` holds their units.
    """
    rows = model.rows
    here = dict(zip(predictors, rows.values(list(predictors), x), strict=True))

    def loglik(values: dict[Expr, Floats]) -> Floats:
        return model.on(rows.with_columns({k.name: v for k, v in values.items()})).pointwise(x)

    def unchanged(values: dict[Expr, Floats], key: Expr, side: float) -> Mask:
        far = np.where(np.abs(here[key]) < _FAR * predictors[key], here[key], 0)
        return np.abs(loglik(values | {key: far + side * _FAR * predictors[key]}) - base) < TIE

    base, signs = loglik(here), {}
    for key in predictors:
        down, up = (unchanged(here, key, side) for side in (-1, 1))
        signs[key] = np.where(down & up, np.nan, 1.0 * up - down)
    # One predictor at its limit can make another irrelevant, as a scale of infinity does a shape.
    saturated = [key for key in predictors if np.nan_to_num(signs[key]).any()]
    if len(saturated) < 2:
        return signs
    limit = dict(here)
    for key in saturated:
        side = np.nan_to_num(signs[key]) * _is_loose(key, rows, signs[key] == 0, x)[rows.group]
        limit[key] = here[key] + side * _FAR * predictors[key] / 3
    for key, moderate in zip(saturated, rows.values(saturated, centre), strict=True):
        signs[key][np.abs(loglik(limit | {key: moderate}) - base) < TIE] = np.nan
    return signs


def by_predictor(model: Model) -> tuple[Response, ...]:
    """The responses whose rows saturate as one predictor runs off, and not a difference of two."""
    return tuple(r for r in model.responses if not isinstance(r.family, Categories))


def _limits_of_categories(model: Model, x: Floats) -> list[tuple[Expr, Floats]]:
    """As `_limits_of_rows`, for the odds against each row's category and the order of the cuts."""
    rows, found = model.rows, []
    for response in model.responses:
        if isinstance(family := response.family, Categories):
            mine = np.where(response.own(rows), 1.0, np.nan)
            for odds, matters in family.odds_against(response.low):
                value, counts = rows.values([odds, matters], x)
                found.append((odds, np.where(counts, -1.0 * (value < np.log(TIE)), np.nan) * mine))
            found += [(width, mine) for width in family.constraints()]
    return [(form, sign) for form, sign in found if form.is_estimated]


def _is_loose(predictor: Expr, rows: Rows, held: Mask, x: Floats) -> Mask:
    """For each group, whether the predictor can move in some rows while it is held in others."""
    whole = _gram(predictor, rows, np.ones(len(rows)), x)
    part = _gram(predictor, rows, held.astype(float), x)
    unit = np.where(diagonal(whole) > 0, diagonal(whole), 1) ** -0.5
    ranks = [
        np.linalg.matrix_rank(rescaled(gram, unit), _NULL_EIGENVALUE, hermitian=True)
        for gram in (whole, part)
    ]
    return np.asarray(ranks[1] < ranks[0])


def _gram(predictor: Expr, rows: Rows, weight: Floats, x: Floats) -> Floats:
    kernel = Kernel([Block(predictor, replace(rows.keep(predictor.symbols), weight=weight))], True)
    return -kernel(np.zeros_like(x), np.arange(len(x)))[2]


def cones(
    model: Model, x: Floats, centre: Floats, units: dict[Expr, Floats], unit: Floats
) -> list[Cone]:
    """At each group's maximum, given a moderate point and the units of symbols and coordinates."""
    rows, size = model.rows, x.shape[1]
    by_row = {key: unit[rows.group] for key, unit in units.items()}
    signs = _limits_of_rows(replace(model, responses=by_predictor(model)), x, centre, by_row)
    forms = [(key, sign, by_row[key]) for key, sign in signs.items()]
    forms += [(form, sign, np.ones(len(rows))) for form, sign in _limits_of_categories(model, x)]
    whole, active = np.zeros((2, len(x), size, size))
    for key, sign, its_unit in forms:
        weight = its_unit**-2.0
        whole += (every := _gram(key, rows, weight, x))
        active += _gram(key, rows, weight * (sign == 0), x) if sign.any() else every
    sizes = diagonal(whole)
    unit = np.where(sizes > 0, sizes**-0.5, unit / np.sqrt(rows.counts)[:, None])
    bases = null_spaces(active, unit, np.broadcast_to(~model.coordinates.free, x.shape))
    padded = np.zeros((len(x), size, max(basis.shape[1] for basis in bases)))
    for own, basis in zip(padded, bases, strict=True):
        own[:, : basis.shape[1]] = basis

    # How each saturated row moves, towards its limit, along each vector of the basis.
    moves, owners, sure = (
        [np.zeros((0, padded.shape[2]))],
        [np.zeros(0, np.intp)],
        np.ones(len(x), bool),
    )
    loglik = model.pointwise(x)
    for key, sign, its_unit in forms:
        if len(chosen := np.flatnonzero(np.abs(sign) == 1)) and padded.size:
            own = rows.keep(key.symbols).take(chosen)
            along = np.column_stack(
                [own.values([key], way)[0] for way in padded.transpose(2, 0, 1)]
            )
            along -= own.values([key], np.zeros_like(x))[0][:, None]
            along *= (sign[chosen] / its_unit[chosen])[:, None]
            moving = lengths(along) > _ORTHOGONAL
            moves.append(along[moving] / lengths(along[moving])[:, None])
            owners.append(own.group[moving])
            sure[own.group[moving & (np.abs(loglik[chosen]) > TIE)]] = False
    limits = np.unique(
        np.column_stack([np.concatenate(owners), np.vstack(moves).round(12)]), axis=0
    )
    first = np.searchsorted(limits[:, 0], np.arange(len(x) + 1))
    return [
        _with_interior(
            Cone(
                basis,
                unit[k],
                limits[first[k] : first[k + 1], 1 : 1 + basis.shape[1]],
                bool(sure[k]),
            )
        )
        for k, basis in enumerate(bases)
    ]


def _with_interior(cone: Cone) -> Cone:
    """Hold still the rows that cannot move to their limits without moving others away."""
    blocked = np.ones(len(cone.limits), bool)
    while len(cone.limits) > 1 and blocked.any():
        # By Gordan's theorem, this is 0 just when no direction moves any of these rows.
        way = -_residual(cone.limits[blocked], -cone.limits[blocked].sum(axis=0))
        length = max(float(np.linalg.norm(way)), TIE)
        if (moving := blocked & (cone.limits @ way > TIE * length)).any():
            blocked &= ~moving
            continue
        _, size, turn = np.linalg.svd(cone.limits[blocked])
        free = turn[np.count_nonzero(size > TIE) :].T
        return replace(cone, basis=cone.basis @ free, limits=cone.limits[~blocked] @ free)
    return cone
