"""JAX's persistent compilation cache, for commands. Importing the library leaves it alone."""

import jax

from peer_jax.data.archive import cache_folder


def enable() -> None:
    """Keeps compiled programs in the user's cache folder, unless JAX has been given another."""
    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", str(cache_folder() / "compiled"))
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.0)
