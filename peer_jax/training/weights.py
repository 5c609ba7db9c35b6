"""Weighted rows. They are drawn in proportion, so no method's loss needs to know of weights."""

import numpy as np

from peer_jax.data.batches import PADDING, shuffled_batches
from peer_jax.data.dataset import Examples


def drawn_rows(rng: np.random.Generator, examples: Examples) -> np.ndarray:
    """As many rows as there are, each within one of the count that its weight asks for.

    >>> examples = Examples(np.eye(4), np.arange(4), weights=np.array([0, 3, 1, 0]))
    >>> drawn_rows(np.random.default_rng(0), examples).tolist()
    [1, 1, 1, 2]
    """
    rows = np.arange(len(examples.y))
    if examples.weights is None or not examples.weights.any():
        return rows
    order = rng.permutation(rows)  # Even steps would resonate with a pattern in the weights.
    edges = np.cumsum(examples.weights[order], dtype=np.float64)
    return np.sort(order[np.searchsorted(edges / edges[-1], (rows + 1 - rng.random()) / len(rows))])


def epoch_batches(rng: np.random.Generator, examples: Examples, batch_size: int) -> np.ndarray:
    """One epoch's rows, `[steps, batch_size]`."""
    order = shuffled_batches(rng, len(examples.y), batch_size)
    return np.where(order == PADDING, PADDING, drawn_rows(rng, examples)[order]).astype(np.int32)
