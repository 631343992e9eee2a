"""The rows over which marginal means are averaged (Searle, Speed and Milliken, 1980).

Each combination of the other factors has the same weight, and each number is at its mean. Factors
that do not interact are averaged one after another, so their levels add up and do not multiply.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from likelier.arrays import Floats, Ints, Mask, renumbered
from likelier.data import load, select
from likelier.errors import DataError, ModelError, listing
from likelier.frames import pd
from likelier.model.binning import Cut
from likelier.model.marginal import Margin
from likelier.model.newdata import encode
from likelier.model.options import number
from likelier.model.rows import Rows
from likelier.model.specification import Hidden, Linear, variables_of
from likelier.model.terms import Factor
from likelier.records import dataclass

MAX_GRID_ROWS = 1_000_000
_MOST_VALUES = 50
"""Of a column of numbers that is to be read as levels."""
_STENCIL = np.array([8.0, -1.0]) / 12
"""Of a central difference, at one and two steps to either side."""
_STEPS = 2.0 ** -np.arange(9, 58, 4)
"""To be tried in turn, as shares of a column's spread. Powers of 2 space the points exactly."""
_TRIAL = np.array([-2, -1, -0.5, 0, 0.5, 1, 2])
_AGREE, _CORNER, _ROUNDING = 1e-7, 0.01, 1e-14
"""How far the slopes by two steps, and on two sides, may differ, and the noise in a value."""


@dataclass(frozen=True)
class Setting:
    """The values that one column takes in the grid."""

    values: "pd.Series[Any]"
    labels: list[str]
    codes: Ints | None = None
    """For a factor, each value's place among the fitted levels."""
    stands_in: bool = False
    """Whether each value only stands for the interval that its label names."""

    def shown(self, places: Ints) -> Any:
        """As a column of a table of results."""
        return (
            np.array(self.labels, object)[places]
            if self.stands_in
            else self.values.array.take(places)
        )


def settings_of(margin: Margin, listed: Sequence[str], at: Mapping[str, Any]) -> dict[str, Setting]:
    """Numbers that are `listed` take each value in the data, unless `at` gives others."""
    table = margin.model.table
    at = {table.require(str(name)): values for name, values in at.items()}
    if unused := [name for name in at if name not in margin.needs.columns]:
        raise ModelError(f"{margin.name} does not depend on {unused[0]}, so it cannot be set.")
    found = {}
    for name in margin.needs.columns:
        if margin.is_factor(name):
            found[name] = _levels(margin, name, at.get(name))
        elif cut := cut_of(margin, name):
            found[name] = _intervals(margin, name, cut, at.get(name))
        else:
            found[name] = _numbers(margin, name, at.get(name), name in listed)
    return found


def cut_of(margin: Margin, column: str) -> Cut | None:
    """If the column acts only through one cut(), it is a factor whose levels are the intervals."""
    specification, symbols = margin.model.layout.specification, margin.written.symbols
    direct = {used.column for key, used in specification.inputs.items() if key.name in symbols}
    unknowns = [u for key, u in specification.unknowns.items() if key.name in symbols]
    for hidden in (u for u in unknowns if isinstance(u, Hidden)):
        direct |= specification.columns_in(hidden.family.expressions)
    variables = {v for u in unknowns if isinstance(u, Linear) for v in variables_of(u)}
    reads = {v: specification.columns_in([v.value]) for v in variables if not isinstance(v, Factor)}
    users = [v for v, columns in reads.items() if column in columns]
    if len(users) == 1 and column not in direct and reads[users[0]] == {column}:
        return users[0] if isinstance(users[0], Cut) else None
    return None


def _each(given: Any) -> list[Any]:
    return [given] if isinstance(given, str) or not np.iterable(given) else list(given)


def _levels(margin: Margin, name: str, given: Any) -> Setting:
    table = margin.model.table.keep([name])
    labels = table.labels(name)
    codes = np.arange(len(labels.levels))
    if given is not None:
        select(table, {name: given})
        chosen = (select(table, {name: value}).labels(name).levels[0] for value in _each(given))
        codes = np.array([labels.levels.index(level) for level in dict.fromkeys(chosen)])
    values = table.take(renumbered(labels.codes)[1]).to_pandas([name])[name].take(codes)
    return Setting(values, [labels.levels[k] for k in codes], codes)


