"""Where the rows of a long text end and how many cells each has, without reading any cell."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from likelier.arrays import Ints

_LINE_END, _QUOTE, _SPACE = b'\n" '


class RowEnds(NamedTuple):
    offsets: Ints
    """Where each row starts, and then where the last one ends."""
    widths: Ints


def find_row_ends(text: bytes, separator: str) -> RowEnds | None:
    """The rows that the csv module would find, or None if only it can tell."""
    if separator == " " and any(gap in b"\n" + text for gap in (b"  ", b" \n", b"\n ")):
        return None
    codes = np.frombuffer(text, np.uint8)
    is_mark = codes == ord(separator)
    for mark in filter(text.__contains__, (_LINE_END, _QUOTE)):
        is_mark |= codes == mark
    places = np.flatnonzero(is_mark)
    marks = codes.take(places)
    if _QUOTE in text:
        is_quote = marks == _QUOTE
        if not _enclose_cells(places.compress(is_quote), codes, ord(separator)):
            return None
        is_outside = ~(np.logical_xor.accumulate(is_quote) | is_quote)
        places, marks = places.compress(is_outside), marks.compress(is_outside)
    last = np.flatnonzero(marks == _LINE_END)
    offsets = np.r_[0, places.take(last) + 1]
    # An empty line has no cells.
    return RowEnds(offsets, np.diff(last, prepend=-1) * (np.diff(offsets) > 1))


def _enclose_cells(quotes: Ints, codes: NDArray[np.uint8], separator: int) -> bool:
    """Whether the quotes open and close cells by turns. A doubled one closes and opens again."""
    opening, closing = quotes[::2], quotes[1::2]
    # The text ends in a line end, which the index -1 puts before its first cell.
    before, after = codes.take(opening - 1), codes.take(closing + 1)
    spaced = np.flatnonzero(before == _SPACE) if separator != _SPACE else opening[:0]
    earlier = codes.take(opening[spaced] - 2)
    before[spaced] = np.where(earlier == separator, separator, _SPACE)
    return len(opening) == len(closing) and all(
        ((beside == separator) | (beside == _LINE_END) | (beside == _QUOTE)).all()
        for beside in (before, after)
    )
