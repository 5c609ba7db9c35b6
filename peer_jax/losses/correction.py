"""Loss correction by a transition matrix, `T[i, j] = P(noisy = j | clean = i)`.

Reference: Patrini et al., Making Deep Neural Networks Robust to Label Noise, CVPR 2017.
"""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from peer_jax.losses.base import class_losses, weighted_sum
from peer_jax.losses.contract import Checked, check, on_any_mesh


def _check_transition(transition: ArrayLike, batch: Checked) -> jax.Array:
    matrix = jnp.asarray(transition, batch.logits.dtype)
    square = (batch.num_classes, batch.num_classes)
    if matrix.shape not in (square, batch.labels.shape + square):
        raise ValueError(f"transition must be {square}, or one an example, not {matrix.shape}.")
    if matrix.ndim == 2:
        return matrix
    identity = jnp.broadcast_to(jnp.eye(batch.num_classes, dtype=matrix.dtype), matrix.shape)
    return jnp.where(batch.where[..., None, None], matrix, identity)


def _label_row(matrix: jax.Array, labels: jax.Array) -> jax.Array:
    if matrix.ndim == 2:
        return matrix[labels]
    return jnp.take_along_axis(matrix, labels[..., None, None], axis=-2)[..., 0, :]


@on_any_mesh
def forward_loss(
    logits: ArrayLike, labels: ArrayLike, transition: ArrayLike, *, where: ArrayLike | None = None
) -> jax.Array:
    """`-log((p T)[label])`: the likelihood of the noisy label under clean probabilities p.

    Args:
      logits: `[..., K]`.
      labels: noisy integer labels `[...]`.
      transition: `[K, K]` with rows that sum to 1, or one an example, `[..., K, K]`.
      where: booleans `[...]`.

    >>> transition = jnp.array([[0.8, 0.2], [0.4, 0.6]])
    >>> print(f"{jnp.exp(-forward_loss(jnp.zeros(2), 0, transition)):.2f}")
    0.60
    """
    batch = check(logits, labels, where)
    column = _label_row(_check_transition(transition, batch).mT, batch.labels)
    column = jnp.where(batch.where[..., None], column, 1.0)
    log_p = jax.nn.log_softmax(batch.logits)
    # Shifting by the likeliest class that can give this label avoids underflow, and needs no
    # log of T's zeros. The cap touches only classes whose entry is 0.
    shift = jax.lax.stop_gradient(log_p).max(-1, where=column > 0, initial=-1e30, keepdims=True)
    likelihood = (column * jnp.exp(jnp.minimum(log_p - shift, 30.0))).sum(axis=-1)
    return batch.finish(-shift[..., 0] - jnp.log(likelihood))


@on_any_mesh
def backward_loss(
    logits: ArrayLike,
    labels: ArrayLike,
    transition: ArrayLike,
    *,
    epsilon: ArrayLike = 0.0,
    where: ArrayLike | None = None,
) -> jax.Array:
    """`Σ_j inv(T)[label, j] · -log(p[j] + epsilon)`: unbiased for the loss on clean labels.

    It can be negative, and without a floor it has no lower bound.

    Args:
      logits: `[..., K]`.
      labels: noisy integer labels `[...]`.
      transition: invertible `[K, K]` with rows that sum to 1, or `[..., K, K]`.
      epsilon: the floor inside the log.
      where: booleans `[...]`.

    >>> transition = jnp.array([[0.8, 0.2], [0.4, 0.6]])
    >>> print(f"{backward_loss(jnp.zeros(2), 0, transition):.4f}")
    0.6931
    """
    batch = check(logits, labels, where)
    with jax.default_matmul_precision("highest"):
        inverse = jnp.linalg.inv(_check_transition(transition, batch))
    weights = _label_row(inverse, batch.labels)
    return batch.finish(weighted_sum(class_losses(batch.logits, epsilon), weights))