def _intervals(margin: Margin, name: str, cut: Cut, given: Any) -> Setting:
    """Some may be chosen by their labels, or by values that lie in them."""
    levels = cut.levels
    wanted = levels if given is None else _each(given)
    if not wanted or not all(level in levels for level in wanted):
        return _numbers(margin, name, given, True)
    (values,) = margin.model.rows.values([cut.value])
    first = np.unique(cut.intervals(values), return_index=True)[1]
    labels = list(dict.fromkeys(wanted))
    chosen = first[[levels.index(level) for level in labels]]
    return Setting(pd.Series(margin.model.table.numbers(name)[chosen]), labels, stands_in=True)


def _numbers(margin: Margin, name: str, given: Any, listed: bool) -> Setting:
    column = margin.model.table.numbers(name)
    if given is not None:
        values = list(dict.fromkeys(number(value, name) for value in _each(given)))
        if not values or not np.isfinite(values).all():
            raise ModelError(f"{name} must be set to one or more finite numbers.")
    elif not listed:
        values = [float(np.average(column, weights=margin.model.rows.weights))]
    elif len(values := np.unique(column).tolist()) > _MOST_VALUES:
        raise ModelError(
            f"{name} is a number with {len(values):,} different values. Choose some with `at`."
        )
    return Setting(pd.Series(values), [f"{value:.6g}" for value in values])


