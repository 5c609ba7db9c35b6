"""Weighing the learners, fitting the noise to their blend, and refitting them through it."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax

from peer_jax.audit.calibration import (
    Calibration,
    clean_probabilities,
    invert,
    pool,
    unchanged,
    views,
)
from peer_jax.audit.inputs import blocks, fitting_rows
from peer_jax.audit.noise_model import NoiseModel, fit_noise, log_likelihood
from peer_jax.audit.objective import PRIOR_STRENGTH
from peer_jax.audit.pooling import fit_pool
from peer_jax.auto.blended import learner_views
from peer_jax.auto.task import Arrays, Learnt, Task

_WORTH_CORRECTING = 0.03  # The least noise, at the low end of its range, that learners refit for.
_HEAVY = 0.3  # At the high end. A flexible model can then bury two classes' difference in noise.
_MOST_VALUES = 2**23  # Rows × classes. Beyond it a refit takes minutes, so only the blend corrects.
# A normal estimate's expected excess over the truth, as a part of the way to its lowest decile.
_EXCESS = 0.3
GAIN = 0.005  # Nats a row by which one account of the labels clearly beats another.
SEPARATED = 0.85  # A row's likeliest class has this probability, on average.


class Round(NamedTuple):
    learnt: Mapping[str, Learnt]
    arrays: Arrays  # Of the blend.
    held_out: np.ndarray
    noise: NoiseModel
    shares: np.ndarray  # Of the true classes.
    certainty: float  # The mean probability of a row's likeliest true class.
    log_likelihood: float  # Of a held-out label, through T.

    @property
    def noise_rate(self) -> float:
        return float(self.shares @ (1 - np.diag(self.noise.transition)))


def blend(
    learnt: Mapping[str, Learnt],
    task: Task,
    class_prior: np.ndarray | None,
    transition: np.ndarray | None = None,
) -> Round:
    """Weighs the learners, through the T that they were refitted with, and fits the noise anew."""
    rows = fitting_rows(len(task.labels), task.classes)
    sample = task._replace(labels=task.labels[rows], weights=task.weights[rows])
    mixed = np.array([transition is not None and not own.through for own in learnt.values()])
    prior = None if transition is None else class_prior
    transition = np.eye(task.classes) if transition is None else transition
    arrays = {"mixed": mixed, "unmixing": invert(transition) if mixed.any() else np.zeros(0)}

    def terms(rows: slice | np.ndarray) -> list[np.ndarray]:
        return learner_views([own.held_out[rows] for own in learnt.values()], arrays)

    weights, bias = fit_pool(terms(rows), sample.labels, transition, sample.weights, prior)
    held_out = np.empty((len(task.labels), task.classes), np.float32)
    for block in blocks(*held_out.shape):
        held_out[block] = pool(weights, bias, terms(block))
    noise = fit_noise(sample.labels, held_out[rows], class_prior, sample.weights, task.groups[rows])
    clean = clean_probabilities(noise.calibration, held_out[rows])
    likelihood = log_likelihood(clean, sample.labels, noise.transition, sample.weights)
    arrays |= {"weights": weights, "bias": bias}
    return Round(
        learnt, arrays, held_out, noise, clean.mean(axis=0), clean.max(axis=1).mean(), likelihood
    )


def better(best: Round, trial: Round) -> Round:
    """Flips among well separated classes also pass for soft classes, so there a tie is enough."""
    # Each weight that is fitted to the held-out labels gains about a nat by chance.
    spare = best.arrays["weights"].size - trial.arrays["weights"].size
    tie = max(2 * GAIN, spare / len(best.held_out))
    needed = -tie if trial.certainty > max(SEPARATED, best.certainty) else GAIN
    return trial if trial.log_likelihood > best.log_likelihood + needed else best


def settled(own: Round, chances: np.ndarray) -> Round:
    """Without noise, and only as confident as the `chances` whose likeliest classes it learnt."""
    rows, classes = fitting_rows(*chances.shape), chances.shape[1]
    calibration = _tempered(unchanged(classes), views(None, own.held_out[rows])[0], chances[rows])
    return own._replace(
        noise=own.noise._replace(calibration=calibration, transition=np.eye(classes))
    )


def hedged(own: Round, task: Task) -> Calibration:
    """The calibration for new rows. It picks the same classes, but with less confidence.

    What was corrected beyond the low end of the noise range may be the outcome's own randomness.
    Part of that is given back, as if some rows had drawn their class by chance.
    """
    rows = fitting_rows(*own.held_out.shape)
    clean = clean_probabilities(own.noise.calibration, own.held_out[rows])
    unproven = max(own.noise_rate - own.noise.noise_range[0], 0)
    redrawn = min(_EXCESS * unproven / (1 - task.shares @ task.shares), 1)
    targets = clean + redrawn * (own.shares - clean)
    return _tempered(own.noise.calibration, np.log(clean + np.finfo(float).tiny), targets)


def _tempered(calibration: Calibration, logits: np.ndarray, targets: np.ndarray) -> Calibration:
    """`calibration`, which gives `logits`, at the temperature that best predicts `targets`."""
    sharpness = np.float32(
        minimize_scalar(
            lambda t: -np.vdot(targets, log_softmax(t * logits, axis=1)), bounds=(0.05, 2)
        ).x
    )
    return calibration._replace(
        weights=sharpness * calibration.weights, bias=sharpness * calibration.bias
    )


def refits(
    last: Round, task: Task, class_prior: np.ndarray | None, side_by_side: Callable
) -> Iterator[Round]:
    """Rounds through the noise that the one before showed, for as long as they gain."""
    learnt, best = last.learnt, last.log_likelihood
    smooth = {name: own.smooth for name, own in learnt.items() if own.smooth}
    if not (smooth and last.noise.learnt) or last.held_out.size > _MOST_VALUES:
        return
    if last.noise.noise_range[1] > _HEAVY:
        fitted = dict(zip(smooth, side_by_side(lambda fit: fit(), smooth.values()), strict=True))
        start = blend(fitted, task, class_prior)
        if start.noise.noise_range[0] > _WORTH_CORRECTING:
            # A learner that cannot be refitted would blur two classes that only this tells apart.
            last, learnt = (
                start,
                fitted if start.noise.calibration.separation.size else {**learnt, **fitted},
            )
            yield start
    while class_prior is not None or last.noise.noise_range[0] > _WORTH_CORRECTING:
        pull = last.shares if class_prior is None else PRIOR_STRENGTH * class_prior

        def refit(own: Learnt, noise: tuple = (last.noise.transition, pull)) -> Learnt:
            return own.through(*noise) if own.through else own

        learnt = dict(zip(learnt, side_by_side(refit, learnt.values()), strict=True))
        yield (last := blend(learnt, task, class_prior, last.noise.transition))
        if last.log_likelihood < best + GAIN:
            return
        best = last.log_likelihood
