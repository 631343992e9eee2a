"""The table in one sheet of a workbook. Its cells keep their types."""

import io
from typing import Any

from likelier.data.cells import columns_of
from likelier.data.header import SAMPLE_ROWS, find_header, first_lines
from likelier.data.shape import table_of
from likelier.data.spelling import decimal_mark, spell
from likelier.data.table import Table
from likelier.errors import DataError, listing, suggest


def read_workbook(content: bytes, source: str, sheet: str | None) -> Table:
    """The table in the chosen sheet, or in the only one that holds anything."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        names = book.sheet_names if sheet is None else [_sheet_named(sheet, book.sheet_names)]
        grids = {name: _cells(book, name) for name in names}
    except CalamineError as error:
        raise DataError(f"Cannot read {source} as a workbook: {error}.") from None
    filled = {name: grid for name, grid in grids.items() if any(map(_is_filled, grid))}
    if len(filled) > 1:
        raise DataError(
            f"Several sheets of {source} hold data: {listing([repr(name) for name in filled])}. "
            "Choose one with --sheet or, in Python, pass "
            f"lk.load(path, sheet={next(iter(filled))!r}) as the data."
        )
    if not filled:
        raise DataError(f"There is nothing in {'' if sheet is None else 'that sheet of '}{source}.")
    [grid] = filled.values()
    header = find_header(first_lines(list(map(spell, row)) for row in grid), source)
    rows = grid[header.position + 1 :]
    texts = (cell for row in rows[:SAMPLE_ROWS] for cell in row if isinstance(cell, str))
    return table_of(header, *columns_of(rows, decimal_mark(texts, "."), source), source)


def _is_filled(row: list[object]) -> bool:
    return any(map(spell, row))


def _sheet_named(sheet: str, names: list[str]) -> str:
    wanted = str(sheet).strip().casefold()
    matches = [sheet] if sheet in names else [n for n in names if n.strip().casefold() == wanted]
    if len(matches) != 1:
        raise DataError(f"There is no sheet {sheet!r}.{suggest(str(sheet), names)}")
    return matches[0]


def _cells(book: Any, name: str) -> list[list[object]]:
    from python_calamine import CellError, MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    # Left to the default, a cell showing #DIV/0! would pass for an empty one.
    rows = sheet.to_python(preserve_errors=True)
    grid = [[c.value if isinstance(c, CellError) else c for c in row] for row in rows]

    # A row with nothing of its own stays empty: filling it would repeat an observation.
    for (top, column), (bottom, _) in merged if grid else ():
        first, k = top - sheet.start[0], column - sheet.start[1]
        if 0 <= first < len(grid) and 0 <= k < len(grid[0]):
            for row in filter(_is_filled, grid[first : first + bottom - top + 1]):
                row[k] = grid[first][k]
    return grid
