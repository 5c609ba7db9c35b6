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
    ones, shape = np.ones(len(labels), values.dtype), values.shape[::-1]
    return (csr_array((ones, (labels, np.arange(len(labels)))), shape) @ values).astype(float)


def is_learnt(labels: np.ndarray, probabilities: np.ndarray) -> bool:
    """Whether rows give their own label more probability than they give a peer's."""
    shares = np.bincount(labels, minlength=probabilities.shape[1]) / len(labels)
    centred = probabilities - probabilities.mean(axis=0, dtype=np.float64)
    # The constant keeps rounding errors from passing for differences between rows.
    variance = np.sum(np.square(centred) @ shares - np.square(centred @ shares) + 1e-6)
    needed = _LOPSIDED_Z if shares.max() > _LOPSIDED else _LEARNT_Z
    return bool(centred[np.arange(len(labels)), labels].sum() > needed * np.sqrt(variance))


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
