"""Columns of a design matrix. An encoder learns the levels, then serves any rows."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np

from likelier.algebra import Expr
from likelier.arrays import Floats, Ints
from likelier.data import Table, as_label
from likelier.errors import DataError, ModelError, name_rows, suggest
from likelier.model.binning import Cut
from likelier.model.coordinates import MAX_PARAMETERS
from likelier.model.terms import Levelled, Numeric, Term, Variable
from likelier.records import dataclass

_Coding = tuple[frozenset[Levelled], frozenset[Levelled]]
"""Some factors, and those of them that keep all their levels."""


@dataclass(frozen=True)
class Source:
    """Rows to encode."""

    table: Table
    value: Callable[[Expr], Floats]

    def codes(self, column: str, levels: Sequence[str]) -> Ints:
        labels = self.table.labels(self.table.require(column))
        codes = labels.codes
        if labels.levels is not levels:
            position = {level: i for i, level in enumerate(levels)}
            codes = np.array([position.get(level, -1) for level in labels.levels] + [-1])[codes]
        if (codes < 0).any():
            first = labels.codes[np.argmin(codes)]
            rows = labels.codes == first
            what = repr(labels.levels[first]) if first >= 0 else "an empty cell"
            raise DataError(
                f"Column {column!r} holds {what} in {self.table.rows_called(rows)}, a level that "
                f"the model was not fitted to.{suggest(what, levels)}",
                self.table.row_numbers[rows],
            )
        return np.asarray(codes, dtype=np.intp)

    def finite(self, expr: Expr, label: str) -> Floats:
        values = self.value(expr)
        if (rows := ~np.isfinite(values)).any():
            message = f"{label} is not a finite number in {self.table.rows_called(rows)}."
            raise DataError(message, self.table.row_numbers[rows])
        return values

    def intervals(self, cut: Cut) -> Ints:
        """Each row's place among the levels. R would drop a row that has none."""
        values = self.finite(cut.value, cut.label)
        places = cut.intervals(values)
        if (unseen := ~np.isin(places, cut.occupied)).any():
            rows, first = self.table.rows_called(unseen), int(unseen.argmax())
            span = f"the breaks, which run from {cut.breaks[0]:.15g} to {cut.breaks[-1]:.15g}"
            if places[first] >= 0:
                why = f"in {cut.all_levels[places[first]]}, which held none of the fitted rows."
            elif values[first] in cut.breaks:
                why = f"at the open end of {span}. To take it in, add include.lowest=TRUE."
            else:
                why = f"outside {span}. Widen them: they may run from -Inf to Inf."
            raise DataError(
                f"{cut.label} has no level for {rows}: {values[first]:.15g} is {why}",
                self.table.row_numbers[unseen],
            )
        return np.searchsorted(cut.occupied, places)


def check_parameter_count(count: int) -> None:
    if count > MAX_PARAMETERS:
        raise ModelError(
            f"The model has {count:,} or more parameters, and the limit is {MAX_PARAMETERS:,}. "
            "Is a column of identifiers used as a factor? To fit each level apart, use fit_groups."
        )


@dataclass(frozen=True)
class LevelEncoder:
    """A number for each combination of levels that occurs."""

    columns: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]
    cells: Ints

    @classmethod
    def learn(cls, columns: tuple[str, ...], source: Source) -> "LevelEncoder":
        levels = tuple(source.table.labels(column).levels for column in columns)
        cells = cls(columns, levels, np.zeros(0, np.intp))._cells(source)
        return cls(columns, levels, np.unique(cells) if columns[1:] else np.arange(len(levels[0])))

    @property
    def combinations(self) -> list[tuple[str, ...]]:
        codes = np.unravel_index(self.cells, [len(levels) for levels in self.levels])
        parts = [[levels[i] for i in c] for levels, c in zip(self.levels, codes, strict=True)]
        return list(zip(*parts, strict=True))

    def labels(self, separator: str = ", ") -> list[str]:
        return [separator.join(cell) for cell in self.combinations]

    def _cells(self, source: Source) -> Ints:
        codes = [source.codes(c, lv) for c, lv in zip(self.columns, self.levels, strict=True)]
        return np.asarray(np.ravel_multi_index(codes, [len(levels) for levels in self.levels]))

    def encode(self, source: Source) -> Ints:
        cells = self._cells(source)
        if not self.columns[1:]:
            return cells
        position = np.minimum(np.searchsorted(self.cells, cells), len(self.cells) - 1)
        if rows := source.table.row_numbers[self.cells[position] != cells].tolist():
            raise DataError(
                f"The model was not fitted to the levels that {name_rows(rows)} combine.", rows
            )
        return position


@dataclass(frozen=True)
class Columns:
    """Columns of which each row fills one: `values` in column `codes`, or none if that is -1."""

    labels: list[str]
    positions: Ints
    """Where each column goes among the predictor's coefficients."""
    codes: Ints | None
    """None when there is one column."""
    values: Floats


