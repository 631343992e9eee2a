"""Fit one model to every group of a table."""

from collections.abc import Mapping, Sequence
from typing import Any

from likelier.api.group_table import Job, fit_table
from likelier.api.intervals import method_name
from likelier.api.option_checks import texts
from likelier.choices import Alternative, Integration, Method
from likelier.errors import ModelError
from likelier.inference.bootstrap import SIMULATIONS, Simulation
from likelier.inference.confidence import DEFAULT_LEVEL
from likelier.inference.reference import probability
from likelier.kernel import count_fit
from likelier.model.call import ModelCall
from likelier.model.options import Options
from likelier.progress import step


def fit_groups(
    model: str,
    data: Any,
    by: str | Sequence[str],
    complete: bool = False,
    level: float = DEFAULT_LEVEL,
    method: Method = "profile",
    derive: str | Sequence[str] = (),
    *,
    test: str | None = None,
    alternative: Alternative = "two-sided",
    where: Mapping[str, Any] | None = None,
    weights: str | None = None,
    bounds: Mapping[str, Any] | None = None,
    fixed: Mapping[str, float] | None = None,
    start: Mapping[str, float] | None = None,
    integration: Integration = "auto",
    reml: bool = False,
    simulations: int = SIMULATIONS,
    seed: int | None = 0,
    progress: bool = True,
) -> Any:
    """Fit a model to each group of rows, all in one batch. The answers are those of `fit`.

    The table has a row for each parameter of each group: the `by` columns, parameter, estimate, se,
    lower, upper, loglik, nobs, status and note. A group that cannot be fitted has the status
    "unbounded", "not_converged", "invalid_data" or "no_data", and does not stop the others.
    Given a Dask DataFrame, the result is a lazy Dask DataFrame.

    Args:
        by: The columns whose values make the groups.
        complete: Whether to add the combinations of those values that have no rows.
        level, method: As for `Fit.interval`.
        derive: Expressions of the parameters, each of which gets rows of its own.
        test, alternative: A hypothesis to test in each group. It adds statistic, df and pvalue.
        progress: Whether long work shows its progress, if standard error is a terminal.
    """
    job = Job(
        ModelCall(
            model, Options.read(start, bounds, fixed), weights, integration=integration, reml=reml
        ),
        texts(by),
        probability(level, "level"),
        method_name(method),
        texts(derive),
        test,
        alternative,
        Simulation.of(simulations, seed),
    )
    if not job.by:
        raise ModelError("by needs at least one column.")
    count_fit()
    with step("Fitting groups", progress):
        if hasattr(data, "__dask_graph__"):
            from likelier.api.partitions import fit_partitions

            return fit_partitions(job, data, where, complete)
        return fit_table(job, data, where, complete)
