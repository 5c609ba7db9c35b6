"""VolMinNet: learn the T of least volume whose rows enclose all the noisy posteriors.

Reference: Li et al., "Provably End-to-end Label-Noise Learning without Anchor Points", ICML 2021.
"""

import jax
import jax.numpy as jnp
import numpy as np

from peer_jax.losses import forward_loss
from peer_jax.methods.options import bind, require_range
from peer_jax.methods.schedules import travelling_adam
from peer_jax.methods.tv_gradient import initial_transition
from peer_jax.models.interface import Output, PyTree
from peer_jax.training.stage import Batch, Context, Problem, Stage, Stages, masked_mean


@jax.jit
def dominant_transition(weights: jax.Array) -> jax.Array:
    """Normalised rows of 1 on the diagonal and `sigmoid(weights)` off it."""
    entries = jnp.where(jnp.eye(len(weights), dtype=bool), 1, jax.nn.sigmoid(weights))
    return entries / entries.sum(axis=1, keepdims=True)


def log_volume(transition: jax.Array) -> jax.Array:
    """`log|det T|`, with singular values floored at 0.001 so that a singular T stays finite."""
    gram = jnp.matmul(transition, transition.T, precision="highest")
    return jnp.linalg.slogdet(gram + 1e-6 * jnp.eye(len(gram)))[1] / 2


def stages(problem: Problem, *, weight: float = 0.004, travel: float = 80.0) -> Stages:
    """Learns the network and T together, on the forward loss plus `weight * log|det T|`."""
    require_range("weight", weight, 0)
    require_range("travel", travel, 0)
    start = initial_transition(problem)
    ratios = np.minimum(start / np.diag(start)[:, None], 0.99)
    yield Stage(
        "volmin",
        bind(_loss, weight=weight),
        params=jnp.asarray(np.log(ratios / (1 - ratios)), jnp.float32),
        optimizer=travelling_adam(travel),
        transition=lambda params, _: dominant_transition(params),
    )


def _loss(
    output: Output, batch: Batch, context: Context, *, weight: float
) -> tuple[jax.Array, PyTree]:
    transition = dominant_transition(context.params)
    losses = forward_loss(output.logits, batch.y, transition, where=batch.where)
    return masked_mean(losses, batch.where) + weight * log_volume(transition), context.state
