"""Peer loss as a scoring rule: correlated agreement between predictions and labels.

A `confusion` is `[K, K]`: the joint of prediction i and label j, as counts or probabilities.
"""

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from peer_jax.theory.tables import correlation_weights


def agreement_matrix(confusion: ArrayLike) -> jax.Array:
    """Delta[i, j] = P(prediction i, label j) - P(prediction i) P(label j).

    Li (2020), section 2.1.1.
    """
    delta = correlation_weights(confusion)
    chex.assert_shape(delta, (len(delta), len(delta)))
    return delta


def correlation_measure(confusion: ArrayLike) -> jax.Array:
    """tr(Delta): accuracy, less the accuracy of the same predictions in a random order.

    >>> float(correlation_measure(jnp.array([[3, 1], [1, 3]])))
    0.25

    Li (2020), equation 2.5.
    """
    return jnp.trace(agreement_matrix(confusion))
