"""The log-likelihood on a grid of values."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from likelier.api.intervals import Interval
from likelier.api.values import Values
from likelier.arrays import Floats
from likelier.errors import ModelError, listing, suggest
from likelier.inference.reference import critical_root, probability

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Grid:
    """The log-likelihood at every combination of some values. Its answers are grid points."""

    model: str
    axes: dict[str, Floats] = field(repr=False)
    """The values of each parameter, in ascending order."""
    values: Floats = field(repr=False)
    """The log-likelihood, with one dimension for each axis."""
    ranges: dict[str, tuple[float, float]] = field(repr=False)
    profiled: tuple[str, ...] = ()
    """The parameters with no axis, which were maximised over at each point."""

    @property
    def loglik(self) -> float:
        """The highest on the grid."""
        return float(np.nanmax(self.values))

    @property
    def estimates(self) -> Values:
        """The best point on the grid."""
        best = np.unravel_index(np.nanargmax(self.values), self.values.shape)
        return Values(
            self.axes, [axis[k] for axis, k in zip(self.axes.values(), best, strict=True)]
        )

    @property
    def table(self) -> "pd.DataFrame":
        import pandas as pd

        grids = np.meshgrid(*self.axes.values(), indexing="ij")
        columns = {name: grid.ravel() for name, grid in zip(self.axes, grids, strict=True)}
        loglik = self.values.ravel()
        return pd.DataFrame({**columns, "loglik": loglik, "deviance": -2 * loglik})

    def profile(self, *names: str) -> Floats:
        """The highest log-likelihood at each value of these parameters, over the other axes."""
        for name in names:
            if name not in self.axes:
                raise ModelError(f"The grid has no axis {name!r}.{suggest(str(name), self.axes)}")
        kept = [list(self.axes).index(name) for name in names]
        moved = np.moveaxis(self.values, kept, range(len(kept)))
        return np.asarray(np.fmax.reduce(moved.reshape(*moved.shape[: len(kept)], -1), axis=-1))

    def interval(self, name: str, level: float = 0.95) -> Interval:
        """The outermost grid values whose profile is within the cutoff of the best point."""
        cutoff = critical_root(probability(level, "level"), 1) ** 2 / 2
        inside, axis = self.profile(name) >= self.loglik - cutoff, self.axes[name]
        turns = np.flatnonzero(np.diff(inside, prepend=False, append=False)).reshape(-1, 2)
        pieces = tuple((float(axis[start]), float(axis[stop - 1])) for start, stop in turns)
        lower, upper = pieces[0][0], pieces[-1][1]
        notes = [f"The confidence set of {name} is in {len(pieces)} pieces."] if pieces[1:] else []
        if self._is_cut_short(name, lower) or self._is_cut_short(name, upper):
            notes.append(f"The interval for {name} reaches the edge of the grid. Widen the grid.")
        elif lower == upper:
            notes.append(f"Only one value of {name} is inside its interval. Use a finer grid.")
        numbers = self.estimates[name], math.nan, lower, upper
        return Interval(name, *numbers, pieces, level, "grid", " ".join(notes))

    def _is_cut_short(self, name: str, value: float) -> bool:
        """Whether a value is at an end of its axis, though the parameter could go further."""
        return value in self.axes[name][[0, -1]] and value not in self.ranges[name]

    @property
    def notes(self) -> tuple[str, ...]:
        notes = []
        if names := [
            name for name, best in self.estimates.items() if self._is_cut_short(name, best)
        ]:
            notes.append(
                f"The best point is on the edge of the grid for {listing(names)}, so the maximum "
                "may lie beyond it."
            )
        if failed := np.count_nonzero(np.isnan(self.values)):
            notes.append(
                f"At {failed:,} points, no maximum over {listing(self.profiled)} was verified."
            )
        return (*notes, *filter(None, (self.interval(name).note for name in self.axes)))
