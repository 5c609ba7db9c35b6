"""Which labels are wrong, and how."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import xlogy

from peer_jax.audit.calibration import (
    Calibration,
    clean_logits,
    find_separation,
    normalise,
    separate,
    sharpen,
)
from peer_jax.audit.evidence import Evidence, weigh_evidence
from peer_jax.audit.inputs import checked_prior, checked_probabilities, fitting_rows
from peer_jax.audit.likelihood import NoiseModel, fit_noise
from peer_jax.audit.look_alikes import look_alike_allowance
from peer_jax.noise.transition import normalize_rows, validate_labels

_EFFORT = 8
_BLOCK_VALUES = 2**20
_LEAST_GAIN = 3.0  # Nats over guessing from the label frequencies.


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
      learnt: false if the predictions say nothing about the labels. The labels then stand: scores
        are 0 and T is the identity, for want of evidence rather than as a finding.
      noise_rate: the expected share of wrong labels.
      agreement: the calibrated predictions' accuracy against the given labels.
      calibration: for `clean_probabilities`, on the same model's predictions for new rows.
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


class Verdict(NamedTuple):
    """The noise model that an audit is written from, and the assumptions that it took.

    Attributes:
      model: the fitted calibration and T.
      learnt: see `Audit`.
      allowance: how much of the model's doubt to lay on the labels. At 0 the audit is the
        likelihood's. At 1 the logits are doubled, and T is counted from them.
      assumed_balanced: whether the model was fitted with equal classes, unasked.
    """

    model: NoiseModel
    learnt: bool
    allowance: float = 0.0
    assumed_balanced: bool = False


def audit_labels(
    labels: ArrayLike, probabilities: ArrayLike, *, class_prior: ArrayLike | None = None
) -> Audit:
    """Estimates the label noise, and each label's chance of being wrong.

    Every true class is assumed to have a nearly pure region, so a label whose frequency levels off
    below 1 is being flipped.

    Args:
      labels: `[N]` class indices.
      probabilities: `[N, K]`, each row from a model that did not train on it. The model may predict
        the noisy labels or the clean classes, and need not be calibrated.
      class_prior: "balanced", or the `K` frequencies of the true classes, if known.

    >>> truth = np.repeat([0, 1], 100)
    >>> labels = np.where(np.arange(200) % 50 == 7, 1 - truth, truth)
    >>> audit = audit_labels(labels, np.array([[0.8, 0.2], [0.2, 0.8]])[truth])
    >>> np.flatnonzero(audit.is_issue).tolist()
    [7, 57, 107, 157]
    """
    held_out = checked_probabilities(probabilities, np.shape(labels))
    given = validate_labels(labels, len(held_out)).astype(np.intp)
    prior = checked_prior(class_prior, len(held_out))
    rows = fitting_rows(*held_out.shape)
    separation = find_separation(weigh_evidence(given[rows], held_out[:, rows]))
    held_out = separate(separation, held_out)
    sample = given[rows], np.ascontiguousarray(held_out[:, rows])
    evidence = weigh_evidence(*sample)
    model = fit_noise(*sample, evidence, prior, _EFFORT)
    audit = write_audit(given, held_out, judge(*sample, evidence, model, prior, _EFFORT))
    return audit._replace(calibration=audit.calibration._replace(separation=separation))


def judge(
    labels: np.ndarray,
    probabilities: np.ndarray,
    evidence: Evidence,
    model: NoiseModel,
    class_prior: np.ndarray | None,
    effort: int = 1,
) -> Verdict:
    """Allows for look-alike noise, and takes the classes as balanced if the labels permit.

    They permit it if moving half of the wrong labels would balance the classes, and either the
    noise is of the look-alike kind or free class shares do not pay for their parameters.
    """
    classes = len(probabilities)
    guessing = xlogy(counts := np.bincount(labels), counts / len(labels)).sum()
    if class_prior is None and model.log_likelihood < guessing + _LEAST_GAIN:
        nothing = evidence._replace(known=np.zeros(classes, bool))
        return Verdict(fit_noise(labels, probabilities, nothing), learnt=False)
    verdict = Verdict(model, evidence.learnt, look_alike_allowance(model, probabilities))
    imbalance = np.abs(model.shares - 1 / classes).sum() / 2
    if class_prior is None and imbalance < model.noise_rate / 2:
        balanced = fit_noise(labels, probabilities, evidence, np.full(classes, 1 / classes), effort)
        if verdict.allowance or model.log_likelihood - balanced.log_likelihood < classes - 1:
            return verdict._replace(model=balanced, assumed_balanced=True)
    return verdict


def write_audit(labels: np.ndarray, probabilities: np.ndarray, verdict: Verdict) -> Audit:
    """Applies Bayes' rule to every row of `probabilities`, `[K, N]`."""
    classes, count = probabilities.shape
    model, learnt, allowance, _ = verdict
    for_new_rows = calibration = model.calibration
    transition = model.transition
    if allowance:
        rows = fitting_rows(classes, count)
        sample = np.ascontiguousarray(probabilities[:, rows])
        # A model errs on the same rows as annotators do, so its own doubt shrinks much less.
        for_new_rows = sharpen(calibration, sample, 1 + min(allowance, 1) * model.noise_rate)
        calibration = sharpen(calibration, sample, 1 + allowance)
        counts = _count(normalise(clean_logits(calibration, sample)), labels[rows])
        counted = normalize_rows(counts * (transition > 0) + np.eye(classes))
        transition = transition + min(allowance, 1) * (counted - transition)

    joint, agreed = np.zeros((classes, classes)), 0
    score, confidence, suggested = np.empty(count), np.empty(count), np.empty(count, np.intp)
    size = max(1, _BLOCK_VALUES // classes)
    for block in (slice(start, start + size) for start in range(0, count, size)):
        given = labels[block]
        clean = normalise(clean_logits(calibration, probabilities[:, block]).astype(np.float64))
        agreed += int(np.sum(clean.argmax(axis=0) == given))
        posterior = clean * transition[:, given]
        posterior /= posterior.sum(axis=0)
        joint += _count(posterior, given)
        own = posterior[given, np.arange(len(given))]
        posterior[given, np.arange(len(given))] = 0
        score[block] = posterior.sum(axis=0) / (posterior.sum(axis=0) + own)
        flagged = score[block] > 0.5
        suggested[block] = np.where(flagged, posterior.argmax(axis=0), given)
        confidence[block] = np.where(flagged, posterior.max(axis=0), own)
    return Audit(
        given=labels,
        suggested=suggested,
        confidence=confidence,
        score=score,
        is_issue=score > 0.5,
        transition=normalize_rows(joint),
        class_prior=joint.sum(axis=1) / count,
        learnt=learnt,
        noise_rate=float(score.mean()),
        agreement=float(agreed / count),
        calibration=for_new_rows,
    )


def _count(weights: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The total weight that each class gives to each label, `[K, K]`."""
    return np.array([np.bincount(labels, row, len(weights)) for row in weights])
