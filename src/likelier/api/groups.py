"""Fit one model to every group of a table."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from likelier.api import notes
from likelier.api.intervals import METHODS, choice, interval_method
from likelier.arrays import Ints
from likelier.data import Table, load, select
from likelier.errors import DataError, FitError, LikelierError, ModelError
from likelier.estimate.modelled import ModelProblem
from likelier.estimate.quantities import quantity_of
from likelier.inference.bootstrap import SIMULATIONS, Simulation
from likelier.inference.decisions import decide, side_of
from likelier.inference.fitting import DEFAULT_LEVEL, completed_start, solve
from likelier.inference.hypotheses import Trial
from likelier.inference.intervals import Request
from likelier.inference.locate import Kind
from likelier.inference.null import read_hypothesis
from likelier.inference.reference import probability
from likelier.inference.solution import STATUSES, Solution, settle
from likelier.model.bound import Model
from likelier.model.grouping import Batch, Binder, Groups
from likelier.model.namespace import Namespace
from likelier.model.options import Options
from likelier.model.recipe import Recipe
from likelier.model.residuals import overdispersion

if TYPE_CHECKING:
    import pandas as pd

Columns = dict[str, Any]
RESULTS = ("parameter", "estimate", "se", "lower", "upper", "loglik", "nobs", "status", "note")
TESTS = ("statistic", "df", "pvalue")
_TEST_METHOD = {"profile": "lr"}


@dataclass(frozen=True)
class Job:
    """What to do with each group."""

    recipe: Recipe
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


def fit_groups(
    model: str,
    data: Any,
    by: str | Sequence[str],
    complete: bool = False,
    level: float = DEFAULT_LEVEL,
    method: str = "profile",
    derive: str | Sequence[str] = (),
    *,
    test: str | None = None,
    alternative: str = "two-sided",
    where: Mapping[str, Any] | None = None,
    weights: str | None = None,
    bounds: Mapping[str, Any] | None = None,
    fixed: Mapping[str, float] | None = None,
    start: Mapping[str, float] | None = None,
    simulations: int = SIMULATIONS,
    seed: int | None = 0,
    progress: bool = True,
) -> "pd.DataFrame":
    """Fit a model to each group of rows, all in one batch. The answers are those of `fit`.

    The table has a row for each parameter of each group: the `by` columns, parameter, estimate, se,
    lower, upper, loglik, nobs, status and note. A group that cannot be fitted has the status
    "unbounded", "not_converged", "invalid_data" or "no_data", and does not stop the others.

    Args:
        by: The columns whose values make the groups.
        complete: Whether to add the combinations of those values that have no rows.
        level, method: As for `Fit.interval`.
        derive: Expressions of the parameters, each of which gets rows of its own.
        test, alternative: A hypothesis to test in each group. It adds statistic, df and pvalue.
        progress: Whether long work shows a progress bar, if standard error is a terminal.
    """
    job = Job(
        Recipe(model, Options.read(start, bounds, fixed), weights),
        _texts(by),
        probability(level, "level"),
        choice(method, METHODS, "method"),
        _texts(derive),
        test,
        alternative,
        Simulation.of(simulations, seed),
    )
    if not job.by:
        raise ModelError("by needs at least one column.")
    return fit_table(job, select(load(data), where), complete, progress)


def _texts(given: Any) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(str, given))) if np.ndim(given) else (str(given),)


def fit_table(job: Job, table: Table, complete: bool, progress: bool) -> "pd.DataFrame":
    import pandas as pd

    by = [table.require(name) for name in job.by]
    if clash := [name for name in by if name in job.columns]:
        raise DataError(
            f"The results have a column {clash[0]!r} of their own. Rename it in the data."
        )
    groups = Groups.of(table, by, complete)
    if not len(groups):
        raise DataError("No row has a value in every `by` column.")
    binder = Binder(job.recipe, table, groups)
    fitter = _Fitter(job)
    with _progress(len(groups), progress) as advance:
        for batch in binder.batches():
            fitter.add(batch)
            advance(len(batch.groups))
    fallback = [unknown.name for unknown in binder.specification.unknowns.values()]
    columns = fitter.finish(len(groups), fallback)
    group = columns.pop("group")
    keys = {
        name: pd.Series(k.values).to_numpy()[k.codes[group]]
        for name, k in zip(by, groups.keys, strict=True)
    }
    frame = pd.DataFrame(keys | columns)
    frame.attrs = {
        "kind": "groups",
        "model": job.recipe.text,
        "source": table.source,
        "by": by,
        "level": job.level,
        "method": job.method,
        "test": job.test,
        "rows_left_out": len(table) - binder.n_placed,
    }
    return frame


class _Fitter:
    """Gathers the rows of the result, a batch at a time."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._parts: list[Columns] = []
        self._failures: list[tuple[int, int, LikelierError]] = []
        self._names: dict[str, None] = {}
        self._unmet: dict[str, ModelError | None] = {}
        """For each expression and option, why no group so far could use it. None once one has."""

    def add(self, batch: Batch) -> None:
        model = batch.model
        if isinstance(model, DataError):
            self._failures.append((int(batch.groups[0]), 0, model))
            return
        problem, everyone = ModelProblem(model), np.arange(len(batch.groups))
        coordinates = model.coordinates
        self._names |= dict.fromkeys(np.array(coordinates.names, dtype=object)[coordinates.free])
        for name in model.recipe.options.names:
            known = name in coordinates.names or name in model.layout.specification.named
            self._met(name, None if known else ModelError(f"No group has a parameter {name!r}."))
        optimum = solve(
            problem, everyone, completed_start(problem, everyone, model.layout.start)
        ).optimum
        solution, parts = settle(
            optimum, lambda found: self._infer(model, found) if len(found.which) else []
        )
        self._parts += [part | {"group": batch.groups[part["group"]]} for part in parts]
        for k in np.setdiff1d(everyone, solution.which).tolist():
            self._failures.append(
                (int(batch.groups[k]), int(model.nobs[k]), notes.failure(model, optimum, k))
            )

    def _met(self, text: str, error: ModelError | None) -> None:
        self._unmet[text] = error and self._unmet.get(text, error)

    def _infer(self, model: Model, solution: Solution) -> list[Columns]:
        job, namespace, which = self._job, Namespace.of(model.layout), solution.which
        find = interval_method(job.method, model, job.simulation)
        remarks = np.full(len(which), "", dtype=object)
        fitted = (
            model.on(model.rows.of_groups(which)) if len(which) < model.rows.n_groups else model
        )
        for k, note in overdispersion(
            fitted, solution.optimum.peak.x[which], solution.nparams
        ).items():
            remarks[k] = note
        for k in np.flatnonzero(solution.status == 1):
            remarks[k] = " ".join([*notes.wall_note(1, solution.kinds[k]), remarks[k]])
        shared = {
            "group": which,
            "loglik": solution.loglik,
            "nobs": model.nobs[which].astype(np.int64),
        }
        shared |= {"status": STATUSES.astype(object)[solution.status], "note": remarks}
        if job.test is not None:
            shared |= self._tests(model, solution, namespace, job.test, remarks)

        def rows(names: Sequence[str], request: Request) -> Columns:
            found, estimate, kinds = (
                find(request, job.level),
                request.estimate,
                request.located.kind,
            )
            part = {name: np.repeat(column, len(names)) for name, column in shared.items()}
            labels = np.tile(np.array(names, dtype=object), len(which))
            for k in {*np.flatnonzero(kinds != Kind.REGULAR).tolist(), *found.notes}:
                first = k - k % len(names)
                # An unidentified parameter's note names the others that it is tangled with.
                own = (
                    np.array([k])
                    if kinds[k] != Kind.UNIDENTIFIED
                    else first + np.flatnonzero(kinds[first : first + len(names)] == kinds[k])
                )
                words = notes.kind_notes(labels[own], kinds[own], estimate[own])
                part["note"][k] = " ".join([*words, found.notes.get(k, ""), part["note"][k]])
            numbers = {
                "estimate": estimate,
                "se": request.se,
                "lower": found.ends[:, 0],
                "upper": found.ends[:, 1],
            }
            return part | numbers | {"parameter": labels}

        names = [model.coordinates.names[k] for k in solution.free]
        parts = [rows(names, Request.of(solution))] if names else []
        for text in job.derive:
            try:
                quantities = quantity_of(namespace.quantity(text), model.coordinates)
            except ModelError as error:
                self._met(text, error)
                absent = np.full(
                    len(which), "This group lacks a level that the expression needs.", dtype=object
                )
                parts.append(
                    shared | {"parameter": np.full(len(which), text, dtype=object), "note": absent}
                )
            else:
                self._met(text, None)
                parts.append(rows([text], Request.of(solution, quantities)))
        return parts or [shared | {"parameter": np.full(len(which), "", dtype=object)}]

    def _tests(
        self, model: Model, solution: Solution, namespace: Namespace, text: str, remarks: Any
    ) -> Columns:
        job = self._job
        try:
            equations = read_hypothesis(text, namespace)
        except ModelError as error:
            self._met(text, error)
            remarks += " This group lacks a level that the hypothesis needs."
            return {}
        self._met(text, None)
        method, side = _TEST_METHOD.get(job.method, job.method), side_of(job.alternative, equations)
        decisions = decide(model, Trial(solution, equations), side, method, job.simulation)
        remarks += np.array([f" {decision.note}" for decision in decisions], dtype=object)
        return {
            name: np.array([getattr(d, name) for d in decisions], dtype=float) for name in TESTS
        }

    def finish(self, n_groups: int, fallback: list[str]) -> Columns:
        """All the columns, in the order of the groups. `fallback` names parameters if no fit did."""
        if error := next(filter(None, self._unmet.values()), None):
            raise error
        status, note = (
            np.full(n_groups, "no_data", dtype=object),
            np.full(n_groups, "This group has no complete rows.", dtype=object),
        )
        nobs, unfitted = np.zeros(n_groups, np.int64), np.ones(n_groups, bool)
        for part in self._parts:
            unfitted[part["group"]] = False
        for group, count, failure in self._failures:
            status[group] = failure.status if isinstance(failure, FitError) else "invalid_data"
            note[group], nobs[group] = str(failure), count
        names = np.array([*(self._names or fallback), *self._job.derive] or [""], dtype=object)
        group: Ints = np.repeat(np.flatnonzero(unfitted), len(names))
        blank = {"group": group, "parameter": np.resize(names, len(group))}
        parts = [
            *self._parts,
            blank | {"nobs": nobs[group], "status": status[group], "note": note[group]},
        ]
        order = np.argsort(np.concatenate([part["group"] for part in parts]), kind="stable")
        columns = {
            name: np.concatenate([p.get(name, np.full(len(p["group"]), np.nan)) for p in parts])[
                order
            ]
            for name in ("group", *self._job.columns)
        }
        return columns | {
            "note": np.array([" ".join(text.split()) for text in columns["note"]], dtype=object)
        }


@contextmanager
def _progress(total: int, wanted: bool) -> Iterator[Callable[[int], None]]:
    if not (wanted and sys.stderr is not None and sys.stderr.isatty()):
        yield lambda count: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Fitting groups", total=total)
        yield lambda count: bar.advance(task, count)
