"""Tests of hypotheses."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import Any

from likelier.api import reference_picture, wording
from likelier.api.intervals import method_name
from likelier.api.naming import NamedLikelihood
from likelier.api.result import Result
from likelier.arrays import Floats
from likelier.choices import ALTERNATIVES
from likelier.inference.bootstrap import Simulation
from likelier.inference.equations import read_hypothesis
from likelier.inference.likelihood_ratio import HypothesisTest
from likelier.inference.pvalues import decide, side_of
from likelier.inference.reference import Reference, probability
from likelier.inference.solution import Solution
from likelier.render import digits
from likelier.render.document import Block, Facts, Heading, Notes, Paragraph
from likelier.render.export import Record
from likelier.render.plots import canvas

_NOTABLE = 0.01
"""A p-value below this is also shown in sigmas."""


@dataclass(frozen=True, eq=False, repr=False)
class Test(Result):
    """A test of a null hypothesis. A p-value that is NaN is explained in `note`."""

    __test__ = False

    hypothesis: str
    """The null, as it was written."""
    alternative: str
    """One of "two-sided", "less" and "greater"."""
    method: str
    """One of "lr", "wald", "score", "rstar" and "bootstrap"."""
    alpha: float
    """The level of the decision."""
    statistic: float
    """On the chi-square scale, whatever the method and the alternative."""
    signed_root: float
    """Its square root, positive if the left side is estimated to be the greater."""
    df: int
    """The degrees of freedom."""
    pvalue: float
    """The chance, under the null, of a statistic at least as extreme."""
    null_loglik: float
    """The highest log-likelihood under the null."""
    log_ratio: float
    """The log of `likelihood_ratio`, which stays finite when that overflows."""
    reference: Reference | None
    """The distribution behind the p-value. None for the bootstrap, or if none holds."""
    note: str
    """What is unusual."""
    simulated: Floats | None = field(default=None, repr=False)
    """For the bootstrap, the signed root in each simulated data set."""
    robust: bool = False
    """Whether it is from the sandwich. The likelihood ratio then means nothing, and is NaN."""
    _on_boundary: bool = False

    @property
    def reject(self) -> bool | None:
        """Whether the p-value is below `alpha`. None if there is no p-value."""
        return None if math.isnan(self.pvalue) else self.pvalue < self.alpha

    @property
    def sigmas(self) -> float:
        """The p-value as a number of standard deviations of a normal distribution.

        It counts two tails, or one if the alternative is one-sided or the null is on a boundary.
        For one equation it is then the root of the statistic, however small the p-value.
        """
        from scipy.special import ndtri_exp

        reference, one_sided = self.reference, self.alternative != "two-sided"
        if one_sided and reference == Reference.of(1):
            return ALTERNATIVES[self.alternative] * self.signed_root
        log_tail = math.log(self.pvalue) if self.pvalue else -math.inf
        if reference is not None and self.pvalue < 1 and math.isfinite(self.statistic):
            log_tail = reference.log_tail(self.statistic)
        if not (one_sided or self._on_boundary):
            log_tail -= math.log(2)
        # On a boundary, no excess at all is 0 sigmas.
        return 0.0 if log_tail == 0 else float(-ndtri_exp(log_tail)) + 0.0

    @property
    def likelihood_ratio(self) -> float:
        """How many times more likely the data are at the estimate than under the null."""
        return math.inf if self.log_ratio > 709 else math.exp(self.log_ratio)

    def plot(self, ax: Any = None, *, title: str | None = None) -> Any:
        """Draw the statistic on its reference or bootstrap distribution, with the tail shaded."""
        return canvas.draw(self._panels(), ax, title)

    def _panels(self) -> list[canvas.Panel]:
        return [reference_picture.reference_panel(self)]

    def _blocks(self) -> list[Block]:
        return describe_test(self)

    def _content(self) -> Record:
        hidden = "simulated", "_on_boundary"
        return {name: value for name, value in vars(self).items() if name not in hidden} | {
            "sigmas": self.sigmas,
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
        ("Significance", f"{test.sigmas:.2f} sigma" if test.pvalue < _NOTABLE else ""),
        ("Likelihood ratio", "" if math.isnan(test.log_ratio) else digits.from_log(test.log_ratio)),
    ]
    return [
        Heading(wording.test_title(test.hypothesis, test.method, test.robust)),
        Facts(facts),
        Paragraph(conclusion(test)),
        Notes([test.note] if test.note else []),
    ]


def test_method(name: str) -> str:
    return "lr" if (found := method_name(name)) == "profile" else found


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
        _on_boundary=bool(test.on_boundary),
    )
