"""Which line of a file names the columns, and whether those above it can be passed over."""

from itertools import pairwise

from likelier.data.spelling import MISSING, Kind, interpret, is_broken_number, is_number
from likelier.errors import DataError

Line = list[str]


def find_header(rows: list[Line], gap_below: list[bool], starts_with_prose: bool) -> int:
    """Which of the first rows that are not empty holds the names of the columns."""
    counts = [sum(map(bool, row)) for row in rows]

    def is_title(i: int, index: int) -> bool:
        if gap_below[i] or _is_comment(rows[i]):
            return True
        if counts[i] == 1:
            return counts[index] > 1 or _is_words(rows[i])
        if counts[i] < counts[index] and not _names_all(rows[i], rows[index + 1 :]):
            return True
        return index == 1 and (starts_with_prose or any(map(is_number, rows[i])))

    header = 0
    above: set[str] = set()
    for index, row in enumerate(rows):
        # Names seen before belong to a repeated header, and the rows above that are data.
        is_new = index and not _names(row) <= above
        if is_new and _heads_numbers(rows, index) and all(is_title(i, index) for i in range(index)):
            header = index
        above |= _names(row)
    if header:
        return header

    # Otherwise only a lone cell above a wider table is a title. In a table of two columns it
    # may be the one name, beside unnamed row numbers or over numbers cut at their commas.
    usual = sorted(counts)[len(counts) // 2]
    for index, row in enumerate(rows):
        over_numbers = all(is_number(cell) for r in rows[index + 1 : index + 2] for cell in r)
        if counts[index] > 1 or usual == 1 or (usual == 2 and (not row[0] or over_numbers)):
            return index
    return 0


def check_passed_over(rows: list[Line], top: int, source: str) -> None:
    """Refuse lines above the header that look like data or like another header."""
    header, below = rows[top], rows[top + 1 :]
    numeric = _number_columns(header, below)
    lines = [(i, row) for i, row in enumerate(rows[:top]) if not _is_comment(row)]

    def fits_the_table(row: Line) -> bool:
        numbers = [bool(cell) and is_number(cell) for cell in row]
        if sum(numbers) > 1 and 2 * sum(numbers) > sum(map(bool, row)):
            return True
        return any(numbers) and bool(numeric) and all(numbers[column] for column in numeric)

    def is_another_header(i: int, row: Line) -> bool:
        # The line just above may be the upper tier of the header, and has no data below it.
        shared = _names(row) & _names(header) if i < top - 1 else set()
        return len(shared) > 1 or any(
            name.casefold() in shared and is_number(cell)
            for name, cell in zip(row, rows[i + 1], strict=True)
        )

    suspects = [row for _, row in lines if fits_the_table(row)]
    # One line such as "Year,2024" is a note, unless it starts as the rows of data do.
    if len(suspects) == 1:
        first = suspects[0][0]
        is_data = sum(map(is_number, suspects[0])) > 1 or any(first == row[0] for row in below)
        suspects = suspects if is_data else []
    suspects = [row for i, row in lines if is_another_header(i, row)] or suspects
    if suspects:
        raise DataError(
            f"The header of {source} seems to be {_shown(header)}, but the line "
            f"{_shown(suspects[0])} above it looks like part of a table too. Keep one table "
            "with one header in a file or sheet, and start any notes above it with #."
        )


def misplaced_names(rows: list[Line], top: int) -> dict[str, str]:
    """What to say if a name is asked for from a line that could have been the header instead.

    A title over a header looks just like a header over a stray word. The name tells them apart.
    """
    found: dict[str, str] = {}
    header, first = rows[top], rows[top + 1]
    numeric = _number_columns(header, rows[top + 1 :])
    for column in numeric if _is_words(first) else ():
        found[first[column]] = (
            f"{first[column]!r} is in row 1, below the header {_shown(header)}. "
            "If that is a title, start it with # or put an empty row below it."
        )
    for row, under in pairwise(rows[: top + 1]):
        for column in numeric if _names_all(row, rows[top:]) else ():
            found[row[column]] = (
                f"Column {row[column]!r} has {under[column]!r} in row 1, which is not a number. "
                "Correct it, or write NA if it is missing."
            )
    return found


def _names(row: Line) -> set[str]:
    return {cell.casefold() for cell in row if cell}


def _shown(row: Line) -> str:
    text = ", ".join(filter(None, row))
    return repr(text if len(text) <= 60 else f"{text[:57]}...")


def _is_comment(row: Line) -> bool:
    first = next(cell for cell in row if cell)
    return first.startswith("#") or first.endswith(":")


def _is_words(row: Line) -> bool:
    return not any(cell and (cell in MISSING or is_number(cell)) for cell in row)


def _names_all(row: Line, below: list[Line]) -> bool:
    """Whether a row has a cell over every column that is in use."""
    return all(name or not any(other[k] for other in below) for k, name in enumerate(row))


def _number_columns(header: Line, below: list[Line]) -> list[int]:
    return [
        column
        for column, name in enumerate(header)
        if name and 2 * sum(is_number(row[column]) for row in below) > len(below)
    ]


def _heads_numbers(rows: list[Line], index: int) -> bool:
    """Whether a row is all words, and one of them stands over a column of mostly numbers."""
    row, below = rows[index], rows[index + 1 :]
    cells = [cell for cell in row if cell]
    is_value = [m.kind != Kind.WORD for m in interpret(cells, ".")]
    if not _is_words(row) or all(is_value) or all(map(is_broken_number, cells)):
        return False
    if below and 2 * sum(map(bool, row)) < sum(map(bool, below[-1])):
        return False
    return bool(_number_columns(row, below))
