"""Running a compiled network over many batches."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import joblib
import numpy as np


def each_batch(
    function: Callable[[Any], Any], batches: Iterable[Any], most: int = 8
) -> list[np.ndarray]:
    """The outputs in order, from up to `most` batches at once, each with its working memory.

    XLA leaves CPU cores idle between the products of one batch, and so does reading the next.
    """
    with ThreadPoolExecutor(min(joblib.cpu_count(), most)) as pool:
        return list(pool.map(lambda batch: np.asarray(function(batch)), batches))
