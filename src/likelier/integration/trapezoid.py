"""The trapezoid rule in t, where u = centre + width*sinh(t).

The nodes are close together around the centre and reach a long tail in few steps, and the error
falls geometrically with their spacing (Trefethen and Weideman, 2014). Where modes or cliffs lie
apart, each has a centre, and t is the sum of their inverse sinh.
"""

import numpy as np

from likelier.arrays import Batch, Floats, Ints, ranks_within
from likelier.integration.modes import Curve, Peaks, Probe
from likelier.optimize.tolerances import EPSILON
from likelier.records import dataclass

TOLERANCE = 1e-9
"""In the logarithm of each integral."""
LEAST_TOLERANCE, _CURVATURE_TOLERANCE = 1e-14, 1e-6
"""A Hessian is a difference of terms as large as the integrand's curvature, so a narrow integrand
needs more digits."""
_WIDTH, _SPACING = 4.0, 3.9
"""In standard deviations at the mode. And the step in t, times the e-folds that are wanted."""
_OTHER_CENTRES = (6, 2)
"""For any integrand, and for a concave one, which can have a cliff on each side."""
_MOST_STEPS, _SOLVED = 80, 1e-8


@dataclass
class Rule(Batch):
    centre: Floats
    width: Floats
    low: Floats
    high: Floats
    step: Floats
    """The longest that is allowed, in t."""
    most: Ints
    """Nodes."""
    others: Floats
    """Cell by slot by (centre, width). An empty slot has an infinite width."""

    @classmethod
    def around(
        cls, centre: Floats, width: Floats, low: Floats, high: Floats, step: Floats, most: int,
        slots: int = 0,
    ) -> "Rule":  # fmt: skip
        others = np.zeros((len(centre), slots, 2))
        others[..., 1] = np.inf
        return cls(centre, width, low, high, step, np.full(len(centre), most), others)

    @property
    def several(self) -> Ints:
        """The cells that have other centres."""
        return np.flatnonzero((self.others[..., 1] < np.inf).any(axis=1))

    def add_centres(self, cells: Ints, centre: Floats, width: Floats) -> None:
        used = (self.others[cells, :, 1] < np.inf).sum(axis=1)
        slot = used + ranks_within(cells, np.arange(len(cells)))
        kept = slot < self.others.shape[1]
        self.others[cells[kept], slot[kept]] = np.column_stack([centre, width])[kept]

    def _scaled(self, u: Floats) -> tuple[Floats, Floats]:
        """Along a last axis: the distance from each centre in its widths, and those widths."""
        width = np.column_stack([self.width, self.others[..., 1]])
        return (u[..., None] - np.column_stack([self.centre, self.others[..., 0]])) / width, width

    def _t(self, u: Floats) -> Floats:
        t = np.arcsinh((u - self.centre) / self.width)
        if len(own := self.several):
            t[:, own] = np.arcsinh(self[own]._scaled(u[:, own])[0]).sum(axis=-1)
        return np.asarray(t)

    @property
    def ends(self) -> Floats:
        return self._t(np.array([self.low, self.high]))

    @property
    def counts(self) -> Ints:
        needed = np.nan_to_num(np.diff(self.ends, axis=0)[0] / self.step, nan=0)
        return np.asarray(np.ceil(needed.clip(4, self.most)) + 1, dtype=np.intp)

    def spacing(self, count: int) -> Floats:
        return np.asarray(np.diff(self.ends, axis=0)[0] / (count - 1))

    def nodes(self, count: int) -> tuple[Floats, Floats]:
        """With the logarithms of their weights."""
        low, high = self.ends
        step = (high - low) / (count - 1)
        t = low + step * np.arange(count)[:, None]
        u, rate = self.centre + self.width * np.sinh(t), self.width * np.cosh(t)
        if len(own := self.several):
            u[:, own], rate[:, own] = self[own]._solved(t[:, own])
        return u, np.log(step * rate)

    def _solved(self, t: Floats) -> tuple[Floats, Floats]:
        """The u of each t, and du/dt: by Newton's method, kept within a bracket."""
        low, high = self.low + 0 * t, self.high + 0 * t
        u = (low + high) / 2
        for _ in range(_MOST_STEPS):
            z, width = self._scaled(u)
            excess, rate = np.arcsinh(z).sum(axis=-1) - t, 1 / (1 / width / np.hypot(1, z)).sum(-1)
            low, high = np.where(excess < 0, u, low), np.where(excess > 0, u, high)
            u = u - excess * rate
            if not (np.abs(excess) > np.maximum(_SOLVED, 8 * EPSILON * np.abs(u) / rate)).any():
                break
            # Far from its root, a step on an inverse sinh overshoots.
            u = np.where(np.abs(excess) < 0.5, u, (low + high) / 2)
        return u, 1 / (1 / width / np.hypot(1, self._scaled(u)[0])).sum(axis=-1)

    def stretch(self, u: Floats) -> Curve:
        """At some nodes: du/dt, and the first two derivatives in t of its logarithm."""
        gap = u - self.centre
        rate = np.sqrt(gap * gap + self.width**2)
        turn = gap / rate
        twist = 1 - turn * turn
        if len(own := self.several):
            z, width = self[own]._scaled(u[:, own])
            near, side = 1 / width / np.hypot(1, z), z / np.hypot(1, z)
            rate[:, own] = total = 1 / near.sum(axis=-1)
            turn[:, own] = (side * near**2).sum(axis=-1) * total**2
            twist[:, own] = ((1 - 3 * side**2) * near**3).sum(axis=-1) * total**3
            twist[:, own] += 2 * turn[:, own] ** 2
        return rate, turn, twist


