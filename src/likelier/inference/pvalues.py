"""P-values by each method, for each problem in which a hypothesis is tested."""

import math
from dataclasses import replace

import numpy as np

from likelier.arrays import Floats
from likelier.choices import ALTERNATIVES
from likelier.errors import ModelError, choices
from likelier.inference.bootstrap import Simulation, simulated_roots, upper_tail
from likelier.inference.equations import Equation
from likelier.inference.likelihood_ratio import HypothesisTest
from likelier.inference.reference import Reference
from likelier.inference.rstar import NOT_REGULAR, modified_root
from likelier.inference.sandwich import leverage_note
from likelier.records import dataclass

NO_REFERENCE = "No chi-square distribution holds here, since {}. Use method='bootstrap'."

_NO_STATISTIC = {
    "lr": "No maximum could be verified under the null hypothesis.",
    "wald": "There is no standard error here, so no Wald test. Use the likelihood ratio.",
    "score": "The null is not regular, so there is no score test. Use the likelihood ratio.",
    "rstar": NOT_REGULAR,
}
_NO_ROBUST_STATISTIC = (
    "There is no robust test. It needs estimates with standard errors, and more clusters or rows "
    "behind them than there are equations."
)


@dataclass(frozen=True)
class Decision:
    statistic: float
    """On the chi-square scale."""
    root: float
    """Its square root, with the sign of left - right. NaN for several equations."""
    df: int
    pvalue: float = math.nan
    reference: Reference | None = None
    note: str = ""
    simulated: Floats | None = None
    """The signed root in each simulated data set."""


def side_of(alternative: str, equations: list[Equation]) -> float:
    name = str(alternative).replace(".", "-").replace("_", "-")
    if name not in ALTERNATIVES:
        raise ModelError(f"There is no alternative {alternative!r}.{choices(name, ALTERNATIVES)}")
    side = ALTERNATIVES[name]
    if side and len(equations) > 1:
        raise ModelError("A one-sided alternative needs a single equation.")
    if side * equations[0].sign * equations[0].edge > 0:
        raise ModelError(f"The null is at the edge of the range, so nothing can be {name}.")
    return side


def why_no_reference(on_boundary: int, vanishing: int) -> str:
    if vanishing:
        return NO_REFERENCE.format("some parameters mean nothing under the null")
    return NO_REFERENCE.format(
        f"the null puts {on_boundary} parameters on the edge of their ranges"
    )


def boundary_note(reference: Reference) -> str:
    return f"The null is on the boundary, so the p-value is from {reference}."


def decide(
    test: HypothesisTest, side: float, method: str, simulation: Simulation
) -> list[Decision]:
    if method == "rstar" and len(test.equations) > 1:
        raise ModelError("r* tests a single equation. For several, use method='bootstrap'.")
    if test.is_restricted and method != "wald":
        raise ModelError(
            "REML likelihoods whose fixed effects differ cannot be compared. To test a fixed "
            "effect, fit without reml, or use method='wald'."
        )
    roots = _roots(test, method)
    found = [_refer(test, k, float(root), side, method) for k, root in enumerate(roots)]
    if method == "bootstrap":
        return [_calibrate(test, k, d, side, simulation) for k, d in enumerate(found)]
    return found


def _roots(test: HypothesisTest, method: str) -> Floats:
    if method == "rstar":
        return modified_root(test)
    statistic = (
        test.score if method == "score" else test.wald if method == "wald" else test.deviance
    )
    return np.copysign(np.sqrt(statistic), test.direction)


def _refer(test: HypothesisTest, k: int, root: float, side: float, method: str) -> Decision:
    df, reference = test.df(k), test.reference(k)
    found = Decision(root**2, root if len(test.equations) == 1 else math.nan, df)
    if math.isnan(root) and test.solution.sandwich is not None:
        return replace(found, note=_NO_ROBUST_STATISTIC)
    if math.isnan(root):
        return replace(found, note=_NO_STATISTIC.get(method, _NO_STATISTIC["lr"]))
    if math.isinf(root):
        note = "The data are impossible under the null hypothesis."
        return replace(found, pvalue=float(side * root < 0), reference=reference, note=note)
    if df < 1:
        return replace(
            found, note="The data say nothing about this hypothesis: it is not identified."
        )
    if reference is None:
        return replace(found, note=why_no_reference(test.on_boundary, test.vanishing(k)))
    note = boundary_note(reference) if test.on_boundary else ""
    if test.solution.sandwich is not None:
        note = f"{note} {leverage_note(test.robust[k][1])}".strip()
    if not side:
        pvalue = reference.tail(root**2)
    elif test.on_boundary or df > 1:
        pvalue = reference.tail(root**2) if side * root > 0 else 1.0
    else:
        pvalue = math.erfc(side * root / math.sqrt(2)) / 2
    return replace(found, pvalue=pvalue, reference=reference, note=note)


def _calibrate(
    test: HypothesisTest, k: int, found: Decision, side: float, simulation: Simulation
) -> Decision:
    if not math.isfinite(found.statistic) or found.df < 1:
        return found
    solution, null = test.solution, [equation[k : k + 1] for equation in test.held]
    x = test.null.maximum.x[k]
    simulated = simulated_roots(solution.likelihood, test.problems[k], x, null, simulation)
    sign = test.equations[0].sign
    roots = sign * simulated.roots
    if conditions := [equation.held(1) for equation in test.conditions]:
        # The seed makes the same data sets again.
        given = simulated_roots(solution.likelihood, test.problems[k], x, conditions, simulation)
        roots = np.sqrt(np.maximum(roots**2 - given.roots**2, 0))
    if side:
        pvalue = upper_tail(side * roots, side * found.root)
    elif found.reference == Reference.of(1) and len(test.equations) == 1:
        pvalue = min(2 * min(simulated.tail(s, sign * found.root) for s in (-1, 1)), 1.0)
    else:
        pvalue = upper_tail(np.abs(roots), math.sqrt(found.statistic))
    return replace(found, pvalue=pvalue, reference=None, note=failure_note(roots), simulated=roots)


def failure_note(statistics: Floats) -> str:
    failed = np.count_nonzero(np.isnan(statistics))
    return (
        f"{failed:,} of {len(statistics):,} simulated data sets had no maximum." if failed else ""
    )
