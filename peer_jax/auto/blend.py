"""`auto` for features: a few learners, weighed by their held-out predictions, and the audit.

docs/auto.md explains each step and measures what it adds.
"""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any

import joblib
import numpy as np

from peer_jax.audit.inputs import blocks
from peer_jax.audit.labels import write_audit
from peer_jax.auto import rounds
from peer_jax.auto.blended import learner_inputs, uncalibrated
from peer_jax.auto.gathering import reconsidered
from peer_jax.auto.learners import LEARNERS, learner
from peer_jax.auto.points import fit_points
from peer_jax.auto.rounds import Round
from peer_jax.auto.task import Task
from peer_jax.auto.threads import one_blas_thread
from peer_jax.data.batches import fold_numbers, held_out_rows
from peer_jax.data.dataset import Examples
from peer_jax.data.features import Features
from peer_jax.training.result import Fit, Predictor

MOST_TRAINING_ROWS = 150_000  # Bounds memory and time. Further rows are audited but do not train.
_LARGE = 150_000  # Rows × classes from which three folds serve as well as five.


def fit(
    examples: Examples,
    classes: int,
    *,
    seed: int,
    class_prior: np.ndarray | None = None,
    chances: np.ndarray | None = None,
    learners: Sequence[str] = LEARNERS,
    refits: int = 5,
) -> Fit:
    """Fits a classifier of the true classes. `learners` and `refits` are for the ablation.

    With `chances` `[N, K]`, the labels are their likeliest classes, and are not corrected again.
    """
    x, labels = Features.of(examples.x), examples.y.astype(np.intp)
    training, task = _task(examples, classes, seed)
    with one_blas_thread(), ThreadPoolExecutor(joblib.cpu_count()) as threads:
        features = x[training]
        scaling = fit_points(features.dense, seed) if x.dense.size else {}
        inputs = learner_inputs(scaling, features, np.float32)
        fitted = threads.map(lambda name: learner(name).fit(inputs, task), learners)
        learnt = {name: own for name, own in zip(learners, fitted, strict=True) if own}
        best = first = rounds.blend(learnt, task, class_prior)
        history = [_record("plain", 1, first)]
        if chances is not None:
            best = rounds.settled(first, chances[training])
        else:
            for trial in islice(rounds.refits(first, task, class_prior, threads.map), refits):
                history.append(_record("corrected", len(history) + 1, trial))
                best = rounds.better(best, trial)
            if scaling:
                best = reconsidered(first, best, inputs, task, class_prior)

    parts = {name: own.arrays for name, own in best.learnt.items()}
    calibration = rounds.hedged(best, task) if chances is None else best.noise.calibration
    parts |= {"points": scaling, "blend": best.arrays, "calibration": calibration._asdict()}
    arrays = {f"{part}:{name}": v for part, own in parts.items() for name, v in own.items()}
    predictor = Predictor("blend", {"learners": list(best.learnt), "width": x.shape[1]}, arrays)
    held_out = np.empty((len(labels), classes), np.float32)
    held_out[training] = best.held_out
    rest = np.setdiff1d(np.arange(len(labels)), training)
    for block in blocks(len(rest), classes + x.dense.shape[1]):
        held_out[rest[block]] = uncalibrated(predictor, x[rest[block]])
    audit = write_audit(labels, held_out, best.noise)
    settings = {
        "model": "blend",
        "learners": _influence(best),
        "folds": task.fold_count,
        "training_rows": len(training),
    }
    return Fit(predictor, audit, audit.transition, history, settings)


def _task(examples: Examples, classes: int, seed: int) -> tuple[np.ndarray, Task]:
    """The rows that train, shuffled, and their labels and folds."""
    labels, groups = examples.y.astype(np.intp), examples.groups
    weights = np.ones(len(labels)) if examples.weights is None else examples.weights
    spare = held_out_rows(labels, max(1 - MOST_TRAINING_ROWS / len(labels), 0), seed, groups)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(~spare & (weights > 0)))
    count = 3 if len(rows) * classes > _LARGE else 5
    groups = np.unique(rows if groups is None else groups[rows], return_inverse=True)[1]
    folds, weights = fold_numbers(labels[rows], count, seed, groups), weights[rows]
    weights = (weights / weights.mean()).astype(np.float32)
    return rows, Task(labels[rows], classes, folds, groups, weights, seed)


def _record(stage: str, number: int, own: Round) -> dict[str, Any]:
    return {
        "stage": stage,
        "epoch": number,
        "loss": -own.log_likelihood,
        "noise_rate": own.noise_rate,
    }


def _influence(own: Round) -> Mapping[str, float]:
    """Each learner's share of the blend's slope at p = 1/2, where log p rises twice as fast."""
    slopes = own.arrays["weights"].reshape(-1, 2) @ np.array([2.0, 1.0]) + 1e-9
    return dict(zip(own.learnt, (slopes / slopes.sum()).round(2).tolist(), strict=True))
