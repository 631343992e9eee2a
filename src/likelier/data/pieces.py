"""A long text, cut into columns and parsed by pandas, several pieces at a time."""

import io
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise, zip_longest
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from pandas.api.types import is_string_dtype

from likelier import settings
from likelier.arrays import Floats, Ints, Mask
from likelier.data.cells import FileColumn, check_padding, widths_of
from likelier.data.header import Line
from likelier.data.row_ends import RowEnds, find_row_ends
from likelier.data.spelling import MISSING, MISSING_AMONG_NUMBERS, decimal_mark, is_number
from likelier.data.words import Coded

_LONGEST_PIECE = 5_000_000
_MOST_THREADS = 8
# Cutting out a line costs about as much as passing over this many.
_COST_OF_A_LINE = 20
# Only from 3.1 on does pandas round correctly without being asked.
_ASK_TO_ROUND = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_GAPS = MISSING | MISSING_AMONG_NUMBERS

_Result = TypeVar("_Result")


def long_columns(
    text: str,
    start: int,
    rows: Iterable[Line],
    head: list[Line],
    separator: str,
    mark: str,
    source: str,
) -> tuple[list[FileColumn], Ints]:
    """As `columns_of` for the `rows` from `start` on, which are gone through as a last resort."""
    pieces, ends, widths = _cut(text, start, rows, separator, source)
    width = int(widths.max())
    read = partial(_read, separator=separator, width=width)
    first_cells = [*zip_longest(*head, fillvalue=""), *[()] * width][:width]
    # These are guesses, for speed. A column that is not what it seems is read again as text.
    worded = [k for k, cells in enumerate(first_cells) if _has_text(cells)]
    gaps = {k: _GAPS for k in range(width) if k not in worded}
    truths = {k: object for k in worded if {"true", "false"} & {*map(str.lower, first_cells[k])}}
    frames = _side_by_side(partial(read, decimal=mark, na_values=gaps, dtype=truths), pieces)
    texts = {k: [frame[k] for frame in frames] for k in worded}
    texts = {k: parts for k, parts in texts.items() if all(map(is_string_dtype, parts))}

    def coded(k: int, pieces: list[bytes] = pieces) -> Coded:
        as_text = partial(read, usecols=[k], dtype=object)
        parts = texts.get(k) or [frame[k] for frame in _side_by_side(as_text, pieces)]
        return _coded(pd.concat(parts, ignore_index=True))

    def coded_at(k: int, rows: Ints) -> Coded | None:
        if k in texts or not ends or not 0 < len(rows) * _COST_OF_A_LINE < len(widths):
            return None
        return coded(k, [_lines_at(rows, pieces, ends)])

    def parsed(k: int) -> Floats | None:
        # pandas takes 1,234 for a decimal even where the rest of its column leaves that in doubt.
        kinds = "fiu" if decimal_mark(first_cells[k], ".") == mark else "iu"
        parts = [frame[k] for frame in frames]
        if k in worded or not all(part.dtype.kind in kinds for part in parts):
            return None
        return np.concatenate([part.to_numpy() for part in parts], dtype=float)

    padded = cache(lambda: any(_side_by_side(partial(_has_leading_zero, mark=mark), pieces)))

    def column(k: int) -> FileColumn:
        if k in texts and 2 * len(set(first_cells[k])) > len(head):
            return _VariedText(pd.concat(texts[k], ignore_index=True), mark)
        return FileColumn(partial(coded, k), mark, parsed(k), padded, partial(coded_at, k))

    return list(map(column, range(width))), widths


class _VariedText(FileColumn):
    """Cells that seldom repeat, such as names, are searched sooner than they are numbered."""

    def __init__(self, cells: "pd.Series[str]", mark: str) -> None:
        super().__init__(partial(_coded, cells), mark)
        self._cells = cells

    def like(self, row: int) -> Mask:
        return (self._cells == self._cells.iloc[row]).to_numpy(bool)

    def mentions(self, words: Sequence[str]) -> bool:
        return bool(self._cells.str.contains("|".join(words), case=False).any())

    def take(self, rows: Ints) -> FileColumn:
        return _VariedText(self._cells.take(rows), self._mark)


def _coded(cells: "pd.Series[str]") -> Coded:
    codes, distinct = cells.factorize()
    return codes, distinct.tolist()


def _cut(
    text: str, start: int, rows: Iterable[Line], separator: str, source: str
) -> tuple[list[bytes], list[RowEnds], Ints]:
    """Pieces of whole rows, where their rows end if that is plain, and every row's width."""
    threads = min(settings.threads(), _MOST_THREADS)
    rounds = 1 + len(text) // (threads * _LONGEST_PIECE)
    cuts, size = [start], (len(text) - start) // (threads * rounds)
    while cuts[-1] < len(text):
        cuts.append(text.find("\n", cuts[-1] + size) + 1 or len(text))
    pieces = [text[a:b].encode(errors="replace") for a, b in pairwise(cuts)]
    # pandas pads short rows and lets a stray quote swallow lines, so it is not asked for widths.
    ends = list(filter(None, _side_by_side(partial(find_row_ends, separator=separator), pieces)))
    if len(ends) == len(pieces):
        widths = np.concatenate([own.widths for own in ends])
        check_padding(widths, source)
        return pieces, ends, widths
    widths = widths_of(rows, source)
    # A cell may hold a line break, at which no piece may end.
    return [b"".join(pieces)] if len(widths) < text.count("\n", start) else pieces, [], widths


def _lines_at(rows: Ints, pieces: list[bytes], ends: list[RowEnds]) -> bytes:
    """The text of these rows, which ascend."""
    lines, first = [], 0
    for piece, (offsets, widths) in zip(pieces, ends, strict=True):
        own = rows[(first <= rows) & (rows < first + len(widths))] - first
        lines += [piece[offsets[row] : offsets[row + 1]] for row in own.tolist()]
        first += len(widths)
    return b"".join(lines)


def _has_text(cells: Sequence[str]) -> bool:
    return not all(cell in _GAPS or is_number(cell) for cell in cells)


def _has_leading_zero(piece: bytes, mark: str) -> bool:
    """Whether some number starts with a 0 that another digit follows."""
    codes = np.frombuffer(b"\n" + piece, np.uint8)
    is_digit = codes - ord("0") < 10
    is_first = ~is_digit[:-2] & (codes[:-2] != ord(mark))
    return bool((is_first & (codes[1:-1] == ord("0")) & is_digit[2:]).any())


def _side_by_side(work: Callable[[bytes], _Result], pieces: list[bytes]) -> list[_Result]:
    with ThreadPoolExecutor(min(settings.threads(), _MOST_THREADS)) as pool:
        return list(pool.map(work, pieces))


def _read(piece: bytes, separator: str, width: int, **options: Any) -> pd.DataFrame:
    if _ASK_TO_ROUND:
        options["float_precision"] = "round_trip"
    text = (separator.join("x" * width) + "\n").encode() + piece
    # Skipping spaces slows pandas by a third, so it is asked to only if some cell starts with one.
    is_spaced = b" " in text and (f"{separator} ".encode() in text or b"\n " in text)
    frame: pd.DataFrame = pd.read_csv(
        io.BytesIO(text),
        sep=r"\s+" if separator == " " else separator,
        header=0,
        names=range(width),
        keep_default_na=False,
        skipinitialspace=is_spaced,
        skip_blank_lines=False,
        low_memory=False,
        **options,
    )
    return frame
