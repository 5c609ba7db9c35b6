"""From one sheet of an Excel workbook to columns."""

import re
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from peer_jax.io.grid import TITLE_LINES, find_table
from peer_jax.io.limits import check_limit
from peer_jax.io.values import column_of, text_of
from peer_jax.io.wording import fold, listed, quoted


def read_workbook(
    path: Path, sheet: str | None, expected: Collection[str], notes: list[str]
) -> tuple[list[str], list[pa.ChunkedArray]]:
    try:
        _check_size(path)
        with CalamineWorkbook.from_path(path) as book:
            grid = _cells(path, book, sheet or _likeliest_sheet(path, book, expected, notes))
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise ValueError(
            f"{path} is damaged, has a password or is not an Excel workbook ({error})."
        ) from error
    columns = list(zip(*grid, strict=True))
    lines = pa.table({str(at): text_of(cells) for at, cells in enumerate(columns)})
    names, used, rows = find_table(path, lines, expected, notes)
    cells = ([columns[at][row] for row in rows] for at in used)
    return names, [column_of([None if cell == "" else cell for cell in own]) for own in cells]


def _check_size(path: Path) -> None:
    """The reader makes room for every cell up to a sheet's last, and aborts if it cannot."""
    with zipfile.ZipFile(path) as archive:
        check_limit(path, "bytes of data", sum(item.file_size for item in archive.filelist))
        for item in archive.filelist:
            with archive.open(item) as part:
                corner = re.search(rb'dimension ref="\w+:([A-Z]+)(\d+)"', part.read(4096))
            if corner:
                letters, rows = corner[1], int(corner[2])
                width = sum((letter - 64) * 26**at for at, letter in enumerate(letters[::-1]))
                source = f"{path}, which reaches cell {letters.decode()}{rows},"
                check_limit(source, "cells in a sheet", width * rows)


def _likeliest_sheet(path: Path, book: Any, expected: Collection[str], notes: list[str]) -> str:
    """The first visible sheet of those with the most expected names."""
    shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
    if len(shown) < 2:
        return (shown or book.sheet_names)[0]

    def matches(name: str) -> int:
        top = book.get_sheet_by_name(name, load_merged_cells=False).to_python(nrows=TITLE_LINES)
        return len({fold(str(cell)) for row in top for cell in row} & set(map(fold, expected)))

    best = max(shown, key=matches)
    notes.append(
        f"Read the sheet {quoted(best)} of {path.name}, and not "
        f"{listed(name for name in shown if name != best)}. --sheet picks another."
    )
    return best


def _cells(path: Path, book: Any, name: str) -> list[list[Any]]:
    """The sheet's rows. A cell merged down a column gives its value to each row that it covers."""
    found = [sheet for sheet in book.sheet_names if fold(sheet) == fold(name)]
    if not found:
        raise ValueError(f"{path} has no sheet {quoted(name)}, only {listed(book.sheet_names)}.")
    sheet = book.get_sheet_by_name(found[0], load_merged_cells=True)
    grid = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, right) in sheet.merged_cell_ranges or []:
        for row in grid[top + 1 : bottom + 1] if left == right else []:
            row[left : left + 1] = grid[top][left : left + 1]
    return grid
