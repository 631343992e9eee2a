"""A document as text for a terminal."""

import re
import shutil
import sys
import textwrap
from collections.abc import Sequence

from likelier.render.document import Block, Facts, Heading, Notes, Paragraph, Table, printable

_PROSE_WIDTH = 88
_GAP = "  "


def render(blocks: Sequence[Block]) -> str:
    """Prose and tables fit the terminal. In a file or pipe, tables are never split."""
    width = max(shutil.get_terminal_size((sys.maxsize, 0)).columns, 20)
    prose, text = min(width, _PROSE_WIDTH), ""
    for block in blocks:
        match block:
            case Heading():
                lines = _wrap(block.text, prose)
                text += "\n".join([*lines, "-" * max(map(_width, lines)), ""])
                continue
            case Paragraph():
                lines = _wrap(block.text, prose)
            case Facts():
                lines = _facts(block.shown, prose)
            case Notes():
                lines = [line for note in block.items for line in _wrap(note, prose, "Note: ")]
            case Table():
                lines = _table(block, width)
            case _:
                lines = []
        if lines:
            text += "\n".join(line.rstrip() for line in lines) + "\n\n"
    return text.rstrip("\n")


def _safe(text: str, keep: str = "") -> str:
    """Text that standard output can encode."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return printable(text, keep).encode(encoding, "backslashreplace").decode(encoding)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _wrap(text: str, width: int, lead: str = "") -> list[str]:
    lines = [
        line
        for part in _safe(text, "\n").splitlines()
        for line in textwrap.wrap(
            part.strip(), width - len(lead), break_long_words=False, break_on_hyphens=False
        )
    ]
    return [(" " * len(lead) if k else lead) + line for k, line in enumerate(lines)]


def _facts(pairs: Sequence[tuple[str, str]], width: int) -> list[str]:
    labels = [_safe(label) + _GAP for label, _ in pairs]
    indent = max(map(len, labels), default=0)
    lines, cramped = [], indent + min(max((len(v) for _, v in pairs), default=0), 24) > width
    for label, (_, value) in zip(labels, pairs, strict=True):
        if cramped:
            lines += [*_wrap(label, width), *_wrap(value, width, _GAP)]
        else:
            lines += _wrap(value, width, label.ljust(indent))
    return lines


def _on_the_point(cells: Sequence[str]) -> list[str]:
    """Pad numbers on the right so that their decimal points line up."""
    tails = [len(found[0]) if (found := re.search(r"[.e].*", cell)) else 0 for cell in cells]
    longest = max(tails, default=0)
    return [cell + " " * (longest - tail) for cell, tail in zip(cells, tails, strict=True)]


def _column(table: Table, k: int) -> list[str]:
    numeric, cells = table.is_numeric(k), [_safe(row[k]) for row in table.rows]
    cells = [_safe(table.header[k]), *(_on_the_point(cells) if numeric else cells)]
    width = max(map(_width, cells))
    pads = [" " * (width - _width(cell)) for cell in cells]
    return [pad + c if numeric else c + pad for c, pad in zip(cells, pads, strict=True)]


def _table(table: Table, width: int) -> list[str]:
    """Columns that do not fit go below, beside the keys again. Numbers are never cut."""
    if not table.rows:
        return []
    columns = [_column(table, k) for k in range(len(table.header))]
    keys, parts = columns[: table.keys], [columns[: table.keys + 1]]
    for column in columns[table.keys + 1 :]:
        if sum(_width(c[0] + _GAP) for c in parts[-1]) + _width(column[0]) > width:
            parts.append([*keys])
        parts[-1].append(column)
    if len(parts) > 2:
        return _records(table, width)
    return [line for part in parts for line in ["", *map(_GAP.join, zip(*part, strict=True))]][1:]


def _records(table: Table, width: int) -> list[str]:
    """One row after another, for a terminal far narrower than the table."""
    lines = []
    for row in table.rows:
        pairs = Facts(list(zip(table.header, row, strict=True))).shown
        lines += ["", *_facts(pairs, width)]
    return lines[1:]
