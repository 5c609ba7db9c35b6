"""A noise matrix, and the calibration under which it explains the labels."""

from typing import NamedTuple

import numpy as np

from peer_jax.audit import evidence
from peer_jax.audit.calibration import Calibration, invert, pool, separate, unchanged, views
from peer_jax.audit.plateaus import flip_rates
from peer_jax.audit.pooling import fit_pool
from peer_jax.noise.transition import normalize_rows

_SMOOTHING = 3.0  # Imagined wrong labels a class, so that T does not absorb the model's own errors.
_DOUBT = (
    0.2  # Rows are scored as if this much of the anchors' overlap were noise, to rank them all.
)
# Overlap confuses two classes equally both ways, so this much of such confusion is not noise's.
_MUTUAL = 0.8
# Heavy noise is no overlap. The allowance fades from the rate of a class over the first two rates,
# and altogether as the rate of the whole set passes the second two.
_OVERLAP_RATES, _MUTUAL_RATES = (0.35, 0.5), (0.55, 0.7)
_EVEN_QUANTILE = 0.3  # Of a class's confusions: the level that it shows towards every label.
_OBJECTION = 0.02  # Nats a row by which the labels overrule that allowance for overlap.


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


class _Account(NamedTuple):
    calibration: Calibration
    transition: np.ndarray
    clean: np.ndarray
    log_likelihood: float


def fit_noise(
    labels: np.ndarray,
    probabilities: np.ndarray,
    class_prior: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> NoiseModel:
    """With no evidence, the model and the labels stand.

    Rows must be in random order. `weights` count in the calibration, but not in T.
    """
    classes = probabilities.shape[1]
    identity, shares = np.eye(classes), np.bincount(labels, minlength=classes) / len(labels)
    mixing, counts = evidence.anchors(labels, probabilities)
    allowed = evidence.common_pairs(labels, classes)
    overlap = _only(allowed, normalize_rows(counts + shares))
    if not evidence.is_learnt(labels, probabilities):
        doubting = _only(allowed, np.full((classes, classes), _DOUBT / classes))
        return NoiseModel(
            unchanged(classes), identity, doubting, (0, 1 - float(shares.max())), False
        )

    low, rates, high = flip_rates(probabilities, labels, class_prior)
    # A class is not flipped more often than its best rows carry another label, give or take chance.
    others = counts.sum(axis=1) - np.diag(counts)
    rates = np.minimum(rates, (others + np.sqrt(others)) / counts.sum(axis=1))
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

    def explain(counts: np.ndarray, shared: np.ndarray) -> _Account:
        transition = _only(allowed, np.minimum(_flips(rates, counts, shares, shared), most))
        slopes, bias = fit_pool(terms, labels, transition, weights, class_prior)
        calibration = Calibration(unmixing, np.outer(slopes, np.ones(classes)), bias, separation)
        clean = pool(slopes, bias, terms)
        return _Account(calibration, transition, clean, log_likelihood(clean, labels, transition))

    # Where the wrong labels go is first counted on the anchors, and then on every row.
    # Until the overlap is known it has no bound, but every class counts as nearly pure.
    account = explain(counts, 1 + classes**3 * identity)
    if classes > 2:
        clean = account.clean
        recounted = evidence.sum_by_label(posterior(clean, labels, account.transition), labels).T
        account, literal = (
            explain(recounted, clean.T @ clean / len(clean)),
            explain(counts, identity),
        )
        if literal.log_likelihood > account.log_likelihood + _OBJECTION + 1 / len(labels):
            account = literal
    calibration, transition, clean, _ = account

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


def _flips(
    rates: np.ndarray, counts: np.ndarray, shares: np.ndarray, shared: np.ndarray
) -> np.ndarray:
    """T off its diagonal, from each class's rate and its `counts` of each label.

    `shared[i, j]` is the share of all rows that two classes may hold in common. Mutual confusion up
    to that is mostly taken out of where a class's wrong labels go. It lowers their rate too, and
    wholly so for a class that shares a third of its rows.
    """
    classes = len(rates)
    others = ~np.eye(classes, dtype=bool)
    joint = shares[:, None] * normalize_rows(counts) * others + 1e-12
    mutual = np.minimum(np.minimum(joint, joint.T), shared)
    mutual *= np.interp(shares @ rates, _MUTUAL_RATES, (1, 0))
    even = np.quantile(joint[others].reshape(classes, -1), _EVEN_QUANTILE, axis=1, keepdims=True)
    overlapping = np.clip(joint - even, 0, mutual).sum(axis=1) / joint.sum(axis=1)
    impurity = np.minimum(3 * (1 - np.diag(normalize_rows(shared))), 1)
    impurity *= np.interp(rates, _OVERLAP_RATES, (1, 0))
    wrong = counts * (1 - _MUTUAL * mutual / joint) + _SMOOTHING * (classes * shares + 1) / 2
    return (rates * (1 - impurity * overlapping))[:, None] * normalize_rows(wrong * others)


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
