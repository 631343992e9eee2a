"""The profile likelihood of one quantity, and the joint confidence region of two."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from likelier.api import wording
from likelier.api.intervals import Interval, interval_text
from likelier.api.naming import NamedLikelihood
from likelier.api.option_checks import choice, switch
from likelier.api.result import Result
from likelier.api.values import axis_values
from likelier.arrays import Floats
from likelier.errors import ModelError
from likelier.frames import pd
from likelier.inference.estimates import Kind, Request
from likelier.inference.reference import critical_root
from likelier.inference.surfaces import grid_of, on_scale_of_grid, profile_at, surface
from likelier.render import digits
from likelier.render.document import Block, Facts, Heading, Notes, Table
from likelier.render.export import Record
from likelier.render.plots import curves
from likelier.render.plots.canvas import Panel, draw
from likelier.render.plots.scales import SCALES, Scale

MAX_PROFILE_POINTS = 10_000
MAX_REGION_POINTS = 300


@dataclass(frozen=True, eq=False, repr=False)
class Profile(Result):
    """The log-likelihood along one quantity, maximised over everything else."""

    interval: Interval
    """The quantity's estimate and interval."""
    maximum: float
    """The log-likelihood at the peak."""
    cutoff: float
    """How far the log-likelihood has fallen at the ends of the interval."""
    values: Floats = field(repr=False)
    """Those of the quantity, in ascending order."""
    loglik: Floats = field(repr=False)
    """NaN where no maximum could be verified."""
    others: dict[str, Floats] = field(repr=False)
    """The best value of each other parameter along the profile."""

    @property
    def name(self) -> str:
        """The parameter or expression."""
        return self.interval.name

    @property
    def signed_root(self) -> Floats:
        """The square root of twice the fall, negative below the estimate."""
        root = np.sqrt(2 * np.maximum(self.maximum - self.loglik, 0))
        return np.asarray(np.where(self.values < self.interval.estimate, -root, root))

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each value, with the other parameters there."""
        own = {"loglik": self.loglik, "deviance": -2 * self.loglik, "signed_root": self.signed_root}
        return pd.DataFrame({self.name: self.values, **own, **self.others})

    @property
    def notes(self) -> tuple[str, ...]:
        """What is unusual."""
        return tuple(filter(None, (self.interval.note, self._wald_note)))

    @property
    def _wald_note(self) -> str:
        found = self.interval
        reach = np.sqrt(2 * self.cutoff) * found.se
        low, high = found.estimate - reach, found.estimate + reach
        if max(abs(found.lower - low), abs(found.upper - high)) > 0.25 * reach:
            ends = digits.estimate_cells(found.estimate, found.se, low, high)[2:]
            return (
                f"The profile of {self.name} is far from a parabola, so the Wald interval "
                f"({' to '.join(ends)}) misleads. Use the profile interval."
            )
        return ""

    def plot(
        self,
        ax: Any = None,
        scale: Scale = "loglik",
        *,
        wald: bool = True,
        band: bool = True,
        title: str | None = None,
    ) -> Any:
        """Draw the profile, with the estimate and the cutoff. It returns the axes.

        Args:
            ax: Matplotlib axes. By default, a new figure.
            scale: Of the vertical axis.
            wald: Whether to add the Wald parabola.
            band: Whether to shade the interval.
            title: In place of the picture's own. It is shown as it is typed.
        """
        return draw(self._panels(scale, wald=wald, band=band), ax, title)

    def _panels(
        self, scale: str = "loglik", *, wald: bool = True, band: bool = True
    ) -> list[Panel]:
        remark = "Far from a parabola: a Wald interval misleads." if self._wald_note else ""
        title = f"Profile likelihood of {self.name}"
        heights = self.values, self.loglik, self.maximum, self.cutoff
        return [curve_panel(self.interval, *heights, scale, title, remark, wald, band)]

    def _blocks(self) -> list[Block]:
        found = self.interval
        facts = [
            (
                "Estimate",
                digits.estimate_cells(found.estimate, found.se, found.lower, found.upper)[0],
            ),
            (f"{digits.percent(found.level)} interval", interval_text(found)),
            ("Log-likelihood", wording.peak_text(self.maximum, self.cutoff)),
            ("Points", wording.axis_text(self.values)),
        ]
        return [Heading(f"Profile likelihood of {self.name}"), Facts(facts), Notes(self.notes)]

    def _content(self) -> Record:
        own = {"interval": self.interval._content(), "signed_root": self.signed_root}
        return {"name": self.name, **vars(self), **own, "notes": self.notes}


@dataclass(frozen=True, eq=False, repr=False)
class Region(Result):
    """The joint confidence region of two quantities, with everything else maximised over."""

    names: tuple[str, str]
    """The two parameters or expressions."""
    estimates: tuple[float, float]
    """Their values at the peak."""
    level: float
    """The confidence level."""
    maximum: float
    """The log-likelihood at the peak."""
    cutoff: float
    """How far the log-likelihood has fallen at the region's boundary."""
    first: Floats = field(repr=False)
    """The first quantity at each point of the grid."""
    second: Floats = field(repr=False)
    """The second quantity at each point of the grid."""
    loglik: Floats = field(repr=False)
    """On the grid of `first` and `second`, whose rows bend to follow the ridge."""
    edge: Floats = field(repr=False)
    """For each row, the least and greatest value of the second quantity in the region, or NaN."""
    traces: tuple[Floats, Floats] = field(repr=False)
    """The pairs of values along the profile of the first quantity, and along that of the second."""

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each point of the grid, which says whether it is `inside` the region."""
        loglik = self.loglik.ravel()
        grid = dict(zip(self.names, (self.first.ravel(), self.second.ravel()), strict=True))
        inside = loglik >= self.maximum - self.cutoff
        return pd.DataFrame({**grid, "loglik": loglik, "deviance": -2 * loglik, "inside": inside})

    @property
    def boundary(self) -> "pd.DataFrame":
        """At each value of the first quantity, the lower and upper limit of the second."""
        columns = {
            self.names[0]: self.first[:, 0],
            "lower": self.edge[:, 0],
            "upper": self.edge[:, 1],
        }
        return pd.DataFrame(columns).dropna(thresh=2).reset_index(drop=True)

    def plot(self, ax: Any = None, *, title: str | None = None) -> Any:
        """Draw the region, with contours of the log-likelihood and both profile traces.

        It returns the axes. A `title` replaces the picture's own, and is shown as it is typed.
        """
        return draw(self._panels(), ax, title)

    def _panels(self) -> list[Panel]:
        shown = curves.Surface(
            self.names,
            self.first,
            self.second,
            self.maximum - self.loglik,
            self.cutoff,
            self.level,
            self.estimates,
            self.traces,
        )
        return [surface_panel(shown)]

    def _blocks(self) -> list[Block]:
        across = self.first[~np.isnan(self.edge).all(axis=1), 0]
        rows = []
        for name, estimate, seen in zip(
            self.names, self.estimates, (across, self.edge), strict=True
        ):
            ends = (pick.reduce(seen, None, initial=np.nan) for pick in (np.fmin, np.fmax))
            centre, _, *cells = digits.estimate_cells(estimate, np.nan, *ends)
            rows.append([name, centre, *cells])
        share, (first, second) = digits.percent(self.level), self.names
        return [
            Heading(f"Joint {share} confidence region of {first} and {second}"),
            Table(["Quantity", "Estimate", "Least on the grid", "Greatest on the grid"], rows),
            Facts([("Log-likelihood", wording.peak_text(self.maximum, self.cutoff))]),
        ]


def curve_scale(name: str) -> str:
    spelled = str(name).lower().replace("-", "_").replace(" ", "_")
    return choice("loglik" if spelled == "log_likelihood" else spelled, [*SCALES], "scale")


def curve_panel(
    found: Interval,
    values: Floats,
    loglik: Floats,
    maximum: float,
    cutoff: float,
    scale: str,
    title: str,
    remark: str,
    wald: bool,
    band: bool,
) -> Panel:
    about = found.estimate, found.se, found.pieces, found.level
    shown = curves.Curve(found.name, values, loglik, maximum, cutoff, *about, title, remark)
    caption = f"{title}. The interval holds the values within the dotted cutoff."
    scale, wald, band = curve_scale(scale), switch(wald, "wald"), switch(band, "band")
    return Panel(partial(curves.curve, shown=shown, scale=scale, wald=wald, band=band), caption)


def surface_panel(shown: curves.Surface) -> Panel:
    caption = (
        f"The joint {digits.percent(shown.level)} confidence region of {' and '.join(shown.names)}."
        " A trace gives the best value of one quantity at each value of the other."
    )
    return Panel(partial(curves.surface, shown=shown), caption, (6.0, 4.8))


def _count(points: Any, most: int) -> int:
    if not isinstance(points, int | np.integer) or not 5 <= points <= most:
        raise ModelError(f"points must be a whole number from 5 to {most:,}, not {points!r}.")
    return int(points)


def make_profile(
    named: NamedLikelihood, request: Request, interval: Interval, values: Any, points: int
) -> Profile:
    solution = request.solution
    root = float(critical_root(interval.level, request.df)[0])
    low, high = request.open_ends[0]
    if low == high:
        raise ModelError(f"{interval.name} is fixed, so it has no profile.")
    if values is None:
        request = on_scale_of_grid(request, root)
        marks = np.array([interval.estimate, *np.ravel(interval.pieces)])
        spread = grid_of(request, root, _count(points, MAX_PROFILE_POINTS))
        # A multiplier's end of 0 has been rounded, and has no place on its log axis.
        rounded = (marks == 0) & (request.sign != 0)
        at = np.unique(np.append(spread, marks[np.isfinite(marks) & ~rounded]))
    else:
        at = axis_values(interval.name, values, MAX_PROFILE_POINTS)
    inside = np.flatnonzero((at >= low) & (at <= high))
    loglik = np.full(len(at), -np.inf)
    best = np.full((len(at), len(solution.free)), np.nan)
    if len(inside):
        null = profile_at(request, at[inside])
        loglik[inside] = null.loglik
        best[inside[null.found]] = named.likelihood.parameters.natural(null.maximum.x[null.found])[
            :, solution.free
        ]
    others = {n: best[:, k] for k, n in enumerate(named.parameters) if n != interval.name}
    return Profile(interval, float(solution.loglik[0]), root**2 / 2, at, loglik, others)


def make_region(
    named: NamedLikelihood,
    requests: tuple[Request, Request],
    names: tuple[str, str],
    level: float,
    points: int,
) -> Region:
    if named.namespace.quantity(names[0]) is named.namespace.quantity(names[1]):
        raise ModelError("A region needs two different quantities.")
    for name, request in zip(names, requests, strict=True):
        if request.scales.low[0] == request.scales.high[0]:
            raise ModelError(f"{name} is fixed, so it has no region.")
    df = 2 + sum(int(request.estimates.kind[0] == Kind.SUPPORT) for request in requests)
    root = float(critical_root(level, df))
    found = surface(*requests, root, _count(points, MAX_REGION_POINTS))
    estimates = float(requests[0].estimate[0]), float(requests[1].estimate[0])
    return Region(
        names, estimates, level, float(requests[0].solution.loglik[0]), root**2 / 2, **vars(found)
    )
