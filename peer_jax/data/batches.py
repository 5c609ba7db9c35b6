"""Which rows go where: splits, folds, and the order of an epoch."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from peer_jax.data.dataset import Examples, Rows
from peer_jax.data.features import Features

PADDING = -1


class _Subset:
    """Some rows of a lazy source, still unread."""

    def __init__(self, source: Rows, rows: np.ndarray) -> None:
        self._source, self._rows = source, rows
        self.shape, self.dtype = (len(rows), *source.shape[1:]), source.dtype

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self._source[self._rows[rows]]


def take(examples: Examples, rows: np.ndarray) -> Examples:
    in_memory = isinstance(examples.x, np.ndarray | Features)
    x = examples.x[rows] if in_memory else _Subset(examples.x, rows)
    extras = {name: values[rows] for name, values in examples.extras.items()}
    groups, weights = (None if v is None else v[rows] for v in (examples.groups, examples.weights))
    return Examples(x, examples.y[rows], extras, groups, weights)


def _shuffled_by_class(labels: np.ndarray, seed: int) -> np.ndarray:
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    return shuffled[np.argsort(labels[shuffled], kind="stable")]


def _places(labels: np.ndarray, seed: int, groups: np.ndarray | None) -> np.ndarray:
    """Each row's place in a shuffled order by label. The rows of a group share one.

    Groups are dealt after the single rows, whose places thus do not depend on them.
    """
    order = _shuffled_by_class(labels, seed)
    places = np.empty(len(labels), np.intp)
    places[order] = np.arange(len(labels))
    if groups is not None:
        _, first, group, sizes = np.unique(groups[order], True, True, True)
        shared = sizes[group] > 1
        places[order[shared]] = np.unique(first[group[shared]], return_inverse=True)[1]
    return places


def held_out_rows(
    labels: np.ndarray, fraction: float, seed: int, groups: np.ndarray | None = None
) -> np.ndarray:
    """A mask over `fraction` of each label's rows, in whole groups. Every label keeps a row."""
    if not 0 <= fraction < 1:
        raise ValueError(f"The validation fraction must be in [0, 1), not {fraction}.")
    chosen = np.diff(np.floor(np.arange(len(labels) + 1) * fraction + 1e-9)) > 0
    held_out = chosen[_places(labels, seed, groups)]
    needed = np.bincount(labels, ~held_out)[labels] == 0
    return held_out & ~(needed if groups is None else np.isin(groups, groups[needed]))


def fold_numbers(
    labels: np.ndarray, folds: int, seed: int, groups: np.ndarray | None = None
) -> np.ndarray:
    """Each row's fold, from 0 without gaps. Labels are spread evenly, and no group is split."""
    numbers = np.unique(_places(labels, seed, groups) % folds, return_inverse=True)[1]
    if not numbers.any():
        raise ValueError(
            "All rows are in one group, so none can be held out: give at least two groups."
        )
    return numbers


def shuffled_batches(rng: np.random.Generator, rows: int, batch_size: int) -> np.ndarray:
    """Every row once, `[steps, batch_size]`. Padding is spread out, so that no batch is tiny."""
    steps = -(-rows // batch_size)
    order = np.full(steps * batch_size, PADDING, np.int32)
    order[:rows] = rng.permutation(rows)
    return order.reshape(batch_size, steps).T


def ordered_batches(rows: int, batch_size: int) -> np.ndarray:
    order = np.arange(rows, dtype=np.int32)
    return np.pad(order, (0, -rows % batch_size), constant_values=PADDING).reshape(-1, batch_size)


def read_ahead(x: Rows, batches: np.ndarray, *, depth: int = 4) -> Iterator[np.ndarray]:
    """The inputs of each batch, read by Grain's threads at most `depth` batches ahead."""
    import grain

    dataset = grain.MapDataset.source(list(batches)).map(lambda rows: x[rows])
    options = grain.ReadOptions(num_threads=depth, prefetch_buffer_size=depth)
    return iter(dataset.to_iter_dataset(options))
