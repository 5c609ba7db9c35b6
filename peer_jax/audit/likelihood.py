"""Fitting a calibration and a noise matrix together: `P(label | x) = clean(x) @ T`.

The likelihood alone cannot tell a flipped class from an overlapping one until the label's
frequency is seen to level off. Two sets of imagined observations settle the rest: each class's
very best rows are truly of that class, and each class has a couple of correctly labelled rows. The
first grows with the data and the second does not, so a small set stays with its labels.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from peer_jax.audit.calibration import (
    Calibration,
    clean_logits,
    normalise,
    share_penalty,
    unchanged,
    views,
)
from peer_jax.audit.evidence import Evidence, invert

_PURE_ROWS = 0.3  # Times the square root of a label's count.
_LEVEL, _WELL_BELOW = 0.02, 0.98
_CORRECT_ROWS = 2.0
_OWN_RATE_ROWS = 4  # Rarer confusions share one rate, or T would absorb each of the model's errors.
_PRIOR_STRENGTH = 3.0


class NoiseModel(NamedTuple):
    calibration: Calibration
    transition: np.ndarray
    shares: np.ndarray  # The mean probability of each clean class.
    log_likelihood: float  # Of all the labels together.
    agreement: float  # The share of labels that are their row's likeliest clean class.
    doubt: float  # The share of rows whose likeliest clean class is expected to be wrong.

    @property
    def noise_rate(self) -> float:
        return float(self.shares @ (1 - np.diag(self.transition)))


def fit_noise(
    labels: np.ndarray,
    probabilities: np.ndarray,
    evidence: Evidence,
    class_prior: np.ndarray | None = None,
    effort: int = 1,
) -> NoiseModel:
    """The most probable calibration and T. With no evidence, the model and the labels stand.

    `effort` multiplies the limit on iterations. 1 is for rounds whose models are already near the
    clean classes; a model of heavily flipped labels can need several times as many.
    """
    classes = len(probabilities)
    calibration, transition = unchanged(classes), np.eye(classes)
    if evidence.learnt:
        objective = _Objective(labels, probabilities, evidence, class_prior)
        # The likelihood of a small set is flat and cheap, so it gets more iterations.
        iterations = effort * int(np.clip(1e7 / probabilities.size, 35, 100))
        options = {"maxiter": iterations, "ftol": 1e-7, "gtol": 1e-2}
        best = minimize(objective, objective.start, jac=True, method="L-BFGS-B", options=options)
        calibration, transition = objective.model(best.x)
    clean = normalise(clean_logits(calibration, probabilities))
    likelihoods = np.einsum("kn,nk->n", clean, transition.T.astype(np.float32)[labels])
    return NoiseModel(
        calibration,
        transition,
        shares=clean.mean(axis=1, dtype=np.float64),
        log_likelihood=float(np.log(likelihoods).sum(dtype=np.float64)),
        agreement=float(np.mean(clean.argmax(axis=0) == labels)),
        doubt=1 - float(clean.max(axis=0).mean()),
    )


def _pure_rows(
    scores: np.ndarray, agree: np.ndarray, anchors: np.ndarray, count: int, rigid: bool
) -> np.ndarray:
    """The anchors that are imagined to be truly of their class, which has `count` labels.

    A perfect model of the noisy labels is fitted just as well by no noise at all, at any size. So
    where its scores level off, and the label's frequency there is well below 1, many rows count.
    """
    size = int(np.ceil(_PURE_ROWS * np.sqrt(count)))
    if size == 0:
        return anchors[:0]
    best = scores[anchors[:size]].mean()
    level = np.count_nonzero(scores[anchors] > best - _LEVEL * (best - scores.min()))
    if level // 4 > size and agree[:level].sum() < _WELL_BELOW * level - np.sqrt(level):
        return anchors[: level // 4]
    return anchors[: 0 if rigid else size]


class _Cells:
    """T as normalised squares, in which the likelihood is about as curved in every direction."""

    def __init__(self, confusions: np.ndarray, evidence: Evidence, has_prior: bool):
        classes, counts = len(confusions), confusions.sum(axis=0)
        diagonal = np.eye(classes, dtype=bool)
        own = (confusions >= _OWN_RATE_ROWS) | diagonal
        self.index = np.where(own, np.cumsum(own).reshape(own.shape), 0)  # 0 is the shared rate.
        # Only a given prior could say how labels flip between classes that look the same.
        told_apart = evidence.distinct[:, None] | evidence.distinct[None, :] | has_prior
        allowed = (evidence.known[None, :] & told_apart) | diagonal
        self.weight = np.where(own, 1, counts[None, :] / counts.mean()) * allowed
        self.pseudo_counts = np.where(diagonal, _CORRECT_ROWS, allowed * 0.1 / classes)
        guess = np.where(evidence.distinct[:, None], evidence.anchor_labels, diagonal)
        members = np.maximum(self._total(np.ones(own.shape)), 1)
        self.start = np.sqrt(self._total(0.97 * guess + 0.03 / classes) / members + 1e-6)
        self.curvature = 4 * self._total(self.weight * (counts[:, None] + 3)) + 4

    def _total(self, cells: np.ndarray) -> np.ndarray:
        return np.bincount(self.index.ravel(), cells.ravel())

    def matrix(self, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """T, and its row sums before normalising."""
        squares = (roots[self.index] ** 2 + 1e-12) * self.weight
        sums = squares.sum(axis=1, keepdims=True)
        return squares / sums, sums

    def gradient(self, roots: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """Of `-sum(counts * log(T))`."""
        transition, sums = self.matrix(roots)
        slopes = (counts.sum(axis=1, keepdims=True) - counts / (transition + 1e-30)) / sums
        return 2 * roots * self._total(slopes * self.weight)


class _Objective:
    """The negative log posterior and its gradient, in parameters scaled by their curvature.

    They are: two shared log weights, each class's deviations from those, the biases, and T's roots.
    """

    def __init__(
        self,
        labels: np.ndarray,
        probabilities: np.ndarray,
        evidence: Evidence,
        class_prior: np.ndarray | None,
    ):
        self.classes = classes = len(probabilities)
        self.class_prior = class_prior
        self.counts = counts = np.bincount(labels, minlength=classes)
        mixing = np.where(evidence.distinct[:, None], evidence.mixing, np.eye(classes))
        self.unmixing = invert(mixing)

        # With rows sorted by label, gathering from T and summing into it are both contiguous.
        order = np.argsort(labels, kind="stable")
        self.logs, self.unmixed = views(self.unmixing, probabilities.take(order, axis=1))
        # Centring each view where its class is in doubt makes weights and biases independent.
        middle = np.log(0.6 * np.maximum(np.diag(mixing), 1e-3))
        self.centre = np.array([middle, np.full(classes, 0.5)], np.float32)
        self.logs -= self.centre[0][:, None]
        self.unmixed -= self.centre[1][:, None]

        sizes = counts * evidence.distinct
        pure = [
            _pure_rows(probabilities[k], labels[top] == k, top, sizes[k], evidence.rigid)
            for k, top in enumerate(evidence.anchors)
        ]
        self.pure_classes = np.repeat(np.arange(classes), [len(rows) for rows in pure])
        self.pure_rows = np.argsort(order)[np.concatenate(pure)]
        self.observations = 1 + np.bincount(self.pure_rows, minlength=len(labels)).astype("f4")

        pairs = self.unmixed.argmax(axis=0) * classes + labels[order]
        confusions = np.bincount(pairs, minlength=classes**2).reshape(classes, classes)
        self.cells = _Cells(confusions, evidence, class_prior is not None)
        if evidence.rigid:
            self.unmixing[:] = self.unmixed[:] = self.centre[1] = 0

        self.mean = np.concatenate([[0, 1], np.zeros(2 * classes), middle])
        self.deviation = np.repeat([1.5, 0.3, 2.0], [2, 2 * classes, classes])
        information = 0.1 * np.concatenate([[len(labels)] * 2, counts, counts, counts / 2])
        curvature = np.concatenate([information + self.deviation**-2, self.cells.curvature])
        self.scale = curvature**-0.5
        start = np.concatenate([np.log([0.7, 3.0]), np.zeros(3 * classes), self.cells.start])
        self.start = start / self.scale

    def _unpack(self, scaled: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        sizes = np.cumsum([2, 2 * self.classes, self.classes])
        shared, deviations, bias, roots = np.split(scaled * self.scale, sizes)
        weights = np.exp(np.clip(shared[:, None] + deviations.reshape(2, -1), -10, 6))
        return weights.astype(np.float32), bias.astype(np.float32), roots

    def model(self, scaled: np.ndarray) -> tuple[Calibration, np.ndarray]:
        weights, bias, roots = self._unpack(scaled)
        bias = bias - (weights * self.centre).sum(axis=0)
        return Calibration(self.unmixing, weights, bias), self.cells.matrix(roots)[0]

    def __call__(self, scaled: np.ndarray) -> tuple[float, np.ndarray]:
        weights, bias, roots = self._unpack(scaled)
        transition = self.cells.matrix(roots)[0]
        clean = self.logs * weights[0][:, None]
        clean += self.unmixed * weights[1][:, None]
        clean += bias[:, None]
        clean = normalise(clean)

        posterior = np.repeat(transition.astype(np.float32), self.counts, axis=1)
        posterior *= clean
        likelihoods = posterior.sum(axis=0)
        posterior /= likelihoods
        present = self.counts > 0
        firsts = (np.cumsum(self.counts) - self.counts)[present]
        joint = self.cells.pseudo_counts.copy()
        joint[:, present] += np.add.reduceat(posterior, firsts, axis=1)

        distance = ((scaled * self.scale)[: len(self.mean)] - self.mean) / self.deviation
        loss = distance @ distance / 2 - np.log(likelihoods).sum(dtype=np.float64)
        loss -= np.log(clean[self.pure_classes, self.pure_rows]).sum(dtype=np.float64)
        loss -= (self.cells.pseudo_counts * np.log(transition + 1e-30)).sum()

        factor = self.observations
        if self.class_prior is not None:
            penalty, pull = share_penalty(clean, self.class_prior, _PRIOR_STRENGTH)
            loss, factor = loss + penalty, pull + factor
        slopes = np.multiply(clean, factor, out=clean)
        slopes -= posterior
        slopes[self.pure_classes, self.pure_rows] -= 1
        by_weight = weights * np.array([np.vecdot(v, slopes) for v in (self.logs, self.unmixed)])
        gradient = np.concatenate([by_weight.sum(axis=1), by_weight.ravel(), slopes.sum(axis=1)])
        gradient = gradient + distance / self.deviation
        return loss, np.concatenate([gradient, self.cells.gradient(roots, joint)]) * self.scale
