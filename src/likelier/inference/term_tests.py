"""Type II tests: each term after all the others that do not contain it (Nelder, 1977).

The statistic and its degrees of freedom are differences between two nulls: that without the term
and those that contain it, and that without only the latter.
"""

import functools
import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from likelier.algebra import REAL, extent
from likelier.arrays import Floats
from likelier.errors import ModelError
from likelier.inference.bootstrap import Simulation
from likelier.inference.equations import Equation, equation_of
from likelier.inference.likelihood_ratio import HypothesisTest
from likelier.inference.pvalues import Decision, decide
from likelier.inference.redundancy import redundant_directions
from likelier.inference.solution import Solution, Status
from likelier.likelihood.protocol import ONLY_PROBLEM
from likelier.likelihood.quantities import LinearQuantities
from likelier.model.coordinates import PLAIN, Scales
from likelier.model.term_hypotheses import Equality, TermHypothesis
from likelier.optimize.matrices import lengths
from likelier.optimize.tolerances import LOOSE_TIE, TIE
from likelier.records import dataclass

_ADDS_NOTHING = (
    "This term cannot be tested: in these data it adds nothing to the other terms. It is aliased "
    "with them, has one level, or is fixed."
)
_HELD_AWAY = (
    "This term cannot be tested: a bound or a fixed value keeps it, or a term that contains it, "
    "from being left out."
)
_ORTHOGONAL = 1e-8
"""The cosine below which an equation does not change along an aliased direction."""


@dataclass
class _Conditional(HypothesisTest):
    """What a null costs beyond the one that is `given`, whose equations it includes."""

    given: HypothesisTest

    @property
    def conditions(self) -> list[Equation]:
        return self.given.equations

    @cached_property
    def deviance(self) -> Floats:
        return _rise(self.null.deviance, self.given.deviance)

    @cached_property
    def wald(self) -> Floats:
        return _rise(super().wald, self.given.wald)

    def df(self, k: int) -> int:
        return max(self.removed(k) - self.given.removed(k), int(self.deviance[k] > 10 * TIE))

    def vanishing(self, k: int) -> int:
        return super().vanishing(k) - self.given.vanishing(k)

    @property
    def on_boundary(self) -> int:
        return super().on_boundary - self.given.on_boundary


@np.errstate(invalid="ignore")
def _rise(whole: Floats, given: Floats) -> Floats:
    """A fall shows that the larger model's maximum was missed."""
    rise = whole - given
    return np.where(rise < -LOOSE_TIE, np.nan, np.where(rise < TIE, 0.0, rise))


def decide_terms(
    solution: Solution, hypotheses: Sequence[TermHypothesis], method: str, simulation: Simulation
) -> list[Decision]:
    coordinates = solution.likelihood.parameters

    @functools.cache
    def equation(equality: Equality) -> Equation | None:
        """None if fixed values make it hold already."""
        gap = extent(equality[0] - equality[1], coordinates.known)
        return None if gap.low == gap.high == 0 else equation_of(*equality, coordinates)

    def equations(equalities: list[Equality], linear: bool) -> list[Equation]:
        found = list(filter(None, map(equation, equalities)))
        aliased = solution.status[0] == Status.UNIDENTIFIED
        return (
            _estimable(solution, found)
            if found and linear and aliased and method == "wald"
            else found
        )

    def decided(term: TermHypothesis) -> Decision:
        try:
            whole, given = (equations(each, term.linear) for each in (term.equalities, term.given))
        except ModelError:
            return Decision(math.nan, math.nan, 0, note=_HELD_AWAY)
        untestable = Decision(math.nan, math.nan, 0, note=_ADDS_NOTHING)
        if len(whole) == len(given):
            return untestable
        test = HypothesisTest(solution, whole)
        if given:
            test = _Conditional(solution, whole, HypothesisTest(solution, given))
        (found,) = decide(test, 0.0, method, simulation)
        return found if found.df > 0 else untestable

    return list(map(decided, hypotheses))


def _estimable(solution: Solution, equations: list[Equation]) -> list[Equation]:
    """The combinations of some linear equations that have standard errors."""
    x, (aliased,) = redundant_directions(solution, ONLY_PROBLEM)
    unit = solution.objective.space.unit[0]
    slopes = np.vstack([each.difference(x, ONLY_PROBLEM, 1)[1] for each in equations])
    slopes /= lengths(slopes * unit)[:, None]
    axes, sizes, _ = np.linalg.svd(slopes @ (aliased / lengths(aliased.T / unit)))
    rows = axes.T[np.count_nonzero(sizes > _ORTHOGONAL) :] @ slopes
    scales = Scales.of([PLAIN], [REAL])
    return [Equation.at_zero(LinearQuantities(row[None], scales)) for row in rows]
