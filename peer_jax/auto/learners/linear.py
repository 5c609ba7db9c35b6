"""Logistic regression on the dense features."""

import numpy as np

from peer_jax.auto import logistic
from peer_jax.auto.task import Arrays, Inputs, Learnt, Task


def fit(inputs: Inputs, task: Task) -> Learnt | None:
    width = inputs.points.shape[1]
    return logistic.fit(inputs.points, np.eye(width, dtype=np.float32), task, {}) if width else None


def predict(arrays: Arrays, inputs: Inputs) -> np.ndarray:
    return logistic.predict(arrays, inputs.points)
