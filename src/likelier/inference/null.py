"""The maximum under a null hypothesis, for each of a batch of groups."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from likelier.algebra import Expr, Range, extent
from likelier.arrays import Floats, Ints, Mask
from likelier.errors import ModelError
from likelier.estimate.maximiser import Peak, maximise
from likelier.estimate.problem import Problem
from likelier.estimate.quantities import LinearQuantities, Quantities, quantity_of
from likelier.estimate.search import Found, Outcome, climb_all
from likelier.estimate.tether import Spring, Tethered
from likelier.inference.confidence import belongs, check_top, rival_starts
from likelier.inference.optimum import Optimum
from likelier.inference.solution import Solution
from likelier.model.coordinates import HORIZON, PLAIN, Coordinates, inner_expr, scale_for
from likelier.model.namespace import Namespace
from likelier.model.options import describe

_MOST_STAGES = 24


@dataclass(frozen=True)
class Constraint:
    """Item `items[k]` of some quantities must equal `target[k]`, on their inner scale."""

    quantities: Quantities
    items: Ints
    target: Floats

    @classmethod
    def at(cls, quantities: Quantities, values: Floats) -> "Constraint":
        """One quantity at each of some values on the user's scale."""
        items = np.zeros(len(values), np.intp)
        scales = quantities.scales[items]
        far = np.where(scales.kind == PLAIN, np.inf, HORIZON)
        return cls(quantities, items, np.clip(scales.inner(values), -far, far))

    def pinned(self) -> Ints | None:
        """The coordinate that each quantity is, if each is one."""
        if not isinstance(self.quantities, LinearQuantities):
            return None
        rows = self.quantities.matrix[self.items]
        lone = ((rows == 1) | (rows == 0)).all() and (rows.sum(axis=1) == 1).all()
        return rows.argmax(axis=1) if lone else None


@dataclass(frozen=True)
class Equation:
    left: Expr
    right: Expr
    quantities: Quantities
    """One quantity that equals `target` just when the equation holds."""
    target: float
    sign: float
    """1 if the quantity grows with left - right, else -1."""
    edge: float
    """-1 or 1 if the equation puts the quantity at the low or high edge of its range, else 0."""

    def constraint(self, n: int) -> Constraint:
        return Constraint(self.quantities, np.zeros(n, np.intp), np.full(n, self.target))


def read_hypothesis(text: str, namespace: Namespace) -> list[Equation]:
    equations = []
    for left, right, at in namespace.equations(text):
        try:
            equations.append(equation(left, right, namespace.coordinates))
        except ModelError as error:
            raise at.error(str(error)) from None
    return equations


def equation(left: Expr, right: Expr, coordinates: Coordinates) -> Equation:
    ranges = [extent(side, coordinates.known) for side in (left, right)]
    constant = [span.low == span.high for span in ranges]
    if all(constant) or left is right:
        raise ModelError("This equation says nothing about a parameter that was estimated.")
    if not any(constant):
        kinds = {scale_for(span) for span in ranges}
        kind = kinds.pop() if len(kinds) == 1 else PLAIN
        difference = inner_expr(kind, left) - inner_expr(kind, right)
        return Equation(left, right, quantity_of(difference, coordinates, True), 0.0, 1.0, 0.0)
    sign = -1.0 if constant[0] else 1.0
    expr, value = (right, ranges[0].low) if constant[0] else (left, ranges[1].low)
    quantities = quantity_of(expr, coordinates)
    allowed = Range(float(quantities.scales.low[0]), float(quantities.scales.high[0]))
    if not allowed.low <= value <= allowed.high:
        raise ModelError(f"This cannot be {value:g}: it must be {describe(allowed)}.")
    edge = float(value == allowed.high) - float(value == allowed.low)
    target = float(quantities.scales.inner(np.array([value]))[0])
    if math.isinf(target) and isinstance(quantities, LinearQuantities) and quantities.scales.kind:
        target = math.copysign(HORIZON, target)
    elif math.isinf(value):
        quantities, target, sign, edge = quantity_of(1 / expr, coordinates, True), 0.0, -sign, -edge
    elif math.isinf(target):
        quantities, target = quantity_of(expr, coordinates, True), value
    return Equation(left, right, quantities, target, sign, edge)


@dataclass
class Null:
    peak: Peak
    """Its value is the log-likelihood itself, and minus infinity where no point meets the null."""
    tethered: Tethered
    """The problem that peaks there."""

    @property
    def verified(self) -> Mask:
        return np.asarray(self.peak.sound | (self.peak.value == -np.inf))

    @property
    def loglik(self) -> Floats:
        return np.where(self.verified, self.peak.value, np.nan)

    def deviance(self, top: Floats) -> Floats:
        drop = top - self.loglik
        # Two climbs to one peak differ by rounding, and a boundary's p-value jumps at 0.
        return np.where(drop < 1e-10 + 1e-14 * np.abs(top), 0.0, 2 * drop)

    @cached_property
    def solution(self) -> Solution:
        """The other parameters under the null."""
        everyone = np.arange(len(self.peak))
        sound = self.peak.sound & (self.peak.value > -np.inf)
        peak = replace(self.peak[everyone], value=self.tethered.values(self.peak.x, everyone))
        found = Found(peak, np.where(sound, Outcome.FOUND, Outcome.INFEASIBLE), ~sound)
        return Solution(Optimum.examined(self.tethered, everyone, found))


