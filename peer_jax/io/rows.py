"""What users say about rows beside their labels: how much each counts, and which go together."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from peer_jax.io.table import as_text
from peer_jax.io.wording import counted

_FEWEST_IDS = 10  # Fewer cannot fill the folds, and are some other thing that is named id.


def checked_weights(values: Any, rows: int, source: str, first: int = 0) -> np.ndarray:
    """A float64 copy. Messages number the rows from `first`."""
    try:
        weights = np.array(values, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{source} must hold numbers.") from error
    if weights.shape != (rows,):
        raise ValueError(f"{source} has shape {weights.shape}, but {rows:,} rows need one each.")
    if (wrong := ~np.isfinite(weights) | (weights < 0)).any():
        raise ValueError(
            f"{source} has {weights[wrong][0]:g} in row {wrong.argmax() + first:,}: every weight "
            "must be a number from 0 up."
        )
    if not weights.any():
        raise ValueError(f"{source} is zero in every row: some weight must be positive.")
    return weights


def joined_groups(
    ids: pa.ChunkedArray | None, groups: pa.ChunkedArray | None, notes: list[str]
) -> np.ndarray | None:
    """A number for each set of rows that shared ids or groups link. An empty cell links none.

    >>> ids, groups = pa.chunked_array([[*"aabcdefghij"]]), pa.chunked_array([[*" xx        "]])
    >>> joined_groups(ids, groups, []).tolist()
    [0, 0, 0, 1, 2, 3, 4, 5, 6, 7, 8]
    """
    links = [] if groups is None else [_first_alike(groups)]
    if ids is not None and (count := len(np.unique(firsts := _first_alike(ids)))) < len(ids):
        if count < _FEWEST_IDS:
            notes.append(f"The id has only {counted(count, 'value')}, so it does not group rows.")
        else:
            notes.append(f"Rows that share an id are held out together: there are {count:,} ids.")
            links.append(firsts)
    if not links:
        return None
    from peer_jax.data.groups import join_groups

    joined = join_groups(*links)
    if not joined.any():
        raise ValueError("All rows are in one group, so none can be held out: check the groups.")
    return joined


def _first_alike(cells: pa.ChunkedArray) -> np.ndarray:
    """For each row, the first that has the same value."""
    text = pc.utf8_trim_whitespace(as_text(cells))
    codes = pc.index_in(text, pc.unique(text)).to_numpy()
    firsts = np.unique(codes, return_index=True)[1][codes]
    return np.where(pc.equal(text, "").to_numpy(), np.arange(len(text)), firsts)
