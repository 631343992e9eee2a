"""Predictor-corrector continuation, which keeps to one branch of constrained maxima.

As the targets of the equations move, the maximum is predicted along the tangent of its path, and
`maximize` corrects. A step that fails is shortened, and the count of steps is bounded.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from likelier.arrays import Batch, Floats, Ints, Mask
from likelier.optimize.basins import kept_if_proper
from likelier.optimize.constraints import Equals, System, constrained
from likelier.optimize.matrices import diagonal, dot, times
from likelier.optimize.maximum import Maximum
from likelier.optimize.newton import maximize
from likelier.optimize.objective import Evaluation, Objective, elimination_order, slices
from likelier.optimize.quadratic import Quadratic
from likelier.optimize.stages import FIRST_SMOOTHING
from likelier.optimize.tolerances import RESOLVED, TIE
from likelier.records import dataclass

_MOST_STEPS, _SHORTEST_STEP = 60, 1e-4
"""Of a continuation. Its steps are shares of the whole way."""
_LONGEST_STEP = 1.5
"""On an axis, where a longer step could land on another branch."""
POOR_GUESS = 10.0
"""A guess this far below the last maximum is judged with its linear coordinates solved for."""
_INWARD = np.array([1e-3, 3e-2, 0.5, 1e-5, 1.0, 0.15, 0.8])
"""Shares of the way to the origin, one for each guess that an inequality has made infeasible."""
_WIDENINGS = (0.1, 0.4, 1.0, 3.0)
"""In e-folds."""


@dataclass
class Axis(Batch):
    """For each of some quantities, a scale that is linear near `origin` and logarithmic far out."""

    origin: Floats
    unit: Floats

    def position(self, value: Floats) -> Floats:
        return np.arcsinh((value - self.origin) / self.unit)

    def value(self, position: Floats) -> Floats:
        return self.origin + self.unit * np.sinh(position)

    def rate(self, value: Floats) -> Floats:
        """The change in the quantity for each unit of position."""
        return np.hypot(value - self.origin, self.unit)


@dataclass
class Tangent(Batch):
    """How a constrained maximum and its height change along a path."""

    direction: Floats
    growth: Floats
    """The rate at which each entry of the direction grows, if it moves by factors."""
    slope: Floats
    bend: Floats
    """Minus the second derivative of the height."""


@np.errstate(all="ignore")
def tangent(
    objective: Objective,
    at: Maximum,
    problems: Ints,
    constraints: Sequence[Equals],
    change: Floats,
    held: Mask | bool = False,
) -> Tangent:
    """`change` has a row for each maximum: how fast the target of each equation moves."""
    parts, held = [], np.broadcast_to(held, at.x.shape)
    for part in slices(*at.x.shape):
        own, groups, equations = at[part], problems[part], [c[part] for c in constraints]
        rates, still = change[part], held[part]
        found = _tangent(objective, own.x, own, groups, equations, rates, still)
        # The next climb starts clear of kinks and inequalities, so it needs the direction there.
        # And the curvature at a kink says nothing about the profile beside it.
        if len(rough := np.flatnonzero(own.smoothed)):
            x, smoothing = own.warm[rough], np.full(len(rough), FIRST_SMOOTHING)
            clear, rest = objective(x, groups[rough], 2, smoothing), [c[rough] for c in equations]
            warm = _tangent(objective, x, clear, groups[rough], rest, rates[rough], still[rough])
            found[rough] = replace(warm, slope=found.slope[rough])
        parts.append(found)
    return Tangent.join(parts)


def _tangent(
    objective: Objective,
    x: Floats,
    here: Evaluation,
    problems: Ints,
    constraints: Sequence[Equals],
    change: Floats,
    held: Mask,
) -> Tangent:
    space, everyone = objective.space, np.arange(len(x))
    low, high = space.box(problems)
    held = held | (x <= low) | (x >= high) | space.on_threshold(x, problems)
    for equation in constraints:
        held &= np.arange(x.shape[1]) != equation.quantity.coordinate(equation.items)[:, None]
    scale, lever = space.local_scale(x, problems, diagonal(here.hessian))
    system = System.of(space, problems, constraints)
    rows = system.at(x, everyone)
    active = system.required(everyone) | system.binding(rows, everyone, scale)
    order = elimination_order(space)
    model = Quadratic.of(here.gradient, here.hessian, scale, held, order, (rows, active))
    assert model.elimination is not None
    changes = np.zeros(active.shape)
    changes[:, : len(constraints)] = change
    way = model.elimination.change(changes)
    way -= model.basis.solve(times(model.curvature, way))
    bend, direction = dot(way, times(model.curvature, way)), way * scale
    resolved = abs(bend) > RESOLVED * dot(direction * np.abs(diagonal(here.hessian)), direction)
    parts = direction, direction / lever, dot(here.gradient, direction), bend * resolved
    return Tangent(*(np.where(np.isfinite(part), part, 0) for part in parts))


@np.errstate(all="ignore")
def predicted(
    objective: Objective,
    guesses: Sequence[Floats],
    expected: Floats,
    least: Floats,
    problems: Ints,
    constraints: Sequence[Equals],
    smoothed: Mask,
) -> Floats:
    """The best of some guesses at each constrained maximum, of which the first must be finite.

    That one is kept if it is as high as `expected`, so that a level branch is not left for a
    rising one. If none is as high as `least`, they are judged again with their linear coordinates
    solved for.
    """
    n, space = len(problems), objective.space
    turn, own = np.divmod(np.arange(n * len(guesses)), n)

    def tried(x: Floats, own: Ints) -> tuple[Floats, Floats]:
        x = constrained(space, x, problems[own], [c[own] for c in constraints])[0]
        smoothing = np.where(smoothed[own], FIRST_SMOOTHING, 0.0) if smoothed.any() else None
        return x, objective(x, problems[own], 0, smoothing).value

    x, last = np.concatenate(guesses), guesses[0][own]
    x, heights = tried(np.where(np.isfinite(x), x, last), own)
    best = heights.reshape(-1, n).max(axis=0)[own]
    if objective.has_inequalities and (lost := best == -np.inf).any():
        inward = (
            last
            + (space.origin[problems[own]] - last) * np.resize(_INWARD, len(guesses))[turn, None]
        )
        x[lost], heights[lost] = tried(inward[lost], own[lost])
    poor = (best < least[own]) & (heights > -np.inf)
    if space.linear.any() and poor.any():
        solved = maximize(
            objective, x[poor], problems[own[poor]], [c[own[poor]] for c in constraints],
            iterations=1, smoothed=smoothed[own[poor]], held=~space.linear,
        )  # fmt: skip
        x[poor], heights[poor] = solved.x, solved.assured
    # A bolder guess must earn its place, or an idle coordinate would drift to its numerical bound.
    heights = np.where((turn == 0) & (heights >= expected[own] - TIE), np.inf, heights - TIE * turn)
    chosen = x[heights.reshape(-1, n).argmax(axis=0) * n + np.arange(n)]
    return np.where(np.isnan(chosen), guesses[0], chosen)


def made_feasible(
    objective: Objective, x: Floats, problems: Ints, constraints: Sequence[Equals]
) -> Floats:
    """Points on the constraints. One that an inequality then shuts out has its scales widened."""
    wider = [x + folds * objective.space.logged for folds in _WIDENINGS]
    lowest, smoothed = np.full(len(x), -np.finfo(float).max), np.zeros(len(x), bool)
    return predicted(objective, [x, *wider], lowest, lowest, problems, constraints, smoothed)


@np.errstate(all="ignore")
def extrapolated(x: Floats, direction: Floats, growth: Floats, step: Floats) -> Floats:
    """With each coordinate as a + b*exp(growth*step), which covers sums, products and powers."""
    step = step[:, None]
    return x + direction * np.where(growth == 0, step, np.expm1(growth * step) / growth)


@np.errstate(all="ignore")
def follow(
    objective: Objective,
    origin: Maximum,
    problems: Ints,
    constraints: Sequence[Equals],
    axes: Sequence[Axis],
    unimodal: bool,
    steps: int = _MOST_STEPS,
) -> Maximum:
    """The maxima under some equations, on the branch that leads from `origin` to their targets."""
    n, here = len(origin), origin[np.arange(len(origin))]
    pairs = list(zip(axes, constraints, strict=True))
    begins = np.array([axis.position(equation.level(origin.x)) for axis, equation in pairs])
    spans = np.array([axis.position(equation.target) for axis, equation in pairs]) - begins
    longest = np.ones(n) if unimodal else np.fmin(_LONGEST_STEP / np.abs(spans).max(axis=0), 1)
    longest = np.maximum(longest, min(4 / steps, 0.5))
    done, step, going, result = np.zeros(n), longest.copy(), np.arange(n), origin[np.arange(n)]
    for attempt in range(steps):
        last = (step[going] < _SHORTEST_STEP) | (attempt == steps - 1)
        aim = np.where(last, 1, np.minimum(done[going] + step[going], 1))
        equations, change = [], []
        for axis, equation, begin, span in zip(axes, constraints, begins, spans, strict=True):
            own, start, way = axis[going], begin[going], span[going]
            target = np.where(aim == 1, equation.target[going], own.value(start + aim * way))
            equations.append(Equals(equation.quantity, equation.items[going], target))
            change.append(own.rate(own.value(start + done[going] * way)) * way)
        point, groups = here[going], problems[going]
        path = tangent(objective, point, groups, equations, np.transpose(change))
        guesses = [
            extrapolated(point.warm, path.direction, growth, aim - done[going])
            for growth in (0 * path.growth, path.growth)
        ]
        least = point.value - POOR_GUESS
        starts = predicted(
            objective, [point.warm, *guesses], point.value, least, groups, equations, point.smoothed
        )
        found = maximize(objective, starts, groups, equations, smoothed=point.smoothed)
        found = kept_if_proper(objective, found, groups, origin.value[going])
        solved, result[going] = found.converged, found
        taken = aim - done[going]
        step[going] = np.minimum(taken * np.where(solved, 2, 0.25), longest[going])
        here[going[solved]], done[going[solved]] = found[solved], aim[solved]
        if not len(going := going[(done[going] < 1) & ~last]):
            break
    return result
