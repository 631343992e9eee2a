"""Finds the table in a grid of cells: below any title, without its empty rows."""

import math
import re

import numpy as np
from numpy.typing import NDArray

from likelier.arrays import Ints, Mask
from likelier.data.columns import LazyColumn
from likelier.data.spelling import MISSING, interpret, is_number
from likelier.data.table import Table
from likelier.data.words import FileColumn
from likelier.errors import DataError, name_rows

Grid = NDArray[np.object_]

# How many rows are looked at to find the header, the delimiter and the decimal mark.
SAMPLE_ROWS = 100
_TOTAL = re.compile(r"(?:grand )?(?:totals?|sum):?", re.IGNORECASE)


def from_grid(
    grid: Grid, source: str, widths: Ints | None = None, decimal_mark: str = "."
) -> Table:
    """The table in a grid. `widths` says how many cells each line of a text file had."""
    filled = np.flatnonzero(_any_filled(grid))
    if not len(filled):
        raise DataError(f"There is nothing in {source}: it is empty.")
    sample = filled[:SAMPLE_ROWS]
    rows = [[cell.strip() for cell in row] for row in grid[sample].tolist()]
    top = _find_header(rows, (np.diff(sample) > 1).tolist())
    header, start = rows[top], filled[top] + 1
    body, positions = grid[start : filled[-1] + 1], filled[top + 1 :] - start
    if not len(positions):
        raise DataError(f"There is a header in {source}, but no rows below it.")

    named = [index for index, name in enumerate(header) if name]
    if widths is not None:
        _check_widths(body, positions, widths[start - 1 :], named[-1] + 1, source)
    _check_no_total(body, positions, decimal_mark, source)

    names = [header[index] for index in named]
    columns = [LazyColumn(FileColumn, body[:, index], decimal_mark) for index in named]
    # In a single column, an empty line is how a missing cell is written.
    if len(named) == 1 or len(positions) == len(body):
        return Table(names, columns, len(body), source)
    return Table(names, columns, len(positions), source, positions)


def _any_filled(grid: Grid) -> Mask:
    """Which rows hold anything. Each column is read only for the rows still in doubt."""
    empty = np.ones(len(grid), dtype=bool)
    for column in grid.T:
        empty[empty] = [not cell.strip() for cell in column[empty].tolist()]
    return ~empty


def _find_header(rows: list[list[str]], gap_below: list[bool]) -> int:
    """Which of the first rows that are not empty holds the names of the columns.

    A wrong choice cannot pass unnoticed, as the model's columns would then not be found.
    """
    counts = [sum(map(bool, row)) for row in rows]
    header = 0
    above: set[str] = set()
    for index, row in enumerate(rows):
        # Names seen before belong to a repeated header, and the rows above that are data.
        names = {cell.casefold() for cell in row if cell}
        only_titles_above = all(
            counts[i] < counts[index] or gap_below[i] or _reads_as_title(rows[i], alone=index == 1)
            for i in range(index)
        )
        if index and only_titles_above and not names <= above and _heads_numbers(rows, index):
            header = index
        above |= names
    if header:
        return header

    # Otherwise only a lone cell above a wider table is a title. In a table of two columns it
    # may be the one name, beside unnamed row numbers.
    usual = sorted(counts)[len(counts) // 2]
    for index, row in enumerate(rows):
        if counts[index] > 1 or usual == 1 or (usual == 2 and not row[0]):
            return index
    return 0


def _heads_numbers(rows: list[list[str]], index: int) -> bool:
    """Whether a row is all words, and one of them stands over a column of mostly numbers."""
    row, below = rows[index], rows[index + 1 :]
    if any(cell and (cell in MISSING or is_number(cell)) for cell in row):
        return False
    if below and 2 * sum(map(bool, row)) < sum(map(bool, below[-1])):
        return False
    return any(
        name and 2 * sum(is_number(other[column]) for other in below) > len(below)
        for column, name in enumerate(row)
    )


def _reads_as_title(row: list[str], alone: bool) -> bool:
    """Whether a row as wide as the table is a title. A lone one is given more latitude."""
    first = next(cell for cell in row if cell)
    is_prose = first.count(" ") > 1 or any(map(is_number, row))
    return first.startswith("#") or first.endswith(":") or (alone and is_prose)


def _check_widths(body: Grid, positions: Ints, widths: Ints, needed: int, source: str) -> None:
    """Refuse lines whose cells may have slipped. `widths` starts with the header's."""
    header_width, widths = widths[0], widths[1:][positions]
    ragged = widths < needed
    # Delimiters left at the end of a line are harmless as long as nothing follows them.
    longer = np.flatnonzero(widths > header_width)
    ragged[longer] = _any_filled(body[positions[longer], needed:])
    if ragged.any():
        rows = (positions[ragged] + 1).tolist()
        width = widths[ragged][0]
        advice = (
            "A cell that holds the delimiter, such as a number with a comma, needs quotes."
            if width > needed
            else "A missing cell still needs its delimiter, and notes belong above the header."
        )
        more = f" See also {name_rows(rows[1:])}." if len(rows) > 1 else ""
        raise DataError(
            f"The header of {source} has {needed} cell{'s' * (needed > 1)}, "
            f"but row {rows[0]} has {width}. {advice}{more}",
            rows,
        )


def _check_no_total(body: Grid, positions: Ints, decimal_mark: str, source: str) -> None:
    """Refuse a last row that says it is a total and is one, lest it be fitted as data."""
    if len(positions) < 3 or not any(_TOTAL.fullmatch(cell.strip()) for cell in body[-1]):
        return
    for column in body.T:
        meanings = interpret([cell.strip() for cell in column], decimal_mark)
        *numbers, last = (float(meaning.plain) for meaning in meanings)
        if last and math.isclose(sum(filter(math.isfinite, numbers)), last, rel_tol=1e-3):
            raise DataError(
                f"Row {len(body)} of {source} is the total of the rows above it. Delete it.",
                [len(body)],
            )
