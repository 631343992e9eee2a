"""The table of results for groups, gathered a batch at a time."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import numpy as np

from likelier import progress
from likelier.api import notes, small_samples, wording
from likelier.api.failures import failure
from likelier.api.hypotheses import test_method
from likelier.api.intervals import interval_method
from likelier.api.lack_of_fit import chi_square, chi_square_notes
from likelier.api.latent_results import LAPLACE_NOTE
from likelier.api.prose import model_sentences
from likelier.choices import LAPLACE
from likelier.data import Stack, Table, load_all, select
from likelier.errors import DataError, FitError, LikelierError, ModelError
from likelier.frames import pd
from likelier.inference.bootstrap import Simulation
from likelier.inference.equations import read_hypothesis
from likelier.inference.estimates import Kind, Request
from likelier.inference.fitted import Fitted, solve, with_higher_peaks
from likelier.inference.likelihood_ratio import HypothesisTest
from likelier.inference.pvalues import decide, side_of
from likelier.inference.search import start_from
from likelier.inference.solution import STATUS_WORDS, Solution, Status
from likelier.likelihood.providers import likelihood_of
from likelier.likelihood.quantities import quantity_of
from likelier.model.binning import Cut
from likelier.model.bound import Model
from likelier.model.call import ModelCall
from likelier.model.dispersion import overdispersion
from likelier.model.encoding import TermEncoder
from likelier.model.grouping import Batch, Binder, Groups, StackBinder
from likelier.model.misfit import at_points
from likelier.model.namespace import Namespace
from likelier.model.specification import Hidden
from likelier.records import dataclass

Columns = dict[str, Any]
Read = TypeVar("Read")
RESULTS = ("parameter", "estimate", "se", "lower", "upper", "loglik", "nobs", "status", "note")
TESTS = ("statistic", "df", "pvalue")


@dataclass(frozen=True)
class Job:
    """What to do with each group."""

    call: ModelCall
    by: tuple[str, ...]
    level: float
    method: str
    derive: tuple[str, ...]
    test: str | None
    alternative: str
    simulation: Simulation

    @property
    def columns(self) -> tuple[str, ...]:
        return RESULTS + (TESTS if self.test is not None else ())

    def heading(self, column: str) -> str:
        """What a `by` column is called in the results, which have names of their own."""
        return f"{column} (data)" if column in self.columns else column

    def about(self, table: Table, where: Mapping[str, Any] | None) -> dict[str, Any]:
        """The `attrs` of the results, from which they can be drawn and reported."""
        specification = self.call.specify(table)
        return {
            "kind": "groups",
            "description": wording.sentences(*model_sentences(specification)),
            "model": self.call.text,
            "source": table.source,
            "by": [self.heading(table.require(name)) for name in self.by],
            "level": self.level,
            "method": self.method,
            "test": self.test,
            "alternative": self.alternative,
            "columns": specification.given_columns,
            "where": dict(where or {}),
            "weights": self.call.weights,
            "fixed": dict(self.call.options.fixed),
            "reml": self.call.reml,
        }


def fit_table(
    job: Job, data: Any, where: Mapping[str, Any] | None, complete: bool
) -> "pd.DataFrame":
    table = select(load_all(data), where)
    by = [table.require(name) for name in job.by]
    groups = Groups.of(table, by, complete)
    if not len(groups):
        raise DataError("No row has a value in every `by` column.")
    columns, n_placed = fit_all(job, table, groups, table)
    group = columns.pop("group")
    keys = [_distinct(key.values)[key.codes[group]] for key in groups.keys]
    frame = pd.DataFrame(dict(zip(map(job.heading, by), keys, strict=True)) | columns)
    frame.attrs = job.about(table, where) | {"rows_left_out": len(table) - n_placed}
    return frame


def _distinct(values: Sequence[object]) -> Any:
    """Labels in their natural type, unless it would round two long numbers to one."""
    typed = pd.Series(list[Any](values))
    return typed.to_numpy() if typed.is_unique else np.array(values, dtype=object)


def fit_all(job: Job, table: Table, groups: Groups, levels: Table) -> tuple[Columns, int]:
    """The results, with the `group` of each, and how many rows of data were not left out.

    `levels` shows the levels of the whole data, of which `table` may be a part.
    """
    fitter = _Fitter(job, levels)
    binder = (
        StackBinder(job.call, table, groups, job.by)
        if isinstance(table, Stack)
        else Binder(job.call, table, groups)
    )
    done = 0
    for batch in binder.batches():
        progress.count("groups", done, len(groups))
        fitter.add(batch)
        done += len(batch.groups)
    unknowns = binder.specification.unknowns.values()
    names = list(dict.fromkeys(u.name for u in unknowns if not isinstance(u, Hidden)))
    return fitter.finish(len(groups), names), binder.n_placed


def _words(text: str, count: int) -> Any:
    return np.full(count, text, dtype=object)


class _Fitter:
    def __init__(self, job: Job, table: Table) -> None:
        self._job, self._table = job, table
        self._first_levels: dict[str, str] = {}
        self._parts: list[Columns] = []
        self._failures: list[tuple[int, int, LikelierError]] = []
        self._names: dict[str, None] = {}
        self._unread: dict[str, ModelError | None] = {}
        """For each of the user's texts, why no group so far could read it. None once one has."""

    def add(self, batch: Batch) -> None:
        model = batch.model
        if isinstance(model, DataError):
            self._failures.append((int(batch.groups[0]), 0, model))
            return
        likelihood = likelihood_of(model)
        coordinates, namespace = model.coordinates, Namespace.of(model.layout)
        self._names |= dict.fromkeys(np.array(coordinates.names, dtype=object)[coordinates.free])
        for name in model.call.options.names:
            if name not in model.layout.specification.named:
                self._read(name, namespace.quantity)

        def work(fitted: Fitted) -> tuple[Solution, list[Columns]]:
            solution = fitted.solution
            return solution, self._infer(model, namespace, fitted) if len(solution.problems) else []

        start = start_from(likelihood, model.layout.start)
        solution, parts = with_higher_peaks(partial(solve, likelihood, start), work)
        self._parts += [part | {"group": batch.groups[part["group"]]} for part in parts]
        for k in np.flatnonzero(solution.status > Status.UNIDENTIFIED).tolist():
            error = failure(model, solution, k)
            self._failures.append((int(batch.groups[k]), int(model.nobs[k]), error))

    def _read(self, text: str, read: Callable[[str], Read]) -> Read | None:
        """A text may name a level that only some groups have. If none does, it is an error."""
        try:
            found = read(text)
        except ModelError as error:
            self._unread.setdefault(text, error)
            return None
        self._unread[text] = None
        return found

    def _infer(self, model: Model, namespace: Namespace, fitted: Fitted) -> list[Columns]:
        solution = fitted.solution
        count, about_model = (
            len(solution.problems),
            [self._baselines(model), *notes.default_notes(model)],
        )
        shared = {
            "group": solution.problems,
            "loglik": solution.loglik[solution.problems],
            "nobs": model.nobs[solution.problems].astype(np.int64),
            "status": STATUS_WORDS[solution.status[solution.problems]],
            "note": _remarks(model, fitted, self._job.method) + " ".join(["", *about_model]),
        }
        if self._job.test is not None:
            tests = self._tests(namespace, solution, self._job.test)
            shared |= tests | {"note": shared["note"] + " " + tests["note"]}
        names = [model.coordinates.names[k] for k in solution.free]
        parts = [self._rows(names, fitted.parameters, shared)] if names else []
        for text in (own for each in self._job.derive for own in namespace.expanded(each)):
            if (expr := self._read(text, namespace.quantity)) is None:
                why = _words("This group lacks a level that the expression needs.", count)
                parts.append(shared | {"parameter": _words(text, count), "note": why})
            else:
                request = Request.of(solution, quantity_of(expr, model.coordinates))
                parts.append(self._rows([text], request, shared))
        return parts or [shared | {"parameter": _words("", count)}]

    def _baselines(self, model: Model) -> str:
        """A group that lacks a factor's first level measures the same names against another."""
        words = ""
        for predictor in model.layout.predictors.values():
            encoder = predictor.encoder
            for variable, levels in (
                encoder.levels.items() if isinstance(encoder, TermEncoder) else ()
            ):
                if isinstance(variable, Cut):
                    name, usual = variable.label, variable.all_levels[0]
                else:
                    name = variable.column
                    if name not in self._first_levels:
                        self._first_levels[name] = self._first_level(model, name)
                    usual = self._first_levels[name] if variable.reference is None else levels[0]
                if levels[0] != usual:
                    words += f" The reference level of {name} is {levels[0]!r} here, not {usual!r}."
        return words

    def _first_level(self, model: Model, column: str) -> str:
        """In the whole data. A lag has the levels of its column."""
        lag = model.layout.specification.lags.get(column)
        return self._table.labels(lag.column if lag else column).levels[0]

    def _rows(self, names: Sequence[str], request: Request, shared: Columns) -> Columns:
        job, width = self._job, len(names)
        found = interval_method(job.method, job.simulation)(request, job.level)
        estimate, kinds = request.estimate, request.estimates.kind
        part = {name: np.repeat(column, width) for name, column in shared.items()}
        labels = np.resize(np.array(names, dtype=object), len(request))
        for k in {*np.flatnonzero(kinds != Kind.REGULAR).tolist(), *found.notes}:
            own = np.arange(width) + k - k % width
            # An unidentified parameter's note names the others that it is tangled with.
            own = own[kinds[own] == kinds[k] if kinds[k] == Kind.UNIDENTIFIED else own == k]
            words = notes.kind_notes(labels[own].tolist(), kinds[own], estimate[own])
            part["note"][k] = " ".join([*words, found.notes.get(k, ""), part["note"][k]])
        part |= {"parameter": labels, "estimate": estimate, "se": request.se}
        return part | {"lower": found.ends[:, 0], "upper": found.ends[:, 1]}

    def _tests(self, namespace: Namespace, solution: Solution, text: str) -> Columns:
        job = self._job
        equations = self._read(text, lambda hypothesis: read_hypothesis(hypothesis, namespace))
        if equations is None:
            why = "This group lacks a level that the hypothesis needs."
            return {"note": _words(why, len(solution.problems))}
        method = test_method(job.method)
        side = side_of(job.alternative, equations)
        found = decide(HypothesisTest(solution, equations), side, method, job.simulation)
        columns = {name: np.array([getattr(d, name) for d in found], dtype=float) for name in TESTS}
        return columns | {"note": np.array([decision.note for decision in found], dtype=object)}

    def finish(self, n_groups: int, unknowns: list[str]) -> Columns:
        """All the columns, in the order of the groups. `unknowns` serve if nothing was fitted."""
        for error in self._unread.values():
            if error is not None and not self._job.call.partial:
                raise error
        parts = [*self._parts, self._unfitted(n_groups, list(self._names) or unknowns)]
        order = np.argsort(np.concatenate([part["group"] for part in parts]), kind="stable")
        columns = {
            name: np.concatenate([p.get(name, np.full(len(p["group"]), np.nan)) for p in parts])[
                order
            ]
            for name in ("group", *self._job.columns)
        }
        tidy = [" ".join(text.split()) for text in columns["note"]]
        return columns | {"note": np.array(tidy, dtype=object)}

    def _unfitted(self, n_groups: int, parameters: list[str]) -> Columns:
        status, note = (
            _words(STATUS_WORDS[Status.NO_DATA], n_groups),
            _words("There are no complete rows.", n_groups),
        )
        nobs, unfitted = np.zeros(n_groups, np.int64), np.ones(n_groups, bool)
        for part in self._parts:
            unfitted[part["group"]] = False
        for k, count, error in self._failures:
            status[k] = (
                error.status if isinstance(error, FitError) else STATUS_WORDS[Status.INVALID_DATA]
            )
            note[k], nobs[k] = str(error), count
        names = np.array([*parameters, *self._job.derive] or [""], dtype=object)
        group = np.repeat(np.flatnonzero(unfitted), len(names))
        columns = {"nobs": nobs[group], "status": status[group], "note": note[group]}
        return columns | {"group": group, "parameter": np.resize(names, len(group))}


def _remarks(model: Model, fitted: Fitted, method: str) -> Any:
    """For each group with a maximum, the notes that are not about any one parameter."""
    solution, groups = fitted.solution, fitted.solution.problems
    found = _words("", len(groups))
    own = model if len(groups) == model.rows.n_groups else model.on(model.rows.of_groups(groups))
    x, how = solution.maximum.x[groups], solution.likelihood.method
    if how is not None and how.name == LAPLACE:
        found[:] = LAPLACE_NOTE
    elif not model.has_latent:
        dispersed = overdispersion(own, at_points(x), fitted.nparams)
        for k, note in (dispersed | chi_square_notes(chi_square(own, x, fitted.nparams))).items():
            found[k] = note
        for k, note in notes.caution_notes(own, at_points(x)):
            found[k] = f"{found[k]} {note}".strip()
    kinds = fitted.kinds
    for k in np.flatnonzero(solution.status[groups] == Status.BOUNDARY).tolist():
        found[k] = " ".join([*notes.constraint_note(model, Status.BOUNDARY, kinds[k]), found[k]])
    if method in small_samples.UNCORRECTED:
        found = found + " " + np.array(small_samples.few_rows(model, fitted), dtype=object)
    return found
