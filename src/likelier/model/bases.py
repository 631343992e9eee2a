"""Terms that make several columns of one variable: natural splines and polynomials."""

from collections.abc import Callable
from dataclasses import field, replace

import numpy as np

from likelier.algebra import Expr
from likelier.arrays import Floats
from likelier.errors import DataError
from likelier.language import Call, Node, Number
from likelier.model.signatures import flag, matched
from likelier.records import dataclass

MAX_SPLINE_DF = 100
MAX_DEGREE = 20


@dataclass(frozen=True)
class Spline:
    label: str = field(compare=False)
    value: Expr
    size: int
    knots: tuple[float, ...] = ()

    @classmethod
    def read(cls, node: Call, data: Callable[[Node], Expr]) -> "Spline":
        given = matched(node, ("x", "df"))
        return cls(node.at.source, *_sized(node, given, "df", MAX_SPLINE_DF, data))

    def learnt(self, values: Floats, weights: Floats) -> "Spline":
        """With knots at quantiles of the rows or, if two would coincide, of the distinct values."""
        distinct, places = np.unique(values, return_inverse=True)
        for counts in (np.bincount(places, weights).astype(float), np.ones(len(distinct))):
            knots = _quantiles(distinct, counts, np.linspace(0, 1, self.size + 1))
            if (np.diff(knots) > 0).all():
                return replace(self, knots=tuple(knots))
        raise DataError(f"{self.label} needs values that differ.")

    def columns(self, values: Floats) -> list[Floats]:
        """Each coefficient is the curve's height at a knot, above that at the first knot."""
        from scipy.interpolate import CubicSpline

        spline = CubicSpline(self.knots, np.eye(self.size + 1)[:, 1:], bc_type="natural")
        inside = np.clip(values, self.knots[0], self.knots[-1])
        return list((spline(inside) + spline(inside, 1) * (values - inside)[:, None]).T)


@dataclass(frozen=True)
class Polynomial:
    """Powers or, unless `raw`, polynomials that are orthonormal over the fitted rows.

    Those obey length[k + 1]*p[k + 1] = (x - centre[k])*p[k] - length[k]*p[k - 1], from the constant
    p[0] = 1/length[0]. Stieltjes's procedure learns the centres and lengths one degree at a time.
    """

    label: str = field(compare=False)
    value: Expr
    size: int
    raw: bool
    origin: float = 0.0
    """Of x, near the data, so that calendar years keep their digits."""
    centres: tuple[float, ...] = ()
    lengths: tuple[float, ...] = ()

    @classmethod
    def read(cls, node: Call, data: Callable[[Node], Expr]) -> "Polynomial":
        if len(node.args) > 2 or (node.args[1:] and not isinstance(node.args[1], Number)):
            raise node.at.error(
                "Write poly(x, degree), of one variable and a whole number. For several variables, "
                "give each a poly() and add their products, as in poly(x, 2) + poly(z, 2) + x:z."
            )
        given = {"degree": Number(1, node.at)} | matched(node, ("x", "degree", "raw"))
        sized = _sized(node, given, "degree", MAX_DEGREE, data)
        return cls(node.at.source, *sized, flag(given, "raw", False))

    def learnt(self, values: Floats, weights: Floats) -> "Polynomial":
        if self.raw:
            return self
        if (count := len(np.unique(values))) <= self.size:
            raise DataError(
                f"{self.label} needs at least {self.size + 1} different values, and has {count}."
            )
        origin = float(np.average(values, weights=weights))
        x, centres, lengths = values - origin, [], [np.sqrt(weights.sum())]
        before, last = np.zeros(len(x)), np.full(len(x), 1 / lengths[0])
        for _ in range(self.size):
            centres.append(weights @ (x * last**2))
            unscaled = (x - centres[-1]) * last - lengths[-1] * before
            lengths.append(np.sqrt(weights @ unscaled**2))
            before, last = last, unscaled / lengths[-1]
        return replace(self, origin=origin, centres=tuple(centres), lengths=tuple(lengths))

    def columns(self, values: Floats) -> list[Floats]:
        if self.raw:
            return [values ** (k + 1) for k in range(self.size)]
        x, lengths = values - self.origin, self.lengths
        found = [np.zeros(len(x)), np.full(len(x), 1 / lengths[0])]
        for k, centre in enumerate(self.centres):
            found.append(((x - centre) * found[-1] - lengths[k] * found[-2]) / lengths[k + 1])
        return found[2:]


def _sized(
    node: Call, given: dict[str, Node], name: str, most: int, data: Callable[[Node], Expr]
) -> tuple[Expr, int]:
    size = given.get(name)
    if "x" not in given or not isinstance(size, Number) or size.value not in range(1, most + 1):
        raise node.at.error(
            f"Write {node.name}(x, {name}), with {name} a whole number from 1 to {most}."
        )
    return data(given["x"]), int(size.value)


def _quantiles(distinct: Floats, counts: Floats, shares: Floats) -> Floats:
    """As if each value were repeated, with straight lines between the order statistics."""
    ends = np.cumsum(counts)
    ranks = shares * (ends[-1] - 1)
    low, high = (distinct[np.searchsorted(ends, r, "right")] for r in (ranks // 1, np.ceil(ranks)))
    return np.asarray(low + (high - low) * (ranks % 1))
