"""A map from one model's probabilities to those of the clean classes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from peer_jax.audit.evidence import Evidence, invert, unmix

_RIVAL = 0.5
_FLOOR = 1e-7  # Forests and neighbour votes give exact zeros.


class Calibration(NamedTuple):
    """`softmax(weights[0] * log(p) + weights[1] * unmixing @ p + bias)`, class by class.

    The logarithm suits a model that already predicts the clean classes, however confidently. The
    unmixed term suits one that predicts the noisy labels, whose probabilities are linear in the
    clean ones. If there is a `separation`, p is the model's probabilities after `separate`.
    """

    unmixing: np.ndarray  # [K, K]
    weights: np.ndarray  # [2, K]
    bias: np.ndarray  # [K]
    separation: np.ndarray = np.zeros((0, 0), np.float32)  # [K, K], or empty


def clean_probabilities(calibration: Calibration, probabilities: ArrayLike) -> np.ndarray:
    """Clean-class probabilities `[N, K]` from the audited model's probabilities on any rows.

    >>> clean_probabilities(unchanged(2), [[0.25, 0.75]]).round(4).tolist()
    [[0.25, 0.75]]
    """
    # In float32, a row's result would depend on its place in the matrix product.
    probabilities = np.asarray(probabilities, np.float64)
    if probabilities.ndim != 2 or probabilities.shape[1] != len(calibration.bias):
        raise ValueError(
            f"Probabilities must have shape (rows, {len(calibration.bias)}), one column for each "
            f"audited class; got {probabilities.shape}."
        )
    separated = separate(calibration.separation, np.ascontiguousarray(probabilities.T))
    return normalise(clean_logits(calibration, separated)).T


def find_separation(evidence: Evidence) -> np.ndarray:
    """The unmixing of a model in which two classes have much the same labels; otherwise empty.

    The labels then say little about which of the two classes a row is in, and the likelihood would
    sooner use the second class to mend the first one's shape than keep them apart.
    """
    identity = np.eye(len(evidence.mixing))
    mixing = np.where(evidence.distinct[:, None], evidence.mixing, identity)
    # Both ways, so that a rare class that merely overlaps a common one does not count.
    shared = np.minimum(mixing, mixing.T) * (1 - identity)
    rivalled = shared.max(axis=1) > _RIVAL * np.diag(mixing)
    return invert(mixing) if rivalled.any() else np.zeros((0, 0), np.float32)


def separate(separation: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Unmixed probabilities `[K, N]`, floored smoothly so that negative shares keep their order."""
    if not separation.size:
        return probabilities
    shares = separation @ probabilities
    shares += np.hypot(shares, 0.5 / len(shares))
    return shares / shares.sum(axis=0)


def unchanged(classes: int) -> Calibration:
    """The calibration that returns its input."""
    weights = np.array([np.ones(classes), np.zeros(classes)], np.float32)
    return Calibration(np.eye(classes, dtype=np.float32), weights, np.zeros(classes, np.float32))


def views(unmixing: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The two terms that a calibration weighs, each `[K, N]`."""
    floored = np.maximum(probabilities, _FLOOR)
    return np.log(floored, out=floored), unmix(unmixing, probabilities)


def clean_logits(calibration: Calibration, probabilities: np.ndarray) -> np.ndarray:
    """Logits `[K, N]` of the clean classes."""
    logits, unmixed = views(calibration.unmixing, probabilities)
    logits *= calibration.weights[0][:, None]
    unmixed *= calibration.weights[1][:, None]
    logits += unmixed
    logits += calibration.bias[:, None]
    return logits


def normalise(logits: np.ndarray) -> np.ndarray:
    """Softmax over the classes of `[..., K, N]`, in place. No entry is zero or subnormal."""
    logits -= logits.max(axis=-2, keepdims=True)
    np.maximum(logits, -40, out=logits)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=-2, keepdims=True)
    return logits


def share_penalty(
    probabilities: np.ndarray, shares: np.ndarray, strength: float
) -> tuple[float, np.ndarray]:
    """`strength * N * KL(shares || mean probabilities)`, and its gradient in the logits.

    The gradient is returned as a factor: multiply it by `probabilities`, `[..., K, N]`.
    """
    ratio = shares[:, None].astype(np.float32) / probabilities.mean(axis=-1, keepdims=True)
    divergence = float((shares[:, None] * np.log(ratio + 1e-30)).sum(dtype=np.float64))
    ratio *= strength
    factor = np.swapaxes(ratio, -1, -2) @ probabilities - ratio
    return strength * probabilities.shape[-1] * divergence, factor


def sharpen(calibration: Calibration, probabilities: np.ndarray, factor: float) -> Calibration:
    """Multiplies the clean logits by `factor`, and shifts them to keep each class's share."""
    logits = clean_logits(calibration, probabilities)
    shares = normalise(logits.copy()).mean(axis=1)
    shift = np.zeros_like(shares)
    for _ in range(12):
        shift += 1.5 * np.log(shares / normalise(factor * logits + shift[:, None]).mean(axis=1))
    return calibration._replace(
        weights=factor * calibration.weights, bias=factor * calibration.bias + shift
    )
