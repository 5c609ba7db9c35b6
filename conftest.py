"""Test-wide JAX settings. They must be made before any JAX operation."""

import jax

jax.config.update("jax_num_cpu_devices", 4)
jax.config.update("jax_numpy_rank_promotion", "raise")
