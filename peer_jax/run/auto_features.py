"""The `auto` recipe for feature vectors: a kernel classifier and the label noise, fitted in turn.

docs/auto.md explains each step and measures what it adds.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from peer_jax.audit import Audit, Calibration, clean_probabilities
from peer_jax.audit.calibration import clean_logits, normalise
from peer_jax.audit.evidence import Evidence, weigh_evidence
from peer_jax.audit.inputs import checked_prior, fitting_rows
from peer_jax.audit.labels import Verdict, judge, write_audit
from peer_jax.audit.likelihood import NoiseModel, fit_noise
from peer_jax.data.scaling import Scaling, fit_scaling, standardise
from peer_jax.noise.transition import validate_labels
from peer_jax.run.auto_basis import Basis, expand, linear_basis, linear_width, width
from peer_jax.run.auto_blocks import map_blocks
from peer_jax.run.auto_clusters import fit_clusters, is_embedding
from peer_jax.run.auto_folds import Folds
from peer_jax.run.auto_search import choose_basis
from peer_jax.run.result import Fit, Predictor

MOST_TRAINING_ROWS = 150_000  # Bounds memory and time. Further rows are audited but do not train.

# Multiples of the penalty that the search chose. The first model is very smooth, because a
# flexible one would bury a faint difference between two heavily flipped classes in their noise.
_FIRST, _UNMIXED, _PATH = 128, 8, (4, 1, 1 / 4, 1 / 16, 1 / 64)
_POLISHING_ROUNDS = 3
_SLACK = 0.5  # Nats of held-out likelihood that a later round may lose and still be kept.
_NEGLIGIBLE_NOISE = 0.01
_CLUSTER_SHARPNESS = 4.0


class Recipe(NamedTuple):
    """Parts that can be switched off, to measure what each adds."""

    kernel: bool = True
    forward_rounds: bool = True
    posterior_rounds: bool = True
    look_alikes: bool = True
    clusters: bool = True


class _Round(NamedTuple):
    weights: np.ndarray
    penalty: float
    held_out: np.ndarray
    evidence: Evidence
    model: NoiseModel
    noise_rate: float


def fit(
    x: np.ndarray,
    y: np.ndarray,
    num_classes: int,
    *,
    seed: int,
    class_prior: ArrayLike | None = None,
    recipe: Recipe = Recipe(),  # noqa: B008 (immutable)
) -> Fit:
    """Fits a classifier of the true classes to raw features `[N, D]` and noisy labels `[N]`."""
    x, labels = np.asarray(x), validate_labels(y, num_classes).astype(np.intp)
    if x.ndim != 2 or x.shape[:1] != labels.shape or len(x) < 2 or not x.shape[1]:
        raise ValueError(
            "auto needs features of shape (rows, columns) and labels of shape (rows,), with at "
            f"least two rows and one column; got {x.shape} and {labels.shape}."
        )
    prior = checked_prior(class_prior, num_classes)
    # Threads take whole blocks of rows, which is faster than BLAS's own and gives the same result
    # on any number of cores.
    with threadpool_limits(1, "blas"):
        return _fit(x, labels, num_classes, np.random.default_rng(seed), prior, recipe)


def predict_proba(predictor: Predictor, x: np.ndarray) -> np.ndarray:
    """Probabilities `[N, K]` of the true classes, for raw rows."""
    x, arrays = np.asarray(x), predictor.arrays
    if x.ndim != 2 or x.shape[1] != len(arrays["mean"]):
        raise ValueError(f"The model takes (rows, {len(arrays['mean'])}) features; got {x.shape}.")
    calibration = Calibration(*(arrays[name] for name in Calibration._fields))
    result = np.empty((len(x), len(calibration.bias)))

    def fill(block: slice) -> None:
        result[block] = clean_probabilities(calibration, _uncalibrated(arrays, x[block]).T)

    list(map_blocks(fill, len(x), sum(arrays["logit_weights"].shape)))
    return result


def _uncalibrated(arrays: Any, x: np.ndarray) -> np.ndarray:
    scaled = standardise(Scaling(arrays["mean"], arrays["scale"]), x)
    features = expand(Basis(*(arrays[name] for name in Basis._fields)), scaled)
    logits = np.ascontiguousarray((features @ arrays["logit_weights"].T).T)
    return normalise(logits + arrays["logit_bias"][:, None])


def _fit(
    x: np.ndarray,
    labels: np.ndarray,
    classes: int,
    rng: np.random.Generator,
    prior: np.ndarray | None,
    recipe: Recipe,
) -> Fit:
    scaling = fit_scaling(x)
    training, rest = _split(labels, rng)
    scaled = standardise(scaling, x[training])
    basis, penalty = choose_basis(scaled, labels[training], classes, rng, kernel=recipe.kernel)
    folds = Folds(basis, scaled, labels[training], classes)
    may_cluster = recipe.clusters and is_embedding(scaled, classes)
    del scaled

    rounds = _Rounds(folds, prior)
    best = _alternate(rounds, penalty, recipe)
    clusters = rounds.clusters(best, linear_width(basis)) if may_cluster else None
    if clusters is not None:
        best, verdict = (
            clusters,
            Verdict(clusters.model, clusters.evidence, _CLUSTER_SHARPNESS, False),
        )
    elif recipe.look_alikes:
        verdict = judge(*rounds.sample(best.held_out), best.evidence, best.model, prior)
    else:
        verdict = Verdict(best.model, best.evidence, 1.0, False)

    weights = best.weights.mean(axis=0)
    arrays = {**scaling._asdict(), **basis._asdict(), **verdict.model.calibration._asdict()}
    arrays["logit_weights"] = weights[:, :-1]
    arrays["logit_bias"] = weights[:, -1] - weights[:, :-1] @ folds.centre
    arrays = {name: np.ascontiguousarray(value) for name, value in arrays.items()}

    held_out = np.empty((classes, len(labels)), np.float32)
    held_out[:, training] = best.held_out

    def fill(block: slice) -> None:
        held_out[:, rest[block]] = _uncalibrated(arrays, x[rest[block]])

    list(map_blocks(fill, len(rest), width(basis) + classes))
    audit = write_audit(labels, held_out, verdict)
    curved = bool(basis.landmarks.size) and clusters is None
    settings = {
        "model": "clusters" if clusters else "kernel" if curved else "linear",
        "folds": folds.count,
        "training_rows": len(training),
        "penalty": float(f"{best.penalty:.3g}"),
        "sharpness": round(verdict.sharpness, 2),
        "assumed_balanced": verdict.assumed_balanced,
    }
    predictor = Predictor("features", {}, arrays)
    return Fit(predictor, partial(_held, audit), audit.transition, rounds.history, settings)


def _held(audit: Audit) -> Audit:
    """With `partial`, a constant function that can be pickled."""
    return audit


def _split(labels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The rows that train, shuffled and with every label among them, and any others."""
    order = rng.permutation(len(labels))
    trains = np.arange(len(labels)) < MOST_TRAINING_ROWS
    trains[np.unique(labels[order], return_index=True)[1]] = True
    return order[trains], order[~trains]


