"""Where each class's wrong labels go, from the other labels that its most typical rows carry.

Flips land anywhere in a class. Overlap lands on the side that faces the other class, and confuses
the two both ways. So mutual confusion is discounted as far as it keeps to those sides.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, softmax

from peer_jax.noise.transition import normalize_rows

_TYPICAL = 0.35  # Of a label's count: as many rows stand for its class.
_EVEN = 0.3  # The quantile of a class's confusions that it is taken to show towards every label.
_CLEAR_LEAN = 1 / 6  # Confusion that grows in a straight line from nothing leans twice as much.
_MUTUAL = 0.8  # Some mutual confusion is noise even then.
_SMOOTHINGS = np.geomspace(0.7, 30, 5)  # Imagined flips to each label.


class Confusion(NamedTuple):
    most: np.ndarray  # [K], the highest flip rate that the typical rows allow.
    destinations: np.ndarray  # [K, K], the shares of a class's flips that go to each label.


def confusion(
    labels: np.ndarray, probabilities: np.ndarray, allowed: np.ndarray, redundancy: float
) -> Confusion:
    """`allowed` `[K, K]` marks the pairs of classes between which there can be flips."""
    sizes = np.maximum(_TYPICAL * np.bincount(labels, minlength=len(allowed)), 2).astype(int)
    found = [_strays(labels, probabilities, own, size) for own, size in enumerate(sizes)]
    counts, leans = np.stack(found, axis=1) * allowed
    pairs = zip(counts, allowed, strict=True)
    even = np.array([[np.quantile(own[use], _EVEN) if use.any() else 0] for own, use in pairs])
    mutual = np.clip(counts - even, 0, counts.T)
    lean = np.sum(leans * mutual / np.maximum(counts, 1)) / max(mutual.sum(), 1)
    overlap = np.clip(lean / _CLEAR_LEAN, 0, 1)
    flips = (counts - overlap * mutual).sum(axis=1)
    weights = counts - _MUTUAL * overlap * np.minimum(counts, counts.T)
    error = np.sqrt(redundancy * (flips + redundancy))
    return Confusion((flips + error) / sizes, _smoothed(weights / redundancy, allowed))


def _smoothed(counts: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """Each row's shares under a Dirichlet prior, as even as the counts of all rows suggest."""
    totals, widths = counts.sum(axis=1), np.maximum(allowed.sum(axis=1), 1)
    worth = [
        np.sum(gammaln(counts[counts > 0] + own) - gammaln(own))
        - np.sum(gammaln(totals + own * widths) - gammaln(own * widths))
        for own in _SMOOTHINGS
    ]
    return normalize_rows((counts + np.exp(softmax(worth) @ np.log(_SMOOTHINGS))) * allowed)


def _strays(labels: np.ndarray, probabilities: np.ndarray, own: int, size: int) -> np.ndarray:
    """Each label's count among a class's typical rows, and how far those rows lean towards it.

    A row's lean runs from -1 to 1, with its rank among them by that label's odds.
    """
    best = np.argpartition(-probabilities[:, own], min(size, len(labels)) - 1)[:size]
    odds, given = probabilities[best] / (probabilities[best, own, None] + 1e-9), labels[best]
    leans = (2 * odds.argsort(axis=0).argsort(axis=0)[np.arange(len(best)), given] + 1) / len(
        best
    ) - 1
    return np.array([np.bincount(given, by, probabilities.shape[1]) for by in (None, leans)])
