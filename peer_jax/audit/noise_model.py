"""A noise matrix, and the calibration under which it explains the labels."""

from typing import NamedTuple

import numpy as np

from peer_jax.audit import evidence
from peer_jax.audit.calibration import Calibration, invert, pool, separate, unchanged, views
from peer_jax.audit.confusion import confusion
from peer_jax.audit.plateaus import flip_rates
from peer_jax.audit.pooling import fit_pool
from peer_jax.noise.transition import normalize_rows

# Rows are scored as if this much of the anchors' overlap were noise, to rank them all.
_DOUBT = 0.25


class NoiseModel(NamedTuple):
    """The noise that held-out predictions show.

    Attributes:
      calibration: from those predictions to the true classes.
      transition: the T that the calibration corrects for.
      doubting: that T with a little doubt about every label, by which rows are scored.
      noise_range: the shares of wrong labels that would explain the predictions.
      learnt: whether the predictions say anything about the labels.
    """

    calibration: Calibration
    transition: np.ndarray
    doubting: np.ndarray
    noise_range: tuple[float, float]
    learnt: bool


def fit_noise(
    labels: np.ndarray,
    probabilities: np.ndarray,
    class_prior: np.ndarray | None = None,
    weights: np.ndarray | None = None,
    groups: np.ndarray | None = None,
) -> NoiseModel:
    """With no evidence, the model and the labels stand.

    Rows must be in random order. `weights` count in the calibration, but not in T. Rows that
    share one of the `groups` are less evidence, as far as their labels err together.
    """
    classes = probabilities.shape[1]
    identity, shares = np.eye(classes), np.bincount(labels, minlength=classes) / len(labels)
    mixing, counts = evidence.anchors(labels, probabilities)
    allowed = evidence.common_pairs(labels, classes)
    overlap = _only(allowed, normalize_rows(counts + shares))
    redundancy = evidence.redundancy(labels, probabilities, groups)
    if not evidence.is_learnt(labels, probabilities, redundancy):
        doubting = _only(allowed, np.full((classes, classes), _DOUBT / classes))
        return NoiseModel(
            unchanged(classes), identity, doubting, (0, 1 - float(shares.max())), False
        )

    low, rates, high = flip_rates(probabilities, labels, class_prior, redundancy)
    # Two classes that look the same share a plateau without being flipped. Unless a prior says
    # more, they get no more than twice the flips of a typical pair.
    apart = evidence.told_apart(labels, np.log(probabilities + 1e-7)) | (class_prior is not None)
    most = np.where(apart, 1, 2 * np.median(rates) / (classes - 1))

    # Where two classes carry much the same labels, the likelihood would sooner use the second to
    # mend the first one's shape than keep them apart. So they are unmixed beforehand.
    separation = np.zeros((0, 0), np.float32)
    if (evidence.rivals(counts) & apart)[low > 1 / 2].any():
        separation = invert(mixing)
        probabilities = separate(separation, probabilities)
        mixing = evidence.anchors(labels, probabilities)[0]
    unmixing = invert(mixing)
    terms = views(unmixing, probabilities)

    strays = confusion(labels, probabilities, allowed, redundancy)
    flips = np.minimum(rates, strays.most)[:, None] * strays.destinations
    transition = _only(allowed, np.minimum(flips, most))
    slopes, bias = fit_pool(terms, labels, transition, weights, class_prior)
    calibration = Calibration(unmixing, np.outer(slopes, np.ones(classes)), bias, separation)
    clean = pool(slopes, bias, terms)

    # A plateau among rows that are not clearly of any class may be the classes' own overlap.
    low = np.minimum(low, 1 - np.diag(transition)) * clean.max(axis=1).mean()
    true_shares = clean.mean(axis=0, dtype=np.float64)
    return NoiseModel(
        calibration,
        transition,
        transition + _DOUBT * (overlap - transition),
        (float(true_shares @ low), float(true_shares @ high)),
        True,
    )


def posterior(clean: np.ndarray, labels: np.ndarray, transition: np.ndarray) -> np.ndarray:
    """Bayes' rule: the true class's probabilities `[N, K]`, given the inputs and the label."""
    joint = (clean + 1e-9) * transition.T.astype(clean.dtype)[labels]
    return joint / joint.sum(axis=1, keepdims=True)


def log_likelihood(
    clean: np.ndarray, labels: np.ndarray, transition: np.ndarray, weights: np.ndarray | None = None
) -> float:
    """Of a label, on average, given the true classes' probabilities `[N, K]`."""
    chances = np.vecdot(clean, transition.T.astype(clean.dtype)[labels])
    return float(np.average(np.log(chances + 1e-9, dtype=np.float64), weights=weights))


def _only(allowed: np.ndarray, flips: np.ndarray) -> np.ndarray:
    """The T that has the allowed flips, and the rest on its diagonal."""
    flips = flips * allowed
    return flips + np.diag(1 - flips.sum(axis=1))
