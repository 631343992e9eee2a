"""Named optimisers. Each only proposes a point, which is then polished and verified as usual."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import field
from typing import Any

import numpy as np

from likelier.arrays import Floats
from likelier.choices import OPTIMIZERS
from likelier.errors import ModelError, choices
from likelier.optimize import newton
from likelier.optimize.objective import Objective
from likelier.records import dataclass

_REACH = 6.0
"""How many units from the start the methods that need a finite box look."""
_GRID_POINTS = 20_000
_ONLY = np.zeros(1, np.intp)


@dataclass
class _Cost:
    """Minus the objective of the free coordinates, measured in units from the start."""

    objective: Objective
    start: Floats
    evaluations: int = 0
    unit: Floats = field(init=False)

    def __post_init__(self) -> None:
        space = self.objective.space
        self.free = np.flatnonzero(space.low[0] < space.high[0])
        self.unit = space.unit[0, self.free]
        self.low, self.high = (
            (end - self.start)[self.free] / self.unit for end in (space.low[0], space.high[0])
        )
        self.zero = np.zeros(len(self.free))
        # SciPy's line searches cannot back away from an infinite cost, or from a huge one.
        here = min(-float(self.objective(self.start[None], _ONLY, 0).value[0]), 1e100)
        self.impossible = here + 10 * (1 + abs(here))

    @property
    def bounds(self) -> list[tuple[float, float]]:
        return list(zip(self.low, self.high, strict=True))

    @property
    def near(self) -> list[tuple[float, float]]:
        return [(max(low, -_REACH), min(high, _REACH)) for low, high in self.bounds]

    def points(self, steps: Any) -> Floats:
        steps = np.reshape(steps, (-1, len(self.free)))
        x = np.tile(self.start, (len(steps), 1))
        x[:, self.free] += np.clip(steps, self.low, self.high) * self.unit
        return x

    def many(self, steps: Any) -> Floats:
        x = self.points(steps)
        self.evaluations += len(x)
        return -self.objective(x, np.zeros(len(x), np.intp), 0).value

    def __call__(self, steps: Any) -> float:
        cost = float(self.many(steps)[0])
        return cost if cost < np.inf else self.impossible

    def with_slope(self, steps: Any) -> tuple[float, Floats]:
        self.evaluations += 1
        found = self.objective(self.points(steps), _ONLY, 1)
        value, gradient = found.value, found.gradient
        if not np.isfinite(value[0] + gradient.sum()):
            return self.impossible, self.zero
        inside = (steps >= self.low) & (steps <= self.high)
        return -float(value[0]), -gradient[0, self.free] * self.unit * inside


def _newton(cost: _Cost) -> tuple[Any, str]:
    peak = newton.maximize(cost.objective, cost.start[None], _ONLY)
    cost.evaluations = int(peak.evaluations[0])
    why = "The gain left was lost in rounding." if peak.converged[0] else "It did not converge."
    return (peak.x[0] - cost.start)[cost.free] / cost.unit, why


def _scipy(name: str, *args: Any, **options: Any) -> tuple[Any, str]:
    import scipy.optimize

    found = getattr(scipy.optimize, name)(*args, **options)
    return found.x, " ".join("".join(found.message).split())


def _brent(cost: _Cost) -> tuple[Any, str]:
    if len(cost.free) != 1:
        raise ModelError(f"brent is for one parameter, and this model has {len(cost.free)}.")
    return _scipy("minimize_scalar", cost, bounds=cost.near[0], options={"xatol": 1e-8})


def _grid(cost: _Cost) -> tuple[Any, str]:
    count = min(int(_GRID_POINTS ** (1 / len(cost.free))), 1001)
    if count < 3:
        raise ModelError(f"A grid cannot cover {len(cost.free)} parameters. The most is 9.")
    steps = np.array(list(itertools.product(*(np.linspace(*ends, count) for ends in cost.near))))
    return steps[cost.many(steps).argmin()], f"It tried {count} values of each parameter."


_METHODS: dict[str, Callable[[_Cost], tuple[Any, str]]] = {
    "newton": _newton,
    "bfgs": lambda c: _scipy("minimize", c.with_slope, c.zero, jac=True, method="BFGS"),
    "l-bfgs-b": lambda c: _scipy(
        "minimize", c.with_slope, c.zero, jac=True, method="L-BFGS-B", bounds=c.bounds
    ),
    "nelder-mead": lambda c: _scipy(
        "minimize",
        c,
        c.zero,
        method="Nelder-Mead",
        options={
            "initial_simplex": np.vstack([c.zero, np.diag(np.where(c.high > 0.2, 0.2, -0.2))])
        },
    ),
    "brent": _brent,
    "annealing": lambda c: _scipy("dual_annealing", c, c.near, maxiter=300, rng=0, x0=c.zero),
    "grid": _grid,
}


def optimizer_name(name: Any) -> str:
    found = str(name).lower().replace("_", "-")
    if found not in OPTIMIZERS:
        raise ModelError(f"There is no optimizer {name!r}.{choices(found, OPTIMIZERS)}")
    return found


def propose(name: str, objective: Objective, start: Floats) -> tuple[Floats, int, str]:
    """The point that a method reaches, how many evaluations it took, and why it stopped."""
    cost = _Cost(objective, start)
    with np.errstate(all="ignore"):
        steps, why = _METHODS[name](cost)
    return cost.points(steps)[0], cost.evaluations, why
