"""Allowing for annotators, whose mistakes gather where the model is in doubt too.

The likelihood measures noise in each class's purest region. That is the whole of it when labels
flip at random, but people slip most on the ambiguous rows, where their slips pass for overlap. The
sign of such noise is that wrong labels go to the classes that look alike.
"""

import numpy as np

from peer_jax.audit.calibration import clean_logits, normalise
from peer_jax.audit.likelihood import NoiseModel

_SIGNIFICANT_Z = 2.0
_LEAST_SHARE = 0.2  # Of the wrong labels. The model's own errors explain less than this.
_FULL_RATE = 0.06  # The allowance grows with the noise up to here, so clean labels are left alone.


def look_alike_allowance(model: NoiseModel, probabilities: np.ndarray) -> float:
    """From 0, for noise that ignores which classes overlap, to 1 for much noise that follows it."""
    clean = normalise(clean_logits(model.calibration, probabilities))
    others = ~np.eye(len(clean), dtype=bool)
    # Dividing by class sizes keeps two large classes from seeming both confused and alike.
    chance = np.sqrt(np.outer(model.shares, model.shares))
    overlap = ((clean @ clean.T) / chance)[others]
    flips = (model.shares[:, None] * model.transition / chance)[others]
    if len(clean) < 3 or min(overlap.std(), flips.std()) < 1e-9:
        return 0.0
    correlation = np.corrcoef(overlap, flips)[0, 1]
    explained = correlation * flips.std() / overlap.std() * overlap.mean() / flips.mean()
    if correlation * np.sqrt(len(flips)) < _SIGNIFICANT_Z or explained < _LEAST_SHARE:
        return 0.0
    return min(1.0, model.noise_rate / _FULL_RATE)
