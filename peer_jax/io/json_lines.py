"""From JSON Lines, or a JSON array, with one object a row, to columns."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from peer_jax.io.limits import check_limit
from peer_jax.io.text_files import read_blocks
from peer_jax.io.values import column_of


def read_json_lines(path: Path, encoding: str) -> tuple[list[str], list[pa.ChunkedArray]]:
    """Each key is a column, and is empty in the rows that lack it."""
    blocks = read_blocks(path, encoding)
    lines = (line for block in blocks for line in block.removesuffix("\n").split("\n"))
    rows: list[dict[str, Any]] = []
    for number, line in enumerate(lines, 1):
        if not (line := line.strip()):
            continue
        is_array = not rows and line.startswith("[")
        try:
            records = json.loads("\n".join([line, *lines]) if is_array else line)
            rows.extend(dict(_flat(record)) for record in (records if is_array else [records]))
        except (json.JSONDecodeError, AttributeError, RecursionError) as error:
            raise ValueError(
                f"{path}, line {number + getattr(error, 'lineno', 1) - 1:,} is not one whole JSON "
                'object such as {"text": "…", "label": "…"}: give one a line, or one array of them.'
            ) from error
        check_limit(path, "rows", len(rows))
    names = list(dict.fromkeys(name for row in rows for name in row))
    check_limit(path, "rows × features", len(rows) * len(names))
    return names, [column_of([row.get(name) for row in rows]) for name in names]


def _flat(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """`{"user": {"age": 3}}` has the column `user.age`."""
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value
