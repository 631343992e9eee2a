"""Some maxima, with all else that is known of the objective around them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import field

from likelier.arrays import (
    Batch,
    Floats,
    Ints,
    Mask,
)
from likelier.optimize import constraints
from likelier.optimize.maximum import Maximum
from likelier.optimize.objective import Objective
from likelier.records import dataclass


@dataclass
class Points(Batch):
    owner: Ints
    x: Floats
    value: Floats


@dataclass(frozen=True)
class Region:
    """Arrays are by owner."""

    objective: Objective
    problems: Ints
    maximum: Maximum
    unimodal: bool
    seeds: Points
    """Other points, the most telling first."""
    held: Sequence[constraints.Equals] = ()
    ordinary: Callable[[Floats, Ints], Floats] | None = field(default=None, repr=False)
    """Given points and their owners, a height that each keeps without the help of any spike.
    Without it, no branch is left out for being on the side of one."""
    challenged: bool = True
    """Whether to look for other branches beyond each end."""
    admits: Callable[[Floats, Ints], Mask] | None = field(default=None, repr=False)
    """Given points and their owners, which of them may begin a new branch."""
    regular: Mask | bool = False
    """The maxima that are known to be proper peaks, and not points on a ridge or an asymptote."""
