"""Calibrate likelihood ratios by fitting data simulated under the null, in batches."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.errors import ModelError
from likelier.estimate.modelled import ModelProblem
from likelier.inference.calibration import calibrated
from likelier.inference.equations import Constraint
from likelier.inference.intervals import Intervals, Request
from likelier.inference.null import maximise_null
from likelier.inference.optimum import Optimum, find_optimum
from likelier.inference.solution import Solution, settle
from likelier.model.bound import Model
from likelier.model.simulation import simulated

SIMULATIONS = 1999
MAX_SIMULATIONS = 1_000_000
MOST_FAILURES = 0.1
"""If a larger share of the simulated data sets have no maximum, the rest are no fair sample."""
_ROWS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Simulation:
    count: int
    seed: int

    @classmethod
    def of(cls, count: Any, seed: Any) -> "Simulation":
        if not isinstance(count, int | np.integer) or not 19 <= count <= MAX_SIMULATIONS:
            raise ModelError(
                f"simulations must be a whole number from 19 to {MAX_SIMULATIONS:,}, not {count!r}."
            )
        plain = isinstance(seed, int) and seed >= 0
        return cls(int(count), seed if plain else int(generator(seed).integers(2**63)))

    def batches(self, model: Model, group: int, x: Floats) -> Iterator[Model]:
        """Data sets like one group, made at one point. Every call uses the same random numbers."""
        rng = np.random.default_rng(self.seed)
        step = max(int(_ROWS_AT_ONCE // model.nobs[group]), 1)
        for start in range(0, self.count, step):
            n = min(step, self.count - start)
            yield simulated(model, np.full(n, group), np.tile(x, (n, 1)), rng)


def data_maker(model: Model | None, method: str) -> Model:
    if model is None:
        raise ModelError(f"{method} needs a model that can make data. A function cannot.")
    return model


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ModelError(f"seed must be a whole number, 0 or more, not {seed!r}.") from None


def refit(model: Model, near: Floats) -> Optimum:
    """Fit every group of simulated data, which were made at about the point `near`."""
    problem, groups = ModelProblem(model), np.arange(model.rows.n_groups)
    preferred = None if problem.single_peak else np.tile(near, (len(groups), 1, 1))
    return find_optimum(problem, groups, preferred)


def simulated_roots(
    model: Model,
    group: int,
    x: Floats,
    constraints: Callable[[int], list[Constraint]],
    simulation: Simulation,
) -> Floats:
    """The root of the deviance in each data set, signed by the first constraint, or NaN."""

    def roots(solution: Solution) -> Floats:
        own = constraints(len(solution.which))
        null = maximise_null(solution.optimum, solution.which, own)
        level = own[0].quantities.values(null.estimates(solution), own[0].items)
        return np.copysign(np.sqrt(null.deviance(solution.loglik)), level - own[0].target)

    found = []
    for batch in simulation.batches(model, group, x):
        own = np.full(batch.rows.n_groups, np.nan)
        optimum = refit(batch, x)
        if len(optimum.succeeded):
            solution, values = settle(Solution(optimum), roots)
            own[solution.which] = values
        found.append(own)
    return np.concatenate(found)


def upper_tail(simulated: Floats, observed: float) -> float:
    """The Monte Carlo p-value. Ties count against the data, so that it is never too small."""
    usable = simulated[~np.isnan(simulated)]
    if len(usable) < (1 - MOST_FAILURES) * len(simulated):
        return np.nan
    reached = np.count_nonzero(usable >= observed - 1e-5 * min(abs(observed), 1))
    return float((1 + reached) / (1 + len(usable)))


def bootstrap(model: Model, simulation: Simulation, request: Request, level: float) -> Intervals:
    """Invert the bootstrap test: each end is calibrated by simulating at that end."""
    if (1 - level) / 2 * (simulation.count + 1) < 5:
        needed = int(np.ceil(10 / (1 - level)))
        raise ModelError(f"A bootstrap at level {level:g} needs at least {needed:,} simulations.")

    def adjust(own: Request, x: Floats, root: Floats) -> Floats:
        groups: Ints = own.solution.optimum.groups[own.which]
        targets, scores = own.quantities.values(x, own.items), np.full(len(x), np.nan)
        for k, side in enumerate(np.sign(root)):

            def null(n: int, k: int = k) -> list[Constraint]:
                return [
                    Constraint(own.quantities, np.full(n, own.items[k]), np.full(n, targets[k]))
                ]

            roots = simulated_roots(model, groups[k], x[k], null, simulation)
            if not np.isnan(tail := upper_tail(side * roots, side * root[k])):
                scores[k] = -side * NormalDist().inv_cdf(min(tail, 1 - 0.5 / simulation.count))
        return scores

    # A third of the Monte Carlo error of a tail's normal score.
    return calibrated(request, level, adjust, 1 / np.sqrt(simulation.count))
