"""Choosing the kernel and the penalty, by leave-one-out ridge regression on centred labels.

Centring the one-hot labels is the peer term for squared loss. It makes the fit on noisy labels the
fit on clean ones times T, in expectation, so this search needs no estimate of the noise.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from peer_jax.run.auto_basis import (
    CLIP,
    LINEAR_WEIGHT,
    Basis,
    expand,
    gaussian_kernel,
    linear_basis,
    linear_width,
    with_kernel,
)

_LANDMARKS = 384
_MOST_KERNEL_CLASSES = 256  # Beyond this there are too few landmarks for each class to matter.
_MOST_TARGETS = 32
_RIDGES = 10 ** np.arange(-2.5, 3.1, 0.5, dtype=np.float32)
_RELEVANCE_ROUNDS = 3
_LUCK = 8.0
_ROWS_PER_RELEVANCE = 10  # With fewer rows to an input, the metric would memorise labels.


class _Trial(NamedTuple):
    basis: Basis
    error: float
    row_errors: np.ndarray
    ridge: float
    weights: np.ndarray


def choose_basis(
    x: np.ndarray,
    labels: np.ndarray,
    classes: int,
    rng: np.random.Generator,
    *,
    kernel: bool = True,
) -> tuple[Basis, float]:
    """The basis for standardised, shuffled rows, and a first guess at the logistic penalty."""
    plain = linear_basis(x, rng)
    rows = min(len(x), max(2500, int(1.5e9 / (linear_width(plain) + _LANDMARKS) ** 2)))
    sample, columns = x[:rows], x.shape[1]
    codes = np.eye(classes)
    if classes > _MOST_TARGETS:  # A random sketch keeps the distances between labels.
        codes = rng.normal(size=(classes, _MOST_TARGETS)) / np.sqrt(_MOST_TARGETS)
    targets = (codes[labels[:rows]] - codes[labels[:rows]].mean(axis=0)).astype(np.float32)

    def attempt(metric: np.ndarray) -> _Trial:
        return _ridge(with_kernel(plain, sample[:_LANDMARKS], metric), sample, targets)

    best = linear = _ridge(plain, sample, targets)
    if kernel and classes <= _MOST_KERNEL_CLASSES:
        best = _tune_width(attempt, attempt(np.full(columns, np.sqrt(0.5 / columns))))
        if columns > 1 and rows >= _ROWS_PER_RELEVANCE * columns and not plain.projection.size:
            best = _tune_relevance(attempt, best, sample)
    # The kernel must win by a standard error, unless the final fit has more rows to use it on.
    margin = (linear.row_errors - best.row_errors).std() / np.sqrt(rows) * (rows == len(x))
    if best.error >= linear.error - margin:
        return plain, _penalty(linear, classes)
    landmarks = x[: 1024 if len(x) <= 16_384 else 512]
    return with_kernel(plain, landmarks, best.basis.metric), _penalty(best, classes)


def _penalty(trial: _Trial, classes: int) -> float:
    """Ridge's penalty is in units of the residual variance; a log-likelihood's is not."""
    return max(trial.ridge * trial.error / classes, 1e-5)


def _ridge(basis: Basis, x: np.ndarray, targets: np.ndarray) -> _Trial:
    """The best of `_RIDGES`, each row being predicted from all the others."""
    features = expand(basis, x)
    features -= features.mean(axis=0)
    values, vectors = eigh(features.T @ features, driver="evd", check_finite=False)
    rotated = features @ vectors
    inverses = 1 / (np.maximum(values, 0)[:, None] + _RIDGES[None, :])
    weights = inverses[:, :, None] * (rotated.T @ targets)[:, None, :]
    fitted = (rotated @ weights.reshape(len(values), -1)).reshape(len(x), len(_RIDGES), -1)
    leverage = np.square(rotated, out=rotated) @ inverses + 1 / len(x)
    errors = np.square(targets[:, None, :] - fitted).sum(axis=2)
    errors /= np.maximum(1 - leverage, 1e-4) ** 2
    best = errors.mean(axis=0).argmin()
    error, ridge = float(errors[:, best].mean()), float(_RIDGES[best])
    return _Trial(basis, error, errors[:, best], ridge, vectors @ weights[:, best])


def _tune_width(attempt: Callable[[np.ndarray], _Trial], start: _Trial) -> _Trial:
    """Halves the length scale while that helps, or else doubles it."""
    best = start
    for factor, steps in ((2.0, 5), (0.5, 1)):
        for _ in range(steps):
            trial = attempt(factor * best.basis.metric)
            if trial.error >= 0.998 * best.error:
                break
            best = trial
        if best is not start:
            break
    return best


def _tune_relevance(
    attempt: Callable[[np.ndarray], _Trial], start: _Trial, x: np.ndarray
) -> _Trial:
    """Scales each input by how steeply the fit depends on it, so idle inputs drop out."""
    best = start
    for _ in range(_RELEVANCE_ROUNDS):
        slopes = _squared_slopes(best, x[:500]) + 1e-20
        trial = attempt(np.sqrt(slopes / slopes.sum()) * np.linalg.norm(best.basis.metric))
        if trial.error >= 0.995 * best.error:
            break
        best = trial
    # The metric has seen every label, so it must gain more than its parameters could by luck.
    nats = len(start.row_errors) * max(1, start.weights.shape[1] - 1) / 2
    if nats * np.log((start.error + 1e-12) / (best.error + 1e-12)) < x.shape[1] + _LUCK:
        return start
    return _tune_width(attempt, best)


def _squared_slopes(trial: _Trial, x: np.ndarray) -> np.ndarray:
    _, metric, landmarks, whitening = trial.basis
    columns = len(metric)
    points = np.clip(x, -CLIP, CLIP) * metric
    similarities = gaussian_kernel(points, landmarks)
    total = np.zeros(columns)
    for weights in trial.weights.T:
        pulls = similarities * (whitening @ weights[columns:])
        slopes = 2 * metric * (pulls @ landmarks - pulls.sum(axis=1, keepdims=True) * points)
        total += np.square(slopes + weights[:columns] * LINEAR_WEIGHT / columns**0.5).sum(axis=0)
    return total
