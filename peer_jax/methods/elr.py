"""Early-learning regularisation: keep each prediction near the running mean of its past ones.

Reference: Liu et al., "Early-Learning Regularization Prevents Memorization of Noisy Labels",
NeurIPS 2020.
"""

import jax
import jax.numpy as jnp

from peer_jax.losses import cross_entropy
from peer_jax.methods.options import bind, require_range
from peer_jax.models.interface import Output
from peer_jax.training.stage import Batch, Context, Problem, Stage, Stages, masked_mean


def update_targets(
    table: jax.Array, index: jax.Array, logits: jax.Array, where: jax.Array, *, momentum: float
) -> jax.Array:
    """Moves the batch's rows of `table`, `[N, K]`, towards their current predictions."""
    clipped = jax.lax.stop_gradient(_clipped(logits))
    moved = momentum * table[index] + (1 - momentum) * clipped / clipped.sum(axis=1, keepdims=True)
    # Padding repeats a real row's index, so it is sent out of range.
    return table.at[jnp.where(where, index, len(table))].set(moved, mode="drop")


def elr_loss(
    logits: jax.Array, labels: jax.Array, targets: jax.Array, *, weight: float = 3.0
) -> jax.Array:
    """`cross-entropy + weight * log(1 - <targets, p>)` for each example."""
    agreement = (targets * _clipped(logits)).sum(axis=-1)
    return cross_entropy(logits, labels) + weight * jnp.log1p(-agreement)


def stages(problem: Problem, *, weight: float = 3.0, momentum: float = 0.7) -> Stages:
    """One stage, with a target for every training row that starts at 0."""
    require_range("weight", weight, 0)
    require_range("momentum", momentum, 0, 1, open_high=True)
    yield Stage(
        "elr",
        bind(_loss, weight=weight, momentum=momentum),
        state=jnp.zeros((len(problem.labels), problem.num_classes)),
    )


def _clipped(logits: jax.Array) -> jax.Array:
    return jnp.clip(jax.nn.softmax(logits.astype(jnp.float32)), 1e-4, 1 - 1e-4)


def _loss(
    output: Output, batch: Batch, context: Context, *, weight: float, momentum: float
) -> tuple[jax.Array, jax.Array]:
    table = update_targets(
        context.state, batch.index, output.logits, batch.where, momentum=momentum
    )
    losses = elr_loss(output.logits, batch.y, table[batch.index], weight=weight)
    return masked_mean(losses, batch.where), table
