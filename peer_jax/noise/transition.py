"""Check, apply, count and compare transition matrices, `T[i, j] = P(noisy = j | clean = i)`."""

from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
from numpy.typing import ArrayLike

# Wide enough for a matrix that was printed to three decimals.
_ROW_SUM_TOLERANCE = 5e-3


def validate_transition(transition: ArrayLike, num_classes: int | None = None) -> np.ndarray:
    """Returns `transition` as float64 with rows that sum to 1, or says what is wrong with it.

    >>> validate_transition([[0.9, 0.3], [0.1, 0.7]])  # doctest: +ELLIPSIS
    Traceback (most recent call last):
    ValueError: The transition matrix looks transposed: ...
    """
    matrix = np.array(transition, dtype=np.float64)
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.size == 0:
        raise ValueError(f"A transition matrix is square, [K, K]; got shape {matrix.shape}.")
    if num_classes is not None and len(matrix) != num_classes:
        raise ValueError(
            f"The transition matrix is {len(matrix)} x {len(matrix)}, "
            f"but the data has {num_classes} classes."
        )
    if not (np.isfinite(matrix) & (matrix >= 0)).all():
        raise ValueError("A transition matrix holds probabilities: finite and at least 0.")
    row_gaps = np.abs(matrix.sum(axis=1) - 1)
    if row_gaps.max() <= _ROW_SUM_TOLERANCE:
        return matrix / matrix.sum(axis=1, keepdims=True)
    convention = "T[i, j] is P(noisy = j | clean = i), so each row sums to 1"
    if np.abs(matrix.sum(axis=0) - 1).max() <= _ROW_SUM_TOLERANCE:
        raise ValueError(
            f"The transition matrix looks transposed: its columns sum to 1. Here {convention}. "
            "Pass its transpose."
        )
    row = row_gaps.argmax()
    raise ValueError(f"Row {row} sums to {matrix[row].sum():.4g}, but {convention}.")


def load_matrix(path: str | Path) -> np.ndarray:
    """Reads a `.npy` array, or a `.csv` of K lines of K numbers."""
    is_array = Path(path).suffix.lower() == ".npy"
    try:
        return np.load(path) if is_array else np.loadtxt(path, delimiter=",", ndmin=2)
    except (ValueError, EOFError) as error:
        raise ValueError(
            f"{path} is not a matrix. Give a .npy array, or a .csv of K lines of K numbers with "
            f"no header ({error})"
        ) from error


def validate_labels(labels: ArrayLike, num_classes: int) -> np.ndarray:
    """Returns `labels` as an array, if they are all integers in `0..K-1`."""
    labels = np.asarray(labels)
    if not np.issubdtype(labels.dtype, np.integer):
        raise ValueError(f"Labels are integer class indices; got {labels.dtype}.")
    if labels.size and not 0 <= labels.min() <= labels.max() < num_classes:
        raise ValueError(
            f"Labels lie in 0..{num_classes - 1}; got {labels.min()} to {labels.max()}."
        )
    return labels


def apply_transition(key: jax.Array, labels: ArrayLike, transition: ArrayLike) -> np.ndarray:
    """Redraws each label independently from its row of `transition`, as int32.

    >>> apply_transition(jax.random.key(0), [0, 1, 1], [[0, 1], [1, 0]]).tolist()
    [1, 0, 0]
    """
    matrix = validate_transition(transition)
    return draw_labels(key, matrix[validate_labels(labels, len(matrix))])


def draw_labels(key: jax.Array, probabilities: np.ndarray) -> np.ndarray:
    """One int32 label from each distribution along the last axis."""
    return np.array(_categorical(key, probabilities.astype(np.float32)), np.int32)


@jax.jit
def _categorical(key: jax.Array, probabilities: jax.Array) -> jax.Array:
    return jax.random.categorical(key, jnp.log(probabilities))


def normalize_rows(weights: ArrayLike) -> np.ndarray:
    """Scales the rows of a square matrix to sum to 1. An empty row becomes the identity's."""
    weights = np.array(weights, dtype=np.float64)
    empty = np.flatnonzero(weights.sum(axis=1) <= 0)
    weights[empty, empty] = 1
    return weights / weights.sum(axis=1, keepdims=True)


def count_transition(clean: ArrayLike, noisy: ArrayLike, num_classes: int) -> np.ndarray:
    """The share of each clean class that got each noisy label. An absent class counts as clean.

    >>> count_transition([0, 0, 1, 1], [0, 1, 1, 1], 2).tolist()
    [[0.5, 0.5], [0.0, 1.0]]
    """
    clean, noisy = validate_labels(clean, num_classes), validate_labels(noisy, num_classes)
    if clean.shape != noisy.shape:
        raise ValueError(f"The two label arrays differ in shape: {clean.shape}, {noisy.shape}.")
    counts = np.zeros((num_classes, num_classes))
    np.add.at(counts, (clean, noisy), 1)
    return normalize_rows(counts)


def transition_error(estimate: ArrayLike, truth: ArrayLike) -> float:
    """The mean total variation between rows, in [0, 1]. The relative L1 error is twice this.

    >>> transition_error([[1, 0], [0, 1]], [[0.5, 0.5], [0, 1]])
    0.25
    """
    truth = validate_transition(truth)
    return float(np.abs(validate_transition(estimate, len(truth)) - truth).sum(axis=1).mean() / 2)


def noise_rate(transition: ArrayLike, prior: ArrayLike | None = None) -> float:
    """The share of wrong labels, for clean classes of frequency `prior` (by default equal)."""
    weights = None if prior is None else np.asarray(prior, np.float64)
    return float(1 - np.average(np.diag(validate_transition(transition)), weights=weights))
