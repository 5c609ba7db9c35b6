"""Finding the table in a grid of text cells, among the titles and totals around it."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peer_jax.io.limits import check_limit
from peer_jax.io.wording import counted, fold, listed

TITLE_LINES = 50
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe|gesamt")


class Place(NamedTuple):
    """Where a table is in its grid."""

    names: list[str]
    columns: list[int]
    rows: np.ndarray


def unnamed(position: int) -> str:
    return f"(column {position + 1})"


def find_table(path: Path, lines: pa.Table, expected: Collection[str], notes: list[str]) -> Place:
    """`lines` is null where a line is too short. `expected` names tell the header from titles."""
    check_limit(path, "rows", lines.num_rows - TITLE_LINES)
    filled = np.zeros(lines.num_rows, np.int32)
    for cells in lines.columns:
        filled += _is_filled(cells)
    if not filled.any():
        return Place([], [], np.arange(0))
    start = _header_line(lines, filled, expected)
    header = _line(lines, start)
    width = max(position for position, name in enumerate(header) if name or not position) + 1
    rows = start + 1 + np.flatnonzero(filled[start + 1 :])
    footer = _footer_length(lines, rows, filled, width)
    rows = rows[: len(rows) - footer]
    for count, place in ((int(np.count_nonzero(filled[:start])), "above"), (footer, "below")):
        if count:
            notes.append(f"Passed over {counted(count, 'line')} {place} the table in {path.name}.")
    if len(rows) and (empty := rows[-1] - start - len(rows)):
        notes.append(f"Passed over {counted(empty, 'empty row')} in {path.name}.")
    _check_width(path, lines, rows, width)
    used = [at for at in range(width) if header[at] or _is_filled(lines.column(at))[rows].any()]
    return Place([header[at] or unnamed(at) for at in used], used, rows)


def _is_filled(cells: pa.ChunkedArray) -> np.ndarray:
    blank = pc.or_(pc.equal(cells, ""), pc.or_(pc.equal(cells, "-"), pc.utf8_is_space(cells)))
    return ~pc.fill_null(blank, True).to_numpy()


def _line(lines: pa.Table, at: int) -> list[str]:
    return [(cells[at].as_py() or "").strip() for cells in lines.columns]


def _header_line(lines: pa.Table, filled: np.ndarray, expected: Collection[str]) -> int:
    """The line with the most expected names, or else the first that is wider than a title."""
    wanted, top = {fold(name) for name in expected}, filled[:TITLE_LINES]

    def fit(at: int) -> tuple[int, bool]:
        return len(wanted.intersection(map(fold, _line(lines, at)))), top[at] * 2 > top.max()

    # Below the first full line there is only data, whatever words it holds. In a table of one
    # column, a title is a full line too.
    return max(range(top.argmax() + 1 if top.max() > 1 else len(top)), key=fit)


def _footer_length(lines: pa.Table, rows: np.ndarray, filled: np.ndarray, width: int) -> int:
    """How many of the last rows are remarks, or a row of totals."""
    for count, at in enumerate(rows[::-1]):
        remark = width > 2 and filled[at] == 1 and not lines.column(width - 1)[at].is_valid
        if not remark:
            first = lines.column(0)
            word = _TOTAL.fullmatch(fold(first[at].as_py() or ""))
            return count + bool(word and pc.sum(pc.equal(first, first[at])).as_py() == 1)
    return len(rows)


def _check_width(path: Path, lines: pa.Table, rows: np.ndarray, width: int) -> None:
    """A row with a cell too many or too few may have all its others under the wrong names."""
    long = np.zeros(len(rows), bool)
    for cells in lines.columns[width:]:
        long |= _is_filled(cells)[rows]
    short = lines.column(width - 1).is_null().to_numpy()[rows]
    for wrong, problem in ((long, "more"), (short, "fewer")):
        if wrong.any():
            cells = filter(None, _line(lines, int(rows[wrong.argmax()])))
            raise ValueError(
                f"{path}, data row {wrong.argmax() + 1:,} ({listed(cells, 4)}) has {problem} cells "
                f"than the header's {width}: give it one for each column, with quotes around any "
                "that holds the separator, or name the separator with --delimiter."
            )
