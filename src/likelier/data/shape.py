"""Finds the table in a grid of cells: below any title, without its empty rows."""

import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from likelier.arrays import Ints, Mask
from likelier.data.columns import LazyColumn
from likelier.data.header import check_passed_over, find_header, misplaced_names
from likelier.data.spelling import is_number
from likelier.data.summaries import summary_rows
from likelier.data.table import Cautions, Table
from likelier.data.words import FileColumn
from likelier.errors import DataError, later_rows

Grid = NDArray[np.object_]

# How many rows are looked at to find the header, the delimiter and the decimal mark.
SAMPLE_ROWS = 100
# The two halves of 1,5 or of 1,234.5.
_BEFORE_COMMA = re.compile(r"[-+\u2212]?\d+(?:[. ]\d{3})*")
_AFTER_COMMA = re.compile(r"\d+(?:[eE][-+]?\d+)?|\d{3}\.\d+")


class Lines(NamedTuple):
    """What a text file shows beyond its cells."""

    widths: Ints
    delimiter: str
    decimal_mark: str
    starts_with_prose: bool


def from_grid(grid: Grid, source: str, lines: Lines | None = None) -> Table:
    """The table in a grid, which came from a text file if there are `lines`."""
    filled = np.flatnonzero(_any_filled(grid))
    if not len(filled):
        raise DataError(f"There is nothing in {source}: it is empty.")
    sample = filled[:SAMPLE_ROWS]
    rows = [[cell.strip() for cell in row] for row in grid[sample].tolist()]
    top = find_header(rows, (np.diff(sample) > 1).tolist(), bool(lines and lines.starts_with_prose))
    header, start = rows[top], filled[top] + 1
    body, positions = grid[start : filled[-1] + 1], filled[top + 1 :] - start
    if not len(positions):
        raise DataError(f"There is a header in {source}, but no rows below it.")

    check_passed_over(rows, top, source)
    named = [index for index, name in enumerate(header) if name]
    if lines:
        _check_widths(body, positions, lines.widths[start - 1 :], named[-1] + 1, source)
        if lines.delimiter == ",":
            _check_unnamed(body, named, source)
    decimal_mark = lines.decimal_mark if lines else "."
    cautions = Cautions(misplaced_names(rows, top), summary_rows(body, decimal_mark))

    names = [header[index] for index in named]
    columns = [LazyColumn(FileColumn, body[:, index], decimal_mark) for index in named]
    # In a single column, an empty line is how a missing cell is written.
    if len(named) == 1 or len(positions) == len(body):
        return Table(names, columns, len(body), source, cautions=cautions)
    return Table(names, columns, len(positions), source, positions, cautions=cautions)


def _any_filled(grid: Grid) -> Mask:
    """Which rows hold anything. Each column is read only for the rows still in doubt."""
    empty = np.ones(len(grid), dtype=bool)
    for column in grid.T:
        empty[empty] = [not cell.strip() for cell in column[empty].tolist()]
    return ~empty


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
        raise DataError(
            f"The header of {source} has {needed} cell{'s' * (needed > 1)}, "
            f"but row {rows[0]} has {width}. {advice}{later_rows(rows)}",
            rows,
        )


def _check_unnamed(body: Grid, named: list[int], source: str) -> None:
    """Refuse cells under no name that an unquoted comma in a number may have pushed there."""
    for column in range(named[0] + 1, body.shape[1]):
        if column in named or column - 1 not in named:
            continue
        spilled = _any_filled(body[:, column : column + 1])
        # A word beside a column that holds numbers in the other rows is a note.
        beside_numbers = any(map(is_number, body[~spilled, column - 1][:SAMPLE_ROWS]))
        for row in np.flatnonzero(spilled).tolist():
            cells = [cell.strip() for cell in body[row, named[0] : column + 1]]
            if beside_numbers and not is_number(cells[-1]):
                continue
            for left, right in reversed(list(pairwise(cells))):
                if _BEFORE_COMMA.fullmatch(left) and _AFTER_COMMA.fullmatch(right):
                    raise DataError(
                        f"Row {row + 1} of {source} has {cells[-1]!r} in a column with no name, "
                        f"so {left},{right} may be one number cut at its comma. If so, quote "
                        "such numbers or use decimal points. If not, name the column.",
                        [row + 1],
                    )
