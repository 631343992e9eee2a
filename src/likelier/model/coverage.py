"""Which rows each part of a model is about, when it has several tables.

The tables are stacked, and each observation counts only in its own rows. In the others, what it
reads is a copy from one of its own, so that every array is whole and every value is a real one.
"""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from likelier.algebra import Expr
from likelier.arrays import Floats, Ints, Mask
from likelier.data import Table
from likelier.model.call import read_inputs
from likelier.model.encoding import Source
from likelier.model.latent import Hierarchy, connected
from likelier.model.rows import Design, Rows
from likelier.model.specification import Hidden, RandomTerms, Specification
from likelier.records import dataclass


def source_of(table: Table, rows: Rows) -> Source:
    return Source(table, lambda expr: rows.values([expr])[0])


def stand_ins(own: Mask) -> Ints:
    """For every row, its place among some rows or, if it is not one of them, that of a copy."""
    return np.where(own, np.cumsum(own) - 1, np.arange(len(own)) % np.count_nonzero(own))


@dataclass(frozen=True)
class Coverage:
    specification: Specification
    table: Table
    offsets: Ints
    weight: Floats | None
    observed: Sequence[Mask | None] = ()
    """The rows of each observation. With none, all have every row."""

    @cached_property
    def _used(self) -> dict[Expr, Mask]:
        """For each unknown and input, the rows of the observations that use it."""
        found: dict[Expr, Mask] = {}
        for observation, own in zip(self.specification.observations, self.observed, strict=False):
            for key in self.specification.reached_from(observation.expressions):
                if own is not None:
                    found[key] = own | found.get(key, False)
        return {key: own for key, own in found.items() if not own.all()}

    @cached_property
    def rows(self) -> Rows:
        """With the columns that the model reads as numbers."""
        apart = {key.name: own for key, own in self._used.items()}
        whole = [key.name for key in self.specification.inputs if key.name not in apart]
        columns = dict(read_inputs(self.specification, self.table, whole).columns)
        for name in (key.name for key in self.specification.inputs if key.name in apart):
            own = read_inputs(self.specification, self.table.take(apart[name]), [name])
            columns[name] = own.columns[name][stand_ins(apart[name])]
        return Rows(self.offsets, columns, {}, self.weight)

    def _source(self, own: Mask | None) -> Source:
        if own is None:
            return source_of(self.table, self.rows)
        return source_of(self.table.take(own), self.rows.take(own))

    def source(self, key: Expr | None = None) -> Source:
        """The rows from which an unknown learns its levels and its design. With no key, all."""
        return self._source(None if key is None else self._used.get(key))

    def rows_using(self, keys: Collection[Expr]) -> Mask:
        """Those of the observations that use all of some unknowns and inputs."""
        masks = [self._used[key] for key in keys if key in self._used]
        return np.asarray(np.all([np.ones(len(self.table), bool), *masks], axis=0))

    def filled(self, key: Expr, design: Design) -> Design:
        """A design of an unknown's own rows, for all the rows."""
        if key not in self._used:
            return design
        return tuple(part.take(stand_ins(self._used[key])) for part in design)

    def grouped(self, columns: Collection[str]) -> Mask | None:
        """The rows that have a latent variable for their level of some columns."""
        masks = [
            self._used.get(key)
            for key, unknown in self.specification.unknowns.items()
            if isinstance(unknown, Hidden | RandomTerms) and set(unknown.columns) == set(columns)
        ]
        return None if any(own is None for own in masks) else np.any(np.array(masks), axis=0)

    def grouping_source(self, columns: Collection[str]) -> Source:
        return self._source(self.grouped(columns))

    def slopes(self, key: Expr, hierarchy: Hierarchy, names: Collection[str]) -> dict[str, Floats]:
        """Those of one bar."""
        found = hierarchy.columns(self.source(key), names)
        places = stand_ins(self._used[key]) if key in self._used else slice(None)
        return {name: column[places] for name, column in found.items()}

    def levels(self, hierarchy: Hierarchy) -> dict[str, Floats]:
        """Each row's level of each grouping.

        A row that has none gets a level past the real ones, on which nothing depends. It shares
        that with the rows to which other groupings tie it, so that nested groupings stay nested.
        """
        count, found = len(self.table), {}
        for grouping in hierarchy.groupings:
            own = self.grouped(grouping.columns)
            found[grouping.key] = codes = grouping.size + np.arange(count)
            codes[slice(None) if own is None else own] = grouping.encoder.encode(self._source(own))
        units = np.arange(count)
        for codes in found.values() if self._used else ():
            units = connected(units, codes)[0][units]
        return {
            g.key: np.where(found[g.key] < g.size, found[g.key], g.size + units).astype(float)
            for g in hierarchy.groupings
        }
