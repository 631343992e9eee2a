"""Turn responses into limits, and refuse rows that no parameter values could produce."""

import math
import re

import numpy as np

from likelier.algebra import REAL, Expr, substitute
from likelier.arrays import Floats, Mask
from likelier.data import Table
from likelier.errors import DataError
from likelier.families import Family
from likelier.language import Place
from likelier.model.latent import Hierarchy
from likelier.model.options import describe
from likelier.model.r_forms import called_in
from likelier.model.response import Response
from likelier.model.rows import Rows
from likelier.model.specification import Hidden, Observation, Specification
from likelier.records import dataclass

_OPEN = (-math.inf, math.inf)


@dataclass
class Faults:
    """Collects the rows at fault, so that one message can name them all."""

    table: Table
    sentences: list[str]
    rows: set[int]

    def add(self, bad: Mask, subject: str, wording: str, shown: dict[str, Floats]) -> None:
        index = np.flatnonzero(bad)
        numbers = self.table.row_numbers[index].tolist() if len(index) else []
        if not set(numbers) <= self.rows:
            values = ", ".join(f"{name} = {v[index[0]]:.15g}" for name, v in shown.items())
            example = f"row {numbers[0]} has {values}" if len(numbers) > 1 else values
            rows = self.table.rows_called(bad)
            self.sentences.append(f"{subject} must be {wording}, and is not in {rows} ({example}).")
            self.rows.update(numbers)

    def raise_any(self) -> None:
        if self.rows:
            raise DataError(" ".join(self.sentences), sorted(self.rows))


def limits(observation: Observation, rows: Rows, faults: Faults) -> tuple[Floats, Floats]:
    """The interval (low, high] in which each response lies. The two are equal if it is exact."""
    values = rows.values(observation.response)
    label = observation.label
    if observation.censoring == "Interval":
        low, high = (np.where(np.isnan(v), end, v) for v, end in zip(values, _OPEN, strict=True))
        shown = {"low": low, "high": high}
        backward = (low > high) | (low == math.inf) | (high == -math.inf)
        faults.add(backward, f"In {label}, the low end", "at most the high end", shown)
        if observation.family.discrete:
            return np.where(low == high, low, np.ceil(low) - 1), high
        return low, high
    faults.add(~np.isfinite(values[0]), label, "a finite number", {label: values[0]})
    if not observation.censoring:
        return values[0], values[0]
    time, event = values
    if observation.entry is not None:
        (entry,) = rows.values([observation.entry])
        shown = {"entry": entry, "exit": time}
        faults.add(~(time > entry), f"In {label}, the exit", "after the entry", shown)
    wording = "1 (observed) or 0 (censored)"
    faults.add((event != 0) & (event != 1), f"The event in {label}", wording, {"event": event})
    return time, np.where(event == 1, time, math.inf)


def check_arguments(
    specification: Specification, family: Family, at: Place, rows: Rows, faults: Faults
) -> None:
    for name, expr, allowed in family.ranges():
        if expr.is_constant and not allowed.low <= expr.value <= allowed.high:
            hint = " The name pi always means 3.14159." if expr.value == math.pi else ""
            name = called_in(at, name)
            raise at.error(f"{name} is {expr.value:g}, but it must be {describe(allowed)}.{hint}")
        if not expr.is_constant and specification.is_data(expr):
            (values,) = rows.values([expr])
            bad = ~((values >= allowed.low) & (values <= allowed.high))
            wording = "a number" if allowed == REAL else describe(allowed)
            name = called_in(at, name) if bad.any() else name
            faults.add(bad, name, wording, inputs_of(specification, expr, rows))


def check_hierarchy(
    specification: Specification,
    hierarchy: Hierarchy,
    table: Table,
    rows: Rows,
    faults: Faults,
    planned: bool,
) -> None:
    """One copy of a planned design may be a single level."""
    whole = table, rows
    for grouping in hierarchy.groupings:
        real = grouping.within(whole[1])
        table, rows = whole if real.all() else (whole[0].take(real), whole[1].take(real))
        level, first = grouping.levels_in(rows)
        lone = np.bincount(rows.group[first], minlength=rows.n_groups)[rows.group] < 2
        if lone.any() and not planned:
            raise DataError(
                f"{grouping.name} has only one level, {grouping.label(rows, lone.argmax())!r}, so "
                "the data cannot show how levels vary. A latent variable needs at least two.",
                table.row_numbers[lone].tolist(),
            )
        for hidden in specification.unknowns.values():
            if not isinstance(hidden, Hidden) or set(hidden.columns) != set(grouping.columns):
                continue
            check_arguments(specification, hidden.family, hidden.at, whole[1], faults)
            used = specification.columns_in(hidden.family.expressions)
            for column in sorted(used - set(hidden.columns)):
                codes = table.labels(column).codes
                if (varies := codes != codes[first][level]).any():
                    own = level == level[varies.argmax()]
                    raise DataError(
                        f"{hidden.name} has one value for each level of {grouping.name}, so its "
                        f"distribution cannot use {column!r}, which varies within "
                        f"{grouping.label(rows, varies.argmax())!r} ({table.rows_called(own)}).",
                        table.row_numbers[own],
                    )


def check_responses(
    specification: Specification, response: Response, at: Place, rows: Rows, faults: Faults
) -> None:
    family, label = response.family, response.label
    low, high = rows.columns[response.low.name], rows.columns[response.high.name]
    for rule in family.rules(response.low):
        if rows.is_data(rule.holds) and not (holds := rows.values([rule.holds])[0]).all():
            bad = holds == 0 if rule.subject else (holds == 0) & (low == high)
            shown = {} if rule.subject else {label: low}
            shown |= inputs_of(specification, rule.holds, rows)
            subject = f"For {family.name}, {called_in(at, rule.subject) or label}"
            wording = re.sub(r"\w+$", lambda last: called_in(at, last[0]), rule.wording)
            faults.add(bad, subject, wording, shown or {label: low})
    if response.censored:
        least, most = support_of(response, rows)
        reachable = (high > least) | ((high == least) & (family.discrete or family.atom_at_zero))
        sensible = (low >= least - family.discrete) | (low == -math.inf)
        bad = (low < high) & ~(reachable & sensible & (low < most))
        shown = {"low": low, "high": high}
        faults.add(bad, label, f"within the values that {family.name} can take", shown)


def support_of(response: Response, rows: Rows) -> list[Floats]:
    """The ends of the support in each row, or infinite where they move with a parameter."""
    ends = response.family.support()
    moving = {end: far for end, far in zip(ends, _OPEN, strict=True) if not rows.is_data(end)}
    return rows.values(substitute(ends, moving))


def inputs_of(specification: Specification, expr: Expr, rows: Rows) -> dict[str, Floats]:
    inputs = specification.inputs.items()
    return {used.column: rows.columns[key.name] for key, used in inputs if key.name in expr.symbols}
