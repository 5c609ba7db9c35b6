"""From JSON Lines, one object a row, to columns."""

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
    rows = []
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            rows.append(dict(_flat(json.loads(line))))
        except (ValueError, AttributeError, RecursionError) as error:
            raise ValueError(
                f'{path}, line {number:,} is not one whole JSON object such as {{"text": "…", '
                '"label": "…"}: JSON Lines has one on each line.'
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
