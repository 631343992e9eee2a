"""Which line of a file names the columns: the last line of words above the numbers."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from likelier.data.spelling import is_broken_number, is_name, is_number, shortened
from likelier.errors import DataError

Line = list[str]

# How many rows that are neither empty nor comments settle the layout of a file.
SAMPLE_ROWS = 150
# How many of the last of them show which columns hold numbers.
_TYPICAL_ROWS = 30
# A spreadsheet's #N/A, #DIV/0! and ##### are cells.
COMMENT = re.compile(r"#(?!N/A$|[A-Z/0]+[!?]$|##+$)")


class Header(NamedTuple):
    position: int
    names: Line
    # What to say if a name is asked for from another line that could have been the header.
    misplaced: dict[str, str]
    # Whether row 1 is only dashes, which rule off the header or say that there are no units.
    is_underlined: bool


def first_lines(rows: Iterable[Line]) -> list[Line]:
    """The rows that settle the layout, their cells stripped."""
    lines, count = [], 0
    for row in rows:
        lines.append([cell.strip() for cell in row])
        count += any(lines[-1]) and not COMMENT.match(lines[-1][0])
        if count == SAMPLE_ROWS:
            break
    return lines


def find_header(head: list[Line], source: str) -> Header:
    """The header among a file's first lines. What stands above it must not look like data."""
    filled = {i: line for i, line in enumerate(head) if any(line)}
    if not filled:
        raise DataError(f"There is nothing in {source}: it is empty.")
    lines = {i: line for i, line in filled.items() if not COMMENT.match(line[0])} or filled
    lines = dict(sorted((_commented_header(filled, lines) | lines).items()))
    counts = sorted(map(_count, lines.values()))
    usual = counts[len(counts) // 2]

    def below(i: int) -> list[Line]:
        return [line for k, line in lines.items() if k > i]

    def is_wide(i: int) -> bool:
        if _count(line := lines[i]) == 1 < usual:
            # A lone name may stand over row names and one column, or over numbers cut in two.
            return usual == 2 and (not line[0] or not all(map(_is_words, below(i)[:1])))
        return 2 * _count(line) >= usual and not next(filter(None, line)).endswith(":")

    wide = list(filter(is_wide, lines)) or list(lines)
    headings = [i for i in wide if _heads_numbers(lines[i], below(i))]
    top = headings[0] if headings else next((i for i in wide if i + 1 in filled), wide[0])
    for i in headings[1:]:
        # The upper line is a title if it has no data of its own, and names no more of the numbers.
        numeric, between = _number_columns(lines[top], below(i)), [k for k in wide if top < k < i]
        has_data = any(_is_data(lines[k], numeric) for k in between)
        names_more = any(not lines[i][k] for k in numeric if 0 < k < len(lines[i]))
        if i - 1 not in filled or not (has_data or names_more):
            top = i
    if not below(top) and top == max(filled):
        raise DataError(f"There is a header in {source}, but no rows below it.")

    numeric = _number_columns(lines[top], below(top))
    _check_passed_over([lines[i] for i in wide if i < top], lines[top], below(top), source)
    misplaced = {
        name: (
            f"Column {name!r} has {_cell(below(i)[0], k)!r} in row 1, which is not a number. "
            "Correct it, or write NA if it is missing. A row of units must be deleted."
        )
        for i in headings
        for k, name in enumerate(lines[i])
        if i < top and k in numeric
    }
    is_underlined = bool(numeric) and not "".join(filled.get(top + 1, "?")).strip("-=")
    return Header(top, lines[top], misplaced, is_underlined)


def _commented_header(filled: dict[int, Line], lines: dict[int, Line]) -> dict[int, Line]:
    """NumPy's `# x,y`: the last comment that has a name for each cell of the data below it.

    It counts only if no other line above the data is more than a title.
    """
    first = next((i for i, line in lines.items() if _count(line) > 1 or not _is_words(line)), 0)
    if (
        first not in lines
        or _is_words(lines[first])
        or (first > min(lines) and not lines[first][1:])
    ):
        return {}
    for i in sorted((i for i in filled if i < first and i not in lines), reverse=True):
        cells = [filled[i][0].lstrip("# "), *filled[i][1:]]
        for names in (re.findall(r"[^\s,;]+", " ".join(cells)), cells):
            fits = _count(filled[first]) <= len(names) <= len(filled[first])
            if fits and (
                _is_words(names) or (names is cells and names[1:] and _is_words(names[:1]))
            ):
                return {i: names}
    return {}


def _check_passed_over(above: list[Line], header: Line, rows: list[Line], source: str) -> None:
    numeric, labels = _number_columns(header, rows), {row[0] for row in rows}
    suspects = [line for line in above if numeric and _is_data(line, numeric)]
    # One line such as "Year,2024" is a note, unless it starts as the rows of data do.
    if len(suspects) == 1 and len(numeric) == 1 < len(header) and suspects[0][0] not in labels:
        suspects = []
    for line, under in pairwise(above):
        if any(a in header and is_number(b) for a, b in zip(line, under, strict=False) if a):
            suspects.insert(0, line)
    if suspects:
        raise DataError(
            f"The header of {source} seems to be {_shown(header)}, but the line "
            f"{_shown(suspects[0])} above it looks like part of a table too. Keep one table "
            "with one header in a file or sheet, and start any notes above it with #."
        )


def _heads_numbers(line: Line, rows: list[Line]) -> bool:
    """Whether a line is words that do not recur below it, and one stands over numbers."""
    return (
        _is_words(line)
        and not any(a and a == b for row in rows for a, b in zip(line, row, strict=False))
        and bool(_number_columns(line, rows))
    )


def _number_columns(names: Line, rows: list[Line]) -> list[int]:
    cells = {
        k: [_cell(row, k) for row in rows[-_TYPICAL_ROWS:]] for k, name in enumerate(names) if name
    }
    return [k for k, own in cells.items() if sum(map(is_number, own)) > sum(map(is_name, own))]


def _is_data(line: Line, numeric: list[int]) -> bool:
    return 2 * sum(is_number(_cell(line, k)) for k in numeric) > len(numeric)


def _is_words(line: Line) -> bool:
    cells = list(filter(None, line))
    has_letters = any(character.isalpha() for cell in cells for character in cell)
    return has_letters and all(map(is_name, cells)) and not all(map(is_broken_number, cells))


def _cell(line: Line, column: int) -> str:
    return line[column] if column < len(line) else ""


def _count(line: Line) -> int:
    return sum(map(bool, line))


def _shown(line: Line) -> str:
    return repr(shortened(", ".join(filter(None, line))))
