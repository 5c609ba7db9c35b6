"""Which weights of the peer term undo a given label noise."""

from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from peer_jax.theory.risk import bayes_classifier
from peer_jax.theory.tables import ROUNDING, marginal_product, noisy_joint, normalise


class Interval(NamedTuple):
    """The open interval from `lower` to `upper`. Either end may be infinite."""

    lower: jax.Array
    upper: jax.Array

    @property
    def is_empty(self) -> jax.Array:
        return ~(self.lower < self.upper)


def _lead(table: jax.Array, best: jax.Array) -> jax.Array:
    """How far column `best[x]` of each row is above every column, with ties made exact."""
    chosen = jnp.take_along_axis(table, best[:, None], axis=1)
    return jnp.where(jnp.abs(chosen - table) <= ROUNDING * chosen, 0, chosen - table)


def recovery_interval(joint: ArrayLike, transition: ArrayLike) -> Interval:
    """The alphas whose correlation-optimal classifier on noisy labels is the clean Bayes one.

    The clean class must beat each rival at each x, and each of those is a linear inequality in
    alpha. The ends are NaN if the arguments are not distributions.

    Args:
      joint: `[X, K]`, of x and the clean label.
      transition: `[K, K]`, P(noisy j | clean i).
    """
    noisy, best = noisy_joint(joint, transition), bayes_classifier(joint)
    gap, slope = _lead(noisy, best), _lead(marginal_product(noisy), best)
    rival = (jnp.arange(noisy.shape[1])[None, :] != best[:, None]) & noisy.any(1, keepdims=True)
    crossing = gap / jnp.where(slope == 0, 1, slope)
    lower = jnp.max(crossing, where=rival & (slope < 0), initial=-jnp.inf)
    upper = jnp.min(crossing, where=rival & (slope > 0), initial=jnp.inf)
    hopeless = jnp.any(rival & (slope == 0) & (gap <= 0))
    invalid = jnp.isnan(noisy).any()
    return Interval(
        lower=jnp.select([invalid, hopeless], [jnp.nan, jnp.inf], lower),
        upper=jnp.select([invalid, hopeless], [jnp.nan, -jnp.inf], upper),
    )


def alpha_interval(transition: ArrayLike, prior: ArrayLike) -> Interval:
    """`recovery_interval` for separable classes, which need only T and the clean class prior.

    Inside it, `argmax_j(T[i, j] - alpha * pi[j])` is i for every class i, where `pi = prior @ T`.

    >>> sparse_high = jnp.kron(jnp.eye(5), jnp.array([[0.3, 0.7], [0.2, 0.8]]))
    >>> [round(float(end), 3) for end in alpha_interval(sparse_high, jnp.full(10, 0.1))]
    [4.0, 6.0]
    """
    prior = normalise(prior)
    chex.assert_rank(prior, 1)
    return recovery_interval(jnp.diag(prior), transition)


def alpha_upper_bound(joint: ArrayLike) -> jax.Array:
    """min over x of max over y of P(y|x) / P(y).

    Below it, some label has a positive weight at every x. Pass the joint that is trained on,
    with its noise.

    >>> round(float(alpha_upper_bound(jnp.eye(10))), 3)
    10.0

    Li (2020), section 3.4.4, which prints a minimum over y.
    """
    product = marginal_product(joint)
    ratio = normalise(joint) / jnp.where(product == 0, 1, product)
    bound = jnp.min(ratio.max(axis=1), where=product.any(axis=1), initial=jnp.inf)
    return jnp.where(jnp.isnan(product).any(), jnp.nan, bound)
