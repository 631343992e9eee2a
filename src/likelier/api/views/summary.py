"""A fit with all that was asked of it, as one thing to print, export or hand in."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from likelier.api import wording
from likelier.api.intervals import NUMBERS, interval_table
from likelier.api.naming import NamedLikelihood, NamedModel
from likelier.api.result import Result, gallery, records_of
from likelier.api.views import effects as effect_views
from likelier.api.views import fit_methods, fit_tables, pictures
from likelier.api.views.criterion import title_of
from likelier.api.views.findings import Findings
from likelier.choices import Picture, Residual
from likelier.data import Stack
from likelier.errors import listing
from likelier.frames import pd
from likelier.render import digits
from likelier.render.document import Block, Facts, Heading, Notes
from likelier.render.export import Record
from likelier.render.plots import canvas
from likelier.render.plots.scales import Scale
from likelier.version import __version__

_STATUSES = {
    "ok": "ok (the maximum was verified)",
    "boundary": "boundary (the maximum is at the edge of what is possible)",
    "unidentified": "unidentified (the data cannot determine every parameter)",
}


@dataclass(frozen=True, eq=False, repr=False)
class Summary(Findings, Result):
    """What `Fit.summary` returns."""

    predictions: pd.DataFrame | None = None
    """The table from `predict` that it was given."""
    effects: pd.DataFrame | None = None
    """Each level's latent values, if they were asked for."""
    tables: tuple[pd.DataFrame, ...] = ()
    """Any of terms, means, contrasts, goodness of fit and correlations, in that order."""
    side: str = "both"
    """That of its intervals."""
    _test_method: str = "lr"

    _passed_on = ("kind", "of", "scale", "against", "response", "residuals", "pulls", "band")

    @cached_property
    def _title(self) -> str:  # type: ignore[override]
        return title_of("fit", self.fit.reml)

    @property
    def notes(self) -> tuple[str, ...]:
        """What is unusual about the fit and about these intervals."""
        own = [f"{i.name}: {i.remark}" for i in self.parameters if i.remark]
        derived = [f"{i.name}: {i.note}" for i in self.derived if i.note]
        return (*self._shared_notes, *own, *derived)

    @property
    def _shared_notes(self) -> tuple[str, ...]:
        caution = self.robust._caution if self.robust else self.fit._caution(self.method)
        return tuple(filter(None, (*self._estimation._fit_notes, caution)))

    @property
    def _called(self) -> str:
        return wording.intervals_named(self.level, self.method, bool(self.robust), self.side)

    @cached_property
    def _tables(self) -> list[fit_tables.FitTable]:
        return [fit_tables.FitTable(table) for table in self.tables]

    @property
    def _source(self) -> str:
        return self.fit._source

    def _blocks(self) -> list[Block]:
        fit, clusters = self.fit, ("Clusters", self.robust._basis if self.robust else "")
        integral = fit._integral.facts() if fit._integral else []
        blocks: list[Block] = [
            Facts([*setting(fit._named), *integral, clusters, ("Status", _STATUSES[fit.status])])
        ]
        if intervals := self.parameters + self.derived:
            blocks += [Heading(f"Estimates, with {self._called} intervals")]
            blocks += interval_table(intervals, "Quantity" if self.derived else "Parameter")
        blocks += [Facts(self._quality()), Notes(self.notes)]
        for part in (*self.tests, *self._tables):
            blocks += part._blocks()
        if self.predictions is not None:
            blocks += _predictions(self.predictions)
        if self.effects is not None:
            blocks += effect_views.effects_table(self.effects)
        return blocks

    def _quality(self) -> list[tuple[str, str]]:
        fit, optimizer = self.fit, self.fit.optimizer
        reached = (
            f"{optimizer.method} reached {digits.decimals(optimizer.loglik)} in "
            f"{digits.counted(optimizer.evaluations, 'evaluation')}. {optimizer.message}"
        )
        variance = fit._residual_variance
        return [
            ("Residual variance", "" if variance is None else digits.general(variance, 6)),
            ("Chi-square", _chi_square_text(fit._chi_square)),
            ("REML log-likelihood" if fit.reml else "Log-likelihood", digits.decimals(fit.loglik)),
            ("Deviance (-2 log-likelihood)", digits.decimals(fit.deviance)),
            ("AIC", f"{digits.decimals(fit.aic)} ({digits.counted(fit.nparams, 'parameter')})"),
            ("Optimiser", "" if optimizer.method == "auto" else reached),
        ]

    def _content(self) -> Record:
        fit = self.fit
        numbers = ("status", "nobs", "nparams", "loglik", "deviance", "aic", "aicc", "bic")
        return {
            "model": fit.model,
            "data": _data(fit._named),
            **{name: getattr(fit, name) for name in numbers},
            "reml": fit.reml,
            "integration": fit.integration,
            "integral": fit._integral and fit._integral.content(),
            "residual_variance": fit._residual_variance,
            "chi_square": fit._chi_square,
            "estimates": fit.estimates,
            "fixed": fit.fixed,
            "level": self.level,
            "method": self.method,
            "side": self.side,
            "parameters": [interval._content() for interval in self.parameters],
            "derived": [interval._content() for interval in self.derived],
            "tests": [test._content() for test in self.tests],
            "robust": self.robust and self.robust._content(),
            "predictions": None if self.predictions is None else records_of(self.predictions),
            "effects": None if self.effects is None else records_of(self.effects),
            **{name: self._rows_of(name) or None for name in fit_tables.TITLES},
            "notes": self.notes,
            "optimizer": vars(fit.optimizer),
            "version": __version__,
        }

    def _rows_of(self, name: str) -> list[Record]:
        return [row for table in self._tables if table.name == name for row in table._records()]

    def _records(self) -> Sequence[Record]:
        if self._tables:
            return self._tables[0]._records()
        if self.predictions is not None:
            return records_of(self.predictions)
        if self.effects is not None:
            return records_of(self.effects)
        fit = self.fit
        shared = {"loglik": fit.loglik, "nobs": fit.nobs, "status": fit.status}
        records: list[Record] = []
        for found in self.parameters + self.derived:
            about_fit = [note for note in self._shared_notes if note not in found.note]
            note = " ".join([found.note, *about_fit]).strip()
            numbers = {name: getattr(found, name) for name in NUMBERS}
            numbers |= {} if found.pvalue is None else {"pvalue": found.pvalue}
            records.append({"parameter": found.name, **numbers, **shared, "note": note})
        for test in self.tests:
            columns = ("note", "hypothesis", "statistic", "df", "pvalue")
            records.append(shared | {name: getattr(test, name) for name in columns})
        return records or [shared]

    def plot(
        self,
        ax: Any = None,
        kind: Picture | None = None,
        *,
        of: str | Sequence[str] = (),
        against: str | None = None,
        response: str | None = None,
        scale: Scale | None = None,
        residuals: Residual | None = None,
        pulls: bool | None = None,
        band: bool = True,
        title: str | None = None,
    ) -> Any:
        """As `Fit.plot`, at this summary's level and by its method. `kind` may also be "test"."""
        asked = kind, of, scale, against, response, residuals, pulls, band
        return canvas.draw(
            self._panels(**dict(zip(self._passed_on, asked, strict=True))), ax, title
        )

    def _panels(self, **options: Any) -> list[canvas.Panel]:
        return pictures.summary_panels(self, pictures.Choice(**options))

    def _page(self) -> list[Block]:
        panels, notes = pictures.report_panels(self)
        panels += [
            panel for table in self._tables if table.has_picture for panel in table._panels()
        ]
        blocks = self._blocks()
        if self.fit.integration and self.effects is None:
            blocks += effect_views.reported_effects(self.fit, self.level)
        methods = fit_methods.methods_of(self, self._called, self._test_method, self.tables)
        return [*blocks, Heading("Pictures"), gallery(panels), notes, *methods]


