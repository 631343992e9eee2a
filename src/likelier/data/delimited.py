"""The table in a text file."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from likelier.data.aligned import cut_aligned
from likelier.data.cells import columns_of
from likelier.data.header import COMMENT, Line, find_header, first_lines
from likelier.data.separator import find_separator
from likelier.data.shape import cut_number, table_of
from likelier.data.spelling import decimal_mark, is_name
from likelier.data.table import Table
from likelier.errors import DataError

# Below this many characters, the csv module has finished before pandas is imported.
LONG_TEXT = 1_000_000
_LINE = re.compile(r".*\n")
_EXCEL_HINT = re.compile(r'"?sep=([\t;,|])"?[\t;, ]*\n', re.IGNORECASE)
_COMMENT_WITH_QUOTE = re.compile(r'^ *#.*".*', re.MULTILINE)
_ESCAPED_QUOTE = re.compile(r'\\"(?![\t\n])')


def read_delimited(text: str, source: str) -> Table:
    """The table in text whose cells are separated by commas, semicolons, tabs or spaces."""
    text, separator = _tidied(text, source)
    head = first_lines(_records(_lines(text), separator, source))
    header = find_header(head, source)
    above = islice(_records(_lines(text), separator, source), header.position + 1)
    skipped = sum(1 + "".join(row).count("\n") for row in above)
    lines = list(islice(_lines(text), skipped))
    # The rows are not sliced out, which would copy a long text.
    start, head = sum(map(len, lines)), head[header.position + 1 :]
    is_short = len(text) - start < LONG_TEXT
    rows = [row for row in head[header.is_underlined :] if any(row) and not COMMENT.match(row[0])]

    # Semicolons are what spreadsheets write where the comma is the decimal mark.
    mark = decimal_mark(chain.from_iterable(rows), "," if separator == ";" else ".")
    if separator == " " and "  " in text and text.find('"', start) < 0:
        # Cutting by position is slow, so a long text whose words fit its header is spared.
        may_differ = is_short or {*map(len, rows)} != {len(header.names)}
        if may_differ and (aligned := cut_aligned(text[start - len(lines[-1]) : -1].split("\n"))):
            columns, widths = columns_of(aligned[1:], mark, source)
            return table_of(header._replace(names=aligned[0]), columns, widths, source, "", text)
    is_quoted = text.startswith('"', start) and lines[-1].startswith('"')
    if _has_row_names(header.names, rows, separator, is_quoted):
        header = header._replace(names=["", *header.names])
    records = _records(_lines(text, start), separator, source, skipped)
    if is_short:
        columns, widths = columns_of(list(records), mark, source)
    else:
        from likelier.data.pieces import long_columns

        columns, widths = long_columns(text, start, records, head, separator, mark, source)
    return table_of(header, columns, widths, source, separator, text)


def _records(lines: Iterable[str], separator: str, source: str, skipped: int = 0) -> Iterator[Line]:
    """The cells of each row. `skipped` lines of the file came before these."""
    if separator == " ":
        lines = (line.strip(" \n") + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = 0
    try:
        for row in reader:
            yield row
            line = reader.line_num
    except csv.Error as error:
        raise DataError(
            f"Cannot read {source}: a quote on line {skipped + line + 1} is not closed at the end "
            f'of its cell ({error}). Inside a quoted cell, write a quote as "".'
        ) from None


def _lines(text: str, start: int = 0) -> Iterator[str]:
    """Unlike StringIO, this does not copy a long text to give its first lines."""
    return (line[0] for line in _LINE.finditer(text, start))


def _tidied(text: str, source: str) -> tuple[str, str]:
    """The text as every CSV reader takes it, and its separator."""
    if "\0" in text:
        raise DataError(
            f"Cannot read {source}: it holds a NUL character, so it is not plain text. "
            "Unpack it if it is an archive, or save it as CSV in UTF-8."
        )
    # Some Windows programs end a file with Ctrl-Z.
    text = text.lstrip("\ufeff").removesuffix("\x1a")
    if "\r" in text:
        text = _with_line_feeds(text)
    if not text.endswith("\n") or text.endswith("\n\n"):
        text = text.rstrip("\n") + "\n"
    if hint := _EXCEL_HINT.match(text):
        separator, text = hint[1], text[hint.end() :]
    else:
        separator = find_separator(text)
    if separator == " ":
        text = text.expandtabs() if "\t" in text else text
    if separator in " \t" and "\\" in text:
        # This is how R's write.table puts a quote inside quotes.
        text = _ESCAPED_QUOTE.sub('""', text)

    def harmless(comment: re.Match[str]) -> str:
        try:
            next(csv.reader([comment[0]], delimiter=separator, skipinitialspace=True, strict=True))
        except csv.Error:
            return comment[0].replace('"', "")
        return comment[0]

    return _COMMENT_WITH_QUOTE.sub(harmless, text) if "#" in text else text, separator


def _with_line_feeds(text: str) -> str:
    decoder = io.IncrementalNewlineDecoder(None, translate=True)
    translated = decoder.decode(text, final=True)
    if decoder.newlines == "\r\n":
        return translated
    # Some Windows programs double the carriage return.
    return decoder.decode(text.replace("\r\r\n", "\n"), final=True)


def _has_row_names(names: Line, rows: list[Line], separator: str, quoted: bool) -> bool:
    """Whether each row starts with a name of its own, which R gives no place in the header."""
    firsts = [row[0] for row in rows]
    if {len(row) for row in rows} != {len(names) + 1} or len(set(firsts)) < len(rows):
        return False
    if quoted:
        return any(row[-1] for row in rows)
    if not all(row[-1] for row in rows) or (separator == "," and any(map(cut_number, rows))):
        return False
    if all(first.isdigit() for first in firsts):
        # Other numbers may be doses or years, and the name that is missing may be the last.
        numbers = sorted(firsts, key=int)
        return any(numbers == [str(first + k) for k in range(len(rows))] for first in (0, 1))
    # New York may be one cell.
    has_word = separator == " " and any(is_name(row[1]) for row in rows)
    return separator in " \t" and all(map(is_name, firsts)) and not has_word
