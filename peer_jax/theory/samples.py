"""Estimates of the theory's quantities from a batch of examples."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from peer_jax.losses.base import weighted_sum
from peer_jax.losses.contract import check_mask
from peer_jax.theory.tables import as_float, matmul, normalise, weighted_log


class SampleDecomposition(NamedTuple):
    """The parts of `kl_decomposition` that samples determine.

    Attributes:
      cross_entropy: the attractor plus H(Y|X). One label per input cannot tell the two apart,
        but H(Y|X) does not depend on the model, so this moves exactly as the attractor does.
      repeller: KL(P_X x P_Y || Q), the mean divergence of the predictions from the label prior.
      label_entropy: H(Y).
      risk: `cross_entropy - alpha * (repeller + label_entropy)`.
    """

    cross_entropy: jax.Array
    repeller: jax.Array
    label_entropy: jax.Array
    risk: jax.Array


def _row_weights(labels: jax.Array, where: ArrayLike | None) -> jax.Array:
    """Each row's share of the batch, flattened."""
    chex.assert_type(labels, int)
    return normalise(check_mask(where, labels.shape).ravel())


def _one_hot(labels: jax.Array, num_classes: int, weights: jax.Array) -> jax.Array:
    """`[N, K]` indicators: NaN for a class that does not exist, and 0 on masked rows."""
    rows = jax.nn.one_hot(labels.ravel(), num_classes)
    rows = jnp.where(rows.any(axis=1, keepdims=True), rows, jnp.nan)
    return jnp.where(weights[:, None] == 0, 0, rows)


def estimate_confusion(
    predictions: ArrayLike,
    labels: ArrayLike,
    num_classes: int,
    *,
    where: ArrayLike | None = None,
) -> jax.Array:
    """The joint frequencies of prediction i and label j.

    Args:
      predictions: integer classes `[...]`, or probabilities `[..., K]` for a randomised classifier.
      labels: integers `[...]`.
      num_classes: K, which must be static under `jit`.
      where: `[...]`, false on rows to leave out.

    Returns:
      `[K, K]`, summing to 1. It holds NaN if a class is outside `0..K-1` or no row is left.

    >>> estimate_confusion(jnp.array([0, 0, 0, 1]), jnp.array([0, 0, 1, 1]), 2).tolist()
    [[0.5, 0.25], [0.0, 0.25]]
    """
    predictions, labels = jnp.asarray(predictions), jnp.asarray(labels)
    weights = _row_weights(labels, where)
    if jnp.issubdtype(predictions.dtype, jnp.integer):
        chex.assert_equal_shape([predictions, labels])
        rows = _one_hot(predictions, num_classes, weights)
    else:
        chex.assert_shape(predictions, (*labels.shape, num_classes))
        rows = jnp.where(weights[:, None] == 0, 0, predictions.reshape(-1, num_classes))
    # Whole counts are exact in float32, where a sum of many 1/N is not.
    return normalise(matmul(rows.T, _one_hot(labels, num_classes, weights)))


def estimate_decomposition(
    logits: ArrayLike,
    labels: ArrayLike,
    *,
    alpha: ArrayLike = 1.0,
    prior: ArrayLike | None = None,
    where: ArrayLike | None = None,
) -> SampleDecomposition:
    """The divergence form of the alpha-peer loss, with exact cross-entropy, on a batch.

    Args:
      logits: `[..., K]`. Log-probabilities will do.
      labels: integers `[...]`.
      alpha: the weight of the peer term.
      prior: the label frequencies `[K]`. By default those of the batch, which biases `risk` by
        O(1/N): that suits a validation set, and `expected_peer_loss` suits training.
      where: `[...]`, false on rows to leave out.

    Returns:
      Scalars, which are NaN if a label is outside `0..K-1` or no row is left.

    >>> parts = estimate_decomposition(jnp.zeros((2, 2)), jnp.array([0, 1]))
    >>> round(float(parts.cross_entropy), 3), float(parts.repeller)
    (0.693, 0.0)
    """
    logits, labels = as_float(logits), jnp.asarray(labels)
    chex.assert_shape(logits, (*labels.shape, None))
    num_classes = logits.shape[-1]
    weights = _row_weights(labels, where)
    joint = weights[:, None] * _one_hot(labels, num_classes, weights)
    prior = joint.sum(axis=0) if prior is None else normalise(prior)
    chex.assert_shape(prior, (num_classes,))
    log_h = jax.nn.log_softmax(jnp.where(weights[:, None] == 0, 0, logits.reshape(-1, num_classes)))

    def mean_loss(table: jax.Array) -> jax.Array:
        return weighted_sum(-log_h, table).sum()

    product = weights[:, None] * prior[None, :]
    label_entropy = -weighted_log(prior, prior).sum()
    return SampleDecomposition(
        cross_entropy=mean_loss(joint),
        repeller=mean_loss(product) - label_entropy,
        label_entropy=label_entropy,
        risk=mean_loss(joint - alpha * product),
    )
