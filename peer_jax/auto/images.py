"""`auto` for images: a closed-form teacher audits the labels, and a network learns from both.

docs/auto_images.md explains the recipe.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax.traverse_util import flatten_dict, unflatten_dict
from ml_collections import ConfigDict
from scipy.optimize import minimize
from scipy.special import softmax

from peer_jax.audit import Calibration, clean_probabilities
from peer_jax.audit.predictions import audit_indices
from peer_jax.auto import teacher
from peer_jax.chunks import chunks
from peer_jax.data.augment import Augmentation
from peer_jax.data.batches import held_out_rows, take
from peer_jax.data.dataset import Examples, Rows
from peer_jax.data.features import Features
from peer_jax.encoders.projection import fit_projection
from peer_jax.losses import forward_loss
from peer_jax.losses.base import class_losses
from peer_jax.models.interface import Output, PyTree
from peer_jax.models.patches import has_patches
from peer_jax.training import network
from peer_jax.training.optimizer import OptimizerOptions
from peer_jax.training.result import Fit, Predictor
from peer_jax.training.stage import Batch, Context, Problem, Stage, Stages, masked_mean

_LARGEST_SIDE = 32
_HELD_OUT = 0.05
_EPSILON = 1e-3
_BLEND_PRIOR, _BLEND_DEVIATION = np.array([0.5, 0.35]), 0.2


class Recipe(NamedTuple):
    """The student's settings. They are an argument only so that the ablation can change them.

    Attributes:
      steps: of training, unless the config gives epochs.
      shift: of the images, in pixels.
      rotate: their largest turn, in degrees.
      teaching: the first weight of the teacher's probabilities, which falls to 0 by half way.
      alpha: the last weight of the peer term, which rises from 0.
    """

    steps: int = 7000
    shift: int = 2
    rotate: float = 12.0
    teaching: float = 1.0
    alpha: float = 0.1


def _shrink(x: Rows) -> Rows:
    """Images no larger than the teacher can afford, in their own units."""
    if len(x.shape) != 4 or max(x.shape[1:3]) <= _LARGEST_SIDE:
        return x[:]
    sides = [min(side, _LARGEST_SIDE) for side in x.shape[1:3]]
    parts = (x[rows].astype(np.float32) for rows in chunks(*x.shape))
    return np.concatenate(
        [jax.image.resize(own, (len(own), *sides, own.shape[3]), "linear") for own in parts]
    )


def _student_loss(output: Output, batch: Batch, context: Context) -> tuple[jax.Array, PyTree]:
    transition, prior, recipe = context.state
    teaching = recipe.teaching * jnp.maximum(1 - 2 * context.progress, 0)
    peer_term = class_losses(output.logits, _EPSILON) @ prior
    losses = forward_loss(output.logits, batch.y, transition)
    losses += teaching * optax.softmax_cross_entropy(output.logits, batch.extras["teacher"])
    losses -= recipe.alpha * context.progress * peer_term
    return masked_mean(losses, batch.where), context.state


def blend(weights: np.ndarray, taught: np.ndarray, learnt: np.ndarray) -> np.ndarray:
    return softmax(weights[0] * np.log(taught) + weights[1] * np.log(learnt + 1e-12), axis=1)


def _fit_blend(taught: np.ndarray, learnt: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The exponents under which the held-out labels, with these `columns` of T, are likeliest."""

    def cost(weights: np.ndarray) -> float:
        likelihoods = (blend(weights, taught, learnt) * columns).sum(axis=1)
        distance = (weights - _BLEND_PRIOR) / _BLEND_DEVIATION
        return distance @ distance / 2 - np.log(likelihoods + 1e-12).sum()

    return minimize(cost, _BLEND_PRIOR, bounds=[(0, 3)] * 2).x


def fit(
    examples: Examples,
    num_classes: int,
    config: ConfigDict,
    *,
    class_prior: Any = None,
    recipe: Recipe = Recipe(),  # noqa: B008
    **options: Any,
) -> Fit:
    """Fits images, or features if the config names a network. `options` are the loop's."""
    parts: dict[str, Any] = {}
    if isinstance(examples.x, Features):
        if examples.x.sparse.shape[1]:
            parts["sparse"] = fit_projection(examples.x.sparse)
        examples = examples._replace(x=network.dense(parts.get("sparse"), examples.x))
    small, groups = _shrink(examples.x), examples.groups
    if examples.weights is None or examples.weights.all():
        parts["teacher"], left_out = teacher.fit(
            small, examples.y, num_classes, config.seed, groups
        )
    else:
        rows = np.flatnonzero(examples.weights)
        own = take(examples._replace(x=small), rows)
        parts["teacher"], theirs = teacher.fit(own.x, own.y, num_classes, config.seed, own.groups)
        left_out = teacher.label_probabilities(parts["teacher"], small)
        left_out[rows] = theirs
    audit = audit_indices(examples.y, left_out, class_prior=class_prior, groups=groups)
    taught = clean_probabilities(audit.calibration, left_out)

    def stages(problem: Problem) -> Stages:
        state = (audit.transition, audit.class_prior, recipe)
        yield Stage("student", _student_loss, state=state, criterion="last")

    # A network that the user names gets the images at their own size.
    shrunk = config.model == "auto" and not config.pretrained
    x = small if shrunk else examples.x
    held_out = held_out_rows(examples.y, _HELD_OUT, config.seed, groups)
    student, result = network.train_network(
        stages,
        examples._replace(x=x, extras={"teacher": taught.astype(np.float32)}),
        held_out,
        num_classes,
        config,
        epochs=config.epochs or network.epochs_for(recipe.steps, len(x), config.batch_size),
        optimizer=OptimizerOptions(weight_decay=0.05),
        augmentation=Augmentation(recipe.shift, False, recipe.rotate)
        if has_patches(x.shape)
        else Augmentation(),
        selection=None,
        **options,
    )
    weights = _BLEND_PRIOR
    if held_out.any():
        columns = audit.transition.T[examples.y[held_out]]
        weights = _fit_blend(taught[held_out], result.probabilities("validation"), columns)

    parts["calibration"] = audit.calibration._asdict()
    arrays = flatten_dict(parts | {"student": student.arrays, "blend": weights}, sep=":")
    predictor = Predictor("images", {"student": student.settings, "shrunk": shrunk}, arrays)
    settings = {
        "method": "auto",
        "model": student.settings["model"],
        "epochs": len(result.history),
        "network_weight": round(float(weights[1] / (weights.sum() + 1e-12)), 2),
    }
    return Fit(predictor, audit, audit.transition, result.history, settings)


def teacher_and_student(predictor: Predictor, x: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The clean-class probabilities of each half."""
    parts = unflatten_dict(dict(predictor.arrays), sep=":")
    x = network.dense(parts.get("sparse"), x)
    small = _shrink(x)
    labels = teacher.label_probabilities(parts["teacher"], small)
    taught = clean_probabilities(Calibration(**parts["calibration"]), labels)
    student = Predictor("network", predictor.settings["student"], parts["student"])
    learnt = network.predict_proba(student, small if predictor.settings["shrunk"] else x)
    return taught, learnt


def student_input(predictor: Predictor, x: Rows | Features) -> Rows:
    """`x` as the student was given it."""
    rows = network.dense(unflatten_dict(dict(predictor.arrays), sep=":").get("sparse"), x)
    return _shrink(rows) if predictor.settings["shrunk"] else rows


def predict_proba(predictor: Predictor, x: Rows) -> np.ndarray:
    return blend(predictor.arrays["blend"], *teacher_and_student(predictor, x))