@np.errstate(all="ignore")
def maximise_null(optimum: Optimum, which: Ints, constraints: list[Constraint]) -> Null:
    """Follow the estimate to the null, then see whether other starts do better there."""
    problem, groups, n = optimum.problem, optimum.groups[which], len(which)
    scale = np.array([_scale(optimum, which, constraint) for constraint in constraints])
    null = pull(problem, groups, optimum.peak.anchor[which], constraints, scale)
    if not problem.has_walls and not null.verified.all():
        # A profile can jump at the null, as that of a in a*b does at 0, so go there in one step.
        x = np.where(null.peak.sound[:, None], null.peak.anchor, optimum.peak.anchor[which])
        null = pull(problem, groups, x, constraints, scale, gently=False)
    if not problem.single_peak:
        everyone = np.arange(n)
        starts = [rival_starts(optimum, which), null.tethered.starts(everyone, problem.rugged)]
        peaks, owner = climb_all(null.tethered, np.concatenate(starts, axis=1), everyone, limit=100)
        here = np.where(null.peak.sound, null.tethered.values(null.peak.x, everyone), -np.inf)
        better = np.flatnonzero(peaks.sound & (peaks.value > here[owner] + 1e-4))
        better = better[belongs(optimum, which[owner[better]], peaks.anchor[better])]
        if len(better := better[np.argsort(peaks.value[better])]):
            x = np.where(null.peak.sound[:, None], null.peak.anchor, optimum.peak.anchor[which])
            x[owner[better]] = peaks.anchor[better]
            null = pull(problem, groups, x, constraints, scale, gently=False)
    sound = np.flatnonzero(null.peak.sound)
    check_top(optimum, which[sound], null.peak.anchor[sound], null.peak.value[sound])
    return null


def _scale(optimum: Optimum, which: Ints, constraint: Constraint) -> Floats:
    """A change in the quantity that matters."""
    quantities, items, problem = constraint.quantities, constraint.items, optimum.problem
    groups = optimum.groups[which]
    with np.errstate(all="ignore"):
        level, slope, _ = quantities(optimum.peak.x[which], items, 1)
        se = np.linalg.norm(optimum.spread(optimum.curvature.root, which, slope), axis=1)
        central = np.abs(quantities(problem.centre(groups), items, 1)[1])
        unit = (central * problem.space(groups).unit).sum(axis=1) / 100
        usable = optimum.curvature.regular[which] & (se > 0)
        size = np.fmax(np.abs(level - constraint.target), np.where(usable, se, unit))
    return np.where(np.isfinite(size) & (size > 0), size, 1.0)


def pull(
    problem: Problem,
    groups: Ints,
    x: Floats,
    constraints: list[Constraint],
    scale: Floats,
    gently: bool = True,
) -> Null:
    """Meet the constraints with ever stiffer springs, each aimed past its target by its stretch.

    This is the augmented Lagrangian method. `scale` is, for each constraint and group, about how
    far the quantity has to move. A gentle pull keeps to the ridge that `x` is on.
    """
    n, everyone = len(groups), np.arange(len(groups))
    direct = (problem.single_peak or not gently) and not problem.has_walls
    pins = np.full(x.shape, np.nan)
    sprung = np.ones(len(constraints), bool)
    for k, constraint in enumerate(constraints):
        index = constraint.pinned()
        if index is not None and np.isnan(pins[everyone, index]).all():
            low, high = (end[index] for end in problem.coordinates.box)
            held = direct | (constraint.target == low) | (constraint.target == high)
            pins[everyone, index], sprung[k] = (
                np.where(held, constraint.target, np.nan),
                ~held.all(),
            )
    constraints = [c for c, kept in zip(constraints, sprung, strict=True) if kept]
    scale = scale[sprung]
    target = np.array([constraint.target for constraint in constraints]).reshape(-1, n)
    aim, stiffness = target.copy(), (1e4 if direct or not gently else 3.0) / scale**2
    springs = [
        Spring(c.quantities, c.items, aim[k], stiffness[k]) for k, c in enumerate(constraints)
    ]
    tethered = Tethered(problem, groups, springs, pins)

    result = peak = maximise(tethered, x, everyone)
    going, before = everyone, scale
    with np.errstate(all="ignore"):
        for stage in range(_MOST_STAGES):
            stretch = np.array([s.stretch(peak.x, going) for s in springs]).reshape(-1, len(going))
            gap, force = stretch + (aim - target)[:, going], stiffness[:, going] * stretch
            peak.value += tethered.penalty(peak.x, going) - (force * gap).sum(axis=0)
            peak.value[np.isnan(peak.value)] = -np.inf
            slack = 1e-9 + 1e-13 * np.abs(peak.value) + 10 * peak.grain()
            met = (np.abs(gap) < 1e-6 * scale[:, going]) & (np.abs(force * gap) < 1e3 * slack)
            stuck = np.abs(gap) > 0.9 * before
            # A spring this stiff that no longer shortens is pulling against a wall.
            blocked = (stuck & (np.abs(force * gap) > 1e7) & (stage > 3)).any(axis=0)
            peak.value[blocked] = -np.inf
            done = met.all(axis=0) | (peak.value == -np.inf) | peak.spike
            peak.converged &= done
            result[going] = peak
            if done.all():
                break
            slow = np.abs(gap) > 0.01 * before
            stiffness[:, going] *= np.where(slow & ~done, 30, 1)
            aim[:, going] = np.where(
                done, aim[:, going], target[:, going] - force / stiffness[:, going]
            )
            going, before = going[~done], np.abs(gap)[:, ~done]
            peak = maximise(tethered, peak.anchor[~done], going)
    # Where the value is still falling at the horizon, it is minus infinity at the edge itself.
    falling = (np.abs(pins) == HORIZON) & (result.gradient * np.sign(pins) < -1e-3)
    result.value[(falling & (problem.coordinates.scales.kind != PLAIN)).any(axis=1)] = -np.inf
    return Null(result, tethered)
