"""Probability tables: the arithmetic that every other module of the theory shares.

A `joint` is `[X, K]`, with `joint[x, y] = P(x, y)`. It may hold counts, which are normalised.
A `posterior` is `[X, K]`, with `posterior[x, y] = h_y(x)`. A `transition` is `[K, K]`, with
`transition[i, j] = P(noisy j | clean i)`.
"""

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

# Probabilities that differ by less than this share of their size count as equal.
ROUNDING = 1e-5


def as_float(values: ArrayLike) -> jax.Array:
    """`values` in at least float32."""
    values = jnp.asarray(values)
    return values.astype(jnp.promote_types(values.dtype, jnp.float32))


def normalise(table: ArrayLike) -> jax.Array:
    """Counts or probabilities scaled to sum to 1. NaN if any is negative or all are zero."""
    table = as_float(table)
    return jnp.where((table >= 0).all(), table / table.sum(), jnp.nan)


def distributions(rows: ArrayLike) -> jax.Array:
    """`rows` as they are if each is a distribution, and otherwise NaN."""
    rows = jnp.asarray(rows)
    slack = max(1e-3, float(jnp.finfo(jnp.result_type(rows, float)).eps))
    rows = as_float(rows)
    valid = (rows >= 0).all() & (jnp.abs(rows.sum(axis=-1) - 1) <= slack).all()
    return jnp.where(valid, rows, jnp.nan)


def matmul(left: ArrayLike, right: ArrayLike) -> jax.Array:
    """A matrix product that accelerators do not round to fewer bits."""
    return jnp.matmul(as_float(left), as_float(right), precision="highest")


def weighted_log(weights: jax.Array, values: jax.Array) -> jax.Array:
    """`weights * log(values)`, where 0 log 0 is 0 and has a finite gradient."""
    return weights * jnp.log(jnp.where((weights == 0) & (values == 0), 1, values))


def marginal_product(joint: ArrayLike) -> jax.Array:
    """P(x) P(y), the distribution of a peer input with a peer label."""
    joint = normalise(joint)
    chex.assert_rank(joint, 2)
    return joint.sum(axis=1, keepdims=True) * joint.sum(axis=0, keepdims=True)


def correlation_weights(joint: ArrayLike, *, alpha: ArrayLike = 1.0) -> jax.Array:
    """P(x, y) - alpha P(x) P(y), the weight of each loss in the expected alpha-peer loss.

    >>> correlation_weights(jnp.array([[3, 1], [1, 3]])).tolist()
    [[0.125, -0.125], [-0.125, 0.125]]
    """
    chex.assert_rank(jnp.asarray(alpha), 0)
    return normalise(joint) - alpha * marginal_product(joint)


def correlation_signs(joint: ArrayLike, *, alpha: ArrayLike = 1.0) -> jax.Array:
    """The sign of each correlation weight: 1, -1, or 0 where it is only rounding error."""
    weights = correlation_weights(joint, alpha=alpha)
    return jnp.where(jnp.abs(weights) <= ROUNDING * normalise(joint), 0, jnp.sign(weights))


def noisy_joint(joint: ArrayLike, transition: ArrayLike) -> jax.Array:
    """The joint of x and the noisy label, under class-conditional noise.

    NaN unless the rows of `transition` are distributions: the thesis prints the transpose.

    >>> noisy_joint(jnp.eye(2), jnp.array([[0.75, 0.25], [0.5, 0.5]])).tolist()
    [[0.375, 0.125], [0.25, 0.25]]
    """
    joint, transition = normalise(joint), distributions(transition)
    chex.assert_rank(joint, 2)
    chex.assert_shape(transition, (joint.shape[1], joint.shape[1]))
    return matmul(joint, transition)
