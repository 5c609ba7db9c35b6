"""The adapter for Flax Linen modules."""

import flax.linen as nn
import jax
import jax.numpy as jnp

from peer_jax.models.interface import Model, PyTree


def from_linen(module: nn.Module, *, scannable: bool = False) -> Model:
    """Wraps a module whose `__call__(x, *, train, where)` returns logits and features."""

    def init(key: jax.Array, x: jax.Array) -> tuple[PyTree, PyTree]:
        variables = dict(module.init(key, x, train=False, where=jnp.ones(len(x), bool)))
        return variables.pop("params"), variables

    def apply(
        params: PyTree,
        model_state: PyTree,
        x: jax.Array,
        key: jax.Array,
        *,
        train: bool,
        where: jax.Array,
    ) -> tuple[jax.Array, jax.Array, PyTree]:
        (logits, features), new_state = module.apply(
            {"params": params, **model_state},
            x,
            train=train,
            where=where,
            rngs={"dropout": key},
            mutable=list(model_state),
        )
        return logits, features, dict(new_state)

    return Model(init, apply, scannable)
