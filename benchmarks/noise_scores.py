"""Scoring a finished fit against the true labels, for the benchmarks of `auto`."""

from typing import NamedTuple

import numpy as np
from sklearn.metrics import f1_score

from benchmarks.suite_tasks import Task
from peer_jax import PeerClassifier
from peer_jax.noise import count_transition, transition_error


class Scores(NamedTuple):
    accuracy: float  # Percent.
    f1: float  # Of the flags, against the labels that are truly wrong.
    transition_error: float
    calibration_error: float  # Of the top probability on the test set, in ten bins.
    flagged: float  # Percent.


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


def score_auto(task: Task, seed: int) -> Scores:
    fit = PeerClassifier(random_state=seed).fit(task.x, task.y)
    return score(task, fit.predict_proba(task.x_test), fit.audit_.is_issue, fit.transition_)


def mean(scores: list[Scores]) -> Scores:
    return Scores(*np.mean(scores, axis=0))
