"""Estimate T from the predictions of a model that was trained on the noisy labels."""

import numpy as np
from numpy.typing import ArrayLike

from peer_jax.noise.transition import count_transition, normalize_rows

# A class's top rows are the ones that a network overfits. Its anchors skip 5% of the class, or 20
# rows of a small one, and span the next 30%. For ten large equal classes that is the stretch from
# the 99.5th to the 96.5th percentile of all rows.
_SKIPPED_SHARE, _SKIPPED_ROWS, _BAND = 0.05, 20, 0.3


def anchor_rows(probabilities: ArrayLike, *, percentile: float | None = None) -> list[np.ndarray]:
    """For each class, the rows that are taken to belong to it for certain.

    Rows are ranked by the class's probability. A `percentile` picks the one row there: 97 is the
    rule of Patrini et al. (2017), and 100 the maximum. That lands in another class when a class
    has under 3% of the rows, so the default takes a band of ranks sized by each class.
    """
    probabilities = _validated(probabilities)
    size, num_classes = probabilities.shape
    if percentile is None:
        # Noise inflates a rare class's total probability, and merging inflates its predictions.
        predicted = np.bincount(probabilities.argmax(axis=1), minlength=num_classes)
        total = probabilities.sum(axis=0)
        sizes = np.minimum(total, np.maximum(predicted, total / 4))
        skipped = np.clip(_SKIPPED_ROWS, _SKIPPED_SHARE * sizes, _BAND * sizes)
        starts, stops = skipped.astype(int), (skipped + _BAND * sizes).astype(int)
    elif 0 <= percentile <= 100:
        starts = stops = np.full(num_classes, round((1 - percentile / 100) * (size - 1)))
    else:
        raise ValueError(f"A percentile lies between 0 and 100; got {percentile}.")
    return [
        np.argsort(-column, kind="stable")[start : stop + 1]
        for column, start, stop in zip(probabilities.T, starts, stops, strict=True)
    ]


def anchor_points(probabilities: ArrayLike, *, percentile: float | None = None) -> np.ndarray:
    """T whose row `i` is the mean predicted distribution `[N, K]` at the anchors of class `i`.

    >>> anchor_points([[0.8, 0.2], [0.5, 0.5], [0.3, 0.7]], percentile=100).tolist()
    [[0.8, 0.2], [0.3, 0.7]]

    Reference: Patrini et al., "Making Deep Neural Networks Robust to Label Noise", CVPR 2017.
    """
    probabilities = _validated(probabilities)
    anchors = anchor_rows(probabilities, percentile=percentile)
    return normalize_rows([probabilities[rows].mean(axis=0) for rows in anchors])


def dual_t(
    probabilities: ArrayLike, labels: ArrayLike, *, percentile: float | None = None
) -> np.ndarray:
    """The anchor estimate times the counted transition from predicted class to noisy label.

    This repairs an over-confident model. A calibrated one makes both factors T, and so gives T².

    Reference: Yao et al., "Dual T", NeurIPS 2020.
    """
    probabilities = _validated(probabilities)
    counted = count_transition(probabilities.argmax(axis=1), labels, probabilities.shape[1])
    return anchor_points(probabilities, percentile=percentile) @ counted


def _validated(probabilities: ArrayLike) -> np.ndarray:
    probabilities = np.asarray(probabilities)
    if probabilities.ndim != 2 or not probabilities.size:
        raise ValueError(f"Probabilities have shape [N, K]; got {probabilities.shape}.")
    if not ((probabilities >= 0).all() and np.allclose(probabilities.sum(axis=1), 1, atol=0.02)):
        raise ValueError("Each row must be probabilities that sum to 1. Apply softmax to logits.")
    return probabilities
