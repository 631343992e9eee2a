"""What a family sees of the data when it guesses its arguments, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass

from likelier.algebra import Expr, Range
from likelier.arrays import Floats, Ints


@dataclass(frozen=True)
class Sample:
    """Responses of one or more groups, each group's rows together."""

    y: Floats
    """One finite value a row. A censored row has a value that stands for it."""
    weight: Floats
    group: Ints
    """The group of each row, ascending. A group number may have no rows."""
    known: Callable[[Expr], Floats | None]
    """An expression's value at each row, or None if it depends on a parameter."""
    variant: int = 0
    """0 asks for the best single guess. Each higher number asks for a different one."""


@dataclass(frozen=True)
class Guess:
    """A rough value for one argument. Arrays have one value for each row of the sample."""

    argument: Expr
    range: Range
    pooled: Floats
    """From the whole group, as if its rows were alike. Finite and strictly inside the range."""
    weight: Floats
    """How much each row bears on this argument."""
    rowwise: Floats | None = None
    """For the argument that follows the response: its value judged from the row alone."""
