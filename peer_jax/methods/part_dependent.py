"""Part-dependent noise: `T(x)` mixes one matrix a part, with the weights that mix x's parts.

Reference: Xia et al., "Part-dependent Label Noise: Towards Instance-dependent Label Noise",
NeurIPS 2020.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import optax

from peer_jax import noise
from peer_jax.methods.options import require_range
from peer_jax.methods.t_revision import fixed_then_revised, require_revision_options
from peer_jax.methods.warmup import smoothed, warm_up_and_estimate
from peer_jax.training.stage import Batch, Problem, Stages


@partial(jax.jit, static_argnames=("parts", "rounds"))
def part_weights(key: jax.Array, features: jax.Array, parts: int, rounds: int = 50) -> jax.Array:
    """Weights `[N, parts]` on the simplex, from a non-negative factorisation of `features`.

    A feature that takes negative values is shifted up first.
    """
    features = features.astype(jnp.float32)
    features -= jnp.minimum(features.min(axis=0, keepdims=True), 0)
    weight_key, part_key = jax.random.split(key)

    def update(_: int, factors: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        weights, basis = factors
        basis *= (weights.T @ features) / ((weights.T @ weights) @ basis + 1e-12)
        weights *= (features @ basis.T) / (weights @ (basis @ basis.T) + 1e-12)
        weights += 1e-12  # An all-zero row gets equal weights.
        return weights / weights.sum(axis=1, keepdims=True), basis

    start = (
        jax.random.uniform(weight_key, (len(features), parts)),
        jax.random.uniform(part_key, (parts, features.shape[1])),
    )
    return jax.lax.fori_loop(0, rounds, update, start)[0]


def fit_parts(
    weights: np.ndarray,
    probabilities: np.ndarray,
    anchors: list[np.ndarray],
    centre: jax.Array,
    *,
    ridge: float = 0.01,
) -> jax.Array:
    """Row-stochastic matrices `[parts, K, K]` whose mixtures match the predictions at anchors.

    For class `i` this minimises the mean of `|probabilities[a] - weights[a] @ P[:, i]|²` over its
    anchors `a`. A class's anchors hardly use most parts, so `ridge` pulls rows towards `centre`.
    """
    identity = np.eye(weights.shape[1])
    grams = np.stack([weights[rows].T @ weights[rows] / len(rows) for rows in anchors])
    targets = np.stack([weights[rows].T @ probabilities[rows] / len(rows) for rows in anchors])
    pulled = targets + ridge * np.asarray(centre)[:, None]
    return _simplex_least_squares(grams + ridge * identity, pulled).swapaxes(0, 1)


@jax.jit
@jax.vmap
def _simplex_least_squares(gram: jax.Array, target: jax.Array) -> jax.Array:
    """Accelerated projected gradient descent. The largest row sum bounds the curvature."""
    project = jax.vmap(optax.projections.projection_simplex)

    def step(count: int, carry: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        rows, previous = carry
        ahead = rows + count / (count + 3) * (rows - previous)
        return project(ahead - (gram @ ahead - target) / gram.sum(axis=1).max()), rows

    start = project(target)
    return jax.lax.fori_loop(0, 200, step, (start, start))[0]


def mix_parts(weights: jax.Array, part_matrices: jax.Array) -> jax.Array:
    """Each example's T, `[N, K, K]`."""
    return jnp.einsum("np,pij->nij", weights, part_matrices, precision="highest")


def stages(
    problem: Problem,
    *,
    warmup: float = 0.3,
    revision: float = 0.2,
    parts: int = 10,
    ridge: float = 0.01,
    correction: str = "reweighted",
    travel: float = 0.035,
) -> Stages:
    """Warms up, fits the parts' matrices, trains with `T(x)` fixed, then revises it."""
    require_revision_options(warmup, revision, correction, travel)
    require_range("parts", parts, 1)
    require_range("ridge", ridge, 0)
    trained, centre = yield from warm_up_and_estimate(problem, warmup)
    if trained is None:
        raise ValueError("part_dependent takes its parts from the warm-up. Set warmup above 0.")
    probabilities = np.asarray(trained.probabilities())
    weights = np.asarray(part_weights(problem.key, trained.outputs().features, parts))
    anchors = noise.anchor_rows(probabilities)
    matrices = smoothed(fit_parts(weights, probabilities, anchors, centre, ridge=ridge))
    class_weights = np.stack([weights[rows].mean(axis=0) for rows in anchors])
    reported = np.einsum("ip,pij->ij", class_weights, matrices)
    yield from fixed_then_revised(
        trained,
        (jnp.asarray(reported), (jnp.asarray(weights), matrices)),
        _batch_transitions,
        shares=(1 - warmup - revision, revision),
        correction=correction,
        travel=travel,
    )


def _batch_transitions(state: tuple, batch: Batch) -> jax.Array:
    _, (weights, matrices) = state
    return mix_parts(weights[batch.index], matrices)
