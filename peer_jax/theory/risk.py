"""Peer loss as a risk: the correlation risk, its divergence form and the optimal classifiers."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from peer_jax.losses.base import weighted_sum
from peer_jax.theory.tables import (
    as_float,
    correlation_weights,
    distributions,
    marginal_product,
    normalise,
    weighted_log,
)


class Decomposition(NamedTuple):
    """`risk = attractor - alpha * repeller + constant`, in nats."""

    attractor: jax.Array  # KL(P || Q)
    repeller: jax.Array  # KL(P_X x P_Y || Q)
    constant: jax.Array  # H(Y|X) - alpha H(Y)
    risk: jax.Array


def correlation_risk(joint: ArrayLike, losses: ArrayLike, *, alpha: ArrayLike = 1.0) -> jax.Array:
    """The expected alpha-peer loss: the sum of `losses[x, y] (P(x, y) - alpha P(x) P(y))`.

    `losses[x, y]` is any base loss of the model's output at x against label y. `alpha=0` gives
    the usual population risk.

    >>> float(correlation_risk(jnp.eye(2), zero_one_losses(jnp.array([0, 1]), 2)))
    -0.5

    Li (2020), section 2.3.3.
    """
    weights, losses = correlation_weights(joint, alpha=alpha), as_float(losses)
    chex.assert_equal_shape([weights, losses])
    return weighted_sum(losses, weights).sum()


def zero_one_losses(classifier: ArrayLike, num_classes: int) -> jax.Array:
    """The `[X, K]` table of 0-1 losses of a classifier, given as its class at each x."""
    classifier = jnp.asarray(classifier)
    chex.assert_rank(classifier, 1)
    chex.assert_type(classifier, int)
    hits = jax.nn.one_hot(classifier, num_classes)
    return jnp.where(hits.any(axis=1, keepdims=True), 1 - hits, jnp.nan)


def kl_decomposition(
    joint: ArrayLike, posterior: ArrayLike, *, alpha: ArrayLike = 1.0
) -> Decomposition:
    """The expected alpha-peer loss with cross-entropy, as two divergences and a constant.

    With Q(x, y) = P(x) h_y(x), it is

        KL(P || Q) - alpha KL(P_X x P_Y || Q) + H(Y|X) - alpha H(Y).

    Args:
      joint: P(x, y) as `[X, K]` probabilities or counts. It may hold zeros.
      posterior: h_y(x) as `[X, K]`. A zero can make the divergences and the risk infinite, and
        a row that does not sum to 1 makes them NaN.
      alpha: the weight of the peer term.

    >>> parts = kl_decomposition(jnp.eye(2), jnp.array([[0.8, 0.2], [0.2, 0.8]]))
    >>> [round(float(part), 3) for part in parts]
    [0.223, 0.223, -0.693, -0.693]

    Li (2020), equation 2.4, which prints the arguments of both divergences the other way round.
    """
    joint, posterior = normalise(joint), distributions(posterior)
    chex.assert_equal_shape([joint, posterior])
    product = marginal_product(joint)

    def entropy(table: jax.Array) -> jax.Array:
        return -weighted_log(table, table).sum()

    def cross_entropy(table: jax.Array) -> jax.Array:
        return -weighted_log(table, posterior).sum()

    # P(x) cancels inside both logarithms, so an input of probability 0 needs no special case.
    conditional_entropy = entropy(joint) - entropy(joint.sum(axis=1))
    label_entropy = entropy(joint.sum(axis=0))
    return Decomposition(
        attractor=cross_entropy(joint) - conditional_entropy,
        repeller=cross_entropy(product) - label_entropy,
        constant=conditional_entropy - alpha * label_entropy,
        # Not from the parts, which can both be infinite where the risk has a definite sign.
        risk=cross_entropy(correlation_weights(joint, alpha=alpha)),
    )


def bayes_classifier(joint: ArrayLike) -> jax.Array:
    """The class at each x that maximises accuracy: argmax of P(x, y). Ties go to the first."""
    return correlation_classifier(joint, alpha=0.0)


def correlation_classifier(joint: ArrayLike, *, alpha: ArrayLike = 1.0) -> jax.Array:
    """The class at each x that minimises the 0-1 correlation risk. Ties go to the first.

    It is the argmax of P(x, y) - alpha P(x) P(y), and at `alpha=1` it maximises the correlation
    measure. Where that is undefined, because `joint` is no distribution, the class is -1.

    >>> joint = jnp.array([[0.6, 0.0], [0.25, 0.15]])
    >>> bayes_classifier(joint).tolist(), correlation_classifier(joint).tolist()
    ([0, 0], [0, 1])

    Li (2020), section 2.3.2.
    """
    weights = correlation_weights(joint, alpha=alpha)
    return jnp.where(jnp.isnan(weights).any(axis=1), -1, weights.argmax(axis=1))
