"""The names in an expression, each with the part that it plays in a likelihood."""

from enum import Enum
from functools import cached_property
from typing import Any, Self


class Role(Enum):
    """The value is the letter that starts the name of a numbered symbol."""

    DATA = "c"
    """A column, or anything else that is simply given a value."""
    COORDINATE = "z"
    """One coordinate of the point at which the likelihood is evaluated."""
    COEFFICIENT = "b"
    """A combination of coordinates that is the same in every row."""
    PREDICTOR = "e"
    """A combination of coordinates that differs by row, as its design says."""
    LATENT = "v"
    """A variable that is integrated or summed out. It has one value in each level of a grouping."""
    SETTING = "s"
    """One value for each problem, which is not estimated."""

    @cached_property
    def is_estimated(self) -> bool:
        return self in (Role.COORDINATE, Role.LATENT) or self.has_design

    @cached_property
    def has_design(self) -> bool:
        return self in (Role.COEFFICIENT, Role.PREDICTOR)

    @cached_property
    def is_per_problem(self) -> bool:
        return self in (Role.COORDINATE, Role.SETTING)

    @cached_property
    def is_parameter(self) -> bool:
        """Whether it is estimated, and does not depend on the row."""
        return self in (Role.COORDINATE, Role.COEFFICIENT)


class Symbol(str):
    """A name that knows its role. It is text, so that it can be the key of a column or design."""

    role: Role
    position: int
    """Its number among the symbols of its role, such as the index of a coordinate."""

    def __new__(cls, name: str, role: Role = Role.DATA, position: int = -1) -> Self:
        self = super().__new__(cls, name)
        self.role, self.position = role, position
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return Symbol, (str(self), self.role, self.position)
