"""The adapter for Flax NNX modules. Nothing else imports NNX."""

from collections.abc import Callable
from typing import Any

import jax
from flax import nnx

from peer_jax.models.interface import Model, PyTree


def from_nnx(build: Callable[[nnx.Rngs], Any], *, scannable: bool = False) -> Model:
    """Wraps the module that `build(rngs)` makes.

    Its `__call__(x, *, where)` returns logits and features. Dropout draws from the loop's key.
    """
    graph = nnx.graphdef(nnx.eval_shape(lambda: build(nnx.Rngs(0))))

    def split(module: nnx.Module) -> list[nnx.State]:
        return list(nnx.state(module, nnx.Param, nnx.RngState, ...))

    def init(key: jax.Array, x: jax.Array) -> tuple[PyTree, PyTree]:
        params, _, model_state = split(build(nnx.Rngs(key)))
        return params, model_state

    def apply(
        params: PyTree,
        model_state: PyTree,
        x: jax.Array,
        key: jax.Array,
        *,
        train: bool,
        where: jax.Array,
    ) -> tuple[jax.Array, jax.Array, PyTree]:
        streams = split(build(nnx.Rngs(key)))[1]  # The compiler drops the unused weights.
        module = nnx.merge(graph, params, streams, model_state, copy=True)
        if train:
            module.train()
        else:
            module.eval()
        logits, features = module(x, where=where)
        return logits, features, split(module)[2]

    return Model(init, apply, scannable)
