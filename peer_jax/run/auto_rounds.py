"""The rounds of `auto`: refit the classifier, then the noise on its held-out predictions."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.distance import pdist

from peer_jax.audit.calibration import clean_logits, normalise
from peer_jax.audit.evidence import Evidence, weigh_evidence
from peer_jax.audit.inputs import fitting_rows
from peer_jax.audit.likelihood import NoiseModel, fit_noise
from peer_jax.run.auto_clusters import balancing_clusters, separated_clusters
from peer_jax.run.auto_folds import Folds

# Multiples of the penalty that the search chose. The first model is very smooth, because a
# flexible one would bury a faint difference between two heavily flipped classes in their noise.
_FIRST, _UNMIXED, _PATH = 128, 8, (4, 1, 1 / 4, 1 / 16, 1 / 64)
_POLISHING_ROUNDS = 3
_SLACK = 0.5  # Nats of held-out likelihood that are no reason to stop or to go on.
_CHANCE = 7.0  # Nats that a flexible model can gain by luck.
_RIGID_SLACK = 5.0  # Nats that the flexible model must gain over a rigid one.
_TWINS = 0.2  # Euclidean distance between two rows of T.
_NEGLIGIBLE_NOISE = 0.01
# With this many feature values a round takes a second, and must gain this many nats a row.
_LARGE, _WORTH_ANOTHER = 2e7, 0.006


class Recipe(NamedTuple):
    """Parts that can be switched off, to measure what each adds."""

    kernel: bool = True
    smooth_start: bool = True
    forward_correction: bool = True
    posterior_rounds: bool = True
    restart: bool = True
    assumptions: bool = True  # Look-alike noise, and balance where the labels permit it.
    clusters: bool = True
    rigid: bool = True  # A plain linear model where it explains the labels as well.


class Round(NamedTuple):
    weights: np.ndarray
    held_out: np.ndarray
    evidence: Evidence
    model: NoiseModel


class Rounds:
    """Runs each kind of round on one set of folds, and keeps their history."""

    def __init__(self, folds: Folds, prior: np.ndarray | None, *, rigid: bool = False):
        self.folds, self.prior, self._rigid = folds, prior, rigid
        self.history: list[dict[str, Any]] = []
        self.large = folds.features.size > _LARGE
        self._rows = fitting_rows(folds.classes, len(folds.labels))
        self._steps = 6 if self.large else 12

    def sample(self, held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The labels and probabilities that the noise is fitted on."""
        return self.folds.labels[self._rows], np.ascontiguousarray(held_out[:, self._rows])

    def plain(self, last: Round | None, penalty: float) -> Round:
        start = self.folds.origin if last is None else last.weights
        identity = np.eye(self.folds.classes)
        weights = self.folds.fit_forward(start, penalty, self._steps, identity, None)
        return self._assess("plain", weights, last, self.prior)

    def forward(self, last: Round, penalty: float) -> Round:
        @cache
        def shares(start: int, stop: int) -> np.ndarray:
            logits = clean_logits(last.model.calibration, last.held_out[:, start:stop])
            return normalise(logits).mean(axis=1)

        transition = last.model.transition
        weights = self.folds.fit_forward(last.weights, penalty, self._steps, transition, shares)
        return self._assess("forward", weights, last, self.prior)

    def posterior(self, last: Round, penalty: float) -> Round:
        weights = self.folds.fit_posterior(last.weights, penalty, self._steps, last.model)
        return self._assess("posterior", weights, last, self.prior)

    def balancing(self, last: Round, columns: int) -> Round | None:
        """None unless the clusters are to be believed over the labels."""
        if not last.evidence.learnt:
            return None
        model = last.model
        if self.prior is not None:  # It would hide the imbalance that the labels themselves show.
            model = fit_noise(*self.sample(last.held_out), last.evidence)
        found = balancing_clusters(self.folds, columns, model, self.prior)
        return None if found is None else self._assess("clusters", found[0], last, found[1])

    def separated(self, last: Round, columns: int) -> Round | None:
        """None unless clusters with gaps between them explain the labels about as well."""
        # A few flips in tight clusters can pass for soft probabilities, so disagreement counts.
        disputed = max(last.model.noise_rate, 1 - last.model.agreement)
        if not last.evidence.learnt or disputed <= _NEGLIGIBLE_NOISE:
            return None
        weights = separated_clusters(self.folds, columns)
        if weights is None:
            return None
        trial = self._assess("clusters", weights, last, self.prior)
        return trial if trial.model.log_likelihood > last.model.log_likelihood - _CHANCE else None

    def _assess(
        self, stage: str, weights: np.ndarray, last: Round | None, prior: np.ndarray | None
    ) -> Round:
        held_out = self.folds.held_out(weights)
        labels, sample = self.sample(held_out)
        evidence = weigh_evidence(labels, sample)._replace(rigid=self._rigid)
        if last is not None:  # A smoother model may have shown what this one blurs.
            distinct = evidence.distinct | (last.evidence.distinct & evidence.known)
            evidence = evidence._replace(distinct=distinct)
        model = fit_noise(labels, sample, evidence, prior)
        self.history.append(
            {
                "stage": stage,
                "epoch": len(self.history) + 1,
                "loss": -model.log_likelihood / len(labels),
                "validation_accuracy": model.agreement,
                "noise_rate": model.noise_rate,
            }
        )
        return Round(weights, held_out, evidence, model)


