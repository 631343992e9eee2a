"""One sheet of a workbook, as a grid of cells."""

import io
from typing import Any

import numpy as np

from likelier.data.shape import Grid, from_grid
from likelier.data.spelling import spell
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
    filled = {name: grid for name, grid in grids.items() if (grid != "").any()}
    if len(filled) > 1:
        raise DataError(
            f"Several sheets of {source} hold data: {listing([repr(name) for name in filled])}. "
            "Choose one with --sheet or, in Python, pass "
            f"lk.load(path, sheet={next(iter(filled))!r}) as the data."
        )
    if not filled:
        raise DataError(f"There is nothing in {'' if sheet is None else 'that sheet of '}{source}.")
    [grid] = filled.values()
    return from_grid(grid, source)


def _sheet_named(sheet: str, names: list[str]) -> str:
    wanted = str(sheet).strip().casefold()
    matches = [sheet] if sheet in names else [n for n in names if n.strip().casefold() == wanted]
    if len(matches) != 1:
        raise DataError(f"There is no sheet {sheet!r}.{suggest(str(sheet), names)}")
    return matches[0]


def _cells(book: Any, name: str) -> Grid:
    from python_calamine import CellError, MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    # Left to the default, a cell showing #DIV/0! would pass for an empty one.
    rows = sheet.to_python(preserve_errors=True)
    words = [[c.value if isinstance(c, CellError) else spell(c) for c in row] for row in rows]
    grid = np.array(words, dtype=object)
    if not grid.size:
        return grid

    # A row with nothing of its own stays empty: filling it would repeat an observation.
    in_use = (grid != "").any(axis=1)
    for first, last in merged:
        (top, column), (bottom, _) = np.subtract([first, last], sheet.start)
        if 0 <= top < len(grid) and 0 <= column < grid.shape[1]:
            span = slice(top, bottom + 1)
            grid[span, column][in_use[span]] = grid[top, column]
    return grid