@dataclass(frozen=True)
class TermEncoder:
    """The design of a sub-model, with treatment contrasts where a term's margin is present."""

    pieces: tuple[tuple[Term, frozenset[Levelled]], ...]
    """Products of variables, each with the factors that keep all their levels."""
    levels: dict[Levelled, tuple[str, ...]]
    """The reference level comes first."""

    @classmethod
    def learn(cls, terms: Sequence[Term], source: Source) -> "TermEncoder":
        variables = dict.fromkeys(variable for term in terms for variable in term)
        levels = {v: _levels(v, source) for v in variables if isinstance(v, Levelled)}
        encoder = cls((), levels)
        for term in terms:
            check_parameter_count(math.prod(len(encoder.choices(v, False)) or 1 for v in term))
        return cls(_pieces(terms), levels)

    def encode(self, source: Source) -> list[Columns]:
        found: list[Columns] = []
        width = 0
        for term, full in self.pieces:
            choices = [self.choices(variable, variable in full) for variable in term]
            # As in R, the first variable of an interaction changes fastest.
            labels = [":".join(c[::-1]) for c in itertools.product(*choices[::-1])]
            check_parameter_count(width + len(labels))
            strides = np.cumprod([1, *map(len, choices)])
            codes, cells = self._cells(term, full, strides, source)
            products = [(0, np.broadcast_to(1.0, len(source.table)))]
            for variable, stride in zip(term, strides, strict=False):
                if not isinstance(variable, Levelled):
                    own = source.finite(variable.value, variable.label)
                    basis = [own] if isinstance(variable, Numeric) else variable.columns(own)
                    products = [
                        (at + k * stride, b if len(term) == 1 else values * b)
                        for at, values in products
                        for k, b in enumerate(basis)
                    ]
            for at, values in products if labels else ():
                names = [labels[at + cell] or "Intercept" for cell in cells]
                found.append(Columns(names, width + at + cells, codes, values))
            width += len(labels)
        return found

    def choices(self, variable: Variable, full: bool) -> list[str]:
        """The labels of a variable's columns."""
        if isinstance(variable, Numeric):
            return [variable.label]
        if not isinstance(variable, Levelled):
            return [f"{variable.label}[{k + 1}]" for k in range(variable.size)]
        levels = self.levels[variable]
        marks = levels if full else [f"T.{level}" for level in levels[1:]]
        return [f"{variable.label}[{mark}]" for mark in marks]

    def _cells(
        self, term: Term, full: frozenset[Levelled], strides: Ints, source: Source
    ) -> tuple[Ints | None, Ints]:
        codes: Ints | None = None
        cells = np.zeros(1, np.intp)
        for variable, stride in zip(term, strides, strict=False):
            if isinstance(variable, Levelled):
                levels, dropped = self.levels[variable], int(variable not in full)
                if isinstance(variable, Cut):
                    own = source.intervals(variable) - dropped
                else:
                    own = source.codes(variable.column, levels) - dropped
                codes = own if codes is None else _cross(codes, own, len(cells))
                cells = (np.arange(len(levels) - dropped)[:, None] * stride + cells).ravel()
        return codes, cells


def _cross(codes: Ints, more: Ints, width: int) -> Ints:
    return np.where((codes < 0) | (more < 0), -1, codes + more * width)


def _levels(variable: Levelled, source: Source) -> tuple[str, ...]:
    if isinstance(variable, Cut):
        return variable.levels
    labels, wanted = source.table.labels(variable.column), variable.reference
    if wanted is None:
        return labels.levels
    if (first := as_label(wanted)) not in labels.levels:
        if not (same := source.table.equals(variable.column, wanted)).any():
            raise DataError(
                f"No row that is used has {variable.column} = {wanted!r}, so that cannot be the "
                f"reference level.{suggest(wanted, labels.levels)}"
            )
        first = labels.levels[labels.codes[same.argmax()]]
    return (first, *(level for level in labels.levels if level != first))


def _pieces(terms: Sequence[Term]) -> tuple[tuple[Term, frozenset[Levelled]], ...]:
    """Code each term so that it adds exactly the columns that earlier terms do not span."""
    spanned: set[frozenset[object]] = set()
    pieces = []
    for term in terms:
        factors = [variable for variable in term if isinstance(variable, Levelled)]
        check_parameter_count(2 ** len(factors) - 1)
        others = frozenset(term) - frozenset(factors)
        new: list[_Coding] = []
        for size in range(len(factors) + 1):
            for subset in map(frozenset, itertools.combinations(factors, size)):
                if others | subset not in spanned:
                    spanned.add(others | subset)
                    new.append((subset, frozenset()))
        while merge := _mergeable(new):
            small, large = merge
            new[new.index(large)] = (large[0], large[1] | (large[0] - small[0]))
            new.remove(small)
        for subset, full in new:
            pieces.append((tuple(v for v in term if v in others or v in subset), full))
    return tuple(pieces)


def _mergeable(
    codings: list[_Coding],
) -> list[_Coding]:
    """A margin and the contrasts of one more factor, which together are all its levels."""
    for small, large in itertools.combinations(codings, 2):
        if small[1] == large[1] and small[0] < large[0] and len(large[0] - small[0]) == 1:
            return [small, large]
    return []
