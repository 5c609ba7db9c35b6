"""Total-variation regularisation, with T drawn from a Dirichlet posterior that counts confusions.

Reference: Zhang, Niu and Sugiyama, "Learning Noise Transition Matrix from Only Noisy Labels via
Total Variation Regularization", ICML 2021.
"""

import jax
import jax.numpy as jnp
import numpy as np

from peer_jax.methods.options import bind, require_range
from peer_jax.methods.tv_gradient import total_variation_loss
from peer_jax.models.interface import Output, PyTree
from peer_jax.training.stage import Batch, Context, Problem, Stage, Stages

# What each row of the concentration gains over a whole run: 2,000 steps of 0.01 * 512 / 10.
_TOTAL_GAIN = 1024.0


def sample_transition(key: jax.Array, concentration: jax.Array) -> jax.Array:
    """Draws each row from its Dirichlet. A zero concentration gives a tiny probability."""
    logits = jax.random.loggamma(key, jnp.maximum(concentration, 1e-3))
    return jnp.maximum(jax.nn.softmax(logits), 1e-12)


def sampled_confusion(
    key: jax.Array, logits: jax.Array, labels: jax.Array, where: jax.Array
) -> jax.Array:
    """Counts `[K, K]` of a class drawn from each prediction, against the row's label."""
    size = logits.shape[-1]
    return jnp.zeros((size, size)).at[jax.random.categorical(key, logits), labels].add(where)


def stages(
    problem: Problem, *, gamma: float = 0.1, concentration: float = 10.0, horizon: float = 0.5
) -> Stages:
    """Starts from `concentration` times the identity, or times the user's T.

    Counts fade by a factor of e over `horizon`, a share of the run.
    """
    require_range("gamma", gamma, 0)
    require_range("concentration", concentration, 1e-3)
    require_range("horizon", horizon, 1e-3)
    size, steps = problem.num_classes, problem.epochs * problem.steps_per_epoch
    decay = float(np.exp(-1 / (horizon * steps)))
    gain = _TOTAL_GAIN * size / (problem.epochs * len(problem.labels))
    start = np.eye(size) if problem.transition is None else problem.transition
    yield Stage(
        "tv_dirichlet",
        bind(_loss, gamma=gamma, decay=decay, gain=gain),
        state=jnp.asarray(concentration * start, jnp.float32),
        transition=_posterior_mean,
    )


@jax.jit
def _posterior_mean(params: PyTree, concentration: jax.Array) -> jax.Array:
    concentration += 1e-12 * jnp.eye(len(concentration))  # A row that was never counted fades.
    return concentration / concentration.sum(axis=1, keepdims=True)


def _loss(
    output: Output, batch: Batch, context: Context, *, gamma: float, decay: float, gain: float
) -> tuple[jax.Array, PyTree]:
    row_key, pair_key, class_key = jax.random.split(context.key, 3)
    transition = sample_transition(row_key, context.state)
    value = total_variation_loss(
        pair_key, output.logits, batch.y, transition, batch.where, gamma=gamma
    )
    counts = sampled_confusion(class_key, output.logits, batch.y, batch.where)
    return value, decay * context.state + gain * counts
