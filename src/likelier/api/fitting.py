"""Fit a model, or a Python function."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from likelier.api.fit import Fit, Optimization
from likelier.api.notes import failure
from likelier.api.subject import FunctionSubject, ModelSubject, Subject
from likelier.api.values import Values
from likelier.arrays import Floats
from likelier.errors import FitError
from likelier.estimate.curvature import examine
from likelier.estimate.function import FunctionProblem, UserFunction
from likelier.estimate.maximiser import maximise
from likelier.estimate.optimizers import optimizer_name, propose
from likelier.estimate.problem import ONLY_GROUP
from likelier.inference.fitting import completed_start, solve
from likelier.inference.locate import Kind
from likelier.model.options import Options
from likelier.model.recipe import Recipe


def fit(
    model: str,
    data: Any,
    where: Mapping[str, Any] | None = None,
    weights: str | None = None,
    bounds: Mapping[str, Any] | None = None,
    fixed: Mapping[str, float] | None = None,
    start: Mapping[str, float] | None = None,
    optimizer: str = "auto",
) -> Fit:
    """Fit a model such as "Deaths ~ Binomial(n=Cases, p=p)" by maximum likelihood.

    Args:
        model: The model's text. A name that is a column is data, and any other is a parameter.
        data: A path, a mapping of columns, or a pandas, polars or Arrow table.
        where: The value, or list of values, that a column must hold for a row to be used.
        weights: A column that says how many times each row occurs.
        bounds: The (low, high) limits of any parameters.
        fixed: The values of any parameters that are not to be estimated.
        start: Values to start from, for any of the parameters. None are needed.
        optimizer: "auto", "newton", "bfgs", "l-bfgs-b", "nelder-mead", "brent", "annealing" or
            "grid". The point that it finds is polished and verified.

    Raises:
        ModelError: The model text or an option is mistaken.
        DataError: The data cannot be read, or the model cannot produce some rows.
        FitError: There is no maximum, or none could be verified.
    """
    method = optimizer_name(optimizer)
    subject = ModelSubject.read(
        Recipe(model, Options.read(start, bounds, fixed), weights), data, where
    )
    return _fitted(
        subject, completed_start(subject.problem, ONLY_GROUP, subject.model.layout.start), method
    )


def fit_function(
    function: Callable[..., Any],
    start: Mapping[str, float],
    returns: str = "loglik",
    bounds: Mapping[str, Any] | None = None,
    fixed: Mapping[str, float] | None = None,
    gradient: Callable[..., Any] | None = None,
    optimizer: str = "auto",
) -> Fit:
    """Maximise a likelihood of your own.

    Args:
        function: Takes the parameters by keyword, and returns a total or one value a row.
        start: A value for every parameter that is not fixed.
        returns: What the function gives: "loglik", its negative "nll", "deviance", or "residuals"
            for least squares with the variance profiled out.
        bounds: The (low, high) limits of any parameters. The function is never called outside them.
        fixed: The values of any parameters that are not to be estimated.
        gradient: Takes the same keywords, and returns the derivatives of what `function` returns,
            by name or in the order of `start`. Without it, derivatives are numerical.
        optimizer: As for `fit`.
    """
    method = optimizer_name(optimizer)
    subject = FunctionSubject(
        UserFunction(function, gradient, returns, Options.read(start, bounds, fixed))
    )
    try:
        found = _fitted(subject, subject.problem.centre(ONLY_GROUP)[None], method)
    except FitError as error:
        _check_sign(subject.problem, error.status)
        raise
    if (found._solution.kinds >= Kind.EDGE).any():
        _check_sign(subject.problem, "unbounded")
    return found


def _check_sign(problem: FunctionProblem, status: str) -> None:
    """A function with no peak inside its bounds, but a clear trough, is upside down."""
    returns = problem.user.returns
    if returns == "residuals":
        return
    flipped = FunctionProblem(
        replace(problem.user, returns="nll" if returns == "loglik" else "loglik")
    )
    peak = maximise(flipped, flipped.centre(ONLY_GROUP), ONLY_GROUP)
    if (
        peak.sound[0]
        and (shape := examine(flipped, peak, ONLY_GROUP)).regular[0]
        and not shape.held.any()
    ):
        found, advice = (
            ("minimum", "If it is a negative log-likelihood, pass returns='nll'.")
            if returns == "loglik"
            else ("maximum", "If it is a log-likelihood, pass returns='loglik'.")
        )
        raise FitError(
            f"The function seems to have the wrong sign: with returns={returns!r} it has no best "
            f"point, but it has a clear {found}. {advice}",
            status,
        ) from None


def _fitted(subject: Subject, preferred: Floats | None, method: str) -> Fit:
    problem, record = subject.problem, None
    if method != "auto" and subject.parameters:
        start = (problem.starts(ONLY_GROUP, False) if preferred is None else preferred)[0, 0]
        x, evaluations, why = propose(method, problem, start)
        reached = Values(
            subject.parameters, problem.coordinates.natural(x)[problem.coordinates.free]
        )
        record = Optimization(
            method, reached, float(problem.values(x[None], ONLY_GROUP)[0]), evaluations, why
        )
        preferred = np.array([[x, start]])
    solution = solve(problem, ONLY_GROUP, preferred)
    if not len(solution.which):
        raise failure(subject.model, solution.optimum, 0)
    record = record or Optimization(
        method,
        Values(subject.parameters, solution.estimates[0]),
        float(solution.loglik[0]),
        int(solution.optimum.peak.evaluations[0]),
        "Newton's method, from automatic starts, left no gain that rounding could not explain.",
    )
    return Fit(subject, solution, record)