def _alternate(rounds: "_Rounds", penalty: float, recipe: Recipe) -> _Round:
    """Refits with a falling penalty while the held-out likelihood of the labels rises."""
    best = rounds.first(_FIRST * penalty)
    if recipe.posterior_rounds and best.noise_rate > _NEGLIGIBLE_NOISE:
        best = rounds.posterior(best, _UNMIXED * penalty)
    for multiple in _PATH:
        trial = rounds.forward(best, multiple * penalty, corrected=recipe.forward_rounds)
        if multiple != _PATH[0] and trial.model.log_likelihood < best.model.log_likelihood - _SLACK:
            break
        best = trial
    if recipe.posterior_rounds and best.noise_rate > _NEGLIGIBLE_NOISE:
        smoother = 2 * best.penalty
        for _ in range(_POLISHING_ROUNDS):
            trial = rounds.posterior(best, smoother)
            if trial.model.log_likelihood < best.model.log_likelihood + _SLACK:
                break
            best = trial
    return best


class _Rounds:
    """Each kind of round: a refit of the classifier, then of the noise on held-out rows."""

    def __init__(self, folds: Folds, prior: np.ndarray | None):
        self.folds, self.prior = folds, prior
        self.history: list[dict[str, Any]] = []
        self._rows = fitting_rows(folds.classes, len(folds.labels))
        self._steps = 7 if folds.features.size > 2e7 else 12

    def sample(self, held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.folds.labels[self._rows], np.ascontiguousarray(held_out[:, self._rows])

    def first(self, penalty: float) -> _Round:
        identity = np.eye(self.folds.classes)
        weights = self.folds.fit_forward(self.folds.origin, penalty, self._steps, identity, None)
        return self._assess("smooth", weights, penalty, None, self.prior)

    def forward(self, last: _Round, penalty: float, *, corrected: bool) -> _Round:
        transition, clean = np.eye(self.folds.classes), None
        if corrected and last.noise_rate > 0:
            transition = last.model.transition
            clean = normalise(clean_logits(last.model.calibration, last.held_out))
        weights = self.folds.fit_forward(last.weights, penalty, self._steps, transition, clean)
        return self._assess("forward", weights, penalty, last, self.prior)

    def posterior(self, last: _Round, penalty: float) -> _Round:
        weights = self.folds.fit_posterior(last.weights, penalty, self._steps, last.model)
        return self._assess("posterior", weights, penalty, last, self.prior)

    def clusters(self, last: _Round, columns: int) -> _Round | None:
        labels, held_out = self.sample(last.held_out)
        # A given prior would hide the imbalance that the labels themselves show.
        model = last.model if self.prior is None else fit_noise(labels, held_out, last.evidence)
        clean = normalise(clean_logits(model.calibration, held_out))
        shares, doubt = clean.mean(axis=1, dtype=np.float64), 1 - float(clean.max(axis=0).mean())
        found = last.evidence.learnt and fit_clusters(
            self.folds, columns, shares, doubt, self.prior
        )
        if not found:
            return None
        weights, prior = found
        return self._assess("clusters", weights, last.penalty, last, prior)

    def _assess(
        self,
        stage: str,
        weights: np.ndarray,
        penalty: float,
        last: _Round | None,
        prior: np.ndarray | None,
    ) -> _Round:
        held_out = self.folds.held_out(weights)
        labels, sample = self.sample(held_out)
        evidence = weigh_evidence(labels, sample)
        if last is not None:  # A smoother model may have shown what this one blurs.
            distinct = evidence.distinct | (last.evidence.distinct & evidence.known)
            evidence = evidence._replace(distinct=distinct)
        model = fit_noise(labels, sample, evidence, prior)
        clean = normalise(clean_logits(model.calibration, sample))
        noise_rate = float(clean.mean(axis=1) @ (1 - np.diag(model.transition)))
        self.history.append(
            {
                "stage": stage,
                "epoch": len(self.history) + 1,
                "loss": -model.log_likelihood / len(labels),
                "validation_accuracy": float(np.mean(clean.argmax(axis=0) == labels)),
                "noise_rate": noise_rate,
            }
        )
        return _Round(weights, penalty, held_out, evidence, model, noise_rate)
