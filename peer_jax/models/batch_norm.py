"""Batch normalisation over the real rows of the global batch."""

import flax.linen as nn
import jax
import jax.numpy as jnp


class BatchNorm(nn.Module):
    """Normalises `[N, H, W, C]` maps, with float32 statistics.

    Flax's own layer averages the devices' masked means, which weighs rows wrongly when the devices
    hold different amounts of padding and is NaN when one holds nothing else. This one adds up sums
    and counts.

    Attributes:
      axis_name: the batch axis under `pmap` or `shard_map`. Under `jit` the batch is global anyway.
    """

    axis_name: str | None = None
    momentum: float = 0.9
    epsilon: float = 1e-5

    @nn.compact
    def __call__(self, x: jax.Array, *, train: bool, where: jax.Array) -> jax.Array:
        _, height, width, channels = x.shape
        scale = self.param("scale", nn.initializers.ones, (channels,))
        bias = self.param("bias", nn.initializers.zeros, (channels,))
        running_mean = self.variable("batch_stats", "mean", jnp.zeros, (channels,))
        running_var = self.variable("batch_stats", "var", jnp.ones, (channels,))
        mean, var = running_mean.value, running_var.value
        wide = x.astype(jnp.float32)
        if train:
            sums = [power.sum((1, 2)).sum(0, where=where[:, None]) for power in (wide, wide * wide)]
            rows = where.sum(dtype=jnp.float32)
            if self.axis_name is not None and not self.is_initializing():
                sums, rows = jax.lax.psum((sums, rows), self.axis_name)
            mean, square = (total / (jnp.maximum(rows, 1) * height * width) for total in sums)
            var = jnp.maximum(square - mean * mean, 0)
            if not self.is_initializing():
                rate = jnp.where(rows > 0, 1 - self.momentum, 0)
                running_mean.value += rate * (mean - running_mean.value)
                running_var.value += rate * (var - running_var.value)
        gain = scale * jax.lax.rsqrt(var + self.epsilon)
        offset = bias - mean * gain
        return (wide * gain[None, None, None] + offset[None, None, None]).astype(x.dtype)
