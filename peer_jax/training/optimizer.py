"""The network's optimiser. Its schedule is stated in fractions of a stage."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax


class OptimizerOptions(NamedTuple):
    """Attributes:
    name: "adam", "sgd" or "adagrad".
    learning_rate: its peak.
    schedule: "cosine", "constant", or "step", which divides by 10 at each of `milestones`.
    warmup: the share of the stage over which the rate rises from 0.
    momentum: for SGD.
    weight_decay: decoupled for Adam, and added to the gradient otherwise.
    average: the share of the stage that the running average of the weights remembers. The
      average is what gets evaluated and kept; 0 turns it off.
    """

    name: str = "adam"
    learning_rate: float = 3e-3
    schedule: str = "cosine"
    milestones: tuple[float, ...] = ()
    warmup: float = 0.0
    momentum: float = 0.9
    weight_decay: float = 0.0
    average: float = 0.02


def unit_rate_optimizer(options: OptimizerOptions) -> optax.GradientTransformation:
    """The optimiser at a rate of 1. The step applies `learning_rate`."""
    decay = optax.add_decayed_weights(options.weight_decay)
    optimizers = {
        "adam": optax.adamw(1.0, weight_decay=options.weight_decay),
        "sgd": optax.chain(decay, optax.sgd(1.0, options.momentum)),
        "adagrad": optax.chain(decay, optax.adagrad(1.0, initial_accumulator_value=0.0)),
    }
    if options.name not in optimizers:
        raise ValueError(f"Unknown optimizer {options.name!r}. Choose from: {list(optimizers)}.")
    return optimizers[options.name]


def learning_rate(options: OptimizerOptions, progress: jax.Array) -> jax.Array:
    factors = {
        "cosine": (1 + jnp.cos(jnp.pi * progress)) / 2,
        "constant": jnp.ones_like(progress),
        "step": 0.1 ** (progress >= jnp.array(options.milestones, float)[None]).sum(),
    }
    if options.schedule not in factors:
        raise ValueError(f"Unknown schedule {options.schedule!r}. Choose from: {list(factors)}.")
    rise = jnp.minimum(progress / options.warmup, 1.0) if options.warmup else 1.0
    return options.learning_rate * factors[options.schedule] * rise
