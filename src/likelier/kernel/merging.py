"""Replace rows that an expression cannot tell apart with one row and a weight."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from likelier.arrays import Floats, Ints
from likelier.model.rows import Dense, Rows
from likelier.records import dataclass

_TRIAL = 8192
_MOST_KEPT = 0.5
_CHUNK = 65536


def _features(rows: Rows) -> Iterator[Any]:
    yield from rows.columns.values()
    for design in rows.designs.values():
        for part in design:
            yield from part.matrix if isinstance(part, Dense) else (part.index, part.values)


def _promising(rows: Rows) -> bool:
    """Whether a stretch of the rows has enough repeats to be worth a look at them all."""
    start = max(len(rows) - _TRIAL, 0) // 2
    stretch = np.arange(start, min(start + _TRIAL, len(rows)))
    mixed = np.searchsorted(rows.offsets, stretch, "right") * np.pi
    for k, feature in enumerate(_features(rows)):
        mixed += np.nan_to_num(feature[start : start + _TRIAL], posinf=1, neginf=-1) * np.log(
            k + 2.5
        )
        if k & (k + 1) == 0 and not _repeats(mixed):
            return False
    return _repeats(mixed)


def _distinct(values: Any) -> Any:
    """Like np.unique, which hashes whole numbers and is then several times slower."""
    ordered = np.sort(values)
    return ordered[np.concatenate([[True], ordered[1:] != ordered[:-1]])]


def _repeats(values: Any) -> bool:
    return len(_distinct(values)) <= _MOST_KEPT * len(values)


def _codes(feature: Any) -> tuple[Ints, int]:
    """Small whole numbers that are equal where the values are, and a bound on them."""
    low, high = feature.min(), feature.max()
    if high - low < len(feature):
        codes = np.empty(len(feature), np.intp)
        for start in range(0, len(feature), _CHUNK):
            part = slice(start, start + _CHUNK)
            codes[part] = feature[part] - low
            if (codes[part] + low != feature[part]).any():
                break
        else:
            return codes, int(high - low) + 1
    levels = _distinct(feature)
    return np.searchsorted(levels, feature), len(levels)


@dataclass(frozen=True)
class Kinds:
    """The distinct rows of each group."""

    of_row: Ints
    example: Ints
    """One row of each kind, in ascending order."""

    def totals(self, values: Floats | None) -> Floats:
        """The sum of the values in each kind, or with none, the number of its rows."""
        return np.bincount(self.of_row, values).astype(float, copy=False)

    def merge(self, rows: Rows) -> Rows:
        return replace(rows.take(self.example), weight=self.totals(rows.weight))


def kinds_of(rows: Rows) -> Kinds | None:
    """None unless there are at most half as many kinds as rows."""
    if not _promising(rows):
        return None
    key, bound = np.repeat(np.arange(rows.n_groups), rows.counts), rows.n_groups
    for feature in _features(rows):
        codes, count = _codes(np.asarray(feature, float))
        key *= count
        key += codes
        bound *= count
        if bound > len(rows):
            key, bound = _codes(key)
            if bound > len(rows) * _MOST_KEPT and not _repeats(key):
                return None
    example = np.full(bound, -1)
    example[key] = np.arange(len(rows))
    kept = np.flatnonzero(example >= 0)
    if len(kept) > len(rows) * _MOST_KEPT:
        return None
    kept = kept[np.argsort(example[kept])]
    rank = np.empty(bound, np.intp)
    rank[kept] = np.arange(len(kept))
    return Kinds(rank[key], example[kept])


def merged(rows: Rows) -> Rows | None:
    """One weighted row of each kind, or None if that would not halve their number."""
    if (kinds := kinds_of(rows)) is None:
        return None
    return kinds.merge(rows)
