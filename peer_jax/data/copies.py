"""Copies and near copies of rows. One that trains would vouch for the label of another."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from peer_jax.data.dataset import Examples, Rows, is_text
from peer_jax.data.features import Features
from peer_jax.data.groups import join_groups, linked_groups

_AXES = 32  # Of the random sketch in which distances are taken.
_LEAF_ROWS = 256  # Rows that are compared with one another.
_NEIGHBOURS = 24  # A row that is repeated more often than this is a common value, not a copy.
_NEAR = 0.35  # A row's copies end at a gap: they are within this part of the next row's distance.
# The logarithm of how many rows would match by chance as well as a copy does, and as well as one
# that is beyond doubt. Only the second kind, and exact ones, are worth a user's time.
_UNLIKELY, _IMPOSSIBLE = -4.0, -200.0
_SAMPLE_VALUES, _MOST_COLUMNS = 2**20, 1024


class Copies(NamedTuple):
    """Numbers `[N]` that rows share if they are `near` copies, or `sure` ones."""

    near: np.ndarray
    sure: np.ndarray

    def conflicts(self, labels: np.ndarray) -> list[np.ndarray]:
        """The rows of each set of sure copies whose labels differ."""
        first = np.unique(self.sure, return_index=True)[1][self.sure]
        rows = np.flatnonzero(np.isin(self.sure, self.sure[labels != labels[first]]))
        rows = rows[np.argsort(first[rows], kind="stable")]
        return np.split(rows, np.flatnonzero(np.diff(first[rows])) + 1) if len(rows) else []


def with_copies_grouped(examples: Examples) -> tuple[Examples, Copies]:
    copies = find_copies(examples.x)
    return examples._replace(groups=join_groups(examples.groups, copies.near)), copies


def find_copies(x: Rows | Features) -> Copies:
    """A copy is far nearer than a row's other neighbours, and matches it beyond chance.

    The second test spares rows of a few categories, which repeat without being copies.
    """
    if not isinstance(x, Features) and is_text(x):
        return Copies(*[np.unique(x[:], return_inverse=True)[1]] * 2)
    dense = x.dense if isinstance(x, Features) else x
    sparse = csr_array(x.sparse if isinstance(x, Features) else (len(x), 0), dtype=np.float32)
    sparse = sparse[:, np.unique(sparse.indices)]
    rng, rows, width = np.random.default_rng(0), len(x), int(np.prod(dense.shape[1:]))

    def read(chosen: np.ndarray) -> np.ndarray:
        values = np.asarray(dense[chosen]).reshape(len(chosen), width)
        return values.astype(np.result_type(values, np.float32), copy=False)

    step = max(_SAMPLE_VALUES // max(width, 1), 64)
    sample = np.sort(read(np.sort(rng.permutation(rows)[:step])), axis=0)
    sketch = _unit_spread(_sketch(read, sample, rows, step, rng))
    sketch += _unit_spread(sparse @ rng.standard_normal((sparse.shape[1], _AXES), np.float32))
    # A pair is lost if a split falls between its rows, which two searches make rare.
    leaves = (leaf for _ in range(2) for leaf in _leaves(sketch, np.arange(rows), rng))
    first, second = np.unique(np.hstack([_near_pairs(sketch, leaf) for leaf in leaves]), axis=1)

    chance, stride = np.full(len(first), np.log(rows)), -(-max(width, 1) // _MOST_COLUMNS)
    rarity = np.log(np.maximum(np.bincount(sparse.indices) - 1, 0.5) / rows)
    for part in (slice(start, start + step) for start in range(0, len(first), step)):
        columns = (
            values[:, ::stride] for values in (sample, read(first[part]), read(second[part]))
        )
        chance[part] += _log_chance(*columns)
        chance[part] += (sparse[first[part]] != 0).multiply(sparse[second[part]] != 0) @ rarity
    near = chance < _UNLIKELY
    exact = np.abs(sketch[first] - sketch[second]).max(axis=1, initial=0) < 1e-6
    sure = near & exact | (chance < _IMPOSSIBLE)
    return Copies(*(linked_groups(first[kept], second[kept], rows) for kept in (near, sure)))


def _sketch(
    read: Callable[[np.ndarray], np.ndarray],
    sample: np.ndarray,
    rows: int,
    step: int,
    rng: np.random.Generator,
) -> np.ndarray:
    # A wild cell must not set its column's scale.
    low, middle, high = sample[(np.array([0.02, 0.5, 0.98]) * len(sample)).astype(int)]
    scale = np.where(high > low, high - low, sample[-1] - sample[0] + (sample[-1] == sample[0]))
    axes = rng.standard_normal((len(scale), _AXES), np.float32)
    blocks = (read(np.arange(start, min(start + step, rows))) for start in range(0, rows, step))
    return np.vstack([np.float32(np.clip((x - middle) / scale, -3, 3)) @ axes for x in blocks])


def _log_chance(sample: np.ndarray, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """That a third row lies between two in every column, were the columns independent."""
    total = np.zeros(len(one))
    lows, highs = np.minimum(one, other).T, np.maximum(one, other).T
    for column, low, high in zip(np.ascontiguousarray(sample.T), lows, highs, strict=True):
        between = column.searchsorted(high, "right") - column.searchsorted(low)
        total += np.log(np.maximum(between - 1, 0.5) / max(len(column) - 1, 1))
    return total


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
    points = sketch[rows].astype(np.float64)
    lengths = np.vecdot(points, points)
    squared = (lengths[:, None] + lengths - points @ (2 * points.T)).astype(np.float32)
    nearest = np.sort(squared, axis=1)[:, : min(_NEIGHBOURS, len(rows) // 4) + 1] + 1e-9
    before_gap = nearest[:, :-1] < _NEAR**2 * nearest[:, 1:]
    reach = nearest[:, :-1].max(axis=1, where=before_gap, initial=-1)
    one, other = np.nonzero(squared <= reach[:, None])
    mutual = (one < other) & (squared[one, other] <= reach[other])
    return np.sort([rows[one[mutual]], rows[other[mutual]]], axis=0)
