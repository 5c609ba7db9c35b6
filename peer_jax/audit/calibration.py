"""A map from a model's probabilities to those of the clean classes."""

from typing import NamedTuple

import numpy as np


class Calibration(NamedTuple):
    unmixing: np.ndarray


def clean_probabilities(calibration: Calibration, probabilities: np.ndarray) -> np.ndarray:
    """Clean-class probabilities `[N, K]` from the audited model's probabilities on new rows."""
    clean = np.maximum(np.asarray(probabilities) @ calibration.unmixing, 1e-3)
    return clean / clean.sum(axis=1, keepdims=True)
