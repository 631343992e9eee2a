"""A column whose rows hold the values of other rows, such as earlier ones."""

from dataclasses import dataclass

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.data.columns import Column, Fault, Labels, Rows
from likelier.data.spelling import Kind


def previous_rows(series: Ints, steps: int) -> Ints:
    """For each row, the one that is some steps earlier in its series, or -1."""
    order, found = np.argsort(series, kind="stable"), np.full(len(series), -1, np.intp)
    later, earlier = order[steps:], order[: max(len(order) - steps, 0)]
    same = series[later] == series[earlier]
    found[later[same]] = earlier[same]
    return found


@dataclass(frozen=True)
class GatheredColumn:
    column: Column
    sources: Ints
    """The row whose value each row holds, or -1."""

    @property
    def holds(self) -> Kind:
        return self.column.holds

    @property
    def categorical(self) -> bool:
        return self.column.categorical

    def _filled(self, rows: Rows) -> tuple[Mask, Ints]:
        sources = self.sources[rows]
        return sources >= 0, sources[sources >= 0]

    def numbers(self, rows: Rows) -> Floats | Fault:
        filled, sources = self._filled(rows)
        if isinstance(values := self.column.numbers(sources), Fault):
            return values._replace(positions=np.flatnonzero(filled)[values.positions])
        found = np.full(len(filled), np.nan)
        found[filled] = values
        return found

    def labels(self, rows: Rows) -> Labels:
        filled, sources = self._filled(rows)
        labels, codes = self.column.labels(sources), np.full(len(filled), -1, np.intp)
        codes[filled] = labels.codes
        return Labels(codes, labels.levels, labels.values)

    def equals(self, word: str, rows: Rows) -> Mask:
        filled, sources = self._filled(rows)
        filled[filled.copy()] = self.column.equals(word, sources)
        return filled
