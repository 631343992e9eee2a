"""Fit a model, or a Python function."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from likelier import progress
from likelier.api import failures
from likelier.api.fit import Fit
from likelier.api.latent_results import check_range
from likelier.api.naming import NamedFunction, NamedLikelihood, NamedModel
from likelier.api.peak import Optimization
from likelier.api.values import Values
from likelier.choices import Integration, Optimizer, Returns
from likelier.errors import FitError
from likelier.inference.curvature import curvature_at
from likelier.inference.estimates import Kind
from likelier.inference.fitted import solve
from likelier.inference.search import Start, start_from
from likelier.kernel import count_fit
from likelier.likelihood import of_function
from likelier.likelihood.protocol import ONLY_PROBLEM, Effort
from likelier.likelihood.providers import likelihood_of
from likelier.model.call import ModelCall
from likelier.model.options import Options
from likelier.optimize import newton
from likelier.optimize.named import optimizer_name, propose

_TO_MINIMISE = (
    "If it is a negative log-likelihood, pass returns='nll', and if it is twice that or a "
    "chi-square, returns='deviance'. For a plain sum of squares, return the residuals and pass "
    "returns='residuals'."
)


@progress.step("Fitting the model")
def fit(
    model: str,
    data: Any,
    where: Mapping[str, Any] | None = None,
    weights: str | None = None,
    bounds: Mapping[str, Any] | None = None,
    fixed: Mapping[str, float] | None = None,
    start: Mapping[str, float] | None = None,
    optimizer: Optimizer = "auto",
    *,
    integration: Integration = "auto",
    reml: bool = False,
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
        integration: For latent variables: "exact", "laplace", or "auto" for the first wherever it
            is possible.
        reml: Whether to fit a Normal linear model by restricted maximum likelihood.

    Raises:
        ModelError: The model text or an option is mistaken.
        DataError: The data cannot be read, or the model cannot produce some rows.
        FitError: There is no maximum, or none could be verified.
    """
    method = optimizer_name(optimizer)
    options = Options.read(start, bounds, fixed)
    call = ModelCall(model, options, weights, integration=integration, reml=reml)
    count_fit()
    named = NamedModel.read(call, data, where)
    check_range(named.model, named.likelihood)
    return fitted_by(named, start_from(named.likelihood, named.model.layout.start), method)


@progress.step("Fitting the function")
def fit_function(
    function: Callable[..., Any],
    start: Mapping[str, float],
    returns: Returns = "loglik",
    bounds: Mapping[str, Any] | None = None,
    fixed: Mapping[str, float] | None = None,
    gradient: Callable[..., Any] | None = None,
    optimizer: Optimizer = "auto",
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
    named = NamedFunction(
        of_function.UserFunction(function, gradient, returns, Options.read(start, bounds, fixed))
    )
    try:
        found = fitted_by(named, Start(named.likelihood.centre(ONLY_PROBLEM), ONLY_PROBLEM), method)
    except FitError as error:
        _check_sign(named.user, error.status)
        raise
    if (found._fitted.kinds >= Kind.EDGE).any():
        _check_sign(named.user, "unbounded")
    return found


def _check_sign(user: of_function.UserFunction, status: str) -> None:
    """A function with no peak inside its bounds, but a clear trough, is upside down."""
    returns = user.returns
    if returns == "residuals":
        return
    flipped = likelihood_of(replace(user, returns="nll" if returns == "loglik" else "loglik"))
    peak = newton.maximize(flipped.objective, flipped.centre(ONLY_PROBLEM), ONLY_PROBLEM)
    shape = curvature_at(flipped.objective, peak, ONLY_PROBLEM)
    if shape.regular[0] and not shape.on_bound.any():
        found, advice = (
            ("minimum", _TO_MINIMISE)
            if returns == "loglik"
            else ("maximum", "If it is a log-likelihood, pass returns='loglik'.")
        )
        raise FitError(
            f"The function seems to have the wrong sign: with returns={returns!r} it has no best "
            f"point, but it has a clear {found}. {advice}",
            status,
        ) from None


def fitted_by(named: NamedLikelihood, start: Start | None, method: str) -> Fit:
    likelihood, record = named.likelihood, None
    if method != "auto" and named.parameters:
        first = (likelihood.starts(ONLY_PROBLEM, Effort.QUICK)[0] if start is None else start.x)[0]
        x, evaluations, why = propose(method, likelihood.objective, first)
        reached = likelihood.parameters.natural(x)[likelihood.parameters.free]
        loglik = float(likelihood.objective(x[None], ONLY_PROBLEM, 0).value[0])
        record = Optimization(method, Values(named.parameters, reached), loglik, evaluations, why)
        start = Start(
            np.array([first, x]), np.zeros(2, np.intp), False if start is None else start.given
        )
    fitted = solve(likelihood, start)
    solution = fitted.solution
    if not len(solution.problems):
        raise failures.failure(named.model, solution, 0)
    record = record or Optimization(
        method,
        Values(named.parameters, fitted.estimates[0]),
        float(solution.loglik[0]),
        int(solution.maximum.evaluations[0]),
        "Newton's method, from automatic starts, left no gain that rounding could not explain.",
    )
    return Fit(named, fitted, record)
