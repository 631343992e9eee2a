"""Tests of hypotheses."""

import math
from dataclasses import dataclass, field
from typing import Any

from likelier.api import wording
from likelier.api.intervals import choice
from likelier.api.naming import NamedLikelihood
from likelier.api.reference_picture import reference_panel
from likelier.api.result import Result
from likelier.arrays import Floats
from likelier.choices import ALTERNATIVES, TEST_METHODS
from likelier.inference.bootstrap import Simulation
from likelier.inference.equations import read_hypothesis
from likelier.inference.likelihood_ratio import HypothesisTest
from likelier.inference.pvalues import decide, side_of
from likelier.inference.reference import Reference, probability
from likelier.inference.solution import Solution
from likelier.render import digits
from likelier.render.document import Block, Facts, Heading, Notes, Paragraph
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
    robust: bool = False
    """Whether it is from the sandwich. The likelihood ratio then means nothing, and is NaN."""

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
        return [reference_panel(self)]

    def _blocks(self) -> list[Block]:
        return describe_test(self)

    def _content(self) -> Record:
        return {name: value for name, value in vars(self).items() if name != "simulated"} | {
            "reject": self.reject,
            "likelihood_ratio": self.likelihood_ratio,
            "conclusion": conclusion(self),
        }


def conclusion(test: Test) -> str:
    level = f"at the {digits.percent(test.alpha)} level"
    if test.reject is None:
        verdict = "There is no p-value, so the test reaches no conclusion."
    elif test.reject:
        verdict = f"The data reject {test.hypothesis} {level}."
    else:
        verdict = (
            f"The data do not reject {test.hypothesis} {level}. That does not show that it is true."
        )
    if not 0 < test.log_ratio < math.inf:
        return verdict
    return (
        f"{verdict} The data are {digits.from_log(test.log_ratio)} times as likely at the estimate "
        "as under the hypothesis."
    )


def describe_test(test: Test) -> list[Block]:
    reference = str(test.reference or f"{test.df} df")
    if test.simulated is not None:
        reference = f"compared with {digits.counted(len(test.simulated), 'simulated data set')}"
    facts = [
        ("Alternative", wording.SIDES.get(test.alternative, "")),
        ("Statistic", f"{digits.decimals(test.statistic, 3)} ({reference})"),
        ("p-value", digits.pvalue(test.pvalue, test.statistic)),
        ("Likelihood ratio", "" if math.isnan(test.log_ratio) else digits.from_log(test.log_ratio)),
    ]
    return [
        Heading(wording.test_title(test.hypothesis, test.method, test.robust)),
        Facts(facts),
        Paragraph(conclusion(test)),
        Notes([test.note] if test.note else []),
    ]


def test_method(name: str) -> str:
    return "lr" if name == "profile" else choice(name, TEST_METHODS, "test method")


def run_test(
    named: NamedLikelihood,
    solution: Solution,
    hypothesis: str,
    alternative: str,
    alpha: float,
    method: str,
    simulation: Simulation,
) -> Test:
    method, alpha = test_method(method), probability(alpha, "alpha")
    test = HypothesisTest(solution, read_hypothesis(hypothesis, named.namespace))
    side = side_of(alternative, test.equations)
    (found,) = decide(test, side, method, simulation)
    robust = solution.sandwich is not None
    no_ratio = robust or test.is_restricted
    return Test(
        hypothesis=hypothesis,
        alternative=next(name for name, value in ALTERNATIVES.items() if value == side),
        method=method,
        alpha=alpha,
        statistic=found.statistic,
        signed_root=found.root,
        df=found.df,
        pvalue=found.pvalue,
        null_loglik=math.nan if no_ratio else float(test.null.loglik[0]),
        log_ratio=math.nan if no_ratio else float(test.deviance[0] / 2),
        reference=found.reference,
        note=found.note,
        simulated=found.simulated,
        robust=robust,
    )
