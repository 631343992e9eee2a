"""The one door for data: tells files from tables, and one format from another."""

import io
import os
import re
import sys
from pathlib import Path
from typing import Any

import numpy as np

from likelier.data.delimited import read_delimited
from likelier.data.layout import from_grid
from likelier.data.memory import from_memory
from likelier.data.spelling import spell
from likelier.data.table import Table
from likelier.errors import DataError, listing, suggest

# The first bytes of a zip archive (xlsx, ods) and of an older xls file.
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET = b"PAR1"


def load(data: object, sheet: str | None = None) -> Table:
    """Read a path ("-" is standard input), an open file, a mapping of columns or a data frame.

    A file's format is told from its content. `sheet` chooses among the sheets of a workbook.
    """
    is_file = isinstance(data, str | os.PathLike) or callable(getattr(data, "read", None))
    content, source = _contents(data) if is_file else (None, "")
    if isinstance(content, bytes) and content.startswith(_WORKBOOK):
        return _read_workbook(content, source, sheet)
    if sheet is not None:
        raise DataError(f"A sheet was chosen, but {source or 'the data'} is not a workbook.")
    if content is None:
        return data if isinstance(data, Table) else from_memory(data)
    if isinstance(content, str):
        return read_delimited(content, source)
    if content.startswith(_PARQUET) and content.endswith(_PARQUET):
        return _read_parquet(content, source)
    return read_delimited(_decode(content, source), source)


def _contents(file: Any) -> tuple[bytes | str, str]:
    """All that a file holds, and what to call it."""
    if file == "-":
        return getattr(sys.stdin, "buffer", sys.stdin).read(), "standard input"
    if isinstance(file, str | os.PathLike):
        path = Path(os.fsdecode(file))
        return _read_path(path, os.fsdecode(file)), path.name
    name = getattr(file, "name", None)
    source = Path(name).name if isinstance(name, str) else "the file"
    try:
        return file.read(), source
    except (OSError, ValueError) as error:
        raise DataError(f"Cannot read {source}: {error}.") from None


def _read_path(path: Path, given: str) -> bytes:
    if "\n" in given:
        raise DataError("The data must be a path. To read text, wrap it in io.StringIO.")
    if re.match(r"[A-Za-z][\w+.-]+://", given):
        raise DataError(f"Only local files are read. Download {given!r} first.")
    try:
        path = path.expanduser()
        if not path.is_dir():
            return path.read_bytes()
    except FileNotFoundError:
        raise DataError(f"There is no file {given!r}.") from None
    except (OSError, ValueError, RuntimeError) as error:
        raise DataError(f"Cannot read {given!r}: {getattr(error, 'strerror', error)}.") from None
    raise DataError(f"{given!r} is a directory, not a data file.")


def _decode(content: bytes, source: str) -> str:
    from charset_normalizer import from_bytes

    # Judging encodings by how natural the text looks garbles short tables full of symbols.
    # With a sample of one byte, the first of these that decodes the whole file wins.
    match = from_bytes(
        content, steps=1, chunk_size=1, threshold=10, cp_isolation=["utf_8", "utf_16", "cp1252"]
    ).best()
    if match is None:
        raise DataError(
            f"Cannot read {source}: it is not xlsx, Parquet, or text in UTF-8, UTF-16 or "
            "Windows-1252. Unpack it if it is compressed, or save it as CSV in UTF-8."
        )
    return str(match)


def _read_workbook(content: bytes, source: str, sheet: str | None) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, CellError

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = book.sheet_names if sheet is None else [_sheet_named(sheet, book.sheet_names)]
        # Left to the default, a cell showing #DIV/0! would pass for an empty one.
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                preserve_errors=True
            )
            for name in names
        }
    except CalamineError as error:
        raise DataError(f"Cannot read {source} as a workbook: {error}.") from None
    filled = {name: rows for name, rows in sheets.items() if any(map(any, rows))}
    if len(filled) > 1:
        raise DataError(
            f"Several sheets of {source} hold data: {listing([repr(name) for name in filled])}. "
            "Choose one with the sheet option."
        )
    if not filled:
        raise DataError(f"There is nothing in {'' if sheet is None else 'that sheet of '}{source}.")
    [rows] = filled.values()
    words = [[c.value if isinstance(c, CellError) else spell(c) for c in row] for row in rows]
    return from_grid(np.array(words, dtype=object), source)


def _sheet_named(sheet: str, names: list[str]) -> str:
    wanted = str(sheet).strip().casefold()
    matches = [sheet] if sheet in names else [n for n in names if n.strip().casefold() == wanted]
    if len(matches) != 1:
        raise DataError(f"There is no sheet {sheet!r}.{suggest(str(sheet), names)}")
    return matches[0]


def _read_parquet(content: bytes, source: str) -> Table:
    try:
        import pyarrow  # type: ignore[import-untyped]
        from pyarrow import parquet
    except ImportError:
        raise DataError(
            "Reading Parquet needs PyArrow. Install the parquet extra: "
            "pip install 'likelier[parquet]'."
        ) from None
    try:
        table = parquet.ParquetFile(pyarrow.BufferReader(content)).read()
    except (pyarrow.ArrowException, OSError) as error:
        raise DataError(f"Cannot read {source} as Parquet: {error}") from None
    return from_memory(table, source)
