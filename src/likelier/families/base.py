"""What a family declares, and what follows from that for every family."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from likelier.algebra import REAL, Expr, Range
from likelier.arrays import Floats
from likelier.families.sample import Guess, Sample

Evaluator = Callable[[Expr], Floats]
"""Gives an expression's value at every row wanted, as a one-dimensional array."""


@dataclass(frozen=True)
class Rule:
    """A condition that a response must meet, and its wording after "must be"."""

    holds: Expr
    wording: str


class Family:
    """A distribution whose arguments are expressions."""

    name: ClassVar[str]
    forms: ClassVar[tuple[Mapping[str, Range], ...]]
    """Each way to give the arguments, in positional order. The first is the default."""
    data_arguments: ClassVar[tuple[str, ...]] = ()
    """Arguments that are never estimated, such as a number of trials."""
    defaults: ClassVar[Mapping[str, float]] = {}
    """Arguments that take a value when omitted. Any other becomes a parameter."""
    wraps: ClassVar[range] = range(1)
    """The numbers of inner distributions that it accepts."""
    single_peak: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Arguments, with links, on which a linear predictor leaves one peak in the likelihood."""
    discrete: bool = False

    def __init__(self, arguments: Mapping[str, Expr], parts: Sequence[Family] = ()) -> None:
        self.arguments = dict(arguments)
        self.parts = tuple(parts)

    @classmethod
    def forms_for(cls, n_parts: int) -> tuple[Mapping[str, Range], ...]:
        return cls.forms

    def ranges(self) -> list[tuple[str, Expr, Range]]:
        """Name, expression and range of every argument, inner distributions first."""
        raise NotImplementedError

    def constraints(self) -> list[Expr]:
        """What must be at least 0 for the arguments to go together, beyond their ranges."""
        raise NotImplementedError

    def rules(self, y: Expr) -> list[Rule]:
        raise NotImplementedError

    def walls(self, y: Expr) -> list[Expr]:
        """The distance from `y` to each edge of the support, positive inside."""
        raise NotImplementedError

    def logpdf(self, y: Expr) -> Expr:
        """The log-density or log-mass, for a `y` that meets the rules."""
        raise NotImplementedError

    def log_density(self, y: Expr) -> Expr:
        """`logpdf` for any `y`."""
        raise NotImplementedError

    def log_lower(self, y: Expr) -> Expr:
        """log P(Y <= y), for any `y`."""
        raise NotImplementedError

    def log_upper(self, y: Expr) -> Expr:
        """log P(Y > y), for any `y`."""
        raise NotImplementedError

    def log_between(self, low: Expr, high: Expr) -> Expr:
        """log P(low < Y <= high), accurate in either tail."""
        raise NotImplementedError

    def quantile(self, p: Expr) -> Expr:
        raise NotImplementedError

    def expectation(self) -> Expr:
        raise NotImplementedError

    def variance(self) -> Expr:
        raise NotImplementedError

    def draw(self, rng: np.random.Generator, value: Evaluator) -> Floats:
        raise NotImplementedError

    def guesses(self, sample: Sample) -> list[Guess]:
        raise NotImplementedError
