"""Columns whose cells are lists of numbers."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from peer_jax.io.numbers import is_numeric
from peer_jax.io.table import Table

_WRITTEN = r"^\[\s*[-\d][-+.\de]*([,\s]+[-\d][-+.\de]*)+\s*\]$"


def is_vector(cells: pa.ChunkedArray) -> bool:
    """Whether each cell is a list of numbers, as embeddings are stored."""
    lists = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
    return isinstance(cells.type, lists) and is_numeric(pc.list_flatten(cells[:1]))


def written_vectors(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Lists of one length, from the text that pandas gives them in a CSV file. Otherwise `cells`.

    >>> written_vectors(pa.chunked_array([["[1, -2.5]", "[ 3.  4e-1]"]])).to_pylist()
    [[1.0, -2.5], [3.0, 0.4]]
    """
    if cells.type not in (pa.string(), pa.large_string()) or cells.null_count:
        return cells
    if all(pc.all(pc.match_substring_regex(part, _WRITTEN)).as_py() for part in (cells[:1], cells)):
        lists = pc.split_pattern_regex(pc.ascii_trim(cells, "[] \n"), r"[,\s]+")
        if len(pc.unique(pc.list_value_length(lists))) == 1:
            with suppress(pa.ArrowInvalid):
                return pc.cast(lists, pa.list_(pa.float64()))
    return cells


def check_vectors(table: Table, name: str, length: int) -> None:
    cells, index = table.columns[name], 0
    if is_vector(cells):
        fits = pc.fill_null(pc.equal(pc.list_value_length(cells), length), False)
        index = pc.index(fits, False).as_py()
    if index >= 0:
        remedy = table.advice("pass the column to --ignore", "drop the column")
        raise ValueError(
            f"{table.cell(name, index)} must be a list of {length} numbers: correct it, or "
            f"{remedy} when fitting."
        )
