"""Fit the groups of a Dask DataFrame: shuffle by group, then solve each part as a batch."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from likelier.api.group_table import Job, fit_all
from likelier.arrays import Ints
from likelier.data import Table, load, matching
from likelier.errors import DataError
from likelier.model.grouping import Groups, check_completed

_NUMBER, _KEY = "likelier row", "likelier key"
_MOST_WORDS = 2000
_TYPES = {"parameter": object, "nobs": np.int64, "status": object, "note": object}


def fit_partitions(job: Job, data: Any, where: Mapping[str, Any] | None, complete: bool) -> Any:
    import dask.dataframe as dd
    from dask.delayed import delayed

    if data.index.name is not None and data.index.name not in data.columns:
        data = data.reset_index()
    # Made-up rows of the right types let mistakes in the model show now, not on the cluster.
    sample = load(data._meta_nonempty)
    by = tuple(map(sample.require, job.by))
    job = replace(job, call=replace(job.call, partial=True), by=by)
    matching(sample, where)
    about: dict[str, Any] = job.about(sample, where) | {"rows_left_out": None}
    extra = map(sample.require, [*filter(None, [job.call.weights]), *(where or {})])
    data = data.rename(columns=dict(zip(data.columns, sample.names, strict=False)))
    data = data[list(dict.fromkeys([*about["columns"], *by, *extra]))]

    sources = data.to_delayed()
    words = delayed(_vocabulary)([delayed(_vocabulary)([source]) for source in sources])
    parts, first = [], 1
    for source in sources:
        parts.append(delayed(_chosen)(source, first, by, where, words))
        first = first + delayed(len)(source)
    meta = _chosen(data._meta, 1, by, None, data._meta)
    levels = delayed(list)([delayed(_levels)(part, by, complete) for part in parts])
    parts.append(delayed(_placeholders)(levels, meta, by, words, complete))
    rows = dd.from_delayed(parts, meta, verify_meta=False)
    shuffled = rows.shuffle(_KEY, ignore_index=True, npartitions=data.npartitions)
    fitted = [delayed(_fit)(part, job, words, about) for part in shuffled.to_delayed()]
    return dd.from_delayed(fitted, _blank(meta, job), verify_meta=False)


def _vocabulary(parts: list[pd.DataFrame]) -> pd.DataFrame:
    """Some rows that between them show each text column's different words."""
    frame = pd.concat(parts, ignore_index=True)
    text = frame.select_dtypes(include=["object", "string"])
    rows = [text[name].drop_duplicates().index[:_MOST_WORDS] for name in text]
    return frame.iloc[np.unique(np.concatenate([np.zeros(0, np.intp), *rows]))]


def _with_words(frame: pd.DataFrame, words: pd.DataFrame) -> Table:
    """What a column's words mean, such as NA, depends on words that other partitions hold."""
    columns = words.columns.intersection(frame.columns)
    return load(pd.concat([frame[columns], words[columns]], ignore_index=True))


def _load(frame: pd.DataFrame, words: pd.DataFrame, numbers: Ints | None = None) -> Table:
    table = _with_words(frame, words)
    if numbers is not None:
        table = table.numbered(np.append(numbers, np.zeros(len(words), np.intp)))
    return table.take(np.arange(len(frame)))


def _keyed(frame: pd.DataFrame, by: tuple[str, ...], words: pd.DataFrame) -> pd.DataFrame:
    """Rows are in one group if their labels read the same, so the labels decide where they go."""
    table, key = _load(frame[list(by)], words), np.zeros(len(frame), np.uint64)
    for labels in map(table.labels, by):
        hashes = pd.util.hash_array(np.array([*labels.levels, ""], dtype=object))
        key = key * np.uint64(1_000_003) + hashes[labels.codes]
    return frame.assign(**{_KEY: key})


def _chosen(
    part: pd.DataFrame, first: int, by: tuple[str, ...], where: Any, words: pd.DataFrame
) -> pd.DataFrame:
    frame = part.reset_index(drop=True).assign(**{_NUMBER: np.arange(first, first + len(part))})
    if not len(frame):
        return frame.assign(**{_KEY: np.zeros(0, np.uint64)})
    return _keyed(frame, by, words)[matching(_with_words(frame, words), where)[: len(frame)]]


def _levels(part: pd.DataFrame, by: tuple[str, ...], every: bool) -> list["pd.Series[Any]"]:
    return [(part if every else part.head(1))[name].drop_duplicates() for name in by]


def _placeholders(
    levels: list[list[Any]],
    meta: pd.DataFrame,
    by: tuple[str, ...],
    words: pd.DataFrame,
    complete: bool,
) -> pd.DataFrame:
    """One row, numbered 0, for every combination of levels. It makes a group and holds no data."""
    distinct = [pd.concat(parts).drop_duplicates() for parts in zip(*levels, strict=True)]
    if not len(distinct[0]):
        raise DataError("There are no rows, or none that match `where`.")
    if not complete:
        return meta
    check_completed(math.prod(map(len, distinct)))
    keys = pd.MultiIndex.from_product(distinct, names=by).to_frame(index=False)
    return _keyed(keys, by, words).assign(**_fillers(meta, by, len(keys)))[list(meta.columns)]


def _fillers(meta: pd.DataFrame, by: tuple[str, ...], count: int) -> dict[str, Any]:
    """Values of the right type for the other columns, since a shuffle needs one type throughout."""
    found = {}
    for name in meta.columns.difference([*by, _KEY]):
        plain = isinstance(kind := meta[name].dtype, np.dtype) and kind.kind in "iub"
        found[name] = pd.Series([0 if plain else None] * count, dtype=kind)
    return found


def _blank(frame: pd.DataFrame, job: Job) -> pd.DataFrame:
    results = {name: pd.Series(dtype=_TYPES.get(name, float)) for name in job.columns}
    return _keys(frame, job, np.zeros(0, np.intp)).assign(**results)


def _keys(frame: pd.DataFrame, job: Job, rows: Ints) -> pd.DataFrame:
    return frame[list(job.by)].iloc[rows].reset_index(drop=True).rename(columns=job.heading)


def _fit(part: pd.DataFrame, job: Job, words: pd.DataFrame, about: dict[str, Any]) -> pd.DataFrame:
    frame = part.sort_values(_NUMBER, ignore_index=True)
    found = _blank(frame, job)
    if len(frame):
        numbers = frame[_NUMBER].to_numpy()
        table, real = _load(frame, words, numbers), numbers > 0
        groups = Groups.of(table, job.by, complete=False)
        columns, _ = fit_all(
            job, table.take(real), replace(groups, of_row=groups.of_row[real]), False
        )
        keyed = np.flatnonzero(groups.of_row >= 0)
        one_row = keyed[np.unique(groups.of_row[keyed], return_index=True)[1]]
        found = _keys(frame, job, one_row[columns.pop("group")]).assign(**columns).astype(_TYPES)
    found.attrs.update(about)
    return found
