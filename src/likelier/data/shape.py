"""Which rows below a file's header are data, and whether their cells are in the right columns."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from likelier.arrays import Ints, Mask
from likelier.data.cells import FileColumn, are_empty
from likelier.data.header import COMMENT, Header
from likelier.data.spelling import is_name
from likelier.data.summaries import summary_rows
from likelier.data.table import Table
from likelier.errors import DataError, later_rows

# 1,5 or 1,234.5.
_NUMBER_WITH_COMMA = re.compile(r"[-+\u2212]?\d+(?:[. ]\d{3})*,(?:\d+(?:[eE][-+]?\d+)?|\d{3}\.\d+)")
_SUMMARY = (
    "There is a total or mean of other rows in {rows} of {source}, which would be fitted as data. "
    "Delete such rows, or filter them out. If a row adds up by chance, move it to the middle."
)
_COMMENTED = (
    "There is a # at the start of {rows} of {source}, which may be a comment or part of a label. "
    "Delete such rows, filter them out, or put the label in quotes or in another column."
)


def table_of(
    header: Header,
    columns: list[FileColumn],
    widths: Ints,
    source: str,
    separator: str = "",
    text: str = "",
) -> Table:
    """The table in the columns below a header. `widths` counts each row's cells."""
    named = [k for k, name in enumerate(header.names) if name]
    needed, is_row = named[-1] + 1, widths > 0
    is_row &= ~are_empty(columns, is_row)
    comments, marked = _comments(columns[0], is_row, widths >= needed, text)
    comments[:1] |= header.is_underlined
    is_row &= ~comments
    if not is_row.any():
        raise DataError(f"There is a header in {source}, but no rows below it.")
    _check_widths(columns, is_row, widths, len(header.names), needed, separator, source)
    if separator == ",":
        _check_unnamed(columns, is_row, named, source)
    if len(named) == 1:
        # In a single column, an empty line is how a missing cell is written.
        is_row = np.logical_or.accumulate(is_row[::-1])[::-1] & ~comments
    numbers = None if is_row.all() else np.flatnonzero(is_row) + 1
    if numbers is not None:
        columns = [column.take(numbers - 1) for column in columns]

    count, used = int(np.count_nonzero(is_row)), [columns[k] for k in named]
    summaries = summary_rows(used, columns, count)
    summaries = summaries + 1 if numbers is None else numbers[summaries]
    names, doubtful = tuple(filter(None, header.names)), {_SUMMARY: summaries, _COMMENTED: marked}
    gaps = np.flatnonzero(~is_row & (widths >= max(needed, 2))) + 1
    return Table(names, used, count, source, numbers, header.misplaced, doubtful, _gaps=gaps)


def cut_number(cells: Sequence[str]) -> str | None:
    """The last two neighbouring cells that may be one number cut at its comma."""
    pairs = map(",".join, reversed(list(pairwise(cells))))
    return next(filter(_NUMBER_WITH_COMMA.fullmatch, pairs), None)


def _comments(first: FileColumn, is_row: Mask, is_full: Mask, text: str) -> tuple[Mask, Ints]:
    """Which rows are comments, and the numbers of those whose # may as well start a label."""
    may_have_any = first.parsed is None and ("#" in text or not text)
    if not may_have_any or not (marked := first.where(COMMENT.match)).any():
        return np.zeros_like(is_row), np.zeros(0, np.intp)
    marked &= ~first.where(set(re.findall(r'\n"(#[^"\n]*)"', text)).__contains__)
    others = is_row & ~marked
    # Only in text is # a usual way to comment out a row of numbers.
    has_labels = not text or not others.any() or first.where(is_name)[others].any()
    # Where no cell may hold a space, a lone # is followed by the words of a comment.
    may_be_row = is_full & has_labels & ~first.where("#".__eq__)
    return marked & ~may_be_row, np.flatnonzero(marked & may_be_row) + 1


def _check_widths(
    columns: list[FileColumn],
    is_row: Mask,
    widths: Ints,
    most: int,
    needed: int,
    separator: str,
    source: str,
) -> None:
    """Refuse lines whose cells may have slipped. Separators at the end of a line are harmless."""
    longer = is_row & (widths > most)
    ragged = (is_row & (widths < needed)) | (longer & ~are_empty(columns[needed:], longer))
    if numbers := (np.flatnonzero(ragged) + 1).tolist():
        width = widths[numbers[0] - 1]
        if (widths[is_row] == most + 1).all():
            advice = "Name every column, row names too, and quote any cell that holds a separator."
        elif separator == " ":
            advice = "Spaces separate its cells: quote any that holds one, and write NA for a gap."
        elif width > needed:
            advice = "A cell that holds the delimiter, such as a number with a comma, needs quotes."
        else:
            advice = "A missing cell still needs its delimiter."
        raise DataError(
            f"The header of {source} has {needed} cell{'s' * (needed > 1)}, but row {numbers[0]} "
            f"has {width}. {advice} Start a note with #.{later_rows(numbers)}",
            numbers,
        )


def _check_unnamed(columns: list[FileColumn], is_row: Mask, named: list[int], source: str) -> None:
    """Refuse cells under no name that an unquoted comma in a number may have pushed there."""
    for k in [k + 1 for k in named if k + 1 not in named and k + 1 < len(columns)]:
        spilled = is_row & columns[k].where(bool)
        # A word beside a column that holds numbers in the other rows is a note.
        if spilled.any() and np.isfinite(columns[k - 1].floats[is_row & ~spilled]).any():
            spilled &= ~columns[k].where(is_name)
        for row in np.flatnonzero(spilled).tolist():
            cells = [column.word(row) for column in columns[named[0] : k + 1]]
            if number := cut_number(cells):
                raise DataError(
                    f"Row {row + 1} of {source} has {cells[-1]!r} in a column with no name, so "
                    f"{number} may be one number cut at its comma. If so, quote such numbers or "
                    "use decimal points. If not, name the column.",
                    [row + 1],
                )
