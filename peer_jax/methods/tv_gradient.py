"""Learn T by gradient, while pushing predictions apart in total variation.

Many pairs `(p, T)` give the same `p T`. The true `p` is the most spread out of them.

Reference: Zhang, Niu and Sugiyama, "Learning Noise Transition Matrix from Only Noisy Labels via
Total Variation Regularization", ICML 2021.
"""

import jax
import jax.numpy as jnp
import numpy as np

from peer_jax import noise
from peer_jax.losses import forward_loss
from peer_jax.methods.options import bind, require_range
from peer_jax.methods.schedules import travelling_adam
from peer_jax.models.interface import Output, PyTree
from peer_jax.training.stage import Batch, Context, Problem, Stage, Stages, masked_mean


def pairwise_variation(key: jax.Array, probabilities: jax.Array, where: jax.Array) -> jax.Array:
    """The mean of `|p_a - p_b|_1 / 2` over pairs drawn with replacement from the `where` rows."""
    first, second = jax.random.choice(key, len(where), (2, len(where)), p=where.astype(float))
    return jnp.abs(probabilities[first] - probabilities[second]).sum(axis=1).mean() / 2


def total_variation_loss(
    key: jax.Array,
    logits: jax.Array,
    labels: jax.Array,
    transition: jax.Array,
    where: jax.Array,
    *,
    gamma: float = 0.1,
) -> jax.Array:
    """The batch's mean forward loss, less `gamma` times its pairwise variation."""
    fit = masked_mean(forward_loss(logits, labels, transition, where=where), where)
    return fit - gamma * pairwise_variation(key, jax.nn.softmax(logits), where)


def initial_transition(problem: Problem) -> np.ndarray:
    """Where a learnt T starts: near the user's, or with half of each row on the diagonal.

    Two classes start at 0.75, since half would make the labels independent of the prediction.
    """
    size = problem.num_classes
    if problem.transition is not None:
        return 0.999 * problem.transition + 0.001 / size
    return noise.symmetric_transition(size, min(0.5, 0.75 * (1 - 1 / size) - 0.125))


def stages(problem: Problem, *, gamma: float = 0.1, travel: float = 80.0) -> Stages:
    """Learns the network and the logits of T together. `gamma=0` is the unregularised solution."""
    require_range("gamma", gamma, 0)
    require_range("travel", travel, 0)
    yield Stage(
        "tv_gradient",
        bind(_loss, gamma=gamma),
        params=jnp.asarray(np.log(initial_transition(problem)), jnp.float32),
        optimizer=travelling_adam(travel),
        transition=lambda params, _: jax.nn.softmax(params),
    )


def _loss(
    output: Output, batch: Batch, context: Context, *, gamma: float
) -> tuple[jax.Array, PyTree]:
    transition = jax.nn.softmax(context.params)
    value = total_variation_loss(
        context.key, output.logits, batch.y, transition, batch.where, gamma=gamma
    )
    return value, context.state
