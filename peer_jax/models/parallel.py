"""Running a compiled network over many batches."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import joblib
import numpy as np

_MOST_AT_ONCE = 8  # Each holds a batch's working memory.


def each_batch(function: Callable[[Any], Any], batches: Iterable[Any]) -> list[np.ndarray]:
    """The outputs in order, from several batches at once.

    XLA leaves CPU cores idle between the products of one batch, and so does reading the next.
    """
    with ThreadPoolExecutor(min(joblib.cpu_count(), _MOST_AT_ONCE)) as pool:
        return list(pool.map(lambda batch: np.asarray(function(batch)), batches))
