"""A column in the form for a pandas frame that reads back with the same meaning."""

from typing import Any

import numpy as np

from likelier.data.columns import Column, Labels, Rows
from likelier.data.spelling import Kind
from likelier.data.words import WordColumn


def exported(column: Column, rows: Rows, as_labels: bool) -> Any:
    """Numbers if the column is cleanly numeric and not wanted as labels, and otherwise labels."""
    import pandas as pd

    if isinstance(column, WordColumn) and column.categorical:
        return _categorical(column, rows, column.ordered)
    if column.holds == Kind.NUMBER and not as_labels:
        numbers = column.numbers(rows)
        if isinstance(numbers, np.ndarray):
            return numbers
    labels = column.labels(rows)
    for spellings in (labels.values, labels.levels):
        reread = WordColumn(labels.codes, spellings)
        if _same(reread, labels) and (column.holds != Kind.WORD or reread.holds == Kind.WORD):
            cells = np.array([*spellings, None], dtype=object)[labels.codes]
            # Beside a gap, integers would become floats, and large ones would collide.
            return cells if (labels.codes < 0).any() else pd.Series(cells).infer_objects()
    # These rows alone would read otherwise, as 7 and 12 do without the 007 beside them.
    return _categorical(column, rows, ordered=False)


def _same(reread: WordColumn, labels: Labels) -> bool:
    return reread.labels(slice(None)).levels == labels.levels


def _categorical(column: Column, rows: Rows, ordered: bool) -> Any:
    import pandas as pd

    whole = column.labels(slice(None))
    reread = WordColumn(whole.codes, whole.values, categorical=True, in_order=True)
    categories = pd.Index(whole.values if _same(reread, whole) else whole.levels)
    return pd.Categorical.from_codes(whole.codes[rows], categories, ordered=ordered)
