"""Columns of a design matrix. An encoder learns levels and knots, then serves any rows."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from likelier.algebra import Expr
from likelier.arrays import Floats, Ints
from likelier.data import Table
from likelier.errors import DataError, ModelError, name_rows, suggest
from likelier.model.coordinates import MAX_PARAMETERS
from likelier.model.terms import Factor, Numeric, Spline, Term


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
            rows = self.table.row_numbers[labels.codes == first].tolist()
            what = repr(labels.levels[first]) if first >= 0 else "an empty cell"
            raise DataError(
                f"Column {column!r} holds {what} in {name_rows(rows)}, a level that the model was "
                f"not fitted to.{suggest(what, levels)}",
                rows,
            )
        return np.asarray(codes, dtype=np.intp)

    def finite(self, variable: Numeric | Spline) -> Floats:
        values = self.value(variable.value)
        if not np.isfinite(values).all():
            rows = self.table.row_numbers[~np.isfinite(values)].tolist()
            raise DataError(f"{variable.label} is not a finite number in {name_rows(rows)}.", rows)
        return values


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

    pieces: tuple[tuple[Term, frozenset[Factor]], ...]
    """Products of variables, each with the factors that keep all their levels."""
    levels: dict[str, tuple[str, ...]]
    knots: dict[Spline, Floats]

    @classmethod
    def learn(cls, terms: Sequence[Term], source: Source) -> "TermEncoder":
        variables = {variable for term in terms for variable in term}
        factors = {v.column for v in variables if isinstance(v, Factor)}
        levels = {column: source.table.labels(column).levels for column in factors}
        knots = {v: _knots(v, source) for v in variables if isinstance(v, Spline)}
        for term in terms:
            sizes = [len(levels[v.column]) - 1 for v in term if isinstance(v, Factor)]
            sizes += [v.df for v in term if isinstance(v, Spline)]
            check_parameter_count(math.prod(max(size, 1) for size in sizes))
        return cls(_pieces(terms), levels, knots)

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
                if not isinstance(variable, Factor):
                    basis = list(enumerate(self._basis(variable, source)))
                    products = [
                        (at + k * stride, b if len(term) == 1 else values * b)
                        for at, values in products
                        for k, b in basis
                    ]
            for at, values in products if labels else ():
                names = [labels[at + cell] or "Intercept" for cell in cells]
                found.append(Columns(names, width + at + cells, codes, values))
            width += len(labels)
        return found

    def choices(self, variable: Factor | Numeric | Spline, full: bool) -> list[str]:
        """The labels of a variable's columns."""
        if isinstance(variable, Numeric):
            return [variable.label]
        if isinstance(variable, Spline):
            return [f"{variable.label}[{k + 1}]" for k in range(variable.df)]
        levels = self.levels[variable.column]
        marks = levels if full else [f"T.{level}" for level in levels[1:]]
        return [f"{variable.label}[{mark}]" for mark in marks]

    def _cells(
        self, term: Term, full: frozenset[Factor], strides: Ints, source: Source
    ) -> tuple[Ints | None, Ints]:
        codes: Ints | None = None
        cells = np.zeros(1, np.intp)
        for variable, stride in zip(term, strides, strict=False):
            if isinstance(variable, Factor):
                levels, dropped = self.levels[variable.column], int(variable not in full)
                own = source.codes(variable.column, levels) - dropped
                codes = own if codes is None else _cross(codes, own, len(cells))
                cells = (np.arange(len(levels) - dropped)[:, None] * stride + cells).ravel()
        return codes, cells

    def _basis(self, variable: Numeric | Spline, source: Source) -> list[Floats]:
        values = source.finite(variable)
        if isinstance(variable, Numeric):
            return [values]
        from scipy.interpolate import CubicSpline

        # Each coefficient is the curve's height at a knot, above that at the first knot.
        knots = self.knots[variable]
        spline = CubicSpline(knots, np.eye(len(knots))[:, 1:], bc_type="natural")
        inside = np.clip(values, knots[0], knots[-1])
        return list((spline(inside) + spline(inside, 1) * (values - inside)[:, None]).T)


def _cross(codes: Ints, more: Ints, width: int) -> Ints:
    return np.where((codes < 0) | (more < 0), -1, codes + more * width)


def _knots(spline: Spline, source: Source) -> Floats:
    values = source.finite(spline)
    shares = np.linspace(0, 1, spline.df + 1)
    for candidates in (values, np.unique(values)):
        knots = np.quantile(candidates, shares)
        if (np.diff(knots) > 0).all():
            return knots
    raise DataError(f"{spline.label} needs values that differ.")


def _pieces(terms: Sequence[Term]) -> tuple[tuple[Term, frozenset[Factor]], ...]:
    """Code each term so that it adds exactly the columns that earlier terms do not span."""
    spanned: set[frozenset[object]] = set()
    pieces = []
    for term in terms:
        factors = [variable for variable in term if isinstance(variable, Factor)]
        check_parameter_count(2 ** len(factors) - 1)
        others = frozenset(term) - frozenset(factors)
        new: list[tuple[frozenset[Factor], frozenset[Factor]]] = []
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
    codings: list[tuple[frozenset[Factor], frozenset[Factor]]],
) -> list[tuple[frozenset[Factor], frozenset[Factor]]]:
    """A margin and the contrasts of one more factor, which together are all its levels."""
    for small, large in itertools.combinations(codings, 2):
        if small[1] == large[1] and small[0] < large[0] and len(large[0] - small[0]) == 1:
            return [small, large]
    return []
