"""The one training loop, and the interface through which methods use it."""
