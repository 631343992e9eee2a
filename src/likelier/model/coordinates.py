"""The solver's coordinates, and the way back to the parameters that the user wrote.

Positive parameters are solved for on the log scale and probabilities on the logit scale, and
correlations by Fisher's z. The coefficients of a linear predictor are rotated so that its columns
are orthogonal. Bounds that the user sets stay a box, which costs no digits however wide it is.
"""

import math
from collections.abc import Callable, Collection, Mapping
from dataclasses import field
from functools import cached_property

import numpy as np

from likelier.algebra import Expr, Range, Role, Symbol, evaluate, fn, numbered
from likelier.arrays import Floats, Ints, Mask
from likelier.model.correlations import Correlations
from likelier.model.rows import Dense, Design, coordinate
from likelier.records import dataclass

PLAIN, LOG, LOGIT, LOG_OF_NEGATIVE, FISHER = range(5)
EDGE_OF_LOG = 200.0
"""A log or logit this far out stands for the edge of the range. Its cube is still a double."""
MAX_PARAMETERS = 2000


@dataclass(frozen=True)
class _Transform:
    inner: Callable[[Floats], Floats]
    natural: Callable[[Floats], Floats]
    slope: Callable[[Floats], Floats]


_TRANSFORMS = {
    LOG: _Transform(np.log, np.exp, np.exp),
    LOGIT: _Transform(
        lambda p: np.log(p) - np.log1p(-p),
        lambda z: 1 / (1 + np.exp(-z)),
        lambda z: 0.25 / np.cosh(z / 2) ** 2,
    ),
    LOG_OF_NEGATIVE: _Transform(lambda v: -np.log(-v), lambda z: -np.exp(-z), lambda z: np.exp(-z)),
    FISHER: _Transform(np.arctanh, np.tanh, lambda z: np.cosh(z) ** -2.0),
}


def scale_for(allowed: Range) -> int:
    if allowed.low != 0:
        return PLAIN
    return LOGIT if allowed.high == 1 else LOG


def natural_expr(scale: int, inner: Expr) -> Expr:
    return (
        inner if scale == PLAIN else {LOG: fn.exp, LOGIT: fn.expit, FISHER: fn.tanh}[scale](inner)
    )


def inner_expr(scale: int, natural: Expr) -> Expr:
    return natural if scale == PLAIN else fn.log(natural) if scale == LOG else fn.logit(natural)


@dataclass(frozen=True)
class Scales:
    """Some quantities' ranges, and the scale on which each is solved for."""

    kind: Ints
    low: Floats
    high: Floats

    @classmethod
    def of(cls, kinds: list[int], ranges: list[Range]) -> "Scales":
        ends = np.array([(r.low, r.high) for r in ranges], dtype=float).reshape(-1, 2)
        return cls(np.array(kinds, dtype=np.intp), ends[:, 0], ends[:, 1])

    def __getitem__(self, items: Ints) -> "Scales":
        return Scales(self.kind[items], self.low[items], self.high[items])

    @cached_property
    def _transformed(self) -> list[tuple[Mask, _Transform]]:
        """The quantities on each scale that is in use, but for the plain one."""
        kinds = np.bincount(np.ravel(self.kind)).nonzero()[0].tolist()
        return [(self.kind == kind, _TRANSFORMS[kind]) for kind in kinds if kind != PLAIN]

    @np.errstate(all="ignore")
    def inner(self, values: Floats) -> Floats:
        found = np.array(values, float)
        for own, transform in self._transformed:
            found = np.where(own, transform.inner(values), found)
        return found

    @cached_property
    def edges(self) -> tuple[Floats, Floats]:
        ends = self.low, self.high
        return (self.inner(self.low), self.inner(self.high)) if self._transformed else ends

    @np.errstate(all="ignore")
    def natural(self, inner: Floats) -> Floats:
        """The user's values. At or past an edge, exactly the edge."""
        values, (low, high) = inner, self.edges
        for own, transform in self._transformed:
            values = np.where(own, transform.natural(inner), values)
        return np.where(inner <= low, self.low, np.where(inner >= high, self.high, values))

    @np.errstate(all="ignore")
    def slope(self, inner: Floats) -> Floats:
        """The derivative of `natural`."""
        found = np.ones(np.shape(inner))
        for own, transform in self._transformed:
            found = np.where(own, transform.slope(inner), found)
        return found


