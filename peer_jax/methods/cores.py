"""CORES²: the expected peer loss, on the rows that pass a sieve.

Reference: Cheng et al., "Learning with Instance-Dependent Label Noise: A Sample Sieve Approach",
ICLR 2021.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from peer_jax.losses import expected_peer_loss
from peer_jax.methods.options import bind, require_range
from peer_jax.methods.schedules import ramp_up
from peer_jax.models.interface import Output, PyTree
from peer_jax.training.stage import Batch, Context, Problem, Stage, Stages, masked_mean

_EPSILON = 1e-8


class State(NamedTuple):
    prior: jax.Array  # Label frequencies among the rows kept in the last epoch.
    counts: jax.Array  # Labels kept so far in this epoch.


def sieve(logits: jax.Array, labels: jax.Array) -> jax.Array:
    """True where a row's loss is at most its mean loss over all K labels."""
    log_p = jax.nn.log_softmax(logits)
    own = jnp.take_along_axis(log_p, labels[..., None], axis=-1)[..., 0]
    return own >= jnp.logaddexp(log_p, jnp.log(_EPSILON)).mean(axis=-1) - 1e-6


def stages(
    problem: Problem, *, beta: float | None = None, ramp: float = 0.1, sieve_from: float = 0.3
) -> Stages:
    """Raises the peer term's weight to `beta` over `ramp`, and sieves from `sieve_from` on.

    The default `beta` is 3, lowered until `beta` times the commonest label's frequency is at most
    0.35: to 0.7 for two equal classes.
    """
    if beta is None:
        beta = min(3.0, 0.35 / float(problem.label_prior.max()))
    require_range("beta", beta, 0)
    require_range("ramp", ramp, 0, 1)
    require_range("sieve_from", sieve_from, 0, 1)
    prior = jnp.asarray(problem.label_prior, jnp.float32)
    yield Stage(
        "cores",
        bind(_loss, beta=beta, ramp=ramp, sieve_from=sieve_from),
        state=State(prior, jnp.zeros_like(prior)),
        after_epoch=_recount,
    )


def _recount(params: PyTree, state: State) -> tuple[PyTree, State]:
    total = state.counts.sum()
    prior = jnp.where(total > 0, state.counts / jnp.maximum(total, 1), state.prior)
    return params, State(prior, jnp.zeros_like(prior))


def _loss(
    output: Output, batch: Batch, context: Context, *, beta: float, ramp: float, sieve_from: float
) -> tuple[jax.Array, State]:
    prior, counts = context.state
    kept = batch.where & ((context.progress < sieve_from) | sieve(output.logits, batch.y))
    alpha = beta * ramp_up(context.progress, ramp)
    losses = expected_peer_loss(
        output.logits, batch.y, alpha=alpha, prior=prior, epsilon=_EPSILON, where=kept
    )
    return masked_mean(losses, kept), State(prior, counts.at[batch.y].add(kept))
