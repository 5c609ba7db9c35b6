"""Where the dynamics come to rest, and which of those states attract.

The risk at x is `-sum_y w_y log(h_y + epsilon)`, with w the `correlation_weights`. Mass given to
label y lowers it at the rate `w_y / (h_y + epsilon)`, the label's gain. A state is steady when all
labels with mass have the same gain.

`epsilon=0` gives the thesis's formulas, which are limits for a vanishing floor. Gradient descent
with no floor at all does not stop at them: see docs/theory.md.
"""

import enum
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from peer_jax.theory.tables import as_float, correlation_signs, correlation_weights, normalise


class Case(enum.IntEnum):
    """The signs of the weights of the labels that a state gives mass to."""

    POSITIVE = 0  # Positive at every x.
    NEGATIVE = 1  # Negative at every x.
    MIXED = 2  # Positive at some x and negative at the others.
    UNSETTLED = 3  # Some x has both signs, or a weight of 0.


class Stability(NamedTuple):
    """Booleans `[X]`, each implied by the next."""

    steady: jax.Array
    stable_on_face: jax.Array  # A strict local minimum among states with the same support.
    stable: jax.Array  # And no label outside the support would gain by entering it.


def steady_state(
    joint: ArrayLike, support: ArrayLike, *, alpha: ArrayLike = 1.0, epsilon: ArrayLike = 1e-5
) -> jax.Array:
    """The steady state with mass on exactly the labels in `support`, a boolean `[X, K]`.

    On the support, `h + epsilon` is proportional to |w|. Every vertex is steady. A row is NaN
    where its face holds no isolated steady state, as when the weights differ in sign.

    Li (2020), section 3.4.2.
    """
    weights, support = correlation_weights(joint, alpha=alpha), jnp.asarray(support, bool)
    chex.assert_equal_shape([weights, support])
    size = support.sum(axis=1, keepdims=True)
    shares = weights / weights.sum(axis=1, keepdims=True, where=support)
    h = jnp.where(size == 1, 1, shares * (1 + size * epsilon) - epsilon)
    exists = (size > 0) & (h > 0).all(axis=1, keepdims=True, where=support)
    return jnp.where(exists & ~jnp.isnan(weights), jnp.where(support, h, 0), jnp.nan)


def optimal_posterior(
    joint: ArrayLike, *, alpha: ArrayLike = 1.0, epsilon: ArrayLike = 1e-5
) -> jax.Array:
    """The state of least risk, `[X, K]`. For a small floor it is max(w, 0), normalised.

    Where some weight is positive it is the only stable state. Where none is, it is the vertex of
    the largest weight.

    >>> joint = jnp.array([[0.5, 0.4, 0.06, 0.04], [0.0, 0.1, 0.44, 0.46]])
    >>> [round(float(h), 3) for h in optimal_posterior(joint)[0]]
    [0.625, 0.375, 0.0, 0.0]
    """
    weights = correlation_weights(joint, alpha=alpha)
    ranked = jnp.sort(weights, axis=1, descending=True)
    size = jnp.arange(1, weights.shape[1] + 1)[None, :]
    # The k-th label belongs if it would have mass in the steady state of the first k.
    belongs = (ranked > 0) & (ranked * (1 + size * epsilon) > epsilon * ranked.cumsum(axis=1))
    smallest = jnp.min(ranked, axis=1, keepdims=True, where=belongs, initial=jnp.inf)
    support = (weights >= smallest) | (size - 1 == weights.argmax(axis=1, keepdims=True))
    return steady_state(joint, support, alpha=alpha, epsilon=epsilon)


def _support(posterior: jax.Array, threshold: ArrayLike) -> jax.Array:
    return posterior > threshold * posterior.max(axis=1, keepdims=True)


def classify_state(
    joint: ArrayLike, posterior: ArrayLike, *, alpha: ArrayLike = 1.0, threshold: ArrayLike = 0.01
) -> jax.Array:
    """The `Case` of a state, as an integer scalar. Inputs of probability 0 do not count.

    A softmax never reaches 0, so a label has mass when it holds more than `threshold` times that
    of the likeliest label.

    >>> Case(int(classify_state(jnp.eye(2), jnp.array([[1.0, 0.0], [1.0, 0.0]])))).name
    'MIXED'

    Li (2020), section 3.4.2.
    """
    signs, posterior = correlation_signs(joint, alpha=alpha), as_float(posterior)
    chex.assert_equal_shape([signs, posterior])
    support, occurs = _support(posterior, threshold), normalise(joint).any(axis=1)
    positive, negative = (
        support.any(axis=1) & (signs == sign).all(axis=1, where=support) for sign in (1, -1)
    )
    return jnp.select(
        [rows.all(where=occurs) for rows in (positive, negative, positive | negative)],
        [int(Case.POSITIVE), int(Case.NEGATIVE), int(Case.MIXED)],
        int(Case.UNSETTLED),
    )


def stability(
    joint: ArrayLike,
    posterior: ArrayLike,
    *,
    alpha: ArrayLike = 1.0,
    epsilon: ArrayLike = 1e-5,
    threshold: ArrayLike = 0.0,
    tolerance: ArrayLike = 1e-3,
) -> Stability:
    """Whether the state at each x is steady, and whether it attracts its neighbours.

    Args:
      joint: P(x, y), `[X, K]`.
      posterior: the state, `[X, K]`.
      alpha: the weight of the peer term.
      epsilon: the floor inside the logarithm.
      threshold: as in `classify_state`. Raise it for a state that `simulate` reached.
      tolerance: how far an entry may be from that of the exact steady state.

    Li (2020), section 3.4.3, where "stable" means `stable_on_face`.
    """
    weights, posterior = correlation_weights(joint, alpha=alpha), as_float(posterior)
    chex.assert_equal_shape([weights, posterior])
    signs, support = correlation_signs(joint, alpha=alpha), _support(posterior, threshold)
    size = support.sum(axis=1, keepdims=True)
    exact = steady_state(joint, support, alpha=alpha, epsilon=epsilon)
    flat = support.any(axis=1) & (signs == 0).all(axis=1, where=support)
    steady = flat | (jnp.abs(posterior - exact) <= tolerance).all(axis=1)
    # -w log(h + epsilon) is convex in h just when w is positive.
    on_face = steady & ((size[:, 0] == 1) | (signs == 1).all(axis=1, where=support))
    gain = weights.sum(axis=1, keepdims=True, where=support) / (1 + size * epsilon)
    resists = (weights < epsilon * gain).all(axis=1, where=~support)
    return Stability(steady, on_face, on_face & resists)
