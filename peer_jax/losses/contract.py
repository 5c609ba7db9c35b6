"""What every loss promises about shapes, precision, masks, bad labels and meshes."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, ParamSpec

import chex
import jax
import jax.numpy as jnp
from jax.typing import ArrayLike

Arguments = ParamSpec("Arguments")


class Checked(NamedTuple):
    """Inputs that are safe to compute on: masked logits and unusable labels are zeroed."""

    logits: jax.Array
    labels: jax.Array
    where: jax.Array
    usable: jax.Array  # Unmasked, with a label in range.
    num_classes: int

    def finish(self, losses: jax.Array) -> jax.Array:
        """Zero for masked examples, and NaN for a label out of range."""
        chex.assert_equal_shape([losses, self.labels])
        poison = jnp.where(self.where & ~self.usable, jnp.nan, 1.0)
        return jnp.where(self.where, losses.astype(self.logits.dtype) * poison, 0.0)


def check(
    logits: ArrayLike, labels: ArrayLike, where: ArrayLike | None, *, one_logit: bool = False
) -> Checked:
    """Validates a loss's inputs. With `one_logit`, logits `[...]` or `[..., 1]` are binary."""
    logits, labels = jnp.asarray(logits), jnp.asarray(labels)
    if not jnp.issubdtype(logits.dtype, jnp.floating):
        raise TypeError(f"logits must be floating point, not {logits.dtype}.")
    if not jnp.issubdtype(labels.dtype, jnp.integer):
        raise TypeError(f"labels must be integer class indices, not {labels.dtype}.")
    binary = one_logit and logits.shape in (labels.shape, (*labels.shape, 1))
    if not binary and (logits.ndim == 0 or logits.shape[:-1] != labels.shape):
        raise ValueError(
            f"Expected logits [..., K] and labels [...], got {logits.shape} and {labels.shape}."
        )
    where = check_mask(where, labels.shape)
    num_classes = 2 if binary else logits.shape[-1]
    labels = labels.astype(jnp.int32)
    usable = where & (labels >= 0) & (labels < num_classes)
    logits = logits.astype(jnp.float64 if logits.dtype == jnp.float64 else jnp.float32)
    logits = jnp.where(where if logits.ndim == where.ndim else where[..., None], logits, 0.0)
    return Checked(logits, jnp.where(usable, labels, 0), where, usable, num_classes)


def check_mask(where: ArrayLike | None, shape: tuple[int, ...]) -> jax.Array:
    if where is None:
        return jnp.ones(shape, bool)
    where = jnp.asarray(where)
    if where.dtype != bool:
        raise TypeError(f"where must be boolean, not {where.dtype}.")
    if where.shape != shape:
        raise ValueError(f"where must have one entry an example, {shape}, not {where.shape}.")
    return where


def on_any_mesh(function: Callable[Arguments, Any]) -> Callable[Arguments, Any]:
    """Lets `function` index across a batch that is sharded over Explicit mesh axes.

    Those axes reject gathers and scatters, so the arguments are replicated first.
    """

    def is_split(value: Any) -> bool:
        return isinstance(value, jax.Array) and any(jax.typeof(value).sharding.spec)

    def replicate(value: Any) -> Any:
        if not is_split(value):
            return value
        mesh = jax.typeof(value).sharding.mesh if isinstance(value, jax.core.Tracer) else None
        whole = jax.NamedSharding(mesh or value.sharding.mesh, jax.P())
        return jax.sharding.reshard(value, whole)

    @functools.wraps(function)
    def wrapped(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Any:
        args, kwargs = jax.tree.map(replicate, (args, kwargs))
        return function(*args, **kwargs)

    return wrapped
