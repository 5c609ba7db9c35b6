"""The schedule of the peer weight α."""

from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax.typing import ArrayLike


def alpha_schedule(
    milestones: Sequence[float], values: Sequence[float]
) -> Callable[[ArrayLike], jax.Array]:
    """An optax-style schedule that is linear between milestones, and constant outside them.

    Args:
      milestones: increasing positions, in whatever unit the schedule will be called with.
      values: α at each milestone.

    >>> float(alpha_schedule([20, 40, 50], [0.0, 1.0, 2.0])(45))
    1.5
    """
    knots, alphas = np.asarray(milestones, float), np.asarray(values, float)
    if knots.ndim != 1 or knots.size == 0 or knots.shape != alphas.shape:
        raise ValueError(f"Give one value for each milestone, not {values} for {milestones}.")
    if not (np.isfinite([knots, alphas]).all() and (np.diff(knots) > 0).all()):
        raise ValueError(f"Milestones must increase and all be finite: {milestones}, {values}.")
    return lambda count: jnp.interp(jnp.asarray(count, float), knots, alphas)
