"""The one loss that learners, their blend and the calibration all minimise.

It takes logits in slabs of a fixed size, so that it is compiled once for a number of classes,
whatever the rows and features. Everything before the logits is linear.
"""

import jax
import jax.numpy as jnp
import numpy as np

from peer_jax.losses import cross_entropy, forward_loss

SLABS = 5  # A call's: one for each fold.
PRIOR_STRENGTH = 3.0  # A given class prior outweighs the labels, which it exists to contradict.
_ROWS_FOR_A_SHARE = 30  # A class, in a slab. With fewer, its share there is mostly chance.


def slab_rows(classes: int) -> int:
    """Fewer with many classes, so that a slab stays in cache."""
    return 2048 if classes <= 100 else 256


def in_slabs(values: np.ndarray, count: int, rows: int) -> np.ndarray:
    """`[count, rows, ...]`, dealt in turn and padded with zeros.

    >>> in_slabs(np.array([1, 2, 3, 4, 5]), 2, 3).tolist()
    [[1, 3, 5], [2, 4, 0]]
    """
    padded = np.pad(values, [(0, count * rows - len(values))] + [(0, 0)] * (values.ndim - 1))
    return padded.reshape(rows, count, *values.shape[1:]).swapaxes(0, 1)


def _loss(
    logits: jax.Array, labels: jax.Array, weights: jax.Array, transition: jax.Array, pull: jax.Array
) -> jax.Array:
    total = weights.sum() + 1e-9
    shares = (weights[:, None] * jax.nn.softmax(logits)).sum(axis=0) / total
    drift = (pull * jnp.log((pull / (pull.sum() + 1e-9) + 1e-9) / (shares + 1e-9))).sum()
    trust = jnp.minimum(total / (_ROWS_FOR_A_SHARE * len(pull)), 1)
    return (weights * forward_loss(logits, labels, transition)).sum() + trust * total * drift


@jax.jit
@jax.value_and_grad
def loss_and_slopes(
    logits: jax.Array, labels: jax.Array, weights: jax.Array, *noise: jax.Array
) -> jax.Array:
    """The summed forward loss, plus a term that keeps every class in use, and its gradient.

    Without that term, dropping one class of a heavily flipped pair would save its weights at
    little cost. Like the peer term, it rewards predictions for differing between rows.

    Args:
      logits: `[slabs, rows, K]`.
      labels, weights: `[slabs, rows]`.
      noise: T and `pull` `[K]`. That is the classes' shares times a strength, which may be 0, and
        the term is `KL(pull ‖ mean probabilities)` a row. Without them the loss is cross-entropy,
        which is up to four times as fast as the same through an identity matrix.
    """
    if not noise:
        return (weights * cross_entropy(logits, labels)).sum()
    return jax.vmap(_loss, (0, 0, 0, None, None))(logits, labels, weights, *noise).sum()
