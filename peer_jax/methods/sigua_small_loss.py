"""SIGUA on small losses: descend on the easy rows, and gently ascend on the next ones.

Reference: Han et al., "SIGUA: Forgetting May Make Learning with Noisy Labels More Robust",
ICML 2020.
"""

import jax

from peer_jax.losses import cross_entropy
from peer_jax.methods.options import bind, require_range
from peer_jax.methods.ranking import kept_count, ranks
from peer_jax.methods.small_loss import selecting_stages
from peer_jax.training.stage import Batch, Problem, Stages, masked_mean


def sigua_loss(
    losses: jax.Array,
    keep: jax.Array | float,
    where: jax.Array,
    *,
    gamma: float = 0.01,
    delta: float = 0.3,
) -> jax.Array:
    """The mean of the smallest `keep` of `losses`, less `gamma` times the mean of the next ones.

    Those are `delta` of the remaining rows. The largest losses are ignored.
    """
    order, good_count = ranks(losses, where), kept_count(keep, where)
    rest = where & (order >= good_count)
    bad = rest & (order < good_count + kept_count(delta, rest))
    return masked_mean(losses, order < good_count) - gamma * masked_mean(losses, bad)


def stages(
    problem: Problem,
    *,
    noise_rate: float | None = None,
    warmup: float = 0.1,
    ramp: float = 0.05,
    gamma: float = 0.001,
    delta: float = 0.3,
    estimator: str = "anchors",
) -> Stages:
    """Warms up, then distrusts up to `noise_rate` of each batch, estimated if missing."""
    require_range("gamma", gamma, 0, 1)
    require_range("delta", delta, 0, 1)
    return selecting_stages(
        problem,
        "sigua_small_loss",
        bind(_objective, gamma=gamma, delta=delta),
        networks=1,
        noise_rate=noise_rate,
        warmup=warmup,
        ramp=ramp,
        estimator=estimator,
    )


def _objective(
    logits: jax.Array, batch: Batch, keep: jax.Array, _: jax.Array, *, gamma: float, delta: float
) -> jax.Array:
    losses = cross_entropy(logits, batch.y)
    return sigua_loss(losses, keep, batch.where, gamma=gamma, delta=delta)
