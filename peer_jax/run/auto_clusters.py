"""Classes from the clusters of the inputs: Gaussians with one covariance, labelled through T.

Clusters need not be classes, so they are consulted in two cases only. Rules and hurried annotators
send whole regions of an embedding to a default label, which is predictable and so hides from the
likelihood. And in a small set, a chance trend among flipped labels can pass for a class boundary
where there is plainly a gap.
"""

from typing import NamedTuple

import numpy as np

from peer_jax.audit.calibration import normalise
from peer_jax.audit.likelihood import NoiseModel
from peer_jax.run.auto_folds import Folds

_MOST_ROWS = 10_000
_ROUNDS = 25
# In mean variances. True classes lie along the broad directions and a rule's keywords need not, so
# strong shrinkage lets the clusters leave the labels. Once their sizes are fixed, less is needed.
_SEARCH_SHRINKAGE, _FINAL_SHRINKAGE = 1.0, 0.2
_SMALL_ROWS, _SMALL_WIDTH, _SEPARATED = 3000, 50, 0.995
_LEAST_IMBALANCE = 0.015  # KL divergence from equal classes, in nats.
_IMBALANCE_LEFT = 0.6
_LEAST_CONFIDENCE = 0.93
_ONE_WAY = 0.4  # Mere overlap moves as many rows into a class as out of it.
_RARE = 0.25  # Of an equal share.


class Clusters(NamedTuple):
    weights: np.ndarray  # [K, columns + 1], the bias last.
    shares: np.ndarray
    confidence: float
    noise_rate: float


def is_embedding(x: np.ndarray, classes: int) -> bool:
    """Whether inputs are wide and continuous. Clusters would latch on to a category's levels."""
    if not (3 <= classes <= 64 and x.shape[1] >= 32 and len(x) >= 100 * classes):
        return False
    levels = 1 + np.count_nonzero(np.diff(np.sort(x[:1000], axis=0), axis=0), axis=0)
    varying = levels[levels > 1]
    return len(varying) >= 32 and bool(np.mean(varying < 16) < 0.02)


def balancing_clusters(
    folds: Folds, columns: int, model: NoiseModel, class_prior: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray] | None:
    """Each fold's weights and the class prior, or None if the clusters are not to be believed.

    They are believed on a coincidence: started from lopsided labels, they settle on classes of much
    more equal size. The first `columns` features must be linear in the inputs. `model` is the
    likelihood's account of the labels, fitted without `class_prior`.
    """
    if _imbalance(model.shares) < _LEAST_IMBALANCE:
        return None
    x, labels = folds.features[:_MOST_ROWS, :columns], folds.labels[:_MOST_ROWS]
    found = _Mixture(x, labels, folds.classes, _SEARCH_SHRINKAGE).fit(np.ones(len(x)), None)
    moved = np.abs(found.shares - model.shares).sum() / 2
    believed = (
        _imbalance(found.shares) < _IMBALANCE_LEFT * _imbalance(model.shares)
        and found.confidence > _LEAST_CONFIDENCE
        # Labels that the inputs predict without doubt are not overruled.
        and _ONE_WAY * found.noise_rate < moved < 2.5 * model.doubt
    )
    if not believed:
        return None
    if class_prior is None:
        rare = np.maximum(model.shares, found.shares) < _RARE / folds.classes
        class_prior = np.where(rare, found.shares, found.shares[~rare].mean())
    mixture = _Mixture(x, labels, folds.classes, _FINAL_SHRINKAGE)
    return _by_fold(folds, mixture, class_prior), class_prior


def separated_clusters(folds: Folds, columns: int) -> np.ndarray | None:
    """Each fold's weights, if the set is small and clear gaps part its clusters."""
    if len(folds.labels) > _SMALL_ROWS or max(columns, folds.classes) > _SMALL_WIDTH:
        return None
    mixture = _Mixture(folds.features[:, :columns], folds.labels, folds.classes, _FINAL_SHRINKAGE)
    if mixture.fit(np.ones(len(folds.labels)), None).confidence < _SEPARATED:
        return None
    return _by_fold(folds, mixture, None)


def _by_fold(folds: Folds, mixture: "_Mixture", class_prior: np.ndarray | None) -> np.ndarray:
    weights = np.zeros_like(folds.origin)
    for own, trains in zip(weights, folds.trains, strict=True):
        fitted = mixture.fit(trains[:_MOST_ROWS], class_prior).weights
        own[:, : fitted.shape[1] - 1], own[:, -1] = fitted[:, :-1], fitted[:, -1]
    return weights


def _imbalance(shares: np.ndarray) -> float:
    return float(shares @ np.log(shares * len(shares) + 1e-12))


class _Mixture:
    """Expectation-maximisation, as discriminant analysis of ridge scores."""

    def __init__(self, x: np.ndarray, labels: np.ndarray, classes: int, shrinkage: float):
        self.mean = x.mean(axis=0)
        self.x = x - self.mean
        self.labels, self.one_hot = labels, np.eye(classes, dtype=np.float32)[labels]
        covariance = (self.x.T @ self.x).astype(np.float64) / len(x)
        ridge = shrinkage * np.trace(covariance) / len(covariance) * np.eye(len(covariance))
        self.precision = np.linalg.inv(covariance + ridge).astype(np.float32)

    def fit(self, labelled: np.ndarray, class_prior: np.ndarray | None) -> Clusters:
        """Rows where `labelled` is 0 take part without their labels."""
        rows, classes = self.one_hot.shape
        seen = (self.one_hot * labelled[:, None]).astype(np.float32)
        posterior = seen.T + np.outer(seen.sum(axis=0) / seen.sum(), 1 - labelled).astype("f4")
        transition = 0.7 * np.eye(classes) + 0.3 / classes
        for _ in range(_ROUNDS):
            sizes = posterior.sum(axis=1, dtype=np.float64) + 1e-3
            directions = (posterior[1:] @ self.x) @ self.precision / rows
            scores = (self.x @ directions.T).T.astype(np.float64)
            means = posterior @ scores.T / sizes[:, None]
            within = (scores @ scores.T - means.T * sizes @ means) / rows
            slopes = means @ np.linalg.pinv(within, hermitian=True)
            bias = np.log(sizes / rows) - np.vecdot(slopes, means) / 2
            logits = slopes @ scores
            for _ in range(0 if class_prior is None else 5):
                bias += 2 * np.log(class_prior / normalise(logits + bias[:, None]).mean(axis=1))
            clean = normalise(logits + bias[:, None])
            joint = clean * np.where(labelled[None, :] > 0, transition[:, self.labels], 1)
            posterior = (joint / joint.sum(axis=0)).astype(np.float32)
            counts = posterior @ seen + 1e-3
            transition = counts / counts.sum(axis=1, keepdims=True)
        weights = slopes @ directions
        weights = np.column_stack([weights, bias - weights @ self.mean])
        shares = sizes / sizes.sum()
        return Clusters(weights, shares, clean.max(axis=0).mean(), 1 - shares @ np.diag(transition))
