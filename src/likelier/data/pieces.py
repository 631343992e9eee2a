"""A long text, cut into columns and parsed by pandas, several pieces at a time."""

import io
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise, zip_longest
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from likelier.arrays import Floats, Ints
from likelier.data.cells import FileColumn, widths_of
from likelier.data.header import Line
from likelier.data.spelling import MISSING, MISSING_AMONG_NUMBERS, decimal_mark, is_name
from likelier.data.words import Coded

_LONGEST_PIECE = 5_000_000
_THREADS = min(os.cpu_count() or 1, 8)
# Only from 3.1 on does pandas round correctly without being asked.
_ASK_TO_ROUND = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)

_Result = TypeVar("_Result")


def long_columns(
    text: str, rows: Iterable[Line], head: list[Line], separator: str, mark: str, source: str
) -> tuple[list[FileColumn], Ints]:
    """As `columns_of` for the text's `rows`, which are gone through only if they may be uneven."""
    pieces, width = _pieces(text), max(map(len, head))
    # pandas pads short rows and lets a stray quote swallow lines, so it is not asked for widths.
    counts = _side_by_side(partial(_even_rows, separator=separator.encode(), width=width), pieces)
    widths = np.broadcast_to(width, sum(counts)) if all(counts) else widths_of(rows, source)
    if not all(counts) and len(widths) < text.count("\n"):
        # A cell holds a line break, at which no piece may end.
        pieces = [b"".join(pieces)]
    read = partial(_read, separator=separator, width=(width := int(widths.max())))
    columns = list(zip_longest(*head, fillvalue=""))
    plain = [k for k, cells in enumerate(columns) if not any(map(is_name, cells))]
    gaps = dict.fromkeys(plain, MISSING | MISSING_AMONG_NUMBERS)
    frames = _side_by_side(partial(read, decimal=mark, na_values=gaps), pieces)

    def coded(k: int) -> Coded:
        cells = [frame[k] for frame in frames]
        if k in plain or not all(map(pd.api.types.is_string_dtype, cells)):
            again = _side_by_side(partial(read, usecols=[k], dtype=object), pieces)
            cells = [frame[k] for frame in again]
        codes, distinct = pd.concat(cells, ignore_index=True).factorize()
        return codes, distinct.tolist()

    def parsed(k: int) -> Floats | None:
        # pandas takes 1,234 for a decimal even where the rest of its column leaves that in doubt.
        kinds = "fiu" if k in plain and decimal_mark(columns[k], ".") == mark else "iu"
        if k not in plain or not all(frame[k].dtype.kind in kinds for frame in frames):
            return None
        return np.concatenate([frame[k] for frame in frames], dtype=float)

    padded = cache(lambda: any(_side_by_side(partial(_has_leading_zero, mark=mark), pieces)))
    return [FileColumn(partial(coded, k), mark, parsed(k), padded) for k in range(width)], widths


def _has_leading_zero(piece: bytes, mark: str) -> bool:
    """Whether some number starts with a 0 that another digit follows."""
    codes = np.frombuffer(b"\n" + piece, np.uint8)
    is_digit = codes - ord("0") < 10
    is_first = ~is_digit[:-2] & (codes[:-2] != ord(mark))
    return bool((is_first & (codes[1:-1] == ord("0")) & is_digit[2:]).any())


def _pieces(text: str) -> list[bytes]:
    rounds = 1 + len(text) // (_THREADS * _LONGEST_PIECE)
    cuts, size = [0], len(text) // (_THREADS * rounds)
    while cuts[-1] < len(text):
        cuts.append(text.find("\n", cuts[-1] + size) + 1 or len(text))
    return [text[start:end].encode(errors="replace") for start, end in pairwise(cuts)]


def _side_by_side(work: Callable[[bytes], _Result], pieces: list[bytes]) -> list[_Result]:
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(work, pieces))


def _even_rows(piece: bytes, separator: bytes, width: int) -> int:
    """How many lines there are, if each plainly has this many cells, and otherwise 0."""
    if separator == b" " and any(gap in b"\n" + piece for gap in (b"  ", b" \n", b"\n ")):
        return 0
    codes = np.frombuffer(piece, np.uint8)
    is_mark = codes == ord(separator)
    for mark in filter(piece.__contains__, b'\n"'):
        is_mark |= codes == mark
    marks = codes.compress(is_mark).tobytes().replace(b'""', b"")
    count = len(marks) // width
    return count if marks == (separator * (width - 1) + b"\n") * count else 0


def _read(piece: bytes, separator: str, width: int, **options: Any) -> pd.DataFrame:
    if _ASK_TO_ROUND:
        options["float_precision"] = "round_trip"
    header = separator.join("x" * width) + "\n"
    frame: pd.DataFrame = pd.read_csv(
        io.BytesIO(header.encode() + piece),
        sep=r"\s+" if separator == " " else separator,
        header=0,
        names=range(width),
        keep_default_na=False,
        skipinitialspace=b" " in piece,
        skip_blank_lines=False,
        low_memory=False,
        **options,
    )
    return frame
