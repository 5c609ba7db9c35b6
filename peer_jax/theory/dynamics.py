"""Gradient descent on the exact correlation risk, and what one step does to the predictions.

The base loss is `-log(h + epsilon)`, as in `peer_jax.peer_loss`. A model is a function from its
parameters to the `[X, K]` logits of all inputs. By default the parameters are those logits, which
is the thesis's model of unlimited capacity.
"""

from collections.abc import Callable
from typing import Any

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from peer_jax.theory.tables import as_float, correlation_weights

Params = Any


def _free_logits(params: Params) -> jax.Array:
    return params


def _descent(
    model: Callable[[Params], jax.Array], params: Params, weights: jax.Array, epsilon: ArrayLike
) -> Params:
    """Minus the risk's gradient: the sum over (x', y') in equation 3.1."""
    logits, pull_back = jax.vjp(model, params)
    chex.assert_equal_shape([logits, weights])
    h = jax.nn.softmax(as_float(logits))
    # Without a floor the factor is 1, even where h has underflowed.
    pull = weights * jnp.where(epsilon == 0, 1, h / (h + jnp.where(epsilon == 0, 1, epsilon)))
    return pull_back((pull - h * pull.sum(axis=1, keepdims=True)).astype(logits.dtype))[0]


def posterior_variation(
    joint: ArrayLike,
    params: Params,
    *,
    model: Callable[[Params], jax.Array] = _free_logits,
    alpha: ArrayLike = 1.0,
    epsilon: ArrayLike = 1e-5,
    learning_rate: ArrayLike = 1.0,
) -> jax.Array:
    """The first-order change of h_y(x) in one step of gradient descent, as `[X, K]`.

        dh_y(x) = h_y(x) eta sum_{x', y'} w(x', y') f(x', y') sum_i G_i(x, y) G_i(x', y')

    Here w are the `correlation_weights`, G_i is the derivative of log h by parameter i, and
    f = h / (h + epsilon). No Jacobian is formed, so a large network costs only a few passes.

    Li (2020), equation 3.1, which is the case `alpha=1, epsilon=0`.
    """
    with jax.default_matmul_precision("highest"):
        step = _descent(model, params, correlation_weights(joint, alpha=alpha), epsilon)
        logits, change = jax.jvp(model, (params,), (step,))
    h = jax.nn.softmax(as_float(logits))
    return learning_rate * h * (change - (h * change).sum(axis=1, keepdims=True))


def risk_variation(
    joint: ArrayLike,
    posterior: ArrayLike,
    variation: ArrayLike,
    *,
    alpha: ArrayLike = 1.0,
    epsilon: ArrayLike = 1e-5,
) -> jax.Array:
    """The first-order change of the risk when `posterior` moves by `variation`, both `[X, K]`.

        dR = -sum_{x, y} dh_y(x) w(x, y) / (h_y(x) + epsilon)

    Li (2020), equation 3.2, which is the case `alpha=1, epsilon=0`.
    """
    weights = correlation_weights(joint, alpha=alpha)
    posterior, variation = as_float(posterior), as_float(variation)
    chex.assert_equal_shape([weights, posterior, variation])
    moved = weights * variation
    return -jnp.sum(moved / jnp.where(moved == 0, 1, posterior + epsilon))


def simulate(
    joint: ArrayLike,
    params: Params,
    *,
    model: Callable[[Params], jax.Array] = _free_logits,
    alpha: ArrayLike | Callable[[jax.Array], ArrayLike] = 1.0,
    epsilon: ArrayLike = 1e-5,
    learning_rate: ArrayLike = 1.0,
    steps: int = 1000,
    record_every: int = 1,
) -> jax.Array:
    """Follows gradient descent on the exact risk, and returns the path on the simplices.

    Args:
      joint: P(x, y), `[X, K]`.
      params: where to start. Without a `model`, the `[X, K]` logits.
      model: parameters to `[X, K]` logits.
      alpha: a number, or a schedule of the step such as `peer_jax.alpha_schedule`.
      epsilon: the floor inside the logarithm.
      learning_rate: the step size. Free logits at x move in proportion to P(x).
      steps: how many to take, a multiple of `record_every`. Both are static under `jit`.
      record_every: steps between the records.

    Returns:
      h_y(x) as `[steps // record_every + 1, X, K]`, from the start to the end.

    >>> path = simulate(jnp.array([[3, 1], [1, 3]]), jnp.zeros((2, 2)), steps=100)
    >>> path[-1].round().tolist()
    [[1.0, 0.0], [0.0, 1.0]]
    """
    if steps < 0 or record_every < 1 or steps % record_every:
        raise ValueError(
            "steps must be a non-negative multiple of record_every, which must be at least 1; "
            f"got {steps=} and {record_every=}."
        )

    def step(index: jax.Array, params: Params) -> Params:
        weights = correlation_weights(joint, alpha=alpha(index) if callable(alpha) else alpha)
        descent = _descent(model, params, weights, epsilon)
        return jax.tree.map(lambda value, move: value + learning_rate * move, params, descent)

    def stretch(params: Params, first: jax.Array) -> tuple[Params, jax.Array]:
        params = jax.lax.fori_loop(0, record_every, lambda i, p: step(first + i, p), params)
        return params, model(params)

    params = jax.tree.map(as_float, params)
    with jax.default_matmul_precision("highest"):
        _, logits = jax.lax.scan(stretch, params, jnp.arange(0, steps, record_every))
        return jax.nn.softmax(jnp.concatenate([model(params)[None], logits]))
