"""Copies and near copies of rows. One that trains would vouch for the label of another."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from peer_jax.data.dataset import Rows
from peer_jax.data.features import Features

_AXES = 32  # Of the random sketch in which distances are taken.
_LEAF_ROWS = 512  # Rows that are compared with one another.
_NEIGHBOURS = 24  # A row that is repeated more often than this is a common value, not a copy.
_NEAR = 0.35  # A row's copies end at a gap: they are within this part of the next row's distance.
_BY_CHANCE = 0.02  # The most rows that may be expected to match a row as well as its copy does.
_SAMPLE_VALUES = 2**20


def join_groups(*groupings: np.ndarray | None) -> np.ndarray | None:
    """Groups in which two rows are together if any grouping, or a chain of them, joins them."""
    given = [np.unique(own, True, True)[1:] for own in groupings if own is not None]
    if not given:
        return None
    rows = np.arange(len(given[0][1]))
    return _components(np.tile(rows, len(given)), np.concatenate([a[b] for a, b in given]), len(rows))


def find_copies(x: Rows | Features) -> np.ndarray:
    """A number for each row, shared by its copies.

    A copy is far nearer than a row's other neighbours, and matches it in more than chance would
    explain: rows of a few categories repeat without being copies.
    """
    dense = x.dense if isinstance(x, Features) else x
    rng, rows, width = np.random.default_rng(0), len(x), int(np.prod(dense.shape[1:]))

    def read(chosen: np.ndarray) -> np.ndarray:
        return np.asarray(dense[chosen]).reshape(len(chosen), width)

    step = max(_SAMPLE_VALUES // max(width, 1), 64)
    sample = np.sort(read(np.sort(rng.permutation(rows)[:step])).astype(np.float64), axis=0)
    # A wild cell must not set its column's scale.
    low, middle, high = sample[np.int64(np.array([0.02, 0.5, 0.98]) * len(sample))]
    scale = np.where(high > low, high - low, sample[-1] - sample[0] + (sample[-1] == sample[0]))
    axes = rng.standard_normal((width, _AXES), np.float32)
    sketch = np.zeros((rows, _AXES), np.float32)
    for start in range(0, rows, step):
        values = (read(np.arange(start, min(start + step, rows))) - middle) / scale
        sketch[start : start + step] = np.clip(values, -3, 3).astype(np.float32) @ axes
    sketch = _unit_spread(sketch)
    sparse = x.sparse if isinstance(x, Features) and x.sparse.nnz else None
    if sparse is not None:
        sparse = sparse[:, np.unique(sparse.indices)]
        sketch += _unit_spread(sparse @ rng.standard_normal((sparse.shape[1], _AXES), np.float32))

    # A pair is lost if a split falls between its rows, which two searches make rare.
    leaves = (leaf for _ in range(1 + (rows > _LEAF_ROWS)) for leaf in _leaves(sketch, np.arange(rows), rng))
    first, second = np.unique(np.hstack([_near_pairs(sketch, leaf) for leaf in leaves]), axis=1)
    log_chance = np.full(len(first), np.log(rows))
    for start in range(0, len(first), step):
        part = slice(start, start + step)
        one, other = read(first[part]), read(second[part])
        for column, own, its in zip(sample.T, one.T, other.T, strict=True):
            between = column.searchsorted(np.maximum(own, its), "right") - column.searchsorted(np.minimum(own, its))
            log_chance[part] += np.log(np.maximum(between - 1, 0.5) / (len(column) - 1))
        if sparse is not None:
            shared = (sparse[first[part]] != 0).multiply(sparse[second[part]] != 0)
            log_chance[part] += shared @ np.log(np.maximum(np.bincount(sparse.indices) - 1, 0.5) / rows)
    kept = log_chance < np.log(_BY_CHANCE)
    return _components(first[kept], second[kept], rows)


def _unit_spread(sketch: np.ndarray) -> np.ndarray:
    return (sketch - sketch.mean(axis=0)) / (np.sqrt(sketch.var(axis=0).sum()) or 1)


def _leaves(sketch: np.ndarray, rows: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    if len(rows) <= _LEAF_ROWS:
        yield rows
        return
    heights = sketch[rows] @ rng.standard_normal(_AXES, np.float32)
    for half in np.array_split(rows[np.argpartition(heights, len(rows) // 2)], 2):
        yield from _leaves(sketch, half, rng)


def _near_pairs(sketch: np.ndarray, rows: np.ndarray) -> np.ndarray:
    points = np.float64(sketch[rows])
    lengths = np.vecdot(points, points)
    squared = lengths[:, None] + lengths - 2 * points @ points.T
    rank = min(_NEIGHBOURS, len(rows) // 4)
    nearest = np.sort(np.partition(squared, rank, axis=1)[:, : rank + 1], axis=1) + 1e-9
    before_gap = nearest[:, :-1] < _NEAR**2 * nearest[:, 1:]
    reach = nearest[:, :-1].max(axis=1, where=before_gap, initial=-1)
    pairs = np.nonzero(np.triu(squared < np.minimum.outer(reach, reach), 1))
    return np.sort(rows[np.array(pairs)], axis=0)


def _components(first: np.ndarray, second: np.ndarray, rows: int) -> np.ndarray:
    links = coo_array((np.ones(len(first), bool), (first, second)), (rows, rows))
    return connected_components(links, directed=False)[1]
