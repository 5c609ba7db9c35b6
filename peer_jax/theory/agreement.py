"""Peer loss as a scoring rule: correlated agreement between predictions and labels.

A `confusion` is `[K, K]`: the joint of prediction i and label j, as counts or probabilities.
"""

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from peer_jax.losses import peer_loss
from peer_jax.losses.base import at_label
from peer_jax.theory.risk import zero_one_losses
from peer_jax.theory.tables import (
    as_float,
    correlation_signs,
    correlation_weights,
    matmul,
    normalise,
)


def _square(matrix: ArrayLike) -> jax.Array:
    matrix = as_float(matrix)
    chex.assert_rank(matrix, 2)
    chex.assert_axis_dimension(matrix, 1, len(matrix))
    return matrix


def classifier_confusion(joint: ArrayLike, classifier: ArrayLike) -> jax.Array:
    """The exact confusion of a classifier, given as its class at each x, on an `[X, K]` joint."""
    joint = normalise(joint)
    hits = 1 - zero_one_losses(classifier, joint.shape[-1])
    chex.assert_equal_shape([joint, hits])
    return matmul(hits.T, joint)


def agreement_matrix(confusion: ArrayLike) -> jax.Array:
    """Delta[i, j] = P(prediction i, label j) - P(prediction i) P(label j).

    Li (2020), section 2.1.1.
    """
    return correlation_weights(_square(confusion))


def correlation_measure(confusion: ArrayLike) -> jax.Array:
    """tr(Delta): accuracy, less the accuracy of the same predictions in a random order.

    >>> float(correlation_measure(jnp.array([[3, 1], [1, 3]])))
    0.25

    Li (2020), equation 2.5.
    """
    return jnp.trace(agreement_matrix(confusion))


def sign_matrix(confusion: ArrayLike) -> jax.Array:
    """M: 1 where Delta is positive, and 0 elsewhere.

    >>> sign_matrix(jnp.array([[1, 3], [3, 1]])).tolist()
    [[0.0, 1.0], [1.0, 0.0]]
    """
    return jnp.maximum(correlation_signs(_square(confusion)), 0)


def expected_score(signs: ArrayLike, confusion: ArrayLike) -> jax.Array:
    """The exact mean of `agreement_score`: the sum of M times Delta."""
    signs, delta = as_float(signs), agreement_matrix(confusion)
    chex.assert_equal_shape([signs, delta])
    return jnp.sum(signs * delta)


def agreement_score(
    signs: ArrayLike,
    predictions: ArrayLike,
    labels: ArrayLike,
    key: jax.Array,
    *,
    where: ArrayLike | None = None,
) -> jax.Array:
    """S = M[prediction n, label n] - M[prediction n1, label n2], for random peers n1 and n2.

    Args:
      signs: M, `[K, K]`. In the thesis it is the `sign_matrix` of the Bayes classifier.
      predictions: integer classes `[...]`.
      labels: integers `[...]`.
      key: draws the peers.
      where: `[...]`, false on rows that score 0 and are never peers.

    Returns:
      `[...]`, with NaN wherever a class outside `0..K-1` is used.

    Li (2020), section 2.1.1.
    """
    return -generic_peer_loss(signs, predictions, labels, key, where=where)


def generic_peer_loss(
    signs: ArrayLike,
    predictions: ArrayLike,
    labels: ArrayLike,
    key: jax.Array,
    *,
    alpha: ArrayLike = 1.0,
    where: ArrayLike | None = None,
) -> jax.Array:
    """Peer loss with the base loss `1 - M[prediction, label]`. See `agreement_score`."""
    chex.assert_type(jnp.asarray(predictions), int)
    losses = (1 - _square(signs)).at[predictions].get(mode="fill", wrap_negative_indices=False)
    # Each prediction's row of losses stands in for its logits.
    return peer_loss(losses, labels, key, alpha=alpha, base_loss=at_label, where=where)


def zero_one_peer_loss(
    predictions: ArrayLike,
    labels: ArrayLike,
    key: jax.Array,
    num_classes: int,
    *,
    alpha: ArrayLike = 1.0,
    where: ArrayLike | None = None,
) -> jax.Array:
    """`generic_peer_loss` with M the identity. At `alpha=1` its mean is -tr(Delta)."""
    signs = jnp.eye(num_classes)
    return generic_peer_loss(signs, predictions, labels, key, alpha=alpha, where=where)