@dataclass(frozen=True)
class ReferenceGrid:
    """A mean for each combination of the `keys`, of which the first changes fastest."""

    margin: Margin
    settings: dict[str, Setting]
    keys: Sequence[str]
    slope: str | None = None
    """If there is one, each mean is of the derivative along this column."""

    def __len__(self) -> int:
        return math.prod(self._sizes(self.keys))

    def _sizes(self, names: Sequence[str]) -> list[int]:
        return [len(self.settings[name].labels) for name in names]

    def _combinations(self, names: Sequence[str]) -> dict[str, Ints]:
        places = np.indices(self._sizes(names)[::-1])[::-1]
        return {name: own.ravel() for name, own in zip(names, places, strict=True)}

    @cached_property
    def places(self) -> dict[str, Ints]:
        """For each key and mean, the place of its value among the key's settings."""
        return self._combinations(self.keys)

    @cached_property
    def averaged(self) -> list[str]:
        return [n for n, s in self.settings.items() if n not in self.keys and len(s.labels) > 1]

    @cached_property
    def _interacting(self) -> list[list[str]]:
        sets: list[set[str]] = []
        for columns in self.margin.summands():
            own = columns.intersection(self.averaged)
            joined = own.union(*(other for other in sets if other & own))
            sets = [other for other in sets if not other & own] + [joined] * bool(joined)
        return [[name for name in self.averaged if name in own] for own in sets]

    @cached_property
    def _cells(self) -> tuple[dict[str, Ints], Floats]:
        """The place of each column's value, as mean by cell, and each cell's weight."""
        sets = [*self._interacting, *[[]] * (len(self._interacting) != 1)]
        counts = [math.prod(self._sizes(names)) for names in sets]
        if len(self) * sum(counts) > MAX_GRID_ROWS:
            raise ModelError(
                f"These means need {len(self) * sum(counts):,} combinations of levels, and the "
                f"limit is {MAX_GRID_ROWS:,}. Choose fewer levels with `at`."
            )
        # Each set is averaged with the others at their first levels, which are then counted once.
        shares = [1.0 if names else 2.0 - len(sets) for names in sets]
        parts = list(zip(map(self._combinations, sets), counts, strict=True))
        places = {
            name: np.concatenate([own.get(name, np.zeros(n, np.intp)) for own, n in parts])[None]
            for name in self.settings
        } | {name: own[:, None] for name, own in self.places.items()}
        shape = len(self), sum(counts)
        weights = np.repeat(np.divide(shares, counts), counts)
        return {name: np.broadcast_to(own, shape) for name, own in places.items()}, weights

    @cached_property
    def _empty(self) -> tuple[list[str], Mask]:
        places, table = self._cells[0], self.margin.model.table
        words, defined = [""] * len(self), np.ones(len(self), bool)
        for columns, is_index in self.margin.cells():
            if len(columns) < 2:
                continue
            labels = [table.labels(name) for name in columns]
            sizes = [len(own.levels) for own in labels]
            wanted = [np.asarray(self.settings[name].codes)[places[name]] for name in columns]
            seen = np.ravel_multi_index([own.codes for own in labels], sizes)
            empty = ~np.isin(np.ravel_multi_index(wanted, sizes), seen)
            defined &= ~(empty.any(axis=1) & is_index)
            for k in np.flatnonzero(empty.any(axis=1)).tolist():
                cell = zip(columns, labels, wanted, strict=True)
                parts = [
                    f"{n} = {own.levels[codes[k, empty[k].argmax()]]}" for n, own, codes in cell
                ]
                words[k] = words[k] or listing(parts)
        return words, defined

    @property
    def empty_cells(self) -> list[str]:
        """For each mean, a combination of levels in it that the data lack, or nothing."""
        return self._empty[0]

    @property
    def defined(self) -> Mask:
        """The means for which the model has all the parameters."""
        return self._empty[1]

    @cached_property
    def rows(self) -> Rows:
        """A weighted group for each mean that is defined."""
        return self._moved(np.zeros(1), np.ones(1))

    def sides(self, x: Floats) -> Rows:
        """Groups above and then below each mean, whose sums differ by the slope there.

        Whatever does not depend on the column is the same in both, and so cancels exactly.
        """
        assert self.slope is not None
        own, multiples = self.settings[self.slope], np.array([1.0, 2.0, -1.0, -2.0])
        alone = (Setting(own.values.iloc[[k]], [label]) for k, label in enumerate(own.labels))
        grids = (replace(self, settings=self.settings | {self.slope: one}) for one in alone)
        steps = np.array([grid._step(self.slope, x) for grid in grids])
        step = steps[self._cells[0][self.slope][self.defined]].reshape(-1, 1)
        both = self._moved(step * multiples, np.tile(_STENCIL, 2) / step)
        below = np.arange(len(both)) % 4 > 1
        offsets = np.arange(2 * both.n_groups + 1) * both.counts[0] // 2
        return both.take(np.argsort(below, kind="stable"), offsets)

    def _step(self, name: str, x: Floats) -> float:
        """The longest over which, at the point `x`, the slope along a column is that of a curve."""
        spread = self.margin.model.table.numbers(name).std()
        if not spread:
            raise ModelError(f"{name} is the same in every row, so it has no slope.")
        reach = 2.0 ** np.floor(
            np.log2(max(spread, abs(self.settings[name].values.iloc[0]) / 1024))
        )
        self._moved(np.zeros(1), np.ones(1))
        for share in _STEPS:
            try:
                rows = self._moved(reach * share * _TRIAL, np.ones(len(_TRIAL)))
            except ModelError:
                continue  # The step has left the range of a function such as log.
            (values,) = rows.values([self.margin.expr], np.tile(x, (rows.n_groups, 1)))
            if _is_smooth(values.reshape(-1, len(_TRIAL)), may_be_flat=share == _STEPS[0]):
                return float(reach * share)
        raise ModelError(
            f"{self.margin.name} has a step, a corner or an end at {self._values([name])}, so it "
            "has no slope there. Choose other values with `at`."
        )

    def _values(self, names: Sequence[str]) -> str:
        return listing([f"{n} = {listing(self.settings[n].labels, last='or')}" for n in names])

    def _moved(self, shifts: Floats, factors: Floats) -> Rows:
        """With each cell at some shifts along the slope, and its weight times a factor for each.

        Those are the same for every cell, or have a row for each.
        """
        (places, weights), model = self._cells, self.margin.model
        frame = pd.DataFrame(
            {
                name: self.settings[name].values.array.take(
                    own[self.defined].repeat(shifts.shape[-1])
                )
                for name, own in places.items()
            }
        )
        if self.slope:
            frame[self.slope] += np.resize(shifts, len(frame))
        try:
            new = encode(model, self.margin.needs, None, load(frame))
        except DataError:
            numeric = [name for name, own in self.settings.items() if own.codes is None]
            raise ModelError(
                f"{self.margin.name} has no value at {self._values(numeric)}. Choose other values "
                "with `at`."
            ) from None
        each = len(weights) * shifts.shape[-1]
        rows = new.distinct.take(new.places, np.arange(0, len(frame) + 1, each))
        cells = np.tile(weights, rows.n_groups)
        return replace(rows, weight=(cells[:, None] * factors).ravel())


def _is_smooth(values: Floats, may_be_flat: bool) -> bool:
    """From rows of values at the `_TRIAL` points. Over a short enough step anything seems flat."""
    long, short = values @ [1, -8, 0, 0, 0, 8, -1] / 12, values @ [0, 1, -8, 0, 8, -1, 0] / 6
    jump, bend = values @ [0.5, -2, 0, 3, 0, -2, 0.5], values @ [0, 1, 0, -2, 0, 1, 0]
    size, noise = np.abs(long) + np.abs(bend), _ROUNDING * np.abs(values).max(axis=1)
    agree = np.abs(long - short) <= _AGREE * size + noise
    resolved = may_be_flat or (_AGREE * size > noise).any()
    return bool(resolved and (agree & (np.abs(jump) <= _CORNER * size + 10 * noise)).all())
