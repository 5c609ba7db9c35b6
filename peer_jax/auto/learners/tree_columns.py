"""Which dense columns are worth splitting on."""

import numpy as np

from peer_jax.auto.task import Inputs, Task

# Numbers × classes. Wider inputs are nearly always embeddings, on which trees are slow and weak.
_MOST_WORK, _FEWEST_NUMBERS = 1000, 16
_EMBEDDING_WIDTH = 64
_SAMPLE_ROWS = 4096


def tree_columns(inputs: Inputs, task: Task) -> np.ndarray:
    """The places of the columns that vary and are no embedding, or none if they are too many."""
    sample = np.sort(inputs.features.dense[:_SAMPLE_ROWS], axis=0)
    levels = 1 + np.count_nonzero(sample[1:] != sample[:-1], axis=0)
    for source in inputs.features.sources:
        if source.kind == "vector" and source.stop - source.start >= _EMBEDDING_WIDTH:
            levels[source.start : source.stop] = 0
    work = max(int(np.sum(levels > 2)), _FEWEST_NUMBERS) * (task.classes - 1)
    return np.flatnonzero((levels > 1) & (work <= _MOST_WORK))
