"""What separates the cells of a text file."""

import re
from collections import Counter
from itertools import islice, pairwise

from likelier.data.header import COMMENT, SAMPLE_ROWS
from likelier.data.spelling import is_number

# No text holds this character, so it splits nothing.
ONE_COLUMN = "\x1f"
_QUOTED = re.compile(r'"(?<![^\t;, \n]")[^"]*(?:""[^"]*)*"')
_WORD = re.compile(r"[^ \t]+")
_NO_CELLS = re.compile(r" *(?:# |[-= ]*[-=]{3}[-= ]*$)")
_SAMPLE_CHARACTERS = 500_000


def find_separator(text: str) -> str:
    """Tabs, semicolons or commas if the rows have them, else spaces, else nothing."""
    # Blanking quoted cells leaves only the separators that count.
    every = list(filter(str.strip, _QUOTED.sub('"', text[:_SAMPLE_CHARACTERS]).split("\n")))
    kept = (i for i, line in enumerate(every) if not COMMENT.match(line.strip()))
    positions = list(islice(kept, SAMPLE_ROWS)) or list(range(len(every)))
    lines = [every[i] for i in positions]
    # Titles and notes are at the top, so the lower half shows what the rows are like.
    rows = lines[len(lines) // 2 :]

    def agreement(mark: str) -> int:
        """How many lines it cuts into one and the same number of cells."""
        if 2 * sum(mark in row for row in rows) < len(rows):
            return 0
        return max(Counter(x.count(mark) for x in lines if mark in x).values(), default=0)

    mark, cut = max("\t;,", key=agreement), [_WORD.findall(line) for line in lines]
    is_even = len(set(map(len, cut))) == 1 and len(cut[0]) > 1
    # Tabs that differ from line to line only line up the columns, as spaces do.
    only_aligns = mark == "\t" and is_even and agreement(mark) < len(lines)
    is_decimal = mark == "," and _commas_are_decimal(every[: max(positions, default=0) + 1])
    if agreement(mark) and not only_aligns and not is_decimal:
        return mark
    # One column may hold spaces too, as in 987 and 1 234, or in oak and Scots pine.
    numbers = [words for words, line in zip(cut, lines, strict=True) if is_number(line)]
    firsts = [int(words[0]) if words[0].isdigit() else -1 for words in numbers]
    may_name_rows = all(0 <= first < later for first, later in pairwise(firsts))
    if is_even or (may_name_rows and any(words[1:] for words in numbers)):
        return " "
    cut = cut[len(cut) // 2 :]
    if 2 * sum(len(words) > 1 for words in cut) <= len(cut):
        return ONE_COLUMN
    if all(map(is_number, rows)):
        return " " if len(set(map(len, numbers))) == 1 else ONE_COLUMN
    has_values = any(word == '"' or is_number(word) for words in cut for word in words)
    return " " if has_values or min(map(len, cut)) > 2 else ONE_COLUMN


def counts_rows(cells: list[str]) -> bool:
    """Whether the cells count up from 0 or 1."""
    return any(cells == [str(first + k) for k in range(len(cells))] for first in (0, 1))


def _commas_are_decimal(lines: list[str]) -> bool:
    """Whether commas stand only inside numbers, under a heading that has none."""
    inside = [
        "," not in line or all(map(is_number, re.findall(r"\S*,\S*", line))) for line in lines
    ]
    top = max((i for i, fits in enumerate(inside) if not fits), default=-1) + 1
    heading, *rows = lines[top:] or [","]
    return "," not in heading and not is_number(heading) and any("," in row for row in rows)


def cut_aligned(lines: list[str]) -> list[list[str]] | None:
    """Lines cut where all of them are blank, if that leaves one name over each column.

    Labels may then hold spaces and cells be empty. What stands left of the first name is row names.
    """
    heading = re.sub(r"^( *)# ", r"\1  ", lines[0])
    body = ["" if _NO_CELLS.match(line) else line for line in lines[1:]]
    filled = {
        i for line in (heading, *body) for i, character in enumerate(line) if character != " "
    }
    starts = sorted(i for i in filled if i - 1 not in filled)
    named = [a for a, b in pairwise([*starts, len(heading)]) if heading[a:b].strip()]
    # Words with no name over them belong to the cell on their left, if one space parts them.
    if any(start > named[0] and start not in named and start - 2 not in filled for start in starts):
        return None
    cuts = [*starts[: starts[0] < named[0]], *named, None]
    rows = [[line[a:b].strip() for a, b in pairwise(cuts)] for line in (heading, *body)]
    is_named = list(filter(None, rows[0])) == heading.split()
    # A line that stops early may as well have lost a cell from its middle.
    is_whole = all(row[-1] or not any(row) for row in rows)
    joins = (all(map(is_number, cell.split())) for row in rows for cell in row if " " in cell)
    return rows if is_named and is_whole and not any(joins) else None
