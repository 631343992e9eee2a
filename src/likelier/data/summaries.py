"""Finds the rows of a file that are totals or means of other rows, lest they be fitted as data."""

import math
import re

import numpy as np
from numpy.typing import NDArray

from likelier.arrays import Floats, Ints, Mask
from likelier.data.spelling import interpret, is_number, plain_numbers
from likelier.data.words import encode

_SUMS, _MEANS = ("total", "sum", "all"), ("mean", "average", "avg")
_LABEL = re.compile(rf"\b(?:sub|over)?(?:{'|'.join(_SUMS)}|({'|'.join(_MEANS)}))s?\b", re.I)
# Smaller numbers than this add up by chance too often to count without a label.
_TELLING_TOTAL = 10
_ROWS_AT_AN_END = 100


def summary_rows(body: NDArray[np.object_], decimal_mark: str) -> Ints:
    """The rows that say they sum up others and do, and a closing row that plainly does."""
    labelled = _labelled_rows(body)
    with np.errstate(all="ignore"):
        closing = _closing_row(body, decimal_mark)
    if not labelled and closing is None:
        return np.zeros(0, np.intp)
    columns = [_numbers(cells, decimal_mark) for cells in body.T]
    columns = [column for column in columns if np.isfinite(column).any()]
    # In a column that counts the rows, 1 + 2 = 3 means nothing.
    columns = [column for column in columns if (column[1:] != column[:-1] + 1).any()] or columns

    claimed = np.zeros(len(body), dtype=bool)
    for rows in labelled.values():
        claimed[rows] = True
    found = np.zeros(len(body), dtype=bool)
    for is_mean in {is_mean for _, is_mean in labelled}:
        agrees = np.zeros(len(body), dtype=bool)
        for column in columns:
            agrees[claimed] |= _sums_up(column, claimed, is_mean)
        for (_, kind), rows in labelled.items():
            # An honest label, such as "Total P", adds up now and then by chance.
            if kind == is_mean and 2 * agrees[rows].sum() > len(rows):
                found[rows] = True
    if closing is not None and _adds_up_throughout(columns, closing):
        found[closing] = True
    return np.flatnonzero(found)


def _labelled_rows(body: NDArray[np.object_]) -> dict[tuple[str, bool], list[int]]:
    """The rows of each label that speaks of a total or, if its key says so, of a mean."""
    found: dict[tuple[str, bool], list[int]] = {}
    for column in body.T:
        cells = column.tolist()
        text = "".join(cells).lower()
        if any(word in text for word in _SUMS + _MEANS):
            keys = {c: (c.strip(), bool(m[1])) for c in set(cells) if (m := _LABEL.search(c))}
            for row, cell in enumerate(cells if keys else ()):
                if cell in keys:
                    found.setdefault(keys[cell], []).append(row)
    return found


def _closing_row(body: NDArray[np.object_], mark: str) -> int | None:
    """The last row of several numbers, if it is not labelled as the first rows are."""
    for row in range(len(body) - 1, max(2, len(body) - _ROWS_AT_AN_END), -1):
        if sum(numbers := [is_number(cell) for cell in body[row]]) > 1:
            first = body[: min(row, _ROWS_AT_AN_END)]
            is_new = any(
                not number and cell not in first[:, k].tolist()
                for k, (cell, number) in enumerate(zip(body[row], numbers, strict=True))
            )
            # Spares a long file from having all its columns converted.
            is_largest = all(
                _numbers(body[row : row + 1, k], mark)[0]
                >= np.nansum(_numbers(first[:, k], mark)) * (1 - 1e-6)
                for k in np.flatnonzero(numbers)
            )
            return row if is_new and is_largest else None
    return None


def _numbers(cells: NDArray[np.object_], decimal_mark: str) -> Floats:
    if (plain := plain_numbers(cells.tolist(), decimal_mark)) is not None:
        return plain
    codes, words = encode(cells.tolist())
    meanings = interpret([word.strip() for word in words], decimal_mark)
    numbers: Floats = np.array([float(meaning.plain) for meaning in meanings])[codes]
    return numbers


def _sums_up(column: Floats, claimed: Mask, is_mean: bool) -> Mask:
    """Which claimed rows sum up the rows above, the block above or below, or all the rows."""
    rows, parts = np.flatnonzero(claimed), np.isfinite(column) & ~claimed
    agrees = np.zeros(len(rows), dtype=bool)
    if not parts.any() or (is_mean and column[parts].min() == column[parts].max()):
        return agrees
    stated = column[rows]
    with np.errstate(all="ignore"):
        sums, counts = np.r_[0, np.cumsum(column[parts])], np.cumsum(parts)
        # Summary rows that follow one another share a block.
        edges = np.unique(np.r_[0, counts[rows], counts[-1]])
        at = np.searchsorted(edges, counts[rows])
        before, after = edges[np.maximum(at - 1, 0)], edges[np.minimum(at + 1, len(edges) - 1)]
        here, start, end = counts[rows], np.zeros_like(rows), np.full_like(rows, counts[-1])
        for low, high in ((start, here), (before, here), (here, after), (start, end)):
            value = (sums[high] - sums[low]) / (high - low if is_mean else 1)
            close = np.isclose(value, stated, rtol=1e-3, atol=0)
            for digits in range(4):
                close |= np.round(value, digits) == stated
            agrees |= close & (high - low > 1) & (stated != 0)
    return agrees


def _adds_up_throughout(columns: list[Floats], row: int) -> bool:
    """Whether every number in a row, whatever its label, is the sum of those above it."""
    stated = [column for column in columns if math.isfinite(column[row])]
    with np.errstate(all="ignore"):
        return len(stated) > 1 and all(
            column[row] >= _TELLING_TOTAL
            and (column[:row] > 0).sum() > 2
            and math.isclose(np.nansum(column[:row]), column[row], rel_tol=1e-6)
            for column in stated
        )
