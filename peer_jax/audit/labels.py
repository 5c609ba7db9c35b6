"""Which labels are wrong, and how."""

from typing import Any, NamedTuple

import numpy as np

from peer_jax.audit.calibration import Calibration, clean_probabilities


class Audit(NamedTuple):
    """What held-out predictions say about a set of labels."""

    given: np.ndarray
    suggested: np.ndarray
    confidence: np.ndarray
    score: np.ndarray
    is_issue: np.ndarray
    transition: np.ndarray
    class_prior: np.ndarray
    learnt: bool
    noise_rate: float
    agreement: float
    calibration: Calibration


def audit_labels(
    labels: np.ndarray, probabilities: np.ndarray, *, class_prior: Any = None
) -> Audit:
    """Audits labels, taking the most confident rows of each class as pure."""
    labels, probabilities = np.asarray(labels), np.asarray(probabilities, np.float64)
    rows, classes = probabilities.shape
    anchors = np.argsort(-probabilities, axis=0)[: max(1, rows // (3 * classes))]
    calibration = Calibration(np.linalg.pinv(probabilities[anchors].mean(axis=0)))
    clean = clean_probabilities(calibration, probabilities)
    counts = np.eye(classes)[labels[anchors]].sum(axis=0) + np.eye(classes)
    transition = counts / counts.sum(axis=1, keepdims=True)
    posterior = clean * transition.T[labels]
    posterior /= posterior.sum(axis=1, keepdims=True)
    score = 1 - posterior[np.arange(rows), labels]
    agreement = float(np.mean(probabilities.argmax(axis=1) == labels))
    return Audit(
        labels,
        posterior.argmax(axis=1),
        posterior.max(axis=1),
        score,
        score > 0.5,
        transition,
        posterior.mean(axis=0),
        bool(agreement > np.bincount(labels).max() / rows),
        float(score.mean()),
        agreement,
        calibration,
    )
