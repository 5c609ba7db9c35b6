"""Allowing for annotators, whose mistakes gather where the model is in doubt too.

The likelihood measures noise in each class's purest region. That is the whole of it when labels
flip at random, but people slip most on the ambiguous rows, where their slips pass for overlap. The
sign of such noise is that wrong labels go to the classes that look alike.
"""

import numpy as np

from peer_jax.audit.calibration import clean_logits, normalise
from peer_jax.audit.likelihood import NoiseModel

_SIGNIFICANT_Z = 2.5
_MOST_SHARPNESS = 2.0
_FULL_RATE = 0.06  # Sharpness grows with the noise up to here, so clean labels are left alone.


def allow_for_look_alikes(model: NoiseModel, probabilities: np.ndarray) -> tuple[float, bool]:
    """How much to sharpen the audit (1 for not at all), and whether to take classes as balanced.

    They are taken as balanced if moving half of the wrong labels would make them so.
    """
    clean = normalise(clean_logits(model.calibration, probabilities))
    shares = clean.mean(axis=1, dtype=np.float64)
    classes = len(shares)
    others = ~np.eye(classes, dtype=bool)
    # Dividing by class sizes keeps two large classes from seeming both confused and alike.
    chance = np.sqrt(np.outer(shares, shares))
    overlap = ((clean @ clean.T) / chance)[others]
    flips = (shares[:, None] * model.transition / chance)[others]
    if min(overlap.std(), flips.std()) < 1e-9:
        return 1.0, False
    if np.corrcoef(overlap, flips)[0, 1] * np.sqrt(len(flips)) < _SIGNIFICANT_Z:
        return 1.0, False
    rate = 1 - shares @ np.diag(model.transition)
    imbalance = np.abs(shares - 1 / classes).sum() / 2
    sharpness = 1 + (_MOST_SHARPNESS - 1) * min(1.0, rate / _FULL_RATE)
    return float(sharpness), bool(imbalance < rate / 2)
