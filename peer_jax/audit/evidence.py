"""What held-out probabilities can be trusted to say about the labels."""

import numpy as np
from scipy.sparse import csr_array

# Each row both predicts and is predicted, which widens this statistic by half. Noise leaves only a
# faint trace of a rare class, so less is asked of lopsided labels.
_LEARNT_Z, _LOPSIDED_Z, _LOPSIDED = 3.7, 2.5, 0.7
_APART_Z = 2.0
_FEWEST_RIVAL_ROWS = 50  # Unmixing by fewer anchors magnifies their own error.
_FEWEST_ROWS = 5  # Below this a label cannot be learnt, and a normal test means nothing.


def sum_by_label(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Row j of the result, `[K, K]`, is the total of the rows of `values` that have label j."""
    return _sum_by(values, labels, values.shape[1])


def _sum_by(values: np.ndarray, keys: np.ndarray, count: int) -> np.ndarray:
    ones, shape = np.ones(len(keys), values.dtype), (count, len(keys))
    return (csr_array((ones, (keys, np.arange(len(keys)))), shape) @ values).astype(float)


def redundancy(labels: np.ndarray, probabilities: np.ndarray, groups: np.ndarray | None) -> float:
    """How many rows are worth one independent row: the design effect of survey sampling.

    A group's rows repeat each other as far as they share both their predictions and their errors.

    >>> probabilities = np.repeat([[0.75, 0.25], [0.25, 0.75]], 4, axis=0)
    >>> labels, pairs = np.array([0, 0, 1, 1, 0, 0, 1, 1]), np.arange(8) // 2
    >>> redundancy(labels, probabilities, pairs), redundancy(labels, probabilities, np.arange(8))
    (2.0, 1.0)
    """
    if groups is None:
        return 1.0
    errors = (labels[:, None] == np.arange(probabilities.shape[1])) - probabilities
    terms = errors * (probabilities - probabilities.mean(axis=0))
    terms -= terms.mean(axis=0)
    totals = _sum_by(terms, np.unique(groups, return_inverse=True)[1], len(labels))
    return max(float(np.square(totals).sum()) / max(float(np.square(terms).sum()), 1e-12), 1.0)


def is_learnt(labels: np.ndarray, probabilities: np.ndarray, redundancy: float) -> bool:
    """Whether rows give their own label more probability than they give a peer's."""
    shares = np.bincount(labels, minlength=probabilities.shape[1]) / len(labels)
    centred = probabilities - probabilities.mean(axis=0, dtype=np.float64)
    # The constant keeps rounding errors from passing for differences between rows.
    variance = np.sum(np.square(centred) @ shares - np.square(centred @ shares) + 1e-6)
    needed = _LOPSIDED_Z if shares.max() > _LOPSIDED else _LEARNT_Z
    return bool(
        centred[np.arange(len(labels)), labels].sum() > needed * np.sqrt(redundancy * variance)
    )


def anchors(labels: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean probabilities and the label counts, each `[K, K]`, of each class's better half."""
    rows, classes = probabilities.shape
    sizes = np.maximum(np.minimum(np.bincount(labels, minlength=classes), rows // classes) // 2, 1)
    best = [
        np.argpartition(-own, size - 1)[:size]
        for own, size in zip(probabilities.T, sizes, strict=True)
    ]
    mixing = np.array([probabilities[own].mean(axis=0, dtype=np.float64) for own in best])
    return mixing, np.array([np.bincount(labels[own], minlength=classes) for own in best])


def rivals(counts: np.ndarray) -> np.ndarray:
    """`[K, K]`: whether most of one class's anchors carry the label of another.

    That one's must often carry its label too, or a rare class that is swamped would count.
    """
    shares = counts / counts.sum(axis=1, keepdims=True)
    own = np.diag(shares)[:, None]
    return (shares > np.maximum(own, 1 / 2)) & (own / 2 < shares.T) & (counts >= _FEWEST_RIVAL_ROWS)


def common_pairs(labels: np.ndarray, classes: int) -> np.ndarray:
    """`[K, K]`: whether two different labels both have enough rows to be judged."""
    common = np.bincount(labels, minlength=classes) >= _FEWEST_ROWS
    return np.outer(common, common) & ~np.eye(classes, dtype=bool)


def told_apart(labels: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """`[K, K]`: whether the rows of two labels differ in those two classes' scores.

    Two classes that look the same share a plateau, without being flipped into each other.
    """
    counts = np.maximum(np.bincount(labels, minlength=scores.shape[1]), 1)[:, None]
    margins = scores[np.arange(len(labels)), labels, None] - scores
    mean, square = (sum_by_label(values, labels) / counts for values in (margins, margins**2))
    variance = np.maximum(square - mean**2, 0) / counts
    return mean + mean.T > _APART_Z * np.sqrt(variance + variance.T + 1e-12)