def _chi_square_text(found: Record | None) -> str:
    if found is None:
        return ""
    words = f"{digits.decimals(found['statistic'], 3)} on {found['df']:,.0f} df"
    return f"{words} (p-value {digits.pvalue(found['pvalue'])})" if found["df"] > 0 else words


def _data(named: NamedLikelihood) -> Record | None:
    if not isinstance(named, NamedModel):
        return None
    model, several = named.model, isinstance(named.table, Stack)
    return {
        "source": named.table.source,
        "columns": model.layout.specification.columns,
        "where": named.where,
        "weights": model.call.weights,
        "rows_used": len(model.rows),
        "rows_left_out": model.rows_left_out,
        "counted_once": [response.label for response in model.responses if response.once],
    } | ({"tables": _tables(named)} if several else {})


def _tables(named: NamedModel) -> list[Record]:
    """One entry for each observation that has a table of its own."""
    model, found = named.model, list[Record]()
    for response, left_out in zip(model.responses, model.left_out, strict=True):
        if (k := model.observation(response).table) is not None:
            table, weights = named.table.parts[k], model.call.weights
            own: dict[str, Any] = {"table": table.called, "response": response.label}
            own |= {"rows_used": len(response.observed(model.rows)), "rows_left_out": left_out}
            found.append(own | {"weights": weights and table.find(weights)})
    return found


def _rows_used(counts: Record, observations: float, lagged: bool) -> str:
    used, left_out = digits.counted(counts["rows_used"], "row"), counts["rows_left_out"]
    if counts["weights"]:
        used += f" ({digits.counted(observations, 'observation')}, weighted by {counts['weights']})"
    why = "a missing value" + " or no earlier row" * lagged
    return used + (f"; {left_out:,} left out for {why}" if left_out else "; none left out")


def setting(named: NamedLikelihood) -> list[tuple[str, str]]:
    """The model, what each name in it was taken for, and the rows."""
    bounds = [
        f"{name} from {digits.exact(limits.low)} to {digits.exact(limits.high)}"
        for name, limits in named.options.bounds.items()
    ]
    names = [
        ("Parameters", listing(named.parameters, 30) or "none to estimate"),
        ("Fixed", wording.assignments(named.fixed.items())),
        ("Bounds", ", ".join(bounds)),
    ]
    if (data := _data(named)) is None:
        rows = "" if math.isnan(named.nobs) else digits.counted(named.nobs, "row")
        return [("Function", named.text), *names, ("Used", rows)]
    model = named.require_model("A summary")
    lagged, counts = bool(model.layout.specification.lags), map(model.count, model.responses)
    used = [("Used", _rows_used(data, named.nobs, lagged))]
    if "tables" in data:
        observations = {r.label: count[0] for r, count in zip(model.responses, counts, strict=True)}
        used = [
            (
                "Used" * (not k),
                f"{own['response']} in {own['table']}: "
                + _rows_used(own, observations[own["response"]], lagged),
            )
            for k, own in enumerate(data["tables"])
        ]
    return [
        ("Model", named.text),
        ("Files" if "tables" in data else "File", data["source"]),
        ("Data columns", listing(data["columns"], 30)),
        *names,
        ("Filter", wording.filter_text(data["where"])),
        *used,
        ("Counted once", listing(data["counted_once"])),
    ]


def _predictions(frame: pd.DataFrame) -> list[Block]:
    keys = [name for name in map(str, frame.columns) if name not in (*NUMBERS, "note")]
    numbers = [name for name in NUMBERS if name in frame]
    return fit_tables.table_blocks("Predictions", records_of(frame), keys, numbers, frame.attrs)
