"""The methods paragraph of a fit's report."""

from collections.abc import Iterator, Sequence

from likelier.api import wording
from likelier.api.naming import NamedModel
from likelier.api.prose import model_sentences
from likelier.api.views.criterion import criterion_named
from likelier.api.views.findings import Findings
from likelier.data import Stack
from likelier.errors import listing
from likelier.frames import pd
from likelier.render import digits
from likelier.render.document import Block

_STATISTICS = {
    "pearson": "Pearson's statistic",
    "deviance": "the deviance",
    "anderson-darling": "the Anderson-Darling statistic",
}


def methods_of(
    findings: Findings, intervals: str, test_method: str, tables: Sequence["pd.DataFrame"]
) -> list[Block]:
    """`intervals` says what kind they are, and `test_method` is that of their p-values."""
    fit, robust = findings.fit, findings.robust
    named, variance = fit._named, fit._residual_variance
    first, about_model = f"The likelihood {fit.model} was maximised", list[str]()
    if isinstance(named, NamedModel):
        size = digits.counted(fit.nobs, "observation")
        first = f"The model was fitted to {size} by {criterion_named(fit.reml)}"
        about_model = [
            *_rows(named),
            *model_sentences(named.model.layout.specification, named.model),
        ]
    tests = list(dict.fromkeys(wording.test_named(t.method, t.robust) for t in findings.tests))
    if any(found.pvalue is not None for found in findings.parameters):
        tests = list(dict.fromkeys([*tests, wording.test_named(test_method, bool(robust))]))
    fixed = wording.assignments(fit.fixed.items())
    return wording.methods(
        first,
        *about_model,
        f"The latent variables were integrated out by {fit._integral.called}."
        if fit._integral
        else "",
        f"Some parameters were held fixed: {fixed}." * bool(fixed),
        "" if variance is None else f"The residual variance was estimated as {variance:.4g}.",
        f"Uncertainty is given as {intervals} confidence intervals." * bool(findings.parameters),
        f"Errors were clustered by {robust.cluster} ({robust.n_clusters:,} clusters)."
        if robust and robust.cluster
        else "",
        f"Hypotheses were assessed with {listing(tests)} tests." * bool(tests),
        *dict.fromkeys(_table(table, bool(robust), fit.reml) for table in tables),
    )


def _rows(named: NamedModel) -> Iterator[str]:
    model = named.model
    if named.where:
        yield f"Only rows with {wording.filter_text(named.where)} were used."
    specification = model.layout.specification
    if left_out := model.rows_left_out:
        were, lags = (
            "was" if left_out == 1 else "were",
            " or no earlier row" * bool(specification.lags),
        )
        yield f"{digits.counted(left_out, 'row')} with missing values{lags} {were} left out."
    if isinstance(named.table, Stack):
        each = [f"{model.count(r)[0]:,.0f} of {r.label}" for r in model.by_row]
        yield f"The observations, {listing(each)}, shared one likelihood."
    if specification.serial_lags:
        yield "The likelihood of each row was conditional on the earlier values in its series."
    if model.call.weights:
        yield f"Each row counted as many times as its value of {model.call.weights}."


def _table(table: "pd.DataFrame", robust: bool, reml: bool) -> str:
    about = table.attrs
    method = about["options"].get("method")
    refitted = ", of fits by full maximum likelihood" * (reml and method != "wald")
    match about["table"]:
        case "terms":
            return (
                "Each term was tested after all others that do not contain it (type II), with "
                f"{wording.test_named(method, robust)} tests{refitted}."
            )
        case "means":
            stated = "the stated values or " * bool(about["options"]["at"])
            return (
                "Marginal means give equal weight to the levels of other factors on the scale of "
                f"the link, with numeric predictors at {stated}their means."
            )
        case "contrasts":
            adjust = wording.ADJUSTMENTS.get(about["options"]["adjust"])
            how = f"with p-values adjusted by {adjust}" if adjust else "unadjusted for multiplicity"
            named = wording.test_named(method, robust)
            return f"Contrasts were assessed with {named} tests{refitted}, {how}."
        case "goodness" if len(used := table.index[table["pvalue"].notna()]):
            simulated = (
                f", calibrated by {about['simulated']:,} parametric bootstrap simulations where "
                "the chi-square distribution did not hold"
            )
            return (
                f"Goodness of fit was assessed with {listing([_STATISTICS[name] for name in used])}"
                f"{simulated * bool(about['simulated'])}."
            )
    return ""
