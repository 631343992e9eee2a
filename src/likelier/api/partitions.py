"""Fit the groups of a Dask DataFrame: shuffle by group, then solve each part as a batch."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from likelier import progress
from likelier.api.group_table import Job, fit_all
from likelier.arrays import Ints
from likelier.data import Table, load, matching, select
from likelier.errors import DataError
from likelier.model.grouping import Groups, check_completed

_NUMBER, _KEY = "likelier row", "likelier key"
_MOST_WORDS = 2000
_NO_ROWS = "There are no rows, or none that match `where`."
_TYPES = {"parameter": object, "nobs": np.int64, "status": object, "note": object}


def fit_partitions(job: Job, data: Any, where: Mapping[str, Any] | None, complete: bool) -> Any:
    import dask.dataframe as dd
    from dask.delayed import delayed

    if any(name is not None and name not in data.columns for name in _no_rows(data).index.names):
        data = data.reset_index()
    # Made-up rows of the right types let mistakes in the model show now, not on the cluster.
    sample = load(_made_up_rows(data))
    by = tuple(map(sample.require, job.by))
    job = replace(job, call=replace(job.call, partial=True), by=by)
    matching(sample, where)
    about: dict[str, Any] = job.about(sample, where) | {"rows_left_out": None}
    extra = map(sample.require, [*filter(None, [job.call.weights]), *(where or {})])
    data = data.rename(columns=dict(zip(data.columns, sample.names, strict=False)))
    data = data[list(dict.fromkeys([*about["columns"], *by, *extra]))]

    specification = job.call.specify(sample)
    filters = {sample.require(str(name)): wanted for name, wanted in (where or {}).items()}
    named: dict[str, list[str]] = {name: [] for name in specification.factor_columns}
    for used in specification.inputs.values():
        if used.label is not None:
            named.setdefault(used.column, []).append(used.label)

    def vocabulary(parts: list[Any], sought: Mapping[str, Any]) -> Any:
        # Dask would search a mapping of the user's values for tasks, and rebuild it.
        gather = delayed(partial(_vocabulary, sought=sought))
        return gather([gather([part]) for part in parts])

    sources = data.to_delayed()
    words = delayed(partial(_check_filters, filters=filters))(vocabulary(sources, filters))
    parts, first = [], 1
    for source in sources:
        parts.append(delayed(partial(_chosen, by=by, where=where))(source, first, words))
        first = first + delayed(len)(source)
    meta = _chosen(_no_rows(data), 1, _no_rows(data), by, None)
    keys = delayed(list)([delayed(_keys_seen)(part, by, complete) for part in parts])
    levels = delayed(_levels)(vocabulary(parts, named), words, job)
    parts.append(delayed(_placeholders)(keys, meta, by, words, complete))
    # A shuffle forces every part into the types of `meta`, which may not know the categories.
    rows = dd.from_delayed(list(map(delayed(_as_codes), parts)), _as_codes(meta), verify_meta=False)
    shuffled = rows.shuffle(_KEY, ignore_index=True, npartitions=data.npartitions)
    fitted = [delayed(_fit)(part, job, words, levels, about) for part in shuffled.to_delayed()]
    return dd.from_delayed(fitted, _blank(meta, job), verify_meta=False)


def _no_rows(data: Any) -> Any:
    """A pandas frame with the columns and types of a Dask one."""
    from dask.dataframe.dispatch import make_meta

    return make_meta(data)  # type: ignore[no-untyped-call]


def _made_up_rows(data: Any) -> Any:
    from dask.dataframe.dispatch import meta_nonempty

    return meta_nonempty(_no_rows(data))


def _categoricals(frame: pd.DataFrame) -> list[str]:
    return frame.select_dtypes(include="category").columns.tolist()


def _with_categories(frame: pd.DataFrame, categories: Mapping[str, Any]) -> pd.DataFrame:
    return frame.assign(
        **{n: frame[n].astype("category").cat.set_categories(c) for n, c in categories.items()}
    )


def _as_codes(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(**{n: frame[n].cat.codes.astype(np.int64) for n in _categoricals(frame)})


def _vocabulary(parts: list[pd.DataFrame], sought: Mapping[str, Any]) -> pd.DataFrame:
    """Some rows that between them show each text column's words, and any `sought` values.

    As in the computed frame, a categorical has the categories of all the parts, in their order.
    """
    categories = {
        name: pd.Index(list(dict.fromkeys(c for part in parts for c in part[name].cat.categories)))
        for name in _categoricals(parts[0])
    }
    frame = pd.concat([_with_categories(part, categories) for part in parts], ignore_index=True)
    names = {*frame.select_dtypes(include=["object", "string"]), *sought}
    rows = [frame[name].drop_duplicates().index[:_MOST_WORDS] for name in names]
    for name, wanted in sought.items() if len(frame) else ():
        rows.append(frame[name][matching(load(frame), {name: wanted})].drop_duplicates().index)
    return frame.iloc[np.unique(np.concatenate([np.arange(min(len(frame), 1)), *rows]))]


def _check_filters(words: pd.DataFrame, filters: Mapping[str, Any]) -> pd.DataFrame:
    """A value that one partition lacks is no slip, but one that they all lack is."""
    for name, wanted in filters.items():
        select(load(words), {name: wanted})
    return words


def _levels(chosen: pd.DataFrame, words: pd.DataFrame, job: Job) -> Table:
    """Rows that show every level, on which the labels that the model names are checked."""
    if not len(chosen):
        raise DataError(_NO_ROWS)
    table = _load(chosen, words, chosen[_NUMBER].to_numpy())
    replace(job.call, partial=False).specify(table)
    return table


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
    part: pd.DataFrame, first: int, words: pd.DataFrame, by: tuple[str, ...], where: Any
) -> pd.DataFrame:
    frame = part.reset_index(drop=True).assign(**{_NUMBER: np.arange(first, first + len(part))})
    frame = _with_categories(frame, {n: words[n].cat.categories for n in _categoricals(words)})
    if not len(frame):
        return frame.assign(**{_KEY: np.zeros(0, np.uint64)})
    return _keyed(frame, by, words)[matching(_with_words(frame, words), where)[: len(frame)]]


def _keys_seen(part: pd.DataFrame, by: tuple[str, ...], every: bool) -> list["pd.Series[Any]"]:
    return [(part if every else part.head(1))[name].drop_duplicates() for name in by]


def _placeholders(
    seen: list[list[Any]],
    meta: pd.DataFrame,
    by: tuple[str, ...],
    words: pd.DataFrame,
    complete: bool,
) -> pd.DataFrame:
    """One row, numbered 0, for every combination of levels. It makes a group and holds no data."""
    distinct = [pd.concat(parts).drop_duplicates() for parts in zip(*seen, strict=True)]
    if not len(distinct[0]):
        raise DataError(_NO_ROWS)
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


# Dask has progress displays of its own.
@progress.step("Fitting groups", wanted=False)
def _fit(
    part: pd.DataFrame, job: Job, words: pd.DataFrame, levels: Table, about: dict[str, Any]
) -> pd.DataFrame:
    frame = part.sort_values(_NUMBER, ignore_index=True)
    for name in _categoricals(words):
        kind = words[name].cat
        frame[name] = pd.Categorical.from_codes(
            frame[name].to_numpy(), kind.categories, kind.ordered
        )
    found = _blank(frame, job)
    if len(frame):
        numbers = frame[_NUMBER].to_numpy()
        table, real = _load(frame, words, numbers), numbers > 0
        groups = Groups.of(table, job.by, complete=False)
        columns, _ = fit_all(
            job, table.take(real), replace(groups, of_row=groups.of_row[real]), levels
        )
        keyed = np.flatnonzero(groups.of_row >= 0)
        one_row = keyed[np.unique(groups.of_row[keyed], return_index=True)[1]]
        found = _keys(frame, job, one_row[columns.pop("group")]).assign(**columns).astype(_TYPES)
    found.attrs.update(about)
    return found
