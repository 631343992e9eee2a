"""The log-likelihood on a grid of values."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from likelier.api import wording
from likelier.api.intervals import Interval
from likelier.api.profiles import curve_panel, curve_scale, surface_panel
from likelier.api.result import Result
from likelier.api.values import Values
from likelier.arrays import Floats
from likelier.errors import ModelError, listing, suggest
from likelier.frames import pd
from likelier.inference.reference import critical_root, probability
from likelier.render import digits
from likelier.render.document import Block, Facts, Heading, Notes, Table
from likelier.render.export import Record
from likelier.render.plots import curves
from likelier.render.plots.canvas import Panel, draw
from likelier.render.plots.scales import Scale


@dataclass(frozen=True, eq=False, repr=False)
class Grid(Result):
    """The log-likelihood at every combination of some values. Its answers are grid points."""

    model: str
    """The model's text."""
    axes: dict[str, Floats] = field(repr=False)
    """The values of each parameter, in ascending order."""
    values: Floats = field(repr=False)
    """The log-likelihood, with one dimension for each axis."""
    ranges: dict[str, tuple[float, float]] = field(repr=False)
    """The least and greatest value that each axis could have."""
    profiled: tuple[str, ...] = ()
    """The parameters with no axis, which were maximised over at each point."""
    level: float = 0.95
    """Of the intervals that it shows."""

    _title = "Likelihood on a grid"

    @cached_property
    def loglik(self) -> float:
        """The highest on the grid."""
        return float(np.nanmax(self.values))

    @cached_property
    def estimates(self) -> Values:
        """The best point on the grid."""
        best = np.unravel_index(np.nanargmax(self.values), self.values.shape)
        return Values(
            self.axes, [axis[k] for axis, k in zip(self.axes.values(), best, strict=True)]
        )

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each point."""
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
        """What is unusual."""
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
        return (*notes, *filter(None, (found.note for found in self._intervals)))

    @cached_property
    def _intervals(self) -> list[Interval]:
        return [self.interval(name, self.level) for name in self.axes]

    def plot(
        self,
        ax: Any = None,
        scale: Scale = "loglik",
        *,
        of: str | Sequence[str] = (),
        level: float | None = None,
        band: bool = True,
        title: str | None = None,
    ) -> Any:
        """Draw a curve for one axis or a surface for two, zoomed to the peak. It returns the axes.

        Args:
            ax: Matplotlib axes, or a list with one for each curve. By default, a new figure.
            scale: Of a curve's vertical axis.
            of: The axes to draw. Others are maximised over. Of three or more, each gets a curve.
            level: Of the interval or region. By default, the grid's own.
            band: Whether to shade a curve's interval.
            title: In place of the picture's own. It is shown as it is typed.
        """
        return draw(self._panels(scale, of=of, level=level, band=band), ax, title)

    def _panels(
        self,
        scale: str = "loglik",
        *,
        of: str | Sequence[str] = (),
        level: float | None = None,
        band: bool = True,
    ) -> list[Panel]:
        level, scale = (
            probability(self.level if level is None else level, "level"),
            curve_scale(scale),
        )
        varied = [name for name, axis in self.axes.items() if len(axis) > 1] or list(self.axes)[:1]
        names = [of] if isinstance(of, str) else list(dict.fromkeys(of)) or varied
        if len(names) == 2 and min(self.profile(*names).shape) > 1:
            return [self._surface(names[0], names[1], level)]
        cutoff, panels = float(critical_root(level, 1)) ** 2 / 2, []
        for name in names:
            found = self.interval(name, level)
            title = (
                f"{'Profile likelihood' if varied[1:] or self.profiled else 'Likelihood'} of {name}"
            )
            heights = self.axes[name], self.profile(name), self.loglik, cutoff
            panels.append(
                curve_panel(found, *heights, scale, f"{title} on a grid", found.note, False, band)
            )
        return panels

    def _surface(self, first: str, second: str, level: float) -> Panel:
        cutoff = float(critical_root(level, 2)) ** 2 / 2
        fall = self.loglik - self.profile(first, second)
        rows, columns = curves.zoomed([self.axes[first], self.axes[second]], fall, cutoff)
        x, y, fall = self.axes[first][rows], self.axes[second][columns], fall[rows, columns]
        known = np.where(np.isnan(fall), math.inf, fall)
        traces = (
            np.column_stack([x, y[known.argmin(axis=1)]])[known.min(axis=1) <= 2 * cutoff],
            np.column_stack([x[known.argmin(axis=0)], y])[known.min(axis=0) <= 2 * cutoff],
        )
        across, along = np.meshgrid(x, y, indexing="ij")
        best = self.estimates[first], self.estimates[second]
        return surface_panel(
            curves.Surface((first, second), across, along, fall, cutoff, level, best, traces)
        )

    def _blocks(self) -> list[Block]:
        facts = [
            ("Model", self.model),
            *((f"Axis {name}", wording.axis_text(axis)) for name, axis in self.axes.items()),
            ("Maximised over", listing(self.profiled, 30)),
            ("Highest log-likelihood", digits.decimals(self.loglik)),
        ]
        rows = [
            [i.name, *(digits.general(value, 12) for value in (i.estimate, i.lower, i.upper))]
            for i in self._intervals
        ]
        return [
            Facts(facts),
            Heading("The best grid point, with likelihood intervals on the grid"),
            Table(["Parameter", "Best", *wording.interval_header(self.level)[2:]], rows),
            Notes(self.notes),
        ]

    def _content(self) -> Record:
        axes = {n: {"low": a[0], "high": a[-1], "points": len(a)} for n, a in self.axes.items()}
        return {
            "model": self.model,
            "axes": axes,
            "profiled": self.profiled,
            "loglik": self.loglik,
            "estimates": self.estimates,
            "level": self.level,
            "parameters": [found._content() for found in self._intervals],
            "notes": self.notes,
        }

    def _records(self) -> Iterator[Record]:
        points = itertools.product(*(axis.tolist() for axis in self.axes.values()))
        for point, loglik in zip(points, map(float, self.values.flat), strict=True):
            yield dict(zip(self.axes, point, strict=True), loglik=loglik, deviance=-2 * loglik)
