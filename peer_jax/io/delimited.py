"""From a CSV or TSV file to columns of text, without the titles and totals around them."""

import re
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peer_jax.io.limits import LIMITS, check_limit
from peer_jax.io.options import ReadOptions
from peer_jax.io.wording import counted, fold, listed

_TITLE_LINES = 50
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?|summe|gesamt")


def unnamed(position: int) -> str:
    return f"(column {position + 1})"


def read_delimited(
    path: Path, options: ReadOptions, expected: Collection[str], notes: list[str]
) -> tuple[list[str], list[pa.ChunkedArray]]:
    """The header's names, and the cells below each."""
    lines = _split(path, options)
    check_limit(path, "rows", lines.num_rows - _TITLE_LINES)
    filled = np.zeros(lines.num_rows, np.int32)
    for cells in lines.columns:
        filled += _is_filled(cells)
    if not filled.any():
        return [], []
    start = _header_line(lines, filled, expected)
    header = _line(lines, start)
    width = max(position for position, name in enumerate(header) if name or not position) + 1
    rows = start + 1 + np.flatnonzero(filled[start + 1 :])
    footer = _footer_length(lines, rows, filled, width)
    rows = rows[: len(rows) - footer]
    for count, place in ((int(np.count_nonzero(filled[:start])), "above"), (footer, "below")):
        if count:
            notes.append(f"Passed over {counted(count, 'line')} {place} the table in {path.name}.")
    empty = rows[-1] - start - len(rows) if len(rows) else 0
    if empty:
        notes.append(f"Passed over {counted(empty, 'empty row')} in {path.name}.")

    # A slice shares memory with the lines, where `take` copies them.
    body = lines.take(rows) if empty else lines.slice(start + 1, len(rows))
    _check_width(path, body, width)
    used = [at for at in range(width) if header[at] or _is_filled(body.column(at)).any()]
    return [header[at] or unnamed(at) for at in used], [body.column(at) for at in used]


def _split(path: Path, options: ReadOptions) -> pa.Table:
    """Every line's cells as text. A cell that its line is too short to have is null."""
    with tempfile.TemporaryDirectory() as scratch, duckdb.connect() as connection:
        copy = Path(scratch, "table.csv")
        try:
            # DuckDB knows few encodings, and reads `[`, `*` and `?` in a path as patterns.
            with path.open(encoding=options.encoding) as text, copy.open("w", -1, "utf-8") as out:
                shutil.copyfileobj(text, out)
        except UnicodeError as error:
            raise ValueError(
                f"{path} is not {options.encoding} text: save it as UTF-8, or name its encoding, "
                "as in --encoding cp1252 (Excel on Windows) or --encoding utf-16."
            ) from error
        connection.execute("SET enable_progress_bar = false")
        try:
            lines = connection.read_csv(
                str(copy),
                header=False,
                all_varchar=True,
                delimiter=options.delimiter,
                quotechar='"',
                escapechar='"',
                comment="",
                na_values=["\0"],
                null_padding=True,
                parallel=False,
            )
            reader = lines.limit(LIMITS["rows"] + _TITLE_LINES + 1).to_arrow_reader(20_000)
            # DuckDB's batches are freed only whole. Copies can go a column at a time.
            return pa.Table.from_batches((pa.concat_batches([b]) for b in reader), reader.schema)
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            found = re.findall(r"on (Line: \d+)|(Expected Number.*)", str(error))
            cause = "; ".join(map("".join, found)) or "no separator fits"
            raise ValueError(
                f"{path} cannot be split into columns ({cause}): close any unclosed quote, give "
                "each row as many cells as the header, or name the separator with --delimiter."
            ) from error


def _is_filled(cells: pa.ChunkedArray) -> np.ndarray:
    blank = pc.or_(pc.equal(cells, ""), pc.or_(pc.equal(cells, "-"), pc.utf8_is_space(cells)))
    return ~pc.fill_null(blank, True).to_numpy()


def _line(lines: pa.Table, at: int) -> list[str]:
    return [(cells[at].as_py() or "").strip() for cells in lines.columns]


def _header_line(lines: pa.Table, filled: np.ndarray, expected: Collection[str]) -> int:
    """The line with the most expected names, or else the first that is wider than a title."""
    wanted, top = {fold(name) for name in expected}, filled[:_TITLE_LINES]

    def fit(at: int) -> tuple[int, bool]:
        return len(wanted.intersection(map(fold, _line(lines, at)))), top[at] * 2 > top.max()

    # Below the first full line there is only data, whatever words it holds.
    return max(range(top.argmax() + 1), key=fit)


def _footer_length(lines: pa.Table, rows: np.ndarray, filled: np.ndarray, width: int) -> int:
    """How many of the last rows are remarks, or a row of totals."""
    for count, at in enumerate(rows[::-1]):
        remark = width > 2 and filled[at] == 1 and not lines.column(width - 1)[at].is_valid
        if not remark:
            first = lines.column(0)
            word = _TOTAL.fullmatch(fold(first[at].as_py() or ""))
            return count + bool(word and pc.sum(pc.equal(first, first[at])).as_py() == 1)
    return len(rows)


def _check_width(path: Path, body: pa.Table, width: int) -> None:
    """A row with a cell too many or too few may have all its others under the wrong names."""
    long = np.zeros(body.num_rows, bool)
    for cells in body.columns[width:]:
        long |= _is_filled(cells)
    for wrong, problem in ((long, "more"), (body.column(width - 1).is_null().to_numpy(), "fewer")):
        if wrong.any():
            cells = filter(None, _line(body, int(wrong.argmax())))
            raise ValueError(
                f"{path}, data row {wrong.argmax() + 1:,} ({listed(cells, 4)}) has {problem} cells "
                f"than the header's {width}: give it one for each column, with quotes around any "
                "that holds the separator, or name the separator with --delimiter."
            )
