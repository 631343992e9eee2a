"""Estimates with their intervals, on the user's scale."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.estimate.quantities import Quantities
from likelier.inference.confidence import Sets, confidence_sets
from likelier.inference.errands import End
from likelier.inference.gaps import SIDES
from likelier.inference.locate import Kind, Located, locate
from likelier.inference.reference import critical_root
from likelier.inference.solution import Solution
from likelier.model.coordinates import Scales

_LARGEST = 1e300


@dataclass(frozen=True)
class Request:
    """Quantities to give intervals for: item `items[k]` in the group at position `which[k]`."""

    solution: Solution
    quantities: Quantities
    which: Ints
    items: Ints
    located: Located

    @classmethod
    def of(cls, solution: Solution, quantities: Quantities | None = None) -> "Request":
        """Every quantity in every group that has a maximum. The default is the parameters."""
        if quantities is None:
            pairs = solution.pairs(len(solution.free))
            return cls(solution, solution.parameters, *pairs, solution.located)
        pairs = solution.pairs(len(quantities))
        return cls(solution, quantities, *pairs, locate(solution.optimum, quantities, *pairs))

    def __len__(self) -> int:
        return len(self.which)

    def __getitem__(self, chosen: Ints) -> "Request":
        which, items = self.which[chosen], self.items[chosen]
        return Request(self.solution, self.quantities, which, items, self.located[chosen])

    @property
    def scales(self) -> Scales:
        return self.quantities.scales[self.items]

    @property
    def estimate(self) -> Floats:
        return self.scales.natural(self.located.estimate)

    @property
    def se(self) -> Floats:
        return self.located.se * self.scales.slope(self.located.estimate)

    @property
    def df(self) -> Ints:
        """The degrees of freedom of each quantity's deviance."""
        found = np.ones(len(self), np.intp)
        for k in np.flatnonzero(self.located.kind == Kind.SUPPORT).tolist():
            found[k] = 2 * self._edges_added(k)
        return found

    def _edges_added(self, k: int) -> int:
        """Errors at edges of the support add up in a width, but offset each other in a midpoint."""
        solution, position = self.solution, self.which[k]
        peak = solution.optimum.peak[position : position + 1]
        rotation = solution.problem.coordinates.unrotation[:, solution.free]
        slope = self.quantities(peak.x, self.items[k : k + 1], 1)[1][0] @ rotation
        group = solution.optimum.groups[position : position + 1]
        rise = solution.problem.evaluate(peak.anchor, group, 1)[1][0] @ rotation
        at_edge = solution.kinds[np.searchsorted(solution.which, position)] == Kind.SUPPORT
        matters = np.abs(slope * rise) > 1e-8 * np.abs(slope * rise).max()
        signs = np.sign(slope * rise)[at_edge & matters]
        return len(signs) if len(set(signs)) == 1 else 1


@dataclass(frozen=True)
class Intervals:
    ends: Floats
    """The lower and the upper end of each interval. NaN where there is no verified end."""
    pieces: dict[int, list[tuple[float, float]]]
    """The parts of each set that has gaps."""
    notes: dict[int, str]


Method = Callable[[Request, float], Intervals]
"""Finds intervals at a level."""


def profile(request: Request, level: float) -> Intervals:
    # A fit may have profiled its parameters already, to check its maximum.
    known = request.solution.profiles if request.located is request.solution.located else {}
    if level not in known:
        known[level] = profile_sets(request, level)
    return finish(request, known[level])


def profile_sets(request: Request, level: float) -> Sets:
    return sets_at(request, np.repeat(critical_root(level, request.df)[:, None], 2, axis=1))


def sets_at(request: Request, root: Floats) -> Sets:
    optimum, quantities = request.solution.optimum, request.quantities
    return confidence_sets(optimum, quantities, request.which, request.items, request.located, root)


def finish(request: Request, sets: Sets) -> Intervals:
    """Go back to the user's scale, and say why any end is missing."""
    scales = request.scales
    reached = scales.natural(sets.ends.T).T
    size, vast = np.abs(reached), request.quantities.vast(request.items)[:, None]
    beyond = vast & (((size > 0) & (size < 1 / _LARGEST)) | ((size > _LARGEST) & (size < np.inf)))
    missing = (sets.kinds == End.FAILED) | (sets.kinds == End.SPIKE)
    rounded = np.where(size < 1, 0.0, np.copysign(np.inf, reached))
    ends = np.where(beyond, rounded, np.where(missing, np.nan, reached))
    pieces = {}
    for k, inner in sets.pieces.items():
        own = scales[np.array([k])].natural(np.array(inner))
        # The search cannot follow a multiplier out of the range of numbers, and sees scraps there.
        own = own[~(np.isnan(own).all(axis=1) & beyond[k].any())]
        if len(own) > 1:
            own[0, 0], own[-1, 1] = ends[k]
            pieces[k] = [(low, high) for low, high in own.tolist()]
    notes = {k: f"The confidence set is in {len(own)} pieces." for k, own in pieces.items()}
    for k in np.flatnonzero((missing | beyond).any(axis=1)).tolist():
        sentences = map(_why, ("lower", "upper"), sets.kinds[k], reached[k], beyond[k])
        notes[k] = " ".join(filter(None, [notes.get(k), *sentences]))
    return Intervals(ends, pieces, notes)


def _why(end: str, kind: int, reached: float, out_of_range: bool) -> str:
    if out_of_range:
        return (
            f"The {end} end is beyond the range of numbers, 1e-300 to 1e300, and is rounded. "
            "Measure the predictor from a point within the data, as in exp(b*(year - 2000))."
        )
    if kind == End.SPIKE:
        return (
            f"There is no {end} end: the profile is still above the cutoff at {reached:.6g}, "
            "and past that the only peaks are degenerate spikes."
        )
    if kind != End.FAILED:
        return ""
    beyond = f" It lies beyond {reached:.6g}." if np.isfinite(reached) else ""
    return f"The {end} end could not be verified.{beyond}"


def wald(request: Request, level: float) -> Intervals:
    """The estimate plus and minus a multiple of its standard error, as the textbooks have it."""
    scales, se = request.scales, request.se
    ends = request.estimate[:, None] + SIDES * critical_root(level, 1) * se[:, None]
    outside = (ends[:, 0] < scales.low) | (ends[:, 1] > scales.high)
    notes = dict.fromkeys(
        np.flatnonzero(outside).tolist(),
        "The Wald interval leaves the range of possible values. The profile interval does not.",
    )
    notes |= dict.fromkeys(
        np.flatnonzero(np.isnan(se)).tolist(),
        "There is no standard error here, so no Wald interval. Use the profile interval.",
    )
    return Intervals(ends, {}, notes)
