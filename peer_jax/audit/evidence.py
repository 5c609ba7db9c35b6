"""What held-out probabilities can be trusted to say about each label.

Here and in the rest of the audit, probabilities are float32 `[K, N]`: NumPy reduces over a few
classes many times faster in that layout.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

_FEWEST_ROWS = 5  # Below this a normal test means nothing.
_CLASS_Z = 2.5
# Folds share training rows, which widens these statistics: the nominal levels are set low.
_POOLED_Z = 4.0
_SINGLE_LEVEL = 1e-5


class Evidence(NamedTuple):
    """The classes that the probabilities have learnt, and each one's purest rows.

    Attributes:
      known: `[K]`, labels that are told from the rest. No other label is ever doubted.
      distinct: `[K]`, known labels that are also told from their closest rival. Only these are
        assumed to have a pure region: two classes that look the same are not flipped by halves.
      anchors: for each class, the rows most likely to have its label, best first.
      mixing: `[K, K]`, the mean probabilities of each class's anchors.
      anchor_labels: `[K, K]`, the label frequencies of each class's anchors.
      rigid: whether the model is too stiff to bend with a label's frequency. Its shape then fixes
        the noise, so nothing is unmixed, and rows are imagined pure only on a plateau.
    """

    known: np.ndarray
    distinct: np.ndarray
    anchors: list[np.ndarray]
    mixing: np.ndarray
    anchor_labels: np.ndarray
    rigid: bool = False

    @property
    def learnt(self) -> bool:
        return bool(self.known.any())


def weigh_evidence(labels: np.ndarray, probabilities: np.ndarray) -> Evidence:
    """Tests every label against the rest, and against the class that most often carries it."""
    classes, rows = probabilities.shape
    counts = np.bincount(labels, minlength=classes)
    sizes = np.maximum(np.minimum(counts, rows // classes) // 2, 1)
    anchors = [_top(column, size) for column, size in zip(probabilities, sizes, strict=True)]
    mixing = np.array([probabilities[:, top].mean(axis=1, dtype=np.float64) for top in anchors])
    anchor_labels = np.array([np.bincount(labels[top], minlength=classes) for top in anchors])
    anchor_labels = anchor_labels / sizes[:, None]

    against_rest = np.array([_z_score(probabilities[k], labels == k) for k in range(classes)])
    # With two classes the two tests are one, hence the K - 1.
    pooled = against_rest.sum() * np.sqrt(classes - 1) / classes
    beyond_chance = pooled > _POOLED_Z or against_rest.max() > -ndtri(_SINGLE_LEVEL / classes)
    known = beyond_chance & (against_rest > _CLASS_Z)

    unmixing = invert(mixing)
    carriers = np.where(counts[:, None] < _FEWEST_ROWS, -1, anchor_labels) - 3 * np.eye(classes)
    distinct = known.copy()
    for label in np.flatnonzero(known):
        rival = carriers[:, label].argmax()
        pair = np.flatnonzero((labels == label) | (labels == rival))
        own, other = unmix(unmixing[[label, rival]], probabilities[:, pair])
        distinct[label] = _z_score(own - other, labels[pair] == label) > _CLASS_Z
    return Evidence(known, distinct, anchors, mixing, anchor_labels)


def invert(mixing: np.ndarray) -> np.ndarray:
    """The matrix that sends each class's row of `mixing` to a one-hot vector, if one does."""
    damped = mixing @ mixing.T + 1e-4 * np.eye(len(mixing))
    return np.linalg.solve(damped, mixing).astype(np.float32)


def unmix(unmixing: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Each row's share of every class's anchors, which noise can push a little outside [0, 1]."""
    shares = unmixing @ probabilities
    return np.clip(shares, -0.5, 1.5, out=shares)


def _top(values: np.ndarray, size: int) -> np.ndarray:
    rows = np.argpartition(-values, size - 1)[:size]
    return rows[np.argsort(-values[rows], kind="stable")]


def _z_score(values: np.ndarray, group: np.ndarray) -> float:
    """How far the group's mean is above the others', in deviations under shuffled membership."""
    inside = int(group.sum())
    outside = len(group) - inside
    if min(inside, outside) < _FEWEST_ROWS:
        return 0.0
    centred = values - values.mean(dtype=np.float64)
    spread = np.sqrt(centred @ centred / len(group) * inside * outside / (len(group) - 1))
    return float(centred[group].sum() / spread) if np.ptp(values) > 1e-6 else 0.0
