"""How often each class is flipped, from where its label's frequency levels off.

Rows are ranked by how much they look like a class. Where classes merely overlap, the frequency of
its label keeps rising towards the top of that ranking. Where labels are flipped, it levels off at
1 - rate. So the frequency is modelled as `floor + (1 - rate - floor) * sigmoid(slope * z + shift)`,
z being a rank's normal score, and every rate on a grid is weighed by Bayes' rule. Only ranks are
used, so the model's own calibration does not matter.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logsumexp, ndtr, ndtri, softmax

from peer_jax.noise.transition import normalize_rows

_ROOTS = np.linspace(0, 0.93, 48)  # Square roots of rates: sampling error is even on this scale.
_FLOORS = np.sin(np.linspace(0, 1.5, 20)) ** 2  # As parts of the label's share.
_SLOPES = np.geomspace(0.15, 20, 12)
_SHIFTS = np.sinh(np.linspace(-6, 6, 500))
_BINS = 24
_TOP_ROWS = 8  # In the first bin: fewer would let a row or two decide.
_BIN_WORTH = 400  # Rows. No real curve has just this shape, so a bin's evidence is capped.
_CLEAR_SLOPE = 1.8  # Below this the prior falls with the square: people train on learnable classes.
# Two accounts of how classes differ: the spread of their roots about a typical one, and the chance
# that one is flipped more than that, but under half the time. Rare classes borrow from the others.
_ACCOUNTS = ((0.005, 0.0), (0.05, 0.3))
_QUANTILES = (0.1, 0.5, 0.97)


class Rates(NamedTuple):
    """For each class, the share of its rows that get another label."""

    low: np.ndarray
    middle: np.ndarray
    high: np.ndarray


def flip_rates(
    scores: np.ndarray, labels: np.ndarray, class_prior: np.ndarray | None, redundancy: float
) -> Rates:
    """From held-out `scores` `[N, K]`, of which only each column's order counts.

    Rows must be in random order, which breaks ties. `redundancy` rows count as one.
    """
    likelihoods = _likelihoods(scores, labels, class_prior, redundancy)
    above = _ROOTS - _ROOTS[:, None]
    odd = normalize_rows((above > 0) & (_ROOTS**2 < 0.5) | (above == 0))
    posteriors, worth = [], []
    for spread, chance in _ACCOUNTS:
        given_typical = (1 - chance) * softmax(-np.abs(above) / spread, axis=1) + chance * odd
        evidence = likelihoods @ given_typical.T
        typical = np.log(evidence).sum(axis=0)
        posteriors.append(likelihoods * ((softmax(typical) / evidence) @ given_typical))
        worth.append(logsumexp(typical))
    posterior = np.tensordot(softmax(worth), posteriors, 1)
    below = posterior.cumsum(axis=1) - posterior / 2
    return Rates(*np.array([np.interp(_QUANTILES, own, _ROOTS**2) for own in below]).T)


def _likelihoods(
    scores: np.ndarray, labels: np.ndarray, prior: np.ndarray | None, redundancy: float
) -> np.ndarray:
    """Of each class's curve under each rate, `[K, rates]`, up to a factor for each class."""
    rows, classes = scores.shape
    extreme = ndtri(min(_TOP_ROWS * redundancy / rows, 1 / classes, 1 / _BINS))
    edges = np.unique([0, *np.round(rows * ndtr(np.linspace(extreme, -extreme, _BINS))), rows])
    sizes = np.diff(edges)
    z = -ndtri((edges[:-1, None] + sizes[:, None] * np.array([1, 3, 5]) / 6) / rows)
    sigmoids = expit(_SLOPES[:, None, None, None] * z + _SHIFTS[:, None, None]).mean(axis=-1)
    plausible = 2 * np.log(np.minimum(_SLOPES / _CLEAR_SLOPE, 1))[:, None, None]
    worth = 1 / (redundancy + sizes / _BIN_WORTH)

    result, counts = np.ones((classes, len(_ROOTS))), np.bincount(labels)
    for count in np.unique(counts[counts > 0]):  # Among many classes, most share their count.
        floor = _FLOORS * count / rows
        rise = np.maximum(1 - _ROOTS[:, None] ** 2 - floor, 1e-9)
        # The label's count fixes the class's share, and with it the sigmoid's shift.
        share = (count / rows - floor) / rise
        curves = np.array([_with_mean(own, own @ sizes / rows, share) for own in sigmoids])
        chance = np.clip(np.float32(floor[:, None] + rise[..., None] * curves), 1e-6, 1 - 1e-6)
        log_hit, log_miss = (np.log(own).astype(float) for own in (chance, 1 - chance))
        for label in np.flatnonzero(counts == count):
            ranked = labels[np.argsort(-scores[:, label])]
            hits = np.add.reduceat(ranked == label, edges[:-1].astype(int), dtype=int)
            log = log_hit @ (hits * worth) + log_miss @ ((sizes - hits) * worth)
            log = np.where(share <= 1, log + plausible, -np.inf)
            if prior is not None:  # It counts as much as one bin of rows for each class.
                log -= np.square(share - prior[label]) / prior[label] * _BIN_WORTH * classes / 2
            result[label] = np.exp(log - log.max()).sum(axis=(0, 2))
    return result


def _with_mean(curves: np.ndarray, means: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Interpolates between `curves` `[shifts, bins]`, whose `means` rise."""
    place = np.interp(wanted, means, np.arange(len(means)))
    left = np.minimum(place.astype(int), len(means) - 2)
    return curves[left] + (place - left)[..., None] * (curves[left + 1] - curves[left])
