"""The one door for data: tells files from tables, and one format from another."""

import gzip
import io
import os
import re
import sys
import zlib
from collections.abc import Mapping
from numbers import Number
from pathlib import Path
from typing import Any

from likelier import progress
from likelier.data.delimited import read_delimited
from likelier.data.memory import from_memory
from likelier.data.parquet import read_parquet
from likelier.data.stack import MAX_TABLES, Stack
from likelier.data.table import Table
from likelier.errors import DataError

# The first bytes of a zip archive (xlsx, ods) and of an older xls file.
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET, _GZIP = b"PAR1", b"\x1f\x8b"
# A gzip file may unpack to this many times its size, within these numbers of bytes.
_MOST_EXPANSION, _ALWAYS_UNPACKED, _MOST_UNPACKED = 100, 20_000_000, 1_000_000_000
# A response, a tilde and a family, which a path such as ~/a.csv or a~b.csv is not.
_MODEL = re.compile(r"[\w)`]\s*~\s*[A-Za-z_]\w*\s*(?:[(;\n]|$)")


@progress.step("Reading the data")
def load(data: object, sheet: str | None = None) -> Table:
    """Read a path ("-" is standard input), an open file, a mapping of columns or a data frame.

    A file's format is told from its content. `sheet` chooses among the sheets of a workbook.
    """
    is_file = isinstance(data, str | os.PathLike) or callable(getattr(data, "read", None))
    content, source = _contents(data) if is_file else (None, "")
    if isinstance(content, bytes) and content.startswith(_GZIP):
        content = _unpack(content, source)
    if isinstance(content, bytes) and content.startswith(_WORKBOOK):
        from likelier.data.workbook import read_workbook

        return read_workbook(content, source, sheet)
    if sheet is not None:
        raise DataError(f"A sheet was chosen, but {source or 'the data'} is not a workbook.")
    if content is None:
        return data if isinstance(data, Table) else from_memory(data)
    if isinstance(content, bytes):
        if content.startswith(_PARQUET) and content.endswith(_PARQUET):
            return read_parquet(content, source)
        content = _decode(content, source)
    return read_delimited(content, source)


def load_all(data: object) -> Table:
    """As `load`, but a list is of several tables."""
    if not isinstance(data, list | tuple) or not data or any(map(_is_a_cell_or_row, data)):
        return load(data)
    rows = all(isinstance(item, Mapping) and item.keys() == data[0].keys() for item in data)
    if len(data) > MAX_TABLES or (rows and data[1:] and all(len(load(i)) == 1 for i in data)):
        raise DataError(
            f"A list is read as several tables, up to {MAX_TABLES}, each with responses of its "
            "own. For a list of rows, give pandas.DataFrame(rows)."
        )
    return Stack.of(list(map(load, data)))


def _is_a_cell_or_row(item: object) -> bool:
    return item is None or isinstance(item, Number | list | tuple)


def _contents(file: Any) -> tuple[bytes | str, str]:
    """All that a file holds, and what to call it."""
    if file == "-":
        with progress.paused():
            return getattr(sys.stdin, "buffer", sys.stdin).read(), "standard input"
    if isinstance(file, str | os.PathLike):
        path = Path(os.fsdecode(file))
        return _read_path(path, os.fsdecode(file)), path.name
    name = getattr(file, "name", None)
    source = Path(name).name if isinstance(name, str) else "the file"
    try:
        return file.read(), source
    except (OSError, ValueError, EOFError, zlib.error) as error:
        raise DataError(f"Cannot read {source}: {error}.") from None


def _read_path(path: Path, given: str) -> bytes:
    # Unlike Path.exists, this never raises for a name that is too long.
    if _MODEL.search(given) and not os.path.lexists(given):
        raise DataError(
            f"The data is {given!r}, which looks like a model. "
            "The model comes first, then the data."
        )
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


def _unpack(content: bytes, source: str) -> bytes:
    limit = min(max(_MOST_EXPANSION * len(content), _ALWAYS_UNPACKED), _MOST_UNPACKED)
    try:
        unpacked = gzip.GzipFile(fileobj=io.BytesIO(content)).read(limit + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"Cannot read {source} as gzip: {error}.") from None
    if len(unpacked) > limit:
        raise DataError(
            f"{source} unpacks to more than {limit / 1e6:,.0f} MB, which is the limit for a gzip "
            "file of its size. If you trust it, unpack it first."
        )
    return unpacked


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
            "Windows-1252. Unpack it if it is an archive, or save it as CSV in UTF-8."
        )
    return str(match)
