"""Text whose cells are told apart by lining up under their names."""

import re
from itertools import pairwise

from likelier.data.spelling import is_number

_NO_CELLS = re.compile(r" *(?:# |[-= ]*[-=]{3}[-= ]*$)")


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
