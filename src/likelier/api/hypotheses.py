"""Tests of hypotheses."""

import math
from dataclasses import dataclass, field
from typing import Any

from likelier.api.intervals import choice
from likelier.api.result import Result
from likelier.api.subject import Subject
from likelier.api.views import wording
from likelier.arrays import Floats
from likelier.choices import ALTERNATIVES, TEST_METHODS
from likelier.inference.bootstrap import Simulation
from likelier.inference.decisions import decide, side_of
from likelier.inference.equations import read_hypothesis
from likelier.inference.hypotheses import Trial
from likelier.inference.reference import Reference, probability
from likelier.inference.solution import Solution
from likelier.render.document import Block
from likelier.render.export import Record
from likelier.render.plots.canvas import Panel, draw


@dataclass(frozen=True, eq=False, repr=False)
class Test(Result):
    """A test of a null hypothesis. A p-value that is NaN is explained in `note`."""

    __test__ = False

    hypothesis: str
    alternative: str
    method: str
    alpha: float
    statistic: float
    """On the chi-square scale, whatever the method and the alternative."""
    signed_root: float
    """Its square root, positive if the left side is estimated to be the greater."""
    df: int
    pvalue: float
    null_loglik: float
    log_ratio: float
    """The log of `likelihood_ratio`, which stays finite when that overflows."""
    reference: Reference | None
    """The distribution behind the p-value. None for the bootstrap, or if none holds."""
    note: str
    simulated: Floats | None = field(default=None, repr=False)
    """For the bootstrap, the signed root in each simulated data set."""

    @property
    def reject(self) -> bool | None:
        """Whether the p-value is below `alpha`. None if there is no p-value."""
        return None if math.isnan(self.pvalue) else self.pvalue < self.alpha

    @property
    def likelihood_ratio(self) -> float:
        """How many times more likely the data are at the estimate than under the null."""
        return math.inf if self.log_ratio > 709 else math.exp(self.log_ratio)

    def plot(self, ax: Any = None) -> Any:
        """Draw the statistic on its reference or bootstrap distribution, with the tail shaded."""
        return draw(self._panels(), ax)

    def _panels(self) -> list[Panel]:
        from likelier.api.views.reference_picture import reference_panel

        return [reference_panel(self)]

    def _blocks(self) -> list[Block]:
        return wording.describe_test(self)

    def _content(self) -> Record:
        return {name: value for name, value in vars(self).items() if name != "simulated"} | {
            "reject": self.reject,
            "likelihood_ratio": self.likelihood_ratio,
            "conclusion": wording.conclusion(self),
        }


def test_method(name: str) -> str:
    return "lr" if name == "profile" else choice(name, TEST_METHODS, "test method")


def run_test(
    subject: Subject,
    solution: Solution,
    hypothesis: str,
    alternative: str,
    alpha: float,
    method: str,
    simulation: Simulation,
) -> Test:
    method, alpha = test_method(method), probability(alpha, "alpha")
    trial = Trial(solution, read_hypothesis(hypothesis, subject.namespace))
    side = side_of(alternative, trial.equations)
    (found,) = decide(subject.model, trial, side, method, simulation)
    return Test(
        hypothesis=hypothesis,
        alternative=next(name for name, value in ALTERNATIVES.items() if value == side),
        method=method,
        alpha=alpha,
        statistic=found.statistic,
        signed_root=found.root,
        df=found.df,
        pvalue=found.pvalue,
        null_loglik=float(trial.null.loglik[0]),
        log_ratio=float(trial.deviance[0] / 2),
        reference=found.reference,
        note=found.note,
        simulated=found.simulated,
    )
