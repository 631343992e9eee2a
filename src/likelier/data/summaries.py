"""Finds the rows of a file that are totals or means of other rows, lest they be fitted as data.

The evidence is arithmetic, which is the same in every language. Small numbers add up by chance,
so a row that does not say that it is a total must show it in several ways.
"""

import math
import re
from collections.abc import Iterator, Sequence

import numpy as np

from likelier.arrays import Floats, Ints, Mask
from likelier.data.cells import FileColumn
from likelier.data.spelling import spell

_SUMS, _MEANS = ("total", "sum", "all"), ("mean", "average", "avg")
_SAYS_SO = re.compile(
    rf"\b(?:sub|over)?(?:{'|'.join(_SUMS)}|({'|'.join(_MEANS)}))s?\b", re.IGNORECASE
)
# A total with no such word is looked for in the first row and in this many at the end.
_CLOSING_ROWS = 4
# Rows this near the ends rule out most totals, which spares reading whole columns.
_NEARBY_ROWS = 50
# In a longer table, a total with no such word must be larger than its terms.
_FEW_ROWS = 10_000
# The relative error of a total whose terms were rounded after they had been added.
_ROUNDING = 1e-3


def summary_rows(named: Sequence[FileColumn], every: Sequence[FileColumn], count: int) -> Ints:
    """The positions of the summaries. Their labels may be in columns that have no name."""
    near = np.r_[: min(_NEARBY_ROWS, count), max(count - _NEARBY_ROWS, _NEARBY_ROWS) : count]
    nearby = {column: column.take(near).floats for column in named}
    numbers = [column for column in named if np.isfinite(nearby[column]).any()]
    texts = [column for column in every if column.parsed is None]
    with np.errstate(all="ignore"):
        found = _saying_so(numbers, texts, count)
        for column in set(texts) - set(numbers):
            for rows in _possible_subtotals(column, count):
                found[rows] |= _are_subtotals(numbers, rows[:_NEARBY_ROWS])
        for row in [*range(count)[-_CLOSING_ROWS:], 0]:
            others = ~found[near] & (near < row if row else near > 0)
            sizes = (np.abs(nearby[column]) for column in numbers)
            is_largest = any(s[near == row] > np.fmax.reduce(s[others], initial=0) for s in sizes)
            if count <= _FEW_ROWS or is_largest:
                skipped = found | _closing_means(numbers, row, count)
                if _is_total(numbers, every, row, skipped):
                    found = skipped | (np.arange(count) == row)
    return np.flatnonzero(found)


def _saying_so(numbers: list[FileColumn], texts: list[FileColumn], count: int) -> Mask:
    """The rows of each label such as Total or Mean, if most of them have a number that is one."""
    claimed, found = np.zeros(count, dtype=bool), np.zeros(count, dtype=bool)
    # The pattern is far slower than a search for its words.
    worded = [c for c in texts if c.mentions(_SUMS + _MEANS) and c.where(_SAYS_SO.search).any()]
    # In a column that counts the rows, 1 + 2 = 3 means nothing.
    columns = [column.floats for column in numbers if worded]
    columns = [column for column in columns if (np.diff(column) != 1).any()] or columns
    for column in worded:
        claimed |= column.where(_SAYS_SO.search)
    for column in worded:
        codes, distinct = column.coded
        for is_mean in (False, True):
            agrees = np.zeros(count)
            for values in columns:
                agrees[claimed] = np.maximum(agrees[claimed], _sums_up(values, claimed, is_mean))
            said = [
                bool(m and bool(m[1]) == is_mean)
                for m in map(_SAYS_SO.search, map(spell, distinct))
            ]
            # An honest label, such as "Total P", adds up now and then by chance.
            found |= (said & (2 * np.bincount(codes, agrees) > np.bincount(codes)))[codes]
    return found


def _sums_up(column: Floats, claimed: Mask, is_mean: bool) -> Mask:
    """Which claimed rows sum up the rows above, the block above or below, or all the rows."""
    rows, parts = np.flatnonzero(claimed), np.isfinite(column) & ~claimed
    stated, agrees = column[rows], np.zeros(len(rows), dtype=bool)
    if not parts.any() or (is_mean and column[parts].min() == column[parts].max()):
        return agrees
    sums, counts = np.r_[0, np.cumsum(column[parts])], np.cumsum(parts)
    # Summary rows that follow one another share a block.
    edges = np.unique(np.r_[0, counts[rows], counts[-1]])
    at = np.searchsorted(edges, counts[rows])
    before, after = edges[np.maximum(at - 1, 0)], edges[np.minimum(at + 1, len(edges) - 1)]
    here, start, end = counts[rows], np.zeros_like(rows), np.full_like(rows, counts[-1])
    rounding = 0.0 if is_mean else _rounding(column[parts])
    for low, high in ((start, here), (before, here), (here, after), (start, end)):
        value = (sums[high] - sums[low]) / (high - low if is_mean else 1)
        slack = rounding * np.sqrt(high - low)
        agrees |= (
            (_rounds_to(value, stated) | (abs(value - stated) < slack))
            & (high - low > 1)
            & (stated != 0)
        )
    return agrees


