"""What a summary holds, and its pictures and methods paragraph are made from."""

from __future__ import annotations

from dataclasses import dataclass

from likelier.api import hypotheses
from likelier.api import robust as sandwiches
from likelier.api.estimation import Estimation
from likelier.api.intervals import Interval


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """A fit, with the intervals and tests that were asked of it."""

    fit: Estimation
    """The fit."""
    level: float
    """That of its intervals."""
    method: str
    """That of its intervals."""
    parameters: tuple[Interval, ...]
    """An interval for each parameter."""
    derived: tuple[Interval, ...] = ()
    """One for each expression."""
    tests: tuple[hypotheses.Test, ...] = ()
    """The tests that were asked for."""
    robust: sandwiches.Robust | None = None
    """The sandwich, if all that it shows is from that."""

    @property
    def _estimation(self) -> Estimation:
        """What its standard errors come from."""
        return self.robust._fit if self.robust else self.fit
