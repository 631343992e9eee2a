"""Text separated by commas, semicolons or tabs, cut into a grid of cells."""

import csv
import io
import re
from collections import Counter
from itertools import islice

import numpy as np

from likelier.arrays import Ints
from likelier.data.shape import SAMPLE_ROWS, Grid, Lines, from_grid
from likelier.data.spelling import decimal_mark, is_number
from likelier.data.table import Table
from likelier.errors import DataError

# In order of preference: commas also turn up inside numbers and names.
_DELIMITERS = "\t;,"
# No text holds this character, so it splits nothing.
_ONE_COLUMN = "\x1f"
_SAMPLE_CHARACTERS = 1_000_000
_EXCEL_HINT = re.compile(r'"?sep=([\t;,|])"?[\t;, ]*\n', re.IGNORECASE)
_QUOTED_ROW_NAMES = re.compile(r'"[^\n]*\n"')


def read_delimited(text: str, source: str) -> Table:
    """The table in the text of a CSV or TSV file."""
    if "\0" in text:
        raise DataError(
            f"Cannot read {source}: it is not plain text. "
            "Unpack it if it is compressed, or save it as CSV in UTF-8."
        )
    # Doubled carriage returns and a closing Ctrl-Z are left by some Windows programs.
    text = text.lstrip("\ufeff").removesuffix("\x1a")
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if hint := _EXCEL_HINT.match(text):
        delimiter, text = hint[1], text[hint.end() :]
    else:
        delimiter = _find_delimiter(text[:_SAMPLE_CHARACTERS])

    cells, widths = _split(text, delimiter, source)
    if _QUOTED_ROW_NAMES.match(text) and _header_is_one_short(cells, widths):
        # R's write.table gives the column of row names no place in the header.
        cells.insert(0, "")
        widths[0] += 1
    grid = _pad(cells, widths, source)

    mark = "."
    if delimiter in ";\t":
        # Semicolons are what spreadsheets write where the comma is the decimal mark.
        mark = decimal_mark(grid[:SAMPLE_ROWS].ravel().tolist(), "," if delimiter == ";" else ".")
    lines = Lines(widths, delimiter, mark, _starts_with_prose(text, delimiter))
    return from_grid(grid, source, lines)


def _starts_with_prose(text: str, delimiter: str) -> bool:
    """Whether the first line has a space after its delimiters, as prose does, and not the next."""
    first, *others = text[:_SAMPLE_CHARACTERS].lstrip().split("\n", 2)[:2]
    spaced = f"{delimiter} "
    return first.count(spaced) == first.count(delimiter) and spaced not in "".join(others)


def _find_delimiter(sample: str) -> str:
    """The delimiter that cuts the most lines into one and the same number of cells."""
    lines = list(islice(filter(str.strip, sample.split("\n")), SAMPLE_ROWS))
    # Blanking quoted cells leaves only the delimiters that count.
    quoted = re.compile(r'(?:^|(?<=[\t;,])) *"[^"]*(?:""[^"]*)*"', re.MULTILINE)
    lines = quoted.sub("q", "\n".join(lines)).split("\n")

    def agreement(delimiter: str) -> int:
        counts = Counter(line.count(delimiter) for line in lines if delimiter in line)
        return max(counts.values(), default=0)

    delimiter = max(_DELIMITERS, key=agreement)
    if delimiter != ",":
        return delimiter if agreement(delimiter) else _ONE_COLUMN
    # Commas that stand only inside numbers, under a heading that has none, are decimal commas.
    first = next((index for index, line in enumerate(lines) if is_number(line)), 0)
    if first and "," not in lines[first - 1]:
        return "," if any("," in x and not is_number(x) for x in lines[first:]) else _ONE_COLUMN
    # A comma in the heading alone, as in "mass, g", separates nothing either.
    return _ONE_COLUMN if first and not any("," in line for line in lines[first:]) else ","


def _split(text: str, delimiter: str, source: str) -> tuple[list[str], Ints]:
    """Every cell in one flat list, which is far quicker than a list a row, and each row's width."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=True)
    cells: list[str] = []
    widths: list[int] = []
    line = 0
    try:
        for row in reader:
            cells += row
            widths.append(len(row))
            line = reader.line_num
    except csv.Error as error:
        raise DataError(
            f"Cannot read {source}: a quote on line {line + 1} is not closed at the end of its "
            f'cell ({error}). Inside a quoted cell, write a quote as "".'
        ) from None
    return cells, np.array(widths, dtype=np.intp)


def _header_is_one_short(cells: list[str], widths: Ints) -> bool:
    width = int(widths[0]) + 1
    if not np.isin(widths[1:], (0, width)).all():
        return False
    row_names, last_cells = cells[width - 1 :: width], cells[2 * width - 2 :: width]
    return len(set(row_names)) == len(row_names) and any(last_cells)


def _pad(cells: list[str], widths: Ints, source: str) -> Grid:
    """The cells as a rectangle, short rows filled up with empty cells."""
    shape = (len(widths), int(widths.max(initial=0)))
    flat = np.fromiter(cells, dtype=object, count=len(cells))
    if len(cells) == shape[0] * shape[1]:
        return flat.reshape(shape)
    if shape[0] * shape[1] > 10 * len(cells) + 10_000_000:
        raise DataError(
            f"Line {widths.argmax() + 1} of {source} has {shape[1]:,} cells, far more than others."
        )
    grid = np.full(shape, "", dtype=object)
    grid[np.arange(shape[1]) < widths[:, None]] = flat
    return grid