def _rounding(terms: Floats) -> float:
    """Most of the last decimal place that they were written to. Whole numbers are exact."""
    places = next((d for d in range(4) if (np.round(terms, d) == terms).all()), 0)
    return 0.75 * 10.0**-places if places else 0.0


def _closing_means(numbers: list[FileColumn], row: int, count: int) -> Mask:
    """The row above a total may be the mean of the rest, and is then none of its terms."""
    found = np.zeros(count, dtype=bool)
    for column in numbers if row > 3 else ():
        terms, (mean, total) = column.floats[: row - 1], column.floats[row - 1 : row + 1]
        without, with_it = np.isclose(terms.sum() + np.array([0, mean]), total, _ROUNDING, 0)
        found[row - 1] |= without and not with_it and _rounds_to(terms.mean(), mean)
    return found


def _rounds_to(value: Floats, stated: Floats) -> Mask:
    close = np.isclose(value, stated, rtol=_ROUNDING, atol=0)
    for digits in range(4):
        close |= np.round(value, digits) == stated
    return close


def _sums(numbers: list[FileColumn], row: int, others: Mask | slice) -> tuple[list[Floats], bool]:
    """The terms of each number in a row that sums the others, and whether most of them do.

    A number that is the others' mean, as a key that they share is, counts for neither side.
    """
    found, misses = [], 0
    for column in (column.floats for column in numbers):
        stated, terms = column[row], column[others][np.isfinite(column[others])]
        if not math.isfinite(stated) or len(terms) < 2:
            continue
        if (
            math.isclose(terms.sum(), stated, rel_tol=_ROUNDING)
            and stated
            and (terms != stated).all()
        ):
            found.append(terms[terms != 0])
        else:
            misses += not _rounds_to(terms.mean(), stated)
    return found, len(found) > misses


def _digits(total: float) -> int:
    return len(f"{abs(total):.9g}".replace(".", "").lstrip("0"))


def _possible_subtotals(labels: FileColumn, count: int) -> Iterator[Ints]:
    """The rows with the label of either of the last two, then those with labels of their own."""
    for row in range(count)[-2:]:
        yield np.flatnonzero(labels.like(row))
    # The first row sums nothing. Seeing that spares counting the labels where each is a name.
    if np.count_nonzero(labels.like(0)) > 1:
        codes, _ = labels.coded
        if 2 * len(rows := np.flatnonzero((np.bincount(codes) == 1)[codes])) < count:
            yield rows


def _are_subtotals(numbers: list[FileColumn], rows: Ints) -> bool:
    """Whether each of several rows sums the block above it, one at least in two digits."""
    totals: list[float] = []
    if len(rows) < 2:
        return False
    for start, row in zip(np.r_[0, rows + 1], rows, strict=False):
        sums, are_most = _sums(numbers, row, slice(start, row))
        if not are_most:
            return False
        totals += [terms.sum() for terms in sums]
    return max(map(_digits, totals)) >= 2


def _is_total(
    numbers: list[FileColumn], every: Sequence[FileColumn], row: int, found: Mask
) -> bool:
    """Whether a row that sums those above it (or below the first) shows three of four signs."""
    positions = np.arange(len(found))
    sums, are_most = _sums(numbers, row, ~found & (positions < row if row else positions > 0))
    if not sums:
        return False
    is_blank = any(np.flatnonzero(~column.where(bool)).tolist() == [row] for column in every)
    are_many = max(map(len, sums)) > 2
    is_apart = is_blank or (are_many and any(_has_new_label(column, row) for column in every))
    is_last = all(np.isnan(column.floats[row + 1 :]).all() for column in numbers)
    # Terms of both signs add up to one of their own size by chance far more often.
    is_largest = all(abs(terms.sum()) > abs(terms).max() for terms in sums)
    digits = 2 if is_apart or (is_last and is_largest) else 3
    are_long = max(_digits(terms.sum()) for terms in sums) >= digits
    return sum([is_apart, are_most, are_long, are_many]) >= 3


def _has_new_label(column: FileColumn, row: int) -> bool:
    """Whether the row has a word of its own, among numbers or among labels that repeat."""
    codes, _ = column.coded
    counts, is_number = np.bincount(codes), np.isfinite(column.floats)
    are_alike = np.median(counts[codes]) > 1 or is_number.mean() > 1 / 2
    return bool(counts[codes[row]] == 1 and not is_number[row] and are_alike)
