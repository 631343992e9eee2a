"""What every kind of likelihood provides. Inference is written against this and nothing else."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import TYPE_CHECKING, Protocol

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.model.bound import Model
from likelier.model.coordinates import Coordinates
from likelier.optimize.maximum import Maximum
from likelier.optimize.objective import Objective
from likelier.records import dataclass

if TYPE_CHECKING:
    from likelier.integration.methods import Method
    from likelier.integration.posterior import Posterior
    from likelier.likelihood.recession import Cone

ONLY_PROBLEM = np.zeros(1, np.intp)


class Effort(Enum):
    QUICK = auto()
    THOROUGH = auto()


@dataclass(frozen=True)
class Contributions:
    """The independent units of one problem, which need not be rows."""

    values: Floats
    """Each unit's log-likelihood."""
    scores: Floats
    """Its gradient, if that was asked for."""
    weights: Floats
    """How many times it occurs."""
    unreplicated: Floats | None = None
    """With scores, the information in any measurements that belong to no unit. They have no
    replicates to show their variance, so they are not in the scores."""


@dataclass(frozen=True)
class SpecialCase:
    """A simpler model within a likelihood, which has a maximum whatever the data."""

    starts: Floats
    """One for each problem."""
    held: Mask
    """The coordinates that keep their starting values in it."""
    idle: Mask
    """Those that can each take any value and leave its maximum as high."""


class Structure:
    """What the form of a likelihood proves about it. This base class proves nothing."""

    unimodal = False
    """Whether every local maximum is the global one, with or without a parameter held."""
    multimodal = False
    """Whether it is of a kind that usually has several local maxima."""
    bounded = False
    """Whether it is a probability, which cannot grow without limit."""
    periodic = False
    """Whether far-apart points can give the same distribution through a cycle."""

    def cones(self, x: Floats, problems: Ints) -> list[Cone | None]:
        """At each maximum, every direction that loses nothing, or None if that cannot be shown."""
        return [None] * len(x)

    def keeps_rays(self, x: Floats, peaks: Floats, problems: Ints) -> Mask:
        """Whether the local rays of the cone at each peak are still the best way at each point."""
        return np.zeros(len(x), bool)

    def special_cases(self, problems: Ints) -> list[SpecialCase]:
        """Those whose maxima a free climb may miss, as where a mixture has lost a component."""
        return []

    def sensitivity(self, x: Floats, problems: Ints) -> Floats | None:
        """Gram matrices of the Jacobian of the distribution's arguments, if they are known."""
        return None

    def labelled(
        self, objective: Objective, x: Floats, problems: Ints, reference: Floats
    ) -> tuple[Objective, Floats]:
        """The objective kept to one labelling of any symmetric parts, and points relabelled so.

        `reference` has a point for every problem, which chooses its labels. NaN leaves the choice.
        """
        return objective, x

    def exchanged(self, x: Floats, problems: Ints) -> list[Floats]:
        """The points with the labels of two parts exchanged, for each pair that allows it."""
        return []

    def binding(self, maximum: Maximum, problems: Ints) -> tuple[Mask, Mask]:
        """Which maxima are against an edge of the support, and against any other inequality."""
        return np.zeros(len(problems), bool), np.zeros(len(problems), bool)

    def out_of_reach(self, maximum: Maximum, problems: Ints) -> Mask:
        """Which coordinates have run to a limit that the objective cannot be followed towards."""
        return np.zeros(maximum.x.shape, bool)

    def cancelled_curvature(self, x: Floats, problems: Ints) -> Floats:
        """For each coordinate, that of very precise rows, which an integral takes away again."""
        return np.zeros(x.shape)

    def is_singular(self, x: Floats, problems: Ints) -> Mask:
        """Which maxima have a singular covariance matrix, though no correlation is 1 or -1."""
        return np.zeros(len(problems), bool)

    def snapped(self, x: Floats, problems: Ints) -> Floats:
        """The points, with each coordinate that all but equals 0 or a data value set to it."""
        return x


CanonicalParameter = Callable[[Floats, Ints], tuple[Floats, Floats]]
"""Its value and Jacobian at some points, given the place of each among the maxima."""


class Likelihood(Protocol):
    """A log-likelihood for each of several problems: groups of rows, or simulated data sets.

    A method that a kind of likelihood cannot provide raises a `ModelError` that says why.
    """

    parameters: Coordinates
    nobs: Floats
    """For each problem."""

    @property
    def model(self) -> Model | None: ...

    @property
    def method(self) -> Method | None:
        """How it is integrated, if it is."""

    def posterior(self, x: Floats) -> Posterior:
        """Of the latent variables of the only problem."""

    @property
    def objective(self) -> Objective: ...

    @property
    def structure(self) -> Structure: ...

    def centre(self, problems: Ints) -> Floats:
        """A moderate point for each problem, far from any limit."""

    def starts(self, problems: Ints, effort: Effort) -> tuple[Floats, Ints]:
        """Points to climb from, and the problem of each."""

    def contributions(self, x: Floats, problem: int, order: int = 0) -> Contributions: ...

    def simulate(self, x: Floats, problem: int, count: int, rng: np.random.Generator) -> Likelihood:
        """Data sets like one problem's, made at the point `x`, each a problem of its own."""

    def with_data_of(self, simulated: Likelihood) -> Likelihood:
        """This model of the data sets that another model of the same units has simulated."""

    def expected(self, x: Floats) -> Likelihood:
        """The expected log-likelihood of data made at `x`."""

    def replicated(self, copies: int) -> Likelihood:
        """A study with several copies of each unit, from which to simulate."""

    def information(self, x: Floats, problems: Ints) -> Floats:
        """The expected information where that is defined, and otherwise the observed."""

    def information_by_cluster(self, x: Floats, cluster: Ints) -> Iterator[tuple[Ints, Floats]]:
        """Some clusters of the only problem's units at a time, with their observed information."""

    def score_products(self, x: Floats, problems: Ints) -> Floats:
        """The sum of the outer products of the units' scores."""

    def canonical_parameter(self, maxima: Floats, problems: Ints) -> CanonicalParameter:
        """That of the exponential family which is tangent to each problem at its data."""
