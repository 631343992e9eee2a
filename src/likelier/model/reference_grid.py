"""The rows over which marginal means are averaged (Searle, Speed and Milliken, 1980).

Each combination of the other factors has the same weight, and each number is at its mean. Factors
that do not interact are averaged one after another, so their levels add up and do not multiply.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from likelier.arrays import Floats, Ints, Mask, renumbered
from likelier.data import load, select
from likelier.errors import ModelError, listing
from likelier.frames import pd
from likelier.model.marginal import Margin
from likelier.model.newdata import encode
from likelier.model.options import number
from likelier.model.rows import Rows

MAX_GRID_ROWS = 1_000_000
_MOST_VALUES = 50
"""Of a column of numbers that is to be read as levels."""
_STEPS, _STENCIL = np.array([-2.0, -1.0, 1.0, 2.0]), np.array([1.0, -8.0, 8.0, -1.0]) / 12
_STEP = 2.0**-9
"""Of a central difference, as a share of a column's spread. Its error is about 1e-12."""


@dataclass(frozen=True)
class Setting:
    """The values that one column takes in the grid."""

    values: "pd.Series[Any]"
    labels: list[str]
    codes: Ints | None = None
    """For a factor, each value's place among the fitted levels."""


def settings_of(margin: Margin, listed: Sequence[str], at: Mapping[str, Any]) -> dict[str, Setting]:
    """Numbers that are `listed` take each value in the data, unless `at` gives others."""
    table = margin.model.table
    at = {table.require(str(name)): values for name, values in at.items()}
    if unused := [name for name in at if name not in margin.needs.columns]:
        raise ModelError(f"{margin.name} does not depend on {unused[0]}, so it cannot be set.")
    return {
        name: _levels(margin, name, at.get(name))
        if margin.is_factor(name)
        else _numbers(margin, name, at.get(name), name in listed)
        for name in margin.needs.columns
    }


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
        (places, weights), model = self._cells, self.margin.model
        copies = len(_STEPS) if self.slope else 1
        frame = pd.DataFrame(
            {
                name: self.settings[name].values.array.take(own[self.defined].repeat(copies))
                for name, own in places.items()
            }
        )
        if self.slope:
            step = self._step(self.slope)
            frame[self.slope] += np.resize(_STEPS * step, len(frame))
            weights = np.outer(weights, _STENCIL / step).ravel()
        new = encode(model, self.margin.needs, model.responses[0], load(frame))
        offsets = np.arange(0, len(frame) + 1, len(weights))
        return replace(
            new.distinct.take(new.places, offsets), weight=np.resize(weights, len(frame))
        )

    def _step(self, name: str) -> float:
        """A power of 2, so that the points are evenly spaced to the last digit."""
        column, nearest = self.margin.model.table.numbers(name), self.settings[name].values.min()
        if not column.std():
            raise ModelError(f"{name} is the same in every row, so it has no slope.")
        # A positive column may well stand under a logarithm.
        reach = min(column.std(), nearest) if min(column.min(), nearest) > 0 else column.std()
        return float(_STEP * 2.0 ** np.floor(np.log2(reach)))
