"""Plain words for why a fit has no maximum."""

import math

import numpy as np

from likelier.arrays import Mask
from likelier.errors import DataError, FitError, LikelierError
from likelier.inference.precision import has_lost_curvature
from likelier.inference.solution import Solution, Status
from likelier.likelihood.protocol import Effort
from likelier.model.bound import Model
from likelier.optimize.tolerances import HIGHER, LARGEST_LOG, REMOTE, SPIKE_GROWTH


def failure(model: Model | None, solution: Solution, problem: int) -> LikelierError:
    """The error for a problem in which the search found no maximum."""
    status, group, likelihood = solution.status[problem], np.array([problem]), solution.likelihood
    if _is_unbounded(solution, problem):
        return FitError(
            "The likelihood has no maximum: it grows without limit. That happens when the model "
            "can match some or all of the data exactly, so that a spread shrinks to 0 or a density "
            "becomes infinite. Use a simpler model or more data, or bound or fix a parameter.",
            "unbounded",
        )
    coordinates = likelihood.parameters
    tilt = coordinates.tilt(solution.maximum.x[problem])
    if status == Status.NOT_CONVERGED and (np.abs(tilt) > LARGEST_LOG).any():
        return FitError(
            f"At the maximum, {coordinates.names[np.abs(tilt).argmax()]} is beyond the range of "
            "numbers, 1e-300 to 1e300. Measure the predictor from a point within the data, as in "
            "exp(b*(year - 2000)). The multiplier is then the value at that point."
        )
    if has_lost_curvature(likelihood, solution.maximum[group], group)[0]:
        return FitError(
            "No maximum could be verified: some rows are so much more precise than the others that "
            "rounding hides what the others say. Fit a narrower range of the data. If a minute "
            "error is meant to force the curve through a point, make it about a thousandth of the "
            "other errors, which does that as well."
        )
    if model is not None and model.has_latent:
        return _latent_failure(model, solution, problem)
    peak, space = solution.maximum[group], solution.objective.space
    stopped = space.at_numerical_bound(peak.x, group)[0] & space.logged
    if model is not None and peak.withheld[0] > HIGHER and stopped.any():
        name, value = (each[stopped.argmax()] for each in (coordinates.names, peak.x[0]))
        return FitError(
            f"The likelihood is still rising where {name} reaches {math.exp(value):.0e}, which is "
            "as far as it can be followed. To go further, give it a log link, as in "
            f"log({name.partition('[')[0]}) ~ 1."
        )
    if status == Status.INVALID_DATA and model is not None:
        own = model.on(model.rows.of_groups(group))
        starts = likelihood.starts(group, Effort.THOROUGH)[0]
        tried = [own.pointwise(x[None]) == -math.inf for x in starts if not np.isnan(x).any()]
        if (rows := _among_all(model, problem, np.all(tried, axis=0))).any():
            return DataError(
                f"The model cannot produce {model.table.rows_called(rows)}: the likelihood there "
                "is 0 at every parameter value tried. Check those rows, and any bounds and fixed "
                "values.",
                model.table.row_numbers[rows],
            )
    if model is not None and (infinite := _infinite_predictor(model, problem)):
        return infinite
    advice = (
        "Try giving start values or bounds, or a simpler model."
        if model is not None
        else "The function must be smooth near its peak. Try other start values, or give bounds."
    )
    return FitError(f"No maximum of the likelihood could be verified. {advice}")


def _infinite_predictor(model: Model, problem: int) -> DataError | None:
    """It can leave a row certain, and so possible, but with no slope."""
    specification, table = model.layout.specification, model.table
    arguments = [e for each in specification.observations for e in each.family.expressions]
    for name in filter(table.is_numeric, sorted(specification.columns_in(arguments))):
        if (rows := np.isinf(table.numbers(name)) & (model.rows.group == problem)).any():
            message = f"No maximum was found: {name} is infinite in {table.rows_called(rows)}."
            return DataError(message, table.row_numbers[rows])
    return None


def _among_all(model: Model, problem: int, chosen: Mask) -> Mask:
    """Some rows of one problem, among those of them all."""
    found = np.zeros(len(model.rows), bool)
    found[model.rows.offsets[problem] + np.flatnonzero(chosen)] = True
    return found


def _is_unbounded(solution: Solution, problem: int) -> bool:
    """An integral loses its digits on the way up a spike, and one that has not converged can pass
    for a spike. So there the evidence is a steady gain as a scale shrinks.
    """
    likelihood, status = solution.likelihood, solution.status[problem]
    if likelihood.method is None:
        return bool(status == Status.UNBOUNDED)
    peak, space = solution.maximum[np.array([problem])], solution.objective.space
    shrunk = space.logged & (space.log_sizes(peak.x, np.array([problem])) < -REMOTE)
    rising = (shrunk & (peak.gradient < -SPIKE_GROWTH)).any()
    return bool(rising and status != Status.INVALID_DATA and not likelihood.structure.bounded)


def _latent_failure(model: Model, solution: Solution, problem: int) -> LikelierError:
    likelihood, group = solution.likelihood, np.array([problem])
    if (lost := likelihood.structure.out_of_reach(solution.maximum[group], group)[0]).any():
        return FitError(
            f"The likelihood keeps rising as {model.coordinates.names[lost.argmax()]} grows, "
            "beyond where its integral can be computed. That happens when the responses within "
            "each level never differ. If each level has one outcome, give it one row and no "
            "random effect."
        )
    if solution.status[problem] == Status.INVALID_DATA and not model.call.reml:
        starts = likelihood.starts(group, Effort.THOROUGH)[0]
        tried = [likelihood.contributions(x, problem).values == -math.inf for x in starts]
        impossible = np.all(tried, axis=0)[model.on(model.rows.of_groups(group)).units]
        if (rows := _among_all(model, problem, impossible)).any():
            return DataError(
                f"The model cannot produce {model.table.rows_called(rows)} together: their "
                "likelihood is 0 at every value tried, of the parameters and of the latent "
                "variables that they share.",
                model.table.row_numbers[rows],
            )
    return FitError(
        "No maximum of the likelihood could be verified. The integral over a latent variable may "
        "not converge, as when some of its values put an argument out of range or a response "
        "outside the support. Try a link such as log or logit, start values, or a simpler model."
    )
