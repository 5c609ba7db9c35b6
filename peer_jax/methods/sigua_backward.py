"""SIGUA on backward correction: a negative loss signals memorisation, so ascend on it.

Reference: Han et al., "SIGUA: Forgetting May Make Learning with Noisy Labels More Robust",
ICML 2020.
"""

import jax
import jax.numpy as jnp

from peer_jax.methods.backward import corrected_stages
from peer_jax.methods.options import bind, require_range
from peer_jax.training.stage import Problem, Stages


def reverse_negatives(losses: jax.Array, *, gamma: float = 1.0) -> jax.Array:
    """Keeps each non-negative loss, and turns a negative one into `-gamma` times itself.

    >>> reverse_negatives(jnp.array([2.0, -1.0]), gamma=0.5).tolist()
    [2.0, 0.5]
    """
    return jnp.where(losses >= 0, losses, -gamma * losses)


def stages(
    problem: Problem,
    *,
    warmup: float = 0.3,
    estimator: str = "anchors",
    gamma: float = 1.0,
    epsilon: float = 0.01,
) -> Stages:
    """Backward correction, with gradient ascent of weight `gamma` on negative losses."""
    require_range("gamma", gamma, 0, 1)
    adjust = bind(reverse_negatives, gamma=gamma)
    return corrected_stages(problem, "sigua_backward", adjust, warmup, estimator, epsilon)
