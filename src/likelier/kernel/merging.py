"""Replace rows that an expression cannot tell apart with one row and a weight."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from likelier.arrays import Ints
from likelier.model.rows import Dense, Rows

_TRIAL = 8192
_MOST_KEPT = 0.5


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
        codes = (feature - low).astype(np.intp)
        if (codes + low == feature).all():
            return codes, int(high - low) + 1
    levels = _distinct(feature)
    return np.searchsorted(levels, feature), len(levels)


def merged(rows: Rows) -> Rows | None:
    """The distinct rows of each group, or None if that would not halve their number."""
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
    kept = np.flatnonzero(np.bincount(key))
    if len(kept) > len(rows) * _MOST_KEPT:
        return None
    example = np.empty(bound, np.intp)
    example[key] = np.arange(len(rows))
    order = kept[np.argsort(example[kept])]
    weight = np.bincount(key, rows.weight)[order].astype(float)
    return replace(rows.take(example[order]), weight=weight)
