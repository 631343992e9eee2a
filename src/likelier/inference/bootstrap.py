"""Calibrate likelihood ratios by fitting data simulated under the null, in batches."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from statistics import NormalDist
from typing import Any, cast

import numpy as np

from likelier import progress
from likelier.arrays import Floats, Mask
from likelier.errors import ModelError
from likelier.inference.confidence import Intervals
from likelier.inference.estimates import Request, is_stopped
from likelier.inference.fitted import with_higher_peaks
from likelier.inference.search import maximised
from likelier.inference.solution import Solution
from likelier.likelihood.protocol import Likelihood
from likelier.likelihood.quantities import Quantities, Selection
from likelier.optimize import constraints
from likelier.records import dataclass

SIMULATIONS = 1999
MAX_SIMULATIONS = 1_000_000
MOST_FAILURES = 0.1
"""If a larger share of the simulated data sets have no maximum, the rest are no fair sample."""
_ROWS_AT_ONCE = 500_000
_NO_GAP = 1e-8
"""Between an estimate and an edge, as a share of the way from there to the true value."""


@dataclass(frozen=True)
class Simulation:
    count: int
    seed: int

    @classmethod
    def of(cls, count: Any, seed: Any) -> Simulation:
        if not isinstance(count, int | np.integer) or not 19 <= count <= MAX_SIMULATIONS:
            raise ModelError(
                f"simulations must be a whole number from 19 to {MAX_SIMULATIONS:,}, not {count!r}."
            )
        plain = isinstance(seed, int) and seed >= 0
        return cls(int(count), seed if plain else int(generator(seed).integers(2**63)))

    def batches(self, likelihood: Likelihood, problem: int, x: Floats) -> Iterator[Likelihood]:
        """Data sets like one problem's, made at one point, always from the same random numbers."""
        rng = np.random.default_rng(self.seed)
        step = int(np.fmax(_ROWS_AT_ONCE // likelihood.nobs[problem], 1))
        for start in progress.counted("simulations", self.count, step):
            yield likelihood.simulate(x, problem, min(step, self.count - start), rng)


def generator(seed: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise ModelError(f"seed must be a whole number, 0 or more, not {seed!r}.") from None


@dataclass(frozen=True)
class Simulated:
    roots: Floats
    """The root of the deviance in each data set, signed by the first equation, or NaN."""
    reach_boundary: bool
    """Whether a boundary stops the estimate of that equation's quantity in any of them."""

    def tail(self, side: float, observed: float, alone: bool = False) -> float:
        """Half the two-sided p-value of a signed root, as evidence for one side.

        The two tails are usually given equal shares. A boundary cuts one of them short, and equal
        shares would then reject values that fit as well as any can. There the data sets are ordered
        by their likelihood ratios (Feldman and Cousins, 1998). If this side is tested `alone`, the
        tail must be small by both orders, so that a limit keeps its level and has some width.
        """
        own = upper_tail(side * self.roots, side * observed)
        if not self.reach_boundary:
            return own
        return max(upper_tail(np.abs(self.roots), abs(observed)) / 2, own * alone)


def simulated_roots(
    likelihood: Likelihood,
    problem: int,
    x: Floats,
    null: Sequence[constraints.Equals],
    simulation: Simulation,
) -> Simulated:
    from likelier.inference.null import maximum_under

    def roots(solution: Solution) -> Simulated:
        found, problems = np.full(len(solution.status), np.nan), solution.problems
        if not len(problems):
            return Simulated(found, False)
        peaks = solution.maximum.x[problems]
        equations = [_seen_from(peaks, equation[0 * problems]) for equation in null]
        under = maximum_under(solution, problems, equations)
        first = equations[0]
        level = first.level(under.unrestricted)
        found[problems] = np.copysign(np.sqrt(under.deviance), level - first.target)
        stopped = is_stopped(solution, cast(Quantities, first.quantity), problems, first.items)
        return Simulated(found, bool((stopped | _at_edge(first, level)).any()))

    batches = simulation.batches(likelihood, problem, x)
    parts = [with_higher_peaks(partial(maximised, batch, x), roots) for batch in batches]
    return Simulated(np.concatenate([p.roots for p in parts]), any(p.reach_boundary for p in parts))


def _seen_from(peaks: Floats, null: constraints.Equals) -> constraints.Equals:
    """A simulated estimate may have the sign that its quantity's log scale lacks."""
    own, items = null.quantity, null.items
    if not isinstance(own, Selection):
        return null
    suited = own.suiting(items, own.source.values(peaks, own.items[items]))
    natural = own.scales[items].natural(null.target)
    target = np.where(suited.sign == own.sign[items], null.target, natural)
    return constraints.Equals(suited, np.arange(len(items)), target)


@np.errstate(invalid="ignore")
def _at_edge(null: constraints.Equals, level: Floats) -> Mask:
    """A quantity such as s^2 can be at the edge of its range where its parameters are not."""
    scales = cast(Quantities, null.quantity).scales[null.items]
    edges = np.array([scales.low, scales.high])
    gap, reach = (np.abs(scales.natural(value) - edges) for value in (level, null.target))
    return np.asarray((gap < _NO_GAP * reach).any(axis=0))


def upper_tail(simulated: Floats, observed: float) -> float:
    """The Monte Carlo p-value. Ties count against the data, so that it is never too small."""
    usable = simulated[~np.isnan(simulated)]
    if len(usable) < (1 - MOST_FAILURES) * len(simulated):
        return np.nan
    reached = np.count_nonzero(usable >= observed - 1e-5 * min(abs(observed), 1))
    return float((1 + reached) / (1 + len(usable)))


def bootstrap(simulation: Simulation, request: Request, level: float) -> Intervals:
    """Invert the bootstrap test: each end is calibrated by simulating at that end."""
    if (error := (1 - level) / sum(request.sides)) * (simulation.count + 1) < 5:
        needed = int(np.ceil(5 / error))
        raise ModelError(f"A bootstrap at level {level:g} needs at least {needed:,} simulations.")

    from likelier.inference.calibration import calibrated

    def adjust(own: Request, x: Floats, root: Floats) -> Floats:
        ends = constraints.Equals(own.quantities, own.items, own.quantities.values(x, own.items))
        likelihood, scores = own.solution.likelihood, np.full(len(x), np.nan)
        for k, side in enumerate(np.sign(root)):
            null = simulated_roots(likelihood, own.problems[k], x[k], [ends[k : k + 1]], simulation)
            if not np.isnan(tail := null.tail(side, root[k], bool(own.side))):
                scores[k] = -side * NormalDist().inv_cdf(min(tail, 1 - 0.5 / simulation.count))
        return scores

    # A third of the Monte Carlo error of a tail's normal score.
    return calibrated(request, level, adjust, 1 / np.sqrt(simulation.count))
