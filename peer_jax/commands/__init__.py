"""What each `peer-jax` command does. A module's `run` takes the parsed arguments."""
