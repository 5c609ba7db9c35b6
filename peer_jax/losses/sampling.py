"""Peer sampling."""

import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

from peer_jax.losses.contract import check_mask, on_any_mesh


@on_any_mesh
def sample_peers(
    key: jax.Array, batch_size: int, *, where: ArrayLike | None = None
) -> tuple[jax.Array, jax.Array]:
    """Draws, for each row, the row that lends its input and the row that lends its label.

    Each pair is uniform over the ordered pairs of two different unmasked rows. The inputs are a
    random rotation of those rows, so each is used exactly once, which lowers the variance. With
    fewer than two such rows there is no pair, and the two indices are equal.

    Args:
      key: a JAX random key.
      batch_size: the number of rows.
      where: booleans `[batch_size]`; a false row is never drawn.

    Returns:
      `(input_index, label_index)`, each int32 `[batch_size]`.

    >>> inputs, labels = sample_peers(jax.random.key(0), 8)
    >>> bool((inputs != labels).all())
    True
    """
    where = check_mask(where, (batch_size,))
    count = jnp.maximum(where.sum(dtype=jnp.int32), 1)
    rank = jnp.cumsum(where, dtype=jnp.int32) - 1
    rows = jnp.arange(batch_size, dtype=jnp.int32)
    unmasked = jnp.zeros_like(rows).at[jnp.where(where, rank, batch_size)].set(rows, mode="drop")

    draws = (jax.random.bits(key, (batch_size + 1,), jnp.uint32) >> 1).astype(jnp.int32)
    input_rank = (rank + draws[0] % count) % count
    label_rank = (input_rank + 1 + draws[1:] % jnp.maximum(count - 1, 1)) % count
    return unmasked[input_rank], unmasked[label_rank]
