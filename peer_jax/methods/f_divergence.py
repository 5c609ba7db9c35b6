"""Peer loss as a variational f-divergence between matched and independent (x, label) pairs.

Reference: Wei and Liu, "When Optimizing f-divergence is Robust with Label Noise", ICLR 2021.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp

from peer_jax.methods.options import bind, require_choice
from peer_jax.methods.warmup import warm_up
from peer_jax.models.interface import Output
from peer_jax.training.stage import Batch, Context, Problem, Stage, Stages, masked_mean

_Function = Callable[[jax.Array], jax.Array]

# Name -> (g, the conjugate f* of g), as functions of a probability.
DIVERGENCES: dict[str, tuple[_Function, _Function]] = {
    "total_variation": (lambda v: jnp.tanh(v) / 2, lambda v: jnp.tanh(v) / 2),
    "jensen_shannon": (
        lambda v: jnp.log(2) - jax.nn.softplus(-v),
        lambda v: jax.nn.softplus(v) - jnp.log(2),
    ),
    "kl": (lambda v: v, lambda v: jnp.exp(v - 1)),
    "pearson": (lambda v: v, lambda v: v + v**2 / 4),
    "jeffrey": (lambda v: v, lambda v: v + v**2 / 4 + v**3 / 16),
}


def f_divergence_loss(
    logits: jax.Array, labels: jax.Array, prior: jax.Array, *, divergence: str = "total_variation"
) -> jax.Array:
    """`-g(p[label]) + sum_j prior[j] f*(g(p[j]))` for each example. It is bounded."""
    require_choice("divergence", divergence, DIVERGENCES)
    matched, independent = DIVERGENCES[divergence]
    probabilities = jax.nn.softmax(logits.astype(jnp.float32))
    own = jnp.take_along_axis(probabilities, labels[..., None], axis=-1)[..., 0]
    return jnp.matmul(independent(probabilities), prior, precision="highest") - matched(own)


def stages(problem: Problem, *, divergence: str = "total_variation", warmup: float = 0.3) -> Stages:
    """Warms up, since a bounded loss learns slowly from scratch, then maximises the divergence."""
    require_choice("divergence", divergence, DIVERGENCES)
    warm = yield from warm_up(warmup)
    prior = jnp.asarray(problem.label_prior, jnp.float32)
    yield Stage(
        "f_divergence",
        bind(_loss, divergence=divergence),
        share=1 - warmup,
        state=prior,
        start=warm,
    )


def _loss(
    output: Output, batch: Batch, context: Context, *, divergence: str
) -> tuple[jax.Array, jax.Array]:
    losses = f_divergence_loss(output.logits, batch.y, context.state, divergence=divergence)
    return masked_mean(losses, batch.where), context.state