def first_rule(peaks: Peaks, probe: Probe, most: int, concave: bool) -> tuple[Rule, Floats, Floats]:
    """With each integral's tolerance, and how far its tails are from a normal curve's."""
    centre, spread, cells = peaks.centre, peaks.spread, peaks.cells
    tolerance = np.clip(_CURVATURE_TOLERANCE * (spread / 8) ** 2, LEAST_TOLERANCE, TOLERANCE)
    depth = 2 - np.log(tolerance)
    # From where a normal curve would be negligible, take one Newton step in the signed root.
    reach, sides = np.sqrt(2 * depth), np.array([[-1.0], [1.0]])
    value, slope, _ = probe(np.arange(len(centre)), centre + sides * reach * spread)
    root = np.sqrt(2 * (peaks.tops[peaks.best] - value))
    further = (reach - root) * root / (-sides * slope * reach * spread)
    further = np.where(further > 0, 1.3 * further, 0.8 * further)
    factor = np.where(value > -np.inf, np.where(-sides * slope > 0, 1 + further, 2), 1)
    low, high = centre + sides * reach * spread * np.nan_to_num(factor, nan=2).clip(0.3, 30)
    skew = np.abs(np.log((high - centre) / (centre - low))).clip(0, 1)
    step = _SPACING / depth / (1 + skew / 2)
    rule = Rule.around(centre, _WIDTH * spread, low, high, step, most, _OTHER_CENTRES[concave])
    departure, mass = np.abs(root / reach - 1).max(axis=0), peaks.tops + np.log(peaks.spreads)
    apart = np.abs(peaks.modes - centre[cells]) > peaks.spreads
    if len(other := np.flatnonzero(apart & (mass > (mass[peaks.best] - depth)[cells]))):
        own, modes, spreads = cells[other], peaks.modes[other], peaks.spreads[other]
        np.minimum.at(rule.low, own, modes - reach[own] * spreads)
        np.maximum.at(rule.high, own, modes + reach[own] * spreads)
        rule.add_centres(own, modes, _WIDTH * spreads)
        departure[own] = np.inf
    return rule, tolerance, departure
