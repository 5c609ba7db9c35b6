"""The `auto` recipe for feature vectors."""

from functools import partial
from typing import Any

import numpy as np
from scipy.special import softmax

from peer_jax.audit import Audit, Calibration, audit_labels, clean_probabilities
from peer_jax.run.result import Fit, Predictor


def _held(audit: Audit) -> Audit:
    return audit


def fit(
    x: np.ndarray, y: np.ndarray, num_classes: int, *, seed: int, class_prior: Any = None
) -> Fit:
    """Ridge regression on one-hot labels, audited on its leave-one-out scores."""
    x = np.asarray(x, np.float64)
    mean, scale = x.mean(axis=0), np.where(x.std(axis=0) > 0, x.std(axis=0), 1)
    x = (x - mean) / scale
    targets = np.eye(num_classes)[y] - np.bincount(y, minlength=num_classes) / len(y)
    solved = np.linalg.solve(x.T @ x + x.shape[1] * np.eye(x.shape[1]), x.T)
    leverage = (x * solved.T).sum(axis=1, keepdims=True)
    weights = solved @ targets
    scores = (x @ weights - leverage * targets) / (1 - leverage)
    audit = audit_labels(y, softmax(5 * scores, axis=1), class_prior=class_prior)
    arrays = {"mean": mean, "scale": scale, "weights": weights, **audit.calibration._asdict()}
    history = [{"stage": "ridge", "epoch": 1, "validation_accuracy": audit.agreement}]
    return Fit(
        Predictor("features", {}, arrays), partial(_held, audit), audit.transition, history, {}
    )


def predict_proba(predictor: Predictor, x: np.ndarray) -> np.ndarray:
    """Clean-class probabilities `[N, K]` of raw rows."""
    arrays = predictor.arrays
    scores = (np.asarray(x) - arrays["mean"]) / arrays["scale"] @ arrays["weights"]
    calibration = Calibration(*(arrays[name] for name in Calibration._fields))
    return clean_probabilities(calibration, softmax(5 * scores, axis=1))
