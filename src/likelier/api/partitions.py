"""Fit the groups of a Dask DataFrame: shuffle by group, then solve each part as a batch."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from likelier.api.group_table import Job, fit_all
from likelier.data import load, matching
from likelier.model.grouping import Groups, check_completed

_NUMBER, _KEY = "likelier row", "likelier key"
_TYPES = {"parameter": object, "nobs": np.int64, "status": object, "note": object}


def fit_partitions(job: Job, data: Any, where: Mapping[str, Any] | None, complete: bool) -> Any:
    import dask.dataframe as dd
    from dask.delayed import delayed

    # Made-up rows of the right types let mistakes in the model show now, not on the cluster.
    sample = load(data._meta_nonempty)
    job = replace(job, recipe=replace(job.recipe, partial=True), by=tuple(job.keys_in(sample)))
    matching(sample, where)
    extra = [*job.by, *filter(None, [job.recipe.weights]), *(where or {})]
    used = job.recipe.specify(sample).columns + [sample.require(name) for name in extra]
    data = data.rename(columns=dict(zip(data.columns, sample.names, strict=False)))
    data = data[list(dict.fromkeys(used))]

    parts, first = [], 1
    for part in data.to_delayed():
        parts.append(delayed(_chosen)(part, first, job.by, where))
        first = first + delayed(len)(part)
    meta = _chosen(data._meta, 1, job.by, None)
    if complete:
        levels = delayed(list)([delayed(_levels)(part, job.by) for part in parts])
        parts.append(delayed(_placeholders)(levels, meta, job.by))
    rows = dd.from_delayed(parts, meta, verify_meta=False)
    shuffled = rows.shuffle(_KEY, ignore_index=True, npartitions=data.npartitions)
    return shuffled.map_partitions(_fit, job, meta=_blank(meta, job))


def _keyed(frame: pd.DataFrame, by: tuple[str, ...]) -> pd.DataFrame:
    """Rows are in one group if their labels read the same, so the labels decide where they go."""
    table, key = load(frame[list(by)]), np.zeros(len(frame), np.uint64)
    for labels in map(table.labels, by):
        hashes = pd.util.hash_array(np.array([*labels.levels, ""], dtype=object))
        key = key * np.uint64(1_000_003) + hashes[labels.codes]
    return frame.assign(**{_KEY: key})


def _chosen(part: pd.DataFrame, first: int, by: tuple[str, ...], where: Any) -> pd.DataFrame:
    frame = part.reset_index(drop=True).assign(**{_NUMBER: np.arange(first, first + len(part))})
    if not len(frame):
        return frame.assign(**{_KEY: np.zeros(0, np.uint64)})
    return _keyed(frame, by)[matching(load(frame), where)]


def _levels(part: pd.DataFrame, by: tuple[str, ...]) -> list["pd.Series[Any]"]:
    return [part[name].dropna().drop_duplicates() for name in by]


def _placeholders(levels: list[list[Any]], meta: pd.DataFrame, by: tuple[str, ...]) -> pd.DataFrame:
    """One row, numbered 0, for every combination of levels. It makes a group and holds no data."""
    distinct = [pd.concat(parts).drop_duplicates() for parts in zip(*levels, strict=True)]
    check_completed(math.prod(map(len, distinct)))
    keys = pd.MultiIndex.from_product(distinct, names=by).to_frame(index=False)
    if not len(keys):
        return meta
    return _keyed(keys, by).assign(**_fillers(meta, by, len(keys)))[list(meta.columns)]


def _fillers(meta: pd.DataFrame, by: tuple[str, ...], count: int) -> dict[str, Any]:
    """Values of the right type for the other columns, since a shuffle needs one type throughout."""
    found = {}
    for name in meta.columns.difference([*by, _KEY]):
        plain = isinstance(kind := meta[name].dtype, np.dtype) and kind.kind in "iub"
        found[name] = pd.Series([0 if plain else None] * count, dtype=kind)
    return found


def _blank(frame: pd.DataFrame, job: Job) -> pd.DataFrame:
    results = {name: pd.Series(dtype=_TYPES.get(name, float)) for name in job.columns}
    return frame[list(job.by)].iloc[:0].reset_index(drop=True).assign(**results)


def _fit(part: pd.DataFrame, job: Job) -> pd.DataFrame:
    frame = part.sort_values(_NUMBER, ignore_index=True)
    if not len(frame):
        return _blank(frame, job)
    numbers = frame[_NUMBER].to_numpy()
    table = load(frame.drop(columns=[_NUMBER, _KEY])).numbered(numbers)
    groups = Groups.of(table, job.by, complete=False)
    real = numbers > 0
    columns, _ = fit_all(job, table.take(real), replace(groups, of_row=groups.of_row[real]), False)
    keyed = np.flatnonzero(groups.of_row >= 0)
    one_row = keyed[np.unique(groups.of_row[keyed], return_index=True)[1]]
    keys = frame[list(job.by)].iloc[one_row[columns.pop("group")]].reset_index(drop=True)
    return keys.assign(**columns).astype(_TYPES)
