"""Which labels are wrong, and how."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from peer_jax.audit.calibration import Calibration, clean_probabilities
from peer_jax.audit.evidence import sum_by_label
from peer_jax.audit.inputs import blocks, checked_prior, checked_probabilities, fitting_rows
from peer_jax.audit.noise_model import NoiseModel, fit_noise, posterior
from peer_jax.noise.transition import normalize_rows, validate_labels


class Audit(NamedTuple):
    """What held-out predictions say about a set of labels. Per-row arrays are in input order.

    Attributes:
      given: the labels.
      suggested: the likeliest true class of a flagged row, and the given label of any other.
      confidence: the probability that `suggested` is right.
      score: the probability that the given label is wrong.
      is_issue: whether that probability is above a half.
      transition: `T[i, j] = P(label j | true class i)`.
      class_prior: the frequencies of the true classes.
      learnt: false if the predictions say nothing about the labels. The labels then stand:
        nothing is flagged and T is the identity, for want of evidence rather than as a finding.
      noise_rate: the expected share of wrong labels, of those that the predictions can show.
      agreement: the calibrated predictions' accuracy against the given labels.
      calibration: for `clean_probabilities`, on the same model's predictions for new rows.
      noise_range: the low and high shares of wrong labels that would explain the predictions.
        Mistakes that follow the inputs, as a rule's do, are learnt like the truth and come on top.
    """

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
    noise_range: tuple[float, float]


def audit_labels(
    labels: ArrayLike, probabilities: ArrayLike, *, class_prior: ArrayLike | None = None
) -> Audit:
    """Estimates the label noise, and each label's chance of being wrong.

    A label whose frequency levels off below 1 is being flipped. One whose frequency is still
    rising on its class's best rows merely overlaps with another, and stands.

    Args:
      labels: `[N]` class indices.
      probabilities: `[N, K]`, each row from a model that did not train on it. The model may predict
        the noisy labels or the clean classes, and need not be calibrated.
      class_prior: "balanced", or the `K` frequencies of the true classes, if known.

    >>> truth = np.repeat([0, 1], 100)
    >>> labels = np.where(np.arange(200) % 20 == 7, 1 - truth, truth)
    >>> audit = audit_labels(labels, np.array([[0.8, 0.2], [0.2, 0.8]])[truth])
    >>> np.flatnonzero(audit.is_issue).tolist()
    [7, 27, 47, 67, 87, 107, 127, 147, 167, 187]
    """
    held_out = checked_probabilities(probabilities, np.shape(labels))
    given = validate_labels(labels, held_out.shape[1]).astype(np.intp)
    prior = checked_prior(class_prior, held_out.shape[1])
    rows = fitting_rows(*held_out.shape)
    return write_audit(given, held_out, fit_noise(given[rows], held_out[rows], prior))


def write_audit(labels: np.ndarray, probabilities: np.ndarray, model: NoiseModel) -> Audit:
    """Applies Bayes' rule to every row."""
    count, classes = probabilities.shape
    joint, agreed = np.zeros((classes, classes)), 0
    score, confidence, suggested = np.empty(count), np.empty(count), np.empty(count, np.intp)
    for block in blocks(count, classes):
        given = labels[block]
        clean = clean_probabilities(model.calibration, probabilities[block])
        agreed += int(np.sum(clean.argmax(axis=1) == given))
        joint += sum_by_label(posterior(clean, given, model.transition), given).T
        chances, own = posterior(clean, given, model.doubting), (np.arange(len(given)), given)
        chances[own] = 0
        score[block] = np.minimum(chances.sum(axis=1), 1 if model.learnt else 0.5)
        flagged = score[block] > 0.5
        suggested[block] = np.where(flagged, chances.argmax(axis=1), given)
        confidence[block] = np.where(flagged, chances.max(axis=1), 1 - score[block])
    rate, (low, high) = max(1 - float(np.trace(joint)) / count, 0.0), model.noise_range
    return Audit(
        given=labels,
        suggested=suggested,
        confidence=confidence,
        score=score,
        is_issue=score > 0.5,
        transition=normalize_rows(joint),
        class_prior=joint.sum(axis=1) / count,
        learnt=model.learnt,
        noise_rate=rate,
        agreement=agreed / count,
        calibration=model.calibration,
        noise_range=(min(low, rate), max(high, rate)),
    )
