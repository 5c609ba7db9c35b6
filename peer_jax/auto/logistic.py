"""Logistic regression through a noise matrix, for every fold at once.

A fold's model never sees that fold's labels, so its predictions stay held out however often it is
refitted. Only the penalty and T are shared between folds.
"""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from scipy.linalg import block_diag, eigh
from scipy.special import softmax

from peer_jax.audit.descent import descend
from peer_jax.audit.noise_model import log_likelihood
from peer_jax.audit.objective import loss_and_slopes, slab_rows
from peer_jax.auto.task import Arrays, Learnt, Task

_FIRST_PENALTY = 50.0  # Over the number of classes, for rows of length 1.
_PENALTY_STEP, _MOST_PENALTIES = 5.0, 8
_WORTH_ANOTHER = 0.002  # Nats a row of held-out likelihood.
_BIAS_PENALTY = 0.1  # Keeps finite the bias of a class that a fold never sees.
_CURVATURE = 0.2  # A typical p (1 - p) is about this over K.
_SAMPLE_ROWS = 4096  # From which the features' spectrum is taken. It only guides the optimiser.
_STEPS = 10  # For each penalty.
_MANY_ROWS = 15_000  # From here half the steps suffice, and the first penalty is skipped.


class _Problem(NamedTuple):
    task: Task
    chunks: list[tuple]  # Row numbers, features with a last column of ones, labels and row weights.
    basis: np.ndarray  # From coefficients, whose features are uncorrelated, to weights.
    spectrum: np.ndarray  # Those features' sums of squares.
    centre: np.ndarray
    extra: Arrays


@jax.jit
def _logits(weights: jax.Array, x: jax.Array) -> jax.Array:
    flat = jnp.matmul(weights.reshape(-1, x.shape[1]), x.T, precision="highest")
    return flat.reshape(*weights.shape[:2], -1).mT


@jax.jit
def _add_gradient(total: jax.Array, slopes: jax.Array, x: jax.Array) -> jax.Array:
    flat = jnp.matmul(slopes.mT.reshape(-1, len(x)), x, precision="highest")
    return total + flat.reshape(total.shape)


def fit(features: np.ndarray, metric: np.ndarray, task: Task, extra: Arrays) -> Learnt:
    """Penalises the length of v, where the weights are `metric @ v`. `extra` is saved too."""
    rows, centre = len(features), features[:_SAMPLE_ROWS].mean(axis=0)
    sample = (features[:_SAMPLE_ROWS] - centre) @ metric
    spectrum, axes = eigh(sample.T @ sample * (rows / len(sample)), driver="evd")
    counts = (task.folds != np.arange(task.fold_count)[:, None]) * task.weights
    length, chunks = slab_rows(task.classes), []
    for piece in np.array_split(np.arange(rows), -(-rows // length)):
        padded = np.resize(piece, length)
        x = np.column_stack([features[padded] - centre, np.ones(length, np.float32)])
        labels = np.tile(task.labels[padded], (task.fold_count, 1))
        weights = counts[:, padded] * (np.arange(length) < len(piece))
        chunks.append((piece, *jax.device_put((x, labels, weights))))
    basis = block_diag(metric @ axes, np.float32(1))
    squares = np.append(np.maximum(spectrum, 0, dtype=np.float64), rows)
    problem = _Problem(task, chunks, basis, squares, centre, extra)
    penalty = _FIRST_PENALTY / task.classes * (float(spectrum.sum()) / rows + 1e-9)
    penalty /= 1 if rows < _MANY_ROWS else _PENALTY_STEP
    learnt = _follow_path(problem, None, penalty)
    return learnt._replace(smooth=partial(_fit_smooth, problem, penalty))


def _fit_smooth(problem: _Problem, next_penalty: float) -> Learnt:
    # Even the broadest direction is only half fitted, so the weights follow the labels' means.
    classes = problem.task.classes
    penalty = float(problem.spectrum[:-1].max()) * _CURVATURE / classes + 1e-9
    point = _minimise(problem, None, penalty)
    return _learnt(problem, point, next_penalty)


def _follow_path(
    problem: _Problem, point: np.ndarray | None, penalty: float, *noise: np.ndarray
) -> Learnt:
    """Lowers the penalty for as long as the held-out likelihood of the labels rises."""
    task, best = problem.task, -np.inf
    transition = noise[0] if noise else np.eye(task.classes)
    for _ in range(_MOST_PENALTIES):
        point = _minimise(problem, point, penalty, *noise)
        trial = _learnt(problem, point, penalty)
        likelihood = log_likelihood(trial.held_out, task.labels, transition, task.weights)
        if likelihood > best:
            kept = trial
        if likelihood < best + _WORTH_ANOTHER:
            break
        best, penalty = likelihood, penalty / _PENALTY_STEP
    return kept


def _minimise(
    problem: _Problem, start: np.ndarray | None, penalty: float, *noise: np.ndarray
) -> np.ndarray:
    """Coefficients `[folds, K, width + 1]`. `noise` is T and the pull, or nothing."""
    task, basis = problem.task, problem.basis
    origin = np.zeros((task.fold_count, task.classes, len(basis)), np.float32)
    origin[..., -1] = np.log(task.shares)
    penalties = np.array([*[penalty] * (len(basis) - 1), _BIAS_PENALTY], np.float32)
    noise = jax.device_put(noise)

    def objective(point: np.ndarray) -> tuple[float, np.ndarray]:
        weights, gradient = jax.device_put((_rotate(point, basis.T), np.zeros_like(point)))
        losses = []
        for _, x, *data in problem.chunks:
            loss, slopes = loss_and_slopes(_logits(weights, x), *data, *noise)
            gradient = _add_gradient(gradient, slopes, x)
            losses.append(loss)
        shrinking = penalties * (point - origin)
        cost = sum(map(float, losses)) + float(np.vdot(shrinking, point - origin)) / 2
        return cost, _rotate(np.asarray(gradient), basis) + shrinking

    curvature = problem.spectrum * _CURVATURE / task.classes + penalties
    steps = _STEPS if len(task.labels) < _MANY_ROWS else _STEPS // 2
    return descend(objective, origin if start is None else start, curvature, steps)


def _rotate(values: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return (values.reshape(-1, len(matrix)) @ matrix).reshape(values.shape)


def _learnt(problem: _Problem, point: np.ndarray, penalty: float) -> Learnt:
    task, weights = problem.task, _rotate(point, problem.basis.T)
    held_out = np.empty((len(task.labels), task.classes), np.float32)
    for piece, x, *_ in problem.chunks:
        logits = np.asarray(_logits(jax.device_put(weights), x))
        held_out[piece] = softmax(logits[task.folds[piece], np.arange(len(piece))], axis=1)
    mean = weights.mean(axis=0)
    arrays = {"weights": mean[:, :-1], "bias": mean[:, -1] - mean[:, :-1] @ problem.centre}
    return Learnt(
        {**problem.extra, **arrays}, held_out, partial(_follow_path, problem, point, penalty)
    )
