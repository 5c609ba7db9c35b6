"""Determinant-based mutual information: maximise |det| of the joint of prediction and label.

Reference: Xu, Cao, Kong and Wang, "L_DMI", NeurIPS 2019.
"""

import jax
import jax.numpy as jnp

from peer_jax.methods.options import bind, require_range
from peer_jax.methods.warmup import warm_up
from peer_jax.models.interface import Output
from peer_jax.training.stage import Batch, Context, Problem, Stage, Stages


def batch_joint(logits: jax.Array, labels: jax.Array, where: jax.Array) -> jax.Array:
    """The joint distribution `[K, K]` of predicted class and label over the rows in `where`."""
    observed = jax.nn.one_hot(labels, logits.shape[-1]) * where[:, None]
    predicted = jax.nn.softmax(logits.astype(jnp.float32))
    return jnp.matmul(predicted.T, observed, precision="highest") / jnp.maximum(where.sum(), 1)


def dmi_loss(joint: jax.Array, *, floor: float = 0.01) -> jax.Array:
    """`-log|det joint|`, with each singular value `s` raised to `sqrt(s² + (floor / K)²)`.

    A perfect classifier on clean, balanced labels has singular values of `1 / K`. Flooring each
    one, rather than their product, keeps a gradient when a class is missing or K is large.
    """
    size = len(joint)
    gram = jnp.matmul(joint.T, joint, precision="highest") + (floor / size) ** 2 * jnp.eye(size)
    return -jnp.linalg.slogdet(gram)[1] / 2


def stages(
    problem: Problem,
    *,
    warmup: float = 0.3,
    memory: float = 0.9,
    floor: float = 0.01,
    learning_rate_scale: float = 1.0,
) -> Stages:
    """Warms up, since the determinant is blind to permuted outputs, then maximises it.

    One batch gives a poor estimate of a K x K table, so the gradient is taken at a running mean
    of the joint that keeps `memory` of its past each step. `memory=0` is the paper's loss.
    """
    require_range("memory", memory, 0, 1, open_high=True)
    require_range("floor", floor, 1e-3)
    require_range("learning_rate_scale", learning_rate_scale, 0)
    warm = yield from warm_up(warmup)
    yield Stage(
        "dmi",
        bind(_loss, memory=memory, floor=floor),
        share=1 - warmup,
        state=jnp.zeros((problem.num_classes, problem.num_classes)),
        start=warm,
        learning_rate_scale=learning_rate_scale,
    )


def _loss(
    output: Output, batch: Batch, context: Context, *, memory: float, floor: float
) -> tuple[jax.Array, jax.Array]:
    joint = batch_joint(output.logits, batch.y, batch.where)
    constant = jax.lax.stop_gradient(joint)
    running = memory * context.state + batch.where.sum() * constant
    mean = running / jnp.maximum(running.sum(), 1)
    return dmi_loss(mean + (joint - constant), floor=floor) / len(joint), running
