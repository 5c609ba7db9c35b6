"""A map from one model's probabilities to those of the clean classes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

_FLOOR = 1e-7  # Forests and neighbour votes give exact zeros.
_DAMPING = 1e-4  # Two classes that look the same leave nothing to invert.


class Calibration(NamedTuple):
    """`softmax(weights[0] * log(p) + weights[1] * unmixing @ p + bias)`, class by class.

    The logarithm suits a model that already predicts the clean classes, however confidently. The
    unmixed term suits one that predicts the noisy labels, whose probabilities are linear in the
    clean ones. If there is a `separation`, p is the model's probabilities after `separate`.
    """

    unmixing: np.ndarray  # [K, K]
    weights: np.ndarray  # [2, K]
    bias: np.ndarray  # [K]
    separation: np.ndarray = np.zeros((0, 0), np.float32)  # [K, K], or empty


def clean_probabilities(calibration: Calibration, probabilities: ArrayLike) -> np.ndarray:
    """Clean-class probabilities `[N, K]` from the audited model's probabilities on any rows.

    >>> clean_probabilities(unchanged(2), [[0.25, 0.75]]).round(4).tolist()
    [[0.25, 0.75]]
    """
    # In float32, a row's result would depend on its place in the matrix product.
    probabilities = np.asarray(probabilities, np.float64)
    if probabilities.ndim != 2 or probabilities.shape[1] != len(calibration.bias):
        raise ValueError(
            f"Probabilities must have shape (rows, {len(calibration.bias)}), one column for each "
            f"audited class; got {probabilities.shape}."
        )
    if calibration.separation.size:
        probabilities = separate(calibration.separation, probabilities)
    return pool(calibration.weights, calibration.bias, views(calibration.unmixing, probabilities))


def separate(separation: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    return as_probabilities(probabilities @ separation.T, softness=0.5)


def pool(weights: np.ndarray, bias: np.ndarray, terms: Sequence[np.ndarray]) -> np.ndarray:
    """Probabilities from a weighted sum of terms `[N, K]`."""
    return softmax(sum(own * term for own, term in zip(weights, terms, strict=True)) + bias, axis=1)


def unchanged(classes: int) -> Calibration:
    """The calibration that returns its input."""
    weights = np.array([np.ones(classes), np.zeros(classes)], np.float32)
    return Calibration(np.eye(classes, dtype=np.float32), weights, np.zeros(classes, np.float32))


def views(unmixing: np.ndarray | None, probabilities: np.ndarray) -> list[np.ndarray]:
    """The two terms that a calibration weighs. Noise can push shares a little outside [0, 1]."""
    shares = probabilities if unmixing is None else probabilities @ unmixing.T
    return [np.log(np.maximum(probabilities, _FLOOR)), np.clip(shares, -0.5, 1.5)]


def invert(mixing: np.ndarray) -> np.ndarray:
    """The matrix that sends each class's row of `mixing` to a one-hot vector, if one does."""
    damped = mixing @ mixing.T + _DAMPING * np.eye(len(mixing))
    return np.linalg.solve(damped, mixing).astype(np.float32)


def as_probabilities(scores: np.ndarray, softness: float = 0.1) -> np.ndarray:
    """A smooth floor, which keeps the order of the scores that least squares puts below 0."""
    positive = scores + np.hypot(scores, softness / scores.shape[1])
    return positive / positive.sum(axis=1, keepdims=True)
