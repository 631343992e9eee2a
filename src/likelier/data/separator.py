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


def _commas_are_decimal(lines: list[str]) -> bool:
    """Whether commas stand only inside numbers, under a heading that has none."""
    inside = [
        "," not in line or all(map(is_number, re.findall(r"\S*,\S*", line))) for line in lines
    ]
    top = max((i for i, fits in enumerate(inside) if not fits), default=-1) + 1
    heading, *rows = lines[top:] or [","]
    return "," not in heading and not is_number(heading) and any("," in row for row in rows)
