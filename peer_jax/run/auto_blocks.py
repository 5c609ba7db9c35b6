"""Work on blocks of rows that stay in cache, on every core."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import joblib

Result = TypeVar("Result")

_BLOCK_VALUES = 2**21
_cores = cache(joblib.cpu_count)


def map_blocks(function: Callable[[slice], Result], rows: int, width: int) -> Iterator[Result]:
    """Yields `function(block)` in order. The blocks do not depend on the number of cores."""
    count = -(-rows // max(512, _BLOCK_VALUES // width))
    blocks = [slice(rows * i // count, rows * (i + 1) // count) for i in range(count)]
    if count <= 1:
        yield from map(function, blocks)
        return
    with ThreadPoolExecutor(min(count, _cores())) as pool:
        yield from pool.map(function, blocks)
