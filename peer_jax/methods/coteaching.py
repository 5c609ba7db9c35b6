"""Co-teaching: each of two networks trains on the rows that the other finds easy.

Reference: Han et al., "Co-teaching: Robust Training of Deep Neural Networks with Extremely Noisy
Labels", NeurIPS 2018.
"""

import jax
import jax.numpy as jnp

from peer_jax.losses import cross_entropy
from peer_jax.methods.ranking import kept_count, ranks
from peer_jax.methods.small_loss import selecting_stages
from peer_jax.training.stage import Batch, Problem, Stages, masked_mean


def exchange_small_losses(
    losses: jax.Array, keep: jax.Array | float, where: jax.Array
) -> jax.Array:
    """Each network's mean loss over the other's smallest `keep` of `losses`, `[2, N]` to `[2]`.

    >>> losses = jnp.array([[1.0, 2, 3, 4], [4, 3, 2, 1]])
    >>> exchange_small_losses(losses, 0.5, jnp.ones(4, bool)).tolist()
    [3.5, 3.5]
    """
    chosen = ranks(losses, where) < kept_count(keep, where)
    return masked_mean(losses, chosen[::-1])


def coteaching_loss(
    logits: jax.Array, labels: jax.Array, keep: jax.Array | float, where: jax.Array
) -> jax.Array:
    """The sum of both networks' objectives, from logits `[2, N, K]`."""
    losses = cross_entropy(logits, jnp.stack([labels, labels]))
    return exchange_small_losses(losses, keep, where).sum()


def stages(
    problem: Problem,
    *,
    noise_rate: float | None = None,
    warmup: float = 0.1,
    ramp: float = 0.05,
    estimator: str = "anchors",
) -> Stages:
    """Warms up two networks, then drops up to `noise_rate` of each batch, estimated if missing."""
    return selecting_stages(
        problem,
        "coteaching",
        _objective,
        networks=2,
        noise_rate=noise_rate,
        warmup=warmup,
        ramp=ramp,
        estimator=estimator,
    )


def _objective(logits: jax.Array, batch: Batch, keep: jax.Array, _: jax.Array) -> jax.Array:
    return coteaching_loss(logits, batch.y, keep, batch.where)
