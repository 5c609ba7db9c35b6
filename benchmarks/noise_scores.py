"""Scoring a finished fit against the true labels, for the benchmarks of `auto`."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import f1_score

from peer_jax.noise import count_transition, transition_error
from peer_jax.run import auto_features

REAL_SETS = {
    "music": ("music.npz", "y"),
    "TREC": ("trec_features.npz", "y"),
    "AG News": ("agnews_features.npz", "y"),
    "CIFAR-10N aggregate": ("cifar10n_features.npz", "y_aggregate"),
    "CIFAR-10N worst": ("cifar10n_features.npz", "y"),
}


class Task(NamedTuple):
    x: np.ndarray
    y: np.ndarray
    y_clean: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray


class Scores(NamedTuple):
    accuracy: float  # Percent.
    f1: float  # Of the flags, against the labels that are truly wrong.
    transition_error: float
    calibration_error: float  # Of the top probability on the test set, in ten bins.
    flagged: float  # Percent.


def load_real(folder: Path, name: str) -> Task:
    file, labels = REAL_SETS[name]
    with np.load(folder / file) as data:
        return Task(*(data[key] for key in ("x", labels, "y_clean", "x_test", "y_test")))


def score(
    task: Task, probabilities: np.ndarray, flags: np.ndarray, transition: np.ndarray
) -> Scores:
    right = probabilities.argmax(axis=1) == task.y_test
    confidence = probabilities.max(axis=1)
    gaps = np.bincount(np.minimum(10 * confidence, 9).astype(int), confidence - right)
    counted = count_transition(task.y_clean, task.y, len(transition))
    return Scores(
        accuracy=100 * right.mean(),
        f1=f1_score(task.y != task.y_clean, flags, zero_division=0.0),
        transition_error=transition_error(transition, counted),
        calibration_error=np.abs(gaps).sum() / len(right),
        flagged=100 * flags.mean(),
    )


def score_auto(task: Task, seed: int, **options: Any) -> Scores:
    fit = auto_features.fit(task.x, task.y, int(task.y_clean.max()) + 1, seed=seed, **options)
    probabilities = auto_features.predict_proba(fit.predictor, task.x_test)
    return score(task, probabilities, fit.audit.is_issue, fit.audit.transition)


def mean(scores: list[Scores]) -> Scores:
    return Scores(*np.mean(scores, axis=0))