@dataclass(frozen=True)
class Coordinates:
    names: tuple[str, ...]
    scales: Scales
    """A parameter whose range is a single value is fixed."""
    rotation: Floats
    """The parameters, each on its scale, are `rotation @ x`."""
    unrotation: Floats
    periods: Floats
    """NaN for all but angles."""
    tilts: Mapping[int, Expr] = field(default_factory=dict)
    """These multipliers are their coordinates divided by the exponential of an expression."""
    correlations: tuple[Correlations, ...] = ()
    widths: tuple[int, ...] = ()
    """These parameters are ordered cuts, whose coordinates are distances from the cut before."""

    def __len__(self) -> int:
        return len(self.names)

    @cached_property
    def free(self) -> Mask:
        return self.scales.low < self.scales.high

    @cached_property
    def _edges(self) -> tuple[Floats, Floats]:
        low, high = self.scales.edges
        low = low.copy()
        low[list(self.widths)] = 0
        return low, high

    def tied_cuts(self, x: Floats) -> Mask:
        """The widths that are 0, to within the rounding error of their cuts."""
        found = np.zeros(x.shape, bool)
        if own := list(self.widths):
            found[..., own] = x[..., own] <= 4 * np.spacing(1 + np.abs(x @ self.rotation[own].T))
        return found

    @cached_property
    def box(self) -> tuple[Floats, Floats]:
        """Limits on the coordinates. A parameter with limits is never rotated."""
        limit = np.where(self.scales.kind == PLAIN, math.inf, EDGE_OF_LOG)
        low, high = self._edges
        return low.clip(-limit, limit), high.clip(-limit, limit)

    def at_edge_of_log(self, x: Floats) -> Mask:
        return np.asarray((np.abs(x) >= EDGE_OF_LOG) & (self.scales.kind != PLAIN))

    @cached_property
    def indirect(self) -> dict[int, Expr]:
        """On its own scale, each parameter that is not linear in the coordinates."""
        found = {k: coordinate(k) * fn.exp(-tilt) for k, tilt in self.tilts.items()}
        return found | {k: z for own in self.correlations for k, z in own.indirect.items()}

    def lost_correlations(self, gone: Mask) -> Mask:
        """Those that mean nothing if the spreads among some coordinates are 0."""
        found = np.zeros(gone.shape, bool)
        for own in self.correlations:
            for pair, k in own.places.items():
                found[..., k] = gone[..., own.spreads[list(pair)]].any(axis=-1)
        return found

    def parameter(self, index: int) -> Expr:
        """A parameter as an expression. One that was rotated is a predictor, with a design."""
        if index in self.indirect:
            return natural_expr(int(self.scales.kind[index]), self.indirect[index])
        row = self.rotation[index]
        if row[index] != 1 or np.count_nonzero(row) > 1:
            return numbered(Role.COEFFICIENT, index)
        return natural_expr(int(self.scales.kind[index]), coordinate(index))

    def designs(self, symbols: Collection[Symbol], n_rows: int) -> dict[str, Design]:
        """The designs of the rotated parameters among `symbols`."""
        found: dict[str, Design] = {}
        for name in (name for name in symbols if name.role is Role.COEFFICIENT):
            row = self.rotation[name.position]
            index = np.flatnonzero(row)
            found[name] = (Dense(index, np.broadcast_to(row[index, None], (len(index), n_rows))),)
        return found

    @cached_property
    def known(self) -> dict[str, Range]:
        """The range of each coordinate's symbol."""
        low, high = (end.tolist() for end in self._edges)
        return {coordinate(k).name: Range(low[k], high[k]) for k in range(len(self))}

    def wound_towards(self, x: Floats, target: Floats) -> Floats:
        """The same points, with each angle given as near to the target's as it can be."""
        if np.isnan(self.periods).all():
            return x
        return np.asarray(x - np.nan_to_num(np.round((x - target) / self.periods) * self.periods))

    def wound(self, x: Floats) -> Floats:
        """The same points, with each angle in (-pi, pi] if its bounds allow."""
        if np.isnan(self.periods).all():
            return x
        turned = x - np.nan_to_num(np.ceil(x / self.periods - 0.5) * self.periods)
        return np.where((turned >= self.box[0]) & (turned <= self.box[1]), turned, x)

    def _evaluated(self, exprs: Mapping[int, Expr], x: Floats, found: Floats) -> Floats:
        sources = {Role.COORDINATE: x, Role.COEFFICIENT: x @ self.rotation.T} if exprs else {}
        for index, expr in exprs.items():
            values = {name: sources[name.role][..., name.position] for name in expr.symbols}
            (found[..., index],) = evaluate([expr], values)
        return found

    def tilt(self, x: Floats) -> Floats:
        """The value of each of the `tilts`, and 0 for the other parameters."""
        return self._evaluated(self.tilts, x, np.zeros_like(x))

    @np.errstate(all="ignore")
    def natural(self, x: Floats) -> Floats:
        return self.scales.natural(self._evaluated(self.indirect, x, x @ self.rotation.T))

    @np.errstate(all="ignore")
    def point(self, values: Floats) -> Floats:
        """The coordinates of parameter values, which may lie on the edges of their ranges."""
        inner = self.scales.inner(values)
        for matrix in self.correlations:
            inner = matrix.partial(inner)
        finite = np.isfinite(inner)
        x = np.where(finite, np.where(finite, inner, 0) @ self.unrotation.T, inner)
        for k in self.widths:
            below, above = inner[..., k - 1], inner[..., k]
            x[..., k] = np.where(above == below, 0, np.where(above > below, above - below, np.nan))
        return x * np.exp(self.tilt(x)) if self.tilts else x
