"""What separates the cells of a text file."""

import re
from collections import Counter
from itertools import islice, pairwise

from likelier.data.header import COMMENT, SAMPLE_ROWS
from likelier.data.spelling import is_number

# No text holds this character, so it splits nothing.
ONE_COLUMN = "\x1f"
_QUOTED = re.compile(r'"(?<![^\t;, \n]")[^"]*(?:""[^"]*)*"')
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

    mark = max("\t;,", key=agreement)
    widths = [len(line.split()) for line in lines]
    is_even = len(set(widths)) == 1 and widths[0] > 1
    if mark == "," and _commas_are_decimal(every[: max(positions, default=0) + 1]):
        pass
    elif agreement(mark) and not (mark == "\t" and is_even and agreement(mark) < len(lines)):
        # Uneven tabs that only line up the columns are spaces.
        return mark
    if 2 * sum(len(row.split()) > 1 for row in rows) <= len(rows):
        return ONE_COLUMN
    if is_even:
        return " "
    if all(map(is_number, rows)) and len(set(widths[1:])) > 1:
        return ONE_COLUMN
    has_values = any(word == '"' or is_number(word) for row in rows for word in row.split())
    return " " if has_values or widths[0] + 1 == min(widths[1:]) == max(widths) > 2 else ONE_COLUMN


def _commas_are_decimal(lines: list[str]) -> bool:
    """Whether commas stand only inside numbers, under a heading that has none."""
    inside = [
        "," not in line or all(map(is_number, re.findall(r"\S*,\S*", line))) for line in lines
    ]
    top = max((i for i, fits in enumerate(inside) if not fits), default=-1) + 1
    return top < len(lines) and "," not in lines[top] and not is_number(lines[top])


def cut_aligned(lines: list[str]) -> list[list[str]] | None:
    """Lines cut where all of them are blank, if that leaves one name over each column.

    Labels may then hold spaces and cells be empty. What stands left of the first name is row names.
    """
    filled = {i for line in lines for i, character in enumerate(line) if character != " "}
    starts = sorted(i for i in filled if i - 1 not in filled)
    first = max(start for start in starts if not lines[0][:start].strip())
    cuts = [0, *(start for start in starts if start >= first), None]
    rows = [[line[a:b].strip() for a, b in pairwise(cuts)] for line in lines]
    is_named = rows[0][1:] == lines[0].split()
    # A line that stops early may as well have lost a cell from its middle.
    return rows if is_named and all(row[-1] or not any(row) for row in rows) else None