def alternate(rounds: Rounds, penalty: float, recipe: Recipe) -> Round:
    """The best round of one path, or of two if the first may have ended in a poor optimum.

    Under flips near a half, two of the model's classes can split one true class while a third
    covers two. That shows as twin rows of T, and a start from equal classes avoids it.
    """
    best = _follow_path(rounds, penalty, recipe, rounds.prior)
    classes = rounds.folds.classes
    may_restart = recipe.restart and rounds.prior is None and classes > 2
    if may_restart and pdist(best.model.transition).min() < _TWINS:
        second = _follow_path(rounds, penalty, recipe, np.full(classes, 1 / classes))
        if second.model.log_likelihood > best.model.log_likelihood + _CHANCE:
            return second
    return best


def rigid_suffices(rigid: Round, flexible: Round) -> bool:
    """Whether the rigid model explains the labels as well, and by much the same noise.

    On tight clusters it can explain them as well with no noise at all.
    """
    simple, other = rigid.model, flexible.model
    gap = simple.shares[:, None] * simple.transition - other.shares[:, None] * other.transition
    alike = np.abs(gap).sum() / 2 < other.noise_rate / 2 + _NEGLIGIBLE_NOISE / 2
    as_likely = simple.log_likelihood > other.log_likelihood - _RIGID_SLACK
    return bool(rigid.evidence.learnt and alike and as_likely)


def _follow_path(
    rounds: Rounds, penalty: float, recipe: Recipe, early_prior: np.ndarray | None
) -> Round:
    """Refits with a falling penalty for as long as the held-out likelihood of the labels rises."""
    prior, rounds.prior = rounds.prior, early_prior

    def worth_relabelling(last: Round) -> bool:
        return recipe.posterior_rounds and last.model.noise_rate > _NEGLIGIBLE_NOISE

    best = rounds.plain(None, (_FIRST if recipe.smooth_start else 1) * penalty)
    if worth_relabelling(best):
        best = rounds.posterior(best, _UNMIXED * penalty)
    kept: float = _PATH[0]
    for step, multiple in enumerate(_PATH):
        corrects = recipe.forward_correction and best.evidence.learnt
        trial = (rounds.forward if corrects else rounds.plain)(best, multiple * penalty)
        rounds.prior = prior
        gain = trial.model.log_likelihood - best.model.log_likelihood if step else np.inf
        if gain >= -_SLACK:
            best, kept = trial, multiple
        if gain < (_WORTH_ANOTHER * len(rounds.folds.labels) if rounds.large else -_SLACK):
            break
    for _ in range(_POLISHING_ROUNDS if worth_relabelling(best) and not rounds.large else 0):
        trial = rounds.posterior(best, 2 * kept * penalty)
        if trial.model.log_likelihood < best.model.log_likelihood + _SLACK:
            break
        best = trial
    return best
