"""Whether a model fits: the table of tests, and the notes that come unasked."""

import numpy as np

from likelier.algebra import Expr, Function, fn, scalar, transform
from likelier.api import tables, wording
from likelier.arrays import Floats, Ints, spread_out
from likelier.errors import listing
from likelier.frames import pd
from likelier.inference import pvalues
from likelier.inference.goodness import Goodness, Verdict
from likelier.inference.reference import chi_square_tail
from likelier.model.bound import Model
from likelier.model.misfit import (
    ANDERSON_DARLING,
    PEARSON,
    FittedAt,
    Misfit,
    at_points,
    has_known_errors,
)
from likelier.model.response import Response
from likelier.render import digits

_CLEARLY = 0.001
_NEVER_BY_CHANCE, _WORTH_SIMULATING = 6.0, 2.0
"""Anderson-Darling statistics. The first has a p-value of 0.001 if no parameter was estimated, and
estimating them makes it smaller."""
_MATERIAL = 0.01
"""That statistic for each row. Enough rows would show a misfit that is too slight to matter."""
_ROWS_SCREENED = 1000
_ROWS_FOR_EACH_PARAMETER = 10
_CONFIRMATIONS = 499
_LOG_PHI_BY_ROW = Function("log_Phi_by_row", np.vectorize(scalar.log_Phi, [float]))


def goodness_table(goodness: Goodness, simulations: int | None, seed: int | None) -> "pd.DataFrame":
    model, found = goodness.model, goodness.verdicts(list(goodness.statistics), simulations, seed)
    frame = pd.DataFrame(
        [(each.statistic, each.df, each.pvalue) for each in found.values()],
        pd.Index(list(found), name="test"),
        ["statistic", "df", "pvalue"],
    )
    notes = [
        wording.sentences(
            _how(verdict), _too_close(name, verdict), _scope(model, goodness.statistics[name])
        )
        for name, verdict in found.items()
    ]
    description = wording.sentences(
        "A small p-value is evidence against the model. A large one does not show it is right.",
        "Rows with the same predictors are pooled." * goodness.is_pooled,
        "Fitted values use each level's own effects." * model.has_latent,
    )
    simulated = max(0 if v.simulated is None else len(v.simulated) for v in found.values())
    options = {"simulations": simulations, "seed": seed}
    return tables.described_table(
        frame, "goodness", description, notes, options, simulated=simulated
    )


def _how(verdict: Verdict) -> str:
    if (simulated := verdict.simulated) is None:
        return verdict.why_none
    beyond = not (simulated >= verdict.statistic).any() and not np.isnan(verdict.pvalue)
    return wording.sentences(
        f"The p-value is from {len(simulated):,} simulations.",
        "None was as far from its fit, so the true p-value may be far smaller." * beyond,
        pvalues.failure_note(simulated),
    )


def _too_close(name: str, verdict: Verdict) -> str:
    close = name != ANDERSON_DARLING and verdict.pvalue > 1 - _CLEARLY
    return "The data scatter far less than the model says, which is a misfit too." * bool(close)


def _scope(model: Model, responses: tuple[Response, ...]) -> str:
    whole = all(response in responses for response in model.by_row)
    return "" if whole else f"This is of {listing([each.label for each in responses])} alone."


def chi_square(model: Model, x: Floats, nparams: Ints) -> tuple[Floats, Floats] | None:
    """Its value and degrees of freedom in each group, if every response has known errors."""
    if model.has_latent or not all(map(has_known_errors, model.responses)):
        return None
    misfit = Misfit(model.rows, at_points(x))
    observed = (response.observed(model.rows) for response in model.responses)
    count = np.sum([rows.total(np.ones(len(rows))) for rows in observed], axis=0)
    return misfit(PEARSON, model.responses), count - nparams


def chi_square_notes(found: tuple[Floats, Floats] | None) -> dict[int, str]:
    """From `chi_square`, for each group that scatters clearly more than its errors allow."""
    if found is None:
        return {}
    return {
        k: (
            f"The model does not fit: chi-square is {value:,.1f} on {df:,.0f} df, and the p-value "
            f"is {digits.pvalue(pvalue)}. Either the model is wrong or the errors are larger than "
            "stated, so the intervals cannot be trusted. Look at the residuals, or estimate a "
            "factor on the errors, as in sd=k*error."
        )
        for k, (value, df) in enumerate(np.column_stack(found).tolist())
        if value > df >= 1 and (pvalue := chi_square_tail(value, int(df))) < _CLEARLY
    }


def shape_notes(goodness: Goodness) -> list[str]:
    """For each response whose residuals clearly have the wrong distribution."""
    model, levels, notes = goodness.model, goodness.levels, list[str]()
    # Known errors are judged by chi-square, which says in which way they are wrong.
    screened = [r for r in goodness.statistics.get(ANDERSON_DARLING, ()) if not has_known_errors(r)]
    for response in screened:
        rows = response.within(model.rows)
        rows = rows.take(spread_out(rows.group, _ROWS_SCREENED))
        drawn = levels.drawn(rows, np.random.default_rng(0)) if model.has_latent else rows
        misfit = Misfit(drawn, _without_scipy(at_points(levels.x[None])), at_edge=goodness.at_edge)
        ample = model.count(response)[0] >= _ROWS_FOR_EACH_PARAMETER * goodness.fitted.nparams[0]
        (value,) = misfit(ANDERSON_DARLING, (response,))
        if not value > max(_WORTH_SIMULATING, _MATERIAL * rows.weights.sum()):
            continue
        if (ample and value > _NEVER_BY_CHANCE) or _is_confirmed(goodness):
            notes.append(
                f"The model does not fit: {model.observation(response).called} is not distributed "
                f"as {response.family.name} says (by the Anderson-Darling test). Look at the Q-Q "
                "plot and the residuals, and try another family or more terms."
            )
    return notes


def _without_scipy(fitted: FittedAt) -> FittedAt:
    """On the few rows screened, a loop takes a hundredth of the time of importing SciPy."""

    def swapped(node: Expr) -> Expr:
        return _LOG_PHI_BY_ROW(*node.args) if node.function is fn.log_Phi else node

    return lambda expr, rows: fitted(transform([expr], swapped)[0], rows)


def _is_confirmed(goodness: Goodness) -> bool:
    """By simulation, if that takes only a moment."""
    model, quick = goodness.model, goodness.affordable_simulations >= 2 * _CONFIRMATIONS
    if not quick or model.has_latent or len(model.by_row) > 1:
        return False
    (verdict,) = goodness.verdicts([ANDERSON_DARLING], _CONFIRMATIONS, 0).values()
    return verdict.pvalue <= 1 / (_CONFIRMATIONS + 1)
